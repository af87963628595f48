"""One batch of simulated runs, reduced to statistics that can be merged with other batches'."""

import math
from collections.abc import Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from td0lib.array_types import FloatArray, IntArray, SparseMatrix
from td0lib.model.metric import Metric
from td0lib.model.step_schedule import StepSchedule
from td0lib.truth.kernel import compile_kernel
from td0lib.truth.kernel_state import BatchState, Chunk, SampleBuffer, ValueFactor
from td0lib.truth.sample_buffer import SAMPLE_BUFFER_LENGTH, generate_splitmix64, needs_prefetching
from td0lib.truth.sampling_tables import Layout, SamplingTables, allocate_aligned_zeros
from td0lib.truth.step_sizes import compute_step_sizes

# Limits on one call of the kernel. Ctrl-C waits for its multiplications, and the other two bound
# the memory for its step sizes and its recorded iterates.
MAX_CHUNK_MULTIPLICATIONS = 2**24
MAX_CHUNK_STEPS = 2**16
MAX_CHUNK_RECORDED_ENTRIES = 2**17


class IterateOverflowError(OverflowError):
    """An iterate left the range of float64. The only argument is a step by which it had."""


@dataclass(frozen=True, kw_only=True)
class SimulationJob:
    """All that a worker needs to simulate any of the runs.

    Attributes
    ----------
    layout : {"states", "slots", "sparse"}
    tables : SamplingTables
    schedule : StepSchedule
    stops : ndarray of shape (stops,)
        The increasing steps at which the runs are measured.
    key : uint64
        The seed of the stream that gives each run its own seed.
    theta0 : ndarray of shape (d,)
    target : ndarray of shape (d,)
        The point from which errors are measured: theta*, plus the part of `theta0` off the span.
    value_factor : csr_array of shape (rows, d), or None
        The error e is measured by the norm of this matrix times e, or by its own norm if None.
    is_markov : bool
    average_from : int or None
    epsilon : float or None
    keeps_theta, keeps_last_exit : bool
        Whether a batch returns these arrays, which have an entry for each run.
    """

    layout: Layout
    tables: SamplingTables
    schedule: StepSchedule
    stops: IntArray
    key: np.uint64
    theta0: FloatArray
    target: FloatArray
    value_factor: SparseMatrix | None
    is_markov: bool
    average_from: int | None
    epsilon: float | None
    keeps_theta: bool
    keeps_last_exit: bool


@dataclass
class BatchMonitor:
    """What a worker thread shares with the caller while it simulates a batch."""

    completed_steps: int = 0
    is_cancelled: bool = False


@dataclass(frozen=True, kw_only=True)
class BatchStatistics:
    """Sums over a set of runs, at each stop.

    Attributes
    ----------
    run_count : int
    theta_sum : ndarray of shape (stops, d)
    squared_error_sum : ndarray of shape (stops,)
    deviation_norm : ndarray of shape (stops,)
        The norm of the squared errors' deviations from their mean. Its square, the usual sum of
        squares, is a fourth power of the errors and could overflow.
    unsettled_count : ndarray of shape (stops,)
        The number of runs whose last exit is at or after the stop.
    """

    run_count: int
    theta_sum: FloatArray
    squared_error_sum: FloatArray
    deviation_norm: FloatArray
    unsettled_count: IntArray

    @property
    def mse(self) -> FloatArray:
        """The mean of the squared errors."""
        return self.squared_error_sum / self.run_count

    @property
    def mse_stderr(self) -> FloatArray:
        """The standard error of `mse`, which is 0 for one run."""
        return self.deviation_norm / math.sqrt(self.run_count * max(self.run_count - 1, 1))

    @np.errstate(over="ignore", invalid="ignore")
    def merge_with(self, other: Self) -> BatchStatistics:
        """Return the statistics of both sets of runs, by Chan's parallel variance algorithm.

        Parameters
        ----------
        other : BatchStatistics
            The statistics of other runs, recorded at the same iteration counts.

        References
        ----------
        Praat manual, "pairwise algorithm for computing sample variances", which credits Chan, Golub
        and LeVeque (1979), Stanford report STAN-CS-79-773.
        """
        run_count = self.run_count + other.run_count
        within_batches = np.hypot(self.deviation_norm, other.deviation_norm)
        weight = math.sqrt(self.run_count * other.run_count / run_count)
        between_batches = weight * (other.mse - self.mse)
        return BatchStatistics(
            run_count=run_count,
            theta_sum=self.theta_sum + other.theta_sum,
            squared_error_sum=self.squared_error_sum + other.squared_error_sum,
            deviation_norm=np.hypot(within_batches, between_batches),
            unsettled_count=self.unsettled_count + other.unsettled_count,
        )


@dataclass(frozen=True, kw_only=True)
class BatchResult:
    """The result of `simulate_batch`.

    Attributes
    ----------
    runs : range
        The indices of the runs.
    statistics : BatchStatistics
    theta : ndarray of shape (stops, runs, d), or None
    last_exit : ndarray of shape (runs,), or None
    """

    runs: range
    statistics: BatchStatistics
    theta: FloatArray | None
    last_exit: IntArray | None


@np.errstate(over="ignore", invalid="ignore")
def simulate_batch(job: SimulationJob, runs: range, monitor: BatchMonitor) -> BatchResult:
    """Simulate some of the runs of a job.

    Parameters
    ----------
    job : SimulationJob
        The simulation that the runs belong to.
    runs : range
        The indices of the runs.
    monitor : BatchMonitor
        Receives the progress, and is polled for cancellation.

    Returns
    -------
    BatchResult

    Raises
    ------
    IterateOverflowError
        If an iterate overflows.
    concurrent.futures.CancelledError
        If the batch is cancelled.
    """
    stop_count = len(job.stops)
    d = len(job.theta0)
    theta_sum = np.empty((stop_count, d))
    squared_error_sum = np.empty(stop_count)
    deviation_norm = np.empty(stop_count)
    theta = np.empty((stop_count, len(runs), d)) if job.keeps_theta else None

    state = _create_state(job, runs)
    for stop_indices, iterates in _generate_iterates(job, state, monitor):
        squared_errors = _compute_squared_errors(job, iterates)
        theta_sum[stop_indices] = iterates.sum(axis=1)
        squared_error_sum[stop_indices] = squared_errors.sum(axis=1)
        deviation_norm[stop_indices] = _compute_deviation_norms(squared_errors)
        if theta is not None:
            theta[stop_indices] = iterates

    settled_count = np.searchsorted(np.sort(state.last_exit), job.stops)
    statistics = BatchStatistics(
        run_count=len(runs),
        theta_sum=theta_sum,
        squared_error_sum=squared_error_sum,
        deviation_norm=deviation_norm,
        unsettled_count=len(runs) - settled_count,
    )
    last_exit = state.last_exit if job.keeps_last_exit else None
    return BatchResult(runs=runs, statistics=statistics, theta=theta, last_exit=last_exit)


def _compute_squared_errors(job: SimulationJob, iterates: FloatArray) -> FloatArray:
    """Return the (stops, runs) squared errors of (stops, runs, d) iterates, in the job's metric."""
    errors = iterates - job.target
    if job.value_factor is None:
        return np.square(errors).sum(axis=2)
    # One stop at a time, as the factor may have many more rows than d.
    return np.stack([np.square(job.value_factor @ rows.T).sum(axis=0) for rows in errors])


def _pack_value_factor(job: SimulationJob, column_count: int) -> ValueFactor:
    """Return the job's value factor as the kernel reads it, which is empty if it is not needed."""
    factor = job.value_factor
    if factor is None or job.epsilon is None:
        empty = np.empty(0)
        return ValueFactor(empty.astype(np.uint64), empty.astype(np.uint32), empty, empty)
    # The absolute row sums of F'F dominate it, by Gershgorin's theorem.
    row_sums: FloatArray = abs(factor.T @ factor).sum(axis=1)
    return ValueFactor(
        row_starts=factor.indptr.astype(np.uint64),
        columns=factor.indices.astype(np.uint32),
        values=factor.data,
        curvature=np.pad(row_sums, (0, column_count - len(row_sums))),
    )


def _create_state(job: SimulationJob, runs: range) -> BatchState:
    """Return the state of `runs` at step 0."""
    run_count = len(runs)
    d = len(job.theta0)
    column_count = d if job.layout == "sparse" else job.tables.feature_value.shape[1]
    theta = np.zeros((run_count, column_count))
    theta[:, :d] = job.theta0
    run_indices = np.arange(runs.start, runs.stop, dtype=np.uint64)
    keys = generate_splitmix64.py_func(np.full(run_count, job.key), run_indices)
    initial_error = np.sqrt(_compute_squared_errors(job, job.theta0[None, None]).item())
    starts_outside = job.epsilon is not None and initial_error > job.epsilon
    tracks_value = job.epsilon is not None and job.value_factor is not None
    anchor_count = run_count if tracks_value else 0
    state = BatchState(
        key=np.asarray(keys),
        distribution=np.zeros(run_count, np.uint64),
        theta=theta,
        average_offset=np.zeros((run_count, column_count)),
        squared_error=np.zeros(run_count),
        peak_squared_error=np.zeros(run_count),
        anchor=np.zeros((anchor_count, column_count)),
        anchor_gradient=np.zeros((anchor_count, column_count)),
        anchor_squared_error=np.full(run_count, np.nan),
        linear_change=np.zeros(run_count),
        quadratic_change=np.zeros(run_count),
        last_exit=np.full(run_count, 0 if starts_outside else -1),
        scaled_td_errors=np.zeros(run_count),
    )
    return BatchState._make(map(_copy_aligned, state))


def _copy_aligned[Scalar: np.generic](array: NDArray[Scalar]) -> NDArray[Scalar]:
    """Copy an array of 8-byte values to its own cache lines, so that threads never share one."""
    buffer = allocate_aligned_zeros(1, array.size)
    aligned_array = buffer.view(array.dtype).reshape(array.shape)
    aligned_array[:] = array
    return aligned_array


def _generate_iterates(
    job: SimulationJob, state: BatchState, monitor: BatchMonitor
) -> Iterator[tuple[slice, FloatArray]]:
    """Advance `state`, and yield a slice of the stops with its (stops, runs, d) iterates."""
    run_count, column_count = state.theta.shape
    d = len(job.theta0)
    width = job.tables.feature_value.shape[1]
    is_averaged = job.average_from is not None
    tracks_exits = job.epsilon is not None
    exit_metric: Metric | None = None
    if tracks_exits:
        exit_metric = "parameter" if job.value_factor is None else "value"
    advance_batch = compile_kernel(
        width=width,
        layout=job.layout,
        is_markov=job.is_markov,
        is_averaged=is_averaged,
        exit_metric=exit_metric,
        is_single_run=run_count == 1,
        is_prefetched=needs_prefetching(job.layout, job.tables, run_count),
    )
    zeros = np.zeros(SAMPLE_BUFFER_LENGTH, np.uint64)
    buffer = SampleBuffer._make(_copy_aligned(zeros) for _ in SampleBuffer._fields)
    target = np.pad(job.target, (0, column_count - d))
    value_factor = _pack_value_factor(job, column_count)

    update_cost = column_count if is_averaged and tracks_exits else width
    affordable_steps = MAX_CHUNK_MULTIPLICATIONS // (run_count * update_cost)
    max_steps = min(max(affordable_steps, 1), MAX_CHUNK_STEPS)
    max_stops = max(MAX_CHUNK_RECORDED_ENTRIES // (run_count * d), 1)

    step = 0
    stop_index = 0
    if job.stops[0] == 0:
        yield slice(0, 1), state.theta[None, :, :d].copy()
        stop_index = 1
    while stop_index < len(job.stops):
        if monitor.is_cancelled:
            raise CancelledError
        next_stops = job.stops[stop_index : stop_index + max_stops]
        end = min(step + max_steps, int(next_stops[-1]))
        stops = next_stops[next_stops <= end]
        chunk = Chunk(
            start=step,
            step_sizes=compute_step_sizes(job.schedule, step, end),
            average_from=job.average_from or 0,
            target=target,
            value_factor=value_factor,
            epsilon=job.epsilon or 0.0,
            stops=np.append(stops, -1),
            recorded_iterates=np.empty((len(stops), run_count, d)),
        )
        advance_batch(job.tables, buffer, state, chunk)
        if not np.isfinite(state.theta).all():
            raise IterateOverflowError(end)
        step = end
        monitor.completed_steps = step
        if len(stops) > 0:
            yield slice(stop_index, stop_index + len(stops)), chunk.recorded_iterates
            stop_index += len(stops)


def _compute_deviation_norms(samples: FloatArray) -> FloatArray:
    """Return the norm of each non-negative row's deviations from its mean, without overflow."""
    units = np.maximum(samples.max(axis=1), np.finfo(np.float64).tiny)
    variances = (samples / units[:, None]).var(axis=1)
    return units * np.sqrt(samples.shape[1] * variances)
