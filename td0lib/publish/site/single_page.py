"""One executed notebook as a self-contained HTML file, rendered as the site renders it."""

import html
import json
import mimetypes
import re
import shutil
import tempfile
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from pathlib import Path
from urllib.parse import unquote, urlsplit

from bs4 import BeautifulSoup
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell

from td0lib.publish import sources
from td0lib.publish.execution.single_run import RunResult
from td0lib.publish.site.sphinx_client import SphinxProcess
from td0lib.publish.site.stage import BookResults, stage_notebooks
from td0lib.publish.site.vendor import install_scripts

# Citations need a bibliography in order to be formatted. This page is not kept.
INDEX_PAGE = "# Index\n\n```{bibliography}\n:all:\n```\n"
# The theme's scripts need these elements, so they are hidden and not removed.
HIDE_NAVIGATION_STYLE = """
.bd-sidebar-primary, .primary-toggle, .search-button, .search-button__button, .prev-next-area
{ display: none !important }
.bd-main { margin-inline: auto }
"""
FONT_URL = re.compile(r"url\(([^():]+\.woff2)\)")


def write_page(run: RunResult, sphinx: SphinxProcess, root: Path = sources.ROOT) -> Path:
    """Write a run's page beside its notebook, and beside the copy of that notebook.

    Parameters
    ----------
    run : RunResult
        The executed notebook and its claims.
    sphinx : SphinxProcess
        An unused process for a page.
    root : Path
        The directory of the book's templates and configuration.

    Returns
    -------
    Path
        The page. It embeds its styles, scripts and images, and so needs no other file.

    Raises
    ------
    BuildError
        If Sphinx fails.
    """
    name = run.output_path.stem
    notebooks = {name: _add_run_heading(run)}
    results = BookResults(notebooks=notebooks, claims=run.claims, mutants=None, seed=0)
    with tempfile.TemporaryDirectory(prefix="td0-") as directory_name:
        work_directory = Path(directory_name).resolve()
        site_directory = _render_page(results, sphinx, root, work_directory)
        page = BeautifulSoup(
            (site_directory / f"notebooks/{name}.html").read_bytes(), "html.parser"
        )
        _embed_download(page, run.output_path)
        _remove_navigation(page)
        _embed_resources(page, site_directory / "notebooks")
    page_path = run.output_path.with_suffix(".html")
    page_path.write_text(str(page))
    shutil.copyfile(page_path, run.latest_path.with_suffix(".html"))
    return page_path


def _add_run_heading(run: RunResult) -> NotebookNode:
    """Return a copy of the notebook that starts with a title and states the run's parameters."""
    notebook = deepcopy(run.notebook)
    cells = notebook.cells
    if not cells or cells[0].cell_type != "markdown" or not cells[0].source.startswith("# "):
        cells.insert(0, new_markdown_cell(f"# `{run.output_path.stem}`"))
    assignments = [f"{name} = {value!r}" for name, value in run.parameters.items()]
    if assignments:
        text = ", ".join(f"<code>{html.escape(assignment)}</code>" for assignment in assignments)
        cells.insert(1, new_markdown_cell(f"<p>Executed with {text}.</p>"))
    return notebook


def _render_page(
    results: BookResults, sphinx: SphinxProcess, root: Path, work_directory: Path
) -> Path:
    """Build a book of one notebook, and return the directory of its site."""
    source_directory = work_directory / "src"
    stage_notebooks(root, source_directory, results)
    (source_directory / "book").mkdir(exist_ok=True)
    (source_directory / "index.md").write_text(INDEX_PAGE)
    shutil.copyfile(root / "book/references.bib", source_directory / "book/references.bib")
    chapters = [{"file": f"notebooks/{name}"} for name in results.notebooks]
    toc = {"format": "jb-book", "root": "index", "chapters": chapters}
    toc_path = work_directory / "_toc.yml"
    toc_path.write_text(json.dumps(toc, ensure_ascii=False))

    static_directory = work_directory / "html/_static"
    static_directory.mkdir(parents=True)
    with ThreadPoolExecutor() as executor:
        scripts = executor.submit(install_scripts, static_directory, source_directory)
        sphinx.build_html(work_directory, root / "_config.yml", toc_path)
        scripts.result()
    return static_directory.parent


def _embed_download(page: BeautifulSoup, notebook_path: Path) -> None:
    """Make the link that downloads the notebook hold its content."""
    for link in page.select(".result a[download]"):
        link["href"] = _make_data_url(notebook_path)
        link["download"] = notebook_path.name


def _remove_navigation(page: BeautifulSoup) -> None:
    """Hide the book's menus, and turn each link to another page into plain text."""
    for link in page.select("link[href]:not([rel=stylesheet])"):
        link.decompose()
    page.select("head")[0].append(page.new_tag("style", string=HIDE_NAVIGATION_STYLE))
    ids = {element["id"] for element in page.select("[id]")}
    for link in page.select("article a[href]"):
        url = urlsplit(str(link["href"]))
        is_on_page = not url.path and unquote(url.fragment) in ids
        if not (url.scheme or is_on_page):
            link.unwrap()


def _embed_resources(page: BeautifulSoup, page_directory: Path) -> None:
    """Replace the URL of each style sheet, script and image of the site by a data URL."""
    for element in page.select("link[href], script[src], img[src]"):
        attribute = "href" if element.name == "link" else "src"
        url = urlsplit(str(element[attribute]))
        path = (page_directory / unquote(url.path)).resolve()
        if not url.scheme and path.is_relative_to(page_directory.parent) and path.is_file():
            element[attribute] = _make_data_url(path)


def _make_data_url(path: Path) -> str:
    """Return the content of `path` as a URL. A style sheet includes its fonts."""
    content = path.read_bytes()
    media_type, _ = mimetypes.guess_file_type(path)
    if path.suffix == ".css":
        style = FONT_URL.sub(
            lambda match: f"url({_make_data_url(path.parent / match[1])})", content.decode()
        )
        content = style.encode()
    return f"data:{media_type or 'application/octet-stream'};base64,{b64encode(content).decode()}"
