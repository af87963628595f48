"""A cached notebook is reused only while nothing that it depends on has changed."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from nbformat.v4 import new_notebook

from td0lib.errors import BuildError
from td0lib.publish import sources
from td0lib.publish.execution.cache import NotebookCache

READER = """# %%
import sys
from pathlib import Path

sys.path.insert(0, "modules")
import helper

print(helper.VALUE, Path("data.txt").read_text(), list(Path("listed").iterdir()))
try:
    open("optional.txt")
except FileNotFoundError:
    Path("output.txt").write_text("written")
"""
BUILD_SCRIPT = """
from pathlib import Path
from td0lib.publish.execution.cache import NotebookCache

cache = NotebookCache(Path("_build"))
notebook = cache.load(Path("page.py"))
print("reused" if notebook else cache.execute(Path("page.py")).cells[0].outputs[0].text)
"""


def replace_keeping_size_and_time(path, old, new):
    status = path.stat()
    text = path.read_text()
    assert old in text
    assert len(old) == len(new)
    path.write_text(text.replace(old, new))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.fixture
def path(tmp_path, monkeypatch):
    """The source of a notebook that has an entry in ./_build."""
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "page.py"
    path.write_text("# %%\nconstant = 1\n")
    NotebookCache(Path("_build")).store(path, new_notebook(), {})
    assert load(path) is not None
    return path


def load(path, seed=0):
    return NotebookCache(Path("_build"), seed).load(path)


def test_load_ignores_modification_time(path):
    os.utime(path, (0, 0))
    assert load(path) is not None


def test_load_misses_after_notebook_changes(path):
    replace_keeping_size_and_time(path, "= 1", "= 2")
    assert load(path) is None


def test_load_misses_for_other_seed(path):
    assert load(path, seed=1) is None


def test_load_misses_after_numerical_setting_changes(path, monkeypatch):
    monkeypatch.setenv("SYMPY_GROUND_TYPES", "python")
    assert load(path) is None


def test_load_misses_after_distribution_is_installed_or_upgraded(path, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "packages"))
    metadata_path = tmp_path / "packages/extra.dist-info/METADATA"
    for version in (1, 2):
        NotebookCache(Path("_build")).store(path, new_notebook(), {})
        metadata_path.parent.mkdir(parents=True, exist_ok=True)
        metadata_path.write_text(f"Name: extra\nVersion: {version}\n")
        assert load(path) is None


@pytest.mark.parametrize("content", ["", "[]", "{}", '{"key": '])
def test_load_misses_for_corrupt_entry(path, content):
    Path("_build/cache/notebooks/page.json").write_text(content)
    assert load(path) is None


def test_load_misses_after_any_file_that_was_read_changes(path, fork_server, tmp_path):
    for directory in ("modules", "listed"):
        Path(directory).mkdir()
    originals = {"data.txt": "1", "modules/helper.py": "VALUE = 1"}
    for name, text in originals.items():
        Path(name).write_text(text)
    subprocess.run([sys.executable, "-m", "compileall", "-q", "modules"], check=True)
    path.write_text(f"# %%\nimport os\nos.chdir({str(tmp_path)!r})\n\n{READER}")
    executed = NotebookCache(Path("_build")).execute(path, fork_server)
    Path("output.txt").unlink()
    Path("unrelated.txt").touch()
    assert load(path) == json.loads(json.dumps(executed))

    for name in originals:
        replace_keeping_size_and_time(Path(name), "1", "2")
        assert load(path) is None, name
        replace_keeping_size_and_time(Path(name), "2", "1")
    for name in ("optional.txt", "listed/new.txt"):
        assert load(path) is not None
        Path(name).touch()
        assert load(path) is None, name
        Path(name).unlink()


def test_execute_removes_entry_after_failure(path, fork_server):
    original = path.read_text()
    path.write_text("# %%\nassert False\n")
    with pytest.raises(BuildError):
        NotebookCache(Path("_build")).execute(path, fork_server)
    assert load(path) is None
    path.write_text(original)
    assert load(path) is None


def test_execute_stores_nothing_if_source_changes_meanwhile(path, fork_server):
    path.write_text(f"# %%\nwith open({str(path)!r}, 'a') as file:\n    file.write('# edited')\n")
    NotebookCache(Path("_build")).execute(path, fork_server)
    assert load(path) is None


@pytest.fixture
def library_copy(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(sources.PACKAGE, tmp_path / "td0lib", ignore=ignore)


def test_library_fingerprint_covers_every_file(library_copy):
    # One file of each type in each directory, since hashing the library for all would be slow.
    files = filter(Path.is_file, sorted(library_copy.rglob("*")))
    representatives = {(file.parent, file.suffix): file for file in files}
    fingerprints = {sources.compute_library_fingerprint(library_copy)}
    for file in representatives.values():
        file.write_bytes(file.read_bytes() + b" ")
        fingerprints.add(sources.compute_library_fingerprint(library_copy))
    assert len(fingerprints) == len(representatives) + 1


def test_changed_library_constant_is_executed_again(library_copy, tmp_path):
    (library_copy / "constant.py").write_text("VALUE = 1\n")
    (tmp_path / "page.py").write_text("# %%\nfrom td0lib.constant import VALUE\nprint(VALUE)\n")

    def build():
        command = [sys.executable, "-c", BUILD_SCRIPT]
        variables = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
        return subprocess.check_output(command, cwd=tmp_path, env=variables, text=True).strip()

    assert [build(), build()] == ["1", "reused"]
    # Python itself would load the stale bytecode after this edit.
    replace_keeping_size_and_time(library_copy / "constant.py", "1", "2")
    assert build() == "2"
