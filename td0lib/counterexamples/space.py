"""Small problems, with their step exponent and count, as points of the unit cube."""

from dataclasses import dataclass

import numpy as np

from td0lib.array_types import FloatArray
from td0lib.errors import ProblemError
from td0lib.model.problem import Problem
from td0lib.model.validation import parse_array, parse_float

# Bounds tend to be tight in degenerate cases: no discount, equal features, the largest rewards, one
# update. So this much of a coordinate's range maps to its degenerate end.
DEGENERATE_FRACTION = 0.25
MIN_TRANSITION_WEIGHT = 1e-3  # keeps every chain ergodic
MAX_GAMMA = 0.99
MIN_RELATIVE_FEATURE_NORM = 0.05  # of max_feature_norm
MIN_RELATIVE_REWARD = 0.05  # of max_reward
MAX_START_DISTANCE = 100.0
MIN_RELATIVE_START_DISTANCE = 1e-3
SCALAR_COUNT = 7  # the coordinates that `SearchSpace.build_case` unpacks by name


@dataclass(frozen=True)
class Case:
    """The arguments of a conjectured bound."""

    problem: Problem
    n: int
    sigma: float


@dataclass(frozen=True, kw_only=True)
class SearchSpace:
    """The cases with one shape. `find_counterexample` documents the limits.

    A start at theta* is a space of its own. From a distant start, tiny features put the ratio of
    most bounds near 1, and that plateau draws a population away from violations due to noise.
    """

    state_count: int
    feature_count: int
    starts_at_fixed_point: bool
    sigma_range: tuple[float, float]
    max_n: int
    max_feature_norm: float
    max_reward: float

    @property
    def _block_sizes(self) -> list[int]:
        """The number of coordinates of the scalars, P, R, Phi and the direction of theta0."""
        pair_count = self.state_count**2
        entry_count = self.state_count * self.feature_count
        return [SCALAR_COUNT, pair_count, pair_count, entry_count, self.feature_count]

    @property
    def dimension(self) -> int:
        """The number of coordinates."""
        return sum(self._block_sizes)

    def build_case(self, point: FloatArray) -> Case:
        """Return the case at a point.

        Parameters
        ----------
        point : ndarray, shape (dimension,)
            Coordinates in [0, 1].

        Raises
        ------
        ProblemError
            If the features are so nearly dependent that the problem has no fixed point.
        """
        blocks = np.split(point, np.cumsum(self._block_sizes)[:-1])
        scalars, transitions, rewards, features, direction = blocks
        exponent, count, discount, spread, feature_size, reward_size, distance = scalars.tolist()
        square = (self.state_count, self.state_count)

        weights = _widen_zero(transitions).reshape(square) + MIN_TRANSITION_WEIGHT
        reward_limit = self.max_reward * MIN_RELATIVE_REWARD ** _widen_zero(reward_size)
        problem = Problem.from_chain(
            weights / weights.sum(axis=1, keepdims=True),
            reward_limit * (2 * rewards.reshape(square) - 1),
            self._build_features(features, spread=spread, size=feature_size),
            gamma=MAX_GAMMA * float(_widen_zero(discount)),
            name="worst case",
        )
        theta0 = problem.theta_star
        if not self.starts_at_fixed_point:
            start_distance = MAX_START_DISTANCE * MIN_RELATIVE_START_DISTANCE**distance
            theta0 = theta0 + start_distance * (2 * direction - 1)
        return Case(
            problem=problem.starting_at(theta0),
            n=round(self.max_n ** float(_widen_zero(count))),
            sigma=float(np.interp(exponent, [0, 1], self.sigma_range)),
        )

    def _build_features(self, coordinates: FloatArray, spread: float, size: float) -> FloatArray:
        """Return Phi. With no spread, every state has the same features."""
        deviations = 2 * coordinates.reshape(self.state_count, self.feature_count) - 1
        weight = _widen_zero(spread)
        Phi = (1 - weight) + weight * deviations
        max_norm = self.max_feature_norm * MIN_RELATIVE_FEATURE_NORM ** _widen_zero(size)
        return np.asarray(Phi * max_norm / np.linalg.norm(Phi, axis=1).max())


def parse_sigma_range(sigma: float | tuple[float, float]) -> tuple[float, float]:
    """Return the least and the greatest step exponent.

    Parameters
    ----------
    sigma : float or (float, float)
        One exponent or a range, within [0, 1].

    Raises
    ------
    ProblemError
        For anything else.
    """
    ends = parse_array("sigma", sigma).ravel()
    if ends.size not in (1, 2):
        raise ProblemError(f"sigma must be one exponent or a pair (low, high), not {sigma!r:.60}.")
    low = parse_float("sigma", ends[0], 0, 1)
    return low, parse_float("the upper end of sigma", ends[-1], low, 1)


def _widen_zero(coordinates: FloatArray | float) -> FloatArray:
    """Map [0, 1] onto itself, with the first `DEGENERATE_FRACTION` of it going to 0."""
    return np.asarray(np.interp(coordinates, [DEGENERATE_FRACTION, 1], [0, 1]))
