"""Points that satisfy the hypotheses. One shows that they are consistent; many may refute a goal.

How a point is found does not affect soundness, since each is confirmed in interval arithmetic.
Conditions over bound variables are not evaluated here: they must be proved before a point is used.
"""

import random
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import combinations

import sympy as sp
from sympy.core.function import AppliedUndef

from td0lib.checks.prover.interval import Point, decide_constant_relation, decide_relation
from td0lib.checks.prover.relations import (
    build_relation,
    build_sign_constraints,
    find_unmet_assumptions,
)
from td0lib.checks.prover.statements import Statement, list_case_relations

# Dense near 0, 1/2 and 1, where the hypotheses on rates and exponents have their boundaries.
_MAGNITUDES = (
    *map(Fraction, ["0", "1/1000", "1/50", "1/7", "1/3", "9/20", "1/2", "3/5", "9/10", "99/100"]),
    *map(Fraction, ["1", "9/8", "3/2", "2", "3", "7", "40", "1000"]),
)
# An integer is a magnitude times this, rounded, so that few of them are 0.
_INTEGER_SCALE = 3
# The walk keeps each coordinate with this probability, to stay inside a narrow feasible set.
_KEEP_PROBABILITY = 0.6


class PointSampler:
    """Finds points at which a statement's hypotheses hold.

    Parameters
    ----------
    statement : Statement
        The goal and its hypotheses.
    """

    def __init__(self, statement: Statement) -> None:
        self._goal = statement.goal
        self._cases = [list_case_relations(case) for case in statement.cases]
        self._unknowns = statement.list_unknowns()
        self._sign_constraints = [
            *build_sign_constraints(unknown, unknown) for unknown in self._unknowns
        ]

    def generate_points(self, candidates: Sequence[Point], step_count: int) -> Iterator[Point]:
        """Yield the admissible candidates, then the admissible points of a seeded random walk.

        Parameters
        ----------
        candidates : sequence of mapping
            Suggested values for some of the unknowns. The others are drawn at random.
        step_count : int
            The number of points that the walk tries, each near the last admissible one.
        """
        if not self._unknowns:
            if self._is_admissible({}):
                yield {}
            return
        rng = random.Random(0)
        last_point: Point = {}
        for index in range(len(candidates) + step_count):
            if index < len(candidates):
                kept = candidates[index]
            else:
                kept = {
                    unknown: value
                    for unknown, value in last_point.items()
                    if rng.random() < _KEEP_PROBABILITY
                }
            point = {
                unknown: kept[unknown] if unknown in kept else _draw_value(unknown, rng)
                for unknown in self._unknowns
            }
            if self._is_admissible(point):
                last_point = point
                yield point

    def find_counterexample(self, points: Iterable[Point]) -> Point | None:
        """Return the first of the admissible `points` at which the goal is defined and false.

        Parameters
        ----------
        points : iterable of Point
            Values of the unknowns that are already known to satisfy the hypotheses.

        Returns
        -------
        Point or None
            None if interval arithmetic refutes the goal at no point.
        """
        *conditions, goal = self._goal.list_pointwise_relations()
        for point in points:
            if _decide(goal, point) is False and _all_hold(conditions, point):
                return point
        return None

    def _is_admissible(self, point: Point) -> bool:
        """Return whether a point meets the declared assumptions and one case of the hypotheses."""
        return (
            _all_hold(self._sign_constraints, point)
            and any(_all_hold(case, point) for case in self._cases)
            and not any(find_unmet_assumptions(key, sp.Rational(point[key])) for key in point)
            and _is_functional(point)
        )


def _draw_value(unknown: sp.Expr, rng: random.Random) -> Fraction:
    """Return a random value, which is likely to meet the assumptions of `unknown`."""
    value = rng.choice(_MAGNITUDES)
    if not unknown.is_nonnegative:
        value *= rng.choice([-1, 1])
    return Fraction(round(value * _INTEGER_SCALE)) if unknown.is_integer else value


def _decide(relation: sp.Rel, point: Point) -> bool | None:
    """Evaluate a relation at a point, with more digits if there are no unknowns to vary."""
    return decide_relation(relation, point) if point else decide_constant_relation(relation)


def _all_hold(relations: Iterable[sp.Rel], point: Point) -> bool:
    """Return whether every relation is certainly true at the point."""
    return all(_decide(relation, point) for relation in relations)


def _is_functional(point: Point) -> bool:
    """Return whether each undefined function takes different values only at different arguments."""
    applications = [unknown for unknown in point if isinstance(unknown, AppliedUndef)]
    for first, second in combinations(applications, 2):
        is_same_function = first.func == second.func and len(first.args) == len(second.args)
        if is_same_function and point[first] != point[second]:
            pairs = zip(first.args, second.args, strict=True)
            if not any(_decide(build_relation(left, "!=", right), point) for left, right in pairs):
                return False
    return True
