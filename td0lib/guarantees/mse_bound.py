"""The mean-square bound: exact moments while single steps are affordable, then a proved recursion.

The proof is in notebooks/mse_bound.py.
"""

import numpy as np
from numpy.typing import ArrayLike

from td0lib.array_types import FloatArray, IntArray
from td0lib.model.load import ProblemSource, load
from td0lib.model.metric import Metric, parse_metric
from td0lib.model.problem import Problem
from td0lib.model.step_schedule import StepSchedule
from td0lib.model.validation import parse_iteration_counts
from td0lib.theory.bounds.matrix_blocks import MatrixRecursion
from td0lib.theory.bounds.mean_propagator import MIN_START
from td0lib.theory.bounds.mse_bound import (
    Restart,
    add_margins,
    bound_early_errors,
    check_bound_inputs,
    check_overflow,
    compute_relative_margin,
    iterate_frames,
)
from td0lib.theory.bounds.operator_errors import bound_operator_errors
from td0lib.theory.bounds.outcome_sums import OutcomeSums, build_outcome_sums
from td0lib.truth.cost_model import MAX_SECONDS, estimate_costs
from td0lib.truth.moment_operators import IidMomentOperator
from td0lib.truth.moment_scaling import Scaling
from td0lib.truth.step_moments import compute_step_moments, estimate_step_seconds

MAX_EXACT_STEPS = 2**14  # by then most schedules have passed the steps that expand the error
MAX_EXACT_COST_RATIO = 1.5  # of the single steps to `exact_mse` at the same count, as estimated
# Matrices are used if `exact_mse` would reach this count within these seconds, as estimated.
# The bands are far cheaper, but on large problems they are close only in the parameter metric.
REFERENCE_COUNT = 10**8
MAX_REFERENCE_SECONDS = frozendict(parameter=10, value=MAX_SECONDS)
# Added to E[1 * 1], so that a multiple of the identity covers the rounding error of the mean.
CONSTANT_MARGIN = 1e-4


def mse_bound(
    p: ProblemSource,
    n: ArrayLike,
    sigma: float = 0.5,
    theta0: ArrayLike | None = None,
    scale: float = 1.0,
    *,
    offset: float = 1.0,
    metric: Metric = "parameter",
) -> FloatArray:
    r"""Compute a proved upper bound on the mean-square error of TD(0).

    The bound is on :math:`\mathbb E\lVert\theta_n-\theta^*\rVert^2`, in the norm of `metric`, for
    the last iterate under iid samples and the step size ``scale / (n + offset)**sigma``.

    Parameters
    ----------
    p : Problem, str or path-like
        A problem, a catalog name or the path of a problem file, with at most 1,000 features.
    n : int or array_like of shape (count,)
        Iteration counts from 0 to 1e14, in any order. Counts in one call share the work, and the
        bound at one count does not depend on the others.
    sigma : float, default 0.5
        The step exponent, from 0 to 1. 0 is a constant step.
    theta0 : array_like of shape (d,), optional
        The first iterate. The default is that of the problem.
    scale : float, default 1
        The numerator of the step size, above 0. Its product with the largest squared feature norm
        must be at most 1e30.
    offset : float, default 1
        The offset in the step size, from 1 to 1e15.
    metric : {"parameter", "value"}, default "parameter"
        The norm of ``theta - theta*``, or the `nu`-weighted norm of ``Phi (theta - theta*)``.

    Returns
    -------
    ndarray of shape (count,)
        The bound at each entry of `n`.

    Raises
    ------
    ProblemError
        If an argument is out of range, if A is not positive definite on the span of the features,
        or if the bound overflows. In the last case the message names a scale that avoids it.

    See Also
    --------
    exact_mse : The error itself, also for averaged iterates and Markov samples.

    Notes
    -----
    On-policy weights ensure that A is positive definite. Neither assumption A2 nor full rank is
    needed: with dependent features, the error is measured on their span.

    For the first 64 to 16,384 steps, by the size of the problem, the result is the exact error
    plus a bound on its rounding. After that, an upper bound on the matrix of second moments is
    advanced by blocks of steps, each with a verified certificate. No estimated integration error
    enters. A looser recursion, which follows the variance in a few bands of directions, takes over
    in two cases. It starts from the exact moments if the steps are still too large for a
    certificate. It starts from step 0 if `exact_mse` would need more than an estimated 10 s to
    reach n = 1e8, or 120 s in the value metric. Counts up to 1,024 then use a single band where
    that is provably within 1.25 times the error.

    The arithmetic is float64, not interval. The result includes 1e-250 for underflow and a relative
    1e-7 for rounding, or the relative rounding error of :math:`\lVert\theta^*\rVert^2` if that is
    larger. Distances are measured from ``p.theta_star``, so an error as small as the last digits of
    that vector is not resolved.

    Examples
    --------
    >>> import td0lib as td
    >>> td.mse_bound("two-state", [100, 1e5]).round(3)
    array([0.564, 0.001])
    >>> td.exact_mse("two-state", [100, 1e5]).round(3)
    array([0.564, 0.001])
    """
    problem = load(p).starting_at(theta0)
    schedule = StepSchedule(sigma, scale, offset)
    metric = parse_metric(metric)
    counts, count_indices = np.unique(parse_iteration_counts(n), return_inverse=True)
    check_bound_inputs(problem, schedule, counts)
    sums = build_outcome_sums(problem.reduced())
    restart_count = choose_restart_count(sums.problem, metric)
    if restart_count == 0:
        bound = bound_early_errors(sums, schedule, counts, metric)
        is_missing = np.isinf(bound)
        if is_missing.any():
            bound[is_missing] = _bound_by_bands(sums, schedule, counts[is_missing], metric)
    else:
        bound = bound_from_exact_moments(sums, schedule, counts, metric, restart_count)
    bound = add_margins(bound, counts, compute_relative_margin(sums))
    check_overflow(problem, schedule, counts, bound)
    return bound[count_indices]


def choose_restart_count(problem: Problem, metric: Metric) -> int:
    """Return the number of exact steps that `mse_bound` takes, from array sizes alone.

    Parameters
    ----------
    problem : Problem
        Its features may be dependent.
    metric : {"parameter", "value"}
        The norm of the error.

    Returns
    -------
    int
        A power of two, or 0 if matrices of second moments are too costly.
    """
    costs = estimate_costs(problem, is_markov=False, is_averaged=False)
    if costs.estimate_total_seconds(0, REFERENCE_COUNT) > MAX_REFERENCE_SECONDS[metric]:
        return 0
    count = MAX_EXACT_STEPS
    while count > MIN_START:
        max_seconds = MAX_EXACT_COST_RATIO * costs.estimate_total_seconds(0, count)
        if estimate_step_seconds(problem, count) <= max_seconds:
            break
        count //= 2
    return count


@np.errstate(over="ignore", invalid="ignore")  # an overflow gives an infinite bound
def bound_from_exact_moments(
    sums: OutcomeSums,
    schedule: StepSchedule,
    sorted_counts: IntArray,
    metric: Metric,
    restart_count: int,
) -> FloatArray:
    """Take exact steps up to `restart_count`, and bound the error from there.

    Parameters
    ----------
    sums : OutcomeSums
        Of a problem whose features have full rank.
    schedule : StepSchedule
        The step sizes.
    sorted_counts : (count,) array
        Increasing iteration counts.
    metric : {"parameter", "value"}
        The norm of the error.
    restart_count : int
        At least `MIN_START`.

    Returns
    -------
    (count,) array
        Without the margins of `add_margins`, and infinite where the bound overflows.
    """
    problem = sums.problem
    G = sums.bound_metric_matrix(metric)
    stops, stop_indices = np.unique(np.minimum(sorted_counts, restart_count), return_inverse=True)
    exact = compute_step_moments(problem, schedule, stops)
    second_moments = exact.second_moment + exact.second_moment_error
    exact_bounds = np.where(exact.is_finite, (G * second_moments).sum(axis=(1, 2)), np.inf)
    bounds = exact_bounds[stop_indices]
    initial_error = problem.theta0 - problem.theta_star
    bounds[sorted_counts == 0] = initial_error @ G @ initial_error  # no step has been rounded yet
    is_late = sorted_counts > restart_count
    if not (is_late.any() and exact.is_finite[-1]):
        return bounds

    # An error r in the mean is covered by |r|^2 / c times the identity, with c added to E[1 * 1].
    mean = exact.mean[-1]
    ridge = exact.mean_error[-1] ** 2 / CONSTANT_MARGIN
    second_moment = second_moments[-1] + ridge * np.eye(problem.d)
    constant = 1 + CONSTANT_MARGIN
    Z = np.block([[second_moment, mean[:, None]], [mean, constant]])
    recursion = build_matrix_recursion(problem, schedule)
    bounds[is_late] = recursion.bound_errors(restart_count, Z, sorted_counts[is_late], G)

    is_uncertified = is_late & np.isinf(bounds)
    if is_uncertified.any():
        # The recursion of Z is linear, and Z / constant holds the moments of some distribution.
        covariance = second_moment / constant - np.outer(mean, mean) / constant**2
        restart = Restart(restart_count, mean / constant, covariance)
        band_bounds = _bound_by_bands(
            sums, schedule, sorted_counts[is_uncertified], metric, restart
        )
        bounds[is_uncertified] = constant * band_bounds
    return bounds


def build_matrix_recursion(problem: Problem, schedule: StepSchedule) -> MatrixRecursion:
    """Return the block recursion of `problem`.

    Parameters
    ----------
    problem : Problem
        Its features must have full rank.
    schedule : StepSchedule
        The step sizes.
    """
    operator = IidMomentOperator(problem, Scaling.make_identity(problem))
    return MatrixRecursion(
        problem.A,
        lambda Z: operator.compute_terms(Z[None])[2][0],
        schedule,
        bound_operator_errors(problem),
    )


def _bound_by_bands(
    sums: OutcomeSums,
    schedule: StepSchedule,
    counts: IntArray,
    metric: Metric,
    restart: Restart | None = None,
) -> FloatArray:
    """Return the least of the band recursion's bounds over the frames."""
    frame_bounds = iterate_frames(sums, schedule, counts, metric=metric, restart=restart)
    return np.stack(list(frame_bounds.values())).min(axis=0)
