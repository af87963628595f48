"""The numerical rank of a feature matrix, and an orthonormal basis of its row space.

Columns are scaled to unit norm first, so that their units do not matter. The Gram matrix squares
the singular values, so it only locates the directions that may be null. Those are then measured
on the features themselves.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from td0lib.array_types import FloatArray, Matrix, SparseMatrix
from td0lib.errors import ProblemError
from td0lib.model.row_blocks import iterate_row_blocks
from td0lib.model.validation import to_dense

# Relative to the largest: a Gram eigenvalue above this still has about ten correct digits.
RELIABLE_EIGENVALUE = 1e-6
# Relative to the largest: a singular value below this is the rounding of dependent columns.
NULL_SINGULAR_VALUE = 1e-14
# The rank is ambiguous unless every other singular value is this many times the null threshold.
MIN_RANK_GAP = 100
# An entry of the projector on the null space that is below this is rounding.
NULL_PROJECTOR_ERROR = 1e-12


def compute_row_space(Phi: Matrix, precision: float = 0.0) -> FloatArray:
    """Return an orthonormal basis of the span of the rows.

    Parameters
    ----------
    Phi : ndarray or csr_array, shape (S, d)
        The features.
    precision : float, optional
        The relative rounding error of the entries, if they were given in less than float64.

    Returns
    -------
    ndarray, shape (d, r)
        The basis. A column that takes part in no dependence keeps its coordinate axis, so at
        full rank the basis is the identity.

    Raises
    ------
    ProblemError
        If columns are so nearly dependent that rounding hides whether they are.
    """
    gram_matrix = to_dense(Phi.T @ Phi)
    column_norms = np.sqrt(np.diag(gram_matrix))
    is_nonzero = column_norms > 0
    axes = np.eye(len(gram_matrix))[:, is_nonzero]
    column_norms = column_norms[is_nonzero]
    if np.count_nonzero(gram_matrix) == len(column_norms):
        return axes

    scaled_gram = gram_matrix[np.ix_(is_nonzero, is_nonzero)] / np.outer(column_norms, column_norms)
    eigenvalues, eigenvectors = np.linalg.eigh(scaled_gram)
    if eigenvalues[0] > RELIABLE_EIGENVALUE * eigenvalues[-1]:
        return axes
    scaling = sparse.csr_array(axes / column_norms)
    null_vectors = _compute_null_space(Phi, scaling, eigenvalues, eigenvectors, precision)
    if not null_vectors.size:
        return axes
    return axes @ _compute_complement(null_vectors, column_norms)


def _compute_complement(null_vectors: FloatArray, column_norms: FloatArray) -> FloatArray:
    """Return an orthonormal basis of the row space, from the null vectors of the scaled columns.

    Each group of mutually dependent columns gets basis vectors of its own, so that rounding in
    columns of large scale cannot swamp those of small scale.
    """
    is_coupled = abs(null_vectors @ null_vectors.T) > NULL_PROJECTOR_ERROR
    group_count, group_index = csgraph.connected_components(sparse.csr_array(is_coupled))
    blocks = []
    for group in range(group_count):
        is_member = group_index == group
        triangle = np.linalg.qr(null_vectors[is_member].T, mode="r")  # keeps the SVD small
        left_vectors, singular_values, _ = np.linalg.svd(triangle.T)
        nullity = np.count_nonzero(singular_values.round())  # each is 0 or 1
        scaled_basis = left_vectors[:, nullity:]
        block = np.zeros((len(column_norms), scaled_basis.shape[1]))
        block[is_member] = np.linalg.qr(column_norms[is_member, None] * scaled_basis).Q
        blocks.append(block)
    return np.hstack(blocks)


def _compute_null_space(
    Phi: Matrix,
    scaling: SparseMatrix,
    eigenvalues: FloatArray,
    eigenvectors: FloatArray,
    precision: float,
) -> FloatArray:
    """Return the null vectors of ``Phi @ scaling``, from the eigenpairs of its Gram matrix."""
    is_reliable = eigenvalues > RELIABLE_EIGENVALUE * eigenvalues[-1]
    reliable_vectors = eigenvectors[:, is_reliable]
    candidates = eigenvectors[:, ~is_reliable]

    # One step of iterative refinement removes the reliable directions from the candidates.
    residual = np.zeros_like(candidates)
    for block in _iterate_scaled_blocks(Phi, scaling, candidates.shape[1]):
        residual += block.T @ (block @ candidates)
    coefficients = (reliable_vectors.T @ residual) / eigenvalues[is_reliable, None]
    candidates = candidates - reliable_vectors @ coefficients

    # A blockwise QR decomposition of Phi times the candidates keeps its singular values.
    triangle = np.zeros((candidates.shape[1], candidates.shape[1]))
    for block in _iterate_scaled_blocks(Phi, scaling, candidates.shape[1]):
        triangle = np.linalg.qr(np.vstack([triangle, block @ candidates]), mode="r")
    _, singular_values, right_vectors = np.linalg.svd(triangle)
    singular_values /= np.sqrt(eigenvalues[-1])

    null_threshold = max(NULL_SINGULAR_VALUE, precision)
    is_null = singular_values <= null_threshold
    is_ambiguous = ~is_null & (singular_values < MIN_RANK_GAP * null_threshold)
    if is_null.any() and is_ambiguous.any():
        raise ProblemError(
            "The columns of Phi are so nearly dependent that its rank, and so theta*, cannot be "
            f"computed accurately: a singular value is {singular_values[is_ambiguous].min():.1e} "
            "of the largest. Drop some features, or orthonormalise them in higher precision."
        )
    return candidates @ right_vectors[is_null].T


def _iterate_scaled_blocks(
    Phi: Matrix, scaling: SparseMatrix, column_count: int
) -> Iterator[Matrix]:
    """Yield ``Phi @ scaling`` in blocks whose product with `column_count` columns is small."""
    for rows in iterate_row_blocks(Phi, column_count):
        yield Phi[rows] @ scaling
