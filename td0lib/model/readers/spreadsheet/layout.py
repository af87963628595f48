"""The header of a CSV file, and its delimiter."""

import csv
import re
import reprlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from td0lib.errors import ProblemError
from td0lib.model.labels import format_labels
from td0lib.model.readers.spreadsheet.cells import normalize_text

ENCODING = "utf-8-sig"  # UTF-8, with or without a byte-order mark
DELIMITERS = ",;\t|"
MAX_HEADER_LINE = 50  # leaves room for a title and notes above the header
MAX_HEADER_LENGTH = 1_000_000  # characters, enough for the widest table within the limits
MAX_CELL_LENGTH = 100_000  # characters, below the limit of the csv module

_UNIT = re.compile(r"\s+[(\[][^\d()\[\]]*[)\]]$")
_WORD_SEPARATOR = re.compile(r"[\W_]+")
_SYNONYMS = frozendict(
    {
        "rewards": "reward",
        "states": "state",
        "next_states": "next_state",
        "nextstate": "next_state",
        "state_next": "next_state",
        "discount": "gamma",
    }
)


def normalize_heading(heading: str) -> str:
    """Return the key of a heading: "Next State" is next_state, and "Reward (USD)" is reward.

    Parameters
    ----------
    heading : str
        The heading as written.
    """
    key = _WORD_SEPARATOR.sub("_", _UNIT.sub("", heading).lower()).strip("_")
    return _SYNONYMS.get(key, key)


@dataclass(frozen=True)
class Layout:
    """Where the table of a file is.

    Parameters
    ----------
    path : Path
        The file.
    delimiter : str
        The character between cells.
    header_line : int
        The row of the header, counted from 1 as in a spreadsheet.
    headings : tuple of str
        The cells of the header, without padding.
    """

    path: Path
    delimiter: str
    header_line: int
    headings: tuple[str, ...]

    @cached_property
    def keys(self) -> tuple[str, ...]:
        """The normalized headings."""
        return tuple(map(normalize_heading, self.headings))

    def find_column(self, key: str) -> int | None:
        """Return the index of the column with a key, or None if there is none.

        Parameters
        ----------
        key : str
            A normalized heading.

        Raises
        ------
        ProblemError
            If several columns have it.
        """
        if self.keys.count(key) > 1:
            raise ProblemError(f"Line {self.header_line} has the column {key} twice. Remove one.")
        return self.keys.index(key) if key in self.keys else None

    def describe_unused_columns(self, columns: list[int]) -> tuple[str, ...]:
        """Return a note that lists some columns, unless there are none.

        Parameters
        ----------
        columns : list of int
            Their indices.
        """
        if not columns:
            return ()
        headings = [self.headings[column] for column in columns]
        return (f"The columns {format_labels(headings)} are not used.",)

    def make_cell_error(self, line: int, column: int, text: str, remedy: str) -> ProblemError:
        """Return the error for one cell.

        Parameters
        ----------
        line, column : int
            Its row, counted from 1, and the index of its column.
        text : str
            Its content.
        remedy : str
            What to change.
        """
        content = reprlib.repr(text) if text else "no value"
        heading = reprlib.repr(self.headings[column])
        return ProblemError(f"Line {line} has {content} in the column {heading}: {remedy}.")


def find_layout(path: Path) -> Layout:
    """Find the header: of the first rows with a cell "reward", the one with the most cells.

    Parameters
    ----------
    path : Path
        The file.

    Returns
    -------
    Layout
        The header, under the delimiter that reveals it.

    Raises
    ------
    ProblemError
        If there is no such row.
    """
    with path.open(encoding=ENCODING) as file:
        lines = [file.readline(MAX_HEADER_LENGTH) for _ in range(MAX_HEADER_LINE)]
    candidates = []
    for delimiter in DELIMITERS:
        # A line without the delimiter is one cell, which may be too long for the csv module.
        split_lines = (line if delimiter in line else line[:MAX_CELL_LENGTH] for line in lines)
        rows = csv.reader(split_lines, delimiter=delimiter, skipinitialspace=True)
        for line, cells in enumerate(rows, start=1):
            headings = tuple(map(normalize_text, cells))
            layout = Layout(path, delimiter, line, headings)
            if len(cells) > 1 and "reward" in layout.keys:
                candidates.append(layout)
    if not candidates:
        first_line = next((line.strip() for line in lines if line.strip()), "")
        raise ProblemError(
            f"No header with a column named reward was found; the file starts with "
            f"{first_line[:60]!r}. A log has the columns state, reward and next_state. A "
            "transition matrix has a column of state names, one column per next state, and reward."
        )
    return max(candidates, key=lambda layout: sum(map(bool, layout.headings)))
