"""The matrix W_k that bounds what one sample adds to the moment of order 2k of the noise.

The notation and the proof are in notebooks/samples_needed.py. The TD error at x is
zeta - psi'x, and x ranges over the region: the mean path plus an ellipsoid of radius R_k.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp

from td0lib.array_types import FloatArray
from td0lib.model.validation import to_dense
from td0lib.theory.bounds.mean_path import MeanPath, bound_mean_td_errors
from td0lib.theory.bounds.update_model import WEIGHT_MARGIN, UpdateModel
from td0lib.theory.formula import Formula, make_symbol

# States times d^3. Up to this, signed terms of different states may cancel.
MAX_TENSOR_SIZE = 2e8
TENSOR_RIDGE = 1e-4  # relative; any positive definite matrix is valid, and this one inverts well

k = make_symbol("k", integer=True, positive=True)  # half the order of the moment
j = make_symbol("j", integer=True, positive=True)  # the order of a term in the sample
alpha = make_symbol("alpha", r"\alpha")  # the step size at the start m
norm_A = make_symbol("norm_A", r"\lVert A\rVert_C")
speed = make_symbol("speed", r"\omega", nonnegative=True)  # bounds |A mu_n| in the norm of C^-1
R_1 = make_symbol("R_1")
R_lower = make_symbol("R_lower", r"R_{k-\lfloor j/2\rfloor}")
td_size = make_symbol("td_size", r"\lvert\zeta\rvert", nonnegative=True)
h = make_symbol("h", nonnegative=True)  # bounds |psi'x| over the region

SOURCE = "samples-needed"
step_inflation = Formula(
    r"\Gamma_k", ((1 + alpha * speed / R_1) / (1 - alpha * norm_A)) ** (2 * k - 2), SOURCE
)
coefficient_ratio = Formula(r"c_{j+1}/c_j", alpha * (2 * k - j) / ((j + 1) * R_lower), SOURCE)
second_order_size = Formula("y_2", td_size**2 + h**2, SOURCE)
third_order_size = Formula("y_3", sp.expand((td_size + h) ** 3 - td_size**3), SOURCE)


@dataclass(frozen=True, kw_only=True)
class MeanEffect:
    """What the mean adds to the noise, at every n from the start m on.

    Attributes
    ----------
    start : int
        m.
    td_shifts : (outcomes,) array
        A bound on |psi' mu_n|.
    cross_shifts : (states,) array
        A bound on the product of mu_n with the state's sum of p zeta psi, in absolute value.
    speed : float
        A bound on the Euclidean norm of A mu_n.
    """

    start: int
    td_shifts: FloatArray
    cross_shifts: FloatArray
    speed: float


class NoiseSums:
    """The sums of TD errors at theta* that do not depend on the certificate.

    Parameters
    ----------
    model : UpdateModel
        The problem.

    Attributes
    ----------
    td_sizes : (outcomes,) array
        A bound on |zeta|.
    td_tolerances : (outcomes,) array
        The allowance for the error of zeta in a signed sum, that of the summation included.
    cross_sums : (states, d) array
        The sum of p zeta psi over each state's outcomes.
    cross_tolerances : (states,) array
        A bound on the norm of the error that the subtraction in psi causes in that sum.
    cube_sums, cube_tolerances : (states,) arrays
        The sum of p zeta^3, and a bound on its error.
    """

    def __init__(self, model: UpdateModel) -> None:
        self.model = model
        sums = model.sums
        td_errors = model.problem.td_error
        self.features = to_dense(sums.features)
        self.td_sizes = abs(td_errors) + model.rounding.td_error
        self.td_tolerances = model.rounding.td_error + WEIGHT_MARGIN * abs(td_errors)
        successor_sums = sums.build_transition_matrix(td_errors) @ self.features
        self.cross_sums = sums.sum_by_state(td_errors)[:, None] * self.features
        self.cross_sums -= model.problem.gamma * successor_sums
        self.cross_tolerances = sums.sum_by_state(self.td_sizes * model.psi_tolerances)
        self.cube_sums = sums.sum_by_state(td_errors**3)
        self.cube_tolerances = 3 * sums.sum_by_state(self.td_tolerances * self.td_sizes**2)

    def bound_mean_effect(self, path: MeanPath, index: int) -> MeanEffect:
        """Bound the effect of the mean from one node of its path on.

        Parameters
        ----------
        path : MeanPath
            The enclosure of the mean.
        index : int
            The index of the node.
        """
        model = self.model
        end = len(path.nodes)
        cross_shifts = np.zeros(len(self.cross_sums))
        for nodes in path.split_nodes(index, end, len(self.cross_sums)):
            cross_shifts = np.maximum(cross_shifts, abs(nodes @ self.cross_sums.T).max(axis=0))
        cross_shifts += path.radii[index:].max() * np.linalg.norm(self.cross_sums, axis=1)
        max_norm = path.bound_norms(model.identity)[index]
        return MeanEffect(
            start=int(path.blocks.counts[index]),
            td_shifts=bound_mean_td_errors(model, path, index, end, 0),
            cross_shifts=cross_shifts + max_norm * self.cross_tolerances,
            speed=path.bound_norms(model.A.T)[index] + model.A_tolerance * max_norm,
        )


class NoiseTerms:
    """The sizes of the samples in the norm of one matrix C, from which each W_k follows.

    Parameters
    ----------
    noise : NoiseSums
        The problem.
    mean : MeanEffect
        The effect of the mean.
    alpha : float
        The step size at the start.
    root : (d, d) array
        An invertible matrix. It defines C = root root'.
    """

    def __init__(self, noise: NoiseSums, mean: MeanEffect, alpha: float, root: FloatArray) -> None:
        self.noise = noise
        self.mean = mean
        self.alpha = alpha
        model = noise.model
        inverse_root = np.linalg.inv(root)
        self._whitened_features = noise.features @ inverse_root.T
        self._phi_sizes = np.linalg.norm(self._whitened_features, axis=1)
        self._root_norm = np.linalg.norm(root)
        self._psi_sizes = model.sums.bound_psi_norms(root) + self._root_norm * model.psi_tolerances
        self._cross_vectors = noise.cross_sums @ root
        inverse_norm = np.linalg.norm(inverse_root)
        self.speed = mean.speed * inverse_norm
        self.norm_A = np.linalg.norm(inverse_root @ model.A @ root, 2)
        self.norm_A += model.A_tolerance * self._root_norm * inverse_norm

    def estimate_weights(self, radii: Sequence[float]) -> FloatArray:
        """Return state weights whose matrix is about W_k, to propose the next C.

        Parameters
        ----------
        radii : sequence of float
            R_1 to R_k.
        """
        ratios = self._compute_coefficient_ratios(radii)
        cross_terms = 2 * radii[-1] * np.linalg.norm(self._cross_vectors, axis=1)
        cube_terms = ratios[0] * self._phi_sizes * abs(self.noise.cube_sums)
        return self._bound_unsigned_weights(radii[-1], ratios) + cross_terms + cube_terms

    def bound_noise(self, radii: Sequence[float]) -> FloatArray:
        """Return W_k. It requires ``alpha * norm_A < 1``, and increases with R_k.

        Parameters
        ----------
        radii : sequence of float
            R_1 to R_k, non-decreasing.
        """
        ratios = self._compute_coefficient_ratios(radii)
        weights = self._bound_unsigned_weights(radii[-1], ratios)
        W = self.noise.model.bound_noise_matrix(weights)
        W += 2 * radii[-1] * self._cross_matrix + ratios[0] * self._cube_matrix
        return W * step_inflation.evaluate_float64(
            alpha=self.alpha, speed=self.speed, norm_A=self.norm_A, k=len(radii), R_1=radii[0]
        )

    @cached_property
    def _cross_matrix(self) -> FloatArray:
        return bound_signed_sum(self.noise, self._cross_vectors)

    @cached_property
    def _cube_matrix(self) -> FloatArray:
        return bound_signed_sum(self.noise, self.noise.cube_sums[:, None] * self._whitened_features)

    def _compute_coefficient_ratios(self, radii: Sequence[float]) -> FloatArray:
        """Return c_{j+1} / c_j for j from 2 to 2k. The first equals c_3, and the last is 0."""
        k = len(radii)
        orders = np.arange(2, 2 * k + 1)
        lower_radii = np.asarray(radii)[k - orders // 2 - 1]
        return coefficient_ratio.evaluate_float64(
            alpha=self.alpha, k=k, j=orders, R_lower=lower_radii
        )

    def _bound_unsigned_weights(self, radius: float, ratios: FloatArray) -> FloatArray:
        """Return the weight of each state in W_k, without its two signed sums."""
        noise = self.noise
        sums = noise.model.sums
        shifts = self.mean.td_shifts + radius * self._psi_sizes
        phi_sizes = self._phi_sizes[sums.source]
        second_terms = second_order_size.evaluate_float64(td_size=noise.td_sizes, h=shifts)
        second_terms += 2 * noise.td_tolerances * shifts
        third_terms = third_order_size.evaluate_float64(td_size=noise.td_sizes, h=shifts)
        max_errors = noise.td_sizes + shifts
        jumps = phi_sizes * max_errors
        # Horner's rule on the ratios: c_j alone contains alpha^(j - 2), and underflows.
        series = np.zeros_like(jumps)
        for ratio in ratios[:0:-1]:
            series = ratio * jumps * (1 + series)
        higher_terms = ratios[0] * jumps * series * max_errors**2
        weights = sums.sum_by_state(
            second_terms + ratios[0] * phi_sizes * third_terms + higher_terms
        )
        weights += ratios[0] * self._phi_sizes * noise.cube_tolerances
        weights += 2 * radius * self._root_norm * noise.cross_tolerances
        return weights + 2 * self.mean.cross_shifts


def bound_signed_sum(noise: NoiseSums, vectors: FloatArray) -> FloatArray:
    """Return a matrix Y with |sum over the states of (u'phi)^2 y| <= u'Yu for every u.

    Parameters
    ----------
    noise : NoiseSums
        The problem.
    vectors : (states, d) array
        The vector y of each state.
    """
    model = noise.model
    features = noise.features
    unsigned_bound = model.bound_noise_matrix(np.linalg.norm(vectors, axis=1))
    d = model.problem.d
    if len(features) * d**3 > MAX_TENSOR_SIZE or not unsigned_bound.any():
        return unsigned_bound

    # By the Cauchy-Schwarz inequality, any positive definite Q gives (Q + sum T Q^-1 T) / 2.
    diagonal = unsigned_bound.diagonal()
    Q = unsigned_bound + TENSOR_RIDGE * np.diag(diagonal + TENSOR_RIDGE * diagonal.max())
    inverse = np.linalg.inv(Q)
    slices = [(features.T * column) @ features for column in vectors.T]
    squares = sum(T @ inverse @ T for T in slices)
    balance = np.sqrt(np.trace(inverse @ squares) / d) + TENSOR_RIDGE
    return (balance * Q + squares / balance) / 2 + WEIGHT_MARGIN * Q
