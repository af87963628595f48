from typing import NamedTuple

import mpmath as mp
import pytest

import td0lib as td
from td0lib.theory.formula import log10
from td0lib.theory.paper import concentration
from td0lib.theory.paper.concentration import (
    compute_concentration_constants,
    compute_integer_sample_counts,
)
from td0lib.theory.paper.section_5 import compute_noise_constants


class Reference(NamedTuple):
    """log10 of the arguments of the two maxima, in printed order, of R_wc and of N_1."""

    N_0_terms: list[float]
    N_c_terms: list[float]
    R_wc: float
    N_1: float


# Computed independently of this library, from (40), the display after it and (41) as printed. Input
# decimals were read as exact rationals, K_lambda is the supremum of ||exp(-At)|| exp(lambda t), and
# no count is rounded. The keys are (problem, lambda, epsilon, delta).
REFERENCES = {
    ("flip", 0.45, 0.1, 0.05): Reference(
        [1.210551707, 0.6689555459, 5.5176892763],
        [7.7309085391, 4.8384137195],
        R_wc=5.5176905948,
        N_1=23.9438904255,
    ),
    ("two-state", 0.05, 0.1, 0.05): Reference(
        [1.6644652365, 6.0205999133, 7.0421279664],
        [10.8116063435, 6.3723404841],
        R_wc=8.1462017098,
        N_1=209.2986655469,
    ),
    ("defective", 0.07, 0.2, 0.1): Reference(
        [2.2713018539, 4.3004285095, 8.4031097492],
        [12.1410005832, 6.4539116468],
        R_wc=9.1702639101,
        N_1=173.2800487165,
    ),
    ("walk5", 0.004, 0.1, 0.05): Reference(
        [3.0571759549, 75.257498916, 9.9805094652],
        [80.4874230507, 9.9459956622],
        R_wc=76.4302090253,
        N_1=19632.5774919591,
    ),
    ("coin", 0.19, 2, 0.5): Reference(
        [0.8796088911, 1.5843683982, 4.3174041731],
        [4.9977128752, 3.6282030631],
        R_wc=4.3174250838,
        N_1=30.2321716545,
    ),
}
FLIP = td.load("flip")


@pytest.mark.parametrize(("name", "lam", "epsilon", "delta"), REFERENCES)
def test_concentration_constants_match_the_references(name, lam, epsilon, delta):
    expected = REFERENCES[name, lam, epsilon, delta]
    constants = compute_concentration_constants(td.load(name), lam, epsilon, delta)
    N_0_terms = [constants.least_n_0, constants.power_n_0, constants.noise_n_0]
    N_c_terms = [constants.drift_n_c, constants.noise_n_c]
    assert log10(N_0_terms) == pytest.approx(expected.N_0_terms, rel=1e-9)
    assert log10(N_c_terms) == pytest.approx(expected.N_c_terms, rel=1e-9)
    assert log10(constants.N_0) == pytest.approx(max(expected.N_0_terms), rel=1e-9)
    assert log10(constants.N_c) == pytest.approx(max(expected.N_c_terms), rel=1e-9)
    assert log10(constants.R_wc) == pytest.approx(expected.R_wc, rel=1e-9)
    assert log10(constants.N_1) == pytest.approx(expected.N_1, rel=1e-9)


@pytest.mark.parametrize(
    ("formula", "names"),
    [
        (concentration.N_0, ["least_n_0", "power_n_0", "noise_n_0"]),
        (concentration.N_c, ["drift_n_c", "noise_n_c"]),
    ],
)
def test_maximum_is_decided_by_each_printed_argument(formula, names):
    for name in names:
        arguments = dict.fromkeys(names, 1) | {name: 7}
        assert formula.evaluate_mpmath(**arguments) == 7


def test_fast_case_matches_analytic_values():
    common = {"d": 2, "C_m2": 3, "delta": 0.5}
    n_0 = concentration.noise_n_0_fast.evaluate_mpmath(**common)
    n_c = concentration.noise_n_c_fast.evaluate_mpmath(
        **common, K_lambda=1.5, lam=2, R_wc=8, epsilon=2
    )
    assert n_0 == pytest.approx(576 * mp.log(18432))
    assert n_c == pytest.approx(3456 * mp.log(663552))


@pytest.mark.parametrize("epsilon", [1e-6, 0.1, 1e8, 1e300])
def test_integer_sample_counts_satisfy_the_lemmas_and_the_failure_budget(epsilon):
    noise_constants = compute_noise_constants(FLIP, 0.45)
    constants = compute_integer_sample_counts(noise_constants, epsilon=epsilon, delta=0.05)
    n_0 = int(constants.n_0)
    n_c = int(constants.n_c)
    n_1 = int(constants.n_1)
    assert (n_0, n_c, n_1) == (329374, constants.n_c, constants.n_1)
    assert constants.R_wc == n_0 + 1
    assert constants.epsilon == pytest.approx(min(epsilon, 2 * (n_0 + 1)))
    assert n_0 < n_c < n_0 + n_1 == int(constants.N) - 1
    assert concentration.mid_slow.evaluate_mpmath(constants) <= 0.025
    assert concentration.after_slow.evaluate_mpmath(constants) <= 0.025


@pytest.mark.parametrize("epsilon", ["0.1", "3", "1000"])
@mp.workdps(80)
def test_integer_sample_counts_are_the_least_that_satisfy_their_conditions(epsilon):
    noise_constants = compute_noise_constants(FLIP, 0.45)
    constants = compute_integer_sample_counts(noise_constants, epsilon=float(epsilon), delta=0.05)

    def bound_ode_term(n_1):
        """Bound the ODE term at n_0 + n_1, from the radius 2 R_wc at n_c. K_lambda is 1."""
        decay = ((constants.n_c + 1) / (constants.n_0 + n_1)) ** mp.mpf("0.45")
        return 2 * constants.R_wc * decay

    assert constants.n_0 - 1 < constants.N_0 <= constants.n_0
    assert constants.n_c - 1 < constants.N_c <= constants.n_c
    assert bound_ode_term(constants.n_1) <= mp.mpf(epsilon) / 3 < bound_ode_term(constants.n_1 - 1)


def test_repaired_sample_size_is_slightly_above_the_printed_one():
    constants = compute_concentration_constants(FLIP, 0.45)
    assert 1 < constants.N / constants.N_1 < 1.0001


@pytest.mark.parametrize("lam", [1e-4, 3e-9, 1e-100])
def test_concentration_constants_do_not_overflow_at_a_tiny_lambda(lam):
    constants = compute_concentration_constants(FLIP, lam)
    assert log10(constants.N_0) == pytest.approx(log10(2) / lam)
    assert log10(constants.N) == pytest.approx(log10(2) / lam**2, rel=1e-3)


def test_concentration_constants_depend_on_theta0_through_the_radius():
    near = compute_concentration_constants(FLIP, theta0=[0])
    far = compute_concentration_constants(FLIP, theta0=[9])
    assert far.N_0 == near.N_0
    assert far.R_wc / near.R_wc == pytest.approx(10)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epsilon": 0}, r"epsilon must be in \(0, inf\)"),
        ({"epsilon": float("nan")}, "epsilon must be one finite number"),
        ({"delta": 1}, r"delta must be in \(0, 1\)"),
        ({"delta": 0}, r"delta must be in \(0, 1\)"),
        ({"lam": 0.5}, "lambda must be in"),
        ({"lam": 0.45, "epsilon": 1e8}, r"N_1 of \(41\) is -329320.*not positive.*2 R_wc"),
    ],
)
def test_concentration_constants_reject_invalid_arguments(options, message):
    with pytest.raises(td.ProblemError, match=message):
        compute_concentration_constants(FLIP, **options)


def test_concentration_constants_default_to_the_documented_arguments():
    constants = compute_concentration_constants(td.load("coin"))
    values = (constants.min_real_eig, constants.lam, constants.epsilon, constants.delta)
    assert values == pytest.approx((0.2, 0.1, 0.1, 0.05))
