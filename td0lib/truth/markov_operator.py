"""One step of TD(0) along a trajectory, as a linear map on packed second moments.

This is a Markov jump linear system, in the notation of `moment_operators`. Layer 1 + s of Z is
E[z z' (1{the next sample starts in s} - nu_s)], over the states that are drawn. With this
centering, the mixing of the chain adds no rounding error to layer 0.
"""

from typing import NamedTuple

import numba
import numpy as np
from numpy import uint64
from numpy.typing import NDArray
from scipy import sparse

from td0lib.array_types import FloatArray, IntArray
from td0lib.model.jit import jit
from td0lib.model.markov import END
from td0lib.model.problem import Problem
from td0lib.truth.moment_scaling import Scaling
from td0lib.truth.sampling import compute_restart_distribution

type _Index = int | uint64
type _Indices = NDArray[np.uint64]  # Unsigned, which spares Numba its test for negative ones.


class _Tables(NamedTuple):
    """What the compiled step reads. States are numbered by their order among those drawn.

    Attributes
    ----------
    nu, restart : ndarray of shape (states,)
        The stationary distribution, and the distribution after an episode ends.
    outcome_starts : ndarray of shape (states + 1,)
        The first outcome of each state.
    arrival : ndarray of shape (outcomes,)
        The next state, or the number of states at the end of an episode.
    probability, discount, td_error : ndarray of shape (outcomes,)
        The probability given the state, and the other two in the units of the scaling.
    feature_starts, feature_columns, feature_values : ndarray
        Phi in compressed sparse rows, with an empty row for the end of an episode.
    entry_indices : ndarray of shape (dimension, dimension)
        The index of each moment in a packed layer.
    d : int
    """

    nu: FloatArray
    restart: FloatArray
    outcome_starts: _Indices
    arrival: _Indices
    probability: FloatArray
    discount: FloatArray
    td_error: FloatArray
    feature_starts: _Indices
    feature_columns: _Indices
    feature_values: FloatArray
    entry_indices: _Indices
    d: int


class _Workspace(NamedTuple):
    """Space for the packed moments on one state, and for their products with u and with v."""

    layer: FloatArray
    Zu: FloatArray
    Zv: FloatArray


class MarkovMomentOperator:
    """The step along one trajectory, in O(outcomes d^2), with no dense table of transitions.

    Parameters
    ----------
    problem : Problem
        An on-policy problem.
    scaling : Scaling
        The units of the moments.
    entry_indices : ndarray of shape (dimension, dimension)
        The index of each moment in a packed layer. A dimension above d + 1 includes the error sum.
    """

    def __init__(self, problem: Problem, scaling: Scaling, entry_indices: IntArray) -> None:
        drawn_states = np.flatnonzero(problem.nu)
        order = np.argsort(problem.state, kind="stable")
        state = problem.state[order]
        next_state = problem.next_state[order]
        state_numbers = np.full(len(problem.nu), len(drawn_states))
        state_numbers[drawn_states] = np.arange(len(drawn_states))
        arrival = np.where(next_state == END, len(drawn_states), state_numbers[next_state])
        outcome_starts = np.searchsorted(state, np.append(drawn_states, len(problem.nu)))

        exponents = scaling.state_exponents[state]
        next_exponents = scaling.state_exponents[next_state]
        features = sparse.csr_array(problem.Phi[drawn_states])
        self._tables = _Tables(
            nu=problem.nu[drawn_states],
            restart=np.array(compute_restart_distribution(problem)[drawn_states]),
            outcome_starts=outcome_starts.astype(uint64),
            arrival=arrival.astype(uint64),
            probability=problem.prob[order] / problem.nu[state],
            discount=np.ldexp(problem.gamma, np.minimum(next_exponents - exponents, 0)),
            td_error=np.ldexp(problem.td_error[order], -exponents),
            feature_starts=np.append(features.indptr, features.nnz).astype(uint64),
            feature_columns=features.indices.astype(uint64),
            feature_values=np.array(features.data),
            entry_indices=entry_indices.astype(uint64),
            d=problem.d,
        )
        dimension = len(entry_indices)
        layer = np.empty(dimension * (dimension + 1) // 2)
        self._workspace = _Workspace(layer, np.empty(dimension), np.empty(dimension))

    @property
    def nu(self) -> FloatArray:
        """The stationary distribution of the drawn states."""
        return self._tables.nu

    def compute_increment(self, step_powers: FloatArray, moments: FloatArray) -> FloatArray:
        """Apply a combination of M0, M1 and M2 to `moments`.

        Parameters
        ----------
        step_powers : ndarray of shape (3,)
            The weights of M0, M1 and M2: (1, alpha, alpha^2) for a step of size alpha.
        moments : ndarray of shape (unknowns,)
            Packed moments.

        Returns
        -------
        ndarray of shape (unknowns,)
        """
        Z = moments.reshape(1 + len(self.nu), -1)
        increment = np.zeros((len(Z) + 1, Z.shape[1]))
        _compiled_write_increment(self._tables, step_powers, Z, increment, self._workspace)
        return increment[:-1].ravel()

    def build_mixing_matrix(self) -> FloatArray:
        """Return the (states, states) matrix by which -M0 acts across the centered layers."""
        tables = self._tables
        state_count = len(tables.nu)
        shape = (state_count, state_count + 1)
        indices = (tables.arrival.astype(np.intp), tables.outcome_starts.astype(np.intp))
        flow = sparse.csr_array((tables.probability, *indices), shape).toarray()
        transition = flow[:, :-1] + np.outer(flow[:, -1], tables.restart)
        return np.eye(state_count) - transition.T + tables.nu[:, None]


_inline = numba.njit(inline="always")


@_inline
def _add_multiple(target: FloatArray, factor: float, source: FloatArray) -> None:
    """Add ``factor * source`` to `target`, without a temporary array."""
    for i in range(uint64(len(target))):
        target[i] += factor * source[i]


@_inline
def _list_features(tables: _Tables, state: _Index) -> range:
    """Return the entries of the sparse Phi that belong to `state`."""
    return range(tables.feature_starts[state], tables.feature_starts[state + uint64(1)])


@_inline
def _add_moment_row(
    tables: _Tables, target: FloatArray, factor: float, layer: FloatArray, row: uint64
) -> None:
    """Add `factor` times one row of the symmetric matrix that `layer` packs to `target`."""
    for j in range(uint64(len(target))):
        target[j] += factor * layer[tables.entry_indices[row, j]]


@_inline
def _multiply_features(tables: _Tables, state: _Index, vector: FloatArray) -> float:
    """Return the inner product of the features of `state` and `vector`."""
    total = 0.0
    for entry in _list_features(tables, state):
        total += tables.feature_values[entry] * vector[tables.feature_columns[entry]]
    return total


@_inline
def _add_symmetric_product(
    tables: _Tables, layer: FloatArray, state: _Index, vector: FloatArray
) -> None:
    """Add u w' + w u' to a packed layer, for the features u of `state` and w = `vector`."""
    for entry in _list_features(tables, state):
        i = tables.feature_columns[entry]
        value = tables.feature_values[entry]
        for j in range(uint64(len(vector))):
            layer[tables.entry_indices[i, j]] += value * vector[j]
        layer[tables.entry_indices[i, i]] += value * vector[i]


@_inline
def _add_td_updates(
    tables: _Tables, step_powers: FloatArray, Z: FloatArray, arrivals: FloatArray, work: _Workspace
) -> None:
    """Add each outcome's share of M1 and M2 to the row of `arrivals` of its next state."""
    layer, Zu, Zv = work
    constant = uint64(tables.d)
    for state in range(uint64(len(tables.nu))):
        for i in range(uint64(len(layer))):
            layer[i] = Z[state + uint64(1), i] + tables.nu[state] * Z[0, i]
        Zu[:] = 0
        for entry in _list_features(tables, state):
            value = tables.feature_values[entry]
            _add_moment_row(tables, Zu, value, layer, tables.feature_columns[entry])

        for outcome in _list_outcomes(tables, state):
            arrival = tables.arrival[outcome]
            td_error = tables.td_error[outcome]
            discount = tables.discount[outcome]
            for j in range(uint64(len(Zv))):
                Zv[j] = Zu[j] - td_error * layer[tables.entry_indices[constant, j]]
            for entry in _list_features(tables, arrival):
                value = -discount * tables.feature_values[entry]
                _add_moment_row(tables, Zv, value, layer, tables.feature_columns[entry])
            vZv = _multiply_features(tables, state, Zv) - td_error * Zv[constant]
            vZv -= discount * _multiply_features(tables, arrival, Zv)

            # Both terms are u w' + w u', for w = -alpha Zv + alpha^2 v'Zv u / 2.
            probability = tables.probability[outcome]
            for j in range(uint64(len(Zv))):
                Zv[j] *= -probability * step_powers[1]
            diffusion = probability * step_powers[2] * vZv / 2
            for entry in _list_features(tables, state):
                Zv[tables.feature_columns[entry]] += diffusion * tables.feature_values[entry]
            _add_symmetric_product(tables, arrivals[arrival], state, Zv)


@_inline
def _list_outcomes(tables: _Tables, state: _Index) -> range:
    """Return the outcomes of `state`."""
    return range(tables.outcome_starts[state], tables.outcome_starts[state + uint64(1)])


@_inline
def _add_error_sums(tables: _Tables, weight: float, Z: FloatArray, increment: FloatArray) -> None:
    """Extend `increment` by the change when the sum s becomes s + e, after the update of e."""
    indices = tables.entry_indices
    d = tables.d
    for layer in range(len(Z)):
        old = Z[layer]
        change = increment[layer]
        # The moments of two sums come first, as they read those that the second loop changes.
        for i in range(d):
            for j in range(i, d):
                for index in (indices[i, j], indices[i, d + 1 + j], indices[j, d + 1 + i]):
                    change[indices[d + 1 + i, d + 1 + j]] += weight * old[index] + change[index]
        for i in range(d):
            for j in range(d + 1):
                index = indices[i, j]
                change[indices[d + 1 + i, j]] += weight * old[index] + change[index]


def _write_increment(
    tables: _Tables,
    step_powers: FloatArray,
    Z: FloatArray,
    increment: FloatArray,
    work: _Workspace,
) -> None:
    """Write the increment of `Z` to the zeros in `increment`, whose extra row is for restarts."""
    state_count = len(tables.nu)
    arrivals = increment[1:]
    _add_td_updates(tables, step_powers, Z, arrivals, work)
    for row in range(state_count + 1):
        _add_multiple(increment[0], 1.0, arrivals[row])

    # The centered layers sum to 0 but for rounding, which subtracting their sum removes.
    total = work.layer
    total[:] = 0
    _add_multiple(total, 1.0, increment[0])
    for state in range(uint64(state_count)):
        layer = Z[state + uint64(1)]
        _add_multiple(total, step_powers[0], layer)
        _add_multiple(arrivals[state], -step_powers[0], layer)
        for outcome in _list_outcomes(tables, state):
            weight = step_powers[0] * tables.probability[outcome]
            _add_multiple(arrivals[tables.arrival[outcome]], weight, layer)
    for row in range(state_count):
        _add_multiple(arrivals[row], tables.restart[row], arrivals[state_count])
        _add_multiple(arrivals[row], -tables.nu[row], total)
    if len(tables.entry_indices) > tables.d + 1:
        _add_error_sums(tables, step_powers[0], Z, increment)


# The step allocates nothing, so it can do without Numba's reference counting (`_nrt`).
_compiled_write_increment = jit(
    _write_increment, fastmath={"contract"}, _nrt=False, no_cfunc_wrapper=True
)
