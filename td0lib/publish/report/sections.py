"""What the sections of a report share: the spectrum, the default radius, the bounds' conditions."""

import math
from dataclasses import dataclass

import numpy as np

from td0lib.errors import ProblemError
from td0lib.model.assumptions import check_positive_definite
from td0lib.model.metric import Metric, compute_metric_matrix
from td0lib.model.problem import Problem
from td0lib.publish.report.goal import Goal
from td0lib.publish.report.schedule_grid import round_to_two_digits

SEED = 0
MAX_PROVED_RANK = 600
MAX_SPECTRUM_RANK = 2000  # above it, the eigenvalues of a non-symmetric A take too long
NEGLIGIBLE_DISTANCE = 1e-12  # relative to the largest reward over the largest feature norm
DEFAULT_EPSILON_FRACTION = 0.1


@dataclass(frozen=True)
class Spectrum:
    """The conditioning of A on the span of the features. None marks what is not computed."""

    min_symmetric_eigenvalue: float
    min_real_eigenvalue: float | None = None
    condition_number: float | None = None

    def label_values(self) -> frozendict[str, float]:
        """Return the computed values by their labels in `Report.conditioning`."""
        labelled = {
            "least eigenvalue of A + A'": self.min_symmetric_eigenvalue,
            "least real part of an eigenvalue": self.min_real_eigenvalue,
            "condition number": self.condition_number,
        }
        return frozendict({label: value for label, value in labelled.items() if value is not None})


def compute_spectrum(problem: Problem) -> Spectrum:
    """Return the conditioning of A.

    Parameters
    ----------
    problem : Problem
        Above rank `MAX_SPECTRUM_RANK`, only the least eigenvalue of A + A' is computed.
    """
    A = problem.A_on_span
    min_symmetric_eigenvalue = float(np.linalg.eigvalsh(A + A.T)[0])
    if len(A) > MAX_SPECTRUM_RANK:
        return Spectrum(min_symmetric_eigenvalue)
    return Spectrum(
        min_symmetric_eigenvalue,
        min_real_eigenvalue=problem.min_eigenvalue_real_part,
        condition_number=None if problem.singular else float(np.linalg.cond(A)),
    )


def compute_default_epsilon(problem: Problem, metric: Metric) -> float:
    """Return a tenth of the distance to theta* from the start or from zero, whichever is larger.

    Parameters
    ----------
    problem : Problem
        If that distance is negligible, the size of a reward, in the units of `metric`, replaces it.
    metric : {"parameter", "value"}
        The norm of the distance.

    Returns
    -------
    float
        A positive radius with two significant digits.
    """
    distance = float(problem.error([problem.theta0, np.zeros(problem.d)], metric=metric).max())
    reward_unit = problem.reward_bound
    if metric == "parameter":
        reward_unit /= problem.feature_bound
    if distance <= NEGLIGIBLE_DISTANCE * reward_unit:
        distance = reward_unit or 1
    return round_to_two_digits(DEFAULT_EPSILON_FRACTION * distance)


def reduce_for_bounds(problem: Problem, goal: Goal) -> Problem:
    """Return the problem on the span of its features, if a report can evaluate bounds on it.

    Parameters
    ----------
    problem : Problem
        The report's problem, whose features may be dependent.
    goal : Goal
        It gives the sampling model.

    Raises
    ------
    ProblemError
        If the samples are not iid, A is not positive definite, or the rank exceeds
        `MAX_PROVED_RANK`.
    """
    if goal.sampling == "markov":
        raise ProblemError("The bounds assume independent samples, and do not cover a trajectory.")
    try:
        check_positive_definite(problem)
    except ProblemError:
        raise ProblemError("The bounds need A to be positive definite.") from None
    if problem.rank > MAX_PROVED_RANK:
        raise ProblemError(
            f"The features have rank {problem.rank:,}, and a report evaluates bounds up to rank "
            f"{MAX_PROVED_RANK}."
        )
    return problem.reduced()


def compute_metric_factor(problem: Problem, metric: Metric) -> float:
    """Return the largest error in `metric` for which the Euclidean error is 1.

    Parameters
    ----------
    problem : Problem
        Its features have full rank.
    metric : {"parameter", "value"}
        The norm of the error.
    """
    return math.sqrt(np.linalg.eigvalsh(compute_metric_matrix(problem, metric))[-1])
