"""Sentences and tables that hold computed numbers."""

from collections.abc import Iterable, Mapping
from typing import SupportsFloat

from IPython.display import Markdown, display

from td0lib.publish.formatting import format_markdown_table


def display_markdown(text: str) -> None:
    """Display Markdown as an output of the current cell.

    Parameters
    ----------
    text : str
        Markdown, which may contain TeX. Pass a user's text through `escape_markdown` first.
    """
    display(Markdown(text))


def display_table(rows: Iterable[Mapping[str, str | SupportsFloat]]) -> None:
    """Display `rows` as `format_markdown_table` formats them.

    Parameters
    ----------
    rows : iterable of mapping
        At least one. The first row's keys are the headings.
    """
    display_markdown(format_markdown_table(rows))
