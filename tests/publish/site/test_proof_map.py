"""The proof map and its layout, on the book's own graph and on random ones."""

from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest

from td0lib.publish.site.graph_layout import Vertex, compute_layout
from td0lib.publish.site.proof_map import build_dependency_graph, find_assumptions, render_proof_map
from td0lib.publish.sources import read_claim_listings

VERTEX_WIDTH = 100


def generate_claims(seed):
    adjacency = np.tril(np.random.default_rng(seed).random((12, 12)) < 0.25, -1)
    return [
        {"id": str(index), "uses": [str(used) for used in np.flatnonzero(row)]}
        for index, row in enumerate(adjacency)
    ]


@pytest.fixture(params=["book", *range(5)])
def claims(request):
    if request.param == "book":
        return [{"uses": []} | listing for listing in read_claim_listings()]
    return generate_claims(request.param)


@pytest.fixture
def layout(claims):
    return compute_layout(build_dependency_graph(claims), vertex_width=VERTEX_WIDTH, gap=10)


def test_layout_routes_edges_down_one_row_at_a_time(layout):
    for (source, target), route in layout.routes.items():
        assert [route[0].name, route[-1].name] == [source, target]
        assert np.all(np.diff([node.row for node in route]) == 1)


def test_layout_has_no_overlapping_nodes(layout):
    for first, second in combinations(layout.x, 2):
        if first.row == second.row:
            vertex_count = sum(isinstance(node, Vertex) for node in (first, second))
            assert abs(layout.x[first] - layout.x[second]) > vertex_count * VERTEX_WIDTH / 2


def test_layout_edges_are_transitive_reduction(claims, layout):
    ids = [claim["id"] for claim in claims]
    adjacency = np.array([[used in claim["uses"] for claim in claims] for used in ids])
    drawn = np.array([[(source, target) in layout.routes for target in ids] for source in ids])
    powers = [np.linalg.matrix_power(adjacency, length) for length in range(1, len(ids))]
    reachable = np.any(powers, axis=0)
    assert np.array_equal(drawn, reachable & ~(reachable @ reachable))


@pytest.mark.parametrize("status", ["closed", "partial"])
def test_render_proof_map_links_box_and_escapes_its_text(status):
    claim = {
        "id": "a",
        "title": "A < B",
        "about": "x & y",
        "url": "a.html#a",
        "uses": ["absent"],
        "verdict": "proof-repaired",
        "proof": {"status": status},
    }
    (box,) = ElementTree.fromstring(render_proof_map([claim])).iter("a")
    assert box.get("href") == "../a.html#a"
    assert ("partial" in "".join(box.itertext())) == (status == "partial")
    assert [text.text for text in box.iter("text")] == ["A < B", "△ proof repaired"]


def test_find_assumptions_reads_the_hypotheses():
    assumptions = find_assumptions()
    assert assumptions["theorem-3.1"] == ["A1"]
    assert assumptions["theorem-3.5"] == ["A2"]
    assert assumptions["lemma-A.1"] == []


def test_dependency_graph_links_assumption_to_its_first_user():
    claims = [{"id": "a", "uses": []}, {"id": "b", "uses": ["a"]}]
    graph = build_dependency_graph(claims, {"a": ["A2"], "b": ["A2"], "absent": ["A1"]})
    assert set(graph.edges) == {("A2", "a"), ("a", "b")}
    assert "A1" not in graph
