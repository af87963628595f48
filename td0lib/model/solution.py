"""The fixed point of a problem, its values, the noise there, and the distance from it."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from td0lib.array_types import FloatArray
from td0lib.errors import ProblemError
from td0lib.model import fixed_point, markov
from td0lib.model.alignment import align_matrix, align_vector
from td0lib.model.axis import Axis
from td0lib.model.feature_span import compute_row_space
from td0lib.model.labels import is_data_frame
from td0lib.model.markov import END
from td0lib.model.metric import Metric, compute_value_norm, parse_metric
from td0lib.model.read_only import cached_array
from td0lib.model.row_blocks import compute_squared_norms
from td0lib.model.sample_distribution import SampleDistribution


class Solution(SampleDistribution):
    """The quantities of a `Problem` that rest on the equation ``A theta = b``."""

    @cached_array
    def A(self) -> FloatArray:
        """``E[phi psi^T]``, shape (d, d). The mean update is ``b - A theta``.

        Examples
        --------
        >>> from td0lib import Problem
        >>> Problem.from_chain([[1]], [3], [2], gamma=0.5).A.tolist()
        [[2.0]]
        """
        return fixed_point.compute_A(self)

    @cached_array
    def b(self) -> FloatArray:
        """``E[reward phi]``, shape (d,).

        Examples
        --------
        >>> from td0lib import Problem
        >>> Problem.from_chain([[1]], [3], [2], gamma=0.5).b.tolist()
        [6.0]
        """
        return self.Phi.T @ np.bincount(self.state, self.prob * self.reward, len(self.nu))

    @cached_array
    def A_on_span(self) -> FloatArray:
        """A in the coordinates of `span`, shape (r, r)."""
        if self.rank == self.d:
            return self.A
        return self.span.T @ self.A @ self.span

    @cached_property
    def min_eigenvalue_real_part(self) -> float:
        """The least real part of an eigenvalue of `A_on_span`: the slowest rate of the mean ODE."""
        return float(np.linalg.eigvals(self.A_on_span).real.min())

    @cached_array
    def _equation(self) -> fixed_point.ProjectedEquation:
        """A in a basis of the span in which the features are well conditioned."""
        return fixed_point.project_equation(self)

    @property
    def has_nearly_dependent_features(self) -> bool:
        """Whether the features are ill-conditioned under `nu`, whatever their units."""
        return self._equation.is_orthonormalized

    @cached_property
    def singular(self) -> bool:
        """Whether A is singular to working precision, even on the span."""
        return fixed_point.is_singular(self._equation)

    @cached_array
    def theta_offset(self) -> FloatArray:
        """The part of `theta0` that is never updated yet enters the targets, shape (d,).

        It is non-zero only if a next state is never drawn and has features outside the span.
        """
        if not self.theta0.any() or self.rank == self.d:
            return np.zeros(self.d)
        undrawn_states = np.setdiff1d(self.next_state, np.append(self.state, END))
        if undrawn_states.size == 0:
            return np.zeros(self.d)
        sampled_features = self.Phi[np.union1d(self.state, undrawn_states)]
        sampled_span = compute_row_space(sampled_features, self.feature_precision)
        if sampled_span.shape[1] == self.rank:
            return np.zeros(self.d)
        sampled_part = sampled_span @ (sampled_span.T @ self.theta0)
        return sampled_part - self.span @ (self.span.T @ self.theta0)

    @cached_array
    def theta_star(self) -> FloatArray:
        """The solution of ``A theta = b``, shape (d,).

        If there are several, it has the least norm among those that TD(0) can reach. It keeps
        any part of `theta0` that is never updated yet enters the targets.

        Raises
        ------
        ProblemError
            If there is no solution, or if the features are so nearly dependent that rounding
            moves `values` by more than 1e-4 of their size.

        Examples
        --------
        >>> from td0lib import Problem
        >>> Problem.from_chain([[1]], [1], [[1, 1]], gamma=0.5).theta_star.round(9).tolist()
        [1.0, 1.0]
        """
        return fixed_point.solve_fixed_point(self, self._equation, self.theta_offset)

    @cached_array
    def values(self) -> FloatArray:
        """``Phi theta*``, shape (S,). It is not fitted at a state that is never drawn.

        Examples
        --------
        >>> from td0lib import Problem
        >>> Problem.from_chain([[0, 1], [1, 0]], [3, 0], [1, 1], gamma=0.5).values.tolist()
        [3.0, 3.0]
        """
        return self.Phi @ self.theta_star

    @cached_array
    def true_values(self) -> FloatArray:
        """The expected return from each state, shape (S,).

        At ``gamma = 1`` it is NaN at a state that is never drawn and whose episode may not end.
        For a log it is the return in the chain of the logged frequencies, and NaN at a state of
        `Phi` that the log lacks.

        Raises
        ------
        ProblemError
            If a log has a state that occurs only as a next state, since the return after it is
            unknown.

        Examples
        --------
        >>> from td0lib import Problem
        >>> Problem.from_chain([[0, 1], [1, 0]], [3, 0], [1, 1], gamma=0.5).true_values.tolist()
        [4.0, 2.0]
        """
        if self.logged_transition_count is None:
            return markov.compute_true_values(self.table, self.gamma)
        is_unexplored = markov.find_unexplored_states(self.table)
        if is_unexplored.any():
            states = Axis("state", len(self.nu), self.state_labels)
            raise ProblemError(
                "The log does not determine the true values: it has no transition from the next "
                f"states {states.format_mask(is_unexplored)}, as after a truncated episode."
            )
        true_values = markov.compute_true_values(self.table, self.gamma)
        is_absent = ~self.table.nonterminal_mask & (compute_squared_norms(self.Phi) > 0)
        true_values[is_absent] = np.nan
        return true_values

    @cached_array
    def td_error(self) -> FloatArray:
        """The TD error of each outcome at theta*, shape (K,)."""
        V = np.append(self.values, 0)  # END indexes the 0
        return self.reward + self.gamma * V[self.next_state] - V[self.state]

    @cached_array
    def xi(self) -> FloatArray:
        """The noise of each outcome at theta*, ``td_error phi``, shape (K, d)."""
        return self.td_error[:, None] * self.phi

    @cached_array
    def Sigma(self) -> FloatArray:
        """The covariance of the noise `xi` at theta*, shape (d, d).

        Examples
        --------
        >>> from td0lib import Problem
        >>> Problem.from_chain([[0, 1], [1, 0]], [1, -1], [1, 1], gamma=0.5).Sigma.tolist()
        [[1.0]]
        """
        weights = np.bincount(self.state, self.prob * self.td_error**2, len(self.nu))
        return self.compute_gram_matrix(weights)

    def error(self, theta: ArrayLike, *, metric: Metric = "parameter") -> FloatArray:
        """Return the distance from theta*.

        Parameters
        ----------
        theta : array_like, shape (..., d)
            Parameter vectors. A Series, or the columns of a DataFrame, are aligned by label.
        metric : {"parameter", "value"}, default "parameter"
            The Euclidean norm of ``theta - theta*`` on the span, or the norm of
            ``Phi (theta - theta*)`` with each state weighted by `nu`.

        Returns
        -------
        ndarray, shape (...)
            The distance of each.

        Raises
        ------
        ProblemError
            If the last axis does not have one entry per feature, or `metric` is unknown.

        Examples
        --------
        >>> from td0lib import Problem
        >>> float(Problem.from_chain([[1]], [1], gamma=0.5).error([5]))
        3.0
        >>> float(Problem.from_chain([[1]], [1], [2], gamma=0.5).error([5], metric="value"))
        8.0
        """
        metric = parse_metric(metric)
        features = Axis("feature", self.d, self.feature_labels)
        if is_data_frame(theta):
            rows = Axis("row", len(theta))
            vectors = align_matrix("theta", theta.reset_index(drop=True), (rows, features))
        else:
            vectors = np.asarray(align_vector("theta", theta, features))
        if self.d > 1 and vectors.shape[-1:] not in [(), (self.d,)]:
            raise ProblemError(
                f"theta must have one entry per feature, {self.d} in all, along its last axis, "
                f"not shape {vectors.shape}."
            )
        difference = vectors - self.theta_star
        if metric == "value":
            return compute_value_norm(self, difference)
        if self.rank < self.d:
            difference = difference @ self.span
        return np.linalg.norm(difference, axis=-1)
