"""Arrays of three axes, lists of matrices and cell arrays, each as one matrix of rows."""

import numpy as np
from scipy import sparse

from td0lib.array_types import Matrix
from td0lib.errors import ProblemError
from td0lib.model.alignment import align_matrix
from td0lib.model.axis import Axis
from td0lib.model.labels import is_data_frame, is_default_index
from td0lib.model.limits import MAX_ENTRIES, check_size_limit
from td0lib.model.validation import (
    convert_array,
    convert_matrix,
)

AXIS_REMEDY = "give action_axis=0 for (A, S, S), 1 for (S, A, S), 2 for (S, S, A)."


def infer_action_axis(shape: tuple[int, ...], axis: int | None, name: str = "P") -> int:
    """Return the one axis whose removal leaves a square matrix.

    Parameters
    ----------
    shape : tuple of int
        The shape of an array.
    axis : int or None
        The axis that the user gave.
    name : str
        The argument's name, for error messages.

    Returns
    -------
    int
        The axis of the actions.

    Raises
    ------
    ProblemError
        If no axis fits, or several do.
    """
    if len(shape) != 3:
        raise ProblemError(
            f"{name} of shape {shape} must have three axes, or come with s_indices and a_indices."
        )
    candidates = [0, 1, 2] if axis is None else [axis]
    fitting_axes = [index for index in candidates if len(set(np.delete(shape, index))) == 1]
    if len(fitting_axes) > 1:
        raise ProblemError(f"{name} of shape {shape} has as many actions as states: {AXIS_REMEDY}")
    if not fitting_axes:
        raise ProblemError(
            f"{name} of shape {shape} does not fit action_axis={axis}: {AXIS_REMEDY}"
        )
    return fitting_axes[0]


def is_cell_array(value: object) -> bool:
    """Return whether `value` is a row or a column of matrices, as `scipy.io.loadmat` gives.

    Parameters
    ----------
    value : object
        The argument P or R.

    Returns
    -------
    bool
        True if so.
    """
    return isinstance(value, np.ndarray) and value.ndim == 2 and bool(list_blocks(value))


def list_blocks(value: object) -> list[object]:
    """Return the items of a collection of matrix objects.

    Parameters
    ----------
    value : object
        The argument P or R.

    Returns
    -------
    list
        The matrices. It is empty for anything else, nested lists of numbers included.
    """
    if isinstance(value, np.ndarray) and value.dtype == object and value.size in value.shape:
        value = value.ravel().tolist()
    if isinstance(value, list | tuple) and any(getattr(item, "ndim", 0) == 2 for item in value):
        return list(value)
    return []


def has_labels(block: object) -> bool:
    """Return whether `block` is a DataFrame with other labels than pandas' default.

    Parameters
    ----------
    block : object
        One matrix.

    Returns
    -------
    bool
        True if so.
    """
    return is_data_frame(block) and not all(map(is_default_index, block.axes))


def stack_rows(name: str, value: object) -> tuple[Matrix, tuple[int, ...]]:
    """Convert an array or a list of matrices, and merge the first two of three axes.

    Parameters
    ----------
    name : str
        The argument's name, for error messages.
    value : object
        The argument P or R.

    Returns
    -------
    rows : ndarray or csr_array
        The entries.
    shape : tuple of int
        The shape before the merge.

    Raises
    ------
    ProblemError
        If `value` is empty or malformed.
    """
    items = list_blocks(value)
    if not items:
        array = convert_matrix(name, value)
        if 0 in array.shape:
            raise ProblemError(f"{name} is empty.")
        if isinstance(array, np.ndarray) and array.ndim == 3:
            return array.reshape(-1, array.shape[-1]), array.shape
        return array, array.shape
    blocks = [convert_matrix(f"{name}[{index}]", item) for index, item in enumerate(items)]
    shapes = {block.shape for block in blocks}
    if len(shapes) > 1:
        raise ProblemError(f"The matrices in {name} must have one shape, not {sorted(shapes)}.")
    rows = sparse.vstack([sparse.csr_array(block) for block in blocks], format="csr")
    return rows, (len(blocks), *blocks[0].shape)


def order_by_state(rows: Matrix, shape: tuple[int, ...], action_axis: int) -> Matrix:
    """Reorder the stacked rows of an array of three axes into the order of (S, A, S).

    Parameters
    ----------
    rows, shape
        The results of `stack_rows`.
    action_axis : {0, 1, 2}
        The axis of the actions in `shape`.

    Returns
    -------
    ndarray or csr_array, shape (S * A, S)
        The rows.
    """
    if action_axis == 1:
        return rows
    if action_axis == 0:
        return rows[np.arange(rows.shape[0]).reshape(shape[:2]).T.ravel()]
    array = convert_array("an array of shape (S, S, A)", rows).reshape(shape)
    return array.swapaxes(1, 2).reshape(-1, shape[0])


def align_blocks(name: str, blocks: list[object], states: Axis, fill_value: float) -> Matrix:
    """Stack one (S, S) matrix per action, each in the order of the states.

    Parameters
    ----------
    name : str
        The argument's name, for error messages.
    blocks : list
        The matrices.
    states : Axis
        The states to which DataFrames are aligned.
    fill_value : float
        The value of the entries that a DataFrame omits.

    Returns
    -------
    csr_array, shape (S * A, S)
        The rows, in the order of (S, A, S).

    Raises
    ------
    ProblemError
        If the labels or the shapes do not match.
    """
    check_size_limit(f"entries in {name}", len(blocks) * states.size**2, MAX_ENTRIES)
    aligned_blocks = []
    for index, block in enumerate(blocks):
        if is_data_frame(block):
            block = align_matrix(
                f"{name}[{index}]",
                block,
                (states, states),
                optional_rows=True,
                optional_columns=True,
                fill_value=fill_value,
            )
        aligned_blocks.append(block)
    rows, shape = stack_rows(name, aligned_blocks)
    return order_by_state(rows, shape, 0)
