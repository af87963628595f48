"""Later mean-square bounds with explicit constants, as their authors state them.

None is proved here. All three need A2, a positive definite A, and on-policy samples of a chain
that never ends.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigvalsh, solve_continuous_lyapunov

from td0lib.array_types import FloatArray, IntArray
from td0lib.errors import ProblemError
from td0lib.model.assumptions import check_A2, check_positive_definite
from td0lib.model.limits import check_size_limit
from td0lib.model.markov import END
from td0lib.model.problem import Problem
from td0lib.theory.formula import Formula, make_symbol
from td0lib.theory.symbols import gamma

MAX_MIXING_TIME = 10_000  # ends the search on a periodic chain, which never mixes
MAX_ARRAY_SIZE = 10**8  # entries of the arrays that hold a matrix or a state mask per outcome

R_max = make_symbol("R_max", "R")
F_max = make_symbol("F_max", "F")
norm_star = make_symbol("norm_star", r"\lVert\theta^*\rVert")
size = make_symbol("size", "s")
omega_min = make_symbol("omega_min", r"\omega")
averaged = make_symbol("averaged", "N")

# The book proves something about these two only: see "A caution about long features".
noise_size = Formula("s", R_max + (1 + gamma) * F_max**2 * norm_star, "Patil et al., Theorem 1")
tail_noise = Formula(
    r"\mathrm{noise}_N",
    10 * size**2 / ((1 - gamma) ** 2 * omega_min**2 * averaged),
    "Patil et al., Theorem 1",
)


class ConstantStepBound(NamedTuple):
    """The constant step size that a theorem allows, and its bound at each iteration count."""

    step: float
    bound: FloatArray


def compute_lakshminarayanan_bound(problem: Problem, n: IntArray) -> ConstantStepBound:
    """Evaluate Theorem 1 of Lakshminarayanan and Szepesvari with U = I, at the step of Theorem 5.

    It bounds the error of the average of theta_0 to theta_n under iid samples, at each count in
    `n`.

    Parameters
    ----------
    problem : Problem
        The problem, started at its `theta0`.
    n : ndarray of int
        The iteration counts.

    Returns
    -------
    ConstantStepBound
        The step size, and a bound on the mean squared error that is shaped like `n`.

    Raises
    ------
    ProblemError
        If `problem` is outside this module's assumptions, or exceeds `MAX_ARRAY_SIZE`.
    """
    problem = _check_assumptions(problem)
    step = 1.0
    A = problem.A
    A_samples = problem.phi[:, :, None] * problem.psi[:, None]
    b_samples = problem.reward[:, None] * problem.phi
    rho_s = eigvalsh(A + A.T - step * np.tensordot(problem.prob, A_samples.mT @ A_samples, 1))[0]
    rho_d = eigvalsh(A + A.T - step * A.T @ A)[0]
    A_variance = problem.prob @ np.linalg.matrix_norm(A_samples - A, ord=2) ** 2
    b_variance = problem.prob @ ((b_samples - problem.b) ** 2).sum(axis=1)

    nu = (1 + 4 / (step * rho_d)) * 2 / (step * rho_s)
    v_squared = 2 * step**2 * (A_variance * problem.theta_star @ problem.theta_star + b_variance)
    bias = problem.error(problem.theta0) ** 2 / (n + 1.0) ** 2
    return ConstantStepBound(step, nu * (bias + v_squared / (n + 1)))


def compute_patil_step(problem: Problem) -> float:
    """Return the largest step size that Theorem 1 of Patil et al. allows.

    Parameters
    ----------
    problem : Problem
        Only its `gamma` and `feature_bound` are read, and no assumption is checked.
    """
    return (1 - problem.gamma) / ((1 + problem.gamma) * problem.feature_bound) ** 2


def compute_patil_bound(problem: Problem, n: IntArray) -> ConstantStepBound:
    """Evaluate Theorem 1 of Patil et al. at its largest step.

    It bounds the error of the average of the iterates after step n // 2 under iid samples, at each
    count in `n`.

    Parameters
    ----------
    problem : Problem
        The problem, started at its `theta0`.
    n : ndarray of int
        The iteration counts, at least 1.

    Returns
    -------
    ConstantStepBound
        The step size, and a bound on the mean squared error that is shaped like `n`.

    Raises
    ------
    ProblemError
        If `problem` is outside this module's assumptions, or exceeds `MAX_ARRAY_SIZE`.
    """
    problem = _check_assumptions(problem)
    step = compute_patil_step(problem)
    discarded_count = n // 2
    averaged_count = n - discarded_count
    omega = eigvalsh(problem.phi.T * problem.prob @ problem.phi)[0]
    rate = (1 - problem.gamma) * omega

    decay = np.exp(-discarded_count * step * rate)
    bias = 10 * decay * (problem.error(problem.theta0) / (step * rate * averaged_count)) ** 2
    s = noise_size.evaluate_float64(
        R_max=problem.reward_bound,
        F_max=problem.feature_bound,
        gamma=problem.gamma,
        norm_star=np.linalg.norm(problem.theta_star),
    )
    variance = tail_noise.evaluate_float64(
        size=s, gamma=problem.gamma, omega_min=omega, averaged=averaged_count
    )
    return ConstantStepBound(step, bias + variance)


def compute_srikant_bound(problem: Problem, n: IntArray) -> ConstantStepBound:
    """Evaluate Theorem 7 of Srikant and Ying, whose numerical constants these are.

    It bounds the error of the last iterate along one Markov trajectory, at each count in `n`, and
    is infinite before the mixing time tau.

    Parameters
    ----------
    problem : Problem
        The problem, started at its `theta0`.
    n : ndarray of int
        The iteration counts.

    Returns
    -------
    ConstantStepBound
        The step size, and a bound on the mean squared error that is shaped like `n`.

    Raises
    ------
    ProblemError
        If `problem` is outside this module's assumptions, exceeds `MAX_ARRAY_SIZE`, or does not mix
        within `MAX_MIXING_TIME` steps.
    """
    problem = _check_assumptions(problem)
    spectrum = eigvalsh(solve_continuous_lyapunov(problem.A.T, np.eye(problem.d)))
    gamma_min = spectrum[0]
    gamma_max = spectrum[-1]
    b_max = np.linalg.norm(problem.xi, axis=1).max()
    kappa_1 = 62 * gamma_max * (1 + b_max)
    kappa_2 = 55 * gamma_max * (1 + b_max) ** 3

    allowed_steps = 0.05 / (kappa_1 * np.arange(1, MAX_MIXING_TIME) + gamma_max)
    tau = _find_mixing_time(problem, allowed_steps)
    step = allowed_steps[tau - 1]
    decay = np.exp((n - tau) * np.log1p(-0.9 * step / gamma_max))
    initial_term = (1.5 * problem.error(problem.theta0) + 0.5 * b_max) ** 2
    stationary_term = 2 * (kappa_2 + gamma_max * b_max**2) * step * tau / 0.9
    bound = gamma_max / gamma_min * (decay * initial_term + stationary_term)
    return ConstantStepBound(step, np.where(n >= tau, bound, np.inf))


def _check_assumptions(problem: Problem) -> Problem:
    """Return the problem on the span of its features, if all three theorems cover it."""
    check_A2(problem)
    check_positive_definite(problem)
    if not problem.on_policy or END in problem.next_state:
        raise ProblemError("The later bounds assume on-policy samples of a chain that never ends.")
    problem = problem.reduced()
    array_size = len(problem.prob) * max(problem.d**2, len(problem.nu))
    check_size_limit("array entries for the later bounds", array_size, MAX_ARRAY_SIZE)
    return problem


def _find_mixing_time(problem: Problem, tolerances: FloatArray) -> int:
    """Return the first tau at which the bias of sample tau is within tolerances[tau - 1]."""
    states = np.unique(problem.state)
    outcome_probabilities = problem.prob / problem.nu[problem.state]
    conditional = np.where(problem.state == states[:, None], outcome_probabilities, 0)
    P = conditional @ (problem.next_state[:, None] == states)
    # Row s holds E[A_tau - A] and E[xi_tau], given that the first sample starts in s. The largest
    # row can only decrease, so the tolerance also holds at all later times.
    A_bias = np.einsum("sk,ki,kj->sij", conditional, problem.phi, problem.psi) - problem.A
    noise_bias = conditional @ problem.xi
    for tau, tolerance in enumerate(tolerances, start=1):
        max_A_bias = np.linalg.matrix_norm(A_bias, ord=2).max()
        max_noise_bias = np.linalg.norm(noise_bias, axis=1).max()
        if max(max_A_bias, max_noise_bias) <= tolerance:
            return tau
        A_bias = np.tensordot(P, A_bias, 1)
        noise_bias = P @ noise_bias
    raise ProblemError(
        f"The bound assumes a chain that mixes, but its mixing time is over {MAX_MIXING_TIME}."
    )
