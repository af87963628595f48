"""The whole pipeline, on a book of one page."""

import json
import shutil

import nbformat
import pytest

from td0lib.errors import BuildError
from td0lib.publish.site import build
from td0lib.publish.site.sphinx_client import SphinxProcess
from td0lib.publish.sources import ROOT

NOTEBOOK = """# %% [markdown]
# # A page

# %% tags=["parameters"]
seed = 0

# %%
from td0lib.checks.claim import Claim

Claim("lemma-1").compare("the seed is small", seed, "<=", 5)
"""


@pytest.fixture(scope="module")
def built_root(tmp_path_factory):
    root = tmp_path_factory.mktemp("book")
    for directory in ("_static", "_templates"):
        shutil.copytree(ROOT / "book" / directory, root / "book" / directory)
    shutil.copy(ROOT / "_config.yml", root)
    shutil.copy(ROOT / "book/references.bib", root / "book")
    (root / "notebooks").mkdir()
    (root / "notebooks/page.py").write_text(NOTEBOOK)
    (root / "_toc.yml").write_text(
        "{format: jb-book, root: book/index, chapters: [{file: notebooks/page}]}"
    )
    (root / "book/index.md").write_text("# Front\n\nSeed << build.seed >>.\n")
    (root / "book/claims.yml").write_text(
        "- {id: lemma-1, title: One, about: x, notebook: page, verdict: holds}"
    )
    build.build_site(root / "_build", 3, root)
    return root


@pytest.fixture
def root(built_root, tmp_path):
    return shutil.copytree(built_root, tmp_path / "copy")


def assert_site_unchanged(root):
    assert "Seed 3." in (root / "_build/html/book/index.html").read_text()
    assert {path.name for path in (root / "_build").iterdir()} == {"cache", "html"}


def test_build_writes_claims_json(built_root):
    (claim,) = json.loads((built_root / "_build/html/claims.json").read_text())["claims"]
    assert (claim["id"], claim["verdict"]) == ("lemma-1", "holds")
    assert [(check["step"], check["method"], check["outcome"]) for check in claim["checks"]] == [
        ("the seed is small", "numeric", "passed")
    ]
    assert "the seed is small" in (built_root / "_build/html" / claim["page"]).read_text()


def test_build_download_has_one_parameters_cell_with_values_used(built_root):
    download = nbformat.read(built_root / "_build/html/notebooks/page.ipynb", as_version=4)
    assert [cell.source for cell in download.cells if "seed =" in cell.source] == ["seed = 3"]


def test_build_names_failed_check_and_keeps_previous_site(root):
    with pytest.raises(BuildError, match="lemma-1, step 'the seed is small': refuted: 6 <= 5"):
        build.build_site(root / "_build", 6, root)
    assert_site_unchanged(root)


def test_build_fails_repeatedly_on_sphinx_warning(root):
    (root / "book/index.md").write_text("# Front\n\n[dead](nowhere.md)\n")
    for _ in range(2):
        with pytest.raises(BuildError, match="nowhere"):
            build.build_site(root / "_build", 3, root)
    assert_site_unchanged(root)


def test_build_keeps_previous_site_on_interrupt(root, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(SphinxProcess, "build_html", interrupt)
    with pytest.raises(KeyboardInterrupt):
        build.build_site(root / "_build", 3, root)
    assert_site_unchanged(root)


def test_build_removes_stale_files(root):
    (root / "_build/html/stale.html").touch()
    assert build.build_site(root / "_build", 4, root).executed_names == ["page"]
    assert "Seed 4." in (root / "_build/html/book/index.html").read_text()
    assert not (root / "_build/html/stale.html").exists()


def test_build_verifies_reused_notebook_against_edited_claims(root):
    path = root / "book/claims.yml"
    path.write_text(path.read_text().replace("holds", "proof-repaired"))
    with pytest.raises(BuildError, match="expects proof-repaired"):
        build.build_site(root / "_build", 3, root)


def test_build_executes_again_only_if_clean(root, monkeypatch):
    monkeypatch.setattr(build, "render_site", lambda *arguments, **options: None)
    assert build.build_site(root / "_build", 3, root).reused_names == ["page"]
    assert build.build_site(root / "_build", 3, root, clean=True).executed_names == ["page"]


def test_build_names_page_and_undefined_symbol(root):
    (root / "notebooks/page.py").write_text(NOTEBOOK + "\n# %% [markdown]\n# So $n < K_q$.\n")
    with pytest.raises(BuildError, match=r"page: \$K_q\$ is not defined"):
        build.build_site(root / "_build", 3, root)
    assert_site_unchanged(root)
