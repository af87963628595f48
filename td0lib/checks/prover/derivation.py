"""Derive a statement's goal from its hypotheses, one case at a time.

`tactics` may be given only terms that are defined. This module keeps that invariant: a relation
becomes known, or is put to a tactic, only after each of its conditions is known or proved.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import sympy as sp

from td0lib.checks.prover.calculus import CalculusEvaluator
from td0lib.checks.prover.lemmas import Lemma
from td0lib.checks.prover.relations import build_relation
from td0lib.checks.prover.statements import Case, Statement
from td0lib.checks.prover.tactics import find_proof_tactic
from td0lib.checks.prover.terms import Condition, GuardedRelation, Scope
from td0lib.checks.prover.z3_backend import Solver

# The derivative tactic differentiates at most this many times. Each order repeats its proofs.
_MAX_DERIVATIVE_ORDER = 3


class DerivationError(Exception):
    """A step of the derivation could not be proved. That does not make the statement false."""


@dataclass(frozen=True)
class Anchor:
    """The value of a variable from which the derivative tactic argues."""

    variable: sp.Symbol
    value: sp.Expr


class Derivation:
    """One attempt to prove a statement.

    Parameters
    ----------
    statement : Statement
        The goal and its hypotheses.
    solver : Solver
        Decides the polynomial constraints of every step.
    """

    def __init__(self, statement: Statement, solver: Solver) -> None:
        self._statement = statement
        self._solver = solver
        self._known_by_case: list[list[sp.Rel]] | None = None

    def prove_conditions(self) -> list[list[sp.Rel]]:
        """Prove the conditions of the hypotheses and of the goal, once.

        Returns
        -------
        list of list of sympy.Rel
            For each case, the relations that are defined and true in it.

        Raises
        ------
        DerivationError
            If a condition is not proved.
        """
        if self._known_by_case is None:
            known_by_case = [self._assume_case(case) for case in self._statement.cases]
            for known in known_by_case:
                self._prove_all(self._statement.goal.conditions, known)
            self._known_by_case = known_by_case
        return self._known_by_case

    def prove_goal(self, lemmas: Sequence[Lemma], anchor: Anchor | None) -> str:
        """Prove the goal in every case, and return the names of the tactics that did.

        Parameters
        ----------
        lemmas : sequence of Lemma
            Each is applied, in order, in the cases where its hypotheses can be proved.
        anchor : Anchor or None
            If given, the goal is proved by the derivative tactic.

        Raises
        ------
        DerivationError
            If a condition or the goal is not proved.
        """
        tactics = [self._prove_case(known, lemmas, anchor) for known in self.prove_conditions()]
        return "; ".join(dict.fromkeys(tactics))

    def _assume_case(self, case: Case) -> list[sp.Rel]:
        """Return a case's relations. Their necessary conditions are assumed, the others proved."""
        known = []
        deferred = []
        for hypothesis in case:
            if all(condition.is_necessary for condition in hypothesis.conditions):
                known += hypothesis.list_pointwise_relations()
            else:
                deferred.append(hypothesis)
        for hypothesis in deferred:
            for condition in hypothesis.conditions:
                if condition.is_necessary:
                    known.append(condition.relation)
                else:
                    self._prove_all([condition], known)
            known.append(hypothesis.relation)
        return known

    def _prove_case(
        self, hypotheses: Sequence[sp.Rel], lemmas: Sequence[Lemma], anchor: Anchor | None
    ) -> str:
        """Apply the lemmas in one case, and then prove the goal."""
        known = list(hypotheses)
        failure_reasons = []
        for lemma in lemmas:
            unproved = self._find_unproved_hypothesis(lemma, known)
            if unproved is None:
                known.append(lemma.conclusion)
            else:
                failure_reasons.append(f"could not show that {unproved}, which a lemma needs")

        goal = self._statement.goal.relation
        if anchor is None:
            tactic = find_proof_tactic(goal, known, self._solver)
            if tactic is not None:
                return tactic
        elif self._follows_by_derivative(goal, known, anchor, order=1):
            return "derivative"
        raise DerivationError("; ".join(failure_reasons) or "no tactic applies")

    def _find_unproved_hypothesis(self, lemma: Lemma, known: Sequence[sp.Rel]) -> sp.Rel | None:
        """Return a hypothesis that blocks the lemma, or None if one of its cases is proved."""
        unproved = None
        for case in lemma.cases:
            conditions = [Condition(relation=relation) for relation in case]
            unproved = self._find_unproved(conditions, known)
            if unproved is None:
                break
        return unproved

    def _follows_by_derivative(
        self, goal: sp.Rel, known: Sequence[sp.Rel], anchor: Anchor, *, order: int
    ) -> bool:
        """Return True if the mean value theorem proves an inequality.

        Let s(y) be the larger side minus the smaller, with y in place of the variable x. Suppose
        that s is defined from the anchor to x, and is smooth strictly between them. Then s is
        continuous, because it is built from continuous functions. If s does not decrease on the way
        to x, the inequality at the anchor implies the inequality at x.
        """
        x = anchor.variable
        direction = self._find_direction(anchor, known)
        if direction is None:
            return False
        evaluator = CalculusEvaluator()
        start = evaluator.evaluate(anchor.value, Scope())
        y = sp.Dummy("y", real=True)
        distances = [direction * (y - start), direction * (x - y)]
        closed_range = [build_relation(distance, ">=", 0) for distance in distances]
        open_range = [build_relation(distance, ">", 0) for distance in distances]

        path = evaluator.evaluate_relation(goal, Scope(replacements={x: y}))
        if self._find_unproved(path.conditions, [*known, *closed_range]) is not None:
            return False
        at_anchor = CalculusEvaluator().evaluate_relation(goal, Scope(replacements={x: start}))
        if not self._follows(at_anchor, known):
            return False

        evaluator = CalculusEvaluator()
        slope = evaluator.differentiate(path.relation.gts - path.relation.lts, y, Scope())
        nondecreasing = build_relation(direction * slope, ">=", 0)
        known_inside = [*known, *open_range]
        if self._find_unproved(evaluator.conditions, known_inside) is not None:
            return False
        if find_proof_tactic(nondecreasing, known_inside, self._solver) is not None:
            return True
        return order < _MAX_DERIVATIVE_ORDER and self._follows_by_derivative(
            nondecreasing, known_inside, Anchor(y, start), order=order + 1
        )

    def _find_direction(self, anchor: Anchor, known: Sequence[sp.Rel]) -> int | None:
        """Return 1 if the anchor is defined and the variable is above it, -1 if below, or None."""
        for direction, relation in ((1, ">="), (-1, "<=")):
            order = build_relation(anchor.variable, relation, anchor.value)
            if self._follows(CalculusEvaluator().evaluate_relation(order, Scope()), known):
                return direction
        return None

    def _follows(self, goal: GuardedRelation, known: Sequence[sp.Rel]) -> bool:
        """Return True if the conditions of `goal`, and then its relation, are proved."""
        steps = [*goal.conditions, Condition(relation=goal.relation)]
        return self._find_unproved(steps, known) is None

    def _prove_all(self, conditions: Iterable[Condition], known: Sequence[sp.Rel]) -> None:
        """Prove the conditions in order, or raise DerivationError."""
        unproved = self._find_unproved(conditions, known)
        if unproved is not None:
            raise DerivationError(f"could not show that {unproved}, which a term needs")

    def _find_unproved(
        self, conditions: Iterable[Condition], known: Sequence[sp.Rel]
    ) -> sp.Rel | None:
        """Prove the conditions in order, and return the relation of the first that fails."""
        for condition in conditions:
            hypotheses = [*known, *(condition.bounds or ())]
            if find_proof_tactic(condition.relation, hypotheses, self._solver) is None:
                return condition.relation
        return None
