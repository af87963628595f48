"""SymPy expressions as LaTeX, the same for a formula and for a check."""

from functools import cache
from typing import override

import sympy as sp
from sympy.printing.latex import LatexPrinter

# A superscript with this many operations is too small to read, so it is written as exp(...).
LONG_EXPONENT_OPERATIONS = 5


class _BookPrinter(LatexPrinter):
    """SymPy's LaTeX printer, with the book's conventions for exponentials, sums and times."""

    @override
    def _print_ExpBase(self, expr: sp.exp, exp: str | None = None) -> str:
        if sp.count_ops(expr.exp) < LONG_EXPONENT_OPERATIONS:
            return super()._print_ExpBase(expr, exp)
        return self._do_exponent(rf"\exp\left({self._print(expr.exp)}\right)", exp)

    @override
    def _print_Function(self, expr: sp.Function, exp: str | None = None) -> str:
        """Print the ODE time with a subscript, since ``t(n + 1)`` reads as a product."""
        if expr.func.__name__ != "t":
            return super()._print_Function(expr, exp)
        tex = f"t_{{{self._print(expr.args[0])}}}"
        return tex if exp is None else f"{tex}^{{{exp}}}"

    @override
    def _as_ordered_terms(self, expr: sp.Expr, order: str | None = None) -> list[sp.Expr]:
        """Put the positive terms of a sum before the negative ones."""
        terms = super()._as_ordered_terms(expr, order)
        return sorted(terms, key=lambda term: term.could_extract_minus_sign())


@cache
def format_latex(expression: sp.Basic | float) -> str:
    """Return the LaTeX of an immutable SymPy object or a number, without math delimiters.

    Parameters
    ----------
    expression : Basic or float
        A logarithm prints as ln, the identity matrix as I, and a transpose as in the paper.

    Examples
    --------
    >>> format_latex(sp.Symbol("x") ** 2)
    'x^{2}'
    """
    text = _BookPrinter({"ln_notation": True}).doprint(expression)
    return text.replace(r"\mathbb{I}", "I").replace("^{T}", r"^{\top}")
