"""How close `mse_bound` is, and how slow: its ratios to `exact_mse` at 33 counts from 1 to 10^8.

Catalog problems run at sigma = 0.3, 0.55 and 0.8. Each random problem has 1 to 6 features
(Gaussian, positive or overlapping hat functions), its own sigma in [0.3, 0.8], and starts at zero,
at theta* or far away. Half are Garnet chains; half are episodes that run one way, whose A is far
from normal. The features are then scaled to the stated largest norm. From a norm of about 1.4 the
first steps can expand the error. A distant start is 10^9 times a Gaussian vector away from theta*.
An offset is log-uniform from 1 to 10^4, with the scale that makes the first step 1 / max |phi|^2.

The held-out problems have another seed, up to 20 features of norm 0.1 to 3, and sigma from 0.3 to
1. Half have an offset, and a quarter a distant start. Ill-conditioned problems have their feature
columns scaled by factors from 1 to 0.001. The tile-coded ones are random walks on a square grid,
with 36 to 100 dependent features.

Errors below 1e-200 are left out. "No exact start" is the worst ratio of `compute_band_bound`, up to
n = 10^4. Time is the CPU time of `mse_bound` over that of `exact_mse`, after compilation. A case's
ratio for small n is the larger of those at n = 10 and n = 1,000. That for large n is the larger of
two calls, with all the counts up to 10^5 and up to 10^8. Where a ratio exceeds 3, both calls are
repeated once and the lesser time of each is kept, because a single pause can exceed a call's time.
Two processes share the cases.
"""

import gc
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from copy import replace
from dataclasses import dataclass
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

import td0lib as td
from benchmarks.measurement import Row, time_call
from td0lib.array_types import FloatArray
from td0lib.model.catalog import garnet, get_catalog_descriptions
from td0lib.model.metric import Metric
from td0lib.theory.bounds.mse_bound import compute_band_bound

COUNTS = np.unique(np.geomspace(1, 1e8, 33).round())
SMALL_COUNTS = (np.array([10.0]), np.array([1000.0]))
MEDIUM_COUNT = 1e5  # a little past the most exact steps that mse_bound takes
MAX_BAND_COUNT = 1e4  # larger counts would double the time of the benchmark
MIN_MSE = 1e-200  # the bound has a floor of 1e-250
CATALOG_EXPONENTS = (0.3, 0.55, 0.8)
# mse_bound refuses baird, and the exact error of taxi is too costly at every count.
EXCLUDED_PROBLEMS = ("baird", "taxi")
FEATURE_NORM_GROUPS = ((0.1, 0.5, 1), (1.5, 2), (3,))
PROBLEMS_PER_NORM = 40
RANDOM_START_SCALE = 100
DISTANT_START_SCALE = 1e9
MAX_OFFSET = 1e4
SEED = 2018
TARGET_TIME_RATIO = 3
WORKER_COUNT = 2  # the cores of the reference machine

HELD_OUT_SEED = 2027
HELD_OUT_COUNT = 30
MAX_HELD_OUT_FEATURES = 20
ILL_CONDITIONED_COUNT = 20
MIN_COLUMN_SCALE = 1e-3
TILING_COUNT = 4
TILES_PER_SIDE = (2, 2, 3, 3, 4)
GRID_MOVES = np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])


@dataclass(frozen=True)
class Case:
    """A problem with its step schedule."""

    problem: td.Problem
    sigma: float
    scale: float = 1.0
    offset: float = 1.0


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """The ratios of the bounds to the exact error on one case, and those of the times."""

    ratios: FloatArray
    band_ratio: float
    small_time_ratio: float
    large_time_ratio: float


def draw_features(
    generator: np.random.Generator, state_count: int, d: int, feature_norm: float
) -> FloatArray:
    """Return Gaussian, positive or hat features whose largest norm is `feature_norm`."""
    gaussian = generator.normal(size=(state_count, d))
    positive = generator.random((state_count, d))
    positions = np.linspace(0, d - 1, state_count)
    hats = np.maximum(0, 1 - np.abs(positions[:, None] - np.arange(d)))
    candidates = [gaussian, positive, hats]
    Phi = candidates[generator.integers(len(candidates))]
    return Phi * feature_norm / np.linalg.norm(Phi, axis=1).max()


def draw_garnet(generator: np.random.Generator, Phi: FloatArray, gamma: float) -> td.Problem:
    """Return a Garnet chain with the features `Phi`."""
    seed = int(generator.integers(10**9))
    branching = int(generator.integers(2, 5))
    table = garnet(seed, states=len(Phi), branching=branching).table
    return td.Problem.from_table(table, Phi, gamma)


def draw_episodic_chain(
    generator: np.random.Generator, Phi: FloatArray, gamma: float
) -> td.Problem:
    """Return a chain that advances by 0, 1 or 2 states until it reaches an added terminal state."""
    terminal_state, d = Phi.shape
    state_count = terminal_state + 1
    support = sum(np.eye(state_count, k=offset) for offset in (0, 1, 2))
    weights = support * generator.random((state_count, state_count))
    P = weights / weights.sum(axis=1, keepdims=True)
    R = generator.normal(size=state_count)
    R[terminal_state] = 0
    padded_Phi = np.vstack([Phi, np.zeros(d)])
    return td.Problem.from_chain(P, R, padded_Phi, gamma, terminal=[terminal_state], start=0)


def draw_case(generator: np.random.Generator, feature_norm: float, max_features: int = 6) -> Case:
    """Return a random problem, start and exponent."""
    d = int(generator.integers(1, max_features + 1))
    state_count = d + int(generator.integers(3, 20))
    gamma = float(generator.choice([0.5, 0.9, 0.99]))
    Phi = draw_features(generator, state_count, d, feature_norm)
    draw_problem = draw_garnet if generator.random() < 0.5 else draw_episodic_chain
    problem = draw_problem(generator, Phi, gamma)
    random_start = RANDOM_START_SCALE * generator.normal(size=d) / feature_norm
    starts = [None, problem.theta_star, random_start]
    theta0 = starts[generator.integers(len(starts))]
    return Case(problem.starting_at(theta0), sigma=generator.uniform(0.3, 0.8))


def draw_distant_case(generator: np.random.Generator, case: Case) -> Case:
    """Return `case` with a start far from theta*."""
    error = DISTANT_START_SCALE * generator.normal(size=case.problem.d)
    return replace(case, problem=case.problem.starting_at(case.problem.theta_star + error))


def draw_offset_case(generator: np.random.Generator, case: Case) -> Case:
    """Return `case` with a random offset, and the largest first step that surely contracts."""
    offset = MAX_OFFSET ** generator.random()
    scale = offset**case.sigma / case.problem.feature_bound**2
    return replace(case, scale=scale, offset=offset)


def draw_held_out_case(generator: np.random.Generator) -> Case:
    """Return a case from a wider family than the one on which the bound's constants were chosen."""
    case = draw_case(generator, generator.uniform(0.1, 3), MAX_HELD_OUT_FEATURES)
    case = replace(case, sigma=generator.uniform(0.3, 1))
    if generator.random() < 0.5:
        case = draw_offset_case(generator, case)
    if generator.random() < 0.25:
        case = draw_distant_case(generator, case)
    return case


def draw_ill_conditioned_case(generator: np.random.Generator) -> Case:
    """Return a Garnet chain whose feature columns differ in scale."""
    d = int(generator.integers(2, 7))
    Phi = draw_features(generator, 3 * d, d, 1) * np.geomspace(1, MIN_COLUMN_SCALE, d)
    case = Case(draw_garnet(generator, Phi, 0.9), sigma=generator.uniform(0.3, 0.8))
    return draw_offset_case(generator, case)


def draw_tiled_case(generator: np.random.Generator, tiles_per_side: int) -> Case:
    """Return a random walk on a grid, with shifted tilings as its features."""
    side = TILING_COUNT * tiles_per_side
    states = np.arange(side**2)
    positions = np.array(np.divmod(states, side))
    P = np.zeros((side**2, side**2))
    for move, probability in zip(GRID_MOVES, generator.dirichlet([30] * 4), strict=True):
        row, column = np.clip(positions + move[:, None], 0, side - 1)
        P[states, row * side + column] += probability
    tilings = []
    for shift in range(TILING_COUNT):
        row, column = (positions + shift) // TILING_COUNT
        tilings.append(np.eye((tiles_per_side + 1) ** 2)[row * (tiles_per_side + 1) + column])
    R = generator.normal(size=side**2) - 1
    problem = td.Problem.from_chain(P, R, np.hstack(tilings), 0.99)
    return draw_offset_case(generator, Case(problem, sigma=generator.uniform(0.3, 0.8)))


def measure_case(case: Case, metric: Metric) -> Measurement:
    """Compare the bounds with the exact error on one case."""

    def evaluate(function: Callable[..., FloatArray], counts: FloatArray) -> FloatArray:
        return function(
            case.problem, counts, case.sigma, scale=case.scale, offset=case.offset, metric=metric
        )

    evaluate(td.mse_bound, SMALL_COUNTS[0])  # fills the problem's caches for both functions
    time_ratios = []
    for counts in (*SMALL_COUNTS, COUNTS[COUNTS <= MEDIUM_COUNT], COUNTS):
        compute_exact = partial(evaluate, td.exact_mse, counts)
        compute_bound = partial(evaluate, td.mse_bound, counts)
        exact, exact_seconds = time_call(compute_exact)
        bound, bound_seconds = time_call(compute_bound)
        if bound_seconds > TARGET_TIME_RATIO * exact_seconds:
            exact_seconds = min(exact_seconds, time_call(compute_exact)[1])
            bound_seconds = min(bound_seconds, time_call(compute_bound)[1])
        time_ratios.append(bound_seconds / exact_seconds)

    is_resolved = exact > MIN_MSE
    is_early = is_resolved & (COUNTS <= MAX_BAND_COUNT)
    try:
        band_bound = evaluate(compute_band_bound, COUNTS[is_early])
        band_ratio = float((band_bound / exact[is_early]).max())
    except td.ProblemError:  # the bound overflows
        band_ratio = np.inf
    return Measurement(
        ratios=bound[is_resolved] / exact[is_resolved],
        band_ratio=band_ratio,
        small_time_ratio=max(time_ratios[: len(SMALL_COUNTS)]),
        large_time_ratio=max(time_ratios[len(SMALL_COUNTS) :]),
    )


def initialize_worker() -> None:
    """Keep one-time costs and BLAS threads out of the CPU times of this process."""
    for function in (td.mse_bound, td.exact_mse, compute_band_bound):
        function("boyan", COUNTS)  # loads the compiled kernels
    threadpool_limits(1)
    gc.freeze()  # a full collection of the imported modules takes longer than most timed calls


def measure_cases(executor: Executor, label: str, metric: Metric, cases: list[Case]) -> Row:
    """Return one table row that summarizes `cases`."""
    results = list(executor.map(partial(measure_case, metric=metric), cases))
    ratios = np.concatenate([result.ratios for result in results])
    small_times = [result.small_time_ratio for result in results]
    large_times = [result.large_time_ratio for result in results]
    return {
        "problems": label,
        "metric": metric,
        "cases": len(cases),
        "least ratio": f"{ratios.min():.7f}",
        "median ratio": f"{np.median(ratios):.3g}",
        "worst ratio": f"{ratios.max():.3g}",
        "no exact start": f"{max(result.band_ratio for result in results):.3g}",
        "time, small n: median, worst": f"{np.median(small_times):.1f}, {max(small_times):.1f}",
        "time, large n: median, worst": f"{np.median(large_times):.1f}, {max(large_times):.1f}",
    }


def draw_families() -> Iterator[tuple[str, Metric, list[Case]]]:
    """Yield the label, the metric and the cases of each table row."""
    names = [name for name in get_catalog_descriptions() if name not in EXCLUDED_PROBLEMS]
    catalog_cases = []
    for problem in map(td.load, names):
        catalog_cases += [Case(problem, sigma) for sigma in CATALOG_EXPONENTS]
    yield "catalog", "parameter", catalog_cases

    generator = np.random.default_rng(SEED)
    for norms in FEATURE_NORM_GROUPS:
        cases = [draw_case(generator, norm) for norm in np.repeat(norms, PROBLEMS_PER_NORM)]
        label = f"random, feature norm {', '.join(map(str, norms))}"
        yield label, "parameter", cases
    distant_cases = [draw_distant_case(generator, case) for case in catalog_cases]
    yield "catalog, distant start", "parameter", distant_cases
    offset_cases = [draw_offset_case(generator, case) for case in catalog_cases[::2]]
    yield "catalog, offset", "value", offset_cases

    generator = np.random.default_rng(HELD_OUT_SEED)
    for metric in ("parameter", "value"):
        cases = [draw_held_out_case(generator) for _ in range(HELD_OUT_COUNT)]
        yield "held out", metric, cases
    cases = [draw_ill_conditioned_case(generator) for _ in range(ILL_CONDITIONED_COUNT)]
    yield "ill-conditioned, offset", "value", cases
    cases = [draw_tiled_case(generator, tiles_per_side) for tiles_per_side in TILES_PER_SIDE]
    yield "tile coding, offset", "value", cases


def measure_rows() -> list[Row]:
    """Return one row for each family of problems and metric."""
    with ProcessPoolExecutor(WORKER_COUNT, initializer=initialize_worker) as executor:
        return [measure_cases(executor, *family) for family in draw_families()]
