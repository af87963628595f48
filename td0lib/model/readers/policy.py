"""A policy as a matrix of action probabilities."""

import numpy as np
lazy import pandas as pd

from td0lib.array_types import BoolArray, FloatArray
from td0lib.errors import ProblemError
from td0lib.model.alignment import align_matrix
from td0lib.model.axis import Axis
from td0lib.model.labels import extract_labels, is_data_frame, is_series
from td0lib.model.probabilities import normalize_probability_rows
from td0lib.model.validation import convert_array, parse_indices


def parse_policy(
    policy: object,
    allowed_actions: BoolArray,
    terminal_mask: BoolArray,
    axes: tuple[Axis, Axis] | None = None,
) -> FloatArray:
    """Convert the argument `policy`.

    Parameters
    ----------
    policy : object
        Probabilities of shape (S, A); one action per state, flat or as a row or a column; or
        None or ``"uniform"``, for the uniform policy over the allowed actions.
    allowed_actions : ndarray of bool, shape (S, A)
        The actions that each state has.
    terminal_mask : ndarray of bool, shape (S,)
        The states at which the policy is not used.
    axes : tuple of Axis, optional
        The states and the actions. By default they have no labels.

    Returns
    -------
    ndarray, shape (S, A)
        The probabilities, with zero rows at terminal states.

    Raises
    ------
    ProblemError
        If the policy is malformed or takes a barred action, or a state has no action.
    """
    S, A = allowed_actions.shape
    states, actions = axes or (Axis("state", S), Axis("action", A))
    action_counts = allowed_actions.sum(axis=1)
    has_no_action = (action_counts == 0) & ~terminal_mask
    if has_no_action.any():
        raise ProblemError(
            f"State {states.get_label(int(np.argmax(has_no_action)))!r} has no action: each is "
            "missing, or barred by a reward of -inf. Allow one, or name the state in `terminal`."
        )

    if _is_uniform(policy):
        weights = allowed_actions / np.maximum(1, action_counts[:, None])
    else:
        weights = _convert_policy(policy, terminal_mask, states, actions)
    probabilities = normalize_probability_rows(
        "policy",
        weights,
        ~terminal_mask,
        lambda row: f"Row {states.get_label(row)!r}",
        empty_row_remedy="Give that state an action, or name it in `terminal`.",
    ).toarray()
    barred_pairs = np.argwhere((probabilities > 0) & ~allowed_actions)
    if barred_pairs.size:
        state, action = barred_pairs[0]
        raise ProblemError(
            f"The policy takes action {actions.get_label(action)!r} in state "
            f"{states.get_label(state)!r}, where it is barred."
        )
    return probabilities


def _is_uniform(policy: object) -> bool:
    """Return whether `policy` asks for the uniform one. A file holds text as a NumPy array."""
    if isinstance(policy, np.ndarray) and policy.size == 1:
        policy = policy.item()
    if isinstance(policy, bytes):
        policy = policy.decode(errors="replace")
    return policy is None or (isinstance(policy, str) and policy.strip().lower() == "uniform")


def _convert_policy(
    policy: object, terminal_mask: BoolArray, states: Axis, actions: Axis
) -> FloatArray:
    """Return an explicit policy with shape (S, A), before its rows are validated."""
    S = states.size
    A = actions.size
    if is_data_frame(policy):
        if not _is_action_column(policy, actions):
            return align_matrix(
                "policy",
                policy,
                (states, actions),
                optional_rows=terminal_mask,
                optional_columns=True,
            )
        policy = policy.iloc[:, 0]
    if isinstance(policy, np.ndarray) and actions.has_labels:
        policy = policy.tolist()

    chosen_actions = np.zeros(S, dtype=np.int64)
    if is_series(policy):
        rows = states.match_labels("policy", extract_labels(policy.index), terminal_mask)
        is_used = ~terminal_mask[rows]
        chosen_actions[rows[is_used]] = actions.parse_members("policy", policy[is_used].tolist())
    elif actions.has_labels and isinstance(policy, list | tuple) and np.shape(policy[:1]) == (1,):
        _check_policy_shape((len(policy),), S, A)
        members = [policy[state] for state in np.flatnonzero(~terminal_mask)]
        chosen_actions[~terminal_mask] = actions.parse_members("policy", members)
    else:
        array = convert_array("policy", policy)
        # With one action, a column of zeros names it and a column of ones is its probability.
        if array.shape == (S, A) and (A > 1 or array[~terminal_mask].any()):
            return array
        _check_policy_shape(array.shape, S, A)
        entries = array.ravel()[~terminal_mask]
        if actions.has_labels:
            chosen_actions[~terminal_mask] = actions.parse_members("policy", entries.tolist())
        else:
            chosen_actions[~terminal_mask] = parse_indices("policy", entries, A, "actions")
    probabilities = np.zeros((S, A))
    probabilities[np.arange(S), chosen_actions] = 1
    return probabilities


def _is_action_column(policy: pd.DataFrame, actions: Axis) -> bool:
    """Return whether a DataFrame is one column of chosen actions, and not of probabilities."""
    if policy.shape[1] != 1 or actions.size == 1:
        return False
    if actions.labels is not None and actions.find_index(policy.columns[0]) is not None:
        return False
    entries = policy.to_numpy()
    if entries.dtype.kind == "f" and np.all(entries == 1):
        raise ProblemError(
            "policy is one column of 1.0, which could be action 1 or the probability of the "
            f"action {policy.columns[0]}. Give a Series of actions, or one column per action."
        )
    return True


def _check_policy_shape(shape: tuple[int, ...], S: int, A: int) -> None:
    """Refuse a deterministic policy that does not have one action per state."""
    if shape not in [(S,), (S, 1), (1, S)]:
        raise ProblemError(
            f'policy must have shape ({S}, {A}), or one action per state, or be "uniform"; '
            f"it has shape {shape}."
        )
