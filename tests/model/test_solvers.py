"""A walk on a weighted graph visits states in proportion to weighted degree: an exact reference."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from td0lib import Problem, ProblemError
from td0lib.model.solvers import compute_stationary_distribution, solve_bellman_equation

STATE_COUNT = 6000
HALF_COUNT = STATE_COUNT // 2
STATES = np.arange(STATE_COUNT)
GAMMA = 0.999
VALUES = np.sin(STATES)  # The rewards are derived from these by the Bellman equation.
CONSTANT_FEATURE = np.ones(STATE_COUNT)
RANDOM_NEIGHBORS = np.random.default_rng(0).integers(STATE_COUNT, size=(STATE_COUNT, 8))

NEIGHBORS = {
    "path": np.minimum(STATES + 1, STATE_COUNT - 1)[:, None],
    "grid": np.column_stack([STATES + 1, STATES + 77]) % STATE_COUNT,
    "expander": RANDOM_NEIGHBORS,
    "lollipop": np.where(
        STATES[:, None] < HALF_COUNT, RANDOM_NEIGHBORS % HALF_COUNT, STATES[:, None] - 1
    ),
}


def build_graph_walk(neighbors, edge_scale=1.0):
    weights = np.random.default_rng(1).uniform(0.2, 1, neighbors.shape) * edge_scale
    sources = np.repeat(STATES, neighbors.shape[1])
    directed = sparse.csr_array(
        (weights.ravel(), (sources, neighbors.ravel())), shape=(STATE_COUNT, STATE_COUNT)
    )
    adjacency = directed + directed.T
    degree = adjacency.sum(axis=1)
    return sparse.csr_array(adjacency / degree[:, None]), degree / degree.sum()


def build_linked_halves(link_scale):
    first_state_of_half = STATES[:, None] // HALF_COUNT * HALF_COUNT
    internal_neighbors = first_state_of_half + RANDOM_NEIGHBORS % HALF_COUNT
    opposite_state = (STATES + HALF_COUNT) % STATE_COUNT
    neighbors = np.column_stack([internal_neighbors, opposite_state])
    return build_graph_walk(neighbors, edge_scale=[1] * 8 + [link_scale])


def assert_problem_is_solved(P, expected_distribution):
    problem = Problem.from_chain(P, VALUES - GAMMA * P @ VALUES, CONSTANT_FEATURE, GAMMA)
    assert_allclose(problem.nu, expected_distribution, rtol=1e-6)
    assert_allclose(problem.true_values, VALUES, atol=1e-7)


@pytest.mark.parametrize("name", NEIGHBORS)
def test_solvers_handle_large_chains(name):
    assert_problem_is_solved(*build_graph_walk(NEIGHBORS[name]))


def test_solvers_precondition_a_slowly_mixing_chain_without_censoring():
    P, expected_distribution = build_graph_walk(NEIGHBORS["path"])
    distribution = compute_stationary_distribution(P, max_fill_in=0)
    assert_allclose(distribution, expected_distribution, rtol=1e-6)

    exit_probability = np.full(STATE_COUNT, 1 - GAMMA)
    rewards = VALUES - GAMMA * P @ VALUES
    values = solve_bellman_equation(GAMMA * P, exit_probability, rewards, max_fill_in=0)
    assert_allclose(values, VALUES, atol=1e-7)


def test_stationary_distribution_tolerates_underflow():
    P = 0.9 * sparse.eye_array(STATE_COUNT, k=1) + 0.1 * sparse.eye_array(STATE_COUNT, k=-1)
    P += sparse.diags_array(1 - P.sum(axis=1))
    problem = Problem.from_chain(P, STATES, CONSTANT_FEATURE, 0.5)
    # By detailed balance, the distribution is geometric with ratio 9.
    assert_allclose(problem.nu[:-50:-1], 8 / 9.0 ** np.arange(1, 50))


def test_solvers_handle_weakly_linked_halves():
    assert_problem_is_solved(*build_linked_halves(1e-5))


def test_stationary_distribution_rejects_links_below_machine_precision():
    with pytest.raises(ProblemError, match="weakly linked"):
        assert_problem_is_solved(*build_linked_halves(1e-17))


def test_large_sparse_features_stay_sparse():
    P, _ = build_graph_walk(NEIGHBORS["path"])
    Phi = sparse.csr_array((np.ones(STATE_COUNT), (STATES, STATES // 8)))
    problem = Problem.from_chain(P, np.ones(STATE_COUNT), Phi, 0.5)
    assert sparse.issparse(problem.Phi)
    assert problem.rescaled().feature_bound == 0.5
    assert_allclose(problem.values, 2)
    assert_allclose(problem.Sigma, 0, atol=1e-20)
