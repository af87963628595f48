"""The outcomes of numeric and statistical checks. `wording` describes them."""

from dataclasses import dataclass
from typing import Literal

import mpmath as mp
import numpy as np
from numpy.typing import ArrayLike, NDArray

from td0lib.checks.confidence import compute_lower_limit, compute_upper_limit

# The probability that one statistical check rejects a true relation. `verdicts` limits the total.
FALSE_ALARM_PROBABILITY = 1e-9
# mpmath numbers can differ by more orders of magnitude than a float holds, and JSON has no inf.
_MAX_MARGIN = 1e300

type Number = float | mp.mpf
type NumberArray = NDArray[np.float64]  # Or integers, or mpmath numbers with dtype object.


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """The result of comparing two arrays entry by entry.

    Attributes
    ----------
    outcome : str
        "too loose" means that the relation holds, and that only the tightness limit is missed.
    lhs, rhs : float or mpmath.mpf
        The first pair that violates the relation or, if there is none, the closest pair.
    index : tuple of int
        The index of that pair in the broadcast sides, or of its column in the samples.
    violation_count : int
        The number of pairs that violate the relation.
    tolerance : float or mpmath.mpf
        The absolute tolerance of that pair.
    needs_tolerance : bool
        Whether that pair satisfies the relation only because of its tolerance.
    margin : float or None
        log10 of the least ratio of the larger side to the smaller, over the positive pairs. None
        if there is no such pair, and for a numeric equality.
    entry_count : int
        The number of pairs.
    max_difference : float or mpmath.mpf or None
        The largest absolute difference, for a numeric equality only.
    """

    outcome: Literal["passed", "not rejected", "refuted", "too loose"]
    lhs: Number
    rhs: Number
    index: tuple[int, ...]
    violation_count: int
    tolerance: Number = 0.0
    needs_tolerance: bool = False
    margin: float | None
    entry_count: int
    max_difference: Number | None = None


@dataclass(frozen=True)
class _ClosestPair:
    """The index at which an inequality is tightest, and its margin there."""

    index: int
    margin: float | None


def compare_values(
    lhs: ArrayLike, relation: str, rhs: ArrayLike, *, within: float | None, rtol: float, atol: float
) -> Comparison:
    """Compare two arrays entry by entry, in floating point.

    Parameters
    ----------
    lhs, rhs : array_like
        The two sides, which are broadcast together.
    relation : {"<", "<=", "==", ">=", ">"}
        The claimed relation between each pair of entries.
    within : float or None
        The largest acceptable ratio between the closest pair of an inequality.
    rtol, atol : float
        The tolerance is ``rtol * max(abs(lhs), abs(rhs)) + atol``. Strict inequalities have none.

    Returns
    -------
    Comparison
        The outcome, the margin and one reported pair of entries.

    Raises
    ------
    TypeError
        If `relation` is ``!=``, or `within` is given for ``==``.
    ValueError
        If `relation` is unknown.
    """
    if relation == "!=":
        raise TypeError("rounding alone can make two floats differ: use certify for !=")
    if relation not in ("<", "<=", "==", ">=", ">"):
        raise ValueError(f"relation must be one of <, <=, ==, >= and >, not {relation!r}")
    if relation == "==" and within is not None:
        raise TypeError("within= applies to inequalities; for == set rtol= or atol=")
    left, right = _broadcast_sides(lhs, rhs)
    shape = np.broadcast_shapes(np.shape(lhs), np.shape(rhs))
    tolerance = rtol * np.maximum(abs(left), abs(right)) + atol
    if relation == "==":
        return _compare_for_equality(left, right, tolerance, shape)

    smaller, larger = (left, right) if relation in ("<", "<=") else (right, left)
    is_strict = relation in ("<", ">")
    holds = smaller < larger if is_strict else smaller <= larger + tolerance
    closest = _find_closest_pair(smaller, larger)
    index = _select_reported_index(holds, closest.index)
    outcome: Literal["passed", "refuted", "too loose"] = "passed"
    if not holds.all():
        outcome = "refuted"
    elif within is not None and (closest.margin is None or closest.margin > np.log10(within)):
        outcome = "too loose"
    return Comparison(
        outcome=outcome,
        lhs=left[index],
        rhs=right[index],
        index=_unravel_index(index, shape),
        violation_count=int(np.count_nonzero(~holds)),
        tolerance=0.0 if is_strict else tolerance[index],
        needs_tolerance=bool(holds[index] and smaller[index] > larger[index]),
        margin=closest.margin,
        entry_count=left.size,
    )


def compare_means(
    samples: NumberArray, relation: str, value: ArrayLike, *, upper_bound: ArrayLike | None
) -> Comparison:
    """Test the mean of each column of samples against `value`.

    Parameters
    ----------
    samples : ndarray, shape (run_count, ...)
        Non-negative samples, with independent rows.
    relation : {"<=", "==", ">="}
        The claimed relation between the true mean and `value`.
    value : array_like
        A scalar, or one number per column.
    upper_bound : array_like or None
        A number that no sample can exceed. Required unless `relation` is ``<=``.

    Returns
    -------
    Comparison
        A true relation is refuted with probability at most `FALSE_ALARM_PROBABILITY`.

    Raises
    ------
    TypeError
        If `relation` is unknown, `upper_bound` is missing, or `value` has the wrong size.
    ValueError
        If a sample is outside the range that its confidence limit assumes.
    """
    if relation not in ("<=", "==", ">="):
        raise TypeError(f"relation must be one of <=, == and >=, not {relation!r}")
    if relation != "<=" and upper_bound is None:
        raise TypeError(f"relation {relation} needs upper_bound=, which no sample can exceed")
    columns = samples.reshape(len(samples), -1).T
    means, values = _broadcast_sides(columns.mean(axis=1), np.ravel(value))
    if len(means) != len(columns):
        raise TypeError(f"value has {len(values)} entries for {len(columns)} columns of samples")

    # A union bound over the columns and the two sides.
    level = FALSE_ALARM_PROBABILITY / len(columns) / 2
    inequalities = []
    if relation != ">=":
        lower_limits = [compute_lower_limit(column, level) for column in columns]
        inequalities.append((np.array(lower_limits), values))
    if relation != "<=":
        bounds = np.broadcast_to(np.asarray(upper_bound, dtype=float).ravel(), len(columns))
        upper_limits = [
            compute_upper_limit(column, bound, level)
            for column, bound in zip(columns, bounds, strict=True)
        ]
        inequalities.append((values, np.array(upper_limits)))

    holds = np.all([smaller <= larger for smaller, larger in inequalities], axis=0)
    closest_pairs = [_find_closest_pair(smaller, larger) for smaller, larger in inequalities]
    # A two-sided test is only as sensitive as its looser side.
    loosest = max(closest_pairs, key=lambda pair: np.inf if pair.margin is None else pair.margin)
    index = _select_reported_index(holds, loosest.index)
    return Comparison(
        outcome="not rejected" if holds.all() else "refuted",
        lhs=means[index],
        rhs=values[index],
        index=_unravel_index(index, samples.shape[1:]),
        violation_count=int(np.count_nonzero(~holds)),
        margin=loosest.margin,
        entry_count=len(columns),
    )


def _compare_for_equality(
    left: NumberArray, right: NumberArray, tolerance: NumberArray, shape: tuple[int, ...]
) -> Comparison:
    """Compare two flat arrays for equality up to `tolerance`. `shape` is their original one."""
    difference = abs(left - right)
    holds = difference <= tolerance
    # The worst pair uses the greatest share of its tolerance. Equal pairs use none.
    worst = _find_closest_pair(difference, tolerance)
    index = _select_reported_index(holds, worst.index)
    return Comparison(
        outcome="passed" if holds.all() else "refuted",
        lhs=left[index],
        rhs=right[index],
        index=_unravel_index(index, shape),
        violation_count=int(np.count_nonzero(~holds)),
        tolerance=tolerance[index],
        needs_tolerance=bool(holds[index] and difference[index] > 0),
        margin=None,
        entry_count=left.size,
        max_difference=difference.max(),
    )


def _broadcast_sides(lhs: ArrayLike, rhs: ArrayLike) -> tuple[NumberArray, NumberArray]:
    """Return both sides as flat arrays of one length, with Booleans converted to integers."""
    sides = []
    for side in np.broadcast_arrays(lhs, rhs):
        entries = side.ravel()
        if entries.size == 0 or not (abs(entries) < np.inf).all():
            raise ValueError("a comparison needs at least one pair of numbers, all finite")
        sides.append(entries.astype(int) if entries.dtype == bool else entries)
    return sides[0], sides[1]


def _find_closest_pair(smaller: NumberArray, larger: NumberArray) -> _ClosestPair:
    """Find the positive pair of greatest ratio or, if there is none, of greatest difference."""
    positive_indices = np.flatnonzero((smaller > 0) & (larger > 0))
    if positive_indices.size == 0:
        return _ClosestPair(index=int(np.argmax(smaller - larger)), margin=None)
    ratios = smaller[positive_indices] / larger[positive_indices]
    index = int(positive_indices[np.argmax(ratios)])
    margin = float(mp.log10(larger[index]) - mp.log10(smaller[index]))
    return _ClosestPair(index=index, margin=min(margin, _MAX_MARGIN))


def _unravel_index(flat_index: int, shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return the index in an array of `shape` that corresponds to one in its flattened copy."""
    return tuple(int(index) for index in np.unravel_index(flat_index, shape))


def _select_reported_index(holds: NDArray[np.bool_], closest_index: int) -> int:
    """Return the index of the first violation, or `closest_index` if there is none."""
    return closest_index if holds.all() else int(np.argmin(holds))
