"""One notebook's run: its verdicts, and the file that it writes."""

import re

import nbformat
import pytest

from td0lib import ProblemError
from td0lib.errors import BuildError
from td0lib.publish.execution.run_directory import format_run_label
from td0lib.publish.execution.single_run import run_notebook

NOTEBOOK = """# %% tags=["parameters"]
seed = 0

# %%
from td0lib.checks.claim import Claim

Claim("lemma-1").compare("the seed is small", seed, "<=", 5)
"""


@pytest.fixture
def run_page(tmp_path):
    (tmp_path / "book").mkdir()

    def run_page(*, name="page.py", source=NOTEBOOK, verdict="holds", **parameters):
        claim = f"id: lemma-1, notebook: page, uses: [lemma-0], verdict: {verdict}"
        (tmp_path / "book/claims.yml").write_text(f"- {{{claim}}}")
        if source is not None:
            (tmp_path / name).write_text(source)
        return run_notebook(tmp_path / name, parameters, tmp_path / "runs", root=tmp_path)

    return run_page


def read_cells(path):
    return nbformat.read(path, as_version=4).cells


def test_run_notebook_output_obeys_its_edited_parameters_cell(run_page):
    result = run_page(seed="3")
    assert result.check_count == 1
    assert result.verdicts == {"lemma-1": "holds"}
    notebook = nbformat.read(result.output_path, as_version=4)
    assert [cell.source for cell in notebook.cells if "seed =" in cell.source] == ["seed = 3"]

    notebook.cells[0].source = "seed = 7"
    nbformat.write(notebook, result.latest_path)
    with pytest.raises(BuildError, match="7 <= 5"):
        run_page(name="runs/page.ipynb", source=None)
    failure, _, check = read_cells(result.latest_path)
    assert "7 &lt;= 5" in failure.source
    assert check.outputs[-1].output_type == "error"


def test_run_notebook_checks_verdict_of_renamed_copy(run_page, tmp_path):
    with pytest.raises(BuildError, match="holds.*statement-repaired"):
        run_page(name="edited.py", verdict="statement-repaired")
    assert "statement-repaired" in read_cells(tmp_path / "runs/edited.ipynb")[0].source


def test_run_notebook_requires_claims_of_its_name(run_page):
    with pytest.raises(BuildError, match="lemma-1: has no checks"):
        run_page(source="# %%\nseed = 0")


def test_run_notebook_accepts_notebook_outside_book(run_page):
    assert run_page(name="own.py", source="# %%\nseed = 0").verdicts == {}


def test_run_notebook_saves_outputs_before_kernel_death(run_page, tmp_path):
    with pytest.raises(BuildError, match="Kernel died"):
        run_page(source="# %%\nprint('started')\n\n# %%\nimport os\nos._exit(1)")
    failure, first, _ = read_cells(tmp_path / "runs/page.ipynb")
    assert "Kernel died" in failure.source
    assert first.outputs[0].text == "started\n"


def test_run_notebook_replaces_earlier_output_after_invalid_parameter(run_page, tmp_path):
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs/page.ipynb").write_text("an earlier result")
    with pytest.raises(ProblemError, match="seed"):
        run_page(sed="1")
    assert "This run failed" in read_cells(tmp_path / "runs/page.ipynb")[0].source


def test_run_notebook_keeps_runs_apart_and_removes_page_of_failed_run(run_page):
    passed = run_page(seed="3")
    for path in (passed.output_path, passed.latest_path):
        path.with_suffix(".html").touch()
    with pytest.raises(BuildError, match="7 <= 5"):
        run_page(seed="7")
    assert read_cells(passed.output_path)[0].source == "seed = 3"
    assert passed.output_path.with_suffix(".html").exists()
    assert read_cells(passed.latest_path)[1].source == "seed = 7"
    assert not passed.latest_path.with_suffix(".html").exists()


def test_format_run_label_is_safe_and_distinct():
    values = ["a/log.csv", "b/log.csv", "Log.csv", "log.csv", "../..", "é:*", "x" * 999, 1, "1"]
    labels = [format_run_label({"problem": value, "seed": 0}) for value in values]
    assert labels[0].startswith("problem=log.csv,seed=0-")
    assert len({label.lower() for label in labels}) == len(values)
    for label in labels:
        assert re.fullmatch(r"[a-zA-Z0-9_.=,+-]{1,100}", label)
