"""Symbols: how TeX is scanned, that the library's are all defined, and that a gap fails a build."""

import importlib
import pkgutil

import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from td0lib import statements
from td0lib.checks.kernel.terms import Function, Term
from td0lib.checks.proofs.formulas import Definition
from td0lib.errors import BuildError
from td0lib.publish import sources
from td0lib.publish.site.symbol_entry import format_symbol
from td0lib.publish.site.symbol_list import add_symbol_list, check_symbols, render_symbol_table
from td0lib.publish.site.symbol_scan import find_formulas, find_symbols, parse_symbol_name
from td0lib.publish.site.symbol_table import SECTIONS
from td0lib.theory import paper, symbols
from td0lib.theory.formula import Formula, Symbol

DECLARED = [
    r"\theta_n",
    r"\theta^*",
    "K_p",
    "K_p^+",
    "c_i",
    "n",
    "k",
    "g_n(x)",
    r"E^{\mathrm d}_{i,j}",
]
# Variables of a formula's argument, which each page that shows the formula declares.
PAGE_VARIABLES = frozenset({"x"})


def make_notebook(*cells):
    return new_notebook(cells=[new_markdown_cell("# Title"), *cells])


def make_output_cell(mime_type, content):
    return new_code_cell(outputs=[new_output("display_data", {mime_type: content})])


def make_declarations(text):
    return new_markdown_cell(text, metadata={"tags": ["symbols"]})


def list_library_symbols():
    modules = [symbols]
    for package in (paper, statements):
        names = [x.name for x in pkgutil.iter_modules(package.__path__, f"{package.__name__}.")]
        modules += map(importlib.import_module, names)
    values = [value for module in modules for value in vars(module).values()]
    kinds = Symbol | Formula | Term | Function | Definition
    return {format_symbol(value) for value in values if isinstance(value, kinds)}


@pytest.mark.parametrize(
    ("tex", "expected"),
    [
        (r"\theta_{k+1} - \theta^{*}", [r"\theta_#", "k", r"\theta^{*}"]),
        (r"K_p^+ K_{p}^2 K_q", ["K_p^{+}", "K_p", "K_q"]),
        (r"\theta_q", [r"\theta_#", "q"]),
        (r"e^{-q n}", ["q", "n"]),
        (r"c_0 + c", ["c_#", "c"]),
        (r"g_3(n) + g_k", ["g_#(", "n", "g_#(", "k"]),
        (r"E^{\mathrm{d}} + E^{\mathrm m}", ["E_#^{d}", "E^{m}"]),
        (r"\bar\theta + \theta'", [r"\bar{\theta}", r"\theta'"]),
        (r"\displaystyle \text{if }\mathbb E\,\operatorname{tr}\mathrm{bias}_n\in L^1", ["n"]),
        (r"\frac{q}{\sqrt{z}}", ["q", "z"]),
    ],
)
def test_find_symbols_resolves_indices_labels_and_words(tex, expected):
    assert find_symbols(tex, set(map(parse_symbol_name, DECLARED))) == expected


def test_find_formulas_skips_code_and_escaped_dollars():
    markdown = "`$a$` \\$5 or \\$6, $b$\n\n$$c\n$$\n\n```sh\necho $d $e\n```\n"
    assert find_formulas(markdown) == ["b", "c\n"]


def test_symbol_table_defines_every_library_symbol():
    entries = [entry for section in SECTIONS for entry in section.entries]
    names = {parse_symbol_name(tex) for entry in entries for tex in entry.symbols}
    used_names = {name for tex in list_library_symbols() for name in find_symbols(tex, names)}
    assert len(used_names) > 90
    assert used_names - names == PAGE_VARIABLES


def test_symbol_table_has_unique_anchors_and_existing_pages():
    anchors = [section.format_anchor(x) for section in SECTIONS for x in section.entries]
    assert len(set(anchors)) == len(anchors)
    html = render_symbol_table(*(section.key for section in SECTIONS))
    assert all(f'id="{anchor}"' in html for anchor in anchors)
    pages = {page for section in SECTIONS for x in section.entries for page in (x.page, *x.scope)}
    assert pages - {""} <= set(sources.find_notebooks())


@pytest.mark.parametrize(
    "cell",
    [
        new_markdown_cell("So $n \\le K_q$."),
        make_output_cell("text/markdown", "| $K_q$ |"),
        make_output_cell("text/latex", r"$\displaystyle K_q = 1$"),
        make_output_cell("text/html", r'<span class="math">\(n &lt; K_q\)</span>'),
    ],
)
def test_check_symbols_names_page_and_undefined_symbol(cell):
    with pytest.raises(BuildError, match=r"lemma_4_1: \$K_q\$ is not defined"):
        check_symbols({"lemma_4_1": make_notebook(cell)})
    check_symbols({"lemma_4_1": make_notebook(cell, make_declarations("- $K_q$: A constant"))})


@pytest.mark.parametrize(
    ("page", "tex"), [("primer", r"\lambda"), ("lemma_5_4", "K_p"), ("lemma_5_8", r"\kappa")]
)
def test_check_symbols_rejects_symbol_of_another_page(page, tex):
    with pytest.raises(BuildError, match=page):
        check_symbols({page: make_notebook(new_markdown_cell(f"${tex}$"))})


@pytest.mark.parametrize(
    ("page", "anchor"),
    [("lemma_4_1", "symbol-mean-square-lambda"), ("lemma_5_8", "symbol-concentration-lambda")],
)
def test_symbol_list_links_the_meaning_of_its_page(page, anchor):
    result = add_symbol_list(page, make_notebook(new_markdown_cell(r"$\lambda$")))
    assert result.cells[-1].source.count("notation.html#") == 1
    assert f'#{anchor}"' in result.cells[-1].source


def test_symbol_list_omits_unused_symbols_of_a_group():
    result = add_symbol_list("primer", make_notebook(new_markdown_cell(r"$\lambda_{\max}$")))
    assert "The largest eigenvalue" in result.cells[-1].source
    assert r"\lambda_{\min}" not in result.cells[-1].source


def test_symbol_list_prefers_declarations_and_replaces_their_cell():
    declarations = make_declarations("- $d$: A distance\n- $q$: Never used")
    notebook = make_notebook(declarations, new_markdown_cell("$d$"))
    result = add_symbol_list("primer", notebook)
    assert "A distance" in result.cells[-1].source
    assert "features" not in result.cells[-1].source
    assert "Never used" not in result.cells[-1].source
    assert declarations not in result.cells
    assert declarations in notebook.cells


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("$q$ is a number", "expected"),
        ("- $1$: One", "does not start with a symbol"),
        ("- $q_n$: First\n- $q_k$: Second", "declared twice"),
    ],
)
def test_check_symbols_rejects_malformed_declaration(text, message):
    with pytest.raises(BuildError, match=f"primer: .*{message}"):
        check_symbols({"primer": make_notebook(make_declarations(text))})
