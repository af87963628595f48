"""The logs of the benchmark `loading`, each measured in a process of its own."""

import multiprocessing
import re
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks.measurement import BYTES_PER_MEGABYTE, measure_command, time_call
from td0lib import Problem, ProblemError, load
from td0lib.model.limits import MAX_TRANSITIONS

type Task = Callable[[], object]

GAMMA = 0.9
FEATURE_COUNT = 50
LABEL_COUNT = 50
TILING_COUNT = 8
TILES_PER_AXIS = 8
# A row of the CSV file joins groups of numbers from a pool, as formatting each takes a minute.
GROUP_LENGTH = 10
GROUP_POOL_SIZE = 10_000
BYTES_PER_KIBIBYTE = 1024


@dataclass(frozen=True)
class Measurement:
    """The cost of one kind of input, at one number of states or transitions."""

    label: str
    size: int
    seconds: float
    peak_megabytes: float


def prepare_independent_vectors(transition_count: int) -> Task:
    """Return the task of solving a log in which no two feature vectors are equal."""
    generator = np.random.default_rng(0)
    state, next_state = generator.normal(size=(2, transition_count, FEATURE_COUNT))
    reward = generator.normal(size=transition_count)
    return lambda: Problem.from_transitions(state, reward, next_state, gamma=GAMMA).theta_star


def prepare_tile_coding(transition_count: int) -> Task:
    """Return the task of solving a random walk on a square, with sparse, dependent features."""
    generator = np.random.default_rng(0)
    position = np.cumsum(generator.normal(0, 0.05, (transition_count + 1, 2)), axis=0) % 1
    tilings = np.arange(TILING_COUNT)
    cells = (position[:, :, None] * (TILES_PER_AXIS - 1) + tilings / TILING_COUNT).astype(int)
    columns = (tilings * TILES_PER_AXIS + cells[:, 0]) * TILES_PER_AXIS + cells[:, 1]
    row_starts = np.arange(0, columns.size + 1, TILING_COUNT)
    features = sparse.csr_array((np.ones(columns.size), columns.ravel(), row_starts))
    arguments = (features[:-1], position[1:, 0], features[1:])
    return lambda: Problem.from_transitions(*arguments, gamma=GAMMA).theta_star


def prepare_file(path: Path) -> Task:
    """Return the task of solving a CSV log."""
    return lambda: load(path, gamma=GAMMA).theta_star


def prepare_refusal(path: Path) -> Task:
    """Return the task of loading a CSV log that has too many rows."""

    def load_oversized_file() -> None:
        try:
            load(path, gamma=GAMMA)
        except ProblemError:
            return
        raise AssertionError(f"{path} was not refused.")

    return load_oversized_file


def write_label_log(path: Path, transition_count: int) -> None:
    """Write a trajectory between named states, in which every reward is different."""
    generator = np.random.default_rng(0)
    labels = generator.choice([f"s{index}" for index in range(LABEL_COUNT)], transition_count + 1)
    reward = generator.normal(size=transition_count)
    frame = pd.DataFrame({"state": labels[:-1], "reward": reward, "next_state": labels[1:]})
    frame.to_csv(path, index=False)


def write_feature_log(path: Path, transition_count: int) -> None:
    """Write a trajectory of feature vectors."""
    generator = np.random.default_rng(0)
    groups = generator.normal(size=(GROUP_POOL_SIZE, GROUP_LENGTH)).tolist()
    pool = np.array([",".join(map(repr, group)) for group in groups], dtype=object)
    vectors = generator.choice(pool, (transition_count + 1, FEATURE_COUNT // GROUP_LENGTH))
    names = [f"phi_{index}" for index in range(FEATURE_COUNT)]
    with path.open("w") as file:
        print(*names, "reward", *(f"next_{name}" for name in names), sep=",", file=file)
        for index, reward in enumerate(generator.normal(size=transition_count).tolist()):
            file.write(",".join([*vectors[index], repr(reward), *vectors[index + 1]]) + "\n")


def run_task(prepare_task: Callable[[], Task]) -> tuple[float, float]:
    """Return the CPU seconds of a task, and the peak resident megabytes of this process."""
    _, seconds = time_call(prepare_task())
    # Unlike ru_maxrss, VmHWM does not start from the size of the parent process.
    peak_match = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    assert peak_match is not None
    return seconds, int(peak_match[1]) * BYTES_PER_KIBIBYTE / BYTES_PER_MEGABYTE


def measure_logs(transition_count: int, directory: Path) -> list[Measurement]:
    """Measure each kind of log at one length, with files written to `directory`."""
    write_label_log(directory / "labels.csv", transition_count)
    write_feature_log(directory / "features.csv", transition_count)
    oversized_path = directory / "oversized.csv"
    oversized_rows = "a,0.5,a\n" * (MAX_TRANSITIONS + transition_count)
    oversized_path.write_text("state,reward,next_state\n" + oversized_rows)
    preparations = {
        "arrays, 50 features, independent": partial(prepare_independent_vectors, transition_count),
        "sparse arrays, 512 tiles": partial(prepare_tile_coding, transition_count),
        "load, CSV, 50 labels": partial(prepare_file, directory / "labels.csv"),
        "load, CSV, 50 features": partial(prepare_file, directory / "features.csv"),
        "load refuses a CSV this far past the limit": partial(prepare_refusal, oversized_path),
    }
    measurements = []
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as executor:
        for label, prepare_task in preparations.items():
            seconds, peak_megabytes = executor.submit(run_task, prepare_task).result()
            measurements.append(Measurement(label, transition_count, seconds, peak_megabytes))
    for kind in ("labels", "features"):
        usage = measure_command(f"constants {kind}.csv --gamma {GAMMA} --rescale", directory)
        label = f"td0 constants, CSV, 50 {kind}"
        measurements.append(
            Measurement(label, transition_count, usage.seconds, usage.peak_megabytes)
        )
    return measurements
