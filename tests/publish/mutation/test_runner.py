"""Mutation testing of the step size formula against a notebook of a few cells."""

import os

import pytest

from td0lib.errors import BuildError
from td0lib.publish.mutation.records import read_mutants, write_mutants
from td0lib.publish.mutation.runner import run_mutants

PREAMBLE = """# %%
from td0lib.checks.claim import Claim
from td0lib.theory.symbols import alpha

claim = Claim("a")

# %%
step = alpha.evaluate_mpmath(n=3, sigma=0.5)

# %%
"""
DOUBLED = "coefficient: all of it doubled"
HALVED = "coefficient: all of it halved"


@pytest.fixture
def mutate_source(tmp_path):
    """Return a function from the notebook's last cells to its mutants, by change."""

    def mutate_source(source):
        path = tmp_path / "page.py"
        path.write_text(PREAMBLE + source)
        return {mutant["change"]: mutant for mutant in run_mutants([path], ["symbols.alpha"])}

    return mutate_source


def test_run_mutants_follows_dependency_to_one_sided_check(mutate_source, monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    mutants = mutate_source('claim.compare("at most a half", step, "<=", 0.5)')
    (detection,) = mutants[DOUBLED]["caught_by"]
    assert detection["step"] == "at most a half"
    assert detection["method"] == "numeric"
    assert mutants[HALVED]["caught_by"] == []
    assert "OPENBLAS_NUM_THREADS" not in os.environ


def test_run_mutants_does_not_count_crash_as_detection(mutate_source):
    mutants = mutate_source('assert step == 0.5\nclaim.compare("equal", step, "==", 0.5)')
    assert len(mutants) > 5
    for mutant in mutants.values():
        assert mutant["caught_by"] == []
        assert mutant["trouble"][0]["outcome"] == "crash"


def test_run_mutants_rejects_notebook_that_fails_on_any_rerun(mutate_source):
    source = 'steps = []\n\n# %%\nsteps.append(step)\nclaim.compare("once", len(steps), "==", 1)'
    with pytest.raises(BuildError, match="unchanged"):
        mutate_source(source)


def test_read_mutants_requires_matching_fingerprint(tmp_path):
    assert read_mutants(tmp_path, "current") is None
    write_mutants(tmp_path, [{"sources": "current"}])
    assert read_mutants(tmp_path, "current") == [{"sources": "current"}]
    assert read_mutants(tmp_path, "changed") is None
