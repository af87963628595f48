"""Radau collocation for the moment recursion: many steps in one solve.

Over an interval of steps, the moments x(k) are taken to be a polynomial in log(k + 1). The exact
difference equation x(k + 1) - x(k) = increment(alpha_k, x(k)) is imposed at the right Radau nodes,
so this is the Radau IIA method with a difference in place of the derivative. As in that method, the
equations are solved by a simplified Newton iteration, decoupled by diagonalizing the collocation
matrix. The last Legendre coefficient of the polynomial estimates the error.

References
----------
SciPy's documentation of `scipy.integrate.Radau`, the method for differential equations. It follows
Hairer and Wanner, "Solving Ordinary Differential Equations II", Section IV.8.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre

from td0lib.array_types import FloatArray, IntArray
from td0lib.model.step_schedule import StepSchedule
from td0lib.truth.eigenbases import diagonalize_nodes
from td0lib.truth.markov_solver import MarkovNewtonSolver
from td0lib.truth.moment_recursion import MomentRecursion
from td0lib.truth.periodicity import EXTRAPOLATION_PERIOD_COUNT, CyclicClasses

DEGREE = 12  # High enough to span a fourfold growth of k at the default tolerance.

MAX_ITERATIONS = 40
# The Newton iteration stops at this fraction of the tolerance, so that its error is negligible.
NEWTON_TOLERANCE_FRACTION = 0.1
# After the first few iterations, it is abandoned unless each correction shrinks by this factor.
MIN_ITERATIONS = 4
MAX_CONTRACTION_RATIO = 0.8
# Corrections that stop shrinking below this size have stagnated: they are rounding errors.
MAX_STAGNANT_CORRECTION = 1e-6
# Phases that agree to this fraction of the tolerance are solved as one.
NEGLIGIBLE_OSCILLATION_FRACTION = 0.01


def _compute_nodes() -> FloatArray:
    """Return -1, followed by the right Radau nodes: the roots of P_DEGREE - P_(DEGREE - 1)."""
    roots = legendre.legroots([0] * (DEGREE - 1) + [-1, 1]).real
    return np.concatenate([[-1], roots[:-1], [1]])


_NODES = _compute_nodes()
# These matrices act on a polynomial's values at the nodes.
_TO_COEFFICIENTS = np.linalg.inv(legendre.legvander(_NODES, DEGREE))
_TO_DERIVATIVE = legendre.legvander(_NODES, DEGREE - 1) @ legendre.legder(_TO_COEFFICIENTS)
_TAYLOR_ORDERS = np.arange(1, DEGREE + 1)
_TO_TAYLOR_TERMS = np.array(
    [np.linalg.matrix_power(_TO_DERIVATIVE, j) / math.factorial(j) for j in range(1, DEGREE + 1)]
)


@dataclass(frozen=True)
class Interval:
    """The steps from `start` to `end`, mapped to [-1, 1] linearly in log(k + 1)."""

    start: int
    end: int

    @property
    def log_length(self) -> float:
        """The growth of log(k + 1) over the interval."""
        return math.log1p((self.end - self.start) / (self.start + 1))

    def interpolate_values(self, node_values: FloatArray, steps: IntArray) -> FloatArray:
        """Evaluate the polynomial in log(k + 1) that interpolates `node_values`.

        Parameters
        ----------
        node_values : ndarray of shape (period, DEGREE + 1)
            The values at the start of the interval and at its Radau nodes. Step k is interpolated
            from row ``(k - start) % period``.
        steps : ndarray of int, shape (count,)
            The steps k, inside the interval.

        Returns
        -------
        ndarray of shape (count,)
        """
        positions = 2 / self.log_length * np.log1p((steps - self.start) / (self.start + 1)) - 1
        weights = legendre.legvander(positions, DEGREE) @ _TO_COEFFICIENTS
        return np.vecdot(weights, node_values[(steps - self.start) % len(node_values)])


@dataclass(frozen=True)
class IntervalSolution:
    """The result of `solve_interval`.

    Attributes
    ----------
    end_moments : ndarray of shape (unknowns,)
        The moments at the end of the interval.
    node_diagonals : ndarray of shape (period, DEGREE + 1, dimension)
        The diagonal of layer 0 at the nodes, from the start of the interval to its end. Step k is
        interpolated from entry ``(k - start) % period``. The period is 1 unless moments oscillate.
    error : float
        The estimated relative error. Infinite if the Newton iteration did not converge.
    iteration_count : int
    has_stagnated : bool
        Whether rounding errors above the tolerance kept the Newton iteration from converging.
    """

    end_moments: FloatArray
    node_diagonals: FloatArray
    error: float
    iteration_count: int
    has_stagnated: bool = False


@dataclass(frozen=True)
class _SmoothSolution:
    """The (DEGREE + 1, unknowns) moments at the nodes, and the rest as in `IntervalSolution`."""

    node_moments: FloatArray
    error: float
    iteration_count: int
    has_stagnated: bool = False


def solve_interval(
    recursion: MomentRecursion,
    schedule: StepSchedule,
    interval: Interval,
    moments: FloatArray,
    tolerance: float,
) -> IntervalSolution:
    """Solve the collocation equations on one interval.

    Parameters
    ----------
    recursion : MomentRecursion
        The difference equation.
    schedule : StepSchedule
        The step sizes.
    interval : Interval
        The steps to cover.
    moments : ndarray of shape (unknowns,)
        The packed moments at the start of the interval.
    tolerance : float
        The relative error that the caller will accept.

    Returns
    -------
    IntervalSolution
    """
    cycle = recursion.cyclic_classes
    if cycle is not None:
        phase_moments = _separate_phases(recursion, cycle, schedule, interval.start, moments)
        error_scale = recursion.compute_error_scale(moments[None])
        oscillation = (np.ptp(phase_moments, axis=0) / error_scale).max()
        if oscillation > NEGLIGIBLE_OSCILLATION_FRACTION * tolerance:
            return _solve_phases(recursion, schedule, interval, phase_moments, tolerance)
    smooth = _solve_smooth_interval(recursion, schedule, interval, moments, tolerance)
    node_diagonals = smooth.node_moments[None, :, recursion.layout.diagonal_indices]
    return IntervalSolution(
        smooth.node_moments[-1],
        node_diagonals,
        smooth.error,
        smooth.iteration_count,
        smooth.has_stagnated,
    )


def _separate_phases(
    recursion: MomentRecursion,
    cycle: CyclicClasses,
    schedule: StepSchedule,
    start: int,
    moments: FloatArray,
) -> FloatArray:
    """Return the (period, unknowns) moments at step `start` of each phase's smooth solution."""
    states = np.arange(len(cycle.nu))
    layer_shape = (1 + len(states), -1)
    state_moments = np.zeros((cycle.period, len(states), len(moments) // (1 + len(states))))
    for delay in range(EXTRAPOLATION_PERIOD_COUNT * cycle.period):
        weight = cycle.compute_extrapolation_weight(delay)
        uncentered = cycle.uncenter_layers(moments.reshape(layer_shape))
        state_moments[cycle.compute_phases(delay), states] += weight * uncentered
        step_powers = schedule(start + delay) ** np.arange(3)
        moments = moments + recursion.compute_increment(step_powers, moments)
    return np.array([cycle.center_layers(phase) for phase in state_moments])


def _solve_phases(
    recursion: MomentRecursion,
    schedule: StepSchedule,
    interval: Interval,
    phase_moments: FloatArray,
    tolerance: float,
) -> IntervalSolution:
    """Solve for each phase, and keep its moments on the class that it occupies at each step."""
    cycle = recursion.cyclic_classes
    assert cycle is not None
    diagonal_indices = recursion.layout.diagonal_indices
    end_phases = cycle.compute_phases(interval.end - interval.start)
    end_moments = np.zeros((len(cycle.nu), recursion.layout.layer_size))
    node_diagonals = np.zeros((cycle.period, DEGREE + 1, len(diagonal_indices)))
    error = 0.0
    iteration_count = 0
    for phase, moments in enumerate(phase_moments):
        smooth = _solve_smooth_interval(recursion, schedule, interval, moments, tolerance)
        error = max(error, smooth.error)
        iteration_count += smooth.iteration_count
        if error > tolerance:
            break
        layers = smooth.node_moments.reshape(DEGREE + 1, 1 + len(cycle.nu), -1)
        state_moments = cycle.uncenter_layers(layers)
        end_moments[end_phases == phase] = state_moments[-1, end_phases == phase]
        delays = (cycle.classes - phase) % cycle.period
        np.add.at(node_diagonals, delays, state_moments[..., diagonal_indices].swapaxes(0, 1))
    return IntervalSolution(
        cycle.center_layers(end_moments),
        node_diagonals,
        error,
        iteration_count,
        smooth.has_stagnated,
    )


def _solve_smooth_interval(
    recursion: MomentRecursion,
    schedule: StepSchedule,
    interval: Interval,
    moments: FloatArray,
    tolerance: float,
) -> _SmoothSolution:
    """Fit one polynomial to the moments. The arguments are those of `solve_interval`."""
    node_steps = (interval.start + 1) * np.exp(interval.log_length * (_NODES[1:] + 1) / 2) - 1
    step_sizes = schedule(node_steps)
    step_powers = step_sizes[:, None] ** np.arange(3)
    difference_matrix = _build_difference_matrix(node_steps, interval.log_length)
    newton_tolerance = NEWTON_TOLERANCE_FRACTION * tolerance
    solver: MarkovNewtonSolver | _DecoupledNewtonSolver
    if recursion.needs_krylov_solver:
        solver = MarkovNewtonSolver(recursion, difference_matrix, step_sizes, newton_tolerance)
    else:
        solver = _DecoupledNewtonSolver(recursion, difference_matrix, step_sizes)

    # The unknowns are the changes since the start. Row 0 is the start itself, and stays zero.
    changes = np.zeros((DEGREE + 1, len(moments)))
    previous_norm = math.inf
    node_moments = moments + changes
    error_scale = recursion.compute_error_scale(node_moments)
    while solver.iteration_count < solver.max_iteration_count:
        increments = recursion.compute_increments(step_powers, node_moments[1:])
        correction = solver.solve_system(increments - difference_matrix @ changes[1:], error_scale)
        changes[1:] += correction

        node_moments = moments + changes
        error_scale = recursion.compute_error_scale(node_moments)
        correction_norm = (abs(correction) / error_scale).max()
        is_contracting = correction_norm < MAX_CONTRACTION_RATIO * previous_norm
        has_stalled = solver.iteration_count > MIN_ITERATIONS and not is_contracting
        # Further iterations do not reduce rounding errors, so those may use the whole tolerance.
        max_correction_norm = tolerance if has_stalled else newton_tolerance
        if correction_norm < max_correction_norm:
            last_coefficient = _TO_COEFFICIENTS[-1] @ changes
            error = (abs(last_coefficient) / error_scale).max()
            return _SmoothSolution(node_moments, error, solver.iteration_count)
        if has_stalled:
            has_stagnated = bool(correction_norm < MAX_STAGNANT_CORRECTION)
            return _SmoothSolution(node_moments, math.inf, solver.iteration_count, has_stagnated)
        previous_norm = correction_norm
    return _SmoothSolution(node_moments, math.inf, solver.iteration_count)


def _build_difference_matrix(node_steps: FloatArray, log_length: float) -> FloatArray:
    """Map the changes at the nodes to x(k + 1) - x(k) there.

    The Taylor series of a polynomial is finite, and avoids subtracting nearly equal values.
    """
    step_widths = 2 / log_length * np.log1p(1 / (node_steps + 1))
    width_powers = step_widths[:, None] ** _TAYLOR_ORDERS
    return np.einsum("ij,jik->ik", width_powers, _TO_TAYLOR_TERMS[:, 1:, 1:])


class _DecoupledNewtonSolver:
    """Maps the residuals at the nodes to approximate corrections, with one solve for each shift.

    Dividing each node's equation by its step size leaves nearly the same operator at every node.
    In the eigenbasis of the difference matrix, the nodes then decouple into shifted systems.
    """

    max_iteration_count = MAX_ITERATIONS

    def __init__(
        self, recursion: MomentRecursion, difference_matrix: FloatArray, step_sizes: FloatArray
    ) -> None:
        self.iteration_count = 0
        alpha = step_sizes[DEGREE // 2]
        self._basis = diagonalize_nodes(difference_matrix, alpha / step_sizes)
        self._solvers = [recursion.make_solver(shift, alpha) for shift in self._basis.shifts]

    def solve_system(self, residual: FloatArray, _error_scale: FloatArray) -> FloatArray:
        """Return the (nodes, unknowns) corrections for residuals of that shape."""
        self.iteration_count += 1
        components = self._basis.to_eigenbasis @ residual
        solutions = [solve(row) for solve, row in zip(self._solvers, components, strict=True)]
        return np.asarray((self._basis.from_eigenbasis @ solutions).real, np.float64)
