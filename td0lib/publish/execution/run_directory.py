"""The directory of one run, which its parameters name, and the problem file for a log."""

import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import Path

lazy from td0lib.model.load import load
lazy from td0lib.model.readers.spreadsheet.file import CSV_SUFFIXES

UNSAFE_CHARACTERS = re.compile(r"[^\w.=,+-]+", re.ASCII)
MAX_LABEL_LENGTH = 80  # far below the limit on a file name, which is 255 bytes on most systems
DIGEST_LENGTH = 8  # hexadecimal digits; enough for the runs of one notebook


def format_run_label(parameters: Mapping[str, object]) -> str:
    """Return a directory name that differs whenever the parameters do.

    Parameters
    ----------
    parameters : mapping
        The value of every parameter of the run, by name.

    Returns
    -------
    str
        The values in readable form, then a digest. The readable part drops a file's directory and
        unsafe characters, and some file systems ignore its case.
    """
    items = sorted(parameters.items())
    assignments = [f"{name}={Path(str(value)).name}" for name, value in items]
    readable_text = UNSAFE_CHARACTERS.sub("_", ",".join(assignments)) or "run"
    return f"{readable_text[:MAX_LABEL_LENGTH]}-{_compute_digest(items)}"


def attach_gamma(source: str, gamma: float, output_directory: Path) -> str:
    """Return a value for a notebook's ``problem`` parameter that loads `source` with `gamma`.

    Parameters
    ----------
    source : str
        A catalog name or a path.
    gamma : float
        The discount factor.
    output_directory : Path
        For a CSV log, its ``problems`` receives a problem file that names the log and `gamma`.

    Returns
    -------
    str
        That file's absolute path. Any other problem has its own gamma, and is returned unchanged.

    Raises
    ------
    ProblemError
        If the problem does not load with `gamma`.
    """
    load(source, gamma=gamma)
    log_path = Path(source).expanduser().resolve()
    if log_path.suffix.lower() not in CSV_SUFFIXES:
        return source
    fields = {"transitions": str(log_path), "gamma": gamma, "name": log_path.stem}
    directory = output_directory.resolve() / "problems" / _compute_digest(fields)
    directory.mkdir(parents=True, exist_ok=True)
    problem_path = directory / f"{log_path.stem}-gamma={gamma}.json"
    problem_path.write_text(json.dumps(fields))
    return str(problem_path)


def _compute_digest(value: object) -> str:
    """Return a short hash of the representation of `value`."""
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:DIGEST_LENGTH]
