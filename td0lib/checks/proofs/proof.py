"""The notebook API for a closed proof of one statement."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

from td0lib.checks.axioms import AXIOMS
from td0lib.checks.claim import record_check, record_entry
from td0lib.checks.kernel import rules
from td0lib.checks.kernel.arithmetic import Method
from td0lib.checks.kernel.rules import Fact, NotDerived
from td0lib.checks.kernel.syntax import all_of, for_all, implies
from td0lib.checks.kernel.terms import (
    KernelError,
    Operand,
    Term,
    open_binder,
    to_term,
    walk_subterms,
)
from td0lib.checks.proofs import tactics
from td0lib.checks.proofs.closure import ProofRecord
from td0lib.checks.proofs.instances import is_refuted
from td0lib.checks.proofs.latex import format_term
from td0lib.checks.proofs.model import Model
from td0lib.checks.proofs.statement import Statement
from td0lib.checks.proofs.tactics import Reason, Reasons
from td0lib.checks.records import Check, Outcome

UNPROVED = "unproved"  # The citation of a failed step, which keeps a proof from closing.


@dataclass(frozen=True)
class Scope:
    """Local assumptions. `facts` has one fact for each."""

    facts: list[Fact]

    def discharge(self, fact: Fact, *variables: Term) -> Fact:
        """Return ``for all variables, assumptions => fact``.

        Parameters
        ----------
        fact : Fact
            A fact that was derived in the scope.
        *variables : Term
            The variables to generalize. No remaining assumption may have one free.
        """
        implication = rules.discharge(fact, *(assumption.formula for assumption in self.facts))
        return rules.generalize(implication, *variables)


class Proof:
    """A derivation of a statement's conclusion from its hypotheses.

    Each tactic takes a goal and reasons, and returns a `Fact`. A reason is a fact, an axiom to
    instantiate by matching, a definition to unfold, or a list of those. Hypotheses and local
    assumptions without quantifiers, and the facts given to `know`, need not be passed. Only `show`
    and `close` display anything.

    A step that fails raises `CheckFailed`. Under `collect_checks` it is recorded as undecided
    instead, since too few reasons do not make a goal false, and the later steps still run.

    Parameters
    ----------
    statement : Statement
        ``proof[name]`` is the fact of its hypothesis `name`.
    model : Model, optional
        A step that fails is refuted, and not undecided, if this model satisfies its assumptions
        and violates its goal.
    """

    def __init__(self, statement: Statement, model: Model | None = None) -> None:
        self.statement = statement
        self.model = model
        hypotheses = statement.hypotheses.items()
        self._hypotheses = {name: rules.assume(formula) for name, formula in hypotheses}
        self._known = tactics.split_facts(filter(_is_ground, self._hypotheses.values()))
        self._shown_axioms: set[str] = set()
        self._shown_citations: set[tuple[str, str]] = set()
        self._step_count = 0
        self._seconds = 0.0

    def __getitem__(self, name: str) -> Fact:
        if name not in self._hypotheses:
            raise KeyError(f"{name!r} is not among the hypotheses {list(self._hypotheses)}")
        return self._hypotheses[name]

    def know(self, *facts: Fact) -> None:
        """Give facts, such as signs of constants, to each later step of the current scope.

        Parameters
        ----------
        *facts : Fact
            Each conjunct is stored separately.
        """
        self._known.extend(tactics.split_facts(facts))

    @contextmanager
    def assuming(self, *formulas: Term) -> Iterator[Scope]:
        """Assume formulas in a block. What is derived there depends on them until discharged.

        Parameters
        ----------
        *formulas : Term
            The assumptions, which the yielded `Scope` discharges together.
        """
        outer = self._known
        scope = Scope([rules.assume(formula) for formula in formulas])
        self._known = outer + tactics.split_facts(scope.facts)
        try:
            yield scope
        finally:
            self._known = outer

    def derive(self, goal: Term, *reasons: Reason) -> Fact:
        """Derive a goal by logic, linear algebra and polynomial arithmetic.

        Parameters
        ----------
        goal : Term
            Any formula.
        *reasons : Reason
            Further facts, axioms and definitions, as `Proof` describes them.
        """
        return self._run_tactic(goal, reasons, partial(tactics.derive_goal, goal))

    def derive_monotone(self, goal: Term, *reasons: Reason) -> Fact:
        """Derive an inequality whose sides have one shape, by comparing where they differ.

        Parameters
        ----------
        goal : Term
            An inequality ``a <= b``. Operands are compared in written order.
        *reasons : Reason
            Further facts, axioms and definitions, as `Proof` describes them.
        """
        return self._run_tactic(goal, reasons, partial(tactics.derive_by_monotonicity, goal))

    def derive_by_logarithms(self, goal: Term, *reasons: Reason) -> Fact:
        """Derive a relation between positive products of powers and exponentials.

        Parameters
        ----------
        goal : Term
            An equation or an inequality.
        *reasons : Reason
            The logarithm of each scalar relation among them is also used.
        """
        return self._run_tactic(goal, reasons, partial(tactics.derive_by_logarithms, goal))

    def derive_scalar(
        self, goal: Term, *reasons: Reason, along: tuple[Term, Operand] | None = None
    ) -> Fact:
        """Derive a scalar relation with `prove_relation`, which explains `along`.

        Parameters
        ----------
        goal : Term
            An equation or an inequality between real numbers.
        *reasons : Reason
            The scalar relations among them are the prover's hypotheses.
        along : tuple[Term, Operand], optional
            An atom and its anchor.
        """
        anchor = None if along is None else (along[0], to_term(along[1]))
        tactic = partial(tactics.derive_by_scalar_prover, goal, along=anchor)
        return self._run_tactic(goal, reasons, tactic)

    def derive_chain(self, terms: Sequence[Operand], *reasons: Reason) -> Fact:
        """Derive ``terms[0] <= terms[-1]``, with `derive_monotone` for each consecutive pair.

        Parameters
        ----------
        terms : Sequence[Operand]
            Real numbers in nondecreasing order.
        *reasons : Reason
            They are passed to each link.
        """
        links = [self.derive_monotone(to_term(x) <= y, *reasons) for x, y in pairwise(terms)]
        return self.derive(to_term(terms[0]) <= terms[-1], links)

    def multiply(self, first: Fact, second: Fact | Operand, *reasons: Reason) -> Fact:
        """Multiply an inequality ``a <= b`` by another, or by a nonnegative term.

        Parameters
        ----------
        first : Fact
            A fact ``a <= b``.
        second : Fact or Operand
            A fact ``c <= d``, or a factor.
        *reasons : Reason
            They must give the signs that the product needs.
        """
        if not isinstance(second, Fact):
            return self.multiply(self.derive(to_term(second) <= second), first, *reasons)
        if any(fact.formula.operator != "less_equal" for fact in (first, second)):
            raise KernelError(f"expected two relations a <= b, not {first} and {second}")
        a, b = first.formula.arguments
        c, d = second.formula.arguments
        tactic = partial(tactics.multiply_inequalities, first, second)
        return self._run_tactic(a * c <= b * d, [first, second, *reasons], tactic)

    def apply(self, implication: Fact, *reasons: Reason) -> Fact:
        """Return the conclusion of an implication, and derive each of its premises.

        Parameters
        ----------
        implication : Fact
            A fact whose outermost operator is an implication.
        *reasons : Reason
            They must give its premises.
        """
        if implication.formula.operator != "implies":
            raise KernelError(f"expected an implication, not {implication}")
        goal = implication.formula.arguments[1]
        tactic = partial(tactics.derive_conclusion, implication)
        return self._run_tactic(goal, reasons, tactic, implication.assumptions)

    def use(self, statement: Statement, *reasons: Reason, **values: Operand) -> Fact:
        """Return the conclusion of another statement, and derive its hypotheses.

        `values` replaces parameters of the statement, by name. The others stay as they are.

        Parameters
        ----------
        statement : Statement
            The statement to cite.
        *reasons : Reason
            They must give the hypotheses that this proof's statement does not share.
        **values : Operand
            A term for each parameter to replace.
        """
        names = [parameter.label.name for parameter in statement.parameters]
        if unknown := set(values) - set(names):
            raise KernelError(f"{statement.name} has the parameters {names}, not {unknown}")
        arguments = [values.get(x.label.name, x) for x in statement.parameters]
        implication = rules.cite_statement(statement.name, statement.formula)(*arguments)
        needed = set(walk_subterms(implication.formula.arguments[0]))
        shared = [fact for fact in self._hypotheses.values() if fact.formula in needed]
        outer = self._known
        self._known = outer + shared
        try:
            return self.apply(implication, *reasons)
        finally:
            self._known = outer

    def induct(self, n: Term, formula: Term, *reasons: Reason) -> Fact:
        """Derive ``for all n, formula``. The reasons must give the base case and the step.

        A reason may mention `n` freely, such as the step from `n` to ``n + 1`` itself.

        Parameters
        ----------
        n : Term
            A variable of sort INDEX, which no open assumption has free.
        formula : Term
            The induction hypothesis.
        *reasons : Reason
            Further facts, axioms and definitions, as `Proof` describes them.
        """
        claim = for_all(n, formula)
        base = open_binder(claim, to_term(0))[0]
        step = implies(formula, open_binder(claim, n + 1)[0])
        cases = [self.derive(base, *reasons), rules.generalize(self.derive(step, *reasons), n)]
        return self.apply(rules.state_induction(claim), cases)

    def obtain(self, fact: Fact) -> tuple[Term, Fact]:
        """Return a witness of an existential fact, and the fact about it.

        Parameters
        ----------
        fact : Fact
            Its outermost operator must be an existential quantifier.
        """
        if fact.formula.operator != "exists":
            raise KernelError(f"expected an existential fact, not {fact}")
        witness, implication = rules.choose_witness(fact.formula)
        return witness, self.apply(implication, fact)

    def exhibit(self, goal: Term, witness: Operand, *reasons: Reason) -> Fact:
        """Derive an existential goal from its instance at `witness`.

        Parameters
        ----------
        goal : Term
            An existential formula.
        witness : Operand
            A term of the variable's sort.
        *reasons : Reason
            They must give the instance.
        """
        if goal.operator != "exists":
            raise KernelError(f"expected an existential goal, not {goal}")
        return self.apply(rules.instantiate_quantifier(goal, witness), *reasons)

    def equate(self, left: Term, right: Term, *reasons: Reason) -> Fact:
        """Derive that two binders of one kind are equal, from the equality of their bodies.

        Parameters
        ----------
        left, right : Term
            Binders with the same operator.
        *reasons : Reason
            They must give the equality for every value of the bound variable.
        """
        return self.apply(rules.state_extensionality(left, right), *reasons)

    def rewrite(self, fact: Fact, *equations: Fact) -> Fact:
        """Replace the left side of each equation by its right side, also under binders.

        Parameters
        ----------
        fact : Fact
            Occurrences in it are matched syntactically.
        *equations : Fact
            They are applied in order.
        """
        for equation in equations:
            equivalence = rules.replace_equals(fact.formula, equation)
            goal = equivalence.formula.arguments[1]
            fact = rules.derive_by_arithmetic(goal, [fact, equivalence], Method.LINEAR)
        return fact

    def unfold(self, term: Term, *definitions: Reason) -> Fact:
        """Return the equation of a term with its expansion. The default is its outermost symbol.

        Parameters
        ----------
        term : Term
            A term of any sort.
        *definitions : Reason
            The symbols to expand.
        """
        names = self._collect_reasons(definitions).definitions or {term.function.name}
        return rules.unfold_definitions(term, names)

    def show(self, step: str, fact: Fact, *, eq: Sequence[int] = ()) -> Fact:
        """Display a fact under the title `step`, and return it. `eq` is as for `Claim`.

        Parameters
        ----------
        step : str
            The title, which may contain TeX between dollar signs.
        fact : Fact
            Its assumptions are displayed, except for the hypotheses. `close` records its citations.
        eq : Sequence[int], optional
            The numbers of the paper's equations that the step covers.
        """
        local = fact.assumptions - set(self.statement.hypotheses.values())
        sources = [AXIOMS[name].source for name in sorted(fact.axioms - self._shown_axioms)]
        self._shown_axioms |= fact.axioms
        self._shown_citations |= fact.citations
        sentences = [_format_assumptions(local)] if local else []
        if sources:
            names = "; ".join(source.partition(". ")[0] for source in sources)
            sentences.append(f"Axioms used: {names}.")
        self._record_fact(step, fact, " ".join(sentences), eq)
        return fact

    def close(self, *reasons: Reason) -> Check:
        """Derive the conclusion, and record the proof in the ledger.

        Parameters
        ----------
        *reasons : Reason
            Further facts, axioms and definitions, as `Proof` describes them.

        Raises
        ------
        KernelError
            If the conclusion depends on an assumption that is not a hypothesis.
        """
        fact = self.derive(self.statement.conclusion, *reasons)
        if undischarged := fact.assumptions - set(self.statement.hypotheses.values()):
            raise KernelError(f"the proof of {self.statement.name} assumes {set(undischarged)}")
        # A shown step is displayed as proved, so the build must also confirm what it cites.
        citations = fact.citations | self._shown_citations
        uses = dict(sorted(citations))
        if len(uses) < len(citations) and UNPROVED not in uses:
            raise KernelError(f"the proof cites two versions of one statement: {citations}")
        steps = _format_count(self._step_count, "step")
        axioms = _format_count(len(fact.axioms), "textbook axiom")
        detail = f"The kernel derived this from the hypotheses in {steps}, with {axioms}."
        check = self._record_fact(f"Conclusion: {self.statement.title}", fact, detail, ())
        if not check.failed:
            record = ProofRecord(
                claim=self.statement.claim,
                statement=self.statement.name,
                digest=self.statement.digest,
                axioms=sorted(fact.axioms),
                uses=uses,
                step_count=self._step_count,
                seconds=self._seconds,
            )
            record_entry({"proof": record})
        return check

    def _collect_reasons(self, reasons: Sequence[Reason]) -> Reasons:
        """Combine a step's reasons with the background facts."""
        return Reasons(self._known).extend(*reasons)

    def _run_tactic(
        self,
        goal: Term,
        reasons: Sequence[Reason],
        tactic: Callable[[Reasons], Fact],
        assumptions: Iterable[Term] = (),
    ) -> Fact:
        """Run a tactic. If it fails and that does not raise, cite its goal as unproved."""
        start = time.process_time()
        self._step_count += 1
        collected = self._collect_reasons(reasons)
        try:
            return tactic(collected)
        except NotDerived as error:
            outcome: Outcome = "timeout" if error.outcome == "timeout" else "undecided"
            message = str(error)
        finally:
            self._seconds += time.process_time() - start
        premises = {*self.statement.hypotheses.values(), *assumptions}
        premises.update(*(fact.assumptions for fact in [*collected.known, *collected.facts]))
        if self.model is not None and is_refuted(implies(all_of(*premises), goal), self.model):
            outcome = "refuted"
        check = self._build_check(f"Step {self._step_count}", goal, outcome, message, ())
        record_check(check)
        return rules.cite_statement(UNPROVED, goal)

    def _record_fact(self, step: str, fact: Fact, detail: str, eq: Sequence[int]) -> Check:
        """Record a fact as a check, which is undecided if it rests on a failed step."""
        outcome: Outcome = "undecided" if UNPROVED in dict(fact.citations) else "proved"
        return record_check(self._build_check(step, fact.formula, outcome, detail, eq))

    def _build_check(
        self, step: str, formula: Term, outcome: Outcome, detail: str, eq: Sequence[int]
    ) -> Check:
        """Return the symbolic check of a formula."""
        return Check(
            claim=self.statement.claim,
            step=step,
            method="symbolic",
            outcome=outcome,
            formula=[format_term(formula)],
            detail=detail,
            equations=list(eq),
        )


def _format_assumptions(formulas: Iterable[Term]) -> str:
    """Return the sentence that lists the local assumptions of a step."""
    return f"Assuming ${format_term(all_of(*sorted(formulas, key=format_term)))}$."


def _format_count(count: int, noun: str) -> str:
    """Return a count with its noun, in the singular or the plural."""
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"


def _is_ground(fact: Fact) -> bool:
    """Return whether a fact has no quantifier."""
    return all(term.operator not in ("for_all", "exists") for term in walk_subterms(fact.formula))
