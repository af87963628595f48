"""A problem as flat arrays for the simulation kernel: alias tables, and padded features.

Outcomes are drawn by Walker's alias method. A distribution has a power of two of equally likely
columns, and a column has two slots, each of which holds one outcome. The top bits of a random word
choose the column, and comparing the word with the column's threshold chooses the slot.

The kernel has three layouts for the features:

``"states"``
    Row 1 + s holds phi(s), and row 0 holds zeros for the end of an episode.
``"slots"``
    Rows 2j and 2j + 1 hold phi and psi = phi - gamma phi_next of slot j, which saves a look-up.
``"sparse"``
    As ``"states"``, with only the non-zero features of each state.

References
----------
SciPy tutorial, "Discrete Alias Urn (DAU)", on Walker's method.
"""

import math
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from td0lib.array_types import FloatArray, IntArray, Matrix, SparseMatrix
from td0lib.model.jit import jit
from td0lib.model.problem import Problem
from td0lib.model.validation import to_dense
from td0lib.truth.sampling import compute_restart_distribution

type Layout = Literal["states", "slots", "sparse"]

WORD_BITS = 64
CACHE_LINE_BYTES = 64
VECTOR_WIDTH = 8  # float64 values in a cache line, and in the widest vector register
PADDING_WIDTH = 4  # float64 values in the widest vector register of most processors
# One sparse feature costs as much as a vector of dense ones.
MIN_SPARSITY_RATIO = VECTOR_WIDTH
# The "slots" layout is faster while its two rows per slot fit a second-level cache of 256 KB.
MAX_SLOT_ENTRIES = 16384


class SamplingTables(NamedTuple):
    """What the kernel reads of a problem. It is a named tuple because Numba accepts those.

    Distribution 0 is that of an iid sample. Under Markov sampling, distribution 1 + i follows an
    arrival in feature row i: the end of an episode for i = 0, and state i - 1 otherwise.

    Attributes
    ----------
    column_offset : ndarray of shape (distributions + 1,)
        The first column of each distribution.
    column_shift : ndarray of shape (distributions,)
        The right shift that turns a random word into a column of the distribution.
    threshold : ndarray of shape (columns,)
        The least word that selects the column's second slot.
    state_row, next_state_row : ndarray of shape (slots,)
        The state plus 1, and the next state plus 1 or 0 for the end of an episode.
    reward : ndarray of shape (slots,)
    feature_value : ndarray of shape (rows, width)
        The features, in one of the three layouts.
    feature_index : ndarray of shape (rows, width)
        The coordinate of each value in the sparse layout. Empty in the others.
    gamma : float
    """

    column_offset: NDArray[np.uint64]
    column_shift: NDArray[np.uint64]
    threshold: NDArray[np.uint64]
    state_row: NDArray[np.uint32]
    next_state_row: NDArray[np.uint32]
    reward: FloatArray
    feature_value: FloatArray
    feature_index: NDArray[np.uint32]
    gamma: float


class _AliasTables(NamedTuple):
    """The first three fields of `SamplingTables`, and the outcome in each slot."""

    column_offset: NDArray[np.uint64]
    column_shift: NDArray[np.uint64]
    threshold: NDArray[np.uint64]
    slot_outcome: IntArray


def build_sampling_tables(problem: Problem, is_markov: bool) -> tuple[Layout, SamplingTables]:
    """Build the kernel's tables, in the fastest layout for the problem.

    Parameters
    ----------
    problem : Problem
        The features and the distribution of the samples.
    is_markov : bool
        Whether to include the distributions for sampling along one trajectory.

    Returns
    -------
    layout : {"states", "slots", "sparse"}
    tables : SamplingTables

    Raises
    ------
    ProblemError
        If `is_markov` is set for an off-policy problem.
    """
    alias_tables = _build_alias_tables(_stack_distributions(problem, is_markov))
    outcomes = alias_tables.slot_outcome
    state_row = (1 + problem.state[outcomes]).astype(np.uint32)
    next_state_row = (1 + problem.next_state[outcomes]).astype(np.uint32)

    layout: Layout
    max_nonzero_count = max(1, int((problem.Phi != 0).sum(axis=1).max()))
    if problem.d > MIN_SPARSITY_RATIO * max_nonzero_count:
        layout = "sparse"
        feature_value, feature_index = _pack_sparse_features(problem.Phi, max_nonzero_count)
    else:
        layout = "states"
        feature_value = _pad_dense_features(problem.Phi)
        feature_index = np.zeros((0, 0), np.uint32)

    width = feature_value.shape[1]
    if layout == "states" and len(outcomes) * width <= MAX_SLOT_ENTRIES:
        layout = "slots"
        phi = feature_value[state_row]
        phi_next = feature_value[next_state_row]
        feature_value = allocate_aligned_zeros(2 * len(outcomes), width)
        feature_value[0::2] = phi
        feature_value[1::2] = phi - problem.gamma * phi_next

    return layout, SamplingTables(
        column_offset=alias_tables.column_offset,
        column_shift=alias_tables.column_shift,
        threshold=alias_tables.threshold,
        state_row=state_row,
        next_state_row=next_state_row,
        reward=problem.reward[outcomes],
        feature_value=feature_value,
        feature_index=feature_index,
        gamma=problem.gamma,
    )


def allocate_aligned_zeros(row_count: int, column_count: int) -> FloatArray:
    """Return zeros that start on a cache line: a vector that straddles two loads at half speed.

    Parameters
    ----------
    row_count, column_count : int
        The shape of the result. Later rows are aligned only if a row is a whole number of cache
        lines.

    Examples
    --------
    >>> allocate_aligned_zeros(3, 8).ctypes.data % CACHE_LINE_BYTES
    0
    """
    size = row_count * column_count
    buffer = np.zeros(size + 2 * VECTOR_WIDTH)  # No other array shares the first or last line.
    offset = (-buffer.ctypes.data % CACHE_LINE_BYTES) // buffer.itemsize
    return buffer[offset : offset + size].reshape(row_count, column_count)


def _stack_distributions(problem: Problem, is_markov: bool) -> SparseMatrix:
    """Return one row of probabilities over the outcomes for each distribution."""
    iid = sparse.csr_array(problem.prob[None])
    if not is_markov:
        return iid
    given_state = problem.prob / problem.nu[problem.state]
    restart_distribution = compute_restart_distribution(problem)
    after_restart = sparse.csr_array(restart_distribution[None, problem.state] * given_state)
    after_arrival = sparse.csr_array((given_state, (problem.state, np.arange(len(given_state)))))
    return sparse.vstack([iid, after_restart, after_arrival], format="csr")


def _build_alias_tables(distributions: SparseMatrix) -> _AliasTables:
    """Build an alias table for each row of `distributions`, over its stored entries."""
    outcome_counts = np.diff(distributions.indptr)
    column_bits = np.ceil(np.log2(np.maximum(outcome_counts, 2))).astype(np.int64)
    column_counts = 2**column_bits
    column_offset = np.cumulative_sum(column_counts, include_initial=True)
    column_shift = WORD_BITS - column_bits

    # One entry for each column of each distribution. The padding has no mass.
    distribution = np.repeat(np.arange(len(column_counts)), column_counts)
    local_column = np.arange(len(distribution)) - column_offset[distribution]
    has_outcome = local_column < outcome_counts[distribution]
    mass = np.zeros(len(distribution))
    mass[has_outcome] = distributions.data * column_counts[distribution[has_outcome]]
    outcome = np.zeros(len(distribution), np.int64)
    outcome[has_outcome] = distributions.indices
    alias = _assign_aliases(mass, column_offset)

    # A column covers 2**shift consecutive words, of which its own outcome keeps the first.
    shift = column_shift[distribution]
    first_word = local_column.astype(np.uint64) << shift.astype(np.uint64)
    kept_word_count = np.ldexp(mass.clip(0, np.nextafter(1, 0)), shift).astype(np.uint64)
    return _AliasTables(
        column_offset=column_offset.astype(np.uint64),
        column_shift=column_shift.astype(np.uint64),
        threshold=first_word + kept_word_count,
        slot_outcome=np.column_stack([outcome, outcome[alias]]).ravel(),
    )


@jit
def _assign_aliases(mass: FloatArray, column_offset: IntArray) -> IntArray:
    """Return each column's alias by Vose's algorithm, and reduce `mass` to the share it keeps."""
    alias = np.arange(len(mass))
    underfull_stack = np.arange(len(mass))
    overfull_stack = np.arange(len(mass))
    for distribution in range(len(column_offset) - 1):
        underfull_count = 0
        overfull_count = 0
        for column in range(column_offset[distribution], column_offset[distribution + 1]):
            if mass[column] < 1:
                underfull_stack[underfull_count] = column
                underfull_count += 1
            else:
                overfull_stack[overfull_count] = column
                overfull_count += 1
        while underfull_count > 0 and overfull_count > 0:
            underfull_column = underfull_stack[underfull_count - 1]
            overfull_column = overfull_stack[overfull_count - 1]
            alias[underfull_column] = overfull_column
            mass[overfull_column] -= 1 - mass[underfull_column]
            if mass[overfull_column] < 1:
                underfull_stack[underfull_count - 1] = overfull_column
                overfull_count -= 1
            else:
                underfull_count -= 1
    return alias


def _pad_dense_features(Phi: Matrix) -> FloatArray:
    """Return a row of zeros and then `Phi`, with a width of 1, 2 or a multiple of 4."""
    state_count, d = Phi.shape
    width = d if d <= 2 else PADDING_WIDTH * math.ceil(d / PADDING_WIDTH)
    values = allocate_aligned_zeros(state_count + 1, width)
    values[1:, :d] = to_dense(Phi)
    return values


def _pack_sparse_features(Phi: Matrix, width: int) -> tuple[FloatArray, NDArray[np.uint32]]:
    """Return the non-zero values of each row and their coordinates, after a row of zeros."""
    nonzeros = sparse.csr_array(sparse.csr_array(Phi != 0).multiply(Phi))
    nonzero_counts = np.diff(nonzeros.indptr, prepend=0)
    is_filled = np.arange(width) < nonzero_counts[:, None]
    values = np.zeros(is_filled.shape)
    values[is_filled] = nonzeros.data
    indices = np.zeros(is_filled.shape, np.uint32)
    indices[is_filled] = nonzeros.indices
    return values, indices
