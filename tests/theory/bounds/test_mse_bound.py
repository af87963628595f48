from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import td0lib as td
from td0lib.model.catalog import garnet, get_catalog_descriptions
from td0lib.model.step_schedule import StepSchedule
from td0lib.theory.bounds.mse_bound import (
    MAX_EARLY_RATIO,
    SINGLE_STEP_COUNT,
    BlockPlan,
    Restart,
    add_margins,
    bound_early_errors,
    compute_band_bound,
    compute_frame_bounds,
    compute_relative_margin,
    iterate_frames,
)
from td0lib.theory.bounds.outcome_sums import build_outcome_sums
from td0lib.theory.bounds.rounding import RELATIVE_MARGIN, UNDERFLOW_MARGIN, RoundingErrors

COUNTS = np.array([0, 1, 2, 5, 20, 100, 500])
seeded = settings(derandomize=True, deadline=None, max_examples=25)


def build_random_problem(seed, feature_norm, feature_count=None):
    rng = np.random.default_rng(seed)
    d = feature_count or rng.integers(1, 7)
    problem = garnet(seed, states=d + 4, features=d, branching=2, gamma=rng.choice([0.5, 0.99]))
    problem = problem.scaled(features=2 * feature_norm)
    return problem.starting_at(problem.theta_star + rng.choice([0, 1, 100]) * rng.normal(size=d))


def test_band_bound_covers_the_enumerated_error_of_three_steps():
    problem = td.load("defective")
    exact = 0
    for path in product(range(len(problem.prob)), repeat=3):
        theta = problem.theta0
        for k, outcome in enumerate(path):
            td_error = problem.reward[outcome] - problem.psi[outcome] @ theta
            theta = theta + 2 / (k + 1) * td_error * problem.phi[outcome]
        exact += problem.prob[list(path)].prod() * problem.error(theta) ** 2
    assert exact <= compute_band_bound(problem, 3, sigma=1, scale=2)[0] <= 1.1 * exact


@pytest.mark.parametrize("name", sorted(set(get_catalog_descriptions()) - {"baird", "taxi"}))
def test_band_bound_is_close_above_the_error_on_the_catalog(name):
    problem = td.load(name)
    ratios = compute_band_bound(problem, COUNTS[1:], 0.4) / td.exact_mse(problem, COUNTS[1:], 0.4)
    assert 1 <= ratios.min() <= np.median(ratios) <= 1.5
    assert ratios.max() <= 5


@seeded
@given(st.integers(0, 10**6), st.floats(0.05, 2.5), st.floats(0.3, 1))
def test_frame_bounds_all_exceed_the_error(seed, feature_norm, sigma):
    problem = build_random_problem(seed, feature_norm)
    exact = td.exact_mse(problem, COUNTS, sigma)
    for bound in compute_frame_bounds(problem, COUNTS, StepSchedule(sigma)).values():
        assert np.all(bound >= exact)


@seeded
@given(st.integers(0, 10**6), st.floats(0.3, 1.5), st.floats(0, 1))
def test_frame_bounds_exceed_the_error_with_early_and_long_blocks(seed, feature_norm, sigma):
    problem = build_random_problem(seed, feature_norm)
    exact = td.exact_mse(problem, COUNTS, sigma)
    plan = BlockPlan(single_step_count=3, divisor=4)
    for bound in compute_frame_bounds(problem, COUNTS, StepSchedule(sigma), plan).values():
        assert np.all(bound >= exact)


def test_band_bound_equals_the_error_with_one_feature():
    problem = td.load("two-state-scalar").starting_at(5)
    n = np.arange(3000)
    ratios = compute_band_bound(problem, n, 0.6, scale=3) / td.exact_mse(problem, n, 0.6, scale=3)
    assert 1 <= ratios.min() <= ratios.max() <= 1 + 1e-6


def test_band_bound_equals_the_value_error_with_one_feature_and_an_offset():
    options = {"n": [1, 20, 300], "sigma": 0.6, "scale": 3, "offset": 7.5, "metric": "value"}
    expected = td.exact_mse("two-state-scalar", **options)
    assert compute_band_bound("two-state-scalar", **options) == pytest.approx(expected, rel=1e-6)


def test_frame_bounds_are_looser_with_long_blocks_than_with_single_steps():
    arguments = (td.load("coin"), 500, StepSchedule(0.5))
    (single_steps,) = compute_frame_bounds(*arguments).values()
    (long_blocks,) = compute_frame_bounds(*arguments, BlockPlan(3, divisor=2)).values()
    assert 1.05 < long_blocks / single_steps < 2


def test_band_bound_starts_from_theta0():
    problem = td.load("two-state-scalar")
    assert compute_band_bound(problem, 0, theta0=5) == pytest.approx((5 - problem.theta_star) ** 2)


def test_fitted_norms_tighten_the_bound_when_steps_expand():
    problem = build_random_problem(0, 3, feature_count=4)
    bounds = compute_frame_bounds(problem, 500, StepSchedule(0.35))
    best_unfitted = min(bound for name, bound in bounds.items() if not name.startswith("fitted"))
    assert td.exact_mse(problem, 500, 0.35) <= min(bounds.values()) <= best_unfitted / 10


def test_band_bound_is_close_with_more_features_than_bands():
    problem = build_random_problem(1, 1, feature_count=20)
    ratios = compute_band_bound(problem, COUNTS) / td.exact_mse(problem, COUNTS)
    assert 1 <= ratios.min() <= ratios.max() <= 5


@pytest.mark.parametrize(
    ("name", "sigma"), [("boyan", 0.5), ("defective", 0.8), ("coin", 1), ("two-state", 0)]
)
def test_band_bound_is_close_at_long_horizons(name, sigma):
    n = [SINGLE_STEP_COUNT, SINGLE_STEP_COUNT + 1, 1e5, 1e8, 1e12]
    ratios = compute_band_bound(name, n, sigma) / td.exact_mse(name, n, sigma)
    assert 1 <= ratios.min() <= ratios.max() <= 5


def test_band_bound_does_not_depend_on_the_other_counts():
    bound = compute_band_bound("coin", [10**6, 7, 10**6, 0, 999_999])
    assert bound[0] == bound[2] == compute_band_bound("coin", 1e6)[0]
    assert bound[1] == pytest.approx(compute_band_bound("coin", 7)[0])


@pytest.mark.parametrize("theta0", [[0, 0], [1, 2]])
def test_band_bound_does_not_underflow_without_noise(theta0):
    problem = td.Problem.from_chain([[0.5, 0.5]] * 2, [0, 0], None, 0.5, theta0=theta0)
    assert 0 < compute_band_bound(problem, 1e9)[0] < 1e-200


def test_band_bound_uses_the_span_of_dependent_features():
    Phi = [[0.3, 0.3], [0.6, 0.6]]
    problem = td.Problem.from_chain([[0.5, 0.5]] * 2, [1, 0], Phi, 0.5, theta0=[5, -4])
    assert compute_band_bound(problem, COUNTS) == pytest.approx(
        td.exact_mse(problem, COUNTS), rel=1e-6
    )


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("baird", {}, "positive definite"),
        ("garnet", {"sigma": 0, "scale": 1000}, "overflows by n = 500.*at most 4"),
        ("garnet", {"scale": 1e300}, "scale times"),
        ("garnet", {"sigma": 1.5}, "sigma"),
        ("garnet", {"n": 1e15}, "Too many steps"),
    ],
)
def test_band_bound_rejects_invalid_arguments(name, options, message):
    with pytest.raises(td.ProblemError, match=message):
        compute_band_bound(name, **{"n": 500} | options)


@pytest.mark.parametrize(("sigma", "divisor"), [(0, 2), (0.5, 1000)])
def test_blocks_are_exact_for_one_noiseless_feature_and_one_step_size_each(
    monkeypatch, sigma, divisor
):
    monkeypatch.setattr("td0lib.theory.bounds.mse_bound.TABLE_BATCH_SIZE", 4)
    problem = td.Problem.from_chain([[1]], [0], [0.5], 0.5, theta0=[3])
    n = np.arange(1, 60)
    expected = 9 * np.cumprod(1 - 0.125 * n ** -float(sigma)) ** 2
    plan = BlockPlan(single_step_count=5, divisor=divisor)
    (bound,) = compute_frame_bounds(problem, n, StepSchedule(sigma), plan).values()
    assert bound / expected == pytest.approx(1 + RELATIVE_MARGIN, rel=1e-11)


@pytest.mark.parametrize("on_policy", [True, False])
def test_band_bound_suggests_a_scale_at_which_no_update_expands(on_policy):
    weights = None if on_policy else [0.3, 0.3, 0.4]
    P = [[0.2, 0.5, 0.3], [0.6, 0.1, 0.3], [0.1, 0.1, 0.8]]
    problem = td.Problem.from_chain(P, [1, 0, 2], [[3, 1], [1, -2], [2, 2]], 0.5, weights=weights)
    with pytest.raises(td.ProblemError, match="overflows by n = 300:") as raised:
        compute_band_bound(problem, [400, 1, 300], sigma=0, scale=100)
    scale = float(str(raised.value).split()[-1].removesuffix("."))

    def compute_growth(alpha):
        updates = np.eye(2) - alpha * problem.phi[:, :, None] * problem.psi[:, None]
        return np.linalg.eigvalsh(np.tensordot(problem.prob, updates.mT @ updates, 1))[-1]

    assert compute_growth(scale) < 1
    if on_policy:
        assert scale == pytest.approx(1 / 10)  # the longest feature is (3, 1)
    else:
        assert compute_growth(1.02 * scale) > 1


@pytest.mark.parametrize(("end", "expected"), [(3, [8]), (8, [8]), (15, [8, 11, 14, 18])])
def test_block_edges_grow_by_the_divisor_until_they_reach_the_end(end, expected):
    assert BlockPlan(divisor=4).compute_edges(8, end).tolist() == expected


@pytest.mark.parametrize("single_step_count", [0, 12, 100])
@pytest.mark.parametrize("metric", ["parameter", "value"])
def test_restart_from_exact_moments_is_close_above_the_error(
    compute_exact_moments, metric, single_step_count
):
    problem = td.load("two-state-scalar").starting_at([1])
    schedule = StepSchedule(0.5, 3)
    means, covariances = compute_exact_moments(problem, schedule, 30)
    unit = problem.nu @ problem.Phi**2 if metric == "value" else 1
    counts = np.arange(7, 31)
    (bound,) = iterate_frames(
        build_outcome_sums(problem),
        schedule,
        counts,
        metric=metric,
        block_plan=BlockPlan(single_step_count, divisor=1000),
        restart=Restart(7, means[7], covariances[7]),
    ).values()
    ratios = bound / (unit * (means[counts, 0] ** 2 + covariances[counts, 0, 0]))
    assert ratios[counts <= max(7, single_step_count)] == pytest.approx(1, rel=1e-12)
    assert 1 - 1e-12 <= ratios.min() <= ratios.max() < 1.5


@pytest.mark.parametrize("metric", ["parameter", "value"])
def test_early_bound_is_kept_exactly_where_its_lower_bound_is_close(monkeypatch, metric):
    # On the coin a step multiplies the variance by (1 - alpha / 5)^2, which is bounded below by
    # 1 - 2 alpha / 5. The upper bound is exact.
    monkeypatch.setattr("td0lib.theory.bounds.mse_bound.MAX_EARLY_COUNT", 30)
    sums = build_outcome_sums(td.load("coin").starting_at([3]))
    schedule = StepSchedule(0.1, 2.6)
    bias = 9
    variance = 0
    min_variance = 0
    expected = [bias]
    for alpha in schedule(np.arange(30)):
        bias *= (1 - alpha / 5) ** 2
        variance = (1 - alpha / 5) ** 2 * variance + alpha**2 / 4
        min_variance = max(1 - 2 * alpha / 5, 0) * min_variance + alpha**2 / 4
        is_close = bias + variance <= MAX_EARLY_RATIO * (bias + min_variance)
        expected.append(bias + variance if is_close else np.inf)
    assert np.isinf(expected[:30]).any()
    assert np.isfinite(expected[30])
    unit = 0.25 if metric == "value" else 1
    bounds = bound_early_errors(sums, schedule, np.arange(32), metric)
    assert bounds == pytest.approx(unit * np.append(expected, np.inf))
    assert bound_early_errors(sums, schedule, np.array([31]), metric) == np.inf


@pytest.mark.parametrize("metric", ["parameter", "value"])
def test_early_bound_equals_the_error_with_one_feature(metric):
    problem = td.load("two-state-scalar").starting_at([30])
    counts = np.array([0, 1, 2, 9])
    bounds = bound_early_errors(build_outcome_sums(problem), StepSchedule(1, 3), counts, metric)
    assert bounds == pytest.approx(td.exact_mse(problem, counts, 1, scale=3, metric=metric))


def test_add_margins_keeps_an_initial_error_of_zero():
    bounds = add_margins(np.array([0, 0, 4.0]), np.array([0, 1, 2]), 0.25)
    assert bounds.tolist() == [0, UNDERFLOW_MARGIN, 5]


@pytest.mark.parametrize(("rewards", "magnitude"), [([6, 6], 6), ([6, -6], 3), ([0, 0], np.inf)])
def test_relative_margin_is_the_effect_of_the_error_of_theta_star_on_a_square(
    monkeypatch, rewards, magnitude
):
    # The error is relative to the larger of theta* and the rewards over the features.
    problem = td.Problem.from_chain([[0.5, 0.5]] * 2, rewards, [2, 2], 0.5)
    rounding = RoundingErrors(td_error=None, theta_star=np.array([0.3]), A=None)
    monkeypatch.setattr(
        "td0lib.theory.bounds.mse_bound.bound_rounding_errors", lambda sums: rounding
    )
    expected = max((1 + 0.3 / magnitude) ** 2 - 1, RELATIVE_MARGIN)
    assert compute_relative_margin(build_outcome_sums(problem)) == pytest.approx(expected)
