"""The transition table ``P`` of a Gymnasium environment, as arrays."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from td0lib.array_types import BoolArray, FloatArray, IntArray
from td0lib.errors import ProblemError
from td0lib.model.validation import parse_array, parse_indices

_TABLE_FORMAT = (
    "env.unwrapped.P[state][action] must be a list of (probability, next_state, reward, "
    "terminated), with states and actions numbered from 0."
)

type Outcome = tuple[float, int, float, bool]


class Environment(Protocol):
    """A Gymnasium environment or wrapper. Its attributes are those that its author gave it."""

    # The attributes are dynamic, and Gymnasium is an optional dependency.
    def __getattr__(self, name: str) -> Any: ...  # noqa: ANN401

    def __setattr__(self, name: str, value: object) -> None: ...


@dataclass(frozen=True)
class OutcomeTable:
    """One row for each outcome of each state-action pair.

    Attributes
    ----------
    state_count : int
        The number of states, S.
    state, action, probability, next_state, reward, terminated : ndarray, shape (L,)
        The columns of the table.
    entries : list of tuple
        The rows as the environment stores them, with their original types.
    start : ndarray of shape (S,), or None
        The environment's ``initial_state_distrib``, if it has one.
    """

    state_count: int
    state: IntArray
    action: IntArray
    probability: FloatArray
    next_state: IntArray
    reward: FloatArray
    terminated: BoolArray
    entries: list[Outcome]
    start: FloatArray | None

    def find_terminal_states(self) -> BoolArray:
        """Return a mask, of shape (S,), of the states that are only entered as an episode ends."""
        terminal_mask = np.zeros(self.state_count, bool)
        if self.start is not None:
            terminal_mask[self.next_state[self.terminated]] = True
            terminal_mask[self.next_state[~self.terminated]] = False
            terminal_mask[self.start != 0] = False
        return terminal_mask

    def find_allowed_actions(self) -> BoolArray:
        """Return a mask, of shape (S, A), of the state-action pairs that have an outcome."""
        allowed_actions = np.zeros((self.state_count, self.action.max() + 1), bool)
        allowed_actions[self.state, self.action] = True
        return allowed_actions


def read_outcome_table(core: Environment) -> OutcomeTable:
    """Read ``P`` and ``initial_state_distrib``.

    Parameters
    ----------
    core : gymnasium.Env
        An unwrapped environment.

    Returns
    -------
    OutcomeTable

    Raises
    ------
    ProblemError
        If either attribute is not in the format of the toy-text environments.
    """
    rows = []
    entries = []
    try:
        for state, actions in _enumerate_items(core.P):
            for action, outcomes in _enumerate_items(actions):
                for entry in outcomes:
                    probability, next_state, reward, terminated = entry
                    rows.append((state, action, probability, next_state, reward, terminated))
                    entries.append(entry)
    except TypeError, ValueError:
        raise ProblemError(_TABLE_FORMAT) from None
    if not rows:
        raise ProblemError(_TABLE_FORMAT)

    state_count = len(core.P)
    states, actions, probabilities, next_states, rewards, flags = parse_array("env.P", rows).T
    return OutcomeTable(
        state_count=state_count,
        state=parse_indices("env.P", states, state_count),
        action=parse_indices("env.P", actions, len(rows), "actions"),
        probability=probabilities,
        next_state=parse_indices("env.P", next_states, state_count),
        reward=rewards,
        terminated=flags > 0,
        entries=entries,
        start=_read_start_distribution(core, state_count),
    )


def _enumerate_items[Item](
    container: Mapping[int, Item] | Sequence[Item],
) -> Iterator[tuple[int, Item]]:
    """Iterate over the indices and items of a dictionary or a list."""
    if isinstance(container, Mapping):
        return iter(container.items())
    return enumerate(container)


def _read_start_distribution(core: Environment, state_count: int) -> FloatArray | None:
    """Return ``initial_state_distrib`` as an array, or None if there is none."""
    distribution = getattr(core, "initial_state_distrib", None)
    if distribution is None:
        return None
    start = parse_array("initial_state_distrib", distribution).ravel()
    if len(start) != state_count:
        raise ProblemError(
            f"initial_state_distrib has {len(start)} entries, but env.P has {state_count} states."
        )
    return start
