"""The layouts of an MDP's rewards, each converted to one row per state-action pair."""

import numpy as np
lazy import pandas as pd

from td0lib.array_types import BoolArray, Matrix
from td0lib.errors import ProblemError
from td0lib.model.alignment import align_matrix, align_vector
from td0lib.model.labels import is_data_frame, is_default_index, is_series
from td0lib.model.readers.mdp_arrays import (
    align_blocks,
    has_labels,
    infer_action_axis,
    is_cell_array,
    list_blocks,
    order_by_state,
    stack_rows,
)
from td0lib.model.readers.mdp_layouts import ACTION_LEVEL_NAMES, PairLayout
from td0lib.model.validation import (
    convert_array,
    to_dense,
)


def read_pair_rewards(R: object, layout: PairLayout, terminal_mask: BoolArray) -> Matrix:
    """Convert R from any layout.

    Parameters
    ----------
    R : object
        The argument of `Problem.from_mdp`.
    layout : PairLayout
        The rows of P.
    terminal_mask : ndarray of bool, shape (S,)
        The states that labelled input may omit.

    Returns
    -------
    ndarray or csr_array, shape (L,) or (L, S)
        The reward of each row of P, or of each of its entries. It need not be finite.

    Raises
    ------
    ProblemError
        If the shape or the labels do not match P.
    """
    if is_series(R) or is_data_frame(R):
        return _read_labelled_rewards(R, layout, terminal_mask)
    S = layout.states.size
    A = layout.actions.size
    L = len(layout.state)
    is_by_pairs = layout.pairs is not None
    blocks = list_blocks(R)
    is_action_first = is_cell_array(R) or any(map(has_labels, blocks))
    if any(map(has_labels, blocks)) and len(blocks) == A and not is_by_pairs:
        return align_blocks("R", blocks, layout.states, fill_value=np.nan)

    rows, shape = stack_rows("R", R)
    if is_by_pairs and shape == (L, S):
        _check_unambiguous_rewards(layout)
        return rows
    if shape == (S, A):
        return to_dense(rows)[layout.state, layout.action]
    if is_by_pairs and shape in [(L,), (L, 1), (1, L)]:
        return to_dense(rows).ravel()
    if shape in [(S,), (S, 1), (1, S)]:
        return to_dense(rows).ravel()[layout.state]
    if not is_by_pairs and sorted(shape) == sorted((A, S, S)):
        axis = infer_action_axis(shape, 0 if is_action_first else layout.action_axis, "R")
        return order_by_state(rows, shape, axis)
    raise ProblemError(f"R must have shape (S, A) = ({S}, {A}), ({S},) or that of P, not {shape}.")


def _check_unambiguous_rewards(layout: PairLayout) -> None:
    """Refuse a reward matrix that has both the shape (S, A) and the shape of P."""
    if len(layout.state) == layout.states.size == layout.actions.size > 1:
        raise ProblemError(
            "With as many pairs and actions as states, R could be (S, A) or shaped like P. Give "
            "one reward per row of P."
        )


def _read_labelled_rewards(
    R: pd.Series | pd.DataFrame, layout: PairLayout, terminal_mask: BoolArray
) -> Matrix:
    """Align rewards that are labelled by pair, by state, or by state and action."""
    if is_data_frame(R) and R.shape[1] == 1:
        R = R.iloc[:, 0]
    has_pair_index = R.index.nlevels == 2 and layout.states.find_index(R.index[0]) is None
    if layout.pairs is not None and (has_pair_index or _has_pair_rows(R, layout)):
        optional_mask = terminal_mask[layout.state]
        if has_pair_index and _has_swapped_levels(R, layout):
            R = R.swaplevel()
        if is_series(R):
            aligned = align_vector("R", R, layout.pairs, optional_mask=optional_mask)
            return convert_array("R", aligned)
        return align_matrix(
            "R",
            R,
            (layout.pairs, layout.states),
            optional_rows=optional_mask,
            optional_columns=True,
            fill_value=np.nan,
        )
    if is_series(R) and has_pair_index:
        is_action_first = str(R.index.names[0]).lower() in ACTION_LEVEL_NAMES
        R = R.unstack(0 if is_action_first else 1, sort=False)
    if is_series(R):
        aligned = align_vector("R", R, layout.states, optional_mask=terminal_mask)
        return convert_array("R", aligned)[layout.state]
    by_action = align_matrix("R", R, (layout.states, layout.actions), optional_rows=terminal_mask)
    return by_action[layout.state, layout.action]


def _has_pair_rows(R: pd.Series | pd.DataFrame, layout: PairLayout) -> bool:
    """Return whether `R` has one row per row of P, and not one per state."""
    if len(R) != len(layout.state) or R.shape[1:] not in [(), (layout.states.size,)]:
        return False
    if R.ndim == 2:
        _check_unambiguous_rewards(layout)
    has_state_labels = all(layout.states.find_index(label) is not None for label in R.index)
    return is_default_index(R.index) or not (layout.states.has_labels and has_state_labels)


def _has_swapped_levels(R: pd.Series | pd.DataFrame, layout: PairLayout) -> bool:
    """Return whether the names of the two index levels are those of P in the other order."""
    names = tuple(R.index.names)
    return names != layout.level_names and names[::-1] == layout.level_names
