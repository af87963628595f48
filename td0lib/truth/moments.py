"""The exact mean-square error of TD(0), from the recursion of its second moments."""

import copy
import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solve_continuous_lyapunov

from td0lib.array_types import FloatArray, IntArray
from td0lib.errors import ProblemError
from td0lib.model.limits import MAX_COUNT
from td0lib.model.load import ProblemSource, load
from td0lib.model.metric import Metric, parse_metric
from td0lib.model.problem import Problem
from td0lib.model.step_schedule import StepSchedule
from td0lib.model.validation import parse_integer, parse_iteration_counts
from td0lib.truth.cost_model import MAX_SECONDS, estimate_costs
from td0lib.truth.divergence import EIGENVALUE_RESOLUTION, make_growth_error
from td0lib.truth.moment_integrator import IntegratorOptions, MomentIntegrator
from td0lib.truth.sampling import Sampling, is_markov_sampling
from td0lib.truth.value_metric import diagonalize_value_metric, has_disjoint_features

MIN_MSE = 1e-270  # The error control has a floor near underflow, so smaller results become 0.

# Rounding errors made at a peak can outlast it, in a mode that decays more slowly. The result is
# verified by a second integration if the error grew and then fell by more than these factors.
VERIFIED_LOG10_GROWTH = 2
VERIFIED_LOG10_DESCENT = 6
# A trajectory can repeat an expansive update, which amplifies rounding errors even while the true
# error stands still. It is verified if the step size times a squared feature norm exceeds this.
VERIFIED_MARKOV_GAIN = 2
# That integration rounds differently, and its tighter tolerance gives it other intervals.
VERIFICATION_MOMENT_FACTOR = math.sqrt(2)
VERIFICATION_TOLERANCE_FACTOR = 0.5
# The two must agree to the relative error, or to the absolute one times the initial error.
MAX_RELATIVE_ERROR = 1e-8
MAX_ABSOLUTE_ERROR = 1e-14


def exact_mse(  # noqa: PLR0917 - the positional order is released
    p: ProblemSource,
    n: ArrayLike,
    sigma: float = 0.5,
    theta0: ArrayLike | None = None,
    scale: float = 1.0,
    average_from: int | None = None,
    sampling: Sampling = "iid",
    *,
    offset: float = 1.0,
    metric: Metric = "parameter",
    single_steps: bool = False,
) -> FloatArray:
    r"""Compute the mean-square error of TD(0) after `n` updates, without sampling.

    The result is :math:`\mathbb E\lVert\theta_n-\theta^*\rVert^2`, in the norm of `metric`, on
    the span of the features if they are dependent. The paper's assumptions are not needed.

    Parameters
    ----------
    p : Problem, str or path
        A problem, a catalog name or the path of a problem file.
    n : int or array_like of shape (count,)
        Numbers of updates from 0 to 1e18, in any order. The largest sets the cost, so pass all of
        them in one call.
    sigma : float, default 0.5
        The step size of update k = 0, 1, ... is ``scale / (k + offset)**sigma``, with `sigma` in
        [0, 1]. Zero gives a constant step size.
    theta0 : array_like of shape (d,), optional
        The first iterate. The default is that of the problem.
    scale : float, default 1
        The numerator of the step size, which must be positive.
    average_from : int, optional
        With a value m, the mean of iterates m to n replaces iterate n wherever n >= m.
    sampling : {"iid", "markov"}, default "iid"
        Independent samples, or one trajectory from a stationary start, on which episodes restart.
    offset : float, default 1
        The count at which the decay of the step size starts, from 1 to 1e15.
    metric : {"parameter", "value"}, default "parameter"
        The norm of the error: that of ``theta - theta*``, or that of ``Phi (theta - theta*)`` with
        each state weighted by ``nu``.
    single_steps : bool, default False
        Take every step singly, as a cross-check. The cost is then proportional to ``max(n)``.

    Returns
    -------
    ndarray of shape (count,)
        The error for each entry of `n`. Values below 1e-270 are returned as 0.

    Raises
    ------
    ProblemError
        If an argument is invalid, or in any of these cases:

        - `exact_cost` exceeds 120 s, which allows about 600 features at n = 1e12, or holding the
          accuracy takes many times that estimate.
        - A requested value exceeds the range of float64, or TD(0) diverges beyond that range.
        - A transient exceeds 1e100000, or its rounding errors would show in the result.
        - `sampling` is "markov", the chain is deterministic, and the step size falls so far (to
          about 1e-6) that rounding errors exceed the tolerance. The message gives that n.
        - `sampling` is "markov" and the state weights are off-policy, or the number of states
          times (d + 1)^2 exceeds 1e7.

    See Also
    --------
    td0lib.simulate : Sampled runs, with the same options.
    td0lib.truth.moments.exact_cost : The time that a call takes.

    Notes
    -----
    The mean and the second moment of the error obey a linear recursion. Its first steps are taken
    singly. After that, Radau collocation fits the moments by a polynomial in log n, over intervals
    in which n grows up to fourfold, so the cost grows with log n. Each interval is shortened until
    its estimated relative error is below 1e-9. The result agrees with single steps to a relative
    1e-8. That is an estimate and a test, not a proof. Where the initial error cancels almost
    exactly, an absolute error of about 1e-14 times its square remains.

    The moments of a periodic chain oscillate, so they are split into one smooth solution for each
    phase, and the cost grows with the period. For Markov samples, collocation needs at most 2,000
    states, and the number of states times (d + 1)(d + 2)/2 must be below 250,000, with 2d for d
    under averaging. Beyond that, steps are taken singly, which limits n.

    Early step sizes that are too large for the features make the error grow before it converges.
    The moments are rescaled during such a transient, so it may exceed the range of float64. It
    takes time in proportion to the logarithm of its peak, and the result is verified by a second
    integration with different rounding errors.

    Examples
    --------
    With one constant feature, the step size 1/(k + 1) averages the rewards, so the error is 1/n:

    >>> import td0lib as td
    >>> coin = td.Problem.from_chain([[0.5, 0.5], [0.5, 0.5]], [1, -1], [1, 1], gamma=0)
    >>> [f"{mse:.6g}" for mse in td.exact_mse(coin, [10, 1000, 1e12], sigma=1)]
    ['0.1', '0.001', '1e-12']
    """
    problem = load(p)
    iteration_counts = parse_iteration_counts(n)
    schedule = StepSchedule(sigma, scale, offset)
    metric = parse_metric(metric)
    seconds = exact_cost(
        problem, n, average_from, sampling, metric=metric, single_steps=single_steps
    )
    if seconds > MAX_SECONDS:
        raise ProblemError(
            f"The exact error of {problem.d} features up to n = {iteration_counts.max()} would "
            f"take about {seconds:.3g} s, and the limit is {MAX_SECONDS} s. "
            "Decrease n, or use simulate."
        )

    problem = problem.starting_at(theta0).reduced()
    metric_weights = None
    if metric == "value":
        problem, metric_weights = diagonalize_value_metric(problem)
    stops, stop_indices = np.unique(iteration_counts, return_inverse=True)
    options = IntegratorOptions(
        is_markov=is_markov_sampling(sampling),
        average_start=_parse_average_start(average_from, int(stops[-1])),
        single_steps=single_steps,
        metric_weights=metric_weights,
    )
    mse = _compute_verified_mse(problem, schedule, stops, options)
    return np.where(mse < MIN_MSE, 0.0, mse)[stop_indices]


def exact_cost(
    p: ProblemSource,
    n: ArrayLike,
    average_from: int | None = None,
    sampling: Sampling = "iid",
    *,
    metric: Metric = "parameter",
    single_steps: bool = False,
) -> float:
    """Estimate how many seconds `exact_mse` takes on one core.

    The estimate is rough. It depends on array sizes alone, so it is the same on every machine, and
    it does not foresee a large transient or a nearly periodic chain.

    Parameters
    ----------
    p : Problem, str or path
        A problem, a catalog name or the path of a problem file.
    n : int or array_like of shape (count,)
        Numbers of updates. Only the largest matters.
    average_from : int, optional
        The first iterate of the average, as in `exact_mse`.
    sampling : {"iid", "markov"}, default "iid"
        The sampling model, as in `exact_mse`.
    metric : {"parameter", "value"}, default "parameter"
        The norm of the error, as in `exact_mse`.
    single_steps : bool, default False
        Whether every step is taken singly, as in `exact_mse`.

    Returns
    -------
    float
        Seconds. `exact_mse` rejects a call for which this exceeds 120.

    Raises
    ------
    ProblemError
        If an argument is invalid.

    Examples
    --------
    >>> from td0lib.truth.moments import exact_cost
    >>> exact_cost("boyan", 1e12) < 1 < exact_cost("boyan", 1e12, single_steps=True)
    True
    """
    problem = load(p)
    end = int(parse_iteration_counts(n).max())
    is_markov = is_markov_sampling(sampling)
    average_start = _parse_average_start(average_from, end)
    is_rotated = parse_metric(metric) == "value" and not has_disjoint_features(problem)
    plain_costs = estimate_costs(
        problem,
        is_markov=is_markov,
        is_averaged=False,
        single_steps=single_steps,
        is_rotated=is_rotated,
    )
    if average_start is None:
        return plain_costs.estimate_total_seconds(0, end)
    averaged_costs = estimate_costs(
        problem,
        is_markov=is_markov,
        is_averaged=True,
        single_steps=single_steps,
        is_rotated=is_rotated,
    )
    plain_seconds = plain_costs.estimate_total_seconds(0, average_start)
    return plain_seconds + averaged_costs.estimate_total_seconds(average_start, end)


def asymptotic_covariance(p: ProblemSource) -> FloatArray:
    r"""Compute the limit of the error's covariance divided by the step size, for iid samples.

    This is the solution X of the Lyapunov equation :math:`AX+XA^\top=\Sigma` on the span of the
    features. For :math:`0<\sigma<1`, the mean-square error tends to
    :math:`\alpha_n\operatorname{tr}X`.

    Parameters
    ----------
    p : Problem, str or path
        A problem, a catalog name or the path of a problem file.

    Returns
    -------
    ndarray of shape (d, d)

    Raises
    ------
    ProblemError
        If an eigenvalue of A on the span has a real part that is negative, or zero to working
        precision.

    Examples
    --------
    >>> import td0lib as td
    >>> from td0lib.truth.moments import asymptotic_covariance
    >>> coin = td.Problem.from_chain([[0.5, 0.5], [0.5, 0.5]], [1, -1], [1, 1], gamma=0)
    >>> asymptotic_covariance(coin)
    array([[0.5]])
    """
    problem = load(p)
    reduced_problem = problem.reduced()
    eigenvalues = np.linalg.eigvals(reduced_problem.A)
    least_real_part = eigenvalues.real.min()
    resolution = EIGENVALUE_RESOLUTION * abs(eigenvalues).max()
    if least_real_part < -resolution:
        raise ProblemError(
            f"TD(0) has no limit: an eigenvalue of A has real part {least_real_part:.6g}."
        )
    if least_real_part <= resolution or problem.singular:
        raise ProblemError(
            "The asymptotic covariance is undetermined: an eigenvalue of A has real part 0 to "
            "working precision. If the features differ greatly in scale, rescale them."
        )
    covariance = solve_continuous_lyapunov(reduced_problem.A, reduced_problem.Sigma)
    if reduced_problem is problem:
        return covariance
    return problem.span @ covariance @ problem.span.T


def _parse_average_start(average_from: int | None, end: int) -> int | None:
    """Validate `average_from`, and return it if it affects a result up to step `end`."""
    if average_from is None:
        return None
    average_start = parse_integer("average_from", average_from, 0, MAX_COUNT)
    return average_start if average_start < end else None


def _compute_verified_mse(
    problem: Problem, schedule: StepSchedule, stops: IntArray, options: IntegratorOptions
) -> FloatArray:
    """Integrate the moments. After a transient, do so twice and check that the results agree."""
    integrator = MomentIntegrator(problem, schedule, stops, options)
    mse = integrator.compute_mse()
    has_grown = integrator.log10_peak_mse - integrator.log10_initial_mse > VERIFIED_LOG10_GROWTH
    has_fallen = integrator.log10_max_descent > VERIFIED_LOG10_DESCENT
    first_gain = float(schedule(0)) * problem.feature_bound**2
    amplifies_rounding = options.is_markov and first_gain > VERIFIED_MARKOV_GAIN
    if not (amplifies_rounding or (has_grown and has_fallen)):
        return mse

    verification_options = copy.replace(
        options,
        moment_factor=VERIFICATION_MOMENT_FACTOR,
        tolerance=VERIFICATION_TOLERANCE_FACTOR * options.tolerance,
    )
    second_mse = MomentIntegrator(problem, schedule, stops, verification_options).compute_mse()
    absolute_error = MAX_ABSOLUTE_ERROR * 10**integrator.log10_initial_mse + MIN_MSE
    is_accurate = np.isclose(mse, second_mse, rtol=MAX_RELATIVE_ERROR, atol=absolute_error)
    if not is_accurate.all():
        observation = (
            f"The mean-square error grew to 1e{integrator.log10_peak_mse:.0f}, and has a "
            f"relative rounding error above {MAX_RELATIVE_ERROR:g} at n = {stops[~is_accurate][0]}"
        )
        raise make_growth_error(problem, schedule, observation)
    return mse
