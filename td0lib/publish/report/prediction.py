"""A prediction of the sample size of a step schedule, with no simulation.

It only ranks schedules: no count that a report recommends rests on it. The error is modelled as its
mean, which follows the ODE, plus Gaussian noise with the shape of the asymptotic covariance X. Rare
samples that are large enough to leave the ball in one update are counted separately, because a
Gaussian misses them.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import expm, solve_banded
from scipy.special import gammaincc

from td0lib.array_types import FloatArray
from td0lib.model.metric import Metric, compute_metric_matrix
from td0lib.model.problem import Problem
from td0lib.model.step_schedule import StepSchedule
from td0lib.truth.moments import asymptotic_covariance

TINY = 1e-300  # stands in for zero under a logarithm or in a denominator
MAX_DOUBLING_COUNT = 64  # of the ODE time at which the mean is tabulated
NEGLIGIBLE_DECAY = 1e-40  # the table ends when the squared mean has decayed by this factor
MAX_FEEDBACK = 0.9  # caps the fraction of the variance that the error itself generates


@dataclass(frozen=True)
class ErrorModel:
    """The quantities of a problem that the prediction uses. None depends on the schedule."""

    ode_times: FloatArray
    log_squared_bias: FloatArray  # ln |exp(-At) e_0|^2 at `ode_times`
    radial_fraction: FloatArray  # u'Xu / trace X at `ode_times`, for the direction u of the mean
    noise_trace: float  # trace X
    noise_concentration: float  # trace X^2 / (trace X)^2, one over the effective dimension
    relaxation_rate: float  # of the variance, per unit of ODE time
    mean_squared_feature_norm: float
    jump_sizes: FloatArray  # |xi| of each outcome, ascending
    jump_tail: FloatArray  # [i]: the probability of jump_sizes[i:], with a final zero


def build_error_model(problem: Problem, metric: Metric) -> ErrorModel:
    """Tabulate the decay of the mean and the size of the noise.

    Parameters
    ----------
    problem : Problem
        Every eigenvalue of its A on the span must have a positive real part.
    metric : {"parameter", "value"}
        Every error is expressed in coordinates in which this norm is the Euclidean one.
    """
    reduced = problem.reduced()
    eigenvalues, eigenvectors = np.linalg.eigh(compute_metric_matrix(reduced, metric))
    transform = eigenvectors * np.sqrt(eigenvalues.clip(0))
    covariance = transform.T @ asymptotic_covariance(reduced) @ transform
    noise_trace = max(float(np.trace(covariance)), TINY)
    shape = covariance / noise_trace
    ode_times, means = _tabulate_mean_error(reduced)
    means = means @ transform
    squared_bias = np.maximum(np.square(means).sum(axis=1), TINY)

    squared_norms = (problem.Phi * problem.Phi).sum(axis=1)
    update_lengths = np.linalg.norm(reduced.Phi @ transform, axis=1)
    jump_sizes = abs(problem.td_error) * update_lengths[problem.state]
    order = np.argsort(jump_sizes)
    jump_tail = np.cumsum(problem.prob[order][::-1])[::-1]
    return ErrorModel(
        ode_times=ode_times,
        log_squared_bias=np.log(squared_bias),
        radial_fraction=(means @ shape * means).sum(axis=1) / squared_bias,
        noise_trace=noise_trace,
        noise_concentration=float(np.square(shape).sum()),
        relaxation_rate=float(np.trace(transform.T @ reduced.Sigma @ transform)) / noise_trace,
        mean_squared_feature_norm=float(problem.nu @ squared_norms),
        jump_sizes=jump_sizes[order],
        jump_tail=np.append(jump_tail, 0),
    )


def _tabulate_mean_error(problem: Problem) -> tuple[FloatArray, FloatArray]:
    """Return doubling times t and exp(-At) e_0 at each, by repeated squaring."""
    initial_error = problem.theta0 - problem.theta_star
    threshold = NEGLIGIBLE_DECAY * (initial_error @ initial_error)
    times = [0.0]
    means = [initial_error]
    time = 1 / float(np.linalg.norm(problem.A))
    flow = expm(-time * problem.A)
    while means[-1] @ means[-1] > threshold and len(times) <= MAX_DOUBLING_COUNT:
        times.append(time)
        means.append(flow @ initial_error)
        flow = flow @ flow
        time *= 2
    return np.array(times), np.array(means)


def _compute_ode_intervals(schedule: StepSchedule, n: FloatArray) -> FloatArray:
    """Return the approximate sum of the steps between consecutive counts of `n`."""
    return np.diff(n, prepend=0) * schedule(n - 1)


def _compute_squared_bias(model: ErrorModel, ode_times: FloatArray) -> FloatArray:
    """Interpolate the squared norm of the mean error."""
    return np.exp(np.interp(ode_times, model.ode_times, model.log_squared_bias))


def approximate_mse(model: ErrorModel, schedule: StepSchedule, n: FloatArray) -> FloatArray:
    """Return the squared bias plus a variance that relaxes towards its stationary value.

    Parameters
    ----------
    model : ErrorModel
        A result of `build_error_model`.
    schedule : StepSchedule
        The step sizes.
    n : ndarray of shape (count,)
        Increasing iteration counts, from 1.

    Returns
    -------
    ndarray of shape (count,)
    """
    alpha = schedule(n - 1)
    intervals = _compute_ode_intervals(schedule, n)
    feedback = np.minimum(alpha * model.mean_squared_feature_norm / 2, MAX_FEEDBACK)
    stationary_variance = alpha * model.noise_trace / (1 - feedback)
    relaxation = -np.expm1(-intervals * model.relaxation_rate)
    # variance[i] = (1 - relaxation[i]) variance[i - 1] + relaxation[i] stationary_variance[i]
    bands = np.stack([np.ones(len(n)), np.roll(relaxation - 1, -1)])
    variance = solve_banded((1, 0), bands, relaxation * stationary_variance)
    return _compute_squared_bias(model, intervals.cumsum()) + variance


@np.errstate(over="ignore", invalid="ignore")
def predict_exit_probability(
    model: ErrorModel, schedule: StepSchedule, n: FloatArray, mse: FloatArray, epsilon: float
) -> FloatArray:
    """Return the approximate probability of an error above `epsilon` at or after each count in `n`.

    The squared error is matched to a gamma distribution by its mean `mse` and its variance
    (Patnaik's approximation). Exits then occur at the rate of an Ornstein-Uhlenbeck process, which
    is the tail probability p times ln(1/p) per relaxation time.

    Parameters
    ----------
    model : ErrorModel
        A result of `build_error_model`.
    schedule : StepSchedule
        The step sizes.
    n : ndarray of shape (count,)
        Increasing iteration counts, from 1.
    mse : ndarray of shape (count,)
        The mean squared error at each count.
    epsilon : float
        The radius around theta*.

    Returns
    -------
    ndarray of shape (count,)
        An expected number of exits, which can exceed 1.
    """
    intervals = _compute_ode_intervals(schedule, n)
    ode_times = intervals.cumsum()
    mean = np.maximum(mse / epsilon**2, TINY)
    squared_bias = np.minimum(_compute_squared_bias(model, ode_times) / epsilon**2, mean)
    noise = mean - squared_bias
    radial_noise = noise * np.interp(ode_times, model.ode_times, model.radial_fraction)
    variance = 2 * model.noise_concentration * noise**2 + 4 * squared_bias * radial_noise
    gamma_scale = np.maximum(variance / mean, TINY)
    outside = np.where(variance > TINY, gammaincc(mean / gamma_scale, 1 / gamma_scale), mean > 1)
    outside = np.nan_to_num(outside, nan=1.0)
    exit_rate = model.relaxation_rate * outside * -np.log(np.maximum(outside, TINY))
    expected_exits = outside + _sum_suffixes(exit_rate * intervals)
    return expected_exits + count_expected_jumps(model, schedule, n, epsilon)


def count_expected_jumps(
    model: ErrorModel, schedule: StepSchedule, n: FloatArray, epsilon: float
) -> FloatArray:
    """Return the expected number of updates longer than `epsilon` from each count in `n` on.

    Parameters
    ----------
    model : ErrorModel
        A result of `build_error_model`.
    schedule : StepSchedule
        The step sizes.
    n : ndarray of shape (count,)
        Increasing iteration counts. Updates after the last are not counted.
    epsilon : float
        The threshold on the norm of an update at theta*.

    Returns
    -------
    ndarray of shape (count,)
    """
    first_indices = np.searchsorted(model.jump_sizes, epsilon / schedule(n), side="right")
    jump_counts = model.jump_tail[first_indices] * np.diff(n, append=n[-1])
    return _sum_suffixes(jump_counts)


def _sum_suffixes(values: FloatArray) -> FloatArray:
    """Return the sum of `values[i:]` for each i."""
    return np.cumsum(values[::-1])[::-1]


def find_first_count(n: FloatArray, values: FloatArray, threshold: float) -> float:
    """Return the first count in `n` from which `values` stays at most `threshold`, or inf.

    Parameters
    ----------
    n : ndarray of shape (count,)
        Positive iteration counts.
    values : ndarray of shape (count,)
        The value at each count.
    threshold : float
        The largest acceptable value.

    Examples
    --------
    >>> find_first_count(np.array([1.0, 2, 3, 4]), np.array([0, 9, 1, 0]), threshold=1)
    3.0
    """
    last_above = n[values > threshold].max(initial=0)
    return float(n[n > last_above].min(initial=np.inf))
