"""Checks and errata as HTML, and their display in a notebook."""

from functools import cache

import jinja2
from IPython.core.getipython import get_ipython
from IPython.display import display
from markupsafe import Markup

from td0lib.checks.records import Check, CheckRecord, ErratumRecord, LedgerEntry
from td0lib.checks.typesetting import typeset_formula, typeset_text

# From this margin on, in orders of magnitude, the page says that a comparison detects little.
INSENSITIVE_MARGIN = 2


def render_check(check: Check) -> str:
    """Return the HTML of a check.

    Parameters
    ----------
    check : Check
        Shown as insensitive if its margin is at least `INSENSITIVE_MARGIN`.
    """
    is_insensitive = check.margin is not None and check.margin >= INSENSITIVE_MARGIN
    template = _create_environment().get_template("check.html.jinja")
    return template.render(check=check, is_insensitive=is_insensitive)


def render_erratum(erratum: ErratumRecord, page_url: str = "", symbols: str = "") -> str:
    """Return the HTML of an erratum.

    Parameters
    ----------
    erratum : ErratumRecord
        The record that ``erratum.html.jinja`` displays.
    page_url : str, optional
        The URL of the erratum's own page, to embed it in another. The links then lead there, and
        the counterexample is shown in full.
    symbols : str, optional
        One line of HTML that defines the erratum's symbols, for a page that does not.
    """
    template = _create_environment().get_template("erratum.html.jinja")
    return template.render(erratum=erratum, page_url=page_url, symbols=Markup(symbols))


def serialize_check(check: Check) -> CheckRecord:
    """Return the ledger's record of a check, which includes its HTML.

    Parameters
    ----------
    check : Check
        A completed check.
    """
    return CheckRecord(
        claim=check.claim,
        step=check.step,
        method=check.method,
        outcome=check.outcome,
        formula=check.formula,
        detail=check.detail,
        equations=check.equations,
        margin=check.margin,
        level=check.level,
        naive=check.naive,
        anchor=check.anchor,
        html=render_check(check),
    )


def display_entry(entry: LedgerEntry, content: str = "", text: str = "") -> None:
    """Add an output to the current cell, with `entry` in its metadata. A script prints `text`.

    Parameters
    ----------
    entry : LedgerEntry
        Stored under the metadata key ``ledger``, where `read_entries` finds it.
    content : str, optional
        HTML that is already escaped. By default the output is invisible.
    text : str, optional
        One line that replaces `content` where HTML cannot be shown.
    """
    if get_ipython() is None:
        if text:
            print(text)
        return
    data = {"text/html": content}
    if text:
        data["text/plain"] = text
    display(data, raw=True, metadata={"ledger": entry})


@cache
def _create_environment() -> jinja2.Environment:
    """Return the Jinja environment of the templates beside this module."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("td0lib.checks"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["typeset"] = lambda text: Markup(typeset_text(text))
    environment.filters["typeset_formula"] = lambda tex: Markup(typeset_formula(tex))
    return environment
