"""Stationary distributions and values of Markov chains of any size.

Sparse LU fills in on a chain that mixes fast, and a Krylov method stalls on one that mixes slowly.
So states are first eliminated exactly by censoring (stochastic complementation), for as long as the
chain stays sparse. That removes paths, trees and most of a grid, and leaves one of two cases:

- A small chain is solved densely: by Grassmann-Taksar-Heyman (GTH) elimination for the stationary
  distribution, and by LU for the values.
- A large chain usually mixes fast, and is solved by GCROT(m, k). If that stalls, it is
  preconditioned with an incomplete LU factorization.

Back substitution through the rounds of censoring then recovers the eliminated states.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from td0lib.array_types import BoolArray, FloatArray, Matrix, SparseMatrix
from td0lib.errors import ProblemError
from td0lib.model.validation import to_dense

# Censoring.
MAX_DENSE_STATES = 1200  # The cost of dense elimination is cubic in the number of states.
MAX_FILL_IN = 2_000_000  # The number of entries that censoring may add, which bounds its memory.
MIN_PIVOT = 1e-200  # Dividing by a smaller probability could overflow.
# A round considers the states whose cost is within this factor of this quantile of all costs.
CANDIDATE_COST_FACTOR = 4
CANDIDATE_COST_QUANTILE = 0.01
MIN_ELIMINATED_FRACTION = 0.003  # A smaller round does not repay its pass over the matrix.

# The Krylov method.
MAX_OUTER_ITERATIONS = 25  # A chain that needs more has a bottleneck, and is preconditioned.
VALUE_RTOL = 1e-11
CORRECTION_RTOL = 1e-8  # Two corrections at this tolerance reach machine precision.
CORRECTION_COUNT = 2
CORRECTION_ATOL_FACTOR = 1e-15  # A residual this small, relative to the iterate, is rounding error.
MAX_DISAGREEMENT = 1e-7  # In the 1-norm, between the solutions from two initial guesses.
MIN_FLOW = 1e-300  # Every state of an irreducible chain must keep a positive probability.

# The incomplete LU preconditioner.
ILU_DIAGONAL_SHIFT = 1e-12  # The balance equations are singular without it.
ILU_DROP_TOLERANCE = 1e-9  # Small, so that the weak links of a bottleneck are kept.
ILU_MAX_ENTRIES = 40_000_000  # About 500 MB.
ILU_MIN_FILL_FACTOR = 2


@dataclass(frozen=True)
class CensoringRound:
    """The elimination of E states with no transitions between them, which leaves K states.

    Attributes
    ----------
    eliminated_mask : ndarray of bool, shape (K + E,)
        The eliminated states, among those that earlier rounds left.
    pivots : ndarray, shape (E,)
        The probability of leaving each eliminated state.
    inflow : sparse array, shape (K, E)
        The transition probabilities into the eliminated states, divided by their pivots. This is
        the expected time that one step from a kept state leads to in each of them.
    outflow : sparse array, shape (E, K)
        The transition probabilities out of the eliminated states.
    """

    eliminated_mask: BoolArray
    pivots: FloatArray
    inflow: SparseMatrix
    outflow: SparseMatrix

    def merge_entries(self, *, eliminated: FloatArray, kept: FloatArray) -> FloatArray:
        """Interleave two vectors in the order of the states.

        Parameters
        ----------
        eliminated : ndarray, shape (E,)
            The entries of the eliminated states.
        kept : ndarray, shape (K,)
            The entries of the other states.

        Returns
        -------
        ndarray, shape (K + E,)
        """
        merged = np.empty(len(self.eliminated_mask))
        merged[self.eliminated_mask] = eliminated
        merged[~self.eliminated_mask] = kept
        return merged


@dataclass(frozen=True)
class CensoredChain:
    """A chain observed only on the K states that censoring kept.

    Attributes
    ----------
    off_diagonal : sparse array, shape (K, K)
        The transition probabilities between distinct states.
    leaving_probability : ndarray, shape (K,)
        The probability of moving to another state or terminating.
    rounds : list of CensoringRound
        The eliminations that led to this chain, in order.
    """

    off_diagonal: SparseMatrix
    leaving_probability: FloatArray
    rounds: list[CensoringRound]

    @property
    def is_small(self) -> bool:
        """Whether a dense method is affordable."""
        return len(self.leaving_probability) <= MAX_DENSE_STATES

    def build_jump_laplacian(self) -> SparseMatrix:
        """Return I - J, where J is the transition matrix of the chain without its self-loops."""
        jump_matrix = self.off_diagonal / self.leaving_probability[:, None]
        return sparse.csr_array(sparse.eye_array(len(self.leaving_probability)) - jump_matrix)


def compute_stationary_distribution(P: Matrix, *, max_fill_in: int = MAX_FILL_IN) -> FloatArray:
    """Solve pi = pi P for an irreducible chain.

    Parameters
    ----------
    P : ndarray or csr_array, shape (S, S)
        The transition matrix.
    max_fill_in : int
        The number of non-zero entries that censoring may add.

    Returns
    -------
    ndarray, shape (S,)
        The stationary distribution.

    Raises
    ------
    ProblemError
        If the chain is too nearly reducible for a reliable solution.
    """
    rounds: list[CensoringRound] = []
    with np.errstate(invalid="ignore"):
        if P.shape[0] <= MAX_DENSE_STATES:
            distribution = _solve_gth(P)
        else:
            chain = _censor_states(sparse.csr_array(P), np.zeros(P.shape[0]), max_fill_in)
            rounds = chain.rounds
            if chain.is_small:
                distribution = _solve_gth(chain.off_diagonal)
            else:
                distribution = _solve_balance_equations(chain)
    for elimination in reversed(rounds):
        distribution = elimination.merge_entries(
            eliminated=distribution @ elimination.inflow, kept=distribution
        )
        distribution /= distribution.sum()
    if not np.isfinite(distribution).all():
        raise ProblemError(
            "Parts of this chain are so weakly linked that its stationary distribution cannot be "
            "computed reliably. Give the distribution of states as `weights`."
        )
    return distribution


def solve_bellman_equation(
    P: SparseMatrix,
    exit_probability: FloatArray,
    rewards: FloatArray,
    *,
    max_fill_in: int = MAX_FILL_IN,
) -> FloatArray:
    """Solve V = rewards + P V for a chain that terminates with probability 1.

    Parameters
    ----------
    P : sparse array, shape (S, S)
        The substochastic transition matrix, which includes any discount factor.
    exit_probability : ndarray, shape (S,)
        One minus each row sum of `P`. It is passed separately to avoid cancellation.
    rewards : ndarray, shape (S,)
        The expected reward of one step from each state.
    max_fill_in : int
        The number of non-zero entries that censoring may add.

    Returns
    -------
    ndarray, shape (S,)
        The expected total reward from each state.

    Raises
    ------
    ProblemError
        If the iterative solver does not converge, or the values overflow.
    """
    chain = _censor_states(P, exit_probability, max_fill_in)

    # Forward substitution: a kept state collects the rewards of the eliminated ones that it enters.
    sojourn_rewards = []
    for elimination in chain.rounds:
        eliminated_rewards = rewards[elimination.eliminated_mask]
        sojourn_rewards.append(eliminated_rewards / elimination.pivots)
        rewards = rewards[~elimination.eliminated_mask] + elimination.inflow @ eliminated_rewards

    laplacian = chain.build_jump_laplacian()
    right_hand_side = rewards / chain.leaving_probability
    values: FloatArray
    if chain.is_small:
        values = np.linalg.solve(laplacian.toarray(), right_hand_side)
    else:
        values = _KrylovSolver(laplacian).solve(right_hand_side, rtol=VALUE_RTOL)
    if not np.isfinite(values).all():
        raise ProblemError(
            "The true values of this chain could not be computed reliably: lower gamma."
        )

    for elimination in reversed(chain.rounds):
        continuation_values = elimination.outflow @ values / elimination.pivots
        eliminated_values = sojourn_rewards.pop() + continuation_values
        values = elimination.merge_entries(eliminated=eliminated_values, kept=values)
    return values


def _censor_states(
    P: SparseMatrix, exit_probability: FloatArray, max_fill_in: int
) -> CensoredChain:
    """Eliminate independent sets of states until the chain is small or would become dense."""
    rng = np.random.default_rng(0)
    max_entry_count = P.nnz + max_fill_in
    rounds: list[CensoringRound] = []
    while True:
        off_diagonal = sparse.csr_array(P - sparse.diags_array(P.diagonal()))
        # As in GTH, this is a sum: 1 - P[s, s] would lose the digits of a rare transition.
        leaving_probability = off_diagonal.sum(axis=1) + exit_probability
        chain = CensoredChain(off_diagonal, leaving_probability, rounds)
        if chain.is_small:
            return chain
        eliminated_mask = _select_independent_set(chain, max_entry_count, rng)
        if eliminated_mask is None:
            return chain

        kept_mask = ~eliminated_mask
        kept_rows = off_diagonal[kept_mask]
        pivots = leaving_probability[eliminated_mask]
        inflow = kept_rows[:, eliminated_mask] @ sparse.diags_array(1 / pivots)
        outflow = off_diagonal[eliminated_mask][:, kept_mask]
        rounds.append(
            CensoringRound(eliminated_mask, pivots=pivots, inflow=inflow, outflow=outflow)
        )
        # The Schur complement of the eliminated block, which is diagonal.
        P = kept_rows[:, kept_mask] + inflow @ outflow
        exit_probability = exit_probability[kept_mask] + inflow @ exit_probability[eliminated_mask]


def _select_independent_set(
    chain: CensoredChain, max_entry_count: int, rng: np.random.Generator
) -> BoolArray | None:
    """Select non-adjacent states of low Markowitz cost, or None if no round is worthwhile."""
    state_count = len(chain.leaving_probability)
    sources, targets = chain.off_diagonal.nonzero()
    out_degree = np.bincount(sources, minlength=state_count)
    in_degree = np.bincount(targets, minlength=state_count)
    fill_in = out_degree * in_degree

    # As in Luby's algorithm, random factors break ties, and each edge drops its costlier end.
    cost = (1 + fill_in) * rng.uniform(1, 2, state_count)
    cost = np.where(chain.leaving_probability > MIN_PIVOT, cost, np.inf)
    selected_mask = cost < CANDIDATE_COST_FACTOR * np.quantile(cost, CANDIDATE_COST_QUANTILE)
    costlier_ends = np.where(cost[sources] > cost[targets], sources, targets)
    selected_mask[costlier_ends] = False

    if selected_mask.mean() < MIN_ELIMINATED_FRACTION:
        return None
    if chain.off_diagonal.nnz + fill_in[selected_mask].sum() > max_entry_count:
        return None
    return selected_mask


def _solve_gth(transitions: Matrix) -> FloatArray:
    """Return the stationary distribution by GTH elimination, which does not read the diagonal.

    GTH never subtracts, so tiny probabilities keep their relative accuracy.

    References
    ----------
    QuantEcon.py's documentation of ``gth_solve``, which credits Grassmann, Taksar and Heyman,
    "Regenerative Analysis and Steady State Distributions for Markov Chains" (1985).
    """
    P = to_dense(transitions).copy()
    state_count = len(P)
    pivots = np.zeros(state_count)
    for k in range(state_count - 1):
        pivots[k] = P[k, k + 1 :].sum()
        if pivots[k] > 0:  # It is zero only after underflow.
            predecessors = k + 1 + np.flatnonzero(P[k + 1 :, k])
            P[predecessors, k + 1 :] += np.outer(P[predecessors, k], P[k, k + 1 :] / pivots[k])

    # Multiplying the later entries by the pivot, in place of dividing by it, avoids overflow.
    distribution = np.ones(state_count)
    for k in reversed(range(state_count - 1)):
        distribution[k] = distribution[k + 1 :] @ P[k + 1 :, k]
        distribution[k + 1 :] *= pivots[k]
        distribution[k:] /= distribution[k:].sum()
    return distribution


def _solve_balance_equations(chain: CensoredChain) -> FloatArray:
    """Return the stationary distribution by iterative refinement, or NaN if it is unreliable.

    A small residual proves little when parts of the chain are weakly linked, so the solutions from
    two distant initial guesses must agree.
    """
    state_count = len(chain.leaving_probability)
    balance_matrix = chain.build_jump_laplacian().T.tocsr()
    solver = _KrylovSolver(balance_matrix)

    def refine_guess(flow: FloatArray) -> FloatArray:
        for _ in range(CORRECTION_COUNT):
            residual = -balance_matrix @ flow
            atol = CORRECTION_ATOL_FACTOR * float(np.linalg.norm(flow))
            flow = flow + solver.solve(residual, rtol=CORRECTION_RTOL, atol=atol)
        weights = np.maximum(flow, MIN_FLOW) / chain.leaving_probability
        return weights / weights.sum()

    from_uniform = refine_guess(np.full(state_count, 1 / state_count))
    from_point_mass = refine_guess(np.eye(1, state_count)[0])
    if np.abs(from_uniform - from_point_mass).sum() < MAX_DISAGREEMENT:
        return from_uniform
    return np.full(state_count, np.nan)


class _KrylovSolver:
    """GCROT(m, k), with an incomplete LU preconditioner from the first stall onwards.

    A stall indicates bottlenecks in the chain, and those keep the factors sparse.
    """

    def __init__(self, matrix: SparseMatrix) -> None:
        self._matrix = matrix
        self._preconditioner: linalg.LinearOperator[np.float64] | None = None

    def solve(self, right_hand_side: FloatArray, *, rtol: float, atol: float = 0) -> FloatArray:
        """Return the solution, or a vector that is not finite if the iteration fails."""
        if not np.isfinite(right_hand_side).all():
            return right_hand_side
        solution, status = linalg.gcrotmk(
            self._matrix,
            right_hand_side,
            rtol=rtol,
            atol=atol,
            maxiter=MAX_OUTER_ITERATIONS,
            M=self._preconditioner,
        )
        if status == 0:
            return solution
        if self._preconditioner is not None:
            return np.full_like(solution, np.nan)
        self._preconditioner = self._build_preconditioner()
        return self.solve(right_hand_side, rtol=rtol, atol=atol)

    def _build_preconditioner(self) -> linalg.LinearOperator[np.float64]:
        """Factorize without pivoting, which is stable for a diagonally dominant matrix."""
        identity = sparse.eye_array(self._matrix.shape[0])
        shifted = (self._matrix + ILU_DIAGONAL_SHIFT * identity).tocsc()
        factors = linalg.spilu(
            shifted,
            drop_tol=ILU_DROP_TOLERANCE,
            fill_factor=max(ILU_MIN_FILL_FACTOR, ILU_MAX_ENTRIES / shifted.nnz),
            permc_spec="MMD_AT_PLUS_A",
            diag_pivot_thresh=0,
            options={"SymmetricMode": True},
        )
        return linalg.LinearOperator(shifted.shape, factors.solve, dtype=np.float64)
