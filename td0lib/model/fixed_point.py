"""The TD(0) fixed point: the solution of ``A theta = b`` on the span of the features.

The condition number of A is the square of that of the features. So nearly dependent features are
orthonormalised first, and the equation is formed again from the result.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from td0lib.array_types import FloatArray
from td0lib.errors import ProblemError
from td0lib.model.feature_span import RELIABLE_EIGENVALUE
from td0lib.model.limits import MAX_LOG_ENTRIES
from td0lib.model.matrices import scale_rows
from td0lib.model.row_blocks import iterate_row_blocks
from td0lib.model.validation import to_dense
lazy from td0lib.model.solution import Solution

# A is singular if, for features of unit mean square, the norm of its inverse exceeds 1 over this.
SINGULARITY_THRESHOLD = 1e-14
# The singular values of a singular A that count as zero, on the same scale.
NULL_SPACE_THRESHOLD = 1e-13
# The mean TD error that counts as zero, relative to the largest reward.
RESIDUAL_TOLERANCE = 1e-9
# States times rank. It bounds the time to orthonormalise, and admits any dense log.
MAX_ORTHONORMALIZED_ENTRIES = 2 * MAX_LOG_ENTRIES
# Features too large to orthonormalise are solved directly down to this Gram eigenvalue.
MIN_DIRECT_EIGENVALUE = 1e-11
# How far rounding may move the values, relative to the largest value or reward.
VALUE_TOLERANCE = 1e-4
# Not a power of two, so that a basis multiplied by it gives different rounding errors.
PERTURBATION_FACTOR = 0.7
MIN_MEAN_SQUARE = 1e-300  # keeps the divisions by it finite


class ProjectedEquation(NamedTuple):
    """The left side of ``A theta = b`` in the coordinates ``theta = basis @ w``.

    Attributes
    ----------
    basis : ndarray, shape (d, r)
        A basis of the span of the features.
    A : ndarray, shape (r, r)
        The matrix A in that basis.
    mean_squares : ndarray, shape (r,)
        The mean square of each feature in that basis. A is judged against these, so that neither
        units nor rarely drawn states make it singular.
    is_orthonormalized : bool
        Whether the basis orthonormalises nearly dependent features.
    """

    basis: FloatArray
    A: FloatArray
    mean_squares: FloatArray
    is_orthonormalized: bool


def compute_A(problem: Solution, basis: FloatArray | None = None) -> FloatArray:
    """Return ``E[phi (phi - gamma phi')^T]``.

    Parameters
    ----------
    problem : Problem
        Gives the distribution of the samples and the discount.
    basis : ndarray, shape (d, k), optional
        The features are ``Phi @ basis``. By default they are ``Phi``.

    Returns
    -------
    ndarray, shape (k, k)
        The expectation.
    """
    P = problem.table.build_substochastic_matrix()
    size = problem.d if basis is None else basis.shape[1]
    A = np.zeros((size, size))
    for rows in iterate_row_blocks(problem.Phi, 0 if basis is None else size):
        features = problem.Phi[rows]
        transitions = P[rows]
        if basis is None:
            next_features = transitions @ problem.Phi
        else:
            # The basis amplifies rounding, so it is applied before the average over next states.
            next_states = np.unique(transitions.indices)
            next_features = transitions[:, next_states] @ (problem.Phi[next_states] @ basis)
            features = features @ basis
        differences = features - problem.gamma * next_features
        A += to_dense(features.T @ scale_rows(differences, problem.nu[rows]))
    return A


def project_equation(problem: Solution) -> ProjectedEquation:
    """Express A in a basis in which the features are well conditioned.

    Parameters
    ----------
    problem : Problem
        The problem.

    Returns
    -------
    ProjectedEquation
        In the basis `Problem.span`, unless the features are nearly dependent there.

    Raises
    ------
    ProblemError
        If no such basis can be computed.
    """
    gram_matrix = problem.compute_gram_matrix(problem.nu)
    # What the mean squares in the span would be without cancellation between features.
    reference_squares = np.diag(gram_matrix) @ problem.span**2
    if problem.rank < problem.d:
        gram_matrix = problem.span.T @ gram_matrix @ problem.span
    can_orthonormalize = len(problem.nu) * problem.rank <= MAX_ORTHONORMALIZED_ENTRIES
    threshold = RELIABLE_EIGENVALUE if can_orthonormalize else MIN_DIRECT_EIGENVALUE
    if _is_well_conditioned(gram_matrix, reference_squares, threshold):
        mean_squares = np.maximum(np.diag(gram_matrix), MIN_MEAN_SQUARE)
        return ProjectedEquation(problem.span, problem.A_on_span, mean_squares, False)
    if not can_orthonormalize:
        raise _make_accuracy_error()
    return _form_equation(problem, _compute_orthonormalizing_basis(problem))


def _is_well_conditioned(gram_matrix: FloatArray, squares: FloatArray, threshold: float) -> bool:
    """Return whether the eigenvalues of a Gram matrix, scaled by `squares`, exceed `threshold`."""
    if np.count_nonzero(gram_matrix) == np.count_nonzero(np.diag(gram_matrix)):
        return bool(np.all(np.diag(gram_matrix) >= threshold * squares))
    scaled_gram = _scale_symmetrically(gram_matrix, np.maximum(squares, MIN_MEAN_SQUARE))
    try:
        np.linalg.cholesky(scaled_gram - threshold * np.eye(len(squares)))
    except np.linalg.LinAlgError:
        return False
    return True


def _scale_symmetrically(array: FloatArray, mean_squares: FloatArray) -> FloatArray:
    """Return the square matrix that features divided by their root mean squares would give."""
    scales = np.sqrt(mean_squares)
    return array / scales / scales[:, None]


def _compute_orthonormalizing_basis(problem: Solution) -> FloatArray:
    """Return a basis of the span in which the features are orthonormal under nu."""
    # Householder QR is more accurate on weighted rows if the heaviest come first.
    order = np.argsort(-problem.nu, kind="stable")
    triangle = np.zeros((0, problem.rank))
    for rows in iterate_row_blocks(problem.Phi, problem.rank):
        states = order[rows]
        weighted_features = np.sqrt(problem.nu[states, None]) * (problem.Phi[states] @ problem.span)
        triangle = np.linalg.qr(np.vstack([triangle, weighted_features]), mode="r")
        if not problem.nu[states[-1]]:  # the remaining states are never drawn
            break
    if not np.diag(triangle).all():
        raise _make_accuracy_error()
    return linalg.solve_triangular(triangle, problem.span.T, trans="T").T


def _form_equation(problem: Solution, basis: FloatArray) -> ProjectedEquation:
    """Form A from the features in an orthonormalising `basis`."""
    gram_matrix = np.zeros((problem.rank, problem.rank))
    for rows in iterate_row_blocks(problem.Phi, problem.rank):
        features = problem.Phi[rows] @ basis
        gram_matrix += features.T @ (problem.nu[rows, None] * features)
    mean_squares = np.diag(gram_matrix).copy()
    if not _is_well_conditioned(gram_matrix, mean_squares, RELIABLE_EIGENVALUE):
        raise _make_accuracy_error()
    return ProjectedEquation(basis, compute_A(problem, basis), mean_squares, True)


def _make_accuracy_error() -> ProblemError:
    """Return the error for features on which rounding decides the fixed point."""
    return ProblemError(
        "theta* cannot be computed accurately: the columns of Phi are nearly dependent, or differ "
        "only on states that are almost never drawn. Drop or orthonormalise some features, or "
        "give those states more `weights`."
    )


def is_singular(equation: ProjectedEquation) -> bool:
    """Return whether A is singular to working precision.

    Parameters
    ----------
    equation : ProjectedEquation
        The matrix, with the scale on which to judge it.

    Returns
    -------
    bool
        The verdict, from LAPACK's estimate of the norm of the inverse.
    """
    scaled_A = _scale_symmetrically(equation.A, equation.mean_squares)
    lu_factors, _, zero_pivot = linalg.lapack.dgetrf(scaled_A)
    if zero_pivot:
        return True
    reciprocal_inverse_norm, _ = linalg.lapack.dgecon(lu_factors, 1.0)
    return not reciprocal_inverse_norm > SINGULARITY_THRESHOLD


def solve_fixed_point(
    problem: Solution, equation: ProjectedEquation, offset: FloatArray
) -> FloatArray:
    """Return the solution of ``A theta = b`` that is nearest to `offset`, along the span.

    Parameters
    ----------
    problem : Problem
        The problem.
    equation : ProjectedEquation
        The result of `project_equation` for it.
    offset : ndarray, shape (d,)
        The component of the solution that is orthogonal to the span.

    Returns
    -------
    ndarray, shape (d,)
        The solution.

    Raises
    ------
    ProblemError
        If there is none, or if rounding decides it.
    """
    theta = _solve_equation(problem, equation, offset)
    if equation.is_orthonormalized:
        # Solving again with other rounding errors measures their effect.
        perturbed_equation = _form_equation(problem, PERTURBATION_FACTOR * equation.basis)
        perturbed_theta = _solve_equation(problem, perturbed_equation, offset)
        drawn_features = problem.drawn_features
        state_values = drawn_features @ theta
        discrepancy = abs(state_values - drawn_features @ perturbed_theta).max()
        if not discrepancy <= VALUE_TOLERANCE * max(abs(state_values).max(), problem.reward_bound):
            raise _make_accuracy_error()
    return theta


def _solve_equation(
    problem: Solution, equation: ProjectedEquation, offset: FloatArray
) -> FloatArray:
    """Solve in the basis of `equation`, and return the solution in the original coordinates."""
    if equation.is_orthonormalized:
        table = problem.table
        offset_values = np.append(problem.Phi @ offset, 0)
        targets = table.reward + problem.gamma * offset_values[table.next_state]
        weighted_targets = problem.nu * table.average_by_state(targets)
        b = np.zeros(problem.rank)
        for rows in iterate_row_blocks(problem.Phi, problem.rank):
            b += weighted_targets[rows] @ (problem.Phi[rows] @ equation.basis)
    else:
        b = (problem.b - problem.A @ offset) @ equation.basis
    if not problem.singular:
        row_scales = equation.mean_squares
        solution = np.linalg.solve(equation.A / row_scales[:, None], b / row_scales)
        return equation.basis @ solution + offset
    if problem.on_policy:  # A is positive definite, so only rounding makes it singular
        raise ProblemError(
            f"theta* cannot be computed accurately: at gamma = {problem.gamma!r} the horizon is "
            "so long that A is singular to working precision. Lower gamma."
        )
    return _solve_least_norm(equation, b, RESIDUAL_TOLERANCE * problem.reward_bound) + offset


def _solve_least_norm(equation: ProjectedEquation, b: FloatArray, tolerance: float) -> FloatArray:
    """Return the least-norm solution for a singular A, if its residual is within `tolerance`."""
    scales = np.sqrt(equation.mean_squares)
    scaled_A = _scale_symmetrically(equation.A, equation.mean_squares)
    left_vectors, singular_values, right_vectors = np.linalg.svd(scaled_A)
    is_null = singular_values <= NULL_SPACE_THRESHOLD
    coefficients = (b / scales) @ left_vectors
    if np.any(abs(coefficients[is_null]) > tolerance):
        raise ProblemError(
            "A is singular and A theta = b has no solution, so TD(0) has no fixed point to "
            "measure an error from. Change the features, gamma, or how often each state is drawn."
        )
    directions = (equation.basis / scales) @ right_vectors.T
    theta = directions[:, ~is_null] @ (coefficients[~is_null] / singular_values[~is_null])
    null_basis = np.linalg.qr(directions[:, is_null]).Q
    return theta - null_basis @ (null_basis.T @ theta)
