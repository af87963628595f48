r"""Find the symbols in TeX.

A symbol is a Latin or Greek letter with its accent, its primes and its labels. Its name is a
normal form, the same for ``C_{m2}`` and ``C_{\mathrm{m2}}``. In a name, ``_#`` stands for any
index, and a final ``(`` for a list of arguments. Words and standard operators are not symbols.
"""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

type Unit = str | list[Unit]  # A token, or a group in braces.

_TOKEN = re.compile(r"\\[a-zA-Z]+\*?|\\.|\S")
_LETTER = re.compile(
    r"[a-zA-Z]|\\ell|\\(var)?(alpha|beta|gamma|delta|epsilon|zeta|eta|theta|iota|kappa|lambda|mu"
    r"|nu|xi|pi|rho|sigma|tau|upsilon|phi|chi|psi|omega)",
    re.IGNORECASE,
)
_ACCENT = re.compile(r"\\((wide)?(hat|tilde)|bar|check|(over|under)line|math(cal|scr|bf|frak))")
# Their argument is a word, or standard notation such as the E of an expectation.
_WORD_COMMAND = re.compile(
    r"\\(text(rm|it|bf|tt)?|math(rm|it|sf|tt|bb)|operatorname|begin|end|tag)\*?"
)
# Standard notation in which a letter is not a symbol: the integrable functions.
_FUNCTION_SPACE = re.compile(r"\\in\s*L\^\{?\d\}?")
_INDEX_LETTERS = frozenset("ijkln")
_LABEL_TOKENS = frozenset({"*", r"\ast", r"\star", "+", "-"})
_ANY_INDEX = "#"
_COMPLEMENT = "c"  # As an upright superscript it is an operator on events.
_CODE = re.compile(r"^(`{3,})(?!\{).*?^\1|`[^`\n]+`", re.MULTILINE | re.DOTALL)
_MATH = re.compile(r"(?<!\\)(\$\$?)(.+?)(?<!\\)\1", re.DOTALL)


@dataclass(frozen=True, kw_only=True)
class _Occurrence:
    """A letter with its accent and primes, its scripts, and whether a parenthesis follows."""

    base: str
    subscript: list[Unit]
    superscript: list[Unit]
    has_arguments: bool

    def format_name(self, subscript: str, *, has_arguments: bool) -> str:
        """Return the name with this subscript, and with the superscript if that is a label."""
        name = self.base
        if subscript:
            name += f"_{subscript}" if len(subscript) == 1 else f"_{{{subscript}}}"
        if _is_label(self.superscript):
            name += f"^{{{_flatten_units(self.superscript)}}}"
        return f"{name}(" if has_arguments else name


def find_formulas(markdown: str) -> list[str]:
    """Return the TeX between dollar signs, outside code.

    Parameters
    ----------
    markdown : str
        Markdown, or plain text with ``$TeX$``.
    """
    return [match[2] for match in _MATH.finditer(_CODE.sub("", markdown))]


def parse_symbol_name(tex: str) -> str:
    """Return the name that a definition of `tex` introduces.

    Parameters
    ----------
    tex : str
        One symbol. Its subscript is an index if it has a comma, or no letters but i, j, k, l, n.

    Raises
    ------
    ValueError
        If `tex` does not start with a symbol.
    """
    units = _parse_units(tex)
    while units and isinstance(units[0], list):
        units = units[0] + units[1:]
    occurrence = _pop_occurrence(units)
    if occurrence is None:
        raise ValueError(f"${tex}$ does not start with a symbol")
    subscript = _flatten_units(occurrence.subscript)
    letters = set(re.findall(r"\\?[a-zA-Z]", subscript))
    if "," in subscript or (letters and letters <= _INDEX_LETTERS):
        subscript = _ANY_INDEX
    return occurrence.format_name(subscript, has_arguments=occurrence.has_arguments)


def find_symbols(tex: str, names: Container[str]) -> list[str]:
    """Return the name of each symbol of a formula, in order.

    Parameters
    ----------
    tex : str
        A formula without math delimiters.
    names : container of str
        The defined names. A symbol that matches none is returned under its own name.
    """
    return list(_scan_units(_parse_units(_FUNCTION_SPACE.sub("", tex)), names))


def _scan_units(units: Sequence[Unit], names: Container[str]) -> Iterator[str]:
    """Yield the names of the symbols in `units`."""
    remaining = list(units)
    while remaining:
        occurrence = _pop_occurrence(remaining)
        if occurrence is not None:
            yield from _resolve_occurrence(occurrence, names)
            continue
        unit = remaining.pop(0)
        if isinstance(unit, list):
            yield from _scan_units(unit, names)
        elif _WORD_COMMAND.fullmatch(unit):
            del remaining[:1]
        elif unit == r"\rm":
            return


def _resolve_occurrence(occurrence: _Occurrence, names: Container[str]) -> Iterator[str]:
    """Yield the name that fits an occurrence best, then the names in its index and its exponent."""
    is_exponential = occurrence.base == "e" and not occurrence.subscript and occurrence.superscript
    if not is_exponential or occurrence.superscript == [r"\top"]:
        candidates = _list_candidate_names(occurrence)
        own_name = candidates[0].removesuffix("(")
        name = next((candidate for candidate in candidates if candidate in names), own_name)
        yield name
        if _ANY_INDEX in name:
            yield from _scan_units(occurrence.subscript, names)
    if not _is_label(occurrence.superscript):
        yield from _scan_units(occurrence.superscript, names)


def _list_candidate_names(occurrence: _Occurrence) -> list[str]:
    """Return the names that could define an occurrence, the closest first.

    A symbol may be written without its index or without its arguments, unless that leaves a bare
    Latin letter: pages reuse those too freely for ``c_i`` to define ``c``.
    """
    subscript = _flatten_units(occurrence.subscript)
    subscripts = [subscript]
    if subscript and not _is_label(occurrence.subscript):
        subscripts.append(_ANY_INDEX)
    argument_forms = [True, False] if occurrence.has_arguments else [False]
    forms = list(product(subscripts, argument_forms))
    is_bare_latin = len(occurrence.format_name(subscript, has_arguments=False)) == 1
    if not is_bare_latin:
        forms += [(candidate, True) for candidate in subscripts]
        if not subscript:
            forms.append((_ANY_INDEX, False))
        if _is_label(occurrence.superscript) or _ACCENT.match(occurrence.base):
            forms.append((_ANY_INDEX, True))
    return [occurrence.format_name(script, has_arguments=form) for script, form in forms]


def _pop_occurrence(units: list[Unit]) -> _Occurrence | None:
    """Remove and return the symbol with which `units` starts, or return None."""
    first = _flatten_units(units[:1]) if units and isinstance(units[0], str) else ""
    if _LETTER.fullmatch(first):
        base = first
        del units[0]
    elif _ACCENT.fullmatch(first) and _LETTER.fullmatch(_flatten_units(units[1:2])):
        base = f"{first}{{{_flatten_units(units[1:2])}}}"
        del units[:2]
    else:
        return None
    scripts: dict[Unit, list[Unit]] = {"_": [], "^": []}
    while units and units[0] in ("'", "_", "^"):
        marker = units.pop(0)
        if marker == "'":
            base += "'"
        else:
            scripts[marker] = _pop_argument(units)
    # SymPy writes the arguments of a function as a group.
    is_group = bool(units) and isinstance(units[0], list)
    has_arguments = units[0][:2] == [r"\left", "("] if is_group else units[:1] == ["("]
    return _Occurrence(
        base=base, subscript=scripts["_"], superscript=scripts["^"], has_arguments=has_arguments
    )


def _pop_argument(units: list[Unit]) -> list[Unit]:
    """Remove and return a script: one group, one token, or a font command with its argument."""
    if not units:
        return []
    first = units.pop(0)
    if isinstance(first, list):
        return first
    return [first, *_pop_argument(units)] if _WORD_COMMAND.fullmatch(first) else [first]


def _is_label(script: Sequence[Unit]) -> bool:
    """Return whether a script is part of a name, as a star, a sign or an upright word is."""
    match script:
        case [str() as token]:
            return token in _LABEL_TOKENS
        case [r"\mathrm" | r"\text", _] | [r"\rm", *_]:
            return _flatten_units(script) != _COMPLEMENT
    return False


def _flatten_units(units: Sequence[Unit]) -> str:
    """Return the text of `units` without braces, spaces or upright fonts."""
    texts = [unit if isinstance(unit, str) else _flatten_units(unit) for unit in units]
    return "".join(text for text in texts if text not in (r"\mathrm", r"\text", r"\rm"))


def _parse_units(tex: str) -> list[Unit]:
    """Return the tokens of `tex`, with each group in braces as a list."""
    stack: list[list[Unit]] = [[]]
    for token in _TOKEN.findall(tex):
        if token == "{":
            group: list[Unit] = []
            stack[-1].append(group)
            stack.append(group)
        elif token == "}" and len(stack) > 1:
            stack.pop()
        else:
            stack[-1].append(token)
    return stack[0]
