"""Measurement of a layer's rewards, by forcing every outcome in the table.

An outcome is forced by setting the core's state ``s`` and making it the only entry in ``P``. Each
is first forced on the first step of an episode, which measures its reward. All are then forced
again, shuffled into long episodes: a reward that differs depends on the history, and a random
number generator that advances reveals noise, however rare.
"""

import math
import pickle
from collections import deque
from collections.abc import Iterator, Sequence
from copy import deepcopy, replace

import numpy as np

from td0lib.array_types import IntArray
from td0lib.model.readers.gymnasium_checks.isolation import RandomGenerator
from td0lib.model.readers.gymnasium_checks.runner import (
    LayerRunner,
    StepResult,
    TableMismatchError,
    Transition,
)
from td0lib.model.readers.gymnasium_table import OutcomeTable

# These sizes keep the check of one layer of a toy-text environment near a second.
MIN_LONG_EPISODE_STEPS = 2_000
STEPS_BEFORE_TERMINATION = 5_000  # Shared among the outcomes that end an episode.


def measure_rewards(
    runner: LayerRunner, table: OutcomeTable, generators: Sequence[RandomGenerator]
) -> OutcomeTable:
    """Read a layer's reward for each outcome, and check that nothing else affects it.

    Parameters
    ----------
    runner : LayerRunner
        Runs the layer.
    table : OutcomeTable
        The outcomes of the layers inside it.
    generators : sequence
        The random number generators that the layer can reach.

    Returns
    -------
    OutcomeTable
        A copy of `table` with the layer's rewards.

    Raises
    ------
    TableMismatchError
        If the layer changes a next state or a termination, or its rewards are not a function of
        the outcome.
    """
    is_possible = (table.probability > 0) & ~table.find_terminal_states()[table.state]
    rows = np.flatnonzero(is_possible)
    rewards = table.reward.copy()
    truncation_flags = set()
    for row in rows.tolist():
        runner.reset_episode()
        result = _force_outcome(runner, table, row)
        rewards[row] = result.transition.reward
        if not result.transition.terminated:
            truncation_flags.add(result.truncated)
    if len(truncation_flags) > 1:
        raise TableMismatchError("truncates episodes depending on the state")

    measured_table = replace(table, reward=rewards)
    for pending_rows in _plan_sequences(table, rows):
        while pending_rows:
            runner.reset_episode()
            monitor = _RandomDrawMonitor(runner.core.np_random, generators)
            step_count = _replay_episode(runner, measured_table, pending_rows)
            monitor.check_draws(step_count)
    return measured_table


def _force_outcome(runner: LayerRunner, table: OutcomeTable, row: int) -> StepResult:
    """Take the step of one table row, and check all of the result but the reward's value."""
    expected = Transition.from_row(table, row)
    outcomes_by_action = runner.core.P[expected.state]
    original_outcomes = outcomes_by_action[expected.action]
    outcomes_by_action[expected.action] = [(1.0, *table.entries[row][1:])]
    runner.core.s = expected.state
    try:
        result = runner.take_step(expected.state, expected.action)
    finally:
        outcomes_by_action[expected.action] = original_outcomes

    actual = result.transition
    if not math.isfinite(actual.reward):
        raise TableMismatchError(f"gave {actual}", "Rewards must be finite.")
    if actual._replace(reward=expected.reward) != expected:
        raise TableMismatchError(
            f"does not follow env.unwrapped.P: step gave {actual}, where the table has "
            f"next_state={expected.next_state}, terminated={expected.terminated}"
        )
    return result


def _plan_sequences(table: OutcomeTable, rows: IntArray) -> Iterator[deque[int]]:
    """Yield one long sequence of all continuing rows, then one that ends in each final row."""
    rng = np.random.default_rng(0)
    continuing_rows = rng.permutation(rows[~table.terminated[rows]])
    final_rows = rows[table.terminated[rows]]
    if not continuing_rows.size:
        yield from (deque([row]) for row in final_rows)
        return
    yield deque(np.resize(continuing_rows, max(MIN_LONG_EPISODE_STEPS, len(continuing_rows))))
    for row in final_rows:
        step_count = 1 + STEPS_BEFORE_TERMINATION // len(final_rows)
        yield deque([*rng.choice(continuing_rows, step_count), row])


def _replay_episode(runner: LayerRunner, table: OutcomeTable, pending_rows: deque[int]) -> int:
    """Consume rows until a time limit, comparing rewards with `table`. Return the step count."""
    step_count = 0
    while pending_rows:
        row = pending_rows.popleft()
        result = _force_outcome(runner, table, row)
        step_count += 1
        if result.transition.reward != table.reward[row]:
            raise TableMismatchError(
                f"has rewards that are random or depend on earlier steps: step gave "
                f"{result.transition}, after reward={table.reward[row]:.6g} for the same outcome"
            )
        if result.truncated:
            break
    return step_count


class _RandomDrawMonitor:
    """Detects random draws other than the core's selection of one outcome per step."""

    def __init__(
        self, core_rng: np.random.Generator, generators: Sequence[RandomGenerator]
    ) -> None:
        self._core_rng = core_rng
        self._reference_rng = deepcopy(core_rng)
        self._other_generators = [rng for rng in generators if rng is not core_rng]
        self._other_states = pickle.dumps(self._other_generators)

    def check_draws(self, step_count: int) -> None:
        """Allow the core no draw at all, or exactly one for each of `step_count` steps."""
        allowed_states = [self._reference_rng.bit_generator.state]
        self._reference_rng.random(step_count)
        allowed_states.append(self._reference_rng.bit_generator.state)
        is_core_state_allowed = self._core_rng.bit_generator.state in allowed_states
        if not is_core_state_allowed or pickle.dumps(self._other_generators) != self._other_states:
            raise TableMismatchError("draws random numbers that env.unwrapped.P does not list")
