"""A prover for relations between real terms. It is the trusted base of the book.

`prove.prove_relation` is the entry point. Its stages, with the module of each:

1. `statements` validates the input, and splits disjunctive hypotheses into cases.
2. `terms` and `calculus` replace derivatives, integrals, sums, products and limits by closed
   forms. They list the conditions under which every term is defined and every closed form is valid.
3. `point_sampling` finds a point that satisfies the hypotheses, so that no proof is vacuous, and
   looks for a counterexample. `interval` evaluates each point rigorously.
4. `derivation` proves each condition, applies earlier results (`lemmas`), and proves the goal.
5. `tactics` does each of those proofs. `polynomial_encoding` turns it into a `polynomial_system`,
   which `z3_backend` decides.

`matrix_identities` reduces an identity between matrices to relations between scalars, and
`certificates` decides a relation between numbers.

**Semantics.** Terms are real. A term is undefined where any subterm is not a real number, such as
1/0, log(-1) or (-8)^(1/3). A hypothesis is false where one of its terms is undefined. "Proved"
means that the goal is defined and true wherever the hypotheses hold, and that they hold somewhere.

**Trusted.** This package; z3's "unsat" answers; mpmath's interval arithmetic; and SymPy's automatic
evaluation, sign queries, expansion, factoring and differentiation. SymPy's integrals and sums are
only candidates, which are verified. Its limits and its numeric floors and ceilings are not used.
"""
