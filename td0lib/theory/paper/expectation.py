"""Sections 3 and 4 of the paper: the bound on the mean-square error, and its constants."""

from dataclasses import dataclass
from types import SimpleNamespace

import mpmath as mp
import numpy as np
from numpy.typing import ArrayLike
from sympy import Max, ceiling, exp

from td0lib.array_types import FloatArray, IntArray, Matrix
from td0lib.errors import ProblemError
from td0lib.model.assumptions import check_positive_definite
from td0lib.model.limits import check_size_limit
from td0lib.model.markov import END
from td0lib.model.matrices import build_sparse_matrix, scale_rows
from td0lib.model.problem import Problem
from td0lib.model.validation import parse_float, to_dense
from td0lib.theory.formula import Formula, MpValues, make_symbol, t
from td0lib.theory.symbols import k, lam, n, sigma

# Later digits are rounding error, which must not raise a ceiling on a problem with round numbers.
SIGNIFICANT_DIGITS = 14
MAX_FACTOR_ENTRIES = 10**7  # steps times features squared: 80 MB
MAX_DENSE_ENTRIES = 4096  # outcomes times states, below which sparse products are slower
MIN_FACTOR = 1e-300  # keeps the logarithm of a zero factor finite
MAX_LOG_CONSTANT = 1e300  # the logarithm of a constant must fit in a float

a = make_symbol("a")  # the least eigenvalue of A + A'
L = make_symbol("L")  # the largest eigenvalue of A'A + K_s I
K_s = make_symbol("K_s", nonnegative=True)
w_0 = make_symbol("w_0", nonnegative=True)  # E |theta_0 - theta*|^2
step = make_symbol("step", r"\alpha")
mu = make_symbol("mu", r"\mu", finite=True)
m = make_symbol("m", integer=True, nonnegative=True)
i0 = make_symbol("i0", "i_0", integer=True, nonnegative=True)
K_p = make_symbol("K_p")
K_b = make_symbol("K_b")
K_1 = make_symbol("K_1", nonnegative=True)
K_2 = make_symbol("K_2", nonnegative=True)
S_n = make_symbol("S_n")  # the sum of noise_term over k = 0, ..., n

# Lemma 4.1. The paper maximises over windows of 0, ..., m. The maximum is attained by the longest
# window, or else by the last step alone.
weyl_factor = Formula(r"\bar\lambda(\alpha)", 1 - step * a + step**2 * L, "(5)")
growth = Formula(r"\mu", L - a, "Lemma 4.1")
burn_in = Formula("m", ceiling((L / (a - lam)) ** (1 / sigma)), "Theorem 3.1")
K_p_printed = Formula(
    "K_p", exp(Max((mu + lam) * t(m + 1), (mu + lam) * (m + 1) ** -sigma)), "Lemma 4.1"
)
K_p_repaired = Formula("K_p^+", Max(1, K_p), "Lemma 4.1, repaired")
lemma_4_1 = Formula("B_{k,n}", K_p * exp(-lam * (t(n + 1) - t(k))), "Lemma 4.1")

# Theorems 4.2 and 4.3 bound the error after n + 1 updates; Theorem 3.1 bounds it after n.
noise_term = Formula("s_{k,n}", exp(-lam * (t(n + 1) - t(k + 1))) * step**2, "(8)")
theorem_4_2 = Formula("U_{n+1}", K_p * exp(-lam * t(n + 1)) * w_0 + K_s * K_p * S_n, "Theorem 4.2")

riemann_bound = Formula("C", 2 * exp(lam / 2) / lam, "(9)")
turning_point = Formula("i_0", ceiling((2 * sigma / lam) ** (1 / (1 - sigma))), "Theorem 4.3")
K_b_printed = Formula("K_b", exp(lam / 2 * t(i0 + 1)), "Theorem 4.3")
K_b_repaired = Formula("K_b^-", exp(lam / 2), "Theorem 4.3, repaired")
_decay = exp(-lam / 2 * (n + 2) ** (1 - sigma))
theorem_4_3 = Formula(
    "W_{n+1}",
    (K_p * exp(lam) * w_0 * _decay + 2 * K_s * K_p * K_b * exp(lam) / lam) * _decay
    + 2 * K_s * K_p * exp(lam / 2) / lam * (n + 1) ** -sigma,
    "Theorem 4.3",
)

K_1_printed = Formula("K_1", K_p * exp(lam) * w_0 + 2 * K_s * K_p * K_b * exp(lam) / lam, "(11)")
K_2_printed = Formula("K_2", 2 * K_s * K_p * exp(lam / 2) / lam, "(12)")
theorem_3_1 = Formula(
    "B_n", K_1 * exp(-lam / 2 * n ** (1 - sigma)) + K_2 * n**-sigma, "Theorem 3.1"
)

# Upper bounds on ln K_b.
log_K_b_cap_printed = Formula(
    "c", lam / 2 * ((i0 + 1) ** (1 / sigma) + sigma) / (1 - sigma) + 1, "after (12)"
)
log_K_b_cap_repaired = Formula(
    "c^-", lam / 2 * ((i0 + 1) ** (1 - sigma) - sigma) / (1 - sigma), "after (12), repaired"
)


@dataclass(frozen=True, kw_only=True)
class SpectralConstants:
    """All that Section 4 uses of a problem, on the span of its features.

    Attributes
    ----------
    a : float
        The least eigenvalue of A + A'.
    L : float
        The largest eigenvalue of A'A + K_s I.
    K_s : float
        The least constant for which assumption A1 holds.
    w_0 : float
        The squared distance from theta_0 to theta*.
    """

    a: float
    L: float
    K_s: float
    w_0: float


@dataclass(frozen=True, kw_only=True)
class ProductConstants(SpectralConstants):
    """The constants of Lemma 4.1 as printed, for the steps (n + 1)^-sigma.

    Attributes
    ----------
    sigma, lam : float
        The step exponent and the rate lambda.
    m : int
        The burn-in, as Theorem 3.1 chooses it.
    mu, K_p : mpmath.mpf
        As the paper defines them. K_p can overflow a float.
    """

    sigma: float
    lam: float
    m: int
    mu: mp.mpf
    K_p: mp.mpf


@dataclass(frozen=True, kw_only=True)
class ExpectationConstants(ProductConstants):
    """The constants of Theorem 3.1 as printed.

    Attributes
    ----------
    i0 : int
        The turning point of Theorem 4.3.
    K_b, K_1, K_2 : mpmath.mpf
        As the paper defines them. They can overflow a float.
    """

    i0: int
    K_b: mp.mpf
    K_1: mp.mpf
    K_2: mp.mpf


def compute_noise_form(problem: Problem) -> FloatArray:
    """Return Q such that the noise M of (3) has E |M|^2 = z'Qz, where z = (theta - theta*, 1).

    Q has shape (r + 1, r + 1), in the coordinates of `problem.span`. Its largest eigenvalue is the
    least valid K_s.

    Parameters
    ----------
    problem : Problem
        The problem, whose features have rank r.
    """
    Phi = problem.Phi
    span = problem.span
    D = _build_difference_matrix(problem)  # psi = D Phi, which is never formed
    weights = problem.prob * (Phi * Phi).sum(axis=1)[problem.state]

    psi_moment = to_dense(Phi.T @ (D.T @ scale_rows(D, weights) @ Phi))
    A = problem.A_on_span
    quadratic = span.T @ psi_moment @ span - A.T @ A
    linear = -(Phi.T @ (D.T @ (weights * problem.td_error))) @ span
    constant = weights @ problem.td_error**2
    return np.block([[quadratic, linear[:, None]], [linear, constant]])


def _build_difference_matrix(problem: Problem) -> Matrix:
    """Return one row per outcome, with 1 at its state and -gamma at its next state, if any."""
    outcome_count = len(problem.prob)
    columns = np.column_stack([problem.state, problem.next_state]).ravel()
    is_state = columns != END
    D = build_sparse_matrix(
        np.tile([1, -problem.gamma], outcome_count)[is_state],
        rows=np.repeat(np.arange(outcome_count), 2)[is_state],
        columns=columns[is_state],
        shape=(outcome_count, len(problem.nu)),
    )
    return D.toarray() if outcome_count * len(problem.nu) <= MAX_DENSE_ENTRIES else D


def compute_spectral_constants(problem: Problem) -> SpectralConstants:
    """Compute a, L, K_s and w_0, on the span of the features.

    Parameters
    ----------
    problem : Problem
        Its `theta0` gives w_0.

    Raises
    ------
    ProblemError
        Unless A is positive definite on the span.
    """
    check_positive_definite(problem)
    A = problem.A_on_span
    least_K_s = max(np.linalg.eigvalsh(compute_noise_form(problem))[-1], 0)
    return SpectralConstants(
        a=_round_significant(np.linalg.eigvalsh(A + A.T)[0]),
        L=_round_significant(np.linalg.norm(A, 2) ** 2 + least_K_s),
        K_s=_round_significant(least_K_s),
        w_0=_round_significant(float(problem.error(problem.theta0) ** 2)),
    )


def _round_significant(value: float) -> float:
    """Round to `SIGNIFICANT_DIGITS` digits."""
    return float(f"{value:.{SIGNIFICANT_DIGITS}g}")


def compute_contraction_factors(problem: Problem, alpha: FloatArray) -> FloatArray:
    """Compute lambda_n of Lemma 4.1, with the least K_s.

    Parameters
    ----------
    problem : Problem
        Its A must be positive definite on the span of the features.
    alpha : (steps,) array
        The step sizes.

    Returns
    -------
    (steps,) array

    Raises
    ------
    ProblemError
        If steps times features squared exceeds `MAX_FACTOR_ENTRIES`, or A is not positive definite.
    """
    A = problem.A_on_span
    entry_count = alpha.size * A.size
    check_size_limit(
        "steps times features squared for the factors of Lemma 4.1", entry_count, MAX_FACTOR_ENTRIES
    )
    mean_updates = np.eye(len(A)) - alpha[:, None, None] * A
    norms = np.linalg.matrix_norm(mean_updates, ord=2)
    return norms**2 + compute_spectral_constants(problem).K_s * alpha**2


@np.errstate(divide="ignore")  # ln 0 stands for an absent term
def solve_recurrence(factor: FloatArray, added: FloatArray, start: float, n: IntArray) -> MpValues:
    """Solve u_{k+1} = factor_k u_k + added_k in logarithms, so that nothing overflows.

    Parameters
    ----------
    factor, added : (steps,) arrays
        The non-negative coefficients.
    start : float
        The non-negative u_0.
    n : (count,) int array
        The indices to return, from 0 to steps.

    Returns
    -------
    (count,) array of mpmath.mpf
    """
    log_factors = np.log(np.maximum(factor, MIN_FACTOR))
    log_products = np.cumulative_sum(log_factors, include_initial=True)
    log_inputs = np.log(np.concatenate([[start], added]))
    log_solution = log_products + np.logaddexp.accumulate(log_inputs - log_products)
    return np.array([mp.exp(value) for value in log_solution[n]])


def compute_product_constants(
    problem: Problem, sigma: float, lam: float | None = None
) -> ProductConstants:
    """Compute the constants of Lemma 4.1 as printed.

    Parameters
    ----------
    problem : Problem
        Its A must be positive definite on the span of the features.
    sigma : float
        The step exponent, in (0, 1].
    lam : float, optional
        The rate lambda, in (0, a). The default is a / 2.

    Raises
    ------
    ProblemError
        If an argument is out of range.
    """
    sigma = parse_float("sigma in Lemma 4.1", sigma, 0, 1, closed="right")
    spectral = compute_spectral_constants(problem)
    if lam is None:
        lam = spectral.a / 2
    lam = parse_float("lambda in Section 4", lam, 0, spectral.a, closed=False)

    values = SimpleNamespace(vars(spectral), sigma=sigma, lam=lam)
    values.mu = growth.evaluate_mpmath(values)
    values.m = int(burn_in.evaluate_mpmath(values))
    values.K_p = K_p_printed.evaluate_mpmath(values)
    return ProductConstants(**vars(values))


def compute_expectation_constants(
    problem: Problem, sigma: float, lam: float | None = None, theta0: ArrayLike | None = None
) -> ExpectationConstants:
    """Compute the constants of Theorem 3.1 as printed.

    Parameters
    ----------
    problem : Problem
        Its A must be positive definite on the span of the features.
    sigma : float
        The step exponent, in (0, 1).
    lam : float, optional
        The rate lambda, in (0, a). The default is a / 2.
    theta0 : (d,) array_like, optional
        The first iterate. The default is that of the problem.

    Returns
    -------
    ExpectationConstants

    Raises
    ------
    ProblemError
        If an argument is out of range, or even the logarithm of a constant overflows.
    """
    sigma = parse_float("sigma in Theorem 3.1", sigma, 0, 1, closed=False)
    product_constants = compute_product_constants(problem.starting_at(theta0), sigma, lam)
    values = SimpleNamespace(vars(product_constants))
    values.i0 = int(turning_point.evaluate_mpmath(values))
    values.K_b = K_b_printed.evaluate_mpmath(values)
    if mp.log(values.K_p * values.K_b) > MAX_LOG_CONSTANT:
        raise ProblemError(
            f"The logarithm of K_p K_b exceeds {MAX_LOG_CONSTANT:g} at sigma = {sigma:.6g} and "
            f"lambda = {values.lam:.6g}: raise sigma, lower lambda or scale the problem down."
        )
    values.K_1 = K_1_printed.evaluate_mpmath(values)
    values.K_2 = K_2_printed.evaluate_mpmath(values)
    return ExpectationConstants(**vars(values))
