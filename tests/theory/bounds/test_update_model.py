"""Each allowance of `UpdateModel`, against the worst perturbation of the size that it claims."""

from collections import Counter
from fractions import Fraction

import numpy as np
import pytest

import td0lib as td
from td0lib.model.catalog import garnet
from td0lib.theory.bounds.update_model import WEIGHT_MARGIN, UpdateModel, merge_equal_outcomes

to_fractions = np.frompyfunc(Fraction, 1, 1)
PROBLEM = garnet(1, states=5, features=3).scaled(features=4)
DEFINITE_MATRIX = np.array([[4, 1, 0], [1, 9, -2], [0, -2, 3.0]])


def compute_least_slack(bound, X, relative_error):
    """Return the least eigenvalue of `bound` - `X` once entry (i, j) of `X` is off by its limit."""
    roots = np.sqrt(X.diagonal())
    return np.linalg.eigvalsh(bound - X - relative_error * np.outer(roots, roots))[0]


def test_norm_A_is_attained_by_a_perturbation_of_the_top_singular_pair(build_model):
    model = build_model(PROBLEM, A_error=0.1)
    left, _, right = np.linalg.svd(PROBLEM.A)
    perturbed_A = PROBLEM.A + 0.1 * np.outer(left[:, 0], right[0])
    assert model.norm_A == pytest.approx(np.linalg.svdvals(perturbed_A)[0])


def test_A_tolerance_is_attained_by_the_errors_of_A_and_of_the_product(build_model, decay_problem):
    model = build_model(decay_problem, sum_tolerance=0.01, A_error=0.1)
    assert model.A_tolerance == pytest.approx((0.75 + 0.1) * 1.01 - 0.75)


def test_tolerance_is_the_norm_of_equal_errors_in_every_entry(build_model):
    model = build_model(PROBLEM, sum_tolerance=0.01)
    assert model.tolerance == pytest.approx(np.linalg.norm(np.full((3, 3), 0.01), 2))


def test_psi_allowances_are_attained_by_opposite_features(build_model):
    problem = td.Problem.from_chain([[0, 1], [1, 0]], [1, 0], [2, -3], 1 - 1e-9)
    model = build_model(problem, sum_tolerance=0.01)
    perturbed_psi = 1.01 * (problem.phi - problem.gamma * problem.phi_next)
    assert model.psi_tolerances == pytest.approx(abs(perturbed_psi - problem.psi).ravel())
    assert model.psi_norms == pytest.approx(abs(perturbed_psi).ravel())


@pytest.mark.parametrize("gamma", [0.9, 1 - 1e-6, 1 - 1e-9])
def test_allowances_cover_the_distance_to_rational_arithmetic(gamma):
    rng = np.random.default_rng(0)
    Phi = np.column_stack([np.full(4, 0.3), rng.normal(size=4)])
    problem = td.Problem.from_chain(rng.dirichlet(np.ones(4), 4), rng.random(4), Phi, gamma)
    model = UpdateModel(problem)
    phi = to_fractions(problem.phi)
    psi = phi - Fraction(problem.gamma) * to_fractions(problem.phi_next)
    A = phi.T * to_fractions(problem.prob) @ psi
    x = np.array([0.8, -0.6])
    X = np.outer(x, x)
    exact_product = A @ to_fractions(X)
    lyapunov_error = to_fractions(model.apply_lyapunov(X)) - exact_product - exact_product.T
    product_error = to_fractions(model.A @ x) - A @ to_fractions(x)
    psi_errors = to_fractions(problem.psi @ x) - psi @ to_fractions(x)
    assert np.linalg.norm(lyapunov_error.astype(float), 2) <= model.bound_lyapunov_error(X) < 1e-12
    assert np.linalg.norm(product_error.astype(float)) <= model.A_tolerance
    assert np.all(abs(psi_errors) <= model.psi_tolerances)
    assert np.all((psi**2).sum(axis=1) <= to_fractions(model.psi_norms) ** 2)


@pytest.mark.parametrize("arguments", [(), (0.7,), (-0.05,)])
def test_solve_lyapunov_matches_the_kronecker_system(arguments):
    identity = np.eye(3)
    system = np.kron(PROBLEM.A, identity) + np.kron(identity, PROBLEM.A)
    system += sum(arguments) * np.eye(9)
    expected = np.linalg.solve(system, DEFINITE_MATRIX.ravel()).reshape(3, 3)
    actual = UpdateModel(PROBLEM).solve_lyapunov(DEFINITE_MATRIX, *arguments)
    np.testing.assert_allclose(actual, expected, rtol=1e-10)
    assert np.array_equal(actual, actual.T)


@pytest.mark.parametrize("arguments", [(), (3,), (-3,)])
def test_lyapunov_error_is_attained_by_a_matrix_of_rank_one(build_model, arguments):
    model = build_model(PROBLEM, sum_tolerance=0.01, A_error=0.1)
    x = np.array([2, -1, 2]) / 3
    X = 5 * np.outer(x, x)
    A_error = model.A_tolerance * np.outer(x, x)
    error = A_error @ X + X @ A_error.T + model.tolerance * abs(sum(arguments)) * X
    assert model.bound_lyapunov_error(X, *arguments) == pytest.approx(np.linalg.norm(error, 2))


def test_noise_matrix_covers_the_rounding_of_a_billion_terms(build_model):
    model = build_model(PROBLEM)
    values = np.linspace(1, 2, len(PROBLEM.prob))
    exact = PROBLEM.phi.T * (PROBLEM.prob * values) @ PROBLEM.phi
    bound = model.bound_noise_matrix(model.sums.sum_by_state(values))
    ratios = np.linalg.eigvals(np.linalg.solve(exact, bound)).real
    assert 1 + 1e9 * np.finfo(float).eps <= ratios.min() <= ratios.max() < 1 + 10 * WEIGHT_MARGIN
    assert ratios.max() < 1.001


def test_noise_matrix_covers_an_error_in_every_entry(build_model):
    model = build_model(PROBLEM, sum_tolerance=0.01)
    exact = PROBLEM.phi.T * PROBLEM.prob @ PROBLEM.phi
    bound = model.bound_noise_matrix(model.sums.sum_by_state(1))
    assert 0 <= compute_least_slack(bound, exact, 0.01) < 1e-5


def test_square_root_covers_an_error_in_every_entry(build_model):
    root = build_model(PROBLEM, sum_tolerance=0.01).compute_square_root(DEFINITE_MATRIX)
    assert np.array_equal(root, np.tril(root))
    assert compute_least_slack(root @ root.T, DEFINITE_MATRIX, 0.01) == pytest.approx(0)


def test_square_root_rejects_an_indefinite_matrix():
    with pytest.raises(np.linalg.LinAlgError):
        UpdateModel(PROBLEM).compute_square_root(np.diag([1, 1, -1e-9]))


@pytest.mark.parametrize(
    ("least_eigenvalue", "error", "expected"),
    [(0.301, 0, True), (0.299, 0, False), (0.801, 0.5, True), (0.799, 0.5, False)],
)
def test_is_semidefinite_requires_the_error_of_the_matrix_and_of_its_eigenvalue(
    build_model, least_eigenvalue, error, expected
):
    model = build_model(PROBLEM, sum_tolerance=0.01)
    axes = np.linalg.qr(DEFINITE_MATRIX).Q
    X = axes * [least_eigenvalue, 2, 10] @ axes.T
    assert model.is_semidefinite(X, error) is expected


@pytest.mark.parametrize(("entry", "expected"), [(0, True), (np.inf, False), (np.nan, False)])
def test_is_semidefinite_accepts_zero_and_rejects_entries_that_are_not_finite(entry, expected):
    assert UpdateModel(PROBLEM).is_semidefinite(np.diag([0, 0, entry]), 0) is expected


def tabulate_updates(problem):
    """Return the probability of each distinct (phi, phi', reward)."""
    probabilities = Counter()
    rows = np.column_stack([problem.phi, problem.phi_next, problem.reward])
    for row, probability in zip(rows, problem.prob, strict=True):
        probabilities[tuple(row)] += probability
    return probabilities


def test_merge_equal_outcomes_keeps_the_distribution_of_updates():
    chain = td.load("random-walk-19")
    groups = np.eye(3)[np.arange(len(chain.nu)) * 3 // len(chain.nu)]
    problem = td.Problem.from_table(chain.table, groups, 0.9, weights=chain.nu)
    merged = merge_equal_outcomes(problem)
    assert len(merged.prob) == len(tabulate_updates(problem)) < len(problem.prob) / 3
    assert tabulate_updates(merged) == pytest.approx(tabulate_updates(problem))
    assert merged.theta_star == pytest.approx(problem.theta_star)
    assert td.exact_mse(merged, [1, 7, 300]) == pytest.approx(td.exact_mse(problem, [1, 7, 300]))


def test_merge_equal_outcomes_separates_rewards_and_drops_what_names_the_old_states():
    P = np.full((4, 4), 0.25)
    problem = td.Problem.from_chain(
        P, [1, 1, 5, 1], [1, 1, 1, 2], 0.5, states=list("abcd"), start="a", weights=[1, 2, 3, 0]
    )
    merged = merge_equal_outcomes(problem)
    assert len(merged.prob) == 4
    assert tabulate_updates(merged) == pytest.approx(tabulate_updates(problem))
    assert merged.nu == pytest.approx([1, 0])
    assert (merged.table.state_count, merged.start, merged.state_labels) == (2, None, None)


def test_merge_equal_outcomes_returns_a_problem_with_distinct_outcomes_unchanged():
    assert merge_equal_outcomes(PROBLEM) is PROBLEM
