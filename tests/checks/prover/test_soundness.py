"""Generated relations: each one that is proved must hold in 60-digit arithmetic."""

import itertools
import operator
import random

import mpmath as mp
import sympy as sp

from td0lib.checks.prover.prove import prove_relation

x = sp.Symbol("x", real=True)
a = sp.Symbol("a", positive=True)
RELATION_COUNT = 120
DIGITS = 60
TOLERANCE = mp.mpf(10) ** -40

LEAVES = [x, x, a, a, x - 1, a - 1, x * a, -a]
FUNCTIONS = [
    sp.exp,
    sp.log,
    sp.sqrt,
    sp.Abs,
    sp.floor,
    lambda term: 1 / term,
    lambda term: term**2,
    lambda term: term**a,
    lambda term: term + a,
    lambda term: sp.Max(term, 1, evaluate=False),
]
# Each holds for all u and v, for some only, or narrowly never.
TEMPLATES = [
    lambda u, v: (1 + u, "<=", sp.exp(u)),
    lambda u, v: (1 + u, "<", sp.exp(u)),
    lambda u, v: (sp.log(u), "<=", u - 1),
    lambda u, v: (2 * u * v, "<=", u**2 + v**2),
    lambda u, v: (u, "<", u + sp.exp(v)),
    lambda u, v: (u, "<", u + v**2),
    lambda u, v: (u, "<=", u * (1 + a)),
    lambda u, v: (sp.log(u * v), "==", sp.log(u) + sp.log(v)),
    lambda u, v: ((u**2 - 1) / (u - 1), "==", u + 1),
    lambda u, v: (u, "<=", v),
    lambda u, v: (u, "!=", v),
]
HYPOTHESES = [
    [],
    [x > 0],
    [x > 1, a > 1],
    [x < 0],
    [a <= 1],
    [sp.sqrt(x) < 2],
    [(x < 0) | (sp.log(x) > 0)],
]
# The grid contains every zero and pole of the leaves.
POINTS = list(itertools.product([-3, -1, -0.5, 0, 0.25, 1, 1.5, 3], [0.125, 0.5, 1, 2]))
COMPARISONS = {
    "<": operator.lt,
    ">": operator.gt,
    "!=": operator.ne,
    "<=": lambda left, right: left - right <= TOLERANCE * (1 + abs(right)),
    "==": lambda left, right: abs(left - right) <= TOLERANCE * (1 + abs(right)),
}
MPMATH_FUNCTIONS = {
    sp.Add: lambda *terms: mp.fsum(terms),
    sp.Mul: lambda *factors: mp.fprod(factors),
    sp.Pow: operator.pow,
    sp.exp: mp.exp,
    sp.log: mp.log,
    sp.Abs: abs,
    sp.floor: mp.floor,
    sp.Max: max,
}


def generate_term(rng):
    term = rng.choice(LEAVES)
    if rng.random() < 0.7:
        return rng.choice(FUNCTIONS)(term)
    return term


def evaluate_term(term, point):
    """Return the value in mpmath, or raise ArithmeticError if any subterm is not a real number."""
    if term.is_Symbol:
        return mp.mpf(point[term])
    if term.is_Atom:
        value = mp.mpmathify(term.evalf(DIGITS))
    else:
        value = MPMATH_FUNCTIONS[term.func](*[evaluate_term(part, point) for part in term.args])
    if not isinstance(value, mp.mpf) or not mp.isfinite(value):
        raise ArithmeticError(f"{term} is not real at {point}")
    return value


def evaluate_relation(relation, point):
    """Return whether a relation, or a disjunction of them, is defined and true."""
    if isinstance(relation, sp.Or):
        return any(evaluate_relation(part, point) for part in relation.args)
    try:
        sides = [evaluate_term(side, point) for side in relation.args]
    except ArithmeticError:
        return False
    return COMPARISONS[relation.rel_op](*sides)


def test_proved_relations_hold_in_high_precision():
    rng = random.Random(0)
    proved_count = 0
    for _ in range(RELATION_COUNT):
        claim = rng.choice(TEMPLATES)(generate_term(rng), generate_term(rng))
        given = rng.choice(HYPOTHESES)
        # Without the counterexample search, which could hide a false proof.
        result = prove_relation(*claim, given=given, find_counterexample=False, cpu_seconds=0.3)
        if not result:
            continue
        proved_count += 1
        for values in POINTS:
            point = dict(zip((x, a), values, strict=True))
            with mp.workdps(DIGITS):
                if all(evaluate_relation(hypothesis, point) for hypothesis in given):
                    assert evaluate_relation(result.goal, point), (claim, given, point)
    assert proved_count >= RELATION_COUNT // 5


def test_prove_relation_does_not_trust_floating_point_sign():
    # About -exp(-100), so its root is not real. SymPy rounds the logarithm to 0.
    negative = sp.exp(-200) - sp.log(1 + sp.exp(-100))
    assert not prove_relation(sp.sqrt(negative), ">=", 0)
    assert prove_relation(sp.sqrt(a + sp.E - 2), ">=", 0)
