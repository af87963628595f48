"""The eigenbases in which the Newton system of collocation decouples."""

from dataclasses import dataclass

import numpy as np

from td0lib.array_types import FloatArray, InexactArray

# A nearly defective matrix is perturbed, by each of these relative sizes in turn, until its
# eigenvectors are well conditioned. They only precondition, so the result keeps its accuracy.
PERTURBATION_SIZES = (0, 1e-4, 1e-2)
MAX_EIGENVECTOR_CONDITION = 1e4


@dataclass(frozen=True)
class Eigendecomposition:
    """A matrix as vectors @ diag(values) @ inverse_vectors."""

    values: InexactArray
    vectors: InexactArray
    inverse_vectors: InexactArray

    def solve_lyapunov(self, matrices: InexactArray, gain: InexactArray) -> InexactArray:
        """Multiply each matrix by `gain`, entry by entry in the eigenbasis of its rows and columns.

        Parameters
        ----------
        matrices : ndarray of shape (..., size, size)
            The symmetric right-hand sides.
        gain : ndarray
            The reciprocal eigenvalues of the Lyapunov operator, which broadcast to `matrices`.
        """
        modes = _apply_congruence(self.inverse_vectors, matrices)
        return _apply_congruence(self.vectors, gain * modes)


@dataclass(frozen=True)
class NodeBasis:
    """One eigenvalue of each conjugate pair of a difference matrix, with the changes of basis.

    Conjugate shifts have conjugate solutions, so `from_eigenbasis` counts such a solution twice,
    and the real part of its product is the result.
    """

    shifts: InexactArray
    to_eigenbasis: InexactArray
    from_eigenbasis: InexactArray


def diagonalize_approximately(matrix: FloatArray) -> Eigendecomposition:
    """Diagonalize `matrix`, or a nearby one if it is nearly defective.

    Parameters
    ----------
    matrix : ndarray of shape (size, size)
        It is perturbed by a factor near the identity, so its small eigenvalues stay small.
    """
    noise = np.random.default_rng(0).normal(size=matrix.shape)
    perturbation = matrix @ noise / np.sqrt(len(matrix))
    for size in PERTURBATION_SIZES:
        values, vectors = np.linalg.eig(matrix + size * perturbation)
        if np.linalg.cond(vectors) < MAX_EIGENVECTOR_CONDITION:
            break
    if not vectors.imag.any():
        vectors = vectors.real.copy()
    return Eigendecomposition(values, vectors, np.linalg.inv(vectors))


def diagonalize_nodes(difference_matrix: FloatArray, row_weights: FloatArray) -> NodeBasis:
    """Diagonalize the equations of the nodes, after multiplying each by its weight.

    Parameters
    ----------
    difference_matrix : ndarray of shape (nodes, nodes)
        It maps the changes at the nodes to x(k + 1) - x(k).
    row_weights : ndarray of shape (nodes,)
        The weights, which `NodeBasis.to_eigenbasis` includes.
    """
    shifts, eigenvectors = np.linalg.eig(row_weights[:, None] * difference_matrix)
    is_solved = shifts.imag >= 0
    multiplicity = np.where(shifts.imag > 0, 2, 1)
    return NodeBasis(
        shifts=shifts[is_solved],
        to_eigenbasis=(np.linalg.inv(eigenvectors) * row_weights)[is_solved],
        from_eigenbasis=(eigenvectors * multiplicity)[:, is_solved],
    )


def _apply_congruence(V: InexactArray, matrices: InexactArray) -> InexactArray:
    """Return V X V' for each symmetric X in `matrices`, in two matrix products."""
    if np.isrealobj(V) and np.iscomplexobj(matrices):
        # NumPy would convert V to complex, which doubles the operations.
        real, imaginary = _apply_congruence(V, np.stack([matrices.real, matrices.imag]))
        return real + 1j * imaginary
    half = (matrices.reshape(-1, len(V)) @ V.T).reshape(matrices.shape)
    return (half.mT.reshape(-1, len(V)) @ V.T).reshape(matrices.shape)
