"""Simulated exit counts, and the horizon after which an exit is proved to be improbable."""

from collections.abc import Callable
from concurrent.futures import Executor

from td0lib.array_types import IntArray
from td0lib.errors import ProblemError
from td0lib.guarantees.sample_size import samples_needed
from td0lib.model.metric import Metric
from td0lib.model.problem import Problem
from td0lib.model.step_schedule import StepSchedule
from td0lib.sample_size_estimate.confidence_limits import TAIL_FRACTION
from td0lib.truth.sampling import Sampling
from td0lib.truth.simulation import simulate


def compute_horizon(
    problem: Problem,
    schedule: StepSchedule,
    epsilon: float,
    delta: float,
    metric: Metric = "parameter",
) -> int:
    """Return a count from which an exit has proved probability `TAIL_FRACTION * delta`.

    Parameters
    ----------
    problem : Problem
        A problem that `samples_needed` accepts.
    schedule : StepSchedule
        The step sizes.
    epsilon : float
        An exit is an error above this radius.
    delta : float
        The allowed probability of an exit.
    metric : {"parameter", "value"}
        The norm of the error.

    Raises
    ------
    ProblemError
        If `samples_needed` rejects the arguments, or the count is too large to represent.
    """
    tail = samples_needed(
        problem,
        epsilon,
        TAIL_FRACTION * delta,
        schedule.sigma,
        scale=schedule.scale,
        offset=schedule.offset,
        metric=metric,
    )
    if tail.n is None:
        raise ProblemError(
            f"With sigma={schedule.sigma:g} and scale={schedule.scale:g}, the runs would need a "
            f"horizon of 10^{tail.log10_n:.4g}, which cannot be simulated. Increase epsilon, or "
            "try the sigma that samples_needed(p, epsilon) selects."
        )
    return max(tail.n, 1)


def simulate_exit_counts(
    problem: Problem,
    schedule: StepSchedule,
    epsilon: float,
    *,
    horizon: int,
    run_count: int,
    seed: int,
    metric: Metric = "parameter",
    sampling: Sampling = "iid",
    executor: Executor | None = None,
    progress: Callable[[float], object] | None = None,
) -> IntArray:
    """Return each run's first iteration from which it stays within `epsilon` up to `horizon`.

    Parameters
    ----------
    problem : Problem
        The problem to simulate, with iid samples.
    schedule : StepSchedule
        The step sizes.
    epsilon : float
        An exit is an error above this radius.
    horizon : int
        The number of updates in each run.
    run_count : int
        The number of independent runs.
    seed, metric, sampling, executor, progress
        As in `simulate`.

    Returns
    -------
    ndarray of int, shape (run_count,)
        One more than each run's last exit: ``horizon + 1`` if it ends outside the radius.
    """
    simulation = simulate(
        problem,
        horizon,
        schedule.sigma,
        runs=run_count,
        seed=seed,
        scale=schedule.scale,
        offset=schedule.offset,
        metric=metric,
        sampling=sampling,
        executor=executor,
        epsilon=epsilon,
        keep="summary",
        progress=progress,
    )
    assert simulation.last_exit is not None
    return simulation.last_exit + 1
