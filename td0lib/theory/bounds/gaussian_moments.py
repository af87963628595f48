"""Certified moments of the noise, compared with a Gaussian's, and the probability of an exit.

From a start m on, the noise v_n has E (u'v_n)^2k <= R_1^2 ... R_k^2 (u'C_n u)^k for every u, where
C_n = z^-q C. A Gaussian of covariance C_n has R_k^2 = 2k - 1. One matrix inequality certifies each
R_k. The theorem, its notation and its proof are in notebooks/samples_needed.py.
"""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import sympy as sp
from scipy.special import exprel, gammaln

from td0lib.array_types import FloatArray, IntArray
from td0lib.model.step_schedule import StepSchedule
from td0lib.theory.bounds.noise_terms import MeanEffect, NoiseSums, NoiseTerms
from td0lib.theory.bounds.update_model import WEIGHT_MARGIN
from td0lib.theory.formula import Formula, make_symbol

# The search for a certificate. A poor search gives larger radii or fewer of them, never wrong ones.
SHAPE_ORDER = 6  # C is fitted to this k: about the middle of those that matter at delta = 0.05
SHAPE_ROUNDS = 4
MAX_WEIGHT_CHANGE = 8.0  # per round, since the terms of high order make the need overshoot
WEIGHT_DAMPING = 0.7  # the power of that change that is applied
MIN_WEIGHT_FRACTION = 1e-3  # of the mean squared TD error, for a state without noise at theta*
RIDGE_FACTOR = 1e3  # the drift of C exceeds the allowance for its rounding by this factor
MAX_ORDER = 40  # of k; enough for delta = 1e-15
RADIUS_HEADROOM = 1.01  # a radius is tried this much above its prediction
MAX_RADIUS_TRIALS = 6
MAX_ROUNDING_MARGIN = 0.01  # relative; beyond it, C or its drift is too ill-conditioned to trust

# A factor that underflows is rounded up, since another factor of its product may be huge.
MIN_MOMENT = 1e-300
MIN_DECAY = 1e-100  # for z^-p

k = make_symbol("k", integer=True, positive=True)
alpha = make_symbol("alpha", r"\alpha")
excess = make_symbol("excess", r"\lambda_{\max}(S^{-1}W_k)")
sigma = make_symbol("sigma", r"\sigma")
q = make_symbol("q", nonnegative=True)
p = make_symbol("p")
z = make_symbol("z", "z_N")
shifted_count = make_symbol("shifted_count", r"(N+n_0)")
tail_integral = make_symbol("tail_integral", "J")
moment = make_symbol("moment", r"\mathcal M_k")
drift_moment = make_symbol("drift_moment", r"\mathcal D_k")
radius_product = make_symbol("radius_product", r"\Pi_k")

SOURCE = "samples-needed"
min_radius = Formula("R_k", sp.sqrt((2 * k - 1) * alpha * excess), SOURCE)
tail_exponent = Formula("p", 2 * sigma + q * (k - 1), SOURCE)
total_moment = Formula(
    "U_k",
    radius_product
    * (moment * z ** (-q * k) + drift_moment * alpha * z**-p * (1 + shifted_count * tail_integral)),
    SOURCE,
)


@dataclass(frozen=True, kw_only=True)
class Certificate:
    """A matrix C and radii with (2k - 1) alpha W_k <= R_k^2 S for each k.

    Attributes
    ----------
    schedule : StepSchedule
        The step sizes. alpha is that at m.
    start : int
        m.
    q : float
        The exponent at which C_n decays, from 0 to sigma.
    C : (d, d) array
        The shape of the moments at m.
    S : (d, d) array
        Positive definite, and at most AC + CA' - alpha ACA' - q C / ((m + offset) alpha).
    radii : array
        R_1, R_2, ..., non-decreasing. There is at least one.
    """

    schedule: StepSchedule
    start: int
    q: float
    C: FloatArray
    S: FloatArray
    radii: FloatArray


@np.errstate(over="ignore", invalid="ignore")  # a noise that is not finite certifies no radius
def find_certificate(
    noise: NoiseSums, mean: MeanEffect, schedule: StepSchedule, ball: FloatArray
) -> Certificate | None:
    """Fit a matrix C to the noise, and certify as many radii as are useful.

    Parameters
    ----------
    noise : NoiseSums
        The problem.
    mean : MeanEffect
        The effect of the mean, from the start m on.
    schedule : StepSchedule
        The step sizes.
    ball : (d, d) array
        The radii end once the ellipsoid of radius R_k leaves the set where ||x' ball|| <= 1.

    Returns
    -------
    Certificate or None
        None if not even R_1 is certified.
    """
    model = noise.model
    alpha = float(schedule(mean.start))
    T = (mean.start + schedule.offset) * alpha
    # The decay of C_n may use half of the slowest contraction.
    q = min(schedule.sigma, T * model.problem.min_eigenvalue_real_part)
    try:
        root = _fit_shape(noise, mean, alpha, q / T)
        C = root @ root.T
        error = model.bound_lyapunov_error(C, q / T) * (1 + alpha * model.norm_A)
        S = model.apply_lyapunov(C) - alpha * model.A @ C @ model.A.T - q / T * C
        S -= 2 * error * model.identity
        whitener = np.linalg.inv(np.linalg.cholesky(S))
    except np.linalg.LinAlgError:
        return None
    terms = NoiseTerms(noise, mean, alpha, root)
    # W_k is measured through the inverses of C and S, whose errors grow with their conditions.
    margin = WEIGHT_MARGIN + model.tolerance * np.linalg.cond([C, S]).sum()
    if not (alpha * terms.norm_A < 1 and margin <= MAX_ROUNDING_MARGIN):
        return None
    radii = _certify_radii(terms, (1 + margin) * whitener, 1 / np.linalg.norm(ball.T @ root, 2))
    if not radii:
        return None
    return Certificate(schedule=schedule, start=mean.start, q=q, C=C, S=S, radii=np.array(radii))


def _fit_shape(noise: NoiseSums, mean: MeanEffect, alpha: float, decay: float) -> FloatArray:
    """Return a root of a C whose drift is about alpha W_k, or raise LinAlgError."""
    model = noise.model
    gaussian_radii = list(np.sqrt(np.arange(1, 2 * SHAPE_ORDER, 2)))
    weights = model.sums.sum_by_state(noise.td_sizes**2 + mean.td_shifts**2)
    weights += MIN_WEIGHT_FRACTION * weights.sum() * model.sums.sum_by_state(np.ones(1))
    C = np.zeros_like(model.A)
    for round_index in range(SHAPE_ROUNDS + 1):
        drift = alpha * (model.bound_noise_matrix(weights) + model.A @ C @ model.A.T)
        ridge = RIDGE_FACTOR * model.bound_lyapunov_error(C, decay)
        C = model.solve_lyapunov(drift + ridge * model.identity, -decay)
        root = np.linalg.cholesky(C)
        if not np.isfinite(root).all():
            raise np.linalg.LinAlgError("C is not finite.")
        if round_index < SHAPE_ROUNDS:
            required = NoiseTerms(noise, mean, alpha, root).estimate_weights(gaussian_radii)
            changes = np.divide(required, weights, out=np.ones_like(weights), where=weights > 0)
            changes = np.clip(changes, 1 / MAX_WEIGHT_CHANGE, MAX_WEIGHT_CHANGE)
            weights = weights * changes**WEIGHT_DAMPING
    return root


def _certify_radii(terms: NoiseTerms, whitener: FloatArray, max_radius: float) -> list[float]:
    """Return R_1, R_2, ... up to the first that exceeds `max_radius` or cannot be certified."""
    radii: list[float] = []
    prediction = 1.0
    while len(radii) < MAX_ORDER:
        radius = _certify_radius(terms, whitener, radii, prediction)
        if radius is None:
            break
        # The squares of a Gaussian's radii grow linearly.
        previous_square = radii[-1] ** 2 if radii else -(radius**2)
        prediction = np.sqrt(2 * radius**2 - previous_square)
        radii.append(radius)
        if radius > max_radius:
            break
    return radii


def _certify_radius(
    terms: NoiseTerms, whitener: FloatArray, radii: list[float], prediction: float
) -> float | None:
    """Return the radius that follows `radii`, or None if no trial is verified."""
    trial = RADIUS_HEADROOM * prediction
    for _ in range(MAX_RADIUS_TRIALS):
        whitened_noise = whitener @ terms.bound_noise([*radii, trial]) @ whitener.T
        if not np.isfinite(whitened_noise).all():
            return None
        excess = np.linalg.eigvalsh(whitened_noise)[-1]
        required = float(
            min_radius.evaluate_float64(k=len(radii) + 1, alpha=terms.alpha, excess=excess)
        )
        if required <= trial:
            # W_k increases with R_k, so every radius from `required` to `trial` is certified.
            return max([required, *radii])
        # The requirement grows with the trial, so the next trial steps past it.
        trial = RADIUS_HEADROOM * required + (required - trial)
    return None


def compute_gaussian_moments(
    C: FloatArray, S: FloatArray, order: int
) -> tuple[FloatArray, FloatArray]:
    """Return E (g'Cg)^k and k E[(g'Cg)^(k-1) g'Sg] for k = 1, ..., `order`, g standard normal.

    Parameters
    ----------
    C, S : (d, d) arrays
        Positive semidefinite.
    order : int
        The largest k.
    """
    eigenvalues, axes = np.linalg.eigh(C)
    powers = abs(eigenvalues) ** np.arange(order + 1)[:, None]
    traces = powers.sum(axis=1)
    # The coefficients of det(I - tC)^(-1/2).
    series = np.ones(order + 1)
    for index in range(1, order + 1):
        series[index] = traces[index:0:-1] @ series[:index] / (2 * index)
    mixed_traces = powers @ abs(np.diag(axes.T @ S @ axes))
    orders = np.arange(1, order + 1)
    factors = 2.0**orders * np.exp(gammaln(orders + 1))
    return factors * series[1:], factors / 2 * np.convolve(mixed_traces, series)[:order]


@np.errstate(over="ignore")  # an infinite moment proves nothing
def bound_total_moments(
    certificate: Certificate, root: FloatArray, counts: IntArray, horizon: float
) -> FloatArray:
    """Return U_k, for which P(|v_n| > r for some n from N to the horizon) <= U_k / r^2k.

    Parameters
    ----------
    certificate : Certificate
        The moments.
    root : (d, d) array
        |x| = ||root x||, a norm that no I - alpha_n A expands from the start on.
    counts : (count,) int array
        The values of N, from the start of the certificate on.
    horizon : float
        The logarithmic time up to which exits are counted.

    Returns
    -------
    (orders, count) array
        One row for each radius of the certificate.
    """
    schedule = certificate.schedule
    order = len(certificate.radii)
    orders = np.arange(1, order + 1)
    C = root @ certificate.C @ root.T
    S = root @ certificate.S @ root.T
    # U_k is unchanged if the size of C moves into the radii. The moments are then at least 1.
    size = max(C.diagonal().max(), MIN_MOMENT)
    moments, drift_moments = compute_gaussian_moments(C / size, S / size, order)
    log_products = np.cumsum(np.log(size * certificate.radii**2 / (2 * orders - 1)))
    terms = SimpleNamespace(
        k=orders[:, None],
        sigma=schedule.sigma,
        q=certificate.q,
        alpha=schedule(certificate.start),
        shifted_count=counts + schedule.offset,
        moment=moments[:, None],
        drift_moment=drift_moments[:, None],
        radius_product=np.maximum(np.exp(log_products), MIN_MOMENT)[:, None],
    )
    duration = np.maximum(horizon - np.log1p(counts / schedule.offset), 0)
    terms.p = tail_exponent.evaluate_float64(terms)
    time_ratios = terms.shifted_count / (certificate.start + schedule.offset)
    terms.z = np.minimum(time_ratios, MIN_DECAY ** (-1 / terms.p))
    terms.tail_integral = duration * exprel((1 - terms.p) * duration)
    return np.maximum(total_moment.evaluate_float64(terms), MIN_MOMENT)
