"""The sample sizes of a report. Each function returns its value or raises ProblemError."""

import math

from td0lib.array_types import IntArray
from td0lib.errors import ProblemError
from td0lib.model.problem import Problem
from td0lib.model.step_schedule import StepSchedule
from td0lib.publish.report.goal import Goal
from td0lib.publish.report.result import Observation
from td0lib.publish.report.schedule_grid import round_to_two_digits
from td0lib.publish.report.sections import SEED, compute_metric_factor, reduce_for_bounds
from td0lib.publish.report.step_tuning import MAX_RUN_COUNT
from td0lib.sample_size_estimate.confidence_limits import (
    SampleSizeEstimate,
    choose_run_count,
    compute_exit_quantile,
    compute_lower_limit,
    compute_min_run_count,
    summarize_exit_counts,
)
from td0lib.sample_size_estimate.exit_counts import compute_horizon, simulate_exit_counts
from td0lib.sample_size_estimate.simulation_cost import estimate_update_seconds
from td0lib.theory.formula import log10
from td0lib.theory.paper import concentration

CONFIDENCE = 0.999
OBSERVED_EXCEEDANCE_COUNT = 8  # runs expected past the quantile, when it cannot be certified
OBSERVED_HORIZON_FACTOR = 30  # times the predicted count
MIN_OBSERVED_HORIZON = 100
MAX_SETTLED_FRACTION = 2 / 3  # a quantile past this fraction of the horizon is censored


def compute_paper_log10_count(problem: Problem, goal: Goal) -> float:
    """Return log10 of N_1 of Theorem 3.5, for the problem and epsilon rescaled to satisfy A2.

    Parameters
    ----------
    problem : Problem
        The report's problem.
    goal : Goal
        The radius epsilon, in the original units, and the failure probability delta.

    Raises
    ------
    ProblemError
        If `reduce_for_bounds` rejects the problem, or the logarithm overflows.
    """
    reduced = reduce_for_bounds(problem, goal)
    factors = reduced.A2_scale_factors
    parameter_epsilon = goal.epsilon / compute_metric_factor(reduced, goal.metric)
    epsilon = parameter_epsilon * factors.rewards / factors.features
    constants = concentration.compute_concentration_constants(
        reduced.rescaled(), epsilon=epsilon, delta=goal.delta
    )
    log10_count = float(log10(constants.N_1))
    if math.isinf(log10_count):
        raise ProblemError("The logarithm of N_1 overflows floating point.")
    return log10_count


def compute_max_certified_horizon(problem: Problem, goal: Goal, budget_seconds: float) -> float:
    """Return the longest horizon at which enough runs for an upper limit fit the budget.

    Parameters
    ----------
    problem : Problem
        Its sizes give the time of an update.
    goal : Goal
        Its delta gives the number of runs. The result is 0 if that exceeds `MAX_RUN_COUNT`.
    budget_seconds : float
        The CPU time allowed.
    """
    run_count = compute_min_run_count(goal.delta, CONFIDENCE)
    if run_count > MAX_RUN_COUNT:
        return 0
    return budget_seconds / (run_count * estimate_update_seconds(problem))


def compute_certified_horizon(problem: Problem, goal: Goal, schedule: StepSchedule) -> float:
    """Return the horizon that `estimate_sample_size` would use, or inf if there is none.

    Parameters
    ----------
    problem : Problem
        The report's problem.
    goal : Goal
        The radius epsilon and the failure probability delta.
    schedule : StepSchedule
        The step sizes.
    """
    try:
        reduced = reduce_for_bounds(problem, goal)
        return compute_horizon(reduced, schedule, goal.epsilon, goal.delta, goal.metric)
    except ProblemError:
        return math.inf


def certify_sample_size(
    problem: Problem, schedule: StepSchedule, goal: Goal, budget_seconds: float
) -> SampleSizeEstimate:
    """Return confidence limits for the sample size, if their simulation fits the budget.

    Parameters
    ----------
    problem : Problem
        The report's problem.
    schedule : StepSchedule
        The step sizes.
    goal : Goal
        The radius epsilon and the failure probability delta.
    budget_seconds : float
        The CPU time allowed, as `estimate_update_seconds` predicts it.

    Raises
    ------
    ProblemError
        If `reduce_for_bounds` rejects the problem, or the simulation exceeds the budget.
    """
    reduced = reduce_for_bounds(problem, goal)
    horizon = compute_certified_horizon(reduced, goal, schedule)
    if horizon > compute_max_certified_horizon(problem, goal, budget_seconds):
        raise ProblemError(
            f"Simulating up to the guarantee would take over {budget_seconds:g} CPU seconds. "
            "td.estimate_sample_size accepts a higher cost, and a cluster."
        )
    # Runs beyond the least number only narrow the limits, so they get half of the budget.
    affordable_count = budget_seconds / 2 / (horizon * estimate_update_seconds(problem))
    run_count = choose_run_count(goal.delta, CONFIDENCE, min(affordable_count, MAX_RUN_COUNT))
    exit_counts = _simulate_exit_counts(problem, schedule, goal, int(horizon), run_count)
    return summarize_exit_counts(exit_counts, int(horizon), goal.delta, CONFIDENCE)


def observe_sample_size(
    problem: Problem,
    schedule: StepSchedule,
    goal: Goal,
    *,
    predicted_count: float,
    budget_seconds: float,
) -> Observation:
    """Simulate well past `predicted_count`, or as far as the budget allows.

    Parameters
    ----------
    problem : Problem
        The report's problem.
    schedule : StepSchedule
        The step sizes.
    goal : Goal
        The radius epsilon and the failure probability delta.
    predicted_count : float
        The approximate sample size. The horizon is at most `OBSERVED_HORIZON_FACTOR` times it,
        before rounding, unless that is below `MIN_OBSERVED_HORIZON`.
    budget_seconds : float
        The CPU time allowed, as `estimate_update_seconds` predicts it.

    Returns
    -------
    Observation
        Its `quantile` is None if it exceeds `MAX_SETTLED_FRACTION` of the horizon.

    Raises
    ------
    ProblemError
        If delta needs more runs than the budget or `MAX_RUN_COUNT` allows.
    """
    run_count = math.ceil(OBSERVED_EXCEEDANCE_COUNT / goal.delta)
    affordable_horizon = budget_seconds / (run_count * estimate_update_seconds(problem))
    if run_count > MAX_RUN_COUNT or affordable_horizon < MIN_OBSERVED_HORIZON:
        raise ProblemError(
            f"Observing a probability of {goal.delta:g} takes {run_count:.3g} runs, which is over "
            "a report's budget."
        )
    useful_horizon = max(OBSERVED_HORIZON_FACTOR * predicted_count, MIN_OBSERVED_HORIZON)
    horizon = int(round_to_two_digits(min(useful_horizon, affordable_horizon)))
    exit_counts = _simulate_exit_counts(problem, schedule, goal, horizon, run_count)
    quantile = compute_exit_quantile(exit_counts, goal.delta)
    return Observation(
        runs=run_count,
        horizon=horizon,
        lower=compute_lower_limit(exit_counts, goal.delta, CONFIDENCE),
        quantile=quantile if quantile <= MAX_SETTLED_FRACTION * horizon else None,
    )


def _simulate_exit_counts(
    problem: Problem, schedule: StepSchedule, goal: Goal, horizon: int, run_count: int
) -> IntArray:
    """Return the first count from which each of the reported runs stays within epsilon."""
    return simulate_exit_counts(
        problem,
        schedule,
        goal.epsilon,
        horizon=horizon,
        run_count=run_count,
        seed=SEED,
        metric=goal.metric,
        sampling=goal.sampling,
    )
