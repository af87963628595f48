"""The sequence of checks that each layer with custom code must pass."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import replace

import numpy as np

from td0lib.errors import ProblemError
from td0lib.model.readers.gymnasium_checks.forcing import measure_rewards
from td0lib.model.readers.gymnasium_checks.isolation import (
    RandomGenerator,
    find_random_generators,
    preserve_generator_states,
)
from td0lib.model.readers.gymnasium_checks.runner import (
    DYNAMICS_REMEDY,
    LayerRunner,
    TableMismatchError,
)
from td0lib.model.readers.gymnasium_checks.sampling import (
    check_transition_frequencies,
    confirm_start_distribution,
)
from td0lib.model.readers.gymnasium_table import Environment, OutcomeTable, read_outcome_table


class EnvironmentProbe:
    """Keeps a table in agreement with the layers of an environment that were checked so far.

    Parameters
    ----------
    core : gymnasium.Env
        The unwrapped environment of a copy.
    table : OutcomeTable
        The table that was read from it.
    check_start : bool
        Whether to check the first states of episodes.

    Attributes
    ----------
    table : OutcomeTable
        The table, with the rewards of the last layer that was checked.
    runner : LayerRunner
        Records what was observed.
    """

    def __init__(self, core: Environment, table: OutcomeTable, *, check_start: bool) -> None:
        self.table = table
        self.runner = LayerRunner(core)
        self._check_start = check_start

    def check_core(self, *, is_toy_text: bool) -> None:
        """Check the unwrapped environment.

        Parameters
        ----------
        is_toy_text : bool
            Whether it derives from a toy-text class, whose outcomes can always be forced. Any
            other core is checked by sampling alone if forcing fails.

        Raises
        ------
        ProblemError
            If it contradicts the table.
        """
        with self._isolate_layer(self.runner.core) as generators:
            try:
                self.table = measure_rewards(self.runner, self.table, generators)
            except Exception:  # Forcing can break any assumption of an unknown class.
                if is_toy_text:
                    raise
                self.runner.can_force_outcomes = False
            self._check_samples()

    def check_wrapper(self, wrapper: Environment) -> None:
        """Check a wrapper, after all the layers inside it.

        Parameters
        ----------
        wrapper : gymnasium.Wrapper
            A wrapper of the copy.

        Raises
        ------
        ProblemError
            If it changes anything but the rewards, or if those are not a function of the outcome.
        """
        with self._isolate_layer(wrapper) as generators:
            if self.runner.can_force_outcomes:
                self.table = measure_rewards(self.runner, self.table, generators)
            elif callable(getattr(wrapper, "reward", None)):
                rewards = [float(wrapper.reward(reward)) for reward in self.table.reward]
                self.table = replace(self.table, reward=np.array(rewards))
            self._check_samples()

    @contextmanager
    def _isolate_layer(self, layer: Environment) -> Iterator[list[RandomGenerator]]:
        """Select `layer`, restore the generators that it can reach, and name it in any error."""
        name = type(layer).__name__
        self.runner.select_layer(layer)
        self.runner.core.np_random = np.random.default_rng(0)
        generators = find_random_generators([layer])
        try:
            with preserve_generator_states(generators), warnings.catch_warnings(action="ignore"):
                yield generators
        except TableMismatchError as mismatch:
            raise ProblemError(f"{name} {mismatch}") from None
        except Exception as error:  # The user's code can raise any exception.
            raise ProblemError(
                f"{name} could not be checked against env.unwrapped.P: running it raised "
                f"{type(error).__name__}: {error}. {DYNAMICS_REMEDY}"
            ) from error

    def _check_samples(self) -> None:
        """Compare unforced resets and steps with the table."""
        if self._check_start:
            start = confirm_start_distribution(self.runner, self.table)
            self.table = replace(self.table, start=start)
        check_transition_frequencies(self.runner, self.table)
        self.runner.check_observations_are_distinct()
        if read_outcome_table(self.runner.core).entries != self.table.entries:
            raise TableMismatchError("modifies env.unwrapped.P as it runs")
