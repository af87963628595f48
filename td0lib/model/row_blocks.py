"""Blocks of rows, so that no temporary array is as large as the features of a long log."""

from collections.abc import Iterator

import numpy as np

from td0lib.array_types import FloatArray, Matrix

BLOCK_ENTRIES = 1_000_000  # 8 MB


def iterate_row_blocks(matrix: Matrix, column_count: int = 0) -> Iterator[slice]:
    """Yield consecutive ranges of rows with about `BLOCK_ENTRIES` stored entries each.

    Parameters
    ----------
    matrix : ndarray or csr_array, shape (N, d)
        The matrix to partition.
    column_count : int, optional
        The width of a dense product that the caller forms from each block, which is bounded too.

    Yields
    ------
    slice
        The rows of one block.
    """
    row_count = matrix.shape[0]
    entries_per_row = max(1, column_count, matrix.size // max(1, row_count))
    # Each block updates a square matrix, which would dominate the cost of a shorter block.
    block_length = max(entries_per_row, BLOCK_ENTRIES // entries_per_row)
    for first_row in range(0, row_count, block_length):
        yield slice(first_row, min(first_row + block_length, row_count))


def compute_squared_norms(matrix: Matrix) -> FloatArray:
    """Return the squared Euclidean norm of each row.

    Parameters
    ----------
    matrix : ndarray or csr_array, shape (N, d)
        The rows.

    Returns
    -------
    ndarray, shape (N,)
        The squared norms.
    """
    squared_norms = np.empty(matrix.shape[0])
    for rows in iterate_row_blocks(matrix):
        block = matrix[rows]
        squared_norms[rows] = (block * block).sum(axis=1)
    return squared_norms
