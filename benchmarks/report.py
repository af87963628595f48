"""`td0 report` from start to finish with its default epsilon, and `estimate_sample_size`.

Each report is one new process. Its time is wall time, and its memory is the largest proportional
set size, sampled five times a second. The first row starts with an empty Numba cache.

The repeated calls are seven pairs: the command, and then `td.report` in a process that has already
called it, with no page. Each column is a median over the pairs.

`estimate_sample_size` runs with epsilon = 0.1 and its defaults, compiled beforehand. CPU time is
summed over all cores. The large problem is a Garnet whose features have norm up to 2.5.
"""

import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np

import td0lib as td
from benchmarks.measurement import Row, measure_command, round_significant, time_call
from td0lib.model.catalog import garnet

REPEATED_PROBLEM = "boyan"
PAIR_COUNT = 7
OTHER_PROBLEMS = (
    "random-walk-5 --sampling markov",
    "random-walk-19 --metric value",
    "frozen-lake",
    "cliff-walking",
    "taxi",
)
ESTIMATE_EPSILON = 0.1
ESTIMATE_SIGMA = 0.6
# With unscaled features, the large problem exceeds the default max_cpu_seconds.
LARGE_FEATURE_FACTOR = 5
BYTES_PER_KILOBYTE = 1e3


def measure_report(name: str, working_directory: Path) -> Row:
    """Return the table row of one run of `td0 report name`."""
    usage = measure_command(f"report {name}", working_directory)
    page_bytes = (working_directory / "report.html").stat().st_size
    return {
        "problem": f"`{name}`",
        "seconds": usage.seconds,
        "peak MB": usage.peak_megabytes,
        "page kB": round(page_bytes / BYTES_PER_KILOBYTE),
    }


def measure_command_overhead(name: str, working_directory: Path) -> Row:
    """Return the table row of `td0 report name` against `td.report(name)`, timed in pairs."""
    td.report(name)
    command_seconds = []
    python_seconds = []
    for _ in range(PAIR_COUNT):
        command_seconds.append(measure_command(f"report {name}", working_directory).seconds)
        python_seconds.append(timeit.timeit(partial(td.report, name), number=1))
    overhead_seconds = np.subtract(command_seconds, python_seconds)
    ratios = np.divide(command_seconds, python_seconds)
    return {
        "repeated calls on": name,
        "`td0 report`, s": round_significant(np.median(command_seconds), 2),
        "`td.report`, s": round_significant(np.median(python_seconds), 2),
        "difference, s": round_significant(np.median(overhead_seconds), 2),
        "ratio": round_significant(np.median(ratios), 2),
    }


def measure_estimate(label: str, problem: td.Problem) -> Row:
    """Return the table row of `estimate_sample_size` on `problem`."""
    # These calls import SymPy and compile the kernel for this problem's layout.
    td.samples_needed(problem, ESTIMATE_EPSILON, sigma=ESTIMATE_SIGMA)
    td.simulate(problem, 1, epsilon=ESTIMATE_EPSILON, keep="summary")

    start_time = time.perf_counter()
    estimate, cpu_seconds = time_call(
        partial(
            td.estimate_sample_size, problem, ESTIMATE_EPSILON, sigma=ESTIMATE_SIGMA, progress=False
        )
    )
    wall_seconds = time.perf_counter() - start_time
    return {
        "`estimate_sample_size` on": f"{label}, d = {problem.d}",
        "limits": f"{estimate.lower:,} to {estimate.upper:,}",
        "runs": estimate.runs,
        "horizon": estimate.horizon,
        "seconds": round_significant(wall_seconds, 2),
        "CPU s": round_significant(cpu_seconds, 2),
    }


def measure_rows() -> list[Row]:
    """Return one row for each report, one for the command's overhead, and one for each estimate."""
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        names = (REPEATED_PROBLEM, *OTHER_PROBLEMS)
        report_rows = [measure_report(name, directory) for name in names]
        overhead_row = measure_command_overhead(REPEATED_PROBLEM, directory)
    large_problem = garnet(seed=1, states=1000, features=50).scaled(features=LARGE_FEATURE_FACTOR)
    return [
        *report_rows,
        overhead_row,
        measure_estimate("random-walk-5", td.load("random-walk-5")),
        measure_estimate("1000-state Garnet", large_problem),
    ]
