"""Evaluate a term, and list the conditions under which it is defined.

SymPy evaluates a term whenever it is built: x/x becomes 1, and exp(log(x)) becomes x. That is valid
only where the original is defined. So every substitution in the prover goes through
`TermEvaluator`, which records the condition of each node *before* it rebuilds that node. Conditions
are listed innermost first, so the terms of each are defined wherever the earlier ones hold.

=================================  ===========  ===================================================
Term                               Condition    Necessary for the term to be defined?
=================================  ===========  ===================================================
log(x)                             x > 0        Yes
x^n, integer n < 0                 x != 0       Yes
x^r, other rational r > 0          x >= 0       Yes
x^r, other rational r < 0          x > 0        Yes
x^y, any other y                   x > 0        No: (-1)^y is defined at y = 2, and 0^y at y > 0
=================================  ===========  ===================================================

A hypothesis implies its necessary conditions. Every other condition must be proved.
"""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import sympy as sp
from sympy.core.function import AppliedUndef

from td0lib.checks.prover.interval import CONSTANT_DIGITS, compute_bounds
from td0lib.checks.prover.relations import UnsupportedTermError, build_relation

# Where its arguments are defined, each of these is defined but may not be differentiable.
_NONSMOOTH_FUNCTIONS = (sp.Abs, sp.Max, sp.Min, sp.floor, sp.ceiling, AppliedUndef)
_SMOOTH_FUNCTIONS = (sp.Add, sp.Mul, sp.Pow, sp.exp, sp.log)
# The SymPy query that shows `value relation 0` without a proof.
_SIGN_QUERIES = frozendict(
    {
        "<": "is_negative",
        "==": "is_zero",
        "!=": "is_nonzero",
        ">=": "is_nonnegative",
        ">": "is_positive",
    }
)


@dataclass(frozen=True, kw_only=True)
class Condition:
    """A relation that must hold for a term to be defined, or to equal its closed form.

    Attributes
    ----------
    relation : sympy.Rel
        The relation.
    bounds : tuple of sympy.Rel or None
        The ranges of the bound variables, over all of which `relation` must hold. None outside any
        integral, sum, product or limit.
    is_necessary : bool
        Whether the term is undefined wherever the condition fails.
    """

    relation: sp.Rel
    bounds: tuple[sp.Rel, ...] | None = None
    is_necessary: bool = False


@dataclass(frozen=True)
class GuardedRelation:
    """An evaluated relation. It is equivalent to the original wherever its conditions hold."""

    conditions: tuple[Condition, ...]
    relation: sp.Rel

    def list_pointwise_relations(self) -> list[sp.Rel]:
        """Return the conditions that have no bound variable, followed by the relation."""
        conditions = [item.relation for item in self.conditions if item.bounds is None]
        return [*conditions, self.relation]


@dataclass(frozen=True, kw_only=True)
class Scope:
    """The context in which a subterm is evaluated.

    Attributes
    ----------
    replacements : mapping
        Evaluated terms to substitute for symbols, simultaneously.
    bounds : tuple of sympy.Rel or None
        See `Condition`.
    smooth_variables : frozenset of sympy.Symbol
        The term must be infinitely differentiable in these, as named before substitution.
    """

    replacements: Mapping[sp.Symbol, sp.Expr] = frozendict()
    bounds: tuple[sp.Rel, ...] | None = None
    smooth_variables: frozenset[sp.Symbol] = frozenset()

    def substitute(self, variable: sp.Symbol, value: sp.Expr) -> Scope:
        """Return this scope with `value` as the replacement of `variable`.

        Parameters
        ----------
        variable : Symbol
            The symbol to replace. An earlier replacement of it is shadowed.
        value : Expr
            Its replacement, which is not evaluated again.
        """
        return copy.replace(self, replacements={**self.replacements, variable: value})

    def restrict(self, *bounds: sp.Rel) -> Scope:
        """Return this scope inside a binder whose variable satisfies `bounds`.

        Parameters
        ----------
        *bounds : Rel
            The range of the bound variable, in addition to those of the enclosing binders.
        """
        return copy.replace(self, bounds=(*(self.bounds or ()), *bounds))

    def require_smoothness(self, variable: sp.Symbol) -> Scope:
        """Return this scope with `variable` among the smooth variables.

        Parameters
        ----------
        variable : Symbol
            A symbol on which no non-smooth function may depend.
        """
        return copy.replace(self, smooth_variables=self.smooth_variables | {variable})

    def requires_smoothness_of(self, term: sp.Expr) -> bool:
        """Return whether `term` depends on one of the smooth variables.

        Parameters
        ----------
        term : Expr
            Only its free symbols are examined.
        """
        return bool(self.smooth_variables and self.smooth_variables & term.free_symbols)


class TermEvaluator:
    """Evaluates terms that have no bound variables, and accumulates their conditions."""

    def __init__(self) -> None:
        self._conditions: list[Condition] = []

    @property
    def conditions(self) -> tuple[Condition, ...]:
        """The distinct conditions of all terms so far, in the order in which to prove them."""
        return tuple(dict.fromkeys(self._conditions))

    def evaluate_relation(self, relation: sp.Rel, scope: Scope) -> GuardedRelation:
        """Evaluate both sides of a relation, and guard it by all conditions so far.

        Parameters
        ----------
        relation : Rel
            An unevaluated relation.
        scope : Scope
            The replacements and bounds in force around `relation`.

        Raises
        ------
        UnsupportedTermError
            If `evaluate` rejects a side.
        """
        lhs = self.evaluate(relation.lhs, scope)
        rhs = self.evaluate(relation.rhs, scope)
        return GuardedRelation(self.conditions, build_relation(lhs, relation.rel_op, rhs))

    def evaluate(self, term: sp.Expr, scope: Scope) -> sp.Expr:
        """Return `term` with the scope's replacements made, and record its conditions.

        Parameters
        ----------
        term : Expr
            The term to evaluate.
        scope : Scope
            The replacements and bounds in force around `term`.

        Raises
        ------
        UnsupportedTermError
            If a subterm is outside the prover's language, is never real, or may not be smooth
            where the scope requires that.
        """
        if term.is_Symbol:
            return scope.replacements.get(term, term)
        if term.is_Rational or term in (sp.E, sp.pi):
            return term
        if not isinstance(term, _SMOOTH_FUNCTIONS + _NONSMOOTH_FUNCTIONS):
            raise UnsupportedTermError(f"no rule for {term}")
        if isinstance(term, _NONSMOOTH_FUNCTIONS) and scope.requires_smoothness_of(term):
            raise UnsupportedTermError(f"{term} may not be differentiable")
        arguments = [self.evaluate(argument, scope) for argument in term.args]
        if isinstance(term, sp.log | sp.Pow):
            return self._evaluate_partial_function(term, arguments, scope)
        return _rebuild_node(term, arguments)

    def require(
        self, value: sp.Expr, relation: str, scope: Scope, *, is_necessary: bool = False
    ) -> None:
        """Record the condition ``value relation 0``, unless SymPy's sign query already shows it.

        Parameters
        ----------
        value : Expr
            An evaluated term.
        relation : str
            The operator that compares `value` with 0.
        scope : Scope
            The condition must hold throughout its bounds.
        is_necessary : bool, optional
            Stored as `Condition.is_necessary`.
        """
        if getattr(value, _SIGN_QUERIES[relation]) and has_confirmed_signs(value):
            return
        condition = Condition(
            relation=build_relation(value, relation, 0),
            bounds=scope.bounds,
            is_necessary=is_necessary,
        )
        self._conditions.append(condition)

    def _evaluate_partial_function(
        self, term: sp.Expr, arguments: Sequence[sp.Expr], scope: Scope
    ) -> sp.Expr:
        """Record the condition of a logarithm or a power, and then rebuild it."""
        if isinstance(term, sp.log):
            if len(arguments) != 1:
                raise UnsupportedTermError(f"no rule for {term}; write log(x) / log(base)")
            self.require(arguments[0], ">", scope, is_necessary=True)
        else:
            base, exponent = arguments
            if not exponent.is_Integer:
                # A root is defined at 0, but it is not smooth there.
                is_root = exponent.is_Rational and exponent.is_positive
                allows_zero = is_root and not scope.requires_smoothness_of(term)
                relation = ">=" if allows_zero else ">"
                self.require(base, relation, scope, is_necessary=exponent.is_Rational)
            elif exponent.is_negative:
                self.require(base, "!=", scope, is_necessary=True)
        value = _rebuild_node(term, arguments)
        if value is sp.nan or value.is_extended_real is False:
            raise UnsupportedTermError(f"{term.func(*arguments, evaluate=False)} is not real")
        return value


def has_confirmed_signs(term: sp.Expr) -> bool:
    """Return whether interval arithmetic confirms each sign that SymPy gives a constant subterm.

    SymPy finds the sign of a constant sum in floating point. It rounds ``log(1 + exp(-100))`` to 0,
    and so reports that ``log(1 + exp(-100)) - exp(-200)`` is negative. The signs of products,
    powers and exponentials follow from those of their arguments.

    Parameters
    ----------
    term : Expr
        An evaluated term, which may have symbols.
    """
    constants = [subterm for subterm in term.atoms(sp.Add, sp.log) if subterm.is_number]
    return all(map(_is_sign_confirmed, constants))


def _is_sign_confirmed(constant: sp.Expr) -> bool:
    """Return whether SymPy leaves the sign of a constant open, or an enclosure agrees with it."""
    if constant.is_positive is None and constant.is_negative is None:
        return True
    for digits in CONSTANT_DIGITS:
        try:
            low, high = compute_bounds(constant, digits)
        except ArithmeticError:
            continue
        if low > 0:
            return constant.is_positive is not False
        if high < 0:
            return constant.is_negative is not False
    return False


def _rebuild_node(term: sp.Expr, arguments: Sequence[sp.Expr]) -> sp.Expr:
    """Return `term` with new arguments, without letting SymPy round or compare numerically."""
    if isinstance(term, sp.floor | sp.ceiling) and arguments[0].is_number:
        return _round_constant(term.func(arguments[0], evaluate=False))
    if tuple(arguments) == term.args:
        return term
    if isinstance(term, sp.floor | sp.ceiling | sp.Abs | sp.Max | sp.Min):
        return term.func(*arguments, evaluate=False)
    if isinstance(term, sp.Pow | sp.exp | sp.log) and not all(map(has_confirmed_signs, arguments)):
        return term.func(*arguments, evaluate=False)
    return term.func(*arguments)


def _round_constant(term: sp.floor | sp.ceiling) -> sp.Integer:
    """Return the floor or ceiling of a constant, by interval arithmetic."""
    for digits in CONSTANT_DIGITS:
        try:
            low, high = compute_bounds(term, digits)
        except ArithmeticError:
            continue
        if low == high:
            return sp.Integer(int(low))
    raise UnsupportedTermError(f"{CONSTANT_DIGITS[-1]} digits do not determine a {term.func}")
