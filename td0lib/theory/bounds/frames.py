"""The bases in which the band recursion follows the variance, and their tables of constants.

With z = (1, e), an update is z' = (I - alpha f g') z, where f = (0, phi) and g = (-TD error, psi).
A frame is a basis whose columns are partitioned into bands, and the energy of band j is E|z_j|^2.
Band 0 is the constant 1. The notation is that of notebooks/mse_bound.py.
"""

from dataclasses import dataclass
from functools import partial
from itertools import combinations, pairwise

import numpy as np
from scipy.linalg import block_diag, solve_triangular

from td0lib.array_types import FloatArray, InexactArray, IntArray
from td0lib.model.metric import Metric
from td0lib.theory.bounds.outcome_sums import OutcomeSums
from td0lib.theory.formula import Formula, make_symbol

MAX_BANDS = 12  # a step costs the cube of the number of bands
# A basis of eigenvectors that is worse conditioned gains nothing and amplifies rounding.
MAX_CONDITION = 1e3
# The tabulated step sizes, as fractions of the first. Most steps are small, so most nodes are.
NODE_FRACTIONS = np.array([0, 1 / 16, 1 / 4, 1 / 2, 1])
# A norm is fitted to each of these fractions of the first step that can expand the error, which
# takes alpha |phi|^2 > 1. The threshold leaves room for rounding in normalised features.
FITTED_FRACTIONS = np.geomspace(1 / 16, 1, 9)
MIN_EXPANDING_STEP = 1.01
POWER_ITERATIONS = 32  # for each fitted norm; each is a pass over the outcomes
MAX_FITTED_FEATURES = 50
MAX_FITTED_PASS_SIZE = 10**8  # states times squared features; past this, fitting takes many seconds

step = make_symbol("step", r"\alpha")
node = make_symbol("node", r"\beta", nonnegative=True)
far_node = make_symbol("far_node", r"\beta'", nonnegative=True)

node_weight = Formula(
    r"\omega(\beta,\beta')", step * (far_node - step) / (far_node - node), "sharp bound"
)


@dataclass(frozen=True, kw_only=True)
class Frame:
    """The constants of a problem in one basis.

    Attributes
    ----------
    rows : list of (band size, d + 1) arrays
        W_j for each band: z_j = rows[j] @ z.
    nodes : (nodes,) array
        The tabulated step sizes, increasing from 0.
    slopes : (nodes, bands, bands, bands) array
        ``slopes[k, j]`` is the table of K_j + nodes[k] S_j.
    spread : list of (d + 1, d + 1) arrays
        Q_j for each band: z' Q_j z is the variance of band j of the update direction at z.
    gram : (bands, bands) array
        The table of the squared error, in the metric of the frame.
    """

    rows: list[InexactArray]
    nodes: FloatArray
    slopes: FloatArray
    spread: list[FloatArray]
    gram: FloatArray

    def compute_node_weights(self, alpha: FloatArray) -> tuple[IntArray, FloatArray]:
        """Return the index of the node below each step size, and the weights of it and the next.

        Parameters
        ----------
        alpha : (steps,) array
            The step sizes, within the range of `nodes`.

        Returns
        -------
        (steps,) array, and (steps, 2) array
        """
        lower_index = self.nodes[1:-1].searchsorted(alpha)
        nodes = self.nodes[lower_index[:, None] + np.arange(2)]
        weights = node_weight.evaluate_float64(
            step=alpha[:, None], node=nodes, far_node=nodes[:, ::-1]
        )
        return lower_index, weights

    def compute_growth_tables(self, alpha: FloatArray) -> FloatArray:
        """Return the tables c >= 0 that bound the growth of the energies in each step.

        Step k takes energies of at most y to at most the sum of c[k, j, i, l] sqrt(y_i y_l).

        Parameters
        ----------
        alpha : (steps,) array
            The step sizes, within the range of `nodes`.

        Returns
        -------
        (steps, bands, bands, bands) array
        """
        lower_index, weights = self.compute_node_weights(alpha)
        node_indices = lower_index[:, None] + np.arange(2)
        tables = np.einsum("kn,knjil->kjil", weights, self.slopes[node_indices])
        own_energy = np.einsum("kjjj->kj", tables)  # a writable view
        own_energy += 1
        return np.maximum(tables, 0)

    def compute_energies(self, z: FloatArray) -> FloatArray:
        """Return |z_j|^2 for each band of the vector `z`.

        Parameters
        ----------
        z : (d + 1,) array
            The vector (1, e), for an error e.

        Returns
        -------
        (bands,) array
        """
        return np.array([np.linalg.norm(W_j @ z) ** 2 for W_j in self.rows])

    def compute_mean_energies(self, Z: FloatArray) -> FloatArray:
        """Return E|z_j|^2 for each band of a random vector z.

        Parameters
        ----------
        Z : (d + 1, d + 1) array
            E z z'.

        Returns
        -------
        (bands,) array
        """
        return np.array([np.vdot(W_j, W_j @ Z).real for W_j in self.rows])

    def bound_squared_norm(self, energies: FloatArray) -> FloatArray:
        """Bound the mean-square error above.

        Parameters
        ----------
        energies : (..., bands) array
            Upper bounds on the energies.

        Returns
        -------
        (...) array
        """
        roots = np.sqrt(energies)
        return np.vecdot(roots @ self.gram, roots)


def build_frames(
    sums: OutcomeSums, max_step: float, metric: Metric = "parameter"
) -> dict[str, Frame]:
    """Build the frames that the bound tries. Any basis is valid; these make the bound small.

    Parameters
    ----------
    sums : OutcomeSums
        Of a problem whose features have full rank.
    max_step : float
        The largest step size.
    metric : {"parameter", "value"}
        The norm of the error.

    Returns
    -------
    dict of str to Frame
        The keys name the frames for display.
    """
    problem = sums.problem
    d = problem.d
    G = sums.bound_metric_matrix(metric)
    metric_root = np.linalg.cholesky(G).T
    build_frame = partial(_build_frame, sums, metric_root)
    nodes = max_step * NODE_FRACTIONS
    frames = {"one band": build_single_band_frame(sums, G, max_step)}
    if d == 1:
        return frames

    # With the fast modes first, the drift of a slow mode in Schur form involves no faster one.
    eigenvalues, eigenvectors = np.linalg.eig(problem.A)
    order = np.argsort(-eigenvalues.real)
    eigenvectors = eigenvectors[:, order]
    band_edges = _choose_band_edges(eigenvalues.real[order])
    schur_basis = _orthonormalize_columns(eigenvectors, metric_root)
    frames["Schur"] = build_frame(schur_basis, band_edges, nodes)
    subspaces = np.split(eigenvectors, band_edges[1:-1], axis=1)
    basis = np.hstack([_orthonormalize_columns(columns, metric_root) for columns in subspaces])
    if np.linalg.cond(metric_root @ basis) <= MAX_CONDITION:
        frames["eigenvectors"] = build_frame(basis, band_edges, nodes)

    if d <= MAX_FITTED_FEATURES and sums.state_count * d**2 <= MAX_FITTED_PASS_SIZE:
        fitted_steps = max_step * FITTED_FRACTIONS
        fitted_nodes = np.concatenate([[0], fitted_steps])
        one_band = np.array([0, d])
        for alpha in fitted_steps[fitted_steps * problem.feature_bound**2 > MIN_EXPANDING_STEP]:
            basis = _fit_basis(sums, alpha)
            frames[f"fitted to {alpha:.3g}"] = build_frame(basis, one_band, fitted_nodes)
    return frames


def build_single_band_frame(sums: OutcomeSums, G: FloatArray, max_step: float) -> Frame:
    """Build the frame whose only band is the whole error, in the Euclidean norm.

    Parameters
    ----------
    sums : OutcomeSums
        Of a problem whose features have full rank.
    G : (d, d) array
        The matrix of the metric.
    max_step : float
        The largest step size.
    """
    d = len(G)
    metric_root = np.linalg.cholesky(G).T
    return _build_frame(sums, metric_root, np.eye(d), np.array([0, d]), max_step * NODE_FRACTIONS)


def tabulate_form(H: InexactArray, bands: list[slice]) -> FloatArray:
    """Return the table h with x* H x <= sum of h[i, l] |x_i| |x_l| for every x.

    Parameters
    ----------
    H : (..., size, size) array
        Hermitian matrices.
    bands : list of slice
        A partition of the coordinates, in order. x_i is ``x[bands[i]]``.

    Returns
    -------
    (..., bands, bands) array
        The largest eigenvalue of each diagonal block, and the spectral norm of each other block.
    """
    # The spectral norm of a block with one row or one column is its Euclidean norm.
    starts = [band.start for band in bands]
    table = np.hypot.reduceat(np.hypot.reduceat(np.abs(H), starts, axis=-1), starts, axis=-2)
    table[..., range(len(bands)), range(len(bands))] = H[..., starts, starts].real
    wide_indices = [i for i, band in enumerate(bands) if band.stop - band.start > 1]
    for i in wide_indices:
        table[..., i, i] = np.linalg.eigvalsh(H[..., bands[i], bands[i]])[..., -1]
    for i, l in combinations(wide_indices, 2):
        table[..., i, l] = np.linalg.svdvals(H[..., bands[i], bands[l]])[..., 0]
        table[..., l, i] = table[..., i, l]
    return table


def _choose_band_edges(rates: FloatArray) -> IntArray:
    """Return the band edges for decreasing `rates`. The slowest modes get the narrowest bands."""
    d = len(rates)
    if d <= MAX_BANDS:
        return np.arange(d + 1)
    distances_from_end = np.geomspace(1, d, MAX_BANDS).round().astype(int)
    return np.union1d(d - distances_from_end, [d])


def _orthonormalize_columns(columns: InexactArray, metric_root: FloatArray) -> InexactArray:
    """Apply Gram-Schmidt to `columns`, in the norm |metric_root x|."""
    return solve_triangular(metric_root, np.linalg.qr(metric_root @ columns).Q)


def _fit_basis(sums: OutcomeSums, alpha: float) -> FloatArray:
    """Find by power iteration a norm in which step `alpha` expands all directions nearly alike."""
    A = sums.problem.A
    identity = np.eye(len(A))
    P = identity
    for _ in range(POWER_ITERATIONS):
        second_order = sums.bound_psi_moment(alpha**2 * sums.evaluate_quadratic_form(P))[1:, 1:]
        P = P - alpha * (A.T @ P + P @ A) + second_order
        P = P / np.trace(P) + identity / MAX_CONDITION**2
    return np.linalg.inv(np.linalg.cholesky(P).T)


def _build_frame(
    sums: OutcomeSums,
    metric_root: FloatArray,
    basis: InexactArray,
    band_edges: IntArray,
    nodes: FloatArray,
) -> Frame:
    """Build the frame whose band j holds the columns band_edges[j - 1]:band_edges[j] of `basis`."""
    V = block_diag(1, basis)
    W = np.linalg.inv(V)
    A = block_diag(0, sums.problem.A)
    transformed_A = W @ A @ V
    bands = [slice(start, stop) for start, stop in pairwise([0, *(band_edges + 1)])]

    # No update changes band 0.
    slopes = [np.zeros((len(nodes), len(bands), len(bands)))]
    spread = [np.zeros_like(A)]
    for band in bands[1:]:
        drift = np.zeros_like(transformed_A)
        drift[band] = transformed_A[band]
        transformed_K = -drift - drift.conj().T
        S = sums.bound_psi_moment(sums.compute_feature_norms(W[band, 1:].T) ** 2)
        transformed_S = V.conj().T @ S @ V
        slopes.append(tabulate_form(transformed_K + nodes[:, None, None] * transformed_S, bands))
        mean_update = W[band] @ A
        spread.append(S - (mean_update.conj().T @ mean_update).real)
    measured_basis = metric_root @ V[1:]
    return Frame(
        rows=[W[band] for band in bands],
        nodes=nodes,
        slopes=np.stack(slopes, axis=1),
        spread=spread,
        gram=tabulate_form(measured_basis.conj().T @ measured_basis, bands),
    )
