"""The envelope and the lower bound that follow from the mean, the covariance and higher moments.

From a start m on, the error is its mean, plus the fluctuation that it had at m, plus the noise
since m. The theorem is in notebooks/samples_needed.py. This module searches for the best m. The
search sees no sample, so it costs no probability.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp
from scipy import linalg

from td0lib.array_types import FloatArray, IntArray
from td0lib.model.metric import Metric
from td0lib.model.problem import Problem
from td0lib.theory.bounds.covariance_path import CovariancePath, bound_covariances
from td0lib.theory.bounds.gaussian_moments import (
    MAX_ORDER,
    MIN_MOMENT,
    Certificate,
    bound_total_moments,
    compute_gaussian_moments,
    find_certificate,
)
from td0lib.theory.bounds.log_time import EnvelopeSolution, RadiusCurve, compute_log_step_integral
from td0lib.theory.bounds.mean_path import MeanPath, build_blocks, enclose_mean
from td0lib.theory.bounds.noise_terms import NoiseSums
from td0lib.theory.bounds.rms_bound import RmsBound
from td0lib.theory.bounds.update_model import (
    MAX_TABLE_SIZE,
    WEIGHT_MARGIN,
    UpdateModel,
    merge_equal_outcomes,
)
from td0lib.theory.formula import Formula, make_symbol

# The fractions of delta in the union bound: for the scalar theorem, which applies after a finite
# horizon, for the smaller radii after N, and for the radius epsilon at N.
TAIL_SHARE = 0.02
LATER_RADII_SHARE = 0.02
FIRST_RADIUS_SHARE = 1 - TAIL_SHARE - LATER_RADII_SHARE
TAIL_RADIUS = 0.5  # times epsilon: the radius of the scalar theorem at the horizon
# The fractions of a probability that may go to the fluctuation at the start.
SPLITS = np.array([1e-4, 0.003, 0.02, 0.06, 0.13, 0.25, 0.4, 0.55, 0.7, 0.85])

MAX_COUNT = 2**52  # up to this, float64 holds every count and the midpoint of any two
NODE_GROWTH = 1.035  # from one node of the mean to the next: the resolution of N
NODES_PER_DOUBLING = 20
MIN_SINGLE_STEPS = 16
# A block of covariances needs kappa alpha well below 1. Larger steps are taken singly.
MAX_BLOCK_FEEDBACK = 0.5
MAX_DEVIATION = 1.5  # times epsilon; moments whose ellipsoid is larger than this do not help
VARIANCE_FLOOR = 1e-16  # times epsilon^2
MAX_FAILED_STARTS = 2  # consecutive, before the coarse search for m ends

# Limits on the problem. Beyond them only the scalar theorems are used.
MAX_FEATURE_COUNT = 128
MAX_PASS_COST = 10**9  # outcomes times squared features
MAX_MAGNITUDE = 1e35  # for epsilon, the features and their reciprocals: no cube underflows
MAX_FINE_PASS_COST = 2 * 10**6  # above this, and above this many outcomes, the search is coarse
MAX_FINE_OUTCOME_COUNT = 10**4
MAX_UNMERGED_OUTCOME_COUNT = 1000  # up to this, a pass costs no more than its NumPy calls

delta = make_symbol("delta", r"\delta")
k = make_symbol("k", integer=True, positive=True)
split = make_symbol("split", "f")
mean_size = make_symbol("mean_size", r"\bar\mu_N", nonnegative=True)
start_moment = make_symbol("start_moment", "V_N", nonnegative=True)
noise_moment = make_symbol("noise_moment", "U_k", nonnegative=True)
variance = make_symbol("variance", "s^2", nonnegative=True)

exit_radius = Formula(
    "r_N",
    mean_size
    + sp.sqrt(start_moment / (split * delta))
    + (noise_moment / ((1 - split) * delta)) ** (1 / (2 * k)),
    "samples-needed",
)
cantelli_gap = Formula("g", sp.sqrt(variance * delta / (1 - delta)), "samples-needed")


@dataclass(frozen=True, kw_only=True)
class _Resolution:
    """How finely the search looks: each pass over the outcomes has a cost."""

    max_single_steps: int
    nodes_per_covariance: int
    strides: tuple[int, ...]  # between the starts that are tried, in covariance blocks


FINE = _Resolution(max_single_steps=1000, nodes_per_covariance=4, strides=(8, 4, 2, 1))
COARSE = _Resolution(max_single_steps=32, nodes_per_covariance=12, strides=(4, 2, 1))


@dataclass(frozen=True, kw_only=True)
class StepEnvelope:
    """A radius that falls in steps, and then follows a curve that tends to zero.

    Attributes
    ----------
    times, log_radii : arrays
        From each logarithmic time on, the error is within the radius of the same index.
    tail : RadiusCurve
        The envelope of a scalar theorem.
    horizon : float
        The time from which `tail` is within every step. The steps hold until then.
    """

    times: FloatArray
    log_radii: FloatArray
    tail: RadiusCurve
    horizon: float

    @property
    def start(self) -> float:
        """The time of N."""
        return float(self.times[0])

    def __call__(self, time: FloatArray) -> FloatArray:
        """Return ln of the radius at each time."""
        steps = self.log_radii[np.searchsorted(self.times, time, side="right") - 1]
        tail = self.tail(np.maximum(time, self.tail.start))
        steps = np.where(time <= self.horizon, steps, np.inf)
        return np.minimum(steps, np.where(time >= self.tail.start, tail, np.inf))


@dataclass(frozen=True)
class _Trial:
    """A certificate, and its first node whose radius is within epsilon, or else the last node."""

    certificate: Certificate
    end_index: int
    radius: float


class MomentModel:
    """What the moment theorem needs of a problem and a target, for any step sizes.

    Parameters
    ----------
    problem : Problem
        With features of full rank and a positive definite A.
    metric : {"parameter", "value"}
        The norm of the error.
    epsilon, delta : float
        The target radius, and the probability of exceeding it.
    """

    def __init__(self, problem: Problem, metric: Metric, epsilon: float, delta: float) -> None:
        self.epsilon = epsilon
        self.delta = delta
        self.update = UpdateModel(problem)
        self.noise = NoiseSums(self.update)
        G = self.update.sums.bound_metric_matrix(metric)
        self.metric_root = self.update.compute_square_root(G)
        self.is_coarse = (
            len(problem.prob) > MAX_FINE_OUTCOME_COUNT
            or len(problem.prob) * problem.d**2 > MAX_FINE_PASS_COST
        )
        self.resolution = COARSE if self.is_coarse else FINE

    @cached_property
    @np.errstate(all="ignore")  # without noise, every step size qualifies
    def max_final_step(self) -> float:
        """The step size above which the stationary noise alone rules out a radius of epsilon."""
        update = self.update
        td_errors = update.problem.td_error
        X = update.solve_lyapunov(update.bound_noise_matrix(update.sums.sum_by_state(td_errors**2)))
        X = self.metric_root.T @ X @ self.metric_root
        size = X.trace()
        if not size > 0:
            return np.inf
        moments, _ = compute_gaussian_moments(X / size, X / size, MAX_ORDER)
        squared_radii = (moments / self.delta) ** (1 / np.arange(1, MAX_ORDER + 1))
        return float(self.epsilon**2 / (size * squared_radii.min()))


def build_moment_model(
    problem: Problem, metric: Metric, epsilon: float, delta: float
) -> MomentModel | None:
    """Return the model of a problem, or None if a size or magnitude is past this module's limits.

    Parameters
    ----------
    problem, metric, epsilon, delta
        As in `MomentModel`.
    """
    magnitudes = np.array([epsilon, problem.feature_bound])
    if np.any(abs(np.log(magnitudes)) > np.log(MAX_MAGNITUDE)):
        return None
    if problem.d > MAX_FEATURE_COUNT or len(problem.nu) * problem.d > MAX_TABLE_SIZE:
        return None
    if len(problem.prob) > MAX_UNMERGED_OUTCOME_COUNT:
        problem = merge_equal_outcomes(problem)
    table_size = len(problem.prob) * problem.d
    if table_size > MAX_TABLE_SIZE or table_size * problem.d > MAX_PASS_COST:
        return None
    return MomentModel(problem, metric, epsilon, delta)


class MomentSearch:
    """The moments of the error under one schedule, up to a given iteration.

    Parameters
    ----------
    model : MomentModel
        The problem and the target.
    rms_bounds : sequence of RmsBound
        The scalar bound of the schedule in each norm of the metric.
    end_time : float
        The logarithmic time of the largest N that is of interest.
    """

    def __init__(self, model: MomentModel, rms_bounds: Sequence[RmsBound], end_time: float) -> None:
        self.model = model
        self.rms_bounds = rms_bounds
        self.schedule = rms_bounds[0].schedule
        self.counts = self._choose_counts(end_time)
        self.times = np.log1p(self.counts / self.schedule.offset)
        blocks = build_blocks(self.schedule, self.counts)
        self.mean: MeanPath = enclose_mean(model.update, blocks, self._bound_mean_norm)
        self.mean_sizes = self.mean.bound_norms(model.metric_root)

    @property
    def can_end(self) -> bool:
        """Whether the mean and the stationary noise both allow a radius of epsilon by the end."""
        final_step = self.schedule(self.counts[-1])
        model = self.model
        return bool(final_step <= model.max_final_step and self.mean_sizes[-1] <= model.epsilon)

    @cached_property
    def covariances(self) -> CovariancePath:
        """Bounds on the covariance at every single step, and at every few later nodes."""
        last_index = len(self.counts) - 1
        if not self.can_end:
            # Only the lower bound needs them, while the mean is outside the ball.
            outside_count = np.count_nonzero(self.mean_sizes[:-1] > self.model.epsilon)
            last_index = max(int(outside_count), 1)
        single_count = np.count_nonzero(self.counts == np.arange(len(self.counts)))
        stride = self.model.resolution.nodes_per_covariance
        indices = np.append(
            np.arange(single_count), np.arange(single_count - 1, last_index, stride)
        )
        indices = np.append(np.unique(indices[indices < last_index]), last_index)
        metric_size = np.linalg.norm(self.model.metric_root, 2)
        floor = VARIANCE_FLOOR * (self.model.epsilon / metric_size) ** 2
        return bound_covariances(
            self.model.update, self.mean, indices, floor=floor, bound_rms=self._bound_rms
        )

    def optimize_envelope(self, tail: EnvelopeSolution) -> EnvelopeSolution | None:
        """Find the start m whose radius falls below epsilon first.

        Parameters
        ----------
        tail : EnvelopeSolution
            A scalar theorem's envelope for the radius ``TAIL_RADIUS * epsilon``, at the probability
            ``TAIL_SHARE * delta``.

        Returns
        -------
        EnvelopeSolution or None
            None if no radius is within epsilon by the last node.
        """
        model = self.model
        horizon = tail.end_time * (1 + WEIGHT_MARGIN)
        best = self._search_starts(horizon)
        if best is None or best.radius > model.epsilon:
            return None
        indices = np.arange(best.end_index, len(self.counts), NODES_PER_DOUBLING)
        later_delta = LATER_RADII_SHARE * model.delta / len(indices)
        radii = self.bound_radii(best.certificate, indices, horizon, later_delta)
        radii[0] = best.radius
        # No step is below the tail at the horizon, so that the envelope never rises.
        radii = np.maximum(np.minimum.accumulate(radii), TAIL_RADIUS * model.epsilon)
        curve = StepEnvelope(
            times=self.times[indices],
            log_radii=np.log(radii),
            tail=tail.curve,
            horizon=horizon,
        )
        return EnvelopeSolution(curve.start, curve)

    @np.errstate(all="ignore")  # a radius that is not finite proves nothing
    def bound_radii(
        self, certificate: Certificate, indices: IntArray, horizon: float, delta: float
    ) -> FloatArray:
        """Return radii that the error stays within from each N to the horizon, except at `delta`.

        Parameters
        ----------
        certificate : Certificate
            It starts at a node that has a bound on the covariance.
        indices : (count,) int array
            The nodes of N, from the start of the certificate on.
        horizon : float
            A logarithmic time.
        delta : float
            The probability of exceeding each radius.
        """
        epsilon = self.model.epsilon
        start_index = int(np.searchsorted(self.counts, certificate.start))
        start_time = self.times[start_index]
        slopes = [float(bound.bound_slope(start_time)) for bound in self.rms_bounds]
        # The roots are in units of epsilon, where no power that matters overflows.
        contracting = [
            (slope, bound.norm.root / epsilon)
            for slope, bound in zip(slopes, self.rms_bounds, strict=True)
            if slope <= 0
        ]
        if not contracting:
            return np.full(len(indices), np.inf)

        V = self.covariances.bounds[np.searchsorted(self.covariances.indices, start_index)]
        step_sums = np.exp(
            compute_log_step_integral(self.schedule, start_time, self.times[indices])
        )
        log_start_moments = [
            np.log(np.vdot(root @ V, root)) + slope * step_sums for slope, root in contracting
        ]
        roots = [root for _, root in contracting]
        root = min(roots, key=lambda root: np.vdot(root @ certificate.C, root))
        noise_moments = bound_total_moments(certificate, root, self.counts[indices], horizon)
        radii = exit_radius.evaluate_float64(
            mean_size=self.mean_sizes[indices] / epsilon,
            start_moment=np.maximum(np.exp(np.min(log_start_moments, axis=0)), MIN_MOMENT),
            noise_moment=noise_moments,
            k=np.arange(1, len(noise_moments) + 1)[:, None],
            split=SPLITS[:, None, None],
            delta=delta,
        )
        return (1 + WEIGHT_MARGIN) * epsilon * np.where(radii >= 0, radii, np.inf).min(axis=(0, 1))

    @np.errstate(all="ignore")  # a node at the origin, or without a covariance, proves nothing
    def bound_count_below(self) -> int:
        """Return a count that the true N is at least, by Cantelli's inequality. It may be 0."""
        model = self.model
        root = model.metric_root
        node_count = self.covariances.indices[-1]
        images = self.mean.nodes[:node_count] @ root
        sizes = np.linalg.norm(images, axis=1)
        directions = images @ root.T / sizes[:, None]
        peaks = self.covariances.peaks.repeat(np.diff(self.covariances.indices), axis=0)
        variances = np.einsum("ni,nij,nj->n", directions, peaks, directions)
        gaps = cantelli_gap.evaluate_float64(variance=variances, delta=model.delta)
        mean_errors = np.linalg.norm(root, 2) * self.mean.errors[:node_count]
        # The root is that of an upper bound on the metric's matrix, which this fraction undoes.
        state_count = model.update.sums.state_count
        excess = model.update.tolerance * state_count * np.linalg.cond(root) ** 2
        radius = model.epsilon / np.sqrt(1 - excess)
        is_outside = sizes > (1 + WEIGHT_MARGIN) * (radius + gaps + mean_errors)
        return int(np.max(self.counts[:node_count][is_outside], initial=-1)) + 1

    def _choose_counts(self, end_time: float) -> IntArray:
        """Return the iterations of the nodes: single steps, then a geometric sequence."""
        schedule = self.schedule
        max_time = np.log1p(MAX_COUNT / schedule.offset)
        end_count = min(int(schedule.offset * np.expm1(min(end_time, max_time))) + 2, MAX_COUNT)
        kappa = min(bound.norm.kappa for bound in self.rms_bounds)
        step_sizes = schedule(np.arange(self.model.resolution.max_single_steps))
        large_step_count = int(np.count_nonzero(kappa * step_sizes > MAX_BLOCK_FEEDBACK))
        single_count = max(large_step_count, MIN_SINGLE_STEPS)
        powers = NODE_GROWTH ** np.arange(np.log(end_count / single_count) / np.log(NODE_GROWTH))
        counts = np.concatenate([np.arange(single_count), np.round(single_count * powers)])
        return np.append(np.unique(counts[counts < end_count]), end_count).astype(np.int64)

    def _bound_mean_norm(self, counts: IntArray) -> FloatArray:
        """Bound the Euclidean norm of the mean error by the scalar theorem."""
        times = np.log1p(counts / self.schedule.offset)
        return self._convert_to_euclidean([bound.bound_bias(times) for bound in self.rms_bounds])

    def _bound_rms(self, counts: IntArray) -> FloatArray:
        """Bound the root-mean-square Euclidean error by the scalar theorem."""
        times = np.log1p(counts / self.schedule.offset)
        return self._convert_to_euclidean([bound(times) for bound in self.rms_bounds])

    @np.errstate(over="ignore")
    def _convert_to_euclidean(self, log_bounds: list[FloatArray]) -> FloatArray:
        """Return the least Euclidean bound that follows from ln of a bound in each norm."""
        stretches = [linalg.svdvals(bound.norm.root)[-1] for bound in self.rms_bounds]
        bounds = np.exp(log_bounds) / np.array(stretches)[:, None]
        return (1 + WEIGHT_MARGIN) * bounds.min(axis=0) + MIN_MOMENT

    def _search_starts(self, horizon: float) -> _Trial | None:
        """Try starts from the last node backwards, then more finely around the best."""
        indices = self.covariances.indices[1:-1]
        if len(indices) == 0:
            return None
        # Single steps are thinned to the spacing of the blocks.
        log_growth = self.model.resolution.nodes_per_covariance * np.log(NODE_GROWTH)
        levels = np.floor(np.log(self.counts[indices]) / log_growth + 0.5)
        starts = indices[np.unique(levels, return_index=True)[1]]

        trials: dict[int, _Trial] = {}

        def rank_start(position: int) -> tuple[float, float]:
            if position not in trials:
                trial = self._try_start(starts[position], horizon)
                if trial is None:
                    return (np.inf, np.inf)
                trials[position] = trial
            return (trials[position].end_index, trials[position].radius)

        coarse_stride, *fine_strides = self.model.resolution.strides
        best = len(starts) - 1
        for position in range(best - coarse_stride, -1, -coarse_stride):
            if position < best - MAX_FAILED_STARTS * coarse_stride:
                break
            best = min(best, position, key=rank_start)
        for stride in fine_strides:
            neighbors = np.clip([best, best - stride, best + stride], 0, len(starts) - 1)
            best = min(neighbors.tolist(), key=rank_start)
        return trials.get(best)

    def _try_start(self, index: int, horizon: float) -> _Trial | None:
        """Certify the moments from one node on, and find the first node within epsilon."""
        model = self.model
        if not np.isfinite(self.mean_sizes[index]):
            return None
        mean_effect = model.noise.bound_mean_effect(self.mean, index)
        ball = model.metric_root / (MAX_DEVIATION * model.epsilon)
        certificate = find_certificate(model.noise, mean_effect, self.schedule, ball)
        if certificate is None:
            return None
        indices = np.arange(index, len(self.counts))
        delta = FIRST_RADIUS_SHARE * model.delta
        radii = self.bound_radii(certificate, indices, horizon, delta)
        is_inside = radii <= model.epsilon
        position = int(np.argmax(is_inside)) if is_inside.any() else -1
        return _Trial(certificate, int(indices[position]), float(radii[position]))
