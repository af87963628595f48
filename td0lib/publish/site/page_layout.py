"""Rearrange an executed notebook's cells into its page."""

from copy import deepcopy

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell

from td0lib.publish.notebook.charts import VEGA_LITE_MIME_TYPE
from td0lib.publish.notebook.figures import NARROW_IMAGE_KEY
from td0lib.publish.site.markup import render_fragment
from td0lib.publish.sources import get_tags

# The data of an output that only carries a ledger entry.
EMPTY_OUTPUT_DATA = {"text/html": ""}


def arrange_page_cells(notebook: NotebookNode, header: str) -> NotebookNode:
    """Put the title, the headline figure and the header first, and collapse the code.

    Parameters
    ----------
    notebook : NotebookNode
        An executed notebook. If its first cell is Markdown, that is its title. It is not modified.
    header : str
        Markdown. It follows the headline figure, which then starts on the first screen of a phone.

    Returns
    -------
    NotebookNode
        The page. Consecutive code cells with no output between them are merged into one.
    """
    page = deepcopy(notebook)
    cells = list(page.cells)
    leading_cells = []
    if cells and cells[0].cell_type == "markdown":
        leading_cells.append(cells.pop(0))
    body: list[NotebookNode] = []
    for cell in cells:
        if cell.cell_type == "code":
            _convert_outputs(cell)
            if "headline" in get_tags(cell):
                leading_cells.append(_detach_outputs(cell))
            if "show-input" not in get_tags(cell):
                cell.metadata.tags = ["hide-input"]
                if body and _is_collapsed_without_output(body[-1]):
                    previous_cell = body.pop()
                    cell.source = f"{previous_cell.source}\n\n{cell.source}"
        body.append(cell)
    page.cells = [*leading_cells, new_markdown_cell(header, id="page-header"), *body]
    return page


def _convert_outputs(cell: NotebookNode) -> None:
    """Drop empty outputs, pass alt text to MyST-NB, and turn charts into HTML, in place."""
    cell.outputs = [output for output in cell.outputs if output.get("data") != EMPTY_OUTPUT_DATA]
    for output in cell.outputs:
        data = output.get("data", {})
        if "image/png" in data:
            cell.metadata.mystnb = {"image": {"alt": data["text/plain"]}}
        if NARROW_IMAGE_KEY in output.get("metadata", {}):
            output.data = {"text/html": render_fragment("figure.html.jinja", output=output)}
        if VEGA_LITE_MIME_TYPE in data:
            spec = data[VEGA_LITE_MIME_TYPE]
            output.data = {"text/html": render_fragment("chart.html.jinja", spec=spec)}


def _detach_outputs(cell: NotebookNode) -> NotebookNode:
    """Move the outputs of `cell` to a new cell that shows no code."""
    metadata = cell.metadata | {"tags": ["remove-input"]}
    # MyST-NB drops a cell with no source.
    output_cell = new_code_cell("# not shown", outputs=cell.outputs, metadata=metadata)
    cell.outputs = []
    return output_cell


def _is_collapsed_without_output(cell: NotebookNode) -> bool:
    """Return whether `cell` is collapsed code that displays nothing."""
    return cell.cell_type == "code" and get_tags(cell) == ["hide-input"] and not cell.outputs
