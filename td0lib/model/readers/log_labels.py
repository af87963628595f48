"""The states of a log that gives them as labels."""

import reprlib
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from numbers import Integral
from typing import cast

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd

from td0lib.array_types import BoolArray, IntArray
from td0lib.errors import ProblemError
from td0lib.model.axis import Axis
from td0lib.model.labels import (
    check_unique_labels,
    extract_labels,
    format_labels,
    is_data_frame,
    is_series,
    sort_if_numeric,
)
from td0lib.model.limits import MAX_FEATURES, MAX_STATES, check_size_limit
from td0lib.model.markov import END
from td0lib.model.readers.log_states import MISSING_NEXT_STATE_REMEDY, LoggedStates
from td0lib.model.readers.options import parse_features
from td0lib.model.validation import convert_array

# Tabular states with fewer visits than this on average look continuous. A shorter log is a toy.
MIN_MEAN_VISIT_COUNT = 1.5
MIN_CONTINUOUS_STATE_COUNT = 20
CONTINUOUS_STATE_REMEDY = (
    "For continuous states, give feature vectors: arrays of shape (N, d), or the columns phi_1, "
    "next_phi_1 and so on in a CSV file."
)


def index_labels(
    state: object, next_state: object, is_terminated: BoolArray, Phi: object
) -> LoggedStates:
    """Number the labels of a log, and find their features.

    Parameters
    ----------
    state, next_state, Phi : object
        The arguments of `Problem.from_transitions`.
    is_terminated : ndarray of bool, shape (N,)
        The transitions whose next state may be missing.

    Returns
    -------
    LoggedStates
        The states are the rows of `Phi`, or without it the distinct labels.

    Raises
    ------
    ProblemError
        If a label is missing, unhashable, ambiguous or not in `Phi`.
    """
    codes, next_codes, labels = _factorize_labels(state, next_state)
    _check_missing_labels(codes, next_codes, is_terminated)
    # The labels of `state` come first.
    visited_count = int(codes.max()) + 1
    needs_features = np.arange(len(labels)) < visited_count
    needs_features[next_codes[~is_terminated]] = True

    notes: tuple[str, ...] = ()
    if Phi is None:
        states = _build_tabular_axis(labels, visited_count)
        _check_spellings(labels, visited_count, needs_features)
        notes = _describe_tabular_states(states, visited_count, len(codes))
        notes += _describe_similar_labels(labels[:visited_count])
        index_by_label = {label: index for index, label in enumerate(_list_labels(states))}
        indices = np.array([index_by_label[label] for label in labels])
    else:
        Phi, states = _read_feature_rows(Phi)
        indices = _find_feature_rows(labels, needs_features, states)

    is_terminal = np.zeros(states.size, dtype=bool)
    is_terminal[indices[indices != END]] = True
    is_terminal[indices[needs_features]] = False
    features = parse_features(Phi, ~is_terminal, states)
    next_indices = np.where(is_terminated, END, indices[next_codes])
    return LoggedStates(indices[codes], next_indices, states, features, notes=notes)


def _list_labels(states: Axis) -> Iterable[Hashable]:
    """Return the label of each state."""
    return states.labels or range(states.size)


def _convert_labels(name: str, value: object) -> NDArray[np.generic]:
    """Return a flat array in which no label has been coerced to the type of another."""
    if getattr(value, "ndim", 1) != 1:
        raise ProblemError(f"state holds labels, so {name} must be a flat sequence of labels too.")
    if isinstance(value, np.ndarray | pd.Series):
        dtype = value.dtype
        if isinstance(dtype, np.dtype) and dtype.kind in "iuf":
            return np.asarray(value)
    return np.fromiter(cast("Iterable[object]", value), dtype=object)


def _factorize_labels(
    state: object, next_state: object
) -> tuple[IntArray, IntArray, list[Hashable]]:
    """Return the codes of both columns, -1 where a label is missing, and the distinct labels."""
    code_by_label: dict[Hashable, int] = {}
    columns = []
    for name, value in (("state", state), ("next_state", next_state)):
        try:
            column_codes, distinct_labels = pd.factorize(_convert_labels(name, value))
        except TypeError as error:
            raise ProblemError(f"The labels in {name} must be hashable: {error}.") from None
        check_size_limit("states", len(distinct_labels), MAX_STATES)
        shared_codes = [
            code_by_label.setdefault(_simplify_label(label), len(code_by_label))
            for label in distinct_labels.tolist()
        ]
        columns.append(np.array([*shared_codes, -1])[column_codes])
    return columns[0], columns[1], list(code_by_label)


def _simplify_label(label: Hashable) -> Hashable:
    """Undo the conversion of integers to floats that a NaN in their column causes."""
    if isinstance(label, np.number | np.str_ | np.bool_):
        label = label.item()
    if isinstance(label, float) and label.is_integer():
        return int(label)
    return label


def _check_missing_labels(codes: IntArray, next_codes: IntArray, is_terminated: BoolArray) -> None:
    """Refuse None and NaN, except as the next state of a terminated transition."""
    if codes.min() < 0:
        raise ProblemError(f"state[{codes.argmin()}] is missing: every transition needs a state.")
    is_missing = (next_codes < 0) & ~is_terminated
    if is_missing.any():
        raise ProblemError(
            f"next_state[{is_missing.argmax()}] is missing. {MISSING_NEXT_STATE_REMEDY}"
        )


def _normalize_spelling(label: Hashable) -> Hashable:
    """Return a key that is equal for labels such as 1 and "01", or "Open" and "open "."""
    if not isinstance(label, str):
        return label
    with suppress(ValueError):
        return float(label)
    return unicodedata.normalize("NFKC", label).strip().removesuffix(".").casefold()


def _check_spellings(labels: list[Hashable], visited_count: int, needs_features: BoolArray) -> None:
    """Refuse a label that occurs only as a next state and resembles the label of a state."""
    visited_by_key = {_normalize_spelling(label): label for label in labels[:visited_count]}
    for code in range(visited_count, len(labels)):
        key = _normalize_spelling(labels[code])
        if needs_features[code] and key in visited_by_key:
            raise ProblemError(
                f"The label {reprlib.repr(labels[code])} occurs only in next_state, and state has "
                f"{reprlib.repr(visited_by_key[key])}. If they are one state, write them alike. "
                "Otherwise rename one."
            )


def _describe_similar_labels(labels: list[Hashable]) -> tuple[str, ...]:
    """Return a note on labels such as "Aa" and "AA", which may or may not be misspellings."""
    key_counts = Counter(map(_normalize_spelling, labels))
    similar_labels = [label for label in labels if key_counts[_normalize_spelling(label)] > 1]
    if not similar_labels:
        return ()
    return (
        f"The labels {format_labels(similar_labels)} differ only in spelling, and are separate "
        "states. If some are one state, write them alike.",
    )


def _build_tabular_axis(labels: list[Hashable], visited_count: int) -> Axis:
    """Return numbers in ascending order, and other labels in order of first occurrence."""
    if len(labels) > MAX_FEATURES:
        raise ProblemError(
            f"The log has {len(labels):,} distinct states, but the limit without features is "
            f"{MAX_FEATURES:,}. Give Phi. {CONTINUOUS_STATE_REMEDY}"
        )
    ordered_labels = sort_if_numeric(labels[:visited_count]) + labels[visited_count:]
    return Axis("state", len(labels), sort_if_numeric(ordered_labels))


def _describe_tabular_states(
    states: Axis, visited_count: int, transition_count: int
) -> tuple[str, ...]:
    """Return notes on labels that are easily mistaken for indices, or for features."""
    notes = []
    if states.labels is not None and all(isinstance(label, Integral) for label in states.labels):
        notes.append(
            f"The states are {format_labels(states.labels)}: entry i of `values` belongs to "
            "`state_labels[i]`."
        )
    is_rarely_visited = transition_count < MIN_MEAN_VISIT_COUNT * visited_count
    if is_rarely_visited and visited_count >= MIN_CONTINUOUS_STATE_COUNT:
        notes.append(
            "Most states occur once, and each is a label with a feature of its own. "
            + CONTINUOUS_STATE_REMEDY
        )
    return tuple(notes)


def _read_feature_rows(Phi: object) -> tuple[object, Axis]:
    """Return `Phi` in a form that `parse_features` takes, and the states that are its rows."""
    if isinstance(Phi, Mapping):
        return convert_array("Phi", list(Phi.values())), Axis("state", len(Phi), list(Phi))
    if is_data_frame(Phi) or is_series(Phi):
        row_labels = extract_labels(Phi.index)
        check_unique_labels("Phi", row_labels)
        return Phi, Axis("state", len(row_labels), row_labels)
    if getattr(Phi, "ndim", 0) == 0:
        Phi = np.atleast_1d(convert_array("Phi", Phi))
    row_count = np.shape(cast("NDArray[np.generic]", Phi))[0]
    check_size_limit("states", row_count, MAX_STATES)
    return Phi, Axis("state", row_count)


def _find_feature_rows(labels: list[Hashable], needs_features: BoolArray, states: Axis) -> IntArray:
    """Return the row of Phi of each label, or `END` for a terminal label that has none."""
    matches = [states.find_index(label) for label in labels]
    indices = np.array([END if match is None else match for match in matches])
    unmatched = [labels[code] for code in np.flatnonzero(needs_features & (indices == END))]
    if unmatched:
        raise _make_unmatched_error(unmatched, states)
    label_counts = np.bincount(indices[needs_features])
    if label_counts.max() > 1:
        spellings = [labels[code] for code in np.flatnonzero(indices == label_counts.argmax())]
        raise ProblemError(
            f"The labels {format_labels(spellings)} name the same row of Phi. If they are one "
            "state, write them alike. Otherwise give Phi a labelled row for each."
        )
    return indices


def _make_unmatched_error(unmatched: list[Hashable], states: Axis) -> ProblemError:
    """Return the error for labels without a row in Phi."""
    message = f"Phi has no row for the states {format_labels(unmatched)} of the log."
    if states.labels is not None:
        return ProblemError(
            f"{message} Its rows are {format_labels(states.labels)}. Only the next state of a "
            "`terminated` transition needs none."
        )
    message += f" Its rows are the states 0 to {states.size - 1}."
    if unmatched == [states.size]:
        message += " If the log counts from 1, subtract 1."
    return ProblemError(
        f"{message} For other labels, give Phi as a mapping or a DataFrame indexed by state."
    )
