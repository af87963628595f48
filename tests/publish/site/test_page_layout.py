"""From an executed notebook to its page."""

import json
from copy import deepcopy

from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from td0lib.publish.notebook.charts import VEGA_LITE_MIME_TYPE
from td0lib.publish.site.page_layout import arrange_page_cells


def make_code_cell(source, *output_data, tags=()):
    outputs = [new_output("display_data", data) for data in output_data]
    return new_code_cell(source, outputs=outputs, metadata={"tags": list(tags)})


def arrange_cells(*cells):
    notebook = new_notebook(cells=[new_markdown_cell("# Title"), *cells])
    original = deepcopy(notebook)
    page = arrange_page_cells(notebook, "header")
    assert notebook == original  # it is also the download
    return page.cells


def test_arrange_page_cells_moves_headline_with_alt_text():
    image = {"image/png": "AAAA", "text/plain": "A line."}
    _, headline, header, prose, code = arrange_cells(
        new_markdown_cell("prose"), make_code_cell("draw", image, tags=["headline"])
    )
    assert [header.source, prose.source, code.source] == ["header", "prose", "draw"]
    assert code.outputs == []
    assert headline.outputs[0].data == image
    assert headline.source  # MyST-NB drops a cell with no source
    assert headline.metadata == {"tags": ["remove-input"], "mystnb": {"image": {"alt": "A line."}}}


def test_arrange_page_cells_merges_collapsed_cells_without_output():
    _, _, *cells = arrange_cells(
        make_code_cell("a"),
        make_code_cell("b", {"text/html": ""}),
        make_code_cell("c", {"text/markdown": "hello"}),
        make_code_cell("d"),
        make_code_cell("e", tags=["show-input"]),
        make_code_cell("f"),
    )
    assert [cell.source for cell in cells] == ["a\n\nb\n\nc", "d", "e", "f"]
    assert ["hide-input" in cell.metadata.tags for cell in cells] == [True, True, False, True]


def test_arrange_page_cells_embeds_chart_with_escaped_data():
    spec = {"description": 'a "chart"', "data": {"values": ["</script>"]}}
    *_, cell = arrange_cells(make_code_cell("chart", {VEGA_LITE_MIME_TYPE: spec}))
    html = cell.outputs[0].data["text/html"]
    assert html.count("</script>") == 2
    assert 'aria-label="a &#34;chart&#34;"' in html
    embedded_spec, _ = json.JSONDecoder().raw_decode(html[html.index('{"description"') :])
    assert embedded_spec == spec
