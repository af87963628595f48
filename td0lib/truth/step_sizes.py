"""Consecutive step sizes, at a fraction of the cost of one power each.

A power takes longer than an update with few features. Late step sizes vary so slowly that one power
and a short binomial series give a whole block of them, to within two units in the last place. The
blocks are fixed, so a step size does not depend on the range in which it is requested.
"""

import math
from itertools import pairwise

import numpy as np

from td0lib.array_types import FloatArray
from td0lib.model.jit import jit
from td0lib.model.step_schedule import StepSchedule

# Blocks begin at the first of these steps, and double in size at each later one, from 8 to 256.
DOUBLING_STEPS = tuple(2**exponent for exponent in range(12, 18))
# A block spans at most this fraction of k + offset, so the series' remainder is 2^-63.
MAX_BLOCK_FRACTION = 2**-9
SERIES_DEGREE = 6


def compute_step_sizes(schedule: StepSchedule, start: int, end: int) -> FloatArray:
    """Return the sizes of the steps from `start` up to but excluding `end`.

    Parameters
    ----------
    schedule : StepSchedule
        For sigma = 0, 1/2 and 1, the results are exactly its values.
    start, end : int
        The range of steps.
    """
    splits = [step for step in DOUBLING_STEPS if start < step < end]
    if not splits:
        return _compute_equal_blocks(schedule, start, end)
    ranges = pairwise([start, *splits, end])
    return np.concatenate([_compute_equal_blocks(schedule, *limits) for limits in ranges])


def _compute_equal_blocks(schedule: StepSchedule, start: int, end: int) -> FloatArray:
    """Return `compute_step_sizes` of a range within which the block size does not change."""
    if start < DOUBLING_STEPS[0]:
        return schedule(np.arange(start, end))
    last_doubling_step = max(step for step in DOUBLING_STEPS if step <= start)
    block_size = int(MAX_BLOCK_FRACTION * last_doubling_step)
    skipped_count = start % block_size
    first_step = start - skipped_count
    blocks = np.empty((math.ceil((end - first_step) / block_size), block_size))
    _fill_blocks(schedule.sigma, schedule.scale, schedule.offset, first_step, blocks)
    return blocks.ravel()[skipped_count : end - first_step]


def _write_blocks(
    sigma: float, scale: float, offset: float, first_step: int, blocks: FloatArray
) -> None:
    """Write the step sizes from `first_step` on to the rows of `blocks`."""
    block_size = blocks.shape[1]
    indices = np.arange(block_size).astype(np.float64)
    # The binomial coefficients of (1 + t)^-sigma.
    coefficients = np.ones(SERIES_DEGREE + 1)
    for order in range(1, SERIES_DEGREE + 1):
        coefficients[order] = coefficients[order - 1] * (1 - order - sigma) / order
    for row in range(len(blocks)):
        step = float(first_step + row * block_size)
        if sigma == 0.5:
            for j in range(block_size):
                blocks[row, j] = scale / math.sqrt(step + indices[j] + offset)
        elif sigma == 1:
            for j in range(block_size):
                blocks[row, j] = scale / (step + indices[j] + offset)
        else:
            first_size = scale / (step + offset) ** sigma
            reciprocal = 1 / (step + offset)
            for j in range(block_size):
                t = indices[j] * reciprocal
                series = coefficients[SERIES_DEGREE]
                for order in range(SERIES_DEGREE - 1, 0, -1):
                    series = coefficients[order] + t * series
                blocks[row, j] = first_size + first_size * (t * series)


# Without Python's test for a division by zero, the loops are vectorized.
_fill_blocks = jit(_write_blocks, error_model="numpy", fastmath={"contract"})
