"""An upper bound on Z = E z z' in the semidefinite order, advanced by blocks of steps.

With z = (e, 1), a step maps Z to B Z B' + alpha^2 C(Z), where B = I - alpha A and C(Z) is the
covariance of the update direction. Over a block, a certificate bounds C(Z) by one matrix N, and the
recursion with N in its place is solved in closed form. The proof is in notebooks/mse_bound.py.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import sympy as sp
from scipy.linalg import eigh, schur
from scipy.linalg.lapack import dpotrf

from td0lib.array_types import FloatArray, IntArray
from td0lib.model.step_schedule import StepSchedule
from td0lib.theory.bounds.lyapunov import solve_schur_lyapunov
from td0lib.theory.bounds.mean_propagator import EPSILON, MAX_STEP_GAIN, compute_propagator
from td0lib.theory.bounds.operator_errors import OperatorErrors
from td0lib.theory.formula import Formula, make_symbol

# Of the step size at which an eigenvalue of I - alpha A reaches the unit circle. Past that circle,
# the stationary covariance is not positive semidefinite, and the bound does not hold.
MAX_STABILITY_FRACTION = 0.99

# The search for a certificate. No value here affects validity, since the result is verified.
CERTIFICATE_SLACK = 0.005  # relative to the reference matrix; it ends the iteration early
MAX_CERTIFICATE_ITERATIONS = 40  # each reduces the residual by about alpha |phi|^2
RELATIVE_RIDGE = 1e-11  # keeps the certificate definite by more than its rounding error

# The lengths of the blocks. No value here affects validity either.
MAX_STEP_RATIO = 1.3  # of a block's first step size to its last: the noise is overstated by this
MAX_RELATIVE_LENGTH = 1.0  # a block is at most this times all earlier steps together
INITIAL_RELATIVE_LENGTH = 0.25
# A block may overstate the noise by e to the first of these. It may do so by more if that adds at
# most the other two fractions to the bound, in the Euclidean norm and in the metric.
TARGET_NOISE_EXCESS = 0.3
TARGET_LASTING_EXCESS = 0.015
TARGET_METRIC_EXCESS = 0.6
MIN_LENGTH_FACTOR = 0.25
MAX_LENGTH_FACTOR = 2.0
REJECTED_LENGTH_FACTOR = 0.5  # a block that should have been shorter than this is recomputed
MAX_BLOCK_ATTEMPTS = 5000  # enough for a decay through the range of float64

# The allowance for rounding in each block.
BLOCK_MARGIN = 1e-5  # relative; it absorbs the first-order effect of an error in the propagator
ROUNDINGS_PER_FEATURE = 16
UNDERFLOW_FLOOR = 1e-270
# The fraction of a certificate's constant entry that covers the rounding of the mean's drift.
CONSTANT_FRACTION = 1e-4

growth_rate = make_symbol("growth_rate", r"\mu")
block_length = make_symbol("block_length", "L")
first_step = make_symbol("first_step", r"\beta")

growth_limit = Formula(r"\bar\rho", sp.exp(growth_rate * first_step * block_length), "matrix bound")


@dataclass(frozen=True, kw_only=True)
class Block:
    """A verified block of steps.

    Attributes
    ----------
    start, length : int
        The index of the first step, and the number of steps.
    moments : (d + 1, d + 1) array
        The bound on Z at `start`.
    noise : (d, d) array
        N, a bound on C(Z) at every step of the block.
    stationary : (d, d) array
        X, the stationary covariance under the noise N and the first step size.
    """

    start: int
    length: int
    moments: FloatArray
    noise: FloatArray
    stationary: FloatArray


class MatrixRecursion:
    """The block recursion of one problem and schedule.

    Parameters
    ----------
    A : (d, d) array
        The mean of phi psi', positive definite.
    compute_second_order : callable
        Maps Z to E[(v'Zv) u u'], where u = (phi, 0) and v = (psi, -TD error).
    schedule : StepSchedule
        The step sizes.
    errors : OperatorErrors
        Bounds on the rounding errors of `A` and `compute_second_order`.
    """

    def __init__(
        self,
        A: FloatArray,
        compute_second_order: Callable[[FloatArray], FloatArray],
        schedule: StepSchedule,
        errors: OperatorErrors,
    ) -> None:
        self._A = A
        self._padded_A = np.pad(A, (0, 1))
        self._compute_second_order = compute_second_order
        self._schedule = schedule
        self._norm = float(np.linalg.norm(A, 2))
        self._errors = errors
        self._product_error = ROUNDINGS_PER_FEATURE * len(A) * EPSILON
        self._rate_error = errors.A + self._product_error * self._norm
        self._min_rate = float(np.linalg.eigvalsh(A + A.T)[0]) / 2
        eigenvalues = np.linalg.eigvals(A)
        stability_limit = (2 * eigenvalues.real / abs(eigenvalues) ** 2).min()
        self._max_step = min(MAX_STEP_GAIN / self._norm, MAX_STABILITY_FRACTION * stability_limit)
        self._identity = np.eye(len(A) + 1)
        self._error_identity = np.pad(np.eye(len(A)), (0, 1))
        triangle, basis = schur(A)[:2]
        self._triangle = np.pad(triangle, (0, 1))
        self._basis = np.pad(basis, (0, 1))
        self._basis[-1, -1] = 1

    @np.errstate(all="ignore")  # an overflow fails the certificate
    def bound_errors(
        self, start: int, moments: FloatArray, sorted_counts: IntArray, metric_matrix: FloatArray
    ) -> FloatArray:
        """Bound E e' G e at each count. The blocks do not depend on the counts.

        Parameters
        ----------
        start : int
            The first step, at least `mean_propagator.MIN_START`.
        moments : (d + 1, d + 1) array
            An upper bound on Z at `start`.
        sorted_counts : (count,) array
            Increasing counts above `start`.
        metric_matrix : (d, d) array
            G.

        Returns
        -------
        (count,) array
            Infinite from the first block on for which no certificate is found.
        """
        bounds = np.full(len(sorted_counts), np.inf)
        length = math.ceil(INITIAL_RELATIVE_LENGTH * start)
        for _ in range(MAX_BLOCK_ATTEMPTS):
            block = self.certify_block(start, length, moments)
            if block is None:
                if length == 1:
                    break
                length = math.ceil(MIN_LENGTH_FACTOR * length)
                continue
            end_moments, added_covariance = self.advance_moments(block, length)
            factor = self._choose_length_factor(block, end_moments, added_covariance, metric_matrix)
            if factor >= REJECTED_LENGTH_FACTOR or length == 1:
                end = start + length
                for index in range(*sorted_counts.searchsorted([start, end], side="right")):
                    Z, _ = self.advance_moments(block, int(sorted_counts[index]) - start)
                    bounds[index] = np.vdot(metric_matrix, Z[:-1, :-1])
                if end >= sorted_counts[-1]:
                    break
                start = end
                moments = end_moments
            length = math.ceil(min(factor * length, self._compute_max_length(start)))
        return np.where(np.isnan(bounds), np.inf, bounds)

    def certify_block(self, start: int, length: int, moments: FloatArray) -> Block | None:
        """Bound the noise over a block of steps.

        Parameters
        ----------
        start, length : int
            The index of the first step, and the number of steps.
        moments : (d + 1, d + 1) array
            An upper bound on Z at `start`.

        Returns
        -------
        Block or None
            None if the first step is too large, or if no certificate is found. A shorter block
            may have one.
        """
        beta = float(self._schedule(start))
        if beta > self._max_step:
            return None
        mu = 1 / (beta * length)
        J = self._find_certificate(moments, beta, mu)
        if J is None:
            return None
        growth = growth_limit.evaluate_float64(growth_rate=mu, first_step=beta, block_length=length)
        noise = self._bound_noise(moments + growth * J)
        return Block(
            start=start,
            length=length,
            moments=moments,
            noise=noise,
            stationary=self._solve_stationary(noise, beta),
        )

    def advance_moments(self, block: Block, step_count: int) -> tuple[FloatArray, FloatArray]:
        """Bound Z after some steps of a block, with an allowance for rounding.

        Parameters
        ----------
        block : Block
            From `certify_block`.
        step_count : int
            At most the length of the block.

        Returns
        -------
        moments : (d + 1, d + 1) array
            The bound.
        added_covariance : (d, d) array
            The part of it that comes from the noise of these steps.
        """
        propagator = compute_propagator(
            self._A, self._norm, self._schedule, block.start, step_count
        )
        added_covariance = block.stationary - propagator @ block.stationary @ propagator.T
        padded_propagator = self._identity.copy()
        padded_propagator[:-1, :-1] = propagator
        moments = (1 + BLOCK_MARGIN) * padded_propagator @ block.moments @ padded_propagator.T
        moments[:-1, :-1] += added_covariance

        # An error in a rate accumulates in the propagator for the whole duration, and in the
        # covariance only for the time to decay.
        duration = step_count * float(self._schedule(block.start))
        propagator_error = self._product_error + duration * self._rate_error
        solve_error = self._product_error + min(duration, 1 / self._min_rate) * self._rate_error
        propagated_size = np.vdot(propagator, propagator) * block.moments[:-1, :-1].trace()
        allowance = (self._product_error + propagator_error**2 / BLOCK_MARGIN) * propagated_size
        allowance += solve_error * abs(block.stationary.trace()) + UNDERFLOW_FLOOR
        return (moments + moments.T) / 2 + allowance * self._error_identity, added_covariance

    def _find_certificate(self, Z: FloatArray, beta: float, mu: float) -> FloatArray | None:
        """Return J > 0 for which mu J - D(J) exceeds both 0 and D(Z), where D is the drift."""
        second_order = self._compute_second_order(Z)
        drift = self._compute_drift(Z, beta * second_order) + self._bound_drift_error(Z, beta, mu)

        # The positive part of the drift depends on a norm. This one compares each direction with
        # its own size, with the noise that it receives, and with the motion of the mean.
        mean_drift = self._padded_A @ Z[:, -1]
        reference = mu * Z + beta * second_order + np.outer(mean_drift, mean_drift) / mu
        size = reference[:-1, :-1].trace() + self._norm * Z[:-1, :-1].trace()
        reference += (RELATIVE_RIDGE * size + mu * UNDERFLOW_FLOOR) * self._error_identity
        reference[-1, -1] *= 1 + RELATIVE_RIDGE
        if not _is_positive_definite(reference):
            return None
        eigenvalues, eigenvectors = eigh(drift, reference, check_finite=False)
        directions = reference @ eigenvectors
        target = (directions * (eigenvalues.clip(0) + CERTIFICATE_SLACK)) @ directions.T

        shifted_triangle = self._triangle + mu / 2 * self._identity
        feedback = np.zeros_like(Z)
        for _ in range(MAX_CERTIFICATE_ITERATIONS):
            right_side = self._basis.T @ (target + feedback) @ self._basis
            J = solve_schur_lyapunov(shifted_triangle, self._basis, right_side)
            feedback = beta * self._compute_second_order(J) + self._bound_drift_error(J, beta, mu)
            decay = mu * J - self._compute_drift(J, feedback)
            if all(map(_is_positive_definite, (decay - drift, decay, J))):
                return J
        return None

    def _compute_drift(self, Z: FloatArray, second_order_term: FloatArray) -> FloatArray:
        """Return D(Z) = `second_order_term` - A Z - Z A'."""
        product = self._padded_A @ Z
        return second_order_term - product - product.T

    def _bound_drift_error(self, Z: FloatArray, beta: float, mu: float) -> FloatArray:
        """Bound the rounding errors of D(Z) and mu Z in the semidefinite order, for Z > 0."""
        rate_error = 2 * self._rate_error + self._product_error * mu
        size = beta * self._errors.bound_second_order(Z) + rate_error * Z[:-1, :-1].trace()
        # An error r in the last column is covered by |r|^2 / c times the identity, and c.
        constant = CONSTANT_FRACTION * mu * Z[-1, -1]
        column_error = rate_error * Z[:-1, -1]
        bound = (size + column_error @ column_error / constant) * self._identity
        bound[-1, -1] = constant
        return bound

    def _bound_noise(self, Z: FloatArray) -> FloatArray:
        """Bound C(Z) above, without its last row and column, which are zero.

        The difference cancels in any direction in which the update is deterministic. Without the
        allowance it could be negative there, and so could the bound once the mean has decayed.
        """
        noise = self._compute_second_order(Z)[:-1, :-1] - self._A @ Z[:-1, :-1] @ self._A.T
        return noise + self._errors.bound_second_order(Z) * self._identity[:-1, :-1]

    def _solve_stationary(self, noise: FloatArray, beta: float) -> FloatArray:
        """Solve A X + X A' - beta A X A' = beta N, a Lyapunov equation in A / (I - beta A/2)."""
        triangle = self._triangle[:-1, :-1]
        inverse = np.linalg.inv(self._identity[:-1, :-1] - beta / 2 * triangle)
        basis = self._basis[:-1, :-1]
        transform = inverse @ basis.T
        right_side = beta * transform @ noise @ transform.T
        return solve_schur_lyapunov(inverse @ triangle, basis, right_side)

    def _choose_length_factor(
        self, block: Block, end_moments: FloatArray, added_covariance: FloatArray, G: FloatArray
    ) -> float:
        """Return the factor by which `block` should have been longer, from its loss."""
        noise_ratio = np.vdot(G, self._bound_noise(end_moments)) / np.vdot(G, block.noise)
        if not 0 < noise_ratio < 1:
            return MAX_LENGTH_FACTOR
        # The part of the bound that the block's overstated noise accounts for. In the Euclidean
        # norm it is mostly in slow modes, where the losses of successive blocks multiply.
        excess = (1 - noise_ratio) * added_covariance
        second_moment = end_moments[:-1, :-1]
        lasting_excess = abs(excess.trace() / second_moment.trace())
        metric_excess = abs(np.vdot(G, excess) / np.vdot(G, second_moment))
        # The excess of the noise is linear in the length, and so that of the error is quadratic.
        noise_factor = TARGET_NOISE_EXCESS / -np.log(noise_ratio)
        lasting_factor = np.sqrt(TARGET_LASTING_EXCESS / lasting_excess)
        metric_factor = np.sqrt(TARGET_METRIC_EXCESS / metric_excess)
        factor = np.fmax(noise_factor, np.fmin(lasting_factor, metric_factor))
        return float(min(max(factor, MIN_LENGTH_FACTOR), MAX_LENGTH_FACTOR))

    def _compute_max_length(self, start: int) -> float:
        """Return the most steps from `start` for which the step size is nearly constant."""
        max_length = MAX_RELATIVE_LENGTH * start
        if self._schedule(start) <= MAX_STEP_RATIO * self._schedule(start + max_length):
            return max_length
        return (start + self._schedule.offset) * (MAX_STEP_RATIO ** (1 / self._schedule.sigma) - 1)


def _is_positive_definite(matrix: FloatArray) -> bool:
    """Return whether a symmetric matrix is finite and has a Cholesky factor."""
    factor, status = dpotrf(matrix)
    return status == 0 and math.isfinite(factor.trace())
