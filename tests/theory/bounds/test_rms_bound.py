"""The scalar bound on the root-mean-square error, against enumeration and single steps."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import td0lib as td
from td0lib.model.catalog import garnet
from td0lib.model.step_schedule import StepSchedule
from td0lib.theory.bounds.rms_bound import RmsBound
from td0lib.theory.bounds.weighted_norm import compute_candidate_norms

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
seeded = settings(derandomize=True, deadline=None, max_examples=30)
problems = st.builds(
    lambda seed, d, scale: garnet(seed, states=5, features=d, branching=2).scaled(scale),
    st.integers(0, 10**6),
    st.integers(1, 3),
    st.sampled_from([1.0, 2.0, 5.0]),
)
exponents = st.sampled_from([0.3, 0.5, 0.8, 1.0])


def build_rms_bound(norm, schedule):
    return RmsBound(norm, norm.tabulate_slopes(schedule.scale), schedule)


@seeded
@given(problems, exponents, st.sampled_from([0.2, 1.0, 3.0]))
def test_rms_bound_exceeds_the_exact_error(problem, sigma, scale):
    n = np.array([1, 2, 5, 30, 77, 400])
    scale /= max(1, problem.feature_bound) ** 1.5
    exact = td.exact_mse(problem, n, sigma, scale=scale)
    for norm in compute_candidate_norms(problem):
        log_bound = build_rms_bound(norm, StepSchedule(sigma, scale))(np.log(n + 1))
        assert np.all(2 * log_bound >= np.log(exact) - 1e-9)


def test_rms_bound_exceeds_the_enumerated_error_in_each_weighted_norm():
    problem = td.load("defective").starting_at([30, -40])
    schedule = StepSchedule(0.5)
    errors = (problem.theta0 - problem.theta_star)[None]
    probabilities = np.ones(1)
    for n in range(1, 6):
        td_errors = problem.td_error - errors @ problem.psi.T
        errors = errors[:, None] + schedule(n - 1) * td_errors[..., None] * problem.phi
        errors = errors.reshape(-1, problem.d)
        probabilities = np.outer(probabilities, problem.prob).ravel()
        for norm in compute_candidate_norms(problem):
            exact = probabilities @ ((errors @ norm.root.T) ** 2).sum(axis=1)
            assert exact <= np.exp(2 * build_rms_bound(norm, schedule)(np.log([n + 1])))


def test_rms_bound_approaches_the_stationary_variance_of_the_coin():
    (norm,) = compute_candidate_norms(td.load("coin"))
    time = np.array([30.0])
    variance = 0.25 / 0.4 * np.exp(-time / 2)
    assert 1 <= np.exp(2 * build_rms_bound(norm, StepSchedule(0.5))(time)) / variance < 1.05


@pytest.mark.parametrize(
    ("name", "sigma", "scale", "distance"),
    [("coin", 0.5, 1, 0), ("coin", 0.1, 4, 0), ("coin", 1, 2, 50), ("flip", 0.8, 200, 0)],
)
def test_rms_bound_is_close_above_its_recursion_by_single_steps(name, sigma, scale, distance):
    problem = td.load(name)
    (norm,) = compute_candidate_norms(problem.starting_at(problem.theta_star + distance))
    schedule = StepSchedule(sigma, scale)
    slopes = norm.tabulate_slopes(scale)
    counts = np.arange(1, 3001)
    step_sizes = schedule(counts - 1)
    bias = norm.e_0**2
    noise = 0
    expected = []
    for alpha, slope in zip(step_sizes, slopes.bound_slope(step_sizes), strict=True):
        bias *= 1 + alpha * slope
        noise = (1 + alpha * slope) * noise + alpha**2 * norm.tau
        expected.append(np.sqrt(bias) + np.sqrt(noise))
    ratios = np.exp(RmsBound(norm, slopes, schedule)(np.log1p(counts))) / expected
    assert ratios.min() >= 1 - 1e-9
    assert ratios[-1] < 2


@pytest.mark.parametrize(("scale", "max_noise_ratio"), [(1, 1.1), (1e3, 30)])
def test_rms_bound_and_its_bias_follow_the_coin_with_an_offset(scale, max_noise_ratio):
    # Each step multiplies the bias of the coin by 1 - alpha / 5, and adds the variance alpha^2 / 4.
    (norm,) = compute_candidate_norms(td.load("coin").starting_at([3]))
    (centered_norm,) = compute_candidate_norms(td.load("coin").starting_at([0]))
    schedule = StepSchedule(0.5, scale, 1e3)
    counts = np.arange(1, 100)
    times = np.log1p(counts / 1e3)
    step_sizes = schedule(counts - 1)
    factors = np.cumprod((1 - step_sizes / 5) ** 2)
    variances = factors * np.cumsum(step_sizes**2 / 4 / factors)
    bias_ratios = np.exp(build_rms_bound(norm, schedule).bound_bias(times)) / (3 * factors**0.5)
    noise_ratios = np.exp(build_rms_bound(centered_norm, schedule)(times)) / variances**0.5
    assert min(bias_ratios.min(), noise_ratios.min()) >= 1 - 1e-12
    assert bias_ratios[:20].max() < 1.2
    # The bound lets no noise decay within a block, and lets all of it expand for the whole block.
    assert noise_ratios[:20].max() < max_noise_ratio


@pytest.mark.parametrize("scale", [1, 1e3])
def test_rms_bound_equals_its_bias_without_noise(decay_problem, scale):
    (norm,) = compute_candidate_norms(decay_problem)
    schedule = StepSchedule(0.5, scale, 1e3)
    rms_bound = build_rms_bound(norm, schedule)
    counts = np.arange(1, 100)
    times = np.log1p(counts / 1e3)
    log_errors = np.log(2) + np.log(abs(1 - 0.75 * schedule(counts - 1))).cumsum()
    assert rms_bound(times) == pytest.approx(rms_bound.bound_bias(times))
    assert np.all(rms_bound(times) >= log_errors)
    assert rms_bound(times) == pytest.approx(log_errors, rel=0.03, abs=0.1)


def test_rms_bound_starts_each_block_at_an_integer_count():
    (norm,) = compute_candidate_norms(td.load("coin"))
    counts = 7.5 * np.expm1(build_rms_bound(norm, StepSchedule(0.5, 1, 7.5))._times[:200])
    assert counts == pytest.approx(counts.round(), abs=1e-6)
