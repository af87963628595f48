"""Split LaTeX into pieces that are each valid by themselves, so that a browser can wrap them.

MathJax 3 does not break lines. MathJax 4 does, but its makers publish it through npm only, and the
book builds with Python alone.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from td0lib.checks.proofs.tex_atoms import (
    FRACTIONS,
    LARGE_OPERATORS,
    NAMED_FUNCTIONS,
    RELATIONS,
    SIGNS,
    Atom,
    Group,
    estimate_width,
    is_balanced,
    parse_atoms,
    parse_group,
)

__all__ = ["MAX_PIECE_WIDTH", "BreakTree", "build_break_tree", "estimate_width", "split_tex"]

# One piece of LaTeX, or the parts of a formula. Lines break between parts before inside them.
type BreakTree = str | list[BreakTree]

MAX_PIECE_WIDTH = 26  # In letters: what fits an indented line on a phone.
_MIN_FIRST_PART_WIDTH = 6  # A shorter start, such as one symbol, gets no line of its own.

_WIDE_SPACES = frozenset({r"\quad", r"\qquad"})
_THIN_SPACES = frozenset({r"\,", r"\;", r"\!", "\\ "})
# These affect all that follows them, so a formula that has one is not split.
_UNSPLITTABLE = re.compile(r"&|\\(\\|[a-z]+style|color|over|choose|rm|bf|middle|tag)")
_PREFIX_OPERATORS = LARGE_OPERATORS | NAMED_FUNCTIONS | {r"\mathbb", r"\operatorname"}
_FACTOR_COMMANDS = FRACTIONS | _PREFIX_OPERATORS | {r"\sqrt"}
_LETTER_OR_DIGIT = re.compile(
    r"\w|\\(alpha|beta|[gG]amma|[dD]elta|(var)?epsilon|eta|theta|kappa|[lL]ambda|mu|nu|xi|rho"
    r"|[sS]igma|tau|phi|psi|omega|ell|sqrt|[td]?frac|bar|hat|tilde|underline)"
)
_TALL_COMMAND = re.compile(r"\\(frac|sum|prod|int)")


@dataclass(frozen=True)
class _BreakRule:
    """Where to split, and the prefix that restores TeX's spacing or the implied operator there."""

    is_break: Callable[[Sequence[Atom], int], bool]
    prefix: str


def split_tex(tex: str) -> list[str]:
    r"""Return the pieces of `build_break_tree`, in reading order.

    Parameters
    ----------
    tex : str
        LaTeX in math mode.

    Examples
    --------
    >>> split_tex("abcdefghijklmnop=qrstuvwxyz")
    ['abcdefghijklmnop', '{}=qrstuvwxyz']
    """
    return _list_pieces(build_break_tree(tex))


def build_break_tree(tex: str) -> BreakTree:
    """Split LaTeX at its most loosely binding operators, until each piece fits a narrow line.

    A piece that continues a relation, a sum or a product starts with its operator, so that no line
    reads as a formula of its own. A fraction, a root, a script or a matrix is never split, so a
    piece can exceed `MAX_PIECE_WIDTH`.

    Parameters
    ----------
    tex : str
        LaTeX in math mode. It is returned whole if its groups are not balanced.
    """
    if estimate_width(tex) <= MAX_PIECE_WIDTH or not is_balanced(tex):
        return tex
    atoms = parse_atoms(tex)
    if any(_UNSPLITTABLE.fullmatch(atom.nucleus) for atom in atoms):
        return tex
    return (
        _split_at_operators(atoms, _MIN_FIRST_PART_WIDTH)
        or _split_delimited_group(atoms)
        or _split_at_operators(atoms, min_first_width=0)
        or tex
    )


def _list_pieces(tree: BreakTree) -> list[str]:
    """Return the leaves of a tree."""
    if isinstance(tree, str):
        return [tree]
    return [*_list_pieces(part) for part in tree]


def _join_atoms(atoms: Sequence[Atom]) -> str:
    """Return the source of consecutive atoms."""
    return "".join(atom.tex for atom in atoms).lstrip()


def _split_at_operators(atoms: Sequence[Atom], min_first_width: float) -> list[BreakTree] | None:
    """Split by the first rule that applies, if any does."""
    start = 1
    while start < len(atoms) and estimate_width(_join_atoms(atoms[:start])) <= min_first_width:
        start += 1
    # An operator at the very start belongs to a break that was made already.
    if atoms[0].nucleus == "{}":
        start = max(start, 3)
    for rule in _BREAK_RULES:
        indices = [index for index in range(start, len(atoms)) if rule.is_break(atoms, index)]
        if indices:
            bounds = pairwise([0, *indices, len(atoms)])
            first, *rest = [_join_atoms(atoms[low:high]) for low, high in bounds]
            parts = [first, *(rule.prefix + part for part in rest)]
            return [build_break_tree(part) for part in parts]
    return None


def _split_delimited_group(atoms: Sequence[Atom]) -> BreakTree | None:
    """Split inside the widest pair of delimiters, and give stretched ones a fixed size."""
    groups = {index: _parse_delimiters(atom) for index, atom in enumerate(atoms)}
    delimited = {index: group for index, group in groups.items() if group is not None}
    if not delimited:
        return None
    index = max(delimited, key=lambda index: estimate_width(delimited[index].content))
    group = delimited[index]
    tree = build_break_tree(group.content.strip())
    if isinstance(tree, str):
        return None
    size = r"\bigg" if _TALL_COMMAND.search(group.content) else r"\big"
    opening = group.opening.replace(r"\left", f"{size}l")
    closing = group.closing.replace(r"\right", f"{size}r")
    before = _join_atoms(atoms[:index]) + atoms[index].space
    after = atoms[index].suffix + "".join(atom.tex for atom in atoms[index + 1 :])
    return _enclose_tree(f"{before}{opening} ", tree, f"{closing}{after}")


def _parse_delimiters(atom: Atom) -> Group | None:
    """Return the group between the visible delimiters of an atom, which braces may enclose."""
    group = parse_group(atom.nucleus)
    if group is None or group.opening.startswith(r"\begin"):
        return None
    if group.opening != "{":
        return group
    inner_atoms = parse_atoms(group.content)
    if len(inner_atoms) == 1 and not inner_atoms[0].suffix:
        return _parse_delimiters(inner_atoms[0])
    return None


def _enclose_tree(before: str, tree: BreakTree, after: str) -> BreakTree:
    """Put `before` in front of the first piece, and `after` behind the last."""
    if isinstance(tree, str):
        return f"{before}{tree}{after}"
    first, *middle, last = tree
    return [_enclose_tree(before, first, ""), *middle, _enclose_tree("", last, after)]


def _is_after_wide_space(atoms: Sequence[Atom], index: int) -> bool:
    """Return whether the previous atom separates two formulas of one line."""
    return atoms[index - 1].nucleus in _WIDE_SPACES


def _is_after_word(atoms: Sequence[Atom], index: int) -> bool:
    """Return whether the previous atom is text that ends with a space."""
    previous = atoms[index - 1].nucleus
    return previous.startswith(r"\text{") and previous.endswith(" }")


def _is_after_comma(atoms: Sequence[Atom], index: int) -> bool:
    """Return whether the previous atom is a comma, other than one that groups digits."""
    is_before_digit = atoms[index].nucleus.isdigit() and not atoms[index].space
    is_before_space = atoms[index].nucleus in _WIDE_SPACES
    return atoms[index - 1].nucleus == "," and not is_before_digit and not is_before_space


def _is_relation(atoms: Sequence[Atom], index: int) -> bool:
    """Return whether the atom is a relation that the previous one does not modify."""
    modifiers = RELATIONS | {r"\not", ":"}
    return atoms[index].nucleus in RELATIONS and atoms[index - 1].nucleus not in modifiers


def _is_binary_sign(atoms: Sequence[Atom], index: int) -> bool:
    """Return whether the atom is a sign between two summands."""
    operators = RELATIONS | SIGNS | {",", "/", r"\cdot", r"\times"}
    return atoms[index].nucleus in SIGNS and atoms[index - 1].nucleus not in operators


def _is_later_factor(atoms: Sequence[Atom], index: int) -> bool:
    """Return whether the atom starts a large factor, and the previous one ends another factor."""
    atom = atoms[index]
    preceding = [other for other in atoms[:index] if other.nucleus not in _THIN_SPACES]
    if not preceding:
        return False
    is_after_group = _parse_delimiters(preceding[-1]) is not None
    if not is_after_group and not _LETTER_OR_DIGIT.fullmatch(preceding[-1].nucleus):
        return False
    if atom.nucleus in _FACTOR_COMMANDS or (atom.nucleus == "e" and "^" in atom.suffix):
        return True
    # Directly after a name, a group may be the argument of a function.
    is_after_name = not is_after_group and preceding[-1].nucleus not in FRACTIONS
    return _parse_delimiters(atom) is not None and (bool(atom.space) or not is_after_name)


# In order of preference.
_BREAK_RULES = (
    _BreakRule(_is_after_wide_space, ""),
    _BreakRule(_is_after_word, ""),
    _BreakRule(_is_after_comma, r"\,"),
    _BreakRule(_is_relation, "{}"),
    _BreakRule(_is_binary_sign, "{}"),
    _BreakRule(_is_later_factor, r"{}\cdot "),
)
