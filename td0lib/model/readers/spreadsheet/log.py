"""A CSV file with one row per logged transition."""

import re
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np
lazy import pandas as pd

from td0lib.array_types import BoolArray
from td0lib.errors import ProblemError
from td0lib.model.labels import format_labels
from td0lib.model.limits import MAX_FEATURES, MAX_LOG_ENTRIES, MAX_TRANSITIONS, check_size_limit
from td0lib.model.readers.log_states import MISSING_NEXT_STATE_REMEDY, find_first_occurrences
from td0lib.model.readers.spreadsheet.cells import MISSING_VALUES, parse_labels
from td0lib.model.readers.spreadsheet.layout import Layout
from td0lib.model.readers.spreadsheet.table import Table, TextArray, read_table

FEATURE_KEY = re.compile(r"phi(?![a-z]).*")
_STATE_COMPONENT_KEY = re.compile(r"state[_\d].*")

# Columns that would change the problem, so that ignoring them could give a wrong result.
_TERMINATION_KEYS = ("done", "dones", "is_done", "end", "ended", "terminal", "is_terminal")
_WEIGHT_KEYS = ("count", "counts", "frequency", "p", "prob", "probability", "weight", "weights")
_MIN_MISSPELLING_SIMILARITY = 0.75  # "termination" has 0.76, and "truncated" 0.74


class _Columns(NamedTuple):
    """The indices of the columns of a log. The lists are empty where the file lacks them."""

    reward: int
    labels: list[int]
    features: list[int]
    next_features: list[int]
    terminated: int | None
    gamma: int | None


def is_log(layout: Layout) -> bool:
    """Return whether a header is that of a log, and not of a transition matrix.

    Parameters
    ----------
    layout : Layout
        The header.
    """
    return any(key.startswith(("next_state", "next_phi")) for key in layout.keys)


def read_log_fields(layout: Layout) -> tuple[dict[str, object], tuple[str, ...]]:
    """Read the arguments of `Problem.from_transitions`.

    Parameters
    ----------
    layout : Layout
        The header.

    Returns
    -------
    fields : dict
        The arguments that the file gives.
    notes : tuple of str
        What was assumed.

    Raises
    ------
    ProblemError
        If a column or a cell is missing, malformed or ambiguous.
    """
    columns = _find_columns(layout)
    number_columns = [columns.reward, *columns.features, *columns.next_features]
    text_columns = list(columns.labels)
    if columns.gamma is not None:
        number_columns.append(columns.gamma)
    if columns.terminated is not None:
        text_columns.append(columns.terminated)
    notes = layout.describe_unused_columns(
        _find_unused_columns(layout, {*number_columns, *text_columns})
    )
    check_size_limit("features", len(columns.features), MAX_FEATURES)
    max_row_count = min(MAX_TRANSITIONS, MAX_LOG_ENTRIES // max(1, len(columns.features)))
    table = read_table(layout, number_columns, text_columns, max_row_count)

    is_terminated = table.parse_flags(columns.terminated)
    fields: dict[str, object] = {
        "reward": table.get_numbers([columns.reward], required_mask=True)[:, 0],
        "terminated": is_terminated,
        "gamma": table.parse_constant(columns.gamma),
    }
    if columns.labels:
        state, next_state = _read_labels(table, columns.labels, is_terminated)
        fields |= {"state": state, "next_state": next_state}
        if columns.features:
            fields["Phi"] = _read_features_by_label(table, columns.features, state)
    else:
        fields["state"] = read_feature_frame(table, columns.features, required_mask=True)
        fields["next_state"] = table.get_numbers(columns.next_features, ~is_terminated)
    return {key: value for key, value in fields.items() if value is not None}, notes


def _find_columns(layout: Layout) -> _Columns:
    """Assign the columns their roles. Features of both states take precedence over labels."""
    reward = _require_column(layout, "reward")
    prefix = FEATURE_KEY
    if "state" not in layout.keys and not any(map(FEATURE_KEY.fullmatch, layout.keys)):
        prefix = _STATE_COMPONENT_KEY
    feature_keys = [key for key in layout.keys if prefix.fullmatch(key)]
    next_keys = [key for key in layout.keys if prefix.fullmatch(key.removeprefix("next_"))]
    next_keys = [key for key in next_keys if key.startswith("next_")]
    labels = []
    next_features = []
    if next_keys:
        for key in next_keys:
            _require_column(layout, key.removeprefix("next_"))
        next_features = [_require_column(layout, f"next_{key}") for key in feature_keys]
    else:
        labels = [_require_column(layout, "state"), _require_column(layout, "next_state")]
    return _Columns(
        reward=reward,
        labels=labels,
        features=[_require_column(layout, key) for key in feature_keys],
        next_features=next_features,
        terminated=layout.find_column("terminated"),
        gamma=layout.find_column("gamma"),
    )


def _require_column(layout: Layout, key: str) -> int:
    """Return the index of a column that the log needs."""
    column = layout.find_column(key)
    if column is None:
        raise ProblemError(
            f"The log needs a column {key}, but line {layout.header_line} has only "
            f"{format_labels(layout.headings)}. Add or rename one."
        )
    return column


def _find_unused_columns(layout: Layout, used_columns: set[int]) -> list[int]:
    """Return the other columns that have a heading, after refusing those that may matter."""
    unused_columns = []
    for column, key in enumerate(layout.keys):
        if column in used_columns or not key:
            continue
        heading = layout.headings[column]
        unused_columns.append(column)
        is_misspelled = get_close_matches(key, ["terminated"], cutoff=_MIN_MISSPELLING_SIMILARITY)
        if "terminated" not in layout.keys and (key in _TERMINATION_KEYS or is_misspelled):
            raise ProblemError(
                f"Line {layout.header_line} has the column {heading!r}, but none named terminated. "
                "Rename it terminated if it marks the transitions after which the return is 0, or "
                "truncated if it marks a time limit. If it marks both, split it into those two."
            )
        if key in _WEIGHT_KEYS:
            raise ProblemError(
                f"Line {layout.header_line} has the column {heading!r}, but each row of a log is "
                "drawn equally often. Repeat the rows, or give a transition matrix. To ignore the "
                "column, rename or remove it."
            )
    return unused_columns


def _read_labels(
    table: Table, columns: list[int], is_terminated: BoolArray
) -> tuple[TextArray, TextArray]:
    """Return the states and the next states, which are None where an episode ends without one."""
    state, next_state = (table.texts[column] for column in columns)
    if np.any(state == ""):
        row = int(np.argmax(state == ""))
        raise table.make_cell_error(row, columns[0], "", "every transition needs a state")
    visited_texts = pd.unique(state).tolist()
    # "NA" is a label if some transition starts there.
    missing_texts = set(MISSING_VALUES) - set(visited_texts)
    is_missing = pd.Series(next_state, dtype=object).isin(missing_texts).to_numpy()
    if np.any(is_missing & ~is_terminated):
        row = int(np.argmax(is_missing & ~is_terminated))
        remedy = f"a transition needs a next state. {MISSING_NEXT_STATE_REMEDY.removesuffix('.')}"
        raise table.make_cell_error(row, columns[1], next_state[row], remedy)

    labels = parse_labels(visited_texts + pd.unique(next_state[~is_terminated]).tolist())
    # A terminal label such as "end" does not turn the numbers of the other states into text.
    terminal_labels = parse_labels(pd.unique(next_state[is_terminated & ~is_missing]).tolist())
    if all(isinstance(label, int) for label in labels.values()):
        labels = terminal_labels | labels
    else:
        labels = {text: text for text in terminal_labels} | labels
    look_up = np.frompyfunc(labels.get, 1, 1)
    return np.asarray(look_up(state)), np.asarray(look_up(next_state))


def read_feature_frame(
    table: Table, columns: list[int], required_mask: BoolArray | bool
) -> pd.DataFrame:
    """Return columns of features under their headings, without a copy.

    Parameters
    ----------
    table : Table
        The rows.
    columns, required_mask
        As in `Table.get_numbers`.
    """
    headings = [table.layout.headings[column] for column in columns]
    return pd.DataFrame(table.get_numbers(columns, required_mask), columns=headings, copy=False)


def _read_features_by_label(table: Table, columns: list[int], state: TextArray) -> pd.DataFrame:
    """Return one row of features per state, from rows that each give those of their state."""
    features = read_feature_frame(table, columns, required_mask=True)
    codes, labels = pd.factorize(state)
    first_rows = find_first_occurrences(codes)
    for index, column in enumerate(columns):
        entries = features.iloc[:, index].to_numpy()
        expected_entries = entries[first_rows[codes]]
        if np.any(entries != expected_entries):
            row = int(np.argmax(entries != expected_entries))
            remedy = (
                f"line {table.lines[first_rows[codes[row]]]} has {expected_entries[row]} for the "
                "same state. Make them equal, or add the next_phi columns"
            )
            raise table.make_cell_error(row, column, str(entries[row]), remedy)
    return features.iloc[first_rows].set_axis(pd.Index(labels, dtype=object))
