"""A formula is written once: its LaTeX, its term in a proof and its value come from one object."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import Field
from functools import cache, lru_cache
from types import SimpleNamespace
from typing import ClassVar, Protocol, Self

import mpmath as mp
import numpy as np
import sympy as sp
from numpy.typing import ArrayLike
from sympy.printing.latex import LatexPrinter

from td0lib.array_types import FloatArray
from td0lib.errors import ProblemError
from td0lib.tex import format_latex

DIGITS = 60  # the working precision of mpmath
# A ceiling is recomputed at a higher precision unless this many digits follow its decimal point.
MIN_FRACTION_DIGITS = 40
NOISY_DIGITS = 10  # trailing digits of a result that rounding may have changed
MAX_INTEGER_DIGITS = 4000  # Python refuses to print an integer of more than 4,300 digits
# From this many steps on, their sum comes from the Euler-Maclaurin formula, whose first neglected
# term is then below 1e-35.
MIN_ASYMPTOTIC_COUNT = 64
EULER_MACLAURIN_ORDERS = range(2, 24, 2)
CACHE_SIZE = 256  # holds the constants that the formulas of one result share

# The ODE time t_n = alpha_0 + ... + alpha_{n-1}. A proof sees an arbitrary function, and an
# evaluation uses the steps (n + 1)^-sigma.
t = sp.Function("t", real=True)

_tracked_reads: ContextVar[set[Formula] | None] = ContextVar("tracked_reads", default=None)


class _Dataclass(Protocol):
    """An instance of any dataclass."""

    __dataclass_fields__: ClassVar[dict[str, Field[object]]]


type Constants = _Dataclass | SimpleNamespace
type MpValues = mp.mpf | np.ndarray[tuple[int, ...], np.dtype[np.object_]]


class Symbol(sp.Symbol):
    """A SymPy symbol that carries its LaTeX. Build one with `make_symbol`.

    The LaTeX is part of the symbol's identity. Otherwise SymPy's cache could return an expression
    that was built from an equal symbol with other LaTeX.
    """

    __slots__ = ("tex",)
    tex: str

    def __new__(cls, name: str, tex: str | None = None, **assumptions: bool | None) -> Self:
        """Construct a new instance: `sp.Symbol.__new__` would share one for each name."""
        cls._sanitize(assumptions, cls)
        instance = sp.Symbol.__xnew__(cls, name, **assumptions)
        instance.tex = name if tex is None else tex
        return instance

    def __getnewargs_ex__(self) -> tuple[tuple[str, str], dict[str, bool]]:
        _, assumptions = super().__getnewargs_ex__()
        return (self.name, self.tex), assumptions

    def _hashable_content(self) -> tuple[object, ...]:
        return (*super()._hashable_content(), self.tex)

    def _latex(self, printer: LatexPrinter) -> str:
        return self.tex


def make_symbol(name: str, tex: str | None = None, **assumptions: bool | None) -> Symbol:
    """Return a real symbol.

    Parameters
    ----------
    name : str
        The keyword or attribute that gives the symbol its value when a formula is evaluated.
    tex : str, optional
        How the symbol prints. The default is `name`.
    **assumptions : bool or None
        SymPy assumptions. With none, the symbol is positive.

    Returns
    -------
    Symbol
        It equals another symbol only if name, LaTeX and assumptions all agree.
    """
    return Symbol(name, tex, real=True, **(assumptions or {"positive": True}))


@contextmanager
def track_formula_reads() -> Iterator[set[Formula]]:
    """Collect the formulas that the current context reads, substitutes into or evaluates.

    Yields
    ------
    set of Formula
        It grows during the block. Of nested blocks, only the innermost collects.
    """
    formulas: set[Formula] = set()
    with _tracked_reads.set(formulas):
        yield formulas


class Formula:
    """The equation ``tex = expr``, with a reference to where it is stated.

    Parameters
    ----------
    tex : str
        The LaTeX of the left side.
    expr : sympy.Expr
        The right side, in symbols from `make_symbol`.
    source : str
        An equation number or the name of a result.

    Attributes
    ----------
    tree : sympy.Expr
        The right side. Unlike `expr`, it is not tracked by `track_formula_reads`.
    arguments : tuple of Symbol
        The free symbols, sorted by name.

    Raises
    ------
    ValueError
        If two different symbols of `expr` have the same name.

    Examples
    --------
    >>> from types import SimpleNamespace
    >>> area = Formula("S", make_symbol("width") * make_symbol("height"), "an example")
    >>> area(width=2)
    2*height
    >>> float(area.evaluate_float64(SimpleNamespace(width=2, height=3), height=5))
    10.0
    """

    def __init__(self, tex: str, expr: sp.Expr, source: str) -> None:
        self.tex = tex
        self.tree = sp.sympify(expr)
        self.source = source
        self.arguments = tuple(sorted(self.tree.free_symbols, key=str))
        self._names = tuple(argument.name for argument in self.arguments)
        if len(set(self._names)) < len(self._names):
            raise ValueError(f"Formula {tex} has different symbols of one name: {self._names}.")

    @property
    def expr(self) -> sp.Expr:
        """The right side. Reading it is tracked by `track_formula_reads`."""
        formulas = _tracked_reads.get()
        if formulas is not None:
            formulas.add(self)
        return self.tree

    @contextmanager
    def override(self, expression: sp.Expr) -> Iterator[None]:
        """Replace the right side by `expression` during the block. `arguments` does not change.

        Parameters
        ----------
        expression : Expr
            The temporary right side, such as a mutant. The original is restored even after an
            exception.
        """
        original = self.tree
        self.tree = expression
        try:
            yield
        finally:
            self.tree = original

    def __call__(self, **replacements: sp.Expr | float) -> sp.Expr:
        """Return the right side with the named symbols replaced simultaneously.

        A name that is not an argument of the formula raises TypeError.
        """
        self._check_keywords(replacements, self._names)
        symbols = dict(zip(self._names, self.arguments, strict=True))
        substitutions = {symbols[name]: value for name, value in replacements.items()}
        return self.expr.subs(substitutions, simultaneous=True)

    def evaluate_float64(self, *constants: Constants, **overrides: ArrayLike) -> FloatArray:
        """Evaluate the formula in float64, broadcasting over arrays.

        Parameters
        ----------
        *constants : dataclass instance or SimpleNamespace
            Each argument is read from the attribute of its name, in the last object that has one.
            Other attributes are ignored.
        **overrides : array_like
            Arguments by name. They take precedence over `constants`.

        Returns
        -------
        ndarray
            Of the broadcast shape, or a NumPy scalar if all arguments are scalars.

        Raises
        ------
        TypeError
            If an argument has no value, or a keyword is not an argument.
        """
        values = self._bind_arguments(self._names, constants, overrides)
        function = _compile_float64(self.expr, self.arguments)
        return function(*[np.asarray(value, dtype=float) for value in values])

    @np.errstate(all="ignore")  # mpmath's initial guesses in floats set NumPy's flags
    def evaluate_mpmath(self, *constants: Constants, **overrides: ArrayLike | mp.mpf) -> MpValues:
        """Evaluate the formula in arbitrary precision, where nothing overflows.

        A float stands for its shortest decimal, so that 0.8 is 4/5 and ceilings are exact.

        Parameters
        ----------
        *constants : dataclass instance or SimpleNamespace
            As in `evaluate_float64`.
        **overrides : array_like or mpmath.mpf
            As in `evaluate_float64`. A formula that contains the ODE time `t` also takes `sigma`.

        Returns
        -------
        mpmath.mpf or ndarray of mpmath.mpf
            Of the broadcast shape.

        Raises
        ------
        TypeError
            If an argument has no value, or a keyword is not an argument.
        ProblemError
            If the formula is a ceiling of more than `MAX_INTEGER_DIGITS` digits.
        """
        names = self._names
        if "sigma" not in names and self.tree.has(t):
            names = (*names, "sigma")
        values = self._bind_arguments(names, constants, overrides)

        def evaluate_entry(*entries: float | mp.mpf) -> mp.mpf:
            return self._evaluate_point(dict(zip(names, entries, strict=True)), DIGITS)

        return np.frompyfunc(evaluate_entry, len(names), 1)(*values)

    def _check_keywords(self, keywords: Iterable[str], names: Sequence[str]) -> None:
        """Raise TypeError for a keyword that is not in `names`."""
        for keyword in keywords:
            if keyword not in names:
                raise TypeError(f"Formula {self.tex} has no argument {keyword!r}, only {names}.")

    def _bind_arguments(
        self, names: Sequence[str], constants: Sequence[Constants], overrides: Mapping[str, object]
    ) -> list[object]:
        """Return the value of each of `names`."""
        self._check_keywords(overrides, names)
        available: dict[str, object] = {}
        for source in constants:
            available |= vars(source)
        available.update(overrides)
        try:
            return [available[name] for name in names]
        except KeyError as error:
            raise TypeError(f"Formula {self.tex} is missing the argument {error}.") from None

    def _evaluate_point(self, point: dict[str, float | mp.mpf], digits: int) -> mp.mpf:
        """Evaluate at one point, with more than `digits` digits if a ceiling needs them."""
        with mp.workdps(digits):
            exact_point = {name: _convert_to_mpf(value) for name, value in point.items()}
            function = _compile_mpmath(self.expr, self.arguments)
            values = [exact_point[name] for name in self._names]
            result = function(*values, lambda n: _sum_steps(n, exact_point["sigma"]))
            is_ceiling = isinstance(self.tree, sp.ceiling)
            if not is_ceiling or result < 10 ** (digits - MIN_FRACTION_DIGITS):
                return mp.mpmathify(result)
        digit_count = mp.log10(result)
        if digit_count > MAX_INTEGER_DIGITS:
            raise ProblemError(
                f"{self.tex} has {mp.nstr(digit_count, 4)} digits and the limit is "
                f"{MAX_INTEGER_DIGITS}: move sigma or lambda away from the end of its range."
            )
        return self._evaluate_point(point, int(digit_count) + DIGITS)

    def __repr__(self) -> str:
        return f"Formula({self.tex} = {self.tree})"

    def _repr_latex_(self) -> str:
        return rf"$\displaystyle {self.tex} = {format_latex(self.expr)}$"


@np.errstate(over="ignore")  # a logarithm beyond float64 becomes infinite
def log10(x: ArrayLike | MpValues) -> FloatArray:
    """Return log10 of a number or an array of mpmath numbers, as floats of the same shape.

    Parameters
    ----------
    x : array_like or mpmath numbers
        Non-negative values, which may be outside the range of float64.

    Examples
    --------
    >>> float(log10(mp.mpf(10) ** 1000))
    1000.0
    """
    return np.vectorize(lambda entry: float(mp.log10(entry)), otypes=[float])(x)[()]


def _convert_to_mpf(value: float | mp.mpf) -> mp.mpf:
    """Convert a number, reading a float as its shortest decimal."""
    if isinstance(value, float):
        return _parse_decimal(repr(float(value)), mp.mp.dps)
    return mp.mpmathify(value)


@lru_cache(CACHE_SIZE)
def _parse_decimal(text: str, digits: int) -> mp.mpf:
    """Return the number that `text` denotes, to `digits` digits."""
    return mp.mpf(text, dps=digits)


def _sum_steps(n: mp.mpf, sigma: mp.mpf) -> mp.mpf:
    """Return t_n, the sum of (k + 1)^-sigma over k < n."""
    if n < MIN_ASYMPTOTIC_COUNT:
        return mp.fsum(mp.mpf(k + 1) ** -sigma for k in range(int(n)))
    if sigma == 1:
        return mp.harmonic(n)
    n = mp.mpf(n)
    zeta, coefficients = _expand_step_sum(sigma, mp.mp.dps)
    correction = mp.polyval(coefficients[::-1], n**-2) / n
    return zeta + n**-sigma * (n / (1 - sigma) + 0.5 - correction)


@lru_cache(CACHE_SIZE)
def _expand_step_sum(sigma: mp.mpf, digits: int) -> tuple[mp.mpf, tuple[mp.mpf, ...]]:
    """Return zeta(sigma), and the Euler-Maclaurin coefficient of n^(1 - j) for each order j."""
    with mp.workdps(digits):
        coefficients = []
        rising_factorial = sigma  # of j - 1 factors
        for j in EULER_MACLAURIN_ORDERS:
            coefficients.append(mp.bernoulli(j) * rising_factorial / math.factorial(j))
            rising_factorial *= (sigma + (j - 1)) * (sigma + j)
        return mp.zeta(sigma), tuple(coefficients)


def _round_up(x: mp.mpf) -> mp.mpf:
    """Return the ceiling, ignoring the last digits, by which an exact integer may be too high."""
    return mp.ceil(x - abs(x) * mp.mpf(10) ** (NOISY_DIGITS - mp.mp.dps))


@cache
def _compile_float64(expr: sp.Expr, arguments: tuple[Symbol, ...]) -> Callable[..., FloatArray]:
    """Return `expr` as a NumPy function of `arguments`."""
    return sp.lambdify(arguments, expr, "scipy")


@cache
def _compile_mpmath(expr: sp.Expr, arguments: tuple[Symbol, ...]) -> Callable[..., mp.mpf]:
    """Return `expr` as an mpmath function of `arguments` and, last, of the ODE time t."""
    return sp.lambdify((*arguments, sp.Symbol(t.name)), expr, [{"ceil": _round_up}, "mpmath"])
