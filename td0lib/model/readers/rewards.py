"""The rewards of the transitions of a chain or an MDP, and the check on those that are dropped."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from td0lib.array_types import BoolArray, FloatArray, IntArray, Matrix
from td0lib.errors import ProblemError
from td0lib.model.axis import Axis
from td0lib.model.validation import to_dense


@dataclass(frozen=True)
class RewardRows:
    """Rewards with one row for each row of P: a state, or a state-action pair.

    Parameters
    ----------
    R : ndarray or csr_array, shape (L,) or (L, S)
        The reward of each row, or of each of its next states. It need not be finite.
    state, action : ndarray of int, shape (L,)
        The state and the action of each row. A chain has the one action 0.
    """

    R: Matrix
    state: IntArray
    action: IntArray

    def get_entries(
        self, rows: NDArray[np.integer], next_states: NDArray[np.integer]
    ) -> FloatArray:
        """Return the rewards of transitions.

        Parameters
        ----------
        rows, next_states : ndarray of int, shape (K,)
            The transitions.

        Returns
        -------
        ndarray, shape (K,)
            Their rewards.
        """
        if self.R.ndim == 1:
            return to_dense(self.R)[rows]
        return to_dense(self.R[rows, next_states])


def read_rewards(
    rewards: RewardRows, P: sparse.coo_array[np.float64], terminal_mask: BoolArray, states: Axis
) -> FloatArray:
    """Return the reward of each possible transition.

    Parameters
    ----------
    rewards : RewardRows
        The rewards as given.
    P : coo_array, shape (L, S)
        The possible transitions. The rows of terminal states are empty.
    terminal_mask : ndarray of bool, shape (S,)
        The terminal states.
    states : Axis
        Names the states in error messages.

    Returns
    -------
    ndarray, shape (P.nnz,)
        The rewards, in the order of the entries of `P`.

    Raises
    ------
    ProblemError
        If one is not finite, or if a terminal state has a reward that would never be paid.
    """
    reward = rewards.get_entries(P.row, P.col)
    is_finite = np.isfinite(reward)
    if not is_finite.all():
        entry = int(np.argmin(is_finite))
        raise ProblemError(
            f"R is {reward[entry]} or missing for the transition from state "
            f"{states.get_label(rewards.state[P.row[entry]])!r} to "
            f"{states.get_label(P.col[entry])!r}: it must be a finite number."
        )

    rows = np.flatnonzero(terminal_mask[rewards.state])
    if rows.size == 0:
        return reward
    terminal_rewards = rewards.get_entries(rows, rewards.state[rows])
    is_lost = np.isfinite(terminal_rewards) & (terminal_rewards != 0)
    if is_lost.any() and rewards.R.ndim == 1:
        is_lost &= ~_find_step_costs(rewards, rows, terminal_mask)
    elif is_lost.any():
        is_lost &= _find_unpaid_arrivals(P, reward, rewards.state[rows], terminal_rewards)
    if is_lost.any():
        first = int(np.argmax(is_lost))
        raise _make_lost_reward_error(
            states.get_label(rewards.state[rows[first]]), terminal_rewards[first]
        )
    return reward


def _find_step_costs(rewards: RewardRows, rows: IntArray, terminal_mask: BoolArray) -> BoolArray:
    """Return which `rows` have the reward that their action has in every non-terminal state."""
    R = to_dense(rewards.R)
    is_compared = ~terminal_mask[rewards.state] & np.isfinite(R)
    least = np.full(rewards.action.max() + 1, np.inf)
    greatest = np.full(rewards.action.max() + 1, -np.inf)
    np.minimum.at(least, rewards.action[is_compared], R[is_compared])
    np.maximum.at(greatest, rewards.action[is_compared], R[is_compared])
    actions = rewards.action[rows]
    return (least[actions] == R[rows]) & (greatest[actions] == R[rows])


def _find_unpaid_arrivals(
    P: sparse.coo_array[np.float64],
    reward: FloatArray,
    terminal_states: IntArray,
    terminal_rewards: FloatArray,
) -> BoolArray:
    """Return which terminal states have a reward on their self-loop, in place of one on arrival.

    Where arrivals have rewards of their own, the row of the terminal state is only filler.
    """
    state_count = P.shape[1]
    arrival_counts = np.bincount(P.col, minlength=state_count)
    paid_arrival_counts = np.bincount(P.col[reward != 0], minlength=state_count)
    is_unpaid = arrival_counts > 0
    depends_on_next_state = np.any((np.diff(P.row) == 0) & (np.diff(reward) != 0))
    if depends_on_next_state:
        is_unpaid &= paid_arrival_counts == 0
    # Complex numbers serve as pairs of a state and a reward.
    is_paid_on_arrival = np.isin(
        terminal_states + 1j * np.nan_to_num(terminal_rewards), P.col + 1j * reward
    )
    return is_unpaid[terminal_states] & ~is_paid_on_arrival


def _make_lost_reward_error(state: object, reward: float) -> ProblemError:
    """Return the error for a reward on a terminal state."""
    return ProblemError(
        f"R gives the terminal state {state!r} the reward {reward:.6g}, which would never be paid: "
        "rewards are paid on leaving a state, and the episode ends on entering this one. To pay "
        "it on arrival, give R the shape of P and add it to the transitions into that state, as "
        f"in R[:, {state!r}] += {reward:.6g} for a chain. To drop it, set it to 0."
    )
