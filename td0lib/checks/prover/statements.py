"""Validate a goal and its hypotheses, and turn them into the form that the prover works on."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product

import sympy as sp
from sympy.core.function import AppliedUndef

from td0lib.checks.prover.calculus import CalculusEvaluator
from td0lib.checks.prover.relations import RELATION_OPERATORS, build_relation, get_assumptions
from td0lib.checks.prover.terms import GuardedRelation, Scope

# Each case is proved separately, and their number is exponential in the number of disjunctions.
MAX_CASE_COUNT = 64

type Case = tuple[GuardedRelation, ...]


@dataclass(frozen=True)
class Statement:
    """The claim that `goal` holds wherever all relations of any one of the `cases` hold.

    The cases are the hypotheses in disjunctive normal form. A relation's conditions stay in its own
    case, so ``x < 0 or log(x) > 1`` does not imply the logarithm's condition x > 0.
    """

    goal: GuardedRelation
    cases: tuple[Case, ...]

    @property
    def has_bound_conditions(self) -> bool:
        """Whether some condition ranges over a bound variable, and so has no value at a point."""
        return any(
            condition.bounds is not None
            for guarded in self._list_guarded_relations()
            for condition in guarded.conditions
        )

    def list_unknowns(self) -> list[sp.Expr]:
        """Return the free symbols and the applications of undefined functions, sorted by name."""
        unknowns = set()
        for guarded in self._list_guarded_relations():
            for relation in guarded.list_pointwise_relations():
                unknowns |= relation.atoms(sp.Symbol, AppliedUndef)
        return sorted(unknowns, key=lambda unknown: (str(unknown), sp.srepr(unknown)))

    def _list_guarded_relations(self) -> list[GuardedRelation]:
        """Return the goal and the relations of all cases."""
        return [self.goal, *[*case for case in self.cases]]


def list_case_relations(case: Case) -> list[sp.Rel]:
    """Return the relations of a case, each after its conditions that have no bound variable.

    Parameters
    ----------
    case : Case
        A conjunction of guarded hypotheses.
    """
    return [*guarded.list_pointwise_relations() for guarded in case]


def parse_term(name: str, value: object) -> sp.Expr:
    """Return an argument as an exact, real, scalar SymPy term.

    Parameters
    ----------
    name : str
        The argument's name, for error messages.
    value : object
        A SymPy expression, an int or a Fraction.

    Raises
    ------
    TypeError
        If `value` is anything else, or contains a float or an unknown that is not real.
    """
    try:
        term = sp.sympify(value, strict=True)  # Strict: a string is never evaluated.
    except sp.SympifyError:
        term = None
    if not isinstance(term, sp.Expr) or term.is_Matrix:
        raise TypeError(
            f"{name} must be a scalar SymPy expression, an int or a Fraction, not {value!r}"
        )
    if term.has(sp.Float):
        raise TypeError(f"{name} contains a float in {term}: write Rational(1, 2), not 0.5")
    for symbol in term.free_symbols:
        if not symbol.is_real:
            raise TypeError(
                f"{name} contains {symbol}, which is not declared real: "
                f"write Symbol('{symbol}', real=True)"
            )
    for application in term.atoms(AppliedUndef):
        if get_assumptions(application).get("real") is False:
            raise TypeError(f"{name} contains {application}, whose function is declared not real")
    return term


def parse_goal(lhs: object, relation: str, rhs: object) -> sp.Rel:
    """Validate a goal and return ``lhs relation rhs``, unevaluated.

    Parameters
    ----------
    lhs, rhs : object
        The two sides, as `parse_term` accepts them.
    relation : str
        A key of `RELATION_OPERATORS`.

    Raises
    ------
    TypeError
        If `parse_term` rejects a side.
    ValueError
        If `relation` is unknown.
    """
    if not isinstance(relation, str) or relation not in RELATION_OPERATORS:
        choices = ", ".join(RELATION_OPERATORS)
        raise ValueError(f"relation must be one of {choices}, not {relation!r}")
    return build_relation(parse_term("lhs", lhs), relation, parse_term("rhs", rhs))


def parse_hypotheses(given: Iterable[object]) -> tuple[sp.Basic, ...]:
    """Validate the hypotheses and return them as a tuple.

    Parameters
    ----------
    given : iterable
        SymPy relations, and their conjunctions and disjunctions.

    Raises
    ------
    TypeError
        If `given` is not an iterable of such hypotheses.
    ValueError
        If the disjunctions expand to more than `MAX_CASE_COUNT` cases.
    """
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise TypeError(f"given must be a list of relations, such as [x > 0], not {given!r}")
    hypotheses = tuple(given)
    case_count = 1
    for index, hypothesis in enumerate(hypotheses):
        case_count *= _count_cases(f"given[{index}]", hypothesis)
    if case_count > MAX_CASE_COUNT:
        raise ValueError(
            f"the disjunctions in given make {case_count} cases, and the limit is "
            f"{MAX_CASE_COUNT}: prove the cases separately"
        )
    return hypotheses


def build_statement(goal: sp.Rel, hypotheses: Iterable[sp.Basic]) -> Statement:
    """Evaluate a goal and its hypotheses, and expand the disjunctions into cases.

    Parameters
    ----------
    goal : Rel
        A result of `parse_goal`.
    hypotheses : iterable of Basic
        A result of `parse_hypotheses`.

    Raises
    ------
    UnsupportedTermError
        If a term is outside the prover's language.
    """
    return Statement(_guard_relation(goal), tuple(_expand_conjunction(hypotheses)))


def _count_cases(name: str, hypothesis: object) -> int:
    """Validate a hypothesis, and return the number of cases in its disjunctive normal form."""
    if isinstance(hypothesis, bool):
        raise TypeError(
            f"{name} is the Python value {hypothesis}: write Eq(x, y) for x == y, and Ne(x, y) for "
            "x != y"
        )
    if hypothesis is sp.true or hypothesis is sp.false:
        return 1
    if isinstance(hypothesis, sp.Rel):
        for side in hypothesis.args:
            parse_term(name, side)
        return 1
    if isinstance(hypothesis, sp.And | sp.Or):
        counts = [_count_cases(name, part) for part in hypothesis.args]
        return sum(counts) if isinstance(hypothesis, sp.Or) else math.prod(counts)
    raise TypeError(
        f"{name} must be a SymPy relation, or And and Or of relations, not {hypothesis!r}"
    )


def _expand_conjunction(hypotheses: Iterable[sp.Basic]) -> Iterator[Case]:
    """Yield each way to choose one case of every hypothesis."""
    for choice in product(*map(_expand_hypothesis, hypotheses)):
        yield tuple([*case for case in choice])


def _expand_hypothesis(hypothesis: sp.Basic) -> Iterator[Case]:
    """Yield the cases of one hypothesis. False has none."""
    if isinstance(hypothesis, sp.And):
        yield from _expand_conjunction(hypothesis.args)
    elif isinstance(hypothesis, sp.Or):
        for part in hypothesis.args:
            yield from _expand_hypothesis(part)
    elif hypothesis is sp.true:
        yield ()
    elif hypothesis is not sp.false:
        yield (_guard_relation(hypothesis),)


def _guard_relation(relation: sp.Rel) -> GuardedRelation:
    """Evaluate a relation, with its own conditions only."""
    return CalculusEvaluator().evaluate_relation(relation, Scope())
