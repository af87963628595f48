"""Certificates against the hypotheses of their theorem, and against exact moments."""

from math import comb, prod
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.linalg import eigvalsh, solve_continuous_lyapunov

import td0lib as td
from td0lib.model.catalog import garnet
from td0lib.model.step_schedule import StepSchedule
from td0lib.theory.bounds import gaussian_moments
from td0lib.theory.bounds.gaussian_moments import (
    MAX_ORDER,
    Certificate,
    bound_total_moments,
    compute_gaussian_moments,
    find_certificate,
)
from td0lib.theory.bounds.mean_path import build_blocks, enclose_mean
from td0lib.theory.bounds.noise_terms import MeanEffect, NoiseSums, NoiseTerms
from td0lib.theory.bounds.update_model import UpdateModel

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
COIN = td.load("coin")
DEFECTIVE = td.load("defective")


@pytest.fixture(autouse=True)
def limit_order(monkeypatch):
    """Certify six radii at most, which is quicker."""
    monkeypatch.setattr(gaussian_moments, "MAX_ORDER", 6)


def build_mean_effect(start):
    return MeanEffect(start=start, td_shifts=0, cross_shifts=0, speed=0)


def certify_moments(model, schedule, start, ball_radius=1e9):
    """Return the certificate for a mean of zero."""
    ball = model.identity / ball_radius
    return find_certificate(NoiseSums(model), build_mean_effect(start), schedule, ball)


@pytest.mark.parametrize("errors", [{}, {"A_error": 1e-7, "sum_tolerance": 1e-7}])
@pytest.mark.parametrize(
    ("problem", "schedule", "start"),
    [
        (COIN, StepSchedule(0.5), 400),
        (DEFECTIVE, StepSchedule(0.6, 2, 7), 3000),
        (DEFECTIVE, StepSchedule(1, 3, 50), 500),
    ],
)
def test_certificate_satisfies_each_hypothesis_closely(
    build_model, problem, schedule, start, errors
):
    model = build_model(problem, **errors)
    certificate = certify_moments(model, schedule, start)
    C = certificate.C
    A = problem.A
    alpha = schedule(start)
    T = (start + schedule.offset) * alpha
    assert (certificate.schedule, certificate.start) == (schedule, start)
    assert certificate.q == pytest.approx(min(schedule.sigma, T * np.linalg.eigvals(A).real.min()))

    # S is the drift, less twice the error of its Lyapunov term and of alpha A C A'.
    drift = A @ C + C @ A.T - alpha * A @ C @ A.T - certificate.q / T * C
    error = model.bound_lyapunov_error(C, certificate.q / T) * (1 + alpha * model.norm_A)
    np.testing.assert_allclose(drift - certificate.S, 2 * error * model.identity, 1e-6, 1e-16)

    terms = NoiseTerms(NoiseSums(model), build_mean_effect(start), alpha, np.linalg.cholesky(C))
    radii = certificate.radii
    assert len(radii) == 6
    assert np.all(np.diff(radii) >= 0)
    min_margin = 1 + model.tolerance * (np.linalg.cond(C) + np.linalg.cond(certificate.S))
    for k in range(1, 7):
        required = (2 * k - 1) * alpha * eigvalsh(terms.bound_noise(radii[:k]), certificate.S)[-1]
        assert min_margin**2 <= radii[k - 1] ** 2 / required < 1.05


@pytest.mark.parametrize("problem", [COIN, DEFECTIVE, garnet(1, states=5, features=3)])
def test_certificate_approaches_the_stationary_gaussian_as_the_steps_shrink(problem):
    schedule = StepSchedule(0.5)
    certificate = certify_moments(UpdateModel(problem), schedule, 10**14)
    covariance = schedule(10**14) * solve_continuous_lyapunov(problem.A, problem.Sigma)
    for k, radius in enumerate(certificate.radii, 1):
        ratios = eigvalsh(radius**2 * certificate.C, (2 * k - 1) * covariance)
        assert 1 <= ratios.min() <= ratios.max() < 1.05


def test_certificate_handles_a_state_without_noise():
    problem = td.Problem.from_chain([[0.5, 0.5]] * 2, [[1, -1], [0, 0]], None, 0)
    certificate = certify_moments(UpdateModel(problem), StepSchedule(0.5), 10**8)
    variances = certificate.radii[0] ** 2 * certificate.C.diagonal()
    # The first coordinate has the stationary variance alpha / 2, and the second has none.
    assert 1 <= variances[0] / 0.5e-4 < 1.05
    assert 0 < variances[1] < 0.01 * variances[0]


def test_certificate_ends_with_the_first_radius_that_leaves_the_ball():
    model = UpdateModel(DEFECTIVE)
    arguments = (NoiseSums(model), build_mean_effect(10**6), StepSchedule(0.5))
    ball = np.array([[1, 0], [0.5, 1]])
    full = find_certificate(*arguments, 1e-9 * ball)
    extent = full.radii[2] * np.sqrt(eigvalsh(ball.T @ full.C @ ball)[-1])
    assert np.array_equal(find_certificate(*arguments, 1.001 * ball / extent).radii, full.radii[:3])
    assert np.array_equal(find_certificate(*arguments, 0.999 * ball / extent).radii, full.radii[:4])


@pytest.mark.parametrize("step_size", [5.2, 12, 1e200])
def test_find_certificate_declines_a_step_with_alpha_A_above_one(step_size):
    assert certify_moments(UpdateModel(COIN), StepSchedule(0.01, step_size), 10) is None


@pytest.mark.parametrize(("step_size", "is_certified"), [(4.9, True), (5.1, False)])
def test_find_certificate_requires_alpha_A_below_one_for_any_shape(
    monkeypatch, step_size, is_certified
):
    monkeypatch.setattr(gaussian_moments, "_fit_shape", lambda *arguments: 100 * np.eye(1))
    certificate = certify_moments(UpdateModel(COIN), StepSchedule(1e-9, step_size), 10)
    assert (certificate is not None) == is_certified


@pytest.mark.parametrize("unit", [1e-6, 1e6])
@pytest.mark.parametrize("td_shift", [0, 5])
def test_fitted_shape_has_about_the_drift_that_its_noise_requires(td_shift, unit):
    problem = DEFECTIVE.scaled(rewards=unit)
    model = UpdateModel(problem)
    noise = NoiseSums(model)
    mean = MeanEffect(start=0, td_shifts=unit * td_shift, cross_shifts=0, speed=0)
    alpha = 0.002
    decay = problem.min_eigenvalue_real_part
    root = gaussian_moments._fit_shape(noise, mean, alpha, decay)
    C = root @ root.T
    drift = problem.A @ C + C @ problem.A.T - alpha * problem.A @ C @ problem.A.T - decay * C
    gaussian_radii = np.sqrt(2 * np.arange(gaussian_moments.SHAPE_ORDER) + 1)
    weights = NoiseTerms(noise, mean, alpha, root).estimate_weights(gaussian_radii)
    assert eigvalsh(alpha * model.bound_noise_matrix(weights), drift) == pytest.approx(1, rel=0.03)


def test_find_certificate_declines_a_problem_without_noise(build_model, decay_problem):
    assert certify_moments(build_model(decay_problem), StepSchedule(0.5), 10**6) is None


@pytest.mark.parametrize(("sum_tolerance", "is_certified"), [(4e-3, True), (6e-3, False)])
def test_find_certificate_declines_a_rounding_margin_above_one_percent(
    build_model, sum_tolerance, is_certified
):
    model = build_model(COIN, sum_tolerance=sum_tolerance)
    model.A_tolerance = 0
    certificate = certify_moments(model, StepSchedule(0.5), 10**12)
    assert (certificate is not None) == is_certified


def certify_scalar_radii(compute_noise):
    """Return the radii for S = 4, alpha = 1/2 and the given W_k as a function of the radii."""
    terms = SimpleNamespace(alpha=0.5, bound_noise=lambda radii: np.eye(1) * compute_noise(radii))
    return np.array(gaussian_moments._certify_radii(terms, np.eye(1) / 2, np.inf))


@pytest.mark.parametrize("feedback", [0, 0.05])
@pytest.mark.parametrize("size", [1e-6, 1, 1e6])
def test_radii_are_just_above_the_least_solution_of_their_inequality(size, feedback):
    radii = certify_scalar_radii(lambda radii: 8 * (size + feedback * radii[-1] ** 2))
    odd_numbers = np.arange(1, 12, 2)
    least_squares = odd_numbers * size / (1 - odd_numbers * feedback)
    assert np.all(radii**2 >= least_squares * (1 - 1e-12))
    if size == 1:
        assert np.all(radii**2 < 1.25 * least_squares)


@pytest.mark.parametrize("late_noise", [np.inf, np.nan, 1e9])
def test_radii_end_before_the_first_inequality_without_a_solution(late_noise):
    radii = certify_scalar_radii(lambda radii: 8 if len(radii) < 3 else late_noise * radii[-1] ** 2)
    assert radii == pytest.approx([1, 3**0.5])


def test_radii_never_decrease():
    assert certify_scalar_radii(lambda radii: 8 / len(radii) ** 3) == pytest.approx(np.ones(6))


def compute_noise_moments(problem, schedule, start, end, order):
    """Return E v_n^r for one feature, at index [n - start, r]."""
    H = (problem.phi * problem.psi)[:, 0]
    A = problem.A[0, 0]
    step_sizes = schedule(np.arange(end))
    means = (problem.theta0 - problem.theta_star) * np.cumprod(np.append(1, 1 - step_sizes * A))
    powers = np.arange(order + 1)
    binomials = np.array([[comb(r, i) for i in powers] for r in powers])
    alpha = step_sizes[start:, None]
    factors = (1 - alpha * H)[..., None] ** powers
    shifts = (alpha * (problem.xi[:, 0] - (H - A) * means[start:end, None]))[..., None] ** powers
    # Entry [n, i, j] is the mean of factor^i shift^j.
    products = factors.mT * problem.prob @ shifts
    moments = [np.eye(order + 1)[0]]
    for transition in binomials * products[:, powers, np.maximum(powers[:, None] - powers, 0)]:
        moments.append(transition @ moments[-1])
    return np.array(moments)


@pytest.mark.parametrize(
    ("problem", "schedule"),
    [
        (COIN, StepSchedule(0.5)),
        (td.load("two-state-scalar").starting_at([40]), StepSchedule(0.6, 8, 50)),
        (garnet(3, states=5, features=1, branching=2).scaled(4), StepSchedule(1, 10, 200)),
        (
            td.Problem.from_chain([[0.999, 0.001]] * 2, [[0, 30]] * 2, [1, -2], 0.5),
            StepSchedule(0.7),
        ),
    ],
)
def test_certificate_bounds_the_exact_moments_and_their_growth(problem, schedule):
    model = UpdateModel(problem)
    nodes = np.unique(np.append(0, np.geomspace(1, 1500, 100).astype(int)))
    path = enclose_mean(model, build_blocks(schedule, nodes), lambda counts: np.inf * counts)
    noise = NoiseSums(model)
    mean_effect = noise.bound_mean_effect(path, np.searchsorted(nodes, 400))
    certificate = find_certificate(noise, mean_effect, schedule, np.full((1, 1), 1e-3))
    order = len(certificate.radii)
    assert order >= 3
    orders = np.arange(1, order + 1)
    counts = np.arange(certificate.start, 1501)
    exact = compute_noise_moments(problem, schedule, counts[0], counts[-1], 2 * order)[:, 2::2]

    z = (counts + schedule.offset) / (counts[0] + schedule.offset)
    variances = certificate.C[0, 0] * z[:, None] ** -certificate.q
    ratios = exact / (np.cumprod(certificate.radii**2) * variances**orders)
    assert 0.2 < ratios.max() <= 1

    # The mean of the supermartingale of Ville's inequality, from step 1000 to the horizon.
    later = exact[counts >= 1000]
    contractions = (1 - schedule(np.arange(1000, 1500)) * problem.A[0, 0])[:, None] ** (2 * orders)
    total = later[0] + (later[1:] - contractions * later[:-1]).sum(axis=0)
    horizon = np.log1p(1500 / schedule.offset)
    bounds = bound_total_moments(certificate, np.eye(1), np.array([1000]), horizon)[:, 0]
    assert 0.2 < (total / bounds).max() <= 1


def integrate_gaussian_moments(C, S, order):
    """Return the two moments in two dimensions by Gauss-Hermite quadrature, which is exact."""
    abscissas, weights = np.polynomial.hermite_e.hermegauss(order + 1)
    points = np.stack(np.meshgrid(abscissas, abscissas), axis=-1).reshape(-1, 2)
    weights = np.outer(weights, weights).ravel() / (2 * np.pi)
    C_forms = np.vecdot(points @ C, points)
    S_forms = np.vecdot(points @ S, points)
    k = np.arange(1, order + 1)
    return C_forms ** k[:, None] @ weights, k * (C_forms ** (k[:, None] - 1) @ (S_forms * weights))


def test_gaussian_moments_match_quadrature():
    C = np.array([[2, 0.5], [0.5, 1]])
    S = np.array([[1, -0.3], [-0.3, 0.2]])
    expected = integrate_gaussian_moments(C, S, 5)
    np.testing.assert_allclose(compute_gaussian_moments(C, S, 5), expected, rtol=1e-12)


def test_gaussian_moments_of_the_identity_are_those_of_chi_square_up_to_the_largest_order():
    expected = np.array([float(prod(range(3, 3 + 2 * k, 2))) for k in range(1, MAX_ORDER + 1)])
    moments, drift_moments = compute_gaussian_moments(np.eye(3), 5 * np.eye(3), MAX_ORDER)
    assert moments == pytest.approx(expected, rel=1e-12)
    assert drift_moments == pytest.approx(5 * np.arange(1, MAX_ORDER + 1) * expected, rel=1e-12)


@pytest.mark.parametrize(("sigma", "q"), [(0.3, 0.2), (0.5, 0.5), (1, 0.6)])
def test_total_moments_exceed_the_sum_over_the_steps_by_at_most_one_term(sigma, q):
    schedule = StepSchedule(sigma, 2, 7)
    C = np.array([[2, 0.5], [0.5, 1]]) / 10
    S = np.array([[1, -0.3], [-0.3, 0.2]])
    radii = np.array([1.1, 2, 2.5])
    certificate = Certificate(schedule=schedule, start=40, q=q, C=C, S=S, radii=radii)
    root = np.array([[1, 2], [0, 3.0]])
    moments, drift_moments = integrate_gaussian_moments(root @ C @ root.T, root @ S @ root.T, 3)
    counts = np.array([40, 90, 500, 700])
    bounds = bound_total_moments(certificate, root, counts, np.log1p(500 / 7))
    assert bounds.shape == (3, 4)
    for (row, column), bound in np.ndenumerate(bounds):
        n = np.arange(counts[column], max(counts[column], 500) + 1)
        decay = ((n + 7) / (40 + 7)) ** -q
        increments = drift_moments[row] * schedule(n) ** 2 / schedule(40) * decay**row
        total = moments[row] * decay[0] ** (row + 1) + increments.sum()
        gaussian_ratio = np.prod((radii**2 / [1, 3, 5])[: row + 1])
        assert -1e-12 * total <= bound / gaussian_ratio - total
        assert bound / gaussian_ratio - total <= increments[0] - increments[-1] + 1e-12 * total


def build_certificate(variance, radii):
    """Return a certificate of one feature that starts at step 1."""
    C = np.array([[variance]])
    return Certificate(schedule=StepSchedule(1), start=1, q=1, C=C, S=C, radii=radii)


@pytest.mark.parametrize("variance", [1e-9, 1e9])
def test_total_moments_depend_only_on_the_product_of_variance_and_squared_radii(variance):
    radii = np.full(40, 1.5)
    arguments = (np.eye(1), np.array([1, 5]), 10)
    expected = bound_total_moments(build_certificate(1, radii), *arguments)
    actual = bound_total_moments(build_certificate(variance, radii / variance**0.5), *arguments)
    np.testing.assert_allclose(actual, expected, rtol=1e-10)


def test_total_moments_stay_above_the_lemma_when_the_decay_underflows():
    # z = 1e9, so that z^-40 underflows, while (R^2 / z)^40 is 1e-80.
    certificate = build_certificate(1, np.full(40, 1e7**0.5))
    moments = bound_total_moments(certificate, np.eye(1), np.array([2 * 10**9 - 1]), 0)
    assert moments[-1, 0] >= 1e-80


@pytest.mark.parametrize("count", [1, 10**9])
def test_total_moments_stay_positive_when_the_radii_underflow(count):
    certificate = build_certificate(1e-100, np.ones(40))
    moments = bound_total_moments(certificate, np.eye(1), np.array([count]), 0)
    assert 0 < moments[-1, 0] < 1e-200
