"""The package as users install it: from a wheel and from Git, outside the checkout.

Each environment holds td0lib and the dependencies that it declares, and nothing else. Each declared
minimum is the locked version. So by default those dependencies are links into the running
environment, and the notebooks that the checkout executed seed the installed build's cache.
With --no-reuse, as in CI, pip downloads them all, and the installed package executes each notebook.
"""

import ast
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from td0lib.publish import sources

pytestmark = pytest.mark.installed

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
SOURCES = [
    ".gitignore",
    "td0lib",
    "book",
    "notebooks",
    "_config.yml",
    "_toc.yml",
    "pyproject.toml",
    "README.md",
    "LICENSE",
]
GIT_SETTINGS = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
GIT_SETTINGS += ["-c", "commit.gpgsign=false"]
# Its arguments are a JSON file of executed notebooks, and the checkout's fingerprint.
SEED_CACHE_SCRIPT = """
import json, sys
from pathlib import Path
from td0lib.publish import sources
from td0lib.publish.execution.cache import NotebookCache

assert sources.compute_site_fingerprint() == sys.argv[2], "the installed files differ"
cache = NotebookCache(Path("_build"))
for name, notebook in json.loads(Path(sys.argv[1]).read_text()).items():
    cache.store(sources.resolve_notebook(name), notebook, {})
"""
# Resolving the lazy imports finds a dependency that is used and not declared.
IMPORT_LIBRARY_SCRIPT = """
import importlib, pkgutil, td0lib

for module_info in pkgutil.walk_packages(td0lib.__path__, "td0lib."):
    if module_info.name == "td0lib.__main__":
        continue
    try:
        module = importlib.import_module(module_info.name)
        for name in list(vars(module)):
            getattr(module, name)
    except ModuleNotFoundError as error:
        assert error.name in ("dask", "distributed", "jupyterlab"), error  # other extras
"""


@dataclass(frozen=True)
class Environment:
    """A virtual environment in ``directory/env``. Its commands run in `directory`."""

    directory: Path

    @property
    def scripts(self):
        return self.get_path("scripts")

    def get_path(self, name):
        prefix = self.directory / "env"
        return Path(sysconfig.get_path(name, "venv", {"base": prefix, "platbase": prefix}))

    def run(self, program, *arguments, check=True):
        return run_command(self.scripts / program, *arguments, cwd=self.directory, check=check)

    def install(self, *arguments):
        pip = [sys.executable, "-m", "pip", "--python", self.scripts / "python"]
        run_command(*pip, "install", "--quiet", *arguments, cwd=self.directory)

    def read_modification_times(self):
        """Return the modification time of each installed file, except Python's bytecode."""
        paths = (self.get_path("purelib") / "td0lib").rglob("*")
        files = [path for path in paths if path.is_file() and path.suffix != ".pyc"]
        assert files
        return {path: path.stat().st_mtime_ns for path in files}


def run_command(*command, cwd, check=True):
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    result = subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True)
    assert not (check and result.returncode), result.stderr
    return result


def read_requirements(*extras):
    declared = [*PROJECT["optional-dependencies"][extra] for extra in extras]
    return [Requirement(text) for text in PROJECT["dependencies"] + declared]


def list_minimum_versions(*extras):
    """Return each declared lower bound, by the name of its distribution."""
    return {
        requirement.name: specifier.version
        for requirement in read_requirements(*extras)
        for specifier in requirement.specifier
        if specifier.operator == ">="
    }


def find_dependency_closure(requirements):
    """Return the running environment's distributions that `requirements` need, recursively."""
    pending = list(requirements)
    visited = set()
    while pending:
        requirement = pending.pop()
        name = canonicalize_name(requirement.name)
        for extra in ["", *requirement.extras]:
            if (name, extra) in visited:
                continue
            visited.add((name, extra))
            for child in map(Requirement, metadata.requires(name) or []):
                if child.marker is None or child.marker.evaluate({"extra": extra}):
                    pending.append(child)
    return [metadata.distribution(name) for name, extra in visited if not extra]


def create_environment(directory, extras, *, links_dependencies):
    venv.create(directory / "env", symlinks=os.name != "nt")
    environment = Environment(directory)
    if links_dependencies:
        for distribution in find_dependency_closure(read_requirements(*extras)):
            top_level_names = {Path(file).parts[0] for file in distribution.files}
            for name in top_level_names - {os.pardir, "__pycache__"}:
                link = environment.get_path("purelib") / name
                if not link.exists():
                    link.symlink_to(distribution.locate_file(name))
    return environment


@pytest.fixture(scope="module")
def is_shared(pytestconfig):
    """Whether the environments share the checkout's dependencies and executed notebooks."""
    return not pytestconfig.getoption("no_reuse")


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree, committed, so that both routes test what is here now."""
    directory = tmp_path_factory.mktemp("repository")
    for name in SOURCES:
        (ROOT / name).copy_into(directory)
    for command in (["init"], ["add", "."], [*GIT_SETTINGS, "commit", "-m", "test"]):
        run_command("git", *command, cwd=directory)
    return directory


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    """The wheel, built from the sdist."""
    directory = tmp_path_factory.mktemp("dist")
    build = [sys.executable, "-m", "uv", "build", "--no-build-isolation"]
    run_command(*build, "--python", sys.executable, "--out-dir", directory, cwd=repository)
    (path,) = directory.glob("*.whl")
    return path


@pytest.fixture(scope="module")
def install_package(is_shared):
    """A function that installs td0lib with pip."""

    def install_package(environment, url, extras, pins=()):
        name = f"td0lib[{','.join(extras)}]"
        if not is_shared:
            environment.install(f"{name} @ {url}", *pins)
            return
        # With no index, pip checks the linked dependencies and cannot replace one.
        environment.install("--no-deps", "--force-reinstall", f"td0lib @ {url}")
        environment.install("--dry-run", "--no-index", name, *pins)

    return install_package


@pytest.fixture(scope="module")
def shared_environment(tmp_path_factory):
    """Both routes install here in turn, so the second build reuses the first one's caches."""
    directory = tmp_path_factory.mktemp("installed")
    return create_environment(directory, ["book"], links_dependencies=True)


@pytest.fixture
def book_environment(is_shared, request, tmp_path):
    if is_shared:
        return request.getfixturevalue("shared_environment")
    return create_environment(tmp_path, ["book"], links_dependencies=False)


def seed_cache(environment, load_executed_notebook):
    """Store the checkout's executed notebooks, after checking that their imports are installed."""
    paths = sources.find_notebooks()
    notebooks = {name: load_executed_notebook(path) for name, path in paths.items()}
    notebooks_path = environment.directory / "executed.json"
    notebooks_path.write_text(json.dumps(notebooks))
    nodes = [*ast.walk(ast.parse(path.read_text())) for path in paths.values()]
    imports = {ast.unparse(node) for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)}
    script = "\n".join([SEED_CACHE_SCRIPT, IMPORT_LIBRARY_SCRIPT, *sorted(imports)])
    script_path = environment.directory / "seed_cache.py"
    script_path.write_text(script)
    environment.run("python", script_path, notebooks_path, sources.compute_site_fingerprint())


def test_declared_minimum_versions_are_those_under_test():
    minimum_versions = list_minimum_versions("book", "gymnasium", "lab")
    assert {name: metadata.version(name) for name in minimum_versions} == minimum_versions


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_installed_package_writes_report_and_builds_book(
    route, request, book_environment, install_package, is_shared, load_executed_notebook
):
    """The wheel gets the minimum versions. With --no-reuse, Git gets the latest."""
    environment = book_environment
    if route == "wheel":
        pins = [f"{name}=={version}" for name, version in list_minimum_versions("book").items()]
        install_package(environment, request.getfixturevalue("wheel").as_uri(), ["book"], pins)
    else:
        url = f"git+{request.getfixturevalue('repository').as_uri()}"
        install_package(environment, url, ["book"])
    original_times = environment.read_modification_times()
    report_path = environment.directory / f"{route}.html"
    site_directory = environment.directory / "_build/html"
    shutil.rmtree(site_directory, ignore_errors=True)

    environment.run("td0", "constants", "--help")
    environment.run("td0", "report", "boyan", "-o", report_path)
    assert "boyan" in report_path.read_text("utf-8")

    if is_shared:
        seed_cache(environment, load_executed_notebook)
        (environment.directory / "_build/cache/notebooks/lemma_5_6.json").unlink()
    output = environment.run("td0", "build").stdout
    executed_count = 1 if is_shared else len(sources.find_notebooks())
    assert f"Notebooks: {executed_count} executed" in output
    claims = json.loads((site_directory / "claims.json").read_bytes())["claims"]
    listings = yaml.safe_load((ROOT / "book/claims.yml").read_bytes())
    assert [claim["id"] for claim in claims] == [listing["id"] for listing in listings]
    assert environment.read_modification_times() == original_times


def test_library_without_extras_computes_and_names_missing_extra(
    wheel, install_package, is_shared, tmp_path
):
    environment = create_environment(tmp_path, [], links_dependencies=is_shared)
    install_package(environment, wheel.as_uri(), [])
    constants = json.loads(environment.run("td0", "constants", "boyan", "--json").stdout)
    assert constants["theta_star"][0] == pytest.approx(-24)
    script = """
import td0lib as td
import td0lib.publish.formatting

for function in (td.exact_mse, td.simulate, td.mse_bound, td.samples_needed):
    function(td.load("coin"), 9)
"""
    environment.run("python", "-c", script)
    result = environment.run("td0", "report", "boyan", check=False)
    assert result.returncode == 1
    assert "[book]" in result.stderr
