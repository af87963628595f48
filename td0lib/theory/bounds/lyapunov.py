"""The Lyapunov equation, solved in a Schur basis that many right sides share."""

import numpy as np
from scipy.linalg.lapack import dtrsyl

from td0lib.array_types import FloatArray


def solve_schur_lyapunov(
    triangle: FloatArray, basis: FloatArray, right_side: FloatArray
) -> FloatArray:
    """Solve T X + X T' = `right_side` in the Schur basis, and return X in the original basis.

    Parameters
    ----------
    triangle : (d, d) array
        T, in real Schur form.
    basis : (d, d) array
        The Schur vectors, as columns.
    right_side : (d, d) array
        A symmetric matrix, in the Schur basis.
    """
    solution, scale, _ = dtrsyl(triangle, triangle, right_side, tranb="T")
    X = basis @ solution @ basis.T / scale
    return np.asarray((X + X.T) / 2)
