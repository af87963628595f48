"""The facts about elementary functions that `arithmetic` may use. Each holds for all values."""

from sympy import Rational, factorrat

from td0lib.checks.kernel.syntax import HALF, all_of, any_of, equal, implies, log
from td0lib.checks.kernel.terms import INDEX, REAL, Term

TRIAL_DIVISION_LIMIT = 1000  # The logarithm of a number is split into those of its small primes.


def list_term_facts(term: Term) -> list[Term]:
    """Return true formulas about the outermost operator of a term.

    Parameters
    ----------
    term : Term
        Any term without loose indices. Most operators have no facts.
    """
    match term.operator, term.arguments:
        case "reciprocal", (x,):
            signs = [equal(x > 0, term > 0), equal(x < 0, term < 0)]
            return [*signs, equal(x, 0) | equal(x * term, 1)]
        case "norm", (x,) if REAL.includes(x.sort):
            return [implies(x >= 0, equal(term, x)), implies(x <= 0, equal(term, -x))]
        case "maximum", (x, y):
            return [term >= x, term >= y, equal(term, x) | equal(term, y)]
        case "minimum", (x, y):
            return [term <= x, term <= y, equal(term, x) | equal(term, y)]
        case "ceiling", (x,):
            return [term >= x, equal(term, 0) | (term < x + 1)]
        case "indicator", (formula,):
            return [implies(formula, equal(term, 1)), formula | equal(term, 0)]
        case "dimension", _:
            return [term >= 1]
        case "norm" | "probability", _:
            return [term >= 0]
    return _list_transcendental_facts(term)


def list_order_facts(relation: Term) -> list[Term]:
    """Return that no index lies strictly between the sides of a relation and their successors.

    Parameters
    ----------
    relation : Term
        An equation or an inequality. The list is empty unless both sides have sort INDEX.
    """
    x, y = relation.arguments
    if x.sort is not INDEX or y.sort is not INDEX:
        return []
    return [any_of(x + 1 <= y, equal(x, y), y + 1 <= x)]


def list_sign_facts(product: Term) -> list[Term]:
    """Return the rules for the sign of a product of scalars.

    Parameters
    ----------
    product : Term
        An application of "multiply". The rules omit its numeric factors.
    """
    factors = [factor for factor in product.arguments if factor.operator != "number"]
    if len(factors) < 2:
        return []
    symbolic_product = Term("multiply", factors)
    unpaired = [factor for factor in dict.fromkeys(factors) if factors.count(factor) % 2]
    return [
        implies(all_of(*(factor > 0 for factor in factors)), symbolic_product > 0),
        implies(all_of(*(factor >= 0 for factor in unpaired)), symbolic_product >= 0),
        *(implies(equal(factor, 0), equal(symbolic_product, 0)) for factor in factors),
    ]


def list_pair_facts(first: Term, second: Term) -> list[Term]:
    """Return the monotonicity facts that relate two applications of one operator.

    Parameters
    ----------
    first, second : Term
        Both exponentials, logarithms, reciprocals or powers. Powers need a common base or exponent.
    """
    x = first.arguments[0]
    y = second.arguments[0]
    increasing = equal(x < y, first < second) & equal(y < x, second < first)
    decreasing = equal(x < y, second < first) & equal(y < x, first < second)
    positive = (x > 0) & (y > 0)
    if first.operator == "exp":
        return [increasing]
    if first.operator == "log":
        return [implies(positive, increasing)]
    if first.operator == "reciprocal":
        return [implies(positive, decreasing)]
    p = first.arguments[1]
    q = second.arguments[1]
    if p == q:
        return [implies(positive & (p > 0), increasing), implies(positive & (p < 0), decreasing)]
    if x == y:
        return [implies(x > 1, equal(p < q, first < second) & equal(q < p, second < first))]
    return []


def _list_transcendental_facts(term: Term) -> list[Term]:
    """Return true formulas about an exponential, a logarithm or a power."""
    match term.operator, term.arguments:
        case "exp", (x,):
            return [term > 0, term >= 1 + x, equal(x > 0, term > 1), equal(x < 0, term < 1)]
        case "log", (x,):
            bounds = (term <= x - 1) & equal(x > 1, term > 0) & equal(x < 1, term < 0)
            return [implies(x > 0, bounds), *_list_logarithm_laws(term, x)]
        case "power", (x, p):
            facts = [term >= 0, equal(x > 0, term > 0)]
            if p == HALF:
                facts.append(implies(x >= 0, equal(term * term, x)))
            facts.append(implies((x >= 1) & (p >= 0), term >= 1))
            facts.append(implies((x >= 1) & (p <= 0), term <= 1))
            facts.append(implies((x <= 1) & (p >= 0), term <= 1))
            return [*facts, implies((x > 0) & equal(p, 1), equal(term, x))]
    return []


def _list_logarithm_laws(term: Term, argument: Term) -> list[Term]:
    """Return the law that expands the logarithm `term` of `argument` by one level."""
    match argument.operator, argument.arguments:
        case "multiply", factors:
            total = Term("add", [log(factor) for factor in factors])
            return [implies(all_of(*(factor > 0 for factor in factors)), equal(term, total))]
        case "number", _ if argument.value > 0:
            powers = factorrat(Rational(argument.value), limit=TRIAL_DIVISION_LIMIT).items()
            parts = [int(exponent) * log(int(base)) for base, exponent in powers]
            return [equal(term, Term("add", [0, *parts]))]
        case "reciprocal", (x,):
            return [implies(x > 0, equal(term, -log(x)))]
        case "power", (x, p):
            return [implies(x > 0, equal(term, p * log(x)))]
        case "exp", (x,):
            return [equal(term, x)]
    return []
