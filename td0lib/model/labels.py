"""Labels of states, actions and features. pandas is imported only if the caller has imported it."""

import reprlib
import sys
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from numbers import Real
from typing import TypeGuard, TypeIs

import numpy as np
lazy import pandas as pd

from td0lib.errors import ProblemError

type Labels = tuple[Hashable, ...]

MAX_LISTED_LABELS = 6  # keeps a message about a large problem to one line
POSITIONAL_REMEDY = "Correct the labels, or pass `.to_numpy()` to match by position."


def is_series(value: object) -> TypeIs[pd.Series]:
    """Return whether `value` is a pandas Series, without importing pandas.

    Parameters
    ----------
    value : object
        Any argument.

    Returns
    -------
    bool
        True if so.
    """
    return "pandas" in sys.modules and isinstance(value, pd.Series)


def is_data_frame(value: object) -> TypeIs[pd.DataFrame]:
    """Return whether `value` is a pandas DataFrame, without importing pandas.

    Parameters
    ----------
    value : object
        Any argument.

    Returns
    -------
    bool
        True if so.
    """
    return "pandas" in sys.modules and isinstance(value, pd.DataFrame)


def format_labels(labels: Sequence[object]) -> str:
    """Return the first few of `labels` in set notation, for a message.

    Parameters
    ----------
    labels : sequence
        The labels.

    Returns
    -------
    str
        Such as ``{'a', 'b', ...}``.
    """
    texts = [reprlib.repr(label) for label in labels[:MAX_LISTED_LABELS]]
    if len(labels) > MAX_LISTED_LABELS:
        texts.append("...")
    return "{" + ", ".join(texts) + "}"


def is_numeric_label(label: object) -> TypeGuard[float | str]:
    """Return whether `label` is a number, or an integer as the text of a CSV header.

    Parameters
    ----------
    label : object
        The label.

    Returns
    -------
    bool
        True if so.
    """
    return isinstance(label, Real) or (isinstance(label, str) and label.isdecimal())


def sort_if_numeric(labels: list[Hashable]) -> list[Hashable]:
    """Return `labels` in ascending order if all are numbers, and otherwise as they are.

    Parameters
    ----------
    labels : list
        The labels.

    Returns
    -------
    list
        The same labels.
    """
    if not all(map(is_numeric_label, labels)):
        return labels
    return [labels[index] for index in np.argsort(np.array(labels, dtype=float))]


def are_ascending_numbers(labels: list[Hashable]) -> bool:
    """Return whether all `labels` are numbers, in ascending order.

    Parameters
    ----------
    labels : list
        The labels.
    """
    return all(map(is_numeric_label, labels)) and labels == sort_if_numeric(labels)


def is_default_index(labels: Iterable[Hashable]) -> bool:
    """Return whether `labels` are 0, 1, 2 and so on, which pandas gives unlabelled data.

    Parameters
    ----------
    labels : iterable
        The labels.

    Returns
    -------
    bool
        True if so.
    """
    return all(label == index for index, label in enumerate(labels))


def check_unique_labels(
    name: str, labels: Sequence[Hashable], remedy: str = POSITIONAL_REMEDY
) -> None:
    """Refuse repeated labels.

    Parameters
    ----------
    name : str
        The argument's name, for the error message.
    labels : sequence
        Its labels.
    remedy : str, optional
        The advice in the error message.

    Raises
    ------
    ProblemError
        Naming the labels that are repeated.
    """
    repeated = [label for label, count in Counter(labels).items() if count > 1]
    if repeated:
        raise ProblemError(f"{name} repeats the labels {format_labels(repeated)}. {remedy}")


def extract_labels(index: pd.Index) -> list[Hashable]:
    """Return pandas labels as Python objects, which print as the user wrote them.

    Parameters
    ----------
    index : pandas.Index
        The rows or the columns.

    Returns
    -------
    list
        The labels.
    """
    return index.tolist()
