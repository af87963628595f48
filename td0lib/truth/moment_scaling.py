"""Power-of-two scaling of the error, which lets its moments exceed the range of float64.

Coordinate i of the error is stored in units of ``2**exponent[i]``. One exponent for all coordinates
would not do: where a feature does not depend on the one that grows, its moments would underflow,
and they may be all that remains after the transient.

A feature's exponent is at least that of every feature that it depends on. So the features of one
state share an exponent, and the scaled recursion is that of the same problem with each TD error
and each discount multiplied by a power of two that is at most 1.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from td0lib.array_types import BoolArray, FloatArray, IntArray, SparseMatrix
from td0lib.model.markov import END
from td0lib.model.problem import Problem

# Exponents change when one is this far from its target. A small value keeps all coordinates
# visible to the error control, and a large one rebuilds the recursion less often.
MAX_EXPONENT_DRIFT = 12


@dataclass(frozen=True)
class Scaling:
    """Base-2 exponents of the units, at least 0: one for each feature, and one for each state."""

    feature_exponents: IntArray
    state_exponents: IntArray

    @classmethod
    def make_identity(cls, problem: Problem) -> Self:
        """Return the scaling that leaves the moments of `problem` unchanged.

        Parameters
        ----------
        problem : Problem
            It gives the numbers of features and states.
        """
        return cls(np.zeros(problem.d, np.int64), np.zeros(len(problem.nu), np.int64))

    @cached_property
    def max_exponent(self) -> int:
        """The largest exponent, which is 0 for the identity."""
        return int(self.feature_exponents.max())

    def scale_matrix(self, A: FloatArray) -> FloatArray:
        """Express a linear map of errors in the scaled units.

        Parameters
        ----------
        A : ndarray of shape (d, d)
            The map in the original units. Scaling by powers of two adds no rounding error.
        """
        return np.ldexp(A, self.feature_exponents - self.feature_exponents[:, None])


class FeatureGraph:
    """Which features of `problem` depend on which, through any number of updates."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem

    @cached_property
    def _support(self) -> SparseMatrix:
        """(S, d): 1 where a feature is non-zero."""
        return sparse.csr_array(self._problem.Phi != 0).astype(np.float64)

    @cached_property
    def depends_on(self) -> BoolArray:
        """(d, d): whether the error in feature j can reach feature i. A transitive closure."""
        problem = self._problem
        edges = self._support.T @ self._support
        if problem.gamma > 0:
            is_nonterminal = problem.next_state != END
            sources = self._support[problem.state[is_nonterminal]]
            successors = self._support[problem.next_state[is_nonterminal]]
            edges += sources.T @ successors
        reachable = edges.toarray() > 0
        while True:
            weights = reachable.astype(np.float32)
            extended = weights @ weights > 0
            if np.array_equal(extended, reachable):
                return extended
            reachable = extended

    def update_scaling(self, scaling: Scaling, variances: FloatArray) -> Scaling:
        """Choose units in which the largest second moments are near 1.

        Parameters
        ----------
        scaling : Scaling
            The current units.
        variances : ndarray of shape (d,)
            Each feature's second moment, in those units.

        Returns
        -------
        Scaling
            `scaling` itself, if it is close enough.
        """
        if scaling.max_exponent == 0 and variances.max() < 4.0**MAX_EXPONENT_DRIFT:
            return scaling
        _, relative_exponents = np.frexp(np.sqrt(variances))
        magnitudes = np.where(variances > 0, scaling.feature_exponents + relative_exponents, 0)
        exponents = np.where(self.depends_on, magnitudes, 0).max(axis=1, initial=0)
        if abs(exponents - scaling.feature_exponents).max() <= MAX_EXPONENT_DRIFT:
            return scaling
        # All features of a state have the same exponent, so this mean is exact.
        feature_counts = np.maximum(np.diff(self._support.indptr), 1)
        state_exponents = self._support @ exponents / feature_counts
        return Scaling(exponents, state_exponents.astype(np.int64))
