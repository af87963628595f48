"""A Sphinx extension that breaks the long formulas of Markdown and of cell outputs into lines."""

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.writers.html5 import HTML5Translator

from td0lib.checks.typesetting import typeset_formula, typeset_inline_formula


def setup(app: Sphinx) -> dict[str, bool]:
    """Replace the HTML of inline and displayed formulas.

    Parameters
    ----------
    app : Sphinx
        The application that loads the extension.
    """
    app.add_node(nodes.math, override=True, html=(_visit_inline_formula, None))
    app.add_node(nodes.math_block, override=True, html=(_visit_displayed_formula, None))
    return {"parallel_read_safe": True, "parallel_write_safe": True}


def _visit_inline_formula(translator: HTML5Translator, node: nodes.math) -> None:
    """Write a formula of running text."""
    translator.body.append(typeset_inline_formula(node.astext()))
    raise nodes.SkipNode


def _visit_displayed_formula(translator: HTML5Translator, node: nodes.math_block) -> None:
    """Write a displayed formula. Sphinx itself writes a numbered one or an AMS environment."""
    if node.get("number") or node.get("nowrap"):
        HTML5Translator.visit_math_block(translator, node)
        return
    translator.body.append(translator.starttag(node, "div", "", CLASS="display-formula"))
    translator.body.append(f"{typeset_formula(node.astext())}</div>\n")
    raise nodes.SkipNode
