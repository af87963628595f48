"""The transition table of an MDP under a policy."""

import numpy as np
from scipy import sparse

from td0lib.array_types import BoolArray
from td0lib.model.axis import Axis
from td0lib.model.limits import MAX_ENTRIES, check_size_limit
from td0lib.model.markov import TransitionTable, merge_transitions
from td0lib.model.probabilities import normalize_probability_rows
from td0lib.model.readers.mdp_layouts import PairLayout
from td0lib.model.readers.mdp_rewards import read_pair_rewards
from td0lib.model.readers.options import parse_terminal_mask
from td0lib.model.readers.policy import parse_policy
from td0lib.model.readers.rewards import RewardRows, read_rewards
from td0lib.model.validation import to_dense


def read_mdp(
    layout: PairLayout, R: object, policy: object, terminal: object
) -> tuple[TransitionTable, Axis]:
    """Build the table of the chain that a policy induces.

    Parameters
    ----------
    layout : PairLayout
        The transition probabilities, from `read_transitions`.
    R, policy, terminal : object
        The arguments of `Problem.from_mdp`.

    Returns
    -------
    table : TransitionTable
        The outcomes.
    states : Axis
        The states, with the labels of P.

    Raises
    ------
    ProblemError
        If an argument is malformed.
    """
    states = layout.states
    actions = layout.actions
    check_size_limit("states times actions", states.size * actions.size, MAX_ENTRIES)
    terminal_mask = parse_terminal_mask(terminal, states)
    rewards = RewardRows(read_pair_rewards(R, layout, terminal_mask), layout.state, layout.action)

    has_transitions = (layout.P > 0).sum(axis=1) > 0  # False for a row of NaN too
    is_allowed = ~_find_barred_rows(layout, rewards, has_transitions)
    allowed_actions = np.zeros((states.size, actions.size), dtype=bool)
    allowed_actions[layout.state, layout.action] = is_allowed
    policy_matrix = parse_policy(policy, allowed_actions, terminal_mask, (states, actions))
    action_probability = policy_matrix[layout.state, layout.action]

    def describe_row(row: int) -> str:
        state = states.get_label(layout.state[row])
        action = actions.get_label(layout.action[row])
        return f"The row for state {state!r} and action {action!r}"

    # A malformed row is refused even if this policy does not take its action.
    is_taken = action_probability > 0
    is_validated = is_taken | (is_allowed & has_transitions & ~terminal_mask[layout.state])
    P = normalize_probability_rows(
        "P",
        layout.P,
        is_validated,
        describe_row,
        empty_row_remedy="If the episode ends in that state, name it in `terminal`. If the state "
        "lacks that action, bar it with a reward of -inf.",
    )
    P.data *= np.repeat(action_probability, np.diff(P.indptr))
    P.eliminate_zeros()
    transitions = P.tocoo()
    reward = read_rewards(rewards, transitions, terminal_mask, states)
    table = merge_transitions(
        terminal_mask, layout.state[transitions.row], transitions.col, reward, transitions.data
    )
    return table, states


def _find_barred_rows(
    layout: PairLayout, rewards: RewardRows, has_transitions: BoolArray
) -> BoolArray:
    """Return the mask of the rows that a reward of -inf bars.

    A reward on an impossible transition bars nothing, unless the row has no possible one.
    """
    if rewards.R.ndim == 1:
        return np.isneginf(to_dense(rewards.R))
    entries = sparse.coo_array(rewards.R)
    is_infinite = np.isneginf(entries.data)
    rows = entries.row[is_infinite]
    next_states = entries.col[is_infinite]
    is_barred = np.zeros(len(layout.state), dtype=bool)
    if rows.size:
        is_possible = layout.P[rows, next_states] != 0
        is_barred[rows[is_possible | ~has_transitions[rows]]] = True
    return is_barred
