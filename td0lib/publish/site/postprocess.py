"""What is done to the HTML after Sphinx, since it spans prose, cell outputs and templates."""

import json
from collections.abc import Sequence
from pathlib import Path

from td0lib.checks.records import ClaimRecord
from td0lib.publish.site.anchors import add_claim_anchors, check_anchors
from td0lib.publish.site.pages import read_pages
from td0lib.publish.site.references import collect_targets, link_references
from td0lib.publish.site.search_index import build_search_index, format_search_index


def postprocess_site(site_directory: Path, claims: Sequence[ClaimRecord]) -> None:
    """Add the claims' anchors, the links, the search index and the downloads for ``file:`` URLs.

    Parameters
    ----------
    site_directory : Path
        The output of Sphinx, which is modified in place. It may hold only part of the book: a
        mention is linked only if its target exists.
    claims : sequence of ClaimRecord
        The claims of the book.

    Raises
    ------
    BuildError
        If a page has a duplicate id, or links to a fragment that does not exist.
    """
    pages = read_pages(site_directory)
    for page in pages:
        add_claim_anchors(page, claims)
    check_anchors(pages)
    targets = collect_targets(pages, claims)
    index = build_search_index(pages, claims, targets)
    (site_directory / "searchindex.js").write_text(format_search_index(index))
    for page in pages:
        link_references(page, targets)
        (site_directory / page.url).write_text(page.serialize())
    for path in site_directory.glob("notebooks/*.ipynb"):
        _write_download_script(path)


def _write_download_script(notebook_path: Path) -> None:
    """Write the notebook as a script for ``download.js``, the one way to read it from disk."""
    arguments = f"{json.dumps(notebook_path.name)}, {json.dumps(notebook_path.read_text())}"
    notebook_path.with_suffix(".ipynb.js").write_text(f"saveNotebook({arguments});\n")
