"""A radius that the error stays within at all times from a start m on, for any step exponent.

The error is what it was at m, contracted, plus the noise since m. Ville's inequality bounds each
part. The theorem, its notation and its proof are in notebooks/scalar_envelope.py. Times are
logarithmic, as in `log_time`.
"""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import sympy as sp

from td0lib.array_types import FloatArray
from td0lib.model.step_schedule import StepSchedule
from td0lib.theory.bounds.log_time import (
    MAX_LOG_START,
    EnvelopeSolution,
    compute_log_step,
    compute_log_step_integral,
    compute_log_step_rate,
    round_to_integer_times,
)
from td0lib.theory.bounds.rms_bound import RmsBound
from td0lib.theory.bounds.weighted_norm import WeightedNormConstants
from td0lib.theory.formula import Formula, make_symbol

# The search grid: r / epsilon, the weight (see compute_noise_terms) and the start. The search sees
# no sample, so a poor choice can only make the sample size larger.
RADIUS_FRACTIONS = np.array([2, 5, 10, 20, 30, 40, 50, 60, 70, 80, 87, 93, 97, 99]) / 100
WEIGHT_FRACTIONS = np.array([0.003, 0.01, 0.03, 0.07, 0.12, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9])
START_COUNT = 48  # starts in the first round, spaced geometrically in time
REFINED_START_COUNT = 16  # starts in each later round, between the neighbours of the best
SEARCH_ROUNDS = 5

MAX_INCREMENT = 3  # Bernstein's inequality needs c below this
# The level L is rounded down and capped, which can only raise the failure probability.
LOG_LEVEL_TOLERANCE = 1e-10
MAX_LOG_LEVEL = 700

# The constants of the norm: see WeightedNormConstants.
a = make_symbol("a")
kappa = make_symbol("kappa", r"\kappa")
nu = make_symbol("nu", r"\nu")
tau = make_symbol("tau", r"\tau")
g_0 = make_symbol("g_0")
g_1 = make_symbol("g_1")
g_2 = make_symbol("g_2")

# The theorem's free parameters.
x = make_symbol("x")  # ln(m + offset), for the start m
r = make_symbol("r")  # the radius of the noise at the start
w = make_symbol("w")  # the weight of the squared error
beta = make_symbol("beta", r"\beta")  # the exponent at which the weight grows

# Derived quantities: see NoiseTerms.
alpha = make_symbol("alpha", r"\alpha")
c = make_symbol("c")
F = make_symbol("F")
u = make_symbol("u")
eta = make_symbol("eta", r"\eta")
K = make_symbol("K")
L = make_symbol("L")

# Quantities that float64 could not hold, or would lose to cancellation, if formed from their parts.
log_T = make_symbol("log_T", r"\ln T", finite=True)  # T = (m + offset) alpha
log_eta_T = make_symbol("log_eta_T", r"\ln(\eta T)", finite=True)
log_alpha = make_symbol("log_alpha", r"\ln\alpha", finite=True)
log_z = make_symbol("log_z", r"\ln z", nonnegative=True)  # z = (n + offset) / (m + offset)
power = make_symbol("power", r"(1-\sigma)", nonnegative=True)

SOURCE = "scalar-envelope"
max_increment = Formula("c", w * (2 * r * (g_0 + g_2 * r) + alpha * (g_0 + g_1 * r) ** 2), SOURCE)
bernstein_factor = Formula("F", 1 / (1 - c / 3), SOURCE)
noise_feedback = Formula("u", sp.sqrt(kappa * (1 + c * F) * alpha), SOURCE)
drift_rate = Formula(
    r"\eta",
    a * (1 - u - 2 * F * w * (sp.sqrt(nu) + r * sp.sqrt(kappa)) ** 2) - beta * sp.exp(-log_T),
    SOURCE,
)
equilibrium_level = Formula("K", w * (1 + c * F) * tau / ((1 - u) * eta), SOURCE)
log_level = Formula(
    r"\ln L", sp.log(w) + 2 * sp.log(r) - log_alpha - beta * sp.log(1 + sp.exp(-x)), SOURCE
)
failure_probability = Formula(
    r"\delta_v",
    sp.exp(-L)
    + (sp.exp(-x) + 1 / (beta * L - power)) * sp.exp(K - 1 + alpha * eta + log_eta_T - L),
    SOURCE,
)
log_radius = Formula(r"\ln r_n", sp.log(r) + (sp.log(1 + beta * log_z) - beta * log_z) / 2, SOURCE)


@dataclass(frozen=True, kw_only=True)
class Envelope:
    """The bound |e_n| <= b exp(-rate * t(m, n)) + r_n, for every n >= m.

    Attributes
    ----------
    schedule : step schedule
        The step sizes.
    start : float
        The time of m.
    log_b, rate : float
        ln of the bound on the error at m, and the rate at which it decays.
    r, weight_fraction, beta : float
        The parameters of the noise radius r_n: see `compute_noise_terms`.
    """

    schedule: StepSchedule
    start: float
    log_b: float
    rate: float
    r: float
    weight_fraction: float
    beta: float

    @np.errstate(divide="ignore", over="ignore")  # either term may be zero
    def __call__(self, time: FloatArray) -> FloatArray:
        """Return ln of the radius at each time."""
        step_integral = np.exp(compute_log_step_integral(self.schedule, self.start, time))
        log_bias = self.log_b - self.rate * step_integral
        log_noise = log_radius.evaluate_float64(r=self.r, beta=self.beta, log_z=time - self.start)
        return np.logaddexp(log_bias, log_noise)


@dataclass(frozen=True, kw_only=True)
class NoiseTerms:
    """The quantities of the bound on the noise. They are arrays that broadcast together.

    Attributes
    ----------
    alpha, log_T : array
        The step size at m, and ln((m + offset) alpha).
    beta : array
        The exponent at which the weight grows.
    w : array
        The weight, times (sqrt(nu) + r sqrt(kappa))^2 so that it has no unit.
    c, F, u : array
        The largest increment of the weighted squared error, and two corrections for it.
    eta, K : array
        The weighted squared error drifts at rate eta towards K.
    L : array
        The level that it must stay below at the start.
    failure_probability : array
        delta_v, the probability that the noise ever exceeds r_n. It is 1 where a condition of the
        theorem fails, and 0 on a problem without noise.
    """

    alpha: FloatArray
    log_T: FloatArray
    beta: FloatArray
    w: FloatArray
    c: FloatArray
    F: FloatArray
    u: FloatArray
    eta: FloatArray
    K: FloatArray
    L: FloatArray
    failure_probability: FloatArray


@np.errstate(all="ignore")  # inf or NaN arises only where a condition of the theorem fails
def compute_noise_terms(
    norm: WeightedNormConstants,
    schedule: StepSchedule,
    start: FloatArray | float,
    radius: FloatArray | float,
    weight_fraction: FloatArray | float,
) -> NoiseTerms:
    """Evaluate the bound on the noise, broadcasting over its three parameters.

    Parameters
    ----------
    norm : WeightedNormConstants
        The norm and its constants.
    schedule : step schedule
        The step sizes.
    start : array or float
        The time of m.
    radius : array or float
        r, in the units of theta.
    weight_fraction : array or float
        In (0, 1). It sets w so that the variance of the noise cancels about this fraction of the
        drift, and so that c < 3 however rare the largest sample is.

    Returns
    -------
    NoiseTerms
    """
    log_step = compute_log_step(schedule, start)
    log_shifted_start = start + np.log(schedule.offset)
    terms = SimpleNamespace()
    terms.alpha = np.exp(log_step)
    terms.log_T = compute_log_step_rate(schedule, start)
    terms.beta = np.minimum(schedule.sigma, norm.a * np.exp(terms.log_T) / 4)

    # The theorem holds in any unit of length. In this one, nothing overflows.
    unit = np.sqrt(norm.nu) + radius * np.sqrt(norm.kappa)
    rescaled = SimpleNamespace(
        a=norm.a,
        kappa=norm.kappa,
        g_1=norm.g_1,
        g_2=norm.g_2,
        r=radius / unit,
        g_0=norm.g_0 / unit,
        nu=norm.nu / unit / unit,
        tau=norm.tau / unit / unit,
    )
    increment_per_weight = max_increment.evaluate_float64(rescaled, terms, w=1)
    terms.w = weight_fraction / (2 + increment_per_weight / MAX_INCREMENT)
    terms.c = max_increment.evaluate_float64(rescaled, terms)
    terms.F = bernstein_factor.evaluate_float64(terms)
    terms.u = noise_feedback.evaluate_float64(rescaled, terms)
    terms.eta = drift_rate.evaluate_float64(rescaled, terms)
    terms.K = equilibrium_level.evaluate_float64(rescaled, terms)

    # radius / unit may underflow, so the level is rescaled in logarithms.
    log_L = log_level.evaluate_float64(terms, r=radius, log_alpha=log_step, x=log_shifted_start)
    log_L = log_L - 2 * np.log(unit)
    terms.L = np.exp(np.minimum(log_L - LOG_LEVEL_TOLERANCE, MAX_LOG_LEVEL))

    probability = failure_probability.evaluate_float64(
        terms,
        x=log_shifted_start,
        power=1 - schedule.sigma,
        log_eta_T=np.log(terms.eta) + terms.log_T,
    )
    is_summable = terms.beta * terms.L > 1 - schedule.sigma
    is_valid = (terms.c < MAX_INCREMENT) & (terms.eta > 0) & is_summable
    probability = np.where(is_valid, probability, 1)
    if norm.tau == 0:
        probability = np.zeros_like(probability)
    return NoiseTerms(**vars(terms), failure_probability=probability)


def optimize_envelope(rms_bound: RmsBound, epsilon: float, delta: float) -> EnvelopeSolution:
    """Find the envelope that falls below `epsilon` first, by grid search over m, r and w.

    Parameters
    ----------
    rms_bound : RmsBound
        It fixes the norm and the step sizes, and bounds the error at the start.
    epsilon : float
        The target radius.
    delta : float
        The probability that the error ever exceeds the envelope.

    Returns
    -------
    EnvelopeSolution
        Its curve is meaningless if its `end_time` is infinite.
    """
    offset = rms_bound.schedule.offset
    times = np.geomspace(np.log1p(1 / offset), MAX_LOG_START, START_COUNT)
    starts = round_to_integer_times(times, offset)
    solution = _search_grid(rms_bound, starts, epsilon, delta)
    for _ in range(SEARCH_ROUNDS - 1):
        starts = round_to_integer_times(_refine_starts(starts, solution.curve.start), offset)
        solution = _search_grid(rms_bound, starts, epsilon, delta)
    return solution


def _refine_starts(starts: FloatArray, best_start: float) -> FloatArray:
    """Return `best_start` and a finer grid between its neighbours in the sorted `starts`."""
    index = int(np.searchsorted(starts, best_start))
    neighbors = starts[max(index - 1, 0) : index + 2]
    grid = np.linspace(neighbors[0], neighbors[-1], REFINED_START_COUNT)
    return np.append(grid, best_start)


@np.errstate(all="ignore")  # inf or NaN arises only at the grid points that are discarded
def _search_grid(
    rms_bound: RmsBound, starts: FloatArray, epsilon: float, delta: float
) -> EnvelopeSolution:
    """Return the best envelope on the grid whose axes are start, radius and weight fraction."""
    schedule = rms_bound.schedule
    radii = epsilon * RADIUS_FRACTIONS
    if rms_bound.norm.tau == 0:
        radii = np.zeros_like(radii)
    start = starts[:, None, None]
    radius = radii[:, None]
    noise = compute_noise_terms(rms_bound.norm, schedule, start, radius, WEIGHT_FRACTIONS)

    # Ville's inequality bounds the bias, with the probability that the noise leaves unused.
    log_b = rms_bound(start) - np.log(delta - noise.failure_probability) / 2
    rate = -rms_bound.bound_slope(start) / 2
    # The bias must decay from b to epsilon - r.
    step_integral = np.maximum(log_b - np.log(epsilon - radius), 0) / rate
    duration = _invert_step_integral(schedule.sigma, np.log(step_integral) - noise.log_T)
    is_valid = (noise.failure_probability < delta) & (rate > 0) & (duration >= 0)
    end_times = np.where(is_valid, start + duration, np.inf)

    best = np.unravel_index(np.argmin(end_times), end_times.shape)
    start_index, radius_index, weight_index = best
    curve = Envelope(
        schedule=schedule,
        start=starts[start_index],
        log_b=log_b[best],
        rate=rate[start_index, 0, 0],
        r=radii[radius_index],
        weight_fraction=WEIGHT_FRACTIONS[weight_index],
        beta=noise.beta[start_index, 0, 0],
    )
    return EnvelopeSolution(float(end_times[best]), curve)


def _invert_step_integral(sigma: float, log_ratio: FloatArray) -> FloatArray:
    """Return the ln z at which T (z^(1 - sigma) - 1) / (1 - sigma) is T e^log_ratio."""
    if sigma == 1:
        return np.exp(log_ratio)
    return np.logaddexp(0, log_ratio + np.log(1 - sigma)) / (1 - sigma)
