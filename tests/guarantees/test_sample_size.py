import re
from unittest.mock import Mock

import numpy as np
import pytest

import td0lib as td
from td0lib.checks.claim import Claim, collect_checks
from td0lib.guarantees import envelope_search
from td0lib.guarantees.envelope_search import Candidate
from td0lib.guarantees.sample_size import (
    _build_sample_size,
    _check_magnitudes,
    compute_sample_sizes,
)
from td0lib.model.catalog import garnet
from td0lib.model.step_schedule import StepSchedule
from td0lib.theory.bounds.gaussian_moments import total_moment
from td0lib.theory.bounds.harmonic_envelope import PowerEnvelope
from td0lib.theory.bounds.log_time import EnvelopeSolution

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
NOISELESS = td.Problem.from_chain([[0.5, 0.5]] * 2, [0, 0], [0.25, 0.5], 0.9)


@pytest.fixture(scope="session")
def coin_size():
    return td.samples_needed("coin", 0.3, sigma=0.5)


@pytest.mark.parametrize(
    ("problem", "epsilon", "sigma", "scale"),
    [
        ("coin", 0.3, 0.5, 1),
        ("flip", 0.1, 1, 1),
        ("flip", 0.2, 1, 6),
        ("defective", 0.1, 0.6, 1),
        ("boyan", 3, 0.5, 1),
        ("eq10-fails", 0.2, 0.7, 3),
        (garnet(100, states=5, features=1), 0.1, 0.6, 1),
        (NOISELESS.starting_at([1]), 0.01, 0.4, 1),
    ],
)
def test_samples_needed_is_within_20_times_the_simulated_last_exit(problem, epsilon, sigma, scale):
    needed = td.samples_needed(problem, epsilon, sigma=sigma, scale=scale)
    runs = td.simulate(
        td.load(problem), 2 * needed.n, sigma, 200, scale=scale, epsilon=epsilon, keep="summary"
    )
    simulated = np.quantile(runs.last_exit + 1, 0.95)
    assert max(needed.n / 20, needed.lower) <= simulated <= needed.n


@pytest.mark.parametrize("offset", [1, 30.5, 1e15])
def test_samples_needed_follows_the_deterministic_decay_with_an_offset_in_both_metrics(offset):
    problem = td.Problem.from_chain([[1]], [1], [0.5], 0.5)
    scale = 0.05 * offset**0.5
    errors = 4 * np.cumprod(1 - 0.125 * scale / np.sqrt(np.arange(10**6) + offset))
    for metric, unit in (("parameter", 1), ("value", 0.5)):
        first_count = 1 + np.argmax(unit * errors <= 1e-2)
        needed = td.samples_needed(
            problem, 1e-2, 0.999, 0.5, scale=scale, offset=offset, metric=metric
        )
        assert first_count <= needed.n <= 1.3 * first_count
        assert unit * errors[needed.n - 1] <= needed.envelope(needed.n) <= 1e-2


def count_failed_checks(is_late):
    """Run the book's check that at most 5% of the runs exit late."""
    with collect_checks() as checks:
        Claim("samples-needed").sample("Late exits", is_late, "<=", 0.05)
    return sum(check.failed for check in checks)


def test_path_check_fails_without_the_sum_over_later_times(coin_size):
    problem = td.load("coin")
    last_exits = td.simulate(problem, 50_000, 0.5, 1000, epsilon=0.3, keep="summary").last_exit
    assert count_failed_checks(last_exits >= coin_size.n) == 0
    with total_moment.override(total_moment(drift_moment=0)):
        assert count_failed_checks(last_exits >= td.samples_needed(problem, 0.3, sigma=0.5).n) == 1


def test_path_check_fails_when_delta_is_doubled():
    # One sample in a hundred moves theta to theta*, which makes Ville's inequality an equality.
    problem = td.Problem.from_chain(
        [[0.5, 0.5]] * 2, [0, 0], [1, 0], 0, weights=[0.01, 0.99], theta0=[1]
    )
    steps = {"sigma": 0.5, "scale": 1e7, "offset": 1e14}
    last_exits = td.simulate(problem, 400, runs=10_000, epsilon=0.99, **steps).last_exit
    assert count_failed_checks(last_exits >= td.samples_needed(problem, 0.99, 0.05, **steps).n) == 0
    assert count_failed_checks(last_exits >= td.samples_needed(problem, 0.99, 0.1, **steps).n) == 1


def test_envelope_contains_the_paths_and_is_close_to_them(coin_size):
    problem = td.load("coin")
    n = np.arange(coin_size.start, 4 * coin_size.n, 25)
    errors = problem.error(td.simulate(problem, n, runs=400).theta)
    ratios = (errors / coin_size.envelope(n)).max(axis=1)
    assert np.mean(ratios > 1) <= 0.05
    assert ratios.max() > 0.7


@pytest.mark.parametrize(("name", "epsilon"), [("forest", 1), ("random-walk-5", 0.1)])
def test_samples_needed_brackets_the_simulated_count_of_the_value_error(name, epsilon):
    options = {"sigma": 0.7, "scale": 5, "offset": 20, "metric": "value"}
    needed = td.samples_needed(name, epsilon, **options)
    runs = td.simulate(td.load(name), needed.n, runs=200, epsilon=epsilon, **options)
    simulated = np.quantile(runs.last_exit + 1, 0.95)
    assert 0 < needed.lower <= simulated <= needed.n <= 15 * simulated


@pytest.mark.parametrize(("metric", "unit"), [("parameter", 1), ("value", 0.5)])
def test_lower_bound_is_just_below_the_count_of_a_deterministic_decay(metric, unit):
    problem = td.Problem.from_chain([[1]], [1], [0.5], 0.5)
    errors = 4 * unit * np.cumprod(1 - 0.125 / np.sqrt(np.arange(1, 10**4)))
    first_count = 1 + np.argmax(errors <= 1e-3)
    lower = td.samples_needed(problem, 1e-3, sigma=0.5, metric=metric).lower
    assert 0.8 * first_count <= lower <= first_count


def test_compute_sample_sizes_agrees_with_samples_needed_for_each_schedule():
    schedules = [StepSchedule(0.6, 2, 10), StepSchedule(1e-12)]
    first, second = compute_sample_sizes(td.load("two-state"), schedules, 0.1, 0.05, metric="value")
    expected = td.samples_needed("two-state", 0.1, sigma=0.6, scale=2, offset=10, metric="value")
    assert (first.n, first.lower, second) == (expected.n, expected.lower, None)


def test_samples_needed_follows_the_deterministic_decay():
    problem = td.Problem.from_chain([[1]], [1], [0.5], 0.5)
    errors = 4 * np.cumprod(1 - 0.125 / np.sqrt(np.arange(1, 10**4)))
    first_count = 1 + np.argmax(errors <= 1e-3)
    assert (
        first_count
        <= td.samples_needed(problem, 1e-3, delta=0.999, sigma=0.5).n
        <= 1.3 * first_count
    )


@pytest.mark.parametrize("name", ["coin", "defective"])
def test_envelope_decreases_and_is_below_epsilon_at_n(name):
    for sigma in (0.01, 0.5, 0.999, 1):
        needed = td.samples_needed(name, 0.1, sigma=sigma)
        radii = needed.log10_envelope(needed.log10_n * np.geomspace(1, 1e4, 2000))
        assert radii[0] <= -1
        assert np.all(np.diff(radii) <= 0)
        assert radii[-1] < -100
        assert (needed.n is None) == (needed.log10_n > 18)


def test_samples_needed_returns_the_best_exponent():
    best = td.samples_needed("boyan", 0.1)
    assert td.samples_needed("boyan", 0.1, sigma=best.sigma).n == best.n
    for sigma in (0.6, 0.8):
        assert best.log10_n <= td.samples_needed("boyan", 0.1, sigma=sigma).log10_n


def test_samples_needed_follows_the_stationary_variance_at_a_tiny_epsilon():
    # The error is near normal with variance 0.625 alpha, and has to stay within about sqrt(ln n)
    # standard deviations.
    log10_min_count = 2 * (600 + np.log10(0.625))
    assert (
        log10_min_count < td.samples_needed("coin", 1e-300, sigma=0.5).log10_n < log10_min_count + 8
    )


def test_samples_needed_counts_noise_that_rounds_to_zero():
    problem = td.Problem.from_chain([[0.5, 0.5]] * 2, [1 + 1e-9, 1 - 1e-9], [1, 1], 1 - 2**-30)
    assert not problem.td_error.any()
    # The stationary variance is alpha 1e-18 / (2 A), and it must fall below epsilon^2.
    assert td.samples_needed(problem, 1e-12, sigma=0.5).log10_n > 2 * np.log10(
        1e-18 * 2**29 / 1e-24
    )


@pytest.mark.parametrize("probability", [1e-8, 1e-12])
def test_samples_needed_covers_the_last_rare_reward_that_exceeds_epsilon(probability):
    problem = td.Problem.from_chain(
        [[1 - probability, probability]] * 2, [[0, 1]] * 2, [0.5, 0.5], 0.5
    )
    epsilon = 0.5 * probability**0.5
    # Until count 0.9 / probability, one such reward moves theta by more than epsilon. One of them
    # comes in the 0.1 / probability steps before that with a probability above delta.
    log10_min_count = np.log10(0.8 / probability)
    assert (
        log10_min_count
        < td.samples_needed(problem, epsilon, sigma=0.5).log10_n
        < log10_min_count + 2.5
    )


def test_samples_needed_covers_a_rare_reward_at_every_feature_scale():
    probability = 1e-10
    reward = 1e12**0.3
    problem = td.Problem.from_chain(
        [[1 - probability, probability]] * 2, [[0, reward]] * 2, [1, 1], 0, weights=[0.5, 0.5]
    )
    counts = [
        td.samples_needed(problem.scaled(unit), 1 / unit, sigma=0.3, scale=unit**-2).n
        for unit in (1, 1e-30, 1e10, 1e34)
    ]
    # Until count 1e12 one reward moves theta by more than epsilon, and one comes every 1e10 steps.
    assert min(counts) > 0.99e12
    assert counts == pytest.approx([counts[0]] * len(counts))


def test_samples_needed_handles_an_entry_that_is_never_updated():
    P = [[0.5, 0.3, 0.2], [0.4, 0.4, 0.2], [0.3, 0.3, 0.4]]
    problem = td.Problem.from_chain(
        P, [1, 0, 0], None, 0.8, weights=[0.7, 0.3, 0], theta0=[0, 0, 9]
    )
    needed = td.samples_needed(problem, 0.5, sigma=0.6)
    runs = td.simulate(problem, 2 * needed.n, 0.6, 200, epsilon=0.5, keep="summary")
    assert needed.n / 100 <= np.quantile(runs.last_exit, 0.95) < needed.n


@pytest.mark.parametrize("epsilon", [1e6, 1.7e308])
def test_samples_needed_is_small_at_a_huge_epsilon(epsilon):
    assert td.samples_needed("coin", epsilon, sigma=0.5).n < 10


def test_samples_needed_decreases_for_a_start_at_theta_star():
    assert td.samples_needed(NOISELESS, 1e-9).envelope([5, 500]).tolist() == [0, 0]
    problem = td.load("forest")
    near = td.samples_needed(problem, 5, sigma=0.6, theta0=problem.theta_star)
    assert near.n < td.samples_needed(problem, 5, sigma=0.6).n


def test_samples_needed_is_invariant_to_units_and_redundant_features():
    problem = td.load("two-state-scalar")
    duplicated = td.Problem.from_table(
        problem.table,
        np.hstack([problem.Phi, problem.Phi]) / np.sqrt(2),
        problem.gamma,
        theta0=[3, -3],
    )
    expected = pytest.approx(td.samples_needed(problem, 0.1, sigma=0.6).log10_n)
    assert td.samples_needed(duplicated, 0.1, sigma=0.6).log10_n == expected
    assert td.samples_needed(problem.scaled(rewards=1e30), 1e29, sigma=0.6).log10_n == expected
    assert (
        td.samples_needed(problem.scaled(features=10), 0.01, sigma=0.6, scale=0.01).log10_n
        == expected
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"p": "baird"}, "positive definite"),
        ({"epsilon": 0}, "epsilon"),
        ({"epsilon": np.nan}, "epsilon"),
        ({"delta": 1}, r"delta must be in \[1e-300, 1\)"),
        ({"sigma": 0}, r"sigma must be in \(0, 1\]"),
        ({"sigma": 1.1}, r"sigma must be in \(0, 1\]"),
        ({"scale": -1}, "scale"),
        ({"offset": 0.5}, "offset"),
        ({"metric": "values"}, "metric"),
        ({"scale": 1e308}, "scale"),
        ({"delta": 5e-324}, "delta"),
        ({"theta0": [1, 2]}, "theta0"),
        ({"sigma": 1e-12}, "too large"),
        ({"p": NOISELESS, "theta0": [1e-200]}, "theta0"),
    ],
)
def test_samples_needed_rejects_invalid_arguments(options, message):
    with pytest.raises(td.ProblemError, match=message):
        td.samples_needed(**{"p": "coin", "epsilon": 0.1} | options)


def test_envelope_rejects_counts_before_its_start(coin_size):
    with pytest.raises(td.ProblemError, match=f"starts at n = {coin_size.start}"):
        coin_size.envelope(coin_size.start - 1)


def test_sample_size_is_the_first_count_at_which_the_bias_fits_in_epsilon():
    needed = td.samples_needed(NOISELESS.starting_at([1]), 0.01, sigma=0.4)
    assert needed.envelope(needed.n) <= 0.01 < needed.envelope(needed.n - 1)
    assert needed.log10_n == pytest.approx(np.log10(needed.n))
    assert needed.sigma == 0.4


def test_log10_envelope_agrees_with_envelope(coin_size):
    n = coin_size.start * np.array([1, 2, 100])
    assert coin_size.log10_envelope(np.log10(n)) == pytest.approx(np.log10(coin_size.envelope(n)))
    with pytest.raises(td.ProblemError, match="finite"):
        coin_size.log10_envelope([30, np.inf])


def test_envelope_names_a_start_beyond_the_integers_by_its_logarithm():
    needed = td.samples_needed("coin", 1e-30, sigma=0.5)
    assert (needed.n, needed.start) == (None, None)
    with pytest.raises(td.ProblemError, match=r"n = 10\^") as raised:
        needed.envelope(5)
    log10_start = float(re.search(r"10\^([\d.]+)", str(raised.value))[1])
    assert np.isfinite(needed.log10_envelope(log10_start + 0.001))
    with pytest.raises(td.ProblemError, match="starts at"):
        needed.log10_envelope(log10_start - 0.001)


@pytest.mark.parametrize(
    ("feature", "sigma", "scale", "is_applicable"),
    [(1.4, 1, 1, True), (1.42, 1, 1, False), (1.4, 0.99, 1, False), (1.4, 1, 0.99, False)],
)
def test_samples_needed_uses_the_harmonic_theorem_only_under_its_hypotheses(
    feature, sigma, scale, is_applicable, monkeypatch
):
    optimize = Mock(wraps=envelope_search.optimize_power_envelope)
    monkeypatch.setattr(envelope_search, "optimize_power_envelope", optimize)
    monkeypatch.setattr(envelope_search, "build_moment_model", Mock(return_value=None))
    problem = td.Problem.from_chain([[0.5, 0.5]] * 2, [1, 0], [feature, 1], 0.5)
    td.samples_needed(problem, 0.1, 0.02, sigma, scale=scale)
    expected_targets = [(0.1, 0.02)] if is_applicable else []
    assert [call.args[2:] for call in optimize.mock_calls[:1]] == expected_targets


@pytest.mark.parametrize(
    ("features", "rewards", "options", "message"),
    [
        (1e10, 1, {"scale": 1e71}, "^scale times"),
        (1e-20, 1e-81, {}, "^The largest noise"),
        (1, 1, {"theta0": [1e101]}, "^The largest entry"),
        (1, 1, {"epsilon": 1e-301}, "^epsilon"),
        (1, 1, {"delta": 1.5}, "^delta"),
    ],
)
def test_samples_needed_rejects_magnitudes_past_the_documented_limits(
    features, rewards, options, message
):
    problem = td.load("coin").scaled(features, rewards)
    with pytest.raises(td.ProblemError, match=message):
        td.samples_needed(problem, **{"epsilon": 0.1, "sigma": 0.5} | options)


def convert_times(start_time, end_time, offset):
    curve = PowerEnvelope(start=start_time, log_Y=0, lam=0.5)
    rms_bounds = [Mock(schedule=StepSchedule(0.7, 2, offset))]
    return _build_sample_size(Candidate(EnvelopeSolution(end_time, curve), rms_bounds, lower=3))


@pytest.mark.parametrize("offset", [1, 7.5, 1e15])
@pytest.mark.parametrize(("end_count", "expected"), [(40.2, 41), (40, 41), (39.999, 40)])
def test_sample_size_rounds_its_end_up_and_its_start_to_the_nearest_count(
    offset, end_count, expected
):
    size = convert_times(np.log1p(12 / offset), np.log1p(end_count / offset), offset)
    assert (size.n, size.start, size.lower, size.sigma) == (expected, 12, 3, 0.7)
    assert size.log10_n == pytest.approx(np.log10(expected))
    radius = ((12 + offset) / (99 + offset)) ** 0.5
    assert size.envelope([12, 99]) == pytest.approx([1, radius])
    assert 10 ** size.log10_envelope(np.log10([12.000001, 99])) == pytest.approx([1, radius])


@pytest.mark.parametrize("offset", [1, 1e6])
def test_sample_size_keeps_only_the_logarithm_of_a_count_past_1e18(offset):
    start_time, end_time = np.log1p(np.array([0.9e18, 1.1e18]) / offset)
    size = convert_times(start_time, end_time, offset)
    assert (size.start, size.n) == (pytest.approx(0.9e18), None)
    assert 0 < size.log10_n - np.log10(1.1e18) < 1e-9
    with pytest.raises(td.ProblemError, match=r"n = 10\^18.0414:"):
        convert_times(end_time, end_time, offset).envelope(5)


@pytest.mark.parametrize(
    ("rewards", "theta0", "message"), [(1e-75, 0, "noise"), (1, 1e-90, "entry of theta0")]
)
def test_magnitude_limits_apply_to_values_under_the_value_metric(rewards, theta0, message):
    problem = td.load("coin").scaled(1e-20, rewards).starting_at([theta0])
    _check_magnitudes(problem, 1, "parameter")
    with pytest.raises(td.ProblemError, match=f"^The largest {message}"):
        _check_magnitudes(problem, 1, "value")
