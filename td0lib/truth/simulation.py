"""Independent simulated runs of TD(0)."""

import reprlib
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from td0lib.array_types import FloatArray, IntArray
from td0lib.errors import ProblemError
from td0lib.model.limits import MAX_COUNT
from td0lib.model.load import ProblemSource, load
from td0lib.model.metric import Metric, parse_metric
from td0lib.model.problem import Problem
from td0lib.model.step_schedule import StepSchedule
from td0lib.model.validation import parse_float, parse_integer, parse_iteration_counts
from td0lib.truth.batches import BatchResult, BatchStatistics, IterateOverflowError, SimulationJob
from td0lib.truth.divergence import make_growth_error
from td0lib.truth.sampling import Sampling, is_markov_sampling
from td0lib.truth.sampling_tables import build_sampling_tables
from td0lib.truth.scheduling import ProgressCallback, run_batches
from td0lib.truth.value_metric import compute_value_factor

type Keep = Literal["theta", "summary", "moments"]

MAX_RESULT_ENTRIES = 10**8  # in one array: 800 MB
MAX_RUNS = 10**10
MAX_UPDATES = 10**15  # days of work, at a nanosecond each
MAX_SEED = 2**128
# The kernel compares squares, so the square of epsilon must be within the range of float64.
MIN_EPSILON = 1e-150
MAX_EPSILON = 1e150

# Rounding moves iterates off the span of dependent features. That drift is negligible below these
# fractions of the root-mean-square error and of the size of theta0 and theta*.
MAX_DRIFT_PER_ERROR = 1e-6
MAX_DRIFT_PER_THETA = 1e-9


@dataclass(frozen=True, kw_only=True)
class Simulation:
    """The result of `td0lib.simulate`.

    Errors are distances from theta* in the norm of `metric`, on the span of the features.

    Attributes
    ----------
    n : ndarray of shape (count,)
        The numbers of updates, in the order given.
    runs : int
        The number of runs.
    mean : ndarray of shape (count, d)
        The mean iterate.
    mse : ndarray of shape (count,)
        The mean of the squared errors.
    mse_stderr : ndarray of shape (count,)
        The standard error of `mse`, which is 0 for one run. Like `mse`, it misses what is too rare
        to occur in `runs` runs; `td0lib.exact_mse` does not.
    theta : ndarray of shape (runs, count, d), or None
        The iterates. None unless `keep` is "theta".
    last_exit : ndarray of shape (runs,), or None
        The last step up to ``max(n)`` with an error above `epsilon`, or -1 if there is none. None
        without `epsilon`, or if `keep` is "moments".
    unsettled : ndarray of shape (count,), or None
        The number of runs whose last exit is at least `n`. None without `epsilon`.

    Examples
    --------
    >>> import td0lib as td
    >>> result = td.simulate("boyan", [10, 100], runs=50, keep="summary")
    >>> result.mean.shape, result.mse.shape, result.theta
    ((2, 4), (2,), None)
    """

    n: IntArray
    runs: int
    mean: FloatArray
    mse: FloatArray
    mse_stderr: FloatArray
    theta: FloatArray | None
    last_exit: IntArray | None
    unsettled: IntArray | None


def simulate(  # noqa: PLR0917 - the positional order is released
    p: ProblemSource,
    n: ArrayLike,
    sigma: float = 0.5,
    runs: int = 1000,
    seed: int = 0,
    theta0: ArrayLike | None = None,
    scale: float = 1.0,
    average_from: int | None = None,
    sampling: Sampling = "iid",
    executor: Executor | None = None,
    epsilon: float | None = None,
    keep: Keep = "theta",
    *,
    offset: float = 1.0,
    metric: Metric = "parameter",
    progress: ProgressCallback | None = None,
) -> Simulation:
    """Run TD(0) many times, and measure each run after `n` updates.

    The paper's assumptions are not needed. Memory never grows with the number of updates.

    Parameters
    ----------
    p : Problem, str or path
        A problem, a catalog name or the path of a problem file.
    n : int or array_like of shape (count,)
        Numbers of updates from 0 to 1e18, in any order. The largest sets the cost, so pass all of
        them in one call.
    sigma : float, default 0.5
        The step size of update k = 0, 1, ... is ``scale / (k + offset)**sigma``, with `sigma` in
        [0, 1]. Zero gives a constant step size.
    runs : int, default 1000
        The number of independent runs, at most 1e10.
    seed : int, default 0
        A non-negative seed. See the notes.
    theta0 : array_like of shape (d,), optional
        The first iterate. The default is that of the problem.
    scale : float, default 1
        The numerator of the step size, which must be positive.
    average_from : int, optional
        With a value m, the mean of iterates m to n replaces iterate n wherever n >= m.
    sampling : {"iid", "markov"}, default "iid"
        Independent samples, or one trajectory from a stationary start, on which episodes restart.
    executor : concurrent.futures.Executor, optional
        Where the batches of runs are simulated. The default is one thread for each core; set the
        environment variable ``NUMBA_NUM_THREADS`` to use fewer.
    epsilon : float, optional
        A radius around theta* in the norm of `metric`, from 1e-150 to 1e150, for `last_exit` and
        `unsettled`. It is tested at every step, not only at `n`. A run may exit again after
        ``max(n)``, so simulate well past the exits that you see.
    keep : {"theta", "summary", "moments"}, default "theta"
        "summary" omits the iterates. "moments" omits `last_exit` too, and memory then does not
        grow with `runs`.
    offset : float, default 1
        The count at which the decay of the step size starts, from 1 to 1e15.
    metric : {"parameter", "value"}, default "parameter"
        The norm of the error: that of ``theta - theta*``, or that of ``Phi (theta - theta*)`` with
        each state weighted by ``nu``.
    progress : callable, optional
        Called from the calling thread with the fraction of updates done, about twice a second and
        at the end. With an executor that is not a thread pool, only finished batches count.

    Returns
    -------
    Simulation

    Raises
    ------
    ProblemError
        If an argument is invalid, or in any of these cases:

        - An array of the result would exceed 1e8 numbers, or ``runs * max(n)`` exceeds 1e15.
        - `sampling` is "markov" and the state weights are off-policy.
        - An iterate at any step, or a squared error at `n`, exceeds the range of float64.
        - The features are dependent, and rounding errors in a large transient moved the iterates
          off their span.

    See Also
    --------
    td0lib.exact_mse : The mean-square error without sampling.

    Notes
    -----
    Run i has its own stream of the SplitMix64 generator, fixed by `seed` and i. More runs, other
    values of `n`, and any number of threads or workers leave its path the same, bit for bit.
    Processors of different kinds draw the same samples, but may round the last bits differently.

    An update costs in proportion to the non-zero features of a state, so tabular and tile-coded
    problems are fast. With both `epsilon` and `average_from`, it costs in proportion to d. To test
    the value error against `epsilon`, each step updates two bounds on it at that same cost, and the
    error itself is computed only when `epsilon` lies between them.

    The first call for each width of features and set of options compiles a kernel. Kernels are
    cached in ``NUMBA_CACHE_DIR``, or else under ``td0lib`` in the user's cache directory.

    From 8,192 runs on there are at least 64 batches, and one run is never split. Each batch
    carries a copy of the problem's tables. Ctrl-C stops threads at once, but batches that other
    processes have started run to their end.

    Examples
    --------
    >>> import td0lib as td
    >>> result = td.simulate("boyan", [100, 1000], runs=500, epsilon=1)
    >>> result.theta.shape, result.last_exit.shape
    ((500, 2, 4), (500,))
    >>> abs(result.mse - td.exact_mse("boyan", result.n)) < 4 * result.mse_stderr
    array([ True,  True])
    """
    problem = load(p).starting_at(theta0)
    iteration_counts = parse_iteration_counts(n)
    schedule = StepSchedule(sigma, scale, offset)
    metric = parse_metric(metric)
    is_markov = is_markov_sampling(sampling)
    run_count = parse_integer("runs", runs, 1, MAX_RUNS)
    seed = parse_integer("seed", seed, 0, MAX_SEED)
    if average_from is not None:
        average_from = parse_integer("average_from", average_from, 0, MAX_COUNT)
    if epsilon is not None:
        epsilon = parse_float("epsilon", epsilon, MIN_EPSILON, MAX_EPSILON)
    _check_options(keep, executor, progress)
    keeps_theta = keep == "theta"
    keeps_last_exit = epsilon is not None and keep != "moments"
    _check_size(iteration_counts, run_count, problem.d, keeps_theta, keeps_last_exit)

    layout, tables = build_sampling_tables(problem, is_markov)
    job = SimulationJob(
        layout=layout,
        tables=tables,
        schedule=schedule,
        stops=np.unique(iteration_counts),
        key=np.random.SeedSequence(seed).generate_state(1, np.uint64)[0],
        theta0=problem.theta0,
        target=_compute_target(problem),
        value_factor=compute_value_factor(problem) if metric == "value" else None,
        is_markov=is_markov,
        average_from=average_from,
        epsilon=epsilon,
        keeps_theta=keeps_theta,
        keeps_last_exit=keeps_last_exit,
    )
    try:
        result = _run_job(job, iteration_counts, run_count, executor, progress)
    except IterateOverflowError as error:
        observation = f"An iterate exceeds the range of float64 by n = {error.args[0]}"
        raise make_growth_error(problem, schedule, observation) from None
    overflowed_counts = iteration_counts[~np.isfinite(result.mse)]
    if len(overflowed_counts) > 0:
        observation = (
            f"The squared error exceeds the range of float64 at n = {overflowed_counts.min()}"
        )
        raise make_growth_error(problem, schedule, observation)
    if metric == "parameter":  # Drift off the span changes no value of a drawn state.
        _check_span_drift(problem, result.mean - job.target, np.sqrt(result.mse))
    return result


def _check_options(keep: Keep, executor: object, progress: object) -> None:
    """Validate the arguments of `simulate` that are not numbers."""
    if keep not in ("theta", "summary", "moments"):
        raise ProblemError(f"keep must be 'theta', 'summary' or 'moments', not {keep!r}.")
    if executor is not None and not hasattr(executor, "submit"):
        raise ProblemError(
            f"executor must be a concurrent.futures.Executor or None, not {reprlib.repr(executor)}."
        )
    if progress is not None and not callable(progress):
        raise ProblemError(f"progress must be callable or None, not {reprlib.repr(progress)}.")


def _check_size(
    iteration_counts: IntArray, run_count: int, d: int, keeps_theta: bool, keeps_last_exit: bool
) -> None:
    """Reject a simulation whose result or work exceeds the limits."""
    entry_count = len(iteration_counts) * d
    if keeps_theta:
        entry_count *= run_count
    if keeps_last_exit:
        entry_count = max(entry_count, run_count)
    if entry_count > MAX_RESULT_ENTRIES:
        raise ProblemError(
            f"The result would hold {entry_count:.3g} numbers, and the limit is "
            f"{MAX_RESULT_ENTRIES:.0e}. Decrease runs or the length of n, or pass keep='summary' "
            "or keep='moments'."
        )
    update_count = run_count * int(iteration_counts.max())
    if update_count > MAX_UPDATES:
        raise ProblemError(
            f"runs times max(n) is {update_count:.3g}, and the limit is {MAX_UPDATES:.0e}."
        )


def _compute_target(problem: Problem) -> FloatArray:
    """Return theta*, plus the part of the initial error off the span, which no update changes."""
    span = problem.span
    if problem.rank == problem.d:
        return problem.theta_star
    return problem.theta0 - span @ (span.T @ (problem.theta0 - problem.theta_star))


def _run_job(
    job: SimulationJob,
    iteration_counts: IntArray,
    run_count: int,
    executor: Executor | None,
    progress: ProgressCallback | None,
) -> Simulation:
    """Run all batches, and assemble their results in the order of `iteration_counts`."""
    stop_indices = np.searchsorted(job.stops, iteration_counts)
    theta_shape = (run_count, len(iteration_counts), len(job.theta0))
    theta = np.empty(theta_shape) if job.keeps_theta else None
    last_exit = np.empty(run_count, np.int64) if job.keeps_last_exit else None

    def store_runs(batch: BatchResult) -> BatchStatistics:
        rows = slice(batch.runs.start, batch.runs.stop)
        if theta is not None and batch.theta is not None:
            theta[rows] = batch.theta[stop_indices].swapaxes(0, 1)
        if last_exit is not None and batch.last_exit is not None:
            last_exit[rows] = batch.last_exit
        return batch.statistics

    with closing(run_batches(job, run_count, executor, progress)) as batches:
        statistics = store_runs(next(batches))
        for batch in batches:
            statistics = statistics.merge_with(store_runs(batch))
    return Simulation(
        n=iteration_counts,
        runs=run_count,
        mean=statistics.theta_sum[stop_indices] / run_count,
        mse=statistics.mse[stop_indices],
        mse_stderr=statistics.mse_stderr[stop_indices],
        theta=theta,
        last_exit=last_exit,
        unsettled=None if job.epsilon is None else statistics.unsettled_count[stop_indices],
    )


def _check_span_drift(problem: Problem, mean_errors: FloatArray, rms_errors: FloatArray) -> None:
    """Reject a result in which rounding errors off the span, which never decay, count as error."""
    span = problem.span
    if problem.rank == problem.d:
        return
    drift = np.linalg.norm(mean_errors - mean_errors @ span @ span.T, axis=1)
    theta_size = np.linalg.norm([problem.theta0, problem.theta_star])
    if (drift > MAX_DRIFT_PER_ERROR * rms_errors + MAX_DRIFT_PER_THETA * theta_size).any():
        raise ProblemError(
            "The iterates grew so large that rounding moved them off the span of the features. "
            "Decrease scale, or simulate problem.reduced()."
        )
