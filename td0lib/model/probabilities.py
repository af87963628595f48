"""Rows of probabilities: validated, and normalised where rounding explains their sums."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from td0lib.array_types import BoolArray, FloatArray, Matrix, SparseMatrix
from td0lib.errors import ProblemError
from td0lib.model.limits import MAX_OUTCOMES, check_size_limit

# A row this close to 1 is always normalised: the error of a long computation in float64.
ARITHMETIC_SUM_ERROR = 1e-9
# A row further from 1 never is, however few its digits. The excess admits 0.333 three times.
MAX_SUM_ERROR = 1e-3 + 1e-7
# With more digits, rounding explains less than ARITHMETIC_SUM_ERROR in a row of usual length.
MAX_ROUNDED_DIGITS = 12
# Discounts a sum that only ties in every entry would explain, such as 0.5 + 0.499.
TIE_MARGIN = 1e-3
FLOAT32_EPSILON = float(np.finfo(np.float32).eps)
# The relative error of a decimal that has been through a few operations in float64.
DECIMAL_ERROR = 1e-15


def normalize_probability_rows(
    name: str,
    rows: Matrix,
    used_mask: BoolArray | bool = True,
    describe_row: Callable[[int], str] = "Row {}".format,
    *,
    empty_row_remedy: str = "",
) -> SparseMatrix:
    """Validate rows of probabilities, and divide each by its sum.

    A sum may differ from 1 only by what rounding explains: rounding to the digits that the row
    shows, or to float32. Any other difference would change the values if it were normalised.

    Parameters
    ----------
    name : str
        The argument's name, for error messages.
    rows : ndarray or csr_array, shape (L, K)
        One distribution per row.
    used_mask : ndarray of bool, shape (L,), optional
        The rows to validate. The others may hold anything, NaN included.
    describe_row : callable, optional
        Maps the index of a row to the subject of an error message.
    empty_row_remedy : str, optional
        The advice to give for a row of zeros or of NaN.

    Returns
    -------
    csr_array, shape (L, K)
        The distributions. A row that is not used is empty.

    Raises
    ------
    ProblemError
        Naming the first row that is not a distribution, its sum and the remedy.
    """
    check_size_limit(f"non-zero entries in {name}", int((rows != 0).sum()), MAX_OUTCOMES)
    result: SparseMatrix = sparse.csr_array(rows, copy=sparse.issparse(rows))
    is_used = np.broadcast_to(used_mask, result.shape[0])
    result.data[np.repeat(~is_used, np.diff(result.indptr))] = 0
    result.eliminate_zeros()

    row_sums: FloatArray = result.sum(axis=1)
    negative_entries = np.flatnonzero(result.data < 0)
    has_negative_entry = np.diff(negative_entries.searchsorted(result.indptr)) > 0
    is_invalid = is_used & (has_negative_entry | ~_find_valid_sums(result, row_sums))
    if is_invalid.any():
        row = int(np.argmax(is_invalid))
        entries = result.data[result.indptr[row] : result.indptr[row + 1]]
        sentences = [f"{describe_row(row)} of {name} {_describe_row_error(entries)}"]
        has_unit_column_sums = np.all(abs(rows.sum(axis=0) - 1) <= MAX_SUM_ERROR)
        if has_unit_column_sums and abs(row_sums[row] - 1) > MAX_SUM_ERROR:
            sentences.append(f"Its columns do sum to 1, so {name} looks transposed.")
        sentences.append(_suggest_remedy(entries, empty_row_remedy))
        raise ProblemError(" ".join(sentences).rstrip())
    result.data /= np.repeat(row_sums, np.diff(result.indptr))
    return result


def _describe_row_error(entries: FloatArray) -> str:
    """Return the predicate of the error message, from the non-zero entries of a row."""
    is_finite = np.isfinite(entries)
    if not is_finite.all():
        return f"holds {entries[~is_finite][0]}; probabilities must be finite numbers."
    if np.any(entries < 0):
        return f"has the negative entry {entries.min():.6g}; probabilities must be at least 0."
    return f"sums to {entries.sum():.10g}; probabilities must sum to 1."


def _suggest_remedy(entries: FloatArray, empty_row_remedy: str) -> str:
    """Return advice for an invalid row, from its non-zero entries."""
    if np.isnan(entries).all():
        return empty_row_remedy
    if not np.isfinite(entries).all():
        return "Write 0 for an outcome that cannot occur."
    if np.any(entries < 0):
        return ""
    if entries.sum() > 1:
        return "If these are counts, percentages or rounded numbers, divide each row by its sum."
    return (
        "If the missing probability ends the episode, move it to a state named in `terminal`; "
        "if it is a discount, move it into gamma; otherwise divide each row by its sum."
    )


def _find_valid_sums(rows: SparseMatrix, row_sums: FloatArray) -> BoolArray:
    """Return the mask of the rows whose sum is 1, up to what rounding explains."""
    sum_errors = abs(row_sums - 1)
    is_valid = sum_errors <= ARITHMETIC_SUM_ERROR
    is_candidate = ~is_valid & (sum_errors <= MAX_SUM_ERROR)
    if is_candidate.any():
        is_valid[is_candidate] = _find_rounded_rows(rows[is_candidate], sum_errors[is_candidate])
    return is_valid


def _find_rounded_rows(rows: SparseMatrix, sum_errors: FloatArray) -> BoolArray:
    """Return the mask of the rows, none of them empty, whose sum error is due to rounding."""
    entries = abs(rows.data)
    row_starts = rows.indptr[:-1]
    row_lengths = np.diff(rows.indptr)

    # Errors in a float32 sum accumulate as a random walk.
    is_within_float32_error = sum_errors <= FLOAT32_EPSILON * (1 + np.sqrt(row_lengths))
    float32_entries = entries.astype(np.float32)
    is_float32 = np.logical_and.reduceat(float32_entries == entries, row_starts)
    is_rounded = is_float32 & is_within_float32_error

    relative_errors = np.where(is_float32, FLOAT32_EPSILON, DECIMAL_ERROR)
    entry_errors = entries * np.repeat(relative_errors, row_lengths)
    # The place value just above each entry's first significant digit.
    magnitudes = 10 ** (np.floor(np.log10(entries + entry_errors)) + 1)
    for digit_count in range(1, MAX_ROUNDED_DIGITS + 1):
        # Rounding to decimal places, then to significant digits.
        for reference in (np.ones_like(entries), magnitudes):
            if is_rounded.all():
                return is_rounded
            units = np.maximum(reference / 10**digit_count, np.finfo(float).tiny)
            is_multiple = abs(entries - units * np.round(entries / units)) <= entry_errors
            has_digit_count = np.logical_and.reduceat(is_multiple, row_starts)
            rounding_bounds = np.add.reduceat(units, row_starts) / 2
            is_rounded |= has_digit_count & (sum_errors < (1 - TIE_MARGIN) * rounding_bounds)

    # A text file holds a float32 as its shortest decimal, such as 0.33333334.
    for row in np.flatnonzero(is_within_float32_error & ~is_rounded):
        columns = slice(rows.indptr[row], rows.indptr[row + 1])
        printed_entries = float32_entries[columns].astype(str).astype(float)
        is_rounded[row] = np.array_equal(printed_entries, entries[columns])
    return is_rounded
