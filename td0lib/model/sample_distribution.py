"""The data of a problem, and what follows from it without solving for theta*."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from td0lib.array_types import BoolArray, FloatArray, IntArray, Matrix
from td0lib.model.feature_span import compute_row_space
from td0lib.model.labels import Labels
from td0lib.model.limits import MAX_MAGNITUDE, check_size_limit
from td0lib.model.markov import END, TransitionTable
from td0lib.model.matrices import scale_rows
from td0lib.model.read_only import ReadOnlyArrays, cached_array, copy_unless_frozen
from td0lib.model.row_blocks import compute_squared_norms, iterate_row_blocks
from td0lib.model.validation import parse_float, to_dense

MAX_OUTCOME_FEATURES = 30_000_000  # outcomes times features: 240 MB for each per-outcome array
A2_TOLERANCE = 1e-12  # admits the rounding of `rescaled`


class ScaleFactors(NamedTuple):
    """Multipliers for the features and the rewards, as `Problem.scaled` takes them."""

    features: float
    rewards: float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SampleDistribution(ReadOnlyArrays):
    """The outcomes that TD(0) draws, and their features. `Problem` documents the fields."""

    table: TransitionTable
    nu: FloatArray
    Phi: Matrix
    gamma: float
    theta0: FloatArray
    start: FloatArray | None = None
    on_policy: bool = True
    name: str = "problem"
    state_labels: Labels | None = None
    feature_labels: Labels | None = None
    feature_precision: float = 0.0
    loading_notes: tuple[str, ...] = ()
    logged_transition_count: int | None = None

    def __post_init__(self) -> None:
        for name in ("nu", "Phi", "theta0", "start"):
            object.__setattr__(self, name, copy_unless_frozen(getattr(self, name)))

    def _check_magnitudes(self) -> None:
        """Refuse rewards and features whose powers would overflow or underflow."""
        parse_float("The largest reward in size", self.reward_bound, 0, MAX_MAGNITUDE)
        drawn_features = self.drawn_features
        largest_feature = max(drawn_features.max(), -drawn_features.min())
        description = "The largest feature of a drawn state"
        parse_float(description, largest_feature, 1 / MAX_MAGNITUDE, MAX_MAGNITUDE)

    # The outcomes that can be drawn

    @cached_array
    def _is_drawn(self) -> BoolArray:
        """The rows of `table` that have positive probability under `nu`."""
        return self.nu[self.table.state] * self.table.probability > 0

    @cached_array
    def state(self) -> IntArray:
        """The state of each outcome, shape (K,)."""
        return self.table.state[self._is_drawn]

    @cached_array
    def next_state(self) -> IntArray:
        """The next state of each outcome, shape (K,). It is `END` where the episode ends."""
        return self.table.next_state[self._is_drawn]

    @cached_array
    def reward(self) -> FloatArray:
        """The reward of each outcome, shape (K,)."""
        return self.table.reward[self._is_drawn]

    @cached_array
    def prob(self) -> FloatArray:
        """The probability that a sample is each outcome, shape (K,)."""
        return self.nu[self.state] * self.table.probability[self._is_drawn]

    @cached_array
    def phi(self) -> FloatArray:
        """The features of the state of each outcome, shape (K, d)."""
        return self._gather_features(self.state)

    @cached_array
    def phi_next(self) -> FloatArray:
        """The features of the next state of each outcome, shape (K, d); 0 at an episode's end."""
        return self._gather_features(self.next_state)

    def _gather_features(self, states: IntArray) -> FloatArray:
        """Return the dense feature vectors of `states`, which may include `END`."""
        description = "outcomes times features for this computation"
        check_size_limit(description, len(states) * self.d, MAX_OUTCOME_FEATURES)
        features = to_dense(self.Phi[states])
        features[states == END] = 0
        return features

    @cached_array
    def psi(self) -> FloatArray:
        """``phi - gamma phi_next``, shape (K, d)."""
        return self.phi - self.gamma * self.phi_next

    # The features

    @property
    def d(self) -> int:
        """The number of features."""
        return self.Phi.shape[1]

    @property
    def drawn_features(self) -> Matrix:
        """The rows of `Phi` at the states that are drawn."""
        is_drawn = self.nu > 0
        drawn_count = np.count_nonzero(is_drawn)
        if is_drawn[:drawn_count].all():
            return self.Phi[:drawn_count]  # a view, since the features of a log can be large
        return self.Phi[is_drawn]

    @cached_array
    def span(self) -> FloatArray:
        """An orthonormal basis of the drawn features, shape (d, r): where TD(0) can move.

        It is the identity at full rank. The rank does not depend on the units of the columns.

        Raises
        ------
        ProblemError
            If the columns are so nearly dependent that rounding hides the rank.

        Examples
        --------
        >>> from td0lib import Problem
        >>> Problem.from_chain([[1]], [1], [[3, 4]], gamma=0.5).span.shape
        (2, 1)
        """
        return compute_row_space(self.drawn_features, self.feature_precision)

    @property
    def rank(self) -> int:
        """The rank r of the features of the drawn states."""
        return self.span.shape[1]

    def compute_gram_matrix(self, weights: FloatArray) -> FloatArray:
        """Return the sum over the states of ``weight phi phi^T``.

        Parameters
        ----------
        weights : ndarray, shape (S,)
            The weight of each state.

        Returns
        -------
        ndarray, shape (d, d)
            The sum.

        Examples
        --------
        >>> from td0lib import Problem
        >>> problem = Problem.from_chain([[1]], [1], [[3, 4]], gamma=0.5)
        >>> problem.compute_gram_matrix(problem.nu).tolist()
        [[9.0, 12.0], [12.0, 16.0]]
        """
        gram_matrix = np.zeros((self.d, self.d))
        for rows in iterate_row_blocks(self.Phi):
            block = self.Phi[rows]
            gram_matrix += to_dense(block.T @ scale_rows(block, weights[rows]))
        return gram_matrix

    @cached_property
    def feature_bound(self) -> float:
        """The largest norm of a feature vector in a sample, of its state or its next state.

        Examples
        --------
        >>> from td0lib import Problem
        >>> Problem.from_chain([[1]], [1], [[3, 4]], gamma=0.5).feature_bound
        5.0
        """
        squared_norms = np.append(compute_squared_norms(self.Phi), 0)  # END indexes the 0
        largest = max(squared_norms[self.state].max(), squared_norms[self.next_state].max())
        return float(np.sqrt(largest))

    @property
    def reward_bound(self) -> float:
        """The largest absolute reward in a sample."""
        return float(abs(self.reward).max())

    @property
    def satisfies_A2(self) -> bool:
        """Whether feature norms are at most 1/2 and rewards at most 1 in size.

        Examples
        --------
        >>> from td0lib import Problem
        >>> Problem.from_chain([[1]], [1], [0.5], gamma=0.5).satisfies_A2
        True
        """
        return max(2 * self.feature_bound, self.reward_bound) <= 1 + A2_TOLERANCE

    @property
    def A2_scale_factors(self) -> ScaleFactors:
        """The largest factors, at most 1, by which features and rewards satisfy A2."""
        return ScaleFactors(
            features=1 / max(1, 2 * self.feature_bound), rewards=1 / max(1, self.reward_bound)
        )
