"""Write Jupyter Book's sources: the rendered prose pages and the executed notebooks."""

import json
import platform
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import jinja2
from nbformat import NotebookNode

from td0lib.checks.anchors import create_anchor
from td0lib.checks.axioms import AXIOMS
from td0lib.checks.proofs.latex import format_term
from td0lib.checks.records import ClaimRecord
from td0lib.checks.typesetting import typeset_formula, typeset_text
from td0lib.publish.formatting import format_number
from td0lib.publish.mutation.records import MutantRecord
from td0lib.publish.notebook.figures import NARROW_IMAGE_KEY
from td0lib.publish.site.catalog_page import format_vector, list_catalog_entries
from td0lib.publish.site.equation_index import build_equation_index
from td0lib.publish.site.page_layout import arrange_page_cells
from td0lib.publish.site.pdf import PDF_FILE_NAME
from td0lib.publish.site.proof_map import VERDICT_LABELS, find_assumptions, render_proof_map
from td0lib.publish.site.symbol_errata import (
    ERRATA_PAGE,
    check_errata_prose,
    render_standalone_erratum,
)
from td0lib.publish.site.symbol_list import add_symbol_list, render_symbol_table
from td0lib.publish.sources import get_tags

# The distributions whose versions the colophon lists.
REPORTED_DISTRIBUTIONS = (
    "td0lib",
    "numpy",
    "scipy",
    "numba",
    "sympy",
    "mpmath",
    "z3-solver",
    "papermill",
    "jupyter-book",
)
SYMBOL_LIST_HEADING = "## Symbols on this page"  # the header links to it
THEME_TEMPLATE_NAMES = ("layout.html", "search.html")  # Sphinx renders these, after staging


@dataclass(frozen=True, kw_only=True)
class BookResults:
    """All that a build computed, and that the pages quote.

    Attributes
    ----------
    notebooks : mapping
        Each executed notebook, by name.
    claims : list of ClaimRecord
        The claims, with their derived verdicts.
    mutants : list of MutantRecord or None
        The last mutation run, if it was made on these sources.
    seed : int
        The seed of the simulations.
    """

    notebooks: Mapping[str, NotebookNode]
    claims: list[ClaimRecord]
    mutants: list[MutantRecord] | None
    seed: int

    @property
    def seconds(self) -> dict[str, float]:
        """The running time of each notebook, by name."""
        return {name: notebook.metadata.seconds for name, notebook in self.notebooks.items()}


@dataclass(frozen=True, kw_only=True)
class _FrontFigure:
    """The front page's figure, as base64 PNG for wide and for narrow screens, and its texts."""

    png: str
    narrow_png: str
    alt: str
    caption: str


def stage_sources(
    root: Path, staging_directory: Path, results: BookResults, *, has_pdf: bool = False
) -> None:
    """Write the directory that Jupyter Book builds.

    Parameters
    ----------
    root : Path
        The directory of the book's sources.
    staging_directory : Path
        It must not exist yet.
    results : BookResults
        What the pages quote.
    has_pdf : bool
        Whether the pages may link to the PDF.
    """
    stage_notebooks(root, staging_directory, results)
    book_directory = staging_directory / "book"
    _copy_contents(root / "book", book_directory, ignored_pattern="_*")
    templates = _create_template_environment(root, results)
    templates.globals["front"] = _find_front_figure(results)
    templates.globals["pdf_url"] = PDF_FILE_NAME if has_pdf else None
    for path in book_directory.rglob("*.md"):
        template = templates.get_template(path.relative_to(book_directory).as_posix())
        markdown = template.render()
        if path.stem == ERRATA_PAGE:
            check_errata_prose(markdown)
        path.write_text(markdown)


def stage_notebooks(root: Path, staging_directory: Path, results: BookResults) -> None:
    """Write the notebooks' pages and downloads, and the theme's files, but no prose page.

    Parameters
    ----------
    root : Path
        The directory of the book's sources.
    staging_directory : Path
        It must not exist yet.
    results : BookResults
        Its claims may use claims that it lacks, which are then named without a link.
    """
    _copy_contents(root / "book/_static", staging_directory / "_static")
    (staging_directory / "_templates").mkdir()
    for name in THEME_TEMPLATE_NAMES:
        shutil.copyfile(root / "book/_templates" / name, staging_directory / "_templates" / name)
    templates = _create_template_environment(root, results)
    _write_notebooks(results, templates.get_template("_templates/header.md"), staging_directory)


def _copy_contents(source: Path, destination: Path, ignored_pattern: str = "") -> None:
    """Copy a directory's files without permissions, since an installed package may be read-only."""
    ignore = shutil.ignore_patterns(ignored_pattern)
    shutil.copytree(source, destination, ignore=ignore, copy_function=shutil.copyfile)


def _create_template_environment(root: Path, results: BookResults) -> jinja2.Environment:
    """Return the filters and variables of the prose pages."""
    environment = jinja2.Environment(
        # Jinja's default braces would collide with TeX.
        block_start_string="<%",
        block_end_string="%>",
        variable_start_string="<<",
        variable_end_string=">>",
        comment_start_string="<#",
        comment_end_string="#>",
        loader=jinja2.FileSystemLoader(root / "book"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        create_anchor=create_anchor,
        format_number=format_number,
        format_term=format_term,
        format_vector=format_vector,
        typeset_formula=typeset_formula,
        typeset_text=typeset_text,
    )
    versions = {name: metadata.version(name) for name in REPORTED_DISTRIBUTIONS}
    environment.globals.update(
        claims={claim["id"]: claim for claim in results.claims},
        notebooks=results.notebooks,
        mutants=results.mutants,
        axioms=AXIOMS,
        VERDICT_LABELS=VERDICT_LABELS,
        render_proof_map=render_proof_map,
        render_standalone_erratum=render_standalone_erratum,
        find_assumptions=find_assumptions,
        build_equation_index=build_equation_index,
        list_catalog_entries=list_catalog_entries,
        render_symbol_table=render_symbol_table,
        build={
            "seed": results.seed,
            "commit": _describe_commit(root),
            "versions": {"Python": platform.python_version()} | versions,
            "seconds": results.seconds,
        },
    )
    return environment


def _find_front_figure(results: BookResults) -> _FrontFigure | None:
    """Return the figure of the cell tagged ``front``, whose outputs are a figure and a caption."""
    cells = [*notebook.cells for notebook in results.notebooks.values()]
    for cell in cells:
        if "front" in get_tags(cell):
            figure, caption = cell.outputs
            png = figure.data["image/png"]
            return _FrontFigure(
                png=png,
                narrow_png=figure.metadata.get(NARROW_IMAGE_KEY, png),
                alt=figure.data["text/plain"],
                caption=caption.data["text/markdown"],
            )
    return None


def _write_notebooks(
    results: BookResults, header_template: jinja2.Template, staging_directory: Path
) -> None:
    """Write each notebook twice: as its page, and unchanged as the download beside that page."""
    page_directory = staging_directory / "notebooks"
    download_directory = staging_directory / "_extra/notebooks"
    page_directory.mkdir()
    download_directory.mkdir(parents=True)
    for name, notebook in results.notebooks.items():
        page_claims = [claim for claim in results.claims if claim["notebook"] == name]
        content = add_symbol_list(name, notebook)
        has_symbol_list = any(cell.source.startswith(SYMBOL_LIST_HEADING) for cell in content.cells)
        header = header_template.render(
            page_claims=page_claims, name=name, has_symbol_list=has_symbol_list
        )
        page = arrange_page_cells(content, header)
        # With random ids, Sphinx would parse an unchanged page again.
        for index, cell in enumerate(page.cells):
            cell.id = f"cell-{index}"
        (page_directory / f"{name}.ipynb").write_text(json.dumps(page))
        (download_directory / f"{name}.ipynb").write_text(json.dumps(notebook, indent=1))


def _describe_commit(root: Path) -> str | None:
    """Return the checkout's commit, or None outside a Git checkout."""
    if not (root / ".git").exists() or not shutil.which("git"):
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=12"]
    return subprocess.run(command, cwd=root, capture_output=True, text=True).stdout.strip()
