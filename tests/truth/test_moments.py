import itertools
import math

import numpy as np
import pytest
from scipy import sparse

import td0lib as td
from td0lib.model.catalog import garnet
from td0lib.model.step_schedule import StepSchedule
from td0lib.truth.moment_integrator import IntegratorOptions, MomentIntegrator
from td0lib.truth.moments import asymptotic_covariance, exact_cost

EPISODIC = td.Problem.from_chain(
    P=[[0.2, 0.5, 0.3], [0.6, 0, 0.4], [0, 0, 1]],
    R=[[1, -2, 0.5], [0, 0, 3], [0, 0, 0]],
    Phi=[[1, 0.5], [-0.3, 0.8], [0, 0]],
    gamma=0.9,
    terminal=[2],
    start=[0.25, 0.75, 0],
    theta0=[1, -1],
)
NOISELESS = td.Problem.from_chain([[0.5, 0.5], [0.5, 0.5]], [0, 0], [0.5, 0.25], 0.5, theta0=[1])
# Mean-square errors at n = 1, 10 and 1000, from the moment recursion in 30-digit arithmetic.
# `compute_decimal_mse` in test_moment_transients.py reproduces them.
REFERENCE_ERRORS = [
    ("kp-below-one", 0.5, [0], [0.25, 0.102706567291756, 0.00809679092782272]),
    ("eq10-fails", 0.9, [1], [2.0, 0.0419785447972108, 0.000564125687113262]),
    ("two-state-scalar", 0.75, [0], [102.871742112483, 90.9155776385584, 45.7028278171629]),
    ("restart-walk-5", 0.5, [0] * 5, [1.98406436610855, 1.67288882942525, 0.174202129472947]),
]


def enumerate_mse(
    problem,
    n,
    *,
    sigma=0.5,
    scale=1,
    average_from=None,
    sampling="iid",
    offset=1,
    metric="parameter",
):
    """Weight the squared error of every path of n samples by the path's probability."""
    first_averaged = n if average_from is None else min(average_from, n)
    unit_vectors = np.eye(len(problem.nu))
    mse = 0
    for outcomes in itertools.product(range(len(problem.prob)), repeat=n):
        iterates = [problem.theta0]
        probability = 1
        distribution = problem.nu
        for k, outcome in enumerate(outcomes):
            state = problem.state[outcome]
            next_state = problem.next_state[outcome]
            probability *= distribution[state] * problem.prob[outcome] / problem.nu[state]
            if sampling == "markov":
                distribution = problem.start if next_state < 0 else unit_vectors[next_state]
            theta = iterates[-1]
            phi = problem.phi[outcome]
            target = problem.reward[outcome] + problem.gamma * problem.phi_next[outcome] @ theta
            iterates.append(theta + scale / (k + offset) ** sigma * (target - phi @ theta) * phi)
        theta = np.mean(iterates[first_averaged:], axis=0)
        if metric == "value":
            mse += probability * problem.nu @ (problem.Phi @ theta - problem.values) ** 2
        else:
            mse += probability * problem.error(theta) ** 2
    return mse


def make_one_way_chain(state_count):
    """Build a tabular problem whose A is a single Jordan block."""
    P = 0.9 * np.eye(state_count, k=1) + 0.1 * np.eye(state_count)
    P[-1, -1] = 1
    return td.Problem.from_chain(
        sparse.csr_array(P), np.ones(state_count), gamma=1, terminal=[state_count - 1], start=0
    )


@pytest.mark.parametrize("name, sigma, theta0, expected", REFERENCE_ERRORS)
def test_exact_mse_matches_reference_values(name, sigma, theta0, expected):
    mse = td.exact_mse(td.load(name), [1, 10, 1000], sigma, theta0)
    assert mse == pytest.approx(expected, rel=1e-9, abs=0)


@pytest.mark.parametrize("sampling", ["iid", "markov"])
@pytest.mark.parametrize("average_from", [None, 0, 2, 4])
@pytest.mark.parametrize(
    "options",
    [
        {"sigma": 0.6},
        {"sigma": 0, "scale": 0.4},
        {"sigma": 0.7, "scale": 2, "offset": 3.5, "metric": "value"},
    ],
)
def test_exact_mse_matches_path_enumeration(sampling, average_from, options):
    n = [4, 0, 1, 3, 3]
    options = options | {"average_from": average_from, "sampling": sampling}
    expected = [enumerate_mse(EPISODIC, count, **options) for count in n]
    assert td.exact_mse(EPISODIC, n, **options) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("metric", ["parameter", "value"])
def test_exact_mse_measures_dependent_features_on_their_span(metric):
    Phi = [[0.3, 0.3], [0.6, 0.6]]
    problem = td.Problem.from_chain([[0.5, 0.5]] * 2, [1, 0], Phi, 0.5, theta0=[5, -2])
    expected = enumerate_mse(problem, 3, metric=metric)
    assert td.exact_mse(problem, 3, metric=metric)[0] == pytest.approx(expected, rel=1e-12)


def test_exact_value_error_has_no_cancellation_for_ill_conditioned_features():
    # theta* is near 1e6 in a direction that hardly changes the values.
    problem = td.Problem.from_chain([[0.5, 0.5]] * 2, [1, 0], [[0.5, 0.5], [0.5, 0.500001]], 0.5)
    expected = enumerate_mse(problem, 4, metric="value")
    assert td.exact_mse(problem, 4, metric="value")[0] == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize(
    "problem, options",
    [
        ("boyan", {"sigma": 0.25}),
        ("boyan", {"sigma": 1, "scale": 20}),
        ("boyan", {"sigma": 0, "scale": 0.5, "average_from": 700}),
        ("boyan", {"sigma": 1, "scale": 3000, "offset": 5000, "metric": "value"}),
        ("boyan", {"scale": 1e5, "offset": 1e15, "metric": "value", "average_from": 300}),
        ("defective", {}),
        ("baird", {}),
        (EPISODIC, {"sampling": "markov", "average_from": 0}),
        (NOISELESS, {"sigma": 0.25}),  # The error falls by hundreds of orders of magnitude.
        (NOISELESS.scaled(features=8), {"sigma": 0.25, "theta0": [1]}),
    ],
)
def test_collocation_matches_single_steps(problem, options):
    n = np.arange(0, 20_001, 125)
    expected = td.exact_mse(problem, n, single_steps=True, **options)
    assert td.exact_mse(problem, n, **options) == pytest.approx(expected, rel=1e-8, abs=1e-270)


def test_collocation_matches_single_steps_in_a_slow_transient():
    # A rare, large feature makes the mean square grow until the step size has shrunk.
    problem = td.Problem.from_chain([[0.9999, 0.0001]] * 2, [1, -1], [0.1, 15], 0)
    n = np.arange(0, 60_001, 500)
    mse = td.exact_mse(problem, n)
    assert n[mse.argmax()] > 3000
    assert mse == pytest.approx(td.exact_mse(problem, n, single_steps=True), rel=1e-8)


@pytest.mark.parametrize("problem", [make_one_way_chain(110), garnet(1, states=60, features=25)])
def test_matrix_free_recursion_matches_the_sum_over_outcomes(problem):
    z = np.append(problem.theta0 - problem.theta_star, 1)
    Z = np.outer(z, z)
    u = np.pad(problem.phi, [(0, 0), (0, 1)])
    v = np.column_stack([problem.psi, -problem.td_error])
    B = u.T @ (problem.prob[:, None] * v)
    for k in range(1500):
        alpha = (k + 1) ** -0.1
        weights = problem.prob * (v @ Z * v).sum(axis=1)
        Z = Z - alpha * (B @ Z + Z @ B.T) + alpha**2 * u.T @ (weights[:, None] * u)
    expected = np.trace(Z[:-1, :-1])
    assert td.exact_mse(problem, 1500, sigma=0.1)[0] == pytest.approx(expected, rel=1e-8)


def test_exact_mse_without_noise_matches_the_closed_form():
    problem = td.Problem.from_chain([[1]], [0], [0.5], 0, theta0=[1])
    # The product of (1 - 1/(4 k))^2 over k <= n is (Gamma(n + 3/4) / (Gamma(3/4) n!))^2.
    expected = 1e-6 / math.gamma(0.75) ** 2
    assert td.exact_mse(problem, 1e12, sigma=1)[0] == pytest.approx(expected, rel=1e-8, abs=0)
    assert td.exact_mse(problem, 1e12, sigma=0.5)[0] == 0


@pytest.mark.parametrize(
    "problem",
    [td.load("boyan"), garnet(3), garnet(1, states=60, features=25), make_one_way_chain(30)],
)
def test_exact_mse_tends_to_the_asymptotic_covariance(problem):
    X = asymptotic_covariance(problem)
    assert pytest.approx(problem.Sigma, abs=1e-12) == problem.A @ X + X @ problem.A.T
    assert 1e9 * td.exact_mse(problem, 1e18)[0] == pytest.approx(np.trace(X), rel=1e-6)

    A_inverse = np.linalg.inv(problem.reduced().A)
    polyak_variance = np.trace(A_inverse @ problem.reduced().Sigma @ A_inverse.T)
    averaged_mse = td.exact_mse(problem, 1e18, average_from=10**10)[0]
    assert 1e18 * averaged_mse == pytest.approx(polyak_variance, rel=1e-4)


def test_markov_sampling_adds_the_autocorrelation():
    # With one constant feature and gamma = 0, TD(0) averages rewards of autocorrelation 0.8^lag.
    problem = td.Problem.from_chain([[0.9, 0.1], [0.1, 0.9]], [1, -1], [1, 1], 0)
    mse = td.exact_mse(problem, 1e12, sigma=1, sampling="markov")[0]
    assert 1e12 * mse == pytest.approx(9, rel=1e-8)


def test_moment_functions_accept_names_and_paths(tmp_path):
    path = tmp_path / "chain.json"
    path.write_text('{"P": [[0.7, 0.3], [0.4, 0.6]], "R": [1, 0], "gamma": 0.5}')
    for source in ("boyan", path, str(path)):
        problem = td.load(source)
        assert td.exact_mse(source, 10) == td.exact_mse(problem, 10)
        assert exact_cost(source, 10) == exact_cost(problem, 10)
        assert np.array_equal(asymptotic_covariance(source), asymptotic_covariance(problem))


@pytest.mark.parametrize(
    "name, options, message",
    [
        ("baird", {"n": 1e9}, "diverges"),
        ("boyan", {"n": 1, "metric": "values"}, "metric must"),
        ("boyan", {"n": 1, "offset": 0}, "offset must"),
        ("baird", {"n": 5, "sampling": "markov"}, "state weights"),
        (
            "random-walk-1000",
            {"n": 1e18, "sampling": "markov", "average_from": 0},
            "limit is 120 s",
        ),
        (make_one_way_chain(250), {"n": 1, "sampling": "markov"}, "Too many second moments"),
        ("boyan", {"n": 1e12, "single_steps": True}, "limit is 120 s"),
    ],
)
def test_exact_mse_rejects_calls_beyond_its_limits(name, options, message):
    with pytest.raises(td.ProblemError, match=message):
        td.exact_mse(name, **options)


def test_exact_mse_returns_a_huge_initial_error():
    boyan = td.load("boyan")
    mse = td.exact_mse(boyan.scaled(features=1e-45, rewards=1e45), 0)[0]
    assert mse == pytest.approx(1e180 * boyan.error(boyan.theta0) ** 2)


def test_exact_cost_depends_on_the_sampling_model():
    problem = td.load("random-walk-1000")
    assert exact_cost(problem, 1e12) < 1
    assert exact_cost(problem, 1e12, sampling="markov") > 10


def test_integrator_stops_at_its_time_budget():
    options = IntegratorOptions(tolerance=1e-30, max_seconds=0.05)
    integrator = MomentIntegrator(td.load("boyan"), StepSchedule(0.5), np.array([10**12]), options)
    with pytest.raises(td.ProblemError, match="exceeds the cost limit"):
        integrator.compute_mse()


def test_asymptotic_covariance_rejects_an_unstable_problem():
    with pytest.raises(td.ProblemError, match="no limit"):
        asymptotic_covariance("baird")


def test_asymptotic_covariance_rejects_a_singular_problem():
    # Only state 0 is drawn, and its psi = 0.1 - 0.5 * 0.2 is zero.
    problem = td.Problem.from_chain([[0, 1], [0, 1]], [0, 0], [0.1, 0.2], 0.5, weights=[1, 0])
    with pytest.raises(td.ProblemError, match="real part 0 to working precision"):
        asymptotic_covariance(problem)
