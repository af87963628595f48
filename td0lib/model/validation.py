"""Users' numbers and arrays, converted to floats and validated.

Every array that this module returns, except by `to_dense`, is a copy of the caller's.
"""

import math
import reprlib
from collections.abc import Sequence
from numbers import Integral
from typing import Literal, SupportsFloat

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from td0lib.array_types import BoolArray, FloatArray, IntArray, Matrix, SparseMatrix
from td0lib.errors import ProblemError
from td0lib.model.limits import MAX_COUNT, MAX_ENTRIES, check_size_limit

# Without the explicit sequence, mypy rejects rows that mix integers and floats.
type MatrixLike = ArrayLike | Sequence[object] | sparse.sparray | sparse.spmatrix

REAL_DTYPE_KINDS = "biuf"  # booleans, signed and unsigned integers, and floats


def to_dense(array: Matrix | sparse.csc_array[np.float64]) -> FloatArray:
    """Return a sparse array as a dense one, and a dense one as it is.

    Parameters
    ----------
    array : ndarray or sparse array
        Of any shape.

    Returns
    -------
    ndarray
        Of the same shape.
    """
    if isinstance(array, np.ndarray):
        return array
    return array.toarray()


def convert_array(name: str, value: object) -> FloatArray:
    """Convert numbers, or text such as ``"1e-3"`` and ``"1/3"``, to a dense array.

    Parameters
    ----------
    name : str
        The argument's name, for error messages.
    value : array_like or sparse matrix
        Of any shape.

    Returns
    -------
    ndarray
        Of the same shape. It may hold infinities and NaN; a masked entry becomes NaN.

    Raises
    ------
    ProblemError
        If an entry is not a real number, the rows differ in length, or the array is too large.
    """
    if isinstance(value, float):
        return np.array(value)
    if sparse.issparse(value):
        check_size_limit(f"entries in {name}", math.prod(value.shape), MAX_ENTRIES)
        value = sparse.coo_array(value).toarray()
    if isinstance(value, np.ndarray):
        check_size_limit(f"entries in {name}", value.size, MAX_ENTRIES)
        if value.dtype.kind in REAL_DTYPE_KINDS:
            return np.asarray(np.ma.filled(value.astype(float), np.nan))
    try:
        entries = np.array(value, dtype=object)
    except ValueError:
        raise ProblemError(f"The rows of {name} differ in length.") from None
    return _convert_entries(name, entries)


def _convert_entries(name: str, entries: NDArray[np.object_]) -> FloatArray:
    """Convert Python objects one at a time, so that an error can name the entry."""
    array = np.empty(entries.size)
    for index, entry in enumerate(entries.ravel()):
        try:
            array[index] = _convert_entry(entry)
        except TypeError, ValueError, ArithmeticError:
            reason = "write a number as 0.5, 5e-1 or 1/2"
            if isinstance(entry, list | tuple | np.ndarray):
                reason = "rows differ in length"
            location = _describe_entry(name, index, entries.shape)
            raise ProblemError(f"{location} is {reprlib.repr(entry)}: {reason}.") from None
    return array.reshape(entries.shape)


def _convert_entry(entry: str | SupportsFloat) -> float:
    """Convert a number, or the text of a decimal or a fraction."""
    if not isinstance(entry, str):
        return float(entry)
    numerator, slash, denominator = entry.replace("\N{MINUS SIGN}", "-").partition("/")
    if slash:
        return float(numerator) / float(denominator)
    return float(numerator)


def _describe_entry(name: str, flat_index: int, shape: tuple[int, ...]) -> str:
    """Return the subject of an error message about one entry."""
    index = np.unravel_index(flat_index, shape)
    if len(index) == 2:
        return f"Row {index[0]}, column {index[1]} of {name}"
    return name + "".join(f"[{coordinate}]" for coordinate in index)


def convert_matrix(name: str, value: object) -> Matrix:
    """Convert as `convert_array` does, but keep a sparse matrix sparse.

    Parameters
    ----------
    name : str
        The argument's name, for error messages.
    value : array_like or sparse matrix
        Of any shape.

    Returns
    -------
    ndarray or csr_array
        Of the same shape. It may hold infinities and NaN.

    Raises
    ------
    ProblemError
        If an entry is not a real number, the rows differ in length, or the array is too large.
    """
    if not sparse.issparse(value) or value.ndim != 2:
        return convert_array(name, value)
    size = max(*value.shape, value.nnz)
    check_size_limit(f"rows, columns or entries in {name}", size, MAX_ENTRIES)
    if value.dtype.kind not in REAL_DTYPE_KINDS:
        raise ProblemError(f"{name} has dtype {value.dtype}: it must hold real numbers.")
    array: SparseMatrix = sparse.csr_array(value.tocsr().astype(np.float64))
    array.sum_duplicates()
    return array


def check_finite(name: str, array: Matrix) -> None:
    """Refuse infinities and NaN.

    Parameters
    ----------
    name : str
        The argument's name, for the error message.
    array : ndarray or csr_array
        Of any shape.

    Raises
    ------
    ProblemError
        Naming the first entry that is not finite.
    """
    entries = array.ravel() if isinstance(array, np.ndarray) else array.data
    is_finite = np.isfinite(entries)
    if is_finite.all():
        return
    index = int(np.argmin(is_finite))
    entry = entries[index]
    if not isinstance(array, np.ndarray):
        row = int(array.tocoo().row[index])
        index = row * array.shape[1] + int(array.indices[index])
    location = _describe_entry(name, index, array.shape)
    raise ProblemError(f"{location} is {entry}: it must be a finite number.")


def parse_array(name: str, value: object) -> FloatArray:
    """Convert as `convert_array` does, and require finite entries.

    Parameters
    ----------
    name : str
        The argument's name, for error messages.
    value : array_like or sparse matrix
        Of any shape.

    Returns
    -------
    ndarray
        Of the same shape.

    Raises
    ------
    ProblemError
        If the conversion fails, or an entry is not finite.
    """
    array = convert_array(name, value)
    check_finite(name, array)
    return array


def parse_vector(
    name: str, value: object, size: int, kind: str, *, ignored_mask: BoolArray | None = None
) -> FloatArray:
    """Convert a flat array, a single row or a single column to a vector of finite floats.

    Parameters
    ----------
    name : str
        The argument's name, for error messages.
    value : array_like
        The entries.
    size : int
        The expected number of entries.
    kind : str
        What each entry belongs to, such as ``"state"``.
    ignored_mask : ndarray of bool, shape (size,), optional
        Entries that may be anything, NaN included. They are returned as 0.

    Returns
    -------
    ndarray, shape (size,)
        The vector.

    Raises
    ------
    ProblemError
        If the size is wrong, or an entry is not a finite number.
    """
    array = np.atleast_1d(convert_array(name, value).squeeze())
    if array.shape != (size,):
        raise ProblemError(
            f"{name} must have one entry per {kind}, {size} in all, not shape {array.shape}."
        )
    if ignored_mask is not None:
        array[ignored_mask] = 0
    check_finite(name, array)
    return array


def parse_indices(name: str, array: FloatArray, size: int, kind: str = "states") -> IntArray:
    """Convert floats to indices from 0 to ``size - 1``.

    Parameters
    ----------
    name : str
        The argument's name, for the error message.
    array : ndarray
        Of any shape.
    size : int
        The number of valid indices.
    kind : str, default "states"
        What is indexed, in the plural.

    Returns
    -------
    ndarray of int
        Of the same shape.

    Raises
    ------
    ProblemError
        If an entry is fractional or out of range.
    """
    is_invalid = (array < 0) | (array >= size) | (array != np.floor(array))
    if is_invalid.any():
        entry = array[is_invalid][0]
        message = f"{name} holds {entry:.12g}, but {kind} are numbered 0 to {size - 1}."
        if entry == size and array.min() >= 1:
            message += " If it counts from 1, as MATLAB does, subtract 1."
        raise ProblemError(message)
    return array.astype(np.int64)


def parse_float(
    name: str,
    value: object,
    low: float = -math.inf,
    high: float = math.inf,
    closed: bool | Literal["left", "right"] = True,
) -> float:
    """Convert one number, or its text, to a finite float in an interval.

    Parameters
    ----------
    name : str
        The argument's name, for error messages.
    value : object
        The number.
    low, high : float, optional
        The endpoints of the interval.
    closed : {True, False, "left", "right"}, default True
        Which endpoints are allowed: both, neither, or one.

    Returns
    -------
    float
        The number.

    Raises
    ------
    ProblemError
        If `value` is not one finite number in the interval.
    """
    includes_low = closed in (True, "left") and low > -math.inf
    includes_high = closed in (True, "right") and high < math.inf

    def format_interval() -> str:
        left_bracket = "[" if includes_low else "("
        right_bracket = "]" if includes_high else ")"
        return f"{left_bracket}{low:.6g}, {high:.6g}{right_bracket}"

    try:
        result = float(parse_array(name, value).item())
    except ValueError:
        raise ProblemError(
            f"{name} must be one finite number in {format_interval()}, not {reprlib.repr(value)}."
        ) from None
    is_above_low = result >= low if includes_low else result > low
    is_below_high = result <= high if includes_high else result < high
    if not (is_above_low and is_below_high):
        raise ProblemError(f"{name} must be in {format_interval()}, not {result:.12g}.")
    return result


def parse_integer(name: str, value: object, low: int, high: int) -> int:
    """Convert an integer, or a float or text with an integer value such as ``1e6``.

    Parameters
    ----------
    name : str
        The argument's name, for error messages.
    value : object
        The number.
    low, high : int
        The least and the greatest value that is allowed.

    Returns
    -------
    int
        The number.

    Raises
    ------
    ProblemError
        If `value` is fractional or out of range.
    """
    result = int(value) if isinstance(value, Integral) else parse_float(name, value)
    if not low <= result <= high or result != int(result):
        raise ProblemError(
            f"{name} must be a whole number from {low} to {high:.3g}, not {value!r:.60}."
        )
    return int(result)


def convert_iteration_counts(n: object) -> FloatArray:
    """Convert the argument `n` to a vector of finite floats, whose range the caller checks.

    Parameters
    ----------
    n : int or array_like, shape (N,)
        Iteration counts.

    Raises
    ------
    ProblemError
        If `n` is empty or nested, or a count is not a finite number.
    """
    array = np.atleast_1d(parse_array("n", n))
    if array.ndim != 1 or array.size == 0:
        raise ProblemError(
            "n must be an iteration count or a flat, non-empty list of them, "
            f"not shape {array.shape}."
        )
    return array


def parse_iteration_counts(n: object) -> IntArray:
    """Convert the argument `n` of the library's functions.

    Parameters
    ----------
    n : int or array_like, shape (N,)
        Iteration counts, from 0 to `MAX_COUNT`.

    Returns
    -------
    ndarray of int, shape (N,)
        The counts in the caller's order, with any repeats.

    Raises
    ------
    ProblemError
        If `n` is empty or nested, or a count is fractional or out of range.
    """
    array = convert_iteration_counts(n)
    is_invalid = (array < 0) | (array > MAX_COUNT) | (array != np.floor(array))
    if is_invalid.any():
        raise ProblemError(
            f"n must hold whole numbers from 0 to {MAX_COUNT:.0e}, not {array[is_invalid][0]:.12g}."
        )
    return array.astype(np.int64)
