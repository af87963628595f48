"""A certified counterexample shows its instance, and the numbers on both sides."""

from fractions import Fraction

import pytest
import sympy as sp

from td0lib.checks.claim import collect_checks
from td0lib.checks.kernel.syntax import define, equal, exp, for_all, implies, make_constant, norm
from td0lib.checks.kernel.terms import INDEX, OUTCOME, REAL, VECTOR, Function, make_variable
from td0lib.checks.proofs.instances import certify_counterexample
from td0lib.checks.proofs.model import Model, enumerate_paths
from td0lib.checks.proofs.statement import Statement

n = make_variable("n", INDEX)
k = make_variable("k", INDEX)
omega = make_variable("omega", OUTCOME, r"\omega")
c = make_constant("c", REAL)
u = make_constant("u", VECTOR)
K = define("K", "K", (), exp(c))
X = Function("X", (OUTCOME,), REAL, "X")
MODEL = Model(
    dimension=2,
    values={"c": sp.Rational(3, 2), "u": [3, 4], "X": sum, "unused": 7},
    space=enumerate_paths([Fraction(1, 2)] * 2, 2),
)


def certify_conclusion(conclusion):
    with collect_checks():
        return certify_counterexample("Witness", Statement("a", "printed", {}, conclusion), MODEL)


def test_counterexample_shows_first_false_case_and_its_values():
    # exp(3/2) = 4.4817, which k + n first exceeds at k = 2 and n = 3.
    check = certify_conclusion(for_all((k, n), implies(k <= n, (c > 0) & (k + n <= K() + 0 * c))))
    assert check.outcome == "certified"
    assert check.formula[0] == "k + n = 5"
    assert check.formula[1].startswith("> 4.4817 = K")
    assert "has $c = 3/2$." in check.detail
    assert "fails at $k = 2$, $n = 3$." in check.detail
    assert r"$K \approx 4.4817$" in check.detail


@pytest.mark.parametrize(
    ("conclusion", "expected_formula", "expected_detail"),
    [
        (c < 1, r"c = 1.5 \ge 1", "$c = 3/2$"),
        (equal(c, 2), r"c = 1.5 \ne 2", "$c = 3/2$"),
        (norm(u) <= 4, "= 5 > 4", r"3\\4"),
        (for_all(omega, X(omega) <= 1), "X = 2 > 1", r"\omega = \left( 1, \  1\right)"),
        ((c < 1) | (c > 2), r"\lnot", "$c = 3/2$"),
    ],
)
def test_counterexample_negates_each_kind_of_formula(conclusion, expected_formula, expected_detail):
    check = certify_conclusion(conclusion)
    assert expected_formula in " ".join(check.formula)
    assert expected_detail in check.detail


def test_counterexample_ignores_case_with_false_premise():
    assert certify_conclusion(for_all(n, implies(n < 2, n <= c))).outcome == "refuted"
