"""A radius for all times under the paper's step 1 / (n + 1), with no factor of the dimension.

The theorem, its notation and its proof are in notebooks/harmonic_steps.py.
"""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import sympy as sp

from td0lib.array_types import FloatArray
from td0lib.model.problem import Problem
from td0lib.theory.bounds.log_time import EnvelopeSolution
from td0lib.theory.bounds.weighted_norm import WeightedNormConstants
from td0lib.theory.formula import Formula, make_symbol
from td0lib.theory.symbols import delta, gamma, lam, norm_A

SQUARED_FEATURE_LIMIT = 2  # the theorem needs |phi|^2 below this
# The search grid. The envelope decays faster but starts higher as lambda approaches 1/2.
START_COUNTS = np.round(np.geomspace(1, 1e12, 200))
RATE_CAPS = np.array([0.3, 0.4, 0.45, 0.48, 0.495])
MIN_SQUARED_RHO = 1e-200  # keeps rho positive on a problem without noise

m = make_symbol("m", integer=True, positive=True)  # the iteration at which the envelope starts
B = make_symbol("B")  # the largest feature norm
D = make_symbol("D")  # the largest absolute TD error at theta*
e_0 = make_symbol("e_0", r"\lVert e_0\rVert")
rho = make_symbol("rho", r"\rho")  # any positive number

# Derived quantities: see HarmonicTerms.
m_0 = make_symbol("m_0")
m_1 = make_symbol("m_1")
H = make_symbol("H")
R = make_symbol("R")
J = make_symbol("J")
X = make_symbol("X")

SOURCE = "harmonic-envelope"
growth_sum = Formula("H", 1 / (2 - B**2) + sp.log((2 * m - B**2) / (2 - B**2)) / 2, SOURCE)
almost_sure_radius = Formula(
    "S", sp.sqrt((rho**2 + e_0**2) * sp.exp((D**2 / rho**2 + gamma**2 * B**2) * H) - rho**2), SOURCE
)
deviation_factor = Formula(
    "J", sp.sqrt(2 * sp.log(2 / delta) / m) * ((m + 2) / (m + 1)) ** lam, SOURCE
)
stopping_radius = Formula("X", (R + J * m_0 / sp.sqrt(1 - 2 * lam)) / (1 - J * m_1), SOURCE)
initial_radius = Formula("Y", X * sp.exp(norm_A**2 / (2 * m)), SOURCE)


@dataclass(frozen=True, kw_only=True)
class PowerEnvelope:
    """The bound |e_n| <= Y ((m + 1) / (n + 1))^lam for every n >= m, where start = ln(m + 1)."""

    start: float
    log_Y: float
    lam: float

    def __call__(self, time: FloatArray) -> FloatArray:
        """Return ln of the radius at each time ln(n + 1)."""
        return self.log_Y - self.lam * (time - self.start)


@dataclass(frozen=True, kw_only=True)
class HarmonicTerms:
    """The quantities of the theorem. The arrays broadcast together.

    Attributes
    ----------
    m_0, m_1 : float
        In every outcome, the noise has |M| <= m_0 + m_1 |e|.
    H : array
        A bound on the sum of 1 / (2 (k + 1) - B^2) over the first m steps.
    R : array
        A bound on |e_m| on every path, in the weighted norm.
    J : array
        The deviation of the later noise at probability delta, per unit of its size.
    X : array
        The radius that the error stays within once its contraction is divided out.
    Y : array
        The radius of the envelope at m. It is infinite where a condition of the theorem fails.
    """

    m_0: float
    m_1: float
    H: FloatArray
    R: FloatArray
    J: FloatArray
    X: FloatArray
    Y: FloatArray


@np.errstate(all="ignore")  # inf or NaN arises only where the envelope is infinite
def compute_harmonic_terms(
    problem: Problem,
    norm: WeightedNormConstants,
    delta: float,
    start_count: FloatArray | float,
    lam: FloatArray | float,
) -> HarmonicTerms:
    """Evaluate the theorem, broadcasting over `start_count` and `lam`.

    Parameters
    ----------
    problem : Problem
        With features of full rank and of norm below sqrt(2).
    norm : WeightedNormConstants
        A norm of that problem.
    delta : float
        The probability that the error ever exceeds the envelope.
    start_count : array or float
        m, a positive integer.
    lam : array or float
        The exponent of the decay: positive, below 1/2 and at most ``norm.a / 2``.

    Returns
    -------
    HarmonicTerms
    """
    inputs = SimpleNamespace(
        B=problem.feature_bound,
        D=norm.D,
        gamma=problem.gamma,
        e_0=norm.distance,
        norm_A=norm.norm_A,
        delta=delta,
        m=start_count,
        lam=lam,
    )
    terms = SimpleNamespace(m_0=norm.g_0, m_1=norm.g_1 + norm.norm_A)
    terms.H = growth_sum.evaluate_float64(inputs)
    terms.J = deviation_factor.evaluate_float64(inputs)

    # Any rho is valid, and this one nearly minimises the radius.
    noise_size = norm.D * np.sqrt(terms.H)
    chosen_rho = np.sqrt(noise_size * (norm.distance + noise_size) + MIN_SQUARED_RHO)
    euclidean_radius = almost_sure_radius.evaluate_float64(inputs, terms, rho=chosen_rho)
    terms.R = np.linalg.norm(norm.root, 2) * euclidean_radius

    terms.X = stopping_radius.evaluate_float64(inputs, terms)
    is_valid = (terms.J * terms.m_1 < 1) & (terms.X >= 0)
    terms.Y = np.where(is_valid, initial_radius.evaluate_float64(inputs, terms), np.inf)
    return HarmonicTerms(**vars(terms))


@np.errstate(divide="ignore")  # Y is zero for a noiseless problem that starts at theta*
def optimize_power_envelope(
    problem: Problem, norm: WeightedNormConstants, epsilon: float, delta: float
) -> EnvelopeSolution:
    """Find the envelope that falls below `epsilon` first, by grid search over m and lambda.

    Parameters
    ----------
    problem, norm, delta
        As in `compute_harmonic_terms`.
    epsilon : float
        The target radius.

    Returns
    -------
    EnvelopeSolution
        Its curve is meaningless if its `end_time` is infinite.
    """
    rates = np.minimum(norm.a / 2, RATE_CAPS)
    starts = np.log1p(START_COUNTS)
    log_Y = np.log(compute_harmonic_terms(problem, norm, delta, START_COUNTS[:, None], rates).Y)
    end_times = starts[:, None] + np.maximum(log_Y - np.log(epsilon), 0) / rates
    best = np.unravel_index(np.argmin(end_times), end_times.shape)
    start_index, rate_index = best
    curve = PowerEnvelope(start=starts[start_index], log_Y=log_Y[best], lam=rates[rate_index])
    return EnvelopeSolution(float(end_times[best]), curve)
