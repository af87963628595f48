"""A problem from a catalog name or a file."""

from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from pathlib import Path

from td0lib.errors import ProblemError
from td0lib.model.catalog import build_catalog_problem
from td0lib.model.problem import Problem
from td0lib.model.validation import parse_float
lazy from td0lib.model.readers.files import MDP_KEYS, read_problem_file
lazy from td0lib.model.readers.spreadsheet.file import (
    CSV_SUFFIXES,
    MISSING_GAMMA_MESSAGE,
    read_csv_file,
)

type ProblemSource = Problem | str | PathLike[str]


def load(source: ProblemSource, gamma: float | str | None = None) -> Problem:
    """Load a problem from the catalog or from a file.

    Parameters
    ----------
    source : Problem, str or path-like
        A catalog name, as ``td0 problems`` lists them, or the path of a ``.csv``, ``.tsv``,
        ``.json``, ``.yaml``, ``.yml`` or ``.npz`` file. A string with no suffix and no directory
        is a catalog name. A `Problem` is returned unchanged.
    gamma : float, optional
        The discount, for a file that has none. It never overrides the discount of `source`.

    Returns
    -------
    Problem
        A problem from a file is named after the file, unless that has a ``name`` key.

    Raises
    ------
    ProblemError
        If the name is unknown, or the file is missing, malformed or past a limit; or if `gamma`
        is missing, or differs from that of `source`. For a file, the message starts with its path.

    Notes
    -----
    A CSV file is a log, with the columns ``state``, ``reward``, ``next_state`` and optionally
    ``terminated``; or a transition matrix, with a column of state names, one column per next state,
    and ``reward``. Either may have a column ``gamma``, and features in columns such as ``phi_1``.

    The keys of any other file are the arguments of `Problem.from_chain` or `Problem.from_mdp`, in
    any letter case. ``P`` and ``R`` are required, and a repeated or unknown key is an error.
    A file with ``policy`` (which may be ``uniform``), ``action_axis`` or ``s_indices`` is an MDP.
    In place of ``P`` and ``R``, ``transitions`` may name a CSV log, relative to the file.
    A number may be a string, such as ``"1e-3"`` or ``"1/3"``. A key whose value is null or
    ``None`` takes its default.

    To store ``P``, ``R`` or ``Phi`` sparsely, replace its key by four, such as ``P_shape``,
    ``P_row``, ``P_col`` and ``P_data``. Entries with the same row and column are added.

    A file is never executed: pickled objects are rejected, and so are YAML tags other than those
    of plain data. The size limits are 3 GB for CSV, 32 MB for JSON, 16 MB for YAML, and 512 MB for
    ``.npz``, both compressed and uncompressed. YAML may have 8 levels of nesting, and 8 million
    values once its aliases are expanded.

    Examples
    --------
    >>> import td0lib as td
    >>> td.load("boyan")
    Problem('boyan', states=13, features=4, gamma=1)

    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as directory:
    ...     path = Path(directory, "swap.yaml")
    ...     _ = path.write_text("{P: [[0, 1], [1, 0]], R: [3, 0], gamma: 1/2}")
    ...     problem = td.load(path)
    >>> problem.values.round(6)
    array([4., 2.])
    """
    if isinstance(source, Problem):
        _resolve_gamma(source.gamma, gamma, f"The problem {source.name!r}")
        return source
    if not isinstance(source, str | PathLike):
        raise ProblemError(
            f"Expected a Problem, a catalog name or a path, not a {type(source).__name__}."
        )
    path = Path(source)
    if not path.suffix and len(path.parts) <= 1:
        return load(build_catalog_problem(str(source)), gamma)
    try:
        return _load_file(path.expanduser(), gamma)
    except (ProblemError, OSError, RuntimeError) as error:
        raise ProblemError(f"{path}: {error}") from None


def _resolve_gamma(stored_gamma: object, gamma: object, owner: str) -> float:
    """Return the discount that `owner` stores, or the caller's, and refuse two that differ."""
    discounts = [
        parse_float("gamma", value, 0, 1) for value in (stored_gamma, gamma) if value is not None
    ]
    if not discounts:
        raise ProblemError(MISSING_GAMMA_MESSAGE)
    if discounts[0] != discounts[-1]:
        raise ProblemError(
            f"{owner} has gamma = {discounts[0]!r}, but gamma = {discounts[-1]!r} was given too. "
            "Give it only once, or make them equal."
        )
    return discounts[0]


def _load_file(path: Path, gamma: object) -> Problem:
    """Pass a file's fields to the constructor that they call for, which validates them."""
    notes: tuple[str, ...] = ()
    if path.suffix.lower() in CSV_SUFFIXES:
        fields, notes = read_csv_file(path, requires_gamma=gamma is None)
    else:
        fields = read_problem_file(path)
    if "transitions" in fields:
        fields, notes = _include_log(fields, path.parent)
    fields["gamma"] = _resolve_gamma(fields.get("gamma"), gamma, "The file")
    fields.setdefault("name", path.stem)
    constructor: Callable[..., Problem] = Problem.from_chain
    if "next_state" in fields:
        constructor = Problem.from_transitions
    elif any(key in fields for key in MDP_KEYS):
        constructor = Problem.from_mdp
    problem = constructor(**fields)
    return replace(problem, loading_notes=problem.loading_notes + notes)


def _include_log(
    fields: dict[str, object], directory: Path
) -> tuple[dict[str, object], tuple[str, ...]]:
    """Replace the field `transitions` by the fields of the CSV log that it names."""
    name = fields["transitions"]
    if not isinstance(name, str) or Path(name).suffix.lower() not in CSV_SUFFIXES:
        raise ProblemError(f"transitions must be the path of a .csv file, not {name!r:.60}.")
    try:
        log_fields, notes = read_csv_file(directory / name, requires_gamma=False)
    except ProblemError as error:
        raise ProblemError(f"{name}: {error}") from None
    if "next_state" not in log_fields:
        raise ProblemError(f"{name} is not a log: it has no column next_state.")
    if "Phi" in fields and "Phi" in log_fields:
        raise ProblemError(f"{name} has columns of features, so the file cannot give Phi too.")
    merged_fields = fields | log_fields
    del merged_fields["transitions"]
    if "gamma" in log_fields:
        merged_fields["gamma"] = _resolve_gamma(log_fields["gamma"], fields.get("gamma"), name)
    return merged_fields, notes
