"""Formulas of the kernel as a textbook words them: quantifiers in prose, and events as sets.

A quantifier over outcomes is left out. The box says once that relations hold on every sample path.
"""

from collections.abc import Sequence

from td0lib.checks.kernel.syntax import all_of
from td0lib.checks.kernel.terms import (
    FORMULA,
    INDEX,
    OUTCOME,
    REAL,
    Function,
    Term,
    open_binder,
    substitute,
    walk_subterms,
)
from td0lib.checks.proofs.latex import format_term, group_conjuncts, name_variable
from td0lib.publish.statement.content import Clause

_DESCENDING_SIGNS = frozendict({"less": ">", "less_equal": r"\ge"})


def phrase_conclusion(formula: Term, lead: str = "") -> Clause:
    """Return a conclusion as leading words, displayed formulas and numbered parts.

    Parameters
    ----------
    formula : Term
        A formula without loose indices.
    lead : str, optional
        The words of the enclosing quantifiers.
    """
    if formula.operator == "exists":
        words, body = _split_existential(formula)
        return phrase_conclusion(body, f"{lead}{words} ")
    if formula.operator == "for_all" or _is_conditional(formula):
        words, body = _split_universal(formula)
        return phrase_conclusion(body, f"{lead}{words}, " if words else lead)
    conjuncts = _drop_implied_integrability(group_conjuncts(formula))
    if len(conjuncts) == 1:
        return Clause(lead.strip(), [_format_relation(conjuncts[0])])
    parts = [phrase_conclusion(conjunct) for conjunct in conjuncts]
    if any(part.lead or part.parts for part in parts):
        return Clause(lead.strip(), parts=parts)
    first, *rest = [tex for part in parts for tex in part.formulas]
    return Clause(lead.strip(), [first, r"\text{ and }".join(rest)])


def phrase_hypotheses(formulas: Sequence[Term]) -> str:
    """Return hypotheses as one sentence with ``$TeX$``, in which quantifiers follow their scope.

    Parameters
    ----------
    formulas : sequence of Term
        Formulas without loose indices. Those with the same quantifiers share them.
    """
    relations_by_scope: dict[str, list[str]] = {}
    for formula in formulas:
        words, body = _split_universal(formula)
        relations = [f"${_format_relation(conjunct)}$" for conjunct in group_conjuncts(body)]
        relations_by_scope.setdefault(words, []).extend(relations)
    phrases = [f"{_join_list(items)} {words}" for words, items in relations_by_scope.items()]
    return "; ".join(phrase.strip() for phrase in phrases)


def phrase_definition(symbol: Term, body: Term) -> str:
    """Return the definition of a symbol as text with ``$TeX$``.

    Parameters
    ----------
    symbol, body : Term
        The symbol applied to its parameters, and what it abbreviates.
    """
    if body.operator == "choice":
        condition = format_term(open_binder(body, symbol)[0])
        return f"${format_term(symbol)}$ is the index with ${condition}$"
    tex = _format_event(body) if body.sort is FORMULA else format_term(body)
    return f"${format_term(symbol)} := {tex}$"


def _is_event(formula: Term) -> bool:
    """Return whether a formula depends on an outcome."""
    return any(variable.sort is OUTCOME for variable in formula.variables)


def _is_conditional(formula: Term) -> bool:
    """Return whether a formula is an implication, other than an inclusion of two events."""
    return formula.operator == "implies" and not _is_named_event(formula.arguments[0])


def _is_named_event(formula: Term) -> bool:
    """Return whether a formula is built from defined events alone."""
    if formula.operator in ("not", "or", "and"):
        return all(map(_is_named_event, formula.arguments))
    return formula.operator == "apply" and _is_event(formula)


def _split_existential(formula: Term) -> tuple[str, Term]:
    """Return the words of an existential quantifier, with a bound on its variable, and the rest."""
    variable = name_variable(formula)
    body = open_binder(formula, variable)[0]
    first, *rest = group_conjuncts(body)
    if rest and first.operator in _DESCENDING_SIGNS and first.arguments[1] == variable:
        return f"there is ${_format_descending([first])}$ such that", all_of(*rest)
    return f"there is ${variable.label.tex}$ such that", body


def _split_universal(formula: Term) -> tuple[str, Term]:
    """Return the words of leading universal quantifiers and of their premise, and the rest."""
    variables = []
    while formula.operator == "for_all":
        variable = name_variable(formula)
        formula = open_binder(formula, variable)[0]
        if variable.sort is not OUTCOME:
            variables.append(variable)
    conditions: list[Term] = []
    if _is_conditional(formula):
        premise, formula = formula.arguments
        conditions = group_conjuncts(premise)

    events = [f"${_format_event(event)}$" for event in conditions if _is_event(event)]
    chains = _link_descending([condition for condition in conditions if not _is_event(condition)])
    ranges = [chain for chain in chains if _list_sides(chain) & set(variables)]
    premises = [_format_range(chain, ()) for chain in chains if chain not in ranges]
    bounded = {side for chain in ranges for side in _list_sides(chain)}
    domains = [_format_domain(variable) for variable in variables if variable not in bounded]
    domains += [_format_range(chain, variables) for chain in ranges]

    groups = {"if": premises, "for all": domains, "on": events}
    words = [f"{word} {_join_list(items)}" for word, items in groups.items() if items]
    return ", ".join(words), formula


def _link_descending(conditions: Sequence[Term]) -> list[list[Term]]:
    """Group consecutive conditions such as ``a >= b`` and ``b >= c`` into one chain."""
    chains: list[list[Term]] = []
    for condition in conditions:
        previous = chains[-1][-1] if chains else None
        is_linked = (
            previous is not None
            and {previous.operator, condition.operator} <= set(_DESCENDING_SIGNS)
            and previous.arguments[0] == condition.arguments[1]
        )
        if is_linked:
            chains[-1].append(condition)
        else:
            chains.append([condition])
    return chains


def _list_sides(chain: Sequence[Term]) -> set[Term]:
    """Return the terms that the inequalities of a chain compare."""
    links = [term for term in walk_subterms(*chain) if term.operator in _DESCENDING_SIGNS]
    return {side for link in links for side in link.arguments}


def _format_domain(variable: Term) -> str:
    """Format a quantified variable that has no condition."""
    return rf"${variable.label.tex} \ge 0$" if variable.sort is INDEX else f"${variable.label.tex}$"


def _format_range(chain: Sequence[Term], variables: Sequence[Term]) -> str:
    """Format a chain of conditions, starting with a quantified variable where possible."""
    first = chain[0]
    is_lower_bound = first.operator in _DESCENDING_SIGNS and first.arguments[1] in variables
    if len(chain) == 1 and not is_lower_bound:
        return f"${format_term(first)}$"
    least = chain[-1].arguments[0]
    suffix = r" \ge 0" if least in variables and least.sort is INDEX else ""
    return f"${_format_descending(chain)}{suffix}$"


def _format_descending(chain: Sequence[Term]) -> str:
    """Format linked inequalities from the largest term to the least."""
    links = [f"{_DESCENDING_SIGNS[x.operator]} {format_term(x.arguments[0])}" for x in chain]
    return " ".join([format_term(chain[0].arguments[1]), *links])


def _join_list(items: Sequence[str]) -> str:
    """Join items as in "a, b and c"."""
    *leading, last = items
    return f"{', '.join(leading)} and {last}" if leading else last


def _drop_implied_integrability(conjuncts: list[Term]) -> list[Term]:
    """Drop "X is integrable" beside "E[X] <= bound", which a reader takes to include it."""
    bounded = [x.arguments[0] for x in conjuncts if x.operator == "less_equal"]
    bodies = [term.arguments[0] for term in bounded if term.operator == "expectation"]
    return [x for x in conjuncts if x.operator != "integrable" or x.arguments[0] not in bodies]


def _format_relation(formula: Term) -> str:
    """Format a formula without leading quantifiers, with its events as sets."""
    if formula.operator == "implies" and _is_named_event(formula.arguments[0]):
        return r" \subseteq ".join(map(_format_event, formula.arguments))
    if formula.operator == "equal" and all(map(_is_named_event, formula.arguments)):
        return " = ".join(map(_format_event, formula.arguments))
    if formula.operator == "integrable":
        size = open_binder(formula, name_variable(formula))[0]
        if size.operator == "multiply" and all(x.operator == "norm" for x in size.arguments):
            return rf"\mathbb{{E}}\left[{format_term(size)}\right] < \infty"
    if formula.operator in _DESCENDING_SIGNS and formula.arguments[0].operator == "ceiling":
        return _format_descending([formula])
    replacements = {}
    for term in formula.arguments:
        if term.operator == "probability":
            event = open_binder(term, name_variable(term))[0]
            tex = rf"\Pr\left\{{{_format_condition(event)}\right\}}"
            replacements[term] = Function(tex, (), REAL, tex)()
    return format_term(substitute(formula, replacements))


def _format_event(event: Term) -> str:
    """Format a formula about an outcome as the set of the outcomes that satisfy it."""
    if event.operator == "apply":
        return format_term(event)
    if event.operator == "not" and event.arguments[0].operator == "apply":
        return f"{{{_format_event(event.arguments[0])}}}^{{\\mathrm{{c}}}}"
    if event.operator == "or":
        return r" \cup ".join(map(_format_event, event.arguments))
    return _format_union(event) or rf"\left\{{{_format_condition(event)}\right\}}"


def _format_union(event: Term) -> str | None:
    """Format an event that holds for some index in a range as a union. Return None for another."""
    if event.operator != "exists" or event.label.sort is not INDEX:
        return None
    index = name_variable(event)
    lower, *conjuncts = open_binder(event, index)[0].arguments
    if lower.operator != "less_equal" or lower.arguments[1] != index:
        return None
    last = r"\infty"
    if conjuncts[0].operator == "less" and conjuncts[0].arguments[0] == index:
        last = format_term(conjuncts.pop(0).arguments[1] - 1)
    limits = f"_{{{index.label.tex}={format_term(lower.arguments[0])}}}^{{{last}}}"
    return rf"\bigcup{limits} {_format_event(all_of(*conjuncts))}"


def _format_condition(event: Term) -> str:
    """Format what stands between the braces of an event. A comma is an intersection."""
    if event.operator == "and":
        conjuncts = group_conjuncts(event)
        return r",\, ".join(map(format_term, conjuncts))
    if event.operator not in ("for_all", "exists"):
        return format_term(event)
    variable = name_variable(event)
    body = open_binder(event, variable)[0]
    connective, word = ("implies", "all") if event.operator == "for_all" else ("and", "some")
    if body.operator != connective or len(body.arguments) != 2:
        return format_term(event)
    condition, relation = body.arguments
    scope = _format_range([condition], [variable]).strip("$")
    return rf"{format_term(relation)}\text{{ for {word} }}{scope}"
