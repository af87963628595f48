"""The transition table of a Markov chain that is given as matrices."""

from collections.abc import Hashable

import numpy as np
lazy import pandas as pd

from td0lib.array_types import BoolArray, Matrix
from td0lib.errors import ProblemError
from td0lib.model.alignment import align_matrix, align_vector
from td0lib.model.axis import Axis, build_state_axis
from td0lib.model.labels import check_unique_labels, extract_labels, is_data_frame, is_default_index
from td0lib.model.markov import TransitionTable, merge_transitions
from td0lib.model.probabilities import normalize_probability_rows
from td0lib.model.readers.options import parse_state_names, parse_terminal_mask
from td0lib.model.readers.rewards import RewardRows, read_rewards
from td0lib.model.validation import convert_matrix, to_dense


def read_chain(
    P: object, R: object, terminal: object, names: object
) -> tuple[TransitionTable, Axis]:
    """Build the table of a chain.

    Parameters
    ----------
    P, R, terminal : object
        The arguments of `Problem.from_chain`.
    names : object
        Its argument `states`.

    Returns
    -------
    table : TransitionTable
        The outcomes.
    states : Axis
        The states, with the labels of `P`.

    Raises
    ------
    ProblemError
        If an argument is malformed.
    """
    P_rows: Matrix
    if is_data_frame(P):
        if names is not None:
            raise ProblemError("P is a DataFrame, whose labels name the states. Omit `states`.")
        row_labels = extract_labels(P.index)
        check_unique_labels("P", row_labels)
        states = build_state_axis(row_labels, extract_labels(P.columns))
        terminal_mask = parse_terminal_mask(terminal, states)
        _check_missing_rows(row_labels, terminal_mask, states)
        P_rows = align_matrix("P", P, (states, states), optional_rows=True, optional_columns=True)
    else:
        P_rows = convert_matrix("P", P)
        _check_square(P_rows.shape)
        states = parse_state_names(names, Axis("state", P_rows.shape[0]))
        terminal_mask = parse_terminal_mask(terminal, states)

    transitions = normalize_probability_rows(
        "P",
        P_rows,
        ~terminal_mask,
        lambda row: f"Row {states.get_label(row)!r}",
        empty_row_remedy="If the episode ends in that state, name it in `terminal`.",
    ).tocoo()
    rewards = RewardRows(
        R=_convert_rewards(R, terminal_mask, states),
        state=np.arange(states.size),
        action=np.zeros(states.size, dtype=np.int64),
    )
    reward = read_rewards(rewards, transitions, terminal_mask, states)
    table = merge_transitions(
        terminal_mask, transitions.row, transitions.col, reward, transitions.data
    )
    return table, states


def _check_missing_rows(row_labels: list[Hashable], terminal_mask: BoolArray, states: Axis) -> None:
    """Require that a state which is only a column of a labelled P is terminal."""
    has_no_row = np.ones(states.size, dtype=bool)
    has_no_row[states.match_labels("P", row_labels, optional_mask=True)] = False
    is_unmatched = has_no_row & ~terminal_mask
    if is_unmatched.any():
        raise ProblemError(
            f"P has the columns {states.format_mask(is_unmatched)}, but no such rows among "
            f"{states.format_mask(~has_no_row)}. If episodes end there, name them in `terminal`. "
            "Otherwise correct the labels, or pass `.to_numpy()` to match by position."
        )


def _check_square(shape: tuple[int, ...]) -> None:
    """Refuse a P of any shape but (S, S)."""
    if len(shape) == 2 and shape[0] == shape[1] > 0:
        return
    message = f"P must be a square matrix, (S, S), not shape {shape}."
    if len(shape) == 3:
        message += " An MDP needs a `policy`: in Python, use Problem.from_mdp."
    raise ProblemError(message)


def _holds_states(index: pd.Index, states: Axis) -> bool:
    """Return whether an axis of a DataFrame lists states, and does not just name a vector."""
    if len(index) != 1:
        return True
    return not is_default_index(index) and states.find_index(index[0]) is not None


def _convert_rewards(R: object, terminal_mask: BoolArray, states: Axis) -> Matrix:
    """Return R with shape (S,) or (S, S), in the order of the states."""
    S = states.size
    if is_data_frame(R) and all(_holds_states(index, states) for index in R.axes):
        return align_matrix(
            "R",
            R,
            (states, states),
            optional_rows=terminal_mask,
            optional_columns=True,
            fill_value=np.nan,
        )
    array = convert_matrix("R", align_vector("R", R, states, optional_mask=terminal_mask))
    if array.shape == (S, S):
        return array
    if array.shape in [(S,), (S, 1), (1, S)]:
        return to_dense(array).ravel()
    raise ProblemError(f"R must have shape ({S},) or ({S}, {S}) to match P, not {array.shape}.")
