"""What a report sets out to reach, and the exact error under its metric and sampling."""

from dataclasses import dataclass

import numpy as np

from td0lib.array_types import FloatArray
from td0lib.model.metric import Metric
from td0lib.model.problem import Problem
from td0lib.model.step_schedule import StepSchedule
from td0lib.truth.moments import exact_cost, exact_mse
from td0lib.truth.sampling import Sampling


@dataclass(frozen=True)
class Goal:
    """Every iterate from some count on within `epsilon` of theta*, with probability 1 - `delta`.

    The distance is in `metric`, and the samples are drawn as `sampling` says.
    """

    epsilon: float
    delta: float
    metric: Metric = "parameter"
    sampling: Sampling = "iid"


def choose_metric(problem: Problem) -> Metric:
    """Return "value" if the features are dependent or nearly so, and otherwise "parameter".

    With such features, some combinations of the weights barely affect the values, and converge
    slowly for that very reason.

    Parameters
    ----------
    problem : Problem
        A feature that is zero on every drawn state, as that of an unvisited state is, is ignored.

    Examples
    --------
    >>> choose_metric(Problem.from_chain([[1]], [1], [[3, 4]], gamma=0.5))
    'value'
    >>> choose_metric(Problem.from_chain([[1]], [1], [[3, 0]], gamma=0.5))
    'parameter'
    """
    used_feature_count = np.count_nonzero((problem.drawn_features != 0).sum(axis=0))
    if problem.rank < used_feature_count or problem.has_nearly_dependent_features:
        return "value"
    return "parameter"


def estimate_exact_seconds(problem: Problem, n: FloatArray, goal: Goal) -> float:
    """Return the approximate time of `compute_exact_mse`.

    Parameters
    ----------
    problem, n, goal
        As in `compute_exact_mse`.
    """
    return exact_cost(problem, n, sampling=goal.sampling, metric=goal.metric)


def compute_exact_mse(
    problem: Problem, schedule: StepSchedule, n: FloatArray, goal: Goal
) -> FloatArray:
    """Return the mean-square error at the counts `n`.

    Parameters
    ----------
    problem : Problem
        The report's problem.
    schedule : StepSchedule
        The step sizes.
    n : ndarray of shape (count,)
        The iteration counts.
    goal : Goal
        It gives the metric and the sampling model.
    """
    return exact_mse(problem, n, sampling=goal.sampling, metric=goal.metric, **vars(schedule))
