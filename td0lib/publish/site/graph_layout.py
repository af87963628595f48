"""A layered (Sugiyama) layout of a directed acyclic graph.

Vertices are assigned to rows by longest path. An edge that spans several rows gets a dummy node in
each row between. The barycenter heuristic then orders each row, and isotonic regression finds the
positions nearest to the barycenters at which no two nodes overlap.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean

import networkx as nx
import numpy as np
from scipy.optimize import isotonic_regression

SWEEP_COUNT = 20  # the heuristic need not converge, and the book's graph is stable by then


@dataclass(frozen=True)
class Vertex:
    """A vertex of the graph, in its row."""

    name: str
    row: int


@dataclass(frozen=True)
class DummyNode:
    """The point at which the edge from `source` to `target` crosses a row."""

    source: str
    target: str
    row: int


type Node = Vertex | DummyNode


@dataclass(frozen=True)
class Layout:
    """The positions of a graph's vertices and edges.

    Attributes
    ----------
    vertices : dict
        Each vertex by name.
    routes : dict
        For each edge (source, target), one node per row from the source to the target.
    x : dict
        The horizontal centre of each node.
    """

    vertices: dict[str, Vertex]
    routes: dict[tuple[str, str], list[Node]]
    x: dict[Node, float]


def compute_layout(graph: nx.DiGraph[str], *, vertex_width: float, gap: float) -> Layout:
    """Lay out a graph so that every edge points down and crosses no vertex.

    Parameters
    ----------
    graph : networkx.DiGraph
        It must be acyclic and non-empty. The order of its vertices and edges breaks ties.
    vertex_width : float
        The width of a vertex. A dummy node has none.
    gap : float
        The minimum distance between two nodes of a row.

    Returns
    -------
    Layout
        It is centred on x = 0, and no wider than its fullest row.
    """
    generations = list(nx.topological_generations(graph))
    row_indices = {name: row for row, names in enumerate(generations) for name in names}
    vertices = {name: Vertex(name, row_indices[name]) for name in graph}
    routes = {
        (source, target): _route_edge(vertices[source], vertices[target])
        for target in graph
        for source in graph.predecessors(target)
    }

    layered_graph: nx.DiGraph[Node] = nx.DiGraph()
    layered_graph.add_nodes_from(vertices.values())
    for route in routes.values():
        nx.add_path(layered_graph, route)

    rows: list[list[Node]] = [[] for _ in generations]
    widths = {}
    for node in layered_graph:
        rows[node.row].append(node)
        widths[node] = vertex_width + gap if isinstance(node, Vertex) else gap
    return Layout(vertices=vertices, routes=routes, x=_sweep_rows(layered_graph, rows, widths))


def _route_edge(source: Vertex, target: Vertex) -> list[Node]:
    """Return the ends of an edge, with a dummy node for each row between."""
    crossed_rows = range(source.row + 1, target.row)
    return [source, *(DummyNode(source.name, target.name, row) for row in crossed_rows), target]


def _sweep_rows(
    graph: nx.DiGraph[Node], rows: list[list[Node]], widths: Mapping[Node, float]
) -> dict[Node, float]:
    """Repeatedly move the nodes of each row towards the barycenters of their neighbours."""
    layout_width = max(sum(widths[node] for node in row) for row in rows)
    x = dict.fromkeys(graph, 0.0)
    for sweep in range(SWEEP_COUNT):
        for row in rows:
            barycenters = {}
            for node in row:
                neighbors = list(graph.predecessors(node))
                if sweep > 0:  # before that, the rows below have no positions
                    neighbors += graph.successors(node)
                barycenters[node] = fmean(x[neighbor] for neighbor in neighbors or [node])
            x.update(_place_row(barycenters, widths, layout_width))
    return x


def _place_row(
    targets: Mapping[Node, float], widths: Mapping[Node, float], layout_width: float
) -> dict[Node, float]:
    """Return the least-squares positions for `targets` that neither overlap nor overflow."""
    nodes = sorted(targets, key=lambda node: targets[node])
    node_widths = np.array([widths[node] for node in nodes])
    packed_centers = node_widths.cumsum() - node_widths / 2
    # Nodes do not overlap exactly if their shifts from the packed row are non-decreasing.
    target_shifts = np.array([targets[node] for node in nodes]) - packed_centers
    shifts = isotonic_regression(target_shifts).x
    shifts = shifts.clip(-layout_width / 2, layout_width / 2 - node_widths.sum())
    return dict(zip(nodes, (packed_centers + shifts).tolist(), strict=True))
