"""Turn quantified facts, axioms and definitions into the ground instances that a goal needs.

This is Skolemization and E-matching, outside z3 so that it is predictable. The triggers of a
universal formula are its smallest applications that contain all of its variables.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from itertools import count

from td0lib.checks.axioms.schema import Axiom
from td0lib.checks.kernel import rules
from td0lib.checks.kernel.normal_form import normalize
from td0lib.checks.kernel.rules import Fact
from td0lib.checks.kernel.terms import (
    BODY_COUNTS,
    FORMULA,
    Function,
    KernelError,
    Term,
    open_binder,
    walk_subterms,
)
from td0lib.checks.proofs.matching import Bindings, list_placeholders, match_pattern

MAX_INSTANCES = 300  # Stops a matching loop, such as x(n) to x(n + 1).

_QUANTIFIERS = ("for_all", "exists")
_CONNECTIVES = ("and", "or", "not", "implies")
_NON_TRIGGERS = (*_QUANTIFIERS, *_CONNECTIVES, "add", "multiply", "equal", "less", "less_equal")


class Instantiator:
    """Collects the facts to give to z3 for one goal.

    Parameters
    ----------
    axioms : sequence of Axiom
        The axioms to instantiate by matching.
    definitions : collection of str
        The names of the definitions to unfold in every formula.

    Attributes
    ----------
    facts : list of Fact
        The facts that were added, and their instances so far.
    """

    def __init__(self, axioms: Sequence[Axiom], definitions: Collection[str]) -> None:
        self.axioms = axioms
        self.definitions = definitions
        self.facts: list[Fact] = []
        self._ground: dict[Term, None] = {}
        self._universals: list[Term] = []
        self._visited: set[object] = set()

    def add_fact(self, fact: Fact) -> None:
        """Add a premise.

        Parameters
        ----------
        fact : Fact
            Its quantifiers become candidates for instantiation.
        """
        self.facts.append(fact)
        self.add_formula(fact.formula, is_asserted=True)

    def add_formula(self, formula: Term, *, is_asserted: bool) -> None:
        """Register the terms and quantifiers of a premise, or else of the goal.

        Parameters
        ----------
        formula : Term
            A premise or the goal.
        is_asserted : bool
            True for a premise, and False for the goal.
        """
        if self.definitions:
            unfolding = rules.unfold_definitions(formula, self.definitions)
            if unfolding.formula.arguments[1] != formula:
                self.facts.append(unfolding)
                formula = unfolding.formula.arguments[1]
        self._scan_formula(formula, is_asserted)

    def extend_instances(self) -> bool:
        """Match everything against the terms seen so far. Return whether a fact was added."""
        fact_count = len(self.facts)
        ground = defaultdict(list)
        for term in self._ground:
            ground[term.operator].append(term)
        for axiom in self.axioms:
            self._instantiate_axiom(axiom, ground)
        for universal in self._universals:  # The list grows: nested quantifiers are matched too.
            self._instantiate_universal(universal, ground)
        return len(self.facts) > fact_count

    def _scan_formula(self, formula: Term, is_asserted: bool) -> None:
        """Skolemize or queue each quantifier, according to its polarity."""
        if not self._is_new((formula, is_asserted)):
            return
        arguments = formula.arguments
        if formula.operator in _CONNECTIVES:
            for index, argument in enumerate(arguments):
                is_negated = index == 0 and formula.operator in ("not", "implies")
                self._scan_formula(argument, is_asserted != is_negated)
        elif formula.operator == "equal" and arguments[0].sort is FORMULA:
            self._scan_both_polarities(arguments)
        elif formula.operator not in _QUANTIFIERS:
            self.add_ground_terms(formula)
        elif (formula.operator == "for_all") == is_asserted:
            self._universals.append(formula)
            self.add_ground_terms(formula)
        else:
            witness, fact = rules.choose_witness(formula)
            self.facts.append(fact)
            self._scan_formula(open_binder(formula, witness)[0], is_asserted)

    def _scan_both_polarities(self, formulas: Sequence[Term]) -> None:
        """Scan formulas that occur both asserted and denied."""
        for formula in formulas:
            self._scan_formula(formula, True)
            self._scan_formula(formula, False)

    def add_ground_terms(self, term: Term) -> None:
        """Record the subterms without bound variables. A chosen witness is a constant.

        Parameters
        ----------
        term : Term
            Triggers are matched against its subterms.
        """
        if term in self._ground:
            return
        if not term.loose_count:
            self._ground[term] = None
        if term.operator != "choice":
            for argument in term.arguments:
                self.add_ground_terms(argument)

    def _is_new(self, key: object) -> bool:
        """Return True the first time that `key` is passed."""
        is_new = key not in self._visited
        self._visited.add(key)
        return is_new

    def _instantiate_axiom(self, axiom: Axiom, ground: dict[str, list[Term]]) -> None:
        """Add the instances of an axiom whose trigger matches a ground term."""
        for sort in axiom.sorts:
            unknowns = tuple(axiom.make_placeholders(sort))
            for bindings in _match_triggers(axiom.state_generic(sort), unknowns, ground):
                fact = axiom(*(bindings[unknown] for unknown in unknowns))
                if len(self.facts) < MAX_INSTANCES and self._is_new(fact.formula):
                    self.add_fact(fact)

    def _instantiate_universal(self, universal: Term, ground: dict[str, list[Term]]) -> None:
        """Add the instances of a run of quantifiers whose trigger matches a ground term."""
        unknowns, pattern = _open_quantifiers(universal)
        matches = [
            [bindings[unknown] for unknown in unknowns]
            for bindings in _match_triggers(pattern, unknowns, ground)
        ]
        if len(unknowns) == 1 and not _select_triggers(pattern, unknowns):
            candidates = [*ground["variable"], *ground["choice"]]
            matches = [[term] for term in candidates if term.sort is unknowns[0].sort]
        for match in matches:
            values = [value for value in match if isinstance(value, Term)]
            key = (universal, *map(normalize, values))
            if len(self.facts) >= MAX_INSTANCES or not self._is_new(key):
                continue
            instance = universal
            for value in values:
                self.facts.append(rules.instantiate_quantifier(instance, value))
                instance = open_binder(instance, value)[0]
            self._scan_formula(instance, universal.operator == "for_all")


def require_triggers(axiom: Axiom) -> None:
    """Raise KernelError if matching cannot find the arguments of an axiom.

    Parameters
    ----------
    axiom : Axiom
        An axiom that was passed as a reason without arguments.
    """
    unknowns = tuple(axiom.make_placeholders(axiom.sorts[0]))
    if axiom.has_syntactic_premise or not _select_triggers(axiom.state_generic(), unknowns):
        raise KernelError(f"pass the arguments of {axiom.name}({', '.join(axiom.kinds)})")


@cache
def _open_quantifiers(universal: Term) -> tuple[tuple[Function, ...], Term]:
    """Replace all quantified variables by placeholders, and return those of the leading run."""
    numbers = count()

    def make_placeholder(binder: Term) -> Function:
        return Function(f"?{next(numbers)}", (), binder.label.sort)

    def open_nested(formula: Term) -> Term:
        if formula.operator in _QUANTIFIERS:
            return open_nested(open_binder(formula, make_placeholder(formula)())[0])
        if formula.operator in _CONNECTIVES:
            return formula.rebuild([open_nested(argument) for argument in formula.arguments])
        return formula

    unknowns = []
    body = universal
    while body.operator == universal.operator:
        unknowns.append(make_placeholder(body))
        body = open_binder(body, unknowns[-1]())[0]
    return tuple(unknowns), open_nested(body)


@cache
def _select_triggers(pattern: Term, unknowns: tuple[Function, ...]) -> list[list[Term]]:
    """Return alternative triggers, each a list of subterms that together contain all unknowns."""
    candidates = [
        term
        for term in walk_subterms(pattern)
        if term.operator not in _NON_TRIGGERS
        and not term.loose_count
        and not (term.operator == "apply" and term.function.name.startswith("?"))
        and list_placeholders(term) & set(unknowns)
    ]
    complete = [term for term in candidates if list_placeholders(term) >= set(unknowns)]
    is_axiom = any(not unknown.name[1:].isdigit() for unknown in unknowns)
    named = [term for term in complete if term.operator == "apply" or term.operator in BODY_COUNTS]
    preferred = complete if is_axiom else named or complete
    if preferred:
        smallest = [
            term for term in preferred if len(set(walk_subterms(term)) & set(preferred)) == 1
        ]
        return [[term] for term in smallest]
    trigger = []
    missing = set(unknowns)
    candidates.reverse()  # Inner terms first: they match more ground terms.
    for term in sorted(candidates, key=lambda term: term.operator != "apply"):
        if list_placeholders(term) & missing:
            trigger.append(term)
            missing -= list_placeholders(term)
    return [] if missing or is_axiom else [trigger]


def _match_triggers(
    pattern: Term, unknowns: tuple[Function, ...], ground: dict[str, list[Term]]
) -> Iterator[Bindings]:
    """Yield the bindings under which some trigger consists of ground terms."""
    for trigger in _select_triggers(pattern, unknowns):
        partial: list[Bindings] = [{}]
        for part in trigger:
            terms = ground[part.operator]
            if part.operator == "apply":
                terms = [term for term in terms if term.function.name == part.function.name]
            partial = [
                extended
                for bindings in partial
                for term in terms
                for extended in match_pattern(part, term, bindings)
            ]
        yield from partial
