"""The two sampling models: independent samples, or one trajectory of the chain."""

from typing import Literal

import numpy as np

from td0lib.array_types import FloatArray
from td0lib.errors import ProblemError
from td0lib.model.markov import END
from td0lib.model.problem import Problem

type Sampling = Literal["iid", "markov"]

# A restart flow below this fraction of a state's weight is the rounding error of a subtraction.
MIN_RESTART_FRACTION = 1e-12


def is_markov_sampling(sampling: Sampling) -> bool:
    """Validate `sampling`, and return whether it is "markov".

    Parameters
    ----------
    sampling : {"iid", "markov"}
        The caller's argument.

    Raises
    ------
    ProblemError
        If `sampling` is any other value.
    """
    if sampling not in ("iid", "markov"):
        raise ProblemError(f"sampling must be 'iid' or 'markov', not {sampling!r}.")
    return sampling == "markov"


def compute_restart_distribution(problem: Problem) -> FloatArray:
    """Compute the distribution of the state after an episode ends, which keeps `nu` stationary.

    Parameters
    ----------
    problem : Problem
        An on-policy problem with S states.

    Returns
    -------
    ndarray of shape (S,)
        The probability of each state. All zeros if no episode ends.

    Raises
    ------
    ProblemError
        If the problem is off-policy.
    """
    if not problem.on_policy and problem.logged_transition_count is not None:
        raise ProblemError(
            "sampling='markov' follows the chain of the logged frequencies, which needs complete "
            "episodes, but this log enters some states more often than it leaves them. Use "
            "sampling='iid'."
        )
    if not problem.on_policy:
        raise ProblemError(
            "sampling='markov' follows one trajectory, but this problem's state weights are not "
            "the frequencies of its own chain. Omit weights, or use sampling='iid'."
        )
    is_nonterminal = problem.next_state != END
    if is_nonterminal.all():
        return np.zeros_like(problem.nu)
    inflow = np.bincount(
        problem.next_state[is_nonterminal],
        weights=problem.prob[is_nonterminal],
        minlength=len(problem.nu),
    )
    restart_flow = problem.nu - inflow
    restart_flow[restart_flow <= MIN_RESTART_FRACTION * problem.nu] = 0
    if not restart_flow.any():
        # Episodes end so rarely that the flow is lost in rounding, and `nu` does not show it.
        return problem.nu if problem.start is None else problem.start
    return restart_flow / restart_flow.sum()
