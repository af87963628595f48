"""The arguments that every constructor shares: terminal states, start, weights and features."""

import reprlib
from collections.abc import Hashable, Iterable, Mapping, Set
from typing import NamedTuple

import numpy as np
from scipy import sparse

from td0lib.array_types import BoolArray, FloatArray, Matrix
from td0lib.errors import ProblemError
from td0lib.model.alignment import align_matrix, align_vector
from td0lib.model.axis import Axis
from td0lib.model.labels import (
    Labels,
    check_unique_labels,
    extract_labels,
    is_data_frame,
    is_numeric_label,
    is_series,
)
from td0lib.model.limits import MAX_FEATURES, MAX_STATES, check_size_limit
from td0lib.model.probabilities import MAX_SUM_ERROR
from td0lib.model.validation import (
    check_finite,
    convert_array,
    convert_matrix,
    parse_vector,
    to_dense,
)

# Features with at most this many entries, 32 MB, are stored densely, which is faster.
MAX_DENSE_FEATURE_ENTRIES = 4_000_000


class Features(NamedTuple):
    """A validated feature matrix.

    Attributes
    ----------
    Phi : ndarray or csr_array, shape (S, d)
        The features, with zero rows at terminal states.
    labels : tuple or None
        The labels of the columns.
    precision : float
        The machine epsilon of the input if it was coarser than float64, and otherwise 0.
    """

    Phi: Matrix
    labels: Labels | None
    precision: float


def parse_state_names(names: object, states: Axis) -> Axis:
    """Apply the argument `states`.

    Parameters
    ----------
    names : object
        None, or one distinct, hashable name per state.
    states : Axis
        The states of P.

    Returns
    -------
    Axis
        The states with those names.

    Raises
    ------
    ProblemError
        If the names are malformed, or P has labels of its own.
    """
    if names is None:
        return states
    if states.labels is not None:
        raise ProblemError("P has labels, which name the states. Omit `states`.")
    members: list[object] = [names]
    if isinstance(names, Iterable) and not isinstance(names, str | Mapping | Set):
        members = names.tolist() if isinstance(names, np.ndarray) else list(names)
    labels = [name for name in members if name is not None and isinstance(name, Hashable)]
    if not len(labels) == len(members) == states.size:
        raise ProblemError(
            f"states must list one name per state of P, {states.size} in all, "
            f"not {reprlib.repr(names)}."
        )
    check_unique_labels("states", labels, remedy="Give each state a name of its own.")
    return Axis("state", states.size, labels)


def parse_terminal_mask(terminal: object, states: Axis) -> BoolArray:
    """Convert the argument `terminal` to a mask.

    Parameters
    ----------
    terminal : object
        None, one state, a collection of states, or a mask of shape (S,).
    states : Axis
        The states.

    Returns
    -------
    ndarray of bool, shape (S,)
        The mask.

    Raises
    ------
    ProblemError
        If a state is unknown, or every state is terminal.
    """
    check_size_limit("states", states.size, MAX_STATES)
    terminal_mask = np.zeros(states.size, dtype=bool)
    if terminal is None:
        return terminal_mask
    members = _list_members(terminal, states)
    if _is_mask(terminal, members, states):
        flags = align_vector("terminal", terminal, states, optional_mask=True)
        terminal_mask = parse_vector("terminal", flags, states.size, "state") != 0
    else:
        terminal_mask[states.parse_members("terminal", members)] = True
    if terminal_mask.all():
        raise ProblemError("Every state is terminal: at least one must not be.")
    return terminal_mask


def _list_members(value: object, states: Axis) -> list[object]:
    """Return one state, or a collection or an array of states, as a flat list."""
    if isinstance(value, tuple) and states.find_index(value) is not None:
        return [value]
    if sparse.issparse(value):
        value = convert_array("a set of states", value)
    if isinstance(value, np.ndarray) or is_data_frame(value):
        return np.asarray(value).ravel().tolist()
    if isinstance(value, str | Mapping) or not isinstance(value, Iterable):
        return [value]
    members = list(value)
    if any(isinstance(member, list | np.ndarray) for member in members):
        return np.array(members, dtype=object).ravel().tolist()
    return members


def _is_mask(terminal: object, members: list[object], states: Axis) -> bool:
    """Return whether `terminal`, whose entries are `members`, has one flag per state."""
    if members and all(isinstance(member, bool | np.bool_) for member in members):
        return True
    try:
        entries = convert_array("terminal", members)
    except ProblemError:  # labels
        return False
    if entries.ndim != 1 or not np.isin(entries, [0, 1]).all():
        return False
    if is_series(terminal) and not all(map(is_numeric_label, terminal.index)):
        return True
    # As a list of states, these zeros and ones would name one of them twice.
    return len(entries) == states.size and len(np.unique(entries)) < len(entries)


def parse_weights(weights: object, nonterminal_mask: BoolArray, states: Axis) -> FloatArray:
    """Convert the argument `weights` to a distribution over the non-terminal states.

    Parameters
    ----------
    weights : array_like, shape (S,)
        Non-negative weights. A Series may omit the states of weight 0.
    nonterminal_mask : ndarray of bool, shape (S,)
        The states whose weights are used.
    states : Axis
        The states.

    Returns
    -------
    ndarray, shape (S,)
        The distribution.

    Raises
    ------
    ProblemError
        If a weight is negative, or none is positive.
    """
    aligned = align_vector("weights", weights, states, optional_mask=True)
    entries = parse_vector("weights", aligned, states.size, "state", ignored_mask=~nonterminal_mask)
    return normalize_weights("weights", entries, nonterminal_mask)


def normalize_weights(name: str, weights: FloatArray, nonterminal_mask: BoolArray) -> FloatArray:
    """Scale weights to sum to 1 over the non-terminal states.

    Parameters
    ----------
    name : str
        The argument's name, for the error message.
    weights : ndarray, shape (S,)
        Finite weights.
    nonterminal_mask : ndarray of bool, shape (S,)
        The states whose weights are kept.

    Returns
    -------
    ndarray, shape (S,)
        The distribution.

    Raises
    ------
    ProblemError
        If a weight is negative, or none that is kept is positive.
    """
    kept_weights = np.where(nonterminal_mask, weights, 0.0)
    if weights.min() < 0 or not kept_weights.any():
        raise ProblemError(
            f"{name} must be at least 0 everywhere, and positive at some state that is not "
            "terminal."
        )
    kept_weights /= kept_weights.max()  # so that the sum cannot overflow
    return kept_weights / kept_weights.sum()


def parse_start_distribution(
    start: object, nonterminal_mask: BoolArray, states: Axis
) -> FloatArray:
    """Convert the argument `start` to a distribution over the non-terminal states.

    Parameters
    ----------
    start : object
        One state, or a distribution of shape (S,). A Series may omit the states of probability 0.
    nonterminal_mask : ndarray of bool, shape (S,)
        The states in which an episode can start.
    states : Axis
        The states.

    Returns
    -------
    ndarray, shape (S,)
        The distribution.

    Raises
    ------
    ProblemError
        If `start` is neither a state nor a distribution, or is terminal.
    """
    start = align_vector("start", start, states, optional_mask=True)
    members = _list_members(start, states)
    # With one state, [1] is its distribution.
    is_single_state = len(members) == 1 and (states.size > 1 or not _is_vector(start))
    if is_single_state:
        probabilities = np.zeros(states.size)
        probabilities[states.parse_members("start", members)] = 1
    else:
        name = "start (one state, or a distribution)"
        probabilities = parse_vector(name, start, states.size, "state")
    # Unlike a row of P, a start that is normalised changes no value, so any rounding passes.
    if abs(probabilities.sum() - 1) > MAX_SUM_ERROR:
        raise ProblemError(
            f"start sums to {probabilities.sum():.10g}; probabilities must sum to 1. If these are "
            "counts, percentages or a mask, divide them by their sum."
        )
    return normalize_weights("start", probabilities, nonterminal_mask)


def _is_vector(value: object) -> bool:
    """Return whether `value` is a list, a tuple, or an array with at least one axis."""
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def parse_features(Phi: object, nonterminal_mask: BoolArray, states: Axis) -> Features:
    """Convert the argument `Phi`.

    Parameters
    ----------
    Phi : array_like or sparse matrix, shape (S, d) or (S,), or None
        The features. None gives one indicator per state.
    nonterminal_mask : ndarray of bool, shape (S,)
        The states whose rows are used.
    states : Axis
        The states.

    Returns
    -------
    Features
        The matrix is sparse only if it was given so and is large.

    Raises
    ------
    ProblemError
        If the shape or the labels are wrong, or a row that is used is not finite.
    """
    S = states.size
    precision = get_precision(Phi)
    labels = None
    if Phi is None:
        check_size_limit("features (without Phi there is one per state)", S, MAX_FEATURES)
        Phi = sparse.eye_array(S, format="csr")
        labels = states.labels
    elif is_data_frame(Phi):
        columns = Axis("feature", Phi.shape[1])
        # Columns may share a name, as after a concatenation; they are then left unlabelled.
        if Phi.columns.is_unique:
            labels = Axis("feature", Phi.shape[1], extract_labels(Phi.columns)).labels
        frame = Phi.set_axis(range(columns.size), axis="columns")
        Phi = align_matrix("Phi", frame, (states, columns), optional_rows=~nonterminal_mask)
    else:
        Phi = align_vector("Phi", Phi, states, optional_mask=~nonterminal_mask)

    array = _reshape_features(convert_matrix("Phi", Phi), S)
    if isinstance(array, np.ndarray):
        array[~nonterminal_mask] = 0
    else:
        array.data[np.repeat(~nonterminal_mask, np.diff(array.indptr))] = 0
        array.eliminate_zeros()
    check_finite("Phi", array)
    if isinstance(array, np.ndarray) or S * array.shape[1] <= MAX_DENSE_FEATURE_ENTRIES:
        array = np.ascontiguousarray(to_dense(array))
    return Features(array, labels, precision)


def get_precision(Phi: object) -> float:
    """Return the machine epsilon of float32 if `Phi` holds that type, and otherwise 0.

    Parameters
    ----------
    Phi : object
        Features as the caller gave them.
    """
    dtypes = list(Phi.dtypes) if is_data_frame(Phi) else [getattr(Phi, "dtype", None)]
    if any(dtype == np.float32 for dtype in dtypes):
        return float(np.finfo(np.float32).eps)
    return 0.0


def _reshape_features(Phi: Matrix, state_count: int) -> Matrix:
    """Return `Phi` with one row per state, or refuse its shape."""
    if isinstance(Phi, np.ndarray) and Phi.ndim == 1:
        Phi = Phi[:, None]
    if Phi.ndim != 2 or Phi.shape[0] != state_count or Phi.shape[1] == 0:
        message = f"Phi must have one row per state, shape ({state_count}, d), not {Phi.shape}."
        if Phi.shape[1:] == (state_count,):
            message += " It looks transposed."
        raise ProblemError(message)
    check_size_limit("features", Phi.shape[1], MAX_FEATURES)
    return Phi
