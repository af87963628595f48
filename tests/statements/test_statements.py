"""Each statement has a model of its hypotheses, on which its conclusion is evaluated."""

import pytest
import sympy as sp

import td0lib as td
from td0lib.checks.claim import collect_checks
from td0lib.checks.proofs.instances import certify_counterexample, check_instance
from td0lib.statements import lemma_5_4
from td0lib.statements.models import build_exact_coin, build_model
from td0lib.statements.registry import list_statements
from td0lib.theory.paper import section_5

STATEMENTS = list_statements()
SECTION_4 = ("lemma-4.1", "theorem-4.2", "theorem-4.3", "theorem-3.1")
PRINTED_FALSE = ("lemma-4.1/printed", "theorem-4.2/printed")


def build_example(statement):
    if statement.claim in SECTION_4:
        return build_model(td.load("eq10-fails"), sigma=0.5, horizon=4)
    values = {"n_0": 1, "n_1": 1, "n_c": 2, "epsilon": 1, "ell": 0.3, "m": 5}
    if statement.claim == "lemma-5.7":
        values |= {"n_0": 8, "n_c": 150, "epsilon": 0.5}
        return build_model(td.load("coin"), lam=0.19, horizon=10, path_count=2, values=values)
    if statement.claim == "lemma-5.6":
        values["epsilon"] = 0.01
    if statement.claim in ("lemma-5.9", "lemma-B.1"):
        values |= {"n_0": 17, "n_c": 311, "n_1": 3583, "epsilon": 36}
        values["n_1"] = 2 if statement.claim == "lemma-5.9" else values["n_1"]
        return build_model(td.load("flip"), lam=0.45, horizon=20, path_count=2, values=values)
    horizon = 4 if statement.claim == "lemma-5.6" else 3
    ranges = {"K": [10**30], "n_1": [1]}
    return build_model(td.load("flip"), lam=0.45, horizon=horizon, values=values, ranges=ranges)


def test_registry_lists_sixteen_results():
    assert sum(name.endswith("/printed") for name in STATEMENTS) == 16


@pytest.mark.parametrize("name", STATEMENTS)
def test_statement_holds_on_example(name):
    statement = STATEMENTS[name]
    with collect_checks():
        check = check_instance("Example", statement, build_example(statement))
    assert check.outcome == "passed", check.detail


@pytest.mark.parametrize("name", PRINTED_FALSE)
def test_counterexample_refutes_printed_statement_only(name):
    half = sp.S.Half
    model = build_exact_coin(
        feature=sp.S.One,
        reward=half,
        gamma=half,
        sigma=half,
        horizon=2,
        values={"lam": sp.Rational(1, 20), "K_s": sp.Rational(1, 4), "m": 1},
        ranges={"k": [8], "n": [8]} if name.startswith("lemma") else {},
    )
    repaired = STATEMENTS[name.replace("printed", "repaired")]
    with collect_checks():
        assert certify_counterexample("Printed", STATEMENTS[name], model).outcome == "certified"
        assert certify_counterexample("Repaired", repaired, model).outcome == "refuted"


def test_statement_follows_mutated_formula():
    original = lemma_5_4.state_printed()
    model = build_model(td.load("two-state"))
    with section_5.R_wc.override(section_5.R_wc.tree / 100), collect_checks():
        mutant = lemma_5_4.state_printed()
        assert check_instance("Example", mutant, model).outcome == "refuted"
    assert mutant.digest != original.digest
