from copy import replace

import pytest
from bs4 import BeautifulSoup

from td0lib.checks.records import Check
from td0lib.checks.rendering import render_check, render_erratum, serialize_check

CHECK = Check(
    claim="lemma-B.1",
    step="The tail",
    method="interval",
    outcome="certified",
    formula=["1", "<2"],
    detail="",
    equations=[],
)
ERRATUM = {
    "kind": "proof",
    "anchor": "erratum-1",
    "place": "(5)",
    "printed": "a<b",
    "why": "cause",
    "repair": "change",
    "downstream": "none",
    "witness": None,
    "repair_checks": [],
}


def test_render_check_escapes_text_and_marks_tex():
    check = Check(
        claim="lemma-0",
        step="<i>If</i> $a<b$",
        method="numeric",
        outcome="refuted",
        formula=["a", "<b"],
        detail="Ratio $2$.",
        equations=[3, 4],
    )
    content = render_check(check)
    page = BeautifulSoup(content, "html.parser")
    assert "\n" not in content
    assert page.select_one(".check-step").text == r"<i>If</i> \(a<b\)"
    assert page.select_one(".check-method").text == "(3) (4) ✗ numeric: refuted"
    assert page.select_one(".check-formula .math").text == r"\(\displaystyle a <b\)"


def test_render_check_links_to_its_own_anchor():
    element = BeautifulSoup(render_check(CHECK), "html.parser").div
    assert element["id"] == serialize_check(CHECK)["anchor"] == "lemma-b-1-the-tail"
    assert element.a["href"] == "#lemma-b-1-the-tail"


def test_anchor_distinguishes_titles_that_differ_in_a_sign():
    steps = ["$a<1$", "$a>1$", r"$a\le1$", "$a=1$", "$K$", "$K^+$", "$K_*$"]
    assert len({replace(CHECK, step=step).anchor for step in steps}) == len(steps)


def test_render_erratum_shows_every_field():
    element = BeautifulSoup(render_erratum(ERRATUM), "html.parser").select_one("#erratum-1")
    assert element.b.text == "Gap in the proof: (5)"
    assert [field.text for field in element.select("dd")] == ["a<b", "cause", "change", "none"]


@pytest.mark.parametrize("page_url", ["", "../notebooks/lemma_B_1.html"])
def test_render_erratum_links_to_counterexample_and_repair(page_url):
    repair_check = serialize_check(replace(CHECK, step="Repaired"))
    erratum = ERRATUM | {"witness": serialize_check(CHECK), "repair_checks": [repair_check]}
    content = render_erratum(erratum, page_url)
    page = BeautifulSoup(content, "html.parser")
    assert "\n" not in content
    assert [link["href"] for link in page.select(".erratum-links a")] == [
        f"{page_url}#lemma-b-1-the-tail",
        f"{page_url}#lemma-b-1-repaired",
    ]
    # On its own page the counterexample is displayed once, outside the erratum.
    assert len(page.select(".check")) == (1 if page_url else 0)
