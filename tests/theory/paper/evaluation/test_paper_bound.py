"""Each bound against the paper's formula, typed again here in plain floats."""

import math

import numpy as np
import pytest

import td0lib as td

# One constant feature 1/2 and fair rewards of size 1, so A = 1/8, theta* = 0 and K_s = 1/4.
COIN = td.Problem.from_chain([[0.5, 0.5]] * 2, [1, -1], [0.5, 0.5], gamma=0.5, theta0=[2])
A = 1 / 8
K_S = 1 / 4
W_0 = 4
# Section 5 on the coin, where b = 0, K_lambda = 1, C_* = 1 and R_0 = 3.
LAM = 0.1
K_M = 1 / 2
C_M2 = 6 * K_M / math.sqrt(1 - 2 * LAM)
LEAST_N_0 = 6 * A * (A + 2 * K_M) / LAM


def evaluate(n, result, **options):
    return td.evaluate_paper_bound(COIN, n, result, **options)


def compute_section_4_inputs(sigma):
    """Return the steps, and K_p as the maximum over every window."""
    L = A**2 + K_S
    m = math.ceil((L / (2 * A - LAM)) ** (1 / sigma))
    step_sizes = np.arange(1.0, 1001) ** -sigma
    windows = [step_sizes[i : j + 1].sum() for j in range(m + 1) for i in range(j + 1)]
    return step_sizes, max(math.exp((L - 2 * A + LAM) * window) for window in windows)


@pytest.mark.parametrize("sigma", [0.4, 1])
def test_lemma_4_1_and_theorem_4_2_match_direct_sums(sigma):
    step_sizes, K_p = compute_section_4_inputs(sigma)
    n = 50
    product = K_p * math.exp(-LAM * step_sizes[3:n].sum())
    noise = sum(step_sizes[k] ** 2 * math.exp(-LAM * step_sizes[k + 1 : n].sum()) for k in range(n))
    expected = K_p * math.exp(-LAM * step_sizes[:n].sum()) * W_0 + K_S * K_p * noise
    assert evaluate(n, "lemma-4.1", sigma=sigma, lam=LAM, start=3).value == pytest.approx(product)
    assert evaluate(n, "theorem-4.2", sigma=sigma, lam=LAM).value == pytest.approx(expected)


def test_theorems_4_3_and_3_1_match_their_closed_forms():
    step_sizes, K_p = compute_section_4_inputs(0.5)
    i0 = 100
    K_b = math.exp(LAM / 2 * step_sizes[: i0 + 1].sum())
    initial = K_p * math.exp(LAM) * W_0
    early = 2 * K_S * K_p * K_b * math.exp(LAM) / LAM
    K_2 = 2 * K_S * K_p * math.exp(LAM / 2) / LAM
    n = np.array([1, 30, 10_000])
    decay = np.exp(-LAM / 2 * np.sqrt(n + 1))
    theorem_4_3 = (initial * decay + early) * decay + K_2 / np.sqrt(n)
    theorem_3_1 = (initial + early) * np.exp(-LAM / 2 * np.sqrt(n)) + K_2 / np.sqrt(n)
    assert evaluate(n, "theorem-4.3", lam=LAM).value == pytest.approx(theorem_4_3)
    assert evaluate(n, "theorem-3.1", lam=LAM).value == pytest.approx(theorem_3_1)


def test_theorem_4_2_fails_as_printed_and_holds_repaired():
    coin = td.Problem.from_chain([[0.5, 0.5]] * 2, [0.5, -0.5], [1, 1], gamma=0.5)
    printed = td.evaluate_paper_bound(coin, 1, "4.2", lam=0.05)
    repaired = td.evaluate_paper_bound(coin, 1, "4.2", lam=0.05, repaired=True)
    assert printed.value[0] < 0.2
    assert repaired.value == pytest.approx(0.25)
    assert td.exact_mse(coin, 1) == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("result", "n", "options", "expected"),
    [
        ("Lemma 5.1", 5, {}, K_M),
        ("remark-5.2", 5, {}, 3 * (1.5 + A) ** 2),
        ("5.4", 9, {"sigma": 1}, 30),
        ("5.4", 9, {"theta0": [0]}, 10),
        ("corollary-5.5", 9, {}, K_M * 4 * 10),
        ("lemma-5.7", 9, {"lam": LAM}, 10),
        (
            "lemma-5.8",
            100,
            {"lam": LAM, "n_0": 2, "start": 4, "epsilon": 20},
            2 * math.exp(-(5**0.8) * 100**0.2 * 400 / (2 * C_M2**2 * 81)),
        ),
        (
            "lemma-5.9",
            2000,
            {"lam": LAM},
            2 * (80 * C_M2**2) ** 5 * math.exp(-2000 / (64 * C_M2**2)) / 2001**0.4,
        ),
        (
            "lemma-5.9",
            2000,
            {"lam": LAM, "repaired": True},
            2 * (80 * C_M2**2) ** 5 * math.exp(-2000 / (64 * C_M2**2)) / 2001**4,
        ),
        (
            "lemma-b.1",
            4000,
            {"lam": LAM, "n_0": 1099, "epsilon": 100},
            2 * (180 * C_M2**2 * 33**2) ** 5 * math.exp(-4001 / (4 * C_M2**2)),
        ),
    ],
)
def test_section_5_matches_its_formulas(result, n, options, expected):
    assert evaluate(n, result, **options).log10 == pytest.approx(math.log10(expected))


def test_theorem_3_5_inverts_the_sample_size():
    epsilon = 0.3
    n_0 = max(LEAST_N_0, 2**10, 320 * C_M2**2 * math.log(32 * C_M2**2 / (0.05 * LAM)))
    R_wc = 3 * (n_0 + 1)
    noise_n_c = 20 * C_M2**2 * math.log(72 * (C_M2 * R_wc / epsilon) ** 2 / (0.05 * LAM))
    n_c = max((1 + LEAST_N_0 / epsilon) * R_wc, noise_n_c)
    N_1 = (n_c + 1) * (6 * R_wc / epsilon) ** 10 - n_0
    assert evaluate(N_1, "theorem-3.5", lam=LAM).value == pytest.approx(epsilon, rel=1e-8)
    repaired = evaluate([10, N_1], "theorem-3.5", lam=LAM, repaired=True).value
    assert repaired[0] == math.inf
    assert epsilon < repaired[1] < 1.001 * epsilon


@pytest.mark.parametrize("name", ["coin", "flip"])
def test_repaired_theorem_3_5_gives_the_least_radius_for_an_integer_count(name):
    def compute_sample_size(epsilon):
        return td.evaluate_paper_bound(name, 0, "3.5", epsilon=epsilon, repaired=True).constants[
            "N"
        ]

    n = int(compute_sample_size(epsilon=1e9))  # at the largest radius, where N is smallest
    for count in (n, n + 1, 1000 * n):
        radius = td.evaluate_paper_bound(name, count, "3.5", repaired=True).value[0]
        assert compute_sample_size(radius) <= count < compute_sample_size(radius * (1 - 1e-9))


def test_lemma_5_4_needs_no_positive_definite_matrix():
    problem = td.load("baird").rescaled()
    assert np.isfinite(td.evaluate_paper_bound(problem, 3, "5.4").log10).all()


def test_log10_stays_finite_where_the_value_overflows():
    bound = td.evaluate_paper_bound("boyan", 10, "theorem-3.1", sigma=0.3)
    assert 308 < bound.log10[0] < math.inf
    assert bound.value[0] == math.inf


@pytest.mark.parametrize(
    ("n", "result", "options", "message"),
    [
        (0, "3.1", {}, "Theorem 3.1 needs n >= 1"),
        (1.5, "3.1", {}, "whole number"),
        (1e19, "4.2", {}, "whole number from 0 to 1e"),
        ([], "3.1", {}, "non-empty"),
        (5, "3.1", {"sigma": 1}, r"sigma.*\(0, 1\)"),
        (5, "3.6", {}, "no explicit constants"),
        (5, "4.1", {"start": 5}, "needs n >= 6"),
        (5, "5.4", {"sigma": 0.5}, r"no sigma. Its steps are 1/\(n \+ 1\)"),
        (8, "5.7", {"lam": LAM}, "needs n >= 9"),
        (9, "5.8", {"n_0": 3, "start": 2}, "needs start >= 3"),
        (1023, "5.9", {"lam": LAM}, "needs n >= 1024"),
        (1e9, "B.1", {"lam": LAM, "n_0": 1000}, "needs n_0 >= 1024"),
        (1e9, "B.1", {"lam": LAM, "epsilon": 1e4, "repaired": True}, "epsilon in the repaired"),
    ],
)
def test_paper_bound_rejects_arguments_outside_the_hypotheses(n, result, options, message):
    with pytest.raises(td.ProblemError, match=message):
        evaluate(n, result, **options)
