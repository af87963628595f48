"""The limiting ODE (13), and a path as its solution plus two errors (Corollary 5.3)."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import expm

from td0lib.array_types import FloatArray
from td0lib.model.limits import check_size_limit
from td0lib.model.problem import Problem
from td0lib.truth.paths import HARMONIC_SCHEDULE, MAX_PATH_ENTRIES, Paths, compute_martingale_noise


class ErrorDecomposition(NamedTuple):
    """Three arrays of shape (runs, length + 1, d), which add up to theta - theta*.

    Attributes
    ----------
    ode : ndarray
        The error of the ODE's solution from the paths' first iterate.
    discretization : ndarray
        The error from holding the iterate fixed during each step.
    martingale : ndarray
        The error from the noise.
    """

    ode: FloatArray
    discretization: FloatArray
    martingale: FloatArray


class StepIntegrals(NamedTuple):
    """Three arrays of shape (steps, d, d), with one matrix for each step size alpha.

    Attributes
    ----------
    transition : ndarray
        exp(-A alpha).
    constant_response : ndarray
        The integral of exp(-A (alpha - s)) over 0 < s < alpha.
    ramp_response : ndarray
        The same integral with the weight s / alpha.
    """

    transition: FloatArray
    constant_response: FloatArray
    ramp_response: FloatArray


def solve_ode(problem: Problem, elapsed: FloatArray, start: FloatArray) -> FloatArray:
    """Evaluate the solution (15) of the limiting ODE.

    Parameters
    ----------
    problem : Problem
        The features and the distribution of the samples.
    elapsed : ndarray of shape (times,)
        Times since the start.
    start : ndarray of shape (d,)
        The solution at time 0.

    Returns
    -------
    ndarray of shape (times, d)
    """
    transitions = expm(-np.multiply.outer(elapsed, problem.A))
    return problem.theta_star + transitions @ (start - problem.theta_star)


def compute_step_integrals(A: FloatArray, step_sizes: FloatArray) -> StepIntegrals:
    """Integrate the ODE's matrix exponential over each step, by Van Loan's method.

    The integrals are the top blocks of one larger exponential, so `A` may be singular.

    Parameters
    ----------
    A : ndarray of shape (d, d)
        The matrix of the ODE.
    step_sizes : ndarray of shape (steps,)
        The length of each step in the time of the ODE.

    Returns
    -------
    StepIntegrals

    Raises
    ------
    ProblemError
        If the (3d, 3d) block matrices would hold more than `MAX_PATH_ENTRIES` numbers.
    """
    d = len(A)
    check_size_limit(
        "steps times features squared", len(step_sizes) * d**2, MAX_PATH_ENTRIES // 3**2
    )
    alpha = step_sizes[:, None, None]
    block_matrices = np.tile(np.eye(3 * d, k=d), (len(step_sizes), 1, 1))
    block_matrices[:, :d, :d] = -alpha * A
    top_rows = expm(block_matrices)[:, :d]
    transition, constant_mean, ramp_mean = np.split(top_rows, 3, axis=2)
    return StepIntegrals(transition, alpha * constant_mean, alpha * ramp_mean)


def decompose_error(problem: Problem, paths: Paths) -> ErrorDecomposition:
    """Decompose the error along paths, by variation of constants.

    Each term is computed from its own definition, so their sum is a check on all three.

    Parameters
    ----------
    problem : Problem
        The features and the distribution of the samples.
    paths : Paths
        Paths of that problem.

    Returns
    -------
    ErrorDecomposition
        Entry [r, i] of each term is for run r, from its first iterate to iterate ``paths.n[i]``.

    Raises
    ------
    ProblemError
        If the paths are too long for `compute_step_integrals`.
    """
    integrals = compute_step_integrals(problem.A, HARMONIC_SCHEDULE(paths.n[:-1]))
    theta = paths.theta.swapaxes(0, 1)
    noise = compute_martingale_noise(problem, theta[:-1], paths.outcomes.T)

    # Fill in what each step adds to each term, then propagate all three by the ODE.
    terms = np.zeros((3, *theta.shape))
    ode, discretization, martingale = terms
    ode[0] = theta[0] - problem.theta_star
    discretization[1:] = np.diff(theta, axis=0) @ problem.A.T @ integrals.ramp_response.mT
    martingale[1:] = noise @ integrals.constant_response.mT
    for i, transition in enumerate(integrals.transition):
        terms[:, i + 1] += terms[:, i] @ transition.T
    return ErrorDecomposition(*terms.swapaxes(1, 2))
