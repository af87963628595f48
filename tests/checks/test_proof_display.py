"""The LaTeX of terms: wording, scope and line breaks."""

import re

import pytest

from td0lib.checks import rendering
from td0lib.checks.axioms import AXIOMS
from td0lib.checks.kernel.syntax import (
    all_of,
    any_of,
    equal,
    exists,
    exp,
    for_all,
    implies,
    inner,
    log,
    maximum,
)
from td0lib.checks.kernel.terms import INDEX, REAL, VECTOR, make_variable
from td0lib.checks.proofs.latex import format_pieces, format_term
from td0lib.checks.proofs.line_breaking import split_tex
from td0lib.checks.proofs.proof import Proof
from td0lib.checks.proofs.statement import Statement
from td0lib.statements.registry import list_statements

x = make_variable("x", REAL)
y = make_variable("y", REAL)
n = make_variable("n", INDEX)
k = make_variable("k", INDEX)
u = make_variable("u", VECTOR)
v = make_variable("v", VECTOR)
P = x < 1
Q = y < 2
R = y < 3


def strip_markup(tex):
    return re.sub(r"\\text\{([^}]*)\}|\\left|\\right", r"\1", tex)


def strip_layout(tex):
    return re.sub(r"\\left|\\right|\\bigg?[lr]|\\,|\\cdot|[{}]|\s", "", tex)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        (x > 0, "x > 0"),
        (all_of(x >= 0, x < y, y <= 1), r"0 \le x < y \le 1"),
        (all_of(x < y, x < 1), "x < y and x < 1"),
        (any_of(x > 0, x < 1), "x > 0 or x < 1"),
        (for_all((n, k), k < n), "for all n, k: k < n"),
        (for_all(n, implies(k <= n, P)), r"for all n \ge k: x < 1"),
        (for_all(k, implies(k < n, P)), "for all k < n: x < 1"),
        (for_all(x, exists(y, x < y)), "for all x: there is y such that x < y"),
        (implies(P, Q & R), "if x < 1, then y < 2 and y < 3"),
        (implies(P, Q) & R, "(if x < 1, then y < 2) and y < 3"),
        (implies(implies(P, Q), R), "if (if x < 1, then y < 2), then y < 3"),
        (for_all(x, P) & Q, "(for all x: x < 1) and y < 2"),
        (any_of(P & Q, R), "(x < 1 and y < 2) or y < 3"),
        (any_of(P, Q) & R, "(x < 1 or y < 2) and y < 3"),
        (equal(P, Q) & R, "(x < 1 if and only if y < 2) and y < 3"),
        (~(P & Q), r"\lnot (x < 1 and y < 2)"),
    ],
)
def test_format_term_preserves_scope(formula, expected):
    assert strip_markup(format_term(formula)) == expected


def test_format_pieces_are_balanced_and_complete():
    formulas = [statement.formula for statement in list_statements().values()]
    formulas += [axiom.state_generic() for axiom in AXIOMS.values()]
    for formula in formulas:
        pieces = format_pieces(formula)
        assert strip_layout("".join(pieces)) == strip_layout(format_term(formula))
        for piece in pieces:
            assert piece.count(r"\left") == piece.count(r"\right")
            assert len(re.findall(r"(?<!\\)\{", piece)) == len(re.findall(r"(?<!\\)\}", piece))


def test_split_tex_splits_inside_long_parentheses():
    pieces = split_tex(r"K\left(abcdefghijklmno + abcdefghijklmno\right)")
    assert pieces == [r"K\bigl( abcdefghijklmno", r"{}+ abcdefghijklmno\bigr)"]


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        (exp(y * (-x - 1)), "e^{-y (x + 1)}"),
        (y * (-x - 1) * (-y - 2), "y (x + 1) (y + 2)"),
        (y * (x - 1), "y (x - 1)"),
        (x - y + 1, "x - y + 1"),
        (-x + y, "y - x"),
        (x ** (1 / (2 * y)), "x^{1/(2 y)}"),
        (x ** ((y + 1) / 2), "x^{(y + 1)/2}"),
        (x ** (1 / (y + 1)), "x^{1/(y + 1)}"),
        ((x**y) ** 2, "(x^{y})^{2}"),
        (log(x) ** 2, r"(\ln(x))^{2}"),
        (3 * 2**x, r"3 \cdot 2^{x}"),
        (maximum(x, y, 1) / 4, r"\frac{1}{4} \max\{x, y, 1\}"),
        (inner(u, v) * u, r"(u^{\top} v) u"),
        (inner(u + v, u) ** 2, r"((u + v)^{\top} u)^{2}"),
    ],
)
def test_format_term_writes_arithmetic_unambiguously(term, expected):
    assert strip_markup(format_term(term)) == expected


def test_close_names_its_statement(monkeypatch):
    monkeypatch.setattr(rendering, "display_entry", lambda *_: None)
    check = Proof(Statement("lemma-B.1", "repaired", {"bound": Q}, R)).close()
    assert check.step == "Conclusion: Lemma B.1, repaired"
    assert check.detail == (
        "The kernel derived this from the hypotheses in 1 step, with 0 textbook axioms."
    )
