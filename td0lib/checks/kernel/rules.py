"""Facts, and the rules of inference. No other module constructs a `Fact`.

A fact says: in every interpretation of the symbols and free variables in which its assumptions
hold, so does its formula, provided that the axioms and the cited statements are valid. Proof by
cases and modus ponens are instances of `derive_by_arithmetic`.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import InitVar, dataclass

from td0lib.checks.kernel import scalar
from td0lib.checks.kernel.arithmetic import Method, decide_implication
from td0lib.checks.kernel.normal_form import pick_unused_variable
from td0lib.checks.kernel.syntax import all_of, equal, for_all, implies
from td0lib.checks.kernel.terms import (
    BODY_COUNTS,
    FORMULA,
    INDEX,
    KernelError,
    Operand,
    Term,
    bind,
    open_binder,
    substitute,
    to_term,
    transform,
)

_RULE_KEY = object()


class NotDerived(KernelError):
    """A decision procedure did not prove a goal. `outcome` says how it ended."""

    def __init__(self, message: str, outcome: str = "undecided") -> None:
        super().__init__(message)
        self.outcome = outcome


@dataclass(frozen=True, slots=True, eq=False)
class Fact:
    """A formula that the rules have derived. ``fact(x, y)`` instantiates its quantifiers.

    Attributes
    ----------
    formula : Term
    assumptions : frozenset of Term
        The open assumptions.
    axioms : frozenset of str
        The names of the axioms that it rests on.
    citations : frozenset of (str, str)
        The name and the digest of each statement that it rests on.
    """

    formula: Term
    assumptions: frozenset[Term]
    axioms: frozenset[str]
    citations: frozenset[tuple[str, str]]
    key: InitVar[object]

    def __post_init__(self, key: object) -> None:
        if key is not _RULE_KEY:
            raise KernelError("only a rule of the kernel constructs a Fact")
        formula = self.formula
        if type(formula) is not Term or formula.sort is not FORMULA or formula.loose_count:
            raise KernelError(f"expected a formula, not {formula!r}; equal(x, y) is an equation")

    def __call__(self, *values: Operand) -> Fact:
        """Return the instance at `values` of the leading universal quantifiers."""
        formula = self.formula
        for value in values:
            if formula.operator != "for_all":
                raise KernelError(f"no universal quantifier is left for {value} in {formula}")
            formula = open_binder(formula, to_term(value))[0]
        return _infer(formula, [self])

    def __repr__(self) -> str:
        return f"Fact({self.formula})"

    def _ipython_display_(self) -> None:
        """Display nothing as the value of a cell."""


def assume(formula: Term) -> Fact:
    """Return `formula` under the assumption of itself.

    Parameters
    ----------
    formula : Term
        Any formula. It is an open assumption until `discharge` removes it.
    """
    return Fact(formula, frozenset([formula]), frozenset(), frozenset(), _RULE_KEY)


def discharge(fact: Fact, *assumptions: Term) -> Fact:
    """Return the implication from `assumptions` to the fact, which no longer assumes them.

    Parameters
    ----------
    fact : Fact
        The conclusion.
    *assumptions : Term
        The premises. `fact` need not depend on them.
    """
    inferred = _infer(implies(all_of(*assumptions), fact.formula), [fact])
    remaining = inferred.assumptions - set(assumptions)
    return Fact(inferred.formula, remaining, inferred.axioms, inferred.citations, _RULE_KEY)


def generalize(fact: Fact, *variables: Term) -> Fact:
    """Quantify universally over variables, which must not be free in an open assumption.

    Parameters
    ----------
    fact : Fact
        Its formula becomes the body.
    *variables : Term
        The first is outermost.
    """
    for assumption in fact.assumptions:
        if free := assumption.variables.intersection(variables):
            raise KernelError(f"cannot generalize {set(free)}: free in the assumption {assumption}")
    return _infer(for_all(variables, fact.formula), [fact])


def instantiate_quantifier(quantified: Term, value: Operand) -> Fact:
    """Return ``(for all x, P(x)) => P(value)``, or ``P(value) => exists x, P(x)``.

    Parameters
    ----------
    quantified : Term
        A universal or an existential formula.
    value : Operand
        A term of the variable's sort.
    """
    _require_quantifier(quantified)
    instance = open_binder(quantified, to_term(value))[0]
    if quantified.operator == "for_all":
        return _infer(implies(quantified, instance))
    return _infer(implies(instance, quantified))


def choose_witness(quantified: Term) -> tuple[Term, Fact]:
    """Return a term w, and ``(exists x, P(x)) => P(w)`` or ``P(w) => for all x, P(x)``.

    The term is Hilbert's choice of an example or a counterexample. No sort is empty.

    Parameters
    ----------
    quantified : Term
        An existential formula for an example, or a universal one for a counterexample.
    """
    _require_quantifier(quantified)
    body = quantified.arguments[0]
    is_universal = quantified.operator == "for_all"
    witness = Term("choice", [~body if is_universal else body], quantified.label)
    instance = open_binder(quantified, witness)[0]
    if is_universal:
        return witness, _infer(implies(instance, quantified))
    return witness, _infer(implies(quantified, instance))


def state_induction(claim: Term) -> Fact:
    """Return ``P(0) and (for all n, P(n) => P(n + 1)) => claim`` for ``for all n, P(n)``.

    Parameters
    ----------
    claim : Term
        A universal formula whose variable has sort INDEX.
    """
    if claim.operator != "for_all" or claim.label.sort is not INDEX:
        raise KernelError(f"induction needs a claim for all values of an index, not {claim}")
    n = pick_unused_variable(claim)
    base = open_binder(claim, to_term(0))[0]
    step = for_all(n, implies(open_binder(claim, n)[0], open_binder(claim, n + 1)[0]))
    return _infer(implies(all_of(base, step), claim))


def state_extensionality(left: Term, right: Term) -> Fact:
    """Return that two binders of one kind are equal if all their arguments always are.

    Parameters
    ----------
    left, right : Term
        Binders with the same operator, whose variables have the same sort.
    """
    both = equal(left, right)
    is_binder = left.operator in BODY_COUNTS and left.operator == right.operator
    if not is_binder or left.label.sort is not right.label.sort:
        raise KernelError(f"extensionality needs two binders of one kind, not {left} and {right}")
    x = pick_unused_variable(Term("for_all", [both], left.label))
    pairs = zip(open_binder(left, x), open_binder(right, x), strict=True)
    equations = [equal(first, second) for first, second in pairs]
    return _infer(implies(for_all(x, all_of(*equations)), both))


def replace_equals(term: Term, equation: Fact) -> Fact:
    """Return ``term = term'``, where the equation's right side replaces its left side.

    Parameters
    ----------
    term : Term
        Each syntactic occurrence in it is replaced, also under binders.
    equation : Fact
        If its left side has sort INDEX, so must its right side.
    """
    if equation.formula.operator != "equal":
        raise KernelError(f"expected an equation, not {equation.formula}")
    left, right = equation.formula.arguments
    return _infer(equal(term, substitute(term, {left: right})), [equation])


def unfold_definitions(term: Term, names: Collection[str]) -> Fact:
    """Return ``term = term'``, where the named definitions are expanded, also under binders.

    Parameters
    ----------
    term : Term
        Each application in it is expanded with its own body, recursively.
    names : Collection[str]
        The names of the symbols to expand. Those without a body are ignored.
    """

    def expand_subterm(subterm: Term, _: int) -> Term | None:
        if subterm.operator in BODY_COUNTS:
            x = pick_unused_variable(subterm)
            opened = [transform(part, expand_subterm) for part in open_binder(subterm, x)]
            return Term(
                subterm.operator, bind(subterm.operator, x, *opened).arguments, subterm.label
            )
        if subterm.operator == "apply" and subterm.function.name in names:
            body = subterm.function.body
            return None if body is None else transform(body(*subterm.arguments), expand_subterm)
        return None

    return _infer(equal(term, transform(term, expand_subterm)))


def derive_by_arithmetic(goal: Term, facts: Sequence[Fact], method: Method) -> Fact:
    """Return `goal` if z3 derives it from `facts`, and otherwise raise NotDerived.

    Parameters
    ----------
    goal : Term
        A formula. A quantified subformula is an atom.
    facts : Sequence[Fact]
        The result depends on all of them, whether or not z3 needs them.
    method : Method
        The encoding of products.
    """
    result = _infer(goal, facts)
    answer = decide_implication([fact.formula for fact in facts], goal, method)
    if answer != "proved":
        raise NotDerived(f"{method.value} arithmetic does not derive {goal}", answer)
    return result


def derive_by_scalar_prover(
    goal: Term, premises: Sequence[Term], along: tuple[Term, Term] | None = None
) -> Fact:
    """Return ``premises and conditions => goal`` if `prove_relation` proves it.

    The conditions say that each denominator is not zero, and that each base of a power and each
    argument of a logarithm is positive. NotDerived has the outcome "refuted" if the relation is
    false for some values of its atoms, which the atoms need not be able to take.

    Parameters
    ----------
    goal, premises
        Equations or inequalities between real numbers.
    along : tuple[Term, Term], optional
        An atom and its anchor, as for `prove_relation`.
    """
    result = scalar.decide_scalar_relation(premises, goal, along)
    if result.outcome != "proved":
        message = f"scalar prover: {result.explanation} {dict(result.counterexample or {})}"
        raise NotDerived(f"{message} for {result.goal}", result.outcome)
    conditions = scalar.list_scalar_parts([goal, *premises]).conditions
    return _infer(implies(all_of(*premises, *conditions), goal))


def cite_statement(name: str, formula: Term) -> Fact:
    """Return a formula on the authority of a statement, which the build must confirm as closed.

    Parameters
    ----------
    name : str
        The statement's name, ``claim/variant``.
    formula : Term
        The statement's `formula`. The build rejects a citation with another digest.
    """
    citation = (name, formula.digest.hex())
    return Fact(formula, frozenset(), frozenset(), frozenset([citation]), _RULE_KEY)


def _cite_axiom(name: str, formula: Term) -> Fact:
    """Return a formula on the authority of an axiom. Only `Axiom` calls this, for a listed one."""
    return Fact(formula, frozenset(), frozenset([name]), frozenset(), _RULE_KEY)


def _infer(formula: Term, facts: Iterable[Fact] = ()) -> Fact:
    """Return a fact that depends on all that `facts` depend on."""
    assumptions: set[Term] = set()
    axioms: set[str] = set()
    citations: set[tuple[str, str]] = set()
    for fact in facts:
        if type(fact) is not Fact:
            raise KernelError(f"expected a Fact, not {fact!r}")
        assumptions |= fact.assumptions
        axioms |= fact.axioms
        citations |= fact.citations
    return Fact(formula, frozenset(assumptions), frozenset(axioms), frozenset(citations), _RULE_KEY)


def _require_quantifier(formula: Term) -> None:
    """Raise KernelError unless the outermost operator is a quantifier."""
    if formula.operator not in ("for_all", "exists"):
        raise KernelError(f"expected a quantified formula, not {formula}")
