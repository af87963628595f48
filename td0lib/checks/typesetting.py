"""TeX as HTML for MathJax, in pieces between which the browser can break a line."""

import html
import re

from td0lib.checks.proofs.line_breaking import BreakTree, build_break_tree, split_tex
from td0lib.checks.proofs.tex_atoms import parse_atoms

_STYLE_PREFIX = re.compile(r"(\\(display|text)style\b)?\s*")
_TAG = re.compile(r"\\tag\{([^{}]*)\}")
_ROW_SEPARATORS = frozenset({r"\\", "&"})


def typeset_formula(tex: str) -> str:
    r"""Return a displayed formula as one line of HTML, for a block element of any width.

    Parameters
    ----------
    tex : str
        LaTeX without math delimiters. A ``\tag`` is set at the right margin.

    Examples
    --------
    >>> print(typeset_formula("a < b"))
    <span class="math">\(\displaystyle a &lt; b\)</span>
    """
    _, formula = _split_style(_TAG.sub("", tex))
    if any(atom.nucleus in _ROW_SEPARATORS for atom in parse_atoms(formula)):
        formula = rf"\begin{{aligned}}{formula}\end{{aligned}}"
    content = _typeset_tree(build_break_tree(formula))
    tag = _TAG.search(tex)
    if tag is None:
        return content
    label = _mark_for_mathjax(rf"\text{{({tag[1]})}}")
    return f'{content}<span class="formula-tag">{label}</span>'


def typeset_inline_formula(tex: str) -> str:
    """Return a formula of running text as one line of HTML.

    Parameters
    ----------
    tex : str
        LaTeX without math delimiters. A leading style command applies to each piece.
    """
    style, formula = _split_style(tex)
    return "<wbr>".join(_mark_for_mathjax(style + piece) for piece in split_tex(formula))


def typeset_text(text: str) -> str:
    """Return text with ``$TeX$`` as one line of escaped HTML, with the TeX marked for MathJax.

    Parameters
    ----------
    text : str
        Plain text. Each run of whitespace becomes one space.

    Examples
    --------
    >>> typeset_text("a < b")
    'a &lt; b'
    """
    # The parts alternate between text and TeX.
    parts = re.split(r"\$([^$]+)\$", " ".join(text.split()))
    parts[0::2] = map(html.escape, parts[0::2])
    parts[1::2] = map(typeset_inline_formula, parts[1::2])
    return "".join(parts)


def _split_style(tex: str) -> tuple[str, str]:
    """Return the leading style command, or the empty string, and the rest of a formula."""
    single_line = re.sub(r"\s+", " ", tex).lstrip()
    prefix = _STYLE_PREFIX.match(single_line)
    assert prefix is not None
    return prefix[0], single_line[prefix.end() :]


def _typeset_tree(tree: BreakTree) -> str:
    """Return nested inline blocks. A line breaks inside a block only if the block cannot fit."""
    if isinstance(tree, str):
        return _mark_for_mathjax(rf"\displaystyle {tree}")
    return f'<span class="formula-parts">{"".join(map(_typeset_tree, tree))}</span>'


def _mark_for_mathjax(tex: str) -> str:
    """Return the element that MathJax replaces by the typeset formula."""
    return rf'<span class="math">\({html.escape(tex)}\)</span>'
