import numpy as np
import pytest

from td0lib.theory.paper.evaluation.noise_sum import compute_noise_sum


def sum_every_term(n, sigma, lam):
    step_sizes = np.arange(1, n + 1, dtype=np.longdouble) ** -sigma
    times = np.cumsum(step_sizes)
    return float(np.sum(step_sizes**2 * np.exp(-lam * (times[-1] - times))))


@pytest.mark.parametrize("n", [1, 7, 65_536, 65_537, 300_000])
@pytest.mark.parametrize(
    ("sigma", "lam"), [(0.05, 1e-4), (0.3, 1e-3), (0.5, 0.02), (0.8, 1.5), (1, 0.3), (1, 3)]
)
def test_noise_sum_matches_the_sum_of_every_term(n, sigma, lam):
    assert compute_noise_sum(n, sigma, lam) == pytest.approx(
        sum_every_term(n, sigma, lam), rel=1e-8, abs=0
    )


@pytest.mark.parametrize(
    ("sigma", "lam", "limit"), [(0.3, 0.1, 10), (0.5, 0.01, 100), (1, 3, 1 / 2)]
)
def test_noise_sum_tends_to_a_multiple_of_the_step(sigma, lam, limit):
    """The limit of the sum over the step is 1 / lam, or 1 / (lam - 1) for harmonic steps."""
    n = 10**18
    assert compute_noise_sum(n, sigma, lam) * n**sigma == pytest.approx(limit, rel=1e-5)
