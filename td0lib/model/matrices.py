"""Matrix operations that avoid SciPy's format conversions, which dominate on a small problem."""

import numpy as np
from scipy import sparse

from td0lib.array_types import FloatArray, IntArray, Matrix, SparseMatrix


def build_sparse_matrix(
    entries: FloatArray, *, rows: IntArray, columns: IntArray, shape: tuple[int, int]
) -> SparseMatrix:
    """Return a CSR array in which the entries of equal coordinates are added.

    Parameters
    ----------
    entries : ndarray, shape (K,)
        The values.
    rows, columns : ndarray of int, shape (K,)
        Their coordinates. Ascending `rows` are fastest.
    shape : tuple of int
        The shape of the result.

    Examples
    --------
    >>> rows, columns = np.array([[0, 0, 2], [1, 1, 0]])
    >>> build_sparse_matrix(np.ones(3), rows=rows, columns=columns, shape=(3, 2)).toarray().tolist()
    [[0.0, 2.0], [0.0, 0.0], [1.0, 0.0]]
    """
    order = rows.argsort(kind="stable")
    row_starts = rows[order].searchsorted(np.arange(shape[0] + 1))
    matrix: SparseMatrix = sparse.csr_array((entries[order], columns[order], row_starts), shape)
    matrix.sum_duplicates()
    return matrix


def scale_rows(matrix: Matrix, factors: FloatArray) -> Matrix:
    """Return ``diag(factors) @ matrix``, which is sparse if `matrix` is.

    Parameters
    ----------
    matrix : ndarray or csr_array, shape (N, d)
        The rows.
    factors : ndarray, shape (N,)
        The factor of each.
    """
    if isinstance(matrix, np.ndarray):
        return np.multiply(factors[:, None], matrix, order="C")
    return sparse.diags_array(factors) @ matrix
