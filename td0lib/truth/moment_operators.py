"""One step of TD(0), as a linear map on second moments.

With the error e = theta - theta* and z = (e, 1), an update is z' = (I - alpha u v') z, where
u = (phi, 0) and v = (psi, -td_error). So Z = E[z z'] holds the mean and the second moment of e, and
a step adds M0(Z) + alpha M1(Z) + alpha^2 M2(Z) to it.

For iterate averaging, z = (e, 1, s) also holds the running sum s of the errors.

Z has the shape (layers, dimension, dimension). Layer 0 is E[z z'], and only Markov sampling has
more layers: see `markov_operator`.
"""

from typing import cast

import numpy as np
from scipy import sparse

from td0lib.array_types import FloatArray, Matrix, SparseMatrix
from td0lib.model.markov import sum_by_transition
from td0lib.model.matrices import scale_rows
from td0lib.model.problem import Problem
from td0lib.model.validation import to_dense
from td0lib.truth.moment_scaling import Scaling

type Terms = tuple[FloatArray, FloatArray, FloatArray]

# Sparse products are faster than dense ones above this many features and below this density.
MIN_SPARSE_FEATURES = 100
MAX_SPARSE_DENSITY = 1 / 30


def has_sparse_features(problem: Problem) -> bool:
    """Return whether the iid operator stores the features of `problem` as a sparse matrix.

    Parameters
    ----------
    problem : Problem
        Only the shape and the density of its Phi matter.
    """
    state_count, d = problem.Phi.shape
    if d <= MIN_SPARSE_FEATURES:
        return False
    return bool((problem.Phi != 0).sum() < MAX_SPARSE_DENSITY * state_count * d)


def _sum_by_transition(problem: Problem, weights: FloatArray) -> SparseMatrix:
    """Sum one weight per outcome into an (S, S) matrix, without the outcomes that terminate."""
    return sum_by_transition(
        weights, state=problem.state, next_state=problem.next_state, state_count=len(problem.nu)
    )


class IidMomentOperator:
    """The step for independent samples, in the units of `scaling`.

    Sums over outcomes are taken state by state, in O(S d^2 + outcomes), or less if sparse.
    Without `has_additive_noise`, the TD errors at theta* are taken to be 0.
    """

    def __init__(
        self, problem: Problem, scaling: Scaling, *, has_additive_noise: bool = True
    ) -> None:
        state_count = len(problem.nu)
        exponents = scaling.state_exponents[problem.state]
        next_exponents = scaling.state_exponents[problem.next_state]
        discount = np.ldexp(problem.gamma, np.minimum(next_exponents - exponents, 0))
        td_error = np.ldexp(problem.td_error, -exponents)
        if not has_additive_noise:
            td_error = np.zeros_like(td_error)

        convert_matrix = sparse.csr_array if has_sparse_features(problem) else to_dense
        self._Phi = convert_matrix(problem.Phi)
        self._A = convert_matrix(scaling.scale_matrix(problem.A))
        self._nu = problem.nu

        # Each of these is a sum over the outcomes of a state, weighted by their probabilities.
        discounted_flow = _sum_by_transition(problem, problem.prob * discount)
        # SciPy's stubs lose the format of a product whose factor may be dense or sparse.
        self._discounted_phi_next = cast(Matrix, discounted_flow @ self._Phi)
        self._squared_discount = _sum_by_transition(problem, problem.prob * discount**2)
        self._squared_td_error = np.bincount(problem.state, problem.prob * td_error**2, state_count)
        mean_td_error = np.bincount(problem.state, problem.prob * td_error, state_count)
        discounted_td_error = _sum_by_transition(problem, problem.prob * td_error * discount)
        self._td_error_psi = scale_rows(self._Phi, mean_td_error) - discounted_td_error @ self._Phi

    def compute_terms(self, Z: FloatArray) -> Terms:
        """Return M0(Z), M1(Z) and M2(Z), each shaped like `Z`.

        Parameters
        ----------
        Z : ndarray of shape (1, dimension, dimension)
            The symmetric second moment of z. M0(Z) is zero under iid sampling.
        """
        Phi = self._Phi
        d = Phi.shape[1]
        second_moment = Z[0, :d, :d]
        mean = Z[0, :d, d]
        constant = Z[0, d, d]

        drift = np.zeros_like(Z)
        drift[0, :d] = -(self._A @ Z[0, :d])

        # v'Zv = E[(psi'e - td_error)^2], expanded with psi = phi - gamma phi_next.
        phi_moment = Phi @ second_moment
        squared_value = (Phi * phi_moment).sum(axis=1)
        value_product = (self._discounted_phi_next * phi_moment).sum(axis=1)
        vZv = self._nu * squared_value - 2 * value_product + self._squared_discount @ squared_value
        vZv += self._squared_td_error * constant - 2 * (self._td_error_psi @ mean)
        M2 = np.zeros_like(Z)
        M2[0, :d, :d] = to_dense(Phi.T @ (Phi * vZv[:, None]))
        return np.zeros_like(Z), drift + drift.mT, M2


def compute_summation_increment(Z: FloatArray, d: int) -> FloatArray:
    """Return the change in `Z` when the running sum s becomes s + e.

    Parameters
    ----------
    Z : ndarray of shape (layers, 2 d + 1, 2 d + 1)
        The second moments of z = (e, 1, s).
    d : int
        The number of coordinates of the error e.
    """
    half = np.zeros_like(Z)
    half[:, d + 1 :] = Z[:, :d]
    half[:, d + 1 :, d + 1 :] += Z[:, :d, :d] / 2
    return half + half.mT
