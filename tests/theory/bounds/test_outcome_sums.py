"""Both ways of summing over outcomes, against the definitions in rational arithmetic."""

from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse

import td0lib as td
from td0lib.model.catalog import garnet
from td0lib.model.validation import to_dense
from td0lib.theory.bounds import outcome_sums
from td0lib.theory.bounds.mse_bound import compute_band_bound
from td0lib.theory.bounds.outcome_sums import MAX_TABLE_SIZE, build_outcome_sums

to_fractions = np.frompyfunc(Fraction, 1, 1)


@pytest.fixture(autouse=True)
def keep_features_sparse(monkeypatch):
    """Disable the conversion of small sparse feature matrices to dense ones."""
    monkeypatch.setattr("td0lib.model.readers.options.MAX_DENSE_FEATURE_ENTRIES", 0)


def build_problem(name):
    if name == "several blocks":
        return garnet(1, states=150, features=3, branching=2)
    if name == "sparse episodes":
        P = np.eye(5, k=1) * 0.5 + np.eye(5) * 0.5
        Phi = sparse.csr_array(np.eye(5, 4) + 2 * np.eye(5, 4, k=-1))
        return td.Problem.from_chain(
            P[:4].tolist() + [[0, 0, 0, 0, 1]], [1, -2, 3, 1, 0], Phi, 0.9, terminal=[4]
        )
    return td.load(name)


@pytest.mark.parametrize("max_table_size", [0, MAX_TABLE_SIZE])
@pytest.mark.parametrize("name", ["boyan", "defective", "several blocks", "sparse episodes"])
def test_outcome_sums_match_the_definitions(name, max_table_size):
    problem = build_problem(name)
    sums = build_outcome_sums(problem, max_table_size)
    transform = np.random.default_rng(0).normal(size=(problem.d, problem.d))
    phi = problem.phi @ transform
    psi = problem.psi @ transform
    weights = problem.prob * np.vecdot(phi, phi)
    g = np.column_stack([-problem.td_error, psi])

    state_weights = sums.compute_feature_norms(transform) ** 2
    assert sums.evaluate_quadratic_form(transform @ transform.T) == pytest.approx(state_weights)
    moment = sums.bound_psi_moment(state_weights, transform)
    assert moment == pytest.approx((g.T * weights) @ g, abs=1e-9)
    noise = sums.bound_phi_moment(sums.sum_by_state(problem.td_error**2), transform)
    assert noise == pytest.approx(transform.T @ problem.Sigma @ transform)
    assert sums.bound_psi_norms(transform) == pytest.approx(np.linalg.norm(psi, axis=1), abs=1e-5)
    l1_norms = sums.bound_psi_l1_norms(transform)
    triangle_bound = (abs(phi) + problem.gamma * abs(problem.phi_next @ transform)).sum(axis=1)
    assert np.all(l1_norms >= abs(psi).sum(axis=1) * (1 - 1e-12))
    assert np.all(l1_norms <= triangle_bound * (1 + 1e-12))
    products = np.vecdot(problem.phi, problem.psi)
    assert sums.bound_inner_products() == pytest.approx(products, abs=1e-11)


@pytest.mark.parametrize("seed", range(10))
def test_expanded_sums_stay_on_the_safe_side_when_psi_cancels(seed):
    rng = np.random.default_rng(seed)
    Phi = 0.3 + 1e-9 * rng.normal(size=(6, 1))
    problem = td.Problem.from_chain(rng.dirichlet(np.ones(6), 6), np.ones(6), Phi, 1 - 1e-9)
    sums = build_outcome_sums(problem, max_table_size=0)
    phi = to_fractions(problem.phi[:, 0])
    psi = phi - Fraction(problem.gamma) * to_fractions(problem.phi_next[:, 0])

    moment = sums.bound_psi_moment(np.ones(sums.state_count))[1, 1]
    assert to_fractions(problem.prob) @ psi**2 <= moment < 1e-13
    assert np.all(abs(psi) <= sums.bound_psi_norms(np.eye(1)))
    assert np.all(sums.bound_inner_products() <= phi * psi)


@pytest.mark.parametrize("max_table_size", [0, MAX_TABLE_SIZE])
@pytest.mark.parametrize("name", ["defective", "several blocks", "sparse episodes"])
def test_transition_matrix_gives_moments_of_consecutive_features(name, max_table_size):
    problem = build_problem(name)
    sums = build_outcome_sums(problem, max_table_size)
    features = to_dense(sums.features)
    values = np.random.default_rng(0).normal(size=len(problem.prob))
    weighted_phi = problem.phi.T * problem.prob
    joint = sums.build_transition_matrix()
    assert features.T @ joint @ features == pytest.approx(weighted_phi @ problem.phi_next)
    weighted = sums.build_transition_matrix(values)
    expected = weighted_phi * values @ problem.phi_next
    assert features.T @ weighted @ features == pytest.approx(expected)


@pytest.mark.parametrize("name", ["defective", "sparse episodes"])
def test_expanded_sums_add_the_worst_case_rounding_error_of_their_terms(name):
    """A sum of n terms is off by at most n eps times the sum of their magnitudes."""
    problem = build_problem(name)
    sums = build_outcome_sums(problem, max_table_size=0)
    term_count = np.bincount(problem.state).max() + 2 * sums.state_count + 2 * problem.d
    assert term_count < sums.relative_error / np.finfo(float).eps < term_count + 20

    # An exaggerated relative error makes each allowance visible above the actual rounding.
    sums.relative_error = 0.01
    phi = problem.phi
    phi_next = problem.phi_next
    identity = np.eye(problem.d)
    noise = sums.bound_phi_moment(sums.sum_by_state(problem.td_error**2), identity)
    expected = 0.01 * problem.d * np.diag(np.diag(problem.Sigma))
    assert noise - problem.Sigma == pytest.approx(expected)

    g = np.column_stack([-problem.td_error, problem.psi])
    squares = np.column_stack([problem.td_error**2, 2 * (phi**2 + (problem.gamma * phi_next) ** 2)])
    allowance = sums.bound_psi_moment(np.ones(sums.state_count)) - g.T * problem.prob @ g
    assert allowance == pytest.approx(0.01 * (problem.d + 1) * np.diag(problem.prob @ squares))

    transform = np.random.default_rng(0).normal(size=(problem.d, 3))
    magnitudes = (abs(phi) + abs(phi_next)) @ np.sqrt((transform**2).sum(axis=1))
    squared_norms = ((problem.psi @ transform) ** 2).sum(axis=1)
    allowance = sums.bound_psi_norms(transform) ** 2 - squared_norms
    assert allowance == pytest.approx(0.01 * magnitudes**2)

    allowance = np.vecdot(phi, problem.psi) - sums.bound_inner_products()
    assert allowance == pytest.approx(0.01 * (2 * phi**2 + phi_next**2).sum(axis=1))


def test_feature_norms_cover_every_state_when_rows_are_split_into_blocks(monkeypatch):
    monkeypatch.setattr(outcome_sums, "BLOCK_SIZE", 20)
    problem = build_problem("several blocks")
    sums = outcome_sums.build_outcome_sums(problem)
    norms = sums.compute_feature_norms(np.eye(problem.d))
    assert len(norms) == sums.state_count
    assert norms[sums.source] == pytest.approx(np.linalg.norm(problem.phi, axis=1))


def test_bounds_agree_between_sparse_and_dense_features():
    problem = build_problem("sparse episodes")
    assert sparse.issparse(problem.Phi)
    P = np.eye(5, k=1) * 0.5 + np.diag([0.5, 0.5, 0.5, 0.5, 1])
    dense = td.Problem.from_chain(P, [1, -2, 3, 1, 0], problem.Phi.toarray(), 0.9, terminal=[4])
    assert compute_band_bound(problem, [1, 50]) == pytest.approx(compute_band_bound(dense, [1, 50]))
    expected = td.samples_needed(dense, 1, sigma=0.5).log10_n
    assert td.samples_needed(problem, 1, sigma=0.5).log10_n == pytest.approx(expected)
