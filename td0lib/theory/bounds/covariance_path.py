"""Upper bounds, in the Loewner order, on the covariance of the error at chosen iterations.

Over a block of steps an implicit Euler step proposes the next bound, and a correction absorbs its
defect. Eigenvalues then verify that the result stays above the exact recursion at every step. The
notation and the proof are in notebooks/moment_enclosures.py.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from td0lib.array_types import FloatArray, IntArray
from td0lib.theory.bounds.mean_path import MeanPath, bound_mean_td_errors
from td0lib.theory.bounds.update_model import UpdateModel

# The weights of the noise are proposed this much above the need, which the block itself can raise.
WEIGHT_HEADROOM = 1.05
MAX_PROPOSALS = 8  # more are needed only when the steps are nearly too large to be stable
# A proposal exceeds the rounding allowance of its verification by this factor.
RIDGE_FACTOR = 32


@dataclass(frozen=True, kw_only=True)
class CovariancePath:
    """Bounds on the covariance of e_n. An entry is infinite where no bound is known.

    Attributes
    ----------
    indices : (count,) int array
        Increasing indices of nodes of the mean path, from the first to the last.
    bounds : (count, d, d) array
        A bound at each of those nodes.
    peaks : (count - 1, d, d) array
        A bound at every iteration from each of those nodes to the next.
    """

    indices: IntArray
    bounds: FloatArray
    peaks: FloatArray


@dataclass(frozen=True, kw_only=True)
class _Block:
    """Consecutive steps: the largest, bounds on their sum, and the weights of the mean's noise."""

    alpha: float
    min_sum: float
    max_sum: float
    forcing: FloatArray


@np.errstate(over="ignore", invalid="ignore")  # a bound that is not finite is discarded
def bound_covariances(
    model: UpdateModel,
    path: MeanPath,
    indices: IntArray,
    *,
    floor: float,
    bound_rms: Callable[[IntArray], FloatArray],
) -> CovariancePath:
    """Bound the covariance of the error at some nodes of the mean path.

    Parameters
    ----------
    model : UpdateModel
        The problem.
    path : MeanPath
        The enclosure of the mean.
    indices : (count,) int array
        Increasing indices of nodes, from 0.
    floor : float
        A negligible positive variance, which keeps every bound positive definite.
    bound_rms : callable
        Any bound on the root-mean-square error at given counts. It is used where it is better.
    """
    blocks = path.blocks
    counts = blocks.counts
    fallbacks = bound_rms(counts[indices[1:]]) ** 2 + floor
    V = floor * model.identity
    bounds = [V]
    peaks = []
    for (start, end), fallback in zip(pairwise(indices), fallbacks, strict=True):
        td_errors = bound_mean_td_errors(model, path, start, end, model.problem.td_error)
        block = _Block(
            alpha=blocks.first[start],
            min_sum=blocks.min_sum[start:end].sum(),
            max_sum=blocks.max_sum[start:end].sum(),
            forcing=model.sums.sum_by_state((td_errors + model.rounding.td_error) ** 2),
        )
        advance = _advance_step if counts[end] - counts[start] == 1 else _advance_block
        V_next = np.full_like(V, np.inf)
        with suppress(np.linalg.LinAlgError):
            if np.isfinite(V).all() and np.isfinite(block.forcing).all():
                V_next = advance(model, V, block)
        peaks.append(V + V_next)
        V = V_next + floor * model.identity
        if not V.trace() <= len(V) * fallback:
            V = fallback * model.identity
        bounds.append(V)
    return CovariancePath(indices=indices, bounds=np.array(bounds), peaks=np.array(peaks))


def _bound_feedback(model: UpdateModel, V: FloatArray) -> FloatArray:
    """Return, per state, the weight of the noise that an error of covariance `V` causes."""
    root = model.compute_square_root(V)
    psi_sizes = model.sums.bound_psi_norms(root) + np.linalg.norm(root) * model.psi_tolerances
    return model.sums.sum_by_state(psi_sizes**2)


def _advance_step(model: UpdateModel, V: FloatArray, block: _Block) -> FloatArray:
    """Return the bound after a single step."""
    alpha = block.alpha
    W = model.bound_noise_matrix(block.forcing + _bound_feedback(model, V))
    error = alpha * model.bound_lyapunov_error(V, 1 / alpha)
    return V - alpha * model.apply_lyapunov(V) + alpha**2 * W + error * model.identity


def _advance_block(model: UpdateModel, V: FloatArray, block: _Block) -> FloatArray:
    """Return the bound after several steps, or raise LinAlgError if no proposal is verified."""
    weights = WEIGHT_HEADROOM * (block.forcing + _bound_feedback(model, V))
    for _ in range(MAX_PROPOSALS):
        noise = block.alpha * model.bound_noise_matrix(weights)
        Z, D = propose_block(model, V, noise, block.max_sum)
        feedback = np.maximum(
            _bound_feedback(model, V + math.e * D), _bound_feedback(model, Z + math.e * D)
        )
        required_weights = block.forcing + feedback
        if np.all(required_weights <= weights):
            if not verify_block(model, (V, Z, D), noise, block.max_sum):
                break
            shortfall = 1 - block.min_sum / block.max_sum + model.tolerance
            return Z + math.e * D + shortfall * V
        weights = np.maximum(weights, WEIGHT_HEADROOM * required_weights)
    raise np.linalg.LinAlgError("No bound on the covariance was verified.")


def propose_block(
    model: UpdateModel, V: FloatArray, noise: FloatArray, duration: float
) -> tuple[FloatArray, FloatArray]:
    """Return the implicit Euler step Z from `V`, and the correction D for its defect.

    Parameters
    ----------
    model : UpdateModel
        The problem.
    V : (d, d) array
        The bound at the start of the block.
    noise : (d, d) array
        alpha W, the covariance that is added per unit of the sum of the steps.
    duration : float
        At least the sum of the steps.
    """
    rate = 1 / duration
    Z = model.solve_lyapunov(rate * V + noise, rate)
    Z += 2 * model.tolerance * Z.trace() * model.identity
    defects, directions = np.linalg.eigh(model.apply_lyapunov(Z - V))
    excess = (directions * np.maximum(defects, 0)) @ directions.T
    ridge = RIDGE_FACTOR * (
        model.bound_lyapunov_error(V + Z, rate) + model.tolerance * noise.trace()
    )
    D = model.solve_lyapunov(excess + ridge * model.identity, rate)
    return Z, D


def verify_block(
    model: UpdateModel,
    matrices: tuple[FloatArray, FloatArray, FloatArray],
    noise: FloatArray,
    duration: float,
) -> bool:
    """Return whether (1 - theta) V + theta Z + exp(theta) D stays above the recursion.

    Parameters
    ----------
    model : UpdateModel
        The problem.
    matrices : tuple of three (d, d) arrays
        V, Z and D.
    noise, duration
        As in `propose_block`.
    """
    V, Z, D = matrices
    rate = 1 / duration
    correction = rate * D + model.apply_lyapunov(D)
    slack = rate * (Z - V) + correction - noise
    error = model.bound_lyapunov_error(V + Z + D, rate) + model.tolerance * noise.trace()
    return (
        model.is_semidefinite(Z, 0)
        and model.is_semidefinite(correction, model.bound_lyapunov_error(D, rate))
        and model.is_semidefinite(slack + model.apply_lyapunov(V), error)
        and model.is_semidefinite(slack + model.apply_lyapunov(Z), error)
    )
