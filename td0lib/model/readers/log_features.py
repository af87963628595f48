"""The states of a log that gives them as feature vectors.

Equal vectors become one state. That stores each state of a trajectory once, and a tile coding once
per cell. The caller's arrays may fill much of the memory, so they are read in blocks of rows.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
lazy import pandas as pd

from td0lib.array_types import BoolArray, IntArray, Matrix
from td0lib.errors import ProblemError
from td0lib.model.axis import Axis
from td0lib.model.labels import Labels, extract_labels, is_data_frame
from td0lib.model.limits import MAX_FEATURES, MAX_LOG_ENTRIES, check_size_limit
from td0lib.model.markov import END
from td0lib.model.readers.log_states import (
    MISSING_NEXT_STATE_REMEDY,
    LoggedStates,
    find_first_occurrences,
)
from td0lib.model.readers.options import MAX_DENSE_FEATURE_ENTRIES, Features, get_precision
from td0lib.model.row_blocks import iterate_row_blocks
from td0lib.model.validation import REAL_DTYPE_KINDS, convert_array, convert_matrix, to_dense


@dataclass(frozen=True)
class _Vectors:
    """The rows of an argument that are in use. `matrix` is the caller's, of any real dtype."""

    name: str
    matrix: Matrix
    rows: IntArray

    def iterate_blocks(self, positions: IntArray) -> Iterator[tuple[slice, Matrix]]:
        """Yield ranges of `positions`, with copies in float64 of the rows that they select.

        Parameters
        ----------
        positions : ndarray of int
            Indices into `rows`.
        """
        for block_range in iterate_row_blocks(self.matrix):
            rows = self.rows[positions[block_range]]
            if rows.size == 0:
                return
            block = self.matrix[rows].astype(np.float64, copy=False)
            if not isinstance(block, np.ndarray):
                block.sum_duplicates()
            yield slice(block_range.start, block_range.start + len(rows)), block


def holds_vectors(state: object) -> bool:
    """Return whether the states of a log are feature vectors, and not labels.

    Parameters
    ----------
    state : object
        A non-empty sequence, array or sparse matrix.
    """
    if getattr(state, "ndim", 1) > 1:
        return True
    first_entry = next(iter(cast("Iterable[object]", state)))
    return isinstance(first_entry, list) or getattr(first_entry, "ndim", 0) > 0


def index_feature_vectors(
    state: object, next_state: object, is_terminated: BoolArray
) -> LoggedStates:
    """Number the distinct feature vectors of a log.

    Parameters
    ----------
    state, next_state : array_like or sparse matrix, shape (N, d)
        The arguments of `Problem.from_transitions`.
    is_terminated : ndarray of bool, shape (N,)
        The rows of `next_state` that are ignored.

    Returns
    -------
    LoggedStates
        The states in order of first occurrence, those of `state` first.

    Raises
    ------
    ProblemError
        If a shape is wrong or past a limit, or a row that is used is not finite.
    """
    count = len(is_terminated)
    labels = _extract_feature_labels(state)
    if is_data_frame(state) and is_data_frame(next_state):
        next_state = _align_columns(next_state, state.columns)
    matrix = _convert_vectors("state", state)
    next_matrix = _convert_vectors(
        "next_state", _fill_ignored_rows(next_state, is_terminated, state)
    )
    if next_matrix.shape != matrix.shape:
        raise ProblemError(
            f"state has shape {matrix.shape}, but next_state has shape {next_matrix.shape}."
        )
    if sparse.issparse(matrix) != sparse.issparse(next_matrix):
        matrix = sparse.csr_array(matrix)
        next_matrix = sparse.csr_array(next_matrix)
    arguments = (
        _Vectors("state", matrix, np.arange(count)),
        _Vectors("next_state", next_matrix, np.flatnonzero(~is_terminated)),
    )
    codes, Phi = _merge_equal_rows(arguments)
    next_codes = np.full(count, END)
    next_codes[~is_terminated] = codes[count:]
    if Phi.shape[0] * Phi.shape[1] <= MAX_DENSE_FEATURE_ENTRIES:
        Phi = to_dense(Phi)
    features = Features(Phi, labels, max(get_precision(state), get_precision(matrix)))
    states = Axis("state", Phi.shape[0])
    return LoggedStates(codes[:count], next_codes, states, features, is_anonymous=True)


def _extract_feature_labels(state: object) -> Labels | None:
    """Return the column labels of a DataFrame, if they identify the features."""
    if not is_data_frame(state) or not state.columns.is_unique:
        return None
    return Axis("feature", state.shape[1], extract_labels(state.columns)).labels


def _align_columns(frame: pd.DataFrame, columns: pd.Index) -> pd.DataFrame:
    """Order the columns of `frame` as `columns` if they are the same, or have the prefix next_."""
    if frame.columns.is_unique and columns.is_unique:
        for candidates in (list(columns), [f"next_{label}" for label in columns]):
            if set(candidates) == set(frame.columns):
                return frame[candidates]
    return frame


def _fill_ignored_rows(next_state: object, is_terminated: BoolArray, state: object) -> object:
    """Replace the entries of a list that may be None by vectors of the right shape."""
    if getattr(next_state, "ndim", 1) > 1:
        return next_state
    filler = state.iloc[0] if is_data_frame(state) else next(iter(cast("Iterable[object]", state)))
    vectors = list(cast("Iterable[object]", next_state))
    for index, vector in enumerate(vectors):
        if is_terminated[index]:
            vectors[index] = filler
        elif vector is None:
            raise ProblemError(f"next_state[{index}] is missing. {MISSING_NEXT_STATE_REMEDY}")
    return vectors


def _convert_vectors(name: str, value: object) -> Matrix:
    """Return a matrix of real numbers, without copying one that is so already."""
    if getattr(value, "ndim", 1) == 1:
        value = _stack_vectors(name, list(cast("Iterable[Matrix]", value)))
    matrix: Matrix
    if sparse.issparse(value):
        matrix = sparse.csr_array(value)
    elif is_data_frame(value) and all(dtype.kind in REAL_DTYPE_KINDS for dtype in value.dtypes):
        check_size_limit(f"entries in {name}", value.size, MAX_LOG_ENTRIES)
        matrix = value.to_numpy(dtype=float)
    elif isinstance(value, np.ma.MaskedArray):
        matrix = convert_array(name, value)
    else:
        matrix = np.asarray(value)
    if matrix.ndim != 2 or matrix.shape[1] == 0:
        raise ProblemError(f"{name} must have shape (N, d), not {matrix.shape}.")
    check_size_limit("features", matrix.shape[1], MAX_FEATURES)
    check_size_limit(f"stored entries in {name}", matrix.size, MAX_LOG_ENTRIES)
    if matrix.dtype.kind not in REAL_DTYPE_KINDS:
        return convert_matrix(name, matrix)
    return matrix


def _stack_vectors(name: str, vectors: list[Matrix]) -> object:
    """Stack a list of dense or sparse vectors."""
    first_vector = vectors[0]
    try:
        if sparse.issparse(first_vector):
            rows = [sparse.coo_array(vector).reshape((1, -1)) for vector in vectors]
            return sparse.vstack(rows, format="csr")
        entry_count = len(vectors) * np.asarray(first_vector).size
        check_size_limit(f"entries in {name}", entry_count, MAX_LOG_ENTRIES)
        return np.array(vectors)
    except ProblemError:
        raise
    except ValueError, TypeError:
        raise ProblemError(f"The rows of {name} differ in length.") from None


def _merge_equal_rows(arguments: tuple[_Vectors, _Vectors]) -> tuple[IntArray, Matrix]:
    """Return the code of each row in use, those of `state` first, and the distinct rows."""
    hashes = np.concatenate([_hash_rows(vectors) for vectors in arguments])
    codes = pd.factorize(hashes)[0].astype(np.int64)
    Phi = _gather_rows(arguments, find_first_occurrences(codes))
    collisions = _find_collisions(arguments, codes, Phi)
    if collisions.size:
        # Merging only saves space, so a row that differs from the first of its hash stands alone.
        codes[collisions] = -1 - collisions
        codes = pd.factorize(codes)[0].astype(np.int64)
        Phi = _gather_rows(arguments, find_first_occurrences(codes))
    return codes, Phi


def _hash_rows(vectors: _Vectors) -> NDArray[np.uint64]:
    """Return a hash of each row in use, after checking that it is finite."""
    column_numbers = np.arange(1, vectors.matrix.shape[1] + 1, dtype=np.uint64)
    multipliers = pd.util.hash_array(column_numbers) | np.uint64(1)
    hashes = np.empty(len(vectors.rows), dtype=np.uint64)
    for positions, block in vectors.iterate_blocks(np.arange(len(vectors.rows))):
        entries = block.ravel() if isinstance(block, np.ndarray) else block.data
        if not np.isfinite(entries).all():
            raise _make_nonfinite_error(vectors.name, block, vectors.rows[positions])
        entries += 0.0  # turns -0.0 into 0.0, whose hash is 0, as for an entry that is not stored
        entry_hashes = pd.util.hash_array(entries.view(np.uint64))
        if isinstance(block, np.ndarray):
            hashes[positions] = entry_hashes.reshape(block.shape) @ multipliers
        else:
            structure = (entry_hashes, block.indices, block.indptr)
            hashes[positions] = sparse.csr_array(structure, shape=block.shape) @ multipliers
    return hashes


def _make_nonfinite_error(name: str, block: Matrix, rows: IntArray) -> ProblemError:
    """Return the error for the first entry of `block` that is not finite."""
    entries = sparse.coo_array(block)
    index = np.argmin(np.isfinite(entries.data))
    message = (
        f"Row {rows[entries.row[index]]}, column {entries.col[index]} of {name} is "
        f"{entries.data[index]}: it must be a finite number."
    )
    if name == "next_state":
        message += f" {MISSING_NEXT_STATE_REMEDY}"
    return ProblemError(message)


def _iterate_selected_blocks(
    arguments: tuple[_Vectors, _Vectors], positions: IntArray
) -> Iterator[tuple[slice, Matrix]]:
    """Yield blocks of rows, for ascending `positions` in the concatenation of the arguments."""
    state, next_state = arguments
    split = int(np.searchsorted(positions, len(state.rows)))
    yield from state.iterate_blocks(positions[:split])
    for block_range, block in next_state.iterate_blocks(positions[split:] - len(state.rows)):
        yield slice(split + block_range.start, split + block_range.stop), block


def _gather_rows(arguments: tuple[_Vectors, _Vectors], positions: IntArray) -> Matrix:
    """Copy the rows at ascending `positions` into one matrix."""
    blocks = _iterate_selected_blocks(arguments, positions)
    matrix = arguments[0].matrix
    if not isinstance(matrix, np.ndarray):
        return sparse.csr_array(sparse.vstack([block for _, block in blocks], format="csr"))
    Phi = np.empty((len(positions), matrix.shape[1]))
    for block_range, block in blocks:
        Phi[block_range] = to_dense(block)
    return Phi


def _find_collisions(
    arguments: tuple[_Vectors, _Vectors], codes: IntArray, Phi: Matrix
) -> IntArray:
    """Return the positions of the rows that differ from the row of `Phi` that their code names."""
    is_repeat = np.ones(len(codes), dtype=bool)
    is_repeat[find_first_occurrences(codes)] = False
    positions = np.flatnonzero(is_repeat)
    is_collision = np.zeros(len(positions), dtype=bool)
    for block_range, block in _iterate_selected_blocks(arguments, positions):
        is_different = block != Phi[codes[positions[block_range]]]
        is_collision[block_range] = is_different.sum(axis=1) > 0
    return positions[is_collision]
