"""The kernel derives true formulas and rejects false ones."""

import copy
import random
from contextlib import suppress

import numpy as np
import pytest

from td0lib.checks.kernel import rules
from td0lib.checks.kernel.arithmetic import Method
from td0lib.checks.kernel.elementary import list_term_facts
from td0lib.checks.kernel.normal_form import normalize
from td0lib.checks.kernel.rules import Fact, NotDerived
from td0lib.checks.kernel.syntax import (
    FALSE,
    ceiling,
    define,
    equal,
    exists,
    exp,
    for_all,
    implies,
    inner,
    log,
    maximum,
    norm,
    sqrt,
    sum_over,
)
from td0lib.checks.kernel.terms import (
    INDEX,
    MATRIX,
    REAL,
    VECTOR,
    KernelError,
    make_variable,
    walk_subterms,
)
from td0lib.checks.proofs.evaluation import Evaluator
from td0lib.checks.proofs.model import Model

x = make_variable("x", REAL)
y = make_variable("y", REAL)
n = make_variable("n", INDEX)
k = make_variable("k", INDEX)
u = make_variable("u", VECTOR)
v = make_variable("v", VECTOR)
X = make_variable("X", MATRIX)
Y = make_variable("Y", MATRIX)

# About exp(-100), and so positive. SymPy rounds the logarithm to 0 and reports a negative number.
TINY = log(1 + exp(-100)) - exp(-200)

FALSE_FORMULAS = [
    FALSE,
    equal(x / x, 1),
    equal(exp(log(x)), x),
    equal(sqrt(x) ** 2, x),
    equal(log(x * y), log(x) + log(y)),
    equal(X @ Y, Y @ X),
    equal(inner(u, X @ v), inner(v, X @ u)),
    implies(equal(norm(u), norm(v)), equal(u, v)),
    equal(sum_over(k, n, 3, 1), 3 - n),
    equal(sum_over(k, 0, n, k * x), n * x * sum_over(k, 0, n, 1)),
    equal(ceiling(x) < x + 1, ~FALSE),
    implies(x < y, x + 1 <= y),
]


def draw_scalar(generator, depth):
    if depth == 0:
        return generator.choice([x, y, n, x - 1, inner(u, X @ v), norm(Y.T @ X @ u - 2 * v)])
    left = draw_scalar(generator, depth - 1)
    right = draw_scalar(generator, generator.randrange(depth))
    binary = [left + right, left * right, left / right, left - right, maximum(left, right)]
    unary = [log(left), sqrt(left), abs(left), ceiling(left), exp(-abs(left)), left**y]
    return generator.choice([*binary, *unary, sum_over(k, 1, n, k * left + right)])


def draw_evaluator(generator):
    values = {name: generator.choice([-2, -0.5, 0, 1, 1.5]) for name in "xy"}
    arrays = np.random.default_rng(generator.randrange(1000))
    values |= {name: arrays.normal(size=2) for name in "uv"}
    values |= {name: arrays.normal(size=(2, 2)) for name in "XY"}
    return Evaluator(Model(dimension=2, values=values | {"n": generator.randrange(4)}))


@pytest.mark.parametrize("method", Method)
@pytest.mark.parametrize("formula", FALSE_FORMULAS, ids=repr)
def test_arithmetic_rejects_false_formula(formula, method):
    with pytest.raises(NotDerived):
        rules.derive_by_arithmetic(formula, [], method)


def test_arithmetic_derives_linear_algebra_and_cancellation():
    goals = [
        equal(inner(X.T @ u, v), inner(X @ v, u)),
        implies(equal(u, 2 * v), equal(norm(X @ u), norm(X @ (2 * v)))),
        equal((n + 1) * x / (n + 1), x),
    ]
    for goal in goals:
        assert rules.derive_by_arithmetic(goal, [], Method.LINEAR).formula == goal


def test_normal_form_and_elementary_facts_agree_with_evaluation():
    generator = random.Random(0)
    for _ in range(200):
        term = draw_scalar(generator, 2)
        evaluator = draw_evaluator(generator)
        assert evaluator.evaluate(equal(term, normalize(term))), term
        for subterm in walk_subterms(term):
            facts = [] if subterm.loose_count else list_term_facts(subterm)
            assert all(map(evaluator.evaluate, facts)), subterm


@pytest.mark.parametrize("method", [Method.LINEAR, Method.SCALED, Method.NONLINEAR])
def test_arithmetic_finds_no_contradiction_in_true_relations(method):
    generator = random.Random(1)
    for _ in range(25):
        evaluator = draw_evaluator(generator)
        relations = [draw_scalar(generator, 2) <= draw_scalar(generator, 1) for _ in range(3)]
        truths = [relation if evaluator.evaluate(relation) else ~relation for relation in relations]
        with pytest.raises(NotDerived):
            rules.derive_by_arithmetic(FALSE, list(map(rules.assume, truths)), method)


@pytest.mark.parametrize("method", [Method.LINEAR, Method.SCALED, Method.NONLINEAR])
def test_arithmetic_derives_only_relations_that_evaluate_true(method):
    generator = random.Random(2)
    derived_count = 0
    for _ in range(12):
        left = draw_scalar(generator, 1)
        right = draw_scalar(generator, 1)
        # Each is valid, or fails only at zero or at negative values.
        goals = [
            equal(left * right / right, left),
            implies(right > 0, equal(left * right / right, left)),
            implies(left < right, log(left) < log(right)),
            implies((left > 0) & (left < right), 1 / right < 1 / left),
            ceiling(left) < left + 1,
            left <= maximum(left, right) + sqrt(right),
        ]
        evaluators = [draw_evaluator(generator) for _ in range(8)]
        for goal in goals:
            with suppress(NotDerived):
                rules.derive_by_arithmetic(goal, [], method)
                derived_count += 1
                assert all(evaluator.evaluate(goal) for evaluator in evaluators), goal
    assert derived_count >= 24


def test_scalar_prover_keeps_cancelled_denominator_as_premise():
    fact = rules.derive_by_scalar_prover(equal(x / x, 1), [])
    assert fact.formula == implies(~equal(x, 0), equal(x / x, 1))


@pytest.mark.parametrize(
    "goal",
    [
        equal(abs(TINY), -TINY),
        equal(sqrt(TINY**2), -TINY),
        equal(maximum(log(1 + exp(-100)), exp(-200)), exp(-200)),
    ],
    ids=["abs", "sqrt", "maximum"],
)
def test_scalar_prover_rejects_floating_point_sign(goal):
    with pytest.raises(NotDerived):
        rules.derive_by_scalar_prover(goal, [])


def test_power_rejects_matrix_base():
    with pytest.raises(KernelError, match="must be real"):
        X**0


def test_instantiation_does_not_capture():
    instance = rules.assume(for_all(x, exists(y, x < y)))(y)
    assert instance.formula == exists(x, y < x)


def test_generalize_rejects_variable_of_assumption():
    with pytest.raises(KernelError, match="free in the assumption"):
        rules.generalize(rules.assume(x > 0), x)


def test_instantiation_rejects_real_for_index():
    with pytest.raises(KernelError, match="index"):
        rules.assume(for_all(n, n >= 0))(-1)


def test_definition_rejects_hidden_variable():
    with pytest.raises(KernelError, match="parameters"):
        define("c", "c", (), x)


def test_definitions_of_one_name_differ():
    assert define("c", "c", (), 0)() != define("c", "c", (), 1)()


def test_fact_cannot_be_constructed_or_changed():
    fact = rules.assume(FALSE)
    with pytest.raises(KernelError):
        Fact(FALSE, frozenset(), frozenset(), frozenset(), None)
    with pytest.raises((TypeError, ValueError)):
        copy.replace(fact, assumptions=frozenset())
    with pytest.raises(AttributeError):
        fact.assumptions = frozenset()
