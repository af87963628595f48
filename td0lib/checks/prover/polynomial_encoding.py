"""Encode relations with exp, log and powers as polynomial constraints, which z3 can decide.

Each term that is not a rational function becomes an auxiliary variable, and z3 is told only facts
that the term's true value satisfies. Take any point that satisfies the hypotheses, and give each
auxiliary variable the value of its term: every constraint then holds. So if the constraints imply
the encoded goal, the hypotheses imply the goal. The converse fails, because z3 knows only these
facts:

================  ============================================  ==================================
Term              Facts about its variable v                    Why they hold
================  ============================================  ==================================
a symbol          its declared sign; v >= 1 for a positive      By declaration. Treating integers
                  integer                                       as reals only adds points.
x^(1/q)           v >= 0 and v^q = x                            The definition, for x >= 0.
max(x, y, ...)    v >= each argument, and v equals one of them  The definition. min is symmetric,
                                                                and abs(x) = max(x, -x).
ceiling(x)        0 <= v - x < 1                                The definition. floor is symmetric.
exp(u)            v > 0, and (u, v) is on the graph of exp      The definition.
log(x)            (v, x) is on the graph of exp                 The definition, for x > 0.
pi, or exp or     two rational bounds                           Interval arithmetic.
log of a number
f(x)              the declared sign of f, and v equals the      f is a function.
                  variable of f(y) if x = y
================  ============================================  ==================================

Terms are first rewritten, so that equal terms tend to get equal variables:

- x^y = exp(y log x), for x > 0.
- exp(u + p w / q) = exp(u) (exp(w)^(1/q))^p, for integers p and q.
- log(x y^p) = log abs(x) + p log abs(y), if the signs of x and y are known.
- exp(log x) = x, log(exp u) = u and log(x^(1/q)) = log(x) / q.

**Precondition.** Every term given to an encoder must be defined wherever its hypotheses hold. The
facts about sqrt(x), for example, imply x >= 0. `terms` lists the conditions that ensure this.
"""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, permutations

import sympy as sp
import z3
from sympy.core.function import AppliedUndef

from td0lib.checks.prover.interval import Point, compute_bounds
from td0lib.checks.prover.polynomial_system import PolynomialSystem, factor_cached
from td0lib.checks.prover.relations import (
    UnsupportedTermError,
    get_assumptions,
)
from td0lib.checks.prover.z3_backend import Solver

# exp(p u / q) is a power of a root of exp(u) only up to this p and q: z3 slows with the degree.
_MAX_SPLIT_DEGREE = 16
# Higher powers and roots are refused, since factoring them would not finish.
_MAX_DEGREE = 100
# Bounds on constants are multiples of 1 / this. Long numerals slow z3.
_BOUND_DENOMINATOR = 10**6
# A larger constant gets no bounds, which would have too many digits. Omitting a fact is sound.
_MAX_BOUNDED_CONSTANT = 10**1000
# The argument of a logarithm is split into prime factors up to this one.
_MAX_TRIAL_DIVISOR = 1000


class _AuxiliaryVariable(sp.Symbol):
    """Stands for a term. Its type keeps it distinct from a user's symbol of the same name."""


@dataclass(frozen=True)
class _Application:
    """A function and its normalized arguments: what an auxiliary variable stands for."""

    function: Hashable
    arguments: tuple[sp.Expr, ...]


class PolynomialEncoder:
    """The polynomial constraints that follow from some hypotheses.

    Every method that takes a term may introduce auxiliary variables and add their facts.

    Parameters
    ----------
    hypotheses : iterable of sympy.Rel
        Relations that are defined and true at the points of interest.
    solver : Solver
        Decides the constraints.

    Attributes
    ----------
    system : PolynomialSystem
        The hypotheses and the facts so far.
    """

    def __init__(self, hypotheses: Iterable[sp.Rel], solver: Solver) -> None:
        self.system = PolynomialSystem(solver)
        self._auxiliaries: dict[_Application, sp.Symbol] = {}
        self._function_values: dict[sp.Expr, sp.Symbol] = {}
        self._exp_graph: dict[sp.Expr, sp.Expr] = {sp.S.Zero: sp.S.One}  # Maps u to exp(u).
        # Simple hypotheses first: their signs decide how the logarithms in the others split.
        for hypothesis in sorted(hypotheses, key=_count_nonlinear_terms):
            self.system.add_facts(self._encode_relation(hypothesis))

    @property
    def has_exponentials(self) -> bool:
        """Whether any term so far has involved exp, log or a power with a real exponent."""
        return len(self._exp_graph) > 1

    def find_model(self, violating: sp.Rel | None = None) -> Point:
        """Return rational values that satisfy the facts and violate a relation, if z3 finds any.

        The values are only a candidate: the auxiliary variables need not equal their terms.

        Parameters
        ----------
        violating : Rel, optional
            The relation that must be false at the point. By default only the facts are imposed.

        Returns
        -------
        Point
            Empty if z3 finds no model.
        """
        negation = [] if violating is None else [z3.Not(self._encode_relation(violating))]
        point = self.system.find_model(negation)
        for application, symbol in self._function_values.items():
            if symbol in point:
                point[application] = point[symbol]
        return point

    def _encode_relation(self, relation: sp.Rel) -> z3.BoolRef:
        """Return a constraint that is equivalent to `relation`."""
        difference = self.normalize_term(relation.lhs) - self.normalize_term(relation.rhs)
        return self.system.encode_sign(difference, relation.rel_op)

    def encode_monotonicity(self) -> list[z3.BoolRef]:
        """Return u < v iff exp(u) < exp(v), for each pair of known points on the graph of exp."""
        return [
            self.system.encode_sign(u - v, relation)
            == self.system.encode_sign(exp_u - exp_v, relation)
            for (u, exp_u), (v, exp_v) in combinations(self._exp_graph.items(), 2)
            for relation in ("<", ">")
        ]

    def encode_tangents(self, *, only_with_origin: bool) -> list[z3.BoolRef]:
        """Return exp(u) >= exp(v) (1 + u - v) for pairs of known points on the graph of exp.

        A convex function lies above its tangents. With `only_with_origin`, u or v is 0, and the
        facts are the instances of 1 + x <= exp(x).

        Parameters
        ----------
        only_with_origin : bool
            Whether to keep only pairs that include (0, 1), whose number is linear in the points.
        """
        return [
            self.system.encode_sign(exp_u - exp_v * (1 + u - v), ">=")
            for (u, exp_u), (v, exp_v) in permutations(self._exp_graph.items(), 2)
            if not only_with_origin or u == 0 or v == 0
        ]

    def normalize_term(self, term: sp.Expr) -> sp.Expr:
        """Return `term` as a rational function of its symbols and of auxiliary variables.

        Parameters
        ----------
        term : Expr
            An evaluated term. Facts about each new auxiliary variable are added to `system`.

        Raises
        ------
        UnsupportedTermError
            If a subterm has no encoding.
        """
        if term.is_Rational or term.is_Symbol:
            return term
        if term is sp.E:
            return self._normalize_exp(sp.S.One)
        if term is sp.pi:
            return self._introduce_constant(_Application(sp.pi, ()), sp.pi)
        arguments = [self.normalize_term(argument) for argument in term.args]
        if term.is_Add or term.is_Mul:
            return term.func(*arguments)
        if term.is_Pow:
            return self._normalize_power(*arguments)
        return self._normalize_function(term, arguments)

    def normalize_log(self, value: sp.Expr) -> sp.Expr:
        """Return the log of a positive normalized term, split over factors of known sign.

        Parameters
        ----------
        value : Expr
            A result of `normalize_term`. It is recorded as a point on the graph of exp.

        Raises
        ------
        UnsupportedTermError
            If `value` is identically 0.
        """
        factored = factor_cached(value)
        if factored == 0:
            raise UnsupportedTermError("log(0) is undefined")
        coefficient, product = factored.as_coeff_Mul()
        powers = dict(sp.factorrat(abs(coefficient), limit=_MAX_TRIAL_DIVISOR))
        if product != 1:
            powers |= product.as_powers_dict()
        magnitudes = [self._find_magnitude(sp.sympify(base)) for base in powers]
        if None in magnitudes:
            logarithm = self._normalize_factor_log(factored)
        else:
            terms = [
                exponent * self._normalize_factor_log(magnitude)
                for magnitude, exponent in zip(magnitudes, powers.values(), strict=True)
            ]
            logarithm = sp.Add(*terms)
        self._exp_graph.setdefault(factor_cached(logarithm), value)
        return logarithm

    def _normalize_function(self, term: sp.Expr, arguments: Sequence[sp.Expr]) -> sp.Expr:
        """Normalize the application of a function to normalized arguments."""
        if isinstance(term, sp.exp):
            return self._normalize_exp(arguments[0])
        if isinstance(term, sp.log) and len(arguments) == 1:
            return self.normalize_log(arguments[0])
        if isinstance(term, sp.Abs):
            return self._introduce_extremum(sp.Max, [arguments[0], -arguments[0]])
        if isinstance(term, sp.Max | sp.Min):
            return self._introduce_extremum(term.func, arguments)
        if isinstance(term, sp.floor | sp.ceiling):
            return self._introduce_rounding(term.func, arguments[0])
        if isinstance(term, AppliedUndef):
            return self._introduce_function_value(term, arguments)
        raise UnsupportedTermError(f"no rule for {term}")

    def _normalize_power(self, base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
        """Normalize a power as a polynomial, by exp and log, or as a root if base may be 0."""
        if not exponent.is_Integer and (not exponent.is_Rational or self.system.is_positive(base)):
            return self._normalize_exp(exponent * self.normalize_log(base))
        if max(abs(exponent.p), exponent.q) > _MAX_DEGREE:
            raise UnsupportedTermError(f"the exponent {exponent} exceeds degree {_MAX_DEGREE}")
        if base == 0 and exponent < 0:
            raise UnsupportedTermError("a denominator is 0")
        if exponent.is_Integer:
            return base**exponent
        return self._introduce_root(base, exponent.q) ** exponent.p

    def _normalize_exp(self, exponent: sp.Expr) -> sp.Expr:
        """Return exp(exponent) as a product with one factor for each term of the exponent."""
        product = sp.S.One
        for monomial, coefficient in sp.expand(exponent).as_coefficients_dict().items():
            if coefficient != 0:
                product *= self._normalize_monomial_exp(coefficient, monomial)
        self._exp_graph.setdefault(factor_cached(exponent), product)
        return product

    def _normalize_monomial_exp(self, coefficient: sp.Rational, monomial: sp.Expr) -> sp.Expr:
        """Return exp(coefficient * monomial) as a rational power of one exponential."""
        if max(abs(coefficient.p), coefficient.q) > _MAX_SPLIT_DEGREE:
            monomial *= coefficient
            coefficient = sp.S.One
        # exp(u) and exp(-u) share one variable.
        if factor_cached(monomial).as_coeff_Mul()[0] < 0:
            monomial = -monomial
            coefficient = -coefficient
        monomial = factor_cached(monomial)
        if monomial not in self._exp_graph:
            self._exp_graph[monomial] = self._introduce_transcendental(sp.exp, monomial)
        base = self._exp_graph[monomial]
        quotient, remainder = divmod(coefficient.p, coefficient.q)
        if remainder == 0:
            return base**quotient
        root = self._introduce_root(base, coefficient.q, positive=True)
        return base**quotient * root**remainder

    def _normalize_factor_log(self, factor: sp.Expr) -> sp.Expr:
        """Return the log of one positive factor, undoing the exp or root that it stands for."""
        for application, variable in self._auxiliaries.items():
            if variable == factor and application.function is sp.exp:
                return application.arguments[0]
            if variable == factor and application.function is sp.root:
                radicand, degree = application.arguments
                return self.normalize_log(radicand) / degree
        logarithm = self._introduce_transcendental(sp.log, factor)
        self._exp_graph[logarithm] = factor
        return logarithm

    def _find_magnitude(self, value: sp.Expr) -> sp.Expr | None:
        """Return `value` or its negative, whichever the facts show to be positive."""
        for candidate in (value, -value):
            if self.system.is_positive(candidate):
                return candidate
        return None

    def _introduce_variable(self, application: _Application, **assumptions: bool) -> sp.Symbol:
        """Return the auxiliary variable of an application, creating it on first use."""
        if application not in self._auxiliaries:
            name = f"#{len(self._auxiliaries):03}"
            self._auxiliaries[application] = _AuxiliaryVariable(
                name, **assumptions | {"real": True}
            )
        return self._auxiliaries[application]

    def _introduce_transcendental(self, function: sp.FunctionClass, argument: sp.Expr) -> sp.Symbol:
        """Return the variable of exp(argument) or log(argument)."""
        application = _Application(function, (argument,))
        assumptions = {"positive": True} if function is sp.exp else {}
        if not argument.is_Rational:
            return self._introduce_variable(application, **assumptions)
        constant = function(argument, evaluate=False)
        return self._introduce_constant(application, constant, **assumptions)

    def _introduce_constant(
        self, application: _Application, constant: sp.Expr, **assumptions: bool
    ) -> sp.Symbol:
        """Return the variable of a constant, with rational bounds on it."""
        if application in self._auxiliaries:
            return self._auxiliaries[application]
        variable = self._introduce_variable(application, **assumptions)
        try:
            low, high = compute_bounds(constant)
        except ArithmeticError:  # Far beyond _MAX_BOUNDED_CONSTANT or its reciprocal.
            return variable
        if high > _MAX_BOUNDED_CONSTANT:
            return variable
        scaled = self.system.encode_polynomial(variable * _BOUND_DENOMINATOR)
        self.system.add_facts(scaled >= math.floor(low * _BOUND_DENOMINATOR))
        self.system.add_facts(scaled <= math.ceil(high * _BOUND_DENOMINATOR))
        return variable

    def _introduce_root(self, radicand: sp.Expr, degree: int, **assumptions: bool) -> sp.Symbol:
        """Return the variable of the non-negative root of a non-negative radicand."""
        application = _Application(sp.root, (factor_cached(radicand), sp.Integer(degree)))
        root = self._introduce_variable(application, **assumptions)
        self.system.add_facts(self.system.encode_polynomial(root) >= 0)
        self.system.add_facts(self.system.encode_polynomial(root**degree - radicand) == 0)
        return root

    def _introduce_extremum(
        self, function: sp.FunctionClass, arguments: Sequence[sp.Expr]
    ) -> sp.Symbol:
        """Return the variable of a maximum or a minimum."""
        application = _Application(function, tuple(sp.ordered(set(arguments))))
        extremum = self._introduce_variable(application)
        sign = 1 if function is sp.Max else -1
        gaps = [
            self.system.encode_polynomial(sign * (extremum - argument)) for argument in arguments
        ]
        self.system.add_facts(*[gap >= 0 for gap in gaps])
        self.system.add_facts(z3.Or([gap == 0 for gap in gaps]))
        return extremum

    def _introduce_rounding(self, function: sp.FunctionClass, argument: sp.Expr) -> sp.Symbol:
        """Return the variable of a floor or a ceiling."""
        rounded = self._introduce_variable(_Application(function, (argument,)))
        sign = 1 if function is sp.ceiling else -1
        gap = self.system.encode_polynomial(sign * (rounded - argument))
        self.system.add_facts(gap >= 0, gap < 1)
        return rounded

    def _introduce_function_value(self, term: sp.Expr, arguments: Sequence[sp.Expr]) -> sp.Symbol:
        """Return the variable of an undefined function's value, by Ackermann's reduction."""
        application = _Application(term.func, tuple(arguments))
        is_new = application not in self._auxiliaries
        value = self._introduce_variable(application, **get_assumptions(term))
        self._function_values[term] = value
        for other, other_value in self._auxiliaries.items():
            is_same_function = other.function == term.func and len(other.arguments) == len(
                arguments
            )
            if is_new and is_same_function and other != application:
                pairs = zip(arguments, other.arguments, strict=True)
                differences = [self.system.encode_sign(left - right, "!=") for left, right in pairs]
                self.system.add_facts(
                    z3.Or(*differences, self.system.encode_sign(value - other_value, "=="))
                )
        return value


def _count_nonlinear_terms(relation: sp.Rel) -> int:
    """Return the number of distinct powers and function applications in a relation."""
    return len(relation.atoms(sp.Function, sp.Pow))
