"""The step offset and the value metric in both mean-square bounds, against a direct recursion."""

import numpy as np
import pytest

import td0lib as td
from td0lib.model.catalog import garnet
from td0lib.theory.bounds.mse_bound import compute_band_bound
from td0lib.theory.closed_form import closed_form, constants

COUNTS = np.array([0, 1, 2, 7, 60, 400])


def compute_reference_mse(problem, sigma, scale, offset, metric):
    f = np.column_stack([np.zeros(len(problem.prob)), problem.phi])
    g = np.column_stack([-problem.td_error, problem.psi])
    z = np.append(1, problem.theta0 - problem.theta_star)
    Z = np.outer(z, z)
    G = (problem.phi.T * problem.prob) @ problem.phi if metric == "value" else np.eye(problem.d)
    errors = []
    for k in range(COUNTS[-1] + 1):
        errors.append(np.trace(G @ Z[1:, 1:]))
        updates = np.eye(len(Z)) - scale / (k + offset) ** sigma * f[:, :, None] * g[:, None]
        Z = np.tensordot(problem.prob, updates @ Z @ updates.mT, 1)
    return np.array(errors)[COUNTS]


@pytest.mark.parametrize("metric", ["parameter", "value"])
@pytest.mark.parametrize("offset", [1, 7.5, 1e12])
@pytest.mark.parametrize("name", ["forest", "garnet", "boyan"])
def test_mse_bounds_cover_the_error_with_offset_and_metric(name, offset, metric):
    problem = td.load(name)
    options = {"sigma": 0.7, "scale": 0.5 * offset**0.7, "offset": offset, "metric": metric}
    expected = compute_reference_mse(problem, **options)
    ratios = td.mse_bound(problem, COUNTS, **options) / expected
    assert 1 <= ratios.min() <= ratios.max() <= 1.001
    assert np.all(compute_band_bound(problem, COUNTS, **options) >= expected)
    assert np.all(closed_form(problem, COUNTS, **options) >= expected)


def test_closed_form_value_metric_beats_the_largest_eigenvalue_on_unequal_features():
    P = [[0.5, 0.5], [0.5, 0.5]]
    problem = td.Problem.from_chain(P, [0, 1], np.diag([1, 0.1]), 0)
    # The initial error lies in the short feature, which changes the values a hundred times less.
    problem = problem.starting_at(problem.theta_star + [0, 100])
    assert closed_form(problem, 1, metric="value")[0] == pytest.approx(50, rel=0.01)
    assert constants(problem, metric="value")["a"] == pytest.approx(0.01)


def test_closed_form_value_metric_mixes_in_the_identity_where_its_norm_does_not_contract():
    problem = td.load("forest")
    G = problem.compute_gram_matrix(problem.nu)
    assert np.linalg.eigvalsh(G @ problem.A + problem.A.T @ G)[0] < 0
    assert constants(problem, 0.5, metric="value")["a"] > 0


def test_closed_form_with_a_huge_offset_decays_at_the_constant_step_rate():
    problem = td.Problem.from_chain([[1]], [0], [0.1], 0.5, theta0=[1])
    bound = closed_form(problem, 100, sigma=0.5, scale=1e7, offset=1e14)
    assert bound[0] == pytest.approx(np.exp(-100 * 0.01 * (1 - 0.0025)), rel=1e-6)


@pytest.mark.parametrize("bound", [td.mse_bound, compute_band_bound, closed_form])
@pytest.mark.parametrize("options", [{"metric": "values"}, {"offset": 0.5}])
def test_mse_bounds_reject_invalid_options(bound, options):
    with pytest.raises(td.ProblemError, match=f"{next(iter(options))} must be"):
        bound("coin", 10, **options)


def test_mse_bound_suggests_a_scale_that_accounts_for_the_offset():
    with pytest.raises(td.ProblemError, match="at most 40"):
        td.mse_bound(garnet(), 5000, sigma=0.5, scale=1e5, offset=100)
