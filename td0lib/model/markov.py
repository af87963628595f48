"""A Markov reward process that may terminate: its state distribution and its values."""

from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph

from td0lib.array_types import BoolArray, FloatArray, IntArray, SparseMatrix
from td0lib.errors import ProblemError
from td0lib.model.axis import Axis
from td0lib.model.matrices import build_sparse_matrix
from td0lib.model.read_only import ReadOnlyArrays, cached_array, copy_unless_frozen, freeze_arrays
from td0lib.model.solvers import (
    MAX_DENSE_STATES,
    compute_stationary_distribution,
    solve_bellman_equation,
)

END = -1  # the next state of an outcome that ends the episode
MAX_LISTED_CLASSES = 4  # keeps an error message short
INFLOW_TOLERANCE = 1e-9  # relative; admits a stationary distribution that the caller computed


@dataclass(frozen=True, eq=False)
class TransitionTable(ReadOnlyArrays):
    """The outcomes of every state, one per row.

    A state without rows is terminal, except in a log, which may just lack its outcomes.
    The table holds read-only copies of the arrays.

    Parameters
    ----------
    state_count : int
        The number of states, S.
    state, next_state : ndarray of int, shape (K,)
        The transition of each outcome. `next_state` is `END` where the episode ends.
    reward : ndarray, shape (K,)
        The reward of each outcome.
    probability : ndarray, shape (K,)
        The probability of each outcome, given its state.
    """

    state_count: int
    state: IntArray
    next_state: IntArray
    reward: FloatArray
    probability: FloatArray

    def __post_init__(self) -> None:
        for field in fields(self):
            object.__setattr__(self, field.name, copy_unless_frozen(getattr(self, field.name)))

    @cached_array
    def nonterminal_mask(self) -> BoolArray:
        """The states that have outcomes, shape (S,)."""
        return np.bincount(self.state, minlength=self.state_count) > 0

    def average_by_state(self, outcome_values: FloatArray | BoolArray) -> FloatArray:
        """Return the conditional expectation of a quantity, given the state.

        Parameters
        ----------
        outcome_values : ndarray, shape (K,)
            The quantity, for each outcome.

        Returns
        -------
        ndarray, shape (S,)
            Its expectation; 0 at a terminal state.
        """
        weighted_values = self.probability * outcome_values
        return np.asarray(np.bincount(self.state, weighted_values, self.state_count), dtype=float)

    def build_substochastic_matrix(self) -> SparseMatrix:
        """Return the (S, S) transition matrix, whose rows lack the probability of ending."""
        return sum_by_transition(
            self.probability,
            state=self.state,
            next_state=self.next_state,
            state_count=self.state_count,
        )

    def build_transition_matrix(self, start: FloatArray | None = None) -> SparseMatrix:
        """Return the transition matrix, with the end of an episode as one more, last state.

        Parameters
        ----------
        start : ndarray, shape (S,), optional
            The distribution that follows the end. By default its row is empty.

        Returns
        -------
        csr_array, shape (S + 1, S + 1)
            The transition probabilities.
        """
        S = self.state_count
        if start is None:
            start = np.zeros(S)
        first_states = np.flatnonzero(start)
        next_state = np.where(self.next_state == END, S, self.next_state)
        return build_sparse_matrix(
            np.concatenate([self.probability, start[first_states]]),
            rows=np.concatenate([self.state, np.full_like(first_states, S)]),
            columns=np.concatenate([next_state, first_states]),
            shape=(S + 1, S + 1),
        )


def sum_by_transition(
    weights: FloatArray, *, state: IntArray, next_state: IntArray, state_count: int
) -> SparseMatrix:
    """Add up one weight per outcome by transition, without the outcomes that end the episode.

    Parameters
    ----------
    weights : ndarray, shape (K,)
        The weight of each outcome.
    state, next_state : ndarray of int, shape (K,)
        Its transition. `next_state` may be `END`.
    state_count : int
        The number of states, S.

    Returns
    -------
    csr_array, shape (S, S)
        The sums.
    """
    is_nonterminal = next_state != END
    return build_sparse_matrix(
        weights[is_nonterminal],
        rows=state[is_nonterminal],
        columns=next_state[is_nonterminal],
        shape=(state_count, state_count),
    )


def merge_transitions(
    terminal_mask: BoolArray,
    state: NDArray[np.integer],
    next_state: NDArray[np.integer],
    reward: FloatArray,
    probability: FloatArray,
) -> TransitionTable:
    """Build a table in which outcomes that differ only in probability are added up.

    Outcomes with different rewards stay separate, since their spread is noise.

    Parameters
    ----------
    terminal_mask : ndarray of bool, shape (S,)
        A transition into one of these states ends the episode.
    state, next_state : ndarray of int, shape (K,)
        The transitions. `next_state` may be `END`.
    reward, probability : ndarray, shape (K,)
        Their rewards and conditional probabilities. Those of probability 0 are dropped.

    Returns
    -------
    TransitionTable
        Sorted by state, then next state, then reward.
    """
    next_state = np.where(terminal_mask[next_state], END, next_state)
    order = np.lexsort((reward, next_state, state))
    order = order[probability[order] > 0]
    is_first = np.zeros(len(order), dtype=bool)
    is_first[0] = True
    for column in (state, next_state, reward):
        is_first[1:] |= np.diff(column[order]) != 0
    first_rows = order[is_first]
    total_probability = np.add.reduceat(probability[order], np.flatnonzero(is_first))
    return TransitionTable(
        state_count=len(terminal_mask),
        state=freeze_arrays(state[first_rows].astype(np.int64)),
        next_state=freeze_arrays(next_state[first_rows].astype(np.int64)),
        reward=freeze_arrays(reward[first_rows]),
        probability=freeze_arrays(total_probability),
    )


def _find_reachable_states(P: SparseMatrix, source_mask: BoolArray) -> BoolArray:
    """Return the mask of the states that some path reaches from a source."""
    sources = np.flatnonzero(source_mask)
    distances = csgraph.dijkstra(P, indices=sources, unweighted=True, min_only=True)
    return np.isfinite(distances)


def _find_closed_classes(P: SparseMatrix) -> tuple[IntArray, BoolArray]:
    """Return each state's communicating class, and the mask of the classes without an exit."""
    class_count, class_index = csgraph.connected_components(P, connection="strong")
    source_classes = np.repeat(class_index, np.diff(P.indptr))
    is_exit = source_classes != class_index[P.indices]
    is_closed = np.ones(class_count, dtype=bool)
    is_closed[source_classes[is_exit]] = False
    return class_index.astype(np.int64), is_closed


def find_nonterminating_states(table: TransitionTable) -> BoolArray:
    """Return the states from which an episode may never end.

    Parameters
    ----------
    table : TransitionTable
        The chain.

    Returns
    -------
    ndarray of bool, shape (S,)
        The mask of those states.
    """
    reversed_P = table.build_transition_matrix().T.tocsr()
    can_terminate = _find_reachable_states(reversed_P, np.append(~table.nonterminal_mask, True))
    return _find_reachable_states(reversed_P, ~can_terminate)[:-1]


def find_unexplored_states(table: TransitionTable) -> BoolArray:
    """Return the next states that have no outcomes, as where a logged episode was truncated.

    Parameters
    ----------
    table : TransitionTable
        The chain.

    Returns
    -------
    ndarray of bool, shape (S,)
        The mask of those states.
    """
    is_entered = np.zeros(table.state_count, dtype=bool)
    is_entered[table.next_state[table.next_state != END]] = True
    return is_entered & ~table.nonterminal_mask


def find_implicit_terminal_states(table: TransitionTable) -> BoolArray:
    """Return the states that model the end of an episode without being declared terminal.

    These are the absorbing states that pay no reward, as in pymdptoolbox. Larger recurrent
    classes count only if none of them pays a reward while some transient state does.

    Parameters
    ----------
    table : TransitionTable
        The chain.

    Returns
    -------
    ndarray of bool, shape (S,)
        The mask of those states. It is empty unless an episode can end in one or elsewhere.
    """
    S = table.state_count
    pays_reward = np.append(table.average_by_state(table.reward != 0) > 0, True)
    precedes_reward = table.average_by_state(pays_reward[table.next_state]) > 0
    if np.all(pays_reward[:S] | precedes_reward | ~table.nonterminal_mask):
        return np.zeros(S, dtype=bool)  # the usual case, settled without a graph search

    class_index, is_closed = _find_closed_classes(table.build_transition_matrix())
    is_recurrent = is_closed[class_index[:S]] & table.nonterminal_mask
    if pays_reward[:S].any() and not pays_reward[:S][is_recurrent].any():
        implicit_mask = is_recurrent
    else:
        is_singleton = np.bincount(class_index)[class_index[:S]] == 1
        implicit_mask = is_recurrent & is_singleton & ~pays_reward[:S]
    ends_episode = np.append(implicit_mask, True)[table.next_state] & ~implicit_mask[table.state]
    return implicit_mask & ends_episode.any()


def make_states_terminal(table: TransitionTable, terminal_mask: BoolArray) -> TransitionTable:
    """Return a table in which the given states end the episode.

    Parameters
    ----------
    table : TransitionTable
        The chain.
    terminal_mask : ndarray of bool, shape (S,)
        The states to make terminal.

    Returns
    -------
    TransitionTable
        The chain without their outcomes.
    """
    probability = np.where(terminal_mask[table.state], 0.0, table.probability)
    return merge_transitions(
        terminal_mask, table.state, table.next_state, table.reward, probability
    )


def compute_state_distribution(
    table: TransitionTable, start: FloatArray | None, states: Axis
) -> FloatArray:
    """Return the long-run fraction of time in each state.

    Parameters
    ----------
    table : TransitionTable
        The chain.
    start : ndarray, shape (S,), or None
        The distribution of the first state of every episode. Each recurrent class is weighted
        by the probability of being absorbed in it.
    states : Axis
        Names the states in an error message.

    Returns
    -------
    ndarray, shape (S,)
        The distribution.

    Raises
    ------
    ProblemError
        If there are several recurrent classes and no `start`.
    """
    P = table.build_transition_matrix(start)
    if start is None:
        is_reachable = np.append(table.nonterminal_mask, False)
    else:
        is_reachable = _find_reachable_states(P, np.append(start > 0, True))
    class_index, is_closed = _find_closed_classes(P)
    is_recurrent = is_reachable & is_closed[class_index]
    recurrent_classes = _group_by_class(np.flatnonzero(is_recurrent), class_index)

    if len(recurrent_classes) == 1:
        class_probabilities = np.ones(1)
    elif start is None:
        raise _make_multichain_error(recurrent_classes, states)
    else:
        entry_flow = _compute_entry_flow(P, is_reachable & ~is_recurrent)
        class_flow = np.bincount(class_index, entry_flow)[np.unique(class_index[is_recurrent])]
        class_probabilities = class_flow / entry_flow.sum()

    # Indexing a small chain is much faster if it is dense.
    transitions = P.toarray() if table.state_count <= MAX_DENSE_STATES else P
    nu = np.zeros(table.state_count + 1)
    for members, probability in zip(recurrent_classes, class_probabilities, strict=True):
        nu[members] = probability
        if len(members) > 1:
            nu[members] *= compute_stationary_distribution(transitions[members][:, members])
    return nu[:-1] / nu[:-1].sum()


def _group_by_class(members: IntArray, class_index: IntArray) -> list[IntArray]:
    """Split the states `members` into their classes, in the order of the class indices."""
    ordered = members[np.argsort(class_index[members], kind="stable")]
    return np.split(ordered, np.flatnonzero(np.diff(class_index[ordered])) + 1)


def _make_multichain_error(recurrent_classes: list[IntArray], states: Axis) -> ProblemError:
    """Return the error for a chain without a unique stationary distribution."""
    listed = sorted(recurrent_classes, key=min)[:MAX_LISTED_CLASSES]
    texts = [states.format_mask(np.isin(np.arange(states.size), members)) for members in listed]
    if len(recurrent_classes) > MAX_LISTED_CLASSES:
        texts.append("...")
    return ProblemError(
        f"The chain has {len(recurrent_classes)} recurrent classes ({', '.join(texts)}), so its "
        "stationary distribution is not unique. Give `start` or `weights`, or `terminal` if "
        "episodes end there."
    )


def _compute_entry_flow(P: SparseMatrix, transient_mask: BoolArray) -> FloatArray:
    """Return the flow into each recurrent state, if entering one restarted the chain.

    It is proportional to the probability of absorption there. The last transient state is the
    end of an episode, whose row is the start distribution.
    """
    transient_rows = P[transient_mask]
    inner_P = transient_rows[:, transient_mask]
    exit_P = transient_rows[:, ~transient_mask]
    transient_count = inner_P.shape[0]
    empty_columns = sparse.csr_array((transient_count, transient_count - 1))
    restart_column = sparse.csr_array(exit_P.sum(axis=1)[:, None])
    restart_P = sparse.hstack([empty_columns, restart_column])
    entry_flow = np.zeros(len(transient_mask))
    entry_flow[~transient_mask] = (
        compute_stationary_distribution((inner_P + restart_P).tocsr()) @ exit_P
    )
    return entry_flow


def is_on_policy_distribution(table: TransitionTable, nu: FloatArray) -> bool:
    """Return whether `nu` is the state distribution of the chain from some start.

    That is so exactly if no state receives more weight in one step than it has.

    Parameters
    ----------
    table : TransitionTable
        The chain.
    nu : ndarray, shape (S,)
        The distribution.

    Returns
    -------
    bool
        Whether it is on-policy.
    """
    inflow = nu @ table.build_substochastic_matrix()
    return bool(np.all(inflow <= nu * (1 + INFLOW_TOLERANCE)))


def compute_true_values(table: TransitionTable, gamma: float) -> FloatArray:
    """Solve the Bellman equation ``V = r + gamma P V``.

    Parameters
    ----------
    table : TransitionTable
        The chain.
    gamma : float
        The discount, in [0, 1].

    Returns
    -------
    ndarray, shape (S,)
        The values. At ``gamma = 1`` they are NaN where an episode may never end.
    """
    has_value = np.ones(table.state_count, dtype=bool)
    if gamma == 1:
        has_value = ~find_nonterminating_states(table)
    P = table.build_substochastic_matrix()[has_value][:, has_value]
    mean_reward = table.average_by_state(table.reward)
    end_probability = table.average_by_state(table.next_state == END)
    end_probability[~table.nonterminal_mask] = 1
    exit_probability = 1 - gamma + gamma * end_probability
    V = np.full(table.state_count, np.nan)
    V[has_value] = solve_bellman_equation(
        gamma * P, exit_probability[has_value], mean_reward[has_value]
    )
    return V
