"""Print the whole site as one PDF, with Chromium."""

import tempfile
from io import BytesIO
from pathlib import Path

lazy from playwright.sync_api import Error as PlaywrightError
lazy from pypdf import PdfReader, PdfWriter

from td0lib.errors import BuildError
from td0lib.publish.site.chromium import launch_chromium
from td0lib.publish.site.print_document import FRONT_PAGE_URL, PrintDocument, build_print_document

PDF_FILE_NAME = "td0-checked.pdf"
LOAD_TIMEOUT_MILLISECONDS = 600_000  # it only ends a browser that hangs
# The text area of print.html.jinja's page, so that a chart is drawn at the size that it prints.
TEXT_WIDTH_PIXELS = 680
TEXT_HEIGHT_PIXELS = 1000


def write_pdf(site_directory: Path) -> Path:
    """Write the book as one PDF, with a table of contents, bookmarks and internal links.

    Parameters
    ----------
    site_directory : Path
        A complete site, with its scripts.

    Returns
    -------
    Path
        The file `PDF_FILE_NAME` in `site_directory`.

    Raises
    ------
    BuildError
        If Chromium is missing or fails.
    """
    document = build_print_document(site_directory)
    directory = (site_directory / FRONT_PAGE_URL).parent.resolve()
    with tempfile.NamedTemporaryFile(dir=directory, suffix=".html", delete_on_close=False) as file:
        file.write(document.html.encode())
        file.close()
        try:
            writer = _print_document(document, Path(file.name))
        except PlaywrightError as error:
            raise BuildError(f"Chromium failed to print the PDF: {error.message}") from None
    pdf_path = site_directory / PDF_FILE_NAME
    writer.write(pdf_path)
    return pdf_path


def _print_document(document: PrintDocument, html_path: Path) -> PdfWriter:
    """Print the document, then overlay the page numbers on its table of contents.

    Chromium's CSS cannot refer to the page of a link's target. So the numbers are read from the
    first print, and a second one, of the table alone, shows nothing but them.
    """
    with launch_chromium() as browser:
        page = browser.new_page(color_scheme="light", offline=True)
        page.set_viewport_size({"width": TEXT_WIDTH_PIXELS, "height": TEXT_HEIGHT_PIXELS})
        page.emulate_media(media="print")
        page.goto(html_path.as_uri(), timeout=LOAD_TIMEOUT_MILLISECONDS)
        page.evaluate("prepareBook()")
        book = PdfReader(BytesIO(page.pdf(prefer_css_page_size=True, print_background=True)))
        page_indices = _read_page_indices(book)
        page.evaluate("showOnlyPageNumbers", page_indices)
        overlay = PdfReader(BytesIO(page.pdf(prefer_css_page_size=True)))

    writer = PdfWriter(book, incremental=True)
    for book_page, overlay_page in zip(writer.pages, overlay.pages, strict=False):
        book_page.merge_page(overlay_page)
    _add_bookmarks(writer, document, page_indices)
    writer.metadata = {"/Title": document.chapters[0].title}
    return writer


def _read_page_indices(book: PdfReader) -> dict[str, int]:
    """Return the index of the page of each id that some link leads to."""
    page_indices = {}
    for name, destination in book.named_destinations.items():
        page_index = book.get_destination_page_number(destination)
        if page_index is not None:
            page_indices[name.removeprefix("/")] = page_index
    return page_indices


def _add_bookmarks(
    writer: PdfWriter, document: PrintDocument, page_indices: dict[str, int]
) -> None:
    """Add a bookmark for each chapter, with one for each of its sections below it."""
    for chapter in document.chapters:
        parent = writer.add_outline_item(
            title=chapter.title, page_number=page_indices[chapter.anchor], is_open=False
        )
        for section_id, title in chapter.sections.items():
            writer.add_outline_item(
                title=title, page_number=page_indices[section_id], parent=parent
            )
    writer.page_mode = "/UseOutlines"
