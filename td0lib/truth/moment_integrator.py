"""Integration of the moment recursion, with adaptive control of the interval length.

A collocation interval whose estimated error is too large is rejected and shortened. Where intervals
become too short to save time, steps are taken singly, with exponential backoff before the next try.
"""

import math
import sys
from dataclasses import dataclass

import numpy as np

from td0lib.array_types import FloatArray, IntArray
from td0lib.errors import ProblemError
from td0lib.model.problem import Problem
from td0lib.model.step_schedule import StepSchedule
from td0lib.truth.collocation import DEGREE, Interval, solve_interval
from td0lib.truth.cost_model import MAX_SECONDS, estimate_costs
from td0lib.truth.divergence import compute_divergence_rate, make_growth_error
from td0lib.truth.moment_layout import Part
from td0lib.truth.moment_operators import compute_summation_increment
from td0lib.truth.moment_recursion import MomentRecursion

# Interval control. Lengths are growths of log(k + 1). The rule is the usual one for adaptive
# Runge-Kutta methods: a safety factor times (tolerance / error)^(1 / order), within limits.
MAX_LOG_LENGTH = math.log(4)
INITIAL_LOG_LENGTH = MAX_LOG_LENGTH / 2
SAFETY_FACTOR = 0.85
MIN_LENGTH_FACTOR = 0.4
MAX_LENGTH_FACTOR = 2
# An unstable mode is resolved to the tolerance if it grows by at most e to this power in one
# interval. The error estimate cannot enforce that while the mode is small.
MAX_LOG_GROWTH = 1

MIN_BACKOFF_STEPS = 16
MAX_BACKOFF_STEPS = 2**14

# Single steps are taken in chunks, between which the moments are rescaled. A step can shrink a
# moment by 1e-16, so a scaled chunk is short enough to rule out underflow. Any chunk ends early
# when the squared norm of the diagonal reaches its limit.
UNSCALED_CHUNK_STEPS = 1024
SCALED_CHUNK_STEPS = 16
MAX_CHUNK_SQUARED_NORM = 1e60

# Integration is abandoned when its estimated time exceeds this allowance over the forecast.
BUDGET_BASE_SECONDS = 10
BUDGET_FORECAST_FACTOR = 30
# After this many intervals have failed on rounding errors, short intervals are taken to persist.
MIN_STAGNATION_COUNT = 8

# Mean-square errors are compared as base-10 logarithms, which cannot overflow.
LOG10_FLOAT_MAX = math.log10(sys.float_info.max)
LOG10_FLOAT_RANGE = 2 * LOG10_FLOAT_MAX
MAX_LOG10_MSE = 100_000  # The descent from a higher peak would exceed the time limit.
# A peak this far above both 1 and the initial error is a large transient. The forecast does not
# include those, so they may use the whole time limit.
LARGE_TRANSIENT_LOG10_GROWTH = 20


@dataclass(frozen=True, kw_only=True)
class IntegratorOptions:
    """The settings of a `MomentIntegrator`.

    Attributes
    ----------
    is_markov : bool
        Whether samples follow one trajectory.
    average_start : int or None
        The first iterate of the average, before the last stop.
    single_steps : bool
        Take every step singly.
    metric_weights : ndarray of shape (d,), or None
        The weight of each squared coordinate in the error. None stands for 1.
    tolerance : float
        The largest estimated relative error of one interval.
    max_seconds : float
        The limit on the forecast time. The estimated time spent may reach twice this.
    moment_factor : float
        All moments are multiplied by this, and the results divided. It changes only the rounding.
    """

    is_markov: bool = False
    average_start: int | None = None
    single_steps: bool = False
    metric_weights: FloatArray | None = None
    tolerance: float = 1e-9
    max_seconds: float = MAX_SECONDS
    moment_factor: float = 1.0


class MomentIntegrator:
    """One integration of the moments of TD(0), from `problem.theta0` at step 0.

    Parameters
    ----------
    problem : Problem
        A problem whose features have full rank.
    schedule : StepSchedule
        The step sizes.
    stops : ndarray of shape (count,)
        The increasing steps at which to report the mean-square error.
    options : IntegratorOptions
        The sampling model, the averaging and the accuracy.

    Attributes
    ----------
    log10_initial_mse, log10_peak_mse : float
        The mean-square error of the first iterate, and the largest one so far.
    log10_max_descent : float
        The largest factor by which the mean-square error has been below an earlier peak.
    """

    def __init__(
        self, problem: Problem, schedule: StepSchedule, stops: IntArray, options: IntegratorOptions
    ) -> None:
        self._problem = problem
        self._schedule = schedule
        self._stops = stops
        self._options = options
        self._divergence_rate = compute_divergence_rate(problem)
        self._average_start: int | None = None
        self._build_recursion()

        initial_error = problem.theta0 - problem.theta_star
        z = np.append(initial_error, 1)
        Z = np.zeros(self._recursion.layout.shape)
        Z[0] = options.moment_factor * np.outer(z, z)
        self._moments = self._recursion.layout.pack_moments(Z)
        self._step = 0
        self._mse = np.empty(len(stops))

        self._log_length = INITIAL_LOG_LENGTH
        self._backoff_step_count = 0
        self._forecast_seconds = 0.0
        self._spent_seconds = 0.0
        self._stagnation_count = 0

        initial_mse = self._recursion.compute_squared_norms(z[None] ** 2, Part.ERROR)[0]
        self.log10_initial_mse = self._convert_to_log10(initial_mse)
        self.log10_peak_mse = self.log10_initial_mse
        self.log10_max_descent = 0.0

    @np.errstate(over="ignore", invalid="ignore")
    def compute_mse(self) -> FloatArray:
        """Integrate to the last stop, and return the (count,) mean-square errors at the stops.

        Raises
        ------
        ProblemError
            If one of those errors overflows, TD(0) diverges, or the time budget is exceeded.
        """
        diagonals = self._moments[None, self._recursion.layout.diagonal_indices]
        self._record_mse(self._find_stops(-1, 0), self._sum_reported(diagonals))
        self._moments = self._recursion.rescale_moments(self._moments)
        if self._options.average_start is not None:
            self._integrate_to(self._options.average_start)
            self._start_averaging()
        self._integrate_to(int(self._stops[-1]))
        return self._mse

    def _integrate_to(self, end: int) -> None:
        """Advance to step `end` with the current recursion."""
        self._forecast_seconds += self._costs.estimate_total_seconds(self._step, end)
        while self._step < end:
            self._check_budget()
            interval = self._propose_interval(end)
            if interval.end - interval.start >= self._costs.min_interval_length:
                self._try_interval(interval)
            else:
                self._take_single_steps(end)

    def _start_averaging(self) -> None:
        """Extend the moments by the sum of the errors, which starts with the current error."""
        d = self._problem.d
        scaling = self._recursion.scaling
        Z = self._recursion.layout.unpack_moments(self._moments)
        Z = np.pad(Z, [(0, 0), (0, d), (0, d)])
        self._average_start = self._step
        self._build_recursion()
        if scaling.max_exponent > 0:
            self._recursion.set_scaling(scaling)
        self._moments = self._recursion.layout.pack_moments(Z + compute_summation_increment(Z, d))
        self._log_length = INITIAL_LOG_LENGTH
        self._backoff_step_count = 0

    def _build_recursion(self) -> None:
        """Build the recursion and its costs, with the error sum if averaging has started."""
        is_averaged = self._average_start is not None
        self._costs = estimate_costs(
            self._problem,
            is_markov=self._options.is_markov,
            is_averaged=is_averaged,
            single_steps=self._options.single_steps,
        )
        self._recursion = MomentRecursion(
            self._problem,
            is_markov=self._options.is_markov,
            is_averaged=is_averaged,
            is_explicit=self._costs.is_explicit,
            metric_weights=self._options.metric_weights,
        )

    def _propose_interval(self, end: int) -> Interval:
        """Return the next interval, as long as the error control and any unstable mode allow."""
        length = min(int((self._step + 1) * math.expm1(self._log_length)), end - self._step)
        if length < self._costs.min_interval_length:
            return Interval(self._step, self._step + length)
        alpha = float(self._schedule(self._step))
        growth_per_step = max(
            alpha * self._divergence_rate, self._recursion.compute_block_growth_rate(alpha)
        )
        if growth_per_step * length > MAX_LOG_GROWTH:
            length = int(MAX_LOG_GROWTH / growth_per_step)
        return Interval(self._step, self._step + length)

    def _try_interval(self, interval: Interval) -> None:
        """Solve one interval, accept it if it is accurate, and choose the next length."""
        tolerance = self._options.tolerance
        solution = solve_interval(
            self._recursion, self._schedule, interval, self._moments, tolerance
        )
        self._spent_seconds += self._costs.estimate_interval_seconds(solution.iteration_count)

        error_ratio = max(solution.error / tolerance, sys.float_info.min)
        length_factor = SAFETY_FACTOR * error_ratio ** (-1 / DEGREE)
        length_factor = min(max(length_factor, MIN_LENGTH_FACTOR), MAX_LENGTH_FACTOR)
        self._log_length = min(interval.log_length * length_factor, MAX_LOG_LENGTH)
        if solution.has_stagnated:
            self._stagnation_count += 1
            self._check_stagnation()
        if solution.error > tolerance:
            return

        diagonals = solution.node_diagonals
        indices = self._find_stops(interval.start, interval.end)
        if indices.start < indices.stop:
            node_values = self._sum_reported(diagonals)
            self._record_mse(
                indices, interval.interpolate_values(node_values, self._stops[indices])
            )
        self._backoff_step_count = 0
        end_diagonals = diagonals[(interval.end - interval.start) % len(diagonals)]
        self._accept_state(interval.end, solution.end_moments, end_diagonals)

    def _take_single_steps(self, max_end: int) -> None:
        """Take a run of single steps, which is longer each time that no interval was accepted."""
        step_count = min(2 * self._backoff_step_count + MIN_BACKOFF_STEPS, MAX_BACKOFF_STEPS)
        end = min(self._step + step_count, max_end)
        self._backoff_step_count = step_count
        self._spent_seconds += (end - self._step) * self._costs.step
        self._log_length = min(MAX_LENGTH_FACTOR * self._log_length, INITIAL_LOG_LENGTH)
        while self._step < end:
            is_scaled = self._recursion.scaling.max_exponent > 0
            chunk_length = SCALED_CHUNK_STEPS if is_scaled else UNSCALED_CHUNK_STEPS
            self._take_chunk(min(self._step + chunk_length, end))

    def _take_chunk(self, end: int) -> None:
        """Take single steps up to `end` in the current units, or fewer if the moments grow."""
        diagonal_indices = self._recursion.layout.diagonal_indices
        step_sizes = self._schedule(np.arange(self._step, end))
        moments = self._moments
        history = []
        for step_powers in step_sizes[:, None] ** np.arange(3):
            moments = moments + self._recursion.compute_increment(step_powers, moments)
            diagonal = moments[diagonal_indices]
            history.append(diagonal)
            if not diagonal.dot(diagonal) < MAX_CHUNK_SQUARED_NORM:
                break

        diagonals = np.array(history)
        end = self._step + len(diagonals)
        indices = self._find_stops(self._step, end)
        if indices.start < indices.stop:
            rows = self._stops[indices] - self._step - 1
            self._record_mse(indices, self._sum_reported(diagonals[rows]))
        self._accept_state(end, moments, diagonals)

    def _accept_state(self, step: int, moments: FloatArray, diagonals: FloatArray) -> None:
        """Move to `step`, given its moments and the diagonals on the way, and rescale."""
        self._step = step
        squared_errors = abs(self._recursion.compute_squared_norms(diagonals, Part.ERROR))
        if not np.isfinite(squared_errors[-1]):
            raise self._make_overflow_error(step)
        log10_mse = self._convert_to_log10(squared_errors[-1])
        self.log10_peak_mse = max(self.log10_peak_mse, self._convert_to_log10(squared_errors.max()))
        self.log10_max_descent = max(self.log10_max_descent, self.log10_peak_mse - log10_mse)
        if log10_mse > LOG10_FLOAT_MAX:
            self._check_transient(log10_mse)
        self._moments = self._recursion.rescale_moments(moments)

    def _find_stops(self, start: int, end: int) -> slice:
        """Return the indices of the stops after step `start`, up to and including `end`."""
        return slice(*self._stops.searchsorted([start, end], side="right"))

    def _sum_reported(self, diagonals: FloatArray) -> FloatArray:
        """Return the scaled E|e|^2, or E|s|^2 once averaging has started."""
        part = Part.ERROR if self._average_start is None else Part.ERROR_SUM
        return self._recursion.compute_squared_norms(diagonals, part)

    def _record_mse(self, indices: slice, squared_norms: FloatArray) -> None:
        """Store the errors at the stops `indices`, given the values of `_sum_reported` there."""
        stops = self._stops[indices]
        mse = squared_norms / self._options.moment_factor
        if self._average_start is not None:
            mse = mse / (stops - self._average_start + 1.0) ** 2
        mse = np.ldexp(mse, 2 * self._recursion.scaling.max_exponent)
        is_finite = np.isfinite(mse)
        if not is_finite.all():
            raise self._make_overflow_error(stops[~is_finite][0])
        self._mse[indices] = mse

    def _convert_to_log10(self, squared_norm: float) -> float:
        """Return the base-10 logarithm of a scaled squared norm, in the problem's own units."""
        log10_unit = self._recursion.scaling.max_exponent * math.log10(4)
        return math.log10(max(squared_norm, sys.float_info.min)) + log10_unit

    def _check_transient(self, log10_mse: float) -> None:
        """Raise unless an error that is beyond the range of float64 can return to it."""
        end = int(self._stops[-1])
        log10_least_growth = math.log10(1 + self._divergence_rate * float(self._schedule(end)))
        log10_remaining_growth = 2 * log10_least_growth * (end - self._step)
        if self._schedule.sigma == 0 or log10_remaining_growth > LOG10_FLOAT_RANGE:
            raise self._make_overflow_error(self._step)
        if log10_mse > MAX_LOG10_MSE:
            observation = (
                f"The mean-square error exceeds the limit of 1e{MAX_LOG10_MSE} at n = {self._step}"
            )
            raise make_growth_error(self._problem, self._schedule, observation)

    @property
    def _is_large_transient(self) -> bool:
        """Whether the error has been far above both 1 and the initial error."""
        log10_growth = self.log10_peak_mse - max(self.log10_initial_mse, 0)
        return log10_growth > LARGE_TRANSIENT_LOG10_GROWTH

    def _check_stagnation(self) -> None:
        """Raise if rounding errors keep the intervals too short to reach the last stop in time.

        On a deterministic chain, the error is of the order of the step size, and its relative
        rounding error grows as the step size decays. The intervals then never lengthen again.
        """
        if not self._options.is_markov or self._is_large_transient:
            return
        remaining_log_length = Interval(self._step, int(self._stops[-1])).log_length
        interval_count = remaining_log_length / self._log_length
        seconds = interval_count * self._costs.typical_interval_seconds
        max_seconds = BUDGET_BASE_SECONDS + self._forecast_seconds
        if self._stagnation_count >= MIN_STAGNATION_COUNT and seconds > max_seconds:
            raise ProblemError(
                f"Beyond n = {self._step}, rounding errors in the exact error exceed the relative "
                f"tolerance of {self._options.tolerance:g}. This happens when the chain is "
                "deterministic, so that its updates almost cancel over a cycle, or when A is "
                "ill-conditioned. Decrease n, or use simulate."
            )

    def _check_budget(self) -> None:
        """Raise if the estimated time spent is far above the forecast."""
        max_seconds = self._options.max_seconds
        budget_seconds = BUDGET_BASE_SECONDS + BUDGET_FORECAST_FACTOR * self._forecast_seconds
        if self._is_large_transient:
            budget_seconds = max(budget_seconds, max_seconds)
        if self._spent_seconds <= min(budget_seconds, 2 * max_seconds):
            return
        if self._is_large_transient:
            observation = (
                f"The mean-square error grew to 1e{self.log10_peak_mse:.0f}, and computing it "
                f"beyond n = {self._step} exceeds the cost limit"
            )
            raise make_growth_error(self._problem, self._schedule, observation)
        raise ProblemError(
            f"Computing the exact error beyond n = {self._step} to a relative tolerance of "
            f"{self._options.tolerance:g} exceeds the cost limit. This happens when A is "
            "ill-conditioned, or the chain is nearly periodic. Decrease n, or use "
            "simulate."
        )

    def _make_overflow_error(self, step: int) -> ProblemError:
        """Build the error for a mean-square error that overflows at `step`."""
        observation = f"The mean-square error exceeds the range of float64 at n = {step}"
        return make_growth_error(self._problem, self._schedule, observation)
