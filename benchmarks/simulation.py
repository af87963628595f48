"""`simulate` by itself: its speed with each option, its start-up, its memory, and Ctrl-C latency.

Speeds are wall time on all cores with sigma = 0.6 and 2,048 runs unless stated, the best of three.
They include each call's set-up, which shows in the two large problems. "Exits" tests a radius at
every step. Start-up and memory are those of a new process, imports included. An update takes 4d
operations, so the machine's limit is taken to be the time for 4d operations at the rate of a large
matrix product on all cores, with no sampling and no look-ups.
"""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import numpy as np

import td0lib as td
from benchmarks.measurement import NANOSECONDS_PER_SECOND, ResourceUsage, Row, round_significant
from td0lib.model.catalog import garnet

SIGMA = 0.6
RUN_COUNT = 2048
FEW_RUN_COUNT = 8
RADIUS_STEP_COUNT = 5000
REPEAT_COUNT = 3
# A rough cost model, in units of one dense feature, gives each timed call a similar duration.
COST_BUDGET = 2e8
SAMPLING_COST = 4
MAX_FEATURE_COST = 30
FEW_RUNS_SLOWDOWN = 4  # each update then waits for the one before it

DENSE_FEATURE_COUNTS = (4, 20, 64)
TABULAR_STATE_COUNT = 2000
LARGE_STATE_COUNT = 100_000
LARGE_FEATURE_COUNT = 50
MEMORY_RUN_COUNTS = (10**4, 10**7)

OPERATIONS_PER_FEATURE = 4
MATRIX_SIZE = 2000
MATRIX_REPEAT_COUNT = 5
INTERRUPT_DELAY_SECONDS = 0.5
KILOBYTES_PER_MEGABYTE = 1e3

# VmHWM is the peak resident set size in kilobytes.
PROCESS_SCRIPT = """
import td0lib as td
td.simulate(td.load("boyan"), [10, 100], runs={run_count}, epsilon=1, keep="moments")
print(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
"""


def time_update(
    problem: td.Problem, simulate: Callable[..., object] = td.simulate, run_count: int = RUN_COUNT
) -> float:
    """Return nanoseconds per update of `simulate`, which is `td.simulate` with any options."""
    update_cost = SAMPLING_COST + min(problem.d, MAX_FEATURE_COST)
    if run_count <= FEW_RUN_COUNT:
        update_cost *= FEW_RUNS_SLOWDOWN
    step_count = int(COST_BUDGET / run_count / update_cost)
    simulate(problem, 1, runs=run_count)  # compiles the kernel
    timed_call = partial(simulate, problem, step_count, runs=run_count)
    seconds = min(timeit.repeat(timed_call, number=1, repeat=REPEAT_COUNT))
    return seconds * NANOSECONDS_PER_SECOND / (step_count * run_count)


def time_large_problems() -> list[Row]:
    """Return the rows of tabular features, and of more states than the caches hold."""
    table = garnet(seed=1, states=TABULAR_STATE_COUNT).table
    tabular_problem = td.Problem.from_table(table, Phi=None, gamma=0.9)
    table = garnet(seed=1, states=LARGE_STATE_COUNT, features=1).table
    Phi = np.random.default_rng(0).normal(size=(LARGE_STATE_COUNT, LARGE_FEATURE_COUNT)) / 20
    large_problem = td.Problem.from_table(table, Phi, gamma=0.9)
    return [
        time_options("tabular", tabular_problem),
        time_options(f"{LARGE_STATE_COUNT:,} states", large_problem),
    ]


def time_options(label: str, problem: td.Problem) -> Row:
    """Return a row of nanoseconds per update, with a column for each option of `simulate`."""
    simulate = partial(td.simulate, sigma=SIGMA, keep="moments")
    # A radius of the size of the errors is crossed often, which is the slow case.
    value_radius = np.sqrt(simulate(problem, RADIUS_STEP_COUNT, runs=2, metric="value").mse[0])
    nanoseconds = {
        "plain": time_update(problem, simulate),
        "exits": time_update(problem, partial(simulate, epsilon=0.1)),
        "value exits": time_update(
            problem, partial(simulate, epsilon=value_radius, metric="value")
        ),
        "averaged": time_update(problem, partial(simulate, average_from=0)),
        "Markov": time_update(problem, partial(simulate, sampling="markov")),
        f"{FEW_RUN_COUNT} runs": time_update(problem, simulate, FEW_RUN_COUNT),
        "one run": time_update(problem, simulate, run_count=1),
    }
    cells = {option: round_significant(value, 2) for option, value in nanoseconds.items()}
    return {"ns per update": f"{label}, d = {problem.d}", **cells}


def time_operation() -> float:
    """Return nanoseconds per floating-point operation in a large matrix product."""
    matrix = np.ones((MATRIX_SIZE, MATRIX_SIZE))
    seconds = min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=MATRIX_REPEAT_COUNT))
    operation_count = 2 * MATRIX_SIZE**3
    return seconds * NANOSECONDS_PER_SECOND / operation_count


def time_interrupt(problem: td.Problem) -> float:
    """Return the seconds from SIGINT until the workers of a long simulation have stopped."""
    send_interrupt = partial(signal.pthread_kill, threading.get_ident(), signal.SIGINT)
    with ThreadPoolExecutor(max_workers=2) as executor, suppress(KeyboardInterrupt):
        threading.Timer(INTERRUPT_DELAY_SECONDS, send_interrupt).start()
        start_time = time.perf_counter()
        td.simulate(problem, 1e11, executor=executor)
    return time.perf_counter() - start_time - INTERRUPT_DELAY_SECONDS


def measure_process(run_count: int, cache_directory: str) -> ResourceUsage:
    """Run PROCESS_SCRIPT in a new interpreter whose Numba cache is `cache_directory`."""
    command = [sys.executable, "-c", PROCESS_SCRIPT.format(run_count=run_count)]
    environment = os.environ | {"NUMBA_CACHE_DIR": cache_directory}
    start_time = time.perf_counter()
    peak_kilobytes = int(subprocess.check_output(command, env=environment))
    seconds = time.perf_counter() - start_time
    return ResourceUsage(seconds, peak_kilobytes / KILOBYTES_PER_MEGABYTE)


def format_row(label: str, value: float, unit: str) -> Row:
    """Return a table row with `value` at three significant digits."""
    return {"case": label, "figure": round_significant(value, 3), "unit": unit}


def measure_rows() -> list[Row]:
    """Return the rows of speed, interrupt latency, start-up time and memory."""
    problems = [garnet(seed=1, states=2 * d + 20, features=d) for d in DENSE_FEATURE_COUNTS]
    rows = [time_options("Garnet", problem) for problem in problems]
    rows += time_large_problems()

    d = problems[-1].d
    limit_nanoseconds = OPERATIONS_PER_FEATURE * d * time_operation()
    limit_ratio = time_update(problems[-1]) / limit_nanoseconds
    rows.append(format_row(f"d = {d}", limit_ratio, "times the limit"))
    rows.append(format_row("Ctrl-C", time_interrupt(problems[0]), "s"))

    with tempfile.TemporaryDirectory() as cache_directory:
        for label in ("first process, which compiles", "second process"):
            usage = measure_process(run_count=10, cache_directory=cache_directory)
            rows.append(format_row(label, usage.seconds, "s"))
        for run_count in MEMORY_RUN_COUNTS:
            usage = measure_process(run_count, cache_directory)
            label = f"{run_count:,} runs, moments only"
            rows.append(format_row(label, usage.peak_megabytes, "peak MB"))
    return rows
