"""Each table of a frame against the quadratic form that it bounds, where that form is largest."""

from itertools import combinations

import numpy as np
import pytest

import td0lib as td
from td0lib.model.catalog import garnet
from td0lib.theory.bounds.frames import FITTED_FRACTIONS, MAX_BANDS, build_frames, tabulate_form
from td0lib.theory.bounds.outcome_sums import MAX_TABLE_SIZE, build_outcome_sums

BANDS = [slice(0, 1), slice(1, 5), slice(5, 8)]


@pytest.mark.parametrize("seed", range(3))
def test_tabulate_form_gives_the_maximum_over_each_block(seed):
    rng = np.random.default_rng(seed)
    H = rng.normal(size=(8, 8)) + 1j * rng.normal(size=(8, 8))
    H = H + H.conj().T
    table = tabulate_form(H, BANDS)
    for i, band in enumerate(BANDS):
        assert table[i, i] == pytest.approx(np.linalg.eigvals(H[band, band]).real.max())
    for i, l in combinations(range(len(BANDS)), 2):
        # With only this pair of blocks, the form's maximum over unit vectors is their entry.
        pair = np.zeros_like(H)
        pair[BANDS[i], BANDS[l]] = H[BANDS[i], BANDS[l]]
        maximum = np.linalg.eigvalsh(pair + pair.conj().T)[-1]
        assert table[i, l] == table[l, i] == pytest.approx(maximum)


@pytest.mark.parametrize("max_table_size", [0, MAX_TABLE_SIZE])
def test_growth_tables_cover_one_update_with_wide_bands(max_table_size):
    problem = garnet(0, states=40, features=30).scaled(features=2)
    frame = build_frames(build_outcome_sums(problem, max_table_size), 1)["Schur"]
    alpha = 0.25
    tables = frame.compute_growth_tables(np.array([alpha]))[0]
    f = np.column_stack([np.zeros(len(problem.prob)), problem.phi])
    g = np.column_stack([-problem.td_error, problem.psi])
    updates = np.eye(problem.d + 1) - alpha * f[:, :, None] * g[:, None]
    # The basis is unitary, so the rows of a band are the conjugates of its basis vectors.
    for j, W_j in enumerate(frame.rows):
        moved = W_j @ updates
        energy_form = np.tensordot(problem.prob, moved.conj().mT @ moved, 1)
        for i, l in combinations(range(len(frame.rows)), 2):
            block = frame.rows[i] @ energy_form @ frame.rows[l].conj().T
            assert tables[j, i, l] == pytest.approx(np.linalg.norm(block, 2), abs=1e-9)


@pytest.mark.parametrize("alpha", [0.01, 0.2, 0.7, 1.5])
def test_frames_bound_one_update_of_any_vector(alpha):
    problem = garnet(2, states=8, features=4).scaled(features=4)
    f = np.column_stack([np.zeros(len(problem.prob)), problem.phi])
    g = np.column_stack([-problem.td_error, problem.psi])
    frames = build_frames(build_outcome_sums(problem), 1.5)
    assert {"one band", "Schur", "eigenvectors"} < set(frames)
    for frame in frames.values():
        tables = frame.compute_growth_tables(np.array([alpha]))[0]
        for error in np.random.default_rng(0).normal(size=(10, problem.d)):
            z = np.append(1, error)
            directions = f * (g @ z)[:, None]
            energies = frame.compute_energies(z)
            assert frame.bound_squared_norm(energies) >= error @ error * (1 - 1e-12)
            for j, W_j in enumerate(frame.rows):
                assert energies[j] == pytest.approx(np.sum(abs(W_j @ z) ** 2))
                updated = (z - alpha * directions) @ W_j.T
                energy = problem.prob @ (abs(updated) ** 2).sum(axis=1)
                assert energy <= tables[j] @ np.sqrt(energies) @ np.sqrt(energies) * (1 + 1e-12)
                deviations = (directions - problem.prob @ directions) @ W_j.T
                variance = problem.prob @ (abs(deviations) ** 2).sum(axis=1)
                assert z @ frame.spread[j] @ z == pytest.approx(variance)


@pytest.mark.parametrize("d", [2, 12, 13, 30])
def test_schur_frame_triangularizes_A_with_the_slowest_mode_alone_in_the_last_band(d):
    problem = garnet(0, states=40, features=d)
    frame = build_frames(build_outcome_sums(problem), 1)["Schur"]
    W = np.concatenate(frame.rows)[1:, 1:]
    triangular = W @ problem.A @ W.conj().T
    assert pytest.approx(np.eye(d)) == W @ W.conj().T
    assert np.tril(triangular, -1) == pytest.approx(0)
    assert np.diag(triangular).real == pytest.approx(-np.sort(-np.linalg.eigvals(problem.A).real))
    assert len(frame.rows[-1]) == 1
    assert len(frame.rows) <= 1 + MAX_BANDS


def test_fitted_norm_attains_the_spectral_radius_of_the_second_moment_update():
    problem = garnet(2, states=8, features=3).scaled(features=8)
    frame = build_frames(build_outcome_sums(problem), 1.5)["fitted to 1.5"]
    updates = np.eye(3) - 1.5 * problem.phi[:, :, None] * problem.psi[:, None]
    operator = np.einsum("k,kij,kab->iajb", problem.prob, updates, updates).reshape(9, 9)
    spectral_radius = abs(np.linalg.eigvals(operator)).max()
    growth = frame.compute_growth_tables(np.array([1.5]))[0, 1, 1, 1]
    assert spectral_radius <= growth <= spectral_radius * (1 + 1e-4)


@pytest.mark.parametrize("metric", ["parameter", "value"])
def test_frames_bound_the_mean_square_in_their_metric(metric):
    problem = garnet(2, states=8, features=4).scaled(features=4)
    G = problem.phi.T * problem.prob @ problem.phi if metric == "value" else np.eye(4)
    errors = np.random.default_rng(0).normal(size=(3, 4))
    points = np.column_stack([np.ones(3), errors])
    expected = np.vecdot(errors @ G, errors).mean()
    frames = build_frames(build_outcome_sums(problem), 0.3, metric)
    for frame in frames.values():
        energies = frame.compute_mean_energies(points.T @ points / 3)
        assert energies == pytest.approx(np.mean([frame.compute_energies(z) for z in points], 0))
        assert frame.bound_squared_norm(energies) >= expected * (1 - 1e-12)
    # The Schur basis is orthonormal in the metric, and the Euclidean band takes its largest axis.
    assert frames["Schur"].gram == pytest.approx(np.diag([0, 1, 1, 1, 1]))
    assert frames["one band"].gram == pytest.approx(np.diag([0, np.linalg.eigvalsh(G)[-1]]))


def test_eigenvector_frame_diagonalizes_A_unless_it_is_defective():
    problem = garnet(2, states=8, features=4)
    frame = build_frames(build_outcome_sums(problem), 1)["eigenvectors"]
    W = np.concatenate(frame.rows)[1:, 1:]
    diagonalized = W @ problem.A @ np.linalg.inv(W)
    assert diagonalized == pytest.approx(np.diag(diagonalized.diagonal()))
    assert set(build_frames(build_outcome_sums(td.load("defective")), 1)) == {"one band", "Schur"}


def test_node_weights_interpolate_between_the_two_nodes_around_each_step():
    (frame,) = build_frames(build_outcome_sums(td.load("coin")), 3).values()
    alpha = np.linspace(0, 3, 49)
    lower_index, weights = frame.compute_node_weights(alpha)
    nodes = np.column_stack([frame.nodes[lower_index], frame.nodes[lower_index + 1]])
    assert weights.min() >= 0
    assert weights.sum(axis=1) == pytest.approx(alpha)
    assert np.vecdot(weights, nodes) == pytest.approx(alpha**2)


@pytest.mark.parametrize(
    ("limit_name", "size"), [("MAX_FITTED_FEATURES", 3), ("MAX_FITTED_PASS_SIZE", 72)]
)
def test_norms_are_fitted_to_the_expanding_steps_up_to_each_limit(monkeypatch, limit_name, size):
    # The longest feature has norm 3, so steps above 1/9 can expand the error.
    sums = build_outcome_sums(garnet(2, states=8, features=3).scaled(features=6))
    steps = 0.5 * FITTED_FRACTIONS
    for limit, expected_steps in [(size, steps[steps > 1 / 9]), (size - 1, [])]:
        monkeypatch.setattr(f"td0lib.theory.bounds.frames.{limit_name}", limit)
        names = [name for name in build_frames(sums, 0.5) if name.startswith("fitted")]
        assert names == [f"fitted to {step:.3g}" for step in expected_steps]
