from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
from scipy.stats import binom

import td0lib as td
from td0lib.sample_size_estimate.confidence_limits import (
    compute_lower_limit,
    compute_min_run_count,
    compute_upper_limit,
)
from td0lib.sample_size_estimate.exit_counts import compute_horizon

# With gamma = 0, one constant feature and steps 1 / (n + 1), theta_n is the mean of n fair signs.
SIGN_MEAN = td.Problem.from_chain([[0.5, 0.5]] * 2, [[1, -1]] * 2, [1, 1], 0)


def compute_sign_mean_sample_size(epsilon, delta, horizon=2000):
    """The exact N* of SIGN_MEAN, by backward recursion over the number of positive signs."""
    exit_probability = np.zeros(horizon + 2)
    for n in range(horizon, 0, -1):
        positives = np.arange(n + 1)
        later = (exit_probability[:-1] + exit_probability[1:]) / 2
        exit_probability = np.where(abs(2 * positives - n) > epsilon * n, 1, later)
        if binom.pmf(positives, n, 0.5) @ exit_probability > delta:
            return n + 1
    return 0


def test_estimate_covers_the_exact_sample_size_at_its_confidence(monkeypatch):
    # The horizon takes most of the time of a call, and does not depend on the seed.
    monkeypatch.setattr(
        "td0lib.sample_size_estimate.estimate.compute_horizon", cache(compute_horizon)
    )
    epsilon = 0.2137
    expected = compute_sign_mean_sample_size(epsilon, delta=0.1)
    estimates = [
        td.estimate_sample_size(SIGN_MEAN, epsilon, 0.1, 1, 0.8, runs=100, seed=seed)
        for seed in range(150)
    ]
    allowed_miss_count = binom.isf(1e-6, len(estimates), 0.1)
    assert sum(estimate.upper < expected for estimate in estimates) <= allowed_miss_count
    assert sum(estimate.lower > expected for estimate in estimates) <= allowed_miss_count
    # The point estimate misses too often to pass as a limit, so this test can fail.
    assert sum(estimate.quantile < expected for estimate in estimates) > allowed_miss_count


def test_estimate_is_close_to_the_exact_sample_size_by_default():
    expected = compute_sign_mean_sample_size(0.2137, delta=0.05)
    estimate = td.estimate_sample_size(SIGN_MEAN, 0.2137, sigma=1)
    assert expected / 1.3 < estimate.lower <= expected <= estimate.upper < 1.3 * expected


def test_estimate_is_exact_without_noise():
    # The error is the product of (1 - 0.5 / sqrt(k + 1)), from 2.
    errors = 2 * np.cumprod(1 - 0.5 / np.sqrt(np.arange(1, 100)))
    expected = 1 + np.argmax(errors <= 0.01)
    estimate = td.estimate_sample_size(
        td.Problem.from_chain([[1]], [1], None, 0.5), 0.01, sigma=0.5
    )
    assert estimate.lower == estimate.upper == expected


def test_estimate_uses_the_offset_and_the_value_metric():
    # The value starts 2 from its limit, and a step multiplies that by 1 - alpha phi^2 (1 - gamma).
    errors = 2 * np.cumprod(1 - 0.125 / np.sqrt(np.arange(30, 3000)))
    expected = 1 + np.argmax(errors <= 0.01)
    problem = td.Problem.from_chain([[1]], [1], [0.5], 0.5)
    options = {"sigma": 0.5, "offset": 30, "metric": "value"}
    estimate = td.estimate_sample_size(problem, 0.01, runs=200, **options)
    assert estimate.lower == estimate.upper == expected
    assert estimate.horizon == td.samples_needed(problem, 0.01, 0.005, **options).n


@pytest.mark.parametrize(("delta", "confidence"), [(0.05, 0.999), (0.3, 0.9), (0.002, 0.99)])
def test_limits_have_the_extreme_valid_binomial_ranks(delta, confidence):
    risk = (1 - confidence) / 2
    run_count = 3 * compute_min_run_count(delta, confidence)
    exit_counts = np.random.default_rng(0).permutation(run_count) + 1
    above_upper = run_count - compute_upper_limit(exit_counts, delta, confidence)
    above_lower = run_count - compute_lower_limit(exit_counts, delta, confidence)
    upper_risks = binom.cdf([above_upper, above_upper + 1], run_count, 0.9 * delta)
    lower_risks = binom.sf([above_lower, above_lower - 1], run_count, delta)
    assert upper_risks[0] <= risk < upper_risks[1]
    assert lower_risks[0] <= risk < lower_risks[1]


def test_horizon_is_the_proved_count_at_a_tenth_of_delta():
    estimate = td.estimate_sample_size("boyan", 3, sigma=0.5, scale=0.5, runs=166)
    assert estimate.horizon == td.samples_needed("boyan", 3, 0.005, 0.5, scale=0.5).n


def test_estimate_depends_on_the_seed_and_not_on_the_executor():
    fractions = []
    with ThreadPoolExecutor(3) as executor:
        pooled = td.estimate_sample_size(
            "boyan", 3, runs=200, executor=executor, progress=fractions.append
        )
    assert pooled == td.estimate_sample_size("boyan", 3, runs=200)
    assert pooled != td.estimate_sample_size("boyan", 3, runs=200, seed=1)
    assert fractions[-1] == 1


def test_estimate_prints_progress_only_when_it_is_long(capsys, monkeypatch):
    td.estimate_sample_size("boyan", 3, runs=200)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr("td0lib.sample_size_estimate.estimate.MIN_PROGRESS_CPU_SECONDS", 0)
    td.estimate_sample_size("boyan", 3, runs=200)
    assert capsys.readouterr().err.endswith("100%\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"epsilon": 1e-4}, "max_cpu_seconds is 600"),
        ({"max_cpu_seconds": 1e-6}, "max_cpu_seconds is 1e-06"),
        ({"epsilon": 0.01, "sigma": 0.1}, "cannot be simulated"),
        ({"delta": 1e-9}, "runs, and the limit"),
        ({"runs": 165}, "runs.*166"),
        ({"confidence": 1}, "confidence"),
        ({"sigma": 0}, "sigma"),
        ({"epsilon": 0}, "epsilon"),
        ({"p": "baird"}, "positive definite"),
    ],
)
def test_estimate_rejects_invalid_or_costly_requests(arguments, message):
    with pytest.raises(td.ProblemError, match=message):
        td.estimate_sample_size(**{"p": "boyan", "epsilon": 3} | arguments)
