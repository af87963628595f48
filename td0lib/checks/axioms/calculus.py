"""Exponentials and powers, integrals over an interval, and the matrix exponential."""

from td0lib.checks.axioms.schema import (
    Linear,
    LinearCurve,
    Matrix,
    MatrixCurve,
    Real,
    RealCurve,
    Vector,
    axiom,
    tau,
)
from td0lib.checks.kernel.syntax import (
    IDENTITY,
    all_of,
    equal,
    exp,
    for_all,
    implies,
    integrable_on,
    integral,
    matrix_exp,
    min_eigenvalue,
    norm,
)
from td0lib.checks.kernel.terms import KernelError, Term

_CONTINUOUS_OPERATORS = frozenset(
    ("variable", "add", "multiply", "matmul", "transpose", "inner", "norm", "exp", "matrix_exp")
)


@axiom("Functional equation of the exponential")
def exp_addition(x: Real, y: Real) -> Term:
    return equal(exp(x + y), exp(x) * exp(y))


@axiom("Product of powers of one base")
def power_addition(x: Real, p: Real, q: Real) -> Term:
    return equal(x ** (p + q), x**p * x**q)


@axiom("Bernoulli's inequality: a power and its tangent")
def bernoulli(x: Real, y: Real, p: Real) -> Term:
    tangent = x**p + p * x ** (p - 1) * (y - x)
    concave = implies((p >= 0) & (p <= 1), y**p <= tangent)
    convex = implies((p <= 0) | (p >= 1), y**p >= tangent)
    return implies((x > 0) & (y > 0), concave & convex)


@axiom(
    "A continuous function is integrable on a compact interval. Here f must be built from its "
    "variable by sums, products, norms and exponentials",
    has_syntactic_premise=True,
)
def continuous_integrable(f: LinearCurve, a: Real, b: Real) -> Term:
    _require_continuous(f(tau))
    return integrable_on(tau, a, b, f(tau))


@axiom("An integral depends only on the values inside its interval")
def integral_congruence(f: LinearCurve, g: LinearCurve, a: Real, b: Real) -> Term:
    pointwise = for_all(tau, implies((a < tau) & (tau < b), equal(f(tau), g(tau))))
    same_value = equal(integral(tau, a, b, f(tau)), integral(tau, a, b, g(tau)))
    same_existence = equal(integrable_on(tau, a, b, f(tau)), integrable_on(tau, a, b, g(tau)))
    return implies(pointwise, same_value & same_existence)


@axiom("Additivity of the integral")
def integral_addition(f: LinearCurve, g: LinearCurve, a: Real, b: Real) -> Term:
    premise = integrable_on(tau, a, b, f(tau)) & integrable_on(tau, a, b, g(tau))
    parts = integral(tau, a, b, f(tau)) + integral(tau, a, b, g(tau))
    return implies(premise, equal(integral(tau, a, b, f(tau) + g(tau)), parts))


@axiom("Additivity of the integral over adjacent intervals")
def integral_split(f: LinearCurve, a: Real, b: Real, c: Real) -> Term:
    premises = [a <= b, b <= c, integrable_on(tau, a, b, f(tau)), integrable_on(tau, b, c, f(tau))]
    parts = integral(tau, a, b, f(tau)) + integral(tau, b, c, f(tau))
    conclusion = integrable_on(tau, a, c, f(tau)) & equal(integral(tau, a, c, f(tau)), parts)
    return implies(all_of(*premises), conclusion)


@axiom("Triangle inequality and monotonicity for integrals")
def integral_bound(f: LinearCurve, g: RealCurve, a: Real, b: Real) -> Term:
    pointwise = for_all(tau, implies((a < tau) & (tau < b), norm(f(tau)) <= g(tau)))
    bound = norm(integral(tau, a, b, f(tau))) <= integral(tau, a, b, g(tau))
    return implies(pointwise & integrable_on(tau, a, b, g(tau)), bound)


@axiom("Integral of a constant")
def integral_constant(c: Linear, a: Real, b: Real) -> Term:
    return implies(a <= b, equal(integral(tau, a, b, c), (b - a) * c))


@axiom("Integral of an exponential")
def integral_exponential(c: Real, r: Real, T: Real, a: Real, b: Real) -> Term:
    value = c / r * (exp(-r * (T - b)) - exp(-r * (T - a)))
    return implies((a <= b) & (r > 0), equal(integral(tau, a, b, c * exp(-r * (T - tau))), value))


@axiom("The integral commutes with a linear map")
def integral_matmul(F: MatrixCurve, v: Vector, a: Real, b: Real) -> Term:
    commutes = equal(integral(tau, a, b, F(tau)) @ v, integral(tau, a, b, F(tau) @ v))
    return implies(integrable_on(tau, a, b, F(tau)), commutes)


@axiom("The exponential of the zero matrix")
def matrix_exp_zero(v: Vector) -> Term:
    return equal(matrix_exp(0 * IDENTITY) @ v, v)


@axiom("Bound on the matrix exponential by the logarithmic norm")
def logarithmic_norm(X: Matrix, s: Real) -> Term:
    return implies(s >= 0, norm(matrix_exp(-s * X)) <= exp(-s * min_eigenvalue(X + X.T) / 2))


@axiom("Fundamental theorem of calculus, for a matrix exponential times an affine function")
def integrating_factor(X: Matrix, v: Vector, w: Vector, T: Real, a: Real, b: Real) -> Term:
    def build_primitive(time: Term) -> Term:
        return matrix_exp(-(T - time) * X) @ (v + time * w)

    derivative = matrix_exp(-(T - tau) * X) @ (w + X @ (v + tau * w))
    change = build_primitive(b) - build_primitive(a)
    return implies(a <= b, equal(integral(tau, a, b, derivative), change))


def _require_continuous(term: Term) -> None:
    """Raise KernelError if `tau` occurs under an operator that is not known to be continuous."""
    if tau not in term.variables:
        return
    if term.operator not in _CONTINUOUS_OPERATORS:
        raise KernelError(
            f"{term} is not visibly continuous: unfold it, or use integral_congruence"
        )
    for argument in term.arguments:
        _require_continuous(argument)
