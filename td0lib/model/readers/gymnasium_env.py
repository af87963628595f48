"""The chain that a policy induces on a Gymnasium environment."""

from collections.abc import Container, Sequence
from typing import cast

import numpy as np
from scipy import sparse
lazy import gymnasium

from td0lib.array_types import FloatArray
from td0lib.errors import ProblemError
from td0lib.model.markov import END, TransitionTable, merge_transitions
from td0lib.model.probabilities import normalize_probability_rows
from td0lib.model.readers.gymnasium_checks.isolation import copy_layers
from td0lib.model.readers.gymnasium_checks.probe import EnvironmentProbe
from td0lib.model.readers.gymnasium_checks.runner import LayerRunner
from td0lib.model.readers.gymnasium_checks.sampling import SAMPLED_STEPS_WITHOUT_FORCING
from td0lib.model.readers.gymnasium_table import Environment, OutcomeTable, read_outcome_table
from td0lib.model.readers.policy import parse_policy

# Gymnasium's own `step` and `reset` in these classes follow the table, so they need no check.
_TOY_TEXT_CLASSES = frozenset({"FrozenLakeEnv", "CliffWalkingEnv", "TaxiEnv"})
# These change no sample, and the problem's notes omit them.
_SILENT_WRAPPERS = frozenset({"Wrapper", "OrderEnforcing", "PassiveEnvChecker"})
_RECORDING_WRAPPERS = frozenset({"HumanRendering", "RecordVideo", "RenderCollection"})
# A copy skips these, which would write files, open windows or reject a forced step.
_BYPASSED_WRAPPERS = _SILENT_WRAPPERS | _RECORDING_WRAPPERS | {"Autoreset"}
_PASSIVE_WRAPPERS = _BYPASSED_WRAPPERS | {"TimeLimit", "RecordEpisodeStatistics"}


def read_gymnasium_env(
    env: gymnasium.Env[int, int] | str, policy: object, *, check_start: bool = True
) -> tuple[TransitionTable, FloatArray | None, tuple[str, ...]]:
    """Read the table of an environment, and confirm it against ``step`` and ``reset``.

    Parameters
    ----------
    env : gymnasium.Env or str
        An environment with a table ``env.unwrapped.P``, or the id of one. It is not modified.
    policy : array_like of shape (S, A) or (S,), or None
        Action probabilities, or one action per state. None is uniform.
    check_start : bool
        False if the caller replaces the start distribution, so that ``reset`` may differ from it.

    Returns
    -------
    table : TransitionTable
        The outcomes under the policy, with the rewards that the outermost wrapper returns.
    start : ndarray of shape (S,), or None
        The distribution of the first state.
    notes : tuple of str
        What was ignored, or confirmed by sampling alone.

    Raises
    ------
    ProblemError
        If there is no table, or a wrapper or subclass behaves in a way that no table of the same
        states describes. The message names the class.
    """
    layers = _list_layers(env)
    table = read_outcome_table(layers[0])
    _build_chain(table, policy)  # Invalid input is reported before any user code runs.
    notes = [
        f"The wrapper {type(wrapper).__name__} is ignored: the problem is read from the table of "
        "transitions."
        for wrapper in layers[1:]
        if _inherits_dynamics(wrapper, _PASSIVE_WRAPPERS)
        and not _inherits_dynamics(wrapper, _SILENT_WRAPPERS)
    ]
    table, probe_notes = _confirm_table(layers, table, check_start=check_start)
    return _build_chain(table, policy), table.start, (*notes, *probe_notes)


def _list_layers(env: gymnasium.Env[int, int] | str) -> list[Environment]:
    """Return the unwrapped environment, and then its wrappers from the innermost outwards."""
    try:
        make_environment = gymnasium.make  # The first use imports this optional dependency.
    except ImportError:
        raise ProblemError("This needs Gymnasium: pip install 'td0lib[gymnasium]'.") from None
    try:
        outermost = make_environment(env) if isinstance(env, str) else env
    except (gymnasium.error.Error, ImportError) as error:
        raise ProblemError(str(error)) from None

    core = getattr(outermost, "unwrapped", None)
    if not hasattr(core, "P"):
        raise ProblemError(
            f"{type(core or env).__name__} has no transition table. The environment must list all "
            "its dynamics in env.unwrapped.P, as FrozenLake does."
        )
    if getattr(core, "fickle_passenger", False):
        raise ProblemError(
            f"{type(core).__name__} does not list the changes of destination in env.unwrapped.P. "
            "Use fickle_passenger=False."
        )
    layers = [cast(Environment, outermost)]
    while layers[0] is not core:
        if isinstance(layers[0], gymnasium.ActionWrapper):
            raise ProblemError(
                f"The wrapper {type(layers[0]).__name__} changes actions. Pass env.unwrapped, and "
                "a policy for it."
            )
        layers.insert(0, layers[0].env)
    return layers


def _inherits_dynamics(layer: Environment, class_names: Container[str]) -> bool:
    """Return whether both ``step`` and ``reset`` are Gymnasium's own code from these classes."""
    for method_name in ("step", "reset"):
        method = getattr(layer, method_name, None)
        if getattr(method, "__self__", None) is not layer:
            return False
        function = getattr(method, "__func__", None)
        if function is None or not function.__globals__["__name__"].startswith("gymnasium."):
            return False
        if function.__code__.co_qualname.partition(".")[0] not in class_names:
            return False
    return True


def _confirm_table(
    layers: Sequence[Environment], table: OutcomeTable, *, check_start: bool
) -> tuple[OutcomeTable, list[str]]:
    """Run each layer that has custom code. Return the table with its rewards, and notes."""
    core = layers[0]
    custom_indices = [
        index
        for index in range(1, len(layers))
        if not _inherits_dynamics(layers[index], _PASSIVE_WRAPPERS)
    ]
    is_table_only = _is_table_only(core)
    is_standard_core = is_table_only or _inherits_dynamics(core, _TOY_TEXT_CLASSES)
    if is_standard_core and not custom_indices:
        return table, []

    copies = copy_layers(layers[: max(custom_indices, default=0) + 1])
    if is_table_only:
        _add_table_dynamics(copies[0], table)
    probe = EnvironmentProbe(copies[0], table, check_start=check_start and not is_table_only)
    for wrapper in copies[1:]:
        if _inherits_dynamics(wrapper, _BYPASSED_WRAPPERS):
            wrapper.step = wrapper.env.step
            wrapper.reset = wrapper.env.reset

    if not is_standard_core:
        is_toy_text = any(base.__name__ in _TOY_TEXT_CLASSES for base in type(core).__mro__)
        probe.check_core(is_toy_text=is_toy_text)
    for index in custom_indices:
        probe.check_wrapper(copies[index])
    return probe.table, _list_probe_notes(probe.runner, layers)


def _list_probe_notes(runner: LayerRunner, layers: Sequence[Environment]) -> list[str]:
    """Describe what the probe observed and the problem leaves out."""
    notes = []
    if not runner.can_force_outcomes:
        notes.append(
            f"The table of {type(layers[0]).__name__} agrees with "
            f"{SAMPLED_STEPS_WITHOUT_FORCING:,} sampled steps. Outcomes that did not occur in them "
            "are unconfirmed."
        )
    if runner.has_encoded_observations:
        notes.append(
            "Observations are ignored: the policy and Phi are indexed by the states of "
            "env.unwrapped."
        )
    is_time_limit_noted = any(_inherits_dynamics(layer, {"TimeLimit"}) for layer in layers)
    if runner.has_time_limit and not is_time_limit_noted:
        notes.append("The time limit is ignored: an episode lasts until it terminates.")
    return notes


def _is_table_only(core: Environment) -> bool:
    """Return whether the environment leaves ``step`` unimplemented, so that ``P`` defines it."""
    step = getattr(core, "step", None)
    return step is None or getattr(step, "__qualname__", None) == "Env.step"


def _add_table_dynamics(core: Environment, table: OutcomeTable) -> None:
    """Give the copy of a table-only environment a ``step`` and a ``reset``, for its wrappers."""

    def step(action: int) -> tuple[int, float, bool, bool, dict[str, float]]:
        outcomes = core.P[core.s][action]
        probabilities = np.array([outcome[0] for outcome in outcomes])
        index = core.np_random.choice(len(outcomes), p=probabilities / probabilities.sum())
        probability, core.s, reward, terminated = outcomes[index]
        return core.s, reward, terminated, False, {"prob": probability}

    def reset(**_options: object) -> tuple[int, dict[str, float]]:
        core.s = int(first_state)
        return core.s, {}

    first_state = table.state[0] if table.start is None else table.start.argmax()
    core.step = step
    core.reset = reset


def _build_chain(table: OutcomeTable, policy: object) -> TransitionTable:
    """Weight each outcome by the probability that the policy takes its action."""
    terminal_mask = table.find_terminal_states()
    allowed_actions = table.find_allowed_actions()
    action_count = allowed_actions.shape[1]
    outcome_count = len(table.state)

    pair_index = table.state * action_count + table.action
    distributions = sparse.csr_array(
        (table.probability, (pair_index, np.arange(outcome_count))),
        shape=(allowed_actions.size, outcome_count),
    )
    distributions = normalize_probability_rows(
        "env.P",
        distributions,
        allowed_actions.ravel(),
        lambda index: (
            f"The list for state {index // action_count} and action {index % action_count}"
        ),
    )
    action_probability = parse_policy(policy, allowed_actions, terminal_mask)
    probability = distributions.sum(axis=0) * action_probability[table.state, table.action]
    next_state = np.where(table.terminated, END, table.next_state)
    return merge_transitions(terminal_mask, table.state, next_state, table.reward, probability)
