"""The tutorial's visible cells are a complete program, and the count that they give holds."""

import json

import jupytext
import numpy as np

import td0lib as td
from td0lib.publish.site.page_layout import arrange_page_cells
from td0lib.publish.sources import resolve_notebook


def run_visible_cells(**parameters):
    """Execute the code cells that the built page shows expanded, and return their variables."""
    notebook = jupytext.read(resolve_notebook("tutorial"), fmt="py:percent")
    page = arrange_page_cells(notebook, header="")
    namespace = {}
    for cell in page.cells:
        tags = set(cell.metadata.get("tags", []))
        if cell.cell_type != "code" or tags & {"hide-input", "remove-input"}:
            continue
        exec(cell.source, namespace)
        if "parameters" in tags:
            namespace.update(parameters)
    return namespace


def test_tutorial_visible_cells_run_alone():
    namespace = run_visible_cells()

    estimate = namespace["estimate"]
    guarantee = namespace["guarantees"][namespace["sigma"]]
    assert 0 < estimate.lower <= estimate.upper <= guarantee.n


def test_tutorial_count_holds_with_a_rare_reward(tmp_path):
    # With a small sigma the root-mean-square error falls early, but the rare reward causes exits.
    fields = {"P": [[0.999, 0.001], [1, 0]], "R": [1, -2], "Phi": [1, 1], "gamma": 0.9}
    path = tmp_path / "rare_reward.json"
    path.write_text(json.dumps(fields))

    namespace = run_visible_cells(problem=str(path), epsilon=0.1)

    sample_count = namespace["estimate"].upper
    simulation = td.simulate(
        namespace["main_problem"],
        30 * sample_count,
        namespace["sigma"],
        runs=1000,
        seed=1,
        scale=namespace["scale"],
        epsilon=0.1,
        keep="summary",
    )
    assert np.mean(simulation.last_exit >= sample_count) <= namespace["delta"]
