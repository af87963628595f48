"""The constants of Theorem 3.1 against reference values, their definitions and the exact error."""

from dataclasses import astuple

import mpmath as mp
import numpy as np
import pytest

import td0lib as td
from td0lib.model.catalog import garnet
from td0lib.theory.formula import log10
from td0lib.theory.paper.expectation import (
    compute_contraction_factors,
    compute_expectation_constants,
    compute_noise_form,
    solve_recurrence,
)

# Computed independently of this library to 30 digits, with input decimals read as exact rationals.
# K_s is the largest eigenvalue of E[N'N], where N = [A - A_hat, b_hat - A_hat theta*]. K_p is the
# maximum over the non-empty windows of 0, ..., m, K_b is its defining sum, and K_1 and K_2 are (11)
# and (12). Each key is (problem, sigma, lambda, m, i0). Its rows are K_s, a, L and mu; log10 of
# K_p, K_b, K_1 and K_2; and log10 of the bound at REFERENCE_COUNTS.
REFERENCE_COUNTS = [1, 2, 10, 100, 1000]
REFERENCES = {
    ("kp-below-one", 0.5, 0.24, 1, 18): (
        [0.25, 1.0, 0.5, -0.5],
        [-0.0798440690282788, 0.384175937730293, 0.727321306983208, 0.291030031424524],
        [
            0.825311309860106,
            0.769837744697773,
            0.630423087487282,
            0.255998181119915,
            -0.740320458719776,
        ],
    ),
    ("eq10-fails", 0.9, 1.9, 3, 1): (
        [1.0, 4.0, 5.0, 1.0],
        [2.76463046497266, 0.63367577560727, 4.33239549101427, 3.1994866174919],
        [3.99550928163651, 3.9352264638479, 3.82610157321476, 3.68077904474687, 3.50961513888246],
    ),
    ("two-state-scalar", 0.75, 0.021, 19, 26030821): (
        [0.215318694453133, 0.045, 0.215824944453133, 0.170824944453133],
        [0.422392741630051, 1.28719089267323, 3.13464289749419, 1.73884527250386],
        [3.14737585408552, 3.13960565894811, 3.1296852926168, 3.1207929444056, 3.1091037458618],
    ),
    ("restart-walk-5", 0.5, 0.017, 1542, 3461): (
        [0.654224179885695, 0.0392564509015929, 0.873836683270899, 0.834580232369306],
        [28.5197460301475, 0.429047415318129, 30.8467532340954, 30.4097451989797],
        [30.9793727810724, 30.9424667414593, 30.8838161112535, 30.8267889319759, 30.7365376590383],
    ),
}


@pytest.mark.parametrize(("name", "sigma", "lam", "m", "i0"), REFERENCES)
def test_expectation_constants_match_the_references(name, sigma, lam, m, i0):
    expected_values, expected_logs, expected_log_bounds = REFERENCES[name, sigma, lam, m, i0]
    problem = td.load(name)
    constants = compute_expectation_constants(problem, sigma, lam)
    values = [constants.K_s, constants.a, constants.L, float(constants.mu)]
    logs = log10([constants.K_p, constants.K_b, constants.K_1, constants.K_2])
    bound = td.evaluate_paper_bound(problem, REFERENCE_COUNTS, "3.1", sigma=sigma, lam=lam)
    assert (constants.m, constants.i0) == (m, i0)
    assert values == pytest.approx(expected_values, rel=1e-9)
    assert logs == pytest.approx(expected_logs, rel=1e-9)
    assert bound.log10 == pytest.approx(expected_log_bounds, rel=1e-9)


@pytest.mark.parametrize("name", ["boyan", "random-walk-5", "garnet-3", "defective"])
def test_noise_form_is_the_second_moment_of_equation_3(name):
    problem = td.load(name)
    form = compute_noise_form(problem)
    for error in np.random.default_rng(0).normal(size=(20, problem.d)):
        theta = problem.theta_star + error
        updates = (problem.reward - problem.psi @ theta)[:, None] * problem.phi
        M = updates - (problem.b - problem.A @ theta)
        z = np.append(error, 1)
        assert z @ form @ z == pytest.approx(problem.prob @ (M**2).sum(axis=1))


@pytest.mark.parametrize("name", ["kp-below-one", "eq10-fails", "coin", "two-state"])
@pytest.mark.parametrize("rate_fraction", [0.1, 0.7])
def test_K_p_is_the_maximum_over_all_windows(name, rate_fraction):
    problem = td.load(name)
    lam = rate_fraction * compute_expectation_constants(problem, 0.7).a
    constants = compute_expectation_constants(problem, 0.7, lam)
    alpha = np.arange(1, constants.m + 2) ** -0.7
    window_sums = np.array(
        [alpha[i : j + 1].sum() for j in range(len(alpha)) for i in range(j + 1)]
    )
    expected = np.exp(float(constants.mu + lam) * window_sums).max()
    assert float(constants.K_p) == pytest.approx(expected)


def test_contraction_factors_are_the_largest_eigenvalues_of_the_printed_matrix():
    problem = td.load("boyan")
    A = problem.A
    I = np.eye(4)
    square = A.T @ A + compute_expectation_constants(problem, 0.5).K_s * I
    step_sizes = np.array([1, 0.01])
    expected = [
        np.linalg.eigvalsh(I - alpha * (A + A.T) + alpha**2 * square)[-1] for alpha in step_sizes
    ]
    assert compute_contraction_factors(problem, step_sizes) == pytest.approx(expected)


def test_solve_recurrence_handles_a_zero_start_and_overflow():
    from_zero = solve_recurrence(np.array([2, 0.5]), np.array([3, 1]), 0, [0, 1, 2])
    assert from_zero == pytest.approx([0, 3, 2.5])
    overflowing = solve_recurrence(np.full(400, 10), np.zeros(400), 1, [400])
    assert log10(overflowing) == pytest.approx([400])


def test_expectation_constants_do_not_round_integers_up():
    problem = td.load("eq10-fails")
    assert compute_expectation_constants(problem, 0.8, 0.8).i0 == 32
    assert compute_expectation_constants(problem, 0.5, 1.5).m == 4


def test_expectation_constants_use_the_span_of_dependent_features():
    P = [[0.9, 0.1], [0.2, 0.8]]
    R = [[1, 0], [0, -1]]
    dependent = td.Problem.from_chain(P, R, np.outer([0.5, 0.25], [0.6, 0.8]), 0.9, theta0=[8, -6])
    expected = astuple(compute_expectation_constants(td.load("two-state-scalar"), 0.6))
    actual = astuple(compute_expectation_constants(dependent, 0.6))
    assert np.array(actual, float) == pytest.approx(np.array(expected, float))


def test_expectation_bound_keeps_only_the_transient_without_noise():
    problem = td.Problem.from_chain([[1]], [1], [1], 0.5)
    constants = compute_expectation_constants(problem, 0.5)
    n = [1, 10, 100]
    assert constants.K_s == constants.K_2 == 0
    assert np.all(td.exact_mse(problem, n) <= td.evaluate_paper_bound(problem, n, "3.1").value)
    assert td.evaluate_paper_bound(problem, 5, "3.1", theta0=[2]).value[0] == 0


@pytest.mark.parametrize("seed", range(5))
def test_expectation_bound_exceeds_the_exact_error(seed):
    problem = garnet(seed)
    n = [1000, 1, 10**6]
    sigma = 0.2 + 0.15 * seed
    exact = td.exact_mse(problem, n, sigma, theta0=[3, 0, 0, 1])
    bound = td.evaluate_paper_bound(problem, n, "3.1", sigma=sigma, theta0=[3, 0, 0, 1])
    assert np.all(np.log10(exact) <= bound.log10)


@pytest.mark.parametrize("sigma", [0.05, 0.99])
def test_expectation_constants_stay_finite_beyond_float64(sigma):
    constants = compute_expectation_constants(td.load("random-walk-1000"), sigma)
    assert max(constants.K_p, constants.i0) > 1e307
    assert all(mp.isfinite(value) for value in astuple(constants))


@pytest.mark.parametrize(
    ("name", "n", "sigma", "lam", "message"),
    [
        ("coin", 1, 1, None, r"sigma.*\(0, 1\)"),
        ("coin", 1, 0, None, r"sigma.*\(0, 1\)"),
        ("coin", 1, 0.5, 0.4, r"lambda.*\(0, 0.4\)"),
        ("coin", 1, 0.5, 0, r"lambda.*\(0, 0.4\)"),
        ("coin", 1, 0.5, np.nan, r"lambda.*\(0, 0.4\)"),
        ("coin", [3, 0], 0.5, None, "Theorem 3.1 needs n >= 1"),
        ("baird", 1, 0.5, None, "positive definite"),
        ("boyan", 1, 0.002, None, "raise sigma"),
        ("boyan", 1, 1 - 1e-9, None, "digits"),
    ],
)
def test_expectation_bound_rejects_invalid_arguments(name, n, sigma, lam, message):
    with pytest.raises(td.ProblemError, match=message):
        td.evaluate_paper_bound(name, n, "3.1", sigma=sigma, lam=lam)


def test_contraction_factors_reject_more_entries_than_the_limit():
    step_sizes = np.ones(10**7 // 16 + 1)  # A has 16 entries
    with pytest.raises(td.ProblemError, match="steps times features squared"):
        compute_contraction_factors(td.load("boyan"), step_sizes)


def test_expectation_constants_default_lambda_and_accept_theta0():
    constants = compute_expectation_constants(td.load("coin"), 0.5, theta0=[-3])
    assert (constants.lam, constants.w_0) == (0.2, 9)
