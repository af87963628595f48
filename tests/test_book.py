"""What the ledger of the whole book must contain."""

import json

import pytest

# The paper's numbered statements, and the two sections that make claims outside any statement.
STATEMENT_NUMBERS = {
    "section": ["2", "6"],
    "theorem": ["3.1", "3.5", "3.6", "4.2", "4.3"],
    "remark": ["3.2", "3.3", "3.4", "3.7", "5.2"],
    "lemma": ["4.1", "5.1", "5.4", "5.6", "5.7", "5.8", "5.9", "A.1", "B.1"],
    "corollary": ["5.3", "5.5"],
}
EQUATION_COUNT = 41


@pytest.fixture(scope="module")
def claims(site):
    return json.loads((site / "claims.json").read_bytes())["claims"]


def test_ledger_has_a_claim_and_page_for_every_statement(claims, site):
    expected_ids = set()
    for kind, numbers in STATEMENT_NUMBERS.items():
        expected_ids.update(f"{kind}-{number}" for number in numbers)

    assert {claim["id"] for claim in claims if not claim.get("beyond")} == expected_ids
    for claim in claims:
        assert (site / claim["page"]).exists(), claim["id"]


def test_ledger_checks_cites_or_defines_every_equation(claims):
    covered_equations = set()
    for claim in claims:
        covered_equations.update(claim["definitions"])
        for check in claim["checks"]:
            covered_equations.update(check["equations"])

    assert covered_equations == set(range(1, EQUATION_COUNT + 1))


def test_ledger_has_symbolic_and_numerical_checks_for_theorems_and_lemmas(claims):
    for claim in claims:
        if claim["id"].startswith(("theorem", "lemma")):
            methods = {check["method"] for check in claim["checks"]}
            assert "symbolic" in methods, claim["id"]
            assert methods & {"statistical", "exhaustive"}, claim["id"]


def test_ledger_closes_exactly_the_theorems_lemmas_and_corollaries(claims):
    closed_ids = {claim["id"] for claim in claims if claim["proof"]["status"] == "closed"}
    assert closed_ids == {
        f"{kind}-{number}"
        for kind in ("theorem", "lemma", "corollary")
        for number in STATEMENT_NUMBERS[kind]
    }
