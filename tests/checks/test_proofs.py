"""Tactics, the records of a proof, and what the build derives from them."""

import pytest

from td0lib.checks import rendering
from td0lib.checks.axioms.linear_algebra import triangle
from td0lib.checks.axioms.sums import sum_recurrence
from td0lib.checks.claim import CheckFailed, collect_checks
from td0lib.checks.kernel.syntax import equal, exists, exp, for_all, norm, sum_over
from td0lib.checks.kernel.terms import INDEX, REAL, VECTOR, KernelError, make_variable
from td0lib.checks.proofs.closure import ClosureError, derive_closures
from td0lib.checks.proofs.instances import certify_counterexample, check_instance
from td0lib.checks.proofs.latex import format_term
from td0lib.checks.proofs.model import Model
from td0lib.checks.proofs.proof import Proof
from td0lib.checks.proofs.statement import Statement

x = make_variable("x", REAL)
y = make_variable("y", REAL)
n = make_variable("n", INDEX)
k = make_variable("k", INDEX)
u = make_variable("u", VECTOR)
v = make_variable("v", VECTOR)

SQUARE = Statement("square", "printed", {"order": (x > 0) & (x <= y)}, x**2 <= y**2)


@pytest.fixture
def entries(monkeypatch):
    recorded = []
    monkeypatch.setattr(rendering, "display_entry", lambda entry, *_: recorded.append(entry))
    return recorded


def make_proof_record(name, uses=(), axioms=()):
    cited = dict.fromkeys(uses, "digest")
    return {"statement": name, "digest": "digest", "uses": cited, "axioms": axioms, "seconds": 1}


def make_instance_record(name, kind="example"):
    return {"statement": name, "digest": "digest", "kind": kind}


def test_proof_records_axioms_and_citations(entries):
    proof = Proof(Statement("sum", "printed", {}, norm(u + v) <= norm(u) + norm(v)))
    proof.close(triangle, proof.use(SQUARE, x=1, y=2))
    assert entries[-1]["proof"]["axioms"] == ["triangle"]
    assert entries[-1]["proof"]["uses"] == {"square/printed": SQUARE.digest}


def test_use_requires_hypotheses(entries):
    with pytest.raises(CheckFailed, match="could not derive"):
        Proof(SQUARE).use(SQUARE, x=2, y=1)


def test_close_rejects_local_assumption(entries):
    proof = Proof(Statement("false", "printed", {}, x < 0))
    with proof.assuming(x < -1), pytest.raises(KernelError, match="assumes"):
        proof.close()


def test_failed_step_is_collected_as_undecided():
    proof = Proof(SQUARE)
    with collect_checks() as checks:
        proof.close(proof.derive(y < 0))
    assert [check.outcome for check in checks] == ["undecided", "undecided"]


def test_failed_step_is_refuted_only_if_false_on_model():
    proof = Proof(SQUARE, Model(values={"x": 1, "y": 2}))
    with collect_checks() as checks:
        proof.derive(n * y <= n * x)
        proof.derive(y <= 5)
    assert [check.outcome for check in checks] == ["refuted", "undecided"]


def test_induct_proves_sum_of_odd_numbers():
    formula = equal(sum_over(k, 0, n, 2 * k + 1), n**2)
    reasons = [sum_recurrence(lambda index: 2 * index + 1, 0, stop) for stop in (0, n)]
    assert Proof(SQUARE).induct(n, formula, reasons).formula == for_all(n, formula)


@pytest.mark.parametrize(
    ("tactic", "goal"),
    [
        ("derive_monotone", x**x * exp(-y / x) * x / y <= y**x * exp(-x / x) * y / y),
        ("derive_monotone", 3 * exp(-n * y * (n + 1) ** x) <= 3 * exp(-n * x * (n + 1) ** x)),
        ("derive_by_logarithms", equal(((4 * x) ** (1 / y)) ** (y / 2), 2 * x ** (y / y / 2))),
        ("derive_scalar", x / y <= exp(x / y - 1)),
    ],
)
def test_tactic_derives_goal(tactic, goal):
    assert getattr(Proof(SQUARE), tactic)(goal).formula == goal


def test_exhibit_and_obtain_exchange_witness():
    proof = Proof(SQUARE)
    witness, fact = proof.obtain(proof.exhibit(exists(k, k > n), n + 1))
    assert fact.formula == (witness > n)


def test_check_instance_rejects_model_outside_hypotheses():
    with collect_checks():
        inside = check_instance("Inside", SQUARE, Model(values={"x": 1, "y": 2}))
        outside = check_instance("Outside", SQUARE, Model(values={"x": -1, "y": 2}))
    assert (inside.outcome, outside.outcome) == ("passed", "undecided")


def test_check_instance_shows_closest_sides():
    statement = Statement("square", "printed", {}, for_all(n, n + 1 <= (n + 2) ** 2))
    with collect_checks():
        check = check_instance("Squares", statement, Model(indices=[3, 1, 2]))
    assert "sides is $2$ and $9$" in check.detail


def test_format_term_keeps_structure():
    assert format_term(x - (y + 1) * x**2 / 2) == r"x - \frac{\left(y + 1\right) x^{2}}{2}"
    assert format_term(sum_over(k, 0, n + 1, k)) == r"\sum_{k=0}^{n} k"


def test_derive_closures_needs_cited_proofs_and_example():
    digests = dict.fromkeys(["a/printed", "b/printed"], "digest")
    first = make_proof_record("a/printed", axioms=["triangle"])
    second = make_proof_record("b/printed", uses=["a/printed"])
    examples = [make_instance_record("b/printed")]
    closures = derive_closures(digests, [first, second], examples)
    assert (closures["a"].status, closures["b"].status) == ("partial", "closed")
    assert (closures["b"].axioms, closures["b"].uses) == (["triangle"], ["a"])
    assert derive_closures(digests, [second], examples)["b"].status == "partial"


def test_derive_closures_needs_counterexample_for_repair():
    digests = dict.fromkeys(["a/printed", "a/repaired"], "digest")
    proofs = [make_proof_record("a/repaired")]
    instances = [make_instance_record("a/repaired")]
    assert derive_closures(digests, proofs, instances)["a"].status == "partial"
    instances.append(make_instance_record("a/printed", "counterexample"))
    closure = derive_closures(digests, proofs, instances)["a"]
    assert (closure.status, closure.is_repaired) == ("closed", True)


def test_derive_closures_rejects_cycle_and_changed_statement():
    proofs = [make_proof_record("a/printed", uses=["a/printed"])]
    with pytest.raises(ClosureError, match="cycle"):
        derive_closures({"a/printed": "digest"}, proofs, [])
    with pytest.raises(ClosureError, match="not the registered"):
        derive_closures({"a/printed": "other"}, proofs, [])


def test_proof_records_citations_of_shown_steps(entries):
    unproved = Statement("invented", "printed", {}, exp(0) < 0)
    proof = Proof(SQUARE)
    proof.show("A false step that the conclusion does not use", proof.use(unproved))
    proof.close()
    assert entries[-1]["proof"]["uses"] == {"invented/printed": unproved.digest}


@pytest.mark.parametrize(
    "conclusion",
    [exists(n, n > 10), ~for_all(n, n <= 10), for_all(k, exists(n, n > k + 10))],
)
def test_certify_counterexample_rejects_conclusion_that_only_finite_range_falsifies(conclusion):
    statement = Statement("true", "printed", {}, conclusion)
    with pytest.raises(ValueError, match="infinite range"):
        certify_counterexample("Too few indices", statement, Model(values={}))
