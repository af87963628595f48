"""What a reader does: opens the menus, searches, follows the map, downloads."""

import json

import pytest
from playwright.sync_api import expect

MAX_TARGET_OFFSET = 100  # pixels below the top bar
PHONE_WIDTH = 400
ORIGINS = ["served", "disk"]
GET_RESOURCE_SIZES_SCRIPT = "performance.getEntries().map(entry => entry.decodedBodySize ?? 0)"


@pytest.mark.parametrize("origin", ORIGINS)
def test_menu_opens_at_phone_width(open_tab, origin):
    page = open_tab("book/index", origin, width=PHONE_WIDTH).page
    link = page.get_by_role("navigation").get_by_role("link", name="The proof map")
    expect(link).not_to_be_in_viewport()

    page.locator(".primary-toggle:visible").click()
    link.click()

    page.wait_for_url("**/map.html")


@pytest.mark.parametrize(
    ("page_name", "heading"), [("book/index", "The verdicts"), ("book/trust", "The methods")]
)
def test_contents_drawer_opens_and_closes_after_a_choice(open_tab, page_name, heading):
    tab = open_tab(page_name, width=PHONE_WIDTH)
    drawer = tab.page.locator("#pst-secondary-sidebar-modal")

    tab.page.locator(".secondary-toggle").click()
    drawer.get_by_role("link", name=heading).click()

    expect(drawer).to_be_hidden()
    assert 0 <= tab.measure_target_offset() <= MAX_TARGET_OFFSET


@pytest.fixture(scope="module")
def front_page(open_shared_tab):
    return open_shared_tab("book/index").page


def test_front_page_has_one_search_bar(front_page):
    assert front_page.locator(".search-button-field:visible").count() == 1


@pytest.mark.parametrize("origin", ORIGINS)
def test_search_links_to_matching_page(open_tab, origin):
    tab = open_tab("book/index", origin)

    tab.page.locator(".search-button-field:visible").click()
    tab.page.get_by_role("searchbox").fill("Weyl")
    tab.page.keyboard.press("Enter")
    tab.page.wait_for_url("**/search.html?q=Weyl")
    tab.page.locator("#search-results a[href*=lemma_4_1]").first.click()

    tab.page.wait_for_url("**/lemma_4_1.html*", wait_until="domcontentloaded")
    assert tab.errors == []


def test_proof_map_shows_highlights_and_links_statements(open_tab, claims):
    paper_claims = [claim for claim in claims if "beyond" not in claim]
    page = open_tab("book/map").page

    for claim in paper_claims:
        label = page.locator(f'.proof-map a[data-id="{claim["id"]}"]').text_content()
        assert claim["title"] in label
        assert claim["verdict"].replace("-", " ") in label

    page.hover('[data-id="theorem-4.3"]')
    expect(page.locator('[data-id="lemma-4.1"]')).to_have_css("opacity", "1")
    expect(page.locator('[data-id="A1"]')).to_have_css("opacity", "1")
    expect(page.locator('[data-id="A2"]')).to_have_css("opacity", "0.2")
    expect(page.locator('[data-id="lemma-5.4"]')).to_have_css("opacity", "0.2")

    page.click('[data-id="theorem-4.3"]')
    page.wait_for_url("**/theorem_4_3.html#theorem-4-3", wait_until="commit")


@pytest.mark.parametrize("origin", ORIGINS)
def test_notebook_page_expands_code_and_downloads(open_tab, site, origin):
    page = open_tab("notebooks/lemma_4_1", origin, mathjax=False).page
    expect(page.locator(".cell_input").first).to_be_hidden()

    page.locator(".cell summary").first.click()
    expect(page.locator(".cell_input").first).to_be_visible()

    with page.expect_download() as download:
        page.get_by_role("link", name="Download the notebook").click()
    content = download.value.path().read_bytes()
    assert download.value.suggested_filename == "lemma_4_1.ipynb"
    assert content == (site / "notebooks/lemma_4_1.ipynb").read_bytes()
    assert json.loads(content)["nbformat"] == 4


def test_formulas_reach_the_accessibility_tree(open_tab):
    page = open_tab("notebooks/outline").page
    tree = page.context.new_cdp_session(page).send("Accessibility.getFullAXTree")
    roles = [node["role"]["value"] for node in tree["nodes"] if not node["ignored"]]

    assert roles.count("MathMLMath") >= page.locator("mjx-container:visible").count() > 0


def test_front_page_fits_one_viewport_and_3_megabytes(front_page):
    total_bytes = sum(front_page.evaluate(GET_RESOURCE_SIZES_SCRIPT))
    # The lower limit fails if the browser does not report resource sizes.
    assert 500_000 < total_bytes <= 3_000_000
    for selector in (".findings", "img.plot", ".ways"):
        expect(front_page.locator(selector)).to_be_in_viewport(ratio=1)


@pytest.mark.parametrize("origin", ORIGINS)
def test_site_root_redirects_to_front_page(browser, origins, origin):
    with browser.new_page() as page:
        page.goto(f"{origins[origin]}/index.html", wait_until="commit")
        page.wait_for_url("**/book/index.html")
