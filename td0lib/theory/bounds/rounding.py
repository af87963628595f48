"""How far rounding may have moved A, theta* and the TD errors of a problem.

All three are differences of larger numbers, so real noise can round to zero and A can round up.
"""

from dataclasses import dataclass

import numpy as np

from td0lib.array_types import FloatArray
from td0lib.errors import ProblemError
from td0lib.model.validation import to_dense
from td0lib.theory.bounds.outcome_sums import OutcomeSums

# With one feature a mean-square bound equals the error, and rounding must not put it below.
RELATIVE_MARGIN = 1e-7
UNDERFLOW_MARGIN = 1e-250  # nor may a noiseless decay be rounded to zero
# Allowed to each sum, relative to the magnitudes of its terms: about 36 unit roundoffs.
SUM_TOLERANCE = 4e-15
# Columns whose norms differ by this factor cost A eight of its sixteen digits.
MAX_COLUMN_RATIO = 1e4


@dataclass(frozen=True)
class RoundingErrors:
    """Bounds on absolute rounding errors.

    Attributes
    ----------
    td_error : (outcomes,) array
        For each TD error at theta*.
    theta_star : (d,) array
        For each entry of theta*.
    A : float
        For A, in the spectral norm.
    """

    td_error: FloatArray
    theta_star: FloatArray
    A: float


def bound_rounding_errors(sums: OutcomeSums) -> RoundingErrors:
    """Bound the rounding errors in a problem's TD errors, theta* and A.

    Parameters
    ----------
    sums : OutcomeSums
        The sums of a problem whose features have full rank.
    """
    problem = sums.problem
    magnitudes = sums.compute_absolute_features()
    value_magnitudes = magnitudes @ abs(problem.theta_star)
    term_magnitudes = (
        abs(problem.reward) + value_magnitudes[sums.source] + value_magnitudes[sums.target]
    )
    evaluation_error = SUM_TOLERANCE * term_magnitudes

    # theta* is off by the inverse of A times the residual b - A theta*.
    residual = abs(sums.sum_by_state(problem.td_error) @ sums.features)
    residual += sums.sum_by_state(evaluation_error) @ magnitudes
    error_directions = np.linalg.inv(problem.A) * residual

    transitions = sums.build_transition_matrix()
    summed_magnitudes = magnitudes * transitions.sum(axis=1)[:, None] + transitions @ magnitudes
    A_magnitude = np.linalg.svdvals(to_dense(magnitudes.T @ summed_magnitudes))[0]
    return RoundingErrors(
        td_error=evaluation_error + sums.bound_psi_l1_norms(error_directions),
        theta_star=abs(error_directions).sum(axis=1),
        A=SUM_TOLERANCE * A_magnitude,
    )


def make_definiteness_error(sums: OutcomeSums) -> ProblemError:
    """Return the error for an A that is positive definite by less than its rounding error.

    Parameters
    ----------
    sums : OutcomeSums
        The sizes of its feature columns select the remedy that the message suggests.
    """
    column_sizes = np.sqrt((sums.features * sums.features).sum(axis=0))
    ratio = column_sizes.max() / column_sizes.min()
    if ratio > MAX_COLUMN_RATIO:
        remedy = f"The columns of Phi differ in size by a factor of {ratio:.3g}: rescale them."
    else:
        remedy = "Decrease gamma, or drop features that are nearly dependent or rarely sampled."
    return ProblemError(
        "The bounds assume that A is positive definite, but the least eigenvalue of A + A' is "
        f"within rounding error of zero. {remedy}"
    )
