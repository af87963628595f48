"""The layouts of an MDP's arrays, each converted to one row per state-action pair.

pymdptoolbox stores P as (A, S, S), QuantEcon as (S, A, S) or by pairs, and MATLAB's MDP Toolbox
as (S, S, A) or as a cell array. In pandas it is one DataFrame per action, or one whose rows are
indexed by state and action.
"""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
lazy import pandas as pd

from td0lib.array_types import IntArray, Matrix
from td0lib.errors import ProblemError
from td0lib.model.alignment import align_matrix, align_vector
from td0lib.model.axis import Axis, build_state_axis
from td0lib.model.labels import (
    check_unique_labels,
    extract_labels,
    is_data_frame,
    is_series,
    sort_if_numeric,
)
from td0lib.model.limits import MAX_ENTRIES
from td0lib.model.readers.mdp_arrays import (
    AXIS_REMEDY,
    align_blocks,
    has_labels,
    infer_action_axis,
    is_cell_array,
    list_blocks,
    order_by_state,
    stack_rows,
)
from td0lib.model.validation import (
    parse_indices,
    parse_vector,
)

ACTION_LEVEL_NAMES = ("a", "action")  # of the level of a pandas index that holds the actions


@dataclass(frozen=True)
class PairLayout:
    """Transition probabilities with one row per state-action pair.

    Parameters
    ----------
    P : ndarray or csr_array, shape (L, S)
        The probabilities, not yet validated.
    state, action : ndarray of int, shape (L,)
        The pair of each row.
    states, actions : Axis
        The states and the actions.
    action_axis : int or None
        The axis of the actions in arrays of three axes. None if it is not known.
    pairs : Axis or None
        The rows, if P was given by pairs.
    level_names : tuple
        The names of the levels of P's index, if it is indexed by state and action.
    """

    P: Matrix
    state: IntArray
    action: IntArray
    states: Axis
    actions: Axis
    action_axis: int | None = None
    pairs: Axis | None = None
    level_names: tuple[Hashable, ...] = ()


def read_transitions(
    P: object, *, action_axis: object, s_indices: object, a_indices: object
) -> PairLayout:
    """Convert P from any layout.

    Parameters
    ----------
    P, action_axis, s_indices, a_indices : object
        The arguments of `Problem.from_mdp`.

    Returns
    -------
    PairLayout
        The rows of P.

    Raises
    ------
    ProblemError
        If the layout is malformed, or ambiguous without `action_axis`.
    """
    if s_indices is not None or a_indices is not None:
        return _read_indexed_pairs(P, s_indices, a_indices)
    axis = _parse_action_axis(action_axis)
    if is_data_frame(P) and P.index.nlevels == 2:
        return _read_labelled_pairs(P, axis)
    blocks = list_blocks(P)
    if any(map(has_labels, blocks)):
        return _read_labelled_blocks(blocks, axis)

    rows, shape = stack_rows("P", P)
    if is_cell_array(P) and axis != 1:
        stored_axis = infer_action_axis(shape, 0)
    else:
        axis = infer_action_axis(shape, axis)
        stored_axis = axis
    A = shape[stored_axis]
    S = shape[0] if stored_axis else shape[1]
    state, action = np.divmod(np.arange(S * A), A)
    return PairLayout(
        P=order_by_state(rows, shape, stored_axis),
        state=state,
        action=action,
        states=Axis("state", S),
        actions=Axis("action", A),
        action_axis=axis,
    )


def _parse_action_axis(action_axis: object) -> int | None:
    """Return 0, 1, 2 or None. As in NumPy, -1 is the last axis."""
    if action_axis is None:
        return None
    axis = parse_vector("action_axis", action_axis, 1, "MDP")
    if axis[0] == -1:
        return 2
    if axis[0] not in (0, 1, 2):
        raise ProblemError(f"action_axis is {axis[0]:.12g}: {AXIS_REMEDY}")
    return int(axis[0])


def _read_indexed_pairs(P: object, s_indices: object, a_indices: object) -> PairLayout:
    """Read QuantEcon's layout by pairs."""
    rows, shape = stack_rows("P", P)
    if len(shape) != 2 or s_indices is None or a_indices is None:
        raise ProblemError("s_indices and a_indices go together, with a P of shape (pairs, S).")
    L, S = shape
    pairs = Axis("row", L)
    states = Axis("state", S)
    if is_data_frame(P):
        check_unique_labels("P", extract_labels(P.columns))
        states = Axis("state", S, extract_labels(P.columns))
        if P.index.is_unique:
            pairs = Axis("row", L, extract_labels(P.index))
    state = _parse_pair_members("s_indices", s_indices, pairs, states)
    action = _parse_pair_members("a_indices", a_indices, pairs, Axis("action", MAX_ENTRIES))
    if len(np.unique(state * MAX_ENTRIES + action)) < L:
        raise ProblemError("s_indices and a_indices list one pair of a state and an action twice.")
    actions = Axis("action", int(action.max()) + 1)
    return PairLayout(rows, state, action, states, actions, pairs=pairs)


def _parse_pair_members(name: str, value: object, pairs: Axis, axis: Axis) -> IntArray:
    """Convert `s_indices` or `a_indices` to one index on `axis` per row of P."""
    if not axis.has_labels:
        entries = parse_vector(name, align_vector(name, value, pairs), pairs.size, "row of P")
        return parse_indices(name, entries, axis.size, f"{axis.kind}s")
    members = axis.parse_members(name, np.asarray(value, dtype=object).ravel().tolist())
    if is_series(value):
        members = members[np.argsort(pairs.match_labels(name, extract_labels(value.index)))]
    return parse_vector(name, members, pairs.size, "row of P").astype(np.int64)


def _read_labelled_blocks(blocks: list[object], action_axis: int | None) -> PairLayout:
    """Read one DataFrame per action. The states are in the order of the first one's rows."""
    frames = [block for block in blocks if is_data_frame(block)]
    if action_axis not in (None, 0) or len(frames) < len(blocks):
        raise ProblemError(
            "A list of labelled matrices must hold one DataFrame per action, with action_axis=0. "
            "Pass `.to_numpy()` of each to match by position."
        )
    row_labels = _collect_labels([frame.index for frame in frames if has_labels(frame)])
    column_labels = _collect_labels([frame.columns for frame in frames if has_labels(frame)])
    if len(row_labels) > len(frames[0]):  # the first action lacks states, so it gives no order
        row_labels = sort_if_numeric(row_labels)
    states = build_state_axis(row_labels, column_labels)
    S = states.size
    A = len(frames)
    state, action = np.divmod(np.arange(S * A), A)
    rows = align_blocks("P", blocks, states, fill_value=0)
    return PairLayout(rows, state, action, states, Axis("action", A), action_axis=0)


def _collect_labels(indexes: list[pd.Index]) -> list[Hashable]:
    """Return the distinct labels of pandas indexes, in the order of their first appearance."""
    return list(dict.fromkeys([*extract_labels(index) for index in indexes]))


def _read_labelled_pairs(P: pd.DataFrame, action_axis: int | None) -> PairLayout:
    """Read a DataFrame whose rows are indexed by state and action, in either order."""
    column_labels = extract_labels(P.columns)
    action_level = _infer_action_level(P, action_axis)
    state_index = P.index.get_level_values(1 - action_level)
    action_index = P.index.get_level_values(action_level)
    states = build_state_axis(_collect_labels([state_index]), column_labels)
    action_labels = sort_if_numeric(_collect_labels([action_index]))
    actions = Axis("action", len(action_labels), action_labels)
    pairs = Axis("row", len(P), extract_labels(P.index))
    return PairLayout(
        P=align_matrix("P", P, (pairs, states), optional_columns=True),
        state=states.parse_members("P", extract_labels(state_index)),
        action=actions.parse_members("P", extract_labels(action_index)),
        states=states,
        actions=actions,
        pairs=pairs,
        level_names=tuple(P.index.names),
    )


def _infer_action_level(P: pd.DataFrame, action_axis: int | None) -> int:
    """Return the level of the row index that holds the actions."""
    if action_axis in (0, 1):
        return action_axis
    columns = Axis("state", P.shape[1], extract_labels(P.columns))
    candidates = []
    for level in (0, 1):
        if str(P.index.names[level]).lower() in ACTION_LEVEL_NAMES:
            return level
        if all(columns.find_index(label) is None for label in P.index.unique(level)):
            candidates.append(level)
    if len(candidates) != 1:
        raise ProblemError(
            "The labels of P do not show which level of its index holds the actions: give "
            "action_axis=1 for (state, action), or 0 for (action, state)."
        )
    return candidates[0]
