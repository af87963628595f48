"""The states of a log as indices, whether it gave them as labels or as feature vectors."""

from dataclasses import dataclass

import numpy as np

from td0lib.array_types import IntArray
from td0lib.model.axis import Axis
from td0lib.model.readers.options import Features

MISSING_NEXT_STATE_REMEDY = (
    "If the episode ends there, mark the transition as `terminated`. If the log just stops, give "
    "the next state or remove the transition."
)


@dataclass(frozen=True)
class LoggedStates:
    """The N transitions of a log, between S states.

    Parameters
    ----------
    state, next_state : ndarray of int, shape (N,)
        The index of each state. `next_state` is `END` where the transition is terminated.
    states : Axis
        The states.
    features : Features
        Their features.
    is_anonymous : bool
        Whether the indices are internal, and so mean nothing in a message.
    notes : tuple of str
        What was assumed.
    """

    state: IntArray
    next_state: IntArray
    states: Axis
    features: Features
    is_anonymous: bool = False
    notes: tuple[str, ...] = ()


def find_first_occurrences(codes: IntArray) -> IntArray:
    """Return the position at which each code first occurs.

    Parameters
    ----------
    codes : ndarray of int, shape (N,)
        Numbered from 0 in order of first occurrence, as by ``pandas.factorize``.

    Returns
    -------
    ndarray of int
        One position per code.
    """
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
