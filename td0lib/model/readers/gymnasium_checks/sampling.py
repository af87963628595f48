"""Statistical tests of a layer's unforced resets and steps against the table."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from td0lib.array_types import BoolArray, FloatArray
from td0lib.model.readers.gymnasium_checks.runner import LayerRunner, TableMismatchError, Transition
from td0lib.model.readers.gymnasium_table import OutcomeTable

# These sizes keep the check of one layer of a toy-text environment near a second.
SAMPLED_STEPS = 2_000
SAMPLED_STEPS_WITHOUT_FORCING = 20_000
SAMPLED_RESETS = 1_000
SIGNIFICANCE_LEVEL = 1e-12  # Per frequency, which makes a false rejection negligible.

_START_REMEDY = (
    "Set env.unwrapped.initial_state_distrib to the distribution that reset samples, or pass it "
    "as `start`."
)


def confirm_start_distribution(runner: LayerRunner, table: OutcomeTable) -> FloatArray:
    """Test the first states of episodes against the table's start distribution.

    Parameters
    ----------
    runner : LayerRunner
        Runs the layer.
    table : OutcomeTable
        The table to confirm.

    Returns
    -------
    ndarray, shape (S,)
        The table's distribution or, if it has none, a point mass at the only first state.

    Raises
    ------
    TableMismatchError
        If a frequency is implausible, or the first state is random with no stated distribution.
    """
    first_states = [runner.reset_episode() for _ in range(SAMPLED_RESETS)]
    counts = np.bincount(first_states, minlength=table.state_count)
    if table.start is None:
        if counts.max() < SAMPLED_RESETS:
            raise TableMismatchError("starts at random, by an unknown distribution", _START_REMEDY)
        return counts / SAMPLED_RESETS

    is_implausible = _is_implausible(counts, SAMPLED_RESETS, table.start / table.start.sum())
    if is_implausible.any():
        state = np.argmax(np.where(is_implausible, counts, -1))
        raise TableMismatchError(
            f"started in state {state} in {counts[state]} of {SAMPLED_RESETS} resets, where "
            f"probability {table.start[state]:.6g} was expected",
            _START_REMEDY,
        )
    return table.start


def check_transition_frequencies(runner: LayerRunner, table: OutcomeTable) -> None:
    """Follow the uniform policy, and test how often each transition occurs.

    Parameters
    ----------
    runner : LayerRunner
        Runs the layer.
    table : OutcomeTable
        The table to confirm, with the layer's rewards.

    Raises
    ------
    TableMismatchError
        If a transition is not in the table, or its frequency is implausible.
    """
    probabilities: defaultdict[Transition, float] = defaultdict(float)
    for row in np.flatnonzero(table.probability > 0).tolist():
        probabilities[Transition.from_row(table, row)] += table.probability[row]

    transition_counts: Counter[Transition] = Counter()
    pair_counts: Counter[tuple[int, int]] = Counter()
    for transition in _sample_transitions(runner, table):
        if transition not in probabilities:
            raise TableMismatchError(
                f"does not follow env.unwrapped.P: step gave {transition}, which is not listed"
            )
        transition_counts[transition] += 1
        pair_counts[transition.state, transition.action] += 1

    for transition, probability in probabilities.items():
        count = transition_counts[transition]
        trial_count = pair_counts[transition.state, transition.action]
        if trial_count and _is_implausible(count, trial_count, probability):
            raise TableMismatchError(
                f"gave {transition} in {count} of {trial_count} trials, but env.unwrapped.P gives "
                f"that probability {probability:.6g}"
            )


def _sample_transitions(runner: LayerRunner, table: OutcomeTable) -> Iterator[Transition]:
    """Yield the steps of consecutive episodes under the uniform policy."""
    rng = np.random.default_rng(0)
    allowed_actions = table.find_allowed_actions()
    step_count = SAMPLED_STEPS if runner.can_force_outcomes else SAMPLED_STEPS_WITHOUT_FORCING
    state = runner.reset_episode()
    for _ in range(step_count):
        actions = np.flatnonzero(allowed_actions[state])
        action = int(actions[rng.integers(len(actions))])
        result = runner.take_step(state, action)
        yield result.transition
        state = result.transition.next_state
        if result.transition.terminated or result.truncated:
            state = runner.reset_episode()


def _is_implausible(count: ArrayLike, trial_count: int, probability: ArrayLike) -> BoolArray:
    """Apply a two-sided exact binomial test."""
    probability = np.minimum(probability, 1)
    lower_tail = special.bdtr(count, trial_count, probability)
    upper_tail = special.bdtrc(np.subtract(count, 1), trial_count, probability)
    return np.minimum(lower_tail, upper_tail) < SIGNIFICANCE_LEVEL
