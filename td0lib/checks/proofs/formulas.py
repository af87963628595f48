"""Terms from SymPy expressions, and definitions that are rebuilt at each use."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction

import sympy as sp
from sympy.core.function import AppliedUndef

from td0lib.checks.kernel import syntax
from td0lib.checks.kernel.terms import Function, KernelError, Operand, Term, to_term

_FUNCTIONS: Mapping[type, Callable[..., Term]] = frozendict(
    {
        sp.exp: syntax.exp,
        sp.log: syntax.log,
        sp.Abs: syntax.norm,
        sp.Max: syntax.maximum,
        sp.Min: syntax.minimum,
        sp.ceiling: syntax.ceiling,
    }
)

type Meaning = Operand | Callable[..., Term]


@dataclass(frozen=True)
class Definition:
    """A defined symbol whose body is built at each use, so that a mutated formula reaches it.

    Calling it returns an application. Passing it to a tactic unfolds it.
    """

    tex: str
    parameters: tuple[Term, ...]
    build: Callable[..., Operand]

    @property
    def name(self) -> str:
        """The name of the symbol."""
        return self.build.__name__

    @property
    def function(self) -> Function:
        """The symbol, with its current body."""
        return syntax.define(self.name, self.tex, self.parameters, self.build(*self.parameters))

    def __call__(self, *arguments: Operand) -> Term:
        """Return the application of the symbol to `arguments`."""
        return self.function(*arguments)


def definition(tex: str, *parameters: Term) -> Callable[[Callable[..., Operand]], Definition]:
    """Return the decorator that makes a `Definition` from a function of `parameters`.

    Parameters
    ----------
    tex : str
        A template for display, in which ``#1`` is the first argument.
    *parameters : Term
        The variables that are passed to the decorated function.
    """
    return lambda build: Definition(tex, parameters, build)


def convert_expression(expression: sp.Expr, meanings: Mapping[str, Meaning]) -> Term:
    """Return a SymPy expression as a term.

    Parameters
    ----------
    expression : sympy.Expr
        Built from rationals, arithmetic, powers, exp, log, Abs, Max, Min and ceiling. The
        assumptions of its symbols are dropped, and a ceiling is at least 0.
    meanings : mapping
        By name, a term or a function without arguments for each symbol, and a function of terms
        for each undefined function.

    Raises
    ------
    KernelError
        If a name has no meaning, or an operator is not supported.
    """
    if expression.is_Rational:
        return to_term(Fraction(expression.p, expression.q))
    if expression is sp.E:
        return syntax.exp(1)
    if expression.is_Pow and expression.exp.is_Integer:
        return convert_expression(expression.base, meanings) ** int(expression.exp)
    parts = expression.as_ordered_factors() if expression.is_Mul else expression.args
    if expression.is_Add:
        parts = sorted(parts, key=lambda part: part.is_number)  # n + 1, as the paper writes it
    arguments = [convert_expression(part, meanings) for part in parts]
    if expression.is_Symbol or isinstance(expression, AppliedUndef):
        if expression.name not in meanings:
            raise KernelError(f"pass a term for the symbol {expression.name}")
        meaning = meanings[expression.name]
        return meaning(*arguments) if callable(meaning) else to_term(meaning)
    operators = {sp.Add: "add", sp.Mul: "multiply", sp.Pow: "power"}
    if expression.func in operators:
        return Term(operators[expression.func], arguments)
    if expression.func not in _FUNCTIONS:
        raise KernelError(f"{expression.func} in {expression} has no counterpart in the kernel")
    return _FUNCTIONS[expression.func](*arguments)
