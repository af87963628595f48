"""How the suite is selected and distributed, and the build that several of its files share."""

import json
import os
from pathlib import Path

import pytest
import yaml
from filelock import FileLock

from td0lib.publish.interpreter import ALLOCATOR_ENVIRONMENT, tune_interpreter
lazy from td0lib.publish.execution.cache import NotebookCache
lazy from td0lib.publish.execution.kernel import MIN_FORKED_KERNEL_COUNT, start_fork_server
lazy from td0lib.publish.site.build import build_site
lazy from td0lib.publish.sources import compute_site_fingerprint

ROOT = Path(__file__).parents[1]
BUILD_DIRECTORY = ROOT / "_build"
BUILD_TIMEOUT_SECONDS = 3600
CLAIM_TESTS_PATH = ROOT / "tests/test_claims.py"
# A worker takes whole files. If a slow file came last, the other workers would idle.
SLOWEST_PATHS = (
    "tests/test_installed.py",
    "tests/site",
    "tests/test_notebook_parameters.py",
    "tests/publish",
    "tests/test_manual.py",
    "tests/test_released_api.py",
    "tests/test_typing.py",
)
MAX_WORKER_COUNT = 8  # each worker may hold a browser, SymPy and Numba

# The workers already occupy every core, and an idle BLAS thread spins.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.update(ALLOCATOR_ENVIRONMENT)
tune_interpreter()


def pytest_addoption(parser):
    parser.addoption(
        "--no-reuse",
        action="store_true",
        help="execute each notebook and download each dependency, instead of sharing the build's",
    )


def is_whole_suite(config):
    """Return whether the command line selects no test by path or by keyword."""
    return not config.option.file_or_dir and not config.option.keyword


def make_claim_test_id(claim_id):
    return claim_id.replace("-", "_").replace(".", "_")


def read_listings():
    return yaml.safe_load((ROOT / "book/claims.yml").read_bytes())


def pytest_xdist_auto_num_workers(config):
    """Use no workers for a selection, where starting them would take longer than the tests."""
    if not is_whole_suite(config):
        return 0
    return min(os.process_cpu_count(), MAX_WORKER_COUNT)


def pytest_configure(config):
    """Make `-k lemma_4_1` select that claim alone, and not the tests of its page or its module."""
    keywords = set(config.option.keyword.lower().split()) - {"or"}
    if not keywords or config.option.file_or_dir:
        return
    claim_ids = {make_claim_test_id(listing["id"]).lower() for listing in read_listings()}
    if keywords <= claim_ids:
        config.args = [str(CLAIM_TESTS_PATH)]


def pytest_generate_tests(metafunc):
    if "claim_listing" in metafunc.fixturenames:
        listings = read_listings()
        ids = [make_claim_test_id(listing["id"]) for listing in listings]
        metafunc.parametrize("claim_listing", listings, ids=ids)


def get_file_priority(item):
    """Return the index of the test's path in `SLOWEST_PATHS`, or a larger one if it is absent."""
    for index, path in enumerate(SLOWEST_PATHS):
        if item.path.is_relative_to(ROOT / path):
            return index
    return len(SLOWEST_PATHS)


def pytest_collection_modifyitems(items):
    """Start the slowest files first, and extend the timeout of tests that may build the book."""
    items.sort(key=get_file_priority)
    for item in items:
        fixture_names = getattr(item, "fixturenames", [])
        needs_build = "site" in fixture_names or "claim_listing" in fixture_names
        if needs_build or item.get_closest_marker("installed"):
            item.add_marker(pytest.mark.timeout(BUILD_TIMEOUT_SECONDS))


@pytest.fixture(scope="session")
def reuses_build(pytestconfig):
    """Whether to take executed notebooks from the build's cache, as only the whole suite does."""
    return is_whole_suite(pytestconfig) and not pytestconfig.getoption("no_reuse")


@pytest.fixture(scope="session")
def build_lock():
    """A lock on _build, so that two workers never execute the same notebook or build at once."""
    BUILD_DIRECTORY.mkdir(exist_ok=True)
    return FileLock(BUILD_DIRECTORY / "tests.lock")


@pytest.fixture(scope="session")
def site(build_lock):
    """The directory in TD0_SITE, or else _build/html, rebuilt if any source's content differs."""
    if os.environ.get("TD0_SITE"):
        return Path(os.environ["TD0_SITE"]).resolve()
    claims_path = BUILD_DIRECTORY / "html/claims.json"
    with build_lock:
        built_fingerprint = None
        if claims_path.exists():
            built_fingerprint = json.loads(claims_path.read_bytes()).get("sources")
        if built_fingerprint != compute_site_fingerprint(ROOT):
            build_site(BUILD_DIRECTORY, root=ROOT)
    return claims_path.parent


@pytest.fixture(scope="session")
def load_executed_notebook(build_lock):
    """A function that returns a notebook from the build's cache, executing it if that is stale."""
    cache = NotebookCache(BUILD_DIRECTORY)

    def load_executed_notebook(path):
        with build_lock:
            return cache.load(path) or cache.execute(path)

    return load_executed_notebook


@pytest.fixture(scope="session")
def fork_server():
    """The server from which the build forks its kernels, which saves each test their imports."""
    with start_fork_server(MIN_FORKED_KERNEL_COUNT) as server:
        yield server
