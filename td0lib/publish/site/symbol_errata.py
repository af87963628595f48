"""The symbols of the errata page, on which each erratum is read away from its own page."""

from collections.abc import Mapping

from nbformat import NotebookNode

from td0lib.checks.records import ErratumRecord
from td0lib.checks.rendering import render_erratum
from td0lib.checks.typesetting import typeset_text
from td0lib.publish.site.markup import render_fragment
from td0lib.publish.site.symbol_entry import SymbolEntry
from td0lib.publish.site.symbol_list import (
    collect_entries,
    find_html_formulas,
    index_formulas_by_symbol,
    require_definitions,
)
from td0lib.publish.site.symbol_scan import find_formulas
from td0lib.publish.site.symbol_table import SECTIONS, get_page_entries

ERRATA_PAGE = "errata"
# Standard notation, such as the indices and the identity matrix, which no erratum lists.
_STANDARD_SECTION_KEY = "general"


def render_standalone_erratum(erratum: ErratumRecord, page: str, notebook: NotebookNode) -> str:
    """Return the HTML of an erratum for the errata page, with the meaning of each of its symbols.

    Parameters
    ----------
    erratum : ErratumRecord
        Its counterexample and the titles of its checks are scanned too.
    page : str
        The name of the notebook that records it, which decides what a symbol means.
    notebook : NotebookNode
        That notebook, for the symbols that it declares.

    Raises
    ------
    BuildError
        If a symbol of the erratum has no definition on `page`.
    """
    page_url = f"../notebooks/{page}.html"
    entries = collect_entries(page, notebook)
    formulas = find_html_formulas(render_erratum(erratum, page_url))
    formulas_by_name = index_formulas_by_symbol(formulas, entries)
    require_definitions({f"{ERRATA_PAGE}, {erratum['place']}": (formulas_by_name, entries)})
    names = _add_symbols_of_meanings(list(formulas_by_name), entries)

    sections = [x for x in SECTIONS if x.pages is None or page in x.pages]
    sections_by_entry = {entry: section for section in sections for entry in section.entries}
    rows = []
    for entry in dict.fromkeys(entries[name] for name in names):
        section = sections_by_entry.get(entry)
        if section is None:
            rows.append((entry, f"{page_url}#symbols-on-this-page"))
        elif section.key != _STANDARD_SECTION_KEY:
            url = f"notation.html#{section.format_anchor(entry)}"
            rows.append((entry.select_symbols(names), url))
    symbols = render_fragment("symbol_line.html.jinja", rows=rows, typeset_text=typeset_text)
    return render_erratum(erratum, page_url, symbols.strip())


def check_errata_prose(markdown: str) -> None:
    """Raise BuildError if the errata page's prose uses a symbol that only some pages define.

    Parameters
    ----------
    markdown : str
        The rendered page. Its errata are HTML, which `render_standalone_erratum` has checked.
    """
    entries = get_page_entries(ERRATA_PAGE)
    formulas_by_name = index_formulas_by_symbol(find_formulas(markdown), entries)
    require_definitions({ERRATA_PAGE: (formulas_by_name, entries)})


def _add_symbols_of_meanings(names: list[str], entries: Mapping[str, SymbolEntry]) -> list[str]:
    """Return `names`, then the defined symbols that their meanings mention, transitively."""
    result = list(names)
    for name in result:  # The loop also visits what it appends.
        formulas = find_formulas(entries[name].meaning)
        mentioned = index_formulas_by_symbol(formulas, entries)
        result += [other for other in mentioned if other in entries and other not in result]
    return result
