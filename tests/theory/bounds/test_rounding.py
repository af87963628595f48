"""The allowances for rounding, against their definitions and against rational arithmetic."""

import numpy as np
import pytest
import sympy as sp

import td0lib as td
from td0lib.model.catalog import garnet
from td0lib.theory.bounds.outcome_sums import MAX_TABLE_SIZE, build_outcome_sums
from td0lib.theory.bounds.rounding import SUM_TOLERANCE, bound_rounding_errors
from td0lib.theory.bounds.weighted_norm import compute_candidate_norms
from td0lib.theory.closed_form import constants

to_rationals = np.frompyfunc(sp.Rational, 1, 1)


def build_ill_conditioned_problem(seed):
    """Return a problem whose A and TD errors lose about eight digits to cancellation."""
    rng = np.random.default_rng(seed)
    Phi = np.column_stack([np.full(4, 0.3), rng.normal(size=4) / 4])
    return td.Problem.from_chain(rng.dirichlet(np.ones(4), 4), rng.random(4), Phi, 1 - 1e-8)


def solve_exactly(problem):
    """Return A, theta* and the TD errors, with every float of `problem` read as a rational."""
    phi = to_rationals(problem.phi)
    psi = phi - sp.Rational(problem.gamma) * to_rationals(problem.phi_next)
    reward = to_rationals(problem.reward)
    weighted_phi = phi.T * to_rationals(problem.prob)
    A = weighted_phi @ psi
    theta_star = np.ravel(sp.Matrix(A).solve(sp.Matrix(weighted_phi @ reward)))
    return A, theta_star, reward - psi @ theta_star


@pytest.mark.parametrize("max_table_size", [0, MAX_TABLE_SIZE])
@pytest.mark.parametrize("seed", range(4))
def test_rounding_errors_cover_the_distance_to_rational_arithmetic(seed, max_table_size):
    problem = build_ill_conditioned_problem(seed)
    A, theta_star, td_error = solve_exactly(problem)
    rounding = bound_rounding_errors(build_outcome_sums(problem, max_table_size))
    assert np.linalg.norm((A - to_rationals(problem.A)).astype(float), 2) <= rounding.A
    assert np.all(abs(theta_star - to_rationals(problem.theta_star)) <= rounding.theta_star)
    assert np.all(abs(td_error - to_rationals(problem.td_error)) <= rounding.td_error)


def test_rounding_errors_are_proportional_to_the_magnitudes_of_the_terms():
    problem = garnet(3, states=6, features=3).scaled(features=5, rewards=7)
    rounding = bound_rounding_errors(build_outcome_sums(problem))
    weighted_phi = problem.phi.T * problem.prob
    psi_magnitudes = abs(problem.phi) + abs(problem.phi_next)
    A_magnitude = np.linalg.norm(abs(weighted_phi) @ psi_magnitudes, 2)
    assert pytest.approx(A_magnitude) == rounding.A / SUM_TOLERANCE

    term_magnitudes = abs(problem.reward) + psi_magnitudes @ abs(problem.theta_star)
    directions = np.linalg.inv(problem.A) * (abs(weighted_phi) @ term_magnitudes)
    td_magnitudes = term_magnitudes + abs(problem.psi @ directions).sum(axis=1)
    # The computed residual b - A theta* adds a few roundoffs to the 36 of SUM_TOLERANCE.
    theta_ratios = rounding.theta_star / SUM_TOLERANCE / abs(directions).sum(axis=1)
    td_ratios = rounding.td_error / SUM_TOLERANCE / td_magnitudes
    for ratios in (theta_ratios, td_ratios):
        assert 1 <= ratios.min() <= ratios.max() < 1.1


@pytest.mark.parametrize("seed", range(4))
def test_constants_of_both_bounds_are_on_the_safe_side_of_rational_arithmetic(seed):
    problem = build_ill_conditioned_problem(seed)
    problem = problem.starting_at(problem.theta_star)
    A, theta_star, td_error = solve_exactly(problem)
    a = min(sp.Matrix(A + A.T).eigenvals(), key=sp.N).evalf(30)
    noise = to_rationals(problem.prob) * td_error**2 @ (to_rationals(problem.phi) ** 2).sum(axis=1)
    distance = np.linalg.norm((theta_star - to_rationals(problem.theta0)).astype(float))

    closed = constants(problem, scale=1e-3)
    norm = compute_candidate_norms(problem)[0]
    assert max(closed["a"], norm.a) <= a
    assert min(closed["noise"], norm.tau) >= noise
    assert min(closed["error_0"], norm.e_0, norm.distance) >= distance > 0
    assert abs(td_error).max() <= norm.D
