"""The dependencies between claims as an SVG image. The site's style sheet gives its colours."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import networkx as nx

from td0lib.checks.records import ClaimRecord
from td0lib.publish.site.graph_layout import Layout, Node, compute_layout
from td0lib.publish.site.markup import render_fragment
from td0lib.statements.registry import list_statements

VERDICT_LABELS = frozendict(
    {
        "holds": "✓ holds",
        "proof-repaired": "△ proof repaired",
        "statement-repaired": "✗ statement repaired",
    }
)

# The paper's assumptions, by the name that a statement gives to the hypothesis.
ASSUMPTION_LABELS = frozendict({"A1": "noise variance", "A2": "bounded samples"})

# Lengths in SVG units. A box fits two lines, the longest of which is a verdict's label.
BOX_WIDTH = 122
BOX_HEIGHT = 42
BOX_GAP = 12
ROW_PITCH = 82
MARGIN = 3  # for the boxes' outlines
ARROWHEAD_LENGTH = 6
BEZIER_HANDLE_LENGTH = 20  # half the space between two rows


@dataclass(frozen=True)
class _Label:
    """What a box shows and links to. `css_class` selects its colour and its outline."""

    id: str
    title: str
    subtitle: str
    tooltip: str
    url: str
    css_class: str
    is_partial: bool = False


@dataclass(frozen=True)
class _Box:
    """A positioned label, and the ids of the claims whose hover keeps it opaque."""

    label: _Label
    x: int
    y: int
    required_by: list[str]


@dataclass(frozen=True)
class _Arrow:
    """An edge's SVG path, and the ids of the claims whose hover keeps it opaque."""

    path_data: str
    required_by: list[str]


def find_assumptions() -> dict[str, list[str]]:
    """Return the assumptions among the hypotheses of each claim's statements, by the claim's id."""
    hypothesis_names: dict[str, set[str]] = {}
    for statement in list_statements().values():
        hypothesis_names.setdefault(statement.claim, set()).update(statement.hypotheses)
    return {
        claim_id: [name for name in ASSUMPTION_LABELS if name in names]
        for claim_id, names in hypothesis_names.items()
    }


def render_proof_map(
    claims: Sequence[ClaimRecord], assumptions: Mapping[str, Sequence[str]] = frozendict()
) -> str:
    """Draw the claims as linked boxes. Hovering over one fades all that it does not depend on.

    Parameters
    ----------
    claims : sequence of ClaimRecord
        At least one. A dependency that is not among them is omitted.
    assumptions : mapping, optional
        The result of `find_assumptions`. Each assumption that a claim has gets a box.

    Returns
    -------
    str
        An HTML block for a page one directory below the site's root.
    """
    graph = build_dependency_graph(claims, assumptions)
    layout = compute_layout(graph, vertex_width=BOX_WIDTH, gap=BOX_GAP)
    required_by = {name: sorted({name} | nx.descendants(graph, name)) for name in graph}

    labels = [_label_assumption(name) for name in ASSUMPTION_LABELS if name in graph]
    labels += [_label_claim(claim) for claim in claims]
    boxes = []
    for label in labels:
        vertex = layout.vertices[label.id]
        box = _Box(
            label=label,
            x=round(layout.x[vertex]),
            y=vertex.row * ROW_PITCH,
            required_by=required_by[vertex.name],
        )
        boxes.append(box)
    arrows = [
        _Arrow(path_data=_format_path_data(route, layout), required_by=required_by[target])
        for (_, target), route in layout.routes.items()
    ]
    return render_fragment(
        "proof_map.html.jinja",
        boxes=boxes,
        arrows=arrows,
        view_box=_compute_view_box(layout),
        box_width=BOX_WIDTH,
        box_height=BOX_HEIGHT,
    )


def _label_claim(claim: ClaimRecord) -> _Label:
    """Return the label of a claim, which shows its verdict."""
    return _Label(
        id=claim["id"],
        title=claim["title"],
        subtitle=VERDICT_LABELS[claim["verdict"]],
        tooltip=claim["about"],
        url=claim["url"],
        css_class=f"{claim['verdict']} {claim['proof']['status']}",
        is_partial=claim["proof"]["status"] == "partial",
    )


def _label_assumption(name: str) -> _Label:
    """Return the label of a key of `ASSUMPTION_LABELS`, which links to its statement."""
    return _Label(
        id=name,
        title=f"Assumption {name}",
        subtitle=ASSUMPTION_LABELS[name],
        tooltip=f"Assumption {name} of the paper",
        url=f"book/notation.html#{name.lower()}",
        css_class="assumption",
    )


def build_dependency_graph(
    claims: Sequence[ClaimRecord], assumptions: Mapping[str, Sequence[str]] = frozendict()
) -> nx.DiGraph[str]:
    """Return the transitive reduction of the graph with an edge from each claim to its users.

    Parameters
    ----------
    claims : sequence of ClaimRecord
        Their ids are the nodes. Uses of claims outside the sequence are ignored.
    assumptions : mapping, optional
        The assumptions of each claim, by id. Each is a node, with an edge to the claim.

    Raises
    ------
    networkx.NetworkXError
        If the dependencies contain a cycle.
    """
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(claim["id"] for claim in claims)
    for claim in claims:
        graph.add_edges_from((used, claim["id"]) for used in claim["uses"] if used in graph)
        graph.add_edges_from((name, claim["id"]) for name in assumptions.get(claim["id"], []))
    # Remove edges from this graph: the reduction's own edge order varies with string hashes.
    reduction = nx.transitive_reduction(graph)
    graph.remove_edges_from(graph.edges - reduction.edges)
    return graph


def _format_path_data(route: list[Node], layout: Layout) -> str:
    """Return a path that is vertical within each row, and a cubic Bézier curve between rows."""
    commands: list[str] = []
    for upper, lower in pairwise(route):
        start_x = round(layout.x[upper])
        start_y = upper.row * ROW_PITCH + BOX_HEIGHT
        end_x = round(layout.x[lower])
        end_y = lower.row * ROW_PITCH - ARROWHEAD_LENGTH
        start_command = "L" if commands else "M"
        commands.append(f"{start_command}{start_x},{start_y}")
        start_handle = f"{start_x},{start_y + BEZIER_HANDLE_LENGTH}"
        end_handle = f"{end_x},{end_y - BEZIER_HANDLE_LENGTH}"
        commands.append(f"C{start_handle} {end_handle} {end_x},{end_y}")
    return "".join(commands)


def _compute_view_box(layout: Layout) -> list[int]:
    """Return the left, top, width and height of a rectangle that holds every box."""
    left = min(layout.x.values()) - BOX_WIDTH / 2 - MARGIN
    right = max(layout.x.values()) + BOX_WIDTH / 2 + MARGIN
    last_row = max(node.row for node in layout.x)
    height = last_row * ROW_PITCH + BOX_HEIGHT + 2 * MARGIN
    return [round(left), -MARGIN, round(right - left), height]
