"""Reading notebooks, and the fingerprints of the sources."""

import os
import shutil

import pytest

from td0lib import ProblemError
from td0lib.publish import sources

CODE_FILES = ["td0lib/truth/moments.py", "td0lib/theory/paper/deep/lemma.py", "notebooks/page.py"]
SITE_FILES = ["book/manual/page.md", "book/_static/book.css", "_toc.yml", "td0lib/a/page.jinja"]


@pytest.fixture
def root(tmp_path):
    for name in CODE_FILES + SITE_FILES:
        path = tmp_path / "checkout" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("original")
    return tmp_path / "checkout"


@pytest.mark.parametrize("name", CODE_FILES + SITE_FILES)
def test_fingerprints_follow_content(root, name):
    package = root / "td0lib"
    code_fingerprint = sources.compute_code_fingerprint(root, package)
    site_fingerprint = sources.compute_site_fingerprint(root, package)
    (root / name).write_text("modified")
    assert (sources.compute_code_fingerprint(root, package) != code_fingerprint) == (
        name in CODE_FILES
    )
    assert sources.compute_site_fingerprint(root, package) != site_fingerprint


def test_fingerprints_ignore_location_and_modification_time(root, tmp_path):
    copy = shutil.copytree(root, tmp_path / "copy")
    os.utime(copy / CODE_FILES[0], (0, 0))
    expected = sources.compute_site_fingerprint(root, root / "td0lib")
    assert sources.compute_site_fingerprint(copy, copy / "td0lib") == expected


@pytest.mark.parametrize("content", [b"not JSON", b"{}", b"[]", b"\xff"])
def test_read_notebook_rejects_invalid_file(tmp_path, content):
    path = tmp_path / "page.ipynb"
    path.write_bytes(content)
    with pytest.raises(ProblemError, match="page.ipynb is not a valid notebook"):
        sources.read_notebook(path)
