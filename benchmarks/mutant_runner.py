"""Run the numerical tests against mutants of td0lib/theory, each in a forked process.

The parent process runs the tests once, which imports the libraries, compiles the kernels and the
formulas, and records the lines that each test executes. Each mutant then costs a fork, an import,
and the tests that execute its statement, up to the first failure. No source file is changed.
"""

import gc
import math
import os
import resource
import signal
import sys
import time
from collections import defaultdict, deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from enum import Enum
from importlib.util import find_spec, module_from_spec
from multiprocessing import get_context
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from tempfile import TemporaryDirectory
from types import CodeType

import hypothesis
import numba
import psutil
import pytest

from benchmarks.source_mutants import PACKAGE_DIRECTORY, Mutant

ROOT = Path(__file__).parents[1]
TEST_PATHS = ("tests/theory", "tests/guarantees")
# The modules that hold a reference to td0lib.theory, besides td0lib itself.
DEPENDENT_MODULES = (
    "td0lib.theory",
    "td0lib.guarantees",
    "td0lib.sample_size_estimate",
    "td0lib.publish",
    "tests",
)
KERNEL_MODULE = "td0lib.theory.bounds.band_kernels"
# These hold compiled code and import nothing from td0lib.theory, so only their own mutants need
# them imported again.
RETAINED_MODULES = (KERNEL_MODULE, "td0lib.theory.formula")
PYTEST_OPTIONS = (
    "-qx",
    "--import-mode=importlib",
    "--assert=plain",
    "--tb=no",
    "-pno:cacheprovider",
    # The settings in pyproject.toml and tests/conftest.py are for the whole suite.
    f"--config-file={os.devnull}",
    f"--confcutdir={ROOT / TEST_PATHS[0]}",
    f"--rootdir={ROOT}",
)
WORKER_COUNT = 2  # the cores of the reference machine
# A mutant times out after TIMEOUT_FACTOR times the CPU time of its tests, plus the margin.
TIMEOUT_FACTOR = 2
TIMEOUT_MARGIN_SECONDS = 10  # covers the imports, and the compilation of a mutated kernel
MAX_EXTRA_BYTES = 2 * 10**9  # of address space, so that no mutant exhausts the machine's memory
IMPORT_PHASE = ""  # in place of a test's node ID, for the lines that run during collection


class Outcome(Enum):
    """The result of testing one mutant."""

    CAUGHT = "caught"
    SURVIVED = "survived"
    TIMEOUT = "timeout"


class CoverageRecorder:
    """A pytest plugin that records the CPU time of each test, and the lines that it executes."""

    def __init__(self) -> None:
        self.current_test = IMPORT_PHASE
        self.cpu_seconds: dict[str, float] = {}
        self.tests_by_line: defaultdict[str, defaultdict[int, set[str]]]
        self.tests_by_line = defaultdict(lambda: defaultdict(set))

    def record_line(self, code: CodeType, line: int) -> object:
        """Record a LINE event of `sys.monitoring`, and disable it until the next test."""
        self.tests_by_line[code.co_filename][line].add(self.current_test)
        return sys.monitoring.DISABLE

    def watch_function(self, code: CodeType, instruction_offset: int) -> object:
        """Handle a PY_START event: enable LINE events in `code` if it belongs to the package."""
        if code.co_filename.startswith(str(PACKAGE_DIRECTORY)):
            line_event = sys.monitoring.events.LINE
            sys.monitoring.set_local_events(sys.monitoring.COVERAGE_ID, code, line_event)
        return sys.monitoring.DISABLE

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        """Attribute the lines and the CPU time of one test to its node ID."""
        self.current_test = item.nodeid
        sys.monitoring.restart_events()
        start_time = time.process_time()
        result = yield
        self.cpu_seconds[item.nodeid] = time.process_time() - start_time
        return result

    @contextmanager
    def monitor_lines(self) -> Iterator[None]:
        """Record the lines of the package that run during the block."""
        tool_id = sys.monitoring.COVERAGE_ID
        events = sys.monitoring.events
        sys.monitoring.use_tool_id(tool_id, __name__)
        sys.monitoring.register_callback(tool_id, events.PY_START, self.watch_function)
        sys.monitoring.register_callback(tool_id, events.LINE, self.record_line)
        sys.monitoring.set_events(tool_id, events.PY_START)
        try:
            yield
        finally:
            sys.monitoring.free_tool_id(tool_id)

    def find_covering_tests(self, mutant: Mutant) -> set[str]:
        """Return the tests that execute the statement of `mutant`.

        A statement that runs on import is covered by each test that executes a line of its file,
        and by each that executes no line of the package, since those read constants. So is a
        statement of a compiled kernel, whose lines the interpreter never executes.
        """
        tests_by_line = self.tests_by_line[str(PACKAGE_DIRECTORY / mutant.path)]
        tests = set().union(*(tests_by_line[line] for line in mutant.statement_lines))
        if IMPORT_PHASE not in tests and mutant.module_name != KERNEL_MODULE:
            return tests
        tests = set(self.cpu_seconds)
        for other_tests_by_line in self.tests_by_line.values():
            tests.difference_update(*other_tests_by_line.values())
        return tests.union(*tests_by_line.values()) - {IMPORT_PHASE}


class OrderedSelection:
    """A pytest plugin that runs only the tests in `node_ids`, in that order."""

    def __init__(self, node_ids: list[str]) -> None:
        self.node_ids = node_ids

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """Filter and sort `items` in place."""
        items_by_id = {item.nodeid: item for item in items}
        items[:] = [items_by_id[node_id] for node_id in self.node_ids if node_id in items_by_id]


class MutantRunner:
    """Tests mutants. It changes `sys.modules` and the environment for good."""

    def __init__(self) -> None:
        os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        # No shrinking, and the same examples for every mutant.
        phases = [hypothesis.Phase.explicit, hypothesis.Phase.generate]
        hypothesis.settings.register_profile(
            "mutation", derandomize=True, phases=phases, deadline=None
        )
        hypothesis.settings.load_profile("mutation")
        self.coverage = CoverageRecorder()

    def record_baseline(self) -> None:
        """Run all tests on the original source, and raise RuntimeError unless they pass."""
        unload_modules(retained=())
        with self.coverage.monitor_lines():
            exit_code = run_pytest(TEST_PATHS, self.coverage)
        if exit_code != pytest.ExitCode.OK:
            raise RuntimeError("A test fails without a mutant: run `python3 run.py test`.")
        gc.freeze()  # or each child's garbage collector copies the parent's memory

    def run_mutants(self, mutants: Sequence[Mutant]) -> Iterator[tuple[Mutant, Outcome]]:
        """Yield each mutant with its outcome, in the order of completion.

        The original source is tested like a mutant, as a control: RuntimeError unless it survives.
        """
        pending = deque([None, *mutants])
        running: dict[int, tuple[BaseProcess, Mutant | None]] = {}
        with TemporaryDirectory() as cache_directory:
            while pending or running:
                while pending and len(running) < WORKER_COUNT:
                    mutant = pending.popleft()
                    arguments = (mutant, Path(cache_directory))
                    process = get_context("fork").Process(
                        target=self._run_tests, args=arguments, daemon=True
                    )
                    process.start()
                    running[process.sentinel] = (process, mutant)
                process, mutant = running.pop(wait(running)[0])
                outcome = wait_for_outcome(process)
                if mutant is not None:
                    yield mutant, outcome
                elif outcome != Outcome.SURVIVED:
                    raise RuntimeError("A test fails without a mutant when it is forked.")

    def _run_tests(self, mutant: Mutant | None, cache_directory: Path) -> None:
        """Test `mutant` in this process, and exit with the status of pytest."""
        cpu_seconds = self.coverage.cpu_seconds
        node_ids = cpu_seconds if mutant is None else self.coverage.find_covering_tests(mutant)
        limit_resources(sum(cpu_seconds[node_id] for node_id in node_ids))
        unload_modules(RETAINED_MODULES)
        own_node_ids = set()
        if mutant is not None:
            import_mutant(mutant, cache_directory / str(os.getpid()))
            own_file = f"/test_{mutant.path.name}::"
            own_node_ids = {node_id for node_id in node_ids if own_file in node_id}
        # The module's own tests catch most mutants, before any other test file is imported.
        for group in filter(None, [own_node_ids, set(node_ids) - own_node_ids]):
            test_files = sorted({node_id.partition("::")[0] for node_id in group})
            selection = OrderedSelection(sorted(group, key=cpu_seconds.__getitem__))
            exit_code = run_pytest(test_files, selection)
            if exit_code != pytest.ExitCode.OK:
                sys.exit(int(exit_code))


def wait_for_outcome(process: BaseProcess) -> Outcome:
    """Join the process of one mutant, and interpret its exit code."""
    process.join()
    match process.exitcode:
        case pytest.ExitCode.OK:
            return Outcome.SURVIVED
        case pytest.ExitCode.TESTS_FAILED | pytest.ExitCode.INTERRUPTED:  # or an import failed
            return Outcome.CAUGHT
        case exit_code if exit_code == -signal.SIGXCPU:
            return Outcome.TIMEOUT
    raise RuntimeError(f"pytest ended with the unexpected exit code {process.exitcode}.")


def limit_resources(expected_seconds: float) -> None:
    """Limit the CPU time and the memory of this process."""
    timeout = math.ceil(TIMEOUT_FACTOR * expected_seconds + TIMEOUT_MARGIN_SECONDS)
    max_bytes = psutil.Process().memory_info().vms + MAX_EXTRA_BYTES
    resource.setrlimit(resource.RLIMIT_CPU, (timeout, timeout + 1))
    resource.setrlimit(resource.RLIMIT_AS, (max_bytes, max_bytes))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def unload_modules(retained: Sequence[str]) -> None:
    """Remove td0lib.theory and its dependents from `sys.modules`, except those in `retained`."""
    for name in sys.modules.keys() - retained:
        if name == "td0lib" or name.startswith(DEPENDENT_MODULES):
            del sys.modules[name]


def import_mutant(mutant: Mutant, cache_directory: Path) -> None:
    """Import the mutated module in place of the original. Exit as a failed test if that raises."""
    name = mutant.module_name
    if name == KERNEL_MODULE:
        # Numba validates its cache against the source file, which is unchanged.
        numba.config.CACHE_DIR = str(cache_directory)
    sys.modules.pop(name, None)
    spec = find_spec(name)
    module = module_from_spec(spec)
    sys.modules[name] = module
    setattr(sys.modules[spec.parent], mutant.path.stem, module)
    source = mutant.render_source()
    try:
        exec(compile(source, spec.origin, "exec"), vars(module))
    except Exception:  # a mutant can raise an exception of any type
        sys.exit(int(pytest.ExitCode.INTERRUPTED))


def run_pytest(test_paths: Sequence[str], plugin: object) -> int:
    """Return the exit code of pytest on `test_paths`, which are relative to `ROOT`."""
    paths = [str(ROOT / test_path) for test_path in test_paths]
    with open(os.devnull, "w") as null_output, redirect_stdout(null_output):
        return pytest.main([*PYTEST_OPTIONS, *paths], plugins=[plugin])
