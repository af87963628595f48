"""Copying from a statement box by keyboard. test_pages.py holds the boxes' widths."""

import pytest


def copy_by_keyboard(tab, label):
    tab.page.get_by_role("button", name=label).first.press("Enter")
    tab.page.get_by_text("Copied.").wait_for()
    return tab.page.evaluate("navigator.clipboard.readText()")


@pytest.mark.parametrize("origin", ["served", "disk"])
def test_box_copies_link_latex_and_bibtex_by_keyboard(open_tab, origins, origin):
    tab = open_tab("notebooks/lemma_5_4", origin)
    tab.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    address = f"{origins[origin]}/notebooks/lemma_5_4.html#lemma-5-4"
    assert copy_by_keyboard(tab, "Copy link") == address
    for summary in tab.page.locator("#lemma-5-4 summary").all():
        summary.press("Enter")
    assert r"\textbf{Lemma 5.4}" in copy_by_keyboard(tab, "Copy LaTeX")
    entry = copy_by_keyboard(tab, "Copy BibTeX")
    assert entry.startswith("@inproceedings{dalal2018:lemma-5-4,")
    assert (address in entry) == (origin == "served")
