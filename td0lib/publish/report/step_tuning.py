"""The search for a step schedule that reaches the report's goal with few samples.

Each schedule of a grid gets a predicted sample size. Pilot simulations then replace the predictions
that could win, best first. Of the schedules near the best, the search recommends one that also has
a usable guarantee. Every budget is in CPU seconds estimated from sizes, never read from a clock.
"""

import math
from collections.abc import Callable
from copy import replace
from dataclasses import dataclass

import numpy as np

from td0lib.array_types import FloatArray
from td0lib.errors import ProblemError
from td0lib.model.problem import Problem
from td0lib.model.step_schedule import StepSchedule
from td0lib.publish.report import prediction
from td0lib.publish.report.goal import (
    Goal,
    compute_exact_mse,
    estimate_exact_seconds,
)
from td0lib.publish.report.schedule_grid import (
    EXPONENTS,
    choose_offset,
    list_first_steps,
    make_schedule,
)
from td0lib.sample_size_estimate.confidence_limits import compute_exit_quantile
from td0lib.sample_size_estimate.exit_counts import simulate_exit_counts
from td0lib.sample_size_estimate.simulation_cost import estimate_update_seconds

MAX_RANK = 1000
MAX_CONDITION_NUMBER = 1e14

MAX_HORIZON = 1e12
GRID_POINT_COUNT = 1200
MIN_PLOT_HORIZON = 1000
EXACT_HORIZON_FACTOR = 30  # exact errors reach this multiple of the best prediction
EXACT_BUDGET_SECONDS = 3
MIN_OFFSET_SPEEDUP = 1.5  # for less, the steps keep the form that the paper analyses

MAX_RUN_COUNT = 10**6  # in any simulation of a report
PILOT_SEED = 1  # differs from the seed of the reported runs, so that selection does not bias them
PILOT_EXCEEDANCE_COUNT = 6  # runs expected past the quantile
PILOT_SHARE = 1 / 24  # of the budget, that one pilot may use to see late exits
PILOT_HORIZON_FACTOR = 3  # a pilot runs at least this multiple of its expected count
LATE_EXIT_FACTOR = 30  # and at most this multiple
# A prediction may be too large by this factor, or by this number of samples.
PREDICTION_FACTOR = 3
PREDICTION_OFFSET = 200

# The recommendation may need this multiple of the best count, in exchange for a better guarantee.
MAX_SLOWDOWN = 2.4
# A guarantee within this factor of the count is not penalized. Past it, a guarantee that is
# 1,000 times larger counts as much as 10 times the samples.
USABLE_GUARANTEE_FACTOR = 30
GUARANTEE_PENALTY_EXPONENT = 1 / 3
# A guarantee takes about 20 ms per feature, so the candidates times the rank are limited.
GUARANTEE_RANK_BUDGET = 600
MIN_CANDIDATE_COUNT = 3

type GuaranteeFunction = Callable[[StepSchedule], float]


@dataclass(frozen=True)
class Trial:
    """One step schedule of the grid.

    Attributes
    ----------
    steps : StepSchedule
        The schedule, with `sigma`, `scale` and `offset`.
    needs : float
        The estimated number of samples for the report's goal. It is inf if the goal is not reached.
    mse : ndarray
        The mean-square error at the counts `Tuning.n`.
    first_step : float
        The step of update 0, before the scale was rounded.
    is_simulated : bool
        Whether `needs` comes from a pilot simulation, and not from the prediction.
    """

    steps: StepSchedule
    needs: float
    mse: FloatArray
    first_step: float
    is_simulated: bool = False


@dataclass(frozen=True)
class Tuning:
    """The result of the search for a step schedule.

    Attributes
    ----------
    n : ndarray
        The iteration counts of each trial's `mse`.
    trials : list of Trial
        The recommended schedule, then the others in increasing order of `needs`.
    exact : bool
        Whether each `mse` is exact. Otherwise it is approximated from the mean and the noise.
    """

    n: FloatArray
    trials: list[Trial]
    exact: bool


def make_count_grid(horizon: float, point_count: int) -> FloatArray:
    """Return up to `point_count` geometrically spaced integers from 1 to `horizon`.

    Parameters
    ----------
    horizon : float
        The last count, before rounding.
    point_count : int
        The number of points before duplicates are removed.

    Examples
    --------
    >>> make_count_grid(100, point_count=3)
    array([  1.,  10., 100.])
    """
    return np.unique(np.geomspace(1, horizon, point_count).round())


def tune_steps(
    problem: Problem,
    goal: Goal,
    *,
    offset: float | None = None,
    compute_guarantee: GuaranteeFunction,
    max_certified_horizon: float,
    pilot_seconds: float,
    exact_seconds: float = EXACT_BUDGET_SECONDS,
) -> Tuning:
    """Search the grid for a schedule that reaches the goal with few samples.

    Parameters
    ----------
    problem : Problem
        A problem whose A is stable.
    goal : Goal
        The goal.
    offset : float, optional
        The offset of every schedule. By default each has the one that is predicted to be best,
        unless that gains less than `MIN_OFFSET_SPEEDUP` over no offset.
    compute_guarantee : callable
        Returns the count from which a schedule's exits are proved negligible, or inf.
    max_certified_horizon : float
        The largest guarantee up to which the report can afford to simulate.
    pilot_seconds, exact_seconds : float
        The budgets for pilot simulations and for exact errors.

    Raises
    ------
    ProblemError
        If A is nearly singular, or has a rank above `MAX_RANK`.
    """
    _check_tunable(problem)
    model = prediction.build_error_model(problem, goal.metric)
    n = make_count_grid(MAX_HORIZON, GRID_POINT_COUNT)
    predictor = _Predictor(problem, model, goal, n)
    trials = predictor.predict_grid(offset or 1)
    if offset is None:
        offset_trials = predictor.predict_grid(None)
        if _get_min_count(trials) > MIN_OFFSET_SPEEDUP * _get_min_count(offset_trials):
            trials = offset_trials

    best_prediction = _get_min_count(trials)
    near_n = n[n <= max(MIN_PLOT_HORIZON, EXACT_HORIZON_FACTOR * best_prediction)]
    is_exact = len(trials) * estimate_exact_seconds(problem, near_n, goal) <= exact_seconds
    if is_exact:
        trials = [predictor.refine_trial(trial, near_n) for trial in trials]

    trials = _Pilot(problem, model, goal).refine_trials(trials, pilot_seconds)
    trials = [replace(trial, mse=trial.mse[: len(near_n)]) for trial in trials]
    trials.sort(key=lambda trial: (trial.needs, trial.mse[-1]))
    if goal.sampling == "markov":
        recommended_index = _find_best_simulated(trials)
    else:
        candidate_count = int(
            np.clip(GUARANTEE_RANK_BUDGET // problem.rank, MIN_CANDIDATE_COUNT, len(trials))
        )
        recommended_index = _choose_trial(
            trials, compute_guarantee, max_certified_horizon, candidate_count
        )
    trials.insert(0, trials.pop(recommended_index))
    return Tuning(n=near_n, trials=trials, exact=is_exact)


def _get_min_count(trials: list[Trial]) -> float:
    """Return the fewest samples that any of `trials` needs."""
    return min(trial.needs for trial in trials)


def _check_tunable(problem: Problem) -> None:
    """Raise ProblemError if no schedule can be recommended."""
    if problem.rank > MAX_RANK:
        raise ProblemError(
            f"No step size is recommended: the features have rank {problem.rank:,}, and the limit "
            f"is {MAX_RANK:,}."
        )
    if problem.singular or np.linalg.cond(problem.A_on_span) > MAX_CONDITION_NUMBER:
        raise ProblemError(
            "No step size is recommended: A is singular or nearly so, and the error does not "
            "decrease in some direction."
        )


@dataclass(frozen=True)
class _Predictor:
    """Sample sizes from the mean-square error at the counts `n`, with no simulation."""

    problem: Problem
    model: prediction.ErrorModel
    goal: Goal
    n: FloatArray

    def predict_grid(self, offset: float | None) -> list[Trial]:
        """Return every trial of the grid at one offset or, for None, each at its best."""
        return [
            self._predict_trial(sigma, first_step, offset)
            for first_step in list_first_steps(self.problem)
            for sigma in EXPONENTS
        ]

    def _predict_trial(self, sigma: float, first_step: float, offset: float | None) -> Trial:
        """Return a trial of the grid from the approximate error, at the best offset by default."""
        if offset is None:
            offset = choose_offset(sigma, first_step, self._approximate_count)
        schedule = make_schedule(sigma, first_step, offset)
        mse = prediction.approximate_mse(self.model, schedule, self.n)
        return Trial(schedule, self._predict_count(schedule, mse), mse, first_step)

    def refine_trial(self, trial: Trial, near_n: FloatArray) -> Trial:
        """Return the trial with exact errors at the counts `near_n`; inf if they overflow."""
        try:
            near_mse = compute_exact_mse(self.problem, trial.steps, near_n, self.goal)
        except ProblemError:
            return replace(trial, needs=math.inf, mse=np.full(len(self.n), np.inf))
        mse = np.concatenate([near_mse, trial.mse[len(near_n) :]])
        return replace(trial, needs=self._predict_count(trial.steps, mse), mse=mse)

    def _approximate_count(self, schedule: StepSchedule) -> float:
        """Return the sample size that the approximate error predicts."""
        mse = prediction.approximate_mse(self.model, schedule, self.n)
        return self._predict_count(schedule, mse)

    def _predict_count(self, schedule: StepSchedule, mse: FloatArray) -> float:
        """Return the sample size that the error `mse` predicts."""
        exit_probability = prediction.predict_exit_probability(
            self.model, schedule, self.n, mse, self.goal.epsilon
        )
        return prediction.find_first_count(self.n, exit_probability, self.goal.delta)


@dataclass(frozen=True)
class _Pilot:
    """Short simulations that measure the sample size of the most promising schedules."""

    problem: Problem
    model: prediction.ErrorModel
    goal: Goal

    @property
    def run_count(self) -> int:
        return math.ceil(PILOT_EXCEEDANCE_COUNT / self.goal.delta)

    def refine_trials(self, trials: list[Trial], budget_seconds: float) -> list[Trial]:
        """Simulate the best predicted trial until none can win or the budget is exhausted."""
        if self.run_count > MAX_RUN_COUNT:
            return trials
        trials = list(trials)
        step_seconds = self.run_count * estimate_update_seconds(self.problem)
        remaining_steps = budget_seconds / step_seconds
        free_horizon = PILOT_SHARE * remaining_steps
        while True:
            index = _find_next_candidate(trials)
            if index is None:
                return trials
            trial = trials[index]
            min_horizon = PILOT_HORIZON_FACTOR * trial.needs
            if min_horizon > remaining_steps:
                return trials
            useful_horizon = LATE_EXIT_FACTOR * (trial.needs + PREDICTION_OFFSET)
            late_horizon = min(free_horizon, remaining_steps, useful_horizon)
            horizon = math.ceil(max(min_horizon, late_horizon))
            remaining_steps -= horizon
            trials[index] = self._simulate_trial(trial, horizon)

    def _simulate_trial(self, trial: Trial, horizon: int) -> Trial:
        """Return the trial with its simulated count, or a larger prediction if it is censored."""
        try:
            exit_counts = simulate_exit_counts(
                self.problem,
                trial.steps,
                self.goal.epsilon,
                horizon=horizon,
                run_count=self.run_count,
                seed=PILOT_SEED,
                metric=self.goal.metric,
                sampling=self.goal.sampling,
            )
        except ProblemError:  # the iterates overflowed
            return replace(trial, needs=math.inf)
        quantile = compute_exit_quantile(exit_counts, self.goal.delta)
        if quantile > horizon / 2:
            return replace(trial, needs=float(horizon))
        # A rare large sample can still be due after the horizon.
        n = make_count_grid(MAX_HORIZON, GRID_POINT_COUNT)
        jump_counts = prediction.count_expected_jumps(self.model, trial.steps, n, self.goal.epsilon)
        last_jump = prediction.find_first_count(n, jump_counts, self.goal.delta)
        if last_jump > horizon / 2:
            return replace(trial, needs=max(last_jump, quantile), is_simulated=True)
        return replace(trial, needs=float(quantile), is_simulated=True)


def _find_next_candidate(trials: list[Trial]) -> int | None:
    """Return the index of the best predicted trial that could still be chosen, or None."""
    best_simulated = min((trial.needs for trial in trials if trial.is_simulated), default=math.inf)
    threshold = PREDICTION_FACTOR * best_simulated + PREDICTION_OFFSET
    candidates = [
        index
        for index, trial in enumerate(trials)
        if not trial.is_simulated and trial.needs < threshold
    ]
    return min(candidates, key=lambda index: trials[index].needs, default=None)


def _find_best_simulated(sorted_trials: list[Trial]) -> int:
    """Return the index of the best simulated trial, or 0 if there is none.

    The prediction assumes independent samples, so along a trajectory it can be far too low.
    """
    indices = (index for index, trial in enumerate(sorted_trials) if trial.is_simulated)
    return next(indices, 0)


def _choose_trial(
    sorted_trials: list[Trial],
    compute_guarantee: GuaranteeFunction,
    max_certified_horizon: float,
    max_candidate_count: int,
) -> int:
    """Return the index of the trial, among those near the best, with the best count and guarantee.

    The count that a report can state is about `needs` if it can simulate up to the guarantee, and
    the guarantee itself otherwise.
    """
    best_count = max(sorted_trials[0].needs, 1)
    if math.isinf(best_count):
        return 0
    scores: list[float] = []
    for trial in sorted_trials[:max_candidate_count]:
        if trial.needs > MAX_SLOWDOWN * best_count:
            break
        count = max(trial.needs, 1)
        min_score = count * USABLE_GUARANTEE_FACTOR**GUARANTEE_PENALTY_EXPONENT
        if scores and min_score >= min(scores):
            break  # no guarantee could make this trial or a later one win
        guarantee = compute_guarantee(trial.steps)
        stated_count = count if guarantee <= max_certified_horizon else guarantee
        looseness = max(guarantee / count, USABLE_GUARANTEE_FACTOR)
        scores.append(stated_count * looseness**GUARANTEE_PENALTY_EXPONENT)
    return int(np.argmin(scores))
