"""Tactics: they search for a derivation, and the kernel checks it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import product

from td0lib.checks.axioms.schema import Axiom
from td0lib.checks.kernel import rules, scalar
from td0lib.checks.kernel.arithmetic import Method
from td0lib.checks.kernel.elementary import list_term_facts
from td0lib.checks.kernel.normal_form import normalize
from td0lib.checks.kernel.rules import Fact, NotDerived
from td0lib.checks.kernel.syntax import all_of, equal, implies, log
from td0lib.checks.kernel.terms import (
    BODY_COUNTS,
    REAL,
    Function,
    KernelError,
    Term,
    make_variable,
    walk_subterms,
)
from td0lib.checks.proofs.formulas import Definition
from td0lib.checks.proofs.instantiation import Instantiator, require_triggers

MATCHING_ROUNDS = 3  # Each round matches against the terms that the last one introduced.

type Reason = Fact | Axiom | Definition | Function | Iterable[Reason]


@dataclass
class Reasons:
    """What a step may use: its own facts, axioms and definitions, and the background facts."""

    known: Sequence[Fact]
    facts: list[Fact] = field(default_factory=list)
    axioms: list[Axiom] = field(default_factory=list)
    definitions: set[str] = field(default_factory=set)

    def extend(self, *reasons: Reason) -> Reasons:
        """Return a copy with more reasons.

        Parameters
        ----------
        *reasons : Reason
            Facts, axioms, definitions and lists of them. Anything else raises TypeError.
        """
        result = Reasons(self.known, [*self.facts], [*self.axioms], {*self.definitions})
        for reason in reasons:
            if isinstance(reason, Fact):
                result.facts.append(reason)
            elif isinstance(reason, Axiom):
                require_triggers(reason)
                result.axioms.append(reason)
            elif isinstance(reason, Definition | Function):
                result.definitions.add(reason.name)
            elif isinstance(reason, Iterable) and not isinstance(reason, str):
                result = result.extend(*reason)
            else:
                raise TypeError(f"a reason is a fact, an axiom or a definition, not {reason!r}")
        return result


def derive_goal(goal: Term, reasons: Reasons, *, linear_only: bool = False) -> Fact:
    """Derive a goal by instantiation and z3, trying the cheapest problems first.

    Parameters
    ----------
    goal : Term
        Any formula.
    reasons : Reasons
        What the step may use.
    linear_only : bool, optional
        Whether to raise NotDerived as soon as linear arithmetic fails.
    """
    instantiator = Instantiator(reasons.axioms, reasons.definitions)
    instantiator.add_formula(goal, is_asserted=False)
    for fact in reasons.facts:
        instantiator.add_fact(fact)
    background = list(reasons.known)
    if reasons.definitions:
        background += _unfold_facts(background, reasons.definitions)
    stages = []
    for facts in _generate_stages(instantiator, reasons.known):
        stages.append(facts)
        if result := _try_arithmetic(goal, facts + background, Method.LINEAR):
            return result
    if linear_only:
        raise NotDerived(f"linear arithmetic does not derive {goal}")
    # Irrelevant facts slow nonlinear arithmetic, so start with the fewest.
    problems = [facts + _select_relevant(background, goal, facts) for facts in stages]
    widest = stages[-1] + background
    attempts = problems if problems[-1] == widest else [*problems, widest]
    for method, facts in product((Method.SCALED, Method.NONLINEAR), attempts):
        if result := _try_arithmetic(goal, facts, method):
            return result
    try:
        return rules.derive_by_arithmetic(goal, problems[min(1, len(stages) - 1)], Method.COMPLETE)
    except NotDerived as error:
        raise NotDerived(_describe_failure(goal, reasons, stages[-1]), error.outcome) from None


def derive_conclusion(implication: Fact, reasons: Reasons) -> Fact:
    """Return the conclusion of an implication, deriving each of its premises separately.

    Parameters
    ----------
    implication : Fact
        A fact whose outermost operator is an implication.
    reasons : Reasons
        They must give its premises.
    """
    premise, conclusion = implication.formula.arguments
    available = {fact.formula: fact for fact in [*reasons.known, *reasons.facts]}
    premises = [
        available.get(part) or derive_goal(part, reasons) for part in split_conjunction(premise)
    ]
    return rules.derive_by_arithmetic(conclusion, [implication, *premises], Method.LINEAR)


def derive_by_logarithms(goal: Term, reasons: Reasons) -> Fact:
    """Derive a relation between positive products of powers, by taking the logarithm of each side.

    The same is done to each scalar relation among the facts of `reasons`.

    Parameters
    ----------
    goal : Term
        An equation or an inequality.
    reasons : Reasons
        They must also give the signs of the factors.
    """
    if not scalar.is_scalar_relation(goal):
        raise KernelError(f"logarithms apply to a relation between reals, not {goal}")
    signs = Reasons([*reasons.known, *reasons.facts])
    transformed = []
    for fact in reasons.facts:
        if scalar.is_scalar_relation(fact.formula):
            with suppress(NotDerived):  # A side may not be positive.
                equivalence = _take_logarithms(fact.formula, signs)
                relation = equivalence.formula.arguments[1]
                facts = [fact, equivalence]
                transformed.append(rules.derive_by_arithmetic(relation, facts, Method.LINEAR))
    equivalence = _take_logarithms(goal, signs)
    result = derive_goal(equivalence.formula.arguments[1], reasons.extend(transformed))
    return rules.derive_by_arithmetic(goal, [result, equivalence], Method.LINEAR)


def _take_logarithms(relation: Term, signs: Reasons) -> Fact:
    """Return the equivalence of a relation with that between the expanded logarithms."""
    positive = [derive_goal(side > 0, signs) for side in relation.arguments]
    equations = [_expand_logarithm(side, signs) for side in relation.arguments]
    expanded = relation.rebuild([equation.formula.arguments[1] for equation in equations])
    return rules.derive_by_arithmetic(
        equal(relation, expanded), positive + equations, Method.LINEAR
    )


def _expand_logarithm(term: Term, signs: Reasons) -> Fact:
    """Return the equation of ``log(term)`` with a combination of logarithms of its factors."""
    if term.operator not in ("multiply", "reciprocal", "power"):
        value = term.arguments[0] if term.operator == "exp" else log(term)
        if term.operator == "number" and term.value > 0:
            value = list_term_facts(log(term))[-1].arguments[1]
        return rules.derive_by_arithmetic(equal(log(term), value), [], Method.LINEAR)
    factors = term.arguments if term.operator == "multiply" else term.arguments[:1]
    facts = [derive_goal(factor > 0, signs) for factor in factors]
    weight = term.arguments[1] if term.operator == "power" else 1
    weight = -1 if term.operator == "reciprocal" else weight
    parts = []
    for factor in factors:
        facts.append(rules.replace_equals(weight * log(factor), _expand_logarithm(factor, signs)))
        parts.append(facts[-1].formula.arguments[1])
    return rules.derive_by_arithmetic(equal(log(term), Term("add", parts)), facts, Method.LINEAR)


def derive_by_scalar_prover(goal: Term, reasons: Reasons, along: tuple[Term, Term] | None) -> Fact:
    """Derive a scalar relation with `prove_relation`, from the scalar relations among the facts.

    Parameters
    ----------
    goal : Term
        An equation or an inequality between real numbers.
    reasons : Reasons
        They must also give the conditions under which its terms are defined.
    along : tuple[Term, Term] or None
        An atom and its anchor, as for `prove_relation`.
    """
    formulas = [part for fact in reasons.facts for part in split_conjunction(fact.formula)]
    premises = [formula for formula in formulas if scalar.is_scalar_relation(formula)]
    atoms = set(scalar.list_scalar_parts([goal, *premises]).atoms)
    for fact in reasons.known:
        for formula in filter(scalar.is_scalar_relation, split_conjunction(fact.formula)):
            if atoms.issuperset(scalar.list_scalar_parts([formula]).atoms):
                premises.append(formula)
    for atom in sorted(atoms, key=lambda term: term.digest):
        known = [*reasons.known, *reasons.facts]
        signs = [
            sign for sign in (atom > 0, atom >= 0) if _try_arithmetic(sign, known, Method.LINEAR)
        ]
        premises.extend(signs[:1])
    implication = rules.derive_by_scalar_prover(goal, list(dict.fromkeys(premises)), along)
    return derive_conclusion(implication, reasons)


def derive_by_monotonicity(goal: Term, reasons: Reasons) -> Fact:
    """Derive ``f(a, b) <= f(c, d)`` from comparisons of the arguments in which the sides differ.

    Parameters
    ----------
    goal : Term
        An inequality. Operands are compared in written order.
    reasons : Reasons
        They must give the comparisons and the signs.
    """
    if goal.operator != "less_equal":
        raise KernelError(f"monotonicity derives a <= b or a >= b, not {goal}")
    try:
        return derive_goal(goal, reasons, linear_only=True)
    except NotDerived:
        left, right = goal.arguments
    if "multiply" in (left.operator, right.operator):
        return _compare_products(goal, reasons)
    if left.operator != right.operator or left.operator not in (
        "add",
        "exp",
        "log",
        "power",
        "reciprocal",
    ):
        return derive_goal(goal, reasons)
    pairs = zip(*_remove_common(left.arguments, right.arguments)[1:], strict=False)
    comparisons = []
    for lower, upper in pairs:
        try:
            comparisons.append(derive_by_monotonicity(lower <= upper, reasons))
        except NotDerived:
            if left.operator not in ("power", "reciprocal"):
                raise
            comparisons.append(derive_by_monotonicity(upper <= lower, reasons))
    return derive_goal(goal, reasons.extend(comparisons))


def multiply_inequalities(first: Fact, second: Fact, reasons: Reasons) -> Fact:
    """Return ``a c <= b d`` from ``a <= b`` and ``c <= d``, deriving the signs that it needs.

    Parameters
    ----------
    first, second : Fact
        The facts ``a <= b`` and ``c <= d``.
    reasons : Reasons
        They must give the signs.
    """
    a, b = first.formula.arguments
    c, d = second.formula.arguments
    reasons = reasons.extend(first, second)
    if a == b:
        return derive_conclusion(_prove_scaling_lemma()(a, c, d), reasons)
    try:
        return derive_conclusion(_prove_product_lemma()(a, b, c, d), reasons)
    except NotDerived:
        return derive_conclusion(_prove_product_lemma()(c, d, a, b), reasons)


def split_facts(facts: Iterable[Fact]) -> list[Fact]:
    """Return a fact for each conjunct of each fact, so that each is selected on its own.

    Parameters
    ----------
    facts : Iterable[Fact]
        One that is not a conjunction is its own conjunct.
    """
    return [
        fact if part is fact.formula else rules.derive_by_arithmetic(part, [fact], Method.LINEAR)
        for fact in facts
        for part in split_conjunction(fact.formula)
    ]


def split_conjunction(formula: Term) -> list[Term]:
    """Return the conjuncts of a formula.

    Parameters
    ----------
    formula : Term
        One that is not a conjunction is its own conjunct.
    """
    if formula.operator != "and":
        return [formula]
    return [part for argument in formula.arguments for part in split_conjunction(argument)]


def _compare_products(goal: Term, reasons: Reasons) -> Fact:
    """Compare two products factor by factor, in written order, after setting common ones aside."""
    sides = [side.arguments if side.operator == "multiply" else (side,) for side in goal.arguments]
    common, lower, upper = _remove_common(*sides)
    if len(lower) != len(upper) or not lower:
        if not common:
            return derive_goal(goal, reasons)
        lower = [_multiply_all(lower)]
        upper = [_multiply_all(upper)]
    pairs = zip(lower, upper, strict=True)
    scale = _multiply_all(common)
    if common and not _is_derivable(scale >= 0, reasons) and len(lower) == 1:
        flipped = derive_by_monotonicity(upper[0] <= lower[0], reasons)
        scaled = derive_conclusion(
            _prove_scaling_lemma()(-scale, upper[0], lower[0]), reasons.extend(flipped)
        )
        return rules.derive_by_arithmetic(goal, [scaled], Method.LINEAR)
    result, *others = [derive_by_monotonicity(x <= y, reasons) for x, y in pairs]
    for other in others:
        result = multiply_inequalities(result, other, reasons)
    if common:
        lemma = _prove_scaling_lemma()(scale, *result.formula.arguments)
        result = derive_conclusion(lemma, reasons.extend(result))
    return rules.derive_by_arithmetic(goal, [result], Method.LINEAR)


def _is_derivable(goal: Term, reasons: Reasons) -> bool:
    """Return whether linear arithmetic derives a goal."""
    try:
        derive_goal(goal, reasons, linear_only=True)
    except NotDerived:
        return False
    return True


def _multiply_all(factors: Sequence[Term]) -> Term:
    """Return the product of any number of factors."""
    return factors[0] if len(factors) == 1 else Term("multiply", factors or [1])


def _remove_common(
    left: Sequence[Term], right: Sequence[Term]
) -> tuple[list[Term], list[Term], list[Term]]:
    """Return the operands that both sides have, those of only the left, and only the right."""
    common = []
    only_left = []
    only_right = list(right)
    for term in left:
        twins = [other for other in only_right if normalize(other) == normalize(term)]
        if twins:
            only_right.remove(twins[0])
            common.append(term)
        else:
            only_left.append(term)
    return common, only_left, only_right


@cache
def _prove_scaling_lemma() -> Fact:
    """Prove that a nonnegative factor keeps an inequality."""
    a, c, d = (make_variable(name, REAL) for name in "acd")
    goal = implies((a >= 0) & (c <= d), a * c <= a * d)
    return rules.generalize(rules.derive_by_arithmetic(goal, [], Method.NONLINEAR), a, c, d)


@cache
def _prove_product_lemma() -> Fact:
    """Prove that two inequalities multiply."""
    a, b, c, d = (make_variable(name, REAL) for name in "abcd")
    goal = implies(all_of(a >= 0, d >= 0, a <= b, c <= d), a * c <= b * d)
    steps = [_prove_scaling_lemma()(a, c, d), _prove_scaling_lemma()(d, a, b)]
    return rules.generalize(rules.derive_by_arithmetic(goal, steps, Method.LINEAR), a, b, c, d)


def _generate_stages(instantiator: Instantiator, known: Sequence[Fact]) -> Iterator[list[Fact]]:
    """Yield growing lists of ground facts: before matching, and after each round."""
    yield list(instantiator.facts)
    for _ in range(MATCHING_ROUNDS):
        if instantiator.extend_instances():
            yield list(instantiator.facts)
    for fact in known:  # Their terms come last, since most of them are irrelevant.
        instantiator.add_ground_terms(fact.formula)
    if instantiator.extend_instances():
        yield list(instantiator.facts)


def _unfold_facts(facts: Sequence[Fact], names: set[str]) -> list[Fact]:
    """Return the equivalence of each fact that contains a named definition with its unfolding."""
    equivalences = [rules.unfold_definitions(fact.formula, names) for fact in facts]
    return [fact for fact in equivalences if len(set(fact.formula.arguments)) > 1]


def _try_arithmetic(goal: Term, facts: Sequence[Fact], method: Method) -> Fact | None:
    """Return the derived goal, or None."""
    try:
        return rules.derive_by_arithmetic(goal, facts, method)
    except NotDerived:
        return None


def _list_symbols(*formulas: Term) -> set[Term]:
    """Return the variables, applications and binders in some formulas."""
    operators = ("apply", "variable", *BODY_COUNTS)
    return {term for term in walk_subterms(*formulas) if term.operator in operators}


def _select_relevant(background: Sequence[Fact], goal: Term, facts: Sequence[Fact]) -> list[Fact]:
    """Return the background facts that mention only symbols of the goal and the facts."""
    symbols = _list_symbols(goal, *(fact.formula for fact in facts))
    return [fact for fact in background if _list_symbols(fact.formula) <= symbols]


def _describe_failure(goal: Term, reasons: Reasons, facts: Sequence[Fact]) -> str:
    """Say what was not derived, which of its terms no fact mentions, and which premises fail."""
    formulas = [fact.formula for fact in [*facts, *reasons.known]]
    mentioned = {normalize(term) for term in walk_subterms(*formulas) if not term.loose_count}
    unmentioned = [
        term
        for term in walk_subterms(goal)
        if term.operator in ("apply", "norm", "exp", "power", "log", *BODY_COUNTS)
        and not term.loose_count
        and normalize(term) not in mentioned
    ]
    lines = [f"could not derive {goal}"]
    lines += [f"no fact mentions {term}" for term in unmentioned]
    for fact in reasons.facts:
        if fact.formula.operator == "implies":
            parts = split_conjunction(fact.formula.arguments[0])
            lines += [f"open premise {part}" for part in parts if not _is_derivable(part, reasons)]
    return "\n  ".join(lines)
