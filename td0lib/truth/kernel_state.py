"""The arguments of the simulation kernel. They are named tuples because Numba accepts those."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from td0lib.array_types import FloatArray, IntArray


class BatchState(NamedTuple):
    """The state of a batch of runs, which the kernel updates in place.

    Attributes
    ----------
    key : ndarray of shape (runs,)
        The seed of each run's random stream.
    distribution : ndarray of shape (runs,)
        The distribution of the next outcome, as numbered in `SamplingTables`.
    theta : ndarray of shape (runs, columns)
        The iterates, padded to the width of the features in the dense layouts.
    average_offset : ndarray of shape (runs, columns)
        The mean of N iterates is ``theta - average_offset / N``. Unlike their sum, this changes
        only where `theta` does, so sparse updates stay sparse.
    squared_error : ndarray of shape (runs,)
    peak_squared_error : ndarray of shape (runs,)
        The largest squared error since it was last recomputed, in the sparse layout.
    anchor, anchor_gradient : ndarray of shape (runs, columns)
        The last error a at which the squared value error a'Ga was computed, and 2 G a.
    anchor_squared_error : ndarray of shape (runs,)
        That a'Ga, or NaN before the first step.
    linear_change, quadratic_change : ndarray of shape (runs,)
        For the error a + x, these are 2 a'Gx and an upper bound on x'Gx.
    last_exit : ndarray of shape (runs,)
        The last step with an error above epsilon, or -1.
    scaled_td_errors : ndarray of shape (runs,)
        Alpha times the TD errors of the current step.
    """

    key: NDArray[np.uint64]
    distribution: NDArray[np.uint64]
    theta: FloatArray
    average_offset: FloatArray
    squared_error: FloatArray
    peak_squared_error: FloatArray
    anchor: FloatArray
    anchor_gradient: FloatArray
    anchor_squared_error: FloatArray
    linear_change: FloatArray
    quadratic_change: FloatArray
    last_exit: IntArray
    scaled_td_errors: FloatArray


class SampleBuffer(NamedTuple):
    """The samples of a group of runs for its next steps, by step and then by run.

    Attributes
    ----------
    keys : ndarray of shape (samples,)
        The key of each sample's run, advanced by the number of earlier steps in the buffer.
    words, slots : ndarray of shape (samples,)
        The random word of each sample, and the slot of `SamplingTables` that it selects.
    """

    keys: NDArray[np.uint64]
    words: NDArray[np.uint64]
    slots: NDArray[np.uint64]


class ValueFactor(NamedTuple):
    """A matrix F in compressed sparse rows. The squared value error is e'Ge, with G = F'F.

    `curvature` is the diagonal of a matrix that is at least G in the semidefinite order.
    """

    row_starts: NDArray[np.uint64]
    columns: NDArray[np.uint32]
    values: FloatArray
    curvature: FloatArray


class Chunk(NamedTuple):
    """The steps that one call of the kernel takes, and what it measures.

    Attributes
    ----------
    start : int
        The number of updates already made.
    step_sizes : ndarray of shape (steps,)
    average_from : int
        The first iterate of the average.
    target : ndarray of shape (columns,)
        The point from which errors are measured.
    value_factor : ValueFactor
    epsilon : float
    stops : ndarray of shape (count + 1,)
        The increasing steps at which to record the iterates, followed by -1.
    recorded_iterates : ndarray of shape (count, runs, d)
        Where to record them.
    """

    start: int
    step_sizes: FloatArray
    average_from: int
    target: FloatArray
    value_factor: ValueFactor
    epsilon: float
    stops: IntArray
    recorded_iterates: FloatArray


class Step(NamedTuple):
    """One update: its index k, its size alpha_k, and the iterates in the average before it."""

    k: int
    alpha: float
    average_count: int
