"""Relations between real terms, and what a symbol's declaration says about its value.

An *unknown* is a symbol, or an application ``f(n)`` of an undefined function.
"""

import operator
from collections.abc import Mapping
from functools import cache

import sympy as sp

RELATION_OPERATORS = frozendict(
    {
        "<": operator.lt,
        "<=": operator.le,
        "==": operator.eq,
        "!=": operator.ne,
        ">=": operator.ge,
        ">": operator.gt,
    }
)
# The SymPy assumptions that fix a sign, strongest first, and how each compares with 0.
_SIGN_OPERATORS = frozendict(
    {
        "zero": "==",
        "positive": ">",
        "negative": "<",
        "nonnegative": ">=",
        "nonpositive": "<=",
        "nonzero": "!=",
    }
)


class UnsupportedTermError(Exception):
    """A term is outside the language of the prover, which leaves its statement undecided."""


def build_relation(lhs: sp.Expr | int, relation: str, rhs: sp.Expr | int) -> sp.Rel:
    """Return ``lhs relation rhs``, without letting SymPy decide it.

    Parameters
    ----------
    lhs, rhs : Expr or int
        The two sides.
    relation : str
        A key of `RELATION_OPERATORS`.

    Examples
    --------
    >>> build_relation(1, "<", 2)
    1 < 2
    """
    return sp.Rel(sp.sympify(lhs), sp.sympify(rhs), relation, evaluate=False)


def get_assumptions(unknown: sp.Expr) -> dict[str, bool]:
    """Return the declared assumptions of an unknown, with all that SymPy deduces from them.

    Parameters
    ----------
    unknown : Expr
        A symbol, or an application of an undefined function.

    Returns
    -------
    dict of str to bool
        The truth value of each assumption that is decided, such as ``"positive"``.
    """
    facts = unknown.assumptions0 if unknown.is_Symbol else unknown.func.default_assumptions
    return {name: holds for name, holds in facts.items() if holds is not None}


def build_sign_constraints(unknown: sp.Expr, value: sp.Expr) -> list[sp.Rel]:
    """Return the relations, one or none, that say that `value` has the sign of `unknown`.

    Parameters
    ----------
    unknown : Expr
        A symbol or function application, whose declaration gives the sign.
    value : Expr
        The term that replaces `unknown`.

    Examples
    --------
    >>> n = sp.Symbol("n", positive=True, integer=True)
    >>> build_sign_constraints(n, sp.Symbol("x"))
    [x >= 1]
    """
    assumptions = get_assumptions(unknown)
    if assumptions.get("positive") and assumptions.get("integer"):
        return [build_relation(value, ">=", 1)]
    for name, relation in _SIGN_OPERATORS.items():
        if assumptions.get(name):
            return [build_relation(value, relation, 0)]
    return []


def find_unmet_assumptions(unknown: sp.Expr, value: sp.Expr) -> list[str]:
    """Return the assumptions of `unknown`, such as integer, that `value` is not known to meet.

    Being real and having a sign are left out: `build_sign_constraints` expresses those.

    Parameters
    ----------
    unknown : Expr
        A symbol or function application.
    value : Expr
        The term that replaces `unknown`.

    Returns
    -------
    list of str
        Entries such as ``"integer=True"``.
    """
    return [
        f"{name}={holds}"
        for name, holds in _get_number_class_assumptions(unknown).items()
        if getattr(value, f"is_{name}", None) != holds
    ]


@cache
def _get_number_class_assumptions(unknown: sp.Expr) -> Mapping[str, bool]:
    """Return the assumptions of an unknown that do not follow from its sign."""
    assumptions = get_assumptions(unknown)
    signs = {name: True for name in _SIGN_OPERATORS if assumptions.get(name)}
    implied = sp.Dummy(real=True, **signs).assumptions0
    return {name: holds for name, holds in assumptions.items() if name not in implied}
