"""The search over the moment theorem, against exact moments and the statement of the theorem."""

from copy import copy, replace
from itertools import product
from math import prod
from unittest.mock import Mock, patch

import numpy as np
import pytest
from scipy import sparse

import td0lib as td
from td0lib.guarantees import envelope_search
from td0lib.model.catalog import garnet
from td0lib.model.step_schedule import StepSchedule
from td0lib.theory.bounds import moment_envelope
from td0lib.theory.bounds.covariance_path import CovariancePath
from td0lib.theory.bounds.gaussian_moments import bound_total_moments, find_certificate
from td0lib.theory.bounds.harmonic_envelope import PowerEnvelope
from td0lib.theory.bounds.log_time import EnvelopeSolution
from td0lib.theory.bounds.mean_path import bound_mean_td_errors
from td0lib.theory.bounds.moment_envelope import (
    MAX_COUNT,
    NODE_GROWTH,
    SPLITS,
    TAIL_RADIUS,
    MomentModel,
    MomentSearch,
    StepEnvelope,
    build_moment_model,
)
from td0lib.theory.bounds.rms_bound import RmsBound
from td0lib.theory.bounds.weighted_norm import compute_candidate_norms

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
COIN = td.load("coin")
DEFECTIVE = td.load("defective")


def build_search(problem, schedule, end_count, epsilon=1e3, metric="parameter"):
    rms_bounds = [
        RmsBound(norm, norm.tabulate_slopes(schedule(0)), schedule)
        for norm in compute_candidate_norms(problem, metric)
    ]
    model = MomentModel(problem, metric, epsilon, 0.05)
    return MomentSearch(model, rms_bounds, np.log1p(end_count / schedule.offset))


@pytest.fixture(scope="session")
def search():
    """A search with several norms, whose N is near 10,000."""
    search = build_search(DEFECTIVE, StepSchedule(0.7, 8, 50), 30_000, 0.05, "value")
    assert np.isfinite(search.covariances.bounds).all()  # also caches them for every copy
    return search


def certify_node(search, index):
    noise = search.model.noise
    ball = search.model.metric_root / search.model.epsilon
    return find_certificate(
        noise, noise.bound_mean_effect(search.mean, index), search.schedule, ball
    )


@pytest.mark.parametrize(
    ("seed", "schedule", "feature_scale"),
    [
        (0, StepSchedule(0.5), 1),
        (1, StepSchedule(0.5), 4),
        (2, StepSchedule(0.3, 0.3), 4),
        (3, StepSchedule(0.7, 3, 7.5), 1),
        (4, StepSchedule(1, 30, 100), 1),
        (5, StepSchedule(1, 30, 100), 4),
    ],
)
def test_enclosures_contain_the_exact_moments_at_every_step(
    compute_exact_moments, seed, schedule, feature_scale
):
    problem = garnet(seed, states=5, features=3, branching=2).scaled(feature_scale)
    search = build_search(problem, schedule, 1500)
    counts = search.counts
    means, covariances = compute_exact_moments(problem, schedule, counts[-1])

    path = search.mean
    assert np.all(np.linalg.norm(means[counts] - path.nodes, axis=1) <= path.errors)
    assert path.errors[-1] < 0.01 * np.linalg.norm(means, axis=1).max()
    for index in range(0, len(counts) - 1, 5):
        assert np.linalg.norm(means[counts[index] :], axis=1).max() <= search.mean_sizes[index]
        td_errors = problem.td_error - means[counts[index] : counts[index + 1]] @ problem.psi.T
        bounds = bound_mean_td_errors(search.model.update, path, index, index + 1, problem.td_error)
        assert np.all(abs(td_errors) <= bounds)

    bounds = search.covariances
    node_counts = counts[bounds.indices]
    assert np.linalg.eigvalsh(bounds.bounds - covariances[node_counts]).min() >= 0
    peaks = bounds.peaks.repeat(np.diff(node_counts), axis=0)
    is_bounded = np.isfinite(peaks).all(axis=(1, 2))
    assert is_bounded[500:].all()
    assert np.linalg.eigvalsh((peaks - covariances[:-1])[is_bounded]).min() >= 0
    assert bounds.bounds[-1].trace() < 4 * covariances[-1].trace()


@pytest.mark.parametrize("metric", ["parameter", "value"])
def test_scalar_fallbacks_are_close_above_the_euclidean_errors(compute_exact_moments, metric):
    problem = COIN.starting_at([5])
    schedule = StepSchedule(0.6, 2, 30)
    search = build_search(problem, schedule, 20, metric=metric)
    means, covariances = compute_exact_moments(problem, schedule, 20)
    counts = np.arange(21)
    mean_ratios = search._bound_mean_norm(counts) / abs(means[:, 0])
    rms_ratios = search._bound_rms(counts) / np.sqrt(means[:, 0] ** 2 + covariances[:, 0, 0])
    assert 1 + 1e-9 <= mean_ratios.min() <= mean_ratios.max() < 1.05
    assert 1 + 1e-9 <= rms_ratios.min() <= rms_ratios.max() < 1.25


def test_scalar_fallbacks_use_the_best_norm_and_never_underflow(search):
    counts = np.array([0, 1000, 10**15])
    times = np.log1p(counts / 50)
    bounds = [
        np.exp(bound.bound_bias(times)) * np.linalg.norm(np.linalg.inv(bound.norm.root), 2)
        for bound in search.rms_bounds
    ]
    actual = search._bound_mean_norm(counts)
    assert actual[:2] == pytest.approx(np.min(bounds, axis=0)[:2], rel=1e-5, abs=0)
    assert 0 < actual[2] < 1e-200


@pytest.mark.parametrize(("tail_start", "early_radius"), [(2.5, 4), (1.5, 4 / np.e**0.3)])
def test_step_envelope_is_the_lesser_of_the_valid_step_and_the_valid_tail(tail_start, early_radius):
    tail = PowerEnvelope(start=tail_start, log_Y=np.log(4), lam=0.6)
    curve = StepEnvelope(
        times=np.array([1, 2, 3]), log_radii=np.log([9, 4, 0.1]), tail=tail, horizon=3.5
    )
    times = np.array([1, 1.4, 2, 3, 3.5, 3.6])
    expected = [9, 9, early_radius, 0.1, 0.1, np.exp(tail(3.6))]
    assert curve.start == 1
    assert np.exp(curve(times)) == pytest.approx(expected)
    assert np.exp(curve(np.array([tail_start]))) == pytest.approx(4)


@pytest.mark.parametrize(("metric", "unit"), [("parameter", 1), ("value", 0.5)])
@pytest.mark.parametrize("delta", [0.3, 1e-6])
def test_max_final_step_puts_the_best_gaussian_moment_radius_at_epsilon(metric, unit, delta):
    # The stationary variance of the coin is 0.625 times the step size.
    variance = MomentModel(COIN, metric, 0.3, delta).max_final_step * 0.625 * unit**2
    probability = min(prod(range(1, 2 * k, 2)) * (variance / 0.3**2) ** k for k in range(1, 41))
    assert probability == pytest.approx(delta, rel=1e-4)


def test_max_final_step_is_infinite_without_noise(decay_problem):
    assert MomentModel(decay_problem, "parameter", 0.3, 0.05).max_final_step == np.inf


@pytest.mark.parametrize(("features", "epsilon"), [(1e-40, 1), (1, 1e-40), (1, 1e40)])
def test_build_moment_model_declines_magnitudes_whose_cubes_could_underflow(features, epsilon):
    assert build_moment_model(COIN.scaled(features), "parameter", epsilon, 0.05) is None


@pytest.mark.parametrize(
    ("limit_name", "size"),
    [("MAX_FEATURE_COUNT", 3), ("MAX_TABLE_SIZE", 10 * 3), ("MAX_PASS_COST", 10 * 3**2)],
)
def test_build_moment_model_accepts_sizes_up_to_each_limit(monkeypatch, limit_name, size):
    problem = garnet(0, states=5, features=3, branching=2)
    monkeypatch.setattr(moment_envelope, limit_name, size)
    model = build_moment_model(problem, "value", 0.3, 0.01)
    assert (model.epsilon, model.delta) == (0.3, 0.01)
    G = problem.phi.T * problem.prob @ problem.phi
    assert model.metric_root @ model.metric_root.T == pytest.approx(G)
    monkeypatch.setattr(moment_envelope, limit_name, size - 1)
    assert build_moment_model(problem, "value", 0.3, 0.01) is None


@pytest.mark.parametrize(("state_count", "outcome_count"), [(100, 100), (101, 2)])
def test_build_moment_model_merges_outcomes_past_its_limit(monkeypatch, state_count, outcome_count):
    monkeypatch.setattr(moment_envelope, "MAX_UNMERGED_OUTCOME_COUNT", 100)
    P = sparse.eye_array(state_count, format="csr")
    Phi = np.resize(np.eye(2), (state_count, 2))
    ones = np.ones(state_count)
    problem = td.Problem.from_chain(P, ones, Phi, 0.5, weights=ones)
    monkeypatch.setattr(moment_envelope, "MAX_TABLE_SIZE", 2 * state_count)
    assert len(build_moment_model(problem, "value", 1, 0.05).update.problem.prob) == outcome_count
    # The features of all the states must fit, even if the merged outcomes would.
    monkeypatch.setattr(moment_envelope, "MAX_TABLE_SIZE", 2 * state_count - 1)
    assert build_moment_model(problem, "value", 1, 0.05) is None


@pytest.mark.parametrize(
    ("limit_name", "size"), [("MAX_FINE_OUTCOME_COUNT", 10), ("MAX_FINE_PASS_COST", 10 * 3**2)]
)
def test_moment_model_is_coarse_past_each_limit(monkeypatch, limit_name, size):
    problem = garnet(0, states=5, features=3, branching=2)
    for limit, resolution in [(size, moment_envelope.FINE), (size - 1, moment_envelope.COARSE)]:
        monkeypatch.setattr(moment_envelope, limit_name, limit)
        model = MomentModel(problem, "parameter", 1, 0.05)
        assert model.resolution is resolution
        assert model.is_coarse == (limit < size)


@pytest.mark.parametrize(
    ("schedule", "end_count"),
    [(StepSchedule(0.5), 5.5), (StepSchedule(0.5, 70, 9), 700.5), (StepSchedule(1, 1, 4), 1e30)],
)
def test_nodes_take_large_steps_singly_and_then_grow_geometrically(schedule, end_count):
    search = build_search(COIN, schedule, end_count)
    counts = search.counts
    lengths = np.diff(counts)
    assert counts[0] == 0
    assert min(end_count + 1, MAX_COUNT) <= counts[-1] <= min(end_count + 2, MAX_COUNT)
    assert float(MAX_COUNT) - 0.5 != MAX_COUNT  # the midpoint of a block is exact
    assert np.all(lengths >= 1)
    assert np.all(lengths <= (NODE_GROWTH - 1) * counts[:-1] + 2)
    assert len(counts) < 250 + np.log(counts[-1]) / np.log(NODE_GROWTH)
    assert search.times == pytest.approx(np.log((counts + schedule.offset) / schedule.offset))
    # E|Hx|^2 = kappa Q(x), with A = H = 0.2.
    is_large = 0.1 * schedule(counts[:-1]) > moment_envelope.MAX_BLOCK_FEEDBACK
    assert np.all(lengths[is_large] == 1)


def test_nodes_are_two_when_the_end_is_at_the_start():
    assert build_search(COIN, StepSchedule(0.5), 0).counts.tolist() == [0, 1, 2]


def test_node_growth_doubles_the_count_in_the_stated_number_of_nodes():
    assert round(np.log(2) / np.log(NODE_GROWTH)) == moment_envelope.NODES_PER_DOUBLING


def test_covariances_cover_each_single_step_and_then_every_few_nodes(search):
    indices = search.covariances.indices
    strides = np.diff(indices)[:-1]
    is_single = (search.counts == np.arange(len(search.counts)))[indices[:-2] + 1]
    assert (indices[0], indices[-1]) == (0, len(search.counts) - 1)
    assert np.array_equal(
        strides, np.where(is_single, 1, moment_envelope.FINE.nodes_per_covariance)
    )
    floor = search.model.metric_root.T @ search.covariances.bounds[0] @ search.model.metric_root
    expected = moment_envelope.VARIANCE_FLOOR * search.model.epsilon**2
    assert np.linalg.eigvalsh(floor)[-1] == pytest.approx(expected, rel=1e-9, abs=0)
    assert expected < 1e-10 * search.model.epsilon**2


@pytest.mark.parametrize(
    ("initial_error", "epsilon", "can_end"), [(0, 2, True), (0, 0.1, False), (1000, 2, False)]
)
def test_search_can_end_only_if_both_the_noise_and_the_mean_allow(initial_error, epsilon, can_end):
    search = build_search(COIN.starting_at([initial_error]), StepSchedule(0.5), 100, epsilon)
    assert search.can_end is can_end
    # A search that cannot end needs covariances only while the mean is outside the ball.
    is_short = not can_end and initial_error == 0
    assert search.covariances.indices[-1] == (1 if is_short else len(search.counts) - 1)


@pytest.mark.parametrize("start_count", [300, 5000])
def test_radii_match_the_theorem_with_the_best_order_split_and_norms(search, start_count):
    covariances = search.covariances
    position = np.searchsorted(search.counts[covariances.indices], start_count)
    start_index = covariances.indices[position]
    certificate = certify_node(search, start_index)
    indices = start_index + np.array([0, 5, 40])
    counts = search.counts[indices]
    step_sizes = search.schedule(np.arange(counts[0], counts[-1]))
    step_sums = np.append(0, step_sizes.cumsum())[counts - counts[0]]

    start_moments = []
    noise_moments = []
    for norm in (bound.norm for bound in search.rms_bounds):
        slope = np.linalg.eigvalsh(step_sizes[0] * norm.square - norm.drift)[-1]
        variance = np.trace(norm.root @ covariances.bounds[position] @ norm.root.T)
        start_moments.append(variance * np.exp(slope * step_sums))
        noise_moments += list(enumerate(bound_total_moments(certificate, norm.root, counts, 20), 1))
    candidates = [
        np.sqrt(np.min(start_moments, axis=0) / (f * 0.01)) + (U / ((1 - f) * 0.01)) ** (0.5 / k)
        for f, (k, U) in product(SPLITS, noise_moments)
    ]
    expected = search.mean_sizes[indices] + np.min(candidates, axis=0)
    ratios = search.bound_radii(certificate, indices, 20, 0.01) / expected
    assert 1 + 1e-9 <= ratios.min() <= ratios.max() < 1.01


def test_splits_leave_a_positive_probability_to_each_part():
    assert 0 < SPLITS.min() <= SPLITS.max() < 1


@pytest.mark.parametrize(("slope", "is_finite"), [(0, True), (1e-9, False)])
def test_radii_require_a_norm_that_does_not_expand(search, slope, is_finite):
    index = search.covariances.indices[-5]
    modified = copy(search)
    modified.rms_bounds = [Mock(norm=search.rms_bounds[0].norm, bound_slope=lambda time: slope)]
    radii = modified.bound_radii(certify_node(search, index), index + np.arange(2), 20, 0.01)
    assert (radii < np.inf).tolist() == [is_finite] * 2


def test_radii_are_infinite_without_a_bound_on_the_covariance(search):
    index = search.covariances.indices[-5]
    modified = copy(search)
    modified.covariances = replace(search.covariances, bounds=np.nan * search.covariances.bounds)
    assert modified.bound_radii(certify_node(search, index), np.array([index]), 20, 0.01) == np.inf


TAIL = EnvelopeSolution(20, PowerEnvelope(start=20, log_Y=np.log(TAIL_RADIUS * 0.05), lam=0.3))


def test_optimize_envelope_returns_certified_radii_from_the_best_start(search):
    with patch.object(search, "bound_radii", wraps=search.bound_radii) as bound_radii:
        end_time, curve = search.optimize_envelope(TAIL)
    certificate, indices, horizon, later_delta = bound_radii.call_args.args
    assert {call.args[2] for call in bound_radii.call_args_list} == {curve.horizon}
    assert TAIL.end_time < horizon < 1.001 * TAIL.end_time
    assert curve.tail is TAIL.curve
    assert end_time == curve.times[0] == search.times[indices[0]]
    assert np.diff(np.log(np.expm1(curve.times))) == pytest.approx(np.log(2), rel=0.05)

    first_delta = moment_envelope.FIRST_RADIUS_SHARE * 0.05
    previous, first = search.bound_radii(certificate, indices[0] - [1, 0], horizon, first_delta)
    assert previous > 0.05 >= first
    later_radii = search.bound_radii(certificate, indices[1:], horizon, later_delta)
    expected = np.minimum.accumulate([first, *later_radii]).clip(TAIL_RADIUS * 0.05)
    assert np.exp(curve.log_radii) == pytest.approx(expected)


@pytest.mark.parametrize("best_count", [1, 1000, 1300, 1700, 2200, 4000, 9000, 25_000, 30_000])
@pytest.mark.parametrize("resolution", [moment_envelope.FINE, moment_envelope.COARSE])
def test_search_finds_the_minimum_of_a_unimodal_objective_in_few_trials(
    search, resolution, best_count
):
    def try_start(index, horizon):
        distance = abs(np.log(search.counts[index] / best_count))
        return moment_envelope._Trial(certificate=index, end_index=0, radius=distance)

    modified = copy(search)
    modified.model = Mock(resolution=replace(search.model.resolution, strides=resolution.strides))
    modified._try_start = Mock(side_effect=try_start)
    best = modified._search_starts(20)
    candidate_indices = search.covariances.indices[1:-1]
    tried_indices = [call.args[0] for call in modified._try_start.call_args_list]
    assert len(set(tried_indices)) == len(tried_indices) < len(candidate_indices) / 2
    assert set(tried_indices) <= set(candidate_indices)
    assert best.radius == min(try_start(index, 20).radius for index in candidate_indices)


@pytest.mark.parametrize(
    ("schedule", "end_count", "epsilon"),
    [(StepSchedule(0.5), 50, 0.3), (StepSchedule(0.5), 50, 1.2), (StepSchedule(0.01, 8), 50, 99)],
)
def test_optimize_envelope_returns_none_if_no_radius_reaches_epsilon(schedule, end_count, epsilon):
    assert build_search(COIN, schedule, end_count, epsilon).optimize_envelope(TAIL) is None


def test_trial_certifies_radii_until_their_ellipsoid_is_too_large_to_help(search):
    modified = copy(search)
    modified.model = copy(search.model)
    modified.model.epsilon = 0.002
    certificate = modified._try_start(search.covariances.indices[-8], 20).certificate
    root = search.model.metric_root
    extents = certificate.radii * np.sqrt(np.linalg.eigvalsh(root.T @ certificate.C @ root)[-1])
    assert extents[-2] <= moment_envelope.MAX_DEVIATION * 0.002 < extents[-1]


def test_lower_bound_is_close_below_cantellis_count_from_exact_moments(compute_exact_moments):
    problem = DEFECTIVE.starting_at([30, -40])
    schedule = StepSchedule(0.5, 8, 50)
    means, covariances = compute_exact_moments(problem, schedule, 400)
    sizes = np.linalg.norm(means, axis=1)
    variances = np.einsum("ni,nij,nj->n", means, covariances, means) / sizes**2
    is_outside = sizes > 3 + np.sqrt(variances * 0.05 / 0.95)
    assert not is_outside[-1]
    expected = np.flatnonzero(is_outside)[-1] + 1
    lower = build_search(problem, schedule, 400, 3).bound_count_below()
    assert 0.85 * expected <= lower <= expected


@pytest.mark.parametrize("tolerance", [0, 0.01])
@pytest.mark.parametrize(("factor", "expected"), [(1 + 1e-5, 21), (1 + 1e-9, 0)])
def test_lower_bound_requires_the_mean_beyond_every_margin(
    search, build_path, tolerance, factor, expected
):
    root = np.array([[2, 0], [1, 1.0]])
    V = np.array([[3, 1], [1, 2.0]])
    x = np.array([1, -3])
    G = root @ root.T
    x = x / np.sqrt(x @ G @ x)
    # The true metric may be below G by this fraction.
    excess = tolerance * 4 * np.linalg.cond(G)
    gap = np.sqrt(x @ G @ V @ G @ x * 0.2 / 0.8)
    threshold = 3 / np.sqrt(1 - excess) + gap + 0.7 * np.sqrt(np.linalg.norm(G, 2))

    modified = copy(search)
    update = Mock(tolerance=tolerance, sums=Mock(state_count=4))
    modified.model = Mock(metric_root=root, epsilon=3, delta=0.2, update=update)
    modified.mean = build_path([x, 0 * x, factor * threshold * x, 99 * x], [0, 0, 0.7, 0])
    modified.counts = modified.mean.blocks.counts
    modified.covariances = CovariancePath(
        indices=np.array([0, 1, 3]), bounds=None, peaks=np.array([9 * V, V])
    )
    assert modified.bound_count_below() == expected


def test_failure_probabilities_of_the_envelope_sum_to_delta():
    with (
        patch.object(
            MomentSearch, "bound_radii", autospec=True, side_effect=MomentSearch.bound_radii
        ) as bound_radii,
        patch.object(
            envelope_search, "optimize_envelope", wraps=envelope_search.optimize_envelope
        ) as optimize_scalar,
    ):
        sample_size = td.samples_needed("two-state", 0.1, 0.3, sigma=0.6)
    *trial_calls, later_call = bound_radii.call_args_list
    (first_delta,) = {call.args[-1] for call in trial_calls}
    later_delta = later_call.args[-1] * len(sample_size.curve.times)
    _, tail_radius, tail_delta = optimize_scalar.call_args.args
    assert min(first_delta, later_delta, tail_delta) > 0
    assert first_delta + later_delta + tail_delta == pytest.approx(0.3)
    assert tail_radius <= np.exp(sample_size.curve.log_radii).min() * (1 + 1e-12) <= 0.1


def test_coarse_search_is_close_to_the_fine_one(monkeypatch):
    fine = td.samples_needed("boyan", 1, sigma=0.6).n
    monkeypatch.setattr(moment_envelope, "MAX_FINE_OUTCOME_COUNT", 1)
    assert fine <= td.samples_needed("boyan", 1, sigma=0.6).n < 1.5 * fine
