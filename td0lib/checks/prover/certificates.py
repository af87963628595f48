"""Decide a relation between exact numbers, with no rounding error."""

from collections.abc import Mapping
from dataclasses import dataclass

import sympy as sp

from td0lib.checks.prover.interval import decide_constant_relation
from td0lib.checks.prover.relations import UnsupportedTermError
from td0lib.checks.prover.statements import parse_goal
from td0lib.checks.prover.substitutions import parse_substitution
from td0lib.checks.prover.terms import TermEvaluator


@dataclass(frozen=True)
class Certificate:
    """A relation, and whether it holds: None if that, or its being defined, is not decided."""

    goal: sp.Rel
    holds: bool | None


def certify_relation(
    lhs: sp.Expr | int, relation: str, rhs: sp.Expr | int, values: Mapping[sp.Symbol, sp.Expr | int]
) -> Certificate:
    """Decide a relation at exact values, by interval arithmetic.

    Parameters
    ----------
    lhs, rhs : Expr or int
        The two sides, without floats.
    relation : str
        One of ``<``, ``<=``, ``==``, ``!=``, ``>=`` and ``>``.
    values : mapping of Symbol to Expr or int
        An exact value for each symbol of the two sides.

    Returns
    -------
    Certificate
        Its `holds` is None if a term is unsupported, may be undefined, or cannot be decided.

    Raises
    ------
    TypeError
        If a side is not an exact real scalar, or a symbol has no value.
    ValueError
        If `relation` is unknown.
    """
    goal = parse_goal(lhs, relation, rhs)
    try:
        substitution = parse_substitution(values)
        guarded = TermEvaluator().evaluate_relation(goal, substitution.scope)
    except UnsupportedTermError:
        return Certificate(goal, holds=None)
    *conditions, goal = guarded.list_pointwise_relations()
    if goal.free_symbols:
        raise TypeError(f"a certificate needs exact numbers, not {goal}: give each symbol in at=")
    if not all(map(decide_constant_relation, [*substitution.hypotheses, *conditions])):
        return Certificate(goal, holds=None)
    return Certificate(goal, holds=decide_constant_relation(goal))
