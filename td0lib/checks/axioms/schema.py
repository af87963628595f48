"""Axiom schemas: a Python function from terms to a formula, with the sorts in its annotations."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from td0lib.checks.kernel.rules import Fact, _cite_axiom
from td0lib.checks.kernel.syntax import exp, indicator, norm
from td0lib.checks.kernel.terms import (
    FORMULA,
    INDEX,
    LINEAR_SORTS,
    MATRIX,
    OUTCOME,
    REAL,
    VECTOR,
    Function,
    KernelError,
    Operand,
    Sort,
    Template,
    Term,
    make_fresh_variable,
    make_variable,
    to_term,
)
lazy from td0lib.checks.axioms import AXIOMS

type Index = Term
type Real = Term
type Vector = Term
type Matrix = Term
type Linear = Term  # real, vector or matrix: one sort throughout an instance
type RealSequence = Template
type VectorSequence = Template
type LinearSequence = Template
type RealCurve = Template
type MatrixCurve = Template
type LinearCurve = Template
type RandomReal = Template
type RandomVector = Template
type RandomLinear = Template
type RandomValue = Template  # real, vector, matrix or formula
type RandomSequence = Template
type Event = Template
type EventSequence = Template

type Argument = Operand | Callable[..., Operand]


@dataclass(frozen=True)
class Kind:
    """The sorts of a parameter's own arguments, and the sorts that its value may have."""

    domain: tuple[Sort, ...]
    sorts: tuple[Sort, ...]


_KINDS = frozendict(
    Index=Kind((), (INDEX,)),
    Real=Kind((), (REAL,)),
    Vector=Kind((), (VECTOR,)),
    Matrix=Kind((), (MATRIX,)),
    Linear=Kind((), LINEAR_SORTS),
    RealSequence=Kind((INDEX,), (REAL,)),
    VectorSequence=Kind((INDEX,), (VECTOR,)),
    LinearSequence=Kind((INDEX,), LINEAR_SORTS),
    RealCurve=Kind((REAL,), (REAL,)),
    MatrixCurve=Kind((REAL,), (MATRIX,)),
    LinearCurve=Kind((REAL,), LINEAR_SORTS),
    RandomReal=Kind((OUTCOME,), (REAL,)),
    RandomVector=Kind((OUTCOME,), (VECTOR,)),
    RandomLinear=Kind((OUTCOME,), LINEAR_SORTS),
    RandomValue=Kind((OUTCOME,), (*LINEAR_SORTS, FORMULA)),
    RandomSequence=Kind((INDEX, OUTCOME), (REAL,)),
    Event=Kind((OUTCOME,), (FORMULA,)),
    EventSequence=Kind((INDEX, OUTCOME), (FORMULA,)),
)

# The variables that axioms bind. No argument may contain them, so none is captured.
k = make_variable("?k", INDEX, "k")
stop = make_variable("?N", INDEX, "N")
tau = make_variable("?tau", REAL, r"\tau")
unit = make_variable("?u", VECTOR, "u")
omega = make_variable("?omega", OUTCOME, r"\omega")
_RESERVED = frozenset([k, stop, tau, unit, omega])


@dataclass(frozen=True)
class Axiom:
    """A textbook fact. Calling it returns the `Fact` of one instance, if it is in `AXIOMS`.

    A parameter that is a sequence, a curve, a random variable or an event takes a Python function
    from terms to a term, such as ``lambda k: alpha(k) ** 2``.

    Attributes
    ----------
    source : str
        The standard name of the fact.
    build : callable
        Returns the formula of an instance.
    has_syntactic_premise : bool
        Whether `build` inspects its function argument. The generic formula is then one example.
    """

    source: str
    build: Callable[..., Term]
    has_syntactic_premise: bool = False

    @property
    def name(self) -> str:
        """The name in the ledger."""
        return self.build.__name__

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        """The kind of each parameter, by name."""
        parameters = inspect.signature(self.build).parameters
        return {name: _KINDS[value.annotation.__name__] for name, value in parameters.items()}

    @property
    def sorts(self) -> tuple[Sort, ...]:
        """The sorts for which the axiom has instances. There is one unless it is polymorphic."""
        return max((kind.sorts for kind in self.kinds.values()), key=len)

    def __call__(self, *arguments: Argument) -> Fact:
        """Return the instance at `arguments`, or raise KernelError if one has the wrong sort."""
        if AXIOMS.get(self.name) is not self:
            raise KernelError(f"this {self.name} is not in AXIOMS: prove it, or add it there")
        if len(arguments) != len(self.kinds):
            raise KernelError(f"{self.name} takes the arguments ({', '.join(self.kinds)})")
        converted = map(self._convert_argument, self.kinds, arguments, strict=True)
        return _cite_axiom(self.name, self.build(*converted))

    def make_placeholders(self, sort: Sort) -> list[Function]:
        """Return a symbol for each parameter. The polymorphic ones have the sort `sort`.

        Parameters
        ----------
        sort : Sort
            One of `sorts`.
        """
        placeholders = []
        for name, kind in self.kinds.items():
            tex = name + ("", "(#1)", "(#1, #2)")[len(kind.domain)]
            own_sort = sort if len(kind.sorts) > 1 else kind.sorts[0]
            placeholders.append(Function(f"?{name}", kind.domain, own_sort, tex))
        return placeholders

    def state_generic(self, sort: Sort | None = None) -> Term:
        """Return the formula at `make_placeholders`, for display, matching and tests.

        Parameters
        ----------
        sort : Sort, optional
            One of `sorts`. The default is the first.
        """
        placeholders = self.make_placeholders(sort or self.sorts[0])
        return self(*map(self._make_generic_argument, placeholders)).formula

    def _make_generic_argument(self, symbol: Function) -> Argument:
        """Return the argument that a placeholder stands for."""
        if not symbol.parameter_sorts:
            return symbol()
        if not self.has_syntactic_premise:
            return symbol
        if symbol.parameter_sorts == (REAL,):
            return lambda x: x * exp(x)
        return lambda x: exp(indicator(symbol(x)) if symbol.sort is FORMULA else norm(symbol(x)))

    def _convert_argument(self, name: str, argument: Argument) -> Term | Template:
        """Check the sort of an argument. A function is called once, so that it is uniform."""
        kind = self.kinds[name]
        if callable(argument) != bool(kind.domain):
            expected = f"a function of {len(kind.domain)} terms" if kind.domain else "a term"
            raise KernelError(f"{name} of {self.name} must be {expected}, not {argument!r}")
        parameters = tuple(map(make_fresh_variable, kind.domain))
        term = to_term(argument(*parameters) if callable(argument) else argument)
        if not any(sort.includes(term.sort) for sort in kind.sorts):
            expected = " or ".join(sort.value for sort in kind.sorts)
            raise KernelError(f"{name} of {self.name} must be {expected}, not {term.sort.value}")
        if term.variables & _RESERVED or term.loose_count:
            raise KernelError(f"{name} of {self.name} contains a variable that the axiom binds")
        return Template(parameters, term) if parameters else term


def axiom(
    source: str, *, has_syntactic_premise: bool = False
) -> Callable[[Callable[..., Term]], Axiom]:
    """Return the decorator that makes an `Axiom` with the standard name `source`.

    Parameters
    ----------
    source : str
        Its first sentence is displayed with a step that uses the axiom.
    has_syntactic_premise : bool, optional
        Whether the decorated function inspects its function argument.
    """
    return lambda build: Axiom(source, build, has_syntactic_premise)
