"""The mean and the second moment of the error by single steps, with a bound on their rounding.

A step maps Z = E[z z'], for z = (e, 1), to T(Z) = E[(I - alpha u v') Z (I - alpha u v')']. The map
T is linear and preserves the semidefinite order. So if the rounding error of each step lies between
-D and D, the accumulated error lies between -R and R, where R becomes T(R) + D in each step.
"""

import sys
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from td0lib.array_types import BoolArray, FloatArray
from td0lib.model.jit import jit
from td0lib.model.problem import Problem
from td0lib.model.step_schedule import StepSchedule
from td0lib.model.validation import parse_iteration_counts
from td0lib.truth.cost_model import estimate_iid_operator_seconds
from td0lib.truth.moment_layout import MomentLayout
from td0lib.truth.moment_operators import IidMomentOperator
from td0lib.truth.moment_scaling import Scaling

# Twice the unit roundoff. The factor 2 covers the terms of second order, and the rounding of R.
ROUNDOFF = sys.float_info.epsilon
# The roundings in one term apart from its sums: the step size, the products and the coefficients.
EXTRA_ROUNDING_COUNT = 20
# Above the error of all subnormal products in one step, before the step size multiplies them.
UNDERFLOW_ERROR = 1e-290

MAX_CHUNK_STEPS = 2**13  # Bounds the memory of the step sizes, and the delay of Ctrl-C.
MAX_STORED_UNKNOWNS = 2500  # The stored matrices are built densely, in at most 100 MB.
# Seconds for one compiled step, and for each of its coefficients.
STEP_CALL = 4e-8
STEP_PER_COEFFICIENT = 1e-9


@dataclass(frozen=True, kw_only=True)
class StepMoments:
    """The moments of the error e = theta - theta*, in the r coordinates of the reduced problem.

    Attributes
    ----------
    mean : ndarray of shape (count, r)
    second_moment : ndarray of shape (count, r, r)
    mean_error : ndarray of shape (count,)
        A bound on the Euclidean norm of the rounding error of `mean`.
    second_moment_error : ndarray of shape (count, r, r)
        A matrix R such that the rounding error of `second_moment` is between -R and R, in the
        semidefinite order.
    is_finite : ndarray of shape (count,)
        False where a moment or its bound has overflowed.
    """

    mean: FloatArray
    second_moment: FloatArray
    mean_error: FloatArray
    second_moment_error: FloatArray
    is_finite: BoolArray


class _StepCosts(NamedTuple):
    """Estimated seconds, and whether they are those of stored matrices."""

    setup: float
    step: float
    is_stored: bool


class _RoundingModel(NamedTuple):
    """The constants of D: a bound on |H| in any outcome, E|xi|^2, and the roundings in a term."""

    gain: float
    noise: float
    rounding_count: int
    diagonal_indices: NDArray[np.uint64]


class _StoredStep(NamedTuple):
    """M1 and M2 in compressed sparse rows, with one pattern for both."""

    row_starts: NDArray[np.uint64]
    columns: NDArray[np.uint32]
    linear: FloatArray
    quadratic: FloatArray


@np.errstate(over="ignore", invalid="ignore")
def compute_step_moments(
    problem: Problem, schedule: StepSchedule, counts: ArrayLike, *, has_additive_noise: bool = True
) -> StepMoments:
    """Compute the first two moments of the error for iid samples, taking every step singly.

    The rounding bounds take the arrays of the reduced problem, theta* among them, as exact.

    Parameters
    ----------
    problem : Problem
        The moments are those of ``problem.reduced()``, from its `theta0`.
    schedule : StepSchedule
        The step sizes.
    counts : int or array_like of shape (count,)
        Numbers of updates, in any order. `estimate_step_seconds` gives the cost of the largest.
    has_additive_noise : bool, default True
        If False, the update is ``e' = (I - alpha phi psi^T) e``, without ``alpha xi``.

    Returns
    -------
    StepMoments

    Examples
    --------
    >>> coin = Problem.from_chain([[0.5, 0.5], [0.5, 0.5]], [1, -1], [1, 1], gamma=0)
    >>> compute_step_moments(coin, StepSchedule(1), [4]).second_moment.round(12).tolist()
    [[[0.25]]]
    """
    problem = problem.reduced()
    d = problem.d
    stops, stop_indices = np.unique(parse_iteration_counts(counts), return_inverse=True)
    stepper = _Stepper(problem, int(stops[-1]), has_additive_noise)
    history = np.empty((len(stops), 2, d + 1, d + 1))
    step = 0
    for index, stop in enumerate(stops):
        while step < stop and np.isfinite(stepper.state).all():
            end = min(step + MAX_CHUNK_STEPS, stop)
            stepper.take_steps(schedule(np.arange(step, end)))
            step = end
        history[index] = [stepper.layout.unpack_moments(row)[0] for row in stepper.state]

    Z, R = history[stop_indices].swapaxes(0, 1)
    # If -R <= E <= R, then |x'Ey| is at most sqrt(x'Rx y'Ry).
    mean_error = np.sqrt(np.linalg.trace(R[:, :d, :d])) * np.sqrt(R[:, d, d])
    return StepMoments(
        mean=Z[:, :d, d],
        second_moment=Z[:, :d, :d],
        mean_error=mean_error,
        second_moment_error=R[:, :d, :d],
        is_finite=np.isfinite(history[stop_indices]).all(axis=(1, 2, 3)),
    )


def estimate_step_seconds(problem: Problem, step_count: int) -> float:
    """Estimate the time of `compute_step_moments` on one core, from array sizes alone.

    Parameters
    ----------
    problem : Problem
        Its features may be dependent.
    step_count : int
        The largest number of updates.
    """
    costs = _estimate_costs(problem.reduced(), step_count)
    return costs.setup + step_count * costs.step


def _estimate_costs(problem: Problem, step_count: int) -> _StepCosts:
    """Choose the form that takes `step_count` steps sooner, its setup included."""
    d = problem.d
    operator_seconds = estimate_iid_operator_seconds(problem, d + 1, is_averaged=False)
    unknown_count = (d + 1) * (d + 2) // 2
    # An outcome couples the pairs in its phi to the pairs in its (psi, td_error).
    width = int((problem.Phi != 0).sum(axis=1).max())
    outcome_coefficient_count = width * (width + 1) // 2 * (2 * width + 1) * (width + 1)
    coefficient_count = d * int(np.count_nonzero(problem.A))
    coefficient_count += len(problem.prob) * outcome_coefficient_count
    step_seconds = STEP_CALL + STEP_PER_COEFFICIENT * min(coefficient_count, unknown_count**2)
    saved_seconds = step_count * (2 * operator_seconds - step_seconds)
    if unknown_count > MAX_STORED_UNKNOWNS or saved_seconds < unknown_count * operator_seconds:
        return _StepCosts(setup=0.0, step=2 * operator_seconds, is_stored=False)
    return _StepCosts(setup=unknown_count * operator_seconds, step=step_seconds, is_stored=True)


class _Stepper:
    """Advances `state`, whose two rows are the packed Z and R."""

    def __init__(self, problem: Problem, step_count: int, has_additive_noise: bool) -> None:
        d = problem.d
        self.layout = MomentLayout(d, layer_count=1, is_averaged=False)
        self._operator = IidMomentOperator(
            problem, Scaling.make_identity(problem), has_additive_noise=has_additive_noise
        )
        squared_norms = (problem.Phi * problem.Phi).sum(axis=1)[problem.state]
        noise = float(problem.prob @ (problem.td_error**2 * squared_norms))
        self._rounding = _RoundingModel(
            gain=(1 + problem.gamma) * problem.feature_bound**2,
            noise=noise if has_additive_noise else 0.0,
            rounding_count=2 * len(problem.prob) + len(self.layout.rows) + EXTRA_ROUNDING_COUNT,
            diagonal_indices=self.layout.diagonal_indices.astype(np.uint64),
        )
        self._stored_step = (
            self._store_step() if _estimate_costs(problem, step_count).is_stored else None
        )

        z = np.append(problem.theta0 - problem.theta_star, 1)
        self.state = np.zeros((2, len(self.layout.rows)))
        self.state[0] = self.layout.pack_moments(np.outer(z, z))
        # The subtraction and the outer product round no more than two steps of size 0.
        _add_rounding_bound(self._rounding, 0.0, self.state, self.state)
        self.state[1] *= 2

    def take_steps(self, step_sizes: FloatArray) -> None:
        """Take one step for each of `step_sizes`."""
        if self._stored_step is not None:
            _take_stored_steps(self._stored_step, self._rounding, step_sizes, self.state)
            return
        for alpha in step_sizes:
            terms = np.stack([self._compute_terms(row) for row in self.state], axis=1)
            next_state = self.state + alpha * (terms[0] + alpha * terms[1])
            _add_rounding_bound(self._rounding, alpha, self.state, next_state)
            self.state = next_state

    def _compute_terms(self, moments: FloatArray) -> FloatArray:
        """Apply M1 and M2 to packed moments. The result has shape (2, unknowns)."""
        terms = self._operator.compute_terms(self.layout.unpack_moments(moments))
        return np.stack([self.layout.pack_moments(term) for term in terms[1:]])

    def _store_step(self) -> _StoredStep:
        """Build M1 and M2 from their action on the unit vectors."""
        unit_vectors = np.eye(len(self.layout.rows))
        matrices = np.stack([self._compute_terms(vector) for vector in unit_vectors], axis=-1)
        pattern = sparse.csr_array(matrices.any(axis=0))
        rows, columns = pattern.nonzero()
        return _StoredStep(
            row_starts=pattern.indptr.astype(np.uint64),
            columns=columns.astype(np.uint32),
            linear=matrices[0][rows, columns],
            quadratic=matrices[1][rows, columns],
        )


@jit
def _add_rounding_bound(
    model: _RoundingModel, alpha: float, state: FloatArray, next_state: FloatArray
) -> None:
    """Add D, the bound on the rounding error of the step from `state`, to R in `next_state`.

    With t = E|e|^2, the absolute values of the terms that a step adds to E[e e'] have a norm of at
    most 2 alpha gain t + 2 alpha^2 (gain^2 t + noise). The mean moves by at most `mean_roundoff`
    sqrt(t), which the diagonal dominates with `mean_roundoff` times t for e and times 1 for 1.
    """
    d = len(model.diagonal_indices) - 1
    trace = 0.0
    for i in range(d):
        index = model.diagonal_indices[i]
        trace += abs(state[0, index]) + state[1, index]
    gain = alpha * model.gain
    term_norm = 2 * (gain * (1 + gain) * trace + alpha * alpha * model.noise)
    mean_roundoff = ROUNDOFF * (1 + model.rounding_count * gain)
    error = ROUNDOFF * (trace + model.rounding_count * term_norm) + mean_roundoff * trace
    error += (1 + alpha) ** 2 * UNDERFLOW_ERROR
    for i in range(d):
        next_state[1, model.diagonal_indices[i]] += error
    next_state[1, model.diagonal_indices[d]] += mean_roundoff


@jit
def _take_stored_steps(
    step: _StoredStep, rounding: _RoundingModel, step_sizes: FloatArray, state: FloatArray
) -> None:
    """Advance `state` in place, by one step for each of `step_sizes`."""
    next_state = np.empty_like(state)
    unknown_count = np.uint64(state.shape[1])
    for alpha in step_sizes:
        for row in range(unknown_count):
            moment_change = 0.0
            bound_change = 0.0
            for entry in range(step.row_starts[row], step.row_starts[row + np.uint64(1)]):
                coefficient = step.linear[entry] + alpha * step.quadratic[entry]
                moment_change += coefficient * state[0, step.columns[entry]]
                bound_change += coefficient * state[1, step.columns[entry]]
            next_state[0, row] = state[0, row] + alpha * moment_change
            next_state[1, row] = state[1, row] + alpha * bound_change
        _add_rounding_bound(rounding, alpha, state, next_state)
        for row in range(unknown_count):
            state[0, row] = next_state[0, row]
            state[1, row] = next_state[1, row]
