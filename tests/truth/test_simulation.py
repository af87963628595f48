import dataclasses
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

import td0lib as td
from td0lib.model.catalog import garnet
from td0lib.truth import batches, sample_buffer
from td0lib.truth.sampling_tables import build_sampling_tables

BOYAN = td.load("boyan")
# Two tilings of 40 states, whose 42 features are dependent.
TILES = np.hstack([np.eye(21)[(np.arange(40) + shift) // 2] for shift in (0, 1)]) / 2
PROBLEM_BY_LAYOUT = {
    "slots": BOYAN,
    "states": garnet(4, states=200, features=11),
    "sparse": td.Problem.from_table(
        garnet(2, states=40).table, TILES, 0.8, theta0=np.linspace(-1, 1, 42)
    ),
}
# The norm of theta_200 in each of three runs with seed 7, as computed by the released commit
# 46f78e6. Three runs make a batch of one and a batch of two, which have different kernels.
RELEASED_NORMS = [
    ("slots", "iid", [24.54632144323055, 25.170303599566726, 25.436155752154182]),
    ("slots", "markov", [24.979777251191194, 25.45220646280407, 23.73797161587474]),
    ("states", "iid", [0.5800053869615872, 0.5339242175608153, 0.4718459768365733]),
    ("states", "markov", [0.22901077076644288, 0.3402121844237806, 0.3206416460351048]),
    ("sparse", "iid", [3.8511957489286557, 3.909528947996878, 3.9469978275556508]),
    ("sparse", "markov", [3.972370556472965, 3.9815625529934553, 3.9297125278020903]),
]


def assert_results_equal(actual, expected):
    np.testing.assert_equal(dataclasses.asdict(actual), dataclasses.asdict(expected))


def compute_errors(problem, theta, metric):
    if metric == "parameter":
        return problem.error(theta)
    return np.sqrt((theta @ problem.Phi.T - problem.values) ** 2 @ problem.nu)


def find_last_exits(errors, epsilon):
    return np.where(errors > epsilon, np.arange(errors.shape[1]), -1).max(axis=1)


@pytest.mark.parametrize("layout, sampling, expected", RELEASED_NORMS)
def test_simulate_reproduces_released_paths(layout, sampling, expected):
    result = td.simulate(PROBLEM_BY_LAYOUT[layout], 200, runs=3, seed=7, sampling=sampling)
    # Other processors may round the last bits differently. Another sample changes far more.
    assert np.linalg.norm(result.theta[:, 0], axis=1) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("layout, sampling", [("states", "markov"), ("sparse", "iid")])
def test_prefetching_changes_no_path(monkeypatch, layout, sampling):
    simulate = partial(td.simulate, PROBLEM_BY_LAYOUT[layout], 600, runs=3, sampling=sampling)
    expected = simulate()
    monkeypatch.setattr(batches, "needs_prefetching", lambda *arguments: True)
    assert_results_equal(simulate(), expected)


@pytest.mark.parametrize(
    "state_count, run_count, expected", [(200, 1, False), (3000, 1, True), (3000, 64, False)]
)
def test_prefetching_is_for_large_tables_and_few_runs(state_count, run_count, expected):
    layout, tables = build_sampling_tables(garnet(4, state_count, features=11), is_markov=False)
    assert sample_buffer.needs_prefetching(layout, tables, run_count) == expected


@pytest.mark.parametrize("sampling", ["iid", "markov"])
@pytest.mark.parametrize("run_count", [4, 14, 150])
def test_path_does_not_depend_on_run_count_or_chunk_length(monkeypatch, sampling, run_count):
    expected = td.simulate(BOYAN, 600, runs=2, sampling=sampling).theta
    # No number of buffered steps divides a prime, so each chunk ends with a partial buffer.
    monkeypatch.setattr(batches, "MAX_CHUNK_STEPS", 131)
    result = td.simulate(BOYAN, 600, runs=run_count, sampling=sampling)
    assert (result.theta[:2] == expected).all()


@pytest.mark.parametrize("layout", PROBLEM_BY_LAYOUT)
@pytest.mark.parametrize(
    "options, epsilon",
    [
        ({}, None),
        ({"sampling": "markov", "average_from": 7}, 1),
        ({"metric": "value", "offset": 3}, None),
    ],
)
def test_simulate_matches_the_exact_moments(layout, options, epsilon):
    problem = PROBLEM_BY_LAYOUT[layout]
    assert build_sampling_tables(problem, is_markov=False)[0] == layout
    n = [300, 1, 10, 50]
    result = td.simulate(problem, n, 0.4, runs=20_000, scale=0.8, epsilon=epsilon, **options)
    expected = td.exact_mse(problem, n, 0.4, scale=0.8, **options)
    assert (abs(result.mse - expected) < 5 * result.mse_stderr).all()
    assert (result.mse_stderr < expected / 100).all()


@pytest.mark.parametrize("layout", PROBLEM_BY_LAYOUT)
def test_simulate_applies_the_td_update_of_some_outcome(layout):
    problem = PROBLEM_BY_LAYOUT[layout]
    path = td.simulate(problem, range(30), sigma=0.7, runs=1, offset=2.5).theta[0]
    assert (path[0] == problem.theta0).all()
    for k in range(29):
        td_errors = problem.reward - problem.psi @ path[k]
        candidates = path[k] + (k + 2.5) ** -0.7 * td_errors[:, None] * problem.phi
        assert abs(candidates - path[k + 1]).max(axis=1).min() < 1e-13


@pytest.mark.parametrize("state_count, layout", [(42, "slots"), (50, "states")])
def test_simulate_applies_the_td_update_to_wide_rows(state_count, layout):
    problem = garnet(3, states=state_count, features=41)
    assert build_sampling_tables(problem, is_markov=False)[0] == layout
    paths = td.simulate(problem, range(10), sigma=0, runs=3).theta
    assert (paths[0] == td.simulate(problem, range(10), sigma=0, runs=1).theta[0]).all()
    for theta, next_theta in zip(paths[2], paths[2, 1:], strict=False):
        candidates = theta + (problem.reward - problem.psi @ theta)[:, None] * problem.phi
        assert abs(candidates - next_theta).max(axis=1).min() < 1e-13


def test_simulate_averages_wide_rows_and_tracks_their_exits():
    problem = garnet(3, states=50, features=41)
    paths = td.simulate(problem, range(200), runs=40).theta
    averages = paths.cumsum(axis=1) / np.arange(1, 201)[:, None]
    errors = problem.error(averages)
    epsilon = np.median(errors[:, 150]) * (1 + 1e-9)
    result = td.simulate(problem, 199, runs=40, average_from=0, epsilon=epsilon)
    assert result.theta[:, 0] == pytest.approx(averages[:, -1])
    assert len(set(result.last_exit)) > 10
    assert (result.last_exit == find_last_exits(errors, epsilon)).all()


def test_simulate_uses_the_late_step_sizes():
    problem = td.Problem.from_chain([[1]], [0], [1], 0, theta0=[1])
    expected = np.prod(1 - 0.01 / (np.arange(300_000) + 7) ** 0.6)
    result = td.simulate(problem, 300_000, 0.6, runs=1, scale=0.01, offset=7)
    assert result.theta.item() == pytest.approx(expected, rel=1e-11)


def test_value_exits_do_not_depend_on_the_executor():
    options = {"n": 2000, "runs": 20, "epsilon": 0.5, "metric": "value", "offset": 4}
    with ProcessPoolExecutor(1) as pool:
        result = td.simulate(BOYAN, executor=pool, **options)
    assert len(set(result.last_exit)) > 10
    assert_results_equal(result, td.simulate(BOYAN, **options))


@pytest.mark.parametrize("layout", PROBLEM_BY_LAYOUT)
@pytest.mark.parametrize("options", [{}, {"sampling": "markov", "average_from": 7}])
@pytest.mark.parametrize("metric", ["parameter", "value"])
def test_summaries_match_the_paths(layout, options, metric):
    options = options | {"metric": metric}
    problem = PROBLEM_BY_LAYOUT[layout]
    paths = td.simulate(problem, range(401), runs=70, epsilon=1, **options).theta
    errors = compute_errors(problem, paths, metric)
    epsilon = np.median(errors[:, 300]) * (1 + 1e-9)
    last_exits = find_last_exits(errors, epsilon)
    assert len(set(last_exits)) > 10

    n = [400, 300]
    result = td.simulate(problem, n, runs=70, epsilon=epsilon, keep="summary", **options)
    squared_errors = errors[:, n] ** 2
    assert result.theta is None
    assert (result.last_exit == last_exits).all()
    assert list(result.unsettled) == [(last_exits >= count).sum() for count in n]
    assert result.mean == pytest.approx(paths[:, n].mean(axis=0))
    assert result.mse == pytest.approx(squared_errors.mean(axis=0))
    assert result.mse_stderr == pytest.approx(squared_errors.std(axis=0, ddof=1) / 70**0.5)


def test_last_exit_covers_no_exit_and_the_first_iterate():
    assert (td.simulate(BOYAN, 50, runs=3, epsilon=1e3).last_exit == -1).all()
    assert (td.simulate(BOYAN, 0, runs=3, epsilon=1).last_exit == 0).all()


@pytest.mark.parametrize("metric", ["parameter", "value"])
def test_last_exit_survives_cancellation_in_the_sparse_layout(metric):
    # A visit sets a state's error to zero, and 1e18 + 0.25 - 1e18 rounds to zero.
    theta0 = [1e9, 0.5] + [0] * 18
    problem = td.Problem.from_chain(np.full((20, 20), 0.05), np.zeros(20), gamma=0, theta0=theta0)
    assert build_sampling_tables(problem, is_markov=False)[0] == "sparse"
    result = td.simulate(problem, range(200), sigma=0, runs=50, epsilon=0.1, metric=metric)
    errors = compute_errors(problem, result.theta, metric)
    assert (result.last_exit == find_last_exits(errors, 0.1)).all()


def test_average_from_averages_the_iterates():
    paths = td.simulate(BOYAN, range(21), runs=5, sampling="markov").theta
    expected = np.stack([paths[:, 3], paths[:, 7:].mean(axis=1)], axis=1)
    result = td.simulate(BOYAN, [3, 20], runs=5, sampling="markov", average_from=7, epsilon=1)
    assert result.theta == pytest.approx(expected)


@pytest.mark.parametrize("layout", PROBLEM_BY_LAYOUT)
def test_path_depends_only_on_the_seed_and_the_run_index(layout):
    problem = PROBLEM_BY_LAYOUT[layout]
    expected = td.simulate(problem, [40_000], runs=131, seed=5)
    assert len(np.unique(expected.theta, axis=0)) == 131
    for thread_count in (1, 5):
        with ThreadPoolExecutor(thread_count) as pool:
            result = td.simulate(problem, [40_000], runs=131, seed=5, executor=pool)
        assert_results_equal(result, expected)

    more_stops = td.simulate(problem, [17, 40_000, 41_000], runs=131, seed=5, keep="moments")
    assert more_stops.mse[1] == expected.mse[0]
    assert (more_stops.mean[1] == expected.mean[0]).all()
    fewer_runs = td.simulate(problem, [3, 40_000], runs=3, seed=5)
    assert (fewer_runs.theta[:, 1] == expected.theta[:3, 0]).all()
    other_seed = td.simulate(problem, [3, 40_000], runs=3, seed=6)
    assert (other_seed.theta[:, 1] != fewer_runs.theta[:, 1]).any(axis=1).all()


def test_simulate_accepts_a_catalog_name():
    assert_results_equal(td.simulate("boyan", 10, runs=4), td.simulate(BOYAN, 10, runs=4))


@pytest.mark.parametrize(
    "problem, options, message",
    [
        ("baird", {"n": 1e6, "runs": 2}, "squared error .* diverges for every step size"),
        ("baird", {"n": 1e9, "runs": 2}, "An iterate .* diverges for every step size"),
        (BOYAN.scaled(features=100), {"n": 1e4}, "range of float64.*transient"),
        ("baird", {"sampling": "markov"}, "state weights"),
        (BOYAN, {"sampling": "Markov"}, "'iid' or 'markov'"),
        (BOYAN, {"runs": 0}, "runs must be a whole number from 1"),
        (BOYAN, {"runs": 2.5}, "runs must be a whole number"),
        (BOYAN, {"seed": -1}, "seed must"),
        (BOYAN, {"seed": None}, "seed must"),
        (BOYAN, {"average_from": -1}, "average_from must"),
        (BOYAN, {"epsilon": 0}, "epsilon must"),
        (BOYAN, {"epsilon": 1e-200}, "epsilon must"),
        (BOYAN, {"metric": "values"}, "metric must"),
        (BOYAN, {"offset": 0.5}, "offset must"),
        (BOYAN, {"keep": "all"}, "keep must"),
        (BOYAN, {"executor": 4}, "executor must"),
        (BOYAN, {"progress": True}, "progress must"),
        (BOYAN, {"runs": 1e9}, "keep='summary'"),
        (BOYAN, {"n": 1e18}, "runs times max"),
    ],
)
def test_simulate_rejects_invalid_calls(problem, options, message):
    with pytest.raises(td.ProblemError, match=message):
        td.simulate(problem, **{"n": 10} | options)


def test_simulate_rejects_drift_off_the_span():
    problem = td.Problem.from_chain([[1]], [1], [[2, 1.9]], 0.5, theta0=[30, 30])
    options = {"n": 5000, "sigma": 0.3, "runs": 2}
    with pytest.raises(td.ProblemError, match="off the span"):
        td.simulate(problem, scale=2, epsilon=0.1, **options)
    assert td.simulate(problem.reduced(), scale=2, epsilon=0.1, **options).last_exit.max() < 5000
    assert td.simulate(problem, scale=0.1, **options).mse[0] < 1e-20


def test_simulate_returns_from_a_transient():
    problem = td.Problem.from_chain([[1]], [0], [1], 0, theta0=[1])
    factors = 1 - 36.5 / np.sqrt(np.arange(1, 601))
    expected = np.cumprod(factors)[[299, 599]]
    assert abs(expected[0]) > 1e100
    result = td.simulate(problem, [300, 600], runs=2, scale=36.5)
    assert result.theta[0, :, 0] == pytest.approx(expected, rel=1e-10, abs=0)


@pytest.mark.parametrize("feature_scale, reward_scale", [(1, 1e-140), (1e-45, 1e45)])
def test_mse_stderr_does_not_overflow_or_underflow(feature_scale, reward_scale):
    problem = BOYAN.scaled(features=feature_scale, rewards=reward_scale)
    result = td.simulate(problem, 10, runs=600, scale=problem.feature_bound**-2)
    unit = result.mse[0]
    squared_errors = problem.error(result.theta[:, 0]) ** 2 / unit
    assert result.mse_stderr[0] / unit == pytest.approx(squared_errors.std(ddof=1) / 600**0.5)
