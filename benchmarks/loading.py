"""Each constructor, from the user's data to theta*, at a usual size and at ten times the data.

Chains: time is CPU time, and memory is the peak traced by tracemalloc in a second run. Dense chains
have 10 features. Sparse ones have 50: "mixing" has 5 random successors per state, and "grid" is a
walk on a torus, which mixes slowly.

Logs have 100,000 transitions (small) or a million (large), and each runs in a new process. In
Python, time is CPU time, and memory is the peak resident size, with the interpreter and the input
arrays. For `td0 constants`, time is wall time from start to exit, and memory is sampled five times
a second. No two of the "independent" vectors are equal, which is the worst case for memory. The CSV
file of features is a trajectory at full precision, 2 GB when large. The target for a million
transitions with 50 features is 30 s and 2,000 MB.
"""

import json
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from gymnasium.envs.toy_text.frozen_lake import FrozenLakeEnv, generate_random_map
from scipy import sparse

from benchmarks.loading_logs import Measurement, measure_logs
from benchmarks.measurement import Row, round_significant, time_call, trace_peak_megabytes
from td0lib import Problem, load

# In each pair, the second size has about ten times as many entries as the first.
DENSE_STATE_COUNTS = (200, 632)
TORUS_SIDE_LENGTHS = (100, 317)
LAKE_SIDE_LENGTHS = (8, 26)
TRANSITION_COUNTS = (100_000, 1_000_000)

ACTION_COUNT = 4
DENSE_FEATURE_COUNT = 10
SPARSE_FEATURE_COUNT = 50
MIXING_SUCCESSOR_COUNT = 5
DIRICHLET_CONCENTRATION = 5  # keeps each transition probability away from zero


def measure_case(label: str, state_count: int, build_problem: Callable[[], Problem]) -> Measurement:
    """Measure calling `build_problem` and solving for theta*."""

    def solve_problem() -> object:
        return build_problem().theta_star

    _, seconds = time_call(solve_problem)
    return Measurement(label, state_count, seconds, trace_peak_megabytes(solve_problem))


def measure_dense(state_count: int, directory: Path) -> list[Measurement]:
    """Measure a dense chain, as arrays and as files written to `directory`."""
    generator = np.random.default_rng(0)
    P = generator.dirichlet(np.ones(state_count), (ACTION_COUNT, state_count))
    R = generator.random((state_count, ACTION_COUNT))
    Phi = generator.normal(size=(state_count, DENSE_FEATURE_COUNT))
    gamma = 0.9

    np.savez(directory / "problem.npz", P=P[0], R=R[:, 0], Phi=Phi, gamma=gamma)
    fields = {"P": P[0].tolist(), "R": R[:, 0].tolist(), "Phi": Phi.tolist(), "gamma": gamma}
    text = json.dumps(fields)
    (directory / "problem.json").write_text(text)
    (directory / "problem.yaml").write_text(text)  # JSON is valid YAML

    builders = {
        "from_chain, dense": partial(Problem.from_chain, P[0], R[:, 0], Phi, gamma),
        f"from_mdp, {ACTION_COUNT} actions": partial(Problem.from_mdp, P, R, Phi=Phi, gamma=gamma),
    }
    for suffix in (".npz", ".json", ".yaml"):
        builders[f"load, {suffix}"] = partial(load, directory / f"problem{suffix}")
    return [measure_case(label, state_count, builder) for label, builder in builders.items()]


def measure_sparse(side_length: int) -> list[Measurement]:
    """Measure the two sparse chains with `side_length` squared states."""
    generator = np.random.default_rng(0)
    state_count = side_length**2
    grid = np.arange(state_count).reshape(side_length, side_length)
    neighbors = [np.roll(grid, shift, axis).ravel() for shift in (-1, 1) for axis in (0, 1)]
    successors_by_kind = {
        "mixing": generator.integers(state_count, size=(state_count, MIXING_SUCCESSOR_COUNT)),
        "grid": np.column_stack(neighbors),
    }
    measurements = []
    for kind, successors in successors_by_kind.items():
        successor_count = successors.shape[1]
        concentrations = np.full(successor_count, DIRICHLET_CONCENTRATION)
        probabilities = generator.dirichlet(concentrations, state_count)
        coordinates = (np.repeat(grid, successor_count), successors.ravel())
        P = sparse.csr_array((probabilities.ravel(), coordinates), shape=(state_count, state_count))
        Phi = generator.normal(size=(state_count, SPARSE_FEATURE_COUNT))
        R = generator.random(state_count)
        builder = partial(Problem.from_chain, P, R, Phi, gamma=0.99)
        measurements.append(measure_case(f"from_chain, sparse, {kind}", state_count, builder))
    return measurements


def measure_frozen_lake(side_length: int) -> Measurement:
    """Measure a random FrozenLake map."""
    environment = FrozenLakeEnv(desc=generate_random_map(side_length, seed=0))
    builder = partial(Problem.from_gymnasium, environment, gamma=0.99)
    return measure_case("from_gymnasium, FrozenLake", side_length**2, builder)


def tabulate_measurements(measurements: list[Measurement], size_heading: str) -> list[Row]:
    """Return one row per label, with its small and its large size side by side."""
    rows: list[Row] = []
    for label in dict.fromkeys(measurement.label for measurement in measurements):
        small, large = (measurement for measurement in measurements if measurement.label == label)
        rows.append(
            {
                "input": label,
                size_heading: f"{small.size:,} and {large.size:,}",
                "s, small": round_significant(small.seconds, 2),
                "s, large": round_significant(large.seconds, 2),
                "MB, small": round_significant(small.peak_megabytes, 3),
                "MB, large": round_significant(large.peak_megabytes, 3),
            }
        )
    return rows


def measure_rows() -> list[Row]:
    """Return one row for each constructor, then one for each kind of log."""
    chains = []
    logs = []
    with tempfile.TemporaryDirectory() as directory:
        for transition_count in TRANSITION_COUNTS:
            logs += measure_logs(transition_count, Path(directory))
        for state_count in DENSE_STATE_COUNTS:
            chains += measure_dense(state_count, Path(directory))
    for side_length in TORUS_SIDE_LENGTHS:
        chains += measure_sparse(side_length)
    chains += [measure_frozen_lake(side_length) for side_length in LAKE_SIDE_LENGTHS]
    return tabulate_measurements(chains, "states") + tabulate_measurements(logs, "transitions")
