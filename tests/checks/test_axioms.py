"""Each axiom is evaluated on seeded finite models, where a perturbed variant must be false."""

import copy
import zlib

import numpy as np
import pytest

from td0lib.checks.axioms import AXIOMS
from td0lib.checks.axioms.calculus import continuous_integrable
from td0lib.checks.axioms.linear_algebra import triangle
from td0lib.checks.axioms.probability import borel_composition
from td0lib.checks.axioms.schema import Axiom, Real
from td0lib.checks.axioms.schema import k as reserved_index
from td0lib.checks.axioms.sums import sum_recurrence
from td0lib.checks.kernel.syntax import implies, measurable
from td0lib.checks.kernel.terms import (
    FORMULA,
    INDEX,
    MATRIX,
    OUTCOME,
    REAL,
    VECTOR,
    Function,
    KernelError,
    Term,
    make_variable,
)
from td0lib.checks.proofs.evaluation import Evaluator
from td0lib.checks.proofs.latex import format_term
from td0lib.checks.proofs.model import Model, enumerate_paths

MODEL_COUNT = 40
SPACE = enumerate_paths([0.5, 0.5], 3)
SHAPES = {REAL: (), FORMULA: (), VECTOR: (2,), MATRIX: (2, 2)}
INSTANCES = [(name, sort) for name, axiom in AXIOMS.items() for sort in axiom.sorts]
# Their conclusions are true of every function on a finite space, so no variant of them is false.
INTEGRABILITY_AXIOMS = {"continuous_integrable", "dominated_integrable"}


def draw_function(symbol, generator):
    """Draw from a few families, so that premises such as f = g or being centered often hold."""
    shape = SHAPES[symbol.sort]
    family = generator.integers(5)
    table = generator.integers(-2, 3, (8, 2, 2, 2, *shape)).astype(float)

    def compute_value(*arguments):
        index = arguments[0] if symbol.parameter_sorts[0] is INDEX else 0
        outcome = arguments[-1] if symbol.parameter_sorts[-1] is OUTCOME else (0, 0, 0)
        value = table[(index, *outcome)]
        if symbol.parameter_sorts == (REAL,):
            value = value * np.cos(float(arguments[0])) + table[1, 0, 0, 0]
        sign = 2 * outcome[index] - 1 if index < len(outcome) else 0
        if symbol.parameter_sorts[-1] is OUTCOME and family == 0:
            value = sign * table[0, 0, 0, 0]
        if family == 1:
            value = np.full(shape, 2.0)
        if family == 2:
            value = abs(value) + 1
        return value > 0 if symbol.sort is FORMULA else value

    return compute_value


def draw_model(axiom, sort, seed):
    generator = np.random.default_rng([zlib.crc32(axiom.name.encode()), seed])
    values = {}
    for symbol in axiom.make_placeholders(sort):
        if symbol.parameter_sorts:
            values[symbol.name] = draw_function(symbol, generator)
        elif symbol.sort is INDEX:
            values[symbol.name] = generator.integers(4)
        elif symbol.sort is REAL:
            values[symbol.name] = generator.choice([-1.5, 0, 0.5, 1, 2, 3])
        else:
            values[symbol.name] = generator.normal(size=SHAPES[symbol.sort])
    ranges = {"?tau": np.linspace(-1.5, 3, 46), "?N": range(8)}
    if axiom.name == "top_eigenvector":
        ranges["?u"] = np.linalg.eigh(values["?X"] + values["?X"].T)[1].T
    return Model(dimension=2, values=values, space=SPACE, indices=range(7), ranges=ranges)


def perturb_conclusion(formula):
    """Reverse inequalities, shift equations and filtrations, and negate existence."""
    arguments = formula.arguments
    if formula.operator == "implies":
        return implies(arguments[0], perturb_conclusion(arguments[1]))
    if formula.operator == "exists":
        return ~formula
    if formula.operator in ("and", "for_all"):
        return formula.rebuild([perturb_conclusion(argument) for argument in arguments])
    if formula.operator == "less_equal":
        return arguments[1] <= arguments[0]
    if formula.operator == "equal" and arguments[0].sort is not FORMULA:
        shift = 1 if arguments[1].operator == "number" else arguments[1]
        return Term("equal", [arguments[0], arguments[1] + shift])
    if formula.operator in ("measurable", "centered"):
        index = 0 if formula.operator == "measurable" else arguments[1] + 1
        return Term(formula.operator, [arguments[0], index], formula.payload)
    return formula


@pytest.mark.parametrize(("name", "sort"), INSTANCES)
def test_axiom_holds_where_perturbed_variant_fails(name, sort):
    axiom = AXIOMS[name]
    formula = axiom.state_generic(sort)
    variant = perturb_conclusion(formula)
    is_variant_refuted = name in INTEGRABILITY_AXIOMS
    seed = 0
    # A false variant also shows that the premises held, so the test is not vacuous.
    while seed < MODEL_COUNT or not is_variant_refuted:
        assert seed < 50 * MODEL_COUNT, "no model refutes the perturbed variant"
        evaluator = Evaluator(draw_model(axiom, sort, seed))
        assert evaluator.evaluate(formula), f"seed {seed}"
        is_variant_refuted = is_variant_refuted or not evaluator.evaluate(variant)
        seed += 1


def test_axioms_are_few_and_render():
    assert len(AXIOMS) <= 60
    for axiom in AXIOMS.values():
        text = format_term(axiom.state_generic())
        assert text.count(r"\left") == text.count(r"\right")
        assert not set(text) & set("#@?")


def test_axiom_rejects_wrong_sorts_and_capture():
    with pytest.raises(KernelError):
        triangle(make_variable("v", VECTOR), 1)
    with pytest.raises(KernelError, match="must be index"):
        sum_recurrence(lambda index: 1, -1, 0)
    with pytest.raises(KernelError, match="binds"):
        sum_recurrence(lambda index: reserved_index, 0, 1)


def test_continuous_integrable_rejects_unknown_function():
    for curve in (lambda x: 1 / x, Function("f", (REAL,), REAL)):
        with pytest.raises(KernelError, match="continuous"):
            continuous_integrable(curve, 0, 1)


def test_borel_composition_keeps_random_symbols_as_premises():
    omega = make_variable("omega", OUTCOME)
    X = Function("X", (OUTCOME,), REAL)
    premise = borel_composition(0, lambda outcome: 1 / X(outcome)).formula.arguments[0]
    assert premise == measurable(omega, 0, X(omega))


def test_axiom_outside_list_makes_no_fact():
    def exp_addition(x: Real):
        return x < x

    for unlisted in (Axiom("False", exp_addition), copy.replace(triangle, build=exp_addition)):
        with pytest.raises(KernelError, match="not in AXIOMS"):
            unlisted(0)
