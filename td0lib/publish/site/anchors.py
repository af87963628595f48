"""Give each claim an anchor, and verify the anchors of the whole site."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from urllib.parse import unquote, urlsplit

from bs4 import Tag

from td0lib.checks.records import ClaimRecord
from td0lib.errors import BuildError
from td0lib.publish.site.pages import Page

_THEME_ID = re.compile(r'\sid="([^"]+)"')


def add_claim_anchors(page: Page, claims: Sequence[ClaimRecord]) -> None:
    """Add the fragment of each claim's ``url`` to the page, unless a statement's box has it.

    Parameters
    ----------
    page : Page
        It is modified in place.
    claims : sequence of ClaimRecord
        Those of other pages are ignored.
    """
    page_claims = [claim for claim in claims if claim["page"] == page.url]
    for claim in page_claims:
        fragment = urlsplit(claim["url"]).fragment
        if page.article.find(id=fragment) is None:
            heading = _find_claim_heading(page, claim, is_shared=len(page_claims) > 1)
            heading.insert_before(page.article.new_tag("span", id=fragment))


def _find_claim_heading(page: Page, claim: ClaimRecord, *, is_shared: bool) -> Tag:
    """Return the heading that names the claim, or else the one above its first check."""
    headings = page.article.select("h1, h2, h3")
    for heading in headings:
        if re.match(rf"{re.escape(claim['title'])}\b", heading.get_text()):
            return heading
    first_check = page.article.find(id=claim["checks"][0]["anchor"])
    if is_shared and first_check is not None:
        return first_check.find_previous("h2") or headings[0]
    return headings[0]


def check_anchors(pages: Sequence[Page]) -> None:
    """Verify that ids are unique on each page, and that each link's fragment exists.

    Sphinx verifies neither for the HTML that a cell or a template emits.

    Parameters
    ----------
    pages : sequence of Page
        A link to any other file is ignored.

    Raises
    ------
    BuildError
        With one line for each duplicate id and each missing fragment.
    """
    ids_by_url = {page.url: Counter(page.list_ids()) for page in pages}
    errors = []
    for page in pages:
        ids_by_url[page.url].update(_THEME_ID.findall(page.prefix + page.suffix))
        for element_id, count in ids_by_url[page.url].items():
            if count > 1:
                errors.append(
                    f"{page.url} has {count} elements with the id {element_id}. "
                    "Give the checks, headings or boxes distinct titles."
                )
    for page in pages:
        for url, fragment in _list_fragment_links(page):
            if url in ids_by_url and fragment not in ids_by_url[url]:
                errors.append(f"{page.url} links to {url}#{fragment}, which does not exist")
    if errors:
        raise BuildError("\n".join(["The site has broken anchors:", *dict.fromkeys(errors)]))


def _list_fragment_links(page: Page) -> Iterator[tuple[str, str]]:
    """Yield the page and the fragment of each relative link that has a fragment."""
    for link in page.article.find_all("a", href=True):
        parts = urlsplit(str(link["href"]))
        if parts.fragment and not parts.scheme:
            yield page.resolve_path(parts.path), unquote(parts.fragment)
