"""The least K_lambda in (17): the maximum of f(t) = ||exp(-Ht)||, where H = A - lambda I.

The maximum is found by branch and bound on t. No eigenvectors are used, so A may be defective.
"""

import copy
import heapq
import math
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from scipy.linalg import eigvalsh, expm

from td0lib.array_types import FloatArray
from td0lib.errors import ProblemError

TOLERANCE = 1e-10
# With more features than this each bisection is costly, so the tolerance is wider.
MAX_PRECISE_FEATURES = 100
COARSE_TOLERANCE = 1e-6
MAX_BISECTIONS = 5000
# Beyond this f(T), or T times the growth rate, repeated squaring has lost its accuracy.
MAX_AMPLIFICATION = 1e12
MAX_GROWTH_EXPONENT = 50  # an interval on which f may grow by more than e^50 is simply bisected


@dataclass(frozen=True, kw_only=True)
class _Interval:
    """An interval [t, t + width] of the search."""

    width: float
    start_flow: FloatArray  # exp(-Ht)
    start_norm: float  # f(t)
    end_norm: float  # f(t + width)
    curvature: float  # the norm of the second derivative of exp(-Ht) at t

    def bound_norm(self, growth_rate: float) -> float:
        """Bound f on the interval by the chord plus the error of linear interpolation."""
        if growth_rate * self.width >= MAX_GROWTH_EXPONENT:
            return math.inf
        max_curvature = self.curvature * math.exp(growth_rate * self.width)
        return max(self.start_norm, self.end_norm) + self.width * self.width / 8 * max_curvature


@dataclass(frozen=True, order=True)
class _Candidate:
    """An entry of the priority queue."""

    upper_bound: float
    interval: _Interval = field(compare=False)


def compute_overshoot(A: FloatArray, lam: float) -> float:
    """Compute the least K_lambda with ||exp(-At)|| <= K_lambda exp(-lam t) for all t >= 0.

    Parameters
    ----------
    A : (d, d) array
        Any real matrix.
    lam : float
        A rate below the real part of every eigenvalue of `A`.

    Returns
    -------
    float
        An upper bound, up to rounding. It is accurate to ten digits, or six past 100 features.

    Raises
    ------
    ProblemError
        If `lam` is too close to the spectrum of `A`, or beyond it.
    """
    tolerance = TOLERANCE if len(A) <= MAX_PRECISE_FEATURES else COARSE_TOLERANCE
    H = A - lam * np.eye(len(A))
    growth_rate = -eigvalsh(H + H.T)[0] / 2  # the logarithmic norm: f(t) <= exp(growth_rate t)
    if growth_rate <= 0:
        return 1.0
    H_squared = H @ H

    @cache  # all intervals of one depth have the same width
    def compute_flow(time: float) -> FloatArray:
        return expm(-H * time)

    # f(t + T) <= f(t) f(T), so once f(T) <= 1 nothing after T exceeds the maximum before it.
    horizon = 1 / _compute_spectral_norm(H)
    end_flow = compute_flow(horizon)
    end_norm = _compute_spectral_norm(end_flow)
    while end_norm > 1:
        horizon *= 2
        if max(end_norm, horizon * growth_rate) > MAX_AMPLIFICATION:
            raise _make_rate_error(lam)
        end_flow = end_flow @ end_flow
        end_norm = _compute_spectral_norm(end_flow)

    root = _Interval(
        width=horizon,
        start_flow=np.eye(len(A)),
        start_norm=1.0,
        end_norm=end_norm,
        curvature=_compute_spectral_norm(H_squared),
    )
    queue = [_Candidate(math.inf, root)]
    max_norm = 1.0
    for _ in range(MAX_BISECTIONS):
        interval = heapq.heappop_max(queue).interval
        left, right = _bisect_interval(interval, compute_flow(interval.width / 2), H_squared)
        threshold = max(max_norm, left.end_norm) * (1 + tolerance)
        if left.end_norm > max_norm:
            max_norm = left.end_norm
            # Pruning at once frees the matrix that each interval holds.
            queue = [candidate for candidate in queue if candidate.upper_bound > threshold]
            heapq.heapify_max(queue)
        for half in (left, right):
            upper_bound = half.bound_norm(growth_rate)
            if upper_bound > threshold:
                heapq.heappush_max(queue, _Candidate(upper_bound, half))
        if not queue:
            return threshold
    raise _make_rate_error(lam)


def _bisect_interval(
    interval: _Interval, half_flow: FloatArray, H_squared: FloatArray
) -> tuple[_Interval, _Interval]:
    """Return the two halves of `interval`, given the flow over half its width."""
    middle_flow = half_flow @ interval.start_flow
    middle_norm = _compute_spectral_norm(middle_flow)
    left = copy.replace(interval, width=interval.width / 2, end_norm=middle_norm)
    right = _Interval(
        width=interval.width / 2,
        start_flow=middle_flow,
        start_norm=middle_norm,
        end_norm=interval.end_norm,
        curvature=_compute_spectral_norm(H_squared @ middle_flow),
    )
    return left, right


def _compute_spectral_norm(matrix: FloatArray) -> float:
    """Return the largest singular value, without computing the others."""
    last_index = len(matrix) - 1
    return math.sqrt(eigvalsh(matrix.T @ matrix, subset_by_index=(last_index, last_index))[0])


def _make_rate_error(lam: float) -> ProblemError:
    """Return the error for a lambda at which the search does not converge."""
    return ProblemError(
        f"lambda = {lam:.12g} is too close to the least real part of an eigenvalue of A for "
        "K_lambda to be computed: choose a smaller lambda."
    )
