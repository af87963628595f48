"""Join the site's pages into the one HTML document that becomes the PDF."""

import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from bs4 import BeautifulSoup, Tag

from td0lib.checks.anchors import create_anchor
from td0lib.publish.site.markup import render_fragment
from td0lib.publish.site.pages import Page, read_pages

FRONT_PAGE_URL = "book/index.html"
# Controls, and folded code, which would triple the page count. The notebooks hold that code.
# A page's header is omitted too if all of its content is.
_OMITTED_SELECTOR = (
    "details.hide, button, source, .box-tools, .headerlink, .permalink, .toctree-wrapper, "
    ".web-only, .result:not(:has(> :not(.web-only)))"
)
_SVG_REFERENCE = re.compile(r"url\(#([^)]+)\)")


@dataclass(frozen=True, kw_only=True)
class Chapter:
    """A page of the site in the PDF.

    Attributes
    ----------
    part : str
        The caption above it in the site's menu. It is empty for the front page.
    title : str
        Its title in that menu.
    anchor : str
        The id of its element, which is the prefix of every id inside.
    html : str
        Its article.
    sections : dict
        The title of each of its top-level sections, by id.
    """

    part: str
    title: str
    anchor: str
    html: str
    sections: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class PrintDocument:
    """The book's chapters in order, and the HTML, for the front page's directory."""

    chapters: list[Chapter]
    html: str


def build_print_document(site_directory: Path) -> PrintDocument:
    """Join the pages in the order of the site's menu, with links that stay inside the document.

    Parameters
    ----------
    site_directory : Path
        A site after `postprocess_site`. A page that was deleted from it is omitted.
    """
    pages = {page.url: page for page in read_pages(site_directory)}
    front_page = pages[FRONT_PAGE_URL]
    theme = BeautifulSoup(front_page.prefix, "html.parser")
    chapters = []
    part = ""
    for item in theme.select("nav.bd-links :is(.caption, a)"):
        if item.name != "a":
            part = item.get_text(strip=True)
            continue
        page = pages.get(front_page.resolve_path(urlsplit(str(item["href"])).path))
        if page is None:
            continue
        _prepare_article(page, set(pages))
        chapter = Chapter(
            part=part,
            title=item.get_text().strip(),
            anchor=_make_id(page.url),
            html=str(page.article),
            sections=_list_sections(page),
        )
        chapters.append(chapter)
    title = chapters[0].title
    stylesheets = [link["href"] for link in theme.select("link[rel=stylesheet]")]
    html = render_fragment(
        "print.html.jinja", title=title, chapters=chapters, stylesheets=stylesheets
    )
    return PrintDocument(chapters=chapters, html=html)


def _make_id(page_url: str, fragment: str = "") -> str:
    """Return the id in the joined document of a page, or of an element on it."""
    page_id = create_anchor(page_url.removesuffix(".html"))
    return f"{page_id}--{fragment}" if fragment else page_id


def _prepare_article(page: Page, page_urls: set[str]) -> None:
    """Unfold the article, make its ids unique in the book, and redirect its links, in place."""
    for element in page.article.select(_OMITTED_SELECTOR):
        element.extract()
    for details in page.article.find_all("details"):
        details["open"] = ""
    for element in page.article.find_all(id=True):
        element["id"] = _make_id(page.url, str(element["id"]))
    for element in page.article.select("[marker-end]"):
        reference = rf"url(#{_make_id(page.url)}--\1)"
        element["marker-end"] = _SVG_REFERENCE.sub(reference, str(element["marker-end"]))
    for element in page.article.select("script[src], img[src]:not([src^='data:'])"):
        element["src"] = f"../{page.resolve_path(str(element['src']))}"
    for link in page.article.find_all("a", href=True):
        _redirect_link(link, page, page_urls)


def _redirect_link(link: Tag, page: Page, page_urls: set[str]) -> None:
    """Point a link to a page at its chapter. One to another file would hold a local path."""
    parts = urlsplit(str(link["href"]))
    if parts.scheme:
        return
    url = page.resolve_path(parts.path)
    if url in page_urls:
        link["href"] = f"#{_make_id(url, unquote(parts.fragment))}"
    else:
        del link["href"]


def _list_sections(page: Page) -> dict[str, str]:
    """Return the heading of each top-level section by id, with TeX as its bare symbols."""
    sections = {}
    for heading in page.article.select("article > section > section[id] > h2"):
        assert heading.parent is not None
        text = re.sub(r"\\[()]|\\math\w+ ?|[\\{}]", "", heading.get_text())
        sections[str(heading.parent["id"])] = text
    return sections
