"""The two norms in which the error theta - theta* is measured."""

from typing import Literal

import numpy as np

from td0lib.array_types import FloatArray
from td0lib.errors import ProblemError
from td0lib.model.sample_distribution import SampleDistribution

type Metric = Literal["parameter", "value"]


def parse_metric(metric: object) -> Metric:
    """Return `metric` if it names a metric.

    Parameters
    ----------
    metric : object
        "parameter" is the Euclidean norm of ``theta - theta*`` on the span of the features. "value"
        is the norm of ``Phi (theta - theta*)``, with each state weighted by ``nu``.

    Raises
    ------
    ProblemError
        For any other value.
    """
    match metric:
        case str("parameter"):
            return "parameter"
        case str("value"):
            return "value"
    raise ProblemError(f"metric must be 'parameter' or 'value', not {metric!r}.")


def compute_metric_matrix(problem: SampleDistribution, metric: Metric) -> FloatArray:
    """Return the matrix G for which the squared error of ``e = theta - theta*`` is ``e^T G e``.

    Parameters
    ----------
    problem : Problem
        For ``problem.reduced()``, G is positive definite.
    metric : {"parameter", "value"}
        See `parse_metric`.

    Returns
    -------
    ndarray, shape (d, d)
        The projection onto the span of the features, or ``Phi^T diag(nu) Phi``.

    Examples
    --------
    >>> from td0lib import Problem
    >>> problem = Problem.from_chain([[1]], [1], [[3]], gamma=0.5)
    >>> compute_metric_matrix(problem, "value").tolist()
    [[9.0]]
    """
    if metric == "value":
        return problem.compute_gram_matrix(problem.nu)
    return np.asarray(problem.span @ problem.span.T)


def compute_value_norm(problem: SampleDistribution, errors: FloatArray) -> FloatArray:
    """Return the norm of ``Phi e``, with each state weighted by ``nu``.

    Parameters
    ----------
    problem : Problem
        The problem.
    errors : ndarray, shape (..., d)
        The vectors e.

    Returns
    -------
    ndarray, shape (...)
        The norm of each. It is infinite for a vector that has overflowed.
    """
    gram_matrix = problem.compute_gram_matrix(problem.nu)
    if problem.d == 1:
        return np.sqrt(gram_matrix.item()) * np.linalg.norm(errors, axis=-1)
    has_overflowed = np.isinf(errors).any(axis=-1)
    # Projecting first keeps a large component outside the span from swamping the quadratic form.
    with np.errstate(invalid="ignore", over="ignore"):
        projected = errors @ problem.span @ problem.span.T
        squares = np.vecdot(projected @ gram_matrix, projected)
    has_overflowed |= np.isnan(squares) & np.isfinite(errors).all(axis=-1)
    return np.sqrt(np.where(has_overflowed, np.inf, np.maximum(squares, 0)))
