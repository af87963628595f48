"""Match a pattern against a term, up to commutativity, to find useful instances of a fact."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import permutations

from td0lib.checks.kernel.normal_form import normalize
from td0lib.checks.kernel.terms import (
    BODY_COUNTS,
    REAL,
    Function,
    Template,
    Term,
    make_fresh_variable,
    open_binder,
    transform,
    walk_subterms,
)

MAX_PERMUTED_OPERANDS = 4  # Longer sums and products are matched in their written order.

type Bindings = Mapping[Function, Term | Template]


def list_placeholders(pattern: Term) -> set[Function]:
    """Return the unknowns of a pattern: the symbols whose name starts with a question mark.

    Parameters
    ----------
    pattern : Term
        A term that may apply placeholders.
    """
    symbols = (term.function for term in walk_subterms(pattern) if term.operator == "apply")
    return {symbol for symbol in symbols if symbol.name.startswith("?")}


def match_pattern(pattern: Term, term: Term, bindings: Bindings) -> Iterator[Bindings]:
    """Yield the extensions of `bindings` under which `pattern` equals `term`.

    Parameters
    ----------
    pattern : Term
        A term that may apply placeholders.
    term : Term
        The term to match.
    bindings : Bindings
        The values of the placeholders that are already matched.
    """
    unknowns = list_placeholders(pattern) - set(bindings)
    if not unknowns:
        if normalize(_fill_pattern(pattern, bindings)) == normalize(term):
            yield bindings
    elif pattern.operator == "apply" and pattern.function in unknowns:
        yield from _bind_placeholder(pattern, term, bindings)
    elif pattern.operator in ("add", "multiply"):
        yield from _match_operands(pattern, term, bindings, unknowns)
    elif pattern.operator != term.operator:
        return
    elif pattern.operator in BODY_COUNTS:
        yield from _match_binders(pattern, term, bindings)
    elif pattern.payload == term.payload:
        yield from _match_all(pattern.arguments, term.arguments, bindings)


def _match_binders(pattern: Term, term: Term, bindings: Bindings) -> Iterator[Bindings]:
    """Match two binders of one kind. No binding may contain their variable."""
    if pattern.label.sort is not term.label.sort:
        return
    x = make_fresh_variable(term.label.sort)
    for result in _match_all(open_binder(pattern, x), open_binder(term, x), bindings):
        if not any(x in _list_free_variables(value) for value in result.values()):
            yield result


def _bind_placeholder(pattern: Term, term: Term, bindings: Bindings) -> Iterator[Bindings]:
    """Bind an unknown constant to `term`, or an unknown function that is applied to variables."""
    arguments = pattern.arguments
    are_variables = all(argument.operator == "variable" for argument in arguments)
    if are_variables and pattern.sort.includes(term.sort):
        yield {**bindings, pattern.function: Template(arguments, term) if arguments else term}


def _match_operands(
    pattern: Term, term: Term, bindings: Bindings, unknowns: Collection[Function]
) -> Iterator[Bindings]:
    """Match a sum or a product: solve ``x + c``, split in two, or permute the operands."""
    open_parts = [part for part in pattern.arguments if list_placeholders(part) & set(unknowns)]
    is_scalar = REAL.includes(term.sort) and REAL.includes(pattern.sort)
    if pattern.operator == "add" and len(open_parts) == 1 and is_scalar:
        known = [
            _fill_pattern(part, bindings) for part in pattern.arguments if part not in open_parts
        ]
        yield from match_pattern(open_parts[0], normalize(term - Term("add", known)), bindings)
        return
    if term.operator != pattern.operator:
        return
    operands = sorted(term.arguments, key=lambda operand: not REAL.includes(operand.sort))
    if len(pattern.arguments) == 2 < len(operands):
        operands = [Term(term.operator, operands[:-1]), operands[-1]]
    is_short = len(operands) <= MAX_PERMUTED_OPERANDS
    for order in permutations(operands) if is_short else [operands]:
        for result in _match_all(pattern.arguments, order, bindings):
            yield result
            return


def _match_all(
    patterns: Sequence[Term], terms: Sequence[Term], bindings: Bindings
) -> Iterator[Bindings]:
    """Match two argument lists."""
    if len(patterns) != len(terms):
        return
    if not patterns:
        yield bindings
        return
    for extended in match_pattern(patterns[0], terms[0], bindings):
        yield from _match_all(patterns[1:], terms[1:], extended)


def _fill_pattern(pattern: Term, bindings: Bindings) -> Term:
    """Replace the bound placeholders, except for functions of a de Bruijn index."""

    def replace(term: Term, _: int) -> Term | None:
        if term.operator != "apply" or term.function not in bindings or term.loose_count:
            return None
        value = bindings[term.function]
        if isinstance(value, Term):
            return value
        return value(*(_fill_pattern(argument, bindings) for argument in term.arguments))

    return transform(pattern, replace)


def _list_free_variables(value: Term | Template) -> frozenset[Term]:
    """Return the free variables of a binding's value."""
    if isinstance(value, Term):
        return value.variables
    return value.term.variables - set(value.parameters)
