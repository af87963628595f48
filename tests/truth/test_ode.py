import numpy as np
import pytest
from scipy.integrate import quad_vec, solve_ivp
from scipy.linalg import expm

import td0lib as td
from td0lib.truth.ode import compute_step_integrals, decompose_error, solve_ode
from td0lib.truth.paths import compute_martingale_noise, sample_paths


def test_solve_ode_matches_runge_kutta():
    problem = td.load("defective")
    times = np.array([0, 1, 30.0])
    reference = solve_ivp(
        lambda _, theta: problem.b - problem.A @ theta,
        (0, 30),
        problem.theta0,
        t_eval=times,
        rtol=1e-11,
        atol=1e-12,
    )
    assert solve_ode(problem, times, problem.theta0) == pytest.approx(reference.y.T, rel=1e-8)


def test_step_integrals_accept_a_singular_matrix():
    integrals = compute_step_integrals(np.zeros((1, 1)), np.array([0.3]))
    assert integrals.transition.item() == pytest.approx(1)
    assert integrals.constant_response.item() == pytest.approx(0.3)
    assert integrals.ramp_response.item() == pytest.approx(0.15)


def test_step_integrals_reject_too_many_matrices():
    with pytest.raises(td.ProblemError, match="steps times features squared"):
        compute_step_integrals(np.eye(400), np.ones(2000))


def test_decomposition_matches_quadrature_of_its_definition():
    problem = td.load("defective")
    paths = sample_paths(problem, length=5, runs=2, seed=0, first=2)
    theta = paths.theta[1]
    step_sizes = 1 / paths.n[1:]
    noise = compute_martingale_noise(problem, theta[:-1], paths.outcomes[1])

    def compute_integrands(s, k):
        transition = expm(-problem.A * (step_sizes[k:].sum() - s))
        displacement = (theta[k + 1] - theta[k]) * s / step_sizes[k]
        return np.array([transition @ problem.A @ displacement, transition @ noise[k]])

    discretization, martingale = sum(
        quad_vec(compute_integrands, 0, alpha, args=(k,))[0] for k, alpha in enumerate(step_sizes)
    )
    terms = decompose_error(problem, paths)
    assert terms.discretization[1, -1] == pytest.approx(discretization, rel=1e-9)
    assert terms.martingale[1, -1] == pytest.approx(martingale, rel=1e-9)
    ode_solution = solve_ode(problem, step_sizes.sum(), theta[0])
    assert terms.ode[1, -1] + problem.theta_star == pytest.approx(ode_solution)


@pytest.mark.parametrize("name", ["coin", "defective", "boyan", "baird"])
def test_decomposition_sums_to_the_error(name):
    problem = td.load(name)
    paths = sample_paths(problem, length=200, runs=3, seed=0, first=7)
    expected = paths.theta - problem.theta_star
    assert sum(decompose_error(problem, paths)) == pytest.approx(expected, abs=1e-10)
