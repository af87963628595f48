"""The two arithmetics in which a term is evaluated: floating point, and exact."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import mpmath as mp
import numpy as np
import sympy as sp
from scipy.linalg import expm

from td0lib.checks.prover.interval import decide_constant_relation

# Floating-point values this close count as equal. Quadrature and cancellation lose less.
RELATIVE_TOLERANCE = 1e-9
ABSOLUTE_TOLERANCE = 1e-12  # Only for equations, and for comparisons with zero.

# A number, an array, a truth value or an outcome, according to the sort of its term.
type Value = Any


@dataclass(frozen=True)
class NumberSystem:
    """How to convert a number, compare two, and apply the operators that are not arithmetic."""

    convert: Callable[[Value], Value]
    compare: Callable[[Value, Value], int]
    is_equal: Callable[[Value, Value], bool]
    operators: Mapping[str, Callable[..., Value]]
    dtype: type


def _convert_float(value: Value) -> Value:
    """Return an mpmath number, which cannot overflow, or an array of floats."""
    if isinstance(value, np.ndarray) and value.ndim:
        return value.astype(float)
    if isinstance(value, Fraction):
        return mp.mpf(value.numerator) / value.denominator
    return mp.mpf(value if isinstance(value, int | mp.mpf) else float(value))


def _compare_floats(x: Value, y: Value) -> int:
    """Return the sign of ``x - y``, which is 0 within the tolerance."""
    tolerance = RELATIVE_TOLERANCE * max(abs(x), abs(y)) if x and y else ABSOLUTE_TOLERANCE
    if isinstance(x, int) and isinstance(y, int):
        tolerance = 0
    return 0 if abs(x - y) <= tolerance else int(mp.sign(x - y))


def _are_close(x: Value, y: Value) -> bool:
    """Return whether two numbers or arrays are equal within the tolerance."""
    scale = max(np.max(abs(x)), np.max(abs(y)))
    return bool(np.max(abs(x - y)) <= RELATIVE_TOLERANCE * scale + ABSOLUTE_TOLERANCE)


def _round_up_float(x: Value) -> int:
    """Return the ceiling, which an integer with a rounding error keeps."""
    nearest = int(mp.nint(x))
    return nearest if _compare_floats(x, nearest) == 0 else int(mp.ceil(x))


def _invert_float(X: Value) -> Value:
    """Return the inverse, or zero for a singular matrix."""
    return np.linalg.inv(X) if np.linalg.matrix_rank(X) == len(X) else 0 * X


def _convert_exact(value: Value) -> Value:
    """Return a SymPy number or an array of them. Reject a float."""
    if isinstance(value, np.ndarray):
        return np.vectorize(_convert_exact, otypes=[object])(value)
    number = sp.sympify(value, strict=True)
    if number.has(sp.Float):
        raise TypeError(f"an exact model needs ints, Fractions or SymPy numbers, not {value!r}")
    return number


def _compare_exactly(x: Value, y: Value) -> int:
    """Return the sign of ``x - y``, decided symbolically or in interval arithmetic."""
    difference = sp.expand(sp.sympify(x - y))
    if difference.is_Rational:
        return int(sp.sign(difference))
    is_positive = decide_constant_relation(sp.Gt(difference, 0, evaluate=False))
    if is_positive is None:
        raise ArithmeticError(f"interval arithmetic does not decide the sign of {difference}")
    return 1 if is_positive else -1


def _round_up_exactly(x: Value) -> int:
    """Return the ceiling, confirmed by exact comparisons."""
    guess = int(sp.ceiling(x))
    if _compare_exactly(x, guess) > 0 or _compare_exactly(x, guess - 1) <= 0:
        raise ArithmeticError(f"the ceiling of {x} is not {guess}")
    return guess


def _get_only_entry(X: Value) -> Value:
    """Return the entry of a 1 by 1 matrix, which is its eigenvalue."""
    if X.size != 1:
        raise ValueError(f"exact spectra and matrix functions need dimension 1, not {len(X)}")
    return X.item()


def _compute_exact_norm(x: Value) -> Value:
    """Return the norm of a vector, or of a 1 by 1 matrix."""
    if x.ndim == 1 and x.size > 1:
        return sp.sqrt(x @ x)
    return _get_only_entry(x) * _compare_exactly(_get_only_entry(x), 0)


FLOATING_POINT = NumberSystem(
    convert=_convert_float,
    compare=_compare_floats,
    is_equal=_are_close,
    dtype=float,
    operators=frozendict(
        exp=mp.exp,
        log=mp.log,
        power=mp.power,
        ceiling=_round_up_float,
        norm=lambda x: np.linalg.norm(x, 2),
        inverse=_invert_float,
        matrix_exp=expm,
        min_eigenvalue=lambda X: np.linalg.eigvalsh(X + X.T)[0] / 2,
        max_eigenvalue=lambda X: np.linalg.eigvalsh(X + X.T)[-1] / 2,
        min_real_part=lambda X: np.linalg.eigvals(X).real.min(),
    ),
)
EXACT = NumberSystem(
    convert=_convert_exact,
    compare=_compare_exactly,
    is_equal=lambda x, y: not any(_compare_exactly(entry, 0) for entry in np.ravel(x - y)),
    dtype=object,
    operators=frozendict(
        exp=sp.exp,
        log=sp.log,
        power=sp.Pow,
        ceiling=_round_up_exactly,
        norm=_compute_exact_norm,
        inverse=lambda X: 1 / X if _compare_exactly(_get_only_entry(X), 0) else X,
        matrix_exp=lambda X: np.array([[sp.exp(_get_only_entry(X))]]),
        min_eigenvalue=_get_only_entry,
        max_eigenvalue=_get_only_entry,
        min_real_part=_get_only_entry,
    ),
)
