"""The index that ``search.js`` ranks, with an entry for each element that has an address.

Sphinx's own index has whole pages only, no numbers, and no excerpts for a site opened from disk.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field

from bs4 import NavigableString, Tag
from bs4.element import PreformattedString

from td0lib.checks.records import ClaimRecord
from td0lib.publish.site.pages import Page, get_classes

_IGNORED_TAGS = frozenset({"button", "script", "style", "summary", "svg", "textarea"})
# Controls, verdicts that every entry repeats, and displayed formulas, which no excerpt can hold.
_IGNORED_CLASSES = frozenset(
    {"headerlink", "permalink", "result", "box-tools", "toctree-wrapper"}
    | {"check-formula", "display-formula", "box-formula", "statement-formula"}
)
_INLINE_TAGS = frozenset({"a", "b", "code", "em", "i", "span", "strong", "sub", "sup"})
_TITLE_CLASSES = frozenset({"check-step", "erratum-title", "sig"})
_TITLE_TAGS = frozenset({"h1", "h2", "h3", "h4"})
_ENTRY_CLASSES = frozenset({"check", "erratum"})
# Pygments' markup of a name. Shorter ones are mathematical symbols.
_HIGHLIGHTED_NAME = re.compile(r'<span class="n[a-z]?">(\w{4,})</span>')


@dataclass(kw_only=True)
class SearchEntry:
    """One result of a search. Its texts keep inline TeX, between MathJax's delimiters.

    Attributes
    ----------
    url : str
        From the site's root.
    page, title, text : str
        The title of its page, its own title, and its text without that of nested entries.
    code : list of str
        The distinct identifiers in its code.
    names : list of str
        The queries for which it is the first result, such as "(31)".
    """

    url: str
    page: str = ""
    title: str = ""
    text: str = ""
    code: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)


def build_search_index(
    pages: Sequence[Page], claims: Sequence[ClaimRecord], targets: Mapping[str, str]
) -> list[SearchEntry]:
    """Return an entry for each claim, section, check, erratum and documented object.

    Parameters
    ----------
    pages : sequence of Page
        The whole site.
    claims : sequence of ClaimRecord
        Those whose page is absent are omitted.
    targets : mapping
        The URL of each name, from `collect_targets`.
    """
    claim_urls = {claim["url"] for claim in claims}
    names_by_url = {url: name for name, url in targets.items() if url not in claim_urls}
    index = []
    for page in pages:
        entries: list[SearchEntry] = []
        _PageIndexer(page.url, names_by_url, entries).visit(page.article, SearchEntry(url=page.url))
        for entry in entries:
            entry.title = " ".join(entry.title.split())
            entry.text = " ".join(entry.text.split())
            entry.code = sorted(set(entry.code))
            entry.page = entries[0].title
        index += entries
        for claim in claims:
            if claim["page"] == page.url:
                index.append(_create_claim_entry(claim, entries[0].title))
    return index


def format_search_index(index: Sequence[SearchEntry]) -> str:
    """Return the index as a script, since a page opened from disk may not fetch JSON.

    Parameters
    ----------
    index : sequence of SearchEntry
        The result of `build_search_index`.
    """
    return f"window.SEARCH_INDEX = {json.dumps([asdict(entry) for entry in index])};\n"


def _create_claim_entry(claim: ClaimRecord, page_title: str) -> SearchEntry:
    """Return the entry of a claim, which its title or its number alone finds."""
    names = [claim["title"]]
    number = claim["title"].split()[-1]
    if "." in number:
        names.append(number)
    title = f"{claim['title']}: {claim['about']}"
    return SearchEntry(url=claim["url"], page=page_title, title=title, names=names)


@dataclass(frozen=True)
class _PageIndexer:
    """A traversal of one page, which appends to `entries`."""

    page_url: str
    names_by_url: Mapping[str, str]
    entries: list[SearchEntry]

    def visit(self, element: Tag, entry: SearchEntry, *, is_title: bool = False) -> None:
        """Add the text of `element` to `entry`, or to a new entry if `element` starts one."""
        classes = get_classes(element)
        if element.name in _IGNORED_TAGS or not classes.isdisjoint(_IGNORED_CLASSES):
            return
        if element.name == "div" and "math" in classes:
            return
        entry = self._select_entry(element, entry)
        if element.name in _TITLE_TAGS or not classes.isdisjoint(_TITLE_CLASSES):
            is_title = not entry.title
        for child in element.children:
            if isinstance(child, Tag):
                self.visit(child, entry, is_title=is_title)
            elif type(child) is NavigableString:
                _append_text(entry, child, is_title=is_title)
            elif type(child) is PreformattedString:
                entry.code += _HIGHLIGHTED_NAME.findall(child)
        if element.name not in _INLINE_TAGS:
            _append_text(entry, " ", is_title=is_title)

    def _select_entry(self, element: Tag, parent_entry: SearchEntry) -> SearchEntry:
        """Return the entry that `element` belongs to, after adding the name that it defines."""
        entry = parent_entry
        classes = get_classes(element)
        url = f"{self.page_url}#{element.get('id')}"
        is_section = element.name == "section" and element.find(_TITLE_TAGS, recursive=False)
        if element.has_attr("id") and (is_section or not classes.isdisjoint(_ENTRY_CLASSES)):
            entry = SearchEntry(url=url if self.entries else self.page_url)
            self.entries.append(entry)
        signature = element.find("dt", id=True, recursive=False) if "py" in classes else None
        if signature is not None:
            object_name = str(signature["id"])
            entry = SearchEntry(url=f"{self.page_url}#{object_name}", title=object_name)
            entry.names += [object_name, object_name.rpartition(".")[2]]
            self.entries.append(entry)
        if url in self.names_by_url:
            entry.url = url
            entry.names.append(self.names_by_url[url])
        return entry


def _append_text(entry: SearchEntry, text: str, *, is_title: bool) -> None:
    """Extend the title or the text of `entry`."""
    if is_title:
        entry.title += text
    else:
        entry.text += text
