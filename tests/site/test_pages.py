"""Every page in Chromium: two widths, two themes, print, anchors, and Axe for accessibility."""

from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from pathlib import Path

import pytest

DESKTOP_WIDTH = 1280
PHONE_WIDTH = 400
PHONE_HEIGHT = 800
FIRST_PANEL_HEIGHT = 280  # of a figure on a phone, with the legend above it
PRINT_WIDTH = 680  # A4, less its margins
MAX_SCROLLING_FORMULAS = 10
MAX_TARGET_OFFSET = 100  # pixels below the top bar
TYPESETTING_FAULTS = ("not typeset", "horizontal overflow")
REFERENCE_FRAGMENTS = {
    "book/equations": ["equation-31", "equation-1"],
    "book/catalog": ["problem-coin", "problem-boyan"],
    "book/notation": ["a2", "a1"],
    "book/errata": ["erratum-lemma-b-1"],
}
MEASURE_FIGURE_TOP_SCRIPT = """() =>
    document.querySelector("article picture img")?.getBoundingClientRect().top + scrollY"""
FIND_WIDE_FORMULAS_SCRIPT = Path(__file__).with_name("widths.js").read_text()
# The elements of a box that reach beyond it, or that hide part of their content.
FIND_CUT_BOX_PARTS_SCRIPT = """() => [...document.querySelectorAll(".statement-box")]
.flatMap(box => {
  const limit = box.getBoundingClientRect().right;
  const elements = [...box.querySelectorAll("mjx-container > svg, dd, .box-formula")];
  const isCut = element => element.getBoundingClientRect().right > limit
    || (element.tagName !== "svg" && element.scrollWidth > element.clientWidth + 1);
  return elements.filter(isCut).map(element => `${box.id}: ${element.textContent}`);
})"""
# A formula has a fixed size without its glyphs, and folded code has none. Restyling them at each
# width, and Axe's traversal, would dominate the run time.
REMOVE_UNREAD_MARKUP_SCRIPT = """() => {
    const selector = "mjx-container > svg, details.hide:not([open]) pre";
    for (const element of document.querySelectorAll(selector)) element.replaceChildren();
}"""
# Only for Axe. The widths are measured with the MathML, which can overflow a box.
FLATTEN_MATHML_SCRIPT = """() => {
    for (const math of document.querySelectorAll("math")) math.replaceChildren(math.textContent);
}"""
# The theme makes a scrolling block focusable only some time after a resize.
ARE_TAB_STOPS_CURRENT_SCRIPT = """() => [...document.querySelectorAll("article [tabindex='-1']")]
    .every(element => element.scrollWidth <= element.clientWidth)"""
AXE_SCRIPT = files("axe_playwright_python").joinpath("axe.min.js").read_text()
FIND_VIOLATIONS_SCRIPT = """async () => {
    const options = {resultTypes: ["violations"], preload: false};
    const results = await axe.run(options);
    const descriptions = [];
    for (const {id, nodes} of results.violations) {
        for (const node of nodes) {
            // Axe cannot read MathML, so it takes a header that is a formula to be empty.
            const hasFormula = () => document.querySelector(node.target[0]).querySelector("math");
            if (id === "empty-table-header" && hasFormula()) continue;
            descriptions.push(`${id}: ${node.html.slice(0, 150)} ${node.failureSummary}`);
        }
    }
    return descriptions;
}"""
# Pages of one kind share their colours, so Axe checks one of each kind in the dark theme.
REPRESENTATIVE_PAGES = [
    "book/index",
    "book/map",
    "book/errata",
    "book/manual/api",
    "notebooks/lemma_4_1",
    "notebooks/primer",
    "notebooks/tutorial",
]


@dataclass
class PageAudit:
    """All that one load of a page shows.

    Attributes
    ----------
    faults : list of str
        Rendering faults in both themes at both widths, and the errors of the load.
    violations : list of str
        What Axe reports.
    target_offsets : dict
        `Tab.measure_target_offset` of each sampled fragment.
    formulas : dict
        The result of widths.js for "desktop", "print" and "phone".
    cut_box_parts : list of str
        The parts of statement boxes that any of those layouts cuts.
    box_formula_count : int
        The number of typeset formulas in statement boxes.
    phone_figure_top : float
        The pixels from the top of the page to its first figure on a phone, or NaN without one.
    """

    faults: list[str] = field(default_factory=list)
    violations: list[str] = field(default_factory=list)
    target_offsets: dict[str, float] = field(default_factory=dict)
    formulas: dict[str, list[dict]] = field(default_factory=dict)
    cut_box_parts: list[str] = field(default_factory=list)
    box_formula_count: int = 0
    phone_figure_top: float = float("nan")

    def record_widths(self, tab, layout):
        self.formulas[layout] = tab.page.evaluate(FIND_WIDE_FORMULAS_SCRIPT)
        self.cut_box_parts += tab.page.evaluate(FIND_CUT_BOX_PARTS_SCRIPT)


def sample_fragments(page_name, claims):
    """Return a page's claims, and a check and an erratum of each. The last claim comes first."""
    fragments = list(REFERENCE_FRAGMENTS.get(page_name, []))
    for claim in reversed(claims):
        if claim["page"] == f"{page_name}.html":
            fragments.append(claim["url"].partition("#")[2])
            fragments.append(claim["checks"][0]["anchor"])
            fragments += [erratum["anchor"] for erratum in claim["errata"][:1]]
    return fragments


def select_theme(tab, theme):
    tab.page.emulate_media(color_scheme=theme)
    tab.page.locator(f"html[data-theme={theme}]").wait_for()


def find_accessibility_violations(tab):
    tab.page.wait_for_function(ARE_TAB_STOPS_CURRENT_SCRIPT)
    tab.page.evaluate(AXE_SCRIPT)
    return tab.page.evaluate(FIND_VIOLATIONS_SCRIPT)


def audit_page(open_tab, page_name, fragments):
    """Load a page from disk, at its first fragment, and visit each width, theme and medium."""
    audit = PageAudit()
    tab = open_tab(page_name, "disk", suffix=f"#{fragments[0]}" if fragments else "")
    for fragment in fragments:
        if audit.target_offsets:
            tab.page.evaluate("fragment => location.hash = fragment", fragment)
        audit.target_offsets[fragment] = tab.measure_target_offset()

    audit.faults += tab.find_faults()
    audit.box_formula_count = tab.page.locator(".statement-box mjx-container").count()
    audit.record_widths(tab, "desktop")
    tab.page.evaluate(REMOVE_UNREAD_MARKUP_SCRIPT)
    tab.set_width(PHONE_WIDTH)
    audit.faults += tab.find_faults()
    audit.record_widths(tab, "phone")
    audit.phone_figure_top = tab.page.evaluate(MEASURE_FIGURE_TOP_SCRIPT)
    tab.page.emulate_media(media="print")
    tab.set_width(PRINT_WIDTH)
    audit.record_widths(tab, "print")

    tab.page.evaluate(FLATTEN_MATHML_SCRIPT)
    tab.page.emulate_media(media="screen")
    tab.set_width(DESKTOP_WIDTH)
    audit.violations += find_accessibility_violations(tab)
    select_theme(tab, "dark")
    audit.faults += tab.find_faults()
    tab.set_width(PHONE_WIDTH)
    audit.faults += tab.find_faults()
    if page_name in REPRESENTATIVE_PAGES:
        audit.violations += find_accessibility_violations(tab)
    tab.page.close()
    return audit


@pytest.fixture(scope="module")
def get_audit(open_shared_tab, claims):
    """A function that returns the audit of a page, which is loaded once for all tests."""

    @cache
    def get_audit(page_name):
        return audit_page(open_shared_tab, page_name, sample_fragments(page_name, claims))

    return get_audit


def list_overflowing_formulas(audit, layout, *kinds):
    return [formula["tex"] for formula in audit.formulas[layout] if formula["overflow"] in kinds]


def test_page_has_no_faults(get_audit, page_name):
    assert get_audit(page_name).faults == []


def test_page_has_no_accessibility_violations(get_audit, page_name):
    assert get_audit(page_name).violations == []


def test_page_targets_land_just_below_top_bar(get_audit, page_name):
    offsets = get_audit(page_name).target_offsets

    assert {key: y for key, y in offsets.items() if not 0 <= y <= MAX_TARGET_OFFSET} == {}


def test_page_cuts_no_formula(get_audit, page_name):
    audit = get_audit(page_name)

    assert list_overflowing_formulas(audit, "desktop", "cut", "scrolls") == []
    assert list_overflowing_formulas(audit, "print", "cut", "scrolls") == []
    assert list_overflowing_formulas(audit, "phone", "cut") == []


def test_page_cuts_no_statement_box(get_audit, page_name):
    assert get_audit(page_name).cut_box_parts == []


@pytest.mark.parametrize("name", ["theorem_3_5", "theorem_4_3", "lemma_B_1"])
def test_widest_statement_boxes_are_typeset(get_audit, name):
    assert get_audit(f"notebooks/{name}").box_formula_count > 20


def test_headline_figures_are_on_first_screen_of_phone(get_audit, page_names):
    names = [name for name in page_names if name.startswith("notebooks/")]
    tops = {name: get_audit(name).phone_figure_top for name in names}

    assert tops
    assert {name: y for name, y in tops.items() if not y + FIRST_PANEL_HEIGHT <= PHONE_HEIGHT} == {}


def test_site_has_few_formulas_that_scroll_on_a_phone(get_audit, page_names):
    audits = map(get_audit, page_names)
    formulas = [*list_overflowing_formulas(audit, "phone", "scrolls") for audit in audits]

    assert len(formulas) <= MAX_SCROLLING_FORMULAS, formulas


def test_page_loads_without_errors_when_served(open_shared_tab, page_name):
    # The origin decides only which requests succeed, so the formulas are not typeset again.
    tab = open_shared_tab(page_name, "served", mathjax=False)
    faults = [fault for fault in tab.find_faults() if not fault.startswith(TYPESETTING_FAULTS)]
    tab.page.close()

    assert faults == []
