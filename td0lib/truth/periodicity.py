"""Smooth solutions for the moments of a periodic chain, which oscillate from step to step.

In a chain of period p, the states fall into p cyclic classes, and a step leads from class c to
c + 1. The phase c - k (mod p) of a trajectory therefore never changes, and the moments of different
phases evolve independently. At any step, one phase occupies one class. Filling the other classes
with arbitrary moments does not affect it, and filling them with its own extrapolated moments gives
a solution that is smooth in k. So p smooth solutions, one for each phase, hold the oscillating one.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from td0lib.array_types import FloatArray, IntArray
from td0lib.model.markov import END
from td0lib.model.problem import Problem
from td0lib.truth.sampling import compute_restart_distribution

# The periods that an extrapolation is fitted to. More would amplify rounding errors above 1e-13.
EXTRAPOLATION_PERIOD_COUNT = 8


@dataclass(frozen=True)
class CyclicClasses:
    """The period of a chain, with the class and the probability of each state that is drawn."""

    period: int
    classes: IntArray
    nu: FloatArray

    @classmethod
    def from_problem(cls, problem: Problem) -> Self:
        """Find the classes from the lengths of shortest paths.

        Parameters
        ----------
        problem : Problem
            An on-policy problem. A restart is part of the step that ends the episode.
        """
        # Lengths are in half steps, as a restart passes through one more node.
        restart_node = len(problem.nu)
        restart_states = np.flatnonzero(compute_restart_distribution(problem))
        arrivals = np.where(problem.next_state == END, restart_node, problem.next_state)
        sources = np.append(problem.state, np.full_like(restart_states, restart_node))
        targets = np.append(arrivals, restart_states)
        shape = (restart_node + 1, restart_node + 1)
        graph = sparse.csr_array((np.ones(len(sources)), (sources, targets)), shape).tocoo()
        lengths = np.where((graph.row == restart_node) | (graph.col == restart_node), 1, 2)
        graph.data = lengths.astype(np.float64)

        _, components = csgraph.connected_components(graph, connection="strong")
        _, roots = np.unique(components, return_index=True)
        levels = csgraph.dijkstra(graph, indices=roots, min_only=True).astype(np.int64)
        cycle_lengths = levels[graph.row] + lengths - levels[graph.col]
        period = max(int(np.gcd.reduce(cycle_lengths)) // 2, 1)
        drawn_states = np.flatnonzero(problem.nu)
        return cls(period, levels[drawn_states] // 2 % period, problem.nu[drawn_states])

    def uncenter_layers(self, layers: FloatArray) -> FloatArray:
        """Return the moments on each state.

        Parameters
        ----------
        layers : ndarray of shape (..., 1 + states, entries)
            Layer 0 and the centered layers.
        """
        return layers[..., 1:, :] + self.nu[:, None] * layers[..., :1, :]

    def center_layers(self, state_moments: FloatArray) -> FloatArray:
        """Return the packed moments of which `uncenter_layers` gives `state_moments`.

        Parameters
        ----------
        state_moments : ndarray of shape (states, entries)
            The moments on each state.
        """
        total = state_moments.sum(axis=0)
        return np.append(total, state_moments - self.nu[:, None] * total)

    def compute_extrapolation_weight(self, delay: int) -> float:
        """Return the Lagrange weight of a later step, among those that are whole periods from it.

        Parameters
        ----------
        delay : int
            The steps since the one to extrapolate to, within `EXTRAPOLATION_PERIOD_COUNT` periods.
        """
        delays = delay % self.period + self.period * np.arange(EXTRAPOLATION_PERIOD_COUNT)
        others = delays[delays != delay]
        return float(np.prod(others / (others - delay)))

    def compute_phases(self, delay: int) -> IntArray:
        """Return the phase that occupies each state.

        Parameters
        ----------
        delay : int
            The steps since the start from which phases are counted.
        """
        return (self.classes - delay) % self.period
