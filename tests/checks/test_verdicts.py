import pytest

from td0lib.checks.verdicts import LedgerError, derive_verdicts


def make_notebook(*entries):
    return {"cells": [{"outputs": [{"metadata": {"ledger": entry}} for entry in entries]}]}


def make_check(**fields):
    return {
        "check": {"claim": "a", "step": "s", "method": "symbolic", "outcome": "proved", "level": 0}
        | fields
    }


def make_erratum(kind):
    return {"erratum": {"claim": "a", "kind": kind}}


def make_listings(verdict="holds", **fields):
    return [{"id": "a", "notebook": "n", "verdict": verdict} | fields]


@pytest.mark.parametrize(
    "kinds, verdict",
    [
        ([], "holds"),
        (["typo"], "holds"),
        (["typo", "proof"], "proof-repaired"),
        (["proof", "statement"], "statement-repaired"),
    ],
)
def test_derive_verdicts_follows_most_serious_erratum(kinds, verdict):
    executed = {"n": make_notebook(make_check(), *map(make_erratum, kinds))}
    assert derive_verdicts(make_listings(verdict), executed)[0]["page"] == "notebooks/n.html"
    for other in {"holds", "proof-repaired", "statement-repaired"} - {verdict}:
        with pytest.raises(LedgerError, match=f"give the verdict {verdict}"):
            derive_verdicts(make_listings(other), executed)


@pytest.mark.parametrize(
    "entries, message",
    [
        ([], "has no checks"),
        ([make_check(method="cited", outcome="cited")], "has no checks"),
        ([make_check(outcome="undecided")], "is undecided"),
        ([make_check(), make_check(claim="b")], "does not give"),
        ([make_check(level=6e-7), make_check(level=6e-7)], "false alarm"),
    ],
)
def test_derive_verdicts_rejects_invalid_ledger(entries, message):
    with pytest.raises(LedgerError, match=message):
        derive_verdicts(make_listings(), {"n": make_notebook(*entries)})


def test_derive_verdicts_rejects_cyclic_and_unlisted_dependencies():
    with pytest.raises(ValueError, match="cycle"):
        derive_verdicts(make_listings(uses=["a"]), {"n": make_notebook(make_check())})
    with pytest.raises(LedgerError, match="not listed"):
        derive_verdicts(make_listings(uses=["b"]), {"n": make_notebook(make_check())})


DIGESTS = {"a/printed": "1", "a/repaired": "2", "b/printed": "3"}


def make_proof(statement, *, cited=(), axioms=("triangle",)):
    record = {
        "claim": statement[0],
        "statement": statement,
        "digest": DIGESTS[statement],
        "axioms": list(axioms),
        "uses": {name: DIGESTS[name] for name in cited},
        "seconds": 1,
    }
    return {"proof": record}


def make_instance(statement, kind="example"):
    record = {"claim": statement[0], "statement": statement, "digest": DIGESTS[statement]}
    return {"instance": record | {"kind": kind}}


def derive_with_statements(entries, listings, assumed=()):
    return derive_verdicts(listings, {"n": make_notebook(make_check(), *entries)}, DIGESTS, assumed)


def test_derive_verdicts_takes_dependencies_and_axioms_from_proofs():
    entries = [
        make_proof("a/printed", cited=["b/printed"]),
        make_instance("a/printed"),
        make_check(claim="b"),
        make_proof("b/printed", axioms=["rayleigh"]),
        make_instance("b/printed"),
    ]
    a, b = derive_with_statements(entries, make_listings() + make_listings(id="b"))
    assert a["proof"] == {"status": "closed", "axioms": ["rayleigh", "triangle"], "seconds": 1}
    assert a["uses"] == ["b"]
    assert b["used_by"] == ["a"]


def test_derive_verdicts_marks_claim_without_statement_as_partial():
    (claim,) = derive_verdicts(make_listings(), {"n": make_notebook(make_check())})
    assert claim["proof"]["status"] == "partial"


def test_derive_verdicts_accepts_open_citation_only_if_assumed():
    entries = [make_proof("a/printed", cited=["b/printed"]), make_instance("a/printed")]
    with pytest.raises(LedgerError, match="not closed"):
        derive_with_statements(entries, make_listings())
    (claim,) = derive_with_statements(entries, make_listings(), assumed=["b/printed"])
    assert claim["proof"]["status"] == "closed"


CLOSED = [make_proof("a/printed"), make_instance("a/printed")]
REPAIRED = [
    make_instance("a/printed", "counterexample"),
    make_proof("a/repaired"),
    make_instance("a/repaired"),
]


@pytest.mark.parametrize(
    "entries, listings, message",
    [
        ([], make_listings(), "printed statement is not closed"),
        (CLOSED[:1], make_listings(), "printed statement is not closed"),
        (REPAIRED[1:], make_listings(), "printed statement is not closed"),
        (REPAIRED, make_listings(), "has a certified counterexample"),
        (
            [*CLOSED, make_erratum("statement")],
            make_listings("statement-repaired"),
            "has no certified counterexample",
        ),
        (
            [REPAIRED[0], make_erratum("statement")],
            make_listings("statement-repaired"),
            "repaired statement is not closed",
        ),
        ([make_proof("a/printed", axioms=["undeclared"])], make_listings(), "unlisted axioms"),
        ([make_proof("a/printed", cited=["a/printed"])], make_listings(), "cycle"),
        (CLOSED, make_listings(uses=["a"]), "come from the proof"),
    ],
)
def test_derive_verdicts_rejects_verdict_that_proofs_do_not_support(entries, listings, message):
    with pytest.raises(LedgerError, match=message):
        derive_with_statements(entries, listings)
