"""The number of samples after which every iterate stays within epsilon of theta*."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from td0lib.array_types import FloatArray
from td0lib.errors import ProblemError
from td0lib.guarantees.envelope_search import Candidate, EnvelopeSearch
from td0lib.model.assumptions import check_positive_definite
from td0lib.model.limits import MAX_COUNT
from td0lib.model.load import ProblemSource, load
from td0lib.model.metric import Metric, parse_metric
from td0lib.model.problem import Problem
from td0lib.model.step_schedule import StepSchedule
from td0lib.model.validation import parse_float, parse_iteration_counts, to_dense
from td0lib.theory.bounds.log_time import RadiusCurve

# The step exponents that are tried when none is given. The best is seldom above 0.6.
EXPONENTS = (0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.55, 0.6, 0.7, 0.8, 0.9, 1.0)

# These limits keep every intermediate value, up to fourth powers of features, within float64.
MIN_ARGUMENT = 1e-300  # for epsilon and delta
MAX_EPSILON = 1e200  # a larger one is reduced to this, which only asks for more
MAX_FEATURE = 1e51
MIN_FEATURE = 1e-51
MAX_NORMALIZED_SCALE = 1e90
MAX_MAGNITUDE = 1e100  # for the noise and the initial error
MIN_MAGNITUDE = 1e-100

END_TIME_MARGIN = 1e-12  # relative; rounds the end time up past its last digits
START_TIME_TOLERANCE = 1e-15  # relative; the time of the start may differ in its last digit


@dataclass(frozen=True)
class SampleSize:
    """A proved sample size N, with the envelope that proves it. `samples_needed` returns one.

    With probability 1 - delta, the error is within ``envelope(k)`` for every k from `start` on. The
    envelope is at most epsilon at N, never rises, and tends to zero.

    Attributes
    ----------
    log10_n : float
        The base-10 logarithm of N.
    n : int or None
        N, or None past 1e18.
    sigma : float
        The step exponent that was used.
    start : int or None
        The first count that the envelope covers, at most N. None past 1e18.
    offset : float
        The offset of the step sizes.
    lower : int
        A proved lower bound: no smaller count has the guarantee under these step sizes. It is close
        to the true count when the distant start decides it, and 0 when none is found.

    Examples
    --------
    >>> import td0lib as td
    >>> needed = td.samples_needed("coin", epsilon=0.3, sigma=0.5)
    >>> needed.lower <= needed.start <= needed.n
    True
    >>> bool(needed.envelope(needed.n)[0] <= 0.3)
    True
    """

    log10_n: float
    n: int | None
    sigma: float
    start: int | None
    curve: RadiusCurve = field(repr=False)
    offset: float = 1.0
    lower: int = 0

    @np.errstate(over="ignore")  # a huge early excursion may exceed float64
    def envelope(self, n: ArrayLike) -> FloatArray:
        """Compute the radius of the envelope.

        Parameters
        ----------
        n : int or array_like of shape (count,)
            Iteration counts from `start` to 1e18.

        Returns
        -------
        ndarray of shape (count,)
            The radius at each count.

        Raises
        ------
        ProblemError
            If a count is out of range.

        Examples
        --------
        >>> import td0lib as td
        >>> td.samples_needed("coin", 0.3, sigma=0.5).envelope([10**5, 10**8]).round(1)
        array([0.3, 0.1])
        """
        times = np.log1p(parse_iteration_counts(n) / self.offset)
        return np.exp(self._compute_log_radius(times))

    def log10_envelope(self, log10_n: ArrayLike) -> FloatArray:
        """Compute the radius of the envelope in logarithms, for counts of any size.

        Parameters
        ----------
        log10_n : float or array_like
            Base-10 logarithms of iteration counts from `start` on.

        Returns
        -------
        ndarray
            The base-10 logarithm of the radius at each count.

        Raises
        ------
        ProblemError
            If a count is before the start or is not finite.

        Examples
        --------
        >>> import td0lib as td
        >>> td.samples_needed("coin", 0.3, sigma=0.5).log10_envelope(100).round()
        array([-23.])
        """
        log_counts = np.log(10) * np.atleast_1d(np.asarray(log10_n, dtype=float))
        times = np.logaddexp(0, log_counts - np.log(self.offset))
        return self._compute_log_radius(times) / np.log(10)

    def _compute_log_radius(self, times: FloatArray) -> FloatArray:
        """Return ln of the radius at each logarithmic time, which the envelope must cover."""
        min_time = self.curve.start * (1 - START_TIME_TOLERANCE)
        if not np.all((times >= min_time) & np.isfinite(times)):
            log10_start = self.curve.start / np.log(10) + np.log10(self.offset)
            first_count = self.start or f"10^{log10_start:.6g}"
            raise ProblemError(
                f"The envelope starts at n = {first_count}: each count must be finite and at least "
                "that."
            )
        return self.curve(np.maximum(times, self.curve.start))


def samples_needed(  # noqa: PLR0917 (the released signature)
    p: ProblemSource,
    epsilon: float,
    delta: float = 0.05,
    sigma: float | None = None,
    theta0: ArrayLike | None = None,
    scale: float = 1.0,
    *,
    offset: float = 1.0,
    metric: Metric = "parameter",
) -> SampleSize:
    r"""Compute a proved N after which, with probability 1 - delta, every iterate is within epsilon.

    The iterates are plain TD(0) on iid samples, with the step size ``scale / (n + offset)**sigma``
    and with no projection or averaging.

    Parameters
    ----------
    p : Problem, str or path-like
        A problem, a catalog name or the path of a problem file.
    epsilon : float
        The distance from :math:`\theta^*`, in `metric`. At least 1e-300.
    delta : float, default 0.05
        The probability that some iterate from N on is further away. At least 1e-300 and below 1.
    sigma : float, optional
        The step exponent, in (0, 1]. By default, sixteen exponents from 0.05 to 1 are tried and the
        one with the least N is used. ``sigma=1`` with ``scale=1`` is the step of Theorem 3.5.
    theta0 : array_like of shape (d,), optional
        The first iterate. The default is that of the problem.
    scale : float, default 1
        The numerator of the step size, above 0.
    offset : float, default 1
        The count at which the step size starts to decay, from 1 to 1e15.
    metric : {"parameter", "value"}, default "parameter"
        "parameter" is the Euclidean norm of ``theta - theta*`` on the span of the features. "value"
        is the norm of ``Phi (theta - theta*)``, with each state weighted by ``nu``.

    Returns
    -------
    SampleSize
        N, the exponent, a lower bound, and an envelope that bounds the error at all later times.

    Raises
    ------
    ProblemError
        If A is not positive definite on the span of the features by more than its rounding error,
        or if an argument or the problem is outside the ranges given here.

    Notes
    -----
    The guarantee is for independent samples. Along one trajectory of a chain, N can be too small.
    The paper's assumption A2 is not used, so features and rewards need no rescaling.

    N is an upper bound, usually two to five times the true count at a `sigma` of 0.5 to 0.6. It
    can be hundreds of times too large at a `sigma` of 0.3 or less, and thousands of times when
    `epsilon` exceeds the first error. The sharpest of its theorems is skipped above 128 features,
    or 1e7 distinct outcomes times features, or 1e9 outcomes times squared features. N can then be
    hundreds of times too large at any `sigma`.

    The largest feature must be between 1e-51 and 1e51, and `scale` times its square at most 1e90.
    The noise at :math:`\theta^*` and the distance of the start must each be zero or between 1e-100
    and 1e100, after multiplying by the largest feature if `metric` is "value".
    A request whose steps become small enough only after :math:`10^{400{,}000{,}000}`
    updates is refused.

    The arithmetic is float64, not interval. A, :math:`\theta^*` and the TD errors are first moved
    to their safe sides by an allowance for rounding.

    The guarantee is for TD(0) in exact arithmetic. A run in floats stalls once its updates are
    smaller than the last digit of :math:`\theta`. With dependent features, it also keeps the
    rounding errors of any huge early excursion.

    Examples
    --------
    >>> import td0lib as td
    >>> needed = td.samples_needed("random-walk-5", epsilon=0.1, sigma=0.6)
    >>> round(needed.log10_n, 1)
    4.7
    """
    exponents = EXPONENTS if sigma is None else [parse_float("sigma", sigma, 0, 1, closed="right")]
    schedules = [StepSchedule(exponent, scale, offset) for exponent in exponents]
    problem = load(p).starting_at(theta0)
    search = _prepare_search(problem, schedules, epsilon, delta, metric)
    # The choice among the schedules depends on no sample, so it costs no probability.
    sample_size = _build_sample_size(search.find_best_schedule(schedules))
    if sample_size is None:
        raise ProblemError(
            "N is too large to compute even as a logarithm: the steps do not become small enough "
            "for this problem and epsilon within 10^400,000,000 updates. Raise sigma, or bring "
            "scale nearer to 1."
        )
    return sample_size


def compute_sample_sizes(
    problem: Problem,
    schedules: Sequence[StepSchedule],
    epsilon: float,
    delta: float,
    *,
    metric: Metric = "parameter",
) -> list[SampleSize | None]:
    """Compute the result of `samples_needed` for each schedule, sharing the work on the problem.

    Parameters
    ----------
    problem : Problem
        It starts at its own `theta0`.
    schedules : sequence of StepSchedule
        At least one, each with a positive `sigma`.
    epsilon, delta, metric
        As in `samples_needed`.

    Returns
    -------
    list of SampleSize or None
        None where N is too large to compute even as a logarithm.

    Raises
    ------
    ProblemError
        As in `samples_needed`.
    """
    search = _prepare_search(problem, schedules, epsilon, delta, metric)
    candidates = [search.apply_scalar_theorems(schedule) for schedule in schedules]
    return [_build_sample_size(search.apply_moment_theorem(candidate)) for candidate in candidates]


def _prepare_search(
    problem: Problem,
    schedules: Sequence[StepSchedule],
    epsilon: float,
    delta: float,
    metric: Metric,
) -> EnvelopeSearch:
    """Validate the arguments, and do the work that the schedules share."""
    epsilon = min(parse_float("epsilon", epsilon, MIN_ARGUMENT), MAX_EPSILON)
    delta = parse_float("delta", delta, MIN_ARGUMENT, 1, closed="left")
    metric = parse_metric(metric)
    for schedule in schedules:
        parse_float("sigma", schedule.sigma, 0, 1, closed="right")
    check_positive_definite(problem)
    problem = problem.reduced()
    _check_magnitudes(problem, max(schedule.scale for schedule in schedules), metric)
    return EnvelopeSearch(problem, metric, epsilon, delta)


def _check_magnitudes(problem: Problem, scale: float, metric: Metric) -> None:
    """Raise ProblemError unless the fourth powers of a problem's quantities fit in float64."""
    # abs() of a union of array types has no precise type.
    row_maxima = abs(problem.Phi).max(axis=1)  # type: ignore[attr-defined]
    max_entries = to_dense(row_maxima)[problem.state]
    max_feature = parse_float("The largest feature", max_entries.max(), MIN_FEATURE, MAX_FEATURE)
    normalized_scale = scale * max_feature * max_feature
    parse_float(
        "scale times the square of the largest feature", normalized_scale, 0, MAX_NORMALIZED_SCALE
    )

    unit = max_feature if metric == "value" else 1.0
    max_noise = unit * abs(np.sqrt(problem.prob) * problem.td_error * max_entries).max()
    if max_noise > 0:
        description = "The largest noise at theta*, times the root of its probability,"
        parse_float(description, max_noise, MIN_MAGNITUDE, MAX_MAGNITUDE)
    max_error = unit * abs(problem.theta0 - problem.theta_star).max()
    if max_error > 0:
        parse_float("The largest entry of theta0 - theta*", max_error, MIN_MAGNITUDE, MAX_MAGNITUDE)


def _build_sample_size(candidate: Candidate) -> SampleSize | None:
    """Convert the times of an envelope to iteration counts, where those fit in an integer."""
    curve = candidate.solution.curve
    end_time = candidate.solution.end_time * (1 + END_TIME_MARGIN)
    if not math.isfinite(end_time):
        return None
    offset = candidate.schedule.offset
    max_time = math.log1p(MAX_COUNT / offset)
    n = math.ceil(offset * math.expm1(end_time)) if end_time < max_time else None
    start = round(offset * math.expm1(curve.start)) if curve.start < max_time else None
    log10_n = end_time / math.log(10) + math.log10(offset) if n is None else math.log10(n)
    return SampleSize(
        log10_n=log10_n,
        n=n,
        sigma=candidate.schedule.sigma,
        start=start,
        curve=curve,
        offset=offset,
        lower=candidate.lower,
    )
