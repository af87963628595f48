import pytest
import sympy as sp

from td0lib.checks.prover.matrix_identities import prove_matrix_identity

a = sp.Symbol("a", positive=True)
x = sp.Symbol("x", real=True)
d = sp.Symbol("d", integer=True, positive=True)
A = sp.MatrixSymbol("A", d, d)
B = sp.MatrixSymbol("B", d, d)
u = sp.MatrixSymbol("u", d, 1)
v = sp.MatrixSymbol("v", d, 1)
I = sp.Identity(d)


def test_prove_matrix_identity_expands_in_any_dimension():
    step = (I - a * A) * u + a * v
    square = u.T * (I - a * (A + A.T) + a**2 * A.T * A) * u + a**2 * v.T * v
    cross = a * v.T * (I - a * A) * u
    assert prove_matrix_identity(step.T * step, square + 2 * cross).outcome == "proved"
    assert prove_matrix_identity(step.T * step, square + cross).outcome == "refuted"


def test_prove_matrix_identity_refutes_commutativity():
    assert prove_matrix_identity(A * B, B * A).outcome == "refuted"
    assert prove_matrix_identity(u * v.T, v * u.T).outcome == "refuted"


def test_prove_matrix_identity_does_not_refute_outside_hypotheses():
    assert prove_matrix_identity(A * B, B * A, (d < 2,)).outcome == "undecided"


@pytest.mark.parametrize(
    "lhs, rhs",
    [
        (sp.MatPow(A**2, sp.S.Half), A),
        (sp.MatMul(sp.MatPow(A, -2), A**2), I),
        (sp.MatMul(sp.Inverse(A), A), I),
        (sp.MatMul(x, A + B / x), x * A + B),
        (sp.MatMul(sp.Integral(1 / x**2, (x, -1, 1)), A), -2 * A),
        (sp.ImmutableMatrix([sp.Integral(1 / x**2, (x, -1, 1))]), sp.ImmutableMatrix([-2])),
    ],
    ids=["root", "negative power", "inverse", "pole", "integral", "explicit integral"],
)
def test_prove_matrix_identity_requires_defined_terms(lhs, rhs):
    assert prove_matrix_identity(lhs, rhs).outcome == "undecided"
