"""W_k against its definition by binomial coefficients, also for perturbed problems."""

from math import comb, prod
from types import SimpleNamespace

import numpy as np
import pytest

import td0lib as td
from td0lib.model.catalog import garnet
from td0lib.theory.bounds import noise_terms
from td0lib.theory.bounds.noise_terms import MeanEffect, NoiseSums, NoiseTerms, bound_signed_sum
from td0lib.theory.bounds.update_model import UpdateModel

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
GARNET = garnet(2, states=4, features=2, branching=3).scaled(3, 2)
# One feature and one outcome per state: no terms cancel, so that every allowance is attained.
CYCLE = td.Problem.from_chain(np.roll(np.eye(3), 1, axis=1), [2, -1, 4], [1.5, -0.8, 0.5], 0.7)
RADII = [1.2, 1.9, 2.6, 3.4]
ALPHA = 0.1


@pytest.fixture
def disable_cancellation(monkeypatch):
    """Bound each signed sum by the triangle inequality over the states."""
    monkeypatch.setattr(noise_terms, "MAX_TENSOR_SIZE", 0)


def sum_by_state(problem, values):
    indicators = problem.state == np.arange(len(problem.nu))[:, None]
    return indicators * problem.prob @ values


def compute_reference_noise(problem, sample, root, mean, radii):
    """Return W_k for a constant mean. `sample` holds zeta, psi and A, which may be perturbed."""
    k = len(radii)

    def compute_moment(order):
        return prod(radii[index // 2] for index in range(order))

    def compute_coefficient(j):
        moment_ratio = compute_moment(2 * k - j) / compute_moment(2 * k - 2)
        return comb(2 * k, j) / comb(2 * k, 2) * ALPHA ** (j - 2) * moment_ratio

    zeta = sample.td_error
    phi_sizes = np.linalg.norm(np.linalg.solve(root, problem.phi.T), axis=0)
    h = abs(sample.psi @ mean) + radii[-1] * np.linalg.norm(sample.psi @ root, axis=1)
    terms = zeta**2 + h**2 - compute_coefficient(3) * phi_sizes * abs(zeta) ** 3
    for j in range(3, 2 * k + 1):
        terms += compute_coefficient(j) * phi_sizes ** (j - 2) * (abs(zeta) + h) ** j
    cross_sums = sum_by_state(problem, zeta[:, None] * sample.psi)
    weights = sum_by_state(problem, terms)
    weights += 2 * abs(cross_sums @ mean) + 2 * radii[-1] * np.linalg.norm(
        cross_sums @ root, axis=1
    )
    weights += compute_coefficient(3) * abs(sum_by_state(problem, phi_sizes * zeta**3))

    norm_A = np.linalg.norm(np.linalg.solve(root, sample.A @ root), 2)
    speed = np.linalg.norm(sample.A @ mean) * np.linalg.norm(np.linalg.inv(root))
    inflation = ((1 + ALPHA * speed / radii[0]) / (1 - ALPHA * norm_A)) ** (2 * k - 2)
    return inflation * (problem.Phi.T * weights @ problem.Phi)


def build_terms(model, root, path):
    noise = NoiseSums(model)
    return NoiseTerms(noise, noise.bound_mean_effect(path, 0), ALPHA, root)


@pytest.mark.usefixtures("disable_cancellation")
@pytest.mark.parametrize("k", [1, 2, 3, 4])
def test_bound_noise_matches_its_definition(build_model, build_path, k):
    root = np.array([[0.8, 0], [-0.5, 1.3]])
    mean = np.array([0.7, -0.4])
    terms = build_terms(build_model(GARNET), root, build_path([mean, 0 * mean], [0, 0]))
    expected = compute_reference_noise(GARNET, GARNET, root, mean, RADII[:k])
    excess = terms.bound_noise(RADII[:k]) - expected
    assert np.linalg.eigvalsh(excess)[0] >= 0
    assert excess.trace() < 1e-5 * expected.trace()


@pytest.mark.usefixtures("disable_cancellation")
@pytest.mark.parametrize("k", [1, 3])
@pytest.mark.parametrize("error_name", ["td_error", "A_error", "sum_tolerance"])
def test_bound_noise_is_attained_by_the_worst_perturbation(build_model, build_path, error_name, k):
    root = np.array([[0.6]])
    mean = np.array([0.7])
    path = build_path([mean, 0 * mean], [0, 0])
    unperturbed = build_terms(build_model(CYCLE), root, path).bound_noise(RADII[:k])
    model = build_model(CYCLE, **{error_name: 1e-3})
    sample = SimpleNamespace(
        td_error=CYCLE.td_error + np.sign(CYCLE.td_error) * model.rounding.td_error,
        psi=CYCLE.psi + np.sign(CYCLE.psi) * model.psi_tolerances[:, None],
        A=CYCLE.A + model.A_tolerance,
    )
    expected = (1 + model.tolerance) * compute_reference_noise(CYCLE, sample, root, mean, RADII[:k])
    expected_increase = expected - compute_reference_noise(CYCLE, CYCLE, root, mean, RADII[:k])
    actual = build_terms(model, root, path).bound_noise(RADII[:k])
    assert actual >= expected
    assert actual - unperturbed == pytest.approx(expected_increase, rel=2e-3, abs=1e-12)


@pytest.mark.usefixtures("disable_cancellation")
def test_estimate_weights_gives_the_unsigned_noise_without_its_inflation(build_model, build_path):
    model = build_model(GARNET)
    terms = build_terms(model, np.array([[0.8, 0], [-0.5, 1.3]]), build_path([[0, 0]], [0]))
    estimate = model.bound_noise_matrix(terms.estimate_weights(RADII))
    assert estimate == pytest.approx(terms.bound_noise(RADII) * (1 - ALPHA * terms.norm_A) ** 6)


def test_bound_noise_keeps_its_highest_term_when_the_coefficient_underflows(build_model):
    # Scaling the features by s and the step by 1 / s^2 scales the error by 1 / s, and W_k by s^2.
    no_mean = MeanEffect(start=0, td_shifts=0, cross_shifts=0, speed=0)

    def bound_scaled_noise(scale):
        noise = NoiseSums(build_model(CYCLE.scaled(scale)))
        terms = NoiseTerms(noise, no_mean, ALPHA / scale**2, np.array([[0.6 / scale]]))
        return terms.bound_noise(np.linspace(1, 4, 8)) / scale**2

    assert bound_scaled_noise(1e30) == pytest.approx(bound_scaled_noise(1))


def test_noise_sums_match_the_sums_over_outcomes(build_model):
    noise = NoiseSums(build_model(GARNET, td_error=0.01, sum_tolerance=1e-3))
    zeta = GARNET.td_error
    assert noise.cross_sums == pytest.approx(sum_by_state(GARNET, zeta[:, None] * GARNET.psi))
    assert noise.cube_sums == pytest.approx(sum_by_state(GARNET, zeta**3))
    assert noise.td_sizes == pytest.approx(abs(zeta) + 0.01)
    # A sum of a billion terms adds a relative error of at most 1e9 eps.
    summation_errors = (noise.td_tolerances - 0.01) / abs(zeta)
    assert 1e9 * np.finfo(float).eps <= summation_errors.min() <= summation_errors.max() < 1e-5
    cube_errors = sum_by_state(GARNET, (abs(zeta) + 0.01) ** 3 - abs(zeta) ** 3)
    assert np.all(cube_errors <= noise.cube_tolerances)
    assert np.all(noise.cube_tolerances < 1.05 * cube_errors)


@pytest.mark.parametrize("index", [0, 1, 2])
@pytest.mark.parametrize("errors", [{}, {"A_error": 0.1, "sum_tolerance": 0.01}])
def test_mean_effect_is_attained_in_the_balls_around_the_later_vertices(
    build_model, build_path, monkeypatch, errors, index
):
    monkeypatch.setattr("td0lib.theory.bounds.mean_path.BLOCK_SIZE", 8)
    model = build_model(GARNET, **errors)
    radius = [0.5, 0.3, 0.1][index]
    path = build_path([[9, 2], [-3, 4], [0, 0]], [0.5, 0.3, 0.1])
    effect = NoiseSums(model).bound_mean_effect(path, index)
    vertices = path.nodes[index:]
    max_norm = np.hypot(*vertices.T).max() + radius

    def maximize_products(rows):
        return abs(vertices @ rows.T).max(axis=0) + radius * np.linalg.norm(rows, axis=1)

    cross_sums = sum_by_state(GARNET, GARNET.td_error[:, None] * GARNET.psi)
    cross_errors = sum_by_state(GARNET, abs(GARNET.td_error) * model.psi_tolerances)
    speed = np.linalg.norm(vertices @ GARNET.A.T, axis=1).max()
    speed += radius * np.linalg.norm(GARNET.A, 2)
    assert effect.start == 10 * index
    assert effect.td_shifts == pytest.approx(
        maximize_products(GARNET.psi) + max_norm * model.psi_tolerances
    )
    assert effect.cross_shifts == pytest.approx(
        maximize_products(cross_sums) + max_norm * cross_errors
    )
    assert effect.speed == pytest.approx(speed + max_norm * model.A_tolerance)


@pytest.mark.parametrize("seed", range(6))
def test_signed_sum_bound_holds_in_every_direction_and_uses_cancellation(seed):
    noise = NoiseSums(UpdateModel(garnet(seed, states=40, features=3)))
    rng = np.random.default_rng(seed)
    vectors = rng.normal(size=noise.features.shape)
    directions = rng.normal(size=(2000, 3))
    squares = (directions @ noise.features.T) ** 2
    bounds = np.vecdot(directions @ bound_signed_sum(noise, vectors), directions)
    assert np.all(np.linalg.norm(squares @ vectors, axis=1) <= bounds)
    assert np.median(bounds / (squares @ np.linalg.norm(vectors, axis=1))) < 0.7


@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
@pytest.mark.parametrize("vectors", [[1, 2, 3], [1, -5, 3], [1, -3, -1.32]])
def test_signed_sum_bound_is_just_above_the_absolute_sum_with_one_feature(vectors, scale):
    vectors = scale * np.array(vectors)
    squares = CYCLE.Phi[:, 0] ** 2
    bound = bound_signed_sum(NoiseSums(UpdateModel(CYCLE)), vectors[:, None])
    excess = (bound.item() - abs(squares @ vectors)) / (squares @ abs(vectors))
    assert 1e9 * np.finfo(float).eps <= excess < 1e-4


def test_signed_sum_bound_is_tight_for_equal_sums_along_each_axis():
    problem = td.Problem.from_chain(
        np.full((4, 4), 0.25), np.ones(4), np.tile(np.eye(2), (2, 1)), 0
    )
    vectors = np.array([[5, 0], [5, 0], [-3, 0], [-3, 0.0]])
    bound = bound_signed_sum(NoiseSums(UpdateModel(problem)), vectors)
    assert bound == pytest.approx(2 * np.eye(2), rel=1e-4)


@pytest.mark.parametrize("nonzero_count", [0, 1])
def test_signed_sum_bound_handles_a_singular_unsigned_bound(nonzero_count):
    noise = NoiseSums(UpdateModel(td.load("two-state")))
    vectors = np.diag([4.0 * nonzero_count, 0])
    bound = bound_signed_sum(noise, vectors)
    assert bound[0, 0] == pytest.approx(nonzero_count, rel=0.1)
    assert 0 <= bound[1, 1] < 1e-6


@pytest.mark.parametrize(("max_size", "is_signed"), [(32, True), (31, False)])
def test_signed_sum_bound_uses_cancellation_up_to_its_size_limit(monkeypatch, max_size, is_signed):
    monkeypatch.setattr(noise_terms, "MAX_TENSOR_SIZE", max_size)
    noise = NoiseSums(UpdateModel(GARNET))
    vectors = np.array([[3, 4], [-3, -4], [4, 3], [-4, 3.0]])
    unsigned_bound = 5 * GARNET.Phi.T @ GARNET.Phi
    assert np.allclose(bound_signed_sum(noise, vectors), unsigned_bound) != is_signed
