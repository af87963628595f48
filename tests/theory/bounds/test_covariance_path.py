"""The covariance bounds against single steps, and their verifier against near misses."""

from copy import replace
from unittest.mock import Mock

import numpy as np
import pytest

import td0lib as td
from td0lib.model.catalog import garnet
from td0lib.model.step_schedule import StepSchedule
from td0lib.theory.bounds import covariance_path
from td0lib.theory.bounds.covariance_path import bound_covariances, propose_block, verify_block
from td0lib.theory.bounds.mean_path import MeanPath, build_blocks, enclose_mean
from td0lib.theory.bounds.update_model import UpdateModel

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
DEFECTIVE = td.load("defective")
GARNET = garnet(4, states=5, features=3).scaled(3)


def return_infinity(counts):
    return np.full(len(counts), np.inf)


def bound_along(model, schedule, counts, indices=None, floor=1e-12, bound_rms=return_infinity):
    """Return the bounds along the enclosure of the mean, by default at each of `counts`."""
    path = enclose_mean(model, build_blocks(schedule, np.array(counts)), return_infinity)
    if indices is None:
        indices = np.arange(len(counts))
    return bound_covariances(model, path, indices, floor=floor, bound_rms=bound_rms)


@pytest.mark.parametrize("schedule", [StepSchedule(0.5, 0.5), StepSchedule(1, 10, 20)])
@pytest.mark.parametrize("problem", [DEFECTIVE, GARNET])
def test_covariance_bounds_are_close_above_every_step(compute_exact_moments, problem, schedule):
    counts = np.unique(np.append(np.arange(8), np.geomspace(8, 150, 30).astype(int)))
    indices = np.append(np.arange(8), np.arange(8, len(counts), 2))
    path = bound_along(UpdateModel(problem), schedule, counts, indices)
    node_counts = counts[indices]
    _, covariances = compute_exact_moments(problem, schedule, node_counts[-1])
    assert np.array_equal(path.indices, indices)
    assert np.linalg.eigvalsh(path.bounds - covariances[node_counts]).min() >= 0
    peaks = path.peaks.repeat(np.diff(node_counts), axis=0)
    assert np.linalg.eigvalsh(peaks - covariances[:-1]).min() >= 0
    assert np.linalg.eigvalsh(peaks - covariances[1:]).min() >= 0
    assert path.bounds[-1].trace() < 2.5 * covariances[-1].trace()


def test_single_steps_are_exact_from_theta_star(compute_exact_moments):
    problem = GARNET.starting_at(GARNET.theta_star)
    schedule = StepSchedule(0.5, 2)
    path = bound_along(UpdateModel(problem), schedule, np.arange(6))
    _, covariances = compute_exact_moments(problem, schedule, 5)
    np.testing.assert_allclose(path.bounds, covariances, rtol=1e-4, atol=1e-10)
    np.testing.assert_allclose(path.peaks, covariances[:-1] + covariances[1:], rtol=1e-4)


@pytest.mark.parametrize(
    "errors", [{}, {"A_error": 0.01}, {"td_error": 0.5}, {"sum_tolerance": 0.01}]
)
def test_single_step_moves_every_quantity_to_its_safe_side(build_model, decay_problem, errors):
    model = build_model(decay_problem.starting_at([0]), **errors)
    path = bound_along(model, StepSchedule(0, 0.2), [0, 1], floor=5)
    inflation = 1 + model.tolerance
    V = 5
    psi = 0.25 + model.psi_tolerances
    noise = inflation * 3**2 * (model.rounding.td_error**2 + psi**2 * inflation * V)
    expected = inflation * V - 2 * 0.2 * (0.75 - model.A_tolerance) * V + 0.2**2 * noise
    assert path.bounds.ravel() == pytest.approx([V, expected.item() + 5], rel=1e-5)


def test_single_step_adds_the_td_error_at_the_farthest_mean(build_model):
    # The TD errors at theta* are 1 and -1, phi is 1 and psi is 1/2.
    problem = td.Problem.from_chain([[0.5, 0.5]] * 2, [[1, -1]] * 2, [1, 1], 0.5)
    model = build_model(problem, td_error=0.1)
    blocks = build_blocks(StepSchedule(0, 0.2), np.array([0, 1]))
    path = MeanPath(blocks=blocks, nodes=np.ones((2, 1)), errors=np.ones(2), radii=np.ones(2))
    bounds = bound_covariances(model, path, np.arange(2), floor=1e-12, bound_rms=return_infinity)
    assert bounds.bounds[1] == pytest.approx(0.2**2 * (2.1**2 + 1.1**2) / 2, rel=1e-5)


@pytest.mark.parametrize("sum_tolerance", [0, 1e-4])
@pytest.mark.parametrize("floor", [1e-9, 30])
@pytest.mark.parametrize("problem", [DEFECTIVE, GARNET])
def test_block_satisfies_the_hypotheses_of_its_theorem(
    build_model, monkeypatch, problem, floor, sum_tolerance
):
    verify = Mock(wraps=verify_block)
    monkeypatch.setattr(covariance_path, "verify_block", verify)
    model = build_model(problem.starting_at(problem.theta_star), sum_tolerance=sum_tolerance)
    model.A_tolerance += 1e-12
    schedule = StepSchedule(1, 4, 40)
    path = bound_along(model, schedule, [0, 11, 22], np.array([0, 2]), floor=floor)
    _, (V, Z, D), noise, duration = verify.call_args.args
    assert np.array_equal(V, path.bounds[0])
    assert duration == pytest.approx(11 * schedule([0, 10, 11, 21]).sum() / 2)

    for Y in (V + np.e * D, Z + np.e * D):
        weights = problem.prob * (problem.td_error**2 + np.vecdot(problem.psi @ Y, problem.psi))
        W = problem.phi.T * weights @ problem.phi
        assert np.linalg.eigvalsh(noise - schedule(0) * W)[0] >= 0
    # The steps may add up to this fraction of `duration`, which leaves some of V in the last Y.
    min_fraction = 11 * schedule([5, 16]).sum() / duration - model.tolerance
    end_bound = (1 - min_fraction) * V + Z + np.e * D
    np.testing.assert_allclose(path.bounds[1], end_bound + floor * model.identity, rtol=1e-10)
    np.testing.assert_allclose(path.peaks[0], V + end_bound, rtol=1e-10)


def test_block_is_close_above_the_stationary_variance(build_model):
    # V = (1 - alpha / 2)^2 V + alpha^2 has the solution alpha / (1 - alpha / 4).
    problem = td.Problem.from_chain([[0.5, 0.5]] * 2, [[1, -1]] * 2, [1, 1], 0.5)
    path = bound_along(UpdateModel(problem), StepSchedule(0, 0.1), 1000 * np.arange(5))
    assert 1 <= path.bounds[-1].item() / (0.1 / (1 - 0.1 / 4)) < 1.15


def test_rejected_block_falls_back_on_the_scalar_bound(monkeypatch):
    monkeypatch.setattr(covariance_path, "verify_block", Mock(return_value=False))
    model = UpdateModel(DEFECTIVE)
    path = bound_along(model, StepSchedule(0, 0.01), [0, 10], floor=0.5, bound_rms=lambda n: 3 * n)
    assert np.array_equal(path.bounds[1], 900.5 * np.eye(2))
    assert np.all(path.peaks == np.inf)


@pytest.mark.parametrize(("rms", "expected"), [(0.01, 5.0001), (100, 10)])
def test_scalar_bound_replaces_a_matrix_of_larger_trace(rms, expected):
    model = UpdateModel(DEFECTIVE)
    schedule = StepSchedule(0, 1e-9)
    path = bound_along(model, schedule, [0, 1], floor=5, bound_rms=lambda n: rms * n)
    assert path.bounds[1] == pytest.approx(expected * np.eye(2), abs=1e-7)


def test_unstable_block_leaves_all_later_bounds_without_a_finite_entry():
    # The step size 4 contracts the mean, but multiplies the mean square by 23.4.
    problem = td.Problem.from_chain([[0.1, 0.9]] * 2, [1, 0], [2, 0], 0)
    path = bound_along(UpdateModel(problem), StepSchedule(0, 4), [0, 1, 50, 51])
    assert np.isfinite(path.bounds).ravel().tolist() == [True, True, False, False]
    assert np.all(path.bounds[2:] == np.inf)


def test_infinite_radius_of_the_mean_gives_no_bound(build_path):
    path = replace(build_path([[1, 1], [1, 1]], [0, 0]), radii=np.full(2, np.inf))
    model = UpdateModel(DEFECTIVE)
    bounds = bound_covariances(model, path, np.arange(2), floor=1, bound_rms=np.sqrt)
    assert bounds.bounds[1] == pytest.approx(11 * np.eye(2))


def test_propose_block_takes_an_implicit_euler_step_and_absorbs_its_defect(build_model):
    model = build_model(DEFECTIVE)
    A = model.A
    V = np.diag([1, 0.01])
    noise = np.array([[0.02, 0.01], [0.01, 0.03]])
    Z, D = propose_block(model, V, noise, 5)
    assert pytest.approx(noise) == (Z - V) / 5 + A @ Z + Z @ A.T
    defects = np.linalg.eigvalsh(A @ (Z - V) + (Z - V) @ A.T)
    assert defects[0] < 0 < defects[1]
    correction = D / 5 + A @ D + D @ A.T
    assert np.linalg.eigvalsh(correction) == pytest.approx([0, defects[1]])
    slack = (Z - V) / 5 + correction + A @ V + V @ A.T - noise
    assert np.linalg.eigvalsh(slack) == pytest.approx([0, -defects[0]])


@pytest.mark.parametrize("duration", [1e-3, 5, 1e6])
@pytest.mark.parametrize(("V_size", "noise_size"), [(1, 0.01), (1e-9, 100), (100, 0)])
@pytest.mark.parametrize("errors", [{"sum_tolerance": 1e-7}, {"A_error": 1e-7}])
def test_proposals_pass_verification(build_model, errors, V_size, noise_size, duration):
    model = build_model(DEFECTIVE, **errors)
    V = V_size * np.diag([1, 0.01])
    noise = noise_size * np.diag([1, 3])
    assert verify_block(model, (V, *propose_block(model, V, noise, duration)), noise, duration)


def test_proposal_from_a_singular_matrix_is_definite_by_more_than_its_rounding(build_model):
    model = build_model(
        td.Problem.from_chain([[0.5, 0.5]] * 2, [1, 0], None, 0), sum_tolerance=1e-3
    )
    Z, _ = propose_block(model, np.diag([100.0, 0]), np.zeros((2, 2)), 1)
    assert model.is_semidefinite(Z, 0)
    assert pytest.approx(np.diag([50, 0]), abs=0.5) == Z


def test_verify_block_rejects_a_proposal_without_its_correction():
    model = UpdateModel(DEFECTIVE)
    V = np.diag([1, 0.01])
    noise = 0.01 * np.eye(2)
    Z, D = propose_block(model, V, noise, 5)
    assert verify_block(model, (V, Z, D), noise, 5)
    assert not verify_block(model, (V, Z, D / 2), noise, 5)
    assert not verify_block(model, (V, Z, D), 1.1 * noise, 5)


def verify_scalars(model, V, Z, D, noise, duration):
    *matrices, noise = np.reshape([V, Z, D, noise], (4, 1, 1))
    return verify_block(model, tuple(matrices), noise, duration)


@pytest.mark.parametrize("errors", [{}, {"A_error": 0.01}, {"sum_tolerance": 1e-3}])
@pytest.mark.parametrize(("V", "Z"), [(2, 5), (5, 4)])
def test_verify_block_accepts_noise_up_to_the_drift_at_both_ends(
    build_model, decay_problem, V, Z, errors
):
    model = build_model(decay_problem, **errors)
    D = 3
    drift = (Z - V + D) / 0.5 + 2 * 0.75 * (min(V, Z) + D)
    drift -= (2 * model.A_tolerance + model.tolerance / 0.5) * (V + Z + D)
    max_noise = drift / (1 + model.tolerance)
    assert verify_scalars(model, V, Z, D, (1 - 1e-4) * max_noise, 0.5)
    assert not verify_scalars(model, V, Z, D, (1 + 1e-4) * max_noise, 0.5)


@pytest.mark.parametrize(
    ("Z", "D", "expected"), [(1e-6, 1e-6, True), (-1e-6, 1e-6, False), (1e-6, -1e-6, False)]
)
def test_verify_block_requires_semidefinite_matrices(build_model, decay_problem, Z, D, expected):
    assert verify_scalars(build_model(decay_problem), 0, Z, D, -1, 2) == expected


@pytest.mark.parametrize(("A_error", "expected"), [(0.69, True), (0.71, False)])
def test_verify_block_requires_the_correction_to_exceed_its_rounding_error(
    build_model, decay_problem, A_error, expected
):
    # The correction is (1/2 + 2 A) D, or 2 D. Its error is (2 A_tolerance + tolerance / 2) D.
    model = build_model(decay_problem, sum_tolerance=0.2)
    model.A_tolerance = A_error + 0.05
    assert verify_scalars(model, 0, 0, 1, -100, 2) == expected
