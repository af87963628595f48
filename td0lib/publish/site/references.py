"""Link each mention of an equation, an assumption, a result or a catalog problem."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from bs4 import NavigableString, Tag

from td0lib.checks.records import ClaimRecord
from td0lib.publish.site.pages import Page, get_classes

# For each page of definitions: the ids that are targets, and the name by which text refers to one.
_TARGET_IDS = frozendict(
    {
        "book/equations.html": (r"equation-(\d+)", r"(\1)"),
        "book/notation.html": (r"a(\d)", r"A\1"),
        "book/catalog.html": (r"problem-(.+)", r"\1"),
    }
)
# Text in these is a title, a control, code or TeX.
_SKIPPED_TAGS = frozenset(
    {"a", "button", "label", "pre", "script", "style", "summary", "svg", "textarea", "title"}
    | {"h1", "h2", "h3", "h4", "h5", "h6"}
)
_SKIPPED_CLASSES = frozenset({"math", "no-links", "sig"})
# These catalog names are also English, as in "a fair coin" or "a defective matrix".
_AMBIGUOUS_NAMES = frozenset({"coin", "defective", "flip", "forest", "taxi", "two-state"})

_REPAIRED_SUFFIX = ", repaired"

_EQUATION = re.compile(r"(?<![\w)\]])\(\d+\)")
_ASSUMPTION = re.compile(r"(?<![\w./-])A\d\b")
_ASSUMPTION_TEX = re.compile(r"\\\(\s*\\mathcal\s*\{?A\}?_\{?(\d)\}?\s*\\\)")
_RESULT_NUMBER = re.compile(r"(?:[A-Z]\.)?\d+(?:\.\d+)*")
_RESULT = re.compile(rf"\b(Theorem|Lemma|Corollary|Remark|Section)\s{_RESULT_NUMBER.pattern}")
_RESULT_LIST = re.compile(
    r"\b(?P<kind>Theorem|Lemma|Corollar|Remark|Section)(?:s|ies)\s"
    rf"(?P<numbers>(?:{_RESULT_NUMBER.pattern}(?:,? and |,? or |, | to )?)+)"
)
# "Their Lemma 4.1" and "Theorem 3.1 of Patil et al." are results of another paper.
_OTHER_AUTHORS_BEFORE = re.compile(r"(\b[Tt]heir|(?<!Dalal) et al\.(,|['’]s?)?)\s$")
_OTHER_AUTHORS_AFTER = re.compile(r"\s(of|in)\s(?!Dalal)[A-Z][\w-]+ (et al|and [A-Z]|\(\d{4})")
_PROBLEM_NAME = re.compile(r"(?<![\w./-])[a-z][a-z\d]*(?:-[a-z\d]+)*(?![\w/-]|\.\w)")
_SEEDED_NAME = re.compile(r"(garnet)-\d+")
_PROBLEM_CONTEXT_BEFORE = re.compile(r"(\b([Oo]n|of|[Ff]or|problem is|[Pp]roblem)|:)\s$")
_PROBLEM_CONTEXT_AFTER = re.compile(r"\sproblem\b\s?([\w-]*)")
_INDEFINITE_ARTICLE_BEFORE = re.compile(r"\b([Aa]|any|every)\s$")
_PLURAL_NOUN_AFTER = re.compile(r"\s\w{3,}s\b")  # as in "of coin tosses"


@dataclass(frozen=True, order=True)
class _Mention:
    """The span of a text that refers to `name`, if that is a target."""

    start: int
    end: int
    name: str


def collect_targets(pages: Sequence[Page], claims: Sequence[ClaimRecord]) -> dict[str, str]:
    """Return the URL of each name that text may mention, such as "(17)", "A2" or "Lemma 5.8".

    Parameters
    ----------
    pages : sequence of Page
        The whole site. A name whose page is not among them is omitted.
    claims : sequence of ClaimRecord
        Their titles are the names of results.
    """
    pages_by_url = {page.url: page for page in pages}
    targets = {}
    for claim in claims:
        if claim["page"] not in pages_by_url:
            continue
        targets[claim["title"]] = claim["url"]
        repaired_url = f"{claim['url']}-repaired"
        if repaired_url.partition("#")[2] in pages_by_url[claim["page"]].list_ids():
            targets[claim["title"] + _REPAIRED_SUFFIX] = repaired_url
    for page in pages:
        if page.url not in _TARGET_IDS:
            continue
        id_pattern, name_template = _TARGET_IDS[page.url]
        for element_id in page.list_ids():
            match = re.fullmatch(id_pattern, element_id)
            if match:
                targets[match.expand(name_template)] = f"{page.url}#{element_id}"
    return targets


def link_references(page: Page, targets: Mapping[str, str]) -> None:
    """Link each mention of a target, except in headings, code, TeX, links and the target itself.

    Parameters
    ----------
    page : Page
        It is modified in place.
    targets : mapping
        The result of `collect_targets`.
    """
    for node in list(_find_linkable_nodes(page.article)):
        if isinstance(node, NavigableString):
            _link_text(node, page, targets)
        elif node.name == "code":
            _link_code(node, page, targets)
        else:
            _link_formula(node, page, targets)


def _find_linkable_nodes(element: Tag) -> Iterator[NavigableString | Tag]:
    """Yield the text nodes, inline code and inline formulas that are outside skipped elements."""
    for child in element.children:
        if type(child) is NavigableString:
            yield child
        elif isinstance(child, Tag):
            classes = get_classes(child)
            if child.name == "code" or (child.name == "span" and "math" in classes):
                yield child
            elif child.name not in _SKIPPED_TAGS and classes.isdisjoint(_SKIPPED_CLASSES):
                yield from _find_linkable_nodes(child)


def _create_link(node: NavigableString | Tag, page: Page, url: str | None) -> Tag | None:
    """Return an empty link to `url`, or None if there is no URL or `node` is inside its target."""
    if url is None:
        return None
    href = page.make_href(url)
    if any(href == f"#{parent.get('id')}" for parent in node.parents):
        return None
    return page.article.new_tag("a", attrs={"class": "mention", "href": href})


def _link_code(code: Tag, page: Page, targets: Mapping[str, str]) -> None:
    """Link inline code that consists of a catalog name."""
    text = code.get_text()
    if not _PROBLEM_NAME.fullmatch(text):
        return
    link = _create_link(code, page, targets.get(_SEEDED_NAME.sub(r"\1", text)))
    if link is not None:
        code.wrap(link)


def _link_formula(formula: Tag, page: Page, targets: Mapping[str, str]) -> None:
    """Replace a formula that consists of an assumption's symbol by a link with its plain name."""
    match = _ASSUMPTION_TEX.fullmatch(formula.get_text())
    if match is None:
        return
    name = f"A{match[1]}"
    link = _create_link(formula, page, targets.get(name))
    if link is not None:
        link.string = name
        formula.replace_with(link)


def _link_text(text: NavigableString, page: Page, targets: Mapping[str, str]) -> None:
    """Replace a text node by its pieces, with a link for each mention."""
    mentions = [*_find_labels(text), *_find_results(text), *_find_problems(text, targets)]
    pieces: list[str | Tag] = []
    position = 0
    for mention in sorted(mentions):
        url = targets.get(mention.name)
        if text.startswith(_REPAIRED_SUFFIX, mention.end):
            url = targets.get(mention.name + _REPAIRED_SUFFIX, url)
        link = _create_link(text, page, url)
        if link is not None:
            link.string = text[mention.start : mention.end]
            pieces += [text[position : mention.start], link]
            position = mention.end
    if pieces:
        text.replace_with(*pieces, text[position:])


def _find_labels(text: NavigableString) -> Iterator[_Mention]:
    """Yield the equation numbers and assumptions. A number that touches a formula is neither."""
    previous = text.previous_sibling
    follows_formula = isinstance(previous, Tag) and "math" in get_classes(previous)
    for match in [*_EQUATION.finditer(text), *_ASSUMPTION.finditer(text)]:
        if match.start() > 0 or not follows_formula:
            yield _Mention(match.start(), match.end(), match[0])


def _find_results(text: str) -> Iterator[_Mention]:
    """Yield the results of the paper, named alone or in a list such as "Lemmas 5.1 and 5.4"."""
    for match in _RESULT.finditer(text):
        if not _has_other_authors(match):
            yield _Mention(match.start(), match.end(), " ".join(match[0].split()))
    for match in _RESULT_LIST.finditer(text):
        if _has_other_authors(match):
            continue
        kind = match["kind"].replace("Corollar", "Corollary")
        for number in _RESULT_NUMBER.finditer(text, *match.span("numbers")):
            yield _Mention(number.start(), number.end(), f"{kind} {number[0]}")


def _has_other_authors(match: re.Match[str]) -> bool:
    """Return whether the words around a result attribute it to another paper."""
    before = _OTHER_AUTHORS_BEFORE.search(match.string, 0, match.start())
    after = _OTHER_AUTHORS_AFTER.match(match.string, match.end())
    return bool(before or after)


def _find_problems(text: NavigableString, targets: Mapping[str, str]) -> Iterator[_Mention]:
    """Yield the catalog names. An ambiguous one needs a context in which it is a name."""
    for match in _PROBLEM_NAME.finditer(text):
        name = match[0]
        if _SEEDED_NAME.fullmatch(name):
            name = "garnet"
        if name not in targets:
            continue
        if name not in _AMBIGUOUS_NAMES or _is_used_as_name(match, text):
            yield _Mention(match.start(), match.end(), name)


def _is_used_as_name(match: re.Match[str], text: NavigableString) -> bool:
    """Return whether a word fills italics or a cell, or occurs as in "on flip", "flip problem"."""
    before = text[: match.start()]
    after = text[match.end() :]
    if not before.strip() and not after.partition(",")[0].strip():
        return text.find_parent(["em", "td", "th"]) is not None
    noun = _PROBLEM_CONTEXT_AFTER.match(after)
    if noun:
        # In "a two-state problem" and "the two-state problem flip", the word is an adjective.
        return not _INDEFINITE_ARTICLE_BEFORE.search(before) and noun[1] not in _AMBIGUOUS_NAMES
    return bool(_PROBLEM_CONTEXT_BEFORE.search(before)) and not _PLURAL_NOUN_AFTER.match(after)
