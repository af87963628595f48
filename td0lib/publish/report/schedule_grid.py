"""The step schedules that a report compares: each exponent and first step, at its best offset."""

import math
from collections.abc import Callable

import numpy as np

from td0lib.model.problem import Problem
from td0lib.model.step_schedule import StepSchedule

EXPONENTS = np.arange(1, 11) / 10
# First steps times the largest |phi|^2. Past 2, a single update can enlarge the error.
RELATIVE_FIRST_STEPS = (1 / 16, 1 / 4, 1, 2)
OFFSETS = (1, 10, 30, 100, 300, 1e3, 3e3, 1e4, 3e4, 1e5, 3e5, 1e6, 3e6, 1e7, 1e8, 1e9)
# A larger offset must cut the predicted count to this fraction. It keeps the steps large for
# longer, which is where the prediction is least reliable.
MIN_OFFSET_GAIN = 0.8


def round_to_two_digits(value: float) -> float:
    """Return `value` with two significant digits.

    Parameters
    ----------
    value : float
        It is rounded to nearest, so the result may be smaller.

    Examples
    --------
    >>> round_to_two_digits(1234.5)
    1200.0
    """
    return float(f"{value:.2g}")


def list_first_steps(problem: Problem) -> list[float]:
    """Return the first steps of the grid, in increasing order.

    Parameters
    ----------
    problem : Problem
        Its largest feature norm sets their unit.
    """
    return [round_to_two_digits(step / problem.feature_bound**2) for step in RELATIVE_FIRST_STEPS]


def make_schedule(sigma: float, first_step: float, offset: float) -> StepSchedule:
    """Return the schedule that starts at about `first_step`, with a scale of two digits.

    Parameters
    ----------
    sigma, first_step, offset : float
        The exponent, the step of update 0, and the offset.

    Examples
    --------
    >>> make_schedule(0.5, first_step=2, offset=1000)
    StepSchedule(sigma=0.5, scale=63.0, offset=1000.0)
    """
    return StepSchedule(sigma, round_to_two_digits(first_step * offset**sigma), offset)


def choose_offset(
    sigma: float, first_step: float, predict_count: Callable[[StepSchedule], float]
) -> float:
    """Return the entry of `OFFSETS` with the best predicted count, preferring a small one.

    Parameters
    ----------
    sigma, first_step : float
        As in `make_schedule`.
    predict_count : callable
        Returns the samples that a schedule needs, or inf.
    """
    best_offset: float = OFFSETS[0]
    best_count = math.inf
    for offset in OFFSETS:
        if offset > best_count:
            break  # the steps would be constant until the goal is reached
        count = predict_count(make_schedule(sigma, first_step, offset))
        if count < MIN_OFFSET_GAIN * best_count:
            best_offset = offset
            best_count = count
    return best_offset
