"""Time and memory measurements that the benchmarks share."""

import os
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

type Row = dict[str, str | float]  # a table row, by column heading

BYTES_PER_MEGABYTE = 1e6
NANOSECONDS_PER_SECOND = 1e9
SAMPLING_INTERVAL_SECONDS = 0.2  # reading /proc more often would slow the measured command


@dataclass(frozen=True, order=True)
class ResourceUsage:
    """The wall time and peak memory of a process. Instances are ordered by time."""

    seconds: float
    peak_megabytes: float


def time_call[Result](function: Callable[[], Result]) -> tuple[Result, float]:
    """Call `function`, and return its result and its CPU time in seconds."""
    start_time = time.process_time()
    result = function()
    return result, time.process_time() - start_time


def trace_peak_megabytes(function: Callable[[], object]) -> float:
    """Call `function`, and return the peak memory that tracemalloc traces."""
    tracemalloc.start()
    function()
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak_bytes / BYTES_PER_MEGABYTE


def measure_command(command: str, working_directory: Path) -> ResourceUsage:
    """Run `td0 command` in a new process, with its Numba cache in `working_directory`.

    Memory is the largest sampled sum of proportional set sizes over the process tree. A nonzero
    exit status raises `subprocess.CalledProcessError`.
    """
    environment = os.environ | {"NUMBA_CACHE_DIR": str(working_directory / "cache")}
    arguments = [sys.executable, "-m", "td0lib", *command.split()]
    peak_bytes = 0
    start_time = time.perf_counter()
    process = psutil.Popen(
        arguments, cwd=working_directory, env=environment, stdout=subprocess.DEVNULL
    )
    while process.poll() is None:
        with suppress(psutil.Error):  # a process may exit between listing and reading
            process_tree = [process, *process.children(recursive=True)]
            total_bytes = sum(member.memory_full_info().pss for member in process_tree)
            peak_bytes = max(peak_bytes, total_bytes)
        with suppress(psutil.TimeoutExpired):
            process.wait(SAMPLING_INTERVAL_SECONDS)
    seconds = time.perf_counter() - start_time
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, arguments)
    return ResourceUsage(seconds, peak_bytes / BYTES_PER_MEGABYTE)


def round_significant(value: float, digit_count: int) -> float:
    """Return `value` with `digit_count` significant digits."""
    return float(f"{value:.{digit_count}g}")
