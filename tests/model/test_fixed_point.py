"""Reference solutions come from `solve_exactly`: the definition of theta*, in 120 digits."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from td0lib import Problem, ProblemError
from td0lib.model.assumptions import check_positive_definite

TWO_STATES = [[0.7, 0.3], [0.4, 0.6]]


def solve_exactly(P, R, Phi, gamma, nu):
    with mpmath.workdps(120):
        convert = np.vectorize(mpmath.mpf, otypes=[object])
        features = convert(Phi)
        weighted = features.T * convert(nu)
        A = weighted @ (features - gamma * (convert(P) @ features))
        solution = mpmath.lu_solve(mpmath.matrix(A.tolist()), list(weighted @ convert(R)))
        theta = np.array(list(solution), dtype=object)
        return theta.astype(float), (features @ theta).astype(float)


def build_random_chain(state_count, seed=0):
    rng = np.random.default_rng(seed)
    return rng.dirichlet(np.ones(state_count), state_count), rng.normal(size=state_count)


def build_gaussian_features(state_count, feature_count, width):
    offsets = np.linspace(0, 1, state_count)[:, None] - np.linspace(0, 1, feature_count)
    return np.exp(-(offsets**2) / (2 * width**2))


@pytest.mark.parametrize("difference", [1e-3, 5e-7, 1e-10])
def test_nearly_collinear_features_keep_their_rank_and_values(difference):
    problem = Problem.from_chain(TWO_STATES, [1, 0], [[0.5, 0.5], [0.5, 0.5 + difference]], 0.5)
    assert problem.span.shape == (2, 2)
    assert "nearly dependent" in problem.notes[0]
    assert_allclose(problem.values, [28 / 17, 8 / 17], rtol=1e-14 / difference)


@pytest.mark.parametrize(
    "Phi", [build_gaussian_features(200, 20, 0.15), np.vander(np.linspace(0, 1, 200), 12)]
)
def test_ill_conditioned_features_match_high_precision(Phi):
    P, R = build_random_chain(200)
    problem = Problem.from_chain(P, R, Phi, 0.9)
    theta, state_values = solve_exactly(P, R, Phi, 0.9, problem.nu)
    assert problem.span.shape[1] == Phi.shape[1]
    assert_allclose(problem.values, state_values, atol=1e-5)
    assert_allclose(problem.theta_star, theta, atol=1e-4 * abs(theta).max())


@pytest.mark.parametrize("feature_count", [26, 40, 100])
def test_features_beyond_working_precision_are_rejected(feature_count):
    P, R = build_random_chain(200)
    problem = Problem.from_chain(P, R, build_gaussian_features(200, feature_count, 0.15), 0.9)
    with pytest.raises(ProblemError, match="cannot be computed accurately"):
        problem.error(np.zeros(feature_count))
    assert "cannot be computed accurately" in problem._repr_html_()


def test_exact_dependence_is_told_apart_from_near_dependence():
    P, R = build_random_chain(30)
    independent = np.vander(np.linspace(0, 1, 30), 9)
    Phi = np.column_stack([independent, independent[:, 0] - independent[:, 3] / 3])
    problem = Problem.from_chain(P, R, Phi, 0.9)
    assert problem.span.shape[1] == 9
    assert_allclose(problem.values, solve_exactly(P, R, independent, 0.9, problem.nu)[1], atol=1e-7)


def test_float32_rounding_does_not_raise_the_rank():
    P, R = build_random_chain(30)
    probabilities = np.random.default_rng(1).dirichlet(np.ones(4), 30)
    Phi = np.column_stack([probabilities, np.ones(30)]).astype(np.float32)
    problem = Problem.from_chain(P, R, Phi, 0.9)
    assert problem.span.shape[1] == 4
    assert_allclose(problem.values, Problem.from_chain(P, R, probabilities, 0.9).values, atol=1e-5)


def test_large_sparse_tile_coding_has_its_exact_rank():
    state_count = 60_000
    positions = np.arange(state_count)
    tiles = [sparse.eye_array(41).tocsr()[(positions + shift) // 1500] for shift in (0, 500, 1000)]
    problem = Problem.from_chain(
        sparse.eye_array(state_count),
        np.ones(state_count),
        sparse.hstack(tiles),
        0.5,
        weights=np.ones(state_count),
    )
    assert problem.span.shape == (123, 120)  # 120 intervals between the tile boundaries
    assert_allclose(problem.values, 2)


def test_dependent_features_give_the_least_norm_solution():
    problem = Problem.from_chain([[0.5, 0.5]] * 2, [1, 0], [[1, 1], [2, 2]], 0.5)
    assert_allclose([problem.values, problem.theta_star], [[4 / 11, 8 / 11], [2 / 11, 2 / 11]])
    assert problem.error(problem.theta_star + [5, -5]) == pytest.approx(0, abs=1e-14)
    assert "rank 1" in problem.notes[0]
    assert problem.reduced().d == 1


@pytest.mark.parametrize("columns", [[0, 1, 2], [0, 1, 2, 1], [0, 0, 1, 2, 2]])
@pytest.mark.parametrize("ratio", [1e9, 1e20])
def test_feature_units_change_no_value(columns, ratio):
    P, R = build_random_chain(5)
    Phi = np.random.default_rng(1).normal(size=(5, 3))
    scaled_Phi = (Phi * [1 / ratio, 1, ratio])[:, columns]
    expected = Problem.from_chain(P, R, Phi, 0.9).values
    assert_allclose(Problem.from_chain(P, R, scaled_Phi, 0.9).values, expected)


def test_rare_states_keep_their_values():
    assert_allclose(Problem.from_chain([[1, 1e-40], [1, 0]], [1, 7], None, 0.5).values, [2, 8])


@pytest.mark.parametrize("probability", [1e-8, 1e-15, 1e-20])
def test_features_that_differ_only_on_a_rare_state_keep_its_value(probability):
    P = [[1 - probability, probability], [1, 0]]
    problem = Problem.from_chain(P, [1, 7], [[1, 1], [1, 2]], 0.5)
    assert_allclose(problem.values, [2, 8], rtol=1e-5)


def test_on_policy_singularity_from_rounding_is_rejected():
    problem = Problem.from_chain(TWO_STATES, [1, 0], gamma=1 - 1e-15)
    with pytest.raises(ProblemError, match="Lower gamma"):
        problem.error([0, 0])


def test_singular_A_has_a_least_norm_solution_or_none():
    # With features 1 and 2 and every transition to the second state, A = (5 - 6 gamma) / 2.
    arguments = {"P": [[0, 1], [0, 1]], "Phi": [1, 2], "gamma": "5/6", "weights": [1, 1]}
    problem = Problem.from_chain(R=[2, -1], **arguments)
    assert problem.singular
    assert problem.theta_star == 0
    with pytest.raises(ProblemError, match="positive definite"):
        check_positive_definite(problem)
    with pytest.raises(ProblemError, match="no fixed point"):
        Problem.from_chain(R=[1, 1], **arguments).error([0])


def test_singular_A_keeps_a_feature_of_small_scale():
    P = [[0, 1, 0], [0, 1, 0], [0, 0, 1]]
    Phi = [[1, 0], [2, 0], [0, 1e-9]]
    problem = Problem.from_chain(P, [2, -1, 1], Phi, "5/6", weights=[1, 1, 1])
    assert_allclose(problem.values, [0, 0, 6], atol=1e-12)


@pytest.mark.parametrize(
    ("Phi", "remedy"),
    [
        ([[1, 0], [0, 1e-8]], "Rescale them"),
        ([[1e9, 1], [1e9, -1]], "Rescale them"),
        ([[1, 0, 0], [0, 1e-8, 1e-8]], "Rescale them"),
        ([[1, 1], [1, 1 + 1e-9]], "nearly dependent"),
    ],
)
def test_definiteness_error_names_its_cause(Phi, remedy):
    with pytest.raises(ProblemError, match=remedy):
        check_positive_definite(Problem.from_chain(TWO_STATES, [1, 0], Phi, 0.5))
