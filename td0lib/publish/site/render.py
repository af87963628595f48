"""Turn the executed book into the site."""

import json
import tempfile
from pathlib import Path

from td0lib.publish.site.pdf import write_pdf
from td0lib.publish.site.postprocess import postprocess_site
from td0lib.publish.site.sphinx_build import build_book_pages
from td0lib.publish.site.sphinx_client import SphinxProcess
from td0lib.publish.site.stage import BookResults, stage_sources


def render_site(
    results: BookResults,
    output_directory: Path,
    root: Path,
    site_fingerprint: str,
    *,
    sphinx: SphinxProcess,
    pdf: bool = False,
) -> None:
    """Write ``output_directory/html``. An earlier site is replaced only by a complete one.

    Parameters
    ----------
    results : BookResults
        What the pages quote.
    output_directory : Path
        It is created if it does not exist.
    root : Path
        The directory of the book's sources.
    site_fingerprint : str
        The hash of those sources, for ``claims.json``.
    sphinx : SphinxProcess
        An unused process for a book.
    pdf : bool
        Whether to print the book as a PDF too, and link to it. That needs Chromium.
    """
    output_directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output_directory, prefix="staging-") as directory_name:
        work_directory = Path(directory_name).resolve()
        stage_sources(root, work_directory / "src", results, has_pdf=pdf)
        new_site = work_directory / "html"
        build_book_pages(work_directory / "src", new_site, root, output_directory, sphinx)
        postprocess_site(new_site, results.claims)
        if pdf:
            write_pdf(new_site)
        ledger = {"claims": results.claims, "seconds": results.seconds, "sources": site_fingerprint}
        (new_site / "claims.json").write_text(json.dumps(ledger, indent=1))

        site_directory = output_directory / "html"
        if site_directory.exists():
            site_directory.rename(work_directory / "previous")
        new_site.rename(site_directory)
