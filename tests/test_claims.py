"""One test for each claim of book/claims.yml. `-k lemma_4_1` runs one of them, with no site."""

from functools import cache

import pytest

from td0lib.publish.execution.execute import execute_notebook
from td0lib.publish.execution.single_run import verify_claims
from td0lib.publish.sources import read_notebook, resolve_notebook


@pytest.fixture(scope="module")
def derive_claims(reuses_build, load_executed_notebook):
    """A function from a notebook's name to its claims by id. Claims on one page share its run."""

    @cache
    def derive_claims(name):
        path = resolve_notebook(name)
        if reuses_build:
            notebook = load_executed_notebook(path)
        else:
            notebook = read_notebook(path)
            execute_notebook(notebook, name)
        return {claim["id"]: claim for claim in verify_claims(notebook, name)}

    return derive_claims


def test_claim_reaches_expected_verdict(claim_listing, derive_claims):
    claim = derive_claims(claim_listing["notebook"])[claim_listing["id"]]
    assert claim["checks"]
    assert claim["verdict"] == claim_listing["verdict"]
