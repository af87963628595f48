"""A user's type checker and editor resolve the names that td0lib imports lazily."""

import json
import re
import subprocess
import sys
from pathlib import Path

import jedi
import pytest

import td0lib as td

ROOT = Path(__file__).parents[1]
README_EXAMPLE = "\n".join(
    re.findall(r"(?ms)^```python\n(.*?)^```", (ROOT / "README.md").read_text())
)
# Each statement, with the code of the one error that mypy must report for it.
INVALID_STATEMENTS = {
    'td.simulat("boyan", 10)': "attr-defined",
    'td.simulate("boyan", 10, runs="many")': "arg-type",
    'td.simulate("boyan", 10, keep="everything")': "arg-type",
    'td.simulate("boyan", 10, run_count=5)': "call-arg",
}
# Each expression, with a pattern for its inferred type.
RESULT_TYPES = {
    'td.load("boyan")': r"td0lib\..*\.Problem",
    "td.Problem.from_chain([[1]], [1], None, 0.5)": r"td0lib\..*\.Problem",
    'td.load("boyan").theta_star': r"numpy\.ndarray\[.*float64.*\]",
    'td.simulate("boyan", 10)': r"td0lib\..*\.Simulation",
    'td.simulate("boyan", 10).mse': r"numpy\.ndarray\[.*float64.*\]",
    'td.exact_mse("boyan", [10])': r"numpy\.ndarray\[.*float64.*\]",
    'td.mse_bound("boyan", [10])': r"numpy\.ndarray\[.*float64.*\]",
    'td.samples_needed("boyan", 1).n': r"(builtins\.)?int \| None",
    'td.estimate_sample_size("boyan", 1)': r"td0lib\..*\.SampleSizeEstimate",
    'td.report("boyan")': r"td0lib\..*\.Report",
}
README_LINES = README_EXAMPLE.splitlines()
SCRIPT_LINES = [
    *README_LINES,
    *INVALID_STATEMENTS,
    *(f"reveal_type({expression})" for expression in RESULT_TYPES),
]


@pytest.fixture(scope="module")
def diagnostics(tmp_path_factory):
    """The diagnostics of one mypy run on SCRIPT_LINES, as a list for each line's text."""
    script_path = tmp_path_factory.mktemp("typing") / "user_script.py"
    script_path.write_text("\n".join(SCRIPT_LINES))
    # The project's options let this run reuse the cache of a plain `mypy`.
    command = [sys.executable, "-m", "mypy", "--output=json", str(script_path)]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 1, result.stdout + result.stderr  # 2 means that mypy aborted

    diagnostics = {line: [] for line in SCRIPT_LINES}
    for diagnostic in map(json.loads, result.stdout.splitlines()):
        if Path(diagnostic["file"]).name == script_path.name:
            diagnostics[SCRIPT_LINES[diagnostic["line"] - 1]].append(diagnostic)
    return diagnostics


def complete_source(source):
    """Return jedi's completions at the end of `source`, which follows `import td0lib as td`."""
    script = jedi.Script(
        f"import td0lib as td\n{source}",
        project=jedi.Project(ROOT),
        environment=jedi.InterpreterEnvironment(),
    )
    return {completion.name for completion in script.complete()}


def test_mypy_accepts_readme_example(diagnostics):
    assert "import td0lib as td" in README_LINES
    for line in README_LINES:
        assert diagnostics[line] == [], line


@pytest.mark.parametrize("statement", INVALID_STATEMENTS)
def test_mypy_rejects_invalid_statement(diagnostics, statement):
    errors = [entry for entry in diagnostics[statement] if entry["severity"] == "error"]

    assert [error["code"] for error in errors] == [INVALID_STATEMENTS[statement]]


@pytest.mark.parametrize("expression", RESULT_TYPES)
def test_mypy_infers_result_type(diagnostics, expression):
    (note,) = diagnostics[f"reveal_type({expression})"]

    assert re.fullmatch(f'Revealed type is "{RESULT_TYPES[expression]}"', note["message"])


def test_jedi_completes_function_name():
    assert "simulate" in complete_source("td.simu")


def test_jedi_completes_every_exported_name():
    assert complete_source("td.") >= set(td.__all__)


def test_jedi_completes_simulate_parameters():
    expected = {"sigma=", "runs=", "seed=", "epsilon=", "keep="}

    assert complete_source('td.simulate("boyan", 10, ') >= expected
