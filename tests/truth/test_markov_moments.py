import numpy as np
import pytest

import td0lib as td
from td0lib.model.catalog import garnet
from td0lib.truth.moments import exact_cost
from td0lib.truth.periodicity import CyclicClasses


def make_layered_chain(period, width, d):
    """Build a chain that moves from each group of `width` states to the next, in a cycle."""
    generator = np.random.default_rng(period)
    state_count = period * width
    P = np.kron(np.roll(np.eye(period), 1, axis=1), np.ones((width, width)))
    P *= generator.uniform(0.1, 1, P.shape)
    P /= P.sum(axis=1, keepdims=True)
    Phi = generator.normal(size=(state_count, d)) / (2 * d**0.5)
    return td.Problem.from_chain(P, generator.normal(size=state_count), Phi, 0.9)


def compute_uncentered_mse(problem, step_sizes):
    """Sum G Z G' over the outcomes, with one Z for each state of the next sample."""
    z = np.append(problem.theta0 - problem.theta_star, 1)
    Z = problem.nu[:, None, None] * np.outer(z, z)
    u = np.pad(problem.phi, [(0, 0), (0, 1)])
    v = np.column_stack([problem.psi, -problem.td_error])
    H = u[:, :, None] * v[:, None]
    arrivals = np.eye(len(problem.nu))[problem.next_state]
    if problem.start is not None:
        arrivals[problem.next_state < 0] = problem.start
    flow = arrivals.T * problem.prob / problem.nu[problem.state]
    mse = [z[:-1] @ z[:-1]]
    for alpha in step_sizes:
        G = np.eye(len(z)) - alpha * H
        Z = np.tensordot(flow, G @ Z[problem.state] @ G.mT, axes=1)
        mse.append(Z.sum(axis=0)[:-1, :-1].trace())
    return np.array(mse)


@pytest.mark.parametrize(
    "problem, expected",
    [
        (td.load("random-walk-19"), 2),  # Every episode has an even length.
        (td.load("boyan"), 1),
        (make_layered_chain(5, 2, 1), 5),
        (td.Problem.from_chain([[1]], [1], gamma=0.5), 1),
    ],
)
def test_cyclic_classes_have_the_period_of_the_chain(problem, expected):
    assert CyclicClasses.from_problem(problem).period == expected


@pytest.mark.parametrize(
    "problem",
    [
        td.load("random-walk-5"),
        make_layered_chain(3, 2, 2),
        make_layered_chain(3, 4, 5),
        garnet(1, states=12, features=6),
    ],
)
def test_markov_collocation_matches_the_uncentered_recursion(problem):
    n = np.arange(4001)
    expected = compute_uncentered_mse(problem, (n[:-1] + 1) ** -0.6)
    assert td.exact_mse(problem, n, 0.6, sampling="markov") == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize(
    "options",
    [
        {"sigma": 0, "scale": 0.2, "average_from": 1500},
        {"sigma": 1, "scale": 100, "offset": 300, "metric": "value"},
    ],
)
def test_markov_collocation_matches_single_steps(options):
    problem = make_layered_chain(3, 4, 5)
    n = np.arange(0, 10_000, 101)
    expected = td.exact_mse(problem, n, sampling="markov", single_steps=True, **options)
    mse = td.exact_mse(problem, n, sampling="markov", **options)
    assert mse == pytest.approx(expected, rel=1e-8)


def test_markov_mse_tends_to_its_asymptote_on_a_periodic_chain():
    # With tabular features, the noise at theta* is a martingale difference, as for iid samples.
    problem = td.load("random-walk-19")
    assert exact_cost(problem, 1e12, sampling="markov") < 2
    mse = td.exact_mse(problem, 1e16, sampling="markov")
    assert mse == pytest.approx(td.exact_mse(problem, 1e16), rel=1e-5)


def test_markov_mse_rejects_amplified_rounding_errors():
    # No weight moves until a reward is reached, but each step multiplies a rounding error by 225.
    problem = td.load("random-walk-19").scaled(features=4)
    with pytest.raises(td.ProblemError, match="rounding error"):
        td.exact_mse(problem, 14, sampling="markov")


def test_markov_mse_follows_the_periodic_orbit_of_a_deterministic_cycle():
    # The error alternates between -e and e, where e = -(1 - alpha) e + alpha.
    problem = td.Problem.from_chain([[0, 1], [1, 0]], [1, -1], [1, 1], gamma=0)
    n = np.array([1e10, 1e11, 1e12])
    alpha = n**-0.5
    mse = td.exact_mse(problem, n, sampling="markov")
    assert mse == pytest.approx((alpha / (2 - alpha)) ** 2, rel=1e-8, abs=0)


def test_markov_mse_rejects_a_deterministic_cycle_beyond_its_rounding_limit():
    with pytest.raises(td.ProblemError, match="rounding errors .* chain is deterministic"):
        td.exact_mse(make_layered_chain(5, 1, 2), 1e18, sampling="markov")
