"""Whole paths of TD(0) with the step size 1/(n+1): sampled, enumerated or adversarial.

A path begins at iterate number `first`, from the point `start`. An outcome is a row of the
problem's outcome table, of which there are K.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from td0lib.array_types import FloatArray, IntArray
from td0lib.model.limits import check_size_limit
from td0lib.model.problem import Problem
from td0lib.model.step_schedule import StepSchedule

MAX_PATH_ENTRIES = 30_000_000  # 240 MB
# Two outcomes exceed that limit at this depth, so counting deeper would only risk an overflow.
MAX_COUNTED_DEPTH = 32
HARMONIC_SCHEDULE = StepSchedule(1)

# From the index of an update, the (runs, d) iterates and the step size, to each run's outcome.
type _OutcomeRule = Callable[[int, FloatArray, float], IntArray]


@dataclass(frozen=True)
class Paths:
    """Several paths over the same steps.

    Attributes
    ----------
    n : ndarray of shape (length + 1,)
        The numbers of the iterates.
    theta : ndarray of shape (runs, length + 1, d)
        ``theta[r, i]`` is iterate ``n[i]`` of run r.
    outcomes : ndarray of shape (runs, length)
        ``outcomes[r, i]`` updates that iterate.
    """

    n: IntArray
    theta: FloatArray
    outcomes: IntArray


class WeightedPaths(NamedTuple):
    """Paths, and the (runs,) probability of each."""

    paths: Paths
    probabilities: FloatArray


def compute_td_update(problem: Problem, theta: FloatArray, outcome: IntArray) -> FloatArray:
    """Compute the TD error times phi: the update (1) for a step size of 1.

    Parameters
    ----------
    problem : Problem
        The features and the distribution of the samples.
    theta : ndarray of shape (..., d)
        The iterates before the update.
    outcome : ndarray of int
        It broadcasts against the leading axes of `theta`.

    Returns
    -------
    ndarray of shape (..., d)
    """
    td_error = problem.reward[outcome] - (problem.psi[outcome] * theta).sum(axis=-1)
    return td_error[..., None] * problem.phi[outcome]


def compute_martingale_noise(problem: Problem, theta: FloatArray, outcome: IntArray) -> FloatArray:
    """Compute M of (3): the update minus its mean.

    Parameters
    ----------
    problem : Problem
        The features and the distribution of the samples.
    theta : ndarray of shape (..., d)
        The iterates before the update.
    outcome : ndarray of int
        It broadcasts against the leading axes of `theta`.

    Returns
    -------
    ndarray of shape (..., d)
    """
    mean_update = problem.b - theta @ problem.A.T
    return compute_td_update(problem, theta, outcome) - mean_update


def compute_paths(
    problem: Problem, outcomes: IntArray, *, first: int = 0, start: FloatArray | None = None
) -> Paths:
    """Compute the paths that given outcomes produce.

    Parameters
    ----------
    problem : Problem
        The features and the distribution of the samples.
    outcomes : ndarray of shape (runs, length)
        The outcome of each update.
    first : int, default 0
        The number of the first iterate, which sets the step sizes.
    start : ndarray of shape (d,) or (runs, d), optional
        The first iterate. The default is ``problem.theta0``.

    Returns
    -------
    Paths

    Raises
    ------
    ProblemError
        If the paths would hold more than `MAX_PATH_ENTRIES` numbers.
    """
    run_count, length = outcomes.shape

    def get_outcomes(index: int, theta: FloatArray, alpha: float) -> IntArray:
        return outcomes[:, index]

    return _generate_paths(problem, get_outcomes, run_count, length, first=first, start=start)


def sample_paths(
    problem: Problem,
    length: int,
    runs: int,
    seed: int,
    *,
    first: int = 0,
    start: FloatArray | None = None,
) -> Paths:
    """Draw paths with independent outcomes.

    Parameters
    ----------
    problem : Problem
        The features and the distribution of the samples.
    length, runs : int
        The number of updates in a path, and the number of paths.
    seed : int
        The seed of the random generator.
    first, start
        As in `compute_paths`.

    Returns
    -------
    Paths

    Raises
    ------
    ProblemError
        If the paths would hold more than `MAX_PATH_ENTRIES` numbers.
    """
    _check_path_size(problem, runs, length)
    generator = np.random.default_rng(seed)
    outcomes = generator.choice(len(problem.prob), size=(runs, length), p=problem.prob)
    return compute_paths(problem, outcomes, first=first, start=start)


def compute_enumeration_depth(problem: Problem, max_path_count: int) -> int:
    """Return a depth for `enumerate_paths` that gives at most `max_path_count` paths, or else 1.

    Parameters
    ----------
    problem : Problem
        The problem.
    max_path_count : int
        The number of paths that the caller can afford.

    Examples
    --------
    >>> import td0lib as td
    >>> compute_enumeration_depth(td.load("two-state"), 1000)
    4
    """
    branch_count = len(problem.prob) + 1  # one more, so that a single outcome has a finite depth
    return max(1, int(np.log(max_path_count) / np.log(branch_count)))


def enumerate_paths(
    problem: Problem, depth: int, *, first: int = 0, start: FloatArray | None = None
) -> WeightedPaths:
    """List all paths of `depth` updates. Outcomes with the same update count as one.

    Parameters
    ----------
    problem : Problem
        The features and the distribution of the samples.
    depth : int
        The number of updates in a path.
    first, start
        As in `compute_paths`.

    Returns
    -------
    WeightedPaths

    Raises
    ------
    ProblemError
        If the paths would hold more than `MAX_PATH_ENTRIES` numbers.
    """
    updates = np.column_stack([problem.reward, problem.phi, problem.psi])
    _, distinct_outcomes, groups = np.unique(
        updates, axis=0, return_index=True, return_inverse=True
    )
    group_probabilities = np.bincount(groups, weights=problem.prob)
    base = len(distinct_outcomes)
    _check_path_size(problem, base ** min(depth, MAX_COUNTED_DEPTH), depth)

    # The digits of a path's index select its outcomes.
    digits = np.arange(base**depth)[:, None] // base ** np.arange(depth) % base
    paths = compute_paths(problem, distinct_outcomes[digits], first=first, start=start)
    return WeightedPaths(paths, group_probabilities[digits].prod(axis=1))


def compute_adversarial_paths(
    problem: Problem,
    length: int,
    *,
    first: int = 0,
    start: FloatArray | None = None,
    score: Callable[[FloatArray], FloatArray] | None = None,
) -> Paths:
    """Compute paths on which a greedy adversary chooses each outcome, one for each start.

    Parameters
    ----------
    problem : Problem
        The features and the distribution of the samples.
    length : int
        The number of updates.
    first, start
        As in `compute_paths`.
    score : callable, optional
        What the adversary maximizes. It maps the (runs, K, d) candidates for the next iterate to
        (runs, K) numbers. The default is the distance from theta*.

    Returns
    -------
    Paths

    Raises
    ------
    ProblemError
        If the paths or the candidates would hold more than `MAX_PATH_ENTRIES` numbers.
    """
    compute_score = score or problem.error
    all_outcomes = np.arange(len(problem.prob))
    run_count = 1 if start is None else len(np.atleast_2d(start))
    _check_path_size(problem, run_count, len(all_outcomes))

    def choose_outcomes(index: int, theta: FloatArray, alpha: float) -> IntArray:
        updates = compute_td_update(problem, theta[:, None], all_outcomes)
        candidates = theta[:, None] + alpha * updates
        return compute_score(candidates).argmax(axis=1)

    return _generate_paths(problem, choose_outcomes, run_count, length, first=first, start=start)


def _generate_paths(
    problem: Problem,
    choose_outcomes: _OutcomeRule,
    run_count: int,
    length: int,
    *,
    first: int,
    start: FloatArray | None,
) -> Paths:
    """Run TD(0) on the outcomes that `choose_outcomes` selects."""
    _check_path_size(problem, run_count, length)
    n = first + np.arange(length + 1)
    theta = np.empty((length + 1, run_count, problem.d))
    outcomes = np.empty((length, run_count), np.int64)
    theta[0] = problem.theta0 if start is None else start
    for i, alpha in enumerate(HARMONIC_SCHEDULE(n[:-1])):
        outcomes[i] = choose_outcomes(i, theta[i], alpha)
        theta[i + 1] = theta[i] + alpha * compute_td_update(problem, theta[i], outcomes[i])
    return Paths(n, theta.swapaxes(0, 1), outcomes.T)


def _check_path_size(problem: Problem, run_count: int, length: int) -> None:
    """Reject paths that would exceed `MAX_PATH_ENTRIES`."""
    entry_count = float(run_count) * (length + 1) * problem.d
    check_size_limit("paths times iterates times features", entry_count, MAX_PATH_ENTRIES)
