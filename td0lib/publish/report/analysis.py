"""Assemble a report from its sections.

The amount of work depends on sizes alone, never on a clock, so a report is the same on every run.
"""

from collections.abc import Callable
from copy import replace
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from td0lib.array_types import FloatArray
from td0lib.errors import ProblemError
from td0lib.guarantees.sample_size import SampleSize, samples_needed
from td0lib.model.assumptions import check_A2, check_positive_definite
from td0lib.model.metric import Metric
from td0lib.model.problem import Problem
from td0lib.publish.report import curves, sample_counts, sections
from td0lib.publish.report.goal import choose_metric
from td0lib.publish.report.result import Assumption, Curve, Observation, Report, Section
from td0lib.publish.report.schedule_grid import make_schedule, round_to_two_digits
from td0lib.publish.report.sections import Spectrum
from td0lib.publish.report.step_tuning import (
    MIN_PLOT_HORIZON,
    Tuning,
    make_count_grid,
    tune_steps,
)
from td0lib.truth.sampling import Sampling

PLOT_POINT_COUNT = 60
PLOT_HORIZON_FACTOR = 10  # times the estimated sample size
# Without a recommendation, the curves show these steps up to this horizon.
ILLUSTRATION_SIGMA = 0.5
ILLUSTRATION_HORIZON = 1e5
ILLUSTRATION_EPSILON = 0.1  # where there is no fixed point to derive epsilon from
# A diverging error is shown until it has grown by e to this power, within this range of horizons.
DIVERGENCE_LOG_GROWTH = 10
DIVERGENCE_HORIZON_RANGE = (100, 1e9)

type ProgressCallback = Callable[[str], object]


@dataclass(frozen=True)
class Budget:
    """Estimated CPU seconds, over all cores, for each simulation of a report."""

    pilot_seconds: float
    sample_size_seconds: float
    curve_seconds: float


SMALL_BUDGET = Budget(pilot_seconds=5, sample_size_seconds=22, curve_seconds=1.5)
LARGE_BUDGET = Budget(pilot_seconds=20, sample_size_seconds=80, curve_seconds=15)
MAX_SMALL_SIZE = 20_000  # states times features


@dataclass
class _SectionRunner:
    """Runs sections, announces each, and records why any of them failed."""

    progress: ProgressCallback | None
    left_out: dict[Section, str] = field(default_factory=dict)

    def run[Value](self, section: Section, compute: Callable[[], Value]) -> Value | None:
        """Return the section's value, or None if it raises ProblemError."""
        if self.progress is not None:
            self.progress(section)
        try:
            return compute()
        except ProblemError as error:
            self.left_out[section] = str(error)
            return None


def analyze_problem(
    problem: Problem,
    epsilon: float | None,
    delta: float,
    *,
    metric: Metric | None = None,
    offset: float | None = None,
    sampling: Sampling = "iid",
    progress: ProgressCallback | None = None,
    budget: Budget | None = None,
) -> Report:
    """Return the report on `problem` for a validated goal.

    Parameters
    ----------
    problem : Problem
        The problem.
    epsilon : float or None
        The radius of the goal, or None to derive it from the problem.
    delta : float
        The allowed probability of a later exit.
    metric, offset, sampling
        As for `td0lib.report`.
    progress : callable, optional
        Receives the name of each section as it begins.
    budget : Budget, optional
        The cost of the simulations. The default depends on the size of the problem.
    """
    _check_not_absorbed(problem)
    if budget is None:
        is_small = len(problem.nu) * problem.d <= MAX_SMALL_SIZE
        budget = SMALL_BUDGET if is_small else LARGE_BUDGET
    runner = _SectionRunner(progress)
    true_values = runner.run(Section.TRUE_VALUES, lambda: problem.true_values)
    if metric is None:
        metric = runner.run(Section.FIXED_POINT, lambda: choose_metric(problem)) or "parameter"
    default_epsilon = runner.run(
        Section.FIXED_POINT, partial(sections.compute_default_epsilon, problem, metric)
    )
    first_step = round_to_two_digits(problem.feature_bound**-2)
    report = Report(
        problem=problem,
        epsilon=epsilon or default_epsilon or ILLUSTRATION_EPSILON,
        delta=delta,
        metric=metric,
        sampling=sampling,
        steps=make_schedule(ILLUSTRATION_SIGMA, first_step, offset or 1),
        n=make_count_grid(ILLUSTRATION_HORIZON, PLOT_POINT_COUNT),
        assumptions=_check_assumptions(problem),
        true_values=true_values,
        left_out=frozendict(),
    )
    if default_epsilon is not None:
        report = _add_schedule(report, runner, budget, offset)
        report = _add_sample_sizes(report, runner, budget)
        report = _add_curves(report, runner, budget)
    return replace(report, left_out=frozendict(runner.left_out))


def _check_not_absorbed(problem: Problem) -> None:
    """Refuse a chain whose samples all come from absorbing states, as it has others to evaluate."""
    drawn_mask = problem.nu > 0
    has_undrawn_states = (problem.table.nonterminal_mask & ~drawn_mask).any()
    if has_undrawn_states and np.array_equal(problem.state, problem.next_state):
        index = int(problem.state[0])
        label = index if problem.state_labels is None else problem.state_labels[index]
        raise ProblemError(
            f"Every sample comes from an absorbing state, such as state {label!r}, so a "
            "report would say nothing about the other states. If episodes end there, list it in "
            "`terminal` and pay its reward on arrival. Otherwise give `weights`, the probability "
            "of drawing each state."
        )


def _check_assumptions(problem: Problem) -> frozendict[Assumption, str | None]:
    """Return, for each assumption, None if it holds and otherwise why it fails."""
    checks = {Assumption.POSITIVE_DEFINITE: check_positive_definite, Assumption.A2: check_A2}
    failures: dict[Assumption, str | None] = dict.fromkeys(checks)
    for assumption, check in checks.items():
        try:
            check(problem)
        except ProblemError as error:
            failures[assumption] = str(error)
    return frozendict(failures)


def _add_schedule(
    report: Report, runner: _SectionRunner, budget: Budget, offset: float | None
) -> Report:
    """Return the report with the conditioning, the recommended steps and the counts to plot."""
    spectrum = sections.compute_spectrum(report.problem)
    report = replace(report, conditioning=spectrum.label_values())
    tuning = runner.run(
        Section.STEP_SIZE, lambda: _recommend_steps(report, spectrum, budget, offset)
    )
    if tuning is None:
        return replace(report, n=_choose_illustration_counts(report, spectrum))
    recommended = tuning.trials[0]
    horizon = min(tuning.n[-1], MIN_PLOT_HORIZON + PLOT_HORIZON_FACTOR * recommended.needs)
    n = make_count_grid(horizon, PLOT_POINT_COUNT)
    return replace(report, tuning=tuning, steps=recommended.steps, n=n)


def _get_divergence_rate(problem: Problem, spectrum: Spectrum) -> float:
    """Return the rate at which the mean error grows in ODE time, or 0 if it does not grow."""
    if problem.singular or spectrum.min_real_eigenvalue is None:
        return 0
    return max(-spectrum.min_real_eigenvalue, 0)


def _recommend_steps(
    report: Report, spectrum: Spectrum, budget: Budget, offset: float | None
) -> Tuning:
    """Search for the step schedule, unless TD(0) diverges."""
    problem = report.problem
    if _get_divergence_rate(problem, spectrum) > 0:
        raise ProblemError(
            "No step size converges: an eigenvalue of A has real part "
            f"{spectrum.min_real_eigenvalue:.4g}."
        )
    goal = report.goal
    max_horizon = sample_counts.compute_max_certified_horizon(
        problem, goal, budget.sample_size_seconds
    )
    return tune_steps(
        problem,
        goal,
        offset=offset,
        compute_guarantee=partial(sample_counts.compute_certified_horizon, problem, goal),
        max_certified_horizon=max_horizon,
        pilot_seconds=budget.pilot_seconds,
    )


def _choose_illustration_counts(report: Report, spectrum: Spectrum) -> FloatArray:
    """Return counts that show a divergence, if there is one, without overflowing."""
    rate = _get_divergence_rate(report.problem, spectrum)
    if rate == 0:
        return report.n
    # The steps sum to about 2 scale (sqrt(n + offset) - sqrt(offset)).
    root_growth = DIVERGENCE_LOG_GROWTH / (2 * rate * report.steps.scale)
    horizon = root_growth * (root_growth + 2 * report.steps.offset**0.5)
    return make_count_grid(np.clip(horizon, *DIVERGENCE_HORIZON_RANGE), PLOT_POINT_COUNT)


def _add_sample_sizes(report: Report, runner: _SectionRunner, budget: Budget) -> Report:
    """Return the report with the proved, certified and observed sample sizes."""
    problem = report.problem
    schedule = report.steps
    goal = report.goal
    log10_paper = runner.run(
        Section.THEOREM_3_5, lambda: sample_counts.compute_paper_log10_count(problem, goal)
    )
    if report.tuning is None:
        return replace(report, log10_paper=log10_paper)

    def prove_count(sigma: float | None) -> SampleSize:
        reduced = sections.reduce_for_bounds(problem, goal)
        return samples_needed(
            reduced,
            goal.epsilon,
            goal.delta,
            sigma,
            scale=schedule.scale,
            offset=schedule.offset,
            metric=goal.metric,
        )

    best_guaranteed = runner.run(Section.GUARANTEED_SAMPLES, lambda: prove_count(None))
    guaranteed = runner.run(Section.GUARANTEED_SAMPLES, lambda: prove_count(schedule.sigma))
    seconds = budget.sample_size_seconds
    estimate = runner.run(
        Section.CERTIFIED_SAMPLES,
        lambda: sample_counts.certify_sample_size(problem, schedule, goal, seconds),
    )
    if estimate is None:
        observe = partial(
            sample_counts.observe_sample_size,
            predicted_count=report.tuning.trials[0].needs,
            budget_seconds=seconds / 2,
        )
        observation = runner.run(
            Section.SIMULATED_SAMPLES, lambda: observe(problem, schedule, goal)
        )
    else:
        observation = Observation(
            runs=estimate.runs,
            horizon=estimate.horizon,
            lower=estimate.lower,
            quantile=estimate.quantile,
        )
    return replace(
        report,
        log10_paper=log10_paper,
        best_guaranteed=best_guaranteed,
        guaranteed=guaranteed,
        estimate=estimate,
        observation=observation,
    )


def _add_curves(report: Report, runner: _SectionRunner, budget: Budget) -> Report:
    """Return the report with the exact error, the simulated error and the two bounds."""
    arguments = (report.problem, report.steps, report.n, report.goal)
    exact = runner.run(Section.EXACT_ERROR, lambda: curves.compute_exact_curve(*arguments))
    simulated = runner.run(
        Section.SIMULATION, lambda: curves.simulate_curves(*arguments, budget.curve_seconds)
    )
    bound = runner.run(Section.MSE_BOUND, lambda: curves.compute_bound_curve(*arguments))
    paper = runner.run(Section.THEOREM_3_1, lambda: curves.compute_paper_curve(*arguments))
    values_by_curve = {
        Curve.EXACT: exact,
        Curve.SIMULATED: None if simulated is None else simulated.log10_rms,
        Curve.MSE_BOUND: bound,
        Curve.THEOREM_3_1: paper,
    }
    log10_rms = frozendict(
        {curve: values for curve, values in values_by_curve.items() if values is not None}
    )
    if simulated is None:
        return replace(report, log10_rms=log10_rms)
    return replace(
        report,
        log10_rms=log10_rms,
        band=simulated.band,
        value_rms=simulated.value_rms,
        parameter_rms=simulated.parameter_rms,
        runs=simulated.run_count,
    )
