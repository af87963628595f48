"""Inputs that every public bound must handle: names, paths, large and ill-conditioned problems."""

import json
import re
from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest
from scipy import sparse

import td0lib as td
from td0lib.theory.bounds.mse_bound import compute_band_bound
from td0lib.theory.bounds.outcome_sums import build_outcome_sums
from td0lib.theory.bounds.rounding import (
    UNDERFLOW_MARGIN,
    bound_rounding_errors,
    make_definiteness_error,
)
from td0lib.theory.bounds.weighted_norm import compute_candidate_norms
from td0lib.theory.closed_form import closed_form, constants
from td0lib.theory.paper.concentration import compute_concentration_constants
from td0lib.theory.paper.expectation import compute_expectation_constants

MSE_BOUNDS = [td.mse_bound, compute_band_bound, closed_form]


@pytest.mark.parametrize(
    "evaluate",
    [
        lambda source: td.mse_bound(source, 10)[0],
        lambda source: closed_form(source, 10)[0],
        lambda source: td.samples_needed(source, 0.1, sigma=0.5).n,
        constants,
    ],
)
def test_bounds_accept_names_and_paths(evaluate, tmp_path):
    path = tmp_path / "problem.json"
    path.write_text(json.dumps({"P": [[0.5, 0.5]] * 2, "R": [1, 0], "Phi": [0.5, 1], "gamma": 0.5}))
    assert evaluate("two-state") == evaluate(td.load("two-state"))
    assert evaluate(path) == evaluate(str(path)) == evaluate(td.load(path))


def test_bounds_handle_a_dense_tabular_chain():
    size = 320
    rewards = np.resize([1.0, -1.0], size)
    problem = td.Problem.from_chain(np.full((size, size), 1 / size), rewards, None, 0.5)
    # theta* is the reward vector, and the first update sets one entry to it.
    first_error = size - 1
    assert first_error <= td.mse_bound(problem, 1)[0] <= first_error * (1 + 1e-6)
    assert first_error <= closed_form(problem, 1, scale=0.999)[0]
    # A = (I - gamma 11' / size) / size, and each TD error is gamma in magnitude.
    assert constants(problem, scale=0.5)["a"] == pytest.approx(1 / size)
    assert constants(problem, scale=0.5)["noise"] == pytest.approx(0.25)

    sample_count = td.samples_needed(problem, 2, sigma=0.3).n
    runs = td.simulate(problem, 50_000, 0.3, 20, epsilon=2, keep="summary")
    assert runs.last_exit.max() < sample_count < 1e7

    rescaled = problem.rescaled()
    assert compute_expectation_constants(rescaled, 0.5).a == pytest.approx(1 / (4 * size))
    assert compute_concentration_constants(rescaled).norm_A == pytest.approx(1 / (4 * size))


@pytest.mark.parametrize("bound", MSE_BOUNDS)
@pytest.mark.parametrize("gamma", 1 - np.geomspace(1e-13, 1e-9, 8))
def test_mse_bounds_cover_rounding_in_theta_star(bound, gamma):
    problem = td.Problem.from_chain([[0.3, 0.7]] * 2, [1, 1], [0.3, 0.3], gamma)
    A = Fraction(0.3) ** 2 * (1 - Fraction(problem.gamma))
    error = (1 - A) * Fraction(0.3) / A
    assert error**2 <= bound(problem, 1)[0] <= 2 * error**2


@pytest.mark.parametrize(
    ("sigma", "theta0", "n"), [(1 - 2**-53, 1, 2), (1 - 1e-15, 1, 1000), (0, 1e50, 80_000)]
)
@mp.workdps(50)
def test_closed_form_keeps_the_bias_where_float64_loses_it(sigma, theta0, n):
    problem = td.Problem.from_chain([[1]], [0], [0.1], 0.5, theta0=[theta0])
    power = 1 - mp.mpf(sigma)
    rate = 0.01 * (1 - 0.0025)
    expected = (
        theta0**2 * mp.exp(-rate * mp.expm1(power * mp.log(n + 1)) / power) + UNDERFLOW_MARGIN
    )
    assert closed_form(problem, n, sigma)[0] == pytest.approx(float(expected), rel=1e-6, abs=0)


def test_mse_bound_suggests_a_scale_that_works_off_policy():
    problem = td.Problem.from_chain([[0, 1], [0, 1]], [1, 0], [1, 2], 0.83, weights=[0.5, 0.5])
    with pytest.raises(td.ProblemError, match="overflows") as raised:
        td.mse_bound(problem, 10**6, sigma=0, scale=problem.feature_bound**-2)
    scale = float(re.search(r"at most (\S+)\.$", str(raised.value))[1])
    assert np.isfinite(td.mse_bound(problem, 10**6, sigma=0, scale=scale))


def test_definiteness_error_advises_rescaling_badly_scaled_columns():
    problem = td.Problem.from_chain([[0.5, 0.5]] * 2, [1, 0], np.diag([1, 5e-8]), 0.5)
    with pytest.raises(td.ProblemError, match="factor of 2e.07: rescale"):
        compute_candidate_norms(problem)


@pytest.mark.parametrize(("size", "remedy"), [(5e3, "Decrease gamma"), (2e4, "rescale them")])
def test_definiteness_error_chooses_its_remedy_by_the_ratio_of_column_norms(size, remedy):
    problem = td.Problem.from_chain([[0.5, 0.5]] * 2, [1, 0], [[3, 3 * size], [3, -3 * size]], 0.5)
    assert remedy in str(make_definiteness_error(build_outcome_sums(problem)))


def test_mse_bound_accepts_counts_and_scales_up_to_the_documented_limits():
    problem = td.load("coin").scaled(features=10)
    assert np.isfinite(td.mse_bound(problem, 1, scale=0.99e30 / 25))
    with pytest.raises(td.ProblemError, match="^scale times"):
        td.mse_bound(problem, 1, scale=1.01e30 / 25)
    with pytest.raises(td.ProblemError, match="steps for mse_bound"):
        td.mse_bound(problem, [1, 2, 10**14 + 1])


def test_mse_bound_rejects_more_than_1000_features():
    identity = sparse.eye_array(1001, format="csr")
    problem = td.Problem.from_chain(
        identity, np.ones(1001), identity, 0.5, weights=np.ones(1001) / 1001
    )
    with pytest.raises(td.ProblemError, match="features for mse_bound"):
        td.mse_bound(problem, 1)


@pytest.mark.parametrize("bound", MSE_BOUNDS)
def test_mse_bounds_default_to_the_step_one_over_the_root_of_n(bound):
    assert bound("two-state", 50) == bound("two-state", 50, sigma=0.5, scale=1)


def test_mse_bound_widens_its_margin_by_the_rounding_error_of_theta_star():
    problem = td.Problem.from_chain([[0.3, 0.7]] * 2, [5, 5], [0.3, 0.3], 1 - 1e-11)
    rounding = bound_rounding_errors(build_outcome_sums(problem))
    expected = (abs(problem.theta_star) + rounding.theta_star) ** 2
    assert expected > 1.0001 * problem.theta_star**2
    assert td.mse_bound(problem, 0) == pytest.approx(expected, rel=1e-9)
