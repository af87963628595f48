import numpy as np
import pytest
from numpy.testing import assert_allclose

from td0lib import ProblemError, load
from td0lib.model.assumptions import check_A2, check_positive_definite
from td0lib.model.catalog import garnet, get_catalog_descriptions

# Where the features represent the values exactly, these follow from the closed form of the values.
# The others solve Phi' D (I - gamma P) Phi theta = Phi' D r, by a dense solve outside the library.
THETA_STAR = {
    "random-walk-5": np.arange(1, 6) / 6,
    "random-walk-5-inverted": np.array([11, 7, 3, -1, -5]) / 12,
    "random-walk-5-dependent": [0.011044, 0.078624, 0.543333],
    "random-walk-19": (np.arange(1, 20) - 10) / 10,
    "boyan": [-24, -16, -8, 0],
    "forest": [26.244, 29.484, 33.484],
    "two-state": [2.376470588, 0.964705882],
    "two-state-scalar": [280 / 27],
    "defective": [1.449824900, 0.284748219],
    "walk5": [0.788022916, 0.788022916, 0.963139120, 1.352286239, 2.041941412],
    "restart-walk-5": [0.394011458, 0.394011458, 0.481569560, 0.676143120, 1.020970706],
}

# A = E[phi (phi - gamma phi')] and Sigma = E[(r phi)^2] in closed form, since theta* = 0.
SCALAR_PROBLEMS = [
    ("flip", 0.49255, 0.25, 0),
    ("coin", 0.2, 0.25, 0),
    ("kp-below-one", 0.5, 0.25, 0),
    ("eq10-fails", 2, 1, 1),
]

# A dense solve of (I - 0.99 P) V = r on Gymnasium's own table, averaged over the first state.
GYMNASIUM_START_VALUES = {
    "frozen-lake": 0.01235614,
    "cliff-walking": -1072.236027,
    "taxi": -384.804037,
}


@pytest.mark.parametrize("name", THETA_STAR)
def test_catalog_fixed_point_matches_reference(name):
    assert_allclose(load(name).theta_star, THETA_STAR[name], atol=6e-7)


@pytest.mark.parametrize(("name", "A", "Sigma", "theta0"), SCALAR_PROBLEMS)
def test_scalar_problem_matches_closed_form(name, A, Sigma, theta0):
    problem = load(name)
    actual = [problem.A.item(), problem.b.item(), problem.Sigma.item(), problem.theta0.item()]
    assert_allclose(actual, [A, 0, Sigma, theta0], atol=1e-15)


def test_random_walk_weights_are_visit_frequencies():
    problem = load("random-walk-5")
    assert_allclose(problem.nu, np.array([1, 2, 3, 2, 1]) / 9)
    assert_allclose(problem.true_values, np.arange(1, 6) / 6)
    assert np.linalg.eigvalsh(problem.A + problem.A.T)[0] == pytest.approx(0.042563, abs=1e-6)


def test_aggregated_walk_matches_dense_solve():
    theta_star = load("random-walk-1000").theta_star
    assert_allclose(theta_star[[0, 1, -1]], [-0.693224, -0.480506, 0.730535], atol=6e-7)


def test_baird_violates_both_assumptions():
    problem = load("baird")
    assert problem.span.shape == (8, 7)
    assert not problem.on_policy
    assert problem.theta0[6] == 10
    assert np.linalg.eigvals(problem.A).real.min() == pytest.approx(-0.239250, abs=1e-6)
    with pytest.raises(ProblemError, match="positive definite.*off-policy"):
        check_positive_definite(problem)
    with pytest.raises(ProblemError, match="A2.*0.223607"):
        check_A2(problem)


@pytest.mark.parametrize("name", GYMNASIUM_START_VALUES)
def test_gymnasium_start_value_matches_reference(name):
    problem = load(name)
    actual = [problem.start @ problem.values, problem.start @ problem.true_values]
    assert_allclose(actual, GYMNASIUM_START_VALUES[name], rtol=5e-7)


@pytest.mark.parametrize("name", sorted(get_catalog_descriptions().keys() - {"baird"}))
def test_rescaled_on_policy_problem_satisfies_assumptions(name):
    problem = load(name).rescaled()
    check_positive_definite(problem)
    assert np.linalg.norm(problem.phi, axis=1).max() <= 0.5 + 1e-12
    assert abs(problem.reward).max() <= 1


def test_garnet_has_the_requested_sizes():
    problem = garnet(3, states=12, features=5, branching=4)
    assert problem.Phi.shape == (12, 5)
    assert problem.satisfies_A2
    assert np.all(np.bincount(problem.state) == 4)
    assert problem.nu.min() > 0


def test_garnet_name_selects_the_seed():
    assert_allclose(load("Garnet_7").A, garnet(7).A)
    assert not np.allclose(load("garnet-8").A, load("garnet-7").A)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"seed": -1}, "^seed must"),
        ({"states": -1}, "^states must"),
        ({"states": 2.5}, "^states must"),
        ({"features": 0}, "^features must"),
        ({"states": 3, "branching": 4}, "^branching must .* 1 to 3,"),
    ],
)
def test_garnet_error_names_the_invalid_argument(arguments, message):
    with pytest.raises(ProblemError, match=message):
        garnet(**arguments)


def test_load_suggests_the_nearest_catalog_name():
    with pytest.raises(ProblemError, match="Did you mean 'boyan'"):
        load("boyen")
