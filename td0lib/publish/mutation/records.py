"""The format of ``mutants.json``."""

import json
from pathlib import Path
from typing import NotRequired, TypedDict

MUTANTS_FILE_NAME = "mutants.json"


class FailedCheckRecord(TypedDict):
    """The fields of a `Check` that failed under a mutant."""

    claim: str
    step: str
    method: str
    naive: bool
    outcome: str


class AbortRecord(TypedDict):
    """A "crash" or a "timeout" under a mutant. A cell's exception is in `error`."""

    outcome: str
    error: NotRequired[str]


class MutantRecord(TypedDict):
    """One mutant of one formula. The manual's page on commands describes the fields."""

    formula: str
    source: str
    change: str
    caught_by: list[FailedCheckRecord]
    trouble: list[FailedCheckRecord | AbortRecord]
    sources: str


def write_mutants(directory: Path, mutants: list[MutantRecord]) -> None:
    """Write `mutants` to ``mutants.json``, replacing any earlier file.

    Parameters
    ----------
    directory : Path
        The output directory, which is created if necessary.
    mutants : list of MutantRecord
        The result of each mutant.
    """
    directory.mkdir(parents=True, exist_ok=True)
    (directory / MUTANTS_FILE_NAME).write_text(json.dumps(mutants, indent=1))


def read_mutants(directory: Path, fingerprint: str) -> list[MutantRecord] | None:
    """Return the mutants that `write_mutants` saved, or None if they are missing or stale.

    Parameters
    ----------
    directory : Path
        The directory of ``mutants.json``.
    fingerprint : str
        The fingerprint of the current sources. Every record must have been run on them.
    """
    path = directory / MUTANTS_FILE_NAME
    if not path.exists():
        return None
    mutants = json.loads(path.read_bytes())
    if {mutant["sources"] for mutant in mutants} != {fingerprint}:
        return None
    return mutants
