import numpy as np
import pytest

import td0lib as td
from td0lib.truth.paths import (
    compute_adversarial_paths,
    compute_martingale_noise,
    compute_paths,
    enumerate_paths,
    sample_paths,
)


def test_compute_paths_applies_the_update_rule():
    problem = td.load("flip")
    outcome = np.flatnonzero((problem.state == 0) & (problem.next_state == 1))[0]
    paths = compute_paths(problem, np.array([[outcome, outcome]]), first=3, start=np.array([2.0]))
    theta_4 = 2 + (1 - 0.99 * 0.5 * 2 - 0.5 * 2) * 0.5 / 4
    theta_5 = theta_4 + (1 - 0.995 * theta_4) * 0.5 / 5
    assert paths.n.tolist() == [3, 4, 5]
    assert paths.theta[0, :, 0] == pytest.approx([2, theta_4, theta_5])


@pytest.mark.parametrize("name", ["coin", "two-state", "defective", "boyan"])
def test_enumerate_paths_matches_the_exact_mse(name):
    problem = td.load(name)
    paths, probabilities = enumerate_paths(problem, 3)
    assert probabilities.sum() == pytest.approx(1)
    expected = td.exact_mse(problem, paths.n, sigma=1)
    assert probabilities @ problem.error(paths.theta) ** 2 == pytest.approx(expected)


def test_enumerate_paths_merges_outcomes_with_the_same_update():
    paths, probabilities = enumerate_paths(td.load("coin"), 5)
    assert len(np.unique(paths.theta[:, -1])) == len(probabilities) == 32


def test_sample_paths_follows_the_distribution_and_the_seed():
    problem = td.load("two-state")
    paths = sample_paths(problem, length=50, runs=2000, seed=1)
    assert np.bincount(paths.outcomes.ravel()) / 1e5 == pytest.approx(problem.prob, abs=0.01)
    assert np.array_equal(paths.theta, sample_paths(problem, 50, 2000, seed=1).theta)
    assert not np.array_equal(paths.theta, sample_paths(problem, 50, 2000, seed=2).theta)


def test_martingale_noise_has_mean_zero_away_from_the_solution():
    problem = td.load("defective")
    noise = compute_martingale_noise(problem, np.array([3.0, -7.0]), np.arange(len(problem.prob)))
    assert abs(noise).max() > 0.1
    assert problem.prob @ noise == pytest.approx([0, 0], abs=1e-14)


@pytest.mark.parametrize(
    "name, optimal_count", [("coin", 6), ("flip", 2), ("two-state", 2), ("defective", 2)]
)
def test_adversarial_path_is_bounded_by_the_worst_case(name, optimal_count):
    problem = td.load(name)
    worst_errors = problem.error(enumerate_paths(problem, 5).paths.theta).max(axis=0)
    greedy_errors = problem.error(compute_adversarial_paths(problem, 5).theta[0])
    assert (greedy_errors <= worst_errors + 1e-12).all()
    assert greedy_errors[:optimal_count] == pytest.approx(worst_errors[:optimal_count])


def test_adversarial_paths_maximize_the_score_from_each_start():
    problem = td.load("coin")
    directions = np.array([[1], [-1]])
    paths = compute_adversarial_paths(
        problem, 6, start=np.zeros((2, 1)), score=lambda theta: directions * theta[..., 0]
    )
    assert (problem.reward[paths.outcomes] == directions).all()


@pytest.mark.parametrize(
    "generate_paths",
    [
        lambda problem: enumerate_paths(problem, 1000),
        lambda problem: sample_paths(problem, length=10**6, runs=10**6, seed=0),
        lambda problem: compute_adversarial_paths(problem, 10**9),
    ],
)
def test_path_functions_reject_too_many_iterates(generate_paths):
    with pytest.raises(td.ProblemError, match="paths times iterates"):
        generate_paths(td.load("two-state"))
