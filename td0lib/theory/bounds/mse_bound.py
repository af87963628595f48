"""An upper bound on the mean-square error: the exact mean, plus the variance in a few bands.

The recursion carries one energy for each band of a frame (see `frames`), never a covariance
matrix. The proof is in notebooks/mse_bound.py.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigvalsh

from td0lib.array_types import FloatArray, IntArray
from td0lib.errors import ProblemError
from td0lib.model.assumptions import check_positive_definite
from td0lib.model.limits import check_size_limit
from td0lib.model.load import ProblemSource, load
from td0lib.model.metric import Metric, parse_metric
from td0lib.model.problem import Problem
from td0lib.model.step_schedule import StepSchedule
from td0lib.model.validation import parse_float, parse_iteration_counts
from td0lib.theory.bounds.band_kernels import accumulate_energies, advance_energies, iterate_mean
from td0lib.theory.bounds.frames import Frame, build_frames, build_single_band_frame, step
from td0lib.theory.bounds.operator_errors import UNDERFLOW_ERROR
from td0lib.theory.bounds.outcome_sums import OutcomeSums, build_outcome_sums
from td0lib.theory.bounds.rounding import RELATIVE_MARGIN, UNDERFLOW_MARGIN, bound_rounding_errors
from td0lib.theory.formula import Formula, make_symbol

MAX_FEATURES = 1000  # each band costs a few eigenvalue problems of this size
MAX_STEPS = 1e14  # past this, rounding up in `compute_linear_majorant` outgrows the decay
MAX_NORMALIZED_SCALE = 1e30  # scale times |phi|^2; keeps the tables of a frame finite
SINGLE_STEP_COUNT = 2**14  # single steps up to here, then blocks
BLOCK_DIVISOR = 64  # a block is this many times shorter than all earlier steps together
# `bound_early_errors` is tried up to this count, and kept within this ratio to the exact error.
MAX_EARLY_COUNT = 2**10
MAX_EARLY_RATIO = 1.25
TABLE_BATCH_SIZE = 64  # blocks whose growth tables are computed at once: at most 1 MB

variance = make_symbol("variance", "q", nonnegative=True)

added_variance = Formula(r"\mathrm{added}", step**2 * variance, "sharp bound")


@dataclass(frozen=True)
class BlockPlan:
    """Where the recursion changes from single steps to blocks, and how fast the blocks grow."""

    single_step_count: int = SINGLE_STEP_COUNT
    divisor: int = BLOCK_DIVISOR

    def compute_edges(self, start: int, end: int) -> IntArray:
        """Return the first step of each block, and the step after the last block.

        Parameters
        ----------
        start, end : int
            The blocks begin at `start` and reach `end` or beyond, so no edge depends on `end`.
        """
        edges = [start]
        while edges[-1] < end:
            edges.append(edges[-1] + 1 + edges[-1] // self.divisor)
        return np.array(edges)


@dataclass(frozen=True)
class Restart:
    """The moments of the error at the step where the band recursion starts.

    Attributes
    ----------
    count : int
        The number of updates so far.
    mean : (d,) array
        The mean of the error.
    covariance : (d, d) array
        An upper bound on its covariance, in the Loewner order.
    """

    count: int
    mean: FloatArray
    covariance: FloatArray


DEFAULT_BLOCK_PLAN = BlockPlan()


def compute_band_bound(
    p: ProblemSource,
    n: ArrayLike,
    sigma: float = 0.5,
    theta0: ArrayLike | None = None,
    scale: float = 1.0,
    *,
    offset: float = 1.0,
    metric: Metric = "parameter",
) -> FloatArray:
    """Bound the mean-square error from the mean and a table of constants, with no exact start.

    It never forms a covariance matrix and shares no recursion with `td0lib.exact_mse`, so each is
    a check on the other. `td0lib.mse_bound` has a far better worst case.

    Parameters
    ----------
    p, n, sigma, theta0, scale, offset, metric
        As in `td0lib.mse_bound`.

    Returns
    -------
    ndarray of shape (count,)
        The bound at each entry of `n`, with the same margins for rounding.

    Raises
    ------
    ProblemError
        As in `td0lib.mse_bound`.

    Notes
    -----
    In the parameter metric, the bound is close while the first step size times the largest squared
    feature norm is at most 1. It can be loose by many orders of magnitude with larger steps, while
    a very distant `theta0` decays, or in the value metric with many ill-conditioned features.

    Examples
    --------
    >>> from td0lib.theory.bounds.mse_bound import compute_band_bound
    >>> compute_band_bound("two-state", [100, 10_000]).round(3)
    array([0.565, 0.004])
    """
    problem = load(p).starting_at(theta0)
    schedule = StepSchedule(sigma, scale, offset)
    frame_bounds = compute_frame_bounds(problem, n, schedule, metric=parse_metric(metric))
    bound = np.stack(list(frame_bounds.values())).min(axis=0)
    check_overflow(problem, schedule, parse_iteration_counts(n), bound)
    return bound


def compute_frame_bounds(
    problem: Problem,
    n: ArrayLike,
    schedule: StepSchedule,
    block_plan: BlockPlan = DEFAULT_BLOCK_PLAN,
    *,
    metric: Metric = "parameter",
) -> dict[str, FloatArray]:
    """Compute the bound in each frame, from `problem.theta0` and with the margins for rounding.

    Parameters
    ----------
    problem : Problem
        Its A must be positive definite on the span of the features.
    n : int or (count,) array_like
        Iteration counts.
    schedule : StepSchedule
        The step sizes.
    block_plan : BlockPlan
        Every plan gives a true bound. Longer blocks are faster and looser.
    metric : {"parameter", "value"}
        The norm of the error.

    Returns
    -------
    dict of str to (count,) array
        By the name of the frame. An entry is infinite where the bound overflows.

    Raises
    ------
    ProblemError
        If an assumption or a limit of `mse_bound` is violated.
    """
    counts = parse_iteration_counts(n)
    check_bound_inputs(problem, schedule, counts)
    sums = build_outcome_sums(problem.reduced())
    bounds = iterate_frames(sums, schedule, counts, metric=metric, block_plan=block_plan)
    relative_margin = compute_relative_margin(sums)
    return {name: add_margins(bound, counts, relative_margin) for name, bound in bounds.items()}


@np.errstate(over="ignore", invalid="ignore")  # a frame that overflows gives an infinite bound
def iterate_frames(
    sums: OutcomeSums,
    schedule: StepSchedule,
    counts: IntArray,
    *,
    metric: Metric,
    block_plan: BlockPlan = DEFAULT_BLOCK_PLAN,
    restart: Restart | None = None,
) -> dict[str, FloatArray]:
    """Run the band recursion in each frame, with no margin for rounding.

    Parameters
    ----------
    sums : OutcomeSums
        Of a problem whose features have full rank.
    schedule : StepSchedule
        The step sizes.
    counts : (count,) array
        Iteration counts, none before the restart.
    metric : {"parameter", "value"}
        The norm of the error.
    block_plan : BlockPlan
        Where single steps end, and the lengths of the blocks after them.
    restart : Restart, optional
        By default the recursion starts at step 0.

    Returns
    -------
    dict of str to (count,) array
        By the name of the frame. An entry is infinite where the bound overflows.
    """
    problem = sums.problem
    if restart is None:
        restart = Restart(0, problem.theta0 - problem.theta_star, np.zeros((problem.d, problem.d)))
    first_block_start = max(restart.count, block_plan.single_step_count)
    alpha = schedule(np.arange(restart.count, min(int(counts.max()), first_block_start)))
    # Copies give the kernel one signature, whether or not its arguments are read-only.
    mean = iterate_mean(problem.A.copy(), alpha, restart.mean.copy())

    is_early = counts <= first_block_start
    early_indices = counts[is_early] - restart.count
    early_means = mean[early_indices, 1:]
    squared_bias = np.vecdot(early_means @ sums.bound_metric_matrix(metric), early_means)
    edges = block_plan.compute_edges(first_block_start, int(counts.max()))

    bounds = {}
    for name, frame in build_frames(sums, float(schedule(restart.count)), metric).items():
        spread = _iterate_spread(frame, alpha, mean, restart.covariance)
        bound = np.empty(len(counts))
        bound[is_early] = squared_bias + frame.bound_squared_norm(spread[early_indices])
        energies = spread[-1] + frame.compute_energies(mean[-1])
        bound[~is_early] = _iterate_blocks(frame, schedule, energies, edges, counts[~is_early])
        bounds[name] = np.where(np.isnan(bound), np.inf, bound)
    return bounds


@np.errstate(over="ignore", invalid="ignore")  # an overflow gives an infinite bound
def bound_early_errors(
    sums: OutcomeSums, schedule: StepSchedule, counts: IntArray, metric: Metric
) -> FloatArray:
    """Bound the error with a single band, which takes one pass over the features.

    Parameters
    ----------
    sums : OutcomeSums
        Of a problem whose features have full rank.
    schedule : StepSchedule
        The step sizes.
    counts : (count,) array
        Iteration counts.
    metric : {"parameter", "value"}
        The norm of the error.

    Returns
    -------
    (count,) array
        With no margin for rounding. It is infinite past `MAX_EARLY_COUNT`, and wherever it may
        exceed `MAX_EARLY_RATIO` times the exact error.
    """
    bounds = np.full(len(counts), np.inf)
    is_early = counts <= MAX_EARLY_COUNT
    if not is_early.any():
        return bounds
    problem = sums.problem
    early_counts = counts[is_early]
    G = sums.bound_metric_matrix(metric)
    alpha = schedule(np.arange(early_counts.max()))
    mean = iterate_mean(problem.A.copy(), alpha, problem.theta0 - problem.theta_star)
    squared_bias = np.vecdot(mean[:, 1:] @ G, mean[:, 1:])
    frame = build_single_band_frame(sums, G, float(schedule(0)))
    spread = _iterate_spread(frame, alpha, mean, np.zeros_like(G))
    upper_bounds = (squared_bias + frame.bound_squared_norm(spread))[early_counts]

    # The variance is at least what it would be if every direction decayed at the fastest rate.
    factors = (1 - alpha * eigvalsh(problem.A + problem.A.T)[-1]).clip(0)
    min_variances = np.zeros(len(mean))
    for k, added in enumerate(_bound_added_variances(frame, alpha, mean)[:, 1]):
        min_variances[k + 1] = factors[k] * min_variances[k] + added
    lower_bounds = (squared_bias + eigvalsh(G)[0] * min_variances)[early_counts]
    is_close = upper_bounds <= MAX_EARLY_RATIO * lower_bounds
    bounds[is_early] = np.where(is_close, upper_bounds, np.inf)
    return bounds


def check_bound_inputs(problem: Problem, schedule: StepSchedule, counts: IntArray) -> None:
    """Require the assumption and the limits of `mse_bound`.

    Parameters
    ----------
    problem : Problem
        The problem, as the caller gave it.
    schedule : StepSchedule
        The step sizes.
    counts : (count,) array
        Iteration counts.

    Raises
    ------
    ProblemError
        If a limit is exceeded, or A is not positive definite on the span of the features.
    """
    check_size_limit("features for mse_bound", problem.d, MAX_FEATURES)
    check_size_limit("steps for mse_bound", int(counts.max()), MAX_STEPS)
    normalized_scale = schedule.scale * problem.feature_bound**2
    parse_float(
        "scale times the largest squared feature norm", normalized_scale, 0, MAX_NORMALIZED_SCALE
    )
    check_positive_definite(problem)


def check_overflow(
    problem: Problem, schedule: StepSchedule, counts: IntArray, bound: FloatArray
) -> None:
    """Require a finite `bound`.

    Parameters
    ----------
    problem : Problem
        The problem, as the caller gave it.
    schedule : StepSchedule
        The step sizes.
    counts, bound : (count,) array
        Iteration counts, and the bound at each.

    Raises
    ------
    ProblemError
        If an entry is infinite. The message names a scale at which no step expands the error.
    """
    overflow_mask = np.isinf(bound)
    if overflow_mask.any():
        max_scale = _compute_contracting_step(problem) * schedule.offset**schedule.sigma
        raise ProblemError(
            f"The bound overflows by n = {counts[overflow_mask].min()}: the steps are too large "
            f"for features of norm {problem.feature_bound:.6g}. "
            f"Use a scale of at most {max_scale:.3g}."
        )


@np.errstate(over="ignore")
def add_margins(bound: FloatArray, counts: IntArray, relative_margin: float) -> FloatArray:
    """Return `bound` with the margins for rounding and, after the first update, for underflow.

    Parameters
    ----------
    bound, counts : (count,) array
        The bound at each iteration count, and those counts.
    relative_margin : float
        From `compute_relative_margin`.
    """
    return bound * (1 + relative_margin) + np.where(counts > 0, UNDERFLOW_MARGIN, 0)


def _iterate_spread(
    frame: Frame, alpha: FloatArray, mean: FloatArray, covariance: FloatArray
) -> FloatArray:
    """Return y with y[k, j] >= E|band j of (z_k - E z_k)|^2, given the covariance of e_0."""
    initial_energies = frame.compute_mean_energies(np.pad(covariance, (1, 0))).clip(0)
    energies = np.vstack([initial_energies, _bound_added_variances(frame, alpha, mean)])
    accumulate_energies(frame.slopes, *frame.compute_node_weights(alpha), energies)
    return energies


def _bound_added_variances(frame: Frame, alpha: FloatArray, mean: FloatArray) -> FloatArray:
    """Return the variance that each step adds to each band, with an allowance for underflow."""
    variances = np.stack([np.vecdot(mean @ Q_j, mean) for Q_j in frame.spread], axis=1).clip(0)
    variances[:, 1:] += UNDERFLOW_ERROR
    return added_variance.evaluate_float64(step=alpha[:, None], variance=variances[:-1])


def _iterate_blocks(
    frame: Frame, schedule: StepSchedule, energies: FloatArray, edges: IntArray, counts: IntArray
) -> FloatArray:
    """Return the bound at each count, given bounds on E|z_j|^2 at step ``edges[0]``."""
    block_indices = edges.searchsorted(counts) - 1
    bounds = np.empty(len(counts))
    for first in range(0, len(edges) - 1, TABLE_BATCH_SIZE):
        batch_edges = edges[first : first + TABLE_BATCH_SIZE + 1]
        # The growth is convex in the step size, so it is largest at one end of a block.
        first_tables = frame.compute_growth_tables(schedule(batch_edges[:-1]))
        last_tables = frame.compute_growth_tables(schedule(batch_edges[1:] - 1))
        tables = np.maximum(first_tables, last_tables)
        end_energies = advance_energies(tables, np.diff(batch_edges), energies)
        start_energies = np.vstack([energies, end_energies])
        for index in np.flatnonzero(
            (first <= block_indices) & (block_indices < first + len(tables))
        ):
            block = block_indices[index] - first
            length = counts[index, None] - batch_edges[block]
            final_energies = advance_energies(tables[block, None], length, start_energies[block])
            bounds[index] = frame.bound_squared_norm(final_energies[0])
        energies = end_energies[-1]
    return bounds


def compute_relative_margin(sums: OutcomeSums) -> float:
    """Return the relative margin for rounding, which grows where theta* is ill-conditioned.

    Parameters
    ----------
    sums : OutcomeSums
        Of a problem whose features have full rank.
    """
    problem = sums.problem
    magnitude = max(
        float(abs(problem.theta_star).max()), problem.reward_bound / problem.feature_bound
    )
    if magnitude == 0:
        return RELATIVE_MARGIN
    relative_error = bound_rounding_errors(sums).theta_star.max() / magnitude
    return max(RELATIVE_MARGIN, (1 + relative_error) ** 2 - 1)


def _compute_contracting_step(problem: Problem) -> float:
    """Return a step size at which no update expands the mean-square error."""
    if problem.on_policy:
        return problem.feature_bound**-2
    problem = problem.reduced()
    sums = build_outcome_sums(problem)
    moment = sums.bound_psi_moment(sums.evaluate_quadratic_form(np.eye(problem.d)))[1:, 1:]
    kappa = eigvalsh(moment, problem.A + problem.A.T)[-1]
    return 0.99 / kappa  # still below 1 / kappa when printed to three digits
