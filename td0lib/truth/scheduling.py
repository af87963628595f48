"""Running a simulation's batches on an executor, with progress reports and cancellation."""

import math
import time
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import numba

from td0lib.truth.batches import BatchMonitor, BatchResult, SimulationJob, simulate_batch

type ProgressCallback = Callable[[float], object]

# Batches come in pairs, so that two cores share them evenly. Their number grows with the runs up to
# a count that occupies a cluster, and after that only to bound the memory of each.
RUNS_PER_BATCH_PAIR = 256
MAX_BATCH_PAIRS = 32
MAX_BATCH_COORDINATES = 2**15

MAX_PENDING_BATCHES = 1000  # Bounds the memory of results that wait for an earlier batch.
PROGRESS_INTERVAL_SECONDS = 0.5


@dataclass(frozen=True)
class _PendingBatch:
    """A batch that is submitted and not yet collected."""

    future: Future[BatchResult]
    monitor: BatchMonitor
    run_count: int


class _BatchQueue:
    """Submits batches, and collects their results in order while it reports progress."""

    def __init__(
        self, job: SimulationJob, run_count: int, pool: Executor, progress: ProgressCallback | None
    ) -> None:
        self._job = job
        self._run_count = run_count
        self._pool = pool
        self._progress = progress
        self._pending = deque[_PendingBatch]()
        self._collected_run_count = 0
        self._next_report_time = time.monotonic() + PROGRESS_INTERVAL_SECONDS

    def __len__(self) -> int:
        return len(self._pending)

    def submit_batch(self, runs: range) -> None:
        """Start a batch. Only a thread shares its monitor: another process works on a copy."""
        monitor = BatchMonitor()
        future = self._pool.submit(simulate_batch, self._job, runs, monitor)
        self._pending.append(_PendingBatch(future, monitor, len(runs)))

    def collect_oldest(self) -> BatchResult:
        """Wait for the oldest batch, and return its result."""
        oldest = self._pending[0]
        if self._progress is not None:
            self._report_until_done(oldest.future, self._progress)
        result = oldest.future.result()
        self._pending.popleft()
        self._collected_run_count += oldest.run_count
        return result

    def cancel_pending(self) -> None:
        """Cancel the batches that have not started, and stop those that run in threads."""
        for batch in reversed(self._pending):
            batch.monitor.is_cancelled = True
            batch.future.cancel()

    def _report_until_done(self, future: Future[BatchResult], progress: ProgressCallback) -> None:
        """Call `progress` whenever a report is due, until `future` is done."""
        while True:
            with suppress(TimeoutError):
                future.result(timeout=max(self._next_report_time - time.monotonic(), 0))
            if time.monotonic() >= self._next_report_time:
                progress(self._compute_completed_fraction())
                self._next_report_time = time.monotonic() + PROGRESS_INTERVAL_SECONDS
            if future.done():
                return

    def _compute_completed_fraction(self) -> float:
        """Return the fraction of all updates that is known to be done."""
        step_count = max(int(self._job.stops[-1]), 1)
        update_count = self._collected_run_count * step_count
        for batch in self._pending:
            completed_steps = step_count if batch.future.done() else batch.monitor.completed_steps
            update_count += batch.run_count * completed_steps
        return update_count / (self._run_count * step_count)


def _count_batches(run_count: int, d: int) -> int:
    """Return the number of batches for `run_count` runs with `d` features.

    It does not depend on the executor, so sums round alike on any number of workers.
    """
    pair_count = min(max(run_count // RUNS_PER_BATCH_PAIR, 1), MAX_BATCH_PAIRS)
    count_for_memory = math.ceil(run_count * d / MAX_BATCH_COORDINATES)
    return min(max(2 * pair_count, count_for_memory), run_count)


def run_batches(
    job: SimulationJob, run_count: int, executor: Executor | None, progress: ProgressCallback | None
) -> Generator[BatchResult]:
    """Simulate all runs of a job. Closing the generator, or any exception in it, ends the work.

    Parameters
    ----------
    job : SimulationJob
        The simulation that the runs belong to.
    run_count : int
        The number of runs.
    executor : concurrent.futures.Executor or None
        None stands for a new pool, with as many threads as Numba is set to use.
    progress : callable or None
        Called with the fraction of updates done.

    Yields
    ------
    BatchResult
        In the order of the runs.
    """
    batch_count = _count_batches(run_count, len(job.theta0))
    # Numba sets this attribute at run time.
    thread_count = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    pool = executor or ThreadPoolExecutor(thread_count)
    queue = _BatchQueue(job, run_count, pool, progress)
    try:
        for index in range(batch_count):
            first_run = run_count * index // batch_count
            end_run = run_count * (index + 1) // batch_count
            queue.submit_batch(range(first_run, end_run))
            if len(queue) > MAX_PENDING_BATCHES:
                yield queue.collect_oldest()
        while queue:
            yield queue.collect_oldest()
    finally:
        queue.cancel_pending()
        if executor is None:
            pool.shutdown(wait=False)
    if progress is not None:
        progress(1.0)
