"""Decide with z3 that premises imply a goal, by propositional logic, congruence and arithmetic.

z3 sees no quantifier. Terms are expanded to polynomials, and each atom becomes an uninterpreted
function of its arguments. A binder is a function of its largest subterms without bound variables.

A vector or a matrix is encoded as one real number: its image under a linear functional. A problem
mentions finitely many values, so in any interpretation some functional separates them all. With
that functional, linear combinations, equations and functions of vectors keep their meaning. So an
interpretation that satisfies the premises and not the goal would give z3 a model.

z3 is limited by its deterministic resource count, and its complete procedure also by CPU time.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from enum import Enum
from fractions import Fraction
from itertools import combinations
from typing import Literal

import z3

from td0lib.checks.kernel import elementary
from td0lib.checks.kernel.normal_form import (
    Monomial,
    build_word,
    expand,
    normalize,
    rank_monomial,
)
from td0lib.checks.kernel.scaling import list_scaled_relations
from td0lib.checks.kernel.syntax import equal
from td0lib.checks.kernel.terms import (
    BODY_COUNTS,
    FORMULA,
    INDEX,
    MATRIX,
    OUTCOME,
    REAL,
    VECTOR,
    Term,
)
from td0lib.checks.prover.z3_backend import Solver

LINEAR_RESOURCE_LIMIT = 3_000_000  # About a second. Most steps need a hundredth of it.
NONLINEAR_RESOURCE_LIMIT = 400_000  # A step that needs more is better split.
COMPLETE_CPU_SECONDS = 3.0
MAX_PAIRED_TERMS = 30  # Monotonicity facts are quadratic in the applications of one operator.
MAX_CANCELLATIONS = 400  # Cancelling one denominator creates monomials that may cancel again.

_MONOTONE_OPERATORS = ("exp", "log", "power", "reciprocal")
_EXPANDED_OPERATORS = ("multiply", "matmul", "inner", "transpose")

type Answer = Literal["proved", "undecided", "timeout"]


class Method(Enum):
    """How z3 treats products."""

    LINEAR = "linear"  # as uninterpreted functions, with rules for signs and cancellation
    SCALED = "scaled"  # as for LINEAR, with multiples of the relations
    NONLINEAR = "nonlinear"  # by incremental linearization
    COMPLETE = "complete"  # by nlsat, with each atom a real unknown and so without congruence


def decide_implication(premises: Sequence[Term], goal: Term, method: Method) -> Answer:
    """Return "proved" only if `goal` holds in every interpretation that satisfies `premises`.

    Parameters
    ----------
    premises, goal
        Formulas. A quantified subformula is an atom.
    method : Method
        The encoding of products.
    """
    formulas = [~goal, *premises]
    multiples = []
    if method is Method.SCALED:
        multiples = list_scaled_relations(formulas)
        method = Method.LINEAR
    encoder = _Encoder(method)
    script = encoder.encode_problem(formulas, multiples)
    context = z3.Context()  # A shared context would make answers depend on earlier calls.
    if method is Method.COMPLETE:
        backend = Solver(COMPLETE_CPU_SECONDS)
        constraints = list(z3.parse_smt2_string(script, ctx=context))
        if backend.is_unsatisfiable(constraints, context, complete=True):
            return "proved"
        return "timeout" if backend.timed_out else "undecided"
    solver = z3.SimpleSolver(ctx=context)
    is_linear = method is Method.LINEAR
    solver.set("rlimit", LINEAR_RESOURCE_LIMIT if is_linear else NONLINEAR_RESOURCE_LIMIT)
    solver.set("arith.nl.nra", False)  # That procedure ignores the resource limit.
    solver.from_string(script)
    return "proved" if solver.check() == z3.unsat else "undecided"


class _Encoder:
    """Translates one problem into SMT-LIB text, which z3 parses faster than Python builds it."""

    def __init__(self, method: Method) -> None:
        self.method = method
        self.lines: list[str] = []
        self.symbols: dict[object, str] = {}
        self.names: dict[Term, str] = {}
        self.monomials: dict[tuple[Monomial, bool], str] = {}
        self.visited: set[Term] = set()
        self.pending_facts: list[Term] = []
        self.applications: dict[str, list[Term]] = defaultdict(list)
        self.cancellation_count = 0

    def encode_problem(self, formulas: Sequence[Term], extra: Sequence[Term]) -> str:
        """Return a script that asserts the formulas, facts about their subterms, and `extra`."""
        for formula in formulas:
            self._visit_term(formula)
        self.pending_facts.extend([*formulas, *extra])
        self._assert_pending_facts()
        for terms in list(self.applications.values()):
            for first, second in combinations(terms[:MAX_PAIRED_TERMS], 2):
                self.pending_facts.extend(elementary.list_pair_facts(first, second))
        self._assert_pending_facts()
        return "\n".join(self.lines)

    def _assert_pending_facts(self) -> None:
        """Assert the queued formulas, and those that encoding them queues."""
        while self.pending_facts:
            formula = self._encode_term(self.pending_facts.pop())
            self.lines.append(f"(assert {formula})")

    def _visit_term(self, term: Term) -> None:
        """Queue facts about each subterm as it is written, before expansion loses its factors."""
        if term in self.visited:
            return
        self.visited.add(term)
        for argument in term.arguments[BODY_COUNTS.get(term.operator, 0) :]:
            self._visit_term(argument)
        if term.operator == "reciprocal" and not normalize(term).arguments:
            return
        facts = elementary.list_term_facts(term)
        self.pending_facts.extend(facts)
        if term.operator == "log":
            for fact in facts[1:]:  # The laws of logarithms, which apply recursively.
                self._visit_term(fact)
        if term.operator in ("less", "less_equal", "equal"):
            self.pending_facts.extend(elementary.list_order_facts(term))
        if term.operator in _MONOTONE_OPERATORS:
            self.applications[term.operator].append(term)
        if term.operator in _EXPANDED_OPERATORS:
            self._describe_expanded_term(term)

    def _describe_expanded_term(self, term: Term) -> None:
        """Keep congruence and the rule of signs for a product that expansion multiplies out."""
        if term.operator == "multiply":
            factor_count = sum(factor.operator != "number" for factor in term.arguments)
            if self.method is not Method.LINEAR or factor_count < 2:
                return
            if REAL.includes(term.sort):
                self.pending_facts.extend(elementary.list_sign_facts(term))
        if self.method is Method.COMPLETE:
            return
        self.lines.append(
            f"(assert (= {self._encode_term(term)} {self._encode_application(term)}))"
        )

    def _encode_term(self, term: Term) -> str:
        """Return the name of a term's value."""
        if term not in self.names:
            if term.sort is FORMULA:
                text = self._encode_formula(term)
            elif term.sort is OUTCOME:
                text = self._encode_atom(normalize(term))
            else:
                text = self._encode_polynomial(term)
            self.names[term] = f"t{len(self.lines)}"
            self.lines.append(f"(define-fun {self.names[term]} () {_get_smt_sort(term)} {text})")
        return self.names[term]

    def _encode_formula(self, formula: Term) -> str:
        """Translate connectives and relations. Any other formula is an atom."""
        heads = {"and": "and true", "or": "or false", "not": "not", "implies": "=>"}
        heads |= {"equal": "=", "less": "<", "less_equal": "<="}
        if formula.operator not in heads:
            return self._encode_atom(normalize(formula))
        return f"({heads[formula.operator]} {' '.join(map(self._encode_term, formula.arguments))})"

    def _encode_polynomial(self, term: Term) -> str:
        """Translate a scalar, a vector or a matrix as a linear combination of monomials."""
        summands = ["0.0"]
        for monomial, coefficient in expand(term).items():
            key = (monomial, term.sort in (VECTOR, MATRIX))
            if key not in self.monomials:
                self.monomials[key] = self._encode_monomial(*key)
            summands.append(f"(* {_format_number(coefficient)} {self.monomials[key]})")
        return f"(+ {' '.join(summands)})"

    def _encode_monomial(self, monomial: Monomial, has_word: bool) -> str:
        """Translate a product of atoms."""
        atoms = list(monomial.scalars)
        if has_word:
            atoms.append(build_word(monomial.word))
        if len(atoms) <= 1:
            return self._encode_atom(atoms[0]) if atoms else "1.0"
        self._queue_cancellations(monomial.scalars, atoms)
        if self.method is not Method.LINEAR:
            return f"(* {' '.join(map(self._encode_term, atoms))})"
        product = Term("multiply", atoms)
        if not has_word:
            self.pending_facts.extend(elementary.list_sign_facts(product))
        return self._encode_application(product)

    def _queue_cancellations(self, scalars: Sequence[Term], atoms: Sequence[Term]) -> None:
        """Queue ``p = 0 or q p / p = q`` if the monomial is q / p times the leading term of p."""
        for atom in scalars:
            if atom.operator != "reciprocal" or self.cancellation_count >= MAX_CANCELLATIONS:
                continue
            denominator = atom.arguments[0]
            leading = max(expand(denominator), key=rank_monomial)
            divisor = Counter([atom, *leading.scalars])
            if divisor <= Counter(atoms):
                quotient = Term("multiply", [1, *(Counter(atoms) - divisor).elements()])
                cancelled = equal(quotient * denominator * atom, quotient)
                self.pending_facts.append(equal(denominator, 0) | cancelled)
                self.cancellation_count += 1

    def _encode_atom(self, atom: Term) -> str:
        """Translate a term in normal form whose operator z3 does not interpret."""
        if atom.operator not in _EXPANDED_OPERATORS:
            self._visit_term(atom)
        text = self._encode_application(atom)
        if atom.sort is INDEX:
            self.lines.append(f"(assert (>= {text} 0.0))")
            if self.method is not Method.COMPLETE:
                integer = self._declare_symbol(("integer", atom), [], "Int")
                self.lines.append(f"(assert (= {text} (to_real {integer})))")
        return text

    def _encode_application(self, term: Term) -> str:
        """Translate a term as an uninterpreted function of its arguments."""
        if self.method is Method.COMPLETE or not term.arguments:
            return self._declare_symbol(term, [], _get_smt_sort(term))
        arguments: list[Term] = []
        shape = _extract_arguments(term, arguments)
        name = self._declare_symbol(shape, list(map(_get_smt_sort, arguments)), _get_smt_sort(term))
        return f"({name} {' '.join(map(self._encode_term, arguments))})" if arguments else name

    def _declare_symbol(self, key: object, argument_sorts: Sequence[str], sort: str) -> str:
        """Return the name of the uninterpreted symbol for `key`, declaring it on first use."""
        if key not in self.symbols:
            self.symbols[key] = f"f{len(self.symbols)}"
            signature = f"({' '.join(argument_sorts)}) {sort}"
            self.lines.append(f"(declare-fun {self.symbols[key]} {signature})")
        return self.symbols[key]


def _extract_arguments(root: Term, arguments: list[Term]) -> object:
    """Append the largest proper subterms without bound variables, and return what remains."""

    def describe(term: Term) -> object:
        if term is not root and not term.loose_count:
            arguments.append(term)
            return REAL if term.sort is INDEX else term.sort
        payload = term.label.sort if term.operator in BODY_COUNTS else term.payload
        return (term.operator, payload, tuple(map(describe, term.arguments)))

    return describe(root)


def _get_smt_sort(term: Term) -> str:
    """Return the SMT-LIB sort that encodes a term."""
    return "Bool" if term.sort is FORMULA else "Real"


def _format_number(value: Fraction) -> str:
    """Return a rational number in SMT-LIB syntax."""
    magnitude = f"(/ {abs(value.numerator)}.0 {value.denominator}.0)"
    return magnitude if value >= 0 else f"(- {magnitude})"
