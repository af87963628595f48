"""Evaluate terms and relations at one point, with no rounding error.

Arithmetic is exact while every operand is rational. Otherwise it is mpmath's interval arithmetic,
which rounds outward, so that the true value always lies in the result.
"""

import math
import operator
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import cache, reduce

import mpmath as mp
import sympy as sp
from mpmath.ctx_iv import MPIntervalContext, ivmpf
from sympy.core.function import AppliedUndef

from td0lib.checks.prover.relations import RELATION_OPERATORS

type Point = Mapping[sp.Expr, Fraction]  # A value for each unknown.
type Enclosure = Fraction | ivmpf

DEFAULT_DIGITS = 80
# A relation between constants is retried at each precision, until the enclosures separate.
CONSTANT_DIGITS = (DEFAULT_DIGITS, 640, 5120)
# These three limits keep exact arithmetic from exhausting memory.
_MAX_EXACT_EXPONENT = 1000
_MAX_BINARY_EXPONENT = 10**5
_MAX_EXP_ARGUMENT = 10**1000

# Functions that do not decrease in any argument, and so map endpoints to endpoints.
_MONOTONE_FUNCTIONS = frozendict(
    {
        sp.Max: max,
        sp.Min: min,
        sp.floor: lambda values: math.floor(values[0]),
        sp.ceiling: lambda values: math.ceil(values[0]),
    }
)


def decide_relation(relation: sp.Rel, point: Point, digits: int = DEFAULT_DIGITS) -> bool | None:
    """Return whether a relation holds at a point.

    Parameters
    ----------
    relation : sympy.Rel
        The relation to evaluate.
    point : mapping
        A value for each unknown of `relation`.
    digits : int
        The precision of the intervals, in decimal digits.

    Returns
    -------
    bool or None
        None if the enclosures of the sides overlap, or if a side may be undefined.
    """
    evaluator = _IntervalEvaluator(point, digits)
    try:
        lhs = evaluator.enclose(relation.lhs)
        rhs = evaluator.enclose(relation.rhs)
    except ArithmeticError:
        return None
    compare = RELATION_OPERATORS[relation.rel_op]
    if isinstance(lhs, Fraction) and isinstance(rhs, Fraction):
        return bool(compare(lhs, rhs))
    low, high = _get_endpoints(evaluator.to_interval(lhs) - evaluator.to_interval(rhs))
    # The relation depends only on the sign of the difference, so these values cover every case.
    differences = [low, high, 0] if low <= 0 <= high else [low, high]
    answers = {bool(compare(difference, 0)) for difference in differences}
    return answers.pop() if len(answers) == 1 else None


def decide_constant_relation(relation: sp.Rel) -> bool | None:
    """Return whether a relation between constants holds, or None if no precision decides it.

    Parameters
    ----------
    relation : Rel
        An unevaluated relation without free symbols. Each of `CONSTANT_DIGITS` is tried in turn.
    """
    for digits in CONSTANT_DIGITS:
        answer = decide_relation(relation, {}, digits)
        if answer is not None:
            return answer
    return None


def compute_bounds(constant: sp.Expr, digits: int = DEFAULT_DIGITS) -> tuple[Fraction, Fraction]:
    """Return rational lower and upper bounds on a constant.

    Parameters
    ----------
    constant : Expr
        A term without free symbols.
    digits : int, optional
        The working precision, in decimal digits.

    Raises
    ------
    ArithmeticError
        If interval arithmetic cannot enclose `constant`.
    """
    return _convert_to_fractions(_IntervalEvaluator({}, digits).enclose(constant))


def compute_approximation(constant: sp.Expr) -> mp.mpf:
    """Return the midpoint of a constant's enclosure, for display.

    Parameters
    ----------
    constant : Expr
        A term without free symbols.

    Raises
    ------
    ArithmeticError
        If interval arithmetic cannot enclose `constant`.
    """
    evaluator = _IntervalEvaluator({}, DEFAULT_DIGITS)
    interval = evaluator.to_interval(evaluator.enclose(constant))
    return _get_endpoints(interval.mid)[0]


class _IntervalEvaluator:
    """Encloses terms at one point and one precision."""

    def __init__(self, point: Point, digits: int) -> None:
        self.point = point
        self.context = _create_context(digits)

    def enclose(self, term: sp.Expr) -> Enclosure:
        """Return the value or an interval around it. Raise ArithmeticError if there may be none."""
        if term.is_Rational:
            return Fraction(term.p, term.q)
        if term.is_Symbol or isinstance(term, AppliedUndef):
            if term not in self.point:
                raise ArithmeticError(f"{term} has no value")
            return self.point[term]
        if term is sp.E:
            return self.context.mpf(self.context.e)
        if term is sp.pi:
            return self.context.mpf(self.context.pi)
        return self._apply_function(term, [self.enclose(argument) for argument in term.args])

    def to_interval(self, value: Enclosure) -> ivmpf:
        """Return an interval that contains `value`."""
        if isinstance(value, Fraction):
            return self.context.mpf(value.numerator) / value.denominator
        return value

    def _apply_function(self, term: sp.Expr, arguments: Sequence[Enclosure]) -> Enclosure:
        """Enclose `term`, given the enclosures of its arguments."""
        if term.is_Add or term.is_Mul:
            if not all(isinstance(argument, Fraction) for argument in arguments):
                arguments = [self.to_interval(argument) for argument in arguments]
            return reduce(operator.add if term.is_Add else operator.mul, arguments)
        if term.is_Pow:
            return self._enclose_power(*arguments)
        if isinstance(term, sp.Abs):
            return abs(arguments[0])
        if isinstance(term, sp.exp):
            return self._enclose_exp(arguments[0])
        if isinstance(term, sp.log) and len(arguments) == 1:
            return self._enclose_log(arguments[0])
        if term.func in _MONOTONE_FUNCTIONS:
            return self._enclose_monotone(term, arguments)
        raise ArithmeticError(f"no enclosure for {term}")

    def _enclose_monotone(self, term: sp.Expr, arguments: Sequence[Enclosure]) -> Enclosure:
        """Enclose a maximum, minimum, floor or ceiling by its values at the endpoints."""
        function = _MONOTONE_FUNCTIONS[term.func]
        lows, highs = zip(*map(_convert_to_fractions, arguments), strict=True)
        low = Fraction(function(lows))
        high = Fraction(function(highs))
        if low == high:
            return low
        return self.context.mpf([self.to_interval(low).a, self.to_interval(high).b])

    def _enclose_power(self, base: Enclosure, exponent: Enclosure) -> Enclosure:
        """Enclose a power, which is exp(exponent * log(base)) unless the exponent is an integer."""
        is_integer = isinstance(exponent, Fraction) and exponent.is_integer()
        if is_integer and abs(exponent) <= _MAX_EXACT_EXPONENT:
            if exponent < 0 and 0 in self.to_interval(base):
                raise ZeroDivisionError("a negative power of a number that may be 0")
            return base ** int(exponent)
        if isinstance(base, Fraction) and base == 0 and self.to_interval(exponent).a > 0:
            return base
        return self._enclose_exp(self.to_interval(exponent) * self._enclose_log(base))

    def _enclose_exp(self, argument: Enclosure) -> ivmpf:
        """Enclose exp(argument)."""
        interval = self.to_interval(argument)
        if abs(interval).b > _MAX_EXP_ARGUMENT:
            raise OverflowError("the argument of exp has too many digits")
        return self.context.exp(interval)

    def _enclose_log(self, argument: Enclosure) -> ivmpf:
        """Enclose log(argument)."""
        interval = self.to_interval(argument)
        if not interval.a > 0:
            raise ArithmeticError("the logarithm of a number that may not be positive")
        return self.context.log(interval)


@cache
def _create_context(digits: int) -> MPIntervalContext:
    """Return an interval context whose precision no other code changes."""
    context = MPIntervalContext()
    context.dps = digits
    return context


def _get_endpoints(interval: ivmpf) -> tuple[mp.mpf, mp.mpf]:
    """Return both endpoints, unrounded. mpmath's public conversions would round them."""
    low, high = interval._mpi_
    return mp.make_mpf(low), mp.make_mpf(high)


def _convert_to_fractions(value: Enclosure) -> tuple[Fraction, Fraction]:
    """Return both endpoints of an enclosure as exact fractions."""
    if isinstance(value, Fraction):
        return value, value
    low, high = _get_endpoints(value)
    return _convert_to_fraction(low), _convert_to_fraction(high)


def _convert_to_fraction(number: mp.mpf) -> Fraction:
    """Return a binary floating-point number as an exact fraction."""
    if not mp.isfinite(number) or abs(number.exp) > _MAX_BINARY_EXPONENT:
        raise OverflowError("the number has too many digits for a fraction")
    magnitude = abs(int(number.man)) * Fraction(2) ** number.exp
    return -magnitude if number < 0 else magnitude
