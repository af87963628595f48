"""Errors that grow by many orders of magnitude, against a recursion that cannot overflow."""

import decimal

import numpy as np
import pytest

import td0lib as td

convert_to_decimal = np.vectorize(decimal.Decimal, otypes=[object])


def compute_decimal_mse(
    problem, iteration_counts, sigma, scale=1, average_from=None, is_markov=False
):
    """Sum G Z G' over the outcomes in 50 digits, with one Z for each state of the next sample."""
    d = problem.d
    with decimal.localcontext(prec=50):
        nu = convert_to_decimal(problem.nu)
        nu /= nu.sum()
        probability = convert_to_decimal(problem.prob)
        probability /= [probability[problem.state == state].sum() for state in problem.state]
        theta_star = convert_to_decimal(problem.theta_star)
        phi = convert_to_decimal(problem.phi)
        psi = phi - decimal.Decimal(problem.gamma) * convert_to_decimal(problem.phi_next)
        td_error = convert_to_decimal(problem.reward) - psi @ theta_star
        v = np.column_stack([psi, -td_error])

        # z = (error, 1), followed by the sum of the errors if they are averaged.
        sum_size = 0 if average_from is None else d
        z = np.array([*convert_to_decimal(problem.theta0) - theta_star, 1, *[0] * sum_size])
        Z = nu[:, None, None] * np.outer(z, z)
        mse = {}
        for k in range(max(iteration_counts) + 1):
            if average_from is not None and k >= average_from:
                Z[:, d + 1 :] += Z[:, :d]
                Z[:, :, d + 1 :] += Z[:, :, :d]
                mse[k] = Z.sum(axis=0).diagonal()[d + 1 :].sum() / (k - average_from + 1) ** 2
            else:
                mse[k] = Z.sum(axis=0).diagonal()[:d].sum()
            alpha = decimal.Decimal(scale / (k + 1) ** sigma)
            next_Z = np.zeros_like(Z)
            for outcome, state in enumerate(problem.state):
                moment = probability[outcome] * Z[state]
                moment[:d] -= np.outer(alpha * phi[outcome], v[outcome] @ moment[: d + 1])
                moment[:, :d] -= np.outer(moment[:, : d + 1] @ v[outcome], alpha * phi[outcome])
                next_Z[problem.next_state[outcome]] += moment
            Z = next_Z if is_markov else nu[:, None, None] * next_Z.sum(axis=0)
    return [float(mse[k]) for k in iteration_counts], max(mse.values()).adjusted()


def make_random_features(norm):
    generator = np.random.default_rng(0)
    Phi = generator.normal(size=(4, 3))
    Phi *= norm / np.linalg.norm(Phi, axis=1, keepdims=True)
    P = (np.eye(4) + np.roll(np.eye(4), 1, axis=1)) / 2
    return td.Problem.from_chain(P, generator.normal(size=4), Phi, 0.5)


def make_two_scales(rotation=0.0):
    """A large feature, and a small one that it does not affect unless they are rotated."""
    cosine = np.cos(rotation)
    sine = np.sin(rotation)
    Phi = np.diag([9, 0.1]) @ [[cosine, sine], [-sine, cosine]]
    return td.Problem.from_chain([[0.5, 0.5]] * 2, [[1, 2], [-1, 3]], Phi, 0)


TWO_STATES = td.Problem.from_chain([[0.7, 0.3], [0.4, 0.6]], [1, 0], [9, 7], 0.2)


@pytest.mark.parametrize(
    "problem, n, options, min_log10_peak",
    [
        (make_random_features(5), [10, 300, 2000, 10_000], {}, 50),
        (make_random_features(7.5), [10, 12_000, 14_000], {}, 330),
        (make_two_scales(), [3, 8000, 12_000], {}, 400),
        (TWO_STATES, [5, 2200, 3000], {"sampling": "markov"}, 400),
        (TWO_STATES, [5, 2200, 3000], {"average_from": 2100}, 400),
    ],
)
def test_exact_mse_returns_from_a_transient(problem, n, options, min_log10_peak):
    expected, log10_peak = compute_decimal_mse(
        problem, n, 0.5, average_from=options.get("average_from"), is_markov="sampling" in options
    )
    assert log10_peak > min_log10_peak
    assert td.exact_mse(problem, n, **options) == pytest.approx(expected, rel=1e-8, abs=0)


@pytest.mark.parametrize("state_count", [2, 20])
def test_exact_mse_keeps_a_slow_feature_that_feeds_a_transient(state_count):
    # State 0 has the large feature and leads to the others, whose errors do not depend on it.
    P = np.eye(state_count)
    P[0, [0, 1]] = 0.5
    weights = [1] + [1 / (state_count - 1)] * (state_count - 1)
    rewards = np.ones(state_count)
    Phi = np.diag([9] + [0.1] * (state_count - 1))
    problem = td.Problem.from_chain(P, rewards, Phi, 0.5, weights=weights)

    n = 12_000
    with pytest.raises(td.ProblemError, match="range of float64"):
        td.exact_mse(problem, 1000)
    # Each small feature starts 20 from its solution, and contracts whenever its state is drawn.
    contraction = (1 - 0.005 / np.sqrt(np.arange(1, n + 1))) ** 2
    frequency = 0.5 / (state_count - 1)
    slow_mse = (state_count - 1) * 400 * np.prod(1 - frequency * (1 - contraction))
    # The large feature tracks state 1 with 1/270 of its error, which adds at most (1/270)^2.
    assert slow_mse < td.exact_mse(problem, n)[0] < slow_mse * (1 + 1e-4)


def test_exact_mse_rejects_a_result_lost_to_rounding():
    with pytest.raises(td.ProblemError, match="rounding error.*transient.*Decrease scale"):
        td.exact_mse(make_two_scales(rotation=0.3).scaled(features=0.4), 20_000)


@pytest.mark.parametrize(
    "problem, options, message",
    [
        ("baird", {"n": 1e18}, "range of float64.*diverges for every step size"),
        (TWO_STATES, {"n": 1e18, "sigma": 0}, "diverges: the constant step size"),
        (TWO_STATES, {"n": [700, 3000]}, "range of float64 at n = 700.*transient"),
        (TWO_STATES, {"n": 1e18, "scale": 1e30}, "limit of 1e100000.*transient"),
    ],
)
def test_exact_mse_names_the_cause_of_an_overflow(problem, options, message):
    with pytest.raises(td.ProblemError, match=message):
        td.exact_mse(problem, **options)


def test_exact_mse_returns_any_value_that_fits():
    problem = td.Problem.from_chain([[1]], [0], [1], 0, theta0=[1])
    assert td.exact_mse(problem, 500, sigma=0, scale=3)[0] == pytest.approx(4.0**500, rel=1e-8)


def test_exact_mse_follows_a_tiny_unstable_mean():
    P = np.eye(4)[[1, 0, 3, 3]]
    Phi = [[1, 0], [1, 0], [0, 0.01], [0, 0.02]]
    problem = td.Problem.from_chain(
        P, [1, 0, 0, 0], Phi, 0.9, weights=[0.25, 0.25, 0.5, 0], theta0=[0, 1e-60]
    )
    with pytest.raises(td.ProblemError, match="diverges for every step size"):
        td.exact_mse(problem, 1e12, sigma=0, scale=0.5)


def test_exact_mse_follows_a_tiny_unstable_variance():
    # The rare state multiplies its feature's error by -3: a mean-square growth of 8e-4 a step.
    P = [[0.9999, 0.0001]] * 2
    problem = td.Problem.from_chain(P, [[1, -1], [0, 0]], np.diag([0.1, 2]), 0, theta0=[0, 1e-90])
    n = 600_000
    expected = np.exp(n * np.log1p(8e-4) + np.log(1e-180))
    assert td.exact_mse(problem, n, sigma=0)[0] == pytest.approx(expected, rel=1e-8)
