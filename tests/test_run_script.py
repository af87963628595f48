"""run.py: when it recreates .venv, and where it installs from."""

import ast
import importlib.util
import os
import re
import shutil
import sys
import venv
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture
def script(tmp_path):
    """run.py as a module, in a checkout with an empty lock."""
    shutil.copy(ROOT / "run.py", tmp_path)
    (tmp_path / "requirements.txt").touch()
    (tmp_path / "pyproject.toml").touch()
    spec = importlib.util.spec_from_file_location("run", tmp_path / "run.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture
def installations(script, monkeypatch):
    """The calls to pip, which are recorded and not made."""
    calls = []
    create = venv.create
    monkeypatch.setattr(script, "install_packages", lambda *arguments: calls.append(arguments))
    monkeypatch.setattr(
        venv, "create", lambda path, **options: create(path, **options | {"with_pip": False})
    )
    return calls


def test_script_parses_on_old_python():
    assert ast.parse((ROOT / "run.py").read_text(), feature_version=(3, 7)).body


def test_main_rejects_old_python(script, monkeypatch):
    monkeypatch.setattr(sys, "version_info", (3, 14, 2))
    with pytest.raises(SystemExit, match="needs Python 3.15"):
        script.main([])


def test_prepare_venv_reinstalls_only_after_lock_changes(script, installations):
    script.prepare_venv()
    installations.clear()
    (script.VENV / "user-package").touch()
    script.prepare_venv()
    assert not installations

    (script.ROOT / "requirements.txt").write_text("changed")
    script.prepare_venv()
    assert installations
    assert (script.VENV / "user-package").exists()


@pytest.mark.skipif(os.name == "nt", reason="It replaces the interpreter's symbolic link.")
@pytest.mark.parametrize("interpreter", ["removed", "other version"])
def test_prepare_venv_recreates_environment_of_other_python(script, installations, interpreter):
    script.prepare_venv()
    installations.clear()
    (script.VENV / "stale-package").touch()
    script.PYTHON.unlink()
    if interpreter == "removed":
        script.PYTHON.symlink_to(script.ROOT / "removed/python")
    else:
        script.PYTHON.write_text("#!/bin/sh\necho 3.11.2\n")
        script.PYTHON.chmod(0o755)
    script.prepare_venv()
    assert installations
    assert script.is_venv_current()
    assert not (script.VENV / "stale-package").exists()


def test_install_packages_uses_index_of_pip_configuration(script, tmp_path, monkeypatch):
    project = tmp_path / "index/mirrored"
    project.mkdir(parents=True)
    wheel_name = "mirrored-1-py3-none-any.whl"
    (project / "index.html").write_text(f'<!DOCTYPE html><a href="{wheel_name}">{wheel_name}</a>')
    with zipfile.ZipFile(project / wheel_name, "w") as wheel:
        wheel.writestr("mirrored.py", "")
        metadata = "Metadata-Version: 2.1\nName: mirrored\nVersion: 1"
        wheel.writestr("mirrored-1.dist-info/METADATA", metadata)
        wheel.writestr("mirrored-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("mirrored-1.dist-info/RECORD", "")
    configuration = f"[global]\nindex-url = {project.parent.as_uri()}\nextra-index-url =\n"
    (tmp_path / "pip.conf").write_text(configuration)
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    venv.create(script.VENV, with_pip=True, symlinks=os.name != "nt")
    script.install_packages("mirrored")
    assert list(script.VENV.rglob("mirrored.py"))


def test_lock_holds_only_exact_versions():
    for line in (ROOT / "requirements.txt").read_text().splitlines():
        assert re.fullmatch(r"[\w.-]+==[\w.]+( ; [^/]+)?", line)
