import copy
import math
import pickle
from dataclasses import dataclass
from fractions import Fraction
from types import SimpleNamespace

import mpmath as mp
import pytest
import sympy as sp

from td0lib import ProblemError
from td0lib.tex import format_latex
from td0lib.theory.formula import Formula, log10, make_symbol, t, track_formula_reads
from td0lib.theory.paper import expectation
from td0lib.theory.symbols import lam, n, sigma

THRESHOLD = Formula("i", sp.ceiling((2 * sigma / lam) ** (1 / (1 - sigma))), "a test")
ODE_TIME = Formula("t_n", t(n), "a test")
DIFFERENCE = Formula("x", n - lam, "a test")
EVALUATORS = [DIFFERENCE.evaluate_float64, DIFFERENCE.evaluate_mpmath]


@dataclass(frozen=True)
class Constants:
    n: int
    lam: float
    unused: str = "ignored"


def test_ceiling_is_exact_at_and_just_above_an_integer():
    assert THRESHOLD.evaluate_mpmath(sigma=0.8, lam=0.8) == 32  # float64 gives 33
    assert THRESHOLD.evaluate_mpmath(sigma=0.8, lam=0.799999999999999) == 33


def test_ceiling_keeps_every_digit_up_to_the_limit():
    expected = math.ceil(Fraction(198, 7) ** 100)
    assert int(THRESHOLD.evaluate_mpmath(sigma=0.99, lam=0.07)) == expected
    with pytest.raises(ProblemError, match="digits"):
        THRESHOLD.evaluate_mpmath(sigma=0.999999, lam=0.1)


@pytest.mark.parametrize("exponent", [0.1, 0.5, 0.99, 1])
@pytest.mark.parametrize("count", [0, 1, 63, 64, 5000])
def test_ode_time_equals_the_sum_of_the_steps(exponent, count):
    expected = math.fsum((k + 1) ** -exponent for k in range(count))
    actual = ODE_TIME.evaluate_mpmath(n=count, sigma=exponent)
    assert float(actual) == pytest.approx(expected, rel=1e-14)


def test_evaluate_mpmath_does_not_overflow():
    value = Formula("K", sp.exp(lam), "a test").evaluate_mpmath(lam=1e6)
    assert log10(value) == pytest.approx(1e6 / float(mp.log(10)))


@pytest.mark.parametrize("evaluate", EVALUATORS)
def test_evaluate_prefers_keywords_then_later_constants(evaluate):
    constants = Constants(n=10, lam=1)
    assert evaluate(constants) == 9
    assert evaluate(constants, SimpleNamespace(lam=2)) == 8
    assert evaluate(constants, SimpleNamespace(lam=2), lam=[3, 4]).tolist() == [7, 6]


@pytest.mark.parametrize("evaluate", [*EVALUATORS, DIFFERENCE])
def test_formula_rejects_a_misspelt_keyword(evaluate):
    with pytest.raises(TypeError, match="no argument 'lamda'"):
        evaluate(n=1, lam=1, lamda=2)


@pytest.mark.parametrize("evaluate", EVALUATORS)
def test_evaluate_rejects_a_missing_argument(evaluate):
    with pytest.raises(TypeError, match="missing the argument 'lam'"):
        evaluate(SimpleNamespace(n=1))


def test_formula_rejects_two_symbols_of_one_name():
    with pytest.raises(ValueError, match="one name"):
        Formula("x", make_symbol("a") + make_symbol("a", r"\alpha"), "a test")


def test_track_formula_reads_collects_only_tracked_reads_in_the_block():
    with track_formula_reads() as formulas:
        DIFFERENCE.evaluate_float64(n=1, lam=1)
        assert THRESHOLD.tree.has(lam)
    assert ODE_TIME.expr == t(n)
    assert formulas == {DIFFERENCE}


def test_override_applies_in_the_block_and_ends_on_an_exception():
    with pytest.raises(ZeroDivisionError), DIFFERENCE.override(2 * n):
        assert DIFFERENCE.expr == 2 * n
        assert [evaluate(n=3, lam=1) for evaluate in EVALUATORS] == [6, 6]
        raise ZeroDivisionError
    assert [evaluate(n=3, lam=1) for evaluate in EVALUATORS] == [2, 2]


def test_make_symbol_leaves_the_latex_of_a_namesake_unchanged():
    alpha = make_symbol("a", r"\alpha")
    assert format_latex(expectation.a**2 + 1) == "a^{2} + 1"
    assert format_latex(alpha**2 + 1) == r"\alpha^{2} + 1"
    assert r"a \alpha" in format_latex(expectation.weyl_factor.expr)
    assert alpha != expectation.a == make_symbol("a")


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_symbol_keeps_latex_and_assumptions_when_copied(clone):
    cloned = clone(lam + 1)
    assert cloned == lam + 1
    assert cloned.is_positive
    assert sp.latex(cloned) == r"\lambda + 1"


@pytest.mark.parametrize("count", [5, 64, 200])
@mp.workdps(60)
def test_ode_time_keeps_35_digits(count):
    expected = mp.fsum(mp.mpf(k) ** mp.mpf("-0.3") for k in range(1, count + 1))
    assert abs(ODE_TIME.evaluate_mpmath(n=count, sigma=0.3) - expected) < 1e-35


def test_formula_call_substitutes_simultaneously():
    assert DIFFERENCE(n=lam, lam=n) == lam - n
    assert DIFFERENCE(lam=2) == n - 2


def test_formula_keeps_its_left_side_and_source():
    assert DIFFERENCE.source == "a test"
    assert repr(DIFFERENCE) == "Formula(x = -lam + n)"
    assert ODE_TIME._repr_latex_() == rf"$\displaystyle t_n = {format_latex(t(n))}$"


def test_make_symbol_is_real_and_by_default_positive():
    assert make_symbol("x").is_positive
    assert make_symbol("x", finite=True).is_real
    assert make_symbol("x", finite=True).is_positive is None
    assert t(n).is_real


def test_evaluate_float64_does_not_use_integer_arithmetic():
    assert Formula("x", n**3, "a test").evaluate_float64(n=[10**7]) == pytest.approx([1e21])
