"""Every Python example in the README and the manual runs, and so do those of release 0.1.0.

released_examples/ has one file for each page of that release, with its code blocks verbatim. Do not
edit them: a failure there means that a change breaks users' programs.
"""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
CURRENT_PAGES = [ROOT / "README.md", *sorted(ROOT.glob("book/manual/*.md"))]
RELEASED_PAGES = sorted(ROOT.glob("tests/released_examples/*.txt"))


def extract_program(page_path):
    """Return the page's Python blocks as one program, since later blocks use earlier names."""
    blocks = re.findall(r"(?ms)^```python\n(.*?)^```", page_path.read_text())
    return "\n".join(blocks)


def assert_program_succeeds(program, working_directory):
    command = [sys.executable, "-c", program]
    result = subprocess.run(command, cwd=working_directory, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    "page_path", list(filter(extract_program, CURRENT_PAGES)), ids=lambda path: path.stem
)
def test_current_examples_run(page_path, tmp_path):
    assert_program_succeeds(extract_program(page_path), tmp_path)


@pytest.mark.parametrize("page_path", RELEASED_PAGES, ids=lambda path: path.stem)
def test_released_examples_run_unedited(page_path, tmp_path):
    program = extract_program(page_path)
    assert program
    assert_program_succeeds(program, tmp_path)
