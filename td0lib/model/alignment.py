"""Series and DataFrames as arrays, aligned by label to the axes of a problem."""

import numpy as np
lazy import pandas as pd

from td0lib.array_types import BoolArray, FloatArray
from td0lib.model.axis import Axis
from td0lib.model.labels import extract_labels, is_data_frame, is_series
from td0lib.model.limits import MAX_ENTRIES, check_size_limit
from td0lib.model.validation import convert_array


def _convert_labelled(name: str, value: pd.Series | pd.DataFrame) -> FloatArray:
    """Convert the entries to floats, and pandas' missing values to NaN."""
    entries = value.to_numpy()
    if entries.dtype == object:
        entries = np.where(value.isna(), np.nan, entries)
    return convert_array(name, entries)


def align_vector(
    name: str, value: object, axis: Axis, *, optional_mask: BoolArray | bool = False
) -> object:
    """Order a Series, or a DataFrame of one row or one column, along an axis.

    Parameters
    ----------
    name : str
        The argument's name, for error messages.
    value : object
        The argument. Anything without labels is returned as it is.
    axis : Axis
        The axis that its labels refer to.
    optional_mask : ndarray of bool, shape (axis.size,), or bool, default False
        The members of the axis that may be omitted. They get 0.

    Returns
    -------
    object
        An array of shape (axis.size,), or `value`.

    Raises
    ------
    ProblemError
        If the labels do not match the axis.
    """
    if is_data_frame(value) and value.shape[1] == 1:
        value = value.iloc[:, 0]
    elif is_data_frame(value) and value.shape[0] == 1:
        value = value.iloc[0]
    if not is_series(value):
        return value
    aligned = np.zeros(axis.size)
    positions = axis.match_labels(name, extract_labels(value.index), optional_mask)
    aligned[positions] = _convert_labelled(name, value)
    return aligned


def align_matrix(
    name: str,
    value: pd.DataFrame,
    axes: tuple[Axis, Axis],
    *,
    optional_rows: BoolArray | bool = False,
    optional_columns: BoolArray | bool = False,
    fill_value: float = 0.0,
) -> FloatArray:
    """Order the rows and the columns of a DataFrame.

    Parameters
    ----------
    name : str
        The argument's name, for error messages.
    value : DataFrame
        The argument.
    axes : tuple of Axis
        The axes that its rows and its columns refer to.
    optional_rows, optional_columns : ndarray of bool, or bool, default False
        The members of each axis that may be omitted.
    fill_value : float, default 0
        The value of the omitted entries.

    Returns
    -------
    ndarray, shape (axes[0].size, axes[1].size)
        The entries.

    Raises
    ------
    ProblemError
        If the labels do not match the axes.
    """
    row_axis, column_axis = axes
    check_size_limit(f"entries in {name}", row_axis.size * column_axis.size, MAX_ENTRIES)
    rows = row_axis.match_labels(name, extract_labels(value.index), optional_rows)
    columns = column_axis.match_labels(name, extract_labels(value.columns), optional_columns)
    aligned = np.full((row_axis.size, column_axis.size), fill_value, dtype=float)
    aligned[np.ix_(rows, columns)] = _convert_labelled(name, value)
    return aligned
