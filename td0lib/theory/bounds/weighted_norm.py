"""The constants of one update in a norm |x|^2 = x'Px fitted to A.

P >= G, the matrix of the metric, so |x| is at least the error that is measured. The notation is
that of notebooks/scalar_envelope.py.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from td0lib.array_types import FloatArray
from td0lib.model.metric import Metric
from td0lib.model.problem import Problem
from td0lib.theory.bounds.outcome_sums import OutcomeSums, build_outcome_sums
from td0lib.theory.bounds.rounding import (
    RoundingErrors,
    bound_rounding_errors,
    make_definiteness_error,
)

# A norm is fitted to each of these fractions of the least real part of an eigenvalue of A. Larger
# ones contract faster, at the cost of a worse conditioned P.
RATE_FRACTIONS = np.array([0.5, 0.8, 0.95, 0.99])
# The same for corrections of the value metric. Small ones stay closest to that metric.
CORRECTION_FRACTIONS = np.array([0.03, 0.2, 0.5, 0.9])
# The condition number of P times that of A + A'. Beyond it, rounding could dominate the drift.
MAX_JOINT_CONDITION = 1e10
# The slope is nearly linear up to the step 1 / kappa. Larger steps can span many decades.
LINEAR_NODE_COUNT = 5
GEOMETRIC_NODE_COUNT = 12


@dataclass(frozen=True)
class SlopeTable:
    """The least s with E |x - alpha Hx|^2 <= (1 + alpha s) |x|^2, at a few step sizes alpha."""

    step_sizes: FloatArray
    slopes: FloatArray

    def bound_slope(self, alpha: FloatArray | float) -> FloatArray:
        """Bound s at each step size. It is convex and increasing, so its chords lie above it.

        Parameters
        ----------
        alpha : array or float
            Step sizes. The bound holds only within the range of `step_sizes`.
        """
        return np.asarray(np.interp(alpha, self.step_sizes, self.slopes))


@dataclass(frozen=True, kw_only=True)
class WeightedNormConstants:
    """Constants that hold for every x, with H = phi psi' and Q(x) = 2 <x, Ax> in this norm.

    Attributes
    ----------
    root : (d, d) array
        |x| = ||root x||.
    drift, square : (d, d) arrays
        The matrices of Q(x) and of E |Hx|^2, in the coordinates root x.
    a, kappa, nu : float
        Q(x) >= a |x|^2, E |Hx|^2 <= kappa Q(x) and E <x, xi>^2 <= nu Q(x).
    tau : float
        E |xi|^2.
    g_0, g_1, g_2 : float
        In every outcome, |xi| <= g_0, |Hx| <= g_1 |x| and -<x, Hx> <= g_2 |x|^2.
    norm_A : float
        A bound on the operator norm of A.
    e_0, distance : float
        |theta_0 - theta*| and ||theta_0 - theta*||.
    D : float
        The largest absolute TD error at theta*.
    """

    root: FloatArray
    drift: FloatArray
    square: FloatArray
    a: float
    kappa: float
    nu: float
    tau: float
    g_0: float
    g_1: float
    g_2: float
    norm_A: float
    e_0: float
    distance: float
    D: float

    def tabulate_slopes(self, max_step: float) -> SlopeTable:
        """Tabulate the slope for step sizes from 0 to at least `max_step`.

        Parameters
        ----------
        max_step : float
            The largest step size to cover. Nodes are evenly spaced up to 1 / kappa, and
            geometrically after it.
        """
        step_sizes = np.linspace(0, 1 / self.kappa, LINEAR_NODE_COUNT)
        if max_step > step_sizes[-1]:
            large_steps = np.geomspace(step_sizes[-1], max_step, GEOMETRIC_NODE_COUNT + 1)
            step_sizes = np.concatenate([step_sizes, large_steps[1:]])
        slopes = [linalg.eigvalsh(alpha * self.square - self.drift)[-1] for alpha in step_sizes]
        return SlopeTable(step_sizes, np.array(slopes))


def fit_norm(A: FloatArray, lam: float) -> FloatArray:
    """Solve the Lyapunov equation PA + A'P = 2 lam P + A + A'.

    Parameters
    ----------
    A : (d, d) array
        With A + A' positive definite.
    lam : float
        A positive rate below the real part of every eigenvalue of `A`.

    Returns
    -------
    (d, d) array
        P >= I, in whose norm Q(x) >= 2 lam |x|^2.
    """
    P = linalg.solve_continuous_lyapunov(A.T - lam * np.eye(len(A)), A + A.T)
    return (P + P.T) / 2


def correct_norm(A: FloatArray, G: FloatArray, lam: float) -> FloatArray:
    """Enlarge the norm of `G`, along the directions in which it contracts more slowly than `lam`.

    Parameters
    ----------
    A : (d, d) array
        The mean update matrix.
    G : (d, d) array
        A positive definite matrix. GA + A'G may be indefinite.
    lam : float
        A positive rate below the real part of every eigenvalue of `A`.

    Returns
    -------
    (d, d) array
        P >= G, in whose norm Q(x) >= 2 lam |x|^2. P - G solves the Lyapunov equation of
        A - lam I whose right side is the positive part of 2 lam G - GA - A'G.
    """
    deficits, directions = linalg.eigh(2 * lam * G - G @ A - A.T @ G, G)
    covectors = G @ directions
    deficit = (covectors * np.maximum(deficits, 0)) @ covectors.T
    correction = linalg.solve_continuous_lyapunov(A.T - lam * np.eye(len(A)), deficit)
    return G + (correction + correction.T) / 2


def compute_candidate_norms(
    problem: Problem, metric: Metric = "parameter"
) -> list[WeightedNormConstants]:
    """Compute the constants in the Euclidean norm, then in each fitted norm that contracts faster.

    For the value metric, each is scaled to bound that metric, and Lyapunov corrections of the
    metric itself follow.

    Parameters
    ----------
    problem : Problem
        With features of full rank and a positive definite A.
    metric : {"parameter", "value"}, default "parameter"
        The error that each norm must bound.

    Returns
    -------
    list of WeightedNormConstants
        A norm is omitted if rounding could dominate its drift.

    Raises
    ------
    ProblemError
        If every norm is omitted.
    """
    max_entry = abs(problem.A).max()
    A = problem.A / max_entry
    spectrum = linalg.eigvalsh(A + A.T)
    max_condition = MAX_JOINT_CONDITION * spectrum[0] / spectrum[-1]
    max_rate = problem.min_eigenvalue_real_part / max_entry
    rates = max_rate * RATE_FRACTIONS
    fitted = [fit_norm(A, lam) for lam in rates if 2 * lam > spectrum[0]]
    matrices = [np.eye(problem.d), *(P for P in fitted if linalg.norm(P, 2) < max_condition)]
    sums = build_outcome_sums(problem)
    G = sums.bound_metric_matrix(metric)
    if metric == "value":
        matrices += _correct_metric(A, G, max_rate * CORRECTION_FRACTIONS)

    rounding = bound_rounding_errors(sums)
    roots = [_factor_norm(P, G if metric == "value" else None) for P in matrices]
    measured = [_measure_constants(sums, root, rounding) for root in roots]
    candidates = [constants for constants in measured if constants is not None]
    if not candidates:
        raise make_definiteness_error(sums)
    return candidates


def _correct_metric(A: FloatArray, G: FloatArray, rates: FloatArray) -> list[FloatArray]:
    """Return the distinct corrections of `G` that are well enough conditioned to measure."""
    if np.linalg.cond(G) > MAX_JOINT_CONDITION:
        return []
    own_rate = linalg.eigvalsh(G @ A + A.T @ G, 2 * G)[0]
    corrected = [correct_norm(A, G, lam) for lam in rates if lam > own_rate]
    return [P for P in (G, *corrected) if np.linalg.cond(P) <= MAX_JOINT_CONDITION]


def _factor_norm(P: FloatArray, G: FloatArray | None) -> FloatArray:
    """Return a root, with orthogonal rows, of the least multiple of `P` above `G` or else I."""
    eigenvalues, axes = linalg.eigh(P)
    stretch = np.sqrt(eigenvalues / eigenvalues[0])
    if G is not None:
        inverse_root = axes / stretch
        stretch *= np.sqrt(linalg.eigvalsh(inverse_root.T @ G @ inverse_root)[-1])
    return (axes * stretch).T


def _measure_constants(
    sums: OutcomeSums, root: FloatArray, rounding: RoundingErrors
) -> WeightedNormConstants | None:
    """Measure the constants in the norm of `root`, each moved to its safe side by `rounding`."""
    problem = sums.problem
    stretch = np.linalg.norm(root, axis=1)
    inverse_root = root.T / stretch**2

    A = root @ problem.A @ inverse_root
    A_tolerance = rounding.A * stretch[-1] / stretch[0]
    drift = A + A.T - 2 * A_tolerance * np.eye(problem.d)
    a = linalg.eigvalsh(drift)[0]
    if a <= A_tolerance:
        return None

    state_norms = sums.compute_feature_norms(root.T)
    phi_norms = state_norms[sums.source]
    H_norms = phi_norms * sums.bound_psi_norms(inverse_root)
    # The least eigenvalue of the symmetric part of phi psi' is (phi' psi - |phi| |psi|) / 2.
    max_expansion = (H_norms - sums.bound_inner_products()).max() / 2
    square = sums.bound_psi_moment(state_norms**2, inverse_root)[1:, 1:]
    td_errors = abs(problem.td_error) + rounding.td_error
    noise = sums.bound_phi_moment(sums.sum_by_state(td_errors**2), root.T)
    initial_error = problem.theta0 - problem.theta_star
    theta_tolerance = float(linalg.norm(rounding.theta_star))
    return WeightedNormConstants(
        root=root,
        drift=drift,
        square=square,
        a=a,
        kappa=linalg.eigvalsh(square, drift)[-1],
        nu=linalg.eigvalsh(noise, drift)[-1],
        tau=np.trace(noise),
        g_0=(phi_norms * td_errors).max(),
        g_1=H_norms.max(),
        g_2=max(max_expansion, 0),
        norm_A=linalg.norm(A, 2) + A_tolerance,
        e_0=linalg.norm(root @ initial_error) + stretch[-1] * theta_tolerance,
        distance=linalg.norm(initial_error) + theta_tolerance,
        D=td_errors.max(),
    )
