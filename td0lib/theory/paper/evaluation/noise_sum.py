"""The sum (8) of Theorem 4.2, in a time that does not grow with the number of terms."""

import numpy as np
from scipy.special import exprel, roots_legendre

from td0lib.array_types import FloatArray
from td0lib.model.step_schedule import StepSchedule

# The terms that are added singly at each end. Those between them are negligible unless they vary
# slowly, and then an integral gives their sum to a relative 1e-8.
END_TERM_COUNT = 2**14
# Gauss-Legendre panels, whose widths grow geometrically from each end to the middle.
PANEL_COUNT = 64
NODE_COUNT = 12


def compute_noise_sum(n: int, sigma: float, lam: float) -> float:
    """Return the sum over k < n of ``alpha_k^2 exp(-lam (alpha_{k+1} + ... + alpha_{n-1}))``.

    Parameters
    ----------
    n : int
        The number of updates, at least 1.
    sigma : float
        The exponent of the steps ``alpha_k = (k + 1)^-sigma``, in (0, 1].
    lam : float
        The positive rate lambda.

    Examples
    --------
    >>> compute_noise_sum(1, sigma=0.5, lam=0.1)
    1.0
    """
    schedule = StepSchedule(sigma)
    if n <= 4 * END_TERM_COUNT:
        return _sum_terms(schedule(np.arange(n)), lam)

    first_steps = schedule(np.arange(END_TERM_COUNT))
    last_steps = schedule(n - END_TERM_COUNT + np.arange(END_TERM_COUNT, dtype=float))
    # Term k stands for the interval from k + 1/2 to k + 3/2 of u, where the step is u^-sigma.
    lower_end = END_TERM_COUNT + 0.5
    width = float(n - 2 * END_TERM_COUNT)
    middle_time = _integrate_steps(np.array(lower_end), np.array(width), sigma)
    first_sum = _sum_terms(first_steps, lam) * np.exp(-lam * middle_time)
    middle_sum = _integrate_terms(lower_end, width, sigma, lam)
    earlier_sum = (first_sum + middle_sum) * np.exp(-lam * last_steps.sum())
    return float(earlier_sum + _sum_terms(last_steps, lam))


def _sum_terms(step_sizes: FloatArray, lam: float) -> float:
    """Return the sum for consecutive steps, discounted to the end of the last."""
    reversed_steps = step_sizes[::-1]
    later_time = np.cumulative_sum(reversed_steps[:-1], include_initial=True)
    return float(reversed_steps**2 @ np.exp(-lam * later_time))


def _integrate_steps(lower_end: FloatArray, width: FloatArray, sigma: float) -> FloatArray:
    """Return the integral of u^-sigma over an interval, without cancellation."""
    log_ratio = np.log1p(width / lower_end)
    return lower_end ** (1 - sigma) * log_ratio * exprel((1 - sigma) * log_ratio)


def _integrate_terms(lower_end: float, width: float, sigma: float, lam: float) -> float:
    """Return the midpoint-rule equivalent of `_sum_terms` over an interval of u."""
    edges = np.concatenate([[0], np.geomspace(1, width / 2, PANEL_COUNT)])
    half_widths = np.diff(edges)[:, None] / 2
    nodes, weights = roots_legendre(NODE_COUNT)
    distances = edges[:-1, None] + half_widths * (nodes + 1)
    # Each half is measured from its own end, so that a small distance keeps its digits.
    u = lower_end + np.stack([distances, width - distances])
    remaining_widths = np.stack([width - distances, distances])
    later_time = _integrate_steps(u + 0.5, remaining_widths - 0.5, sigma)
    terms = u ** (-2 * sigma) * np.exp(-lam * later_time)
    return float(np.sum(terms * half_widths * weights))
