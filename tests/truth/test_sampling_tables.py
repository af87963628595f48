import numpy as np
import pytest

import td0lib as td
from td0lib.model.catalog import garnet
from td0lib.truth.sampling import compute_restart_distribution
from td0lib.truth.sampling_tables import build_sampling_tables


@pytest.mark.parametrize(
    "problem", [garnet(4, states=60, features=11), td.load("random-walk-1000")]
)
def test_alias_table_encodes_the_outcome_probabilities(problem):
    _, tables = build_sampling_tables(problem, is_markov=False)
    words_per_column = 2 ** int(tables.column_shift[0])
    first_slot_share = (tables.threshold % words_per_column) / float(words_per_column)
    slot_shares = np.column_stack([first_slot_share, 1 - first_slot_share]).ravel()

    row_count = len(problem.nu) + 1
    actual = np.zeros((row_count, row_count))
    slot_probabilities = slot_shares / len(tables.threshold)
    np.add.at(actual, (tables.state_row, tables.next_state_row), slot_probabilities)
    expected = np.zeros((row_count, row_count))
    np.add.at(expected, (problem.state + 1, problem.next_state + 1), problem.prob)
    np.testing.assert_allclose(actual, expected, rtol=1e-8)


@pytest.mark.parametrize("end_probability", [0.5, 1e-14])
def test_restart_distribution_is_the_start_distribution(end_probability):
    continuing = (1 - end_probability) / 2
    P = [[continuing, continuing, end_probability]] * 2 + [[0, 0, 1]]
    start = [0.25, 0.75, 0]
    problem = td.Problem.from_chain(P, [1, 0, 0], gamma=0.5, terminal=[2], start=start)
    assert compute_restart_distribution(problem) == pytest.approx(start)
