"""Edits that remove the support of a verdict. The build derives verdicts as these runs do."""

import pytest
import yaml
from nbformat.v4 import new_code_cell

from td0lib.errors import BuildError
from td0lib.publish.execution.execute import execute_notebook
from td0lib.publish.execution.single_run import verify_claims
from td0lib.publish.sources import ROOT, read_claim_listings, read_notebook


@pytest.fixture
def run_edited(tmp_path, fork_server):
    """Run an edited notebook against a claims.yml that expects `holds` for its claims."""

    def run_edited(name, notebook):
        listings = read_claim_listings()
        for listing in listings:
            if listing["notebook"] == name:
                listing["verdict"] = "holds"
        (tmp_path / "book").mkdir()
        (tmp_path / "book/claims.yml").write_text(yaml.safe_dump(listings))
        execute_notebook(notebook, name, fork_server)
        verify_claims(notebook, name, root=tmp_path)

    return run_edited


def read_source(name):
    return read_notebook(ROOT / f"notebooks/{name}.py")


def find_cell(notebook, text):
    (cell,) = [cell for cell in notebook.cells if cell.cell_type == "code" and text in cell.source]
    return cell


@pytest.mark.parametrize(
    "conclusion, message",
    [
        ("display(1 / section_5.R_wc.expr)", "lemma-5.4: the printed statement is not closed"),
        ("proof.close(update_bound)", "lemma-5.4.*undecided"),
        ("proof.derive(distance <= 1 / R_wc(n), update_bound)", "lemma-5.4.*refuted"),
    ],
)
def test_lemma_5_4_fails_without_its_induction(run_edited, conclusion, message):
    notebook = read_source("lemma_5_4")
    notebook.cells.remove(find_cell(notebook, 'proof.show("The base case"'))
    notebook.cells.remove(find_cell(notebook, 'proof.show("The induction step"'))
    find_cell(notebook, "proof.close(").source = conclusion
    with pytest.raises(BuildError, match=message):
        run_edited("lemma_5_4", notebook)


def test_theorem_4_2_fails_with_only_trivial_checks(run_edited):
    notebook = read_source("theorem_4_2")
    notebook.cells = [
        new_code_cell("from td0lib.checks.claim import Claim"),
        new_code_cell('Claim("theorem-4.2").prove("First", 0, "<=", 1)'),
        new_code_cell('Claim("theorem-4.2").compare("Second", 0, "<=", 1, exhaustive=True)'),
    ]
    with pytest.raises(BuildError, match="theorem-4.2: the printed statement is not closed"):
        run_edited("theorem_4_2", notebook)


def test_lemma_4_1_fails_without_its_erratum(run_edited):
    notebook = read_source("lemma_4_1")
    notebook.cells.remove(find_cell(notebook, "witness=witness"))
    with pytest.raises(BuildError, match="lemma-4.1: .* has a certified counterexample"):
        run_edited("lemma_4_1", notebook)


def test_lemma_5_8_fails_with_extra_hypotheses_on_step_29(run_edited):
    notebook = read_source("lemma_5_8")
    cell = find_cell(notebook, "The noise on the good event")
    original = "proof.assuming(n_0 <= k, good(n_0, k, omega)"
    assert original in cell.source
    extra_hypotheses = ", norm(error(k, omega)) <= 0, R_wc(n_0) >= 10**9"
    cell.source = cell.source.replace(original, original + extra_hypotheses)
    with pytest.raises(BuildError, match="lemma-5.8, step .*undecided"):
        run_edited("lemma_5_8", notebook)


def test_notebooks_write_no_proof_or_instance_record_themselves():
    for path in ROOT.glob("notebooks/*.py"):
        for name in ("record_counterexample", "record_entry", "record_check", "display_entry"):
            assert name not in path.read_text(), path.name
