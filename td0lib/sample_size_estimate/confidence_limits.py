"""Order statistics of exit counts as confidence limits, and the number of runs that they need."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr, bdtrc

from td0lib.array_types import IntArray

TAIL_FRACTION = 0.1  # of delta, reserved for exits after the horizon
MAX_RUN_COUNT = 10**8  # the exit counts then take 800 MB
# By default runs are added until this many are expected past the quantile. The limits narrow with
# the square root of that number.
DEFAULT_EXCEEDANCE_COUNT = 200


@dataclass(frozen=True)
class SampleSizeEstimate:
    """Confidence limits for the true sample size N*, as `estimate_sample_size` returns them.

    Attributes
    ----------
    lower, upper : int
        ``lower <= N* <= upper`` with probability at least `confidence` over the seed. Plan for
        `upper` samples.
    quantile : int
        The 1 - delta quantile of the simulated exit counts: a point estimate of N*.
    confidence : float
        The confidence level of the two limits together.
    runs : int
        The number of simulated runs.
    horizon : int
        The length of each run. A later exit has probability at most delta / 10.
    """

    lower: int
    upper: int
    quantile: int
    confidence: float
    runs: int
    horizon: int


def summarize_exit_counts(
    exit_counts: IntArray, horizon: int, delta: float, confidence: float
) -> SampleSizeEstimate:
    """Return the limits for runs that were simulated up to the horizon of `compute_horizon`.

    Parameters
    ----------
    exit_counts : ndarray of int, shape (run_count,)
        A result of `simulate_exit_counts`, with at least `compute_min_run_count` runs.
    horizon : int
        A result of `compute_horizon`.
    delta : float
        The allowed probability of an exit.
    confidence : float
        The two-sided confidence level.
    """
    return SampleSizeEstimate(
        lower=compute_lower_limit(exit_counts, delta, confidence),
        # The horizon is itself a proved upper bound.
        upper=min(compute_upper_limit(exit_counts, delta, confidence), horizon),
        quantile=compute_exit_quantile(exit_counts, delta),
        confidence=confidence,
        runs=len(exit_counts),
        horizon=horizon,
    )


def compute_min_run_count(delta: float, confidence: float) -> int:
    """Return the least number of runs whose largest exit count is an upper confidence limit.

    Parameters
    ----------
    delta : float
        The allowed probability of an exit.
    confidence : float
        The two-sided confidence level.
    """
    risk = (1 - confidence) / 2
    return math.floor(math.log(risk) / math.log1p(-(1 - TAIL_FRACTION) * delta)) + 1


def choose_run_count(delta: float, confidence: float, affordable_count: float) -> int:
    """Return as many runs as are useful and affordable, and never too few for an upper limit.

    Parameters
    ----------
    delta : float
        The allowed probability of an exit.
    confidence : float
        The two-sided confidence level.
    affordable_count : float
        The number of runs that fit the time budget. `compute_min_run_count` takes precedence.
    """
    useful_count = min(DEFAULT_EXCEEDANCE_COUNT / delta, affordable_count, MAX_RUN_COUNT)
    return max(int(useful_count), compute_min_run_count(delta, confidence))


def compute_exit_quantile(exit_counts: IntArray, delta: float) -> int:
    """Return the first iteration from which at most a fraction `delta` of the runs exits.

    Parameters
    ----------
    exit_counts : ndarray of int, shape (run_count,)
        A result of `simulate_exit_counts`.
    delta : float
        The allowed fraction of runs.

    Examples
    --------
    >>> compute_exit_quantile(np.array([10, 20, 30, 40]), delta=0.25)
    30
    """
    return int(np.quantile(exit_counts, 1 - delta, method="inverted_cdf"))


def compute_lower_limit(exit_counts: IntArray, delta: float, confidence: float) -> int:
    """Return a count that exceeds N* with probability at most `(1 - confidence) / 2`.

    A run exits at or after N* with probability at most `delta`, so the j-th largest exit count is
    above N* only if a binomial variable reaches j. Any horizon is valid, because truncation only
    decreases exit counts.

    Parameters
    ----------
    exit_counts : ndarray of int, shape (run_count,)
        A result of `simulate_exit_counts`.
    delta : float
        The probability of an exit that defines N*.
    confidence : float
        The two-sided confidence level.

    Returns
    -------
    int
        An order statistic, or 0 if there are too few runs.

    References
    ----------
    SciPy's documentation of ``BinomTestResult.proportion_ci``, which credits the exact binomial
    limits to Clopper and Pearson, Biometrika 26 (1934), 404-413.
    """
    descending = np.sort(exit_counts)[::-1]
    indices = np.arange(len(descending))
    valid_mask = bdtrc(indices, len(descending), delta) <= (1 - confidence) / 2
    return int(descending[valid_mask].max(initial=0))


def compute_upper_limit(exit_counts: IntArray, delta: float, confidence: float) -> int:
    """Return a count that is below N* with probability at most `(1 - confidence) / 2`.

    Exits after the horizon take `TAIL_FRACTION * delta`. So a run exits between N* - 1 and the
    horizon with more than the remaining probability, and the (k + 1)-th largest exit count is below
    N* only if a binomial variable is at most k.

    Parameters
    ----------
    exit_counts : ndarray of int, shape (run_count,)
        A result of `simulate_exit_counts`, up to the horizon of `compute_horizon`.
    delta : float
        The probability of an exit that defines N*.
    confidence : float
        The two-sided confidence level.

    Raises
    ------
    ValueError
        If there are fewer runs than `compute_min_run_count`.
    """
    descending = np.sort(exit_counts)[::-1]
    indices = np.arange(len(descending))
    exit_probability = (1 - TAIL_FRACTION) * delta
    valid_mask = bdtr(indices, len(descending), exit_probability) <= (1 - confidence) / 2
    return int(descending[valid_mask].min())
