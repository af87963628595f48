"""Checks of a statement on a concrete model: an example, or a certified counterexample."""

from collections.abc import Iterator
from dataclasses import dataclass

import mpmath as mp

from td0lib.checks.claim import record_check, record_entry
from td0lib.checks.kernel.syntax import for_all
from td0lib.checks.kernel.terms import OUTCOME, REAL, Term, walk_subterms
from td0lib.checks.proofs.closure import InstanceRecord
from td0lib.checks.proofs.evaluation import Evaluator
from td0lib.checks.proofs.latex import format_term
from td0lib.checks.proofs.model import Model
from td0lib.checks.proofs.number_systems import Value
from td0lib.checks.proofs.statement import Statement
from td0lib.checks.proofs.violation import describe_violation, find_violation, format_negation
from td0lib.checks.records import Check, Outcome
from td0lib.checks.wording import format_tex_number


@dataclass(frozen=True)
class _Case:
    """One formula that a conclusion asserts where its guards hold.

    `sides` has both values of an inequality between positive numbers, and is otherwise None.
    """

    holds: bool
    sides: tuple[Value, Value] | None = None

    @property
    def margin(self) -> float:
        """The distance between `sides`, in decades."""
        assert self.sides is not None
        left, right = self.sides
        return float(abs(mp.log10(right / left)))


def check_instance(step: str, statement: Statement, model: Model) -> Check:
    """Check that a model satisfies the hypotheses, and evaluate the conclusion on it.

    The outcome is "refuted" if the conclusion is false. It is "undecided" if a hypothesis is
    false, or if no value in the model's ranges satisfies the guards of the conclusion.

    Parameters
    ----------
    step : str
        The title of the check.
    statement : Statement
        The statement to evaluate.
    model : Model
        The values of its symbols, and the ranges of its quantifiers.
    """
    evaluator = Evaluator(model)
    violated = _list_violated_hypotheses(statement, evaluator)
    cases = [] if violated else list(_generate_cases(statement.conclusion, evaluator, ()))
    outcome: Outcome = "passed" if all(case.holds for case in cases) else "refuted"
    detail = (
        f"The hypotheses hold on {_describe_model(model)}. "
        f"Instances of the conclusion that were evaluated: {len(cases):,}."
    )
    inequalities = [case for case in cases if case.sides is not None]
    closest = min(inequalities, key=lambda case: case.margin, default=None)
    if closest is not None and closest.sides is not None:
        smaller, larger = map(format_tex_number, sorted(closest.sides))
        detail += f" The closest pair of positive sides is ${smaller}$ and ${larger}$."
    if not cases:
        outcome = "undecided"
        detail = (
            f"The model violates the hypotheses {violated}." if violated else "No case applies."
        )
    check = Check(
        claim=statement.claim,
        step=step,
        method="numeric",
        outcome=outcome,
        formula=[format_term(statement.conclusion)],
        plain_formula=f"the conclusion of {statement.name}",
        detail=detail,
        equations=[],
        margin=closest.margin if closest else None,
    )
    record_check(check)
    if not check.failed:
        record = InstanceRecord(
            claim=statement.claim, statement=statement.name, digest=statement.digest, kind="example"
        )
        record_entry({"instance": record})
    return check


def certify_counterexample(step: str, statement: Statement, model: Model) -> Check:
    """Certify in exact and interval arithmetic that a model violates the conclusion.

    The model's numbers must be exact, and its sample space exhaustive. A hypothesis that
    quantifies over indices is decided on the model's range only, as the check's detail says. The
    check shows the first case that fails, with both its sides and the values of the constants. It
    can be the `witness` of an erratum.

    Parameters
    ----------
    step : str
        The title of the check.
    statement : Statement
        The statement to refute.
    model : Model
        The values of its symbols, and the ranges of its quantifiers.

    Raises
    ------
    ValueError
        If the sample space is not exhaustive, or the conclusion could be false only because the
        model's ranges are finite.
    """
    if not _is_finitely_refutable(statement.conclusion, is_positive=True):
        raise ValueError(
            f"the conclusion of {statement.name} asserts existence over an infinite range, which "
            "no finite model refutes: use certify_coin_counterexample"
        )
    if not model.space.is_exhaustive:
        raise ValueError("a counterexample needs every path: use enumerate_paths")
    evaluator = Evaluator(model, exact=True)
    violated = _list_violated_hypotheses(statement, evaluator)
    if violated:
        detail = f"The model violates the hypotheses {violated}."
        return record_counterexample(step, statement, "undecided", detail)
    detail = f"The hypotheses hold exactly on {_describe_model(model)}."
    violation = find_violation(statement.conclusion, evaluator)
    if violation is None:
        return record_counterexample(
            step, statement, "refuted", f"{detail} So does the conclusion."
        )
    values = describe_violation(violation, statement.hypotheses.values(), evaluator)
    formula = format_negation(violation.formula, evaluator)
    return record_counterexample(step, statement, "certified", f"{values} {detail}", formula)


def record_counterexample(
    step: str, statement: Statement, outcome: Outcome, detail: str, formula: list[str] | None = None
) -> Check:
    """Record a certifier's outcome, and the instance if it is certified. Not for notebooks.

    Parameters
    ----------
    step : str
        The title of the check.
    statement : Statement
        The statement whose negation was examined.
    outcome : Outcome
        The certifier's result.
    detail : str
        What the result rests on, or why it is not certified.
    formula : list of str, optional
        The TeX of the case that fails. The default is the negated conclusion.
    """
    check = Check(
        claim=statement.claim,
        step=step,
        method="interval",
        outcome=outcome,
        formula=formula or [format_term(~statement.conclusion)],
        plain_formula=f"the negated conclusion of {statement.name}",
        detail=detail,
        equations=[],
    )
    record_check(check)
    if not check.failed:
        record = InstanceRecord(
            claim=statement.claim,
            statement=statement.name,
            digest=statement.digest,
            kind="counterexample",
        )
        record_entry({"instance": record})
    return check


def is_refuted(formula: Term, model: Model) -> bool:
    """Return whether a formula is false on a model, for some values of its free variables.

    A variable without a value ranges as a quantified one does. The answer is False if the model
    cannot evaluate the formula, or if the formula depends on the choice of a witness.

    Parameters
    ----------
    formula : Term
        The goal of a step, with its premises.
    model : Model
        The values of its symbols, and the ranges of its quantifiers.
    """
    if any(term.operator == "choice" for term in walk_subterms(formula)):
        return False
    variables = [x for x in formula.variables if x.label.name not in model.values]
    try:
        return not Evaluator(model).evaluate(for_all(variables, formula))
    except ValueError:
        return False


def _is_finitely_refutable(formula: Term, *, is_positive: bool) -> bool:
    """Return whether restricting the quantifiers' ranges can only make the conclusion truer.

    `is_positive` is False under an odd number of negations, within the conclusion.
    """
    if formula.operator in ("and", "or"):
        polarities = [is_positive] * len(formula.arguments)
    elif formula.operator == "not":
        polarities = [not is_positive]
    elif formula.operator == "implies":
        polarities = [not is_positive, is_positive]
    elif formula.operator == ("for_all" if is_positive else "exists"):
        polarities = [is_positive]
    else:
        return not _has_infinite_range(formula)
    return all(
        _is_finitely_refutable(argument, is_positive=polarity)
        for argument, polarity in zip(formula.arguments, polarities, strict=True)
    )


def _has_infinite_range(term: Term) -> bool:
    """Return whether a term, or a definition in it, quantifies over anything but outcomes."""
    for subterm in walk_subterms(term):
        is_quantifier = subterm.operator in ("for_all", "exists", "choice")
        if is_quantifier and subterm.label.sort is not OUTCOME:
            return True
        body = subterm.function.body if subterm.operator == "apply" else None
        if body is not None and _has_infinite_range(body.term):
            return True
    return False


def _list_violated_hypotheses(statement: Statement, evaluator: Evaluator) -> list[str]:
    """Return the names of the hypotheses that are false on the evaluator's model."""
    hypotheses = statement.hypotheses.items()
    return [name for name, formula in hypotheses if not evaluator.evaluate(formula)]


def _describe_model(model: Model) -> str:
    """Return the size of a model in words."""
    path_count = len(model.space.weights)
    kind = "all" if model.space.is_exhaustive else "a sample of"
    paths = "one path" if path_count == 1 else f"{kind} {path_count:,} paths"
    return f"{paths}, for indices up to {max(model.indices):,}"


def _generate_cases(
    formula: Term, evaluator: Evaluator, stack: tuple[Value, ...]
) -> Iterator[_Case]:
    """Yield the cases of a formula, through universal quantifiers, guards and conjunctions."""
    arguments = formula.arguments
    if formula.operator == "for_all":
        for value in evaluator.list_range(formula):
            yield from _generate_cases(arguments[0], evaluator, (value, *stack))
    elif formula.operator == "and":
        for argument in arguments:
            yield from _generate_cases(argument, evaluator, stack)
    elif formula.operator == "implies":
        if evaluator.evaluate(arguments[0], stack):
            yield from _generate_cases(arguments[1], evaluator, stack)
    else:
        sides = None
        if formula.operator in ("less", "less_equal") and REAL.includes(arguments[0].sort):
            left, right = (evaluator.evaluate(side, stack) for side in arguments)
            sides = (left, right) if left > 0 and right > 0 else None
        yield _Case(evaluator.evaluate(formula, stack), sides)
