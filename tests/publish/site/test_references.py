"""Which mentions become links, and which anchors a page gets."""

import pytest

from td0lib.errors import BuildError
from td0lib.publish.site.anchors import add_claim_anchors, check_anchors
from td0lib.publish.site.pages import Page
from td0lib.publish.site.references import collect_targets, link_references

CLAIM_TITLES = ["Lemma 5.1", "Lemma 5.4", "Lemma A.1", "Theorem 3.1", "Corollary 5.5", "Section 2"]
PROBLEM_NAMES = ["coin", "flip", "two-state", "two-state-scalar", "garnet", "walk5", "defective"]
TARGETS = {
    name: f"book/targets.html#{index}"
    for index, name in enumerate(["(1)", "(17)", "A1", "A2", *CLAIM_TITLES, *PROBLEM_NAMES])
}


def parse_page(html, url="notebooks/page.html"):
    return Page.parse(url, f'<body><article class="bd-article">{html}</article></body>')


def list_linked_names(html):
    page = parse_page(html)
    link_references(page, TARGETS)
    names_by_href = {f"../{url}": name for name, url in TARGETS.items()}
    return [names_by_href[link["href"]] for link in page.article.select("a.mention")]


def make_claim(title, fragment, check_anchor="absent"):
    return {
        "title": title,
        "page": "notebooks/page.html",
        "url": f"notebooks/page.html#{fragment}",
        "checks": [{"anchor": check_anchor}],
    }


@pytest.mark.parametrize(
    ("html", "expected_names"),
    [
        ("<p>By (17), (1) and A2.</p>", ["(17)", "(1)", "A2"]),
        ('<b class="check-method">(17) ✓ symbolic</b>', ["(17)"]),
        (r'<span class="math">\(\mathcal A_2\)</span>', ["A2"]),
        (r'<span class="math">\(\mathcal{A}_{1}\)</span>', ["A1"]),
        ("<p>Lemma A.1's proof, and Theorem\n3.1.</p>", ["Lemma A.1", "Theorem 3.1"]),
        ("<p>Lemmas 5.1, 5.4 and A.1 hold</p>", ["Lemma 5.1", "Lemma 5.4", "Lemma A.1"]),
        ("<p>Corollaries 5.3 and 5.5</p>", ["Corollary 5.5"]),
        ("<p>Theorem 3.1 of Dalal et al.</p>", ["Theorem 3.1"]),
        ("<p>Lemma 5.1 in Section 2.</p>", ["Lemma 5.1", "Section 2"]),
        ("<td><p>flip</p></td><td>coin, rescaled</td>", ["flip", "coin"]),
        ("<p><code>coin</code> and <em>flip</em></p>", ["coin", "flip"]),
        ("<p>On flip with the two-state problem</p>", ["flip", "two-state"]),
        ("<p>the two-state problem flip</p>", ["flip"]),
        ("<p>two-state-scalar, walk5, garnet-3.</p>", ["two-state-scalar", "walk5", "garnet"]),
    ],
)
def test_link_references_links_mention(html, expected_names):
    assert list_linked_names(html) == expected_names


@pytest.mark.parametrize(
    "html",
    [
        "<p>TD(0), O(1), f(x)(1), (42) and (1, 2)</p>",
        r'<p><span class="math">\(O\)</span>(1)</p>',
        r'<span class="math">\(x (17) + \mathcal A_2\)</span>',
        "<p>satisfies_A2, A20 and BA2</p>",
        "<p>Lemma 5.10, Section 2.1 and Theorem 1</p>",
        "<p>Theorem 3.1 of Patil et al., and their Lemma 5.1</p>",
        "<p>Samsonov et al., Theorem 3.1; Lemma 5.4 in Srikant and Ying</p>",
        "<p>a fair coin, a defective matrix, a two-state problem, signs that flip</p>",
        "<p>a sequence of coin tosses, and walk5.yaml</p>",
        "<h2>Lemma 5.1</h2><pre>A2</pre><code>f(1) A2</code><textarea>(17)</textarea>",
        '<a href="x.html">Lemma 5.1</a><p class="no-links">A2</p>',
    ],
)
def test_link_references_leaves_other_text(html):
    assert list_linked_names(html) == []


def test_link_references_keeps_text_and_code():
    code = '<pre><span></span><span class="n">a &lt; A2</span></pre>'
    page = parse_page(f"<p>&lt;b&gt; (17) &amp; A2</p>{code}")

    link_references(page, TARGETS)

    assert page.article.p.get_text() == "<b> (17) & A2"
    assert page.article.find("b") is None
    assert code in page.serialize()


def test_link_references_skips_mention_inside_its_target():
    page = parse_page('<div id="lemma-1">Lemma 1</div><p>Lemma 1</p>')

    link_references(page, {"Lemma 1": "notebooks/page.html#lemma-1"})

    assert [(a.parent.name, a["href"]) for a in page.article("a")] == [("p", "#lemma-1")]


def test_collect_targets_omits_names_whose_page_is_absent():
    pages = [parse_page('<p id="equation-3"></p><p id="other"></p>', "book/equations.html")]

    targets = collect_targets(pages, [make_claim("Lemma 1", "lemma-1")])

    assert targets == {"(3)": "book/equations.html#equation-3"}


def test_add_claim_anchors_uses_box_heading_or_first_check():
    page = parse_page(
        '<h1>Page</h1><div id="boxed"></div><h2>Remark 1.10</h2><h2>Remark 1.1: x</h2>'
        '<h2>Bound</h2><div id="first-check"></div>'
    )
    claims = [
        make_claim("Lemma 1", "boxed"),
        make_claim("Remark 1.1", "remark"),
        make_claim("Sharp bound", "sharp", "first-check"),
    ]

    add_claim_anchors(page, claims)

    assert page.list_ids() == ["boxed", "remark", "sharp", "first-check"]
    assert page.article.find(id="remark").next_sibling.string == "Remark 1.1: x"
    assert page.article.find(id="sharp").next_sibling.string == "Bound"


@pytest.mark.parametrize(
    ("html", "message"),
    [
        ('<p id="x"></p><p id="x"></p>', "2 elements with the id x"),
        ('<a href="../book/other.html#absent"></a>', "book/other.html#absent, which does not"),
        ('<a href="#present"></a>', "notebooks/page.html#present, which does not"),
    ],
)
def test_check_anchors_refuses_broken_anchor(html, message):
    pages = [parse_page(html), parse_page('<p id="present"></p>', "book/other.html")]

    with pytest.raises(BuildError, match=message):
        check_anchors(pages)


def test_link_references_tells_a_repaired_statement_from_the_printed_one():
    page = parse_page('<i id="lemma-4-1-repaired"></i><p>Lemma 4.1; Lemma 4.1, repaired</p>')
    link_references(page, collect_targets([page], [make_claim("Lemma 4.1", "lemma-4-1")]))
    hrefs = [link["href"] for link in page.article.select("a.mention")]
    assert hrefs == ["#lemma-4-1", "#lemma-4-1-repaired"]
