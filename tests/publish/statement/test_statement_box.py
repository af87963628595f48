"""The statement box: its mathematics equals the statement's, and its citation is truthful."""

import copy
import re

import pytest
from pybtex.database import parse_string

import td0lib as td
from td0lib.checks.kernel.syntax import all_of, exists, for_all, implies
from td0lib.checks.kernel.terms import (
    INDEX,
    REAL,
    make_variable,
    open_binder,
    to_term,
    walk_subterms,
)
from td0lib.checks.proofs.evaluation import Evaluator
from td0lib.checks.proofs.statement import Statement
from td0lib.errors import ProblemError
from td0lib.publish import sources
from td0lib.publish.site.symbol_list import find_html_formulas, index_formulas_by_symbol
from td0lib.publish.site.symbol_scan import find_formulas, parse_symbol_name
from td0lib.publish.site.symbol_table import get_page_entries
from td0lib.publish.statement import box
from td0lib.publish.statement.citation import format_bibtex, format_box_latex
from td0lib.publish.statement.content import Clause, Row
from td0lib.publish.statement.kernel_body import list_unfolded_names
from td0lib.publish.statement.phrasing import phrase_conclusion
from td0lib.publish.statement.rewriting import rewrite_term
from td0lib.statements import lemma_5_4, section_4
from td0lib.statements.models import build_model
from td0lib.statements.registry import list_statements
from td0lib.theory.paper import section_5

STATEMENTS = list_statements()
NOTEBOOK_NAMES = {x["id"]: x["notebook"] for x in sources.read_claim_listings(sources.ROOT)}
x = make_variable("x", REAL)
y = make_variable("y", REAL)
n = make_variable("n", INDEX)
k = make_variable("k", INDEX)


def format_plain_latex(statement):
    """Return the exported LaTeX without sizing commands and spaces."""
    latex = format_box_latex(*box.build_statement_box(statement))
    return re.sub(r"\\left|\\right(?!a)|\\,|\s", "", latex)


@pytest.fixture
def outputs(monkeypatch):
    """The HTML of each displayed box."""
    displayed = []
    monkeypatch.setattr(box, "display", lambda data, **_: displayed.append(data["text/html"]))
    return displayed


@pytest.mark.parametrize("name", STATEMENTS)
def test_box_defines_every_constant(name):
    statement = STATEMENTS[name]
    heading, body = box.build_statement_box(statement)
    defined = " ".join(row.text.partition(":=")[0] for row in body.definitions)
    unfolded = list_unfolded_names(statement) | {"least_n_0", "power_n_0"}
    for term in walk_subterms(statement.formula):
        is_defined = term.operator == "apply" and term.function.body is not None
        if is_defined and term.function.name not in unfolded:
            assert term.function.tex.partition("#")[0] in defined
    html = box.render_box(heading, body)
    assert html.count("<details") == 2  # only the LaTeX and the BibTeX entry are folded
    assert r"\omega" not in html


@pytest.mark.parametrize("name", STATEMENTS)
def test_box_lists_only_symbols_that_it_uses(name):
    heading, body = box.build_statement_box(STATEMENTS[name])
    entries = get_page_entries(NOTEBOOK_NAMES[heading.claim])
    mathematics = box.render_box(heading, copy.replace(body, notation=(), note=""))
    used_names = index_formulas_by_symbol(find_html_formulas(mathematics), entries)
    labels = [tex for row in body.notation for tex in find_formulas(row.name)]
    assert labels
    assert [tex for tex in labels if parse_symbol_name(tex) not in used_names] == []


def test_box_words_single_symbol_of_group_in_singular():
    _, body = box.build_statement_box(STATEMENTS["lemma-5.1/printed"])
    assert Row("$n$", "a nonnegative integer") in body.notation
    assert Row(r"$\lambda_{\min}$", "the least eigenvalue of a symmetric matrix") in body.notation


def test_box_anchors_are_unique_and_follow_claim_ids():
    anchors = {name: box.build_statement_box(x)[0].anchor for name, x in STATEMENTS.items()}
    assert len(set(anchors.values())) == len(anchors)
    assert anchors["lemma-B.1/printed"] == "lemma-b-1"
    assert anchors["lemma-4.1/repaired"] == "lemma-4-1-repaired"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "lemma-4.1/printed",
            r"\prod_{i=k}^{n}\lambda_{i}\leK_pe^{-\lambda\sum_{i=k}^{n}\alpha_{i}}",
        ),
        ("theorem-3.1/printed", r"\leK_1e^{-\lambdan^{1-\sigma}/2}+\frac{K_2}{n^{\sigma}}"),
        ("lemma-5.6/printed", r"\subseteq\mathcal{E}^{\mathrm{mid}}_{n_0,n_1}\cup\mathcal{E}"),
        ("lemma-5.6/printed", r":=\bigcup_{n=n_0}^{n_0+n_1-1}\{G_{n_0,n},\lVert"),
        ("lemma-5.6/printed", r":=\bigcup_{n=n_0+n_1}^{\infty}\{G_{n_0,n},\lVert"),
        ("lemma-5.7/printed", r"on$G_{n_0,n}$,"),
        ("lemma-5.8/printed", r"\exp(-\frac{R^{2}(n+1)}{2d^{3}"),
        ("theorem-3.5/printed", r">\epsilon\text{forsome}n\geN(\epsilon,\delta)\}\le\delta"),
    ],
)
def test_box_has_printed_shape(name, expected):
    assert expected in format_plain_latex(STATEMENTS[name])


def test_box_follows_changed_formula():
    with section_5.R_wc.override(7 * section_5.R_wc.expr):
        assert "(n):=7C_*R_0" in format_plain_latex(lemma_5_4.state_printed())


def test_box_rejects_unnamed_hypothesis():
    with pytest.raises(KeyError, match="unnamed"):
        box.build_statement_box(Statement("lemma-5.4", "printed", {"unnamed": n >= 1}, n >= 0))


@pytest.mark.parametrize("claim", ["lemma-4.1", "theorem-4.2", "theorem-4.3", "theorem-3.1"])
def test_rewrite_term_preserves_values(claim):
    statement = STATEMENTS[f"{claim}/printed"]
    formula = statement.conclusion
    indices = iter([1, 3] if claim == "lemma-4.1" else [2])
    while formula.operator == "for_all":
        formula = open_binder(formula, to_term(next(indices)))[0]
    inequalities = [term for term in walk_subterms(formula) if term.operator == "less_equal"]
    sides = [side for term in inequalities for side in term.arguments]
    sides += [section_4.K_1.function.body.term, section_4.K_b.function.body.term]
    evaluator = Evaluator(build_model(td.load("eq10-fails"), sigma=0.5, horizon=4))
    for side in sides:
        rewritten = rewrite_term(side, list_unfolded_names(statement))
        assert evaluator.evaluate(rewritten) == pytest.approx(evaluator.evaluate(side), rel=1e-12)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        (for_all(n, x < n), Clause(r"for all $n \ge 0$,", ["x < n"])),
        (for_all((k, n), implies(k <= n, x < 1)), Clause(r"for all $n \ge k \ge 0$,", ["x < 1"])),
        (for_all(x, implies(y > 0, x < y)), Clause("if $y > 0$, for all $x$,", ["x < y"])),
        (
            for_all(x, exists(y, (y >= 1) & (x < y))),
            Clause(r"for all $x$, there is $y \ge 1$ such that", ["x < y"]),
        ),
        (
            exists(y, all_of(x < 1, for_all(x, x < y))),
            Clause(
                "there is $y$ such that",
                parts=[Clause("", ["x < 1"]), Clause("for all $x$,", ["x < y"])],
            ),
        ),
    ],
)
def test_phrase_conclusion_preserves_quantifier_scope(formula, expected):
    assert phrase_conclusion(formula) == expected


@pytest.mark.parametrize(
    ("name", "kind", "first_author", "note"),
    [
        ("lemma-5.4/printed", "inproceedings", "Dalal", "Lemma 5.4, restated"),
        ("lemma-4.1/printed", "inproceedings", "Dalal", "has a counterexample"),
        ("theorem-3.5/printed", "inproceedings", "Dalal", "explicit constants are td0lib's"),
        ("lemma-4.1/repaired", "misc", "td0lib", "not the statement printed there"),
        ("lemma-5.8/slow_rate", "misc", "td0lib", "not a statement of theirs"),
    ],
)
def test_bibtex_credits_the_right_authors(name, kind, first_author, note):
    heading, _ = box.build_statement_box(STATEMENTS[name])
    (entry,) = parse_string(format_bibtex(heading), "bibtex").entries.values()
    assert entry.type == kind
    assert first_author in str(entry.persons["author"][0])
    assert note in entry.fields["note"]


def test_display_claim_escapes_text_and_shows_formulas(outputs):
    box.display_claim(
        "remark-3.2",
        hypotheses={"<b>Share</b>": "10% of $x_1$ & more"},
        conclusion=["for all $n$,", "$$a < b$$", section_5.R_0],
    )
    (html,) = outputs
    assert 'id="remark-3-2"' in html
    assert "<b>Share" not in html
    assert r"10\% of $x_1$ \&amp; more" in html
    assert r"(The trade-off in $\sigma$)" in html
    assert r"\[ R_0 = " in html


def test_display_claim_rejects_unknown_claim(outputs):
    with pytest.raises(ProblemError, match=r"remark-3\.9"):
        box.display_claim("remark-3.9", conclusion="$x$")
