"""The built files: links, downloads and the errata."""

import re
import sys
import tempfile
from collections import Counter
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import jupytext
import nbformat
import pytest
from bs4 import BeautifulSoup

from td0lib.checks.anchors import create_anchor
from td0lib.model.catalog import get_catalog_descriptions
from td0lib.publish.site.pdf import PDF_FILE_NAME

ROOT = Path(__file__).parents[2]
# Most of the markup, with no id or link in it.
HIGHLIGHTED_CODE = re.compile(r"<pre><span></span>.*?</pre>", re.DOTALL)
NOTEBOOK_PATHS = sorted(ROOT.glob("notebooks/*.py"))


@cache
def parse_html(path):
    return BeautifulSoup(HIGHLIGHTED_CODE.sub("", path.read_text()), "html.parser")


@cache
def count_ids(path):
    return Counter(element["id"] for element in parse_html(path).find_all(id=True))


def test_page_links_resolve(site, page_name):
    page_path = site / f"{page_name}.html"
    for element in parse_html(page_path).select("[href], [src]"):
        url = urlsplit(element.get("href") or element.get("src") or "")
        if url.scheme == "data":
            continue
        if url.scheme:
            assert element.name == "a", f"{element} loads an external resource"
            continue
        target_path = page_path
        if url.path:
            target_path = (page_path.parent / unquote(url.path)).resolve()
        assert target_path.is_file(), element
        assert target_path.is_relative_to(site), element
        if url.fragment:
            assert count_ids(target_path)[unquote(url.fragment)] == 1, element


def test_site_files_contain_no_local_path(site):
    directories = {ROOT, site, Path(sys.prefix), Path.home(), Path(tempfile.gettempdir())}
    # The filesystem root would match every slash.
    prefixes = [f"{directory}/" for directory in directories if len(directory.parts) > 1]
    paths = [site / "searchindex.js"]
    for pattern in ("*.html", "*.ipynb", "*.json"):
        paths += site.rglob(pattern)

    for path in paths:
        text = path.read_text()
        assert [prefix for prefix in prefixes if prefix in text] == [], path


@pytest.mark.parametrize("source_path", NOTEBOOK_PATHS, ids=lambda path: path.stem)
def test_notebook_download_matches_its_source(site, source_path):
    download = nbformat.read(site / f"notebooks/{source_path.stem}.ipynb", as_version=4)
    source = jupytext.read(source_path, fmt="py:percent")
    html = (site / f"notebooks/{source_path.stem}.html").read_text()

    nbformat.validate(download)
    assert [cell.source for cell in download.cells] == [cell.source for cell in source.cells]
    assert download.metadata.kernelspec.name == "python3"
    assert "# Parameters" not in html


def test_claim_pages_show_every_verdict_and_check(site, claims):
    for claim in claims:
        page = parse_html(site / claim["page"])
        page_claims = [other for other in claims if other["page"] == claim["page"]]
        check_count = sum(len(other["checks"]) for other in page_claims)

        badge_class = "finding" if "finding" in claim else claim["verdict"]
        assert page.select(f".result .verdict.{badge_class}"), claim["id"]
        assert len(page.select(".check")) == check_count, claim["id"]


def test_claim_pages_link_to_dependencies_and_dependents(site, claims):
    for claim in claims:
        related_ids = claim["uses"] + claim["used_by"]
        expected_links = {f"../{other['url']}" for other in claims if other["id"] in related_ids}
        links = {link["href"] for link in parse_html(site / claim["page"]).select(".result a")}

        assert expected_links <= links, claim["id"]


def test_errata_page_lists_every_erratum(site, claims):
    boxes = parse_html(site / "book/errata.html").select(".erratum")
    links = {box["id"]: {link["href"] for link in box.select("a")} for box in boxes}

    assert set(links) == {erratum["anchor"] for claim in claims for erratum in claim["errata"]}
    for claim in claims:
        for erratum in claim["errata"]:
            assert f"../{claim['page']}#{erratum['anchor']}" in links[erratum["anchor"]]


def test_errata_page_shows_values_and_symbols_of_each_false_statement(site):
    boxes = parse_html(site / "book/errata.html").select(".erratum-statement")

    assert boxes
    for box in boxes:
        assert r"\lnot" not in box.select_one(".check-formula").text, box["id"]
        assert box.select(".erratum-symbols a"), box["id"]


def test_every_address_exists_once(site, claims):
    urls = [f"book/equations.html#equation-{number}" for number in range(1, 42)]
    urls += [f"book/catalog.html#problem-{name}" for name in get_catalog_descriptions()]
    for claim in claims:
        urls.append(claim["url"])
        urls += [f"{claim['page']}#{item['anchor']}" for item in claim["checks"] + claim["errata"]]

    for url in urls:
        path, fragment = url.split("#")
        assert count_ids(site / path)[fragment] == 1, url


def test_page_links_every_equation_assumption_and_result(site, claims, page_name):
    titles = [re.escape(claim["title"]) for claim in claims if not claim.get("beyond")]
    mention = re.compile(rf"(?<=\s)(\(([1-9]|[1-3]\d|4[01])\)|A[12]\b|({'|'.join(titles)})\b)")
    # A name is plain text in a heading, in TeX or code, and inside the element that it names.
    exempt_elements = "a, h1, h2, h3, h4, code, pre, script, summary, svg, .math, .no-links"
    article = parse_html(site / f"{page_name}.html").article

    for text in article.find_all(string=mention):
        if not text.parent.css.closest(exempt_elements):
            own_ids = {parent.get("id") for parent in text.parents}
            for match in mention.finditer(text):
                fragment = create_anchor(match[0])
                assert own_ids & {fragment, f"equation-{fragment}"}, text


def test_front_page_links_to_claim_url_and_agrees_on_check_counts(site, claims):
    front_page = parse_html(site / "book/index.html")
    total = sum(len(claim["checks"]) for claim in claims)

    assert front_page.select_one(".check-count").string == f"{total:,} checks"
    for claim in claims:
        link_selector = f'a[href="../{claim["url"]}"]'
        row = front_page.select_one(f"td:first-child {link_selector}").find_parent("tr")
        header = parse_html(site / claim["page"]).select_one(f".result b > {link_selector}")
        count = len(claim["checks"])
        assert row.select("td")[-1].get_text() == str(count)
        assert header.find_next(class_="check-count").string == f"{count} checks"


@pytest.mark.parametrize("name", ["assumptions_fail", "section_6"])
def test_failure_page_does_not_open_with_holds(site, name):
    header = parse_html(site / f"notebooks/{name}.html").select_one(".result")

    assert header.select(".verdict")
    assert header.select(".verdict.holds") == []


def test_front_page_links_to_pdf_exactly_if_it_exists(site):
    links = parse_html(site / "book/index.html").select(f'a[href="../{PDF_FILE_NAME}"]')

    assert bool(links) == (site / PDF_FILE_NAME).exists()


def test_trust_page_names_the_mutation_command(site):
    assert "td0 mutate" in parse_html(site / "book/trust.html").get_text()
