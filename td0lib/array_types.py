"""Names for the array types that the library passes around."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

type FloatArray = NDArray[np.float64]
type InexactArray = NDArray[np.inexact]  # real or complex
type IntArray = NDArray[np.int64]
type BoolArray = NDArray[np.bool_]
type SparseMatrix = sparse.csr_array[np.float64, tuple[int, int]]
type Matrix = FloatArray | SparseMatrix
