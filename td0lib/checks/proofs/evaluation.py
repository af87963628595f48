"""Evaluate terms and formulas on a finite model. This tests statements; it proves nothing."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, cmp_to_key
from itertools import pairwise

import numpy as np

from td0lib.checks.kernel.syntax import equal, for_all
from td0lib.checks.kernel.terms import (
    BODY_COUNTS,
    FORMULA,
    INDEX,
    MATRIX,
    OUTCOME,
    REAL,
    VECTOR,
    Sort,
    Term,
)
from td0lib.checks.proofs.model import Model, Outcome, Weight
from td0lib.checks.proofs.number_systems import EXACT, FLOATING_POINT, Value

QUADRATURE_NODES = 12  # Gauss-Legendre: exact to rounding for a smooth integrand on a unit piece.
_GAUSS_LEGENDRE_RULE = np.polynomial.legendre.leggauss(QUADRATURE_NODES)
MAX_RANGE = 100_000  # A longer sum would take minutes.

type Body = Callable[[Value], Value]


class Evaluator:
    """Evaluates terms on one model, and caches the values of definitions.

    Parameters
    ----------
    model : Model
    exact : bool
        Whether to use SymPy numbers and interval comparisons in place of floating point. Exact
        evaluation has no integrals, and has spectra only in dimension 1.
    """

    def __init__(self, model: Model, *, exact: bool = False) -> None:
        self.model = model
        self.numbers = EXACT if exact else FLOATING_POINT
        self._cache: dict[object, Value] = {}

    def evaluate(self, term: Term, stack: tuple[Value, ...] = ()) -> Value:
        """Return the value of a term. `stack` has the values of loose de Bruijn indices.

        Parameters
        ----------
        term : Term
            ValueError is raised if the model lacks a value or a range that it needs.
        stack : tuple[Value, ...], optional
            The innermost binder's value comes first.
        """
        if isinstance(term.payload, tuple):
            return stack[term.payload[0]]
        if term.loose_count:
            return self._compute_term(term, stack)
        if term not in self._cache:
            self._cache[term] = self._compute_term(term, ())
        return self._cache[term]

    def assign_variable(self, variable: Term, value: Value) -> None:
        """Give a value to a variable that the model lacks.

        Parameters
        ----------
        variable : Term
            A fresh variable, so that no cached value depends on it.
        value : Value
            A member of the result of `list_range`.
        """
        self._cache[variable] = value

    def list_range(self, binder: Term) -> Sequence[Value]:
        """Return the values that a quantifier ranges over.

        Parameters
        ----------
        binder : Term
            Its variable's name is looked up in the model's `ranges`. Indices and outcomes have
            default ranges.
        """
        label = binder.label
        if label.name in self.model.ranges:
            return [
                self._convert_value(value, label.sort) for value in self.model.ranges[label.name]
            ]
        if label.sort is OUTCOME:
            return list(self.model.space.weights)
        if label.sort is INDEX:
            return self.model.indices
        raise ValueError(f"the model needs ranges[{label.name!r}] for a quantified variable")

    def _compute_term(self, term: Term, stack: tuple[Value, ...]) -> Value:
        """Evaluate the outermost operator. Connectives evaluate only what they need."""
        if term.operator in BODY_COUNTS:
            return self._compute_binder(term, stack)
        values = (self.evaluate(argument, stack) for argument in term.arguments)
        match term.operator:
            case "and":
                return all(values)
            case "or":
                return any(values)
            case "implies":
                return not next(values) or next(values)
            case "number":
                return self._convert_value(term.value, term.sort)
            case "variable":
                return self._convert_value(self._get_value(term.label.name), term.sort)
            case "apply":
                return self._apply_symbol(term, tuple(values))
        return self._convert_value(self._apply_operator(term, list(values)), term.sort)

    def _get_value(self, name: str) -> Value:
        """Return the model's value of a symbol."""
        if name not in self.model.values:
            raise ValueError(f"the model needs values[{name!r}]")
        return self.model.values[name]

    def _convert_value(self, value: Value, sort: Sort) -> Value:
        """Return a value in the representation of its sort."""
        if sort is OUTCOME:
            return value
        if sort is FORMULA:
            return bool(value)
        if sort is INDEX:
            if value != int(value) or value < 0:
                raise ValueError(f"an index must be a nonnegative integer, not {value}")
            return int(value)
        return self.numbers.convert(value if sort is REAL else np.asarray(value))

    def _apply_symbol(self, term: Term, arguments: tuple[Value, ...]) -> Value:
        """Evaluate a definition, or call the model's function."""
        function = term.function
        hashable = [tuple(x.flat) if isinstance(x, np.ndarray) else x for x in arguments]
        key = (function, *hashable)
        if key not in self._cache:
            if function.body is None:
                meaning = self._get_value(function.name)
                value = meaning(*arguments) if arguments else meaning
            else:
                value = self.evaluate(self._close_body(term), arguments[::-1])
            self._cache[key] = self._convert_value(value, term.sort)
        return self._cache[key]

    def _close_body(self, application: Term) -> Term:
        """Return a definition's body with de Bruijn indices for its parameters."""
        key = ("body", application.function)
        if key not in self._cache:
            template = application.function.body
            assert template is not None
            body = for_all(template.parameters, equal(template.term, template.term))
            for _ in range(len(template.parameters) + 1):
                body = body.arguments[0]
            self._cache[key] = body
        return self._cache[key]

    def _apply_operator(self, term: Term, values: list[Value]) -> Value:
        """Apply an operator that binds no variable."""
        if term.operator in ("log", "power", "ceiling") and self.numbers.compare(values[0], 0) <= 0:
            return 0
        if term.operator == "norm" and REAL.includes(term.arguments[0].sort):
            return -values[0] if self._is_negative(values[0]) else values[0]
        if term.operator in self.numbers.operators:
            return self.numbers.operators[term.operator](*values)
        if term.operator == "equal":
            is_discrete = term.arguments[0].sort in (FORMULA, OUTCOME)
            return values[0] == values[1] if is_discrete else self.numbers.is_equal(*values)
        return self._arithmetic_operators[term.operator](*values)

    @cached_property
    def _arithmetic_operators(self) -> Mapping[str, Callable[..., Value]]:
        """The operators that are written alike in both number systems."""
        compare = self.numbers.compare
        identity = np.eye(self.model.dimension, dtype=int)
        return {
            "add": lambda first, *rest: sum(rest, first),
            "multiply": self._multiply,
            "reciprocal": lambda x: 0 if self._is_zero(x) else 1 / self.numbers.convert(x),
            "maximum": lambda x, y: y if self._is_negative(x - y) else x,
            "minimum": lambda x, y: x if self._is_negative(x - y) else y,
            "less": lambda x, y: compare(x, y) < 0,
            "less_equal": lambda x, y: compare(x, y) <= 0,
            "not": lambda x: not x,
            "indicator": int,
            "dimension": lambda: self.model.dimension,
            "identity": lambda: identity,
            "basis": lambda i: identity[i] if i < len(identity) else 0 * identity[0],
            "inner": np.dot,
            "matmul": np.dot,
            "outer": np.outer,
            "transpose": np.transpose,
        }

    def _is_negative(self, x: Value) -> bool:
        """Return whether a number is negative, without a tolerance."""
        return self.numbers.compare(x, 0) < 0 if self.numbers is EXACT else bool(x < 0)

    def _is_zero(self, x: Value) -> bool:
        """Return whether a number is zero, without a tolerance."""
        return not self._is_negative(x) and not self._is_negative(-x)

    def _multiply(self, *factors: Value) -> Value:
        """Multiply scalars and at most one array."""
        scale = math.prod(factor for factor in factors if not isinstance(factor, np.ndarray))
        for factor in factors:
            if isinstance(factor, np.ndarray):
                return factor * np.array(scale, dtype=self.numbers.dtype)
        return scale

    def _compute_weighted_sum(self, items: Iterable[tuple[Value, Value]], sort: Sort) -> Value:
        """Return the sum of weight times value over some pairs."""
        dimension = self.model.dimension
        shapes = {VECTOR: (dimension,), MATRIX: (dimension, dimension)}
        total = self._convert_value(np.zeros(shapes[sort], int) if sort in shapes else 0, sort)
        for weight, value in items:
            total = total + self._multiply(self.numbers.convert(weight), value)
        return total

    def _compute_binder(self, term: Term, stack: tuple[Value, ...]) -> Value:
        """Evaluate a quantifier, a choice, or a binder over a range."""

        def evaluate_body(value: Value) -> Value:
            return self.evaluate(term.arguments[0], (value, *stack))

        if term.operator in ("for_all", "exists"):
            combine = all if term.operator == "for_all" else any
            return combine(map(evaluate_body, self.list_range(term)))
        if term.operator == "choice":
            return next(filter(evaluate_body, self.list_range(term)), self.list_range(term)[0])
        if term.label.sort is OUTCOME:
            return self._compute_random(term, evaluate_body, stack)
        start, stop = (self.evaluate(limit, stack) for limit in term.arguments[1:])
        if term.operator == "integrable_on":
            return True  # A model's functions are piecewise continuous.
        if stop - start > MAX_RANGE:
            raise ValueError(f"{term.operator} from {start} to {stop} exceeds {MAX_RANGE} terms")
        if term.operator == "integral":
            return self._integrate(evaluate_body, float(start), float(stop), term.sort)
        values = [evaluate_body(index) for index in range(start, stop)]
        if term.operator == "sum":
            return self._compute_weighted_sum(((1, value) for value in values), term.sort)
        if term.operator == "product":
            return self.numbers.convert(math.prod(values))
        return max(values, key=cmp_to_key(self.numbers.compare), default=0)

    def _integrate(self, integrand: Body, start: float, stop: float, sort: Sort) -> Value:
        """Integrate by Gauss-Legendre quadrature, between breakpoints and whole numbers."""
        if self.numbers is EXACT:
            raise ValueError("exact evaluation has no integrals")
        breakpoints = [*self.model.breakpoints, *range(math.ceil(start), math.ceil(stop))]
        inside = sorted(point for point in breakpoints if start < point < stop)
        nodes, weights = _GAUSS_LEGENDRE_RULE
        items: list[tuple[Value, Value]] = []
        for left, right in pairwise([start, *inside, stop] if start < stop else []):
            radius = (right - left) / 2
            points = map(self.numbers.convert, left + radius * (nodes + 1))
            items += zip(radius * weights, map(integrand, points), strict=True)
        return self._compute_weighted_sum(items, sort)

    def _compute_random(self, term: Term, body: Body, stack: tuple[Value, ...]) -> Value:
        """Evaluate a binder over outcomes."""
        weights = self.model.space.weights
        if term.operator == "integrable":
            return True  # The space is finite.
        if term.operator == "probability":
            return self._compute_mean(lambda outcome: int(body(outcome)), weights, REAL)
        if term.operator == "expectation":
            return self._compute_mean(body, weights, term.sort)
        n = self.evaluate(term.arguments[-1], stack)
        representatives = {outcome[:n]: outcome for outcome in weights}.values()
        laws = (self.model.space.list_continuations(outcome, n) for outcome in representatives)
        return all(self._holds_conditionally(term, body, law, stack) for law in laws)

    def _holds_conditionally(
        self, term: Term, body: Body, law: Mapping[Outcome, Weight], stack: tuple[Value, ...]
    ) -> bool:
        """Decide a statement about F_n on one of its atoms, whose conditional law is `law`."""
        sort = term.arguments[0].sort
        if term.operator == "measurable":
            first, *rest = (int(x) if sort is FORMULA else x for x in map(body, law))
            return all(self.numbers.is_equal(first, value) for value in rest)
        if term.operator == "centered":
            mean = self._compute_mean(body, law, REAL if sort is INDEX else sort)
            return self.numbers.is_equal(mean, 0 * mean)
        mean = self._compute_mean(lambda outcome: abs(body(outcome)), law, REAL)
        bounds = (self.evaluate(term.arguments[1], (outcome, *stack)) for outcome in law)
        return all(self.numbers.compare(mean, bound) <= 0 for bound in bounds)

    def _compute_mean(self, body: Body, law: Mapping[Outcome, Weight], sort: Sort) -> Value:
        """Return the mean of `body` under `law`."""
        return self._compute_weighted_sum(
            ((weight, body(outcome)) for outcome, weight in law.items()), sort
        )
