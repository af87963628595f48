"""What a statement box contains. Each string is text with ``$TeX$``, unless noted."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """A hypothesis or a definition, with its name in words."""

    name: str
    text: str


@dataclass(frozen=True)
class Clause:
    """Leading words, then displayed formulas as bare TeX, then numbered parts in their scope."""

    lead: str = ""
    formulas: Sequence[str] = ()
    parts: Sequence[Clause] = ()


@dataclass(frozen=True, kw_only=True)
class BoxBody:
    """The mathematics of a box.

    Attributes
    ----------
    hypotheses, definitions : sequence of Row
    conclusion : sequence of Clause
    notation : sequence of Row
        The meaning of each symbol that has no defining formula. A row's name is the symbol.
    note : str
        Small print, such as how the box differs from the paper's wording.
    """

    hypotheses: Sequence[Row]
    conclusion: Sequence[Clause]
    definitions: Sequence[Row]
    notation: Sequence[Row] = ()
    note: str = ""


@dataclass(frozen=True, kw_only=True)
class BoxHeading:
    """The identity of a box.

    Attributes
    ----------
    claim, anchor : str
        The claim's id in ``book/claims.yml``, and the id of the box's element.
    title, subtitle : str
        Such as "Lemma 4.1, repaired" and "Products of one-step factors".
    origin : str
        The label that says whose statement it is.
    citation_note : str
        The same as a sentence, for the BibTeX entry and the LaTeX.
    is_from_paper, is_false : bool
        Whether the statement is the paper's own, and whether it has a counterexample.
    """

    claim: str
    anchor: str
    title: str
    subtitle: str
    origin: str
    citation_note: str
    is_from_paper: bool = False
    is_false: bool = False
