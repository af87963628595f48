"""`samples_needed` over the simulated 95% quantile of the last exit from the epsilon ball.

delta is 0.05, and each quantile comes from 200 runs. The horizon grows until it is three times the
quantile, or reaches the proved N. It stops at 3 million steps: "cut short" counts the cases that
stopped there, whose true ratio may be lower than shown. "omitted" counts those whose N is above
30 million, which are not simulated. "seconds" is the longest CPU time of one call.

The catalog has epsilon 0.1, or 1 on `boyan` and `forest`, and 560 with scale 2 on `cliff-walking`.
`baird` is refused and `taxi` is too slow to simulate. The method was developed on the catalog, but
not on these random problems. They are Garnets with one to six features: as drawn, with features
five times as long, and with one to three long features on five states. The rare-event ones add a
reward of 1 / sqrt(p) to a fraction p of the samples, from 1e-2 to 1e-4. All have epsilon 0.1.

The "mixed" rows share eight of the problems. Their epsilon is the radius that 95% of other runs
stay within from step 10,000 to 30,000, so that the true count is near 10,000 at every exponent.
In the last row it is three times the exact root-mean-square error at step 10,000. That often
exceeds the first error, and the true count can then be 1.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

import td0lib as td
from benchmarks.measurement import Row, time_call
from td0lib.model.catalog import garnet, get_catalog_descriptions
from td0lib.model.markov import TransitionTable
from td0lib.model.metric import Metric, compute_metric_matrix

DELTA = 0.05
TARGET_EXPONENTS = (0.5, 0.6)
OTHER_EXPONENTS = (0.2, 0.3, 0.4, 0.7, 0.8)
DEFAULT_EPSILON = 0.1
EPSILON_OVERRIDES = {"boyan": 1, "forest": 1}
EXCLUDED_PROBLEMS = ("baird", "cliff-walking", "taxi")
REFERENCE_COUNT = 10_000
REFERENCE_WINDOW = np.arange(REFERENCE_COUNT, 3 * REFERENCE_COUNT, 10)
WIDE_MULTIPLE = 3
WIDE_EXPONENTS = (0.3, 0.8)

RUN_COUNT = 200
MAX_HORIZON = 3 * 10**6
MAX_LOG10_COUNT = 7.5
INITIAL_HORIZON_DIVISOR = 30  # the first horizon is N over this
MIN_HORIZON_FACTOR = 3  # a quantile is accepted if the horizon is this many times as long
NEXT_HORIZON_FACTOR = 4  # otherwise the next horizon is this many times the quantile

FIRST_SEED = 7000
GROUP_SIZE = 6  # one problem for each number of features
LONG_FEATURE_FACTOR = 5
RARE_PROBABILITIES = (1e-2, 1e-3, 1e-4)


@dataclass(frozen=True)
class Case:
    """A problem, a radius and the options of `samples_needed`."""

    problem: td.Problem
    epsilon: float
    sigma: float
    scale: float = 1.0
    offset: float = 1.0
    metric: Metric = "parameter"


@dataclass(frozen=True)
class Comparison:
    """The proved and the simulated sample size of one case."""

    name: str
    ratio: float
    is_cut_short: bool
    seconds: float


def compare_counts(case: Case) -> Comparison | None:
    """Compute N, then simulate with a growing horizon. Return None if N is too large for that."""
    prove = partial(td.samples_needed, scale=case.scale, offset=case.offset, metric=case.metric)
    guarantee, seconds = time_call(partial(prove, case.problem, case.epsilon, DELTA, case.sigma))
    if guarantee.n is None or guarantee.log10_n > MAX_LOG10_COUNT:
        return None
    max_horizon = min(guarantee.n, MAX_HORIZON)
    horizon = guarantee.n // INITIAL_HORIZON_DIVISOR + 1
    while True:
        simulation = td.simulate(
            case.problem,
            horizon,
            case.sigma,
            runs=RUN_COUNT,
            epsilon=case.epsilon,
            keep="summary",
            scale=case.scale,
            offset=case.offset,
            metric=case.metric,
        )
        assert simulation.last_exit is not None
        count = max(float(np.quantile(simulation.last_exit + 1, 1 - DELTA)), 1)
        is_accepted = MIN_HORIZON_FACTOR * count <= horizon or horizon >= guarantee.n
        if is_accepted or horizon >= max_horizon:
            return Comparison(case.problem.name, guarantee.n / count, not is_accepted, seconds)
        horizon = min(max_horizon, int(NEXT_HORIZON_FACTOR * count))


def measure_group(label: str, cases: Sequence[Case]) -> Row:
    """Return one table row that summarizes `cases`."""
    results = [compare_counts(case) for case in cases]
    comparisons = [result for result in results if result is not None]
    worst = max(comparisons, key=lambda comparison: comparison.ratio)
    return {
        "problems": label,
        "sigma": " and ".join(str(sigma) for sigma in sorted({case.sigma for case in cases})),
        "cases": len(comparisons),
        "median": f"{np.median([comparison.ratio for comparison in comparisons]):.1f}",
        "worst": f"{worst.ratio:.1f} ({worst.name})",
        "cut short": sum(comparison.is_cut_short for comparison in comparisons),
        "omitted": len(results) - len(comparisons),
        "seconds": f"{max(comparison.seconds for comparison in comparisons):.2f}",
    }


def add_rare_reward(problem: td.Problem, probability: float) -> td.Problem:
    """Return `problem` with a reward of unit mean square added on a fraction of all samples."""
    table = problem.table
    rare_table = TransitionTable(
        table.state_count,
        np.tile(table.state, 2),
        np.tile(table.next_state, 2),
        np.append(table.reward, table.reward + probability**-0.5),
        np.outer([1 - probability, probability], table.probability).ravel(),
    )
    return td.Problem.from_table(
        rare_table, problem.Phi, problem.gamma, name=f"p = {probability:g}"
    )


def build_random_groups() -> dict[str, list[td.Problem]]:
    """Return the random problems under the label of each group."""
    seeds = iter(range(FIRST_SEED, FIRST_SEED + 4 * GROUP_SIZE))
    sizes = range(1, GROUP_SIZE + 1)
    plain = [garnet(next(seeds), features=d) for d in sizes]
    long = [garnet(next(seeds), features=d) for d in sizes]
    small = [garnet(next(seeds), states=5, features=1 + d % 3, branching=2) for d in sizes]
    rare = [
        add_rare_reward(garnet(next(seeds), features=d), RARE_PROBABILITIES[d % 3]) for d in sizes
    ]
    return {
        "random": plain,
        "random, long features": [problem.scaled(LONG_FEATURE_FACTOR) for problem in long],
        "random, five states": [problem.scaled(LONG_FEATURE_FACTOR) for problem in small],
        "random, rare reward": rare,
    }


def fit_epsilon(case: Case) -> Case:
    """Return `case` with the radius that 1 - `DELTA` of some runs keep in `REFERENCE_WINDOW`."""
    simulation = td.simulate(
        case.problem,
        REFERENCE_WINDOW,
        case.sigma,
        runs=RUN_COUNT,
        seed=FIRST_SEED,
        scale=case.scale,
        offset=case.offset,
    )
    errors = np.asarray(simulation.theta) - case.problem.theta_star
    squares = np.vecdot(errors @ compute_metric_matrix(case.problem, case.metric), errors)
    return replace(case, epsilon=float(np.sqrt(np.quantile(squares.max(axis=1), 1 - DELTA))))


def build_wide_case(problem: td.Problem, sigma: float) -> Case:
    """Return the case whose radius is `WIDE_MULTIPLE` times the error at `REFERENCE_COUNT`."""
    mse = td.exact_mse(problem, REFERENCE_COUNT, sigma)
    return Case(problem, WIDE_MULTIPLE * float(np.sqrt(mse[0])), sigma)


def generate_groups() -> Iterator[tuple[str, list[Case]]]:
    """Yield the label and the cases of each row."""
    random_groups = build_random_groups()
    names = [name for name in get_catalog_descriptions() if name not in EXCLUDED_PROBLEMS]
    for label, problems in {"catalog": [td.load(name) for name in names], **random_groups}.items():
        cases = [
            Case(problem, EPSILON_OVERRIDES.get(problem.name, DEFAULT_EPSILON), sigma)
            for problem in problems
            for sigma in TARGET_EXPONENTS
        ]
        yield label, cases
    yield "cliff-walking", [Case(td.load("cliff-walking"), 560, 0.3, scale=2)]

    shared = [td.load(name) for name in ("random-walk-5", "boyan", "forest", "two-state")]
    shared += random_groups["random"][1::3] + random_groups["random, long features"][2::3]
    for sigma in OTHER_EXPONENTS:
        yield "mixed", [fit_epsilon(Case(problem, 1, sigma)) for problem in shared]
    value_cases = [Case(problem, 1, 0.6, metric="value") for problem in shared]
    yield "mixed, value metric", [fit_epsilon(case) for case in value_cases]
    offset_cases = [Case(problem, 1, 1, scale=100, offset=1000) for problem in shared]
    yield "mixed, step 100 / (n + 1000)", [fit_epsilon(case) for case in offset_cases]
    wide_cases = [build_wide_case(problem, sigma) for problem in shared for sigma in WIDE_EXPONENTS]
    yield "mixed, wide radius", wide_cases


def measure_rows() -> list[Row]:
    """Return one row for each group of cases."""
    td.samples_needed("coin", DEFAULT_EPSILON)  # excludes the import of SymPy from the first row
    return [measure_group(label, cases) for label, cases in generate_groups()]
