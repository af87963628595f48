"""Runtime estimates for the exact moments, from array sizes alone.

The estimates choose between algorithms and reject calls that would take too long. They never read
a clock, so a call gives the same result on every machine. Only their order of magnitude matters.

Each constant is the time in seconds, on one core, for a call or for one unit of the size in its
name. To refit a group of them, time the method that its comment names on problems of several sizes,
and fit the formula in `estimate_costs` with `scipy.optimize.nnls`. Then check the totals with
``python3 run.py bench exact``, which prints the CPU time beside the estimate.
"""

import math
from dataclasses import dataclass

import numpy as np

from td0lib.model.problem import Problem
from td0lib.truth.collocation import DEGREE
from td0lib.truth.moment_operators import has_sparse_features
from td0lib.truth.periodicity import CyclicClasses

MAX_SECONDS = 120

# The most unknowns for which the recursion is stored as matrices. Above it, the matrix-free
# solvers are faster.
MAX_EXPLICIT_IID_UNKNOWNS = 140
MAX_EXPLICIT_MARKOV_UNKNOWNS = 200
# GMRES holds about 5 KB for each unknown, and diagonalizes a dense matrix over the states.
MAX_KRYLOV_UNKNOWNS = 250_000
MAX_KRYLOV_STATES = 2000

# One call of each of the two operators.
OPERATOR_CALL = 6e-5
IID_PER_OUTCOME = 1e-9
IID_PER_FEATURE_ENTRY = 8e-9
IID_PER_MOMENT_ENTRY = 1e-8
IID_PER_MULTIPLICATION = 8e-11
MARKOV_CALL = 1e-5
MARKOV_PER_UNKNOWN = 2e-9
MARKOV_PER_OUTCOME_MOMENT = 2e-10
MARKOV_PER_OUTCOME_PRODUCT = 2e-9

# `MomentRecursion.compute_increment`, `make_solver` and the solver itself, with stored matrices.
EXPLICIT_STEP_CALL = 6e-6
EXPLICIT_STEP_PER_ENTRY = 4e-10
INVERSION_CALL = 5e-5
INVERSION_PER_CUBED_UNKNOWNS = 2e-10
EXPLICIT_SOLVE_CALL = 1e-5
EXPLICIT_SOLVE_PER_ENTRY = 1e-9

# The first call of `MomentRecursion.make_solver`, and the solver itself, without stored matrices.
EIGENDECOMPOSITION_PER_CUBED_DIMENSION = 3e-9
LYAPUNOV_CALL = 5e-5
LYAPUNOV_PER_CUBED_DIMENSION = 4e-10
LYAPUNOV_PER_ENTRY = 4e-8

# One iteration of `MarkovNewtonSolver`, for each shift, apart from its calls to the recursion.
KRYLOV_PER_UNKNOWN = 4e-8
KRYLOV_PER_MULTIPLICATION = 4e-10

# `solve_interval`, apart from its calls to the recursion.
INTERVAL_CALL = 5e-4

TYPICAL_ITERATION_COUNT = 5
TYPICAL_KRYLOV_ITERATION_COUNT = 10
TYPICAL_INTERVALS_PER_LOG_STEP = 1.2
# Nodes must be several steps apart for a polynomial to stand in for the sequence.
MIN_INTERVAL_LENGTH = 4 * DEGREE
# An interval is tried at half of the length that breaks even, because it lets the next one grow.
BREAK_EVEN_FRACTION = 0.5


@dataclass(frozen=True, kw_only=True)
class RecursionCosts:
    """Estimated seconds for the operations of one `MomentRecursion`.

    Attributes
    ----------
    setup : float
        Building the recursion.
    step : float
        One evaluation of it.
    factorization : float
        Preparing the linear solver for one shift. Infinite where collocation is not used.
    solve : float
        One call of that solver.
    is_explicit : bool
        Whether the recursion is stored as matrices.
    period : int
        The period of the chain under Markov sampling. An interval is solved once for each phase.
    typical_iteration_count : int
        The iterations that an interval is expected to take.
    """

    setup: float
    step: float
    factorization: float
    solve: float
    is_explicit: bool
    period: int = 1
    typical_iteration_count: int = TYPICAL_ITERATION_COUNT

    @property
    def typical_interval_seconds(self) -> float:
        """The expected time of one collocation interval, over all phases."""
        return self.period * self.estimate_interval_seconds(self.typical_iteration_count)

    @property
    def min_interval_length(self) -> float:
        """The fewest steps for which a collocation interval is used in place of single steps."""
        break_even_length = self.typical_interval_seconds / self.step
        return max(MIN_INTERVAL_LENGTH * self.period, BREAK_EVEN_FRACTION * break_even_length)

    def estimate_interval_seconds(self, iteration_count: int) -> float:
        """Estimate the time of one collocation interval.

        Parameters
        ----------
        iteration_count : int
            The number of simplified Newton iterations.
        """
        # The shifts come in conjugate pairs, so there is one solver for every two nodes.
        per_node = self.factorization / 2 + iteration_count * (self.step + self.solve / 2)
        return INTERVAL_CALL + DEGREE * per_node

    def estimate_total_seconds(self, start: int, end: int) -> float:
        """Estimate the time to build the recursion and integrate from step `start` to `end`.

        Parameters
        ----------
        start, end : int
            The first and last step. Steps below `min_interval_length` are taken singly.
        """
        single_step_count = min(end - start, max(0, self.min_interval_length - start))
        seconds = self.setup + single_step_count * self.step
        if single_step_count == end - start:
            return seconds
        log_length = math.log((end + 1) / (start + single_step_count + 1))
        interval_count = 1 + TYPICAL_INTERVALS_PER_LOG_STEP * log_length
        return seconds + interval_count * self.typical_interval_seconds


def estimate_costs(
    problem: Problem,
    *,
    is_markov: bool,
    is_averaged: bool,
    single_steps: bool = False,
    is_rotated: bool = False,
) -> RecursionCosts:
    """Estimate the costs of a problem's moment recursion, and choose how it is stored.

    Parameters
    ----------
    problem : Problem
        Its features may be dependent: the rank is used for their number.
    is_markov, is_averaged : bool
        Whether samples follow one trajectory, and whether iterates are averaged.
    single_steps : bool
        Rule out collocation, by giving it an infinite cost.
    is_rotated : bool
        Whether the features will be rotated, which makes sparse ones dense.

    Returns
    -------
    RecursionCosts
    """
    rank = problem.rank
    dimension = 2 * rank + 1 if is_averaged else rank + 1
    unknown_count = dimension * (dimension + 1) // 2
    state_count = int(np.count_nonzero(problem.nu))
    period = 1
    if is_markov:
        if problem.on_policy:
            period = CyclicClasses.from_problem(problem).period
        operator_seconds = _estimate_markov_operator_seconds(problem, dimension, is_rotated)
        unknown_count *= 1 + state_count
        max_explicit_unknowns = MAX_EXPLICIT_MARKOV_UNKNOWNS
    else:
        operator_seconds = estimate_iid_operator_seconds(
            problem, dimension, is_averaged=is_averaged, is_rotated=is_rotated
        )
        max_explicit_unknowns = MAX_EXPLICIT_IID_UNKNOWNS

    if unknown_count <= max_explicit_unknowns:
        inversion_seconds = INVERSION_CALL + INVERSION_PER_CUBED_UNKNOWNS * unknown_count**3
        return RecursionCosts(
            setup=unknown_count * operator_seconds,
            step=EXPLICIT_STEP_CALL + EXPLICIT_STEP_PER_ENTRY * unknown_count**2,
            factorization=math.inf if single_steps else inversion_seconds,
            solve=EXPLICIT_SOLVE_CALL + EXPLICIT_SOLVE_PER_ENTRY * unknown_count**2,
            is_explicit=True,
            period=period,
        )
    if is_markov:
        is_too_large = unknown_count > MAX_KRYLOV_UNKNOWNS or state_count > MAX_KRYLOV_STATES
        has_collocation = not (single_steps or is_too_large)
        transform_seconds = KRYLOV_PER_MULTIPLICATION * (state_count + 2 * dimension)
        eigendecomposition_seconds = EIGENDECOMPOSITION_PER_CUBED_DIMENSION * state_count**3
        return RecursionCosts(
            setup=eigendecomposition_seconds if has_collocation else 0.0,
            step=operator_seconds,
            factorization=0.0 if has_collocation else math.inf,
            solve=2 * operator_seconds + (KRYLOV_PER_UNKNOWN + transform_seconds) * unknown_count,
            is_explicit=False,
            period=period,
            typical_iteration_count=TYPICAL_KRYLOV_ITERATION_COUNT,
        )
    return RecursionCosts(
        setup=EIGENDECOMPOSITION_PER_CUBED_DIMENSION * rank**3,
        step=operator_seconds,
        factorization=math.inf if single_steps else 0.0,
        solve=(
            LYAPUNOV_CALL
            + LYAPUNOV_PER_CUBED_DIMENSION * dimension**3
            + LYAPUNOV_PER_ENTRY * dimension**2
        ),
        is_explicit=False,
    )


def _estimate_markov_operator_seconds(problem: Problem, dimension: int, is_rotated: bool) -> float:
    """Estimate one call of the Markov operator on layers of the given dimension."""
    layer_size = dimension * (dimension + 1) // 2
    width = problem.rank
    if np.count_nonzero(problem.span) == problem.rank and not is_rotated:
        width = int((problem.Phi != 0).sum(axis=1).max())
    outcome_seconds = MARKOV_PER_OUTCOME_MOMENT * layer_size
    outcome_seconds += MARKOV_PER_OUTCOME_PRODUCT * (width + 1) * dimension
    layer_seconds = MARKOV_PER_UNKNOWN * layer_size * int(np.count_nonzero(problem.nu))
    return MARKOV_CALL + layer_seconds + outcome_seconds * len(problem.prob)


def estimate_iid_operator_seconds(
    problem: Problem, dimension: int, *, is_averaged: bool, is_rotated: bool = False
) -> float:
    """Estimate one call of the iid operator.

    Parameters
    ----------
    problem : Problem
        Its features may be dependent: the rank is used for their number.
    dimension : int
        The size of the moment matrix.
    is_averaged, is_rotated : bool
        As in `estimate_costs`.
    """
    rank = problem.rank
    state_count = len(problem.nu)
    pass_count = 2 if is_averaged else 1
    seconds = (
        OPERATOR_CALL
        + IID_PER_OUTCOME * len(problem.prob)
        + IID_PER_FEATURE_ENTRY * state_count * rank
        + IID_PER_MOMENT_ENTRY * dimension**2 * pass_count
    )
    is_span_axis_aligned = np.count_nonzero(problem.span) == rank
    if has_sparse_features(problem) and is_span_axis_aligned and not is_rotated:
        return seconds
    return seconds + IID_PER_MULTIPLICATION * (state_count + dimension) * rank**2
