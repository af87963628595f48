"""`mse_bound` after its exact start, against the exact error and sums over all outcomes."""

from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import td0lib as td
from td0lib.guarantees.mse_bound import (
    MAX_EXACT_COST_RATIO,
    MAX_EXACT_STEPS,
    bound_from_exact_moments,
    build_matrix_recursion,
    choose_restart_count,
)
from td0lib.model.catalog import garnet
from td0lib.model.step_schedule import StepSchedule
from td0lib.theory.bounds.mean_propagator import MIN_START
from td0lib.theory.bounds.mse_bound import (
    MAX_EARLY_RATIO,
    bound_early_errors,
    compute_band_bound,
)
from td0lib.theory.bounds.outcome_sums import build_outcome_sums
from td0lib.truth.step_moments import StepMoments

MODULE = "td0lib.guarantees.mse_bound"
COUNTS = np.unique(np.geomspace(1, 1e8, 17).round())
seeded = settings(derandomize=True, deadline=None, max_examples=15)


def build_random_problem(seed, feature_norm):
    rng = np.random.default_rng(seed)
    d = rng.integers(1, 7)
    problem = garnet(seed, states=d + 4, features=d, branching=2, gamma=rng.choice([0.5, 0.99]))
    problem = problem.scaled(features=2 * feature_norm)
    return problem.starting_at(problem.theta_star + rng.choice([0, 1, 1e6]) * rng.normal(size=d))


def build_tiled_walk():
    state_count = 24
    P = np.roll(np.eye(state_count), 1, axis=1) * 0.7 + np.eye(state_count) * 0.3
    tilings = [np.eye(5)[(np.arange(state_count) + shift) // 6] for shift in (0, 2, 4)]
    return td.Problem.from_chain(P, np.sin(np.arange(state_count)), np.hstack(tilings), 0.95)


def assert_close_above(problem, counts, max_ratio=2, **options):
    ratios = td.mse_bound(problem, counts, **options) / td.exact_mse(problem, counts, **options)
    assert 1 <= ratios.min() <= ratios.max() <= max_ratio


@seeded
@given(st.integers(0, 10**6), st.floats(0.1, 3), st.floats(0.35, 1), st.booleans())
def test_mse_bound_is_close_above_the_error_on_random_problems(seed, norm, sigma, is_value):
    metric = "value" if is_value else "parameter"
    assert_close_above(build_random_problem(seed, norm), COUNTS, 4, sigma=sigma, metric=metric)


@seeded
@given(st.integers(0, 10**6), st.floats(0.3, 2), st.floats(0, 1), st.floats(1, 100))
def test_bound_from_exact_moments_covers_the_error_after_an_early_restart(
    seed, norm, sigma, offset
):
    problem = build_random_problem(seed, norm)
    counts = MIN_START + np.array([0, 1, 2, 9, 50, 200])
    schedule = StepSchedule(sigma, offset=offset)
    sums = build_outcome_sums(problem)
    bound = bound_from_exact_moments(sums, schedule, counts, "value", MIN_START)
    expected = td.exact_mse(
        problem, counts, sigma, offset=offset, metric="value", single_steps=True
    )
    assert np.all(bound >= expected * (1 - 1e-12))


@pytest.mark.parametrize("seed", range(8))
def test_matrix_recursion_bounds_noise_and_moments_at_every_step_of_a_block(seed):
    problem = build_random_problem(seed, 1.5)
    schedule = StepSchedule(0.4)
    recursion = build_matrix_recursion(problem, schedule)
    z = np.append(np.random.default_rng(seed).normal(size=problem.d), 1)
    Z = np.outer(z, z)
    block = recursion.certify_block(MIN_START, 20, Z)
    u = np.column_stack([problem.phi, np.zeros(len(problem.prob))])
    H = u[:, :, None] * np.column_stack([problem.psi, -problem.td_error])[:, None]
    deviations = H - np.tensordot(problem.prob, H, 1)
    for k in range(20):
        noise = np.tensordot(problem.prob, deviations @ Z @ deviations.mT, 1)[:-1, :-1]
        assert np.linalg.eigvalsh(block.noise - noise)[0] >= 0
        updates = np.eye(len(Z)) - schedule(MIN_START + k) * H
        Z = np.tensordot(problem.prob, updates @ Z @ updates.mT, 1)
        bound, _ = recursion.advance_moments(block, k + 1)
        assert np.linalg.eigvalsh(bound - Z)[0] >= 0


def test_mse_bound_is_close_in_the_value_metric_with_dependent_tiles():
    problem = build_tiled_walk()
    assert problem.rank < problem.d
    assert_close_above(problem, COUNTS, 4, sigma=0.5, scale=3, offset=100, metric="value")


def test_mse_bound_is_close_in_the_value_metric_with_nearly_collinear_features():
    Phi = [[1, 1], [1, 1.001], [1, 0.998]]
    problem = td.Problem.from_chain(np.full((3, 3), 1 / 3), [1, 0, -2], Phi, 0.9)
    assert_close_above(problem, [*COUNTS, 1e12, 1e14], sigma=0.4, metric="value")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("boyan", {"sigma": 0}),
        ("defective", {"sigma": 0.5}),
        ("coin", {"sigma": 1}),
        ("garnet", {"sigma": 1, "scale": 1e12, "offset": 1e15}),
        ("garnet", {"sigma": 0.01, "theta0": [1e50] * 4, "scale": 0.01}),
    ],
)
def test_mse_bound_is_close_up_to_the_largest_count(name, options):
    assert_close_above(name, [MAX_EXACT_STEPS + 1, 1e5, 1e9, 1e14], 4, **options)


def test_mse_bound_does_not_depend_on_the_other_counts():
    counts = [10**6, 7, 10**6, 0, 999_999, MAX_EXACT_STEPS + 5]
    expected = [td.mse_bound("boyan", count)[0] for count in counts]
    assert td.mse_bound("boyan", counts) == pytest.approx(expected, rel=1e-13)


@pytest.mark.parametrize("theta0", [[0, 0], [1, 2]])
def test_mse_bound_does_not_underflow_without_noise(theta0):
    problem = td.Problem.from_chain([[0.5, 0.5]] * 2, [0, 0], None, 0.5, theta0=theta0)
    assert 0 < td.mse_bound(problem, 1e9)[0] < 1e-200


@pytest.mark.parametrize(
    ("feature", "gamma"), [(0.3, 0.9), (0.7, 0.3), (1.1, 0.7), (0.6, 0.999), (0.77, 0.9999)]
)
@pytest.mark.parametrize("decay", [0.002, 0.006])
def test_mse_bound_covers_a_deterministic_decay_whose_noise_cancels(feature, gamma, decay):
    problem = td.Problem.from_chain([[1]], [0], [[feature]], gamma, theta0=[1])
    counts = MAX_EXACT_STEPS + np.arange(1, 14_000, 700)
    expected = np.exp(2 * counts * np.log1p(-decay))
    ratios = td.mse_bound(problem, counts, sigma=0, scale=decay / problem.A.item()) / expected
    assert 1 <= ratios.min() <= ratios.max() <= 1.2


@pytest.mark.parametrize("compute_bound", [td.mse_bound, compute_band_bound])
def test_bounds_cover_noise_that_underflows_with_tiny_features(compute_bound):
    # A step multiplies the error by 1 or by 0, so it halves the mean square.
    problem = td.Problem.from_chain([[0.5, 0.5]] * 2, [0, 0], [1e-45, 0], 0, theta0=[1e-90])
    counts = np.arange(1, 40)
    bound = compute_bound(problem, counts, sigma=0, scale=1e90)
    assert np.all(bound >= 1e-180 * 0.5**counts)
    assert compute_bound(problem, 1, sigma=0, scale=1e90) >= 5e-181


@seeded
@given(st.integers(0, 10**6), st.floats(0.1, 1.5), st.sampled_from(["parameter", "value"]))
def test_bound_early_errors_is_close_above_the_error_wherever_finite(seed, norm, metric):
    problem = build_random_problem(seed, norm)
    counts = np.array([1, 2, 10, 100, 1000])
    bound = bound_early_errors(build_outcome_sums(problem), StepSchedule(0.5), counts, metric)
    ratios = bound / td.exact_mse(problem, counts, metric=metric, single_steps=True)
    assert np.all(ratios >= 1 - 1e-12)
    assert np.all(np.isinf(ratios) | (ratios <= MAX_EARLY_RATIO))
    if metric == "parameter":
        assert ratios[0] == pytest.approx(1)


def test_mse_bound_uses_bands_where_steps_are_too_large_for_the_propagator():
    # A is 0.2, so the constant step 5 removes the whole mean in one update.
    assert_close_above("coin", [1e5, 1e9], 1.01, sigma=0, scale=5)


def test_choose_restart_count_takes_fewer_exact_steps_on_larger_problems():
    size = 500
    identity = sparse.eye_array(size, format="csr")
    problem = td.Problem.from_chain(identity, np.ones(size), identity, 0.5, weights=np.ones(size))
    assert choose_restart_count(problem, "parameter") == 0
    assert MIN_START <= choose_restart_count(problem, "value") < MAX_EXACT_STEPS
    assert choose_restart_count(td.load("boyan"), "parameter") == MAX_EXACT_STEPS


def test_mse_bound_follows_the_band_bound_where_matrices_are_too_costly(monkeypatch):
    limits = {"parameter": 0, "value": 0}
    monkeypatch.setattr(f"{MODULE}.MAX_REFERENCE_SECONDS", limits)
    options = {"n": [1e6, 3, 50], "offset": 4, "metric": "value"}
    ratios = td.mse_bound("boyan", **options) / compute_band_bound("boyan", **options)
    assert ratios[0] == pytest.approx(1)
    assert 1 - 1e-12 <= ratios.min() <= ratios.max() <= MAX_EARLY_RATIO


def test_mse_bound_is_sharper_than_the_bands_after_expanding_steps():
    problem = td.load("garnet").scaled(features=8)
    assert_close_above(problem, [1e3, 1e5], sigma=0.3)
    assert compute_band_bound(problem, 1e3, 0.3) > 100 * td.mse_bound(problem, 1e3, 0.3)


def test_mse_bound_names_the_first_count_that_overflows():
    with pytest.raises(td.ProblemError, match="overflows by n = 500.*at most 4"):
        td.mse_bound("garnet", [10**6, 1, 500], sigma=0, scale=1000)


def test_matrix_recursion_refuses_a_step_at_which_the_mean_spirals_outwards():
    angles = np.arange(24) * np.pi / 12
    Phi = np.column_stack([np.cos(angles), np.sin(angles)])
    problem = td.Problem.from_chain(np.roll(np.eye(24), 1, axis=1), np.ones(24), Phi, 0.999)
    assert 3 * np.linalg.norm(problem.A, 2) < 0.5
    assert abs(np.linalg.eigvals(np.eye(2) - 3 * problem.A)).min() > 1
    recursion = build_matrix_recursion(problem, StepSchedule(0, 3))
    assert recursion.certify_block(MIN_START, 1, np.eye(3)) is None


@pytest.fixture
def inexact_moments(monkeypatch):
    """Exact steps that return fixed moments, with rounding errors large enough to see."""
    moments = StepMoments(
        mean=np.array([[3.0, -4.0]]),
        second_moment=np.array([[[10.0, -11], [-11, 20]]]),
        mean_error=np.array([0.05]),
        second_moment_error=np.array([[[0.2, 0.1], [0.1, 0.3]]]),
        is_finite=np.array([True]),
    )
    monkeypatch.setattr(f"{MODULE}.compute_step_moments", Mock(return_value=moments))
    return moments


def restart_with_stubs(monkeypatch, matrix_bounds):
    """Return the bounds at the restart and after it, and the stubs of both later recursions."""
    recursion = Mock(**{"bound_errors.return_value": np.array(matrix_bounds)})
    bands = Mock(return_value={"worse": np.array([9.0]), "better": np.array([8.0])})
    monkeypatch.setattr(f"{MODULE}.build_matrix_recursion", Mock(return_value=recursion))
    monkeypatch.setattr(f"{MODULE}.iterate_frames", bands)
    sums = build_outcome_sums(td.load("two-state"))
    counts = np.array([64, 65, 99])
    bounds = bound_from_exact_moments(sums, StepSchedule(0.5), counts, "parameter", 64)
    return bounds, recursion.bound_errors, bands


def test_restart_covers_the_worst_rounding_errors_of_the_exact_steps(monkeypatch, inexact_moments):
    bounds, bound_errors, bands = restart_with_stubs(monkeypatch, [5, 6])
    assert bounds == pytest.approx([30.5, 5, 6])
    bands.assert_not_called()
    start, Z, counts, _ = bound_errors.call_args.args
    assert (start, counts.tolist()) == (64, [65, 99])
    second_moment = inexact_moments.second_moment[0] + inexact_moments.second_moment_error[0]
    for direction in ([1, 0], [-0.6, 0.8]):
        mean = inexact_moments.mean[0] + 0.05 * np.array(direction)
        slack = Z - np.block([[second_moment, mean[:, None]], [mean, 1]])
        assert np.linalg.eigvalsh(slack)[0] == pytest.approx(0)
    assert Z[-1, -1] < 1.001


@pytest.mark.usefixtures("inexact_moments")
def test_bands_restart_from_a_distribution_whose_moments_are_a_multiple_of_the_bound(monkeypatch):
    bounds, bound_errors, bands = restart_with_stubs(monkeypatch, [5, np.inf])
    Z = bound_errors.call_args.args[1]
    restart = bands.call_args.kwargs["restart"]
    z = np.append(restart.mean, 1)
    moments = np.outer(z, z) + np.pad(restart.covariance, (0, 1))
    np.testing.assert_allclose(Z[-1, -1] * moments, Z, rtol=1e-12)
    assert (restart.count, bands.call_args.args[2].tolist()) == (64, [99])
    assert bounds[1:] == pytest.approx([5, 8 * Z[-1, -1]])


@pytest.mark.parametrize(
    ("affordable_count", "expected"), [(1e9, MAX_EXACT_STEPS), (1024, 1024), (1023, 512), (1, 64)]
)
def test_choose_restart_count_is_the_largest_affordable_power_of_two(
    monkeypatch, affordable_count, expected
):
    costs = Mock(**{"estimate_total_seconds.return_value": 2})
    seconds_per_step = 2 * MAX_EXACT_COST_RATIO / affordable_count
    monkeypatch.setattr(f"{MODULE}.estimate_costs", Mock(return_value=costs))
    monkeypatch.setattr(
        f"{MODULE}.estimate_step_seconds", lambda _, count: count * seconds_per_step
    )
    assert choose_restart_count(td.load("coin"), "parameter") == expected
