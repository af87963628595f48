"""On the errata page, each erratum defines its own symbols."""

import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_markdown_cell, new_notebook

from td0lib.errors import BuildError
from td0lib.publish.site.symbol_errata import check_errata_prose, render_standalone_erratum

DECLARATIONS = new_markdown_cell("- $q$: The ratio to $z$\n- $z$: A length\n- $y$: Unused")
DECLARATIONS.metadata.tags = ["symbols"]


def render_symbols(page, printed, witness=None):
    erratum = {"kind": "typo", "place": "Step 1", "anchor": "erratum-1", "printed": printed}
    erratum |= {"why": "", "repair": "", "downstream": "", "witness": witness, "repair_checks": []}
    html = render_standalone_erratum(erratum, page, new_notebook(cells=[DECLARATIONS]))
    assert "\n" not in html.strip()  # Markdown would end the HTML at a blank line.
    return BeautifulSoup(html, "html.parser").select_one(".erratum-symbols")


def list_urls(symbols):
    return [link["href"] for link in symbols.select("a")]


@pytest.mark.parametrize(
    ("page", "section"), [("lemma_4_1", "mean-square"), ("lemma_5_8", "concentration")]
)
def test_erratum_links_the_meaning_of_its_own_page(page, section):
    symbols = render_symbols(page, r"$\lambda < n$")
    assert list_urls(symbols) == [f"notation.html#symbol-{section}-lambda"]
    assert "the decay rate" in symbols.text


def test_erratum_defines_local_symbols_of_its_counterexample_and_of_their_meanings():
    witness = {"anchor": "check-1", "html": r'<span class="math">\(q\)</span>'}
    symbols = render_symbols("lemma_4_1", "No formula.", witness)
    assert symbols.text == r"\(q\): the ratio to \(z\); \(z\): a length."
    assert set(list_urls(symbols)) == {"../notebooks/lemma_4_1.html#symbols-on-this-page"}


def test_erratum_without_symbols_has_no_list():
    assert render_symbols("lemma_4_1", "No formula.") is None


def test_erratum_with_undefined_symbol_fails_build():
    with pytest.raises(BuildError, match=r"errata, Step 1: \$K_p\$ is not defined"):
        render_symbols("lemma_5_8", "$K_p$")


def test_check_errata_prose_rejects_symbol_of_one_page():
    check_errata_prose(r"The rate $n^{-\sigma}$.")
    with pytest.raises(BuildError, match=r"errata: \$K_p\$ is not defined"):
        check_errata_prose("The constant $K_p$.")
