"""One update of TD(0) as the matrix certificates see it, with the allowances for its rounding."""

from dataclasses import replace

import numpy as np
from scipy import linalg

from td0lib.array_types import FloatArray
from td0lib.model.markov import END, TransitionTable
from td0lib.model.problem import Problem
from td0lib.model.validation import to_dense
from td0lib.theory.bounds.lyapunov import solve_schur_lyapunov
from td0lib.theory.bounds.outcome_sums import build_outcome_sums
from td0lib.theory.bounds.rounding import SUM_TOLERANCE, bound_rounding_errors

# Relative. It covers the rounding of sums of non-negative terms, up to 1e9 of them.
WEIGHT_MARGIN = 1e-6
# Outcomes times features. Up to this psi is tabulated, in 80 MB, since hundreds of passes read it.
MAX_TABLE_SIZE = 10**7


def merge_equal_outcomes(problem: Problem) -> Problem:
    """Return a problem with the same distribution of updates, in which no two outcomes are equal.

    States with equal features become one. State aggregation can leave a few dozen outcomes of
    hundreds of thousands.

    Parameters
    ----------
    problem : Problem
        With features of full rank, few enough to make dense.
    """
    Phi, groups = np.unique(to_dense(problem.Phi), axis=0, return_inverse=True)
    groups = np.append(groups, END)  # END indexes the last entry
    keys = np.stack([groups[problem.state], groups[problem.next_state], problem.reward])
    order = np.lexsort(keys[::-1])
    keys = keys[:, order]
    starts = np.flatnonzero(np.append(True, np.diff(keys).any(axis=0)))
    if len(starts) == len(order):
        return problem
    probabilities = np.add.reduceat(problem.prob[order], starts)
    state, next_state = keys[:2, starts].astype(np.intp)
    nu = np.bincount(state, probabilities, len(Phi))
    table = TransitionTable(len(Phi), state, next_state, keys[2, starts], probabilities / nu[state])
    return replace(problem, table=table, nu=nu, Phi=Phi, start=None, state_labels=None)


class UpdateModel:
    """The mean matrix A and the outcomes of a problem. Norms here are Euclidean.

    Parameters
    ----------
    problem : Problem
        With features of full rank and a positive definite A.

    Attributes
    ----------
    sums : OutcomeSums
        The sums over the outcomes.
    rounding : RoundingErrors
        Bounds on the rounding errors of A, theta* and the TD errors.
    A : (d, d) array
        The mean update matrix.
    norm_A : float
        A bound on its norm.
    tolerance : float
        The relative allowance for one product or factorization of (d, d) matrices.
    A_tolerance : float
        A bound on the error of Ax, per unit of |x|: that of A and that of the product.
    psi_norms, psi_tolerances : (outcomes,) arrays
        A bound on |psi|, and on the error of psi'x per unit of |x|.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.sums = build_outcome_sums(problem, MAX_TABLE_SIZE)
        self.rounding = bound_rounding_errors(self.sums)
        self.identity = np.eye(problem.d)
        self.A = problem.A
        self.norm_A = float(linalg.norm(self.A, 2)) + self.rounding.A
        self.tolerance = problem.d * SUM_TOLERANCE
        self.A_tolerance = self.rounding.A + self.tolerance * self.norm_A
        feature_norms = self.sums.compute_feature_norms(self.identity)
        magnitudes = feature_norms[self.sums.source] + feature_norms[self.sums.target]
        self.psi_tolerances = self.tolerance * magnitudes
        self.psi_norms = self.sums.bound_psi_norms(self.identity) + self.psi_tolerances
        self._triangle, self._basis = linalg.schur(self.A)

    def solve_lyapunov(self, right_side: FloatArray, shift: float = 0.0) -> FloatArray:
        """Approximate the X with AX + XA' + shift X = `right_side`. Callers verify what they need.

        Parameters
        ----------
        right_side : (d, d) array
            A symmetric matrix.
        shift : float, default 0
            Above minus twice the least real part of an eigenvalue of A.
        """
        triangle = self._triangle + shift / 2 * self.identity
        rotated = self._basis.T @ right_side @ self._basis
        return solve_schur_lyapunov(triangle, self._basis, rotated)

    def apply_lyapunov(self, X: FloatArray) -> FloatArray:
        """Return AX + XA'.

        Parameters
        ----------
        X : (d, d) array
            A symmetric matrix.
        """
        product = self.A @ X
        return product + product.T

    def bound_lyapunov_error(self, X: FloatArray, shift: float = 0.0) -> float:
        """Bound the norm of the rounding error of AX + XA' + shift X.

        Parameters
        ----------
        X : (d, d) array
            A positive semidefinite matrix.
        shift : float, default 0
            Of either sign.
        """
        return float((2 * self.A_tolerance + self.tolerance * abs(shift)) * X.trace())

    def bound_noise_matrix(self, state_weights: FloatArray) -> FloatArray:
        """Bound the sum over the states of `state_weights` phi phi' above, in the Loewner order.

        Parameters
        ----------
        state_weights : (states,) array
            Non-negative weights that include the probabilities.
        """
        W = self.sums.bound_phi_moment((1 + WEIGHT_MARGIN) * state_weights, self.identity)
        return W + self.tolerance * np.diag(W.diagonal())

    def compute_square_root(self, X: FloatArray) -> FloatArray:
        """Return a lower triangular S with SS' >= X, allowing for rounding.

        Parameters
        ----------
        X : (d, d) array
            A positive definite matrix.

        Raises
        ------
        numpy.linalg.LinAlgError
            If `X` is not positive definite.
        """
        return np.linalg.cholesky(X + self.tolerance * np.diag(X.diagonal()))

    def is_semidefinite(self, X: FloatArray, error: float) -> bool:
        """Return whether a symmetric matrix is positive semidefinite, whatever its rounding error.

        Parameters
        ----------
        X : (d, d) array
            The computed matrix.
        error : float
            A bound on the norm of its error. That of the eigenvalue is added here.
        """
        if not np.isfinite(X).all():
            return False
        eigenvalues = np.linalg.eigvalsh(X)
        return bool(eigenvalues[0] >= error + self.tolerance * eigenvalues[-1])
