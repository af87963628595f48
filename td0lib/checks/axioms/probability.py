"""Measurability, expectation, martingale differences and tail bounds on one filtered space."""

from td0lib.checks.axioms.schema import (
    Event,
    EventSequence,
    Index,
    RandomLinear,
    RandomReal,
    RandomSequence,
    RandomValue,
    RandomVector,
    Real,
    RealSequence,
    axiom,
    k,
    omega,
    stop,
)
from td0lib.checks.kernel.syntax import (
    all_of,
    centered,
    conditional_bound,
    equal,
    exists,
    exp,
    expectation,
    for_all,
    implies,
    in_range,
    inner,
    integrable,
    measurable,
    norm,
    probability,
    sum_over,
)
from td0lib.checks.kernel.terms import BODY_COUNTS, Term


@axiom(
    "A Borel function of measurable functions is measurable. The premise lists each function "
    "symbol and binder in X that depends on the outcome; all other operators are Borel",
    has_syntactic_premise=True,
)
def borel_composition(n: Index, X: RandomValue) -> Term:
    leaves = dict.fromkeys(_list_random_leaves(X(omega)))
    premise = all_of(*(measurable(omega, n, leaf) for leaf in leaves))
    return implies(premise, measurable(omega, n, X(omega)))


@axiom("A filtration increases")
def filtration(m: Index, n: Index, X: RandomValue) -> Term:
    return implies((m <= n) & measurable(omega, m, X(omega)), measurable(omega, n, X(omega)))


@axiom("Expectation of a constant")
def expectation_constant(c: Real) -> Term:
    return integrable(omega, c) & equal(expectation(omega, c), c)


@axiom("Linearity of expectation")
def expectation_linear(a: Real, X: RandomReal, b: Real, Y: RandomReal) -> Term:
    combination = a * X(omega) + b * Y(omega)
    value = a * expectation(omega, X(omega)) + b * expectation(omega, Y(omega))
    conclusion = integrable(omega, combination) & equal(expectation(omega, combination), value)
    return implies(integrable(omega, X(omega)) & integrable(omega, Y(omega)), conclusion)


@axiom("Jensen's inequality for a norm, and monotonicity of expectation")
def expectation_bound(X: RandomLinear, Y: RandomReal) -> Term:
    premise = integrable(omega, Y(omega)) & for_all(omega, norm(X(omega)) <= Y(omega))
    return implies(premise, norm(expectation(omega, X(omega))) <= expectation(omega, Y(omega)))


@axiom("Positivity of expectation")
def expectation_nonnegative(X: RandomReal) -> Term:
    return implies(for_all(omega, X(omega) >= 0), expectation(omega, X(omega)) >= 0)


@axiom("A measurable function with an integrable bound is integrable")
def dominated_integrable(n: Index, X: RandomLinear, Y: RandomReal) -> Term:
    bounded = integrable(omega, Y(omega)) & for_all(omega, norm(X(omega)) <= Y(omega))
    return implies(measurable(omega, n, X(omega)) & bounded, integrable(omega, X(omega)))


@axiom("Tower property of conditional expectation")
def tower(n: Index, X: RandomReal, Y: RandomReal) -> Term:
    premise = conditional_bound(omega, n, X(omega), Y(omega)) & integrable(omega, Y(omega))
    bound = expectation(omega, X(omega)) <= expectation(omega, Y(omega))
    return implies(premise, integrable(omega, X(omega)) & bound)


@axiom("Orthogonality of a martingale difference to the past, in L²")
def orthogonality(n: Index, Y: RandomVector, X: RandomVector) -> Term:
    premise = all_of(
        measurable(omega, n, Y(omega)),
        centered(omega, n, X(omega)),
        integrable(omega, norm(Y(omega)) ** 2),
        integrable(omega, norm(X(omega)) ** 2),
    )
    product = inner(Y(omega), X(omega))
    return implies(premise, integrable(omega, product) & equal(expectation(omega, product), 0))


@axiom("Taking out what is known from a conditional expectation")
def predictable_factor(n: Index, Y: RandomVector, X: RandomVector, c: Real) -> Term:
    is_bounded = for_all(omega, norm(Y(omega)) <= c)
    premise = measurable(omega, n, Y(omega)) & centered(omega, n, X(omega)) & is_bounded
    return implies(premise, centered(omega, n, inner(Y(omega), X(omega))))


@axiom("Azuma–Hoeffding inequality")
def azuma_hoeffding(
    X: RandomSequence, c: RealSequence, a: Index, b: Index, V: Real, r: Real
) -> Term:
    is_difference = centered(omega, k, X(k, omega)) & measurable(omega, k + 1, X(k, omega))
    is_bounded = for_all(omega, abs(X(k, omega)) <= c(k))
    increments = for_all(k, implies(in_range(k, a, b), is_difference & is_bounded))
    premise = all_of(increments, sum_over(k, a, b, c(k) ** 2) <= V, V > 0, r >= 0)
    tail = probability(omega, abs(sum_over(k, a, b, X(k, omega))) >= r)
    return implies(premise, tail <= 2 * exp(-(r**2) / (2 * V)))


@axiom("Monotonicity of probability")
def probability_monotone(E: Event, F: Event) -> Term:
    is_subset = for_all(omega, implies(E(omega), F(omega)))
    return implies(is_subset, probability(omega, E(omega)) <= probability(omega, F(omega)))


@axiom("Union bound for two events")
def union_bound(E: Event, F: Event, G: Event) -> Term:
    is_covered = for_all(omega, implies(E(omega), F(omega) | G(omega)))
    total = probability(omega, F(omega)) + probability(omega, G(omega))
    return implies(is_covered, probability(omega, E(omega)) <= total)


@axiom("Boole's inequality")
def finite_union_bound(E: Event, F: EventSequence, a: Index, b: Index) -> Term:
    is_covered = for_all(omega, implies(E(omega), exists(k, in_range(k, a, b) & F(k, omega))))
    total = sum_over(k, a, b, probability(omega, F(k, omega)))
    return implies(is_covered, probability(omega, E(omega)) <= total)


@axiom("Countable subadditivity")
def countable_union_bound(E: Event, F: EventSequence, a: Index, c: Real) -> Term:
    is_covered = for_all(omega, implies(E(omega), exists(k, (a <= k) & F(k, omega))))
    partial_sum = sum_over(k, a, stop, probability(omega, F(k, omega)))
    is_summable = for_all(stop, implies(a <= stop, partial_sum <= c))
    return implies(is_covered & is_summable, probability(omega, E(omega)) <= c)


def _list_random_leaves(term: Term) -> list[Term]:
    """Return the largest subterms that contain `omega` and do not apply a Borel operator."""
    if omega not in term.variables:
        return []
    if term.operator in ("apply", "variable") or term.operator in BODY_COUNTS:
        return [term]
    return [leaf for argument in term.arguments for leaf in _list_random_leaves(argument)]
