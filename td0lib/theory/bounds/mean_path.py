"""An enclosure of the mean error mu_n = (I - alpha_{n-1} A) ... (I - alpha_0 A) e_0, for every n.

The steps are taken in blocks. One matrix power stands for a block, and its error is bounded, not
estimated. The notation and the proof are in notebooks/moment_enclosures.py.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np

from td0lib.array_types import FloatArray, IntArray
from td0lib.model.step_schedule import StepSchedule
from td0lib.theory.bounds.outcome_sums import BLOCK_SIZE
from td0lib.theory.bounds.update_model import UpdateModel
from td0lib.theory.formula import Formula, make_symbol

ell = make_symbol("ell", r"\ell")  # the number of steps in the block
first = make_symbol("first", r"\alpha_{\mathrm{hi}}")  # its first step size
last = make_symbol("last", r"\alpha_{\mathrm{lo}}")  # its last step size
middle = make_symbol("middle", r"\alpha_{\mathrm{mid}}")  # the step size at its midpoint
max_sum = make_symbol("max_sum", r"t_{\mathrm{hi}}")
slope = make_symbol("slope", r"\lVert Ax\rVert", nonnegative=True)
curvature = make_symbol("curvature", r"\lVert A^2x\rVert", nonnegative=True)

SOURCE = "moment-enclosures"
max_step_sum = Formula(r"t_{\mathrm{hi}}", ell * (first + last) / 2, SOURCE)
min_step_sum = Formula(r"t_{\mathrm{lo}}", ell * middle, SOURCE)
power_error = Formula(
    r"E_{\mathrm{power}}",
    ell / 2 * ((first + last - 2 * middle) * slope + (first * last - middle**2) * curvature),
    SOURCE,
)
chord_error = Formula(r"E_{\mathrm{chord}}", max_sum**2 * curvature / 4, SOURCE)


@dataclass(frozen=True, kw_only=True)
class Blocks:
    """The steps from each of `counts` to the next. The other arrays have one entry per block.

    Attributes
    ----------
    counts : (blocks + 1,) int array
        Increasing iteration counts, from 0.
    ell : array
        The number of steps.
    first, middle, last : array
        The step size at the start, at the midpoint and at the end.
    min_sum, max_sum : array
        Bounds on the sum of the step sizes.
    """

    counts: IntArray
    ell: FloatArray
    first: FloatArray
    middle: FloatArray
    last: FloatArray
    min_sum: FloatArray
    max_sum: FloatArray


def build_blocks(schedule: StepSchedule, counts: IntArray) -> Blocks:
    """Describe the steps between consecutive counts.

    Parameters
    ----------
    schedule : StepSchedule
        The step sizes.
    counts : (blocks + 1,) int array
        Increasing iteration counts, from 0 to at most 2^52.
    """
    steps = SimpleNamespace(
        ell=np.diff(counts).astype(float),
        first=schedule(counts[:-1]),
        middle=schedule((counts[:-1] + counts[1:] - 1) / 2),
        last=schedule(counts[1:] - 1),
    )
    return Blocks(
        counts=counts,
        min_sum=min_step_sum.evaluate_float64(steps),
        max_sum=max_step_sum.evaluate_float64(steps),
        **vars(steps),
    )


@dataclass(frozen=True, kw_only=True)
class MeanPath:
    """A polygon that the mean error stays close to, in the Euclidean norm.

    Attributes
    ----------
    blocks : Blocks
        Node j is at iteration ``blocks.counts[j]``.
    nodes : (blocks + 1, d) array
        The vertices.
    errors : (blocks + 1,) array
        A bound on the distance of the mean from each node, at its iteration.
    radii : (blocks + 1,) array
        From node j until node j + 1, the mean is within ``radii[j]`` of the segment between them.
        From the last node on, it is within ``radii[-1]`` of the origin.
    """

    blocks: Blocks
    nodes: FloatArray
    errors: FloatArray
    radii: FloatArray

    @np.errstate(over="ignore", invalid="ignore")  # a bound that is not finite proves nothing
    def bound_norms(self, transform: FloatArray) -> FloatArray:
        """Bound the norm of mu_n'T over all n from each node on.

        Parameters
        ----------
        transform : (d, k) array
            The transform T.

        Returns
        -------
        (blocks + 1,) array
        """
        node_norms = np.linalg.norm(self.nodes @ transform, axis=1)
        segment_norms = np.append(np.maximum(node_norms[:-1], node_norms[1:]), 0)
        bounds = segment_norms + np.linalg.norm(transform, 2) * self.radii
        return np.maximum.accumulate(bounds[::-1])[::-1]

    def split_nodes(self, start: int, end: int, row_size: int) -> Iterator[FloatArray]:
        """Yield the nodes from `start` to `end` inclusive, in groups that bound the memory.

        Parameters
        ----------
        start, end : int
            Indices of nodes.
        row_size : int
            The number of floats that the caller computes from each node.
        """
        nodes = self.nodes[start : end + 1]
        # Once a node is zero, so are all later ones.
        nodes = nodes[: np.count_nonzero(nodes.any(axis=1)) + 1]
        group_size = max(BLOCK_SIZE // row_size, 1)
        for index in range(0, len(nodes), group_size):
            yield nodes[index : index + group_size]


@np.errstate(over="ignore", invalid="ignore")  # an expanding block has an infinite error
def enclose_mean(
    model: UpdateModel, blocks: Blocks, bound_norm: Callable[[IntArray], FloatArray]
) -> MeanPath:
    """Enclose the mean error at every iteration.

    Parameters
    ----------
    model : UpdateModel
        The problem.
    blocks : Blocks
        The steps.
    bound_norm : callable
        Any bound on |mu_n| at given counts. Where it is below the error of a node, the origin
        replaces that node.
    """
    factors = _bound_contractions(model, blocks)
    # Per unit of |Ax|, of |A^2 x| and of |x|.
    slope_errors = power_error.evaluate_float64(blocks, slope=1, curvature=0)
    curvature_errors = power_error.evaluate_float64(blocks, slope=0, curvature=1)
    chord_errors = np.where(blocks.ell > 1, chord_error.evaluate_float64(blocks, curvature=1), 0)
    rounding_errors = blocks.ell * model.tolerance + 2 * blocks.max_sum * model.A_tolerance
    norm_bounds = bound_norm(blocks.counts[1:])

    node = model.problem.theta0 - model.problem.theta_star
    error = float(
        np.linalg.norm(model.rounding.theta_star) + model.tolerance * np.hypot.reduce(node)
    )
    nodes = [node]
    errors = [error]
    radii = []
    for index, factor in enumerate(factors):
        size = np.hypot.reduce(node)
        velocity = model.A @ node
        slope_size = np.hypot.reduce(velocity) + model.A_tolerance * size
        curvature_size = np.hypot.reduce(model.A @ velocity)
        curvature_size += 2 * model.norm_A * model.A_tolerance * size
        block_error = abs(slope_errors[index]) * slope_size + rounding_errors[index] * size
        block_error += abs(curvature_errors[index]) * curvature_size
        chord_distance = min(chord_errors[index] * curvature_size, 2 * size)
        radius = error + block_error + chord_distance if factor < np.inf else np.inf

        norm_bound = np.fmin(factor * (size + error), norm_bounds[index])
        error = factor * error + block_error
        if size > 0:
            step_matrix = model.identity - blocks.middle[index] * model.A
            node = np.linalg.matrix_power(step_matrix, int(blocks.ell[index])) @ node
        if not error < norm_bound:
            radius += np.hypot.reduce(node)
            node = np.zeros_like(node)
            error = norm_bound
        nodes.append(node)
        errors.append(error)
        radii.append(radius)

    radii.append(np.hypot.reduce(node) + error if factors[-1] <= 1 else np.inf)
    return MeanPath(
        blocks=blocks,
        nodes=np.array(nodes),
        errors=np.array(errors),
        radii=np.nan_to_num(radii, nan=np.inf, posinf=np.inf),
    )


def _bound_contractions(model: UpdateModel, blocks: Blocks) -> FloatArray:
    """Bound the norm of each block's product. It is infinite for several steps that may expand."""
    square = model.A.T @ model.A
    drift = model.A + model.A.T
    # |I - alpha A|^2 = 1 + alpha s, where s increases with alpha.
    slopes = np.array([np.linalg.eigvalsh(alpha * square - drift)[-1] for alpha in blocks.first])
    slopes += 4 * model.A_tolerance * (1 + blocks.first * model.norm_A)
    factors = np.where(slopes <= 0, np.exp(slopes * blocks.min_sum / 2), np.inf)
    return np.where(blocks.ell == 1, np.sqrt(1 + blocks.first * slopes), factors)


def bound_mean_td_errors(
    model: UpdateModel, path: MeanPath, start: int, end: int, td_errors: FloatArray | float
) -> FloatArray:
    """Bound |td_errors - psi' mu_n| per outcome, over the iterations between two nodes.

    Parameters
    ----------
    model : UpdateModel
        The problem.
    path : MeanPath
        The enclosure of the mean.
    start, end : int
        Indices of nodes. ``end = len(path.nodes)`` covers every iteration from `start` on.
    td_errors : (outcomes,) array or float
        The TD errors at theta*, or 0 for psi' mu_n alone.

    Returns
    -------
    (outcomes,) array
    """
    sums = model.sums
    outcome_count = len(sums.source)
    bounds = abs(td_errors) * np.full(outcome_count, float(end == len(path.nodes)))
    for nodes in path.split_nodes(start, end, outcome_count):
        values = np.asarray(sums.features @ nodes.T).T
        differences = values[:, sums.source] - model.problem.gamma * values[:, sums.target]
        bounds = np.maximum(bounds, abs(td_errors - differences).max(axis=0))
    max_size = np.linalg.norm(path.nodes[start : end + 1], axis=1).max()
    rounding_errors = max_size * model.psi_tolerances
    return bounds + path.radii[start:end].max() * model.psi_norms + rounding_errors
