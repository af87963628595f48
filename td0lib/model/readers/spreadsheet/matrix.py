"""A CSV file with one row per state: its name, its transition probabilities and its reward."""

import math
from collections import Counter
from collections.abc import Hashable
from contextlib import suppress
from functools import partial

import numpy as np

from td0lib.errors import ProblemError
from td0lib.model.labels import format_labels
from td0lib.model.limits import MAX_ENTRIES, MAX_FEATURES, check_size_limit
from td0lib.model.readers.spreadsheet.cells import (
    MISSING_VALUES,
    parse_flag,
    parse_labels,
    parse_number,
)
from td0lib.model.readers.spreadsheet.layout import Layout
from td0lib.model.readers.spreadsheet.log import FEATURE_KEY, read_feature_frame
from td0lib.model.readers.spreadsheet.table import Table, read_table

MAX_MATRIX_STATES = math.isqrt(MAX_ENTRIES)
_OPTION_KEYS = ("reward", "terminal", "start", "weights", "gamma")
_FORMAT = (
    "A transition matrix has a column of state names, one column per next state, and the columns "
    "reward and optionally terminal, start, weights, gamma and phi_1, phi_2 and so on. A log has "
    "the columns state, reward and next_state."
)


def read_matrix_fields(layout: Layout) -> tuple[dict[str, object], tuple[str, ...]]:
    """Read the arguments of `Problem.from_chain`.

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
    check_size_limit("columns", len(layout.headings), MAX_MATRIX_STATES + MAX_FEATURES)
    name_table, name_column, names = _read_state_names(layout)
    state_columns, option_columns, other_columns = _assign_columns(layout, name_column, names)
    if not state_columns:
        raise ProblemError(
            f"Line {layout.header_line} has no column next_state, and no column that is named "
            f"after a row. {_FORMAT}"
        )
    _check_unique_names(name_table, name_column, names)
    feature_columns = [
        column for key, column in option_columns.items() if FEATURE_KEY.fullmatch(key)
    ]
    terminal_column = option_columns.pop("terminal", None)
    vector_columns = [column for key, column in option_columns.items() if key in _OPTION_KEYS]
    number_columns = [*state_columns.values(), *feature_columns, *vector_columns]
    text_columns = list(other_columns)
    if terminal_column is not None:
        text_columns.append(terminal_column)
    table = read_table(layout, number_columns, text_columns, MAX_MATRIX_STATES)
    _check_comment_columns(table, other_columns, names)
    if "reward" not in option_columns:
        raise ProblemError(f"Line {layout.header_line} lacks some columns. {_FORMAT}")

    is_terminal = table.parse_flags(terminal_column)
    P = np.zeros((len(names), len(names)))
    probabilities = table.get_numbers(list(state_columns.values()), required_mask=False)
    P[:, list(state_columns)] = np.where(np.isnan(probabilities), 0, probabilities)
    fields: dict[str, object] = {
        "P": P,
        "R": table.get_numbers([option_columns["reward"]], ~is_terminal)[:, 0],
        "states": names,
        "terminal": is_terminal,
        "gamma": table.parse_constant(option_columns.get("gamma")),
    }
    for key in option_columns.keys() & {"start", "weights"}:
        entries = table.get_numbers([option_columns[key]], required_mask=False)[:, 0]
        fields[key] = np.where(np.isnan(entries), 0, entries)
    if feature_columns:
        fields["Phi"] = read_feature_frame(table, feature_columns, ~is_terminal).set_axis(names)
    notes = layout.describe_unused_columns(other_columns)
    return {key: value for key, value in fields.items() if value is not None}, notes


def _read_state_names(layout: Layout) -> tuple[Table, int, list[Hashable]]:
    """Return the table, index and labels of the column state, or of the first non-empty one."""
    if "state" in layout.keys:
        candidates = [layout.keys.index("state")]
    else:
        first_heading = next(index for index, heading in enumerate(layout.headings) if heading)
        candidates = list(range(first_heading + 1))
    try:
        table = read_table(layout, [], candidates, MAX_MATRIX_STATES)
    except ProblemError as error:
        raise ProblemError(
            f"Line {layout.header_line} has no column next_state, so the file is read as a "
            f"transition matrix. {error} {_FORMAT}"
        ) from None
    column = next((index for index in candidates if any(table.texts[index])), candidates[-1])
    texts = table.texts[column].tolist()
    labels = parse_labels(texts)
    return table, column, [labels[text] for text in texts]


def _check_unique_names(table: Table, column: int, names: list[Hashable]) -> None:
    """Refuse a row whose name is empty or repeats an earlier one."""
    earlier_names: set[Hashable] = set()
    for row, name in enumerate(names):
        if name == "" or name in earlier_names:
            remedy = f"each row needs a name of its own. {_FORMAT.removesuffix('.')}"
            raise table.make_cell_error(row, column, table.texts[column][row], remedy)
        earlier_names.add(name)


def _assign_columns(
    layout: Layout, name_column: int, names: list[Hashable]
) -> tuple[dict[int, int], dict[str, int], list[int]]:
    """Return the columns of the next states by row, those of the options by key, and the others.

    A heading that is exactly the name of a state is that state, even if it is "start".
    """
    row_by_text = {str(name): row for row, name in enumerate(names)}
    folded_counts = Counter(map(str.casefold, row_by_text))
    row_by_folded_text = {
        text.casefold(): row
        for text, row in row_by_text.items()
        if folded_counts[text.casefold()] == 1
    }
    state_columns: dict[int, int] = {}
    option_columns: dict[str, int] = {}
    other_columns = []
    for column, heading in enumerate(layout.headings):
        if column == name_column or not heading:
            continue
        key = layout.keys[column]
        row = row_by_text.get(heading, row_by_text.get(str(parse_labels([heading])[heading])))
        is_option = key in _OPTION_KEYS or FEATURE_KEY.fullmatch(key)
        if row is None and not (is_option and key not in option_columns):
            row = row_by_folded_text.get(heading.casefold())
        if row is not None and row not in state_columns:
            state_columns[row] = column
        elif is_option and key not in option_columns:
            option_columns[key] = column
        else:
            other_columns.append(column)
    return state_columns, option_columns, other_columns


def _check_comment_columns(table: Table, columns: list[int], names: list[Hashable]) -> None:
    """Refuse an unknown column that holds numbers or flags, which may be a misspelled one."""
    for column in columns:
        if any(map(_is_number_or_flag, table.texts[column])):
            raise ProblemError(
                f"Line {table.layout.header_line} has the column "
                f"{table.layout.headings[column]!r:.40}, which is repeated or not among the rows "
                f"{format_labels(names)}. If episodes end in that state, add its row, with true "
                f"in the column terminal. {_FORMAT}"
            )


def _is_number_or_flag(text: str) -> bool:
    """Return whether a cell holds a number, with either decimal mark, or a flag."""
    for parse in (
        parse_flag,
        partial(parse_number, decimal_mark="."),
        partial(parse_number, decimal_mark=","),
    ):
        with suppress(ValueError):
            parse(text)
            return text not in MISSING_VALUES
    return False
