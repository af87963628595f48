"""Rewrite a term into an equal one that is closer to the paper's print.

Only three things happen: an abbreviation that the paper does not use is unfolded, a negative power
moves to the denominator, and the operands of sums and products are reordered.
"""

from collections.abc import Collection

from td0lib.checks.kernel.syntax import sum_over
from td0lib.checks.kernel.terms import (
    BODY_COUNTS,
    INDEX,
    Term,
    bind,
    make_fresh_variable,
    open_binder,
)
from td0lib.statements import setting

# The constants in the order in which the paper multiplies them. Other factors follow.
_FACTOR_ORDER = (
    "dimension",
    "K_s",
    "K_p",
    "K_p_repaired",
    "K_b",
    "K_m",
    "K_lambda",
    "C_m2_slow",
    "C_m2_fast",
    "C_star",
    "R_0",
)


def rewrite_term(term: Term, unfolded_names: Collection[str]) -> Term:
    """Return a term with the same value, in the paper's shape.

    Parameters
    ----------
    term : Term
        A term without loose indices. If the step sum ``t_n`` is unfolded, each difference
        ``t_j - t_i`` must be in a scope where ``i <= j``, since it becomes one sum.
    unfolded_names : collection of str
        The names of the definitions to unfold.
    """
    if setting.ode_time.name in unfolded_names:
        step_range = _match_step_sum(term)
        if step_range is not None:
            return _build_step_sum(*step_range)
    if term.operator == "apply" and term.function.name in unfolded_names:
        assert term.function.body is not None
        return rewrite_term(term.function.body(*term.arguments), unfolded_names)
    if term.operator in BODY_COUNTS:
        variable = make_fresh_variable(term.label.sort, term.label.tex)
        opened = open_binder(term, variable)
        return bind(term.operator, variable, *(rewrite_term(x, unfolded_names) for x in opened))
    arguments = [rewrite_term(argument, unfolded_names) for argument in term.arguments]
    if term.operator == "multiply":
        arguments = sorted(map(_invert_negative_power, arguments), key=_rank_factor)
    if term.operator == "add" and term.sort is not INDEX:
        arguments.sort(key=_rank_summand)
    return term.rebuild(arguments)


def _match_step_sum(term: Term) -> tuple[Term | int, Term] | None:
    """Return the range of steps that ``t_j`` or ``t_j - t_i`` sums, or None for another term."""
    if _is_step_sum(term):
        return 0, term.arguments[0]
    if term.operator != "add" or len(term.arguments) != 2:
        return None
    for minuend, negated in (term.arguments, term.arguments[::-1]):
        for subtrahend in filter(_is_step_sum, negated.arguments):
            if _is_step_sum(minuend) and negated == -subtrahend:
                return subtrahend.arguments[0], minuend.arguments[0]
    return None


def _is_step_sum(term: Term) -> bool:
    """Return whether a term is ``t_n`` for some n."""
    return term.operator == "apply" and term.function.name == setting.ode_time.name


def _build_step_sum(start: Term | int, stop: Term) -> Term:
    """Return the sum of the steps from `start` to before `stop`."""
    index = make_fresh_variable(INDEX, "k" if isinstance(start, int) else "i")
    return sum_over(index, start, stop, setting.alpha(index))


def _invert_negative_power(factor: Term) -> Term:
    """Return ``x^-y`` as ``1 / x^y``. Both are 0 for ``x <= 0``."""
    if factor.operator != "power":
        return factor
    base, exponent = factor.arguments
    coefficient = exponent.arguments[0] if exponent.operator == "multiply" else exponent
    if coefficient.operator == "number" and coefficient.value < 0:
        return Term("reciprocal", [Term("power", [base, -exponent])])
    return factor


def _rank_factor(factor: Term) -> int:
    """Return the sort key of a factor: numbers, then `_FACTOR_ORDER`, then the rest."""
    if factor.operator in ("multiply", "reciprocal"):
        return _rank_factor(factor.arguments[0])
    if factor.operator == "number":
        return -1
    name = factor.function.name if factor.operator == "apply" else factor.operator
    return _FACTOR_ORDER.index(name) if name in _FACTOR_ORDER else len(_FACTOR_ORDER)


def _rank_summand(summand: Term) -> int:
    """Return the sort key of a summand: a positive number first, and a multiple of a sum last."""
    if summand.operator == "number" and summand.value > 0:
        return -1
    if summand.operator == "multiply" and summand.arguments[-1].operator == "sum":
        return 1
    return 0
