import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from td0lib import Problem, ProblemError

P = np.array([[0.7, 0.3], [0.4, 0.6]])


def build_iid_problem(row):
    return Problem.from_chain([row] * len(row), np.arange(len(row)), gamma=0.5)


@pytest.mark.parametrize("third", [0.3333, 0.333, "1/3", np.float32(0.333), 0.33333334])
def test_rounded_thirds_are_normalized(third):
    problem = Problem.from_chain([[third] * 3] * 3, [1, 0, 0], None, 0.5)
    assert_allclose(problem.values, [4 / 3, 1 / 3, 1 / 3])


@pytest.mark.parametrize("size", [2, 3, 7, 40])
@pytest.mark.parametrize("text_format", ["{:.5f}", "{:.8f}", "{:.4g}", "{:.6e}", "{:.11g}"])
def test_rows_rounded_to_any_digits_are_normalized(size, text_format):
    exact = np.random.default_rng(size).dirichlet(np.full(size, 0.5), size)
    rounded = [[text_format.format(entry) for entry in row] for row in exact]
    problem = Problem.from_chain(rounded, np.ones(size), gamma=0.999)
    assert_allclose(problem.true_values, 1000)


@pytest.mark.parametrize("size", [3, 200])
@pytest.mark.parametrize(
    "convert", [np.asarray, np.ndarray.tolist, sparse.csr_array, lambda rows: rows.astype(str)]
)
def test_float32_rows_are_normalized(size, convert):
    weights = np.random.default_rng(0).random((size, size), dtype=np.float32)
    rows = weights / weights.sum(axis=1, keepdims=True)
    problem = Problem.from_chain(convert(rows), np.ones(size), gamma=0.999)
    assert_allclose(problem.true_values, 1000)


@pytest.mark.parametrize("factor", [0.999, 0.9995, 0.9999, 1 - 1e-6, 1 - 1e-8, 1.001])
@pytest.mark.parametrize("rows", [P, np.eye(2)[::-1], np.full((10, 10), 0.1)])
def test_rows_that_lose_or_gain_probability_are_rejected(factor, rows):
    with pytest.raises(ProblemError, match=f"Row 0 of P sums to {factor:.10g}"):
        Problem.from_chain(factor * rows, np.ones(len(rows)), gamma=0.999)


@pytest.mark.parametrize("row", [[0.5, 0.499], [0.999, 0, 0], np.float32([0.6993, 0.2997])])
def test_short_decimals_do_not_explain_lost_probability(row):
    with pytest.raises(ProblemError, match="sums to 0.99.*`terminal`"):
        build_iid_problem(row)


def test_mdp_rows_and_policies_that_lose_probability_are_rejected():
    with pytest.raises(ProblemError, match="state 0 and action 1 of P sums to 0.999"):
        Problem.from_mdp([P, 0.999 * P], [1, 0], gamma=0.9, action_axis=0)
    with pytest.raises(ProblemError, match="Row 0 of policy sums to 0.999"):
        Problem.from_mdp([P, P], [1, 0], 0.999 * P, gamma=0.9, action_axis=0)


@pytest.mark.parametrize(
    ("row", "remedy"),
    [
        ([7, 3], "divide each row by its sum"),
        ([70.5, 29.5], "percentages"),
        ([0, 0], "name it in `terminal`"),
        ([np.nan, np.nan], "name it in `terminal`"),
        ([1, np.nan], "Write 0"),
    ],
)
def test_invalid_row_error_gives_the_remedy(row, remedy):
    with pytest.raises(ProblemError, match=remedy):
        build_iid_problem(row)
