"""Each test compiles a function of a temporary package, importing it anew as a process would."""

import runpy
import subprocess
import sys

import pytest
from numba.core import config

SOURCE = """
from td0lib.model.jit import jit

@jit
def increment(x):
    return x + 1
"""


@pytest.fixture
def source_path(tmp_path, monkeypatch):
    path = tmp_path / "package" / "module.py"
    path.parent.mkdir()
    path.write_text(SOURCE)
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path / "cache"))
    return path


def count_cache_hits(source_path):
    increment = runpy.run_path(str(source_path), run_name=__name__)["increment"]
    assert increment(1) == 2
    assert list(source_path.parent.iterdir()) == [source_path]
    return increment.stats.cache_hits.total()


def test_jit_reuses_cached_code(source_path):
    assert count_cache_hits(source_path) == 0
    assert count_cache_hits(source_path) == 1


def test_jit_defaults_to_the_user_cache_directory(source_path, tmp_path, monkeypatch):
    monkeypatch.setattr(config, "CACHE_DIR", "")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    count_cache_hits(source_path)
    assert list(tmp_path.glob("**/td0lib/**/*.nbc"))


def test_jit_runs_without_a_writable_cache_directory(source_path, tmp_path):
    (tmp_path / "cache").write_text("A file blocks the directory, even for root.")
    assert count_cache_hits(source_path) == 0
    assert count_cache_hits(source_path) == 0


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize(
    "corrupt",
    [lambda data: b"", lambda data: data[:40], lambda data: bytes(len(data))],
    ids=["empty", "truncated", "zeroed"],
)
def test_jit_replaces_a_corrupt_cache_file(source_path, tmp_path, suffix, corrupt):
    count_cache_hits(source_path)
    [path] = tmp_path.glob(f"cache/**/*.{suffix}")
    path.write_bytes(corrupt(path.read_bytes()))
    assert count_cache_hits(source_path) == 0
    assert count_cache_hits(source_path) == 1


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_jit_runs_when_a_cache_file_cannot_be_replaced(source_path, tmp_path, suffix):
    count_cache_hits(source_path)
    [path] = tmp_path.glob(f"cache/**/*.{suffix}")
    path.unlink()
    path.mkdir()
    assert count_cache_hits(source_path) == 0


def test_jit_recompiles_after_a_change_to_a_neighbouring_file(source_path, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    source = SOURCE.replace("x + 1", "x + STEP")
    source_path.write_text(f"from step import STEP\n{source}\nprint(increment(1))")
    outputs = []
    for step in (1, 20):
        source_path.with_name("step.py").write_text(f"STEP = {step}")
        outputs.append(subprocess.check_output([sys.executable, source_path], text=True).strip())
    assert outputs == ["2", "21"]
