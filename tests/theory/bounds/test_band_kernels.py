"""The compiled loops against NumPy expressions of their definitions."""

import numpy as np
import pytest

from td0lib.theory.bounds.band_kernels import (
    accumulate_energies,
    advance_energies,
    compute_linear_majorant,
    iterate_mean,
)


def test_iterate_mean_multiplies_by_each_update_and_keeps_its_argument():
    A = np.array([[0.5, 0.2], [-0.1, 0.3]])
    initial_error = np.array([3.0, -4.0])
    mean = iterate_mean(A, np.array([2.0, 0.5]), initial_error)
    expected = [[1, 3, -4], [1, 1.6, -1], [1, 1.3, -0.77]]
    np.testing.assert_allclose(mean, expected)
    assert initial_error.tolist() == [3, -4]


def test_accumulate_energies_applies_the_interpolated_tables_clipped_at_zero():
    rng = np.random.default_rng(0)
    slopes = rng.random((4, 3, 3, 3))
    slopes = slopes + slopes.mT - 2 * np.eye(3)
    lower_index = np.array([2, 0, 1])
    weights = rng.random((3, 2))
    energies = rng.random((4, 3))
    expected = energies.copy()
    for k, index in enumerate(lower_index):
        tables = np.tensordot(weights[k], slopes[index : index + 2], 1)
        tables[range(3), range(3), range(3)] += 1
        roots = np.sqrt(expected[k])
        expected[k + 1] += tables.clip(0) @ roots @ roots
    accumulate_energies(slopes, lower_index, weights, energies)
    np.testing.assert_allclose(energies, expected, rtol=1e-13)


def test_advance_energies_applies_one_majorant_for_each_step_of_a_block():
    rng = np.random.default_rng(0)
    tables = rng.random((4, 3, 3, 3)) / 9
    tables = tables + tables.mT
    lengths = np.array([1, 6, 0, 13])
    energies = rng.random(3)
    actual = advance_energies(tables, lengths, energies)
    exact = energies
    for block, length in enumerate(lengths):
        majorant = compute_linear_majorant(tables[block], energies)
        for _ in range(length):
            energies = majorant @ energies
            exact = tables[block] @ np.sqrt(exact) @ np.sqrt(exact)
        np.testing.assert_allclose(actual[block], energies, rtol=1e-13)
        assert np.all(exact * (1 - 1e-14) <= actual[block])


def test_linear_majorant_is_above_the_form_and_touches_it_at_the_energies():
    rng = np.random.default_rng(0)
    tables = rng.random((4, 4, 4))
    tables = tables + tables.mT
    energies = rng.random(4)
    majorant = compute_linear_majorant(tables, energies)
    for x in rng.random((20, 4)):
        assert np.all(tables @ np.sqrt(x) @ np.sqrt(x) <= majorant @ x)
    assert majorant @ energies == pytest.approx(tables @ energies**0.5 @ energies**0.5, rel=1e-13)


def test_linear_majorant_rounds_up_every_row_but_that_of_the_constant():
    tables = np.zeros((3, 3, 3))
    tables[range(3), range(3), range(3)] = 1
    diagonal = np.diag(compute_linear_majorant(tables, np.array([1.0, 4.0, 0.0])))
    assert diagonal[0] == 1
    assert 1 < diagonal[1:].min() <= diagonal[1:].max() < 1 + 1e-14
