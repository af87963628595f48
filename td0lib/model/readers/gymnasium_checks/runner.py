"""Steps of one layer of an environment, expressed in the states of its table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from td0lib.model.readers.gymnasium_table import Environment, OutcomeTable

DYNAMICS_REMEDY = (
    "Write the dynamics into env.unwrapped.P and pass the environment without this class, or give "
    "the arrays to Problem.from_mdp."
)
OBSERVATION_REMEDY = (
    "Pass the environment without this class, index the policy and Phi by the states of "
    "env.unwrapped, and express the observations as rows of Phi."
)


class TableMismatchError(Exception):
    """A layer contradicts the table. The message is a predicate whose subject is that layer."""

    def __init__(self, predicate: str, remedy: str = DYNAMICS_REMEDY) -> None:
        super().__init__(f"{predicate}. {remedy}")


class Transition(NamedTuple):
    """The observable part of one step. It is a tuple because many are hashed and compared."""

    state: int
    action: int
    next_state: int
    reward: float
    terminated: bool

    @classmethod
    def from_row(cls, table: OutcomeTable, row: int) -> Self:
        """Read one transition of a table.

        Parameters
        ----------
        table : OutcomeTable
            The transitions that the environment declares.
        row : int
            An index into the table's columns.
        """
        return cls(
            state=int(table.state[row]),
            action=int(table.action[row]),
            next_state=int(table.next_state[row]),
            reward=float(table.reward[row]),
            terminated=bool(table.terminated[row]),
        )

    def __str__(self) -> str:
        return (
            f"next_state={self.next_state}, reward={self.reward:.6g}, terminated={self.terminated} "
            f"for action {self.action} in state {self.state}"
        )


@dataclass(frozen=True)
class StepResult:
    """A transition, and whether a time limit ended the episode on it."""

    transition: Transition
    truncated: bool


class LayerRunner:
    """Runs a layer of a copied environment, and checks that its observations identify the state.

    Parameters
    ----------
    core : gymnasium.Env
        The unwrapped environment of the copy. It is the first layer to be run.

    Attributes
    ----------
    can_force_outcomes : bool
        Whether the core keeps its state in ``s`` and reads its outcomes from ``P``. If not, the
        core's own observations serve as the states.
    has_time_limit : bool
        Whether some episode was truncated.
    has_encoded_observations : bool
        Whether some layer returned arrays in place of state indices.
    """

    def __init__(self, core: Environment) -> None:
        self.core = core
        self.can_force_outcomes = True
        self.has_time_limit = False
        self.has_encoded_observations = False
        self._layer = core
        self._core_observation: object = None
        self._encodings: dict[int, bytes] = {}
        core.step = self._record_observations(core.step)
        core.reset = self._record_observations(core.reset)

    def select_layer(self, layer: Environment) -> None:
        """Direct all later calls to `layer`, and discard the recorded observations.

        Parameters
        ----------
        layer : Environment
            The core environment or one of its wrappers.
        """
        self._layer = layer
        self._encodings = {}

    def reset_episode(self) -> int:
        """Start an episode and return its first state."""
        observation, _ = self._layer.reset()
        state = self._get_state()
        self._check_observation(observation, state)
        return state

    def take_step(self, state: int, action: int) -> StepResult:
        """Take one step in the selected layer, and return the observed transition.

        Parameters
        ----------
        state : int
            The state that the environment is already in. It is recorded, not set.
        action : int
            The action to take.

        Raises
        ------
        TableMismatchError
            If the observation is inconsistent with the next state.
        """
        observation, reward, terminated, truncated, _ = self._layer.step(action)
        next_state = self._get_state()
        if not terminated:
            self._check_observation(observation, next_state)
        if truncated:
            self.has_time_limit = True
        transition = Transition(
            state, action, next_state, reward=float(reward), terminated=bool(terminated)
        )
        return StepResult(transition, truncated=bool(truncated))

    def check_observations_are_distinct(self) -> None:
        """Raise `TableMismatchError` if the layer gave one observation for two states."""
        if len(set(self._encodings.values())) < len(self._encodings):
            raise TableMismatchError(
                "returns one observation for several states", OBSERVATION_REMEDY
            )

    def _record_observations(
        self, method: Callable[..., Sequence[object]]
    ) -> Callable[..., Sequence[object]]:
        def call_and_record(*args: object, **kwargs: object) -> Sequence[object]:
            result = method(*args, **kwargs)
            self._core_observation = result[0]
            return result

        return call_and_record

    def _get_state(self) -> int:
        state = self.core.s if self.can_force_outcomes else self._core_observation
        if not isinstance(state, int | np.integer):
            raise TableMismatchError(
                f"has the state {state!r:.40}, which does not index env.unwrapped.P"
            )
        return int(state)

    def _check_observation(self, observation: object, state: int) -> None:
        """Accept the state's index, or an array that is the same on each visit to the state."""
        if np.isscalar(observation) or getattr(observation, "shape", None) == ():
            if observation != state:
                raise TableMismatchError(
                    f"returns the observation {observation!s} in state {state}", OBSERVATION_REMEDY
                )
            return
        self.has_encoded_observations = True
        encoding = _serialize_observation(observation)
        if self._encodings.setdefault(state, encoding) != encoding:
            raise TableMismatchError(
                f"returns different observations in state {state}", OBSERVATION_REMEDY
            )


def _serialize_observation(observation: object) -> bytes:
    """Return bytes that are equal for equal observations."""
    if isinstance(observation, dict):
        observation = tuple(observation.values())
    if isinstance(observation, tuple | list):
        return b"|".join(_serialize_observation(part) for part in observation)
    if isinstance(observation, str):
        return observation.encode()
    return np.asarray(observation, dtype=float).tobytes()
