"""A growing set of polynomial facts over the reals, and what z3 can derive from them.

A *normalized term* is a rational function of real symbols, with rational coefficients.
"""

import operator
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache, reduce

import sympy as sp
import z3

from td0lib.checks.prover.relations import (
    RELATION_OPERATORS,
    UnsupportedTermError,
    build_sign_constraints,
)
from td0lib.checks.prover.z3_backend import Solver

# Most of a proof's time goes to factoring the same few polynomials. This holds a notebook's worth.
_CACHE_SIZE = 4096
factor_cached = lru_cache(maxsize=_CACHE_SIZE)(sp.factor)


class PolynomialSystem:
    """Polynomial facts, which include the declared sign of every symbol that has been encoded.

    Parameters
    ----------
    solver : Solver
        Decides the constraints.
    """

    def __init__(self, solver: Solver) -> None:
        self._solver = solver
        # A shared context would make z3's resource count depend on earlier proofs.
        self._context = z3.Context()
        self._facts: list[z3.BoolRef] = []
        self._z3_variables: dict[sp.Symbol, z3.ArithRef] = {}

    def add_facts(self, *facts: z3.BoolRef) -> None:
        """Assume constraints that were built by this system.

        Parameters
        ----------
        *facts : z3.BoolRef
            Constraints in this system's z3 context. They hold in every later query.
        """
        self._facts.extend(facts)

    def is_implied(
        self, goal: z3.BoolRef, extra_facts: Sequence[z3.BoolRef] = (), *, complete: bool = True
    ) -> bool:
        """Return True if the facts imply `goal`, and False if z3 does not show that.

        Parameters
        ----------
        goal : z3.BoolRef
            The constraint to prove.
        extra_facts : sequence of z3.BoolRef, optional
            Constraints that are assumed for this query only.
        complete : bool, optional
            Passed to `Solver.is_unsatisfiable`.
        """
        constraints = [*self._facts, z3.Not(goal), *extra_facts]
        return self._solver.is_unsatisfiable(constraints, self._context, complete=complete)

    def is_positive(self, value: sp.Expr) -> bool:
        """Return True if the facts imply that a normalized term is positive.

        Parameters
        ----------
        value : Expr
            A rational function. SymPy's sign query is tried before z3.
        """
        return value.is_positive or self.is_implied(self.encode_polynomial(value) > 0)

    def find_model(self, extra_facts: Sequence[z3.BoolRef]) -> dict[sp.Expr, Fraction]:
        """Return the rational coordinates of a point that satisfies all facts, if z3 finds one.

        Parameters
        ----------
        extra_facts : sequence of z3.BoolRef
            Constraints that are assumed for this query only.

        Returns
        -------
        dict of Expr to Fraction
            Irrational coordinates are omitted. Empty if z3 finds no model.
        """
        model = self._solver.find_model([*self._facts, *extra_facts], self._context)
        if model is None:
            return {}
        point = {}
        for symbol, variable in self._z3_variables.items():
            value = model.eval(variable, model_completion=True)
            if z3.is_rational_value(value):
                point[symbol] = Fraction(value.as_fraction())
        return point

    def encode_sign(self, value: sp.Expr, relation: str) -> z3.BoolRef:
        """Return a polynomial constraint equivalent to ``value relation 0``.

        A quotient has the sign of its numerator times its denominator, which is not 0 where the
        normalized term `value` is defined. Positive factors do not change that sign.

        Parameters
        ----------
        value : Expr
            A rational function.
        relation : str
            A key of `RELATION_OPERATORS`, such as ``">="``.
        """
        polynomial = _reduce_to_sign_polynomial(value)
        return RELATION_OPERATORS[relation](self.encode_polynomial(polynomial), 0)

    def encode_polynomial(self, value: sp.Expr) -> z3.ArithRef:
        """Translate a normalized term to z3. Numerals are real, so that 1/2 is not rounded.

        Parameters
        ----------
        value : Expr
            Sums, products and integer powers of symbols and rational numbers.

        Raises
        ------
        UnsupportedTermError
            If `value` contains any other operation.
        """
        if value.is_Rational:
            return z3.RealVal(f"{value.p}/{value.q}", self._context)
        if value.is_Symbol:
            return self._encode_symbol(value)
        if value.is_Pow and value.exp.is_Integer:
            factors = [self.encode_polynomial(value.base)] * abs(int(value.exp))
            power = reduce(operator.mul, factors)
            return power if value.exp > 0 else 1 / power
        if value.is_Add or value.is_Mul:
            operands = map(self.encode_polynomial, value.args)
            return reduce(operator.add if value.is_Add else operator.mul, operands)
        raise UnsupportedTermError(f"{value} is not a rational function")

    def _encode_symbol(self, symbol: sp.Symbol) -> z3.ArithRef:
        """Return the z3 variable of a symbol, and add its declared sign on first use."""
        if symbol not in self._z3_variables:
            variable = z3.Real(f"x{len(self._z3_variables)}", self._context)
            self._z3_variables[symbol] = variable
            for constraint in build_sign_constraints(symbol, symbol):
                compare = RELATION_OPERATORS[constraint.rel_op]
                self._facts.append(compare(variable, int(constraint.rhs)))
        return self._z3_variables[symbol]


def is_zero_function(value: sp.Expr) -> bool:
    """Return whether a normalized term is the zero rational function.

    Parameters
    ----------
    value : Expr
        A rational function, which is factored. No hypothesis is used.
    """
    return bool(factor_cached(value) == 0)


@lru_cache(maxsize=_CACHE_SIZE)
def _reduce_to_sign_polynomial(value: sp.Expr) -> sp.Expr:
    """Return the product of a rational function's factors that SymPy cannot show positive."""
    factors = [
        factor
        for part in sp.together(value).as_numer_denom()
        for factor in sp.Mul.make_args(factor_cached(part))
        if not factor.is_positive
    ]
    return sp.Mul(*factors)
