"""Lemmas 5.1 to 5.8: bounds on the noise, the iterates and the two errors of Corollary 5.3."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from td0lib.model.assumptions import check_A2, check_positive_definite
from td0lib.model.problem import Problem
from td0lib.model.validation import parse_float
from td0lib.theory import symbols
from td0lib.theory.formula import Formula, make_symbol
from td0lib.theory.paper.overshoot import compute_overshoot
from td0lib.theory.symbols import K_lambda, d, epsilon, gamma, k, lam, n, n_0, norm_A

norm_A_inv = make_symbol("norm_A_inv", r"\lVert A^{-1}\rVert")
norm_b = make_symbol("norm_b", r"\lVert b\rVert", nonnegative=True)
norm_theta_star = make_symbol("norm_theta_star", r"\lVert\theta^*\rVert", nonnegative=True)
norm_e_0 = make_symbol("norm_e_0", r"\lVert\theta_0-\theta^*\rVert", nonnegative=True)
n_prime = make_symbol("n_prime", "{n'}")
R = make_symbol("R", nonnegative=True)
x = make_symbol("x", nonnegative=True)  # the error of the current iterate
Delta = make_symbol("Delta", r"\Delta", nonnegative=True)  # the largest absolute TD error at theta*

# The two sides of (18), which enclose exp(-lambda (t_{n+1} - t_{k+1})).
decay_low = Formula("L(k,n)", ((k + 1) / (n + 1)) ** lam, "(18)")
decay_high = Formula("U(k,n)", ((k + 2) / (n + 2)) ** lam, "(18)")

K_m = Formula(
    "K_m", sp.Max(2 + (1 + gamma) * norm_A_inv * norm_b, 1 + gamma + 4 * norm_A) / 4, "Lemma 5.1"
)
squared_noise = Formula("K_{5.2}", 3 * (1 + gamma + sp.Max(norm_A, norm_b)) ** 2, "Remark 5.2")

R_0 = Formula("R_0", 1 + norm_e_0, "Lemma 5.4")
C_star = Formula("C_*", 1 + norm_theta_star, "Lemma 5.4")
R_wc = Formula(r"R_{\mathrm{wc}}(n)", (n + 1) * symbols.C_star * symbols.R_0, "Lemma 5.4")
worst_noise = Formula(
    r"M_{\mathrm{wc}}(n)",
    symbols.K_m * (1 + symbols.C_star * symbols.R_0) * (n + 1),
    "Corollary 5.5",
)

# Sharper than Lemma 5.4: the most that one update adds to the squared error, and the power of n
# that results.
gain = Formula("g_n(x)", (2 * Delta + gamma * x) ** 2 / (8 * n + 7), "beyond Lemma 5.4")
growth_exponent = Formula(r"\kappa", gamma**2 / 16, "beyond Lemma 5.4")

# The bound on the discretization error from n' on, and the least n_0 and n_c that make it small.
_drift = K_lambda * norm_A * (norm_A + 2 * symbols.K_m) / lam
discretization = Formula("D(n')", 2 * _drift * symbols.R_wc / (n_prime + 1), "Lemma 5.7")
least_n_0 = Formula(r"\underline{n}_0", 6 * _drift, "Lemma 5.7")
least_n_c = Formula(
    r"\underline{n}_c",
    (1 + 6 * _drift * symbols.C_star * symbols.R_0 / sp.Min(epsilon, symbols.R_wc)) * (n_0 + 1),
    "Lemma 5.7",
)

# "Slow" is lambda < 1/2, the only case that A2 allows. "Fast" is lambda > 1/2.
C_m2_slow = Formula("C_{m2}", 6 * symbols.K_m * K_lambda / sp.sqrt(1 - 2 * lam), "Lemma 5.8")
C_m2_fast = Formula(
    "C_{m2}",
    6 * symbols.K_m * K_lambda * 2 ** (lam - sp.S.Half) / sp.sqrt(2 * lam - 1),
    "Lemma 5.8",
)
_size = R**2 / (2 * d**3 * symbols.C_m2**2 * symbols.R_wc**2)
tail_slow = Formula(
    r"T_{\lambda<1/2}",
    2 * d**2 * sp.exp(-((n_prime + 1) ** (1 - 2 * lam)) * (n + 1) ** (2 * lam) * _size),
    "Lemma 5.8",
)
tail_fast = Formula(r"T_{\lambda>1/2}", 2 * d**2 * sp.exp(-(n + 1) * _size), "Lemma 5.8")


@dataclass(frozen=True, kw_only=True)
class NoiseConstants:
    """The constants of Lemmas 5.1 to 5.8, on the span of the features.

    Attributes
    ----------
    d : int
        The rank of the features.
    gamma, lam : float
        The discount factor and the rate lambda.
    min_real_eig : float
        The least real part of an eigenvalue of A, which lambda stays below.
    norm_A, norm_A_inv, norm_b, norm_theta_star, norm_e_0 : float
        The norms of A, its inverse, b, theta* and theta_0 - theta*.
    K_lambda : float
        The least valid constant in (17).
    K_m, C_star, R_0, C_m2 : float
        The constants of Lemmas 5.1, 5.4 and 5.8.
    """

    d: int
    gamma: float
    lam: float
    min_real_eig: float
    norm_A: float
    norm_A_inv: float
    norm_b: float
    norm_theta_star: float
    norm_e_0: float
    K_lambda: float
    K_m: float
    C_star: float
    R_0: float
    C_m2: float


def compute_noise_constants(
    problem: Problem, lam: float | None = None, theta0: ArrayLike | None = None
) -> NoiseConstants:
    """Compute the constants of Lemmas 5.1 to 5.8.

    Parameters
    ----------
    problem : Problem
        It must satisfy A2, with A positive definite on the span of the features.
    lam : float, optional
        The rate lambda, strictly between 0 and the least real part of an eigenvalue of A. The
        default is the midpoint.
    theta0 : (d,) array_like, optional
        The first iterate. The default is that of the problem.

    Returns
    -------
    NoiseConstants

    Raises
    ------
    ProblemError
        If an assumption fails or `lam` is out of range.
    """
    check_A2(problem)
    problem = problem.starting_at(theta0)
    check_positive_definite(problem)
    problem = problem.reduced()
    min_real_eig = problem.min_eigenvalue_real_part
    if lam is None:
        lam = min_real_eig / 2
    lam = parse_float("lambda", lam, 0, min_real_eig, closed=False)

    singular_values = np.linalg.svdvals(problem.A)
    values = SimpleNamespace(
        d=problem.d,
        gamma=problem.gamma,
        lam=lam,
        min_real_eig=min_real_eig,
        norm_A=float(singular_values[0]),
        norm_A_inv=float(1 / singular_values[-1]),
        norm_b=float(np.linalg.norm(problem.b)),
        norm_theta_star=float(np.linalg.norm(problem.theta_star)),
        norm_e_0=float(problem.error(problem.theta0)),
        K_lambda=compute_overshoot(problem.A, lam),
    )
    values.K_m = float(K_m.evaluate_mpmath(values))
    values.C_star = float(C_star.evaluate_mpmath(values))
    values.R_0 = float(R_0.evaluate_mpmath(values))
    values.C_m2 = float(C_m2_slow.evaluate_mpmath(values))
    return NoiseConstants(**vars(values))
