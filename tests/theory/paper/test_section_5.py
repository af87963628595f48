import math

import numpy as np
import pytest
import sympy as sp

import td0lib as td
from td0lib.theory.paper import section_5
from td0lib.theory.paper.section_5 import compute_noise_constants

# Both tables were computed independently of this library, from the definitions in Lemmas 5.1, 5.4,
# 5.7 and 5.8. Input decimals were read as exact rationals, and K_lambda is the supremum of
# ||exp(-At)|| exp(lambda t). The keys are (problem, lambda).
CONSTANT_NAMES = ["norm_A", "norm_A_inv", "norm_b", "K_m", "K_lambda", "C_star", "R_0", "C_m2"]
REFERENCE_CONSTANTS = {
    ("flip", 0.45): [0.49255, 2.03025073597, 0.0, 0.99005, 1.0, 1.0, 1.0, 18.7848779847],
    ("two-state", 0.05): [
        0.107142857143,
        16.4705882353,
        0.201144683433,
        1.74236422121,
        1.0,
        3.56481381316,
        3.56481381316,
        11.0196789052,
    ],
    ("defective", 0.07): [
        0.116754559781,
        20.3026888159,
        0.167705098312,
        2.11731060134,
        4.28892255753,
        2.47752285595,
        2.36122019774,
        58.7536431684,
    ],
    ("walk5", 0.004): [
        0.117157080288,
        203.64293848,
        0.0277777777778,
        3.18695543828,
        1.0,
        3.85793631846,
        3.85793631846,
        19.1986815628,
    ],
    ("coin", 0.19): [0.2, 5.0, 0.0, 0.5, 1.0, 1.0, 1.0, 3.81000381001],
}
# The two arguments of K_m's maximum, then log10 of Lemma 5.7's least n_0.
REFERENCE_TERMS = {
    ("flip", 0.45): [0.5, 0.99005, 1.21055170698],
    ("two-state", 0.05): [1.74236422121, 0.482142857143, 1.66446523648],
    ("defective", 0.07): [2.11731060134, 0.591754559781, 2.27130185393],
    ("walk5", 0.004): [3.18695543828, 0.592157080288, 3.05717595491],
    ("coin", 0.19): [0.5, 0.5, 0.879608891142],
}


@pytest.mark.parametrize(("name", "lam"), REFERENCE_CONSTANTS)
def test_noise_constants_match_the_references(name, lam):
    constants = compute_noise_constants(td.load(name), lam)
    values = [getattr(constants, constant_name) for constant_name in CONSTANT_NAMES]
    assert values == pytest.approx(REFERENCE_CONSTANTS[name, lam], rel=1e-9)
    log10_n_0 = math.log10(section_5.least_n_0.evaluate_mpmath(constants))
    assert log10_n_0 == pytest.approx(REFERENCE_TERMS[name, lam][2], rel=1e-9)


@pytest.mark.parametrize(("name", "lam"), REFERENCE_TERMS)
def test_K_m_matches_the_references_in_each_argument_of_its_maximum(name, lam):
    constants = compute_noise_constants(td.load(name), lam)
    expression = section_5.K_m.expr
    (maximum,) = expression.atoms(sp.Max)
    values = {argument: getattr(constants, argument.name) for argument in section_5.K_m.arguments}
    terms = [float(expression.subs(maximum, term).subs(values)) for term in maximum.args]
    assert sorted(terms) == pytest.approx(sorted(REFERENCE_TERMS[name, lam][:2]), rel=1e-9)


@pytest.mark.parametrize(("norm_A", "norm_b"), [(0.5, 0.25), (0.25, 0.5)])
def test_squared_noise_uses_each_argument_of_its_maximum(norm_A, norm_b):
    assert section_5.squared_noise.evaluate_mpmath(gamma=0.5, norm_A=norm_A, norm_b=norm_b) == 12


@pytest.mark.parametrize(("epsilon", "expected"), [(0.5, 2890), (1000, 34)])
def test_least_n_c_uses_each_argument_of_its_minimum(epsilon, expected):
    n_c = section_5.least_n_c.evaluate_float64(
        epsilon=epsilon, R_wc=60, K_lambda=1, norm_A=0.5, K_m=0.75, lam=0.25, C_star=2, R_0=3, n_0=9
    )
    assert n_c == pytest.approx(expected)


def test_fast_case_matches_analytic_values():
    assert section_5.C_m2_fast.evaluate_mpmath(K_m=1, K_lambda=2, lam=2.5) == 24
    tail = section_5.tail_fast.evaluate_mpmath(d=2, n=15, R=3, C_m2=1, R_wc=3)
    assert float(tail) == pytest.approx(8 / math.e)


def test_noise_constants_default_lambda_and_accept_theta0():
    constants = compute_noise_constants(td.load("coin"), theta0=[-3])
    assert (constants.lam, constants.R_0) == pytest.approx((0.1, 4))


def test_noise_constants_use_the_span_of_dependent_features():
    P = [[0.9, 0.1], [0.2, 0.8]]
    R = [[1, 0], [0, -1]]
    dependent = td.Problem.from_chain(P, R, np.outer([0.5, 0.25], [0.6, 0.8]), 0.9)
    expected = compute_noise_constants(td.load("two-state-scalar"))
    assert vars(compute_noise_constants(dependent)) == pytest.approx(vars(expected))


@pytest.mark.parametrize("lam", [0, -1, 0.21, math.nan])
def test_noise_constants_name_the_range_of_lambda(lam):
    with pytest.raises(td.ProblemError, match=r"lambda must be .*\(0, 0.2\)"):
        compute_noise_constants(td.load("coin"), lam)


def test_noise_constants_require_the_assumptions():
    with pytest.raises(td.ProblemError, match="A2"):
        compute_noise_constants(td.load("boyan"))
    with pytest.raises(td.ProblemError, match="positive definite"):
        compute_noise_constants(td.load("baird").rescaled())
