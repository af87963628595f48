"""The tactics, on claims that are true or false by elementary analysis."""

from fractions import Fraction

import pytest
import sympy as sp
from sympy import Abs, Max, Min, Rational, ceiling, exp, floor, log, sqrt

from td0lib.checks.prover.prove import prove_relation

x, y = sp.symbols("x y", real=True)
a, b, s = sp.symbols("a b s", positive=True)
n, k = sp.symbols("n k", integer=True, nonnegative=True)
f = sp.Function("f", real=True)
HALF = Rational(1, 2)
TINY = Rational(1, 10**30)
# Some near misses keep z3 busy until its limit, so a short one keeps these tests quick.
SHORT_CPU_SECONDS = 0.3


def prove_claim(lhs, relation, rhs, given=(), **options):
    return prove_relation(lhs, relation, rhs, given=given, **options)


def run_tactics(*claim, **options):
    """Try to prove a claim without the counterexample search, which could hide a false proof."""
    return prove_claim(*claim, find_counterexample=False, cpu_seconds=SHORT_CPU_SECONDS, **options)


TRUE_CLAIMS = [
    (1 + x, "<=", exp(x)),
    (log(1 + a), "<=", a),
    (a / (1 + a), "<=", log(1 + a)),
    (2 * sqrt(a * b), "<=", a + b),
    ((x**2 - 1) / (x - 1), "==", x + 1, [x > 1]),
    ((n + 2) ** -s, "<", (n + 1) ** -s),
    ((n + 1) ** (1 - s) * (n + 1) ** s, "==", n + 1),
    (a ** (2 * s), ">=", 4, [a >= 2 ** (1 / s)]),
    (((1 - 2 * s) / sp.E) ** ((1 - 2 * s) / (2 * s)), "<=", 1, [s < HALF]),
    ((a * b) ** (s / (1 - s)), "==", (a * b) ** (1 / (1 - s)) / a / b, [s < 1]),
    (exp(-a / 8), "<=", exp(-a / 64)),
    (exp(-s * log(a / b)), "==", (b / a) ** s),
    (sqrt(x**2 + y**2), "<=", Abs(x) + Abs(y)),
    (a + b * s, "<=", Max(a, b) * (1 + s)),
    (floor(a) - 1, ">=", a / 2, [a >= 4]),
    (f(n), "<=", f(k), [sp.Eq(n, k)]),
    (sp.Derivative(a**s, a), "==", s * a ** (s - 1)),
    (sp.Integral(exp(-s * x), (x, 0, a)), "<=", 1 / s),
    ((n + 3) ** (2 * s - 1), "<=", (2 * n + 4) ** (2 * s - 1), [s > HALF]),
    (
        (6 * a * 2 ** (s - HALF) / sqrt(2 * s - 1)) ** 2,
        "==",
        18 * a**2 * 4**s / (2 * s - 1),
        [s > HALF],
    ),
    (log(2), "<", Rational(7, 10)),
]

FALSE_CLAIMS = [
    # Near misses.
    (1 + x + TINY, "<=", exp(x)),
    (1 + x, "<", exp(x)),
    (1 + x + x**2 / 2, "<=", exp(x)),
    ((2 + TINY) * sqrt(a * b), "<=", a + b),
    (log(1 + a), "<=", a * (1 - TINY)),
    ((x - Rational(12345, 677)) ** 2, ">", 0),
    (a, "<=", 10**40),
    (exp(a / 10**9), "<=", 1 + a),
    (a ** (2 * s), ">=", 4 + TINY, [a >= 2 ** (1 / s)]),
    (exp(sp.pi * sqrt(163)), "==", 262537412640768744),
    (log(2), "<", Rational(693147180559945309, 10**18)),
    ((n + 1) ** -s, "<=", (n + 2) ** -s),
    (a**s, "<=", a, [s < 1]),
    # Poles and terms outside their domain.
    ((x**2 - 1) / (x - 1), "==", x + 1),
    (1 / x**2, ">", 0),
    (1 / (1 - s) ** 2, ">=", 0),
    (log(x**2), "==", 2 * log(x)),
    (log(x * y), "==", log(x) + log(y), [x * y > 0]),
    (sqrt(x), ">=", 0),
    (sqrt(x * y), "==", sqrt(x) * sqrt(y), [x * y > 0]),
    (sqrt(x**2 - 2 * x + 1), "==", x - 1),
    ((x**2) ** s, "==", x ** (2 * s), [x < 0]),
    (n**-s, ">", 0),
    (1 / x, "<=", 1, [x <= 1, sp.Ne(x, 0)]),
    (sp.Integral(1 / x**2, (x, -1, 1)), "==", -2),
    (sp.Derivative(log(x), x), "==", 1 / x, [x < 0]),
    # Hypotheses that nothing satisfies.
    (1, "==", 2, [x > 1, x < 0]),
    (a, "<", 0, [a < 0]),
    (x, "==", x, [exp(x) < x]),
    (n, ">", 5, [n > 0, n < 1]),
    (x, ">=", x, [log(x) > x]),
    # Integer division, rounding, extremes and arbitrary functions.
    (n / 2, "==", floor(n / 2)),
    (HALF, "==", 0),
    (ceiling(a), "<=", a),
    (floor(a) - 1, ">=", a / 2, [a >= 3]),
    (a + b * s, "<=", Min(a, b) * (1 + s)),
    (f(n), "<=", f(n + 1)),
    # Intervals that overlap are false both ways.
    (log(6), "<", log(2) + log(3)),
    (log(6), ">", log(2) + log(3)),
    (log(6), "!=", log(2) + log(3)),
]


@pytest.mark.parametrize("claim", TRUE_CLAIMS, ids=str)
def test_prove_relation_proves_true_claim(claim):
    assert prove_claim(*claim).outcome == "proved"


@pytest.mark.parametrize("claim", FALSE_CLAIMS, ids=str)
def test_prove_relation_does_not_prove_false_claim(claim):
    assert prove_claim(*claim, cpu_seconds=SHORT_CPU_SECONDS).outcome != "proved"


@pytest.mark.parametrize("claim", FALSE_CLAIMS, ids=str)
def test_tactics_do_not_prove_false_claim(claim):
    assert run_tactics(*claim).outcome in ("undecided", "timeout")


def test_prove_relation_returns_counterexample():
    result = prove_relation(x**2, ">=", x, given=[x > 0])
    assert result.outcome == "refuted"
    assert not result
    assert result.lemma is None
    assert 0 < result.counterexample[x] < 1
    assert (x**2 - x).subs(result.counterexample) < 0


def test_counterexample_meets_declared_assumptions():
    even = sp.Symbol("m", even=True, positive=True)
    assert prove_relation(even, ">=", 2).outcome != "refuted"
    assert prove_relation(even, "<=", 2).counterexample[even].is_even


def test_example_supplies_point_that_search_misses():
    given = [sp.Eq(x**5 + x, Rational(123, 457) ** 5 + Rational(123, 457)), exp(x) > 1]
    assert prove_relation(x, ">", 0, given=given, example={x: Fraction(123, 457)})


def test_derivative_tactic_proves_taylor_and_bernoulli_inequalities():
    assert prove_claim(1 + a + a**2 / 2, "<=", exp(a), along=(a, 0)).outcome == "proved"
    assert prove_claim((1 + a) ** s, "<=", 1 + s * a, [s < 1], along=(a, 0)).outcome == "proved"


@pytest.mark.parametrize(
    "claim, along",
    [
        ((-1 / x, ">=", 1, [x > 1]), (x, -1)),
        ((floor(a), "<=", 0), (a, 0)),
        ((x**2, ">=", 1, [x >= 1]), (x, -1)),
        ((f(a), ">=", f(0)), (a, 0)),
        ((x, ">=", -5, [x >= 0, y < -1]), (x, sqrt(y))),
    ],
    ids=["pole", "jump", "sign change", "undefined function", "undefined anchor"],
)
def test_derivative_tactic_requires_smooth_monotone_path(claim, along):
    assert run_tactics(*claim, along=along).outcome == "undecided"


def test_prove_relation_reports_timeout():
    # nlsat spends several seconds on the algebraic numbers of this false claim.
    result = run_tactics((2 + TINY) * sqrt(a * b), "<=", a + b)
    assert result.outcome == "timeout"
    assert "cpu_seconds=0.3" in result.explanation


@pytest.mark.parametrize("term", [sp.sin(x), x**1000, sp.oo, sp.I * x], ids=str)
def test_prove_relation_leaves_unsupported_term_undecided(term):
    assert run_tactics(term, "<=", term + 1).outcome == "undecided"


@pytest.mark.parametrize(
    "arguments, error, message",
    [
        ({"lhs": 0.1 * a}, TypeError, "Rational"),
        ({"lhs": "a + 1"}, TypeError, "lhs must be a scalar SymPy expression"),
        ({"rhs": sp.eye(2)}, TypeError, "rhs must be a scalar"),
        ({"rhs": sp.Symbol("z")}, TypeError, "real=True"),
        ({"rhs": sp.Function("g", imaginary=True)(a)}, TypeError, "not real"),
        ({"relation": "=<"}, ValueError, "relation must be one of"),
        ({"given": x > 0}, TypeError, "list of relations"),
        ({"given": [x == 1]}, TypeError, r"Eq\(x, y\)"),
        ({"given": [x]}, TypeError, r"given\[0\] must be a SymPy relation"),
        ({"given": [x > 0.5]}, TypeError, "Rational"),
        ({"given": [(x > i) | (y > i) for i in range(7)]}, ValueError, "128 cases"),
        ({"using": [a > 0]}, TypeError, "lemma of a proved result"),
        ({"along": a}, TypeError, "pair"),
        ({"along": (a, a / 2)}, ValueError, "must not depend on a"),
        ({"along": (a, 0), "relation": "=="}, ValueError, "inequalities only"),
        ({"example": {a: sqrt(2)}}, TypeError, "rational"),
        ({"cpu_seconds": 0}, ValueError, "positive"),
    ],
)
def test_prove_relation_rejects_invalid_argument(arguments, error, message):
    with pytest.raises(error, match=message):
        prove_relation(**{"lhs": a, "relation": "<=", "rhs": 2 * a} | arguments)
