"""The HTML document that Chromium prints as the PDF."""

import pytest

from td0lib.publish.site.print_document import build_print_document

# The primer has no claim, so its header holds only a download link.
PAGE_NAMES = ["book/index", "notebooks/primer", "notebooks/lemma_5_4"]


@pytest.fixture(scope="module")
def print_tab(copy_pages, open_shared_tab):
    directory = copy_pages(PAGE_NAMES)
    document = build_print_document(directory)
    (directory / "book/print.html").write_text(document.html)
    tab = open_shared_tab("book/print", directory.as_uri())
    tab.page.emulate_media(media="print")
    tab.page.evaluate("prepareBook()")
    return tab


def test_print_document_has_no_faults(print_tab):
    assert print_tab.page.locator("span.math mjx-container").count() > 0
    assert print_tab.find_faults() == []


def test_print_document_shows_no_empty_header(print_tab):
    header_texts = print_tab.page.locator(".result:visible").all_inner_texts()

    assert header_texts
    assert all(text.strip() for text in header_texts)
