"""The later bounds, against their formulas worked out on small problems.

On the coin, phi = 1/2, gamma = 1/5, A = 1/5 in every sample, theta* = 0 and xi = +-1/2.
"""

import numpy as np
import pytest

import td0lib as td
from td0lib.model.catalog import garnet
from td0lib.theory.related_bounds import (
    compute_lakshminarayanan_bound,
    compute_patil_bound,
    compute_srikant_bound,
)

COIN = td.load("coin").starting_at(3)
ALL_BOUNDS = [compute_lakshminarayanan_bound, compute_patil_bound, compute_srikant_bound]


def test_lakshminarayanan_bound_matches_its_formula_on_the_coin():
    step, bound = compute_lakshminarayanan_bound(COIN, np.array([9]))
    rho = 0.4 - 0.04
    assert step == 1
    assert bound == pytest.approx((1 + 4 / rho) * 2 / rho * (9 / 100 + 0.5 / 10))


def test_lakshminarayanan_bound_matches_explicit_sums_for_an_asymmetric_A():
    problem = td.load("defective")
    A = np.zeros((2, 2))
    second_moment = np.zeros((2, 2))
    A_variance = 0
    b_variance = 0
    for probability, phi, psi, reward in zip(
        problem.prob, problem.phi, problem.psi, problem.reward, strict=True
    ):
        sample = np.outer(phi, psi)
        A += probability * sample
        second_moment += probability * (phi @ phi) * np.outer(psi, psi)
        A_variance += probability * np.linalg.svdvals(sample - problem.A)[0] ** 2
        b_variance += probability * np.sum((reward * phi - problem.b) ** 2)
    # I - E (I - A_t)'(I - A_t), and the same for the mean update.
    rho_s = np.linalg.eigvalsh(A + A.T - second_moment)[0]
    rho_d = 1 - np.linalg.svdvals(np.eye(2) - A)[0] ** 2
    variance = 2 * (A_variance * np.sum(problem.theta_star**2) + b_variance)
    expected = (
        (1 + 4 / rho_d) * 2 / rho_s * (problem.error(problem.theta0) ** 2 / 100 + variance / 10)
    )
    assert compute_lakshminarayanan_bound(problem, np.array([9])).bound == pytest.approx(expected)


def test_patil_bound_matches_its_formula_on_the_coin():
    step, bound = compute_patil_bound(COIN, np.array([20]))
    assert step == pytest.approx(20 / 9)
    assert bound == pytest.approx(10 * np.exp(-40 / 9) * 9 / (40 / 9) ** 2 + 10 / (0.04 * 10))


def test_srikant_bound_matches_its_formula_on_the_coin():
    # The coin mixes in one step.
    step, bound = compute_srikant_bound(COIN, np.array([0, 1001]))
    assert step == pytest.approx(0.05 / (62 * 2.5 * 1.5 + 2.5))
    assert bound[0] == np.inf
    stationary_term = 2 * (55 * 2.5 * 1.5**3 + 2.5 / 4) / 0.9 * step
    assert bound[1] == pytest.approx((1 - 0.9 * step / 2.5) ** 1000 * 4.75**2 + stationary_term)


def test_srikant_bound_finds_the_mixing_time_of_a_slow_chain():
    # Here A = 1/8 and xi = +-1/2 by state, so |E xi_tau| = 0.8^(tau - 1) / 2.
    problem = td.Problem.from_chain([[0.9, 0.1], [0.1, 0.9]], [1, -1], [0.5, 0.5], 0.5)
    step_sizes = 0.05 / (62 * 4 * 1.5 * np.arange(1, 99) + 4)
    expected = step_sizes[0.8 ** np.arange(98) / 2 <= step_sizes][0]
    assert compute_srikant_bound(problem, np.array([99])).step == pytest.approx(expected)


@pytest.mark.parametrize("compute_bound", ALL_BOUNDS)
def test_related_bounds_do_not_depend_on_the_basis_of_the_features(compute_bound):
    problem = garnet(0, states=5, features=3)
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3))).Q
    rotated = td.Problem.from_table(problem.table, problem.Phi @ rotation, problem.gamma)
    n = np.array([1000, 10**6])
    assert compute_bound(rotated, n).bound == pytest.approx(compute_bound(problem, n).bound)


@pytest.mark.parametrize(
    ("problem", "message"),
    [
        (td.load("forest"), "A2"),
        (td.load("boyan").rescaled(), "never ends"),
        (td.Problem.from_chain([[0, 1], [1, 0]], [1, 0], [0.5, 0.25], 0.5), "mixes"),
        (
            td.Problem.from_chain(np.full((120, 120), 1 / 120), np.ones(120), None, 0.5).rescaled(),
            "Too many",
        ),
    ],
)
def test_srikant_bound_rejects_unsupported_problems(problem, message):
    with pytest.raises(td.ProblemError, match=message):
        compute_srikant_bound(problem, np.array([10]))


def test_patil_bound_matches_its_formula_with_several_features():
    problem = garnet(0, states=5, features=3, gamma=0.6).starting_at([30, -10, 20])
    F = np.linalg.norm(problem.phi, axis=1).max()
    omega = np.linalg.svdvals(np.sqrt(problem.prob)[:, None] * problem.phi)[-1] ** 2
    step = 0.4 / (1.6 * F) ** 2
    s = abs(problem.reward).max() + 1.6 * F**2 * np.linalg.norm(problem.theta_star)
    # Of 21 iterates, 10 are discarded and 11 are averaged.
    bias = np.exp(-10 * step * 0.4 * omega) * problem.error(problem.theta0) ** 2 / (step * 11) ** 2
    expected = 10 * (bias + s**2 / 11) / (0.4 * omega) ** 2
    assert compute_patil_bound(problem, np.array([21])).bound == pytest.approx(expected)


@pytest.mark.parametrize("reward_scale", [0, 1])
def test_srikant_bound_matches_its_formula_with_several_features(reward_scale):
    """The mixing time is decided by A without rewards, and by the noise with them."""
    P = np.array([[0.7, 0.3, 0], [0.1, 0.6, 0.3], [0.2, 0, 0.8]])
    Phi = np.array([[0.5, 0], [0.1, 0.4], [-0.2, 0.3]])
    R = reward_scale * np.array([1, -1, 0.5])
    problem = td.Problem.from_chain(P, R, Phi, 0.5, theta0=[3, -2])
    identity = np.eye(2)
    lyapunov_operator = np.kron(problem.A.T, identity) + np.kron(identity, problem.A.T)
    solution = np.linalg.solve(lyapunov_operator, identity.ravel()).reshape(2, 2)
    gamma_min, gamma_max = np.linalg.eigvalsh(solution)
    b_max = np.sqrt((problem.xi**2).sum(axis=1).max())

    # The means of one sample, given the state that it starts in.
    mean_psi = Phi - 0.5 * P @ Phi
    mean_A = Phi[:, :, None] * mean_psi[:, None]
    mean_noise = (R - mean_psi @ problem.theta_star)[:, None] * Phi
    for tau in range(1, 100):
        step = 0.05 / (62 * gamma_max * (1 + b_max) * tau + gamma_max)
        distribution = np.linalg.matrix_power(P, tau - 1)
        A_bias = np.linalg.svdvals(np.einsum("st,tij->sij", distribution, mean_A) - problem.A)
        noise_bias = np.sqrt(((distribution @ mean_noise) ** 2).sum(axis=1))
        if max(A_bias.max(), noise_bias.max()) <= step:
            break

    n = np.array([tau, 10**7])
    initial_term = (1.5 * problem.error(problem.theta0) + 0.5 * b_max) ** 2
    stationary_term = 2 * gamma_max * (55 * (1 + b_max) ** 3 + b_max**2) * step * tau / 0.9
    decay = (1 - 0.9 * step / gamma_max) ** (n - tau)
    expected = gamma_max / gamma_min * (decay * initial_term + stationary_term)
    actual = compute_srikant_bound(problem, np.array([tau - 1, *n]))
    assert actual.step == pytest.approx(step)
    assert actual.bound == pytest.approx([np.inf, *expected])
