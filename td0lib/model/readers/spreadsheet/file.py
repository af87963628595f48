"""A CSV file as the arguments of a `Problem` constructor."""

import csv
from pathlib import Path

lazy import pandas as pd

from td0lib.errors import ProblemError
from td0lib.model.limits import check_size_limit
from td0lib.model.readers.spreadsheet.layout import find_layout
from td0lib.model.readers.spreadsheet.log import is_log, read_log_fields
from td0lib.model.readers.spreadsheet.matrix import read_matrix_fields

CSV_SUFFIXES = (".csv", ".tsv")
MAX_CSV_BYTES = 3_000_000_000  # admits a million transitions with 50 features, at full precision
MISSING_GAMMA_MESSAGE = (
    "The file lacks gamma, the discount. Pass it, as in gamma=0.9 in Python or --gamma 0.9 in a "
    "command, or add a column or a key named gamma."
)


def read_csv_file(path: Path, *, requires_gamma: bool) -> tuple[dict[str, object], tuple[str, ...]]:
    """Read a log, or a transition matrix.

    Parameters
    ----------
    path : Path
        The file, in UTF-8.
    requires_gamma : bool
        Whether to refuse a file without a column gamma, before its rows are read.

    Returns
    -------
    fields : dict
        The arguments of `Problem.from_transitions` or of `Problem.from_chain` that it gives.
    notes : tuple of str
        What was assumed.

    Raises
    ------
    ProblemError
        If the file is missing, malformed, ambiguous or past a limit.
    """
    if not path.is_file():
        raise ProblemError("The file does not exist.")
    check_size_limit("bytes in a CSV file", path.stat().st_size, MAX_CSV_BYTES)
    try:
        layout = find_layout(path)
        if requires_gamma and "gamma" not in layout.keys:
            raise ProblemError(MISSING_GAMMA_MESSAGE)
        if is_log(layout):
            return read_log_fields(layout)
        return read_matrix_fields(layout)
    except UnicodeDecodeError:
        raise ProblemError('The file is not text in UTF-8. Save it as "CSV UTF-8".') from None
    except (csv.Error, pd.errors.ParserError) as error:
        reason = str(error).removeprefix("Error tokenizing data. C error: ").strip()
        raise ProblemError(
            f"Not a readable CSV file: {reason}. Check that every quote is closed, and that no "
            "row has more cells than the header."
        ) from None
