import numpy as np
import pytest

from td0lib import ProblemError
from td0lib.model.step_schedule import StepSchedule


def test_step_schedule_decays_polynomially():
    assert StepSchedule(0.5, scale=2)([0, 3, 15]).tolist() == [2, 1, 0.5]
    assert StepSchedule(0)(99) == 1


@pytest.mark.parametrize(
    "arguments", [(-0.1,), (1.1,), (np.nan,), (None,), (0.5, 0), (0.5, np.inf)]
)
def test_step_schedule_rejects_invalid_arguments(arguments):
    with pytest.raises(ProblemError, match="must be"):
        StepSchedule(*arguments)
