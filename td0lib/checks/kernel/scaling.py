"""Multiples of a problem's relations, with which linear arithmetic decides many nonlinear goals.

Each formula that this module returns is a tautology, whichever multiplier the search picks.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from td0lib.checks.kernel.normal_form import Monomial, expand
from td0lib.checks.kernel.syntax import all_of, equal, implies
from td0lib.checks.kernel.terms import FORMULA, OUTCOME, Term

ROUND_COUNT = 2  # The second round uses the monomials that the first one introduced.
MAX_MULTIPLES = 120  # More of them slow z3 more than they help.


def list_scaled_relations(formulas: Sequence[Term]) -> list[Term]:
    """Multiply each relation by each product of atoms that gives a monomial of the problem.

    Parameters
    ----------
    formulas : Sequence[Term]
        The premises and the negated goal. Relations under binders are ignored.
    """
    relations = list(dict.fromkeys(_generate_relations(formulas)))
    monomials = dict.fromkeys(key for relation in relations for key in _list_monomials(relation))
    multiples: dict[tuple[Term, Term], Term] = {}
    for _ in range(ROUND_COUNT):
        targets = list(monomials)
        for relation in relations:
            for factor in _generate_multipliers(relation, targets):
                if len(multiples) < MAX_MULTIPLES and (relation, factor) not in multiples:
                    scaled = relation.rebuild([factor * side for side in relation.arguments])
                    multiples[relation, factor] = _state_scaling(relation, factor, scaled)
                    monomials |= dict.fromkeys(_list_monomials(scaled))
    return list(multiples.values())


def _generate_relations(formulas: Sequence[Term]) -> Iterator[Term]:
    """Yield the equations and inequalities that are outside all binders."""
    for formula in formulas:
        if formula.operator not in ("and", "or", "not", "implies", "equal", "less", "less_equal"):
            continue
        if all(argument.sort is FORMULA for argument in formula.arguments):
            yield from _generate_relations(formula.arguments)
        elif formula.arguments[0].sort is not OUTCOME:
            yield formula


def _list_monomials(relation: Term) -> list[Monomial]:
    """Return the monomials of the difference of a relation's sides, except for the constant."""
    left, right = relation.arguments
    return [monomial for monomial in expand(left - right) if monomial != Monomial()]


def _generate_multipliers(relation: Term, targets: Sequence[Monomial]) -> Iterator[Term]:
    """Yield the quotients of the targets by the monomials of a relation."""
    is_sign = relation.operator != "equal" and len(expand(Term("add", relation.arguments))) == 1
    for monomial in [] if is_sign else _list_monomials(relation):
        divisor = Counter(monomial.scalars)
        for target in targets:
            is_larger = target.word == monomial.word and len(target.scalars) > divisor.total()
            if is_larger and divisor <= Counter(target.scalars):
                yield Term("multiply", list((Counter(target.scalars) - divisor).elements()))


def _state_scaling(relation: Term, factor: Term, scaled: Term) -> Term:
    """Return how `relation` determines `scaled`, whose sides are its sides times `factor`."""
    if relation.operator == "equal":
        return implies(relation, scaled)
    left, right = scaled.arguments
    weakened = implies(all_of(factor >= 0, relation), left <= right)
    return weakened & implies(factor > 0, equal(relation, scaled))
