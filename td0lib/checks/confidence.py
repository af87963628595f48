"""Confidence limits for a mean that hold at every sample size, with no assumption on the tails.

The method is testing by betting. If X >= 0 has mean at most m, then for a fraction b in [0, 1] the
product of (1 - b + b X_i / m) over independent samples has expectation at most 1: it is an e-value.
So is an average of such products over several b. By Markov's inequality that average reaches
1 / level with probability at most level, and each m at which it does is rejected.
"""

import numpy as np
from scipy.optimize import brentq
from scipy.special import logsumexp

from td0lib.array_types import FloatArray

# The values of b. Small ones suit heavy tails, and those near 1 suit a small variance.
_BET_FRACTIONS = np.concatenate([np.geomspace(1e-4, 0.5, 9), [0.9, 0.999]])
# A limit below e^-40 times the sample mean is reported as 0.
_MIN_LOG_RATIO = -40
# The accuracy of the root. It is subtracted, so that the limit errs on the safe side.
_LOG_TOLERANCE = 1e-5


def compute_lower_limit(samples: FloatArray, level: float) -> float:
    """Return a lower confidence limit for the mean of a non-negative random variable.

    Parameters
    ----------
    samples : ndarray, shape (sample_count,)
        Independent samples.
    level : float
        The limit exceeds the true mean with probability at most `level`.

    Raises
    ------
    ValueError
        If a sample is negative or not finite.
    """
    if not (np.isfinite(samples).all() and (samples >= 0).all()):
        raise ValueError("samples must be finite, non-negative and at most upper_bound")
    sample_mean = samples.mean()
    if sample_mean == 0:
        return 0.0
    values, counts = np.unique(samples / sample_mean, return_counts=True)
    log_threshold = np.log(len(_BET_FRACTIONS) / level)

    def compute_log_excess(log_ratio: float) -> float:
        """Return log(e-value * level) for m = sample_mean * exp(log_ratio)."""
        returns = values * np.exp(-log_ratio) - 1
        log_products = np.log1p(np.outer(_BET_FRACTIONS, returns)) @ counts
        return float(logsumexp(log_products) - log_threshold)

    if compute_log_excess(_MIN_LOG_RATIO) <= 0:
        return 0.0
    log_ratio = brentq(compute_log_excess, _MIN_LOG_RATIO, 0, xtol=_LOG_TOLERANCE)
    return float(sample_mean * np.exp(log_ratio - _LOG_TOLERANCE))


def compute_upper_limit(samples: FloatArray, upper_bound: float, level: float) -> float:
    """Return an upper confidence limit for the mean of a random variable that is bounded above.

    Parameters
    ----------
    samples : ndarray, shape (sample_count,)
        Independent samples.
    upper_bound : float
        A number that the random variable never exceeds.
    level : float
        The true mean exceeds the limit with probability at most `level`.

    Raises
    ------
    ValueError
        If a sample exceeds `upper_bound` or is not finite.
    """
    return upper_bound - compute_lower_limit(upper_bound - samples, level)
