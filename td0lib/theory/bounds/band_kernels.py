"""The compiled loops of the band recursion. The notation is that of `frames`."""

import numpy as np

from td0lib.array_types import FloatArray, IntArray
from td0lib.model.jit import jit

MIN_ENERGY = 1e-300  # keeps the weights of the majorant positive
# Per band: the relative amount by which the majorant is rounded up.
MAJORANT_ROUNDING = 4 * float(np.finfo(float).eps)


@jit
def iterate_mean(A: FloatArray, alpha: FloatArray, initial_error: FloatArray) -> FloatArray:
    """Return E z_k for k from 0 to len(alpha), where z = (1, e).

    Parameters
    ----------
    A : (d, d) array
        The mean of phi psi'.
    alpha : (steps,) array
        The step sizes.
    initial_error : (d,) array
        E e_0.

    Returns
    -------
    (steps + 1, d + 1) array
    """
    mean = np.ones((len(alpha) + 1, len(A) + 1))
    error = initial_error.copy()
    for k in range(len(alpha) + 1):
        drift = A @ error
        for i in range(len(A)):
            mean[k, i + 1] = error[i]
            if k < len(alpha):
                error[i] -= alpha[k] * drift[i]
    return mean


@jit
def accumulate_energies(
    slopes: FloatArray, lower_index: IntArray, weights: FloatArray, energies: FloatArray
) -> None:
    """Add c_j(alpha_k)<energies[k]> to ``energies[k + 1, j]``, for each step k in turn.

    The tables c are those of `Frame.compute_growth_tables`. They are never stored.

    Parameters
    ----------
    slopes : (nodes, bands, bands, bands) array
        `Frame.slopes`.
    lower_index : (steps,) array
        The index of the node below each step size.
    weights : (steps, 2) array
        The weights of that node and of the next.
    energies : (steps + 1, bands) array
        On entry, the initial energies and then the variance that each step adds.
    """
    band_count = energies.shape[1]
    roots = np.empty(band_count)
    for k in range(len(weights)):
        lower = slopes[lower_index[k]]
        upper = slopes[lower_index[k] + 1]
        lower_weight = weights[k, 0]
        upper_weight = weights[k, 1]
        for i in range(band_count):
            roots[i] = np.sqrt(energies[k, i])
        for j in range(band_count):
            total = 0.0
            for i in range(band_count):
                off_diagonal = 0.0
                for l in range(i):
                    entry = lower_weight * lower[j, i, l] + upper_weight * upper[j, i, l]
                    off_diagonal += entry * roots[l]
                diagonal = lower_weight * lower[j, i, i] + upper_weight * upper[j, i, i]
                if i == j:
                    diagonal += 1
                total += roots[i] * (2 * off_diagonal + max(diagonal, 0.0) * roots[i])
            energies[k + 1, j] += total


@jit
def compute_linear_majorant(tables: FloatArray, energies: FloatArray) -> FloatArray:
    """Return M with sum of tables[j, i, l] sqrt(x_i x_l) <= (M x)_j for every x >= 0.

    Parameters
    ----------
    tables : (bands, bands, bands) array
        Non-negative, and symmetric in its last two axes.
    energies : (bands,) array
        The x at which equality holds, up to rounding.

    Returns
    -------
    (bands, bands) array
    """
    band_count = len(energies)
    weights = np.empty(band_count)
    for i in range(band_count):
        weights[i] = np.sqrt(max(energies[i], MIN_ENERGY))
    majorant = np.empty((band_count, band_count))
    for j in range(band_count):
        for i in range(band_count):
            total = 0.0
            for l in range(band_count):
                total += tables[j, i, l] * weights[l]
            majorant[j, i] = total / weights[i]
            # A power such as 1e10 magnifies rounding. Row 0, for the constant 1, is exact.
            if j > 0:
                majorant[j, i] *= 1 + MAJORANT_ROUNDING * band_count
    return majorant


@jit
def advance_energies(tables: FloatArray, lengths: IntArray, energies: FloatArray) -> FloatArray:
    """Bound the energies at the end of each of a sequence of blocks of steps.

    Parameters
    ----------
    tables : (blocks, bands, bands, bands) array
        Growth tables that hold for every step of each block.
    lengths : (blocks,) array
        The number of steps in each block.
    energies : (bands,) array
        Bounds on the energies at the start of the first block.

    Returns
    -------
    (blocks, bands) array
    """
    end_energies = np.empty((len(lengths), len(energies)))
    for block in range(len(lengths)):
        power = compute_linear_majorant(tables[block], energies)
        exponent = lengths[block]
        while exponent > 0:
            if exponent % 2 == 1:
                energies = power @ energies
            power = power @ power
            exponent //= 2
        for j in range(len(energies)):
            end_energies[block, j] = energies[j]
    return end_energies
