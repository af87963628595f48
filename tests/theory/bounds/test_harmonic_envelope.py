import numpy as np
import pytest

import td0lib as td
from td0lib.theory.bounds.harmonic_envelope import compute_harmonic_terms, optimize_power_envelope
from td0lib.theory.bounds.weighted_norm import compute_candidate_norms

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.parametrize("name", ["coin", "flip", "two-state", "defective", "kp-below-one"])
def test_almost_sure_radius_contains_every_path_in_every_norm(name):
    problem = td.load(name)
    errors = (problem.theta0 - problem.theta_star)[None]
    for m in range(1, 7):
        td_errors = problem.td_error - errors @ problem.psi.T
        errors = (errors[:, None] + td_errors[..., None] * problem.phi / m).reshape(-1, problem.d)
        for norm in compute_candidate_norms(problem):
            terms = compute_harmonic_terms(problem, norm, 0.05, m, norm.a / 4)
            assert np.linalg.norm(errors @ norm.root.T, axis=1).max() <= terms.R


def test_noise_bound_is_attained_by_a_sample_that_opposes_A():
    # The feature falls in small steps and then doubles. That sample has the largest |phi psi'|,
    # and the sign opposite to A.
    Phi = np.linspace(1, 0.5, 6)
    problem = td.Problem.from_chain(np.roll(np.eye(6), 1, axis=1), np.eye(6)[0], Phi, 0.99)
    (norm,) = compute_candidate_norms(problem)
    terms = compute_harmonic_terms(problem, norm, 0.05, 1, norm.a / 4)
    # The noise at the error e is xi + (A - phi psi') e.
    assert terms.m_0 == pytest.approx(abs(problem.xi).max())
    assert terms.m_1 == pytest.approx(abs(problem.A - problem.phi * problem.psi).max())


@pytest.mark.parametrize("name", ["garnet", "two-state", "walk5"])
def test_power_envelope_contains_the_paths_and_is_close_to_them(name):
    # The envelope is close for a distant start and a slow A.
    problem = td.load(name)
    problem = problem.starting_at(problem.theta_star + 20)
    curve = optimize_power_envelope(problem, compute_candidate_norms(problem)[0], 0.1, 0.05).curve
    n = np.round(np.exp(curve.start) * np.geomspace(1, 30, 40))
    errors = problem.error(td.simulate(problem, n, sigma=1, runs=300).theta)
    ratios = (errors / np.exp(curve(np.log1p(n)))).max(axis=1)
    assert np.mean(ratios > 1) <= 0.05
    assert ratios.max() > 0.5


def test_power_envelope_end_grows_as_epsilon_to_the_minus_one_over_lambda():
    problem = td.load("coin")
    (norm,) = compute_candidate_norms(problem)
    coarse = optimize_power_envelope(problem, norm, 1e-2, 0.05)
    fine = optimize_power_envelope(problem, norm, 1e-5, 0.05)
    assert fine.end_time - coarse.end_time == pytest.approx(np.log(1e3) / 0.2)


def test_harmonic_terms_match_the_theorem():
    problem = td.load("defective").starting_at([3, -4])
    norm = compute_candidate_norms(problem)[-1]
    m = 5000
    lam = 0.05
    terms = compute_harmonic_terms(problem, norm, 0.1, m, lam)
    B = problem.feature_bound
    total = (1 / (2 * np.arange(1, m + 1) - B**2)).sum()
    assert total <= terms.H <= total + 1 / (2 - B**2)

    # Every rho gives a valid radius, so none is below the minimum over rho.
    rho = np.geomspace(0.5, 50, 10**4)
    exponent = (norm.D**2 / rho**2 + problem.gamma**2 * B**2) * terms.H
    squared_radii = (rho**2 + problem.error(problem.theta0) ** 2) * np.exp(exponent) - rho**2
    least_radius = np.linalg.svdvals(norm.root)[0] * np.sqrt(squared_radii.min())
    assert 1 - 1e-6 <= terms.R / least_radius < 1.05

    J = np.sqrt(2 * np.log(2 / 0.1) / m) * ((m + 2) / (m + 1)) ** lam
    X = (terms.R + J * norm.g_0 / np.sqrt(1 - 2 * lam)) / (1 - J * (norm.g_1 + norm.norm_A))
    Y = X * np.exp(norm.norm_A**2 / (2 * m))
    assert pytest.approx([J, X, Y], rel=1e-12) == [terms.J, terms.X, terms.Y]


def test_harmonic_radius_is_infinite_until_the_noise_feedback_is_below_one():
    problem = td.load("flip").starting_at(1)
    (norm,) = compute_candidate_norms(problem)
    terms = compute_harmonic_terms(problem, norm, 1e-6, np.arange(1, 200), 0.1)
    is_valid = terms.J * terms.m_1 < 1
    assert 0 < is_valid.sum() < len(is_valid)
    assert np.array_equal(np.isfinite(terms.Y), is_valid)


@pytest.mark.parametrize(
    "problem",
    [td.load("defective"), td.Problem.from_chain([[0.5, 0.5]] * 2, [1, 0], [1.3, 1.2], 0.1)],
)
@pytest.mark.parametrize("epsilon", [0.01, 1e6])
def test_power_envelope_ends_where_the_theorem_reaches_epsilon(problem, epsilon):
    norm = compute_candidate_norms(problem)[-1]
    end_time, curve = optimize_power_envelope(problem, norm, epsilon, 0.05)
    m = round(np.expm1(curve.start))
    assert curve.start == pytest.approx(np.log(m + 1), rel=1e-12)
    assert 0 < curve.lam < 0.5
    assert curve.lam <= norm.a / 2
    Y = float(compute_harmonic_terms(problem, norm, 0.05, m, curve.lam).Y)
    assert np.exp(curve(np.log([8 * (m + 1)]))) == pytest.approx([Y / 8**curve.lam])
    assert np.exp(curve(np.array([end_time]))) == pytest.approx([min(Y, epsilon)])
