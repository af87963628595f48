import math

import numpy as np
import pytest

import td0lib as td
from td0lib.model.step_schedule import StepSchedule
from td0lib.theory.bounds.mean_propagator import (
    MAX_STEP_GAIN,
    MIN_START,
    compute_propagator,
    sum_powers,
)


@pytest.mark.parametrize("origin", [MIN_START, 1e4, 1e15])
@pytest.mark.parametrize("length", [1, 7, 5000])
def test_sum_powers_matches_direct_summation(origin, length):
    exponents = np.array([0, 0.3, 1, 1 + 1e-12, 2.5])
    expected = [math.fsum((1 + np.arange(length) / origin) ** -s) for s in exponents]
    assert sum_powers(exponents, origin, length) == pytest.approx(expected, rel=1e-14)


@pytest.mark.parametrize("name", ["boyan", "defective", "coin"])
@pytest.mark.parametrize("sigma", [0, 0.5, 1])
@pytest.mark.parametrize("gain", [1e-6, MAX_STEP_GAIN])
def test_compute_propagator_matches_the_product_of_its_factors(name, sigma, gain):
    A = td.load(name).A
    norm = np.linalg.norm(A, 2)
    schedule = StepSchedule(sigma, gain / norm * (MIN_START + 1) ** sigma)
    expected = np.eye(len(A))
    for alpha in schedule(np.arange(MIN_START, MIN_START + 50)):
        expected -= alpha * A @ expected
    error = compute_propagator(A, norm, schedule, MIN_START, 50) - expected
    assert np.linalg.norm(error) <= 1e-12 * np.linalg.norm(expected)
