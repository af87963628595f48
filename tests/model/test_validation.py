import numpy as np
import pytest

from td0lib import ProblemError
from td0lib.model.validation import parse_float, parse_iteration_counts


def test_iteration_counts_keep_order_and_repeats():
    assert parse_iteration_counts([1e4, 0, 3, 3]).tolist() == [10000, 0, 3, 3]
    assert parse_iteration_counts(5).tolist() == [5]
    assert parse_iteration_counts(range(2)).dtype == np.int64


@pytest.mark.parametrize("n", [-1, 1.5, [], [[1]], np.inf, 1e19, "many"])
def test_iteration_counts_reject_invalid_input(n):
    with pytest.raises(ProblemError):
        parse_iteration_counts(n)


def test_float_error_names_the_interval():
    assert parse_float("x", "1/2", 0, 0.5, closed="right") == 0.5
    with pytest.raises(ProblemError, match=r"x must be in \(0, 1\], not 0"):
        parse_float("x", 0, 0, 1, closed="right")
