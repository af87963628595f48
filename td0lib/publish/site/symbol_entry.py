"""A symbol's meaning, and the sections of the notation that hold such entries."""

import copy
import re
from collections.abc import Container, Sequence
from dataclasses import dataclass

from td0lib.checks.kernel.terms import Function, Term
from td0lib.checks.proofs.formulas import Definition
from td0lib.checks.proofs.latex import format_term
from td0lib.publish.site.symbol_scan import parse_symbol_name
from td0lib.theory.formula import Formula, Symbol

type SymbolSource = str | Symbol | Formula | Term | Function | Definition

_PROPER_NAMES = ("Euler", "Lemma", "Theorem")  # A meaning that starts with one keeps its capital.
_ANCHOR_WORDS = str.maketrans({"*": "-star", "'": "-prime", "+": "-plus", "-": "-minus"})


@dataclass(frozen=True)
class SymbolEntry:
    """One meaning, and the symbols that it explains.

    Attributes
    ----------
    symbols : tuple of str
        Their TeX.
    meaning : str
        A phrase with ``$TeX$``. It has no formula that a statement box would repeat.
    formula : str
        The TeX of a short defining equation, or the empty string.
    page : str
        The name of the notebook that defines the symbols, or the empty string.
    scope : tuple of str
        If not empty, the only pages of its section on which the entry applies.
    own_meanings : tuple of str
        If not empty, the meaning of each symbol without the others.
    """

    symbols: tuple[str, ...]
    meaning: str
    formula: str = ""
    page: str = ""
    scope: tuple[str, ...] = ()
    own_meanings: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        """The symbols as text with ``$TeX$``."""
        return ", ".join(f"${tex}$" for tex in self.symbols)

    @property
    def phrase(self) -> str:
        """The meaning for the middle of a sentence."""
        if self.meaning.startswith(_PROPER_NAMES):
            return self.meaning
        return self.meaning[0].lower() + self.meaning[1:]

    def select_symbols(self, names: Container[str]) -> SymbolEntry:
        """Return the entry with only some of its symbols, or unchanged without `own_meanings`.

        Parameters
        ----------
        names : container of str
            The names of the symbols to keep, as `find_symbols` returns them. At least one is the
            entry's.
        """
        if not self.own_meanings:
            return self
        pairs = zip(self.symbols, self.own_meanings, strict=True)
        selected = {tex: meaning for tex, meaning in pairs if parse_symbol_name(tex) in names}
        meaning = next(iter(selected.values())) if len(selected) == 1 else self.meaning
        own_meanings = tuple(selected.values())
        return copy.replace(
            self, symbols=tuple(selected), meaning=meaning, own_meanings=own_meanings
        )

    @property
    def page_title(self) -> str:
        """The short title of `page`, such as "Lemma A.1"."""
        kind, _, number = self.page.partition("_")
        return f"{kind.capitalize()} {number.replace('_', '.')}".strip()


@dataclass(frozen=True, kw_only=True)
class SymbolSection:
    """The entries that apply on `pages`, or on every page if that is None."""

    key: str
    entries: Sequence[SymbolEntry]
    pages: frozenset[str] | None = None

    def format_anchor(self, entry: SymbolEntry) -> str:
        """Return the id of an entry's row on the notation page.

        Parameters
        ----------
        entry : SymbolEntry
            One of `entries`.
        """
        name = parse_symbol_name(entry.symbols[0]).translate(_ANCHOR_WORDS)
        name = name.replace("#", "n").replace("(", "-of")
        owner = entry.page if entry.scope else self.key
        return "-".join(["symbol", *re.findall(r"[a-zA-Z0-9]+", f"{owner} {name}")])


def format_symbol(source: SymbolSource) -> str:
    """Return the TeX of a symbol of the library, with its parameters.

    Parameters
    ----------
    source : str, Symbol, Formula, Term, Function or Definition
        A string is TeX already. A `Function` is shown at the index n.
    """
    if isinstance(source, str):
        return source
    if isinstance(source, Term):
        return format_term(source)
    if isinstance(source, Definition):
        names = [parameter.label.tex for parameter in source.parameters]
        return re.sub(r"#(\d)", lambda marker: names[int(marker[1]) - 1], source.tex)
    return source.tex.replace("#1", "n")


def define_symbol(
    sources: SymbolSource | list[SymbolSource], meaning: str, formula: str = "", page: str = ""
) -> SymbolEntry:
    """Return the entry of one symbol or of several.

    Parameters
    ----------
    sources : symbol or list of symbols
        Each as for `format_symbol`.
    meaning, formula, page : str
        As in `SymbolEntry`.
    """
    source_list = sources if isinstance(sources, list) else [sources]
    return SymbolEntry(tuple(map(format_symbol, source_list)), meaning, formula, page)


def define_symbols(
    own_meanings: Sequence[tuple[SymbolSource, str]], meaning: str, page: str = ""
) -> SymbolEntry:
    """Return the entry of several symbols, of which a statement may use only some.

    Parameters
    ----------
    own_meanings : sequence of (symbol, str)
        Each symbol, as for `format_symbol`, and its meaning without the others.
    meaning, page : str
        As in `SymbolEntry`. The meaning must fit any two or more of the symbols.
    """
    sources, meanings = zip(*own_meanings, strict=True)
    return copy.replace(define_symbol(list(sources), meaning, page=page), own_meanings=meanings)


def restrict_entry(entry: SymbolEntry, *other_pages: str) -> SymbolEntry:
    """Return an entry that applies on few pages, because others reuse its letter.

    Parameters
    ----------
    entry : SymbolEntry
        It applies on its own `page`.
    *other_pages : str
        The names of further notebooks on which it applies.
    """
    return copy.replace(entry, scope=(entry.page, *other_pages))
