"""How the search combines the theorems and the schedules, with stubs in place of the slow parts."""

import math
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

import td0lib as td
from td0lib.guarantees import envelope_search
from td0lib.guarantees.envelope_search import Candidate, EnvelopeSearch
from td0lib.model.step_schedule import StepSchedule
from td0lib.theory.bounds.envelope import optimize_envelope
from td0lib.theory.bounds.log_time import EnvelopeSolution
from td0lib.theory.bounds.moment_envelope import TAIL_RADIUS, TAIL_SHARE
from td0lib.theory.bounds.weighted_norm import compute_candidate_norms


@pytest.fixture
def search():
    return EnvelopeSearch(td.load("defective"), "value", 0.3, 0.02)


def build_candidate(end_time, sigma=0.5):
    rms_bounds = [SimpleNamespace(schedule=StepSchedule(sigma))]
    return Candidate(EnvelopeSolution(end_time, curve=None), rms_bounds)


def test_search_uses_norms_of_its_metric(search):
    expected = compute_candidate_norms(search.problem, "value")
    assert [norm.tau for norm in search.norms] == [norm.tau for norm in expected]


@pytest.mark.parametrize(("power_time", "is_best"), [(1, True), (1e9, False)])
def test_harmonic_theorem_competes_with_the_other_scalar_theorem(
    search, monkeypatch, power_time, is_best
):
    solution = EnvelopeSolution(power_time, None)
    monkeypatch.setattr(envelope_search, "optimize_power_envelope", Mock(return_value=solution))
    assert (search.apply_scalar_theorems(StepSchedule(1)).solution is solution) == is_best


def test_scalar_theorems_take_the_best_norm_with_slopes_up_to_the_first_step(search):
    for schedule in (StepSchedule(0.6), StepSchedule(0.6, 1e4, 9)):
        candidate = search.apply_scalar_theorems(schedule)
        assert (candidate.schedule, candidate.lower) == (schedule, 0)
        assert all(bound.slopes.step_sizes[-1] >= schedule(0) for bound in candidate.rms_bounds)
    end_times = [optimize_envelope(bound, 0.3, 0.02).end_time for bound in candidate.rms_bounds]
    assert candidate.solution.end_time == min(end_times) < max(end_times)


@pytest.mark.parametrize(
    ("can_end", "tail_time", "moment_time", "expected_time"),
    [
        (True, 30, 9, 9),
        (True, 30, 11, 10),
        (True, 30, None, 10),
        (True, math.inf, 9, 10),
        (False, 30, 9, 10),
    ],
)
def test_moment_theorem_replaces_an_envelope_only_by_an_earlier_one_with_a_tail(
    search, monkeypatch, can_end, tail_time, moment_time, expected_time
):
    moments = Mock(can_end=can_end)
    moments.bound_count_below.return_value = 77
    moments.optimize_envelope.return_value = moment_time and EnvelopeSolution(moment_time, None)
    monkeypatch.setattr(envelope_search, "MomentSearch", Mock(return_value=moments))
    search._optimize_scalar = Mock(return_value=EnvelopeSolution(tail_time, None))
    candidate = build_candidate(10)
    result = search.apply_moment_theorem(candidate)
    envelope_search.MomentSearch.assert_called_once_with(search.moments, candidate.rms_bounds, 10)
    assert (result.solution.end_time, result.lower) == (expected_time, 77)
    if can_end:
        tail_target = (TAIL_RADIUS * 0.3, TAIL_SHARE * 0.02)
        search._optimize_scalar.assert_called_once_with(candidate.rms_bounds, *tail_target)


def test_moment_theorem_needs_a_model_and_a_finite_end_time(search):
    unbounded = build_candidate(math.inf)
    assert search.apply_moment_theorem(unbounded) is unbounded
    search.moments = None
    bounded = build_candidate(10)
    assert search.apply_moment_theorem(bounded) is bounded


@pytest.mark.parametrize(
    ("is_coarse", "expected_sigmas", "best_sigma"),
    [(False, [0.5, 0.6, 0.7], 0.7), (True, [0.5, 0.6], 0.5)],
)
def test_best_schedule_skips_only_the_schedules_that_cannot_end_first(
    search, monkeypatch, is_coarse, expected_sigmas, best_sigma
):
    # At time 10, the step of sigma = 0.2 is above `max_final_step`, and the mean rules out 0.9.
    scalar_times = {0.9: 24, 0.2: 22, 0.7: 23, 0.5: 20, 0.6: 21}
    moment_times = {0.5: 10, 0.6: 11, 0.7: 9}
    search.moments = SimpleNamespace(is_coarse=is_coarse, max_final_step=0.1)
    search.apply_scalar_theorems = lambda steps: build_candidate(
        scalar_times[steps.sigma], steps.sigma
    )
    applied_sigmas = []

    def apply_moment_theorem(candidate):
        applied_sigmas.append(candidate.schedule.sigma)
        return build_candidate(moment_times[applied_sigmas[-1]], applied_sigmas[-1])

    def build_moment_search(model, rms_bounds, time):
        assert time == min(moment_times[sigma] for sigma in applied_sigmas)
        return SimpleNamespace(can_end=rms_bounds[0].schedule.sigma < 0.9)

    search.apply_moment_theorem = apply_moment_theorem
    monkeypatch.setattr(envelope_search, "MomentSearch", build_moment_search)
    best = search.find_best_schedule([StepSchedule(sigma) for sigma in scalar_times])
    assert (applied_sigmas, best.schedule.sigma) == (expected_sigmas, best_sigma)
