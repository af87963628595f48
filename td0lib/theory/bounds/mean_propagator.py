"""The product of the mean updates I - alpha_k A over a block of steps, to working precision."""

import math

import numpy as np
from scipy.linalg import expm
from scipy.special import bernoulli, exprel, factorial, poch

from td0lib.array_types import FloatArray
from td0lib.model.step_schedule import StepSchedule

# The largest alpha |A|. The series of the logarithm then needs at most 130 terms.
MAX_STEP_GAIN = 0.75
# From this step on, the first omitted Euler-Maclaurin term is below the rounding error.
MIN_START = 64
EULER_MACLAURIN_ORDERS = np.array([2, 4, 6, 8])
EULER_MACLAURIN_WEIGHTS = bernoulli(8)[EULER_MACLAURIN_ORDERS] / factorial(EULER_MACLAURIN_ORDERS)
EPSILON = float(np.finfo(float).eps)


def compute_propagator(
    A: FloatArray, norm: float, schedule: StepSchedule, start: int, length: int
) -> FloatArray:
    """Return the product of I - alpha_k A over `length` steps from step `start`.

    The factors commute, so the product is the exponential of the sum of their logarithms. That sum
    is a power series in A, whose coefficients are sums of powers of the step sizes.

    Parameters
    ----------
    A : (d, d) array
        The mean of phi psi'.
    norm : float
        The spectral norm of `A`. Its product with the first step is at most `MAX_STEP_GAIN`.
    schedule : StepSchedule
        The step sizes.
    start, length : int
        `start` is at least `MIN_START`.

    Returns
    -------
    (d, d) array
    """
    first_step = float(schedule(start))
    gain = max(first_step * norm, EPSILON)
    # The terms after these sum to less than EPSILON times the bound on the first.
    term_count = math.ceil(math.log(EPSILON * (1 - gain), gain))
    orders = np.arange(1, term_count + 1)
    exponents = np.multiply(schedule.sigma, orders, dtype=np.float64)
    coefficients = sum_powers(exponents, start + schedule.offset, length) / orders
    first_drift = first_step * A
    logarithm = np.zeros_like(A)
    for coefficient in coefficients[::-1]:
        logarithm = logarithm @ first_drift - coefficient * first_drift
    return np.asarray(expm(logarithm), dtype=float)


def sum_powers(exponents: FloatArray, origin: float, length: int) -> FloatArray:
    """Return the sum of (1 + k / origin)^-s over k from 0 to length - 1, by Euler-Maclaurin.

    Parameters
    ----------
    exponents : (count,) array
        The values of s, none negative.
    origin : float
        At least `MIN_START`.
    length : int
        The number of terms.

    Returns
    -------
    (count,) array
    """
    log_ratio = math.log1p(length / origin)
    integral = origin * log_ratio * exprel((1 - exponents) * log_ratio)
    boundary_term = -np.expm1(-exponents * log_ratio) / 2
    orders = EULER_MACLAURIN_ORDERS[:, None] - 1
    start_derivatives = -poch(exponents, orders) / origin**orders
    derivative_changes = start_derivatives * np.expm1(-(exponents + orders) * log_ratio)
    return integral + boundary_term + EULER_MACLAURIN_WEIGHTS @ derivative_changes
