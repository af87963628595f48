"""Copies of a problem with another first iterate, other coordinates or other units."""

from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from td0lib.model.alignment import align_vector
from td0lib.model.axis import Axis
from td0lib.model.limits import MAX_MAGNITUDE
from td0lib.model.read_only import freeze_arrays
from td0lib.model.solution import Solution
from td0lib.model.validation import parse_float, parse_vector

# The cached properties that `starting_at` passes on to its copy, as theta0 does not affect them.
THETA0_INDEPENDENT_PROPERTIES = (
    "_is_drawn",
    "state",
    "next_state",
    "reward",
    "prob",
    "phi",
    "phi_next",
    "psi",
    "A",
    "b",
    "span",
    "A_on_span",
    "_equation",
    "singular",
    "min_eigenvalue_real_part",
    "true_values",
    "feature_bound",
)


class Transformations(Solution):
    """The methods of a `Problem` that return a changed copy."""

    def starting_at(self, theta0: ArrayLike | None) -> Self:
        """Return a copy with another first iterate. It shares this problem's arrays.

        Parameters
        ----------
        theta0 : array_like, shape (d,), or None
            The first iterate. A Series is aligned by label. None returns this problem.

        Returns
        -------
        Problem
            The copy.

        Raises
        ------
        ProblemError
            If `theta0` has the wrong shape, or an entry past 1e50 in size.

        Examples
        --------
        >>> from td0lib import Problem
        >>> Problem.from_chain([[1]], [1], gamma=0.5).starting_at([7]).theta0.tolist()
        [7.0]
        """
        if theta0 is None:
            return self
        aligned = align_vector("theta0", theta0, Axis("feature", self.d, self.feature_labels))
        entries = parse_vector("theta0", aligned, self.d, "feature")
        parse_float("The largest entry of theta0 in size", abs(entries).max(), 0, MAX_MAGNITUDE)
        problem = replace(self, theta0=entries)
        for name in vars(self).keys() & THETA0_INDEPENDENT_PROPERTIES:
            vars(problem)[name] = vars(self)[name]
        return problem

    def reduced(self) -> Self:
        """Return the same problem in the coordinates of `span`, where the features have full rank.

        Returns
        -------
        Problem
            A problem with r features, or this one if it has full rank.

        Examples
        --------
        >>> from td0lib import Problem
        >>> Problem.from_chain([[1]], [1], [[3, 4]], gamma=0.5).reduced().d
        1
        """
        return self if self.rank == self.d else self._reduced

    @cached_property
    def _reduced(self) -> Self:
        """The reduced problem, whose rewards include what `theta_offset` adds to the targets."""
        offset_values = np.append(self.Phi @ self.theta_offset, 0)  # END indexes the 0
        reward = self.table.reward + self.gamma * offset_values[self.table.next_state]
        return replace(
            self,
            table=replace(self.table, reward=freeze_arrays(reward)),
            Phi=freeze_arrays(self.Phi @ self.span),
            theta0=self.theta0 @ self.span,
            feature_labels=None,
            feature_precision=0.0,
        )

    def scaled(self, features: float = 1.0, rewards: float = 1.0) -> Self:
        """Return a copy with the features and the rewards multiplied.

        Parameters
        ----------
        features, rewards : float, default 1
            Positive factors. theta* is multiplied by ``rewards / features``, and so is `theta0`.

        Returns
        -------
        Problem
            The copy.

        Raises
        ------
        ProblemError
            If a factor is not positive, or the result is past 1e50 in size.

        Examples
        --------
        >>> from td0lib import Problem
        >>> Problem.from_chain([[1]], [1], gamma=0.5).scaled(rewards=3).theta_star.tolist()
        [6.0]
        """
        feature_factor = parse_float("features", features, 0, closed=False)
        reward_factor = parse_float("rewards", rewards, 0, closed=False)
        problem = replace(
            self,
            table=replace(self.table, reward=freeze_arrays(self.table.reward * reward_factor)),
            Phi=freeze_arrays(self.Phi * feature_factor),
            theta0=self.theta0 * reward_factor / feature_factor,
        )
        problem._check_magnitudes()
        return problem

    def rescaled(self) -> Self:
        """Return a copy that satisfies A2: feature norms at most 1/2, rewards at most 1 in size.

        Returns
        -------
        Problem
            The copy, with the factors in its `notes`; or this problem if it satisfies A2.

        Examples
        --------
        >>> from td0lib import Problem
        >>> Problem.from_chain([[1]], [4], gamma=0.5).rescaled().notes
        ('Rescaled to satisfy A2: features times 0.5, rewards times 0.25.',)
        """
        if self.satisfies_A2:
            return self
        factors = self.A2_scale_factors
        note = (
            f"Rescaled to satisfy A2: features times {factors.features:.6g}, "
            f"rewards times {factors.rewards:.6g}."
        )
        problem = self.scaled(features=factors.features, rewards=factors.rewards)
        return replace(problem, loading_notes=(*self.loading_notes, note))
