"""Sums and norms over a problem's outcomes, without large outcomes-by-features arrays.

An outcome has the features phi of its state, psi = phi - gamma phi', and a TD error at theta*.
A small problem forms psi for each outcome. A large one expands every product of psi into products
of the features of states. That expansion cancels when psi is much shorter than phi, so each of its
results is moved to the safe side by a bound on the rounding error.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import override

import numpy as np
from scipy import sparse

from td0lib.array_types import FloatArray, InexactArray, Matrix
from td0lib.model.markov import END
from td0lib.model.metric import Metric, compute_metric_matrix
from td0lib.model.problem import Problem
from td0lib.model.row_blocks import iterate_row_blocks
from td0lib.model.validation import to_dense

# Outcomes times features. Above this, the expansion by state is the faster of the two.
MAX_TABLE_SIZE = 500_000
# Entries of one dense block of feature rows: 8 MB.
BLOCK_SIZE = 2**20
# States whose inner products with all their successors are one matrix product.
STATES_PER_BLOCK = 64


class OutcomeSums(ABC):
    """The sums over outcomes that the bounds need. Build one with `build_outcome_sums`.

    Arrays "per state" have one entry for each row of `features`. A `transform` T has shape
    (d, k), and maps a feature vector x to x'T.

    Attributes
    ----------
    features : (states, d) array, dense or sparse
        The features of each state that an outcome leaves or enters. The end of an episode counts
        as a state, with zero features.
    source, target : (outcomes,) int arrays
        The rows of `features` that each outcome leaves and enters.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        used_mask = np.zeros(len(problem.nu) + 1, dtype=bool)  # the last entry is for END
        used_mask[problem.state] = True
        used_mask[problem.next_state] = True
        states = np.append(np.arange(len(problem.nu)), END)[used_mask]
        rows = np.cumsum(used_mask) - 1
        self.source = rows[problem.state]
        self.target = rows[problem.next_state]
        self.state_count = len(states)
        nonterminal_mask = states != END
        self.features: Matrix = problem.Phi[states]
        if isinstance(self.features, np.ndarray):
            self.features[~nonterminal_mask] = 0
        else:
            mask = sparse.diags_array(nonterminal_mask.astype(float))
            self.features = sparse.csr_array(mask @ self.features)

    def sum_by_state(self, values: FloatArray) -> FloatArray:
        """Return, per state, the sum of probability times `values` over the outcomes leaving it.

        Parameters
        ----------
        values : (outcomes,) array
            One number for each outcome.

        Returns
        -------
        (states,) array
        """
        return np.bincount(self.source, self.problem.prob * values, self.state_count)

    def build_transition_matrix(self, values: FloatArray | float = 1.0) -> Matrix:
        """Return the sum of probability times `values` for each pair of source and target.

        Parameters
        ----------
        values : (outcomes,) array or float, optional
            By default the result is the joint distribution of source and target.

        Returns
        -------
        (states, states) array, dense or sparse
        """
        entries = self.problem.prob * values
        shape = (self.state_count, self.state_count)
        return sparse.csr_array((entries, (self.source, self.target)), shape=shape)

    def compute_absolute_features(self) -> Matrix:
        """Return the entrywise absolute value of `features`."""
        # abs() of a union of array types has no precise type.
        return self.features.__abs__()

    def compute_feature_norms(self, transform: InexactArray, order: int = 2) -> FloatArray:
        """Return the norm of phi'T per state.

        Parameters
        ----------
        transform : (d, k) array
            T, real or complex.
        order : {2, 1}, optional
            The order of the norm.

        Returns
        -------
        (states,) array
        """
        products = (np.asarray(block @ transform) for block in self._split_rows())
        return np.concatenate([np.linalg.norm(product, order, axis=1) for product in products])

    def evaluate_quadratic_form(self, matrix: FloatArray) -> FloatArray:
        """Return phi' matrix phi per state.

        Parameters
        ----------
        matrix : (d, d) array
            The matrix of the form.

        Returns
        -------
        (states,) array
        """
        values = [np.vecdot(block @ matrix, to_dense(block)) for block in self._split_rows()]
        return np.concatenate(values)

    def bound_metric_matrix(self, metric: Metric) -> FloatArray:
        """Bound the matrix of `metric` above, in the Loewner order.

        Parameters
        ----------
        metric : {"parameter", "value"}
            The problem's features must have full rank.

        Returns
        -------
        (d, d) array
            Positive definite, also where rounding makes the computed Gram matrix singular.
        """
        d = self.problem.d
        if metric == "parameter":
            return np.eye(d)
        matrix = compute_metric_matrix(self.problem, metric)
        # By Cauchy-Schwarz, entry (i, j) is off by at most this times the root of (i, i) (j, j).
        relative_error = (self.state_count + d) * np.finfo(float).eps
        return matrix + np.diag(d * relative_error * np.diag(matrix))

    def _split_rows(self) -> Iterator[Matrix]:
        """Yield `features` in blocks that are small enough to make dense."""
        row_count = BLOCK_SIZE // self.problem.d
        for start in range(0, self.state_count, row_count):
            yield self.features[start : start + row_count]

    @abstractmethod
    def bound_phi_moment(self, state_sums: FloatArray, transform: FloatArray) -> FloatArray:
        """Bound the sum over states of `state_sums` T' phi phi' T above, in the Loewner order.

        Parameters
        ----------
        state_sums : (states,) array
            Non-negative weights that already include the probabilities, as from `sum_by_state`.
        transform : (d, k) array
            The transform T.

        Returns
        -------
        (k, k) array
        """

    @abstractmethod
    def bound_psi_moment(
        self, state_weights: FloatArray, transform: FloatArray | None = None
    ) -> FloatArray:
        """Bound E[w g g'] above in the Loewner order, where g = (-TD error, T' psi).

        Row and column 0 of the result belong to the TD error.

        Parameters
        ----------
        state_weights : (states,) array
            The non-negative weight w of each source state, without its probability.
        transform : (d, k) array, optional
            T, by default the identity.

        Returns
        -------
        (k + 1, k + 1) array
        """

    @abstractmethod
    def bound_psi_norms(self, transform: FloatArray) -> FloatArray:
        """Bound the Euclidean norm of psi'T above, per outcome.

        Parameters
        ----------
        transform : (d, k) array
            The transform T.

        Returns
        -------
        (outcomes,) array
        """

    @abstractmethod
    def bound_psi_l1_norms(self, transform: FloatArray) -> FloatArray:
        """Bound the 1-norm of psi'T above, per outcome.

        Parameters
        ----------
        transform : (d, k) array
            The transform T.

        Returns
        -------
        (outcomes,) array
        """

    @abstractmethod
    def bound_inner_products(self) -> FloatArray:
        """Bound phi' psi below, per outcome."""


class _TabulatedSums(OutcomeSums):
    """Evaluates each definition directly, on a table with one row per outcome."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.features = to_dense(self.features)
        self.phi = self.features[self.source]
        self.psi = self.phi - problem.gamma * self.features[self.target]

    @override
    def build_transition_matrix(self, values: FloatArray | float = 1.0) -> Matrix:
        if self.state_count > STATES_PER_BLOCK:
            return super().build_transition_matrix(values)
        # Constructing a sparse matrix would dominate the cost of a small problem.
        matrix = np.zeros((self.state_count, self.state_count))
        np.add.at(matrix, (self.source, self.target), self.problem.prob * values)
        return matrix

    @override
    def bound_phi_moment(self, state_sums: FloatArray, transform: FloatArray) -> FloatArray:
        transformed = self.features @ transform
        return (transformed.T * state_sums) @ transformed

    @override
    def bound_psi_moment(
        self, state_weights: FloatArray, transform: FloatArray | None = None
    ) -> FloatArray:
        psi = self.psi if transform is None else self.psi @ transform
        g = np.concatenate([-self.problem.td_error[:, None], psi], axis=1)
        return (g.T * (self.problem.prob * state_weights[self.source])) @ g

    @override
    def bound_psi_norms(self, transform: FloatArray) -> FloatArray:
        return np.linalg.norm(self.psi @ transform, axis=1)

    @override
    def bound_psi_l1_norms(self, transform: FloatArray) -> FloatArray:
        return np.linalg.norm(self.psi @ transform, 1, axis=1)

    @override
    def bound_inner_products(self) -> FloatArray:
        return np.vecdot(self.phi, self.psi)


class _ExpandedSums(OutcomeSums):
    """Expands psi = phi - gamma phi' and sums state by state."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.transitions = self.build_transition_matrix()
        self.error_transitions = self.build_transition_matrix(problem.td_error)
        self.successor_features = self.transitions @ self.features
        self.squared_errors = self.sum_by_state(problem.td_error**2)
        self.squared_norms = (self.features * self.features).sum(axis=1)
        # A sum of n terms is off by less than n eps times the sum of their magnitudes. No result
        # passes through more than one sum over a state's outcomes, two over states and two over
        # features, besides a few single operations.
        max_outcomes = np.bincount(self.source).max()
        term_count = max_outcomes + 2 * self.state_count + 2 * problem.d + 8
        self.relative_error = term_count * np.finfo(float).eps

    @override
    def bound_phi_moment(self, state_sums: FloatArray, transform: FloatArray) -> FloatArray:
        moment = to_dense(self.features.T @ _scale_rows(self.features, state_sums))
        return transform.T @ self._round_up(moment, np.diag(moment)) @ transform

    @override
    def bound_psi_moment(
        self, state_weights: FloatArray, transform: FloatArray | None = None
    ) -> FloatArray:
        gamma = self.problem.gamma
        outflow = state_weights * self.transitions.sum(axis=1)
        inflow = state_weights @ self.transitions
        square_weights = outflow + gamma**2 * inflow
        # The moment of psi is half_moment plus its transpose, which takes one matrix product.
        half_moment = np.zeros((self.problem.d, self.problem.d))
        squares = np.zeros(self.problem.d)
        for rows in iterate_row_blocks(self.features):
            block = self.features[rows]
            weighted = _scale_rows(block, square_weights[rows])
            successors = _scale_rows(self.successor_features[rows], 2 * gamma * state_weights[rows])
            half_moment += to_dense(block.T @ (weighted - successors)) / 2
            squares += (block * weighted).sum(axis=0)
        error_outflow = state_weights * self.error_transitions.sum(axis=1)
        error_inflow = state_weights @ self.error_transitions

        moment = np.empty((self.problem.d + 1, self.problem.d + 1))
        moment[0, 0] = state_weights @ self.squared_errors
        moment[0, 1:] = (gamma * error_inflow - error_outflow) @ self.features
        moment[1:, 0] = moment[0, 1:]
        moment[1:, 1:] = half_moment + half_moment.T
        # (|phi_i| + gamma |phi'_i|)^2 is at most 2 (phi_i^2 + gamma^2 phi'_i^2).
        magnitudes = np.concatenate([moment[0, :1], 2 * squares])
        moment = self._round_up(moment, magnitudes)
        if transform is None:
            return moment
        augmented = np.zeros((len(moment), transform.shape[1] + 1))
        augmented[0, 0] = 1
        augmented[1:, 1:] = transform
        return augmented.T @ moment @ augmented

    @override
    def bound_psi_norms(self, transform: FloatArray) -> FloatArray:
        gamma = self.problem.gamma
        form = transform @ transform.T
        state_squares = self.evaluate_quadratic_form(form)
        squares = state_squares[self.source] + gamma**2 * state_squares[self.target]
        squares -= 2 * gamma * self._evaluate_bilinear_form(form)
        magnitudes = self._bound_magnitudes(transform)
        magnitudes = magnitudes[self.source] + magnitudes[self.target]
        return np.sqrt(squares + self.relative_error * magnitudes**2)

    @override
    def bound_psi_l1_norms(self, transform: FloatArray) -> FloatArray:
        norms = self.compute_feature_norms(transform, order=1)
        return norms[self.source] + self.problem.gamma * norms[self.target]

    @override
    def bound_inner_products(self) -> FloatArray:
        mixed = self._evaluate_bilinear_form(np.eye(self.problem.d))
        products = self.squared_norms[self.source] - self.problem.gamma * mixed
        magnitudes = 2 * self.squared_norms[self.source] + self.squared_norms[self.target]
        return products - self.relative_error * magnitudes

    def _bound_magnitudes(self, transform: FloatArray) -> FloatArray:
        """Bound the norm of |phi|' |T| per state, by the triangle inequality over rows of T."""
        return self.compute_absolute_features() @ np.linalg.norm(transform, axis=1)

    def _round_up(self, moment: FloatArray, magnitudes: FloatArray) -> FloatArray:
        """Cover errors of up to relative_error sqrt(m_i m_j) in entry (i, j), by Cauchy-Schwarz."""
        return moment + np.diag(len(moment) * self.relative_error * magnitudes)

    def _evaluate_bilinear_form(self, matrix: FloatArray) -> FloatArray:
        """Return phi' matrix phi_next per outcome."""
        order = np.argsort(self.source, kind="stable")
        starts = np.arange(0, self.state_count, STATES_PER_BLOCK)
        groups = np.split(order, np.searchsorted(self.source[order], starts[1:]))
        values = np.empty(len(order))
        for start, outcomes in zip(starts, groups, strict=True):
            transformed = self.features[start : start + STATES_PER_BLOCK] @ matrix
            targets, target_index = np.unique(self.target[outcomes], return_inverse=True)
            products = self.features[targets] @ transformed.T
            values[outcomes] = products[target_index, self.source[outcomes] - start]
        return values


def _scale_rows(matrix: Matrix, weights: FloatArray) -> Matrix:
    """Return diag(weights) matrix."""
    if isinstance(matrix, np.ndarray):
        return weights[:, None] * matrix
    return sparse.csr_array(sparse.diags_array(weights) @ matrix)


def build_outcome_sums(problem: Problem, max_table_size: int = MAX_TABLE_SIZE) -> OutcomeSums:
    """Prepare the sums over the outcomes of `problem`.

    Parameters
    ----------
    problem : Problem
        The problem whose outcomes are summed.
    max_table_size : int
        The largest number of outcomes times features for which psi is formed per outcome.

    Returns
    -------
    OutcomeSums
    """
    if len(problem.prob) * problem.d <= max_table_size:
        return _TabulatedSums(problem)
    return _ExpandedSums(problem)
