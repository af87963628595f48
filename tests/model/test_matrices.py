import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from td0lib.model.matrices import build_sparse_matrix, scale_rows
from td0lib.model.validation import to_dense


@pytest.mark.parametrize("entry_count", [0, 3, 40])
def test_build_sparse_matrix_adds_entries_in_any_order(entry_count):
    rows, columns, entries = np.random.default_rng(0).integers(1, 5, (3, entry_count))
    expected = np.zeros((6, 5))
    np.add.at(expected, (rows, columns), entries)
    matrix = build_sparse_matrix(entries.astype(float), rows=rows, columns=columns, shape=(6, 5))
    assert_array_equal(matrix.toarray(), expected)
    assert matrix.nnz == np.count_nonzero(expected)


@pytest.mark.parametrize("convert", [np.array, sparse.csr_array])
def test_scale_rows_keeps_the_storage_format(convert):
    matrix = convert([[1.0, 2], [0, 3]])
    scaled = scale_rows(matrix, np.array([2.0, -1]))
    assert type(scaled) is type(matrix)
    assert_array_equal(to_dense(scaled), [[2, 4], [0, -3]])
