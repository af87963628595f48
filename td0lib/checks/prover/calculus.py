"""Closed forms of derivatives, integrals, sums, products and limits, with their side conditions.

SymPy's ``doit()`` is right for generic values only: it integrates across poles, and it ignores the
parameter values at which a limit changes. Here each closed form comes with conditions, which the
prover must discharge, and under which a standard theorem gives it:

derivative
    The term is built from smooth functions, and the point is in the interior of their domains.
integral
    The fundamental theorem of calculus. The integrand and a candidate antiderivative are defined on
    the closed range, and the derivative of the candidate equals the integrand inside it.
sum, product
    Induction. The limits are integers, with upper >= lower - 1. A candidate closed form is right
    for the empty range, and satisfies the recurrence at every index of the range.
limit
    After a change of variable, x tends to infinity. A term c exp(r x) (a x + b)^p with a > 0 tends
    to 0 if r < 0, or if r = 0 and p < 0. What remains must be a quotient of functions of h = 1/x
    that are smooth at h = 0, to which L'Hôpital's rule applies.

Each bound variable is renamed to a fresh real symbol. So it captures nothing, and the assumptions
declared on it cannot disagree with its range.
"""

import copy
from typing import override

import sympy as sp

from td0lib.checks.prover.relations import UnsupportedTermError, build_relation
from td0lib.checks.prover.terms import Scope, TermEvaluator, has_confirmed_signs

# The conditions of a limit are proved for x at least this large. Any positive number is sound.
_LIMIT_THRESHOLD = sp.Integer(10**6)
# The highest order of a zero in the denominator of a limit.
_MAX_LHOPITAL_STEPS = 4


class CalculusEvaluator(TermEvaluator):
    """A `TermEvaluator` that also replaces calculus operations by their closed forms."""

    @override
    def evaluate(self, term: sp.Expr, scope: Scope) -> sp.Expr:
        """Extend `TermEvaluator.evaluate` to calculus operations."""
        if not isinstance(term, sp.Derivative | sp.Integral | sp.Sum | sp.Product | sp.Limit):
            return super().evaluate(term, scope)
        start = len(self._conditions)
        closed_form = self._evaluate_operation(term, scope)
        # An operation can have a value where its closed form has none, as a geometric sum has at
        # ratio 1. So a hypothesis that contains it implies none of these conditions.
        self._conditions[start:] = [
            copy.replace(condition, is_necessary=False) for condition in self._conditions[start:]
        ]
        return closed_form

    def _evaluate_operation(self, term: sp.Expr, scope: Scope) -> sp.Expr:
        """Return the closed form of one calculus operation."""
        if isinstance(term, sp.Derivative):
            return self._evaluate_derivative(term, scope)
        # The conditions below hold at a point, not on the neighbourhood that a derivative needs.
        if scope.requires_smoothness_of(term):
            raise UnsupportedTermError(f"cannot differentiate {term}")
        scope = copy.replace(scope, smooth_variables=frozenset())
        if isinstance(term, sp.Limit):
            return self._evaluate_limit(term, scope)
        if len(term.limits[-1]) != 3:
            raise UnsupportedTermError(f"{term} needs a lower and an upper limit")
        if isinstance(term, sp.Integral):
            return self._evaluate_integral(term, scope)
        return self._evaluate_sum_or_product(term, scope)

    def differentiate(self, term: sp.Expr, variable: sp.Symbol, scope: Scope) -> sp.Expr:
        """Return the first derivative of `term`, and record the conditions of its existence.

        Parameters
        ----------
        term : Expr
            The term to differentiate.
        variable : Symbol
            The variable of differentiation.
        scope : Scope
            The replacements and bounds in force around `term`.

        Raises
        ------
        UnsupportedTermError
            If `term` is outside the prover's language or may not be differentiable.
        """
        return self.evaluate(sp.Derivative(term, variable), scope)

    def _evaluate_derivative(self, term: sp.Derivative, scope: Scope) -> sp.Expr:
        """Differentiate a term that is smooth in each variable of differentiation."""
        variables = []
        smooth_scope = scope
        for variable, order in term.variable_count:
            renamed = scope.replacements.get(variable, variable)
            if not renamed.is_Symbol or renamed.is_integer or not order.is_Integer:
                raise UnsupportedTermError(f"{term} needs a real variable and a fixed order")
            variables += [renamed] * int(order)
            smooth_scope = smooth_scope.require_smoothness(variable)
        derivative = self.evaluate(term.expr, smooth_scope)
        for variable in variables:
            derivative = sp.diff(derivative, variable)
        return self.evaluate(derivative, Scope(bounds=scope.bounds))

    def _evaluate_integral(self, term: sp.Integral, scope: Scope) -> sp.Expr:
        """Apply the fundamental theorem of calculus to the outermost variable."""
        variable, lower, upper = term.limits[-1]
        if lower is not -sp.oo:
            lower = self.evaluate(lower, scope)
        if upper is not sp.oo:
            upper = self.evaluate(upper, scope)
        t = sp.Dummy("t", real=True)
        closed_scope = scope.restrict(*_build_range(t, lower, upper, "<="))
        integrand = self.evaluate(_get_body(term), closed_scope.substitute(variable, t))

        # The two slow algorithms are off: they mostly return special functions.
        candidate = sp.integrate(integrand, t, conds="none", meijerg=False, heurisch=False)
        antiderivative = _select_generic_branch(candidate, term)
        outer_scope = Scope(bounds=scope.bounds)
        open_scope = outer_scope.restrict(*_build_range(t, lower, upper, "<"))
        self.evaluate(antiderivative, Scope(bounds=closed_scope.bounds))
        derivative = self.differentiate(antiderivative, t, open_scope)
        self.require(derivative - integrand, "==", open_scope)

        upper_value = self._evaluate_at(antiderivative, t, upper, outer_scope)
        lower_value = self._evaluate_at(antiderivative, t, lower, outer_scope)
        return upper_value - lower_value

    def _evaluate_sum_or_product(self, term: sp.Sum | sp.Product, scope: Scope) -> sp.Expr:
        """Verify a closed form in the outermost index by induction."""
        variable, lower, upper = term.limits[-1]
        lower = self.evaluate(lower, scope)
        k = sp.Dummy("k", integer=True)
        bounds = [build_relation(lower, "<=", k)]
        if upper is not sp.oo:
            upper = self.evaluate(upper, scope)
            self.require(upper - lower + 1, ">=", scope)
            bounds.append(build_relation(k, "<=", upper))
        if not lower.is_integer or not (upper is sp.oo or upper.is_integer):
            raise UnsupportedTermError(f"the limits of {term} must be declared integers")
        range_scope = scope.restrict(*bounds)
        operand = self.evaluate(_get_body(term), range_scope.substitute(variable, k))

        m = sp.Dummy("m", integer=True)
        closed_form = _select_generic_branch(term.func(operand, (k, lower, m)).doit(), term)
        outer_scope = Scope(bounds=scope.bounds)
        step_scope = Scope(bounds=range_scope.bounds)
        operation = sp.Add if isinstance(term, sp.Sum) else sp.Mul
        empty_value = self._evaluate_at(closed_form, m, lower - 1, outer_scope)
        self.require(empty_value - operation.identity, "==", outer_scope)
        previous = self._evaluate_at(closed_form, m, k - 1, step_scope)
        current = self._evaluate_at(closed_form, m, k, step_scope)
        self.require(current - operation(previous, operand), "==", step_scope)
        return self._evaluate_at(closed_form, m, upper, outer_scope)

    def _evaluate_at(
        self, term: sp.Expr, variable: sp.Symbol, point: sp.Expr, scope: Scope
    ) -> sp.Expr:
        """Return the value of `term` at a finite point, or its limit at an infinite one."""
        if point.is_infinite:
            return self._evaluate_limit(sp.Limit(term, variable, point), scope)
        return self.evaluate(term, scope.substitute(variable, point))

    def _evaluate_limit(self, term: sp.Limit, scope: Scope) -> sp.Expr:
        """Reduce a limit to one or two limits as x tends to infinity."""
        body, variable, point, direction = term.args
        x = sp.Dummy("x", positive=True)
        if point in (sp.oo, -sp.oo):
            approaches = [sp.sign(point) * x]
        else:
            point = self.evaluate(point, scope)
            offsets = {"+": [1 / x], "-": [-1 / x], "+-": [1 / x, -1 / x]}
            approaches = [point + offset for offset in offsets[str(direction)]]
        tail_scope = scope.restrict(build_relation(x, ">=", _LIMIT_THRESHOLD))
        outer_scope = Scope(bounds=scope.bounds)
        values = []
        for approach in approaches:
            function = self.evaluate(body, tail_scope.substitute(variable, approach))
            remainder = self._drop_decaying_terms(function, x, outer_scope)
            values.append(self._apply_lhopital(remainder, x, outer_scope))
        self.require(values[0] - values[-1], "==", outer_scope)
        return values[0]

    def _drop_decaying_terms(self, function: sp.Expr, x: sp.Symbol, scope: Scope) -> sp.Expr:
        """Return `function` without the terms that tend to 0 under the conditions recorded here."""
        terms = sp.Add.make_args(sp.expand_mul(function, deep=False))
        return sp.Add(*[term for term in terms if not self._require_decay(term, x, scope)])

    def _require_decay(self, term: sp.Expr, x: sp.Symbol, scope: Scope) -> bool:
        """If `term` is c exp(r x) (a x + b)^p ... and not rational, require decay; return True."""
        exponential_rates = []
        power_slopes = []
        power_exponents = []
        for factor in sp.Mul.make_args(term):
            if not factor.has(x):
                continue
            base, exponent = factor.as_base_exp()
            slope = _get_slope(base if base.has(x) else exponent, x)
            if slope is None or (base.has(x) and exponent.has(x)):
                return False
            if base.has(x):
                power_slopes.append(slope)
                power_exponents.append(exponent)
            else:
                exponential_rates.append(slope * self.evaluate(sp.log(base, evaluate=False), scope))
        if not exponential_rates and all(exponent.is_Integer for exponent in power_exponents):
            return False
        for slope, exponent in zip(power_slopes, power_exponents, strict=True):
            # Against an exponential, a polynomial factor needs no condition.
            if not (exponential_rates and exponent.is_Integer and exponent.is_positive):
                self.require(slope, ">", scope)
        self.require(sp.Add(*(exponential_rates or power_exponents)), "<", scope)
        return True

    def _apply_lhopital(self, function: sp.Expr, x: sp.Symbol, scope: Scope) -> sp.Expr:
        """Return the limit as x tends to infinity of a quotient that is smooth in h = 1/x."""
        h = sp.Dummy("h", positive=True)
        near_scope = scope.restrict(build_relation(h, "<=", 1 / _LIMIT_THRESHOLD))
        quotient = self.evaluate(function, near_scope.substitute(x, 1 / h))
        parts = sp.together(quotient, deep=True).as_numer_denom()
        numerator, denominator = (self.evaluate(part, near_scope) for part in parts)
        self.require(quotient * denominator - numerator, "==", near_scope)

        origin_scope = scope.substitute(h, sp.S.Zero).require_smoothness(h)
        for _ in range(_MAX_LHOPITAL_STEPS + 1):
            numerator_value = self.evaluate(numerator, origin_scope)
            denominator_value = self.evaluate(denominator, origin_scope)
            if denominator_value != 0:
                self.require(denominator_value, "!=", scope)
                return numerator_value / denominator_value
            self.require(numerator_value, "==", scope)
            numerator = sp.diff(numerator, h)
            denominator = sp.diff(denominator, h)
        raise UnsupportedTermError(f"no rule for the limit of {function}")


def _get_body(term: sp.Integral | sp.Sum | sp.Product) -> sp.Expr:
    """Return what the outermost variable of `term` ranges over."""
    if len(term.limits) == 1:
        return term.function
    return term.func(term.function, *term.limits[:-1])


def _build_range(t: sp.Symbol, lower: sp.Expr, upper: sp.Expr, relation: str) -> list[sp.Rel]:
    """Return the relations that put `t` between two limits, which may be in either order."""
    length = upper - lower
    is_infinite = lower.is_infinite or upper.is_infinite
    if not is_infinite and not (length.is_nonnegative and has_confirmed_signs(length)):
        limits = (lower, upper)
        lower = sp.Min(*limits, evaluate=False)
        upper = sp.Max(*limits, evaluate=False)
    bounds = [build_relation(lower, relation, t), build_relation(t, relation, upper)]
    return [bound for bound in bounds if not bound.has(sp.oo, -sp.oo)]


def _select_generic_branch(candidate: sp.Expr, term: sp.Expr) -> sp.Expr:
    """Return a candidate closed form of `term` without special cases, still unverified."""

    def select_branch(piecewise: sp.Piecewise) -> sp.Expr:
        branches = [value for value, guard in piecewise.args if not isinstance(guard, sp.Eq)]
        return branches[0] if branches else piecewise.args[0].expr

    closed_form = candidate.replace(lambda node: isinstance(node, sp.Piecewise), select_branch)
    if closed_form.has(sp.Integral, sp.Sum, sp.Product):
        raise UnsupportedTermError(f"no closed form for {term}")
    return closed_form


def _get_slope(term: sp.Expr, x: sp.Symbol) -> sp.Expr | None:
    """Return a if `term` is a x + b, and None otherwise."""
    if not term.is_polynomial(x):
        return None
    slope = sp.diff(term, x)
    return None if slope.has(x) else slope
