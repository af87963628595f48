"""The tactics that derive one relation from others. All of them assume that every term is defined.

In the order in which they are tried:

hypothesis
    The goal is one of the known relations.
identity
    The difference of the sides normalizes to the zero rational function, and the relation admits
    equality. Cancelling is valid because no denominator is 0.
algebra
    The facts of `polynomial_encoding` imply the goal.
logarithms
    Both sides are shown positive, and "identity" or "algebra" proves the relation between their
    logarithms. That relation is equivalent, since log is strictly increasing.
exp is increasing; 1 + x ≤ eˣ; exp is convex; exp is increasing and convex
    As "algebra" or "logarithms", with instances of the named property of exp as further facts.
    Each property holds for all real arguments. Smaller sets of facts come first, since every fact
    slows z3.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import sympy as sp
import z3

from td0lib.checks.prover.polynomial_encoding import PolynomialEncoder
from td0lib.checks.prover.polynomial_system import is_zero_function
from td0lib.checks.prover.z3_backend import Solver

type _FactGenerator = Callable[[PolynomialEncoder], list[z3.BoolRef]]


@dataclass(frozen=True)
class _EncodedGoal:
    """A constraint that is equivalent to the goal, and the encoder that built it."""

    encoder: PolynomialEncoder
    constraint: z3.BoolRef


def find_proof_tactic(goal: sp.Rel, known: Sequence[sp.Rel], solver: Solver) -> str | None:
    """Return the name of the first tactic that derives `goal` from `known`, or None.

    Parameters
    ----------
    goal : sympy.Rel
        A relation whose terms are defined wherever `known` holds.
    known : sequence of sympy.Rel
        Relations that are defined and true at the points of interest.
    solver : Solver
        Decides the polynomial constraints.
    """
    if goal in known:
        return "hypothesis"
    encoded_goals: list[_EncodedGoal] = []
    for tactic, normalize_goal in _GOAL_NORMALIZERS.items():
        encoder = PolynomialEncoder(known, solver)
        difference = normalize_goal(encoder, goal)
        if difference is None:
            continue
        if goal.rel_op in ("<=", "==", ">=") and is_zero_function(difference):
            return "identity"
        constraint = encoder.system.encode_sign(difference, goal.rel_op)
        # With exponentials, the slow complete procedure waits until the quick tactics have failed.
        if encoder.system.is_implied(constraint, complete=not encoder.has_exponentials):
            return tactic
        if encoder.has_exponentials:
            # Logarithms first: they turn products of powers into sums, which z3 decides sooner.
            encoded_goals.insert(0, _EncodedGoal(encoder, constraint))
    return _find_exp_tactic(encoded_goals)


def _normalize_difference(encoder: PolynomialEncoder, goal: sp.Rel) -> sp.Expr:
    """Return lhs - rhs, normalized."""
    return encoder.normalize_term(goal.lhs) - encoder.normalize_term(goal.rhs)


def _normalize_log_difference(encoder: PolynomialEncoder, goal: sp.Rel) -> sp.Expr | None:
    """Return log(lhs) - log(rhs), normalized, or None unless both sides are shown positive."""
    lhs = encoder.normalize_term(goal.lhs)
    rhs = encoder.normalize_term(goal.rhs)
    if not (encoder.system.is_positive(lhs) and encoder.system.is_positive(rhs)):
        return None
    return encoder.normalize_log(lhs) - encoder.normalize_log(rhs)


def _find_exp_tactic(goals: Sequence[_EncodedGoal]) -> str | None:
    """Try each property of exp by incremental linearization, then by the complete procedure."""
    for tactic, generate_facts in _EXP_TACTICS.items():
        if _is_any_implied(goals, generate_facts, complete=False):
            return tactic
    if any(goal.encoder.system.is_implied(goal.constraint) for goal in goals):
        return "algebra"
    for tactic, generate_facts in _EXP_TACTICS.items():
        if _is_any_implied(goals, generate_facts, complete=True):
            return tactic
    return None


def _is_any_implied(
    goals: Sequence[_EncodedGoal], generate_facts: _FactGenerator, *, complete: bool
) -> bool:
    """Return True if one encoding of the goal follows with the generated facts added."""
    for goal in goals:
        facts = generate_facts(goal.encoder)
        if goal.encoder.system.is_implied(goal.constraint, facts, complete=complete):
            return True
    return False


def _encode_origin_tangents(encoder: PolynomialEncoder) -> list[z3.BoolRef]:
    """Return the instances of 1 + x <= exp(x)."""
    return encoder.encode_tangents(only_with_origin=True)


def _encode_all_tangents(encoder: PolynomialEncoder) -> list[z3.BoolRef]:
    """Return the instances of the convexity of exp."""
    return encoder.encode_tangents(only_with_origin=False)


def _encode_tangents_and_monotonicity(encoder: PolynomialEncoder) -> list[z3.BoolRef]:
    """Return the instances of 1 + x <= exp(x), and of the monotonicity of exp."""
    return _encode_origin_tangents(encoder) + encoder.encode_monotonicity()


_GOAL_NORMALIZERS: Mapping[str, Callable[[PolynomialEncoder, sp.Rel], sp.Expr | None]] = frozendict(
    {"algebra": _normalize_difference, "logarithms": _normalize_log_difference}
)
_EXP_TACTICS: Mapping[str, _FactGenerator] = frozendict(
    {
        "exp is increasing": PolynomialEncoder.encode_monotonicity,
        "1 + x ≤ eˣ": _encode_origin_tangents,
        "exp is convex": _encode_all_tangents,
        "exp is increasing and convex": _encode_tangents_and_monotonicity,
    }
)
