"""The report's headline against independent simulations, with the default epsilon and delta = 0.05.

The problems are random chains of 2 to 8 states that the search was not developed on. A rare reward
is 30 to 300 times the others, on a transition of probability 1e-4 to 3e-3. A rare state is entered
with probability 1e-3 to 1e-2, and has a feature of its own.

"Late exits" is the fraction of 400 new runs, each 30 times as long as `sample_count`, that leave
the ball after that count. A count is "rejected" if a binomial test at level 0.001 finds that
fraction above delta. "Slowdown" is the simulated sample size of the recommended schedule over the
least one on the whole grid, and its target is 3. "Guarantee" is the count that `samples_needed`
proves for that schedule. The last three columns give the median and the worst ratio. A report is
not validated if it has no count, or a proved count above 10 million.
"""

from dataclasses import dataclass

import numpy as np
from scipy.stats import binomtest

import td0lib as td
from td0lib.model.step_schedule import StepSchedule
from td0lib.sample_size_estimate.confidence_limits import compute_exit_quantile
from td0lib.sample_size_estimate.exit_counts import simulate_exit_counts

KINDS = ("ordinary", "ordinary", "ordinary", "rare reward", "rare state")
PROBLEM_COUNT = 60
RUN_COUNT = 400
SCREENING_RUN_COUNT = 40
HORIZON_FACTOR = 30
RIVAL_HORIZON_FACTOR = 10
REJECTION_LEVEL = 0.001
MAX_VERIFIED_COUNT = 10**7  # a longer validation takes over ten minutes
VALIDATION_SEED = 2027


@dataclass(frozen=True)
class Outcome:
    """The validation of one report."""

    late_exit_count: int
    excess: float  # sample_count over the simulated sample size
    slowdown: float
    guarantee_ratio: float


def make_problem(index: int) -> td.Problem:
    """Return random problem number `index`, of the kind that KINDS gives it."""
    kind = KINDS[index % len(KINDS)]
    generator = np.random.default_rng([VALIDATION_SEED, index])
    state_count = int(generator.integers(2, 9))
    P = generator.dirichlet(np.ones(state_count), state_count)
    R = generator.normal(generator.uniform(0, 2), 1, P.shape)
    gamma = generator.choice([0.5, 0.8, 0.9, 0.95])
    feature_count = int(generator.integers(0, min(state_count, 4)))
    Phi = np.column_stack(
        [np.ones(state_count), generator.normal(size=(state_count, feature_count))]
    )
    if kind == "rare state" or generator.random() < 0.4:
        Phi = np.eye(state_count)
    if kind == "rare reward":
        P[0, -1] = 10 ** generator.uniform(-4, -2.5)
        R[0, -1] = generator.choice([-30, 30]) * 10 ** generator.random()
    if kind == "rare state":
        P[:, -1] = 10 ** generator.uniform(-3, -2)
    P /= P.sum(axis=1, keepdims=True)
    return td.Problem.from_chain(P, R, Phi, gamma)


def simulate_exits(
    report: td.Report, schedule: StepSchedule, horizon: int, run_count: int
) -> np.ndarray:
    """Return exit counts from a seed that no report uses. Divergence counts as never settling."""
    try:
        return simulate_exit_counts(
            report.problem,
            schedule,
            report.epsilon,
            horizon=horizon,
            run_count=run_count,
            seed=VALIDATION_SEED,
            metric=report.metric,
        )
    except td.ProblemError:
        return np.full(run_count, horizon + 1)


def find_least_count(report: td.Report, recommended_count: int) -> int:
    """Return the least simulated sample size over the grid, ignoring the report's own estimates."""
    assert report.tuning is not None
    least_count = recommended_count
    for trial in report.tuning.trials[1:]:
        screening = simulate_exits(report, trial.steps, 2 * least_count, SCREENING_RUN_COUNT)
        if np.quantile(screening, 0.75) > least_count:
            continue
        exits = simulate_exits(report, trial.steps, RIVAL_HORIZON_FACTOR * least_count, RUN_COUNT)
        least_count = min(least_count, max(compute_exit_quantile(exits, report.delta), 1))
    return least_count


def validate_report(report: td.Report) -> Outcome | None:
    """Return the validation of a report, or None if its count is absent or too large."""
    count = report.sample_count
    if count is None or count > MAX_VERIFIED_COUNT or report.guaranteed is None:
        return None
    exits = simulate_exits(report, report.steps, HORIZON_FACTOR * max(count, 1), RUN_COUNT)
    simulated_count = max(compute_exit_quantile(exits, report.delta), 1)
    return Outcome(
        late_exit_count=int((exits > count).sum()),
        excess=count / simulated_count,
        slowdown=simulated_count / find_least_count(report, simulated_count),
        guarantee_ratio=10**report.guaranteed.log10_n / simulated_count,
    )


def format_spread(values: list[float]) -> str:
    """Return the median and the largest of `values`."""
    return f"{np.median(values):,.2f} / {max(values):,.2f}"


def measure_kind(kind: str) -> dict[str, object]:
    """Return the table row of one kind of problem."""
    indices = [index for index in range(PROBLEM_COUNT) if KINDS[index % len(KINDS)] == kind]
    reports = [td.report(make_problem(index)) for index in indices]
    outcomes = list(filter(None, map(validate_report, reports)))
    late_counts = [outcome.late_exit_count for outcome in outcomes]
    p_values = [binomtest(count, RUN_COUNT, 0.05, "greater").pvalue for count in late_counts]
    return {
        "problems": kind,
        "validated": f"{len(outcomes)} of {len(reports)}",
        "no count": sum(report.sample_count is None for report in reports),
        "late exits, mean / worst": (
            f"{np.mean(late_counts) / RUN_COUNT:.1%} / {max(late_counts) / RUN_COUNT:.1%}"
        ),
        "rejected": sum(p_value < REJECTION_LEVEL for p_value in p_values),
        "count over simulated": format_spread([x.excess for x in outcomes]),
        "slowdown": format_spread([outcome.slowdown for outcome in outcomes]),
        "guarantee over simulated": format_spread([x.guarantee_ratio for x in outcomes]),
    }


def measure_rows() -> list[dict[str, object]]:
    """Return one row for each kind of problem."""
    return [measure_kind(kind) for kind in dict.fromkeys(KINDS)]
