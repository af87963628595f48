"""Lemmas 5.9 and B.1, and the sample size of Theorem 3.5 that (38) to (41) build from them.

As in `section_5`, "slow" is lambda < 1/2, the only case that A2 allows, and "fast" is lambda > 1/2.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from types import SimpleNamespace

import mpmath as mp
import sympy as sp
from numpy.typing import ArrayLike

from td0lib.errors import ProblemError
from td0lib.model.problem import Problem
from td0lib.model.validation import parse_float
from td0lib.theory.formula import DIGITS, Constants, Formula, make_symbol
from td0lib.theory.paper import section_5
from td0lib.theory.paper.section_5 import NoiseConstants, compute_noise_constants
from td0lib.theory.symbols import C_m2, K_lambda, R_wc, d, delta, epsilon, lam, n_0, n_1, n_c

i = make_symbol("i", integer=True, nonnegative=True)
m = make_symbol("m")
ell = make_symbol("ell", r"\ell")
L = make_symbol("L")  # ln(1/delta)

# The arguments of the maxima in (38) and (40). Each stands for the formula of the same name.
least_n_0_symbol = make_symbol("least_n_0", r"\underline{n}_0")
power_n_0_symbol = make_symbol("power_n_0", r"n_\lambda")
noise_n_0_symbol = make_symbol("noise_n_0", r"n_{\mathrm{mid}}")
drift_n_c_symbol = make_symbol("drift_n_c", r"n_{\mathrm{disc}}")
noise_n_c_symbol = make_symbol("noise_n_c", r"n_{\mathrm{after}}")

# Recurring subexpressions.
_C = d**3 * C_m2**2
_p = 1 / (2 * lam)
_q = (1 - 2 * lam) / (2 * lam)
_u = R_wc / epsilon

ball_radius = Formula("r_G", 2 * R_wc, "(19)")
target_radius = Formula(r"r_\epsilon", sp.Min(epsilon, 2 * R_wc), "(20)")

# The sum of exp(-ell (n + 1)^(2 lambda)) over n >= m, which both lemmas need.
group_size = Formula("c_i", _p * (i + 1) ** _q, "(31)")
peak = Formula("P", (2 * _q / ell) ** _q * sp.exp(ell / 2 - _q), "(32)")
tail_sum = Formula(
    r"\bar S(\ell,m)", (ell * lam) ** -_p * sp.exp(-ell * m ** (2 * lam) / 8), "Lemma B.1"
)

power_n_0 = Formula(r"n_\lambda", 2 ** (1 / lam), "Lemma 5.9")
ell_mid = Formula(r"\ell_{n_0}", (n_0 + 1) ** (1 - 2 * lam) / (8 * _C), "Lemma 5.9")
mid_fast = Formula(r"P_{\mathrm{mid}}", 16 * d**2 * _C * sp.exp(-n_0 / (8 * _C)), "Lemma 5.9")
_mid = 2 * d**2 * (8 * _C / lam) ** _p * sp.exp(-n_0 / (64 * _C))
mid_slow = Formula(r"P_{\mathrm{mid}}", _mid / (n_0 + 1) ** _q, "(35)")
mid_slow_printed = Formula(
    r"P_{\mathrm{printed}}", _mid / (n_0 + 1) ** ((1 - 2 * lam) / 2), "Lemma 5.9"
)

drift_n_c = Formula(
    r"n_{\mathrm{disc}}", (1 + least_n_0_symbol / sp.Min(epsilon, R_wc)) * R_wc, "Lemma B.1"
)
N_1 = Formula("N_1", (n_c + 1) * (6 * K_lambda * _u) ** (1 / lam) - n_0, "(41)")
ell_after = Formula("k_{n_c}", (n_c + 1) ** (1 - 2 * lam) / (18 * _C * _u**2), "Lemma B.1")
_fast = (6 * K_lambda) ** (1 / lam) / (18 * _C) * (epsilon / R_wc) ** (2 - 1 / lam)
after_fast = Formula(
    r"P_{\mathrm{after}}", 36 * d**2 * _C * _u**2 * sp.exp(-_fast * (n_c + 1)), "Lemma B.1"
)
after_slow = Formula(
    r"P_{\mathrm{after}}",
    2 * d**2 * (18 * _C * _u**2 / lam) ** _p * sp.exp(-(K_lambda**2) * (n_c + 1) / (4 * _C)),
    "Lemma B.1",
)

noise_n_0_fast = Formula(r"n_{\mathrm{mid}}", 8 * _C * sp.log(32 * d**2 * _C / delta), "(38)")
noise_n_0_slow = Formula(
    r"n_{\mathrm{mid}}", 64 * _C * _p * sp.log(32 * d**2 * _C / (delta * lam)), "(40)"
)
noise_n_c_fast = Formula(
    r"n_{\mathrm{after}}", sp.log(72 * d**2 * _C * _u**2 / delta) / _fast, "(38)"
)
noise_n_c_slow = Formula(
    r"n_{\mathrm{after}}",
    4 * _C * _p / K_lambda**2 * sp.log(72 * d**2 * _C * _u**2 / (delta * lam)),
    "(40)",
)
N_0 = Formula("N_0", sp.Max(least_n_0_symbol, power_n_0_symbol, noise_n_0_symbol), "(38), (40)")
N_c = Formula("N_c", sp.Max(drift_n_c_symbol, noise_n_c_symbol), "(38), (40)")
# The paper takes N = N_1, but its event starts after n_0 + n_1.
N = Formula("N", n_0 + n_1 + 1, "Theorem 3.5, repaired")

order = Formula(r"\mathcal N", sp.Max((L / epsilon) ** (1 + 1 / lam), L**3 / epsilon**2), "(39)")
rate = Formula("r", sp.Min(sp.S.Half, lam / (lam + 1)), "Theorem 3.6")


@dataclass(frozen=True, kw_only=True)
class ConcentrationConstants(NoiseConstants):
    """The constants of Theorem 3.5. The counts are mpmath numbers, as they can overflow a float.

    Attributes
    ----------
    epsilon, delta : float or mpmath.mpf
        The radius and the failure probability.
    least_n_0, power_n_0, noise_n_0, N_0 : mpmath.mpf
        The arguments of the maximum in (40), and that maximum.
    drift_n_c, noise_n_c, N_c : mpmath.mpf
        The same for the display after (40).
    N_1 : mpmath.mpf
        The value of (41).
    n_0, n_c, n_1 : mpmath.mpf
        The chosen counts: N_0, N_c and N_1, rounded up by `compute_integer_sample_counts`.
    R_wc : mpmath.mpf
        The worst-case radius at n_0.
    N : mpmath.mpf
        The repaired sample size, always from integer counts.
    """

    epsilon: float | mp.mpf
    delta: float
    least_n_0: mp.mpf
    power_n_0: mp.mpf
    noise_n_0: mp.mpf
    N_0: mp.mpf
    drift_n_c: mp.mpf
    noise_n_c: mp.mpf
    N_c: mp.mpf
    N_1: mp.mpf
    n_0: mp.mpf
    n_c: mp.mpf
    n_1: mp.mpf
    R_wc: mp.mpf
    N: mp.mpf


def compute_concentration_constants(
    problem: Problem,
    lam: float | None = None,
    epsilon: float = 0.1,
    delta: float = 0.05,
    theta0: ArrayLike | None = None,
) -> ConcentrationConstants:
    """Compute the constants of Theorem 3.5 as printed, with nothing rounded.

    Parameters
    ----------
    problem, lam, theta0
        As in `compute_noise_constants`.
    epsilon : float
        The radius, above 0.
    delta : float
        The failure probability, in (0, 1).

    Returns
    -------
    ConcentrationConstants

    Raises
    ------
    ProblemError
        If an assumption fails, an argument is out of range, or the printed N_1 is not positive.
    """
    epsilon = parse_float("epsilon", epsilon, 0, closed=False)
    delta = parse_float("delta", delta, 0, 1, closed=False)
    constants = compute_noise_constants(problem, lam, theta0)
    values = _compute_first_phase(constants, delta, round_count=mp.mpmathify)
    values = _compute_second_phase(values, epsilon, round_count=mp.mpmathify)
    if values.N_1 <= 0:
        max_epsilon = ball_radius.evaluate_mpmath(values)
        raise ProblemError(
            f"At epsilon = {epsilon:.6g} the printed N_1 of (41) is {mp.nstr(values.N_1, 6)}, not "
            "positive. The proof needs epsilon in "
            f"(0, 2 R_wc(N_0)] = (0, {mp.nstr(max_epsilon, 6)}]."
        )
    repaired = compute_integer_sample_counts(constants, epsilon=epsilon, delta=delta)
    return ConcentrationConstants(**vars(values), N=repaired.N)


def compute_printed_sample_size(counts: ConcentrationConstants, epsilon: float | mp.mpf) -> mp.mpf:
    """Compute N_1 of (41) at another radius. It is negative for a large enough one.

    Parameters
    ----------
    counts : ConcentrationConstants
        From `compute_concentration_constants`. Its n_0 and R_wc do not depend on the radius.
    epsilon : float or mpmath.mpf
        The radius, above 0.
    """
    return _compute_second_phase(counts, epsilon, round_count=mp.mpmathify).N_1


def compute_integer_sample_counts(
    constants: NoiseConstants, *, epsilon: float, delta: float
) -> ConcentrationConstants:
    """Compute the constants of the repaired Theorem 3.5, which holds for every epsilon.

    Parameters
    ----------
    constants : NoiseConstants
        The constants of the problem at the chosen lambda.
    epsilon : float
        The radius, above 0. The result holds the lesser of it and 2 R_wc.
    delta : float
        The failure probability, in (0, 1).

    Returns
    -------
    ConcentrationConstants
        Each of n_0, n_c and n_1 is rounded up before the next is computed.
    """
    with mp.workdps(DIGITS):
        first_phase = _compute_first_phase(constants, delta, round_count=mp.ceil)
    return complete_integer_sample_counts(first_phase, epsilon)


def complete_integer_sample_counts(
    first_phase: Constants, epsilon: float | mp.mpf
) -> ConcentrationConstants:
    """Compute the constants of the repaired Theorem 3.5 that depend on the radius.

    Parameters
    ----------
    first_phase : ConcentrationConstants or SimpleNamespace
        The other constants, as `compute_integer_sample_counts` gives them for any radius.
    epsilon : float or mpmath.mpf
        As in `compute_integer_sample_counts`.
    """
    with mp.workdps(DIGITS):
        radius = target_radius.evaluate_mpmath(first_phase, epsilon=epsilon)
        values = _compute_second_phase(first_phase, radius, round_count=mp.ceil)
    values.N = N.evaluate_mpmath(values)
    return ConcentrationConstants(**vars(values))


def _compute_first_phase(
    constants: NoiseConstants, delta: float, round_count: Callable[[mp.mpf], mp.mpf]
) -> SimpleNamespace:
    """Extend `constants` by n_0 and R_wc, which do not depend on epsilon."""
    inherited = {field.name: getattr(constants, field.name) for field in fields(NoiseConstants)}
    values = SimpleNamespace(inherited, delta=delta)
    values.least_n_0 = section_5.least_n_0.evaluate_mpmath(values)
    values.power_n_0 = power_n_0.evaluate_mpmath(values)
    values.noise_n_0 = noise_n_0_slow.evaluate_mpmath(values)
    values.N_0 = N_0.evaluate_mpmath(values)
    values.n_0 = round_count(values.N_0)
    values.R_wc = section_5.R_wc.evaluate_mpmath(values, n=values.n_0)
    return values


def _compute_second_phase(
    first_phase: Constants, epsilon: float | mp.mpf, round_count: Callable[[mp.mpf], mp.mpf]
) -> SimpleNamespace:
    """Extend `first_phase` by n_c and n_1."""
    values = SimpleNamespace(vars(first_phase), epsilon=epsilon)
    values.drift_n_c = drift_n_c.evaluate_mpmath(values)
    values.noise_n_c = noise_n_c_slow.evaluate_mpmath(values)
    values.N_c = N_c.evaluate_mpmath(values)
    values.n_c = round_count(values.N_c)
    values.N_1 = N_1.evaluate_mpmath(values)
    values.n_1 = round_count(values.N_1)
    return values
