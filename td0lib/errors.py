"""The library's exceptions. This module imports nothing but the standard library."""

import reprlib
from collections.abc import Iterable
from difflib import SequenceMatcher

# A shorter name is one edit away from unrelated ones, as "pi" is from "phi".
MIN_MISSPELLED_LENGTH = 4
# The difflib ratio of two edits in about ten characters. "states" and "start" have 0.73.
MIN_SIMILARITY = 0.85


class ProblemError(ValueError):
    """The input is malformed, past a limit, or outside a result's assumptions.

    The message names the cause and the remedy.

    Examples
    --------
    >>> import td0lib as td
    >>> try:
    ...     td.Problem.from_chain([[1]], [0], gamma=2)
    ... except td.ProblemError as error:
    ...     print(error)
    gamma must be in [0, 1], not 2.
    """


class BuildError(Exception):
    """A notebook or the site failed to build. The message says where."""


def make_unknown_name_error(kind: str, name: object, valid_names: Iterable[str]) -> ProblemError:
    """Return the error for an invalid name, with a suggestion only if it is a misspelling.

    Parameters
    ----------
    kind : str
        What the name refers to, such as ``"key"``.
    name : object
        The name that was given.
    valid_names : iterable of str
        The alternatives, all of which the message lists.

    Returns
    -------
    ProblemError
        The error, for the caller to raise.
    """
    choices = list(valid_names)
    quoted_name = reprlib.repr(name)
    sentences = [f"Unknown {kind} {quoted_name}."]
    suggestion = _find_intended_name(quoted_name.strip("'").lower(), choices)
    if suggestion is not None:
        sentences.append(f"Did you mean {suggestion!r}?")
    sentences.append(f"Choose from: {', '.join(choices)}.")
    return ProblemError(" ".join(sentences))


def _find_intended_name(name: str, choices: list[str]) -> str | None:
    """Return the choice of which the lower-case `name` is a misspelling, if there is one."""
    similarity = {choice: SequenceMatcher(None, name, choice.lower()).ratio() for choice in choices}
    for choice in sorted(choices, key=similarity.__getitem__, reverse=True):
        if similarity[choice] >= MIN_SIMILARITY:
            return choice
        if len(name) >= MIN_MISSPELLED_LENGTH and _is_one_edit_apart(name, choice.lower()):
            return choice
    return None


def _is_one_edit_apart(first: str, second: str) -> bool:
    """Return whether the Damerau-Levenshtein distance is at most 1."""
    while first and second and first[0] == second[0]:
        first = first[1:]
        second = second[1:]
    is_substitution = first[1:] == second[1:]
    is_insertion_or_deletion = first[1:] == second or first == second[1:]
    is_transposition = first[:2] == second[:2][::-1] and first[2:] == second[2:]
    return is_substitution or is_insertion_or_deletion or is_transposition
