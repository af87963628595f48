"""The enclosure of the mean, against products of single steps and closed forms."""

import math
from itertools import pairwise

import numpy as np
import pytest

import td0lib as td
from td0lib.model.catalog import garnet
from td0lib.model.step_schedule import StepSchedule
from td0lib.theory.bounds import mean_path
from td0lib.theory.bounds.mean_path import bound_mean_td_errors, build_blocks, enclose_mean
from td0lib.theory.bounds.update_model import UpdateModel

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
DEFECTIVE = td.load("defective")


def enclose_path(model, schedule, counts, norm_bounds=np.inf):
    blocks = build_blocks(schedule, np.array(counts))

    def bound_norm(requested_counts):
        assert np.array_equal(requested_counts, counts[1:])
        return np.broadcast_to(norm_bounds, len(requested_counts))

    return enclose_mean(model, blocks, bound_norm)


def iterate_means(A, initial_error, schedule, step_count):
    means = [initial_error]
    for alpha in schedule(np.arange(step_count)):
        means.append(means[-1] - alpha * A @ means[-1])
    return np.array(means)


def measure_distances(points, start, end):
    """Return the distance of each point from the segment between `start` and `end`."""
    direction = end - start
    fractions = (points - start) @ direction / max(direction @ direction, 1e-300)
    return np.linalg.norm(points - start - fractions.clip(0, 1)[:, None] * direction, axis=1)


def assert_encloses(path, means):
    counts = path.blocks.counts
    assert np.all(np.linalg.norm(means[counts] - path.nodes, axis=1) <= path.errors)
    for index, (start, end) in enumerate(pairwise(counts)):
        distances = measure_distances(means[start:end], *path.nodes[index : index + 2])
        assert distances.max() <= path.radii[index]
    assert np.linalg.norm(means[counts[-1] :], axis=1).max() <= path.radii[-1]


def test_build_blocks_brackets_the_sum_of_the_steps():
    schedule = StepSchedule(1, 6, 2)
    blocks = build_blocks(schedule, np.array([0, 1, 4, 1000, 1100]))
    sums = [math.fsum(schedule(np.arange(*edges))) for edges in pairwise(blocks.counts)]
    assert blocks.ell.tolist() == [1, 3, 996, 100]
    assert (blocks.first[1], blocks.middle[1], blocks.last[1]) == (6 / 3, 6 / 4, 6 / 5)
    assert np.all(blocks.min_sum <= sums)
    assert np.all(blocks.max_sum >= sums)
    assert blocks.min_sum[0] == blocks.max_sum[0] == 3
    assert blocks.max_sum[-1] < 1.003 * blocks.min_sum[-1]


@pytest.mark.parametrize("schedule", [StepSchedule(0.5), StepSchedule(1, 30, 20)])
@pytest.mark.parametrize(
    "problem", [DEFECTIVE, td.load("boyan"), garnet(4, states=5, features=3).scaled(3)]
)
def test_enclose_mean_contains_the_mean_at_every_step(problem, schedule):
    counts = np.unique(np.append(np.arange(12), np.geomspace(12, 200, 15).astype(int)))
    path = enclose_path(UpdateModel(problem), schedule, counts)
    means = iterate_means(problem.A, problem.theta0 - problem.theta_star, schedule, 250)
    assert_encloses(path, means)
    assert path.errors.max() < 0.02 * np.linalg.norm(means[0])


def test_enclose_mean_follows_the_closed_form_over_a_trillion_steps():
    # With A = 1 / 2 and the step 2 / (n + 10), the product telescopes to 9 / (n + 9).
    problem = td.Problem.from_chain([[1]], [0], [1], 0.5, theta0=[1])
    counts = np.unique(np.append(0, np.geomspace(1, 1e12, 800)).astype(int))
    path = enclose_path(UpdateModel(problem), StepSchedule(1, 2, 10), counts)
    exact = 9 / (counts + 9)
    assert np.all(abs(path.nodes[:, 0] - exact) <= path.errors)
    assert np.all(path.errors < 0.03 * exact)


@pytest.mark.parametrize("scale", [0.5, 20])
def test_enclose_mean_carries_the_error_of_theta_star_by_the_norm_of_each_step(build_model, scale):
    model = build_model(DEFECTIVE.starting_at([300, 400]), theta_error=0.01)
    schedule = StepSchedule(0.5, scale)
    path = enclose_path(model, schedule, [0, 1, 2, 3])
    norms = [np.linalg.norm(np.eye(2) - alpha * model.A, 2) for alpha in schedule([0, 1, 2])]
    expected = math.hypot(0.01, 0.01) * np.cumprod([1, *norms])
    assert path.errors == pytest.approx(expected)
    assert path.radii[:-1] == pytest.approx(expected[:-1])
    assert np.isfinite(path.radii[-1]) == (norms[-1] <= 1)


@pytest.mark.parametrize(
    ("schedule", "counts"),
    [
        (StepSchedule(0.5, 0.1, 100), [0, 50]),
        (StepSchedule(0, 0.1), [0, 1]),
        (StepSchedule(0, 9), [0, 1]),
    ],
)
def test_enclose_mean_contracts_an_error_no_faster_than_any_A_within_rounding(
    build_model, decay_problem, schedule, counts
):
    model = build_model(decay_problem.starting_at([0]), A_error=0.01, theta_error=3)
    path = enclose_path(model, schedule, counts)
    step_sizes = schedule(np.arange(counts[-1]))

    def compute_max_error(A_error):
        return 3 * max(abs(np.prod(1 - step_sizes * A)) for A in (0.75 - A_error, 0.75 + A_error))

    assert compute_max_error(0.019) <= path.errors[-1] <= compute_max_error(0.03)


@pytest.mark.parametrize("sign", [-1, 1])
def test_enclose_mean_contains_the_mean_of_a_perturbed_problem(build_model, sign):
    model = build_model(DEFECTIVE, A_error=1e-3, theta_error=0.01)
    schedule = StepSchedule(0.5)
    path = enclose_path(model, schedule, [0, 1, 2, 4, 8, 16, 32])
    for A_error in (np.eye(2), np.array([[0, 1], [-1, 0]])):
        initial_error = DEFECTIVE.theta0 - DEFECTIVE.theta_star + sign * 0.00999
        means = iterate_means(model.A + sign * 1e-3 * A_error, initial_error, schedule, 50)
        assert_encloses(path, means)


def test_enclose_mean_allows_one_rounding_for_the_start_and_for_each_step(
    build_model, decay_problem
):
    model = build_model(decay_problem, sum_tolerance=1e-4)
    path = enclose_path(model, StepSchedule(0, 1e-9), [0, 7])
    assert path.errors == pytest.approx([2 * 1e-4, 2 * 8e-4])


@pytest.mark.parametrize("A_error", [0, 0.003])
def test_enclose_mean_matches_the_theorem_at_the_largest_A_within_rounding(
    build_model, decay_problem, A_error
):
    path = enclose_path(build_model(decay_problem, A_error=A_error), StepSchedule(1), [0, 3])
    # The steps are 1, 1/2 and 1/3, and the initial error is 2.
    A = 0.75 + A_error
    power_error = 3 / 2 * ((1 + 1 / 3 - 1) * A * 2 + (1 / 3 - 1 / 4) * A**2 * 2)
    max_sum = 3 * (1 + 1 / 3) / 2
    rounding_error = 2 * max_sum * A_error * 2
    chord_error = max_sum**2 * A**2 * 2 / 4
    assert path.nodes[1] == pytest.approx(2 * (1 - 0.75 / 2) ** 3)
    assert 1 - 1e-12 <= path.errors[1] / (power_error + rounding_error) < 1 + 1e-4
    assert 1 - 1e-12 <= path.radii[0] / (power_error + rounding_error + chord_error) < 1 + 1e-4


def test_enclose_mean_has_twice_the_sagitta_as_the_radius_of_a_short_arc(build_model):
    # A is nearly a rotation, so that A^2 x is normal to the chord.
    angles = np.arange(24) * np.pi / 12
    Phi = np.column_stack([np.cos(angles), np.sin(angles)])
    P = np.roll(np.eye(24), 1, axis=1)
    problem = td.Problem.from_chain(P, np.zeros(24), Phi, 0.999, theta0=[3, 4])
    schedule = StepSchedule(0, 0.01)
    path = enclose_path(build_model(problem), schedule, [0, 100])
    distances = measure_distances(
        iterate_means(problem.A, problem.theta0, schedule, 100), *path.nodes
    )
    assert 2 <= path.radii[0] / distances.max() < 2.1


def test_enclose_mean_limits_the_radius_of_a_long_block_to_a_diameter(build_model, decay_problem):
    path = enclose_path(build_model(decay_problem), StepSchedule(0, 0.1), [0, 1000])
    assert path.radii[0] == pytest.approx(4)


def test_enclose_mean_replaces_a_node_by_the_origin_where_the_norm_bound_is_better(
    build_model, decay_problem
):
    model = build_model(decay_problem, theta_error=0.5)
    # Each step halves the error. The true initial error is 1.5, at the edge of its interval.
    path = enclose_path(model, StepSchedule(0, 2 / 3), [0, 1, 2, 3], [9, 0.1, 9])
    assert path.nodes[:, 0] == pytest.approx([2, 1, 0, 0])
    assert path.errors == pytest.approx([0.5, 0.25, 0.1, 0.05])
    assert path.radii == pytest.approx([0.5, 0.25 + 0.5, 0.1, 0.05])


def test_enclose_mean_falls_back_on_the_contraction_where_a_power_is_too_inexact(
    build_model, decay_problem
):
    model = build_model(decay_problem, theta_error=0.5)
    schedule = StepSchedule(1)
    path = enclose_path(model, schedule, [0, 101])
    # |1 - alpha A| is at most exp(s alpha / 2), where s = A^2 - 2 A at the first step size.
    assert path.nodes[1] == 0
    assert path.errors[1] == pytest.approx(2.5 * np.exp((0.75**2 - 1.5) / 2 * 101 / 51))
    assert_encloses(path, iterate_means(model.A, np.array([2.4]), schedule, 120))


@pytest.mark.parametrize("norm_bound", [50, np.inf])
@pytest.mark.parametrize("initial_error", [0, 2])
def test_enclose_mean_gives_no_radius_for_a_block_that_may_expand(
    build_model, decay_problem, initial_error, norm_bound
):
    model = build_model(decay_problem.starting_at([initial_error]))
    path = enclose_path(model, StepSchedule(0, 2.7), [0, 2], norm_bound)
    assert path.radii.tolist() == [np.inf, np.inf]
    assert (path.nodes[1], path.errors[1]) == (0, norm_bound)


@pytest.mark.parametrize(("step_size", "is_finite"), [(2.6, True), (2.7, False)])
def test_enclose_mean_bounds_the_tail_only_after_a_step_that_does_not_expand(
    build_model, decay_problem, step_size, is_finite
):
    path = enclose_path(build_model(decay_problem), StepSchedule(0, step_size), [0, 1])
    assert np.isfinite(path.radii[-1]) == is_finite


def test_enclose_mean_gives_an_infinite_radius_where_a_node_overflows(build_model, decay_problem):
    path = enclose_path(build_model(decay_problem), StepSchedule(0, 1e90), np.arange(8))
    assert np.all(path.radii[4:] == np.inf)


def test_bound_norms_is_the_maximum_over_all_later_segments(build_path):
    path = build_path([[1, 0], [0, 1], [3, 0], [0, 2], [5, 0]], [4, 0.1, 0.2, 0.3, 0.4])
    # The transform doubles the second coordinate, and with it each radius.
    transform = np.array([[0, 0, 1], [2, 0, 0]])
    assert path.bound_norms(transform) == pytest.approx([2 + 8, 5.6, 5.6, 5.6, 0.8])
    path = build_path([[1, 0], [0, 3], [0, 1]], [0, 0, 0])
    assert path.bound_norms(transform) == pytest.approx([6, 6, 0])


@pytest.mark.parametrize(
    ("start", "end", "row_size", "expected"),
    [
        (0, 2, 1, [[5, 4, 3]]),
        (1, 7, 3, [[4, 3], [2, 0]]),
        (0, 7, 2, [[5, 4, 3], [2, 0]]),
        (2, 3, 100, [[3], [2]]),
        (5, 7, 1, [[0]]),
    ],
)
def test_split_nodes_yields_bounded_groups_up_to_the_first_zero(
    build_path, monkeypatch, start, end, row_size, expected
):
    monkeypatch.setattr(mean_path, "BLOCK_SIZE", 6)
    path = build_path([[entry, 0] for entry in (5, 4, 3, 2, 0, 0, 0)], np.zeros(7))
    assert [group[:, 0].tolist() for group in path.split_nodes(start, end, row_size)] == expected


@pytest.mark.parametrize("sum_tolerance", [0, 0.01])
@pytest.mark.parametrize("td_factor", [0, -30])
@pytest.mark.parametrize(("start", "end"), [(0, 1), (1, 2), (1, 3), (2, 4), (3, 4)])
def test_mean_td_errors_are_attained_in_the_balls_around_the_vertices(
    build_model, build_path, monkeypatch, start, end, td_factor, sum_tolerance
):
    monkeypatch.setattr(mean_path, "BLOCK_SIZE", 2 * len(DEFECTIVE.prob))
    model = build_model(DEFECTIVE, sum_tolerance=sum_tolerance)
    path = build_path([[1, 2], [-3, 1], [4, -5], [9, 8]], [0.5, 0.1, 0.3, 0.7])
    td_errors = td_factor * DEFECTIVE.td_error
    vertices = np.vstack([path.nodes, [0, 0]])[start : end + 1]
    radius = path.radii[start:end].max()
    expected = abs(td_errors - vertices @ DEFECTIVE.psi.T).max(axis=0)
    expected += radius * np.linalg.norm(DEFECTIVE.psi, axis=1)
    expected += (np.hypot(*vertices.T).max() + radius) * model.psi_tolerances
    assert bound_mean_td_errors(model, path, start, end, td_errors) == pytest.approx(expected)
