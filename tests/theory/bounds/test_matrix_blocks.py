"""The block recursion against single steps, also with exaggerated errors in its maps."""

from copy import replace
from unittest.mock import Mock

import numpy as np
import pytest

import td0lib as td
from td0lib.model.catalog import garnet
from td0lib.model.step_schedule import StepSchedule
from td0lib.theory.bounds import matrix_blocks
from td0lib.theory.bounds.matrix_blocks import BLOCK_MARGIN, Block, MatrixRecursion
from td0lib.theory.bounds.mean_propagator import MAX_STEP_GAIN, MIN_START
from td0lib.theory.bounds.operator_errors import OperatorErrors, bound_operator_errors

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
NO_ERRORS = OperatorErrors(A=0, quadratic=0, constant=0)
GARNET = garnet(4, states=5, features=3).scaled(3)


def compute_sample_matrices(problem):
    """Return H = u v' for each outcome."""
    u = np.column_stack([problem.phi, np.zeros(len(problem.prob))])
    return u[:, :, None] * np.column_stack([problem.psi, -problem.td_error])[:, None]


def average_congruences(problem, matrices, Z):
    return (matrices @ Z @ matrices.mT).transpose(1, 2, 0) @ problem.prob


def build_recursion(problem, schedule, errors=None):
    H = compute_sample_matrices(problem)
    return MatrixRecursion(
        problem.A,
        lambda Z: average_congruences(problem, H, Z),
        schedule,
        errors or bound_operator_errors(problem),
    )


def build_moments(*error):
    z = np.append(error, 1.0)
    return np.outer(z, z)


def compute_least_eigenvalue(X):
    return np.linalg.eigvalsh(X)[0]


@pytest.mark.parametrize("error_size", [0, 1, 1e6])
@pytest.mark.parametrize("length", [1, 30])
@pytest.mark.parametrize("problem", [GARNET, td.load("defective")])
def test_certificate_satisfies_its_inequalities_with_little_slack(problem, length, error_size):
    beta = 0.05
    mu = 1 / (beta * length)
    Z = build_moments(*error_size * np.cos(np.arange(problem.d)))
    J = build_recursion(problem, StepSchedule(0, beta))._find_certificate(Z, beta, mu)
    H = compute_sample_matrices(problem)
    A = np.pad(problem.A, (0, 1))

    def compute_drift(X):
        return beta * average_congruences(problem, H, X) - A @ X - X @ A.T

    decay = mu * J - compute_drift(J)
    for X in (J, decay, decay - compute_drift(Z)):
        scales = np.sqrt(X.diagonal())
        assert compute_least_eigenvalue(X / np.outer(scales, scales)) > 0
    assert J[-1, -1] < 0.5


@pytest.mark.parametrize(
    "errors",
    [{}, {"A": 0.02}, {"quadratic": 0.3}, {"constant": 0.3}],
)
@pytest.mark.parametrize("direction", [-1, 1])
def test_block_covers_each_step_of_a_perturbed_recursion(errors, direction):
    errors = replace(NO_ERRORS, **errors)
    schedule = StepSchedule(0.4, 0.3)
    recursion = build_recursion(GARNET, schedule, errors)
    Z = build_moments(1, -2, 0.5)
    block = recursion.certify_block(MIN_START, 10, Z)
    assert (block.start, block.length) == (MIN_START, 10)
    H = compute_sample_matrices(GARNET)
    A = np.pad(GARNET.A, (0, 1))
    identity = np.diag([1, 1, 1, 0])
    for k in range(10):
        noise = average_congruences(GARNET, H - A, Z) + errors.bound_second_order(Z) * identity
        assert compute_least_eigenvalue(block.noise - noise[:-1, :-1]) >= 0
        alpha = schedule(MIN_START + k)
        update = np.eye(4) - alpha * (A + direction * errors.A * identity)
        Z = update @ Z @ update.T + alpha**2 * noise
        bound, _ = recursion.advance_moments(block, k + 1)
        assert compute_least_eigenvalue(bound - Z) >= 0
    if errors == NO_ERRORS:
        assert np.trace(bound - Z) < 0.01 * Z.trace()


@pytest.mark.parametrize("length", [1, 1000])
def test_block_is_close_to_the_stationary_covariance_under_a_constant_step(length):
    # The noise of the coin is 1/4, and A is 1/5.
    recursion = build_recursion(td.load("coin"), StepSchedule(0, 2))
    block = recursion.certify_block(MIN_START, length, build_moments(0))
    variance = 2**2 * 0.25 / (1 - 0.6**2)
    assert block.stationary == pytest.approx(variance, rel=0.05)
    bound, added = recursion.advance_moments(block, length)
    assert added == pytest.approx(block.stationary * (1 - 0.36**length))
    expected = build_moments(0) + np.pad(added, (0, 1))
    assert bound == pytest.approx(expected, rel=2 * BLOCK_MARGIN)
    assert BLOCK_MARGIN < 1e-3


def test_stationary_covariance_is_a_fixed_point_of_the_first_step():
    schedule = StepSchedule(0.4)
    block = build_recursion(GARNET, schedule).certify_block(100, 5, build_moments(1, -2, 0.5))
    update = np.eye(3) - schedule(100) * GARNET.A
    expected = update @ block.stationary @ update.T + schedule(100) ** 2 * block.noise
    np.testing.assert_allclose(block.stationary, expected, rtol=1e-12)


@pytest.mark.parametrize("step_count", [2, 40])
@pytest.mark.parametrize(("moment", "stationary"), [(9, 0), (0, 5)])
@pytest.mark.parametrize(("A_error", "product_error"), [(1e-4, 0), (0, 1e-4), (1e-4, 1e-4)])
def test_advance_moments_allows_for_errors_in_the_propagator_and_the_solve(
    monkeypatch, A_error, product_error, moment, stationary, step_count
):
    roundings = product_error / (2 * matrix_blocks.EPSILON)
    monkeypatch.setattr(matrix_blocks, "ROUNDINGS_PER_FEATURE", roundings)
    rates = np.array([0.3, 0.5])
    recursion = MatrixRecursion(
        np.diag(rates), None, StepSchedule(0, 0.2), replace(NO_ERRORS, A=A_error)
    )
    moments = np.diag([moment, moment, 1.0])
    block = Block(
        start=MIN_START, length=40, moments=moments, noise=None, stationary=stationary * np.eye(2)
    )
    bound, _ = recursion.advance_moments(block, step_count)

    decay = (1 - 0.2 * rates) ** (2 * step_count)
    duration = 0.2 * step_count
    rate_error = A_error + 0.5 * product_error
    # By Young's inequality, a relative error r adds BLOCK_MARGIN and r^2 / BLOCK_MARGIN.
    propagator_error = product_error + duration * rate_error
    allowance = (product_error + propagator_error**2 / BLOCK_MARGIN) * decay.sum() * 2 * moment
    allowance += (product_error + min(duration, 1 / 0.3) * rate_error) * 2 * stationary
    exact = np.append(moment * decay + stationary * (1 - decay), 1)
    expected = BLOCK_MARGIN * np.append(moment * decay, 1) + [allowance, allowance, 0]
    np.testing.assert_allclose(bound - np.diag(exact), np.diag(expected), rtol=1e-6, atol=1e-14)


def test_advance_moments_does_not_underflow():
    recursion = MatrixRecursion(np.eye(1), np.zeros_like, StepSchedule(0, 0.5), NO_ERRORS)
    block = Block(start=64, length=9999, moments=np.eye(2), noise=None, stationary=np.zeros((1, 1)))
    assert 0 < recursion.advance_moments(block, 9999)[0][0, 0] < 1e-250


@pytest.mark.parametrize("direction", [-1, 1])
@pytest.mark.parametrize(
    ("errors", "product_error"),
    [({"A": 0.01}, 0), ({"quadratic": 0.1}, 0), ({"constant": 0.1}, 0), ({}, 0.01)],
)
def test_drift_error_is_attained_by_the_worst_errors_of_the_maps(
    monkeypatch, errors, product_error, direction
):
    roundings = product_error / (2 * matrix_blocks.EPSILON)
    monkeypatch.setattr(matrix_blocks, "ROUNDINGS_PER_FEATURE", roundings)
    errors = replace(NO_ERRORS, **errors)
    recursion = MatrixRecursion(0.7 * np.eye(2), None, StepSchedule(0.5), errors)
    beta = 0.2
    mu = 3
    Z = 2 * build_moments(3, -4)
    bound = recursion._bound_drift_error(Z, beta, mu)

    rate_error = 2 * (errors.A + 0.7 * product_error) + mu * product_error
    error = rate_error * Z
    error[:-1, -1] *= direction
    error[-1, :-1] *= direction
    error[-1, -1] = 0
    error[:-1, :-1] += beta * errors.bound_second_order(Z) * np.eye(2)
    assert bound[-1, -1] == pytest.approx(matrix_blocks.CONSTANT_FRACTION * mu * 2)
    assert bound[-1, -1] < 0.01 * mu
    assert compute_least_eigenvalue(bound - error) == pytest.approx(0, abs=1e-11)


@pytest.mark.parametrize(("factor", "is_certified"), [(0.999, True), (1.001, False)])
def test_certify_block_requires_a_step_at_which_the_propagator_converges(factor, is_certified):
    recursion = build_recursion(td.load("coin"), StepSchedule(0, factor * MAX_STEP_GAIN / 0.2))
    assert (recursion.certify_block(MIN_START, 1, np.eye(2)) is not None) == is_certified


@pytest.mark.parametrize(("factor", "is_certified"), [(0.98, True), (0.995, False), (1.5, False)])
def test_certify_block_requires_a_step_at_which_the_mean_spirals_inwards(factor, is_certified):
    A = np.array([[0.03, 0.4], [-0.4, 0.03]])
    neutral_step = 0.06 / (0.03**2 + 0.4**2)
    assert abs(np.linalg.eigvals(np.eye(2) - neutral_step * A)) == pytest.approx(1)
    padded_A = np.pad(A, (0, 1))
    schedule = StepSchedule(0, factor * neutral_step)
    recursion = MatrixRecursion(A, lambda Z: padded_A @ Z @ padded_A.T, schedule, NO_ERRORS)
    assert (recursion.certify_block(MIN_START, 1, np.eye(3)) is not None) == is_certified


# Each step of size 0.6 multiplies the mean square of this problem by 1.096, and its mean by 0.76.
EXPANDING = td.Problem.from_chain([[0.1, 0.9]] * 2, [0, 0], [2, 0], 0)


@pytest.mark.parametrize(("length", "is_certified"), [(2, True), (11, False)])
def test_certify_block_declines_a_block_that_grows_faster_than_its_rate(length, is_certified):
    recursion = build_recursion(EXPANDING, StepSchedule(0, 0.6))
    assert (recursion.certify_block(MIN_START, length, np.eye(2)) is not None) == is_certified


@pytest.mark.parametrize("entry", [np.inf, np.nan, -1])
def test_bound_errors_is_infinite_from_invalid_moments(entry):
    recursion = build_recursion(GARNET, StepSchedule(0.5))
    bounds = recursion.bound_errors(64, np.diag([1, entry, 1, 1]), np.array([65, 99]), np.eye(3))
    assert bounds.tolist() == [np.inf, np.inf]


def test_bound_errors_shortens_its_blocks_under_expanding_steps():
    recursion = build_recursion(EXPANDING, StepSchedule(0, 0.6))
    counts = 64 + np.array([1, 7, 20])
    exact = (0.9 + 0.1 * (1 - 0.6 * 4) ** 2) ** (counts - 64)
    ratios = recursion.bound_errors(64, np.eye(2), counts, np.eye(1)) / exact
    assert 1 <= ratios.min() <= ratios.max() < np.inf


@pytest.mark.parametrize("schedule", [StepSchedule(0.2, 0.1), StepSchedule(1, 20, 30)])
@pytest.mark.parametrize("error_size", [0, 1e3])
def test_bound_errors_is_close_above_every_step_with_few_short_blocks(
    compute_exact_moments, schedule, error_size
):
    problem = GARNET.starting_at(GARNET.theta_star + error_size)
    means, covariances = compute_exact_moments(problem, schedule, 400)
    G = np.diag([1, 2, 0.1])
    exact = np.vecdot(means @ G, means) + np.linalg.trace(G @ covariances)
    Z = build_moments(*means[64]) + np.pad(covariances[64], (0, 1))
    recursion = build_recursion(problem, schedule)
    recursion.certify_block = Mock(wraps=recursion.certify_block)
    counts = np.append(np.arange(65, 100), [250, 400])
    ratios = recursion.bound_errors(64, Z, counts, G) / exact[counts]
    assert 1 <= ratios.min() <= ratios.max() < 1.3

    blocks = [call.args[:2] for call in recursion.certify_block.call_args_list]
    assert len(blocks) < 20
    for start, length in blocks:
        assert length <= matrix_blocks.MAX_RELATIVE_LENGTH * start
        assert schedule(start) <= matrix_blocks.MAX_STEP_RATIO * schedule(start + length - 1)


@pytest.mark.parametrize(
    ("max_length", "factors", "expected_blocks"),
    [
        (99, [2, 1, 1], [(64, 16), (80, 32)]),
        (99, [0.5, 2, 2, 2], [(64, 16), (80, 8), (88, 16), (104, 32)]),
        (99, [0.25, 2, 2, 2, 2], [(64, 16), (64, 4), (68, 8), (76, 16), (92, 32)]),
        (5, [2, 1], [(64, 16), (64, 4), (68, 8), (68, 2)]),
    ],
)
def test_bound_errors_adapts_the_length_of_each_block(max_length, factors, expected_blocks):
    recursion = build_recursion(td.load("coin"), StepSchedule(0, 0.1))
    certify_block = recursion.certify_block
    blocks = []

    def certify_short_block(start, length, moments):
        blocks.append((start, length))
        return certify_block(start, length, moments) if length <= max_length else None

    recursion.certify_block = certify_short_block
    recursion._choose_length_factor = Mock(side_effect=factors)
    last_count = min(sum(expected_blocks[-1]), 112)
    assert np.isfinite(recursion.bound_errors(64, np.eye(2), np.array([last_count]), np.eye(1)))
    assert blocks == expected_blocks


def test_bound_errors_accepts_a_single_step_whatever_its_loss():
    recursion = build_recursion(td.load("coin"), StepSchedule(0, 0.1))
    recursion._choose_length_factor = Mock(return_value=0.25)
    assert np.isfinite(recursion.bound_errors(64, np.eye(2), np.array([66]), np.eye(1)))
    assert recursion._choose_length_factor.call_count == 4  # lengths 16, 4, 1 and 1


@pytest.mark.parametrize("unit", [1e-100, 1, 1e40])
def test_certify_block_handles_moments_of_rank_one_without_noise(unit):
    problem = td.Problem.from_chain([[0.5, 0.5]] * 2, [0, 0], np.eye(2), 0)
    recursion = build_recursion(problem, StepSchedule(0, 0.1))
    for error in ([0, 0], [unit, 0], [0, unit]):
        block = recursion.certify_block(MIN_START, 5, build_moments(*error))
        assert block.noise.trace() <= 3 * unit**2


@pytest.mark.parametrize("schedule", [StepSchedule(0.7, 2, 50), StepSchedule(0.1)])
def test_max_length_reaches_the_first_of_its_two_limits(schedule):
    length = build_recursion(GARNET, schedule)._compute_max_length(100)
    step_ratio = schedule(100) / schedule(100 + length)
    fractions = [length / 100 / matrix_blocks.MAX_RELATIVE_LENGTH]
    fractions.append(step_ratio / matrix_blocks.MAX_STEP_RATIO)
    assert max(fractions) == pytest.approx(1)


@pytest.mark.parametrize(
    ("noise_ratio", "added_variances", "expected"),
    [
        (np.exp(-matrix_blocks.TARGET_NOISE_EXCESS / 0.7), [50, 1], 0.7),
        (0.5, [2 * 101 * matrix_blocks.TARGET_LASTING_EXCESS / 1.5**2, 0], 1.5),
        (0.5, [0, 2 * matrix_blocks.TARGET_METRIC_EXCESS / 0.9**2], 0.9),
        (1e-9, [100, 1], matrix_blocks.MIN_LENGTH_FACTOR),
        (0.999, [100, 1], matrix_blocks.MAX_LENGTH_FACTOR),
        (1, [100, 1], matrix_blocks.MAX_LENGTH_FACTOR),
        (0, [100, 1], matrix_blocks.MAX_LENGTH_FACTOR),
    ],
)
@np.errstate(divide="ignore")
def test_length_factor_brings_the_loss_of_a_block_to_its_target(
    noise_ratio, added_variances, expected
):
    recursion = MatrixRecursion(np.eye(2), None, StepSchedule(0.5), NO_ERRORS)
    recursion._bound_noise = lambda Z: 3 * noise_ratio * np.eye(2)
    block = Mock(noise=3 * np.eye(2))
    factor = recursion._choose_length_factor(
        block, np.diag([100, 1, 7]), np.diag(added_variances), np.diag([0, 4])
    )
    assert factor == pytest.approx(expected)
