"""The articles of a built site, parsed for editing."""

import posixpath
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from bs4 import BeautifulSoup, Tag
from bs4.element import PreformattedString

_ARTICLE = re.compile(r'<article class="bd-article".*</article>', re.DOTALL)
_HIGHLIGHTED_CODE = re.compile(r"<pre><span></span>.*?</pre>", re.DOTALL)
_CODE_PLACEHOLDER_NAME = "highlighted-code"


@dataclass(frozen=True, kw_only=True)
class Page:
    """One HTML file of the site.

    Attributes
    ----------
    url : str
        Its path from the site's root.
    prefix, suffix : str
        The theme's HTML before and after the article.
    article : BeautifulSoup
        The content. Highlighted code is unparsed, since it is most of the markup.
    """

    url: str
    prefix: str
    article: BeautifulSoup
    suffix: str

    @classmethod
    def parse(cls, url: str, html: str) -> Self | None:
        """Return the page, or None if `html` has no article.

        Parameters
        ----------
        url : str
            The file's path from the site's root.
        html : str
            The file's content.
        """
        match = _ARTICLE.search(html)
        if match is None:
            return None
        code_blocks = _HIGHLIGHTED_CODE.findall(match[0])
        markup = _HIGHLIGHTED_CODE.sub(f"<{_CODE_PLACEHOLDER_NAME}/>", match[0])
        article = BeautifulSoup(markup, "html.parser")
        placeholders = article.find_all(_CODE_PLACEHOLDER_NAME)
        for placeholder, code in zip(placeholders, code_blocks, strict=True):
            placeholder.replace_with(PreformattedString(code))
        return cls(
            url=url, prefix=html[: match.start()], article=article, suffix=html[match.end() :]
        )

    def serialize(self) -> str:
        """Return the HTML of the whole file."""
        return f"{self.prefix}{self.article}{self.suffix}"

    def list_ids(self) -> list[str]:
        """Return the id of each element of the article that has one, in order."""
        return [str(element["id"]) for element in self.article.find_all(id=True)]

    def make_href(self, url: str) -> str:
        """Return the link from this page to `url`.

        Parameters
        ----------
        url : str
            A path from the site's root, with a fragment.
        """
        path, _, fragment = url.partition("#")
        if path == self.url:
            return f"#{fragment}"
        return f"{posixpath.relpath(path, posixpath.dirname(self.url))}#{fragment}"

    def resolve_path(self, path: str) -> str:
        """Return the path from the site's root of a link on this page.

        Parameters
        ----------
        path : str
            The path of a relative link. If it is empty, the link stays on this page.
        """
        if not path:
            return self.url
        return posixpath.normpath(posixpath.join(posixpath.dirname(self.url), path))


def read_pages(site_directory: Path) -> list[Page]:
    """Parse every page of the book. The files at the root only search and redirect.

    Parameters
    ----------
    site_directory : Path
        The output of Sphinx.
    """
    pages = []
    for path in sorted(site_directory.glob("*/**/*.html")):
        page = Page.parse(path.relative_to(site_directory).as_posix(), path.read_text())
        if page is not None:
            pages.append(page)
    return pages


def get_classes(element: Tag) -> set[str]:
    """Return the CSS classes of an element.

    Parameters
    ----------
    element : Tag
        It need not have a ``class`` attribute.
    """
    return set(element.get_attribute_list("class"))
