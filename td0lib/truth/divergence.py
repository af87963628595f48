"""Telling divergence from a large transient, when an error leaves the range of float64."""

import numpy as np

from td0lib.errors import ProblemError
from td0lib.model.problem import Problem
from td0lib.model.step_schedule import StepSchedule

# A real part below this fraction of the largest eigenvalue cannot be told from zero.
EIGENVALUE_RESOLUTION = 1e-15


def compute_divergence_rate(problem: Problem) -> float:
    """Return minus the least real part of an eigenvalue of A on the span, or 0 if none is negative.

    Where it is positive, the mean error grows at this rate per unit of summed step size.

    Parameters
    ----------
    problem : Problem
        An on-policy problem gives 0 without an eigendecomposition.
    """
    if problem.on_policy:  # A is positive semidefinite.
        return 0.0
    eigenvalues = np.linalg.eigvals(problem.A_on_span)
    rate = -float(eigenvalues.real.min())
    return rate if rate > EIGENVALUE_RESOLUTION * abs(eigenvalues).max() else 0.0


def make_growth_error(problem: Problem, schedule: StepSchedule, observation: str) -> ProblemError:
    """Build the error for a TD(0) error that grew too large, with its cause and remedy.

    Parameters
    ----------
    problem : Problem
        The features and the distribution of the samples.
    schedule : StepSchedule
        The step sizes that were used.
    observation : str
        What grew too large and when, as a sentence without its full stop.

    Returns
    -------
    ProblemError
    """
    divergence_rate = compute_divergence_rate(problem)
    if divergence_rate > 0:
        return ProblemError(
            f"{observation}. TD(0) diverges for every step size: A has an eigenvalue with real "
            f"part {-divergence_rate:.3g}. Decrease n."
        )
    if schedule.sigma == 0:
        cause = "TD(0) diverges: the constant step size is"
    else:
        cause = "This is a transient: the early step sizes are"
    stable_scale = schedule.offset**schedule.sigma / problem.feature_bound**2
    return ProblemError(
        f"{observation}. {cause} too large for features of norm up to "
        f"{problem.feature_bound:.3g}. Decrease scale ({schedule.scale:g}) to about "
        f"{stable_scale:.1g} or less."
    )
