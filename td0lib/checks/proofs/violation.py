"""Where a model violates a conclusion, and how a check displays that with numbers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import sympy as sp

from td0lib.checks.kernel.terms import FORMULA, OUTCOME, REAL, Term, open_binder, walk_subterms
from td0lib.checks.proofs.evaluation import Evaluator
from td0lib.checks.proofs.latex import format_term, name_variable
from td0lib.checks.proofs.number_systems import Value
from td0lib.checks.prover.interval import compute_approximation
from td0lib.checks.wording import format_certificate, format_tex_number
from td0lib.tex import format_latex

# A longer numerator or denominator is harder to read than five significant digits.
MAX_EXACT_MAGNITUDE = 10**6
_NEGATED_RELATIONS = frozendict(less=">=", less_equal=">", equal="!=")


@dataclass(frozen=True)
class Violation:
    """A false formula that a conclusion asserts, at the values of its quantified `variables`.

    The evaluator that found it has those values.
    """

    formula: Term
    variables: tuple[Term, ...] = ()


def find_violation(
    formula: Term, evaluator: Evaluator, variables: tuple[Term, ...] = ()
) -> Violation | None:
    """Return the first false case of a formula, or None if the formula is true.

    The search enters universal quantifiers, conjunctions, and implications with a true premise.

    Parameters
    ----------
    formula : Term
        A formula without loose indices.
    evaluator : Evaluator
        Each quantified variable of the result is assigned its value in it.
    variables : tuple of Term, optional
        The variables of the enclosing quantifiers.
    """
    if formula.operator == "for_all":
        for value in evaluator.list_range(formula):
            if not evaluator.evaluate(formula.arguments[0], (value,)):
                variable = name_variable(formula)
                evaluator.assign_variable(variable, value)
                body = open_binder(formula, variable)[0]
                return find_violation(body, evaluator, (*variables, variable))
        return None
    if formula.operator == "and":
        violations = (find_violation(part, evaluator, variables) for part in formula.arguments)
        return next(filter(None, violations), None)
    if formula.operator == "implies":
        premise, consequence = formula.arguments
        if not evaluator.evaluate(premise):
            return None
        return find_violation(consequence, evaluator, variables)
    return None if evaluator.evaluate(formula) else Violation(formula, variables)


def format_negation(formula: Term, evaluator: Evaluator, lhs_prefix: str = "") -> list[str]:
    """Return the negation of a false formula as TeX, with both values if it compares two numbers.

    Parameters
    ----------
    formula : Term
        A formula that is false on the evaluator's model.
    evaluator : Evaluator
        An exact evaluator.
    lhs_prefix : str, optional
        TeX that precedes the left side, and ends in a relation sign.
    """
    is_comparison = formula.operator in _NEGATED_RELATIONS
    if not is_comparison or not REAL.includes(formula.arguments[0].sort):
        return [format_term(~formula)]
    lhs, rhs = formula.arguments
    relation = _NEGATED_RELATIONS[formula.operator]
    goal = sp.Rel(evaluator.evaluate(lhs), evaluator.evaluate(rhs), relation, evaluate=False)
    first, *rest = format_certificate(goal, (_name_side(lhs), _name_side(rhs)))
    return [lhs_prefix + first, *rest]


def describe_violation(violation: Violation, context: Iterable[Term], evaluator: Evaluator) -> str:
    """Return sentences with the values of the constants, and of the symbols in the false case.

    Parameters
    ----------
    violation : Violation
        The evaluator must be able to evaluate its formula.
    context : iterable of Term
        Formulas whose constants and free variables are also listed, if the model has their values.
    evaluator : Evaluator
        An exact evaluator.
    """
    sides = violation.formula.arguments
    subterms = walk_definitions(*context, violation.formula)
    inputs = [term for term in dict.fromkeys(subterms) if _is_input(term, evaluator)]
    derived = [
        term
        for term in walk_subterms(*sides)
        if _is_derived(term) and term not in (*inputs, *sides)
    ]
    groups = {
        "The instance has": inputs,
        "The conclusion fails at": violation.variables,
        "In the formula,": derived,
    }
    return " ".join(
        f"{lead} {_list_values(terms, evaluator)}." for lead, terms in groups.items() if terms
    )


def walk_definitions(*terms: Term) -> Iterator[Term]:
    """Yield the subterms of terms, and those of the definitions that they use.

    Parameters
    ----------
    *terms : Term
        The roots, in order. A subterm of several definitions is yielded once for each.
    """
    for subterm in walk_subterms(*terms):
        yield subterm
        if subterm.operator == "apply" and subterm.function.body is not None:
            yield from walk_definitions(subterm.function.body.term)


def _name_side(side: Term) -> str:
    """Return the TeX of a side, or the empty string if it is a number and so its own value."""
    return "" if side.operator == "number" else format_term(side)


def _is_input(term: Term, evaluator: Evaluator) -> bool:
    """Return whether a term is a constant or a variable whose value the model states."""
    if term.operator == "variable":
        return term.label.name in evaluator.model.values
    if term.operator != "apply" or term.arguments or term.function.body is not None:
        return False
    return term.function.name in evaluator.model.values


def _is_derived(term: Term) -> bool:
    """Return whether a term is an applied symbol, or the dimension, and has one numeric value."""
    is_symbol = term.operator in ("apply", "dimension")
    return is_symbol and not term.loose_count and term.sort not in (FORMULA, OUTCOME)


def _list_values(terms: Sequence[Term], evaluator: Evaluator) -> str:
    """Return an equation for each term, as text with ``$TeX$``."""
    equations = [f"${format_term(x)} {_format_value(evaluator.evaluate(x))}$" for x in terms]
    return ", ".join(equations)


def _format_value(value: Value) -> str:
    """Return a sign and a value: exact if that is short, and otherwise rounded."""
    if isinstance(value, tuple):
        return f"= {format_latex(sp.Tuple(*value))}"
    entries = np.asarray(value)
    if entries.size > 1:
        return f"= {format_latex(sp.ImmutableMatrix(entries))}"
    number = sp.sympify(entries.item())
    if number.is_Rational and max(abs(number.p), number.q) < MAX_EXACT_MAGNITUDE:
        return f"= {number}"
    return rf"\approx {format_tex_number(compute_approximation(number))}"
