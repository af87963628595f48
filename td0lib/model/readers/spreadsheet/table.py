"""The columns of a CSV file. pandas reads it in chunks, into arrays of the final size."""

import csv
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd

from td0lib.array_types import BoolArray, FloatArray, IntArray
from td0lib.errors import ProblemError
from td0lib.model.readers.spreadsheet.cells import (
    MISSING_VALUES,
    DecimalMark,
    infer_decimal_mark,
    normalize_text,
    parse_flag,
    parse_number,
)
from td0lib.model.readers.spreadsheet.layout import ENCODING, Layout
from td0lib.model.validation import REAL_DTYPE_KINDS

type TextArray = NDArray[np.object_]

CHUNK_CELLS = 2_000_000  # keeps the parser's buffers near 100 MB


@dataclass(frozen=True)
class Table:
    """The N rows below the header that are not blank.

    Parameters
    ----------
    layout : Layout
        The header.
    lines : ndarray of int, shape (N,)
        The line of each row, counted from 1.
    number_columns : list of int
        The indices of the k columns that were read as numbers.
    numbers : ndarray, shape (N, k)
        Those columns, in that order. An empty cell is NaN.
    texts : dict
        The columns that were read as text, without padding, by index.
    """

    layout: Layout
    lines: IntArray
    number_columns: list[int]
    numbers: FloatArray
    texts: dict[int, TextArray]

    def get_numbers(self, columns: Sequence[int], required_mask: BoolArray | bool) -> FloatArray:
        """Return a view of some columns of numbers.

        Parameters
        ----------
        columns : sequence of int
            A contiguous, non-empty part of `number_columns`.
        required_mask : ndarray of bool, shape (N,), or bool
            The rows that must be finite.

        Raises
        ------
        ProblemError
            Naming the first cell of such a row that is not.
        """
        first_index = self.number_columns.index(columns[0])
        numbers = self.numbers[:, first_index : first_index + len(columns)]
        is_invalid = required_mask & ~np.isfinite(numbers).all(axis=1)
        if is_invalid.any():
            row = int(is_invalid.argmax())
            index = int(np.isfinite(numbers[row]).argmin())
            text = "" if np.isnan(numbers[row, index]) else str(numbers[row, index])
            raise self.make_cell_error(row, columns[index], text, "write a finite number")
        return numbers

    def parse_flags(self, column: int | None) -> BoolArray:
        """Convert a column of text to Booleans.

        Parameters
        ----------
        column : int or None
            Its index. A column that the file lacks is false throughout.
        """
        if column is None:
            return np.zeros(len(self.lines), dtype=bool)
        codes, texts = pd.factorize(self.texts[column])
        flags = np.empty(len(texts), dtype=bool)
        for code, text in enumerate(texts):
            try:
                flags[code] = parse_flag(text)
            except ValueError as error:
                row = int(np.argmax(codes == code))
                raise self.make_cell_error(row, column, text, str(error)) from None
        return flags[codes]

    def parse_constant(self, column: int | None) -> float | None:
        """Return the one number in a column whose other cells are empty or repeat it.

        Parameters
        ----------
        column : int or None
            Its index. The result is None if the file lacks the column, or it is empty.
        """
        if column is None:
            return None
        numbers = self.get_numbers([column], required_mask=False)[:, 0]
        rows = np.flatnonzero(~np.isnan(numbers))
        if rows.size == 0:
            return None
        constant = float(numbers[rows[0]])
        other_rows = rows[numbers[rows] != constant]
        if other_rows.size:
            remedy = f"line {self.lines[rows[0]]} has {constant}, and a problem has only one"
            raise self.make_cell_error(other_rows[0], column, str(numbers[other_rows[0]]), remedy)
        return constant

    def make_cell_error(self, row: int, column: int, text: str, remedy: str) -> ProblemError:
        """Return the error for one cell.

        Parameters
        ----------
        row, column : int
            Its indices.
        text, remedy : str
            Its content, and what to change.
        """
        return self.layout.make_cell_error(self.lines[row], column, text, remedy)


def read_table(
    layout: Layout, number_columns: list[int], text_columns: list[int], max_row_count: int
) -> Table:
    """Read some columns of a file.

    Parameters
    ----------
    layout : Layout
        The header.
    number_columns, text_columns : list of int
        The indices of the columns to read as numbers, and as text.
    max_row_count : int
        The limit on the number of rows. It is checked before any row is parsed.

    Raises
    ------
    ProblemError
        If the table is empty or too long, a row is wider than the header, or a number is malformed
        or ambiguous.
    """
    capacity, decimal_mark = _scan_lines(layout, number_columns, max_row_count)
    lines = np.empty(capacity, dtype=np.int64)
    numbers = np.empty((capacity, len(number_columns)))
    texts = {column: np.empty(capacity, dtype=object) for column in text_columns}
    row_count = 0
    for chunk in _iterate_chunks(layout, number_columns, decimal_mark):
        rows = slice(row_count, row_count + len(chunk))
        row_count = rows.stop
        lines[rows] = chunk.index
        # Filling `numbers` column by column would miss the cache on every write.
        block = np.empty((len(number_columns), len(chunk)))
        for index, column in enumerate(number_columns):
            block[index] = _convert_numbers(layout, chunk, column, decimal_mark)
        numbers[rows] = block.T
        for column in text_columns:
            texts[column][rows] = chunk[column].to_numpy(dtype=object, na_value="")
    if row_count == 0:
        raise ProblemError(f"There are no rows below the header on line {layout.header_line}.")
    texts = {column: cells[:row_count] for column, cells in texts.items()}
    return Table(layout, lines[:row_count], number_columns, numbers[:row_count], texts)


def _scan_lines(
    layout: Layout, number_columns: list[int], max_row_count: int
) -> tuple[int, DecimalMark | None]:
    """Return an upper bound on the number of rows, and the first decimal mark beyond doubt."""
    line_count = 0
    decimal_mark = None
    # In a file with commas between cells, a decimal comma needs quotes.
    comma_indicator = '"' if layout.delimiter == "," else ","
    with layout.path.open(encoding=ENCODING) as file:
        for line in islice(file, layout.header_line, None):
            if line.isspace():
                continue
            line_count += 1
            if line_count > max_row_count:
                raise ProblemError(
                    f"Too many rows. With these columns the limit is {max_row_count:,}."
                )
            if decimal_mark is None and ("." in line or comma_indicator in line):
                decimal_mark = _find_decimal_mark(line, layout.delimiter, number_columns)
    return line_count, decimal_mark


def _find_decimal_mark(line: str, delimiter: str, number_columns: list[int]) -> DecimalMark | None:
    """Return the decimal mark that a number in a line shows, if one does."""
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    for column in number_columns:
        if column < len(cells) and ("." in cells[column] or "," in cells[column]):
            decimal_mark = infer_decimal_mark(cells[column], delimiter)
            if decimal_mark is not None:
                return decimal_mark
    return None


def _iterate_chunks(
    layout: Layout, number_columns: list[int], decimal_mark: DecimalMark | None
) -> Iterator[pd.DataFrame]:
    """Yield the rows that are not blank, indexed by line, with NaN for an empty cell."""
    # One more column than the header has catches the cells of a row that is too wide.
    columns = range(len(layout.headings) + 1)
    missing_values = dict.fromkeys(columns, ("",)) | dict.fromkeys(number_columns, MISSING_VALUES)
    text_columns = set(columns) - set(number_columns)
    reader = pd.read_csv(
        layout.path,
        encoding=ENCODING,
        sep=layout.delimiter,
        # With a mark that no number has, an ambiguous one stays text, and `parse_number` sees it.
        decimal=decimal_mark or "\N{DELETE}",
        skiprows=layout.header_line,
        header=None,
        names=columns,
        index_col=False,
        dtype=dict.fromkeys(text_columns, object),
        na_values=missing_values,  # type: ignore[arg-type]  # the stubs omit integer keys
        keep_default_na=False,
        skipinitialspace=True,
        skip_blank_lines=False,
        low_memory=False,
        chunksize=max(1, CHUNK_CELLS // len(columns)),
    )
    # pandas warns of a first row that is too wide, which `_check_row_width` refuses.
    with reader, warnings.catch_warnings(action="ignore", category=pd.errors.ParserWarning):
        for chunk in reader:
            chunk.index += layout.header_line + 1
            for column, dtype in zip(columns, chunk.dtypes, strict=True):
                if dtype.kind not in REAL_DTYPE_KINDS:
                    chunk[column] = _strip_cells(chunk[column])
            _check_row_width(layout, chunk)
            may_have_blank_rows = chunk[number_columns[:1]].isna().all(axis="columns").any()
            yield chunk.dropna(how="all") if may_have_blank_rows else chunk


def _strip_cells(cells: pd.Series) -> pd.Series:
    """Return cells as text without padding, and None where nothing remains."""
    codes, values = pd.factorize(cells)
    texts = [normalize_text(str(value)) or None for value in values.tolist()]
    return pd.Series(np.array([*texts, None], dtype=object)[codes], cells.index, dtype=object)


def _check_row_width(layout: Layout, chunk: pd.DataFrame) -> None:
    """Refuse a cell to the right of the last heading."""
    width = max(index for index, heading in enumerate(layout.headings) if heading) + 1
    extra_cells = chunk.iloc[:, width:].dropna(how="all")
    if len(extra_cells):
        text = extra_cells.iloc[0].dropna().iloc[0]
        raise ProblemError(
            f"Line {extra_cells.index[0]} has {text!r:.40} beyond the {width} columns of the "
            f"header. Quote a cell that contains {layout.delimiter!r}, or add a heading."
        )


def _convert_numbers(
    layout: Layout, chunk: pd.DataFrame, column: int, decimal_mark: DecimalMark | None
) -> FloatArray:
    """Return a column as floats, parsing each distinct text that pandas left unconverted."""
    cells = chunk[column]
    if cells.dtype.kind in REAL_DTYPE_KINDS:
        return cells.to_numpy(dtype=float)
    codes, texts = pd.factorize(cells)
    numbers = np.full(len(texts) + 1, np.nan)  # the code of an empty cell is -1
    for code, text in enumerate(texts.tolist()):
        try:
            numbers[code] = parse_number(text, decimal_mark)
        except ValueError as error:
            line = chunk.index[int(np.argmax(codes == code))]
            raise layout.make_cell_error(line, column, text, str(error)) from None
    return numbers[codes]
