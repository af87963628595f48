"""Finite sums, products and maxima. Each range includes its start and excludes its stop."""

from td0lib.checks.axioms.schema import (
    Index,
    LinearSequence,
    RealSequence,
    Vector,
    VectorSequence,
    axiom,
    k,
)
from td0lib.checks.kernel.syntax import (
    equal,
    exists,
    for_all,
    implies,
    in_range,
    inner,
    maximum_over,
    norm,
    product_over,
    sum_over,
)
from td0lib.checks.kernel.terms import Term


@axiom("Recursive definition of a finite sum")
def sum_recurrence(f: LinearSequence, a: Index, b: Index) -> Term:
    total = sum_over(k, a, b, f(k))
    step = equal(sum_over(k, a, b + 1, f(k)), total + f(b))
    return implies(b <= a, equal(total, 0 * f(b))) & implies(a <= b, step)


@axiom("Termwise comparison of sums")
def sum_comparison(f: RealSequence, g: RealSequence, a: Index, b: Index) -> Term:
    termwise = for_all(k, implies(in_range(k, a, b), f(k) <= g(k)))
    return implies(termwise, sum_over(k, a, b, f(k)) <= sum_over(k, a, b, g(k)))


@axiom("A sum depends only on the terms in its range")
def sum_congruence(f: LinearSequence, g: LinearSequence, a: Index, b: Index) -> Term:
    termwise = for_all(k, implies(in_range(k, a, b), equal(f(k), g(k))))
    return implies(termwise, equal(sum_over(k, a, b, f(k)), sum_over(k, a, b, g(k))))


@axiom("Telescoping sum")
def sum_telescoping(f: LinearSequence, a: Index, b: Index) -> Term:
    return implies(a <= b, equal(sum_over(k, a, b, f(k + 1) - f(k)), f(b) - f(a)))


@axiom("Triangle inequality for a finite sum")
def sum_triangle(f: LinearSequence, a: Index, b: Index) -> Term:
    return norm(sum_over(k, a, b, f(k))) <= sum_over(k, a, b, norm(f(k)))


@axiom("Linearity of the inner product over a finite sum")
def sum_inner(v: Vector, f: VectorSequence, a: Index, b: Index) -> Term:
    return equal(inner(v, sum_over(k, a, b, f(k))), sum_over(k, a, b, inner(v, f(k))))


@axiom("Recursive definition of a finite product")
def product_recurrence(f: RealSequence, a: Index, b: Index) -> Term:
    total = product_over(k, a, b, f(k))
    step = equal(product_over(k, a, b + 1, f(k)), total * f(b))
    return implies(b <= a, equal(total, 1)) & implies(a <= b, step)


@axiom("Definition of the maximum of a finite set")
def finite_maximum(f: RealSequence, a: Index, b: Index) -> Term:
    largest = maximum_over(k, a, b, f(k))
    is_bound = for_all(k, implies(in_range(k, a, b), f(k) <= largest))
    is_attained = exists(k, in_range(k, a, b) & equal(f(k), largest))
    return implies(a < b, is_bound & is_attained)
