"""The error curves of a report. Each function returns its value or raises ProblemError."""

import math
from dataclasses import dataclass

import numpy as np

from td0lib.array_types import FloatArray
from td0lib.errors import ProblemError
from td0lib.guarantees.mse_bound import mse_bound
from td0lib.model.problem import Problem
from td0lib.model.step_schedule import StepSchedule
from td0lib.publish.report.goal import Goal, compute_exact_mse, estimate_exact_seconds
from td0lib.publish.report.schedule_grid import round_to_two_digits
from td0lib.publish.report.sections import SEED, compute_metric_factor, reduce_for_bounds
from td0lib.sample_size_estimate.simulation_cost import estimate_update_seconds
from td0lib.theory.bounds.mse_bound import compute_band_bound
from td0lib.theory.paper.evaluation.paper_bound import evaluate_paper_bound
from td0lib.truth.simulation import simulate

MAX_EXACT_SECONDS = 30
MIN_LOG10_MSE = -300
MAX_PAPER_SIGMA = 0.9  # Theorem 3.1 needs an exponent below 1
MIN_CURVE_RUN_COUNT = 60
MAX_CURVE_RUN_COUNT = 1000
MAX_CURVE_COORDINATE_COUNT = 300_000  # runs times features, which bounds the stored iterates
BAND_QUANTILES = (0.05, 0.95)


@dataclass(frozen=True)
class SimulatedCurves:
    """The simulated error at the first counts of the report's grid."""

    run_count: int
    log10_rms: FloatArray
    band: FloatArray
    value_rms: FloatArray
    parameter_rms: FloatArray


def compute_exact_curve(
    problem: Problem, schedule: StepSchedule, n: FloatArray, goal: Goal
) -> FloatArray:
    """Return log10 of the exact root-mean-square error at the counts `n`.

    Parameters
    ----------
    problem : Problem
        The report's problem.
    schedule : StepSchedule
        The step sizes.
    n : ndarray of shape (count,)
        The iteration counts.
    goal : Goal
        It gives the metric and the sampling model.

    Raises
    ------
    ProblemError
        If the estimated time exceeds `MAX_EXACT_SECONDS`, or `exact_mse` fails.
    """
    seconds = estimate_exact_seconds(problem, n, goal)
    if seconds > MAX_EXACT_SECONDS:
        raise ProblemError(
            f"It would take about {seconds:.0f} s, and a report allows {MAX_EXACT_SECONDS} s."
        )
    return _compute_log10_rms(compute_exact_mse(problem, schedule, n, goal))


def compute_bound_curve(
    problem: Problem, schedule: StepSchedule, n: FloatArray, goal: Goal
) -> FloatArray:
    """Return log10 of the root of `mse_bound` at the counts `n`.

    Where the exact error costs too much, so does that function, and `compute_band_bound` serves.

    Parameters
    ----------
    problem : Problem
        The report's problem.
    schedule : StepSchedule
        The step sizes.
    n : ndarray of shape (count,)
        The iteration counts.
    goal : Goal
        It gives the metric.

    Raises
    ------
    ProblemError
        If `reduce_for_bounds` or `mse_bound` rejects the problem.
    """
    reduced = reduce_for_bounds(problem, goal)
    is_affordable = estimate_exact_seconds(problem, n, goal) <= MAX_EXACT_SECONDS
    compute_bound = mse_bound if is_affordable else compute_band_bound
    bound = compute_bound(reduced, n, metric=goal.metric, **vars(schedule))
    return _compute_log10_rms(bound)


def choose_paper_schedule(schedule: StepSchedule) -> StepSchedule:
    """Return the schedule nearest to `schedule` that Theorem 3.1 covers.

    Parameters
    ----------
    schedule : StepSchedule
        The result has the same first step, no offset and an exponent below 1.
    """
    first_step = schedule.scale
    if schedule.offset > 1:
        first_step = round_to_two_digits(float(schedule(0)))
    return StepSchedule(min(schedule.sigma, MAX_PAPER_SIGMA), first_step)


def compute_paper_curve(
    problem: Problem, schedule: StepSchedule, n: FloatArray, goal: Goal
) -> FloatArray:
    """Return log10 of the root of Theorem 3.1's bound at the counts `n`.

    The steps c alpha_n are the paper's steps on features times sqrt(c), with theta over sqrt(c).

    Parameters
    ----------
    problem : Problem
        The report's problem.
    schedule : StepSchedule
        The report's step sizes. The theorem is applied to `choose_paper_schedule` of them.
    n : ndarray of shape (count,)
        The iteration counts.
    goal : Goal
        The bound is converted to its metric.

    Raises
    ------
    ProblemError
        If `reduce_for_bounds` rejects the problem, or the theorem does not apply.
    """
    schedule = choose_paper_schedule(schedule)
    reduced = reduce_for_bounds(problem, goal)
    scaled = reduced.scaled(features=math.sqrt(schedule.scale))
    bound = evaluate_paper_bound(scaled, n, "theorem-3.1", sigma=schedule.sigma)
    factor = schedule.scale * compute_metric_factor(reduced, goal.metric) ** 2
    return np.maximum(bound.log10 + math.log10(factor), MIN_LOG10_MSE) / 2


def simulate_curves(
    problem: Problem, schedule: StepSchedule, n: FloatArray, goal: Goal, budget_seconds: float
) -> SimulatedCurves:
    """Simulate the errors of the weights and the values, as far along `n` as is affordable.

    Parameters
    ----------
    problem : Problem
        The report's problem.
    schedule : StepSchedule
        The step sizes.
    n : ndarray of shape (count,)
        Increasing iteration counts. The curves cover a prefix of them.
    goal : Goal
        It gives the metric and the sampling model. Its epsilon only selects the compiled kernel.
    budget_seconds : float
        The CPU time allowed, as `estimate_update_seconds` predicts it.
    """
    update_count = budget_seconds / estimate_update_seconds(problem)
    max_run_count = min(MAX_CURVE_RUN_COUNT, MAX_CURVE_COORDINATE_COUNT // problem.d)
    run_count = int(np.clip(update_count / n[-1], MIN_CURVE_RUN_COUNT, max_run_count))
    simulation = simulate(
        problem,
        n[n <= update_count / run_count],
        schedule.sigma,
        runs=run_count,
        seed=SEED,
        scale=schedule.scale,
        offset=schedule.offset,
        metric=goal.metric,
        sampling=goal.sampling,
        epsilon=goal.epsilon,  # selects the kernel that the other simulations compile
    )
    assert simulation.theta is not None
    errors = {
        "parameter": problem.error(simulation.theta),
        "value": problem.error(simulation.theta, metric="value"),
    }
    return SimulatedCurves(
        run_count=run_count,
        log10_rms=_compute_log10_rms(simulation.mse),
        band=np.quantile(errors[goal.metric], BAND_QUANTILES, axis=0),
        value_rms=np.sqrt(np.square(errors["value"]).mean(axis=0)),
        parameter_rms=np.sqrt(np.square(errors["parameter"]).mean(axis=0)),
    )


def _compute_log10_rms(mse: FloatArray) -> FloatArray:
    """Return log10 of the root of `mse`, with a floor in place of minus infinity."""
    return np.log10(np.maximum(mse, 10.0**MIN_LOG10_MSE)) / 2
