"""Norms, inner products and spectra."""

from td0lib.checks.axioms.schema import Index, Linear, Matrix, Real, Vector, axiom, k, unit
from td0lib.checks.kernel.syntax import (
    DIMENSION,
    basis,
    equal,
    exists,
    implies,
    inner,
    inverse,
    max_eigenvalue,
    min_eigenvalue,
    min_real_part,
    norm,
    outer,
    sqrt,
)
from td0lib.checks.kernel.terms import Term


@axiom("Triangle inequality")
def triangle(x: Linear, y: Linear) -> Term:
    return norm(x + y) <= norm(x) + norm(y)


@axiom("Absolute homogeneity of a norm")
def homogeneity(c: Real, x: Linear) -> Term:
    return equal(norm(c * x), abs(c) * norm(x))


@axiom("Cauchy–Schwarz inequality")
def cauchy_schwarz(v: Vector, w: Vector) -> Term:
    return abs(inner(v, w)) <= norm(v) * norm(w)


@axiom("Definition of the Euclidean norm")
def squared_norm(v: Vector) -> Term:
    return equal(norm(v) ** 2, inner(v, v))


@axiom("Consistency of the operator norm")
def operator_norm(X: Matrix, v: Vector) -> Term:
    return norm(X @ v) <= norm(X) * norm(v)


@axiom("Spectral norm of a matrix of rank one")
def outer_norm(v: Vector, w: Vector) -> Term:
    return equal(norm(outer(v, w)), norm(v) * norm(w))


@axiom("Norm of a standard basis vector")
def basis_norm(i: Index) -> Term:
    return implies(i < DIMENSION, equal(norm(basis(i)), 1))


@axiom("Equivalence of the Euclidean and maximum norms")
def largest_coordinate(v: Vector) -> Term:
    return exists(k, (k < DIMENSION) & (norm(v) <= sqrt(DIMENSION) * abs(inner(basis(k), v))))


@axiom("Invertibility of a positive definite matrix")
def definite_inverse(X: Matrix, v: Vector) -> Term:
    return implies(min_eigenvalue(X + X.T) > 0, equal(X @ (inverse(X) @ v), v))


@axiom("Bounds on the Rayleigh quotient")
def rayleigh(X: Matrix, v: Vector) -> Term:
    form = inner(v, X @ v)
    return (min_eigenvalue(X) * norm(v) ** 2 <= form) & (form <= max_eigenvalue(X) * norm(v) ** 2)


@axiom("Rayleigh–Ritz theorem: the largest eigenvalue is attained")
def top_eigenvector(X: Matrix) -> Term:
    return exists(unit, equal(norm(unit), 1) & equal(inner(unit, X @ unit), max_eigenvalue(X)))


@axiom("The spectral radius is at most the norm")
def eigenvalue_bound(X: Matrix) -> Term:
    return min_real_part(X) <= norm(X)
