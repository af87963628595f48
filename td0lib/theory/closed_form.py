"""A mean-square bound in one line, from three constants. The proof is in notebooks/mse_bound.py."""

from dataclasses import dataclass

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike
from scipy.linalg import eigvalsh

from td0lib.array_types import FloatArray
from td0lib.errors import ProblemError
from td0lib.model.assumptions import check_positive_definite
from td0lib.model.load import ProblemSource, load
from td0lib.model.metric import Metric, parse_metric
from td0lib.model.problem import Problem
from td0lib.model.step_schedule import StepSchedule
from td0lib.model.validation import parse_float, parse_iteration_counts
from td0lib.theory.bounds.outcome_sums import OutcomeSums, build_outcome_sums
from td0lib.theory.bounds.rounding import (
    RELATIVE_MARGIN,
    UNDERFLOW_MARGIN,
    RoundingErrors,
    bound_rounding_errors,
    make_definiteness_error,
)
from td0lib.theory.formula import Formula, make_symbol
from td0lib.theory.symbols import lam, n, sigma

MAX_KAPPA_SCALE = 1 - 1e-9  # closer to 1, the rate is mostly rounding error
# Beyond these, float64 loses the bias: (1 + n / offset)^(1 - sigma) - 1 cancels, or the exponential
# underflows while its product with the initial error is still above UNDERFLOW_MARGIN.
MAX_FLOAT_CANCELLATION = 1e5  # offset / (1 - sigma)
MAX_FLOAT_ERROR = 1e25
# The value norm itself need not contract, so it is also tried in mixtures with a multiple of the
# Euclidean norm, which does. These are the weights of that multiple.
IDENTITY_WEIGHTS = np.array([0, 1e-6, 1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3, 0.6, 1])

a = make_symbol("a")
kappa = make_symbol("kappa", r"\kappa")
noise = make_symbol("noise", r"\operatorname{tr}(P\Sigma)")
error_0 = make_symbol("error_0", r"\lVert e_0\rVert_P")
offset = make_symbol("offset", "n_0")
alpha_0 = make_symbol("alpha_0", r"\alpha_0")
bias_n = make_symbol("bias_n", r"\mathrm{bias}_n", nonnegative=True)
noise_n = make_symbol("noise_n", r"\mathrm{noise}_n", nonnegative=True)

rate = Formula(r"\lambda", a * (1 - kappa * alpha_0), "closed form")
bias_term = Formula(
    r"\mathrm{bias}_n",
    error_0**2
    * sp.exp(-lam * alpha_0 * offset * ((1 + n / offset) ** (1 - sigma) - 1) / (1 - sigma)),
    "closed form",
)
variance_term = Formula(
    r"\mathrm{noise}_n",
    alpha_0
    * noise
    / lam
    * (
        (offset / (n / 2 + offset - 1)) ** sigma
        + sp.exp(-lam * alpha_0 * n / 2 * (offset / (n + offset - 1)) ** sigma)
    ),
    "closed form",
)
combined_bound = Formula(
    r"\mathrm{bound}_n", (sp.sqrt(bias_n) + sp.sqrt(noise_n)) ** 2, "closed form"
)


@dataclass(frozen=True, kw_only=True)
class _ClosedFormConstants:
    """The entries that `constants` documents."""

    a: float
    kappa: float
    alpha_0: float
    lam: float
    noise: float
    error_0: float


def constants(
    p: ProblemSource, scale: float = 1.0, *, metric: Metric = "parameter"
) -> dict[str, float]:
    r"""Compute the constants of `closed_form`, on the span of the features.

    Parameters
    ----------
    p : Problem, str or path-like
        A problem, a catalog name or the path of a problem file.
    scale : float, default 1
        The first step size, above 0 and below ``1 / kappa``. For a schedule with an offset, pass
        its first step, ``scale / offset**sigma``.
    metric : {"parameter", "value"}, default "parameter"
        The norm of the error. The constants are measured in a norm :math:`\lVert x\rVert_P^2=
        x^\top Px` that is at least as large. For "parameter", P is the identity. For "value", it
        is the mixture of :math:`\Phi^\top\operatorname{diag}(\nu)\Phi` and a multiple of the
        identity, out of ten, that makes ``noise / lam`` least.

    Returns
    -------
    dict of str to float
        Each value is moved to its safe side by an allowance for rounding.

        ``a``
            The largest number with :math:`PA + A^\top P\succeq aP`.
        ``kappa``
            The least number with :math:`\mathbb E\lVert\phi\rVert_P^2\psi\psi^\top\preceq
            \kappa(PA + A^\top P)`, where :math:`\psi=\phi-\gamma\phi'`. On-policy and for P = I, it
            is at most the largest :math:`\lVert\phi\rVert^2`.
        ``alpha_0``
            `scale`.
        ``lam``
            The rate ``a * (1 - kappa * alpha_0)``.
        ``noise``
            The trace of P times the covariance of the noise at :math:`\theta^*`.
        ``error_0``
            The distance from the first iterate to :math:`\theta^*`, in the norm of P.

    Raises
    ------
    ProblemError
        If `scale` is out of range, or A is not positive definite by more than its rounding error.

    Examples
    --------
    >>> from td0lib.theory.closed_form import constants
    >>> {name: round(value, 2) for name, value in constants("coin").items()}
    {'a': 0.4, 'kappa': 0.1, 'alpha_0': 1.0, 'lam': 0.36, 'noise': 0.25, 'error_0': 0.0}
    """
    first_step = parse_float("scale", scale, 0, closed=False)
    values = _compute_constants(load(p), first_step, parse_metric(metric))
    return {name: float(value) for name, value in vars(values).items()}


def closed_form(
    p: ProblemSource,
    n: ArrayLike,
    sigma: float = 0.5,
    theta0: ArrayLike | None = None,
    scale: float = 1.0,
    *,
    offset: float = 1.0,
    metric: Metric = "parameter",
) -> FloatArray:
    r"""Evaluate a one-line upper bound on the mean-square error of TD(0).

    The bound is :math:`(\sqrt{\mathrm{bias}_n}+\sqrt{\mathrm{noise}_n})^2`, for the last iterate
    under iid samples and the step size ``scale / (n + offset)**sigma``. It uses only the values
    that `constants` returns, and is looser than `td0lib.mse_bound`.

    Parameters
    ----------
    p : Problem, str or path-like
        A problem, a catalog name or the path of a problem file.
    n : int or array_like of shape (count,)
        Iteration counts from 0 to 1e18, in any order.
    sigma : float, default 0.5
        The step exponent, in [0, 1).
    theta0 : array_like of shape (d,), optional
        The first iterate. The default is that of the problem.
    scale : float, default 1
        The numerator of the step size, above 0. The first step must be below ``1 / kappa``.
    offset : float, default 1
        The offset in the step size, from 1 to 1e15.
    metric : {"parameter", "value"}, default "parameter"
        The norm of ``theta - theta*``, or the `nu`-weighted norm of ``Phi (theta - theta*)``.

    Returns
    -------
    ndarray of shape (count,)
        The bound at each entry of `n`, plus a relative 1e-7 for rounding and 1e-250 for underflow.

    Raises
    ------
    ProblemError
        If an argument is out of range, or A is not positive definite on the span of the features by
        more than its rounding error.

    Examples
    --------
    >>> from td0lib.theory.closed_form import closed_form
    >>> closed_form("coin", [200, 20_000]).round(3)
    array([0.124, 0.007])
    """
    iteration_counts = parse_iteration_counts(n)
    sigma = parse_float("sigma", sigma, 0, 1, closed="left")
    schedule = StepSchedule(sigma, scale, offset)
    problem = load(p).starting_at(theta0)
    values = _compute_constants(problem, float(schedule(0)), parse_metric(metric))
    if schedule.offset / (1 - sigma) > MAX_FLOAT_CANCELLATION or values.error_0 > MAX_FLOAT_ERROR:
        bias = bias_term.evaluate_mpmath(values, schedule, n=iteration_counts).astype(float)
    else:
        bias = bias_term.evaluate_float64(values, schedule, n=iteration_counts)

    has_updates = iteration_counts > 0
    variance = variance_term.evaluate_float64(values, schedule, n=np.maximum(iteration_counts, 1))
    bound = combined_bound.evaluate_float64(bias_n=bias, noise_n=np.where(has_updates, variance, 0))
    return bound * (1 + RELATIVE_MARGIN) + np.where(has_updates, UNDERFLOW_MARGIN, 0)


def _compute_constants(problem: Problem, first_step: float, metric: Metric) -> _ClosedFormConstants:
    """Check the assumptions, and measure the constants in the norm with the least noise level."""
    check_positive_definite(problem)
    sums = build_outcome_sums(problem.reduced())
    rounding = bound_rounding_errors(sums)
    measured = [_measure_norm(sums, rounding, P, first_step) for P in _list_norms(sums, metric)]
    candidates = [values for values in measured if values is not None]
    if not candidates:
        raise make_definiteness_error(sums)
    least_kappa = min(values.kappa for values in candidates)
    if least_kappa * first_step >= MAX_KAPPA_SCALE:
        raise ProblemError(
            f"The closed form assumes kappa * scale < 1, but kappa is {least_kappa:.6g} and scale "
            f"is {first_step:.6g} (divided by offset**sigma, if there is an offset). "
            "Use a smaller scale, or mse_bound, which does not assume this."
        )
    admissible = [values for values in candidates if values.kappa * first_step < MAX_KAPPA_SCALE]
    return min(admissible, key=lambda values: (values.noise / values.lam, -values.lam))


def _list_norms(sums: OutcomeSums, metric: Metric) -> list[FloatArray]:
    """Return matrices P that are at least that of `metric`, in the Loewner order."""
    G = sums.bound_metric_matrix(metric)
    if metric == "parameter":
        return [G]
    max_eigenvalue = np.linalg.eigvalsh(G)[-1]
    identity_multiple = max_eigenvalue * np.eye(len(G))
    return [(1 - weight) * G + weight * identity_multiple for weight in IDENTITY_WEIGHTS]


def _measure_norm(
    sums: OutcomeSums, rounding: RoundingErrors, P: FloatArray, first_step: float
) -> _ClosedFormConstants | None:
    """Return the constants in the norm of `P`, or None unless P A + A' P is positive definite."""
    problem = sums.problem
    max_eigenvalue = np.linalg.eigvalsh(P)[-1]
    drift_error = rounding.A * max_eigenvalue
    drift = P @ problem.A + problem.A.T @ P - 2 * drift_error * np.eye(problem.d)
    if np.linalg.eigvalsh(drift)[0] <= drift_error:
        return None

    min_drift = eigvalsh(drift, P)[0]
    squared_norms = sums.evaluate_quadratic_form(P)
    least_kappa = eigvalsh(sums.bound_psi_moment(squared_norms)[1:, 1:], drift)[-1]
    td_errors = abs(problem.td_error) + rounding.td_error
    initial_error = problem.theta0 - problem.theta_star
    fixed_point_error = np.sqrt(max_eigenvalue) * np.linalg.norm(rounding.theta_star)
    return _ClosedFormConstants(
        a=min_drift,
        kappa=least_kappa,
        alpha_0=first_step,
        lam=float(rate.evaluate_float64(a=min_drift, kappa=least_kappa, alpha_0=first_step)),
        noise=float(sums.sum_by_state(td_errors**2) @ squared_norms),
        error_0=float(np.sqrt(initial_error @ P @ initial_error) + fixed_point_error),
    )
