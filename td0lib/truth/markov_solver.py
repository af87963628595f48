"""The Newton system of collocation for Markov samples, without stored matrices.

GMRES solves it. The preconditioner replaces each outcome's phi psi' by its mean A. What remains is
a sum of operators on the nodes, the states, and the rows and columns of a layer, so it is diagonal
in the product of their eigenbases. The neglected part is of the order of the step size times the
correlation time of the features, so late intervals need few iterations.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse.linalg import LinearOperator, gmres

from td0lib.array_types import FloatArray, InexactArray
from td0lib.truth.eigenbases import NodeBasis, diagonalize_nodes
from td0lib.truth.moment_recursion import MomentRecursion

# GMRES stores this many vectors of the size of all nodes' moments.
MAX_KRYLOV_DIMENSION = 30
MAX_ITERATIONS = 4 * MAX_KRYLOV_DIMENSION  # A shorter interval is then cheaper than more restarts.
# One solve reduces the residual by at most this factor. The next one then has better error scales.
MIN_RESIDUAL_RATIO = 1e-11
# Where the chain mixes faster than the error moves by this factor, centered layers ignore A.
DOMINANT_MIXING_RATIO = 30


class MarkovNewtonSolver:
    """Maps the residuals at the nodes of one interval to corrections.

    Parameters
    ----------
    recursion : MomentRecursion
        A recursion for Markov samples.
    difference_matrix : ndarray of shape (nodes, nodes)
        It maps the changes at the nodes to x(k + 1) - x(k).
    step_sizes : ndarray of shape (nodes,)
        The step size at each node.
    tolerance : float
        The size of a negligible correction, relative to the error scale.

    Attributes
    ----------
    iteration_count : int
        The applications of the preconditioner so far.
    """

    max_iteration_count = MAX_ITERATIONS

    def __init__(
        self,
        recursion: MomentRecursion,
        difference_matrix: FloatArray,
        step_sizes: FloatArray,
        tolerance: float,
    ) -> None:
        self.iteration_count = 0
        self._recursion = recursion
        self._difference_matrix = difference_matrix
        self._step_powers = step_sizes[:, None] ** np.arange(3)
        self._tolerance = tolerance
        self._layer_size = recursion.layout.layer_size

        alpha = step_sizes[len(step_sizes) // 2]
        self._drift = recursion.diagonalize_drift()
        self._mixing = recursion.mixing_eigendecomposition
        # Layer 0 changes in proportion to the step size. The mixing of the others does not.
        self._total_nodes = diagonalize_nodes(difference_matrix, alpha / step_sizes)
        self._centered_nodes = diagonalize_nodes(difference_matrix, np.ones_like(step_sizes))

        drift_rates = alpha * np.add.outer(self._drift.values, self._drift.values)
        self._total_gain = 1 / np.add.outer(self._total_nodes.shifts[:, None], drift_rates)
        mixing_rates = np.add.outer(self._centered_nodes.shifts, self._mixing.values)
        max_drift_rate = abs(drift_rates).max()
        self._ignores_drift = DOMINANT_MIXING_RATIO * max_drift_rate < abs(mixing_rates).min()
        if self._ignores_drift:
            self._centered_gain = 1 / mixing_rates[..., None]
        else:
            self._centered_gain = 1 / np.add.outer(mixing_rates, drift_rates)

    def solve_system(self, residual: FloatArray, error_scale: FloatArray) -> FloatArray:
        """Return the (nodes, unknowns) corrections.

        Parameters
        ----------
        residual : ndarray of shape (nodes, unknowns)
            The residuals of the collocation equations.
        error_scale : ndarray of shape (unknowns,)
            The size to which the error of each moment is compared.
        """
        estimate = self._apply_preconditioner(residual)
        if not self._tolerance < (abs(estimate) / error_scale).max() < np.inf:
            return estimate
        # A moment that starts at 0 has no scale of its own yet.
        scale = np.maximum(error_scale, abs(estimate).max(axis=0))

        def apply_system(vector: FloatArray) -> FloatArray:
            changes = vector.reshape(residual.shape) * scale
            increments = self._recursion.compute_increments(self._step_powers, changes)
            image = self._apply_preconditioner(self._difference_matrix @ changes - increments)
            return (image / scale).ravel()

        system = LinearOperator((residual.size, residual.size), apply_system, dtype=np.float64)
        solution, _ = gmres(
            system,
            (estimate / scale).ravel(),
            rtol=MIN_RESIDUAL_RATIO,
            atol=self._tolerance,
            restart=MAX_KRYLOV_DIMENSION,
            maxiter=1,
        )
        return solution.reshape(residual.shape) * scale

    def _apply_preconditioner(self, residual: FloatArray) -> FloatArray:
        """Solve for the centered layers, and then for layer 0 with their effect on it."""
        self.iteration_count += 1
        size = self._layer_size
        result = np.zeros_like(residual)
        result[:, size:] = _solve_nodes(
            self._centered_nodes, residual[:, size:], self._solve_centered
        )
        coupling = self._recursion.compute_increments(self._step_powers, result)
        total_residual = residual[:, :size] + coupling[:, :size]
        result[:, :size] = _solve_nodes(self._total_nodes, total_residual, self._solve_total)
        return result

    def _solve_total(self, residual: InexactArray) -> InexactArray:
        """Solve for layer 0, given its (shifts, entries) residual."""
        return self._solve_lyapunov(residual[:, None], self._total_gain)

    def _solve_centered(self, residual: InexactArray) -> InexactArray:
        """Solve for the centered layers, given their (shifts, states * entries) residual."""
        layers = residual.reshape(len(residual), -1, self._layer_size)
        modes = self._mixing.inverse_vectors @ layers
        if self._ignores_drift:
            return self._mixing.vectors @ (self._centered_gain * modes)
        return self._mixing.vectors @ self._solve_lyapunov(modes, self._centered_gain)

    def _solve_lyapunov(self, layers: InexactArray, gain: InexactArray) -> InexactArray:
        """Multiply each packed layer by `gain`, entry by entry in the eigenbasis of A."""
        layout = self._recursion.layout
        matrices = layers.take(layout.entry_indices, axis=-1)
        solutions = self._drift.solve_lyapunov(matrices, gain)
        size = self._layer_size
        return solutions[..., layout.rows[:size], layout.columns[:size]]


def _solve_nodes(
    basis: NodeBasis, residual: FloatArray, solve: Callable[[InexactArray], InexactArray]
) -> FloatArray:
    """Apply `solve` in the eigenbasis of the nodes."""
    solutions = solve(basis.to_eigenbasis @ residual)
    node_solutions = basis.from_eigenbasis @ solutions.reshape(len(solutions), -1)
    return np.asarray(node_solutions.real, np.float64)
