"""The part of the simulation kernel that tests the error against epsilon at every step."""

import numba
from numpy import uint64

from td0lib.array_types import FloatArray
from td0lib.truth.kernel_state import BatchState, Chunk, Step

# The sparse layout tracks the squared error by its changes. Their rounding errors would dominate
# once it has fallen to this fraction of its peak, so it is then recomputed.
MIN_TRACKED_FRACTION = 1e-6

# The bounds on the value error are widened by this fraction of their terms, which is far more than
# the rounding error that they accumulate between two anchors.
VALUE_BOUND_MARGIN = 1e-8

_inline = numba.njit(inline="always")


@_inline
def _refresh_squared_errors(
    state: BatchState, group: range, step: Step, target: FloatArray, is_averaged: bool
) -> None:
    """Recompute the tracked squared errors of the sparse layout, where they may be inaccurate."""
    d = uint64(state.theta.shape[1])
    # Once in d steps costs O(1) per step. The average moves in every coordinate at every step.
    is_due = is_averaged or uint64(step.k) % d == 0
    for run in group:
        peak = max(state.peak_squared_error[run], state.squared_error[run])
        # The negated comparison is also true for NaN, which follows an overflow.
        if is_due or not state.squared_error[run] >= MIN_TRACKED_FRACTION * peak:
            total = 0.0
            for j in range(d):
                iterate = state.theta[run, j]
                if is_averaged:
                    iterate = iterate - state.average_offset[run, j] / (step.average_count + 1)
                total += (iterate - target[j]) ** 2
            state.squared_error[run] = total
            peak = total
        state.peak_squared_error[run] = peak


@_inline
def _compute_error(state: BatchState, step: Step, chunk: Chunk, run: int, j: int) -> float:
    """Return coordinate `j` of the error of the run's iterate, or of its average."""
    offset = state.average_offset[run, j] / (step.average_count + 1)
    return float(state.theta[run, j] - offset - chunk.target[j])


@_inline
def _refresh_value_changes(state: BatchState, group: range, step: Step, chunk: Chunk) -> None:
    """Recompute the changes since the anchor in the sparse layout, as an average is not sparse."""
    for run in group:
        linear_change = 0.0
        quadratic_change = 0.0
        for j in range(uint64(state.theta.shape[1])):
            change = _compute_error(state, step, chunk, run, j) - state.anchor[run, j]
            linear_change += state.anchor_gradient[run, j] * change
            quadratic_change += chunk.value_factor.curvature[j] * change**2
        state.linear_change[run] = linear_change
        state.quadratic_change[run] = quadratic_change


@_inline
def _move_anchor(state: BatchState, step: Step, chunk: Chunk, run: int) -> None:
    """Compute the squared value error of the run and its gradient, at the current error."""
    factor = chunk.value_factor
    for j in range(uint64(state.theta.shape[1])):
        state.anchor[run, j] = _compute_error(state, step, chunk, run, j)
        state.anchor_gradient[run, j] = 0
    total = 0.0
    for row in range(len(factor.row_starts) - 1):
        entries = range(factor.row_starts[row], factor.row_starts[row + 1])
        value = 0.0
        for entry in entries:
            value += factor.values[entry] * state.anchor[run, factor.columns[entry]]
        for entry in entries:
            state.anchor_gradient[run, factor.columns[entry]] += 2 * value * factor.values[entry]
        total += value**2
    state.anchor_squared_error[run] = total
    state.linear_change[run] = 0
    state.quadratic_change[run] = 0


@_inline
def _bound_value_errors(state: BatchState, group: range, step: Step, chunk: Chunk) -> None:
    """Set each `squared_error` to a number on the same side of epsilon^2 as the true one.

    The squared value error is convex, so its tangent at the anchor is a lower bound. The upper
    bound differs by the square of the distance from the anchor, so epsilon^2 is rarely in the gap.
    """
    threshold = chunk.epsilon**2
    for run in group:
        anchor_error = state.anchor_squared_error[run]
        tangent = anchor_error + state.linear_change[run]
        gap = state.quadratic_change[run]
        margin = VALUE_BOUND_MARGIN * (anchor_error + gap)
        # Both comparisons are false for NaN.
        if not (tangent - margin > threshold or tangent + gap + margin < threshold):
            _move_anchor(state, step, chunk, run)
            tangent = state.anchor_squared_error[run]
        state.squared_error[run] = tangent


@_inline
def track_exits(  # noqa: PLR0917 - Numba cannot inline keyword-only parameters
    state: BatchState,
    group: range,
    step: Step,
    chunk: Chunk,
    is_sparse: bool,
    is_averaged: bool,
    tracks_value: bool,
) -> None:
    """Make the new iterate the last exit of each run whose error exceeds epsilon.

    Parameters
    ----------
    state : BatchState
        The runs after the update.
    group : range
        The runs to test.
    step : Step
        The update that was just made.
    chunk : Chunk
        It holds epsilon, the target and the value factor.
    is_sparse, is_averaged, tracks_value : bool
        Compile-time constants: the layout, the averaging, and whether the metric is "value".
    """
    if tracks_value:
        if is_sparse and is_averaged:
            _refresh_value_changes(state, group, step, chunk)
        _bound_value_errors(state, group, step, chunk)
    elif is_sparse:
        _refresh_squared_errors(state, group, step, chunk.target, is_averaged)
    for run in group:
        # Unlike a conditional store, the maximum is vectorized.
        exit_step = step.k + 1 if state.squared_error[run] > chunk.epsilon**2 else -1
        state.last_exit[run] = max(state.last_exit[run], exit_step)
