"""The body of a box, generated from the `Statement` that the proof closes."""

from collections.abc import Collection, Iterable
from itertools import groupby

from td0lib.checks.kernel.terms import OUTCOME, Function, Term, walk_subterms
from td0lib.checks.proofs.latex import format_term
from td0lib.checks.proofs.statement import Statement
from td0lib.publish.site.symbol_entry import SymbolEntry
from td0lib.publish.site.symbol_scan import find_formulas, find_symbols, parse_symbol_name
from td0lib.publish.site.symbol_table import SECTIONS, get_page_entries
from td0lib.publish.statement.content import BoxBody, Clause, Row
from td0lib.publish.statement.phrasing import (
    phrase_conclusion,
    phrase_definition,
    phrase_hypotheses,
)
from td0lib.publish.statement.rewriting import rewrite_term
from td0lib.statements import section_4, section_5, setting
from td0lib.statements.captions import HYPOTHESIS_NAMES, NOTES

# Our abbreviations, which the paper spells out.
_ABBREVIATIONS = frozenset(
    definition.name
    for definition in (section_4.a, section_4.L, section_4.mean_square, section_4.noise_sum)
)
# The paper spells these out too, but inside another definition they would make it unreadable.
_THRESHOLDS = frozenset({section_5.least_n_0.name, section_5.power_n_0.name})
# The statements of Section 4 write sums of steps, where Section 5 writes t_n.
_SECTION_4_CLAIMS = frozenset({"lemma-4.1", "theorem-4.2", "theorem-4.3", "theorem-3.1"})
_PATHWISE_NOTE = (
    "Relations between random variables hold on every sample path, and those with a conditional "
    "expectation almost surely."
)


def build_kernel_body(statement: Statement, page: str) -> BoxBody:
    """Return the hypotheses, the conclusion and every definition of a statement, in words and TeX.

    Parameters
    ----------
    statement : Statement
        Each key of its hypotheses must be in `HYPOTHESIS_NAMES`.
    page : str
        The name of its notebook, which decides the meaning of a symbol that has two.

    Raises
    ------
    KeyError
        If a hypothesis has no name, or a symbol has no meaning on `page`.
    """
    unfolded_names = list_unfolded_names(statement)
    hypotheses = {
        key: rewrite_term(formula, unfolded_names | _THRESHOLDS)
        for key, formula in statement.hypotheses.items()
    }
    conclusion = rewrite_term(statement.conclusion, unfolded_names | _THRESHOLDS)
    bodies = _collect_definitions([conclusion, *hypotheses.values()], unfolded_names)
    entries = get_page_entries(page)

    hypothesis_rows = [
        Row(name, phrase_hypotheses([hypotheses[key] for key in keys]))
        for name, keys in groupby(hypotheses, key=HYPOTHESIS_NAMES.__getitem__)
    ]
    definition_rows = []
    defined_entries = set()
    for symbol, body in bodies.items():
        entry = entries[parse_symbol_name(format_term(symbol))]
        defined_entries.add(entry)
        definition_rows.append(Row(entry.meaning, phrase_definition(symbol, body)))
    clause = phrase_conclusion(conclusion)

    formulas = _list_formulas(clause)
    for row in hypothesis_rows + definition_rows:
        formulas += find_formulas(row.text)
    used_names = {name for tex in formulas for name in find_symbols(tex, entries)}
    undefined_entries = {entries[name] for name in used_names} - defined_entries
    notation = [x for section in SECTIONS for x in section.entries if x in undefined_entries]
    notes = [NOTES.get(statement.name, "")]
    if any(map(_quantifies_over_outcomes, walk_subterms(statement.formula))):
        notes.append(_PATHWISE_NOTE)
    return BoxBody(
        hypotheses=hypothesis_rows,
        conclusion=[clause],
        definitions=definition_rows,
        notation=[_make_notation_row(entry.select_symbols(used_names)) for entry in notation],
        note=" ".join(notes).strip(),
    )


def list_unfolded_names(statement: Statement) -> frozenset[str]:
    """Return the names of the definitions that a statement's box spells out everywhere.

    Parameters
    ----------
    statement : Statement
        Only its claim matters.
    """
    if statement.claim in _SECTION_4_CLAIMS:
        return _ABBREVIATIONS | {setting.ode_time.name}
    return _ABBREVIATIONS


def _collect_definitions(
    terms: Iterable[Term], unfolded_names: Collection[str]
) -> dict[Term, Term]:
    """Return the rewritten body of each defined symbol, after the first formula that uses it."""
    bodies: dict[Term, Term] = {}
    pending = list(terms)
    while pending:
        for function in _list_defined_functions(pending.pop(0)):
            assert function.body is not None
            symbol = function(*function.body.parameters)
            if symbol not in bodies:
                bodies[symbol] = rewrite_term(function.body.term, unfolded_names)
                pending.append(bodies[symbol])
    # The symbols that every statement shares come last.
    shared_names = (setting.noise.name, setting.theta_star.name)
    return dict(sorted(bodies.items(), key=lambda item: item[0].function.name in shared_names))


def _list_defined_functions(term: Term) -> list[Function]:
    """Return the symbols of a term that have a body."""
    functions = [subterm.function for subterm in walk_subterms(term) if subterm.operator == "apply"]
    return [function for function in functions if function.body is not None]


def _list_formulas(clause: Clause) -> list[str]:
    """Return all the TeX of a clause and of its parts."""
    formulas = [*find_formulas(clause.lead), *clause.formulas]
    for part in clause.parts:
        formulas += _list_formulas(part)
    return formulas


def _quantifies_over_outcomes(term: Term) -> bool:
    """Return whether a term is a universal quantifier over outcomes."""
    return term.operator == "for_all" and term.label.sort is OUTCOME


def _make_notation_row(entry: SymbolEntry) -> Row:
    """Return a symbol, with its defining equation if it has one, and its meaning in lower case."""
    is_equation = entry.formula.startswith(f"{entry.symbols[0]} = ")
    label = f"${entry.formula}$" if is_equation else entry.label
    return Row(label, entry.phrase)
