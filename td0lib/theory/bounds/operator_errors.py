"""Bounds on the rounding errors of the maps that the block recursion applies to Z = E z z'."""

from dataclasses import dataclass

import numpy as np

from td0lib.array_types import FloatArray
from td0lib.model.problem import Problem
from td0lib.model.row_blocks import compute_squared_norms
from td0lib.theory.bounds.mean_propagator import EPSILON
from td0lib.theory.bounds.rounding import SUM_TOLERANCE

# The roundings in one term apart from its sums, and the effect of the error of A on A Z A'.
EXTRA_ROUNDING_COUNT = 64
# Above the error of all subnormal products in one second-order term. That term has the fourth power
# of the features as a factor, so with tiny features it underflows long before the error does.
UNDERFLOW_ERROR = 1e-300


@dataclass(frozen=True, kw_only=True)
class OperatorErrors:
    """Bounds on absolute rounding errors, in the spectral norm.

    Attributes
    ----------
    A : float
        For A.
    quadratic, constant : float
        For the second-order term: per unit of E|e|^2, and per unit of the constant entry of Z.
    """

    A: float
    quadratic: float
    constant: float

    def bound_second_order(self, Z: FloatArray) -> float:
        """Bound the rounding error of E[H Z H'], and of its difference from A Z A'.

        Parameters
        ----------
        Z : (d + 1, d + 1) array
            Positive semidefinite, with the constant coordinate last.
        """
        error = self.quadratic * Z[:-1, :-1].trace() + self.constant * Z[-1, -1]
        return float(error) + UNDERFLOW_ERROR


def bound_operator_errors(problem: Problem) -> OperatorErrors:
    """Bound the rounding errors from the magnitudes of the terms, before any cancellation.

    Parameters
    ----------
    problem : Problem
        Its features must have full rank.
    """
    state_norms = np.sqrt(np.append(compute_squared_norms(problem.Phi), 0))  # END indexes the 0
    norms = state_norms[problem.state]
    gains = norms * (norms + problem.gamma * state_norms[problem.next_state])
    # A term passes through two sums over outcomes or states, and at most four over features.
    rounding_count = 2 * len(problem.prob) + 4 * problem.d + EXTRA_ROUNDING_COUNT
    # The factor 2 covers the products of the error with the TD error.
    relative_error = 2 * rounding_count * EPSILON
    return OperatorErrors(
        A=SUM_TOLERANCE * float(problem.prob @ gains),
        quadratic=relative_error * float(problem.prob @ gains**2),
        constant=relative_error * float(problem.prob @ (norms * problem.td_error) ** 2),
    )
