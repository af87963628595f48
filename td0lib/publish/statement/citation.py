"""A box as LaTeX and as a BibTeX entry."""

import re
import unicodedata
from collections.abc import Sequence

from td0lib.checks.proofs.line_breaking import estimate_width, split_tex
from td0lib.publish.statement.content import BoxBody, BoxHeading, Clause, Row

MAX_LINE_WIDTH = 62  # In letters: one line of LaTeX's article class, inside a list.
_PAPER_FIELDS = frozendict(
    author=r"Dalal, Gal and Sz{\"o}r{\'e}nyi, Bal{\'a}zs and Thoppe, Gugan and Mannor, Shie",
    title="Finite Sample Analyses for {TD}(0) with Function Approximation",
    booktitle="Thirty-Second {AAAI} Conference on Artificial Intelligence",
    year="2018",
)
_BOOK_FIELDS = frozendict(author="{The td0lib authors}", year="2027")
_BOOK_TITLE = "TD(0), checked"
_TEXT_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\~{}", "^": r"\^{}"}
    | {character: f"${character}$" for character in "<>|"}
)


def format_bibtex(heading: BoxHeading) -> str:
    """Return an entry that cites the paper for its own statement, and this book for any other.

    Parameters
    ----------
    heading : BoxHeading
        The identity of the box.
    """
    if heading.is_from_paper:
        opening = f"@inproceedings{{dalal2018:{heading.anchor}"
        fields = dict(_PAPER_FIELDS)
    else:
        opening = f"@misc{{td0lib:{heading.anchor}"
        title = _escape_text(f"{heading.title}: {heading.subtitle}")
        fields = {**_BOOK_FIELDS, "title": f"{{{title}}}", "howpublished": f"In {_BOOK_TITLE}"}
    fields["note"] = _escape_text(heading.citation_note)
    lines = [f"  {name} = {{{value}}}," for name, value in fields.items()]
    return "\n".join([f"{opening},", *lines, "}"])


def format_box_latex(heading: BoxHeading, body: BoxBody) -> str:
    """Return a box as LaTeX that needs only amsmath and amssymb.

    Parameters
    ----------
    heading : BoxHeading
        The identity of the box.
    body : BoxBody
        Its mathematics.
    """
    lines = [r"% Needs \usepackage{amsmath,amssymb}.", f"% {_escape_text(heading.citation_note)}."]
    title = _escape_text(heading.title)
    suffix = f"; {heading.origin}" if heading.is_false else ""
    lines.append(rf"\noindent\textbf{{{title}}} ({_escape_text(heading.subtitle)}{suffix}).")
    if body.hypotheses:
        lines += ["Assume:", *_format_rows(body.hypotheses), "Then"]
    for clause in body.conclusion:
        lines += _format_clause(clause)
    if body.definitions:
        lines += ["where", *_format_rows(body.definitions)]
    if body.notation:
        meanings = "; ".join(f"{row.name}: {row.text}" for row in body.notation)
        lines.append(f"Notation. {_escape_text(meanings)}.")
    lines.append(_escape_text(body.note))
    return "\n".join(filter(None, lines))


def _format_rows(rows: Sequence[Row]) -> list[str]:
    """Return the lines of a list of hypotheses or definitions."""
    items = []
    for row in rows:
        text = re.sub(r"\$([^$]+)\$", _format_inline_formula, _escape_text(row.text))
        items.append(rf"\item \emph{{{_escape_text(row.name)}:}} {text}")
    return [r"\begin{itemize}\raggedright", *items, r"\end{itemize}"]


def _format_inline_formula(match: re.Match[str]) -> str:
    """Return an inline formula. TeX cannot break one inside delimiters, so a wide one is split."""
    if estimate_width(match[1]) <= MAX_LINE_WIDTH:
        return match[0]
    return " ".join(f"${line}$" for line in _fill_lines(split_tex(match[1])))


def _format_clause(clause: Clause) -> list[str]:
    """Return the lines of a clause and of its parts."""
    lines = [_escape_text(clause.lead), *map(_format_display, clause.formulas)]
    if clause.parts:
        lines.append(r"\begin{enumerate}")
        for part in clause.parts:
            lines += [r"\item", *_format_clause(part)]
        lines.append(r"\end{enumerate}")
    return lines


def _format_display(tex: str) -> str:
    """Return a displayed formula, on several lines if it is wider than `MAX_LINE_WIDTH`."""
    if estimate_width(tex) <= MAX_LINE_WIDTH:
        return rf"\[ {tex} \]"
    # A piece that starts with a relation or a sign has the prefix {}. Prefer to break there.
    summands: list[list[str]] = []
    for piece in split_tex(tex):
        if not summands or piece.startswith("{}"):
            summands.append([])
        summands[-1].append(piece)
    lines = _fill_lines([line for pieces in summands for line in _fill_lines(pieces)])
    return "\\begin{multline*}\n" + " \\\\\n".join(lines) + "\n\\end{multline*}"


def _fill_lines(pieces: Sequence[str]) -> list[str]:
    """Join consecutive pieces of TeX into lines of at most `MAX_LINE_WIDTH`."""
    lines = [pieces[0]]
    for piece in pieces[1:]:
        if estimate_width(lines[-1]) + estimate_width(piece) > MAX_LINE_WIDTH:
            lines.append(piece)
        else:
            lines[-1] += f" {piece}"
    return lines


def _escape_text(text: str) -> str:
    """Escape the text outside ``$TeX$``, and write its Greek letters as TeX."""
    segments = re.split(r"(\$[^$]+\$)", text)
    for index in range(0, len(segments), 2):
        escaped = segments[index].translate(_TEXT_ESCAPES)
        segments[index] = re.sub("[\u03b1-\u03c9]", _format_greek_letter, escaped)
    return "".join(segments)


def _format_greek_letter(match: re.Match[str]) -> str:
    """Return a lower-case Greek letter as TeX. Unicode spells lambda without its b."""
    name = unicodedata.name(match[0]).split()[-1].lower().replace("lamda", "lambda")
    return f"$\\{name}$"
