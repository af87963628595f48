"""An incremental Sphinx build gives the pages and the warnings of a clean one."""

import shutil

import pytest

from td0lib.errors import BuildError
from td0lib.publish.site.sphinx_build import build_book_pages
from td0lib.publish.site.sphinx_client import SphinxProcess

TOC = "{format: jb-book, root: index, chapters: [{file: linking}, {file: target}]}"
PAGES = {
    "index.md": "# Front\n",
    "linking.md": "# Linking\n\nSee {ref}`section`.\n",
    "target.md": "# Target\n\n(section)=\n## First heading\n",
}


def test_build_book_pages_updates_and_checks_unchanged_page(tmp_path):
    (tmp_path / "_config.yml").write_text("title: Book")
    (tmp_path / "_toc.yml").write_text(TOC)
    site_directory = tmp_path / "html"

    def build_with_target(text):
        shutil.rmtree(site_directory, ignore_errors=True)
        (tmp_path / "src").mkdir()
        for name, content in (PAGES | {"target.md": text}).items():
            (tmp_path / "src" / name).write_text(content)
        with SphinxProcess("book") as sphinx:
            build_book_pages(
                tmp_path / "src", site_directory, tmp_path, tmp_path / "_build", sphinx
            )

    build_with_target(PAGES["target.md"])
    (doctree_path,) = tmp_path.glob("_build/cache/sphinx/.doctrees/linking.doctree")
    parse_time = doctree_path.stat().st_mtime_ns

    build_with_target(PAGES["target.md"].replace("First", "Other"))
    assert doctree_path.stat().st_mtime_ns == parse_time
    assert (site_directory / "_static/mathjax.js").exists()
    assert "Other heading" in (site_directory / "linking.html").read_text()

    with pytest.raises(BuildError, match="linking.md.*undefined label: 'section'"):
        build_with_target("# Target\n")
