"""The search over the theorems, the norms and the schedules for the envelope that ends first.

The two scalar theorems give every direction the slowest rate. They are quick, and cover any size
and any time. The moment theorem then looks for a smaller N below theirs.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from td0lib.model.metric import Metric
from td0lib.model.problem import Problem
from td0lib.model.step_schedule import StepSchedule
from td0lib.theory.bounds.envelope import optimize_envelope
from td0lib.theory.bounds.harmonic_envelope import SQUARED_FEATURE_LIMIT, optimize_power_envelope
from td0lib.theory.bounds.log_time import EnvelopeSolution, compute_log_step
from td0lib.theory.bounds.moment_envelope import (
    TAIL_RADIUS,
    TAIL_SHARE,
    MomentSearch,
    build_moment_model,
)
from td0lib.theory.bounds.rms_bound import RmsBound
from td0lib.theory.bounds.weighted_norm import SlopeTable, compute_candidate_norms

# On a large problem the moment theorem takes seconds, so it is applied to this many schedules only.
MAX_COARSE_SCHEDULE_COUNT = 2


@dataclass(frozen=True)
class Candidate:
    """The best envelope so far for one schedule.

    Attributes
    ----------
    solution : EnvelopeSolution
        The envelope, and the time at which it falls below epsilon.
    rms_bounds : list of RmsBound
        The scalar bound of the schedule in each norm.
    lower : int
        A proved lower bound on the true N.
    """

    solution: EnvelopeSolution
    rms_bounds: list[RmsBound]
    lower: int = 0

    @property
    def schedule(self) -> StepSchedule:
        """The step sizes."""
        return self.rms_bounds[0].schedule


class EnvelopeSearch:
    """The work on one problem and one target that all schedules share.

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
        self.problem = problem
        self.epsilon = epsilon
        self.delta = delta
        self.norms = compute_candidate_norms(problem, metric)
        self.moments = build_moment_model(problem, metric, epsilon, delta)
        self._slope_tables: dict[float, list[SlopeTable]] = {}

    def find_best_schedule(self, schedules: Sequence[StepSchedule]) -> Candidate:
        """Return the candidate that ends first, skipping the schedules that cannot.

        Parameters
        ----------
        schedules : sequence of StepSchedule
            At least one, all with the same offset.
        """
        candidates = [self.apply_scalar_theorems(schedule) for schedule in schedules]
        candidates.sort(key=lambda candidate: candidate.solution.end_time)
        if self.moments is not None and self.moments.is_coarse:
            candidates = candidates[:MAX_COARSE_SCHEDULE_COUNT]
        best = self.apply_moment_theorem(candidates[0])
        for candidate in candidates[1:]:
            if self._can_end_by(candidate, best.solution.end_time):
                improved = self.apply_moment_theorem(candidate)
                best = min(best, improved, key=lambda candidate: candidate.solution.end_time)
        return best

    def apply_scalar_theorems(self, schedule: StepSchedule) -> Candidate:
        """Return the best envelope of the scalar theorems, over the norms.

        Parameters
        ----------
        schedule : StepSchedule
            The step sizes.
        """
        first_step = float(schedule(0))
        if first_step not in self._slope_tables:
            self._slope_tables[first_step] = [
                norm.tabulate_slopes(first_step) for norm in self.norms
            ]
        rms_bounds = [
            RmsBound(norm, slopes, schedule)
            for norm, slopes in zip(self.norms, self._slope_tables[first_step], strict=True)
        ]
        return Candidate(self._optimize_scalar(rms_bounds, self.epsilon, self.delta), rms_bounds)

    def apply_moment_theorem(self, candidate: Candidate) -> Candidate:
        """Add the lower bound to a candidate, and replace its envelope if the moments end sooner.

        Parameters
        ----------
        candidate : Candidate
            From `apply_scalar_theorems`.
        """
        end_time = candidate.solution.end_time
        if self.moments is None or not math.isfinite(end_time):
            return candidate
        search = MomentSearch(self.moments, candidate.rms_bounds, end_time)
        candidate = replace(candidate, lower=search.bound_count_below())
        if not search.can_end:
            return candidate
        tail = self._optimize_scalar(
            candidate.rms_bounds, TAIL_RADIUS * self.epsilon, TAIL_SHARE * self.delta
        )
        solution = search.optimize_envelope(tail) if math.isfinite(tail.end_time) else None
        if solution is None or solution.end_time >= end_time:
            return candidate
        return replace(candidate, solution=solution)

    def _can_end_by(self, candidate: Candidate, time: float) -> bool:
        """Return whether the stationary noise and the mean allow the moments an N by `time`."""
        final_step = math.exp(compute_log_step(candidate.schedule, time))
        if self.moments is None or final_step > self.moments.max_final_step:
            return False
        return MomentSearch(self.moments, candidate.rms_bounds, time).can_end

    def _optimize_scalar(
        self, rms_bounds: list[RmsBound], epsilon: float, delta: float
    ) -> EnvelopeSolution:
        """Return the envelope that ends first, over the norms and the scalar theorems."""
        solutions = [optimize_envelope(rms_bound, epsilon, delta) for rms_bound in rms_bounds]
        has_short_features = self.problem.feature_bound**2 < SQUARED_FEATURE_LIMIT
        if rms_bounds[0].schedule == StepSchedule(1) and has_short_features:
            solutions += [
                optimize_power_envelope(self.problem, norm, epsilon, delta) for norm in self.norms
            ]
        return min(solutions, key=lambda solution: solution.end_time)
