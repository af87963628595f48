"""Logarithmic time: iteration n is at time ln(1 + n / offset), so that no count overflows.

The step size at time x is ``alpha_0 exp(-sigma x)``. Time 0 is iteration 0 for every offset, so
small counts keep their precision beside a large offset.
"""

from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import exprel

from td0lib.array_types import FloatArray
from td0lib.model.step_schedule import StepSchedule

MAX_LOG_START = 1e9  # up to this time, float64 gives (m + offset) alpha_m to seven digits
MAX_INTEGER_TIME = 36  # past e^36, consecutive floats are further apart than consecutive integers


class RadiusCurve(Protocol):
    """A radius that the error stays within at all times from `start` on."""

    @property
    def start(self) -> float:
        """The first time that the curve covers."""

    def __call__(self, time: FloatArray, /) -> FloatArray:
        """Return ln of the radius at each time."""


class EnvelopeSolution(NamedTuple):
    """An envelope, and the time at which it falls below epsilon: infinite if it never does."""

    end_time: float
    curve: RadiusCurve


def round_to_integer_times(times: FloatArray, offset: float = 1.0) -> FloatArray:
    """Return the nearest times of integer iteration counts, sorted and without duplicates.

    Parameters
    ----------
    times : array
        Times. Those at which n + offset exceeds ``exp(MAX_INTEGER_TIME)`` are not rounded.
    offset : float, default 1
        The offset of the step schedule.

    Examples
    --------
    >>> np.exp(round_to_integer_times(np.log([3.2, 1.1, 2.9]))).round(6)
    array([1., 3.])
    """
    max_time = MAX_INTEGER_TIME - np.log(offset)
    counts = np.round(offset * np.expm1(np.minimum(times, max_time)))
    return np.unique(np.where(times < max_time, np.log1p(counts / offset), times))


def compute_log_step(schedule: StepSchedule, time: FloatArray | float) -> FloatArray:
    """Return ln of the step size at each time.

    Parameters
    ----------
    schedule : StepSchedule
        The step sizes.
    time : array or float
        Times.
    """
    return np.log(schedule.scale) - schedule.sigma * (time + np.log(schedule.offset))


def compute_log_step_rate(schedule: StepSchedule, time: FloatArray | float) -> FloatArray:
    """Return ln T at each time, where T = (n + offset) alpha_n is the step sum per unit of time.

    Parameters
    ----------
    schedule : StepSchedule
        The step sizes.
    time : array or float
        Times.
    """
    return np.log(schedule.scale) + (1 - schedule.sigma) * (time + np.log(schedule.offset))


@np.errstate(divide="ignore")  # an empty interval gives ln 0
def compute_log_step_integral(
    schedule: StepSchedule, start: FloatArray | float, end: FloatArray
) -> FloatArray:
    """Return ln of the integral of the step size between two times: at most the steps' sum.

    Parameters
    ----------
    schedule : StepSchedule
        The step sizes.
    start, end : array
        Times, with `start` at most `end`. They broadcast against each other.
    """
    duration = end - start
    weighted_duration = duration * exprel((schedule.sigma - 1) * duration)
    return compute_log_step_rate(schedule, end) + np.log(weighted_duration)
