"""Definedness in hypotheses, undefined functions, and terms that SymPy would evaluate."""

import pytest
import sympy as sp
from sympy import Eq, Ne, ceiling, exp, floor, log, sqrt

from td0lib.checks.prover.prove import prove_relation

x, y = sp.symbols("x y", real=True)
positive_x = sp.Symbol("x", positive=True)
a = sp.Symbol("a", positive=True)
n = sp.Symbol("n", integer=True, positive=True)
f = sp.Function("f", real=True)
positive_f = sp.Function("f", positive=True)
JUST_ABOVE_ONE = sqrt(1 + sp.Rational(1, 10**400))
JUST_BELOW_ONE = sqrt(1 - sp.Rational(1, 10**400))

FALSE_CLAIMS = [
    # The condition of one disjunct does not hold in the others.
    (x, ">", 0, [(x < 0) | (log(x) > 1)]),
    (x, ">=", 0, [(y > 0) | (sqrt(x) > 1)]),
    (x, "!=", 0, [(y > 0) | (1 / x > 1)]),
    (x, ">", 0, [(y > 1) & ((y > 2) | ((log(x) > 1) & (y < 5)))]),
    # A power with a symbolic exponent can be defined where its base is not positive.
    (x, ">", 0, [x**n > 1]),
    (x, ">", 0, [x**a < 1]),
    # The argument of an undefined function must be defined too.
    (f(1 / x), "==", f(1 / x), []),
    (x + abs(f(log(x)) - f(1)), ">", 0, []),
    # Different objects that print alike.
    (f(x), "==", f(positive_x), []),
    (f(x), "==", positive_f(x), []),
    (f(x), "==", sp.Symbol("f(x)", real=True), []),
    (f(x), "==", f(x, x), []),
    (exp(x), "==", sp.Symbol("#000", positive=True), []),
    # Unevaluated terms are taken as written.
    (exp(log(x), evaluate=False), "==", x, []),
    (sp.Mul(x, 1 / x, evaluate=False), "==", 1, []),
    (sp.Pow(sqrt(x), 2, evaluate=False), "==", x, []),
    (ceiling(JUST_ABOVE_ONE, evaluate=False), "==", 1, []),
    (floor(JUST_BELOW_ONE, evaluate=False), "==", 1, []),
]

TRUE_CLAIMS = [
    (x, "!=", 0, [(x < 0) | (log(x) > 1)]),
    (x, ">", 0, [log(x) > 1]),
    (x**2, ">", 1, [(x < -1) | (x > 1)]),
    (x, ">", 1, [x**a > 1, x > 0]),
    (f(1 / x), "==", f(1 / x), [Ne(x, 0)]),
    (f(f(x)), "==", f(f(y)), [Eq(x, y)]),
    (positive_f(x), ">", 0, []),
    (exp(log(x), evaluate=False), "==", x, [x > 0]),
    (ceiling(JUST_ABOVE_ONE, evaluate=False), "==", 2, []),
    (floor(JUST_BELOW_ONE, evaluate=False), "==", 0, []),
    (sp.pi, "<", sp.Rational(22, 7), []),
]


@pytest.mark.parametrize("lhs, relation, rhs, given", FALSE_CLAIMS)
def test_tactics_do_not_prove_false_claim(lhs, relation, rhs, given):
    result = prove_relation(lhs, relation, rhs, given=given, find_counterexample=False)
    assert result.outcome == "undecided"


@pytest.mark.parametrize("lhs, relation, rhs, given", TRUE_CLAIMS)
def test_prove_relation_proves_true_claim(lhs, relation, rhs, given):
    assert prove_relation(lhs, relation, rhs, given=given).outcome == "proved"


def test_counterexample_may_lie_where_another_disjunct_is_undefined():
    result = prove_relation(x, ">", 0, given=[(x < 0) | (log(x) > 1)])
    assert result.counterexample[x] < 0


def test_counterexample_gives_function_one_value_per_argument():
    result = prove_relation(f(x), "<=", f(y))
    assert result.counterexample[x] != result.counterexample[y]
    assert result.counterexample[f(x)] > result.counterexample[f(y)]


def test_result_goal_shows_what_sympy_evaluated():
    assert prove_relation(exp(log(x)), "==", x).goal.args == (x, x)
