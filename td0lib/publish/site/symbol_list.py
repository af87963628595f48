"""Each page's list of symbols, and the check that every symbol on a page is defined.

A symbol is defined by `symbol_table`, or by a line of a Markdown cell tagged ``symbols``::

    - $f$, $f'$: The lengths of the two feature vectors
"""

import html
import re
from collections.abc import Container, Iterable, Iterator, Mapping
from copy import copy

from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell

from td0lib.checks.typesetting import typeset_text
from td0lib.errors import BuildError
from td0lib.publish.site.markup import render_fragment
from td0lib.publish.site.symbol_entry import SymbolEntry
from td0lib.publish.site.symbol_scan import find_formulas, find_symbols, parse_symbol_name
from td0lib.publish.site.symbol_table import SECTIONS, get_page_entries
from td0lib.publish.sources import get_tags

DECLARATION_TAG = "symbols"
MAX_EXCERPT_LENGTH = 70  # Enough of a formula to find it, on one line of the error message.
_DECLARATION = re.compile(r"- (?P<symbols>\$[^$]+\$(?:, \$[^$]+\$)*): (?P<meaning>.+)")
_HTML_FORMULA = re.compile(r"\\\((.+?)\\\)", re.DOTALL)
_HTML_SOURCE_TEXT = re.compile(r"<(pre|script)\b.*?</\1>", re.DOTALL)


def check_symbols(notebooks: Mapping[str, NotebookNode]) -> None:
    """Raise BuildError, naming each page and symbol, if a page uses a symbol with no definition.

    Parameters
    ----------
    notebooks : mapping
        Each executed notebook, by name. All its TeX is read: prose, statements, checks, proof
        steps and tables. The text inside a figure is not.
    """
    usages = {}
    for page, notebook in notebooks.items():
        entries = collect_entries(page, notebook)
        usages[page] = index_formulas_by_symbol(_find_page_formulas(notebook), entries), entries
    require_definitions(usages)


def require_definitions(usages: Mapping[str, tuple[Mapping[str, str], Container[str]]]) -> None:
    """Raise BuildError, naming each location and symbol, if a symbol has no definition.

    Parameters
    ----------
    usages : mapping
        By location: the result of `index_formulas_by_symbol`, and the names that are defined there.
    """
    problems = []
    for location, (formulas_by_name, defined_names) in usages.items():
        for name, tex in formulas_by_name.items():
            if name not in defined_names:
                excerpt = " ".join(tex.split())[:MAX_EXCERPT_LENGTH]
                problems.append(f"  {location}: ${name}$ is not defined. It occurs in ${excerpt}$")
    if problems:
        advice = (
            f"Declare each in a Markdown cell tagged {DECLARATION_TAG}, as '- $x$: Its meaning', "
            "or in td0lib/publish/site/symbol_table.py."
        )
        raise BuildError("\n".join(["Some symbols have no definition:", *problems, advice]))


def add_symbol_list(page: str, notebook: NotebookNode) -> NotebookNode:
    """Return a notebook with its list of symbols as its last cell, in place of its declarations.

    Parameters
    ----------
    page : str
        The notebook's name.
    notebook : NotebookNode
        An executed notebook. It is not modified.

    Raises
    ------
    BuildError
        If a declaration is malformed.
    """
    entries = collect_entries(page, notebook)
    names = index_formulas_by_symbol(_find_page_formulas(notebook), entries)
    used_entries = {entries[name] for name in names if name in entries}
    result = copy(notebook)
    result.cells = [cell for cell in notebook.cells if DECLARATION_TAG not in get_tags(cell)]
    if used_entries:
        local_entries = [x for x in _parse_declarations(page, notebook) if x in used_entries]
        fragment = render_fragment(
            "symbol_list.html.jinja",
            sections=SECTIONS,
            used_entries=used_entries,
            names=names,
            local_entries=local_entries,
            page=page,
            typeset_text=typeset_text,
        )
        result.cells.append(new_markdown_cell(f"## Symbols on this page\n\n{fragment}"))
    return result


def render_symbol_table(*keys: str) -> str:
    """Return the HTML of a table of the notation page, with an anchor for each row.

    Parameters
    ----------
    *keys : str
        The keys of its sections in `SECTIONS`.
    """
    sections_by_key = {section.key: section for section in SECTIONS}
    return render_fragment(
        "symbol_table.html.jinja",
        sections=[sections_by_key[key] for key in keys],
        typeset_text=typeset_text,
    )


def collect_entries(page: str, notebook: NotebookNode) -> dict[str, SymbolEntry]:
    """Return the entries of a page by name.

    Parameters
    ----------
    page : str
        The notebook's name.
    notebook : NotebookNode
        Its declarations take precedence over `symbol_table`.
    """
    entries = dict(get_page_entries(page))
    for entry in _parse_declarations(page, notebook):
        entries |= dict.fromkeys(map(parse_symbol_name, entry.symbols), entry)
    return entries


def _parse_declarations(page: str, notebook: NotebookNode) -> list[SymbolEntry]:
    """Return the entries that a notebook declares."""
    cells = [cell for cell in notebook.cells if DECLARATION_TAG in get_tags(cell)]
    lines = [line for cell in cells for line in cell.source.splitlines() if line.strip()]
    entries = []
    declared_names = set()
    for line in lines:
        declaration = _DECLARATION.fullmatch(line.strip())
        if declaration is None:
            raise BuildError(f"{page}: expected '- $x$: Its meaning', but found {line!r}")
        symbols = tuple(find_formulas(declaration["symbols"]))
        for tex in symbols:
            try:
                name = parse_symbol_name(tex)
            except ValueError as error:
                raise BuildError(f"{page}: {error}") from None
            if name in declared_names:
                raise BuildError(f"{page}: ${tex}$ is declared twice")
            declared_names.add(name)
        entries.append(SymbolEntry(symbols, declaration["meaning"]))
    return entries


def index_formulas_by_symbol(formulas: Iterable[str], names: Container[str]) -> dict[str, str]:
    """Return the first formula in which each symbol occurs, by the symbol's name.

    Parameters
    ----------
    formulas : iterable of str
        TeX without math delimiters.
    names : container of str
        The defined names.
    """
    formulas_by_name: dict[str, str] = {}
    for tex in dict.fromkeys(formulas):
        for name in find_symbols(tex, names):
            formulas_by_name.setdefault(name, tex)
    return formulas_by_name


def find_html_formulas(markup: str) -> list[str]:
    """Return the TeX that MathJax typesets.

    Parameters
    ----------
    markup : str
        HTML. Its code and scripts are skipped.
    """
    text = _HTML_SOURCE_TEXT.sub("", markup)
    return [html.unescape(tex) for tex in _HTML_FORMULA.findall(text)]


def _find_page_formulas(notebook: NotebookNode) -> Iterator[str]:
    """Yield the TeX of the prose and of the outputs."""
    for cell in notebook.cells:
        if cell.cell_type == "markdown" and DECLARATION_TAG not in get_tags(cell):
            yield from find_formulas(cell.source)
        for output in cell.get("outputs", []):
            data = output.get("data", {})
            yield from find_formulas(data.get("text/markdown", ""))
            yield from find_formulas(data.get("text/latex", ""))
            yield from find_html_formulas(data.get("text/html", ""))
