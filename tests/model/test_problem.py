import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from td0lib import Problem, ProblemError, load

SEEDED = settings(max_examples=20, derandomize=True, deadline=None, database=None)
SEEDS = st.integers(0, 10**6)


def draw_arrays(rng, d=3):
    return rng.dirichlet(np.ones(5), 5), rng.normal(size=(5, 5)), rng.normal(size=(5, d))


def test_problem_copies_its_input():
    arrays = draw_arrays(np.random.default_rng(1))
    problem = Problem.from_chain(*arrays, 0.9)
    expected = Problem.from_chain(*arrays, 0.9).theta_star
    for array in arrays:
        array[:] = 0
    assert_allclose(problem.theta_star, expected)


@SEEDED
@given(SEEDS)
def test_problem_matrices_match_their_definitions(seed):
    P, R, Phi = draw_arrays(np.random.default_rng(seed))
    problem = Problem.from_chain(P, R, Phi, 0.9)
    nu = np.linalg.matrix_power(P, 4096)[0]
    mean_reward = (P * R).sum(axis=1)
    assert_allclose(problem.A, Phi.T * nu @ (np.eye(5) - 0.9 * P) @ Phi, atol=1e-10)
    assert_allclose(problem.b, Phi.T * nu @ mean_reward, atol=1e-10)
    assert_allclose(problem.Sigma, problem.xi.T * problem.prob @ problem.xi, atol=1e-10)
    assert_allclose(problem.true_values, np.linalg.solve(np.eye(5) - 0.9 * P, mean_reward))


@SEEDED
@given(SEEDS, st.sampled_from([3, 7]))
def test_error_is_invariant_under_permutation_and_rotation(seed, d):
    rng = np.random.default_rng(seed)
    P, R, Phi = draw_arrays(rng, d)
    order = rng.permutation(5)
    Q = np.linalg.qr(rng.normal(size=(d, d))).Q
    theta = rng.normal(size=d)
    original = Problem.from_chain(P, R, Phi, 0.9)
    rotated = Problem.from_chain(P[order][:, order], R[order][:, order], Phi[order] @ Q, 0.9)
    assert_allclose(rotated.error(theta @ Q), original.error(theta))
    assert_allclose(np.trace(rotated.Sigma), np.trace(original.Sigma))


@SEEDED
@given(SEEDS, st.sampled_from([None, [1, 2, 0, 0, 0]]))
def test_reduced_error_recursion_is_td0_even_when_next_features_leave_the_span(seed, weights):
    rng = np.random.default_rng(seed)
    P, R, Phi = draw_arrays(rng, d=6)
    problem = Problem.from_chain(P, R, Phi, 0.5, weights=weights, theta0=rng.normal(size=6))
    reduced = problem.reduced()
    theta = problem.theta0
    e = reduced.theta0 - reduced.theta_star
    for k in rng.integers(len(problem.prob), size=20):
        state = problem.state[k]
        next_state = problem.next_state[k]
        td_error = R[state, next_state] + (0.5 * Phi[next_state] - Phi[state]) @ theta
        theta = theta + 0.05 * td_error * Phi[state]
        e = e + 0.05 * (reduced.xi[k] - reduced.phi[k] * (reduced.psi[k] @ e))
    assert problem.error(theta) == pytest.approx(np.linalg.norm(e))
    assert_allclose(problem.prob @ problem.xi, 0, atol=1e-8)


def test_min_eigenvalue_real_part_ignores_directions_outside_the_span():
    problem = Problem.from_chain([[1]], [1], [[3, 4]], 0.5)
    assert problem.rank == 1
    assert_allclose(problem.A_on_span, [[12.5]])  # (1 - gamma) |phi|^2
    assert problem.min_eigenvalue_real_part == pytest.approx(12.5)


def test_error_rejects_a_vector_that_would_broadcast():
    with pytest.raises(ProblemError, match="one entry per feature"):
        load("two-state").error([[1], [2]])


def test_starting_at_shares_only_what_theta0_does_not_affect():
    problem = Problem.from_chain([[0, 1], [0, 1]], [1, 0], gamma=0.5, weights=[1, 0])
    assert_allclose(problem.theta_star, [1, 0])
    moved = problem.starting_at([0, 4])
    assert moved.span is problem.span
    assert moved.A is problem.A
    assert moved.table is problem.table
    assert_allclose(moved.theta_star, [3, 4])


def test_rescaled_scales_theta0_with_theta_star():
    problem = load("boyan").starting_at([1, 2, 3, 4])
    rescaled = problem.rescaled()
    assert problem.A2_scale_factors == (1 / 2, 1 / 3)
    assert_allclose(rescaled.theta_star, problem.theta_star * 2 / 3, atol=1e-12)
    assert_allclose(rescaled.theta0, problem.theta0 * 2 / 3, atol=1e-12)
    assert rescaled.rescaled() is rescaled


@pytest.mark.parametrize("factor", [{"rewards": 1e160}, {"features": 1e80}])
def test_scaled_enforces_the_magnitude_limit(factor):
    with pytest.raises(ProblemError, match="The largest"):
        load("coin").scaled(**factor)


@pytest.mark.parametrize("method", ["from_chain", "from_mdp", "from_gymnasium"])
def test_unknown_option_error_names_the_constructor(method):
    with pytest.raises(TypeError, match=f"{method}.*'discount'"):
        getattr(Problem, method)([[1]], [1], discount=0.9)


def test_html_display_escapes_the_name():
    problem = Problem.from_chain([[0.5, 0.5]] * 2, [1, 0], None, 0.5, name="<img src=x>")
    html = problem._repr_html_()
    assert "<img" not in html
    assert "&lt;img src=x&gt;" in html
    assert "1.5, 0.5" in html


def test_load_imports_no_optional_or_slow_package():
    code = (
        "import sys, td0lib; td0lib.load('boyan').notes; "
        "print({'numba', 'sympy', 'gymnasium', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
