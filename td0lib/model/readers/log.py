"""The sample distribution of a log: each of its transitions, with equal probability."""

import reprlib
from collections.abc import Iterable, Mapping, Set, Sized
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from scipy import sparse

from td0lib.array_types import BoolArray, FloatArray
from td0lib.errors import ProblemError
from td0lib.model import markov
from td0lib.model.axis import Axis
from td0lib.model.labels import is_data_frame, is_series
from td0lib.model.limits import MAX_TRANSITIONS, check_size_limit
from td0lib.model.markov import END, TransitionTable
from td0lib.model.readers.log_features import holds_vectors, index_feature_vectors
from td0lib.model.readers.log_labels import index_labels
from td0lib.model.readers.log_states import LoggedStates
from td0lib.model.readers.options import Features
from td0lib.model.state_sampling import StateSampling
from td0lib.model.validation import parse_vector


@dataclass(frozen=True)
class Log:
    """The validated parts of a problem that draws from a log.

    Parameters
    ----------
    sampling : StateSampling
        The logged frequencies of the states and of their outcomes.
    features : Features
        The features of the states.
    states : Axis
        The states.
    transition_count : int
        The length of the log.
    """

    sampling: StateSampling
    features: Features
    states: Axis
    transition_count: int


def read_log(
    state: object,
    reward: object,
    next_state: object,
    *,
    Phi: object,
    gamma: float,
    terminated: object,
) -> Log:
    """Validate a log, and count its outcomes.

    Parameters
    ----------
    state, reward, next_state, Phi, gamma, terminated
        The arguments of `Problem.from_transitions`.

    Returns
    -------
    Log
        The parts of the problem.

    Raises
    ------
    ProblemError
        If an argument is malformed or past a limit.
    """
    state, transition_count = _measure_sequence("state", state)
    next_state, next_state_count = _measure_sequence("next_state", next_state)
    if next_state_count != transition_count:
        raise ProblemError(
            f"state has {transition_count:,} entries, but next_state has {next_state_count:,}. "
            "Each must have one entry, or one row of features, per transition."
        )
    rewards = parse_vector("reward", _unwrap_series(reward), transition_count, "transition")
    is_terminated = _parse_terminated(terminated, transition_count)

    if not holds_vectors(state):
        logged = index_labels(state, next_state, is_terminated, Phi)
    elif Phi is None:
        logged = index_feature_vectors(state, next_state, is_terminated)
    else:
        raise ProblemError(
            "state holds feature vectors, so Phi must be None. To use Phi, give state and "
            "next_state as flat sequences of labels; a label may be a tuple."
        )
    sampling = _count_outcomes(logged, rewards)
    if gamma == 1:
        _check_termination(sampling.table, logged)
    return Log(sampling, logged.features, logged.states, transition_count)


def _measure_sequence(name: str, value: object) -> tuple[object, int]:
    """Return the states of a log, with an iterator consumed, and their number."""
    is_unordered = isinstance(value, str | bytes | Mapping | Set)
    if is_unordered or not isinstance(value, Iterable) or getattr(value, "ndim", 1) == 0:
        raise ProblemError(
            f"{name} must be a sequence with one entry per transition, not {reprlib.repr(value)}."
        )
    if sparse.issparse(value):
        count = value.shape[0]
    elif isinstance(value, Sized):
        count = len(value)
    else:
        return _measure_sequence(name, list(islice(value, MAX_TRANSITIONS + 1)))
    if count == 0:
        raise ProblemError(f"{name} is empty: a log needs at least one transition.")
    check_size_limit("transitions", count, MAX_TRANSITIONS)
    return value, count


def _unwrap_series(value: object) -> object:
    """Return the entries of a pandas column, since a log is matched by position."""
    if is_series(value) or is_data_frame(value):
        return value.to_numpy()
    return value


def _parse_terminated(terminated: object, transition_count: int) -> BoolArray:
    """Convert the argument `terminated` to a mask."""
    if terminated is None:
        return np.zeros(transition_count, dtype=bool)
    flags = parse_vector("terminated", _unwrap_series(terminated), transition_count, "transition")
    is_invalid = (flags != 0) & (flags != 1)
    if is_invalid.any():
        index = np.argmax(is_invalid)
        raise ProblemError(f"terminated[{index}] is {flags[index]:.6g}: it must be True or False.")
    return flags == 1


def _count_outcomes(logged: LoggedStates, rewards: FloatArray) -> StateSampling:
    """Return the frequencies of the states, and of each state's outcomes."""
    state_count = logged.states.size
    visit_counts = np.bincount(logged.state, minlength=state_count)
    no_state = np.zeros(state_count, dtype=bool)
    counts = markov.merge_transitions(
        no_state, logged.state, logged.next_state, rewards, np.ones(len(rewards))
    )
    table = replace(counts, probability=counts.probability / visit_counts[counts.state])
    entry_counts = np.bincount(logged.next_state[logged.next_state != END], minlength=state_count)
    notes = (
        f"TD(0) draws uniformly from a log of {len(rewards):,} transitions. Results are about "
        "this log, not the environment behind it.",
        *_describe_unexplored_states(table, logged),
        *logged.notes,
    )
    return StateSampling(
        table=table,
        nu=visit_counts / len(rewards),
        start=None,
        on_policy=bool(np.all(entry_counts <= visit_counts)),
        notes=notes,
    )


def _describe_unexplored_states(table: TransitionTable, logged: LoggedStates) -> list[str]:
    """Return a note if some states occur only as next states."""
    is_unexplored = markov.find_unexplored_states(table)
    if not is_unexplored.any():
        return []
    subject = f"The states {logged.states.format_mask(is_unexplored)}"
    if logged.is_anonymous:
        subject = "Some feature vectors"
    return [
        f"{subject}, {is_unexplored.sum():,} in all, occur only as next states, as after a "
        "truncated episode. TD(0) bootstraps from them, but never updates on them. If an episode "
        "ends there, mark the transition as `terminated`."
    ]


def _check_termination(table: TransitionTable, logged: LoggedStates) -> None:
    """Require that no part of the log is a closed cycle, whose undiscounted return is undefined."""
    is_nonterminating = markov.find_nonterminating_states(table)
    if not is_nonterminating.any():
        return
    subject = f"the states {logged.states.format_mask(is_nonterminating)}"
    if logged.is_anonymous:
        subject = "some states"
    raise ProblemError(
        f"gamma = 1 needs every episode to end, but from {subject} the log's transitions can go "
        "on for ever. Use gamma in [0, 1), or mark the ends of episodes in `terminated`."
    )
