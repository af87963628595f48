"""Values for symbols, checked against what each symbol was declared to be."""

from collections.abc import Mapping
from dataclasses import dataclass

import sympy as sp

from td0lib.checks.prover.relations import build_sign_constraints, find_unmet_assumptions
from td0lib.checks.prover.statements import parse_term
from td0lib.checks.prover.terms import Scope, TermEvaluator


@dataclass(frozen=True)
class Substitution:
    """A scope that replaces symbols, and the hypotheses under which that is valid."""

    scope: Scope
    hypotheses: tuple[sp.Rel, ...]


def parse_substitution(values: Mapping[sp.Symbol, sp.Expr | int]) -> Substitution:
    """Validate the term to substitute for each symbol.

    Parameters
    ----------
    values : mapping
        The term for each symbol.

    Returns
    -------
    Substitution
        Its hypotheses say that each term is defined and has the sign declared for its symbol.

    Raises
    ------
    TypeError
        If a key is not a symbol, or a value is not an exact real term, or is not known to meet an
        assumption of its symbol such as ``integer=True``.
    UnsupportedTermError
        If a value contains a calculus operation or an unsupported function.
    """
    replacements = {}
    hypotheses = []
    for symbol, value in values.items():
        if not isinstance(symbol, sp.Symbol):
            raise TypeError(f"only a symbol can be given a value, not {symbol!r}")
        evaluator = TermEvaluator()
        term = evaluator.evaluate(parse_term(f"the value of {symbol}", value), Scope())
        unmet = find_unmet_assumptions(symbol, term)
        if unmet:
            raise TypeError(f"{term} cannot replace {symbol}, which has {', '.join(unmet)}")
        replacements[symbol] = term
        hypotheses += [condition.relation for condition in evaluator.conditions]
        hypotheses += build_sign_constraints(symbol, term)
    return Substitution(Scope(replacements=replacements), tuple(hypotheses))
