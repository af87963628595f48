"""`estimate_sample_size`: the choice of the runs, their simulation and their summary."""

import sys
from collections.abc import Callable
from concurrent.futures import Executor

from numpy.typing import ArrayLike

from td0lib.errors import ProblemError
from td0lib.model.load import ProblemSource, load
from td0lib.model.metric import Metric, parse_metric
from td0lib.model.step_schedule import StepSchedule
from td0lib.model.validation import parse_float, parse_integer
from td0lib.sample_size_estimate.confidence_limits import (
    MAX_RUN_COUNT,
    SampleSizeEstimate,
    choose_run_count,
    compute_min_run_count,
    summarize_exit_counts,
)
from td0lib.sample_size_estimate.exit_counts import compute_horizon, simulate_exit_counts
from td0lib.sample_size_estimate.simulation_cost import (
    VALUE_METRIC_SLOWDOWN,
    estimate_update_seconds,
)

DEFAULT_CPU_SECONDS = 10  # by default, no runs are added beyond this cost
MIN_PROGRESS_CPU_SECONDS = 15  # a shorter simulation prints no progress


def estimate_sample_size(
    p: ProblemSource,
    epsilon: float,
    delta: float = 0.05,
    sigma: float = 0.6,
    confidence: float = 0.999,
    *,
    scale: float = 1.0,
    offset: float = 1.0,
    metric: Metric = "parameter",
    theta0: ArrayLike | None = None,
    runs: int | None = None,
    seed: int = 0,
    executor: Executor | None = None,
    max_cpu_seconds: float = 600,
    progress: Callable[[float], object] | bool = True,
) -> SampleSizeEstimate:
    """Return confidence limits for the number of samples after which TD(0) stays near theta*.

    The true sample size N* is the least N such that, with probability 1 - `delta`, every iterate
    from N on is within `epsilon` of theta*. Samples are iid. The runs are simulated up to a horizon
    past which `samples_needed` proves an exit to have probability at most ``delta / 10``. The
    limits are order statistics of their exit counts, with exact binomial (Clopper-Pearson) ranks.

    Parameters
    ----------
    p : Problem, str or path
        The problem, a catalog name or a problem file. A must be positive definite.
    epsilon : float
        The radius around theta*, in the norm of `metric`.
    delta : float
        The allowed probability of a later exit, in (0, 1).
    sigma : float
        The exponent of the step ``scale / (n + offset)**sigma``, in (0, 1].
    confidence : float
        The probability, over the seed, that both limits hold. In (0, 1).
    scale : float
        The numerator of the step.
    offset : float
        The count at which the decay of the step starts, from 1 to 1e15.
    metric : {"parameter", "value"}
        The norm of ``theta - theta*`` on the span of the features, or that of
        ``Phi (theta - theta*)`` with each state weighted by ``nu``.
    theta0 : array_like, shape (d,), optional
        The first iterate. The default is that of the problem.
    runs : int, optional
        The number of runs. More runs give narrower limits. The default is the least number that
        gives an upper limit, 166 for the default `delta` and `confidence`, increased up to
        ``200 / delta`` while that costs at most 10 CPU seconds.
    seed : int
        The seed of the simulation. The result does not depend on the executor.
    executor : concurrent.futures.Executor, optional
        Where the runs execute, as for `simulate`. The default is a thread for each core.
    max_cpu_seconds : float
        The largest accepted cost, summed over all cores. It is estimated from the sizes before the
        simulation starts.
    progress : callable or bool
        A function that receives the completed fraction. True prints it to standard error if the
        estimated cost is over 15 CPU seconds, and False prints nothing.

    Returns
    -------
    SampleSizeEstimate
        The limits `lower` and `upper`, and the size of the simulation.

    Raises
    ------
    ProblemError
        If an argument is out of range, A is not positive definite, `runs` is too small for an upper
        limit, or the cost is over `max_cpu_seconds`.

    Examples
    --------
    >>> import td0lib as td
    >>> estimate = td.estimate_sample_size("boyan", epsilon=3, sigma=0.5, runs=400)
    >>> proved = td.samples_needed("boyan", epsilon=3, sigma=0.5)
    >>> estimate.lower <= estimate.upper < proved.n
    True
    """
    problem = load(p).starting_at(theta0)
    schedule = StepSchedule(parse_float("sigma", sigma, 0, 1, closed="right"), scale, offset)
    metric = parse_metric(metric)
    epsilon = parse_float("epsilon", epsilon, 0, closed=False)
    delta = parse_float("delta", delta, 0, 1, closed=False)
    confidence = parse_float("confidence", confidence, 0, 1, closed=False)
    max_cpu_seconds = parse_float("max_cpu_seconds", max_cpu_seconds, 0, closed=False)

    min_run_count = compute_min_run_count(delta, confidence)
    if min_run_count > MAX_RUN_COUNT:
        raise ProblemError(
            f"delta={delta:g} and confidence={confidence:g} need {min_run_count:.3g} runs, and the "
            f"limit is {MAX_RUN_COUNT:.0e}. Increase delta, or use samples_needed."
        )
    horizon = compute_horizon(problem, schedule, epsilon, delta, metric)
    run_seconds = horizon * estimate_update_seconds(problem)
    if metric == "value":
        run_seconds *= VALUE_METRIC_SLOWDOWN
    if runs is None:
        runs = choose_run_count(delta, confidence, DEFAULT_CPU_SECONDS / run_seconds)
    runs = parse_integer("runs", runs, min_run_count, MAX_RUN_COUNT)
    cpu_seconds = runs * run_seconds
    if cpu_seconds > max_cpu_seconds:
        raise ProblemError(
            f"{runs:,} runs to the horizon n={horizon:,} would take about {cpu_seconds:.3g} CPU "
            f"seconds, and max_cpu_seconds is {max_cpu_seconds:g}. Increase epsilon or "
            "max_cpu_seconds, try another sigma, or use samples_needed, which does not simulate."
        )

    callback = progress if callable(progress) else None
    if progress is True and cpu_seconds > MIN_PROGRESS_CPU_SECONDS:
        callback = _print_progress
    exit_counts = simulate_exit_counts(
        problem,
        schedule,
        epsilon,
        horizon=horizon,
        run_count=runs,
        seed=seed,
        metric=metric,
        executor=executor,
        progress=callback,
    )
    return summarize_exit_counts(exit_counts, horizon, delta, confidence)


def _print_progress(fraction: float) -> None:
    """Rewrite one line of standard error, which works in a terminal and in Jupyter."""
    end = "\n" if fraction >= 1 else ""
    print(f"\rSimulating: {fraction:4.0%}", end=end, file=sys.stderr, flush=True)
