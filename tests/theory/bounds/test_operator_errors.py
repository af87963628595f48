"""The rounding errors of the block recursion's maps, against rational arithmetic."""

from fractions import Fraction

import numpy as np
import pytest

import td0lib as td
from td0lib.model.catalog import garnet
from td0lib.theory.bounds.operator_errors import OperatorErrors, bound_operator_errors
from td0lib.theory.bounds.rounding import SUM_TOLERANCE
from td0lib.truth.moment_operators import IidMomentOperator
from td0lib.truth.moment_scaling import Scaling

to_fractions = np.frompyfunc(Fraction, 1, 1)


@pytest.mark.parametrize(("feature_scale", "error_size"), [(1, 0), (1, 1e6), (1e-45, 1e-90)])
@pytest.mark.parametrize("gamma", [0.5, 1 - 1e-7])
def test_operator_errors_cover_the_distance_to_rational_arithmetic(
    gamma, feature_scale, error_size
):
    rng = np.random.default_rng(0)
    Phi = feature_scale * np.column_stack([np.full(3, 0.3), rng.normal(size=3)])
    rewards = rng.random(3) * (feature_scale == 1)
    problem = td.Problem.from_chain(rng.dirichlet(np.ones(3), 3), rewards, Phi, gamma)
    z = np.append(error_size * np.array([1, 0.01]), 1)
    Z = np.outer(z, z)
    operator = IidMomentOperator(problem, Scaling.make_identity(problem))
    computed = operator.compute_terms(Z[None])[2][0, :2, :2]

    phi = to_fractions(problem.phi)
    psi = phi - Fraction(problem.gamma) * to_fractions(problem.phi_next)
    v = np.column_stack([psi, -to_fractions(problem.td_error)])
    weighted_phi = phi.T * to_fractions(problem.prob)
    exact = weighted_phi * (v @ to_fractions(Z) * v).sum(axis=1) @ phi
    errors = bound_operator_errors(problem)
    assert abs(to_fractions(computed) - exact).sum() <= errors.bound_second_order(Z)
    assert abs(to_fractions(problem.A) - weighted_phi @ psi).sum() <= errors.A


@pytest.mark.parametrize(
    "problem", [garnet(0, states=60, features=40).scaled(5, 7), td.load("boyan")]
)
def test_operator_errors_count_every_rounding_of_the_largest_terms(problem):
    norms = np.linalg.norm(problem.phi, axis=1)
    gains = norms * (norms + problem.gamma * np.linalg.norm(problem.phi_next, axis=1))
    errors = bound_operator_errors(problem)
    assert pytest.approx(problem.prob @ gains) == errors.A / SUM_TOLERANCE

    # Two sums over the outcomes and four over the features, doubled for the mixed products.
    sum_roundings = 2 * len(problem.prob) + 4 * problem.d
    relative_error = errors.quadratic / (problem.prob @ gains**2)
    assert sum_roundings + 20 < relative_error / (2 * np.finfo(float).eps) < sum_roundings + 100
    assert errors.constant / relative_error == pytest.approx(problem.Sigma.trace())


def test_second_order_error_weighs_the_error_and_the_constant_separately():
    errors = OperatorErrors(A=1, quadratic=10, constant=1000)
    assert errors.bound_second_order(np.diag([1, 2, 3, 4]) + 0.5) == 10 * 7.5 + 1000 * 4.5
    assert 0 < errors.bound_second_order(np.zeros((3, 3))) < 1e-250
