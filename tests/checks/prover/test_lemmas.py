import copy

import pytest
import sympy as sp
from sympy import exp, log, sqrt

from td0lib.checks.prover.lemmas import Lemma
from td0lib.checks.prover.prove import prove_relation

x, y, z = sp.symbols("x y z", real=True)
a, b = sp.symbols("a b", positive=True)
i = sp.Symbol("i", integer=True)
LARGE = 10**6


def run_tactics(lhs, relation, rhs, **options):
    """Return the outcome without the counterexample search, which could hide a false proof."""
    return prove_relation(lhs, relation, rhs, find_counterexample=False, **options).outcome


def test_lemma_applies_only_where_declared_sign_holds():
    taylor = prove_relation(1 + a + a**2 / 2, "<=", exp(a), along=(a, 0)).lemma
    positive_instance = taylor.instantiate({a: 2 * b})
    assert (
        run_tactics(1 + 2 * b + 2 * b**2, "<=", exp(2 * b), using=[positive_instance]) == "proved"
    )
    real_instance = taylor.instantiate({a: x})
    assert run_tactics(1 + x + x**2 / 2, "<=", exp(x), using=[real_instance]) == "undecided"


@pytest.mark.parametrize("value", [sqrt(x + LARGE), (x + LARGE) ** sp.Rational(1, 4)], ids=str)
def test_instance_requires_defined_value(value):
    instance = prove_relation(y**2, ">=", 0).lemma.instantiate({y: value})
    assert run_tactics(x, ">=", -LARGE, using=[instance]) == "undecided"


def test_instance_requires_defined_logarithm():
    instance = prove_relation(exp(y), ">", 0).lemma.instantiate({y: log(x + LARGE)})
    assert run_tactics(x, ">", -LARGE, using=[instance]) == "undecided"


def test_instance_keeps_condition_that_substitution_cancels():
    lemma = prove_relation(y**2, ">", 0, given=[y / x > 0]).lemma
    assert run_tactics(z**2, ">", 0, using=[lemma.instantiate({x: z, y: z})]) == "undecided"


def test_instance_of_instance_keeps_conditions():
    instance = prove_relation(exp(y), ">", 0).lemma.instantiate({y: log(z)})
    repeated = instance.instantiate({z: x + LARGE})
    assert run_tactics(x, ">", -LARGE, using=[repeated]) == "undecided"


def test_instance_of_zero_symbol_requires_zero_value():
    zero = sp.Symbol("w", zero=True)
    instance = prove_relation(zero, "<=", 0).lemma.instantiate({zero: a})
    assert run_tactics(a, "<=", 0, using=[instance]) == "undecided"


@pytest.mark.parametrize(
    "assumption, value",
    [("integer", a), ("even", 3), ("prime", 4), ("rational", sqrt(2))],
)
def test_instantiate_rejects_value_without_declared_assumption(assumption, value):
    symbol = sp.Symbol("n", **{assumption: True})
    lemma = prove_relation(symbol**2, ">=", 0, example={symbol: 2}).lemma
    with pytest.raises(TypeError, match=f"{assumption}=True"):
        lemma.instantiate({symbol: value})


@pytest.mark.parametrize(
    "term, variable", [(sp.Integral(y, (x, 0, 1)), x), (sp.Sum(y, (i, 1, 1)), i)], ids=str
)
def test_instantiate_does_not_capture_bound_variable(term, variable):
    instance = prove_relation(term, "==", y).lemma.instantiate({y: variable})
    assert instance.conclusion.args == (variable, variable)
    assert run_tactics(variable, "<=", LARGE, using=[instance]) == "undecided"


def test_instantiate_substitutes_after_differentiation():
    instance = prove_relation(sp.Derivative(x * y, x), "==", y).lemma.instantiate({y: x})
    assert instance.conclusion.args == (x, x)


def test_instantiate_takes_ceiling_in_interval_arithmetic():
    lemma = prove_relation(sp.ceiling(y), ">=", y).lemma
    instance = lemma.instantiate({y: sqrt(1 + sp.Rational(1, 10**400))})
    assert instance.conclusion.lhs == 2


def test_instantiate_rejects_undefined_instance():
    lemma = prove_relation(1 / x**2, ">", 0, given=[sp.Ne(x, 0)]).lemma
    with pytest.raises(ValueError, match="not real"):
        lemma.instantiate({x: 0})


def test_lemma_cannot_be_constructed_or_changed():
    false_relation = x <= LARGE
    with pytest.raises(TypeError, match="only from a proof"):
        Lemma(false_relation, ())
    lemma = prove_relation(x**2, ">=", 0).lemma
    with pytest.raises(TypeError, match="only from a proof"):
        copy.replace(lemma, conclusion=false_relation)
    with pytest.raises(AttributeError):
        lemma.conclusion = false_relation
