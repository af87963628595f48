"""The envelope for any exponent, against sums over outcomes and arithmetic in 60 digits."""

import mpmath as mp
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.special import logsumexp

import td0lib as td
from td0lib.model.catalog import garnet
from td0lib.model.step_schedule import StepSchedule
from td0lib.theory.bounds.envelope import Envelope, compute_noise_terms, optimize_envelope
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
@given(problems, exponents, st.sampled_from([0.3, 3.0, 30.0]))
def test_noise_terms_satisfy_the_one_step_inequality_over_all_outcomes(problem, sigma, epsilon):
    norm = compute_candidate_norms(problem)[-1]
    schedule = StepSchedule(sigma)
    curve = optimize_envelope(build_rms_bound(norm, schedule), epsilon, 0.05).curve
    terms = compute_noise_terms(norm, schedule, curve.start, curve.r, curve.weight_fraction)
    m = np.expm1(min(curve.start, 99))
    assume(schedule(m) > 1e-8)  # floats cannot show the effect of a smaller step
    assert terms.c < 3
    assert terms.eta > 0

    phi = problem.phi @ norm.root.T
    psi = problem.psi @ np.linalg.inv(norm.root)
    # The slowest direction, those of the largest increments, and random ones.
    random_directions = np.random.default_rng(0).normal(size=(100, problem.d))
    directions = np.concatenate(
        [np.linalg.eigh(norm.drift).eigenvectors.T, phi, psi, random_directions]
    )
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    points = np.concatenate(
        [fraction * curve.r * directions for fraction in np.linspace(-1, 1, 17)]
    )
    for n in (m, 4 * m):
        alpha = schedule(n)
        weight = terms.L / curve.r**2 * ((n + 1) / (m + 1)) ** terms.beta
        next_weight = terms.L / curve.r**2 * ((n + 2) / (m + 1)) ** terms.beta
        updated = points[:, None] + alpha * (problem.td_error - points @ psi.T)[..., None] * phi
        U = weight * (points**2).sum(axis=1)
        next_U = next_weight * (updated**2).sum(axis=2)
        log_growth = logsumexp(next_U - U[:, None], b=problem.prob, axis=1)
        assert np.all(log_growth <= alpha * terms.eta * (terms.K - U) + 1e-14)


def test_failure_probability_exceeds_the_sum_that_it_bounds():
    (norm,) = compute_candidate_norms(td.load("coin"))
    schedule = StepSchedule(0.5)
    m = 4000
    terms = compute_noise_terms(norm, schedule, np.log(m + 1), 0.4, 0.7)
    n = np.arange(m, 10**6)
    levels = terms.L * (1 + terms.beta * np.log((n + 1) / (m + 1)))
    excess_rate = terms.eta * np.exp(terms.K - 1 + schedule(m) * terms.eta)
    total = np.exp(-terms.L) + excess_rate * schedule(n) @ np.exp(-levels)
    assert total <= terms.failure_probability <= 1.001 * total < 1


@pytest.mark.parametrize(
    ("features", "rewards", "epsilon", "delta", "sigma", "scale"),
    [
        (1, 1, 0.1, 0.05, 0.6, 1),
        (1e50, 1, 1e-51, 1e-290, 0.5, 1e-100),
        (1, 1e49, 1e-300, 1e-300, 0.5, 1),
        (1, 1, 0.1, 0.05, 1e-7, 1),
        (1, 1, 0.1, 0.999, 1 - 1e-16, 100),
        (1e-8, 1e-8, 1e-9, 0.05, 1, 1),
        (1, 1, 1e200, 0.05, 0.3, 1e8),
    ],
)
@mp.workdps(60)
def test_optimize_envelope_loses_nothing_to_overflow_or_underflow(
    features, rewards, epsilon, delta, sigma, scale
):
    """Recheck the chosen parameters in 60 digits, in the problem's units and without logarithms."""
    norm = compute_candidate_norms(td.load("walk5").scaled(features, rewards))[0]
    schedule = StepSchedule(sigma, scale)
    rms_bound = build_rms_bound(norm, schedule)
    end_time, curve = optimize_envelope(rms_bound, epsilon, delta)
    terms = compute_noise_terms(norm, schedule, curve.start, curve.r, curve.weight_fraction)

    r = mp.mpf(curve.r)
    beta = mp.mpf(curve.beta)
    sigma = mp.mpf(sigma)
    start = mp.exp(curve.start)
    unit = mp.sqrt(norm.nu) + r * mp.sqrt(norm.kappa)
    alpha = scale / start**sigma
    w = float(terms.w) / unit**2
    T = start * alpha
    c = w * (2 * r * (norm.g_0 + norm.g_2 * r) + alpha * (norm.g_0 + norm.g_1 * r) ** 2)
    F = 1 / (1 - c / 3)
    u = mp.sqrt(norm.kappa * (1 + c * F) * alpha)
    eta = norm.a * (1 - u - 2 * F * w * unit**2) - beta / T
    K = w * (1 + c * F) * norm.tau / ((1 - u) * eta)
    L = w * r**2 / alpha / (1 + 1 / start) ** beta
    assert c < 3
    assert eta > 0
    assert beta * L + sigma > 1

    L = min(L, mp.exp(700))
    tail_sum = 1 / start + 1 / (beta * L + sigma - 1)
    probability = mp.exp(-L) + T * eta * tail_sum * mp.exp(K - L + alpha * eta - 1)
    assert probability <= float(terms.failure_probability) + delta * 1e-15 < delta

    log_z = mp.mpf(end_time) * (1 + 1e-12) - curve.start
    step_integral = T * (log_z if sigma == 1 else mp.expm1((1 - sigma) * log_z) / (1 - sigma))
    log_b = rms_bound(np.array([curve.start]))[0] - mp.log(delta - probability) / 2
    assert log_b - curve.rate * step_integral <= mp.log(epsilon - r)


@pytest.mark.parametrize("sigma", [0.6, 1])
def test_envelope_is_the_contracted_bias_plus_the_noise_radius(sigma):
    curve = Envelope(
        schedule=StepSchedule(sigma, 3),
        start=np.log(50),
        log_b=np.log(7),
        rate=0.2,
        r=0.3,
        weight_fraction=0.5,
        beta=0.4,
    )
    for z in (1, 1.5, 20):
        step_integral, _ = quad(lambda count: 3 * count**-sigma, 50, 50 * z)
        expected = 7 * np.exp(-0.2 * step_integral) + 0.3 * np.sqrt((1 + 0.4 * np.log(z)) / z**0.4)
        assert np.exp(curve(np.log([50 * z]))) == pytest.approx([expected])


@pytest.mark.parametrize(("sigma", "m"), [(0.5, 10**9), (0.9, 10**6), (1, 10**6)])
def test_noise_terms_match_the_theorem_in_the_units_of_the_problem(sigma, m):
    norm = compute_candidate_norms(td.load("defective"))[0]
    r = 0.7
    terms = compute_noise_terms(norm, StepSchedule(sigma, 3), np.log(m + 1), r, 0.3)
    alpha = 3 / (m + 1) ** sigma
    T = (m + 1) * alpha
    unit = np.sqrt(norm.nu) + r * np.sqrt(norm.kappa)
    w = terms.w / unit**2
    c = w * (2 * r * (norm.g_0 + norm.g_2 * r) + alpha * (norm.g_0 + norm.g_1 * r) ** 2)
    F = 1 / (1 - c / 3)
    u = np.sqrt(norm.kappa * (1 + c * F) * alpha)
    eta = norm.a * (1 - u - 2 * F * w * unit**2) - terms.beta / T
    K = w * (1 + c * F) * norm.tau / ((1 - u) * eta)
    L = w * r**2 / alpha / (1 + 1 / (m + 1)) ** terms.beta
    actual = [terms.alpha, np.exp(terms.log_T), terms.c, terms.F, terms.u, terms.eta, terms.K]
    assert actual == pytest.approx([alpha, T, c, F, u, eta, K], rel=1e-11, abs=0)
    assert (1 - 1e-9) * L < terms.L < L
    assert 0 < terms.beta <= sigma
    # The docstring's promise: the variance cancels at most this fraction of the drift.
    assert 0.25 < 2 * F * terms.w <= 0.3


def test_failure_probability_is_one_wherever_a_condition_fails():
    (norm,) = compute_candidate_norms(td.load("coin"))
    starts = np.log(np.geomspace(2, 1e6, 30))[:, None, None]
    radii = np.geomspace(0.01, 10, 30)[:, None]
    terms = compute_noise_terms(norm, StepSchedule(0.3), starts, radii, np.array([0.1, 0.5, 0.99]))
    has_drift = terms.eta > 0
    is_summable = terms.beta * terms.L > 0.7
    assert np.any(has_drift & ~is_summable)
    assert np.any(~has_drift & is_summable)
    assert np.array_equal(terms.failure_probability == 1, ~(has_drift & is_summable))
    assert np.all(terms.c < 3)


@pytest.mark.parametrize(
    ("name", "epsilon", "sigma", "scale"),
    [("defective", 0.3, 0.6, 2), ("flip", 0.2, 1, 6), ("two-state", 3, 0.4, 1)],
)
def test_optimize_envelope_spends_delta_and_epsilon_exactly(name, epsilon, sigma, scale):
    problem = td.load(name)
    problem = problem.starting_at(problem.theta_star + 1000)
    norm = compute_candidate_norms(problem)[-1]
    schedule = StepSchedule(sigma, scale)
    rms_bound = build_rms_bound(norm, schedule)
    end_time, curve = optimize_envelope(rms_bound, epsilon, 0.05)
    terms = compute_noise_terms(norm, schedule, curve.start, curve.r, curve.weight_fraction)
    m = np.expm1(curve.start)
    assert m == pytest.approx(round(m), abs=1e-3)
    assert curve.beta == pytest.approx(terms.beta)

    # By Ville's inequality, the bias exceeds b with probability E|e_m|^2 / b^2.
    bias_probability = np.exp(2 * (rms_bound(np.array([curve.start]))[0] - curve.log_b))
    assert bias_probability + terms.failure_probability == pytest.approx(0.05)
    max_rate = np.linalg.eigvalsh(norm.drift - schedule(m) * norm.square)[0] / 2
    assert 0.99 * max_rate <= curve.rate <= max_rate * (1 + 1e-12)
    step_integral, _ = quad(lambda time: scale * np.exp((1 - sigma) * time), curve.start, end_time)
    assert np.exp(curve.log_b - curve.rate * step_integral) + curve.r == pytest.approx(epsilon)
