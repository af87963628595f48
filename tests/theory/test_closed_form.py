import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import td0lib as td
from td0lib.model.catalog import garnet
from td0lib.theory.closed_form import closed_form, constants


def test_closed_form_matches_the_analytic_values_of_the_coin():
    # phi = 1/2 and gamma = 1/5, so A = 1/5 and the noise is +-1/2.
    expected = {"a": 0.4, "kappa": 0.1, "alpha_0": 1, "lam": 0.36, "noise": 0.25, "error_0": 0}
    assert constants("coin") == pytest.approx(expected)
    expected_bound = 0.25 / 0.36 * (0.1 + np.exp(-0.18 * 200**0.5))
    assert closed_form("coin", [0, 200]) == pytest.approx([0, expected_bound])


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 10**6), st.floats(0, 0.99), st.floats(0.1, 3.9))
def test_closed_form_exceeds_the_exact_error(seed, sigma, scale):
    problem = garnet(seed, states=6, features=1 + seed % 3, gamma=0.5)
    n = [1, 2, 3, 10, 100, 1000]
    exact = td.exact_mse(problem, n, sigma, scale=scale)
    assert np.all(closed_form(problem, n, sigma, scale=scale) >= exact)


@pytest.mark.parametrize(
    ("name", "sigma", "message"),
    [
        ("baird", 0.5, "positive definite"),
        ("eq10-fails", 0.5, r"kappa \* scale < 1"),
        ("coin", 1, r"sigma must be in \[0, 1\)"),
    ],
)
def test_closed_form_rejects_invalid_arguments(name, sigma, message):
    with pytest.raises(td.ProblemError, match=message):
        closed_form(name, 10, sigma)


@pytest.mark.parametrize("scale", [0, -1, np.nan])
def test_constants_rejects_an_invalid_scale(scale):
    with pytest.raises(td.ProblemError, match=r"scale must be .*\(0, inf\)"):
        constants("coin", scale)


def test_closed_form_matches_its_definition_with_several_features():
    problem = garnet(4, states=6, features=3, gamma=0.5)
    theta0 = np.array([3, -1, 2])
    weights = problem.prob * (problem.phi**2).sum(axis=1)
    drift = problem.A + problem.A.T
    a = np.linalg.eigvals(drift).real.min()
    moment = problem.psi.T * weights @ problem.psi
    kappa = np.linalg.eigvals(np.linalg.solve(drift, moment)).real.max()
    lam = a * (1 - 2 * kappa)
    noise = np.trace(problem.Sigma)
    error_0 = np.linalg.norm(theta0 - problem.theta_star)
    actual = constants(problem.starting_at(theta0), scale=2)
    assert list(actual.values()) == pytest.approx([a, kappa, 2, lam, noise, error_0])

    n = np.array([1, 2, 500])
    bias = error_0**2 * np.exp(-2 * lam * ((n + 1) ** 0.7 - 1) / 0.7)
    variance = 2 * noise / lam * ((2 / n) ** 0.3 + np.exp(-lam * n**0.7))
    expected = np.append(error_0**2, (np.sqrt(bias) + np.sqrt(variance)) ** 2)
    ratios = closed_form(problem, [0, *n], 0.3, theta0, scale=2) / expected
    assert ratios == pytest.approx(1 + 1e-7, rel=1e-9)


def test_closed_form_accepts_scales_up_to_one_over_kappa():
    assert constants("coin", 9.99)["lam"] == pytest.approx(0.4 * 0.001)
    with pytest.raises(td.ProblemError, match="kappa is 0.1 and scale is 10"):
        constants("coin", 10)


def test_closed_form_adds_the_underflow_margin_only_after_an_update():
    problem = td.Problem.from_chain([[1]], [0], [0.5], 0.5)
    assert closed_form(problem, [0, 1]).tolist() == [0, 1e-250]
    assert td.mse_bound(problem, [0, 1]).tolist() == [0, 1e-250]
