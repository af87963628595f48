"""The value error as a sum of squares, which has no cancellation however ill-conditioned Phi is."""

import copy
from typing import cast

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from td0lib.array_types import FloatArray, Matrix, SparseMatrix
from td0lib.model.problem import Problem
from td0lib.model.validation import to_dense

BLOCK_ENTRIES = 4_000_000  # 32 MB, so that sparse features are never dense as a whole.


def compute_value_factor(problem: Problem) -> SparseMatrix:
    """Return a matrix F with few entries, for which the value error of e is the norm of ``F e``.

    Parameters
    ----------
    problem : Problem
        F is its Phi with rows weighted by ``sqrt(nu)``, or the triangular QR factor of that.

    Returns
    -------
    csr_array of shape (rows, d)
    """
    drawn_states = np.flatnonzero(problem.nu)
    weights = sparse.diags_array(np.sqrt(problem.nu[drawn_states]))
    # SciPy's stubs lose the format of a product whose factor may be dense or sparse.
    weighted_features = cast(Matrix, weights @ problem.Phi[drawn_states])
    d = problem.d
    if (weighted_features != 0).sum() <= d**2:
        return sparse.csr_array(weighted_features)
    triangle = np.zeros((0, d))
    row_count = max(BLOCK_ENTRIES // d, d)
    for first_row in range(0, len(drawn_states), row_count):
        block = to_dense(weighted_features[first_row : first_row + row_count])
        triangle = np.linalg.qr(np.vstack([triangle, block]), mode="r")
    return sparse.csr_array(triangle)


def has_disjoint_features(problem: Problem) -> bool:
    """Return whether no state has two non-zero features, so that the value metric is diagonal.

    Parameters
    ----------
    problem : Problem
        Only the pattern of its Phi matters.
    """
    return bool((problem.Phi != 0).sum(axis=1).max() <= 1)


def diagonalize_value_metric(problem: Problem) -> tuple[Problem, FloatArray]:
    """Rotate the features so that the squared value error is a weighted sum of squared weights.

    TD(0) commutes with a rotation. Features that never share a state are not mixed, so that a
    transient in one group leaves no rounding error in another.

    Parameters
    ----------
    problem : Problem
        A problem whose features have full rank.

    Returns
    -------
    rotated : Problem
    weights : ndarray of shape (d,)
        The diagonal of ``Phi^T diag(nu) Phi`` in `rotated`.
    """
    if not has_disjoint_features(problem):
        gram_pattern = sparse.csr_array(problem.compute_gram_matrix(problem.nu) != 0)
        group_count, group_index = csgraph.connected_components(gram_pattern)
        factor = compute_value_factor(problem)
        rotation = np.zeros((problem.d, problem.d))
        for group in range(group_count):
            members = np.flatnonzero(group_index == group)
            triangle = np.linalg.qr(factor[:, members].toarray(), mode="r")
            rotation[np.ix_(members, members)] = np.linalg.svd(triangle).Vh.T
        problem = copy.replace(
            problem,
            Phi=problem.Phi @ rotation,
            theta0=problem.theta0 @ rotation,
            feature_labels=None,
            feature_precision=0.0,
        )
    return problem, problem.nu @ (problem.Phi * problem.Phi)
