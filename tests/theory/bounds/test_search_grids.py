"""Any grid gives a true bound, provided that each point satisfies its theorem's hypotheses."""

import numpy as np
import pytest

from td0lib.theory.bounds.envelope import RADIUS_FRACTIONS, WEIGHT_FRACTIONS
from td0lib.theory.bounds.frames import FITTED_FRACTIONS, NODE_FRACTIONS
from td0lib.theory.bounds.harmonic_envelope import RATE_CAPS, START_COUNTS
from td0lib.theory.bounds.log_time import MAX_LOG_START
from td0lib.theory.bounds.rms_bound import BLOCK_TIMES
from td0lib.theory.bounds.weighted_norm import CORRECTION_FRACTIONS, RATE_FRACTIONS


@pytest.mark.parametrize(
    ("grid", "limit"),
    [
        (RADIUS_FRACTIONS, 1),
        (WEIGHT_FRACTIONS, 1),
        (RATE_FRACTIONS, 1),
        (CORRECTION_FRACTIONS, 1),
        (RATE_CAPS, 0.5),
    ],
)
def test_grid_is_strictly_inside_the_range_that_its_theorem_allows(grid, limit):
    assert 0 < grid.min() <= grid.max() < limit


@pytest.mark.parametrize("nodes", [NODE_FRACTIONS, np.append(0, FITTED_FRACTIONS)])
def test_nodes_increase_from_zero_to_the_first_step(nodes):
    assert (nodes[0], nodes[-1]) == (0, 1)
    assert np.all(np.diff(nodes) > 0)


def test_start_counts_are_positive_integers():
    assert START_COUNTS.min() >= 1
    assert np.all(START_COUNTS % 1 == 0)


def test_blocks_cover_every_time_from_the_first_step_on():
    assert BLOCK_TIMES[0] == 0
    assert BLOCK_TIMES[-1] >= MAX_LOG_START
    assert np.all(np.diff(BLOCK_TIMES) > 0)
