"""The part of the simulation kernel that draws outcomes, several steps before they are used.

An outcome does not depend on the iterate. Drawing ahead therefore changes no path, gives a few runs
loops that are long enough to vectorize, and tells the processor which features to load next.
"""

import numba
import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from td0lib.truth.kernel_state import BatchState, SampleBuffer
from td0lib.truth.sampling_tables import VECTOR_WIDTH, Layout, SamplingTables
from td0lib.truth.vector_rows import prefetch_element

MAX_SAMPLE_COUNT = 256  # at least one step of a group, and a small part of the first-level cache
PREFETCH_DISTANCE = 8  # samples, whose updates take about as long as one load from main memory
# The last samples prefetch for slots past the drawn ones, which are stale or 0, and so valid.
SAMPLE_BUFFER_LENGTH = MAX_SAMPLE_COUNT + 2 * PREFETCH_DISTANCE
# One run stalls once the tables exceed the second-level cache. The loads of several runs overlap
# anyway, so they gain from prefetching only on larger tables.
CACHED_BYTES_PER_RUN = 2**18
MAX_OVERLAPPING_RUNS = 32

# The constants of SplitMix64.
GOLDEN_GAMMA = uint64(0x9E3779B97F4A7C15)
FIRST_MULTIPLIER = uint64(0xBF58476D1CE4E5B9)
SECOND_MULTIPLIER = uint64(0x94D049BB133111EB)

type _Words = uint64 | NDArray[np.uint64]

_inline = numba.njit(inline="always")


def needs_prefetching(layout: Layout, tables: SamplingTables, run_count: int) -> bool:
    """Return whether `prefetch_outcomes` saves more time than it takes.

    Parameters
    ----------
    layout : {"states", "slots", "sparse"}
        The layout of the features. "slots" is used only for tables that fit the cache.
    tables : SamplingTables
        The problem.
    run_count : int
        The number of runs in the batch.
    """
    table_bytes = sum(np.asarray(table).nbytes for table in tables)
    cached_bytes = CACHED_BYTES_PER_RUN * min(run_count, MAX_OVERLAPPING_RUNS)
    return layout != "slots" and table_bytes > cached_bytes


@_inline
def generate_splitmix64(key: _Words, index: _Words) -> _Words:
    """Return word `index` of the SplitMix64 stream with the seed `key`.

    The generator needs no state, so any worker can take any run. Its ``py_func`` works on arrays.

    Parameters
    ----------
    key : uint64
        The seed of the stream.
    index : uint64
        The position in the stream. The sequential generator's first output has index 1.

    References
    ----------
    ``SplitMix64`` in the Rust crate rand_xoshiro, a translation of Vigna's ``splitmix64.c``.
    """
    z = key + index * GOLDEN_GAMMA
    z = (z ^ (z >> uint64(30))) * FIRST_MULTIPLIER
    z = (z ^ (z >> uint64(27))) * SECOND_MULTIPLIER
    return z ^ (z >> uint64(31))


@_inline
def assign_keys(buffer: SampleBuffer, state: BatchState, group: range, step_count: int) -> None:
    """Give each entry of the buffer the key of its run and its step.

    Parameters
    ----------
    buffer : SampleBuffer
        It receives `keys`.
    state : BatchState
        The batch.
    group : range
        The runs that share the buffer.
    step_count : int
        The number of steps that the buffer holds.
    """
    index = uint64(0)
    for step_offset in range(uint64(step_count)):
        for run in group:
            buffer.keys[index] = state.key[run] + uint64(step_offset) * GOLDEN_GAMMA
            index += uint64(1)


@_inline
def draw_samples(  # noqa: PLR0917 - Numba cannot inline keyword-only parameters
    tables: SamplingTables,
    buffer: SampleBuffer,
    state: BatchState,
    group: range,
    k: int,
    sample_count: int,
    is_markov: bool,
) -> None:
    """Fill the buffer's slots by the alias method.

    Parameters
    ----------
    tables : SamplingTables
        The problem.
    buffer : SampleBuffer
        As `assign_keys` prepared it.
    state : BatchState
        Its Markov chains advance past the drawn samples, so all of those must be used.
    group : range
        The runs that share the buffer.
    k : int
        The step of the first sample.
    sample_count : int
        A whole number of steps, times the number of runs.
    is_markov : bool
        Whether each outcome is drawn from the state that the one before arrived in.
    """
    samples = range(uint64(sample_count))
    # The compiler vectorizes this loop only while it is separate.
    for index in samples:
        buffer.words[index] = generate_splitmix64(buffer.keys[index], uint64(k))
    if is_markov:
        for first_sample in range(0, sample_count, len(group)):
            for run in group:
                sample = uint64(first_sample) + run - group.start
                word = buffer.words[sample]
                distribution = state.distribution[run]
                column = word >> tables.column_shift[distribution]
                slot = _select_slot(tables, tables.column_offset[distribution] + column, word)
                buffer.slots[sample] = slot
                state.distribution[run] = 1 + tables.next_state_row[slot]
    else:
        shift = tables.column_shift[0]
        for index in samples:
            word = buffer.words[index]
            buffer.slots[index] = _select_slot(tables, word >> shift, word)


@_inline
def _select_slot(tables: SamplingTables, column: uint64, word: uint64) -> uint64:
    """Return the first or the second slot of `column`, according to its threshold."""
    return uint64(2) * column + uint64(word >= tables.threshold[column])


@_inline
def prefetch_outcomes(
    tables: SamplingTables, buffer: SampleBuffer, index: uint64, width: int, is_sparse: bool
) -> None:
    """Start to load the row numbers of a distant sample, and the features of a nearer one.

    Parameters
    ----------
    tables : SamplingTables
        In the layout "states" or "sparse".
    buffer : SampleBuffer
        The drawn samples.
    index : uint64
        The sample that is about to be used.
    width : int
        The number of columns of `SamplingTables.feature_value`.
    is_sparse : bool
        Whether the layout is "sparse".
    """
    far_slot = buffer.slots[index + uint64(2 * PREFETCH_DISTANCE)]
    prefetch_element(tables.reward, far_slot)
    prefetch_element(tables.state_row, far_slot)
    prefetch_element(tables.next_state_row, far_slot)
    near_slot = buffer.slots[index + uint64(PREFETCH_DISTANCE)]
    for row in (tables.state_row[near_slot], tables.next_state_row[near_slot]):
        # One element of each cache line, and the last, since a row may straddle one more line.
        for column in range(0, width + VECTOR_WIDTH - 1, VECTOR_WIDTH):
            element = row * uint64(width) + uint64(min(column, width - 1))
            prefetch_element(tables.feature_value, element)
            if is_sparse:
                prefetch_element(tables.feature_index, element)
