"""The constructors of terms, and the meaning of each operator.

Every operator is total, so that no term is undefined. Outside its usual domain an operator has the
value zero: ``x / 0``, ``log(x)`` and ``x ** y`` for ``x <= 0``, the inverse of a singular matrix,
and the integral or expectation of a function that is not integrable. Nothing cancels unless its
condition is proved. A power with a Python int as exponent is a repeated product, for any base.
"""

from fractions import Fraction
from functools import reduce

from td0lib.checks.kernel.terms import (
    Function,
    Operand,
    Sort,
    Template,
    Term,
    bind,
    to_term,
)

TRUE = Term("and")
FALSE = Term("or")
DIMENSION = Term("dimension")
IDENTITY = Term("identity")
HALF = to_term(Fraction(1, 2))

type Variables = Term | tuple[Term, ...] | list[Term]


def make_constant(name: str, sort: Sort, tex: str = "") -> Term:
    """Return an arbitrary constant. Unlike a variable, it may occur in a definition.

    Parameters
    ----------
    name, sort
        Together they identify the constant. `name` is its key in a model.
    tex : str, optional
        For display. The default is `name`.
    """
    return Function(name, (), sort, tex or name)()


def define(name: str, tex: str, parameters: Variables, body: Operand) -> Function:
    """Return a symbol that abbreviates `body`, whose free variables must all be `parameters`.

    Parameters
    ----------
    name : str
        The name by which the symbol is unfolded.
    tex : str
        A template for display, in which ``#1`` is the first argument.
    parameters : Variables
        One variable, or distinct variables.
    body : Operand
        Its sort is that of the symbol's applications.
    """
    template = Template(_to_tuple(parameters), to_term(body))
    sorts = tuple(parameter.sort for parameter in template.parameters)
    return Function(name, sorts, template.term.sort, tex, template)


def equal(left: Operand, right: Operand) -> Term:
    """Return the equation of two terms of one sort. Between formulas it is equivalence.

    Parameters
    ----------
    left, right : Operand
        An index may be compared with a real number.
    """
    return Term("equal", [left, right])


def all_of(*formulas: Term) -> Term:
    """Return the conjunction.

    Parameters
    ----------
    *formulas : Term
        With none, the result is `TRUE`.
    """
    return formulas[0] if len(formulas) == 1 else Term("and", formulas)


def any_of(*formulas: Term) -> Term:
    """Return the disjunction.

    Parameters
    ----------
    *formulas : Term
        With none, the result is `FALSE`.
    """
    return formulas[0] if len(formulas) == 1 else Term("or", formulas)


def implies(premise: Term, conclusion: Term) -> Term:
    """Return the implication.

    Parameters
    ----------
    premise, conclusion : Term
        Formulas.
    """
    return Term("implies", [premise, conclusion])


def for_all(variables: Variables, formula: Term) -> Term:
    """Quantify universally over one variable or several, the first outermost.

    Parameters
    ----------
    variables : Variables
        Of any sort.
    formula : Term
        The body.
    """
    for variable in reversed(_to_tuple(variables)):
        formula = bind("for_all", variable, formula)
    return formula


def exists(variables: Variables, formula: Term) -> Term:
    """Quantify existentially over one variable or several, the first outermost.

    Parameters
    ----------
    variables : Variables
        Of any sort.
    formula : Term
        The body.
    """
    for variable in reversed(_to_tuple(variables)):
        formula = bind("exists", variable, formula)
    return formula


def in_range(k: Term, start: Operand, stop: Operand) -> Term:
    """Return ``start <= k < stop``.

    Parameters
    ----------
    k, start, stop
        Indices or real numbers.
    """
    return (to_term(start) <= k) & (k < stop)


def exp(x: Operand) -> Term:
    """Return the exponential of a real number.

    Parameters
    ----------
    x : Operand
        A real number.
    """
    return Term("exp", [x])


def log(x: Operand) -> Term:
    """Return the natural logarithm, which is 0 for ``x <= 0``.

    Parameters
    ----------
    x : Operand
        A real number.
    """
    return Term("log", [x])


def power(base: Operand, exponent: Operand) -> Term:
    """Return ``exp(exponent * log(base))`` for a positive base, and 0 for any other.

    Parameters
    ----------
    base, exponent : Operand
        Real numbers. Unlike ``x ** 2``, ``power(x, 2)`` is 0 for a negative x.
    """
    return Term("power", [base, exponent])


def sqrt(x: Operand) -> Term:
    """Return the square root, which is 0 for ``x <= 0``.

    Parameters
    ----------
    x : Operand
        A real number.
    """
    return power(x, HALF)


def maximum(*values: Operand) -> Term:
    """Return the largest of some real numbers.

    Parameters
    ----------
    *values : Operand
        At least one. The result is an index if all of them are.
    """
    return reduce(lambda x, y: Term("maximum", [x, y]), map(to_term, values))


def minimum(*values: Operand) -> Term:
    """Return the least of some real numbers.

    Parameters
    ----------
    *values : Operand
        At least one. The result is an index if all of them are.
    """
    return reduce(lambda x, y: Term("minimum", [x, y]), map(to_term, values))


def ceiling(x: Operand) -> Term:
    """Return the least index that is at least `x`, which is 0 for ``x <= 0``.

    Parameters
    ----------
    x : Operand
        A real number.
    """
    return Term("ceiling", [x])


def indicator(formula: Term) -> Term:
    """Return 1 if the formula holds, and otherwise 0.

    Parameters
    ----------
    formula : Term
        Any formula.
    """
    return Term("indicator", [formula])


def norm(x: Operand) -> Term:
    """Return the absolute value, the Euclidean norm or the spectral norm.

    Parameters
    ----------
    x : Operand
        A real number, a vector or a matrix.
    """
    return Term("norm", [x])


def inner(u: Term, v: Term) -> Term:
    """Return the inner product of two vectors.

    Parameters
    ----------
    u, v : Term
        Vectors.
    """
    return Term("inner", [u, v])


def outer(u: Term, v: Term) -> Term:
    """Return the matrix ``u v^T``.

    Parameters
    ----------
    u, v : Term
        Vectors.
    """
    return Term("outer", [u, v])


def basis(i: Operand) -> Term:
    """Return the standard basis vector `i`, counted from 0, or zero for ``i >= DIMENSION``.

    Parameters
    ----------
    i : Operand
        An index.
    """
    return Term("basis", [i])


def inverse(X: Term) -> Term:
    """Return the inverse of a matrix, or zero if it is singular.

    Parameters
    ----------
    X : Term
        A matrix.
    """
    return Term("inverse", [X])


def matrix_exp(X: Term) -> Term:
    """Return the matrix exponential.

    Parameters
    ----------
    X : Term
        A matrix.
    """
    return Term("matrix_exp", [X])


def min_eigenvalue(X: Term) -> Term:
    """Return the least eigenvalue of the symmetric part ``(X + X^T) / 2``.

    Parameters
    ----------
    X : Term
        A matrix, which need not be symmetric.
    """
    return Term("min_eigenvalue", [X])


def max_eigenvalue(X: Term) -> Term:
    """Return the largest eigenvalue of the symmetric part ``(X + X^T) / 2``.

    Parameters
    ----------
    X : Term
        A matrix, which need not be symmetric.
    """
    return Term("max_eigenvalue", [X])


def min_real_part(X: Term) -> Term:
    """Return the least real part of an eigenvalue of `X`.

    Parameters
    ----------
    X : Term
        A matrix.
    """
    return Term("min_real_part", [X])


def sum_over(k: Term, start: Operand, stop: Operand, body: Operand) -> Term:
    """Return the sum of `body` over ``start <= k < stop``, which is zero for an empty range.

    Parameters
    ----------
    k : Term
        The bound variable, of sort INDEX.
    start, stop : Operand
        Indices. `k` is not bound in them.
    body : Operand
        A real number, a vector or a matrix.
    """
    return bind("sum", k, body, start, stop)


def product_over(k: Term, start: Operand, stop: Operand, body: Operand) -> Term:
    """Return the product of `body` over ``start <= k < stop``, which is 1 for an empty range.

    Parameters
    ----------
    k : Term
        The bound variable, of sort INDEX.
    start, stop : Operand
        Indices. `k` is not bound in them.
    body : Operand
        A real number.
    """
    return bind("product", k, body, start, stop)


def maximum_over(k: Term, start: Operand, stop: Operand, body: Operand) -> Term:
    """Return the maximum of `body` over ``start <= k < stop``, which is 0 for an empty range.

    Parameters
    ----------
    k : Term
        The bound variable, of sort INDEX.
    start, stop : Operand
        Indices. `k` is not bound in them.
    body : Operand
        A real number.
    """
    return bind("maximum_over", k, body, start, stop)


def integral(x: Term, start: Operand, stop: Operand, body: Operand) -> Term:
    """Return the Lebesgue integral over ``start <= x <= stop``, which is zero if that is empty.

    Parameters
    ----------
    x : Term
        The bound variable, of sort REAL.
    start, stop : Operand
        Real numbers. `x` is not bound in them.
    body : Operand
        A real number, a vector or a matrix.
    """
    return bind("integral", x, body, start, stop)


def integrable_on(x: Term, start: Operand, stop: Operand, body: Operand) -> Term:
    """Return the formula that `body` is Lebesgue integrable over ``start <= x <= stop``.

    Parameters
    ----------
    x : Term
        The bound variable, of sort REAL.
    start, stop : Operand
        Real numbers. `x` is not bound in them.
    body : Operand
        A real number, a vector or a matrix.
    """
    return bind("integrable_on", x, body, start, stop)


def probability(omega: Term, event: Term) -> Term:
    """Return the outer probability of the outcomes that satisfy `event`, measurable or not.

    Parameters
    ----------
    omega : Term
        The bound variable, of sort OUTCOME.
    event : Term
        A formula.
    """
    return bind("probability", omega, event)


def expectation(omega: Term, body: Operand) -> Term:
    """Return the expectation, which is zero if `body` is not integrable.

    Parameters
    ----------
    omega : Term
        The bound variable, of sort OUTCOME.
    body : Operand
        A real number, a vector or a matrix.
    """
    return bind("expectation", omega, body)


def integrable(omega: Term, body: Operand) -> Term:
    """Return the formula that `body` is measurable and its norm has a finite expectation.

    Parameters
    ----------
    omega : Term
        The bound variable, of sort OUTCOME.
    body : Operand
        A real number, a vector or a matrix.
    """
    return bind("integrable", omega, body)


def measurable(omega: Term, n: Operand, body: Operand) -> Term:
    """Return the formula that a random variable or an event is measurable with respect to F_n.

    Parameters
    ----------
    omega : Term
        The bound variable, of sort OUTCOME.
    n : Operand
        The index of the sigma-algebra F_n.
    body : Operand
        A real number, a vector, a matrix or a formula.
    """
    return bind("measurable", omega, body, n)


def centered(omega: Term, n: Operand, body: Operand) -> Term:
    """Return the formula that `body` is integrable and ``E[body | F_n] = 0`` almost surely.

    Parameters
    ----------
    omega : Term
        The bound variable, of sort OUTCOME.
    n : Operand
        The index of the sigma-algebra F_n.
    body : Operand
        A real number, a vector or a matrix.
    """
    return bind("centered", omega, body, n)


def conditional_bound(omega: Term, n: Operand, body: Operand, bound: Operand) -> Term:
    """Return the formula that `body` is measurable and ``E[|body| | F_n] <= bound`` a.s.

    Parameters
    ----------
    omega : Term
        The bound variable, of sort OUTCOME.
    n : Operand
        The index of the sigma-algebra F_n.
    body, bound : Operand
        Real numbers. `omega` is bound in both.
    """
    return bind("conditional_bound", omega, body, bound, n)


def _to_tuple(variables: Variables) -> tuple[Term, ...]:
    """Return one variable or several as a tuple."""
    return (variables,) if isinstance(variables, Term) else tuple(variables)
