"""An axis of a problem, which maps labels to indices."""

from collections.abc import Hashable, Sequence

import numpy as np

from td0lib.array_types import BoolArray, IntArray
from td0lib.errors import ProblemError
from td0lib.model.labels import (
    MAX_LISTED_LABELS,
    POSITIONAL_REMEDY,
    Labels,
    are_ascending_numbers,
    check_unique_labels,
    format_labels,
    is_default_index,
    is_numeric_label,
    sort_if_numeric,
)
from td0lib.model.validation import parse_array, parse_indices


class Axis:
    """The states, actions or features of a problem, to which labelled input is aligned.

    With `labels`, input is matched to them; only pandas' default index is read by position.
    Without, integer labels are indices. Other labels are then read by position, so every
    argument must give them in one order, which the axis remembers.

    Parameters
    ----------
    kind : str
        What the axis enumerates, in the singular.
    size : int
        Its length.
    labels : sequence of hashable, optional
        One label per index.
    """

    def __init__(self, kind: str, size: int, labels: Sequence[Hashable] | None = None) -> None:
        self.kind = kind
        self.size = size
        self.labels: Labels | None = None
        self._index_by_label: dict[Hashable, int] = {}
        # The first argument that labelled an axis without labels of its own, and its labels.
        self._first_argument = ""
        self._first_labels: list[Hashable] = []
        if labels is not None and not is_default_index(labels):
            self.labels = tuple(labels)
            self._register_labels(labels)

    def _register_labels(self, labels: Sequence[Hashable]) -> None:
        """Index the labels by value, and by text, since a CSV file turns 1 into "1"."""
        self._index_by_label = {str(label): index for index, label in enumerate(labels)}
        self._index_by_label |= {label: index for index, label in enumerate(labels)}

    @property
    def has_labels(self) -> bool:
        """Whether the axis has labels, of its own or from an earlier argument."""
        return bool(self._index_by_label)

    def find_index(self, label: object) -> int | None:
        """Look up a label.

        Parameters
        ----------
        label : object
            The label. On an axis without labels of its own, a number is an index.

        Returns
        -------
        int or None
            Its index, or None if the axis has no such label.
        """
        if self.labels is None and is_numeric_label(label):
            position = float(label)
            return int(position) if position.is_integer() and 0 <= position < self.size else None
        try:
            return self._index_by_label.get(label, self._index_by_label.get(str(label)))
        except TypeError:  # unhashable, so not a label
            return None

    def get_label(self, index: int) -> Hashable:
        """Return the label at an index.

        Parameters
        ----------
        index : int
            The index.

        Returns
        -------
        hashable
            The label, which is `index` itself on an axis without labels.
        """
        return int(index) if self.labels is None else self.labels[index]

    def format_mask(self, mask: BoolArray) -> str:
        """Return some members of the axis, for a message.

        Parameters
        ----------
        mask : ndarray of bool, shape (size,)
            The members.

        Returns
        -------
        str
            Their labels, as `format_labels` writes them.
        """
        selected = np.flatnonzero(mask)[: MAX_LISTED_LABELS + 1]
        return format_labels([self.get_label(index) for index in selected])

    def parse_members(self, name: str, members: Sequence[object]) -> IntArray:
        """Convert labels or indices to indices.

        Parameters
        ----------
        name : str
            The argument's name, for error messages.
        members : sequence, shape (N,)
            Where the labels are numbers, a number is a label; otherwise it is an index.

        Returns
        -------
        ndarray of int, shape (N,)
            The indices.

        Raises
        ------
        ProblemError
            If a member is not on the axis.
        """
        if self.has_labels:
            matches = [self.find_index(member) for member in members]
            if None not in matches:
                return np.array(matches, dtype=np.int64)
            has_numeric_labels = any(map(is_numeric_label, self.labels or ()))
            if has_numeric_labels or not all(map(is_numeric_label, members)):
                raise ProblemError(self._describe_unmatched(name, members))
        return parse_indices(name, parse_array(name, members).ravel(), self.size, f"{self.kind}s")

    def _describe_unmatched(self, name: str, labels: Sequence[object]) -> str:
        """Return the sentence that names the `labels` without a match."""
        unmatched = [label for label in labels if self.find_index(label) is None]
        valid_labels = self.labels or self._first_labels or range(self.size)
        return (
            f"{name} has the labels {format_labels(unmatched)}, which are not among the "
            f"{self.kind}s {format_labels(valid_labels)}."
        )

    def match_labels(
        self, name: str, labels: list[Hashable], optional_mask: BoolArray | bool = False
    ) -> IntArray:
        """Return the index on this axis of each row, or each column, of a pandas object.

        Parameters
        ----------
        name : str
            The argument's name, for error messages.
        labels : list, shape (N,)
            The labels of the rows or columns.
        optional_mask : ndarray of bool, shape (size,), or bool, default False
            The members of the axis that `labels` may omit.

        Returns
        -------
        ndarray of int, shape (N,)
            Distinct indices.

        Raises
        ------
        ProblemError
            Naming the labels that are repeated, unknown or missing.
        """
        check_unique_labels(name, labels)
        matches = [self.find_index(label) for label in labels]
        are_indices = all(map(is_numeric_label, labels))
        if None in matches or (self.labels is None and not are_indices):
            self._check_positional(name, labels)
            return np.arange(self.size)
        positions = np.array(matches, dtype=np.int64)
        is_missing = ~np.broadcast_to(optional_mask, self.size)
        is_missing[positions] = False
        if is_missing.any():
            raise ProblemError(
                f"{name} has no entry for the {self.kind}s {self.format_mask(is_missing)}. "
                "Add them; in pandas, `.reindex` does that."
            )
        return positions

    def _check_positional(self, name: str, labels: list[Hashable]) -> None:
        """Refuse to read `labels` by position unless their order is unambiguous."""
        if self.labels is not None:
            is_unambiguous = is_default_index(labels)
        elif all(map(is_numeric_label, labels)):
            is_unambiguous = are_ascending_numbers(labels)
        else:
            is_unambiguous = True
        if self._first_labels and labels != self._first_labels:
            raise ProblemError(
                f"{name} lists the {self.kind}s as {format_labels(labels)}, but "
                f"{self._first_argument} as {format_labels(self._first_labels)}, and P has no "
                f"labels for them. Give both in the order that P uses."
            )
        if len(labels) != self.size or not is_unambiguous:
            raise ProblemError(f"{self._describe_unmatched(name, labels)} {POSITIONAL_REMEDY}")
        if self.labels is None and not self._first_labels:
            self._first_argument = name
            self._first_labels = labels
            self._register_labels(labels)


def build_state_axis(row_labels: list[Hashable], column_labels: list[Hashable]) -> Axis:
    """Return the states of a labelled transition matrix.

    Parameters
    ----------
    row_labels, column_labels : list
        The labels of the current and of the next state.

    Returns
    -------
    Axis
        The rows in their order, then the states that are only columns, as the terminal states
        of a cross-tabulation are. If the rows are ascending numbers, so is the whole axis.
    """
    rows = Axis("state", len(row_labels), row_labels)
    if len(row_labels) == len(column_labels):
        if is_default_index(column_labels) and not any(map(is_numeric_label, row_labels)):
            return rows
        if is_default_index(row_labels) and not any(map(is_numeric_label, column_labels)):
            return Axis("state", len(column_labels), column_labels)
    labels = row_labels + [label for label in column_labels if rows.find_index(label) is None]
    if len(labels) > len(row_labels) and are_ascending_numbers(row_labels):
        labels = sort_if_numeric(labels)
    return Axis("state", len(labels), labels)
