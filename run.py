#!/usr/bin/env python3
"""Install requirements.txt into .venv, then build the book, run the tests, or call td0.

python3 run.py           execute every notebook and build _build/html
python3 run.py test      run the tests; further arguments go to pytest
python3 run.py lab       open the notebooks in JupyterLab
python3 run.py bench     run the benchmarks and rewrite their pages of the manual
python3 run.py ARGS...   td0 ARGS...
"""

# This file keeps to the syntax of Python 3.7, so that an old Python reaches the version message.
from __future__ import annotations

import hashlib
import os
import platform
import shutil
import subprocess
import sys
import venv
from pathlib import Path

MIN_PYTHON_VERSION = (3, 15)
ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
INSTALL_HASH_FILE = VENV / "installed"
# These benchmarks each need the dependency group of the same name in pyproject.toml.
BENCHMARK_GROUPS = ("peers", "source_mutation")


def run_python(*arguments: str, cwd: Path | None = ROOT, to_stderr: bool = False) -> None:
    """Run the Python of .venv, and exit with its status if it fails.

    `to_stderr` redirects its output, which keeps stdout clear for the JSON of a td0 command.
    """
    stdout = sys.stderr if to_stderr else None
    result = subprocess.run([str(PYTHON), *arguments], cwd=cwd, stdout=stdout)
    if result.returncode:
        sys.exit(result.returncode)


def install_packages(*arguments: str) -> None:
    """Install with pip, which reads the user's index, proxy and certificate settings."""
    options = ["-qq", "--disable-pip-version-check", "--no-compile"]
    run_python("-m", "pip", "install", *options, *arguments, to_stderr=True)


def install_benchmark_groups(benchmark_names: list[str]) -> None:
    """Install the dependency groups that `benchmark_names` need. An empty list means all."""
    for group in BENCHMARK_GROUPS:
        if not benchmark_names or group in benchmark_names:
            install_packages("--group", group, "--constraint", "requirements.txt")


def compile_bytecode() -> None:
    """Compile .venv, or a kernel that may not write bytecode compiles SymPy at every start."""
    # The exit status is ignored: some packages ship files that are invalid on purpose.
    options = ["-qq", "-j0", "-x", r"site-packages.*[/\\]tests[/\\]"]
    subprocess.run([str(PYTHON), "-W", "ignore", "-m", "compileall", *options, str(VENV)])


def is_venv_current() -> bool:
    """Return whether .venv starts, and runs the same Python build as this script."""
    command = [str(PYTHON), "-I", "-S", "-c", "import sys; print(sys.version)"]
    try:
        result = subprocess.run(command, capture_output=True, text=True)
    except OSError:
        return False
    return result.stdout.strip() == sys.version.strip()


def compute_install_hash() -> str:
    """Hash all that an installation depends on: the lock, the metadata and the checkout's path."""
    digest = hashlib.sha256(bytes(ROOT))
    for name in ("requirements.txt", "pyproject.toml"):
        digest.update((ROOT / name).read_bytes())
    return digest.hexdigest()


def prepare_venv() -> None:
    """Recreate .venv if it belongs to another Python, and install if the lock has changed."""
    expected_hash = compute_install_hash()
    is_current = is_venv_current()
    if is_current and INSTALL_HASH_FILE.exists() and INSTALL_HASH_FILE.read_text() == expected_hash:
        return
    print("Installing into .venv", file=sys.stderr, flush=True)
    venv.create(VENV, clear=not is_current, with_pip=True, symlinks=os.name != "nt")
    # The lock lists every package, so pip has nothing to resolve.
    install_packages("--no-deps", "--requirement", "requirements.txt")
    install_packages("--no-deps", "--no-build-isolation", "--editable", ".")
    if sys.dont_write_bytecode:
        compile_bytecode()
    INSTALL_HASH_FILE.write_text(expected_hash)


def main(arguments: list[str]) -> None:
    """Run the command that `arguments` names, as the module's docstring lists them."""
    if sys.version_info < MIN_PYTHON_VERSION:
        required = ".".join(map(str, MIN_PYTHON_VERSION))
        sys.exit(
            f"td0lib needs Python {required} or later, and this is {platform.python_version()}. "
            f"Run: python{required} run.py"
        )
    prepare_venv()
    if not arguments:
        run_python("-P", "-m", "td0lib", "build")
    elif arguments[0] == "test":
        if not any(map(shutil.which, ("chromium-headless-shell", "chromium"))):
            run_python("-m", "playwright", "install", "chromium")
        run_python("-m", "pytest", *arguments[1:])
    elif arguments[0] == "bench":
        install_benchmark_groups(arguments[1:])
        run_python("-m", "benchmarks", *arguments[1:])
    else:
        run_python("-P", "-m", "td0lib", *arguments, cwd=None)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
