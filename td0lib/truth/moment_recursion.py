"""The moment recursion as a map on vectors, with the linear solves that collocation needs."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from td0lib.array_types import FloatArray, InexactArray, IntArray
from td0lib.model.limits import check_size_limit
from td0lib.model.problem import Problem
from td0lib.truth.eigenbases import Eigendecomposition, diagonalize_approximately
from td0lib.truth.markov_operator import MarkovMomentOperator
from td0lib.truth.moment_layout import MomentLayout, Part
from td0lib.truth.moment_operators import IidMomentOperator, compute_summation_increment
from td0lib.truth.moment_scaling import FeatureGraph, Scaling
from td0lib.truth.periodicity import CyclicClasses

type Solver = Callable[[InexactArray], InexactArray]

# Where the shift exceeds the operator's norm by this factor, dividing by it is a good solver.
DOMINANT_SHIFT_RATIO = 300
# A growth rate below this fraction of the largest entry of its matrix is rounding error.
GROWTH_RATE_RESOLUTION = 1e-12
# Errors are relative to the traces plus this, so that moments near underflow need no accuracy.
TRACE_FLOOR = 1e-280
# Markov sampling holds several arrays of this size: 80 MB each.
MAX_MARKOV_ENTRIES = 10**7


class MomentRecursion:
    """The change of the packed moments in one step of TD(0).

    Parameters
    ----------
    problem : Problem
        A problem whose features have full rank.
    is_markov, is_averaged : bool
        Whether samples follow one trajectory, and whether z includes the sum of the errors.
    is_explicit : bool
        Whether to store M0, M1 and M2 as matrices, which is faster for few unknowns.
    metric_weights : ndarray of shape (d,), optional
        The weight of each squared coordinate in the reported error. The default is 1.

    Attributes
    ----------
    layout : MomentLayout
    scaling : Scaling
        The units of the moments, which `rescale_moments` changes.
    """

    def __init__(
        self,
        problem: Problem,
        *,
        is_markov: bool,
        is_averaged: bool,
        is_explicit: bool,
        metric_weights: FloatArray | None = None,
    ) -> None:
        layer_count = 1 + int(np.count_nonzero(problem.nu)) if is_markov else 1
        if is_markov:
            dimension = 2 * problem.d + 1 if is_averaged else problem.d + 1
            entry_count = layer_count * dimension**2
            description = "second moments over all states for the exact error of Markov samples"
            check_size_limit(description, entry_count, MAX_MARKOV_ENTRIES)
        self.layout = MomentLayout(problem.d, layer_count, is_averaged)
        self.scaling = Scaling.make_identity(problem)
        self._problem = problem
        self._is_markov = is_markov
        self._is_averaged = is_averaged
        self._is_explicit = is_explicit
        self._metric_weights = np.ones(problem.d) if metric_weights is None else metric_weights
        self._feature_graph = FeatureGraph(problem)
        self._stable_step_size = 0.0
        self._eigendecomposition: Eigendecomposition | None = None
        self._build_operator()
        if is_explicit:
            unit_vectors = np.eye(len(self.layout.rows))
            columns = [self._compute_terms(unit_vector) for unit_vector in unit_vectors]
            self._unscaled_matrices = np.stack(columns, axis=-1)
            self._matrices = self._unscaled_matrices

    def compute_increment(self, step_powers: FloatArray, moments: FloatArray) -> FloatArray:
        """Return what one step adds to `moments`.

        Parameters
        ----------
        step_powers : ndarray of shape (3,)
            (1, alpha, alpha^2), for the step size alpha.
        moments : ndarray of shape (unknowns,)
            Packed moments, in the units of `scaling`.
        """
        if self._is_explicit:
            return step_powers @ (self._matrices @ moments)
        if isinstance(self._operator, MarkovMomentOperator):
            return self._operator.compute_increment(step_powers, moments)
        return step_powers @ self._compute_terms(moments)

    def compute_increments(self, step_powers: FloatArray, moments: FloatArray) -> FloatArray:
        """Return `compute_increment` of each node.

        Parameters
        ----------
        step_powers : ndarray of shape (nodes, 3)
            The powers of each node's step size.
        moments : ndarray of shape (nodes, unknowns)
            Each node's packed moments.
        """
        return np.array(list(map(self.compute_increment, step_powers, moments, strict=True)))

    @cached_property
    def cyclic_classes(self) -> CyclicClasses | None:
        """The classes of a periodic chain under Markov sampling, and otherwise None."""
        if not self._is_markov:
            return None
        cycle = CyclicClasses.from_problem(self._problem)
        return cycle if cycle.period > 1 else None

    @property
    def needs_krylov_solver(self) -> bool:
        """Whether `make_solver` does not apply, as for Markov samples without stored matrices."""
        return self._is_markov and not self._is_explicit

    def diagonalize_drift(self) -> Eigendecomposition:
        """Approximately diagonalize E[u v'], or A padded with zeros, once for each scaling."""
        if self._eigendecomposition is None:
            unpadded = diagonalize_approximately(self._A)
            identity = np.eye(self.layout.shape[1] - len(self._A))
            self._eigendecomposition = Eigendecomposition(
                np.pad(unpadded.values, (0, len(identity))),
                block_diag(unpadded.vectors, identity),
                block_diag(unpadded.inverse_vectors, identity),
            )
        return self._eigendecomposition

    @cached_property
    def mixing_eigendecomposition(self) -> Eigendecomposition:
        """An approximate diagonalization of -M0 across the centered layers, for Markov samples."""
        assert isinstance(self._operator, MarkovMomentOperator)
        # In these units a reversible chain is symmetric, however uneven its distribution.
        units = np.sqrt(self._operator.nu)
        matrix = self._operator.build_mixing_matrix() * units / units[:, None]
        balanced = diagonalize_approximately(matrix)
        return Eigendecomposition(
            balanced.values, units[:, None] * balanced.vectors, balanced.inverse_vectors / units
        )

    def make_solver(self, shift: complex, alpha: float) -> Solver:
        """Return a function that approximately solves shift x - increment(x) = residual for x.

        Without stored matrices only M1 is kept, which leaves a Lyapunov equation.

        Parameters
        ----------
        shift : complex
            The multiple of the identity in the system.
        alpha : float
            The step size at which the increment is evaluated.

        Returns
        -------
        Solver
            It maps a residual of shape (unknowns,) to x of the same shape.
        """
        if self._is_explicit:
            matrix = np.tensordot(alpha ** np.arange(3), self._matrices, axes=1)
            inverse = np.linalg.inv(shift * np.eye(len(matrix)) - matrix)
            return lambda residual: inverse @ residual
        if alpha * np.linalg.norm(self._A, 1) < abs(shift) / DOMINANT_SHIFT_RATIO:
            return lambda residual: residual / shift

        drift = self.diagonalize_drift()
        gain = 1 / (shift + alpha * np.add.outer(drift.values, drift.values))

        def solve_lyapunov(residual: InexactArray) -> InexactArray:
            matrices = self.layout.unpack_moments(residual)
            return self.layout.pack_moments(drift.solve_lyapunov(matrices, gain))

        return solve_lyapunov

    def rescale_moments(self, moments: FloatArray) -> FloatArray:
        """Update `scaling` if the moments are far from 1, to avoid overflow and underflow.

        Parameters
        ----------
        moments : ndarray of shape (unknowns,)
            Finite packed moments, in the current units.

        Returns
        -------
        ndarray of shape (unknowns,)
            The same moments in the new units: `moments` itself if the units are unchanged.
        """
        d = self._problem.d
        diagonal = abs(moments[self.layout.diagonal_indices])
        variances = diagonal[:d]
        if self._is_averaged:
            variances = np.maximum(variances, diagonal[d + 1 :])
        scaling = self._feature_graph.update_scaling(self.scaling, variances)
        if scaling is self.scaling:
            return moments
        old_exponents = self._compute_entry_exponents()
        self.set_scaling(scaling)
        return np.ldexp(moments, old_exponents - self._compute_entry_exponents())

    def set_scaling(self, scaling: Scaling) -> None:
        """Make the recursion act on moments in the units of `scaling`.

        Parameters
        ----------
        scaling : Scaling
            The new units. The caller converts any moments that it holds.
        """
        self.scaling = scaling
        if self._is_explicit:
            exponents = self._compute_entry_exponents()
            self._matrices = np.ldexp(self._unscaled_matrices, exponents - exponents[:, None])
        else:
            self._build_operator()

    def compute_squared_norms(self, diagonals: FloatArray, part: Part) -> FloatArray:
        """Return E|e|^2 or E|s|^2 in the metric, in units of ``4**scaling.max_exponent``.

        Parameters
        ----------
        diagonals : ndarray of shape (..., dimension)
            Diagonals of layer 0, in the current units.
        part : Part
            `ERROR` or `ERROR_SUM`.

        Returns
        -------
        ndarray of shape (...)
        """
        weights = np.ldexp(1.0, 2 * (self.scaling.feature_exponents - self.scaling.max_exponent))
        return diagonals[..., self.layout.coordinate_parts == part] @ (
            weights * self._metric_weights
        )

    def compute_error_scale(self, node_moments: FloatArray) -> FloatArray:
        """Return the Cauchy-Schwarz bound on each moment, to which its error is compared.

        A squared coordinate is bounded by the trace of its part, with or without the metric's
        weights. The lesser bound makes the result accurate in the metric.

        Parameters
        ----------
        node_moments : ndarray of shape (nodes, unknowns)
            Packed moments. The least traces over the nodes are used.

        Returns
        -------
        ndarray of shape (unknowns,)
        """
        layout = self.layout
        diagonals = node_moments[:, layout.diagonal_indices]
        variances = abs(diagonals).min(axis=0)
        for part in (Part.ERROR, Part.ERROR_SUM) if self._is_averaged else (Part.ERROR,):
            is_in_part = layout.coordinate_parts == part
            trace = abs(diagonals[:, is_in_part].sum(axis=1)).min()
            weighted_trace = abs(diagonals[:, is_in_part] @ self._metric_weights).min()
            variances[is_in_part] = np.minimum(trace, weighted_trace / self._metric_weights)
        norms = np.sqrt(variances + TRACE_FLOOR)
        return norms[layout.rows] * norms[layout.columns]

    def compute_block_growth_rate(self, alpha: float) -> float:
        """Return how fast the log error of a block of features grows per step of size `alpha`.

        A block is a set of features that all depend on each other. Where there are several, the
        error of one can be far below the others' and grow unnoticed. The result is 0 if none
        grows, if there is one block, or without stored matrices.

        Parameters
        ----------
        alpha : float
            The step size. One that is found stable is remembered, and smaller ones then give 0.
        """
        if alpha <= self._stable_step_size or self._block_matrices is None:
            return 0.0
        increment = np.tensordot(alpha ** np.arange(3), self._block_matrices, axes=1)
        rate = np.linalg.eigvals(increment).real.max()
        if rate > GROWTH_RATE_RESOLUTION * abs(increment).max():
            return math.log1p(rate) / 2
        self._stable_step_size = alpha
        return 0.0

    @cached_property
    def _block_matrices(self) -> FloatArray | None:
        """M0, M1 and M2 on the second moments within blocks, with no coupling between blocks."""
        if not self._is_explicit or self._problem.A.all():
            return None
        depends_on = self._feature_graph.depends_on
        if depends_on.all():
            return None
        blocks = (depends_on & depends_on.T).argmax(axis=1)
        entries = np.flatnonzero(self.layout.columns < self._problem.d)
        entries = entries[blocks[self.layout.rows[entries]] == blocks[self.layout.columns[entries]]]
        entry_blocks = blocks[self.layout.rows[entries]]
        matrices = self._unscaled_matrices[:, entries[:, None], entries]
        return np.where(entry_blocks[:, None] == entry_blocks, matrices, 0)

    def _build_operator(self) -> None:
        """Build all that depends on the scaling in the matrix-free form."""
        self._operator: IidMomentOperator | MarkovMomentOperator
        if self._is_markov:
            entry_indices = self.layout.entry_indices
            self._operator = MarkovMomentOperator(self._problem, self.scaling, entry_indices)
        else:
            self._operator = IidMomentOperator(self._problem, self.scaling)
        self._A = self.scaling.scale_matrix(self._problem.A)
        self._eigendecomposition = None

    def _compute_entry_exponents(self) -> IntArray:
        """Return the base-2 exponent of the unit of each packed moment."""
        feature_exponents = self.scaling.feature_exponents
        coordinate_exponents = np.concatenate([feature_exponents, [0], feature_exponents])
        return coordinate_exponents[self.layout.rows] + coordinate_exponents[self.layout.columns]

    def _compute_terms(self, moments: FloatArray) -> FloatArray:
        """Apply M0, M1 and M2 without stored matrices. The result has shape (3, unknowns)."""
        if isinstance(self._operator, MarkovMomentOperator):
            return np.stack([self._operator.compute_increment(row, moments) for row in np.eye(3)])
        d = self._problem.d
        Z = self.layout.unpack_moments(moments)
        terms = list(self._operator.compute_terms(Z))
        if self._is_averaged:
            terms = [term + compute_summation_increment(term, d) for term in terms]
            terms[0] += compute_summation_increment(Z, d)
        return np.stack([self.layout.pack_moments(term) for term in terms])
