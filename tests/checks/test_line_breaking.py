"""Where a formula breaks, and that its pieces say what it said."""

import pytest
from bs4 import BeautifulSoup

from td0lib.checks.proofs.line_breaking import build_break_tree, split_tex
from td0lib.checks.typesetting import typeset_formula, typeset_text

WORD = "abcdefghijklnopq"  # One fits a piece, and two do not.


@pytest.mark.parametrize(
    ("tex", "expected"),
    [
        (r"W=W,\qquad x", [["W", r"{}=W,\qquad"], "x"]),
        (r"W\le W-W", ["W", [r"{}\le W", "{}-W"]]),
        ("x=W+W", ["x=W", "{}+W"]),
        (r"W\le-W", ["W", r"{}\le-W"]),
        (r"W\not=W", r"W\not=W"),
        (r"W\exp(W)", ["W", r"{}\cdot \exp(W)"]),
        (r"W \sum_k \left(W\right)", ["W", r"{}\cdot \sum_k \left(W\right)"]),
        (r"W\lVert x\rVert^2 f(W)", r"W\lVert x\rVert^2 f(W)"),
        (r"\ln{\left(W + W\right)}^2", [r"\ln\bigl( W", r"{}+ W\bigr)^2"]),
        (r"\Big[W+W\Big)", [r"\Big[ W", r"{}+W\Big)"]),
        (r"W\rightarrow W+1", [r"W\rightarrow W", "{}+1"]),
    ],
)
def test_build_break_tree_splits_at_loosest_operator(tex, expected):
    tree = build_break_tree(tex.replace("W", f" {WORD}").strip())

    assert repr(tree).replace(WORD, "W").replace(" ", "") == repr(expected).replace(" ", "")


@pytest.mark.parametrize(
    "tex",
    [
        r"\frac{W+W}{2}",
        r"e^{W+W}",
        r"\sqrt[3]{W+W}",
        r"\begin{pmatrix}W+W\\0\end{pmatrix}",
        r"\left\{W+W\middle|x\right\}",
        r"\color{red}W+W",
        r"W+\frac{W",
        r"]0,1[+W+W",
    ],
)
def test_split_tex_keeps_unsplittable_formula_whole(tex):
    formula = tex.replace("W", WORD)

    assert split_tex(formula) == [formula]


def list_pieces(content):
    return [span.text for span in BeautifulSoup(content, "html.parser").select(".math")]


def test_typeset_formula_sets_tag_apart():
    pieces = list_pieces(typeset_formula(rf"\displaystyle {WORD}<{WORD}\tag{{1}}"))

    assert pieces == [
        rf"\(\displaystyle {WORD}\)",
        rf"\(\displaystyle {{}}<{WORD}\)",
        r"\(\text{(1)}\)",
    ]


def test_typeset_formula_aligns_bare_rows():
    (piece,) = list_pieces(typeset_formula(r"a &= 1 \\ b &= 2"))

    assert piece == r"\(\displaystyle \begin{aligned}a &= 1 \\ b &= 2\end{aligned}\)"


def test_typeset_text_splits_long_formula_and_escapes_text():
    content = typeset_text(f"<b> ${WORD}+{WORD}$")

    assert content.startswith("&lt;b&gt; ")
    assert list_pieces(content) == [rf"\({WORD}\)", rf"\({{}}+{WORD}\)"]
