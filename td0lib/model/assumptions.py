"""The paper's assumptions, each with the remedy for when it fails."""

import numpy as np
from scipy import sparse

from td0lib.array_types import FloatArray
from td0lib.errors import ProblemError
from td0lib.model.problem import Problem
from td0lib.model.row_blocks import iterate_row_blocks

# Relative to the largest: a smaller eigenvalue of A + A' is within its rounding error.
MIN_RELATIVE_EIGENVALUE = 1e-14
# Relative to the largest reward or value: a smaller TD error is rounding.
MIN_RELATIVE_TD_ERROR = 1e-12


def check_positive_definite(problem: Problem) -> None:
    """Require that A is positive definite on the span of the features.

    Parameters
    ----------
    problem : Problem
        The problem.

    Raises
    ------
    ProblemError
        If it is not, to working precision. The message names the cause: the scales of the
        features, their dependence, or off-policy weights.
    """
    eigenvalues = np.linalg.eigvalsh(problem.A_on_span + problem.A_on_span.T)
    if _are_positive(eigenvalues) and not problem.singular:
        return
    raise ProblemError(
        "The bounds assume that A is positive definite, but the least eigenvalue of A + A' is "
        f"{eigenvalues[0]:.6g}. {_suggest_remedy(problem)} "
        "Simulation and the exact error do not need the assumption."
    )


def _are_positive(eigenvalues: FloatArray) -> bool:
    """Return whether ascending eigenvalues are all positive, beyond their rounding error."""
    return bool(eigenvalues[0] > MIN_RELATIVE_EIGENVALUE * eigenvalues[-1] > 0)


def _suggest_remedy(problem: Problem) -> str:
    """Return the cause of an A that is not positive definite, and what to change."""
    drawn_features = problem.drawn_features
    column_sizes = np.zeros(problem.d)
    for rows in iterate_row_blocks(drawn_features):
        block_sizes = abs(sparse.csr_array(drawn_features[rows])).max(axis=0).toarray()
        column_sizes = np.maximum(column_sizes, block_sizes)
    is_nonzero = column_sizes > 0
    column_sizes = column_sizes[is_nonzero]
    scaled_A = problem.A[np.ix_(is_nonzero, is_nonzero)] / column_sizes / column_sizes[:, None]
    # The span, in the coordinates of the rescaled features.
    scaled_span = np.linalg.qr(problem.span[is_nonzero] / column_sizes[:, None]).Q
    eigenvalues = np.linalg.eigvalsh(scaled_span.T @ (scaled_A + scaled_A.T) @ scaled_span)
    if _are_positive(eigenvalues) and not problem.singular:
        return (
            "That is zero to working precision, because the columns of Phi range in size from "
            f"{column_sizes.min():.3g} to {column_sizes.max():.3g}. Rescale them: dividing each "
            "by its largest entry leaves the values unchanged."
        )
    if problem.on_policy:
        return (
            "That is zero to working precision: drop features that are nearly dependent, or "
            "non-zero only on states that are almost never drawn."
        )
    if problem.logged_transition_count is not None:
        return (
            "The log enters some states more often than it leaves them, as a short or truncated "
            "log does. Log more transitions or whole episodes, use fewer features, or lower gamma."
        )
    return "The weights are off-policy: omit `weights` to draw states as the chain visits them."


def check_A2(problem: Problem) -> None:
    """Require assumption A2: feature norms at most 1/2, and rewards at most 1 in size.

    Parameters
    ----------
    problem : Problem
        The problem.

    Raises
    ------
    ProblemError
        If it fails. The message gives the factors that would make it hold.
    """
    if problem.satisfies_A2:
        return
    factors = problem.A2_scale_factors
    raise ProblemError(
        "Assumption A2 needs feature norms at most 1/2 and rewards at most 1 in size, but they "
        f"reach {problem.feature_bound:.6g} and {problem.reward_bound:.6g}. Multiply the features "
        f"by {factors.features:.6g} and the rewards by {factors.rewards:.6g}, as "
        "Problem.rescaled() does."
    )


def check_noise(problem: Problem) -> None:
    """Require noise at theta*. Without it the error vanishes, and rates show only rounding.

    Parameters
    ----------
    problem : Problem
        The problem.

    Raises
    ------
    ProblemError
        If every TD error at theta* is zero.
    """
    scale = max(problem.reward_bound, abs(problem.values).max())
    if abs(problem.td_error).max() <= MIN_RELATIVE_TD_ERROR * scale:
        raise ProblemError(
            "This page needs noise at theta*, but every TD error there is zero. "
            "`td0 report` and the library's functions do accept such a problem."
        )
