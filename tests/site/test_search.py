"""The ranking of the search page."""

import pytest

LIST_RESULTS_SCRIPT = """() => [...document.querySelectorAll("#search-results li > a")]
    .map(link => link.getAttribute("href"))"""


@pytest.fixture(scope="module")
def tabs(open_shared_tab):
    return {
        origin: open_shared_tab("search", origin, mathjax=False) for origin in ("served", "disk")
    }


def list_results(tab, query):
    search_box = tab.page.locator(".bd-search-container input")
    search_box.fill(query)
    with tab.page.expect_navigation():
        search_box.press("Enter")
    assert tab.errors == []
    return tab.page.evaluate(LIST_RESULTS_SCRIPT)


@pytest.mark.parametrize(
    ("origin", "query", "expected_url"),
    [
        ("served", "(31)", "book/equations.html#equation-31"),
        ("served", "Lemma 5.8", "notebooks/lemma_5_8.html#lemma-5-8"),
        ("disk", "(31)", "book/equations.html#equation-31"),
        ("disk", "eq. 4", "book/equations.html#equation-4"),
        ("disk", "corollary 5.5", "notebooks/lemma_5_1.html#corollary-5-5"),
        ("disk", "thm3.5", "notebooks/theorem_3_5.html#theorem-3-5"),
        ("disk", "B.1", "notebooks/lemma_B_1.html#lemma-b-1"),
        ("disk", "assumption A2", "book/notation.html#a2"),
        ("disk", "two-state", "book/catalog.html#problem-two-state"),
        ("disk", "exact_mse", "book/manual/api.html#td0lib.exact_mse"),
    ],
)
def test_search_puts_named_target_first(tabs, origin, query, expected_url):
    assert list_results(tabs[origin], query)[0] == expected_url


@pytest.mark.parametrize(
    ("origin", "query", "expected_page"),
    [
        ("served", "Azuma", "notebooks/lemma_5_8.html"),
        ("disk", "Azuma", "notebooks/lemma_5_8.html"),
        ("disk", "variation of parameters", "notebooks/lemma_A_1.html"),
        ("disk", "Szepesvari", "notebooks/later_results.html"),
    ],
)
def test_search_puts_page_about_a_topic_first_or_second(tabs, origin, query, expected_page):
    results = list_results(tabs[origin], query)

    assert expected_page in [url.partition("#")[0] for url in results[:2]]


@pytest.mark.parametrize("query", ["<b>qqq</b> (", "?!"])
def test_search_shows_unmatched_query_as_text(tabs, query):
    tab = tabs["disk"]

    assert list_results(tab, query) == []
    assert tab.page.locator(".search-summary").inner_text() == f"Nothing matches “{query}”."


def test_search_typesets_formulas_in_excerpts(open_tab):
    tab = open_tab("search", "disk", width=400, suffix="?q=K_p")

    tab.page.locator(".search-excerpt mark mjx-container").first.wait_for()
    assert tab.errors == []
