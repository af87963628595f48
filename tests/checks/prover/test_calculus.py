"""Each closed form below is elementary, and each false claim is what SymPy's doit() suggests."""

import pytest
import sympy as sp
from sympy import Derivative, Integral, Limit, Ne, Product, Sum, exp, log, oo, sqrt

from td0lib.checks.prover.prove import prove_relation

x, y, z = sp.symbols("x y z", real=True)
a, p = sp.symbols("a p", positive=True)
u = sp.Symbol("u", nonnegative=True)
j, k, m = sp.symbols("j k m", integer=True)
n = sp.Symbol("n", integer=True, positive=True)
f = sp.Function("f", real=True)

TRUE_CLAIMS = [
    (Derivative(x**3, x, 2), "==", 6 * x, []),
    (Derivative(log(x) * y**2, x, y), "==", 2 * y / x, [x > 0]),
    (Integral(1 / x**2, (x, y, z)), "==", 1 / y - 1 / z, [y > 0, z > 0]),
    (Integral(x, (x, 1, 0)), "==", -sp.S.Half, []),
    (Integral(sqrt(x), (x, 0, 1)), "==", sp.Rational(2, 3), []),
    (Integral(exp(y * x), (x, 0, 1)), "==", (exp(y) - 1) / y, [Ne(y, 0)]),
    (Integral(x * exp(-a * x), (x, 0, oo)), "==", 1 / a**2, []),
    (Integral(exp(x), (x, -oo, 0)), "==", 1, []),
    (Integral(x * y, (x, 0, y), (y, 0, 1)), "==", sp.Rational(1, 8), []),
    (Sum(k, (k, 1, n)), "==", n * (n + 1) / 2, []),
    (Sum(k**2, (k, 5, 4)), "==", 0, []),
    (Sum(1 / (k * (k + 1)), (k, 1, n)), "==", n / (n + 1), []),
    (Sum(1 / (k * (k + 1)), (k, 1, oo)), "==", 1, []),
    (Sum(a**k, (k, 0, oo)), "==", 1 / (1 - a), [a < 1]),
    (Sum(1, (j, 1, k), (k, 1, n)), "==", n * (n + 1) / 2, []),
    (Product(a, (k, 1, n)), "==", a**n, []),
    (Limit(a * p / (a * p + 1), p, oo), "==", 1, []),
    (Limit((exp(x) - 1 - x) / x**2, x, 0, "+-"), "==", sp.S.Half, []),
    (Limit(p**-a, p, oo), "==", 0, []),
    (y, "<", 2, [Integral(x, (x, 0, y)) < 2]),
]

FALSE_CLAIMS = [
    (Derivative(sp.Abs(u, evaluate=False), u), "==", 1, []),
    (Derivative(sqrt(x**2 - 2 * x + 1) * (x - 1), x), ">", 0, []),
    (Derivative(f(x), x), "==", 0, []),
    (Integral(1 / x**2, (x, y, z)), "<", 0, [y < 0, z > 0]),
    (Integral(1 / x**2, (x, y, z)), "==", 1 / y - 1 / z, [y > 0, z < 0]),
    (Integral(1 / a**2, (a, -1, 1)), "==", -2, []),
    (Integral(x**y, (x, 1, oo)), "==", -1 / (y + 1), [y > -1]),
    (Integral(exp(-y * x), (x, 0, oo)), "==", 1 / y, [Ne(y, 0)]),
    (Integral(1, (x, 0, y)) / y, "==", 1, []),
    (Sum(1 / (k * (k + 1)), (k, -5, n)), "==", -sp.Rational(1, 5) - 1 / (n + 1), []),
    (Sum(k**2, (k, 5, 2)), "<", 0, []),
    (Sum(k, (k, 1, m)), "==", m * (m + 1) / 2, []),
    (Sum(1, (k, 1, a)), "==", a, []),
    (Sum(a**k, (k, 0, oo)), "==", 1 / (1 - a), [a > 1]),
    (Product(2, (k, 5, 2)), "<", 1, []),
    (Limit(u * p / (u * p + 1), p, oo), "==", 1, []),
    (Limit((a - 1) ** 2 * p / ((a - 1) ** 2 * p + 1), p, oo), "==", 1, []),
    (Limit(exp(-u * p), p, oo), "==", 0, []),
    (Limit(p**-u, p, oo), "==", 0, []),
    (Limit(sqrt(x**2) / x, x, 0, "+-"), "==", 1, []),
    # A hypothesis does not imply the conditions of a closed form in it.
    (a, "!=", 1, [Sum(a**k, (k, 0, n)) > 1]),
    (y, "!=", 0, [Integral(exp(y * x), (x, 0, 1)) > sp.S.Half]),
    (m, ">=", 0, [Sum(k**2, (k, 1, m)) < 7]),
    (u, ">", 0, [Limit(u * p / (u * p + 1), p, oo) < 2]),
]


@pytest.mark.parametrize("lhs, relation, rhs, given", TRUE_CLAIMS)
def test_prove_relation_proves_closed_form(lhs, relation, rhs, given):
    assert prove_relation(lhs, relation, rhs, given=given).outcome == "proved"


@pytest.mark.parametrize("lhs, relation, rhs, given", FALSE_CLAIMS)
def test_tactics_require_side_conditions(lhs, relation, rhs, given):
    result = prove_relation(lhs, relation, rhs, given=given, find_counterexample=False)
    assert result.outcome == "undecided"


def test_prove_relation_refutes_wrong_closed_form():
    assert prove_relation(Sum(k, (k, 1, n)), "==", n**2 / 2).outcome == "refuted"


def test_prove_relation_does_not_refute_with_invalid_closed_form():
    result = prove_relation(Integral(1 / x**2, (x, y, z)), ">", 0, given=[y < 0, z > 0])
    assert result.outcome == "undecided"
