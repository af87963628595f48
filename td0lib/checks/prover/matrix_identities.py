"""Identities between matrices, in any dimension.

Explicit matrices are compared entry by entry. Otherwise both sides are expanded into sums of
products of matrix symbols, by distributivity and the rules of transposition, and the coefficients
of each product are proved equal. Those rules hold for sums, products, transposes and non-negative
integer powers, so nothing else is accepted: an inverse or a root may not exist.
"""

import copy
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache

import sympy as sp

from td0lib.checks.prover.prove import ProofResult, prove_relation
from td0lib.checks.prover.relations import UnsupportedTermError, build_relation
from td0lib.checks.prover.terms import Scope, TermEvaluator

# A counterexample uses this dimension, the least in which matrices do not commute.
_INSTANCE_DIMENSION = 2
_MAX_INSTANCE_ENTRY = 9
# Mutation testing repeats most identities unchanged.
_CACHE_SIZE = 256

type MatrixTerm = sp.MatrixExpr | sp.ImmutableMatrix


@lru_cache(maxsize=_CACHE_SIZE)
def prove_matrix_identity(
    lhs: MatrixTerm, rhs: MatrixTerm, given: tuple[sp.Basic, ...] = ()
) -> ProofResult:
    """Prove or refute ``lhs == rhs`` for all real matrices, and scalars that satisfy `given`.

    Parameters
    ----------
    lhs, rhs : sympy.MatrixExpr or sympy.ImmutableMatrix
        Two matrices of one shape, which may be symbolic.
    given : tuple of SymPy relations
        Hypotheses on the scalars, as for `prove_relation`.

    Returns
    -------
    ProofResult
        It has no lemma, and its counterexample lists only the scalars.

    Raises
    ------
    TypeError
        If a side is not a matrix, or the shapes differ.
    """
    if not (lhs.is_Matrix and rhs.is_Matrix):
        raise TypeError(f"both sides must be matrices, not {lhs} and {rhs}")
    if lhs.shape != rhs.shape:
        raise TypeError(f"shapes {lhs.shape} and {rhs.shape} differ")
    goal = build_relation(lhs, "==", rhs)
    try:
        return copy.replace(_compare_matrices(lhs, rhs, given), goal=goal, lemma=None)
    except UnsupportedTermError as error:
        return ProofResult(outcome="undecided", explanation=str(error), goal=goal)


def _compare_matrices(lhs: MatrixTerm, rhs: MatrixTerm, given: tuple[sp.Basic, ...]) -> ProofResult:
    """Return the result of the scalar proof that decides the identity."""
    if isinstance(lhs, sp.MatrixBase) and isinstance(rhs, sp.MatrixBase):
        return _prove_all_equal(zip(lhs, rhs, strict=True), given)

    # Expansion may cancel a scalar, so each that can be undefined is first shown to be defined.
    scalars = [*_find_partial_scalars(lhs), *_find_partial_scalars(rhs)]
    definedness = _prove_all_equal([(scalar, scalar) for scalar in scalars], given)
    if not definedness:
        return definedness
    if not sp.Tuple(lhs, rhs).has(sp.MatrixSymbol):
        entries = zip(sp.Matrix(lhs.doit()), sp.Matrix(rhs.doit()), strict=True)
        return _prove_all_equal(entries, given)

    left = _collect_coefficients(lhs)
    right = _collect_coefficients(rhs)
    result = _prove_all_equal([(left[word], right[word]) for word in [*left, *right]], given)
    if result:
        return copy.replace(result, explanation="expansion in any dimension")
    # Coefficients can differ between equal expressions, so only an instance refutes.
    instance_result = _compare_random_instance(lhs, rhs, given)
    if instance_result.outcome == "refuted":
        return instance_result
    if result.outcome == "refuted":
        raise UnsupportedTermError("the expansions differ")
    return result


def _find_partial_scalars(term: sp.Basic) -> Iterator[sp.Expr]:
    """Yield the scalars that may be undefined, and raise if a node is not safe to expand."""
    if isinstance(term, sp.MatrixBase):
        for entry in term:
            yield from _find_partial_scalars(entry)
    elif isinstance(term, sp.MatAdd | sp.MatMul | sp.Transpose):
        for argument in term.args:
            yield from _find_partial_scalars(argument)
    elif isinstance(term, sp.MatPow) and term.exp.is_Integer and term.exp.is_nonnegative:
        yield from _find_partial_scalars(term.base)
    elif not isinstance(term, sp.MatrixSymbol | sp.Identity | sp.ZeroMatrix):
        # Expansion would let SymPy evaluate a floor or a ceiling numerically.
        if term.is_Matrix or term.has(sp.floor, sp.ceiling):
            raise UnsupportedTermError(f"no rule for {term} in a matrix expression")
        evaluator = TermEvaluator()
        evaluator.evaluate(term, Scope())
        if evaluator.conditions:
            yield term


def _collect_coefficients(matrix: MatrixTerm) -> dict[sp.Basic, sp.Expr]:
    """Expand a matrix, and return the scalar coefficient of each product of matrix symbols."""
    coefficients: dict[sp.Basic, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    expanded = matrix.doit().expand().doit()
    terms = expanded.args if isinstance(expanded, sp.MatAdd) else [expanded]
    for term in terms:
        coefficient, product = term.as_coeff_mmul()
        word = product.doit()
        if word.shape == (1, 1):  # A 1-by-1 matrix equals its transpose.
            word = min(word, product.T.doit(), key=str)
        if not isinstance(word, sp.ZeroMatrix):
            coefficients[word] += coefficient
    return coefficients


def _compare_random_instance(
    lhs: MatrixTerm, rhs: MatrixTerm, given: tuple[sp.Basic, ...]
) -> ProofResult:
    """Compare the sides with small random integer matrices in place of the matrix symbols."""
    matrix_symbols = sorted(sp.Tuple(lhs, rhs).atoms(sp.MatrixSymbol), key=str)
    sizes = sp.Tuple(*[*symbol.shape for symbol in matrix_symbols])
    dimensions = dict.fromkeys(sizes.free_symbols, _INSTANCE_DIMENSION)
    rng = random.Random(0)
    values = {}
    for symbol in matrix_symbols:
        sized_symbol = symbol.subs(dimensions)
        entries = sp.randMatrix(*sized_symbol.shape, 1, _MAX_INSTANCE_ENTRY, prng=rng)
        values[sized_symbol] = entries.as_immutable()
    left = lhs.subs(dimensions).xreplace(values)
    right = rhs.subs(dimensions).xreplace(values)
    sized_given = tuple(hypothesis.subs(dimensions) for hypothesis in given)
    return _compare_matrices(left, right, sized_given)


def _prove_all_equal(
    pairs: Iterable[tuple[sp.Expr, sp.Expr]], given: tuple[sp.Basic, ...]
) -> ProofResult:
    """Prove each pair equal. Return a refutation if there is one, or else any other failure."""
    # 0 = 0 is proved only if the hypotheses are consistent, which matters if there are no pairs.
    distinct_pairs = dict.fromkeys([(sp.S.Zero, sp.S.Zero), *pairs])
    results = [prove_relation(left, "==", right, given=given) for left, right in distinct_pairs]
    failures = [result for result in results if not result]
    refutations = [result for result in failures if result.outcome == "refuted"]
    return (refutations or failures or results)[0]
