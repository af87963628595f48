import mpmath
import numpy as np
import pytest

from td0lib.model.step_schedule import StepSchedule
from td0lib.truth.step_sizes import DOUBLING_STEPS, compute_step_sizes


@pytest.mark.parametrize("start", [*(step - 20 for step in DOUBLING_STEPS), 10**14 + 7])
@pytest.mark.parametrize("sigma, offset", [(0.01, 1), (0.6, 1), (0.999, 2.5), (0.75, 1e15)])
def test_step_sizes_are_within_rounding_of_the_powers(start, sigma, offset):
    step_sizes = compute_step_sizes(StepSchedule(sigma, 3, offset), start, start + 300)
    with mpmath.workdps(30):
        errors = [
            abs(size * (mpmath.mpf(k) + offset) ** sigma / 3 - 1)
            for k, size in enumerate(step_sizes.tolist(), start)
        ]
    assert len(errors) == 300
    assert max(errors) < 2 * np.finfo(float).eps


@pytest.mark.parametrize("sigma", [0, 0.5, 1])
def test_step_sizes_equal_the_schedule_for_simple_exponents(sigma):
    schedule = StepSchedule(sigma, 0.7, 3.3)
    steps = np.arange(DOUBLING_STEPS[0] - 5, DOUBLING_STEPS[-1] + 1000)
    assert (compute_step_sizes(schedule, steps[0], steps[-1] + 1) == schedule(steps)).all()


@pytest.mark.parametrize("start", [3500, 5000, 16_000, 130_500, 10**6])
def test_step_sizes_do_not_depend_on_the_range(start):
    schedule = StepSchedule(0.6)
    expected = compute_step_sizes(schedule, 0, start + 1000)[start:]
    assert (compute_step_sizes(schedule, start + 333, start + 777) == expected[333:777]).all()
