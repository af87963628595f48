"""The PDF of a few of the book's pages, which hold every kind of content."""

import re

import pytest
from bs4 import BeautifulSoup
from pypdf import PdfReader

from td0lib.errors import BuildError
from td0lib.publish.site import pdf
from td0lib.publish.site.chromium import find_chromium

# In the order of the menu. The primer has a chart.
PAGE_NAMES = ["book/index", "notebooks/primer", "book/map", "notebooks/lemma_5_4"]
TITLE_PREFIXES = ["TD(0), checked", "A primer", "The proof map", "Lemma 5.4"]


def remove_whitespace(text):
    return "".join(text.split())


@pytest.fixture(scope="module")
def pdf_reader(copy_pages):
    return PdfReader(pdf.write_pdf(copy_pages(PAGE_NAMES)))


@pytest.fixture(scope="module")
def page_texts(pdf_reader):
    return [remove_whitespace(page.extract_text()) for page in pdf_reader.pages]


@pytest.fixture(scope="module")
def chapter_indices(pdf_reader):
    chapters = [item for item in pdf_reader.outline if not isinstance(item, list)]
    return {chapter.title: pdf_reader.get_destination_page_number(chapter) for chapter in chapters}


def test_pdf_bookmarks_lead_to_chapters(page_texts, chapter_indices):
    for prefix, (title, index) in zip(TITLE_PREFIXES, chapter_indices.items(), strict=True):
        assert title.startswith(prefix)
        assert remove_whitespace(prefix) in page_texts[index]


def test_pdf_contents_give_page_numbers(pdf_reader, page_texts, chapter_indices):
    numbers = re.findall(r"\d+", pdf_reader.pages[0].extract_text())

    assert all(remove_whitespace(prefix) in page_texts[0] for prefix in TITLE_PREFIXES)
    assert numbers[-len(PAGE_NAMES) :] == [str(index + 1) for index in chapter_indices.values()]


def test_pdf_links_stay_inside_the_document(pdf_reader, chapter_indices):
    links = [link.get_object() for page in pdf_reader.pages for link in page.annotations or []]
    destinations = {link["/Dest"] for link in links if "/Dest" in link}
    lemma = pdf_reader.named_destinations["/notebooks-lemma-5-4--lemma-5-4"]

    assert [link for link in links if "file:" in str(link.get("/A"))] == []
    assert lemma.title in destinations
    assert destinations <= set(pdf_reader.named_destinations)
    assert pdf_reader.get_destination_page_number(lemma) >= max(chapter_indices.values())


def test_pdf_unfolds_solutions_and_omits_code_and_tex(site, page_texts):
    page = BeautifulSoup((site / "notebooks/lemma_5_4.html").read_text(), "html.parser")
    solution = page.select("details.sd-dropdown .sd-card-body")[-1]
    phrases = [text for text in solution.strings if text.parent.name == "p"]
    text = "".join(page_texts)

    assert remove_whitespace(max(phrases, key=len)) in text
    assert "importnumpy" not in text
    assert "\\theta" not in text


def test_pdf_figures_are_light(pdf_reader):
    figures = [image.image.convert("L") for page in pdf_reader.pages for image in page.images]

    assert len(figures) >= len(PAGE_NAMES)
    assert all(figure.getpixel((0, 0)) == 255 for figure in figures)


def test_find_chromium_names_the_remedy(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PLAYWRIGHT_BROWSERS_PATH", str(tmp_path))

    with pytest.raises(BuildError, match="needs Chromium.*playwright install chromium"):
        find_chromium()


def test_pdf_has_a_title(pdf_reader):
    assert pdf_reader.metadata.title.startswith(TITLE_PREFIXES[0])
