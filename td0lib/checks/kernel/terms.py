"""Sorted, immutable terms, which nothing evaluates while they are built.

A bound variable is a de Bruijn index, so substitution cannot capture. Two terms are equal if they
differ only in the names of bound variables and in the order of the operands of ``+`` and ``*``.
`td0lib.checks.kernel.syntax` gives the meaning of each operator.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from fractions import Fraction
from functools import cached_property, lru_cache
from hashlib import blake2b
from itertools import count

DIGEST_BYTES = 16  # Terms are compared by digest. A collision takes about 2^64 terms.
NUMBER_CACHE_SIZE = 1024  # A proof builds the same few numbers again and again.

type Operand = Term | int | Fraction


class KernelError(Exception):
    """A term is ill-sorted, or a rule does not apply."""


class Sort(Enum):
    """The set that a term denotes an element of. An index is also a real number."""

    INDEX = "index"  # 0, 1, 2, ...
    REAL = "real"
    VECTOR = "vector"  # R^d, for one fixed d >= 1
    MATRIX = "matrix"  # d by d
    OUTCOME = "outcome"  # a point of one fixed filtered probability space
    FORMULA = "formula"

    def includes(self, other: Sort) -> bool:
        """Return whether a term of sort `other` may be used where this sort is expected.

        Parameters
        ----------
        other : Sort
            It must be this sort, or INDEX for REAL.
        """
        return self is other or (self is Sort.REAL and other is Sort.INDEX)


INDEX = Sort.INDEX
REAL = Sort.REAL
VECTOR = Sort.VECTOR
MATRIX = Sort.MATRIX
OUTCOME = Sort.OUTCOME
FORMULA = Sort.FORMULA
LINEAR_SORTS = (REAL, VECTOR, MATRIX)

# The number of leading arguments in which each binder's variable is bound.
BODY_COUNTS: Mapping[str, int] = frozendict(
    dict.fromkeys(("for_all", "exists", "choice", "sum", "product", "maximum_over"), 1)
    | dict.fromkeys(("integral", "integrable_on", "probability", "expectation"), 1)
    | {"integrable": 1, "measurable": 1, "centered": 1, "conditional_bound": 2}
)

# The overloads of each operator: argument sorts, then the result sort. The first match wins. A
# binder's first entry is the sort of its variable.
_SIGNATURES: Mapping[str, Sequence[tuple[Sort, ...]]] = frozendict(
    dict.fromkeys(("reciprocal", "exp", "log"), [(REAL, REAL)])
    | dict.fromkeys(("maximum", "minimum"), [(INDEX, INDEX, INDEX), (REAL, REAL, REAL)])
    | dict.fromkeys(("transpose", "inverse", "matrix_exp"), [(MATRIX, MATRIX)])
    | dict.fromkeys(("min_eigenvalue", "max_eigenvalue", "min_real_part"), [(MATRIX, REAL)])
    | dict.fromkeys(("less", "less_equal"), [(REAL, REAL, FORMULA)])
    | dict.fromkeys(("product", "maximum_over"), [(INDEX, REAL, INDEX, INDEX, REAL)])
    | dict.fromkeys(("for_all", "exists"), [(sort, FORMULA, FORMULA) for sort in Sort])
    | {
        "power": [(REAL, REAL, REAL)],
        "ceiling": [(REAL, INDEX)],
        "indicator": [(FORMULA, REAL)],
        "dimension": [(INDEX,)],
        "identity": [(MATRIX,)],
        "basis": [(INDEX, VECTOR)],
        "norm": [(sort, REAL) for sort in LINEAR_SORTS],
        "inner": [(VECTOR, VECTOR, REAL)],
        "outer": [(VECTOR, VECTOR, MATRIX)],
        "matmul": [(MATRIX, MATRIX, MATRIX), (MATRIX, VECTOR, VECTOR)],
        "equal": [(sort, sort, FORMULA) for sort in Sort],
        "not": [(FORMULA, FORMULA)],
        "implies": [(FORMULA, FORMULA, FORMULA)],
        "choice": [(sort, FORMULA, sort) for sort in Sort],
        "sum": [(INDEX, sort, INDEX, INDEX, sort) for sort in LINEAR_SORTS],
        "integral": [(REAL, sort, REAL, REAL, sort) for sort in LINEAR_SORTS],
        "integrable_on": [(REAL, sort, REAL, REAL, FORMULA) for sort in LINEAR_SORTS],
        "probability": [(OUTCOME, FORMULA, REAL)],
        "expectation": [(OUTCOME, sort, sort) for sort in LINEAR_SORTS],
        "integrable": [(OUTCOME, sort, FORMULA) for sort in LINEAR_SORTS],
        "measurable": [(OUTCOME, sort, INDEX, FORMULA) for sort in (*LINEAR_SORTS, FORMULA)],
        "centered": [(OUTCOME, sort, INDEX, FORMULA) for sort in LINEAR_SORTS],
        "conditional_bound": [(OUTCOME, REAL, REAL, INDEX, FORMULA)],
    }
)
_fresh_numbers = count()


@dataclass(frozen=True)
class Label:
    """The name and sort of a variable. `tex` is only for display."""

    name: str
    sort: Sort
    tex: str = field(default="", compare=False)


@dataclass(frozen=True)
class Function:
    """A function symbol, or with no parameters a constant. Calling it builds an application.

    A symbol with a `body` abbreviates it, and the body is part of the symbol's identity. So a
    definition is conservative: it cannot be recursive, and cannot clash with another.

    Attributes
    ----------
    name : str
        The key of the symbol's value in a model.
    parameter_sorts, sort : Sort
        The sorts of the arguments and of the result.
    tex : str
        A template for display, in which ``#1`` is the first argument.
    body : Template, optional
        The definition. It has no free variables, but may contain other symbols.
    """

    name: str
    parameter_sorts: tuple[Sort, ...]
    sort: Sort
    tex: str = field(default="", compare=False)
    body: Template | None = None

    def __post_init__(self) -> None:
        if self.body is None:
            return
        parameters = self.body.parameters
        if free := self.body.term.variables - set(parameters):
            names = sorted(variable.label.name for variable in free)
            raise KernelError(f"the definition of {self.name} must have {names} as parameters")
        sorts = tuple(parameter.sort for parameter in parameters)
        if sorts != self.parameter_sorts or self.sort is not self.body.term.sort:
            raise KernelError(f"the sorts of {self.name} differ from those of its body")

    def __call__(self, *arguments: Operand) -> Term:
        """Return the application of this symbol to `arguments`."""
        return Term("apply", arguments, self)

    @cached_property
    def key(self) -> str:
        """A string that only equal symbols share."""
        parts = () if self.body is None else (self.body.term, *self.body.parameters)
        sorts = [sort.value for sort in (*self.parameter_sorts, self.sort)]
        return repr((self.name, sorts, [part.digest for part in parts]))


@dataclass(frozen=True)
class Template:
    """A term as a function of some of its variables. Calling it substitutes for them."""

    parameters: tuple[Term, ...]
    term: Term

    def __post_init__(self) -> None:
        are_variables = all(parameter.operator == "variable" for parameter in self.parameters)
        are_distinct = len(set(self.parameters)) == len(self.parameters)
        if not (are_variables and are_distinct) or self.term.loose_count:
            raise KernelError("a template needs distinct variables and no loose de Bruijn index")

    def __call__(self, *arguments: Operand) -> Term:
        """Return the term with `arguments` in place of the parameters."""
        values = zip(self.parameters, map(to_term, arguments), strict=True)
        return substitute(self.term, dict(values))


type Payload = Fraction | Label | Function | tuple[int, Sort] | None


class Term:
    """An operator applied to arguments. Build terms with `td0lib.checks.kernel.syntax`.

    ``+ - * / ** @ < <= > >= & | ~`` and ``abs`` build terms. ``==`` compares them as syntax: the
    formula is ``equal(x, y)``.

    Attributes
    ----------
    operator : str
    arguments : tuple of Term
    payload : object
        The value of a number, the `Label` of a variable or of a binder's variable, the `Function`
        of an application, or the de Bruijn index and sort of a bound variable.
    sort : Sort
    digest : bytes
        The same in every process.
    variables : frozenset of Term
        The free variables.
    loose_count : int
        How many enclosing binders the term refers to.
    """

    __slots__ = ("arguments", "digest", "loose_count", "operator", "payload", "sort", "variables")
    __array_ufunc__ = None
    operator: str
    arguments: tuple[Term, ...]
    payload: Payload
    sort: Sort
    digest: bytes
    variables: frozenset[Term]
    loose_count: int

    def __init__(
        self, operator: str, arguments: Sequence[Operand] = (), payload: Payload = None
    ) -> None:
        terms = tuple(map(to_term, arguments))
        assign = super().__setattr__
        assign("operator", operator)
        assign("arguments", terms)
        assign("payload", payload)
        assign("sort", _infer_sort(operator, terms, payload))
        assign("digest", _compute_digest(operator, terms, payload))
        assign("loose_count", _count_loose_binders(operator, terms, payload))
        own_variables = [self] if operator == "variable" else []
        assign("variables", frozenset(own_variables).union(*[term.variables for term in terms]))

    @property
    def label(self) -> Label:
        """The payload of a variable or a binder."""
        assert isinstance(self.payload, Label)
        return self.payload

    @property
    def function(self) -> Function:
        """The payload of an application."""
        assert isinstance(self.payload, Function)
        return self.payload

    @property
    def value(self) -> Fraction:
        """The payload of a number."""
        assert isinstance(self.payload, Fraction)
        return self.payload

    @property
    def T(self) -> Term:
        """The transpose of a matrix."""
        return Term("transpose", [self])

    def rebuild(self, arguments: Sequence[Term]) -> Term:
        """Return the same operator applied to other arguments.

        Parameters
        ----------
        arguments : Sequence[Term]
            As many as the term has. Their sorts are checked.
        """
        if all(new is old for new, old in zip(arguments, self.arguments, strict=True)):
            return self
        return Term(self.operator, arguments, self.payload)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("a Term is immutable")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Term) and self.digest == other.digest

    def __hash__(self) -> int:
        return int.from_bytes(self.digest[:7])

    def __bool__(self) -> bool:
        raise KernelError("a term has no truth value: write (a <= b) & (b <= c), not a <= b <= c")

    def __repr__(self) -> str:
        if self.operator == "number":
            return str(self.value)
        if self.operator == "variable":
            return self.label.name
        if isinstance(self.payload, tuple):
            return f"#{self.payload[0]}"
        if self.operator == "choice":
            return f"chosen_{self.label.name}"
        name = self.function.name if self.operator == "apply" else self.operator
        return f"{name}({', '.join(map(repr, self.arguments))})" if self.arguments else name

    def __add__(self, other: Operand) -> Term:
        return _flatten_operands("add", self, other)

    def __radd__(self, other: Operand) -> Term:
        return _flatten_operands("add", other, self)

    def __neg__(self) -> Term:
        return to_term(-self.value) if self.operator == "number" else -1 * self

    def __sub__(self, other: Operand) -> Term:
        return self + -to_term(other)

    def __rsub__(self, other: Operand) -> Term:
        return other + -self

    def __mul__(self, other: Operand) -> Term:
        return _flatten_operands("multiply", self, other)

    def __rmul__(self, other: Operand) -> Term:
        return _flatten_operands("multiply", other, self)

    def __truediv__(self, other: Operand) -> Term:
        return self * Term("reciprocal", [other])

    def __rtruediv__(self, other: Operand) -> Term:
        return to_term(other) / self

    def __pow__(self, exponent: Operand) -> Term:
        if not isinstance(exponent, int):
            return Term("power", [self, exponent])
        if not REAL.includes(self.sort):
            raise KernelError(f"the base of a power must be real, not {self} ({self.sort.value})")
        if exponent < 0:
            return Term("reciprocal", [self**-exponent])
        if exponent <= 1:
            return self if exponent else to_term(1)
        return Term("multiply", [self] * exponent)

    def __rpow__(self, base: Operand) -> Term:
        return Term("power", [base, self])

    def __matmul__(self, other: Term) -> Term:
        return Term("matmul", [self, other])

    def __abs__(self) -> Term:
        return Term("norm", [self])

    def __le__(self, other: Operand) -> Term:
        return Term("less_equal", [self, other])

    def __lt__(self, other: Operand) -> Term:
        return Term("less", [self, other])

    def __ge__(self, other: Operand) -> Term:
        return Term("less_equal", [other, self])

    def __gt__(self, other: Operand) -> Term:
        return Term("less", [other, self])

    def __and__(self, other: Term) -> Term:
        return _flatten_operands("and", self, other)

    def __or__(self, other: Term) -> Term:
        return _flatten_operands("or", self, other)

    def __invert__(self) -> Term:
        return Term("not", [self])


def to_term(value: Operand) -> Term:
    """Return a term unchanged, and an int or a Fraction as a number. Reject anything else.

    Parameters
    ----------
    value : Operand
        A float or a bool raises KernelError.
    """
    if type(value) is Term:
        return value
    if type(value) is int or type(value) is Fraction:
        return _make_number(value)
    raise KernelError(f"expected a Term, an int or a Fraction, not {value!r} ({type(value)})")


@lru_cache(maxsize=NUMBER_CACHE_SIZE)
def _make_number(value: int | Fraction) -> Term:
    """Return the term of a rational number."""
    return Term("number", payload=Fraction(value))


def make_variable(name: str, sort: Sort, tex: str = "") -> Term:
    """Return the variable with this name and sort, which displays as `tex`.

    Parameters
    ----------
    name, sort
        Together they identify the variable. `name` is its key in a model.
    tex : str, optional
        The default is `name`.
    """
    return Term("variable", payload=Label(name, sort, tex or name))


def make_fresh_variable(sort: Sort, tex: str = "x") -> Term:
    """Return a variable that differs from all that this function has returned.

    Parameters
    ----------
    sort : Sort
        The sort of the variable.
    tex : str, optional
        For display.
    """
    return make_variable(f"?{next(_fresh_numbers)}", sort, tex)


def substitute(term: Term, values: Mapping[Term, Term]) -> Term:
    """Replace subterms simultaneously, also under binders. No term may have a loose index.

    Parameters
    ----------
    term : Term
        Occurrences in it are matched syntactically.
    values : Mapping[Term, Term]
        The replacement of each subterm, whose sort must include that of the replacement.
    """
    for old, new in values.items():
        if not old.sort.includes(new.sort) or old.loose_count or new.loose_count:
            raise KernelError(
                f"cannot replace {old} ({old.sort.value}) by {new} ({new.sort.value})"
            )
    return transform(term, lambda subterm, _: values.get(subterm))


def transform(term: Term, replace: Callable[[Term, int], Term | None]) -> Term:
    """Rebuild a term from the root. ``replace(subterm, binder_depth)`` returns None to descend.

    Parameters
    ----------
    term : Term
        A shared subterm is visited once at each binder depth.
    replace : callable
        A term that it returns is used as it is, and is not visited.
    """
    results: dict[tuple[int, int], Term] = {}

    def visit(subterm: Term, depth: int) -> Term:
        key = (id(subterm), depth)
        if key not in results:
            result = replace(subterm, depth)
            if result is None:
                body_count = BODY_COUNTS.get(subterm.operator, 0)
                bodies = [visit(body, depth + 1) for body in subterm.arguments[:body_count]]
                others = [visit(other, depth) for other in subterm.arguments[body_count:]]
                result = subterm.rebuild(bodies + others)
            results[key] = result
        return results[key]

    return visit(term, 0)


def bind(operator: str, variable: Term, *arguments: Operand) -> Term:
    """Return a binder that binds `variable` in its bodies, which are the leading arguments.

    Parameters
    ----------
    operator : str
        A key of `BODY_COUNTS`.
    variable : Term
        The variable to bind.
    *arguments : Operand
        The bodies, then the limits or the filtration index.
    """
    terms = [to_term(argument) for argument in arguments]
    if to_term(variable).operator != "variable" or any(term.loose_count for term in terms):
        raise KernelError(f"{operator} must bind a variable, not {variable}")

    def replace(subterm: Term, depth: int) -> Term | None:
        if subterm == variable:
            return Term("bound", payload=(depth, variable.sort))
        return None if variable in subterm.variables else subterm

    body_count = BODY_COUNTS[operator]
    bodies = [transform(body, replace) for body in terms[:body_count]]
    return Term(operator, bodies + terms[body_count:], variable.label)


def open_binder(binder: Term, value: Term) -> list[Term]:
    """Return the arguments of a binder, with `value` in place of its variable.

    Parameters
    ----------
    binder : Term
        A binder without loose indices.
    value : Term
        A term of the variable's sort.
    """
    if binder.loose_count or value.loose_count or not binder.label.sort.includes(value.sort):
        expected = f"{binder.label.name} ({binder.label.sort.value})"
        raise KernelError(f"cannot replace {expected} by {value} ({value.sort.value})")

    def replace(subterm: Term, depth: int) -> Term | None:
        if subterm.loose_count <= depth:
            return subterm
        if subterm.operator != "bound":
            return None
        if subterm.sort is not binder.label.sort:
            raise KernelError("a bound variable and its binder have different sorts")
        return value

    return [transform(argument, replace) for argument in binder.arguments]


def walk_subterms(*terms: Term) -> Iterator[Term]:
    """Yield each distinct subterm once, parents first, also those with loose indices.

    Parameters
    ----------
    *terms : Term
        The roots, in order. The bodies of definitions are not entered.
    """
    visited: set[Term] = set()
    stack = list(reversed(terms))
    while stack:
        term = stack.pop()
        if term not in visited:
            visited.add(term)
            yield term
            stack.extend(reversed(term.arguments))


def _flatten_operands(operator: str, *operands: Operand) -> Term:
    """Apply an associative operator, merging operands that already apply it."""
    arguments: list[Term] = []
    for term in map(to_term, operands):
        arguments.extend(term.arguments if term.operator == operator else [term])
    return Term(operator, arguments)


def _infer_sort(operator: str, arguments: tuple[Term, ...], payload: Payload) -> Sort:
    """Return the sort of a term, or raise KernelError if it is ill-sorted."""
    sorts = [argument.sort for argument in arguments]
    for *expected, result in _list_overloads(operator, sorts, payload):
        if len(expected) == len(sorts) and all(map(Sort.includes, expected, sorts, strict=True)):
            return result
    name = payload.name if isinstance(payload, Function) else operator
    hint = " (n - 1 is real, and ceiling(n - 1) is an index)" if REAL in sorts else ""
    actual = ", ".join(sort.value for sort in sorts)
    raise KernelError(f"{name} does not accept the sorts ({actual}){hint}: {arguments}")


def _list_overloads(operator: str, sorts: list[Sort], payload: Payload) -> list[tuple[Sort, ...]]:
    """Return the signatures that an operator with this payload and arity may have."""
    match operator, payload:
        case "number", Fraction() as value:
            return [(INDEX if value.denominator == 1 and value >= 0 else REAL,)]
        case ("variable", Label(sort=sort)) | ("bound", (int(), Sort() as sort)):
            return [(sort,)]
        case "apply", Function() as function:
            return [(*function.parameter_sorts, function.sort)]
        case "add", None if sorts:
            return [(sort,) * (len(sorts) + 1) for sort in (INDEX, *LINEAR_SORTS)]
        case "multiply", None if sorts:
            linear = [sort for sort in sorts if sort in (VECTOR, MATRIX)]
            if len(linear) == 1:
                return [(*(sort if sort in linear else REAL for sort in sorts), linear[0])]
            return [(sort,) * (len(sorts) + 1) for sort in (INDEX, REAL)]
        case "and" | "or", None:
            return [(FORMULA,) * (len(sorts) + 1)]
        case _, Label(sort=sort) if operator in BODY_COUNTS:
            return [overload[1:] for overload in _SIGNATURES[operator] if overload[0] is sort]
        case _, None if operator not in BODY_COUNTS:
            return list(_SIGNATURES.get(operator, []))
    return []


def _compute_digest(operator: str, arguments: tuple[Term, ...], payload: Payload) -> bytes:
    """Hash all that identifies a term."""
    key: object = payload
    if isinstance(payload, Function):
        key = payload.key
    elif isinstance(payload, Label):
        key = (payload.name if operator == "variable" else "", payload.sort.value)
    digests = [argument.digest for argument in arguments]
    if operator in ("add", "multiply"):
        digests.sort()
    content = repr((operator, key)).encode() + b"".join(digests)
    return blake2b(content, digest_size=DIGEST_BYTES).digest()


def _count_loose_binders(operator: str, arguments: tuple[Term, ...], payload: Payload) -> int:
    """Return one more than the largest de Bruijn index that points outside the term."""
    if isinstance(payload, tuple):
        return abs(payload[0]) + 1
    body_count = BODY_COUNTS.get(operator, 0)
    counts = [body.loose_count - 1 for body in arguments[:body_count]]
    counts += [other.loose_count for other in arguments[body_count:]]
    return max([0, *counts])
