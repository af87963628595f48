from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import eigvalsh

import td0lib as td
from td0lib.model.catalog import garnet
from td0lib.theory.bounds import weighted_norm
from td0lib.theory.bounds.rounding import RoundingErrors
from td0lib.theory.bounds.weighted_norm import (
    CORRECTION_FRACTIONS,
    GEOMETRIC_NODE_COUNT,
    LINEAR_NODE_COUNT,
    RATE_FRACTIONS,
    compute_candidate_norms,
    correct_norm,
    fit_norm,
)


def assert_tight_upper_bound(bound, values):
    assert bound - 0.01 * abs(bound) <= values.max() <= bound + 1e-9 * abs(bound)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 10**6), st.sampled_from([1.0, 7.0]))
def test_norm_constants_are_the_extremes_over_the_unit_circle(seed, feature_scale):
    problem = garnet(seed, states=5, features=2, branching=2).scaled(feature_scale)
    angles = np.linspace(0, np.pi, 4000)
    for norm in compute_candidate_norms(problem):
        P = norm.root.T @ norm.root
        x = np.column_stack([np.cos(angles), np.sin(angles)]) @ np.linalg.inv(norm.root).T
        Hx = np.einsum("ki,kj,nj->nki", problem.phi, problem.psi, x)
        Ax = x @ problem.A.T
        squared_norms = np.einsum("nki,ij,nkj->nk", Hx, P, Hx)
        inner_products = np.einsum("ni,ij,nkj->nk", x, P, Hx)
        Q = 2 * inner_products @ problem.prob
        squared_noise = np.vecdot(problem.xi @ P, problem.xi)

        assert np.linalg.eigvalsh(P)[0] == pytest.approx(1)
        assert norm.tau == pytest.approx(squared_noise @ problem.prob)
        assert norm.g_0 == pytest.approx(np.sqrt(squared_noise.max()))
        assert_tight_upper_bound(-norm.a, -Q)
        assert_tight_upper_bound(norm.kappa, squared_norms @ problem.prob / Q)
        assert_tight_upper_bound(norm.nu, (x @ P @ problem.xi.T) ** 2 @ problem.prob / Q)
        assert_tight_upper_bound(norm.g_1, np.sqrt(squared_norms))
        assert_tight_upper_bound(norm.g_2, -inner_products)
        assert_tight_upper_bound(norm.norm_A, np.sqrt(np.vecdot(Ax @ P, Ax)))
        slopes = norm.tabulate_slopes(3)
        for alpha in np.geomspace(1e-3, 3, 9):
            max_slope = (alpha * squared_norms @ problem.prob - Q).max()
            assert max_slope <= slopes.bound_slope(alpha) + 1e-9


def test_norm_constants_measure_the_initial_error_in_both_norms():
    problem = td.load("defective").starting_at([30, -40])
    error = problem.theta0 - problem.theta_star
    norms = compute_candidate_norms(problem)
    assert norms[-1].e_0 > 5 * np.linalg.norm(error)
    for norm in norms:
        assert norm.e_0 == pytest.approx(np.sqrt(error @ norm.root.T @ norm.root @ error))
        assert norm.distance == pytest.approx(np.linalg.norm(error))
        assert pytest.approx(abs(problem.td_error).max()) == norm.D


@pytest.mark.parametrize("gamma", 1 - np.geomspace(1e-13, 1e-6, 8))
def test_norm_constants_round_a_and_theta_star_to_the_safe_side(gamma):
    problem = td.Problem.from_chain([[0.3, 0.7]] * 2, [1, 1], [0.3, 0.3], gamma)
    A = Fraction(0.3) ** 2 * (1 - Fraction(problem.gamma))
    (norm,) = compute_candidate_norms(problem.starting_at(problem.theta_star))
    assert 0.9 * 2 * A <= norm.a <= 2 * A
    assert abs(Fraction(problem.theta_star[0]) - Fraction(0.3) / A) <= norm.e_0


@pytest.mark.parametrize("name", ["forest", "random-walk-19", "boyan", "defective"])
def test_candidate_norms_bound_the_value_error_and_contract(name):
    problem = td.load(name).reduced()
    G = problem.phi.T @ (problem.prob[:, None] * problem.phi)
    norms = compute_candidate_norms(problem, "value")
    assert len(norms) > len(compute_candidate_norms(problem))
    for norm in norms:
        P = norm.root.T @ norm.root
        assert np.linalg.eigvals(np.linalg.solve(P, G)).real.max() == pytest.approx(1)
        assert np.linalg.eigvalsh(P @ problem.A + problem.A.T @ P - norm.a * P)[0] > 0


def test_fit_norm_contracts_faster_than_the_euclidean_norm():
    A = np.array([[1, 1.8], [0, 1]])
    P = fit_norm(A, 0.9)
    assert np.linalg.eigvalsh(A + A.T)[0] == pytest.approx(0.2)
    assert np.linalg.eigvalsh(P @ A + A.T @ P - 1.8 * P)[0] > 0
    assert np.linalg.eigvalsh(P)[0] >= 1


def test_candidate_norms_omit_ill_conditioned_norms_of_a_long_jordan_block():
    P = np.eye(41, k=1) + np.diag([0] * 40 + [1])
    problem = td.Problem.from_chain(P, np.ones(41), None, 1, terminal=[40], start=0).reduced()
    for norm in compute_candidate_norms(problem):
        assert norm.a > 0
        assert np.linalg.cond(norm.root) < 1e5


@pytest.mark.parametrize("max_step", [0.01, 1, 1e4])
def test_slope_table_is_exact_at_its_nodes_and_covers_the_largest_step(max_step):
    problem = garnet(1, states=5, features=3).scaled(features=3)
    table = compute_candidate_norms(problem)[0].tabulate_slopes(max_step)
    assert table.step_sizes[0] == 0
    assert table.step_sizes[-1] >= max_step
    assert np.all(np.diff(table.step_sizes) > 0)
    for alpha in table.step_sizes[1:]:
        updates = np.eye(3) - alpha * problem.phi[:, :, None] * problem.psi[:, None]
        growth = np.linalg.eigvalsh(np.tensordot(problem.prob, updates.mT @ updates, 1))[-1]
        assert 1 + alpha * table.bound_slope(alpha) == pytest.approx(growth)
    # The largest step that does not expand the error is a node, so no contracting step is lost.
    assert abs(table.slopes).min() < 1e-12


@pytest.mark.parametrize("factor", [0.3, 0.9, 1.1, 1e3])
def test_slope_table_has_no_wide_gap_between_its_nodes(factor):
    (norm,) = compute_candidate_norms(td.load("coin"))
    step_sizes = norm.tabulate_slopes(factor / norm.kappa).step_sizes
    linear_steps, geometric_steps = np.split(step_sizes * norm.kappa, [LINEAR_NODE_COUNT])
    assert linear_steps == pytest.approx(np.linspace(0, 1, LINEAR_NODE_COUNT))
    assert len(geometric_steps) == (GEOMETRIC_NODE_COUNT if factor > 1 else 0)
    exponents = np.arange(1, len(geometric_steps) + 1) / GEOMETRIC_NODE_COUNT
    assert geometric_steps == pytest.approx(factor**exponents)


def test_fit_norm_solves_its_lyapunov_equation():
    A = garnet(0, states=6, features=3).A
    lam = 0.7 * np.linalg.eigvals(A).real.min()
    P = fit_norm(A, lam)
    assert pytest.approx(2 * lam * P + A + A.T) == P @ A + A.T @ P


@pytest.mark.parametrize("feature_scale", [1e-6, 1, 1e6])
def test_candidate_norms_approach_the_rate_of_the_slowest_eigenvalue(feature_scale):
    problem = td.load("defective").scaled(feature_scale)
    rates = [norm.a / 2 for norm in compute_candidate_norms(problem)]
    assert np.all(np.diff(rates) > 0)
    assert 0.98 < rates[-1] / np.linalg.eigvals(problem.A).real.min() < 1


def test_norm_constants_have_no_expansion_if_psi_is_parallel_to_phi():
    (norm,) = compute_candidate_norms(td.load("coin"))
    assert norm.g_2 == pytest.approx(0)


@pytest.mark.parametrize("length", range(3, 16))
def test_candidate_norms_are_the_fitted_norms_within_the_joint_condition_limit(length):
    P = np.eye(length + 1, k=1) + np.diag([0] * length + [1])
    rewards = np.ones(length + 1)
    problem = td.Problem.from_chain(P, rewards, None, 1, terminal=[length], start=0).reduced()
    A = problem.A
    # A is triangular, and its only eigenvalue is 1 / length.
    fitted = [fit_norm(A, fraction / length) for fraction in RATE_FRACTIONS]
    joint_conditions = np.linalg.matrix_norm(fitted, ord=2) * np.linalg.cond(A + A.T)
    assert len(compute_candidate_norms(problem)) == 1 + np.sum(joint_conditions < 1e10)


def test_correct_norm_adds_the_least_lyapunov_term_that_reaches_the_rate():
    A = np.array([[1, 1.8], [0, 1]])
    G = np.array([[2, 0.5], [0.5, 1]])
    P = correct_norm(A, G, 0.6)
    rates = eigvalsh(G @ A + A.T @ G, 2 * G)
    assert rates[0] < 0.6 < rates[1]
    assert np.linalg.eigvalsh(P - G)[0] > 0
    surplus = P @ A + A.T @ P - 2 * 0.6 * P
    assert eigvalsh(surplus, 2 * G) == pytest.approx([0, rates[1] - 0.6])
    assert np.array_equal(P, P.T)


@pytest.mark.parametrize("name", ["forest", "boyan", "defective", "two-state"])
def test_value_norms_include_one_correction_for_each_rate_that_the_metric_misses(name):
    problem = td.load(name)
    A = problem.A
    G = problem.phi.T * problem.prob @ problem.phi
    own_rate = eigvalsh(G @ A + A.T @ G, 2 * G)[0]
    rates = CORRECTION_FRACTIONS * np.linalg.eigvals(A).real.min()
    expected = [rate for rate in (own_rate, *rates[rates > own_rate]) if rate > 0]
    parameter_count = len(compute_candidate_norms(problem))
    corrections = compute_candidate_norms(problem, "value")[parameter_count:]
    assert [norm.a / 2 for norm in corrections] == pytest.approx(expected)


def measure_with_errors(monkeypatch, problem, *, A_error=0.0, td_error=0.0, theta_error=0.0):
    """Return the norms under exaggerated rounding errors."""
    rounding = RoundingErrors(td_error=td_error, theta_star=np.array(theta_error), A=A_error)
    monkeypatch.setattr(weighted_norm, "bound_rounding_errors", lambda sums: rounding)
    return compute_candidate_norms(problem)


def test_norm_constants_move_by_the_largest_effect_of_each_rounding_error(monkeypatch):
    problem = td.load("defective")
    exact_norms = measure_with_errors(monkeypatch, problem)
    norms = measure_with_errors(
        monkeypatch, problem, A_error=1e-5, td_error=0.1, theta_error=[0.3, 0.4]
    )
    td_sizes = abs(problem.td_error) + 0.1
    for norm, exact in zip(norms, exact_norms, strict=True):
        # A matrix of norm 1 has a norm of at most cond(root) in the coordinates root x.
        A_error = 1e-5 * np.linalg.cond(norm.root)
        noise_sizes = td_sizes * np.linalg.norm(problem.phi @ norm.root.T, axis=1)
        assert exact.a - norm.a == pytest.approx(2 * A_error)
        assert norm.norm_A - exact.norm_A == pytest.approx(A_error)
        assert norm.e_0 - exact.e_0 == pytest.approx(0.5 * np.linalg.norm(norm.root, 2))
        assert norm.distance - exact.distance == pytest.approx(0.5)
        assert (norm.D, norm.g_0) == pytest.approx((td_sizes.max(), noise_sizes.max()))
        assert norm.tau == pytest.approx(problem.prob @ noise_sizes**2)


def test_candidate_norms_require_a_drift_above_its_rounding_error(monkeypatch):
    # The drift of the coin is 0.4, less twice the error of A.
    (norm,) = measure_with_errors(monkeypatch, td.load("coin"), A_error=0.13)
    assert norm.a == pytest.approx(0.14)
    with pytest.raises(td.ProblemError, match="within rounding error of zero"):
        measure_with_errors(monkeypatch, td.load("coin"), A_error=0.14)
