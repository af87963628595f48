import numpy as np
import pytest
from scipy.stats import beta, binom

from td0lib.checks.confidence import compute_lower_limit, compute_upper_limit


def make_bernoulli_samples(success_count, sample_count):
    return (np.arange(sample_count) < success_count).astype(float)


@pytest.mark.parametrize("level", [0.05, 1e-9])
def test_limits_have_exact_false_alarm_probability_within_level(level):
    sample_count = 60
    success_counts = np.arange(sample_count + 1)
    outcomes = [make_bernoulli_samples(count, sample_count) for count in success_counts]
    lower = np.array([compute_lower_limit(samples, level) for samples in outcomes])
    upper = np.array([compute_upper_limit(samples, 1, level) for samples in outcomes])
    for mean in np.linspace(0.001, 0.999, 200):
        probabilities = binom.pmf(success_counts, sample_count, mean)
        assert probabilities[lower > mean].sum() <= level
        assert probabilities[upper < mean].sum() <= level


def test_lower_limit_is_close_to_clopper_pearson():
    clopper_pearson = beta.ppf(1e-9, 1000, 9001)
    limit = compute_lower_limit(make_bernoulli_samples(1000, 10_000), 1e-9)
    assert 0.95 * clopper_pearson < limit <= clopper_pearson


def test_lower_limit_is_robust_to_one_outlier():
    samples = np.append(np.zeros(999), 1e12)
    assert compute_lower_limit(samples, 1e-9) < 1e3
