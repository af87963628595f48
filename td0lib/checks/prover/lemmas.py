"""Proved relations, and their instances."""

from collections.abc import Mapping
from dataclasses import dataclass

import sympy as sp

from td0lib.checks.prover.relations import (
    UnsupportedTermError,
    build_relation,
)
from td0lib.checks.prover.statements import Statement, list_case_relations
from td0lib.checks.prover.substitutions import parse_substitution
from td0lib.checks.prover.terms import Scope, TermEvaluator


@dataclass(frozen=True, init=False)
class Lemma:
    """A proved relation, for ``using=`` in a later proof.

    A lemma cannot be constructed. It comes from `ProofResult.lemma` or from `instantiate`. It is
    stored after calculus operations have been replaced by their closed forms, so it has no bound
    variable that a substitution could capture.

    Attributes
    ----------
    conclusion : sympy.Rel
        Defined and true wherever all relations of any one of the `cases` hold.
    cases : tuple of tuple of sympy.Rel
        The hypotheses. The terms of each relation are defined where those before it hold.
    """

    conclusion: sp.Rel
    cases: tuple[tuple[sp.Rel, ...], ...]

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise TypeError("a Lemma comes only from a proof: use prove_relation(...).lemma")

    def instantiate(self, values: Mapping[sp.Symbol, sp.Expr | int]) -> Lemma:
        """Return this lemma with symbols replaced, simultaneously.

        The instance has two further kinds of hypothesis, which a proof that uses it must establish:
        each value is defined, and has the sign declared for its symbol.

        Parameters
        ----------
        values : mapping
            The term to substitute for each symbol.

        Raises
        ------
        TypeError
            If a key is not a symbol, or a value is not an exact real term, or is not known to meet
            an assumption of its symbol such as ``integer=True``.
        ValueError
            If a value contains a calculus operation or an unsupported function, or makes a term of
            the lemma undefined everywhere.
        """
        try:
            return self._substitute_values(values)
        except UnsupportedTermError as error:
            raise ValueError(f"cannot instantiate {self.conclusion}: {error}") from error

    def _substitute_values(self, values: Mapping[sp.Symbol, sp.Expr | int]) -> Lemma:
        """Build the instance, with every condition that the substitution could hide."""
        substitution = parse_substitution(values)
        scope = substitution.scope
        *conclusion_conditions, conclusion = _substitute_relation(self.conclusion, scope)
        cases = []
        for case in self.cases:
            hypotheses = [*_substitute_relation(relation, scope) for relation in case]
            distinct = dict.fromkeys(
                [*substitution.hypotheses, *hypotheses, *conclusion_conditions]
            )
            cases.append(tuple(distinct))
        return _create_lemma(conclusion, tuple(cases))


def _create_lemma(conclusion: sp.Rel, cases: tuple[tuple[sp.Rel, ...], ...]) -> Lemma:
    """Create a lemma. The caller must have established it."""
    lemma = object.__new__(Lemma)
    object.__setattr__(lemma, "conclusion", conclusion)
    object.__setattr__(lemma, "cases", cases)
    return lemma


def _certify_statement(statement: Statement) -> Lemma:
    """Return a statement as a lemma. Only `prove` calls this, after a complete derivation."""
    cases = tuple(tuple(list_case_relations(case)) for case in statement.cases)
    return _create_lemma(statement.goal.relation, cases)


def _substitute_relation(relation: sp.Rel, scope: Scope) -> list[sp.Rel]:
    """Return the conditions of a substituted relation, followed by that relation."""
    return TermEvaluator().evaluate_relation(relation, scope).list_pointwise_relations()


# 0 = 0, which adds nothing to a proof.
TRIVIAL_LEMMA = _create_lemma(build_relation(0, "==", 0), ((),))
