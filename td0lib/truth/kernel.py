"""The compiled inner loop of the simulator.

Indices are cast to `uint64`, which spares Numba its test for negative ones. The order of the
floating-point operations fixes the simulated paths, bit for bit.
"""

from collections.abc import Callable
from functools import cache

import numba
from numpy import uint64

from td0lib.array_types import FloatArray
from td0lib.model.jit import jit
from td0lib.model.metric import Metric
from td0lib.truth.exit_tracking import track_exits
from td0lib.truth.kernel_state import BatchState, Chunk, SampleBuffer, Step
from td0lib.truth.sample_buffer import (
    MAX_SAMPLE_COUNT,
    assign_keys,
    draw_samples,
    prefetch_outcomes,
)
from td0lib.truth.sampling_tables import Layout, SamplingTables
from td0lib.truth.vector_rows import (
    Row,
    axpy,
    broadcast_residual,
    dot,
    load_row,
    multiply,
    store_row,
)

# The runs of a group take each step in turn, so that no update waits for the one before it. The
# sizes keep a group's iterates in the first-level cache.
GROUP_SIZE = 64
WIDE_GROUP_SIZE = 16
# Wider rows do not fit 16 vector registers, and their updates are too long for the processor to
# overlap. Their TD errors and updates are therefore computed in separate loops over the group.
MAX_REGISTER_WIDTH = 24

type Kernel = Callable[[SamplingTables, SampleBuffer, BatchState, Chunk], None]


# The parts of one update. They are inlined, so their `width` and flags are compile-time constants.

_inline = numba.njit(inline="always")


@_inline
def _load_features(
    tables: SamplingTables, slot: uint64, width: int, is_slot_layout: bool
) -> tuple[Row, Row]:
    """Return phi and psi = phi - gamma phi_next, in a dense layout."""
    if is_slot_layout:
        phi = load_row(tables.feature_value, uint64(2) * slot, width)
        psi = load_row(tables.feature_value, uint64(2) * slot + uint64(1), width)
    else:
        phi = load_row(tables.feature_value, tables.state_row[slot], width)
        phi_next = load_row(tables.feature_value, tables.next_state_row[slot], width)
        psi = axpy(-tables.gamma, phi_next, phi)
    return phi, psi


@_inline
def _store_scaled_td_errors(  # noqa: PLR0917 - Numba cannot inline keyword-only parameters
    tables: SamplingTables,
    buffer: SampleBuffer,
    state: BatchState,
    group: range,
    sample_offset: uint64,
    alpha: float,
    theta: Row,
    width: int,
    is_slot_layout: bool,
    is_single_run: bool,
) -> None:
    """Store `alpha` times the TD error of each run's slot. `theta` is a single run's iterate."""
    for run in group:
        if not is_single_run:
            theta = load_row(state.theta, run, width)
        slot = buffer.slots[sample_offset + run]
        _, psi = _load_features(tables, slot, width, is_slot_layout)
        state.scaled_td_errors[run] = alpha * (tables.reward[slot] - dot(psi, theta))


@_inline
def _update_dense(  # noqa: PLR0917 - Numba cannot inline keyword-only parameters
    state: BatchState,
    step: Step,
    run: int,
    theta: Row,
    factor: float | Row,
    direction: Row,
    chunk: Chunk,
    width: int,
    is_averaged: bool,
    tracks_exits: bool,
    tracks_value: bool,
) -> Row:
    """Add ``factor * direction`` to the run's iterate `theta`, and return the new iterate."""
    new_theta = axpy(factor, direction, theta)
    store_row(state.theta, run, new_theta)
    if is_averaged:
        offset = load_row(state.average_offset, run, width)
        offset = axpy(factor, multiply(float(step.average_count), direction), offset)
        store_row(state.average_offset, run, offset)
    if tracks_exits:
        error = axpy(-1.0, load_row(chunk.target, 0, width), new_theta)
        if is_averaged:
            error = axpy(-1 / (step.average_count + 1), offset, error)
        if tracks_value:
            change = axpy(-1.0, load_row(state.anchor, run, width), error)
            curvature = load_row(chunk.value_factor.curvature, 0, width)
            state.linear_change[run] = dot(load_row(state.anchor_gradient, run, width), change)
            state.quadratic_change[run] = dot(multiply(curvature, change), change)
        else:
            state.squared_error[run] = dot(error, error)
    return new_theta


@_inline
def _update_sparse(  # noqa: PLR0917 - Numba cannot inline keyword-only parameters
    tables: SamplingTables,
    state: BatchState,
    step: Step,
    run: int,
    slot: uint64,
    chunk: Chunk,
    width: int,
    is_averaged: bool,
    tracks_exits: bool,
    tracks_value: bool,
) -> None:
    """Apply the outcome in `slot` to the run's iterate, in the sparse layout."""
    values = tables.feature_value
    indices = tables.feature_index
    theta = state.theta
    row = tables.state_row[slot]
    next_row = tables.next_state_row[slot]
    td_error = tables.reward[slot]
    for i in range(uint64(width)):
        td_error += tables.gamma * values[next_row, i] * theta[run, indices[next_row, i]]
        td_error -= values[row, i] * theta[run, indices[row, i]]
    for i in range(uint64(width)):
        j = indices[row, i]
        change = step.alpha * values[row, i] * td_error
        if tracks_value:
            distance = theta[run, j] - chunk.target[j] - state.anchor[run, j]
            curvature = chunk.value_factor.curvature[j]
            state.linear_change[run] += change * state.anchor_gradient[run, j]
            state.quadratic_change[run] += curvature * change * (2 * distance + change)
        elif tracks_exits:
            state.squared_error[run] += change * (2 * (theta[run, j] - chunk.target[j]) + change)
        theta[run, j] += change
        if is_averaged:
            state.average_offset[run, j] += step.average_count * change


@_inline
def _record_iterates(
    state: BatchState, group: range, step: Step, output: FloatArray, stop_index: int
) -> None:
    """Copy each run's iterate, or its average, to ``output[stop_index]``."""
    for run in group:
        for j in range(uint64(output.shape[2])):
            offset = state.average_offset[run, j] / (step.average_count + 1)
            output[stop_index, run, j] = state.theta[run, j] - offset


@cache
def compile_kernel(  # noqa: C901 - the branches on constants must be here for Numba to prune them
    *,
    width: int,
    layout: Layout,
    is_markov: bool,
    is_averaged: bool,
    exit_metric: Metric | None,
    is_single_run: bool,
    is_prefetched: bool,
) -> Kernel:
    """Return the simulation loop, specialized for one kind of simulation.

    The arguments are constants to the compiler, which unrolls the rows and drops unused branches.
    Each combination is compiled at its first call, and cached on disk.

    Parameters
    ----------
    width : int
        The number of columns of `SamplingTables.feature_value`.
    layout : {"states", "slots", "sparse"}
        The layout of that table.
    is_markov : bool
        Whether each outcome is drawn from the state that the one before arrived in.
    is_averaged : bool
        Whether to maintain `BatchState.average_offset`.
    exit_metric : {"parameter", "value"} or None
        The norm in which `BatchState.last_exit` is maintained, if it is.
    is_single_run : bool
        Whether the batch has only one run.
    is_prefetched : bool
        Whether to load the features of later samples into the cache.

    Returns
    -------
    callable
        A function of the tables, a `SampleBuffer`, a `BatchState` and a `Chunk`, which takes the
        chunk's steps. It releases the GIL.
    """
    is_sparse = layout == "sparse"
    is_slot_layout = layout == "slots"
    is_wide = width > MAX_REGISTER_WIDTH and not is_sparse
    reloads_theta = is_wide or not is_single_run
    group_size = WIDE_GROUP_SIZE if is_wide else GROUP_SIZE
    # One run in registers draws its next sample while it waits for an update. A buffer slows that.
    is_buffered = is_prefetched or is_sparse or reloads_theta
    tracks_exits = exit_metric is not None
    tracks_value = exit_metric == "value"

    def advance_batch(  # noqa: C901
        tables: SamplingTables, buffer: SampleBuffer, state: BatchState, chunk: Chunk
    ) -> None:
        run_count = len(state.key)
        end_step = chunk.start + len(chunk.step_sizes)
        for first_run in range(0, run_count, group_size):
            end_run = first_run + 1 if is_single_run else min(first_run + group_size, run_count)
            group = range(uint64(first_run), uint64(end_run))
            group_run_count = end_run - first_run
            buffered_step_count = MAX_SAMPLE_COUNT // group_run_count
            assign_keys(buffer, state, group, buffered_step_count)
            sample_count = group_run_count * buffered_step_count
            first_sample = sample_count
            stop_index = 0
            # The iterate of a single run stays in registers between steps, as far as it fits.
            theta = load_row(state.theta, 0, width)
            for k in range(chunk.start, end_step):
                alpha = chunk.step_sizes[uint64(k - chunk.start)]
                step = Step(k, alpha, max(k + 1 - chunk.average_from, 0))
                if not is_buffered:
                    draw_samples(tables, buffer, state, group, k, 1, is_markov)
                    first_sample = 0
                elif first_sample == sample_count:
                    sample_count = min(sample_count, group_run_count * (end_step - k))
                    draw_samples(tables, buffer, state, group, k, sample_count, is_markov)
                    first_sample = 0
                sample_offset = uint64(first_sample - first_run)  # the sum with a run wraps around
                first_sample += group_run_count
                if is_prefetched:
                    for run in group:
                        prefetch_outcomes(tables, buffer, sample_offset + run, width, is_sparse)
                if is_wide:
                    _store_scaled_td_errors(
                        tables,
                        buffer,
                        state,
                        group,
                        sample_offset,
                        alpha,
                        theta,
                        width,
                        is_slot_layout,
                        is_single_run,
                    )
                for run in group:
                    slot = buffer.slots[sample_offset + run]
                    if is_sparse:
                        _update_sparse(
                            tables,
                            state,
                            step,
                            run,
                            slot,
                            chunk=chunk,
                            width=width,
                            is_averaged=is_averaged,
                            tracks_exits=tracks_exits,
                            tracks_value=tracks_value,
                        )
                    else:
                        if reloads_theta:
                            theta = load_row(state.theta, run, width)
                        phi, psi = _load_features(tables, slot, width, is_slot_layout)
                        if is_wide:
                            factor = state.scaled_td_errors[run]
                            direction = phi
                        else:
                            # Unlike the residual, phi can be scaled before theta is known.
                            factor = broadcast_residual(psi, theta, tables.reward[slot])
                            direction = multiply(-alpha, phi)
                        theta = _update_dense(
                            state,
                            step,
                            run,
                            theta,
                            factor,
                            direction,
                            chunk=chunk,
                            width=width,
                            is_averaged=is_averaged,
                            tracks_exits=tracks_exits,
                            tracks_value=tracks_value,
                        )
                if tracks_exits:
                    track_exits(state, group, step, chunk, is_sparse, is_averaged, tracks_value)
                if k + 1 == chunk.stops[stop_index]:
                    _record_iterates(state, group, step, chunk.recorded_iterates, stop_index)
                    stop_index += 1

    # The loop allocates nothing, so it can do without Numba's reference counting (`_nrt`).
    # Only Python calls it, so omitting the wrapper for C callers shortens the compilation.
    return jit(
        advance_batch, fastmath={"contract"}, error_model="numpy", _nrt=False, no_cfunc_wrapper=True
    )
