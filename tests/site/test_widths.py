"""Formulas and figures at each width and in print. test_pages.py audits all the other pages."""

from pathlib import Path

import pytest

FIND_OVERFLOWS_SCRIPT = Path(__file__).with_name("widths.js").read_text()
DESKTOP_WIDTH = 1280
PRINT_WIDTH = 680  # A4 less its margins.
PHONE_WIDTH = 400
MIN_SCALE = 0.6
# A displayed formula that cannot break, with a numerator of a given length.
APPEND_FRACTION_SCRIPT = r"""async length => {
  const formula = document.createElement("div");
  formula.className = "display-formula";
  formula.innerHTML = `<span class="math">\\(\\frac{${"z".repeat(length)}}{2}\\)</span>`;
  document.querySelector("article").append(formula);
  await MathJax.typesetPromise([formula]);
}"""
GET_ASPECT_RATIO_SCRIPT = "image => image.naturalWidth / image.naturalHeight"
COUNT_TRANSITIONS_SCRIPT = """() => {
  window.transitionCount = 0;
  addEventListener("transitionrun", () => transitionCount++);
}"""


def list_overflows(page):
    return [formula for formula in page.evaluate(FIND_OVERFLOWS_SCRIPT) if formula["overflow"]]


def test_long_formulas_fit_desktop_print_and_phone(open_tab):
    tab = open_tab("notebooks/theorem_4_3", width=DESKTOP_WIDTH)
    assert tab.page.locator(".check .formula-parts").count() > 0
    assert tab.page.locator(".display-formula .formula-parts").count() > 0

    for media, width in [
        ("screen", DESKTOP_WIDTH),
        ("print", PRINT_WIDTH),
        ("screen", PHONE_WIDTH),
    ]:
        tab.page.emulate_media(media=media)
        tab.set_width(width)
        assert list_overflows(tab.page) == []


def test_unbreakable_formula_shrinks_then_scrolls_visibly(open_tab):
    page = open_tab("notebooks/outline", width=PHONE_WIDTH).page
    for length in (70, 200):
        page.evaluate(APPEND_FRACTION_SCRIPT, length)

    shrunk, scrolling = page.evaluate(FIND_OVERFLOWS_SCRIPT)[-2:]
    assert shrunk["overflow"] is None
    assert MIN_SCALE < shrunk["scale"] < 1
    assert scrolling["overflow"] == "scrolls"
    assert scrolling["scale"] == pytest.approx(MIN_SCALE, abs=0.01)

    page.add_style_tag(content=".display-formula { overflow: hidden; }")
    assert list_overflows(page)[-1]["overflow"] == "cut"


@pytest.mark.parametrize(("motion", "is_animated"), [("reduce", False), ("no-preference", True)])
def test_sidebars_follow_motion_preference_on_resize(open_tab, motion, is_animated):
    tab = open_tab("book/trust", mathjax=False)
    tab.page.emulate_media(reduced_motion=motion)
    tab.wait_for_layout()
    tab.page.evaluate(COUNT_TRANSITIONS_SCRIPT)

    tab.set_width(PHONE_WIDTH)

    assert tab.page.evaluate("transitionCount > 0") == is_animated


def test_figure_has_narrow_version_and_prints_light_from_dark_theme(open_tab):
    tab = open_tab("notebooks/outline", theme="dark")
    page = tab.page
    figure = page.locator("article picture img").first
    get_style = "element => getComputedStyle(element)"

    assert "invert" in figure.evaluate(f"{get_style}.filter")
    assert figure.evaluate(GET_ASPECT_RATIO_SCRIPT) > 1
    tab.set_width(PHONE_WIDTH)
    page.wait_for_function(
        f"({GET_ASPECT_RATIO_SCRIPT})(document.querySelector('picture img')) < 1"
    )

    page.emulate_media(media="print")
    page.wait_for_function("document.documentElement.dataset.theme === 'light'")
    assert figure.evaluate(f"{get_style}.filter") == "none"
    page.emulate_media(media="screen")
    page.wait_for_function("document.documentElement.dataset.theme === 'dark'")
