"""Parse LaTeX into the atoms of its outermost level, and estimate their widths.

Widths are in units of one average lowercase letter.
"""

import re
from collections import deque
from dataclasses import dataclass

RELATIONS = frozenset(
    {"=", "<", ">", r"\le", r"\leq", r"\ge", r"\geq", r"\ne", r"\neq", r"\approx", r"\sim", r"\in"}
    | {r"\lesssim", r"\gtrsim", r"\preceq", r"\succeq", r"\subset", r"\subseteq", r"\to", ":="}
)
SIGNS = frozenset({"+", "-", r"\pm", r"\cup", r"\cap"})
FRACTIONS = frozenset({r"\frac", r"\dfrac", r"\tfrac"})
LARGE_OPERATORS = frozenset({r"\sum", r"\prod", r"\int", r"\bigcup", r"\bigcap"})
NAMED_FUNCTIONS = frozenset(
    {r"\exp", r"\ln", r"\log", r"\max", r"\min", r"\sup", r"\inf", r"\lim", r"\Pr", r"\det"}
    | {r"\sin", r"\cos", r"\sinh", r"\cosh"}
)

_SIZE = r"\\(?:left|right|[bB]igg?[lr]?)(?![a-zA-Z])\s*"
_TOKEN = re.compile(
    rf"\\(?:text|begin|end)\{{[^{{}}]*\}}|:=|(?:{_SIZE})?(?:\\[a-zA-Z]+|\\.|.)", re.DOTALL
)
_OPENING = re.compile(
    rf"\\left\W.*|\\begin.*|\{{|(?!\\right)({_SIZE})?([(\[]|\\(\{{|l[vV]ert|langle|lceil|lfloor))"
)
_CLOSING = re.compile(
    rf"\\right\W.*|\\end.*|\}}|(?!\\left)({_SIZE})?([)\]]|\\(\}}|r[vV]ert|rangle|rceil|rfloor))"
)
_UNARY_COMMAND = re.compile(
    r"\\(math[a-z]+|operatorname|boldsymbol|sqrt|bar|dot|(wide)?(hat|tilde)|(over|under)(line|brace))"
)
_LIMIT_OPERATOR = re.compile(r"\\(sum|prod|bigc[au]p|max|min|sup|inf|lim|(over|under)brace)")

# These widths were compared with MathJax's, on the formulas of the book.
_SCRIPT_SCALE = 0.7  # TeX's size of a subscript or superscript.
_TEXT_LETTER_WIDTH = 0.85  # Upright letters and spaces are narrower than italic ones.
_CAPITAL_WIDTH = 1.45
_DELIMITER_WIDTH = 0.85
_RADICAL_WIDTH = 1.8
_FRACTION_PADDING = 0.8
_TOKEN_WIDTHS = frozendict(
    dict.fromkeys(RELATIONS | SIGNS | LARGE_OPERATORS, 2.4)
    | dict.fromkeys(NAMED_FUNCTIONS, 2.8)
    | dict.fromkeys((r"\,", r"\;", "\\ ", ".", "|", "'"), 0.45)
    | dict.fromkeys((r"\displaystyle", r"\textstyle", r"\!", "&"), 0)
    | {r"\quad": 1.9, r"\qquad": 3.8, "m": 1.65}
)


@dataclass(frozen=True, kw_only=True)
class Atom:
    """A token or a group, with its arguments and scripts.

    Attributes
    ----------
    space : str
        The whitespace before it.
    nucleus : str
        One token, or a whole group in braces or delimiters.
    arguments, scripts : tuple of str
        The arguments of a command, and the subscript and superscript without ``_`` and ``^``.
    suffix : str
        The source of all that follows `nucleus`.
    """

    space: str
    nucleus: str
    arguments: tuple[str, ...]
    scripts: tuple[str, ...]
    suffix: str

    @property
    def tex(self) -> str:
        """The source of the atom."""
        return self.space + self.nucleus + self.suffix


@dataclass(frozen=True)
class Group:
    """The source of a group: its opening token, its content and its closing token."""

    opening: str
    content: str
    closing: str


def is_balanced(tex: str) -> bool:
    """Return whether each group is closed, and only after it is opened.

    Parameters
    ----------
    tex : str
        Any LaTeX.
    """
    depth = 0
    for token in _TOKEN.findall(tex):
        depth += _get_depth_change(token)
        if depth < 0:
            return False
    return depth == 0


def parse_atoms(tex: str) -> list[Atom]:
    r"""Return the atoms of a formula, without descending into groups.

    Parameters
    ----------
    tex : str
        LaTeX in math mode.

    Examples
    --------
    >>> [atom.tex for atom in parse_atoms(r"\frac12x_n^2+(a+b)")]
    ['\\frac12', 'x_n^2', '+', '(a+b)']
    """
    units = deque(_list_units(tex.rstrip()))
    atoms = []
    while units:
        atoms.append(_read_atom(units, has_scripts=True))
    return atoms


def parse_group(nucleus: str) -> Group | None:
    """Return the parts of a group, or None for a single token.

    Parameters
    ----------
    nucleus : str
        The nucleus of an `Atom`.
    """
    tokens = _TOKEN.findall(nucleus)
    if len(tokens) <= 1:
        return None
    return Group(tokens[0], "".join(tokens[1:-1]), tokens[-1])


def estimate_width(tex: str) -> float:
    """Return the approximate width of typeset LaTeX, in letters.

    Parameters
    ----------
    tex : str
        A formula. If it has several rows, the widest counts.
    """
    row_widths = [0.0]
    for atom in parse_atoms(tex):
        if atom.nucleus == r"\\":
            row_widths.append(0.0)
        else:
            row_widths[-1] += _estimate_atom_width(atom)
    return max(row_widths)


def _estimate_atom_width(atom: Atom) -> float:
    """Return the width of an atom with its arguments and scripts."""
    width = max(map(estimate_width, atom.arguments), default=0)
    if atom.nucleus in FRACTIONS:
        width += _FRACTION_PADDING
    elif atom.nucleus == r"\sqrt":
        width += _RADICAL_WIDTH
    elif not atom.arguments:
        width = _estimate_nucleus_width(atom.nucleus)
    script_width = _SCRIPT_SCALE * max(map(estimate_width, atom.scripts), default=0)
    if _LIMIT_OPERATOR.fullmatch(atom.nucleus):
        return max(width, script_width)
    return width + script_width


def _estimate_nucleus_width(nucleus: str) -> float:
    """Return the width of one token or one group."""
    group = parse_group(nucleus)
    if group is not None:
        delimiter_width = 0 if group.opening == "{" else 2 * _DELIMITER_WIDTH
        return delimiter_width + estimate_width(group.content)
    if nucleus.startswith(r"\text{"):
        return _TEXT_LETTER_WIDTH * (len(nucleus) - len(r"\text{}"))
    if nucleus.isupper():
        return _CAPITAL_WIDTH
    return _TOKEN_WIDTHS.get(nucleus, 1)


def _get_depth_change(token: str) -> int:
    """Return 1 for a token that opens a group, -1 for one that closes it, and otherwise 0."""
    if _OPENING.fullmatch(token):
        return 1
    return -1 if _CLOSING.fullmatch(token) else 0


def _list_units(tex: str) -> list[str]:
    """Return the tokens, with each group in braces or delimiters as one item."""
    units: list[str] = []
    depth = 0
    for token in _TOKEN.findall(tex):
        if depth > 0:
            units[-1] += token
        else:
            units.append(token)
        depth += _get_depth_change(token)
    return units


def _read_atom(units: deque[str], *, has_scripts: bool) -> Atom:
    """Remove one atom from the start of `units`. Scripts after an argument are not its own."""
    space = ""
    while units and units[0].isspace():
        space += units.popleft()
    nucleus = units.popleft() if units else ""
    suffix = ""
    if nucleus == r"\sqrt" and units and units[0].startswith("["):
        suffix = units.popleft()
    arguments = [_read_atom(units, has_scripts=False).tex for _ in range(_count_arguments(nucleus))]
    suffix += "".join(arguments)
    scripts = []
    while has_scripts and _is_script_next(units):
        suffix += _read_atom(units, has_scripts=False).tex
        if suffix.endswith(("_", "^")):
            scripts.append(_read_atom(units, has_scripts=False).tex)
            suffix += scripts[-1]
    return Atom(
        space=space,
        nucleus=nucleus,
        arguments=tuple(arguments),
        scripts=tuple(scripts),
        suffix=suffix,
    )


def _count_arguments(token: str) -> int:
    """Return the number of arguments that a token takes."""
    if token in FRACTIONS or token == r"\binom":
        return 2
    return 1 if _UNARY_COMMAND.fullmatch(token) else 0


def _is_script_next(units: deque[str]) -> bool:
    """Return whether the next unit that is not whitespace attaches to the previous atom."""
    following = next((unit for unit in units if not unit.isspace()), "")
    return following in ("_", "^", "'", r"\limits")
