"""A bound on the root-mean-square error in a weighted norm, at any logarithmic time.

This is W of step 6 in notebooks/scalar_envelope.py. The error splits into a bias, which is what
remains of the initial error, and the noise. Both are advanced by blocks of steps.
"""

from typing import NamedTuple

import numpy as np

from td0lib.array_types import FloatArray, IntArray
from td0lib.model.step_schedule import StepSchedule
from td0lib.theory.bounds.log_time import (
    MAX_LOG_START,
    compute_log_step,
    compute_log_step_integral,
    round_to_integer_times,
)
from td0lib.theory.bounds.weighted_norm import SlopeTable, WeightedNormConstants

# Blocks grow by 4% until n = e^40, beyond any simulation, and then geometrically in time.
BLOCK_TIMES = np.concatenate([np.arange(0, 40, 0.04), np.geomspace(40, MAX_LOG_START, 200)])


class _BlockEffect(NamedTuple):
    """ln of the factor by which a block multiplies a mean square, and ln of the noise it adds."""

    log_factor: FloatArray
    log_noise: FloatArray


class RmsBound:
    """A bound on the root of E |e_n|^2. Call it with logarithmic times to get its logarithm.

    Parameters
    ----------
    norm : WeightedNormConstants
        The norm and its constants.
    slopes : SlopeTable
        From ``norm.tabulate_slopes``, up to the first step size.
    schedule : step schedule
        The step sizes.
    """

    @np.errstate(all="ignore")  # ln 0 stands for an absent term
    def __init__(
        self, norm: WeightedNormConstants, slopes: SlopeTable, schedule: StepSchedule
    ) -> None:
        self.norm = norm
        self.slopes = slopes
        self.schedule = schedule
        self._times = round_to_integer_times(BLOCK_TIMES, schedule.offset)
        blocks = self._bound_blocks(self._times[:-1], self._times[1:])
        # Both hold ln of a mean square at the start of each block.
        self._log_bias = np.cumsum(np.concatenate([[2 * np.log(norm.e_0)], blocks.log_factor]))
        log_noise = [-np.inf]
        for log_factor, log_added in zip(blocks.log_factor, blocks.log_noise, strict=True):
            log_noise.append(np.logaddexp(log_noise[-1] + log_factor, log_added))
        self._log_noise = np.array(log_noise)

    @np.errstate(all="ignore")
    def __call__(self, time: FloatArray) -> FloatArray:
        """Return ln of the bound at each time."""
        index, last_block = self._locate_block(time)
        log_bias = self._log_bias[index] + last_block.log_factor
        log_noise = self._log_noise[index] + last_block.log_factor
        log_noise = np.logaddexp(log_noise, last_block.log_noise)
        return np.logaddexp(log_bias / 2, log_noise / 2)  # Minkowski's inequality

    @np.errstate(all="ignore")
    def bound_bias(self, time: FloatArray) -> FloatArray:
        """Return ln of the bound without the noise at theta*. It bounds the mean error too.

        Parameters
        ----------
        time : array
            Logarithmic times. The result has the same shape.
        """
        index, last_block = self._locate_block(time)
        return (self._log_bias[index] + last_block.log_factor) / 2

    def bound_slope(self, time: FloatArray) -> FloatArray:
        """Bound the slope s(alpha_n) for every step from each time on.

        Parameters
        ----------
        time : array
            Logarithmic times. The result has the same shape.
        """
        return self.slopes.bound_slope(np.exp(compute_log_step(self.schedule, time)))

    def _locate_block(self, time: FloatArray) -> tuple[IntArray, _BlockEffect]:
        """Return the block that contains each time, and the effect of its steps until then."""
        index = np.searchsorted(self._times, time, side="right") - 1
        return index, self._bound_blocks(self._times[index], time)

    def _bound_blocks(self, start: FloatArray, end: FloatArray) -> _BlockEffect:
        """Bound the effect of the steps from each `start` to its `end`."""
        log_step = compute_log_step(self.schedule, start)
        slope = self.bound_slope(start)
        log_step_count = np.log(self.schedule.offset) + end + np.log(-np.expm1(start - end))
        log_expansion = np.exp(log_step_count) * np.log1p(np.exp(log_step) * slope)
        log_contraction = slope * np.exp(compute_log_step_integral(self.schedule, start, end))
        log_factor = np.where(slope >= 0, log_expansion, log_contraction)
        # Noise accumulates over the block, or over 1 / |s| if the contraction is faster than that.
        log_duration = np.minimum(log_step + log_step_count, -np.log(np.maximum(-slope, 0)))
        log_noise = np.log(self.norm.tau) + log_step + log_duration + np.maximum(log_factor, 0)
        return _BlockEffect(log_factor, log_noise)
