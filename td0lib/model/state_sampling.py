"""The distribution from which TD(0) draws states, and the assumptions made to define it."""

from dataclasses import dataclass

import numpy as np

from td0lib.array_types import BoolArray, FloatArray
from td0lib.errors import ProblemError
from td0lib.model import markov
from td0lib.model.axis import Axis
from td0lib.model.markov import END, TransitionTable
from td0lib.model.readers.options import normalize_weights, parse_start_distribution, parse_weights


@dataclass(frozen=True)
class StateSampling:
    """How states are drawn.

    Parameters
    ----------
    table : TransitionTable
        The chain, in which absorbing states that end the episode are terminal.
    nu : ndarray, shape (S,)
        The distribution of the state of a sample.
    start : ndarray, shape (S,), or None
        The distribution of the first state of an episode.
    on_policy : bool
        Whether `nu` is the state distribution of the chain from some start.
    notes : tuple of str
        What was assumed.
    """

    table: TransitionTable
    nu: FloatArray
    start: FloatArray | None
    on_policy: bool
    notes: tuple[str, ...]


def build_state_sampling(
    table: TransitionTable, states: Axis, *, gamma: float, start: object, weights: object
) -> StateSampling:
    """Draw states by `weights`, or else as often as the chain visits them from `start`.

    Parameters
    ----------
    table : TransitionTable
        The chain.
    states : Axis
        The states.
    gamma : float
        The discount.
    start, weights : object
        The arguments of `Problem.from_chain`.

    Returns
    -------
    StateSampling
        The distribution.

    Raises
    ------
    ProblemError
        If an argument is malformed, the distribution is not unique, or `gamma` is 1 and an
        episode may never end.
    """
    notes = []
    initial = None
    if start is not None:
        initial = parse_start_distribution(start, table.nonterminal_mask, states)

    # With weights and a discount, an absorbing state is drawn and valued like any other.
    if weights is None or gamma == 1:
        implicit_mask = markov.find_implicit_terminal_states(table)
        if implicit_mask.any() and (initial is None or initial[~implicit_mask].any()):
            table = markov.make_states_terminal(table, implicit_mask)
            notes.append(
                f"The states {states.format_mask(implicit_mask)} are absorbing and pay no reward, "
                "so they are terminal: an episode ends on entering one."
            )
            if initial is not None:
                initial = normalize_weights("start", initial, table.nonterminal_mask)

    if weights is not None:
        nu = parse_weights(weights, table.nonterminal_mask, states)
    else:
        if initial is None and END in table.next_state:
            initial = table.nonterminal_mask / table.nonterminal_mask.sum()
            notes.append(
                "No start was given, so episodes start uniformly among the non-terminal states."
            )
        nu = markov.compute_state_distribution(table, initial, states)
        notes += _describe_absorption(table, nu > 0, states)
    if gamma == 1:
        _check_termination(table, nu > 0, states)
    on_policy = weights is None or markov.is_on_policy_distribution(table, nu)
    return StateSampling(table, nu, initial, on_policy, tuple(notes))


def _describe_absorption(table: TransitionTable, is_drawn: BoolArray, states: Axis) -> list[str]:
    """Return a note if the chain leaves its other states for good."""
    is_used = is_drawn[table.state]
    is_end = table.next_state == END
    never_terminates = is_end.any() and not is_end[is_used].any()
    is_self_loop = table.next_state == table.state
    is_absorbed = is_self_loop[is_used].all() and not is_self_loop.all()
    if not (never_terminates or is_absorbed):
        return []
    return [
        f"The chain is absorbed in the states {states.format_mask(is_drawn)}, so only they are "
        "drawn. Name them in `terminal` if episodes end there, or give `weights`."
    ]


def _check_termination(table: TransitionTable, is_drawn: BoolArray, states: Axis) -> None:
    """Require that the episode from every drawn state ends."""
    is_nonterminating = markov.find_nonterminating_states(table) & is_drawn
    if np.any(is_nonterminating):
        raise ProblemError(
            "gamma = 1 needs every episode to end, but from states "
            f"{states.format_mask(is_nonterminating)} one can go on for ever. Use gamma in "
            "[0, 1), or name the `terminal` states."
        )
