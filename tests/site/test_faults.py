"""Faults that Sphinx accepts, on a minimal site that has the book's configuration."""

import shutil

import pytest
import yaml
from bs4 import BeautifulSoup

from td0lib.publish.site.build import build_site
from td0lib.publish.sources import ROOT

PHONE_WIDTH = 400
MARKUP_TEXT = "<b>*a_b*</b> [x](y) {cite}z"
NOTEBOOK = rf"""# %% [markdown]
# # Output

# %% [markdown] tags=["symbols"]
# - $y$: A number

# %%
from td0lib.publish.formatting import escape_markdown
from td0lib.publish.notebook.text import display_markdown

display_markdown("The square $y^2$.")

# %% tags=["show-input"]
display_markdown(escape_markdown("{MARKUP_TEXT}"))
"""
# Each key is the prefix of the expected fault.
FAULTY_PAGES = {
    "undefined macro": r"$\nosuchmacro x$",
    "not typeset": r"$\frac{1}{2$",
    "invalid TeX": "$x^2^3$",
    "raw TeX": r"<p>$x^2$ or \alpha</p>",
    "horizontal overflow": '<div style="width: 2000px">wide</div>',
    "punctuation can start a line": (
        '$x$\n\n<script>onload = () => document.querySelector("span.math").after(".")</script>'
    ),
    "script error": "<script>undefinedFunction()</script>",
    "external request": '<script src="../../external.js"></script>',
}
LONG_SUM = "+".join("x" * 90)
VALID_PAGES = {
    "inline": "Before $$x^2$$ and after.",
    "align": ":::{dropdown} Proof\n$$\\begin{aligned} x &= 1 \\\\ y &= 2 \\end{aligned}$$\n:::",
    "wide": f"$${LONG_SUM}$$ and ${LONG_SUM}$",
}


def make_page_name(label):
    return "book/" + label.replace(" ", "_")


@pytest.fixture(scope="module")
def minimal_site_url(tmp_path_factory):
    root = tmp_path_factory.mktemp("minimal_site")
    for directory in ("book/_static", "book/_templates"):
        shutil.copytree(ROOT / directory, root / directory)
    for file_name in ("_config.yml", "book/references.bib"):
        shutil.copy(ROOT / file_name, root / file_name)
    (root / "book/index.md").write_text("# Page\n")
    (root / "book/claims.yml").write_text("[]")
    (root / "notebooks").mkdir()
    (root / "notebooks/output.py").write_text(NOTEBOOK)

    chapters = [{"file": "notebooks/output"}]
    for label, text in (FAULTY_PAGES | VALID_PAGES).items():
        page_name = make_page_name(label)
        (root / f"{page_name}.md").write_text(f"# Page\n\n{text}\n")
        chapters.append({"file": page_name})
    toc = {"format": "jb-book", "root": "book/index", "chapters": chapters}
    (root / "_toc.yml").write_text(yaml.dump(toc))

    build_site(root / "_build", root=root)
    return (root / "_build/html").as_uri()


@pytest.mark.parametrize("expected_fault", FAULTY_PAGES)
def test_find_faults_detects_each_kind(open_tab, minimal_site_url, expected_fault):
    tab = open_tab(make_page_name(expected_fault), minimal_site_url)

    assert any(fault.startswith(expected_fault) for fault in tab.find_faults())


@pytest.mark.parametrize("valid_page", [*map(make_page_name, VALID_PAGES), "notebooks/output"])
def test_formulas_are_typeset_within_phone_width(open_tab, minimal_site_url, valid_page):
    tab = open_tab(valid_page, minimal_site_url, width=PHONE_WIDTH)

    assert tab.page.locator("article mjx-container").count() > 0
    # The notebook displays MARKUP_TEXT on purpose, and it is reported as raw Markdown.
    assert [fault for fault in tab.find_faults() if MARKUP_TEXT not in fault] == []


def test_escaped_markup_renders_as_text(open_tab, minimal_site_url):
    page = open_tab("notebooks/output", minimal_site_url).page

    assert MARKUP_TEXT in page.locator(".cell_output").last.inner_text()


def test_notebook_page_does_not_load_thebe(site):
    page = BeautifulSoup((site / "notebooks/primer.html").read_text(), "html.parser")
    # The base64 text of an image can contain any short word.
    resources = page.select("script, link")

    assert resources
    assert [element for element in resources if "thebe" in str(element).lower()] == []
