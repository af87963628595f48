"""Display a statement in its box: from the kernel's `Statement`, or from typed TeX and formulas."""

import re
from collections.abc import Mapping, Sequence
from functools import cache

import jinja2
from IPython.display import display
from markupsafe import Markup, escape

from td0lib.checks.proofs.statement import Statement
from td0lib.checks.records import ClaimListing
from td0lib.checks.typesetting import typeset_formula, typeset_text
from td0lib.errors import make_unknown_name_error
from td0lib.publish import sources
from td0lib.publish.statement.citation import format_bibtex, format_box_latex
from td0lib.publish.statement.content import BoxBody, BoxHeading, Clause, Row
from td0lib.publish.statement.kernel_body import build_kernel_body
from td0lib.statements.captions import EXPLICIT_STATEMENTS, SUBTITLES, SUGGESTIONS
from td0lib.tex import format_latex
from td0lib.theory.formula import Formula

type Item = str | Formula
type Items = Item | Sequence[Item]

_PAPER = "Dalal et al. (2018)"


def display_statement(statement: Statement) -> None:
    """Display a statement of the registry in its box.

    Parameters
    ----------
    statement : Statement
        The object that the notebook's proof closes. Every formula of the box comes from it.
    """
    _display_box(*build_statement_box(statement))


def build_statement_box(statement: Statement) -> tuple[BoxHeading, BoxBody]:
    """Return the content of a statement's box.

    Parameters
    ----------
    statement : Statement
        Its claim must be in ``book/claims.yml``.
    """
    listing = _get_listing(statement.claim)
    variant = None if statement.variant == "printed" else statement.variant
    heading = _build_heading(listing, variant, SUBTITLES.get(statement.name))
    return heading, build_kernel_body(statement, listing["notebook"])


def display_claim(
    claim_id: str,
    *,
    conclusion: Items,
    hypotheses: Mapping[str, Items] = frozendict(),
    where: Mapping[str, Items] = frozendict(),
    note: str = "",
    variant: str | None = None,
    subtitle: str | None = None,
) -> None:
    """Display in its box a claim that has no `Statement`.

    An item is text with ``$TeX$``, a displayed formula ``$$TeX$$``, or a `Formula`.

    Parameters
    ----------
    claim_id : str
        The claim's id in ``book/claims.yml``, which gives the title and the anchor.
    conclusion : item or sequence of items
        What follows "Then".
    hypotheses, where : mapping of str to item or sequence of items
        The hypotheses, and the definitions of the constants, each under its name in words.
    note : str, optional
        Small print, as text with ``$TeX$``.
    variant : str, optional
        The suffix of the anchor, for a further box of one claim. "repaired" marks our repair.
    subtitle : str, optional
        The default is the claim's ``about``.

    Raises
    ------
    ProblemError
        If `claim_id` is not in ``book/claims.yml``.
    """
    body = BoxBody(
        hypotheses=[_build_row(name, items) for name, items in hypotheses.items()],
        conclusion=[_build_clause(item) for item in _list_items(conclusion)],
        definitions=[_build_row(name, items) for name, items in where.items()],
        note=note,
    )
    _display_box(_build_heading(_get_listing(claim_id), variant, subtitle), body)


def render_box(heading: BoxHeading, body: BoxBody) -> str:
    """Return the HTML of a box.

    Parameters
    ----------
    heading : BoxHeading
        The identity of the box.
    body : BoxBody
        Its mathematics.
    """
    return _load_template().render(
        heading=heading,
        body=body,
        sources={"LaTeX": format_box_latex(heading, body), "BibTeX": format_bibtex(heading)},
    )


def _display_box(heading: BoxHeading, body: BoxBody) -> None:
    """Add a box to the current cell's outputs, with its identity in the metadata."""
    identity = {"claim": heading.claim, "anchor": heading.anchor, "title": heading.title}
    display({"text/html": render_box(heading, body)}, raw=True, metadata={"statement": identity})


@cache
def _get_listing(claim_id: str) -> ClaimListing:
    """Return a claim's entry in ``book/claims.yml``."""
    listings = {listing["id"]: listing for listing in sources.read_claim_listings(sources.ROOT)}
    if claim_id not in listings:
        raise make_unknown_name_error("claim", claim_id, listings)
    return listings[claim_id]


def _build_heading(listing: ClaimListing, variant: str | None, subtitle: str | None) -> BoxHeading:
    """Return the identity of a claim's main box, or of its `variant`."""
    title = listing["title"]
    is_from_paper = False
    is_false = False
    if listing.get("beyond"):
        origin = "beyond the paper"
        citation_note = f"This statement is not in {_PAPER}"
    elif variant == "repaired":
        origin = "our repair"
        citation_note = f"A repaired form of {title} of {_PAPER}, not the statement printed there"
        title = f"{title}, repaired"
    elif variant is not None:
        origin = "our formulation"
        citation_note = f"An auxiliary result for {title} of {_PAPER}, not a statement of theirs"
        title = f"{title}, auxiliary result"
    elif listing["id"] in EXPLICIT_STATEMENTS:
        is_from_paper = True
        origin = "the paper's, with explicit constants"
        citation_note = f"{title}. The paper states orders; the explicit constants are td0lib's"
    elif listing["id"] in SUGGESTIONS:
        is_from_paper = True
        is_false = True
        origin = "a suggestion that does not hold for TD(0)"
        citation_note = f"{title}, a suggestion in the version that td0lib checks"
    else:
        is_from_paper = True
        is_false = listing["verdict"] == "statement-repaired"
        origin = "false as printed in this version" if is_false else "the paper's statement"
        citation_note = f"{title}, restated from the version that td0lib checks"
        if is_false:
            citation_note += ", where it has a counterexample"
    anchor_text = listing["id"] if variant is None else f"{listing['id']}-{variant}"
    return BoxHeading(
        claim=listing["id"],
        anchor=re.sub(r"[^a-z0-9]+", "-", anchor_text.lower()),
        title=title,
        subtitle=subtitle or listing["about"],
        origin=origin,
        citation_note=citation_note,
        is_from_paper=is_from_paper,
        is_false=is_false,
    )


def _list_items(items: Items) -> Sequence[Item]:
    """Return one item or several as a sequence."""
    return [items] if isinstance(items, str | Formula) else items


def _format_item(item: Item) -> str:
    """Return an item as text, in which a `Formula` is a displayed equation."""
    if isinstance(item, Formula):
        return f"$${item.tex} = {format_latex(item.expr)}$$"
    return " ".join(item.split())


def _build_row(name: str, items: Items) -> Row:
    """Return a row whose items are all inline."""
    texts = [_format_item(item).replace("$$", "$") for item in _list_items(items)]
    return Row(name, ", ".join(texts))


def _build_clause(item: Item) -> Clause:
    """Return an item of a conclusion as words or as a displayed formula."""
    text = _format_item(item)
    displayed = re.fullmatch(r"\$\$([^$]+)\$\$", text)
    return Clause(formulas=[displayed[1]]) if displayed else Clause(text.replace("$$", "$"))


def _typeset_large_text(text: str) -> Markup:
    """Return text with ``$TeX$`` as HTML, with its sums and symbolic fractions at full size."""
    compact_text = re.sub(r"\\frac(\{\d+\}\{\d+\})", r"\\tfrac\1", text)
    # After a formula that fills its lines, a comma would start the next line.
    segments = re.split(r"\$([^$]+)\$(?:,(?=$| on ))?", compact_text)
    return Markup().join(
        Markup(typeset_formula(segment)) if index % 2 else escape(segment)
        for index, segment in enumerate(segments)
    )


@cache
def _load_template() -> jinja2.Template:
    """Return the template of a box."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("td0lib.publish.statement"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        typeset_formula=lambda tex: Markup(typeset_formula(tex)),
        typeset_text=lambda text: Markup(typeset_text(text)),
        typeset_large_text=_typeset_large_text,
    )
    return environment.get_template("box.html.jinja")
