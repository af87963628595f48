"""Step sizes and their sums in logarithmic time, against counts and quadrature."""

import mpmath as mp
import numpy as np
import pytest

from td0lib.model.step_schedule import StepSchedule
from td0lib.theory.bounds.log_time import (
    compute_log_step,
    compute_log_step_integral,
    compute_log_step_rate,
    round_to_integer_times,
)


@pytest.mark.parametrize("offset", [1, 7.5, 1e15])
def test_log_step_and_its_rate_match_the_schedule(offset):
    schedule = StepSchedule(0.7, 3, offset)
    counts = np.array([0, 1, 1e4, 1e18])
    times = np.log1p(counts / offset)
    np.testing.assert_allclose(np.exp(compute_log_step(schedule, times)), schedule(counts))
    rates = np.exp(compute_log_step_rate(schedule, times))
    np.testing.assert_allclose(rates, (counts + offset) * schedule(counts))


@pytest.mark.parametrize("sigma", [0.01, 0.5, 1 - 1e-12, 1])
def test_log_step_integral_is_within_one_step_below_the_sum_of_the_steps(sigma):
    schedule = StepSchedule(sigma, 3)
    total = schedule(np.arange(100, 5000)).sum()
    step_integral = np.exp(compute_log_step_integral(schedule, np.log(101), np.log(5001)))
    assert total - schedule(100) <= step_integral <= total


@pytest.mark.parametrize(("start", "end"), [(0, 1e-15), (2, 5), (1e3, 1e8), (3, 3)])
@mp.workdps(50)
def test_log_step_integral_matches_the_antiderivative_at_any_magnitude(start, end):
    def compute_antiderivative(time):
        return 3 * (7.5 * mp.exp(time)) ** 0.25 / 0.25

    expected = mp.log(compute_antiderivative(end) - compute_antiderivative(start))
    actual = compute_log_step_integral(StepSchedule(0.75, 3, 7.5), start, np.float64(end))
    assert actual == pytest.approx(float(expected), rel=1e-13)


def test_round_to_integer_times_rounds_only_counts_that_a_float_resolves():
    times = round_to_integer_times(np.array([800.5, np.log(3.2), np.log(1.1), np.log(2.9)]))
    assert times == pytest.approx([0, np.log(3), 800.5])


@pytest.mark.parametrize("offset", [7.5, 1e12])
def test_round_to_integer_times_counts_from_the_offset(offset):
    counts = np.array([0.4, 2.6, 3.3, 1e6 + 0.2, 1e17])
    times = round_to_integer_times(np.log1p(counts / offset), offset)
    assert offset * np.expm1(times) == pytest.approx([0, 3, 1e6, 1e17], rel=1e-13)
