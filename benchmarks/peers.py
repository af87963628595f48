"""`simulate` against JAX and NumPy, in nanoseconds of wall time per update, sampling included.

All programs run the same problem in float64 on all cores, compiled beforehand, and the best of
three runs counts. The JAX programs use `jit`, `scan` and an alias table. They differ in the
generator (threefry, or the SplitMix64 of `simulate` rewritten in JAX), in drawing per step or in
bulk, and in sharding the runs over one device per core or leaving the cores to XLA. "JAX" is the
fastest of them on each case. NumPy is vectorised across runs, in one thread per core. A row gives
the range over its cases, which are Garnets with d dense features unless stated. "Gap" is the
largest distance of any program's mean-square error from `exact_mse`, in standard errors; on the
sparse rows, a simulation with eight times the runs is the reference. Needs the dependency group
`peers`.
"""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np

import td0lib as td
from benchmarks.measurement import NANOSECONDS_PER_SECOND, Row, round_significant
from benchmarks.peer_programs import (
    BULK_STEP_COUNT,
    CORE_COUNT,
    JaxVariant,
    Program,
    Update,
    Workload,
    build_jax_program,
    build_numpy_program,
)
from td0lib.array_types import FloatArray
from td0lib.model.catalog import garnet

REPEAT_COUNT = 3
SIGMA = 0.6
OTHER_SIGMAS = (0.5, 0.85, 1.0)
MANY_RUNS_FEATURE_COUNTS = ((2, 3, 4), (5, 7, 12), (17, 27), (45, 64))
FEW_RUNS_FEATURE_COUNTS = (3, 20)
FEW_RUN_COUNTS = (2, 6, 16)
ONE_RUN_FEATURE_COUNTS = (2, 9, 40)
DENSE_RUN_COUNT = 1024 * CORE_COUNT
SPARSE_RUN_COUNT = 128 * CORE_COUNT
MIN_GAP_RUN_COUNT = 100  # With fewer runs, a standard error is itself too uncertain.
REFERENCE_RUN_FACTOR = 8  # The reference's own error then widens a gap by 6%.

SPARSE_STATE_COUNT = 501
TILING_COUNT = 8
TILE_WIDTH = 8
TILES_PER_TILING = 64
TILE_VALUE = 0.25

# JAX's cost of a step is about (runs + STEP_OVERHEAD) (d + UPDATE_OVERHEAD), and this budget gives
# it about a twentieth of a second. The other programs take more or fewer steps, for a similar time.
COST_BUDGET = 8e7
STEP_OVERHEAD = 5
UPDATE_OVERHEAD = 4
SPARSE_STEP_COUNT = 5000
OUR_STEP_FACTOR = 5
NUMPY_STEP_DIVISOR = 8
MAX_NUMPY_STEP_COUNT = 2000


@dataclass(frozen=True)
class Timing:
    """The speed of one program, and the squared error of each of its runs."""

    nanoseconds: float  # per update
    step_count: int
    squared_errors: FloatArray


@dataclass(frozen=True)
class Comparison:
    """The result of one case. A figure that does not apply to it is None."""

    nanoseconds: float
    jax_ratio: float
    numpy_ratio: float | None
    gap: float | None


def list_jax_variants(run_count: int, update: Update) -> list[JaxVariant]:
    """Return the distinct JAX programs that compete on one case.

    The rbg generator, threefry at each step, and two inner products in place of one with psi are
    omitted: each was slower than the fastest of these for every measured shape.
    """
    make_variant = partial(JaxVariant, device_count=min(CORE_COUNT, run_count), update=update)
    variants = [
        make_variant("threefry2x32", is_bulk=True),
        make_variant("splitmix", is_bulk=True),
        make_variant("splitmix", is_bulk=False),
        make_variant("splitmix", is_bulk=True, device_count=1),
    ]
    return list(dict.fromkeys(variants))


def time_program(workload: Workload, program: Program) -> Timing:
    """Return the best of REPEAT_COUNT runs of `program`."""
    durations = []
    for _ in range(REPEAT_COUNT):
        start_time = time.perf_counter()
        theta = program()
        durations.append(time.perf_counter() - start_time)
    update_count = workload.step_count * len(theta)
    nanoseconds = min(durations) * NANOSECONDS_PER_SECOND / update_count
    return Timing(nanoseconds, workload.step_count, workload.problem.error(theta) ** 2)


def simulate_workload(workload: Workload) -> FloatArray:
    """Return the last iterates of `simulate`."""
    problem, sigma, run_count, step_count = workload
    theta = td.simulate(problem, step_count, sigma, runs=run_count).theta
    assert theta is not None
    return theta[:, 0]


def compute_reference_mse(workload: Workload, update: Update, step_counts: list[int]) -> FloatArray:
    """Return the mean-square error at `step_counts`. For 500 features, `exact_mse` is too slow."""
    problem, sigma, run_count, _ = workload
    if update == "dense":
        return td.exact_mse(problem, step_counts, sigma)
    reference_run_count = REFERENCE_RUN_FACTOR * run_count
    return td.simulate(problem, step_counts, sigma, reference_run_count, seed=1, keep="moments").mse


def compute_max_gap(workload: Workload, update: Update, timings: list[Timing]) -> float:
    """Return the largest distance of a mean-square error from its reference, in standard errors."""
    step_counts = [timing.step_count for timing in timings]
    reference_values = compute_reference_mse(workload, update, step_counts)
    gaps = []
    for reference_value, timing in zip(reference_values, timings, strict=True):
        samples = timing.squared_errors
        standard_error = samples.std() / np.sqrt(len(samples))
        gaps.append(abs(samples.mean() - reference_value) / standard_error)
    return max(gaps)


def compare_programs(workload: Workload, update: Update) -> Comparison:
    """Time all programs on one case. The step count of `workload` and `update` are those of JAX."""
    variants = list_jax_variants(workload.run_count, update)
    with ThreadPoolExecutor(CORE_COUNT) as executor:  # Compiling takes longer than running.
        programs = list(executor.map(partial(build_jax_program, workload), variants))
    timings = [time_program(workload, program) for program in programs]
    jax_nanoseconds = min(timing.nanoseconds for timing in timings)
    our_workload = workload._replace(step_count=OUR_STEP_FACTOR * workload.step_count)
    ours = time_program(our_workload, partial(simulate_workload, our_workload))
    timings.append(ours)

    numpy_ratio = None
    if update == "dense":
        step_count = min(workload.step_count // NUMPY_STEP_DIVISOR, MAX_NUMPY_STEP_COUNT)
        numpy_workload = workload._replace(step_count=step_count)
        numpy_timing = time_program(numpy_workload, build_numpy_program(numpy_workload))
        numpy_ratio = numpy_timing.nanoseconds / ours.nanoseconds
        timings.append(numpy_timing)
    gap = None
    if workload.run_count >= MIN_GAP_RUN_COUNT:
        gap = compute_max_gap(workload, update, timings)
    return Comparison(ours.nanoseconds, jax_nanoseconds / ours.nanoseconds, numpy_ratio, gap)


def compare_dense(d: int, run_count: int, sigma: float = SIGMA) -> Comparison:
    """Time all programs on a Garnet with `d` dense features."""
    problem = garnet(seed=d, states=max(25, 2 * d), features=d)
    step_cost = (run_count + STEP_OVERHEAD) * (d + UPDATE_OVERHEAD)
    step_count = BULK_STEP_COUNT * max(round(COST_BUDGET / step_cost / BULK_STEP_COUNT), 1)
    return compare_programs(Workload(problem, sigma, run_count, step_count), "dense")


def compare_sparse(Phi: FloatArray | None) -> Comparison:
    """Time all programs on sparse features `Phi`, which JAX gathers and scatters."""
    table = garnet(seed=7, states=SPARSE_STATE_COUNT).table
    problem = td.Problem.from_table(table, Phi, gamma=0.9)
    return compare_programs(Workload(problem, SIGMA, SPARSE_RUN_COUNT, SPARSE_STEP_COUNT), "sparse")


def build_tile_features() -> FloatArray:
    """Return a tile coding of the states, in which each tiling is offset by one more state."""
    tilings = []
    for offset in range(TILING_COUNT):
        tile_indices = (np.arange(SPARSE_STATE_COUNT) + offset) // TILE_WIDTH
        tilings.append(np.eye(TILES_PER_TILING)[tile_indices])
    return TILE_VALUE * np.hstack(tilings)


def format_range(values: Sequence[float | None]) -> str:
    """Return the least and the largest of `values` at two digits, or one if they are equal."""
    rounded = [round_significant(value, 2) for value in values if value is not None]
    if not rounded:
        return ""
    limits = sorted({min(rounded), max(rounded)})
    return " to ".join(f"{limit:,g}" for limit in limits)


def format_list(values: Sequence[float]) -> str:
    """Return `values`, separated by commas."""
    return ", ".join(f"{value:g}" for value in values)


def summarize_cases(
    run_count: int, features: str, comparisons: list[Comparison], sigmas: Sequence[float] = (SIGMA,)
) -> Row:
    """Return the table row of several cases."""
    gaps = [case.gap for case in comparisons if case.gap is not None]
    return {
        "runs": run_count,
        "d": features,
        "sigma": format_list(sigmas),
        "ns": format_range([case.nanoseconds for case in comparisons]),
        "JAX / ours": format_range([case.jax_ratio for case in comparisons]),
        "NumPy / ours": format_range([case.numpy_ratio for case in comparisons]),
        "gap": round(max(gaps), 1) if gaps else "",
    }


def measure_dense(run_count: int, feature_counts: Sequence[int]) -> Row:
    """Return the row of `run_count` runs with each of `feature_counts`."""
    comparisons = [compare_dense(d, run_count) for d in feature_counts]
    return summarize_cases(run_count, format_list(feature_counts), comparisons)


def measure_rows() -> list[Row]:
    """Return the rows of one run, a few runs, many runs, and sparse features."""
    rows = [measure_dense(1, ONE_RUN_FEATURE_COUNTS)]
    d = ONE_RUN_FEATURE_COUNTS[1]
    comparisons = [compare_dense(d, 1, sigma) for sigma in OTHER_SIGMAS]
    rows.append(summarize_cases(1, str(d), comparisons, OTHER_SIGMAS))
    rows += [measure_dense(run_count, FEW_RUNS_FEATURE_COUNTS) for run_count in FEW_RUN_COUNTS]
    rows += [measure_dense(DENSE_RUN_COUNT, counts) for counts in MANY_RUNS_FEATURE_COUNTS]

    tiles = build_tile_features()
    tabular_label = f"{SPARSE_STATE_COUNT}, tabular"
    rows.append(summarize_cases(SPARSE_RUN_COUNT, tabular_label, [compare_sparse(None)]))
    tile_label = f"{tiles.shape[1]}, in {TILING_COUNT} tilings"
    rows.append(summarize_cases(SPARSE_RUN_COUNT, tile_label, [compare_sparse(tiles)]))
    return rows
