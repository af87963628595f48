import copy

import numpy as np
import pytest
from scipy.linalg import block_diag, expm

from td0lib import ProblemError
from td0lib.theory.paper.overshoot import MAX_BISECTIONS, _Interval, compute_overshoot


def compute_jordan_peak(gap, b):
    """Return the peak of exp(-gap t) times the norm of [[1, bt], [0, 1]], by calculus."""
    z = b / (2 * gap)
    u = np.sqrt(z * z - 1)
    return (u + z) * np.exp(-u / z)


@pytest.mark.parametrize("scale", [1e-8, 1, 1e6])
@pytest.mark.parametrize("gap", [0.49, 0.1, 0.003])
def test_overshoot_bounds_a_jordan_block_from_above(gap, scale):
    overshoot = compute_overshoot(scale * np.array([[1.0, 1], [0, 1]]), scale * (1 - gap))
    assert 1 <= overshoot / compute_jordan_peak(gap, 1) <= 1 + 2e-10


def test_overshoot_finds_the_higher_of_two_distant_peaks():
    A = block_diag([[2, 9], [0, 2]], [[1.001, 0.01], [0, 1.001]])
    assert compute_overshoot(A, 1) == pytest.approx(
        max(compute_jordan_peak(1, 9), compute_jordan_peak(0.001, 0.01)), rel=1e-9
    )


def test_overshoot_is_one_for_a_normal_matrix():
    assert compute_overshoot(np.array([[1.0, 5], [-5, 1]]), 0.999) == 1


def test_overshoot_keeps_six_digits_with_many_features():
    A = block_diag([[1, 1], [0, 1]], np.diag(np.linspace(1, 3, 110)))
    assert 1 <= compute_overshoot(A, 0.9) / compute_jordan_peak(0.1, 1) <= 1 + 2e-6


@pytest.mark.parametrize("seed", range(8))
def test_overshoot_exceeds_every_grid_point(seed):
    B = np.random.default_rng(seed).normal(size=(4, 4))
    H = B - (np.linalg.eigvals(B).real.min() - 0.1) * np.eye(4)
    flows = expm(-np.multiply.outer(np.linspace(0, 40, 2001), H))
    grid_maximum = np.linalg.matrix_norm(flows, ord=2).max()
    assert grid_maximum <= compute_overshoot(H + np.eye(4), 1) <= grid_maximum * 1.001


@pytest.mark.parametrize("lam", [1 - 1e-9, 1, 1 + 1e-9])
def test_overshoot_rejects_a_rate_at_the_limit(lam, monkeypatch):
    # Ten times fewer, since the time to exhaust them is quadratic in their number.
    monkeypatch.setattr("td0lib.theory.paper.overshoot.MAX_BISECTIONS", MAX_BISECTIONS // 10)
    assert compute_overshoot(np.array([[1.0, 1], [0, 1]]), 0.997) > 1
    with pytest.raises(ProblemError, match="choose a smaller lambda"):
        compute_overshoot(np.array([[1.0, 1], [0, 1]]), lam)


@pytest.mark.parametrize("growth_rate", [0, 0.5])
def test_interval_bound_is_attained_by_a_parabola_of_the_largest_curvature(growth_rate):
    interval = _Interval(width=3, start_flow=np.eye(1), start_norm=2, end_norm=2, curvature=5)
    time = np.linspace(0, 3, 101)
    parabola = 2 + 5 * np.exp(3 * growth_rate) * time * (3 - time) / 2
    assert interval.bound_norm(growth_rate) == pytest.approx(parabola.max())
    for end in ("start_norm", "end_norm"):
        raised = copy.replace(interval, **{end: 3})
        assert raised.bound_norm(growth_rate) == pytest.approx(parabola.max() + 1)


def test_overshoot_rejects_a_rate_whose_peak_exceeds_the_amplification_limit():
    assert compute_jordan_peak(1, 1e13) > 1e12
    with pytest.raises(ProblemError, match="lambda = 0.25 is too close"):
        compute_overshoot(np.array([[1.25, 1e13], [0, 1.25]]), 0.25)
