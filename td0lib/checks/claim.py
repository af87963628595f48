"""The notebook API: each check is displayed, enters the ledger, and raises on failure."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from td0lib.checks import rendering, wording
from td0lib.checks.anchors import create_anchor
from td0lib.checks.comparison import FALSE_ALARM_PROBABILITY, compare_means, compare_values
from td0lib.checks.prover.certificates import certify_relation
from td0lib.checks.prover.lemmas import TRIVIAL_LEMMA, Lemma
from td0lib.checks.prover.matrix_identities import prove_matrix_identity
from td0lib.checks.prover.prove import prove_relation
from td0lib.checks.prover.statements import parse_hypotheses
from td0lib.checks.records import Check, ErratumKind, ErratumRecord, LedgerEntry, Outcome

_CERTIFICATE_OUTCOMES: Mapping[bool | None, Outcome] = frozendict(
    {True: "certified", False: "refuted", None: "undecided"}
)
_collected_checks: ContextVar[list[Check] | None] = ContextVar("collected_checks", default=None)


class CheckFailed(AssertionError):
    """A check has an outcome other than the passing one of its method."""


@contextmanager
def collect_checks() -> Iterator[list[Check]]:
    """Collect the checks that run in a ``with`` block, without displaying them or raising.

    Yields
    ------
    list of Check
        Every check so far, passed or failed. In nested blocks only the innermost list is filled.

    Examples
    --------
    >>> with collect_checks() as checks:
    ...     _ = Claim("lemma-1").compare("A false step", 2, "<=", 1)
    >>> [check.outcome for check in checks]
    ['refuted']
    """
    checks: list[Check] = []
    token = _collected_checks.set(checks)
    try:
        yield checks
    finally:
        _collected_checks.reset(token)


class Claim:
    """A statement of ``book/claims.yml``, to which a notebook adds checks and errata.

    Every check takes `step`, its title as text with ``$TeX$``, and `eq`, the numbered equations of
    the paper that it covers. It returns a `Check`, or raises `CheckFailed` if it does not pass.

    SymPy evaluates each side before `prove` or `certify` sees it, which can leave ``1 = 1``. Their
    `names` are then the TeX of what each side stands for, or the empty string, for display only.

    Parameters
    ----------
    id : str
        The claim's id in ``book/claims.yml``.
    """

    def __init__(self, id: str) -> None:
        self.id = id

    def prove(
        self,
        step: str,
        lhs: sp.Basic | int,
        relation: str,
        rhs: sp.Basic | int,
        *,
        given: Sequence[sp.Basic] = (),
        using: Sequence[Check | Lemma] = (),
        along: tuple[sp.Symbol, sp.Expr | int] | None = None,
        example: Mapping[sp.Expr, sp.Expr | int] | None = None,
        names: tuple[str, str] = ("", ""),
        eq: Sequence[int] = (),
    ) -> Check:
        """Prove a relation for all values that satisfy `given`.

        Parameters
        ----------
        step, names, eq
            See `Claim`.
        lhs, relation, rhs, given, along, example
            See `prove_relation`. The sides of ``"=="`` may also be matrices.
        using : sequence of Check or Lemma
            Earlier symbolic checks, or instances of them from `Check.instantiate`.
        """
        hypotheses = parse_hypotheses(given)
        if isinstance(lhs, sp.MatrixBase | sp.MatrixExpr) and relation == "==":
            left, right = sp.Tuple(lhs, rhs)  # Immutable, and so hashable.
            result = prove_matrix_identity(left, right, hypotheses)
            lemma = None
        else:
            lemmas = [item.instantiate({}) if isinstance(item, Check) else item for item in using]
            result = prove_relation(
                lhs, relation, rhs, given=hypotheses, using=lemmas, along=along, example=example
            )
            lemma = result.lemma or TRIVIAL_LEMMA
        check = Check(
            claim=self.id,
            step=step,
            method="symbolic",
            outcome=result.outcome,
            formula=wording.format_goal(result.goal, names),
            plain_formula=f"{result.goal.lhs} {relation} {result.goal.rhs}",
            detail=wording.describe_proof(result, hypotheses),
            equations=list(eq),
            lemma=lemma,
        )
        return record_check(check)

    def certify(
        self,
        step: str,
        lhs: sp.Expr | int,
        relation: str,
        rhs: sp.Expr | int,
        *,
        at: Mapping[sp.Symbol, sp.Expr | int] | None = None,
        names: tuple[str, str] = ("", ""),
        eq: Sequence[int] = (),
    ) -> Check:
        """Decide a relation between two exact numbers, in interval arithmetic.

        Every counterexample in the book is a check of this kind.

        Parameters
        ----------
        step, names, eq
            See `Claim`.
        lhs, rhs : sympy.Expr or int
            Exact numbers, or formulas in the symbols of `at`. Equal numbers that are not rational
            leave the check undecided.
        relation : {"<", "<=", "==", "!=", ">=", ">"}
            The relation to certify.
        at : mapping, optional
            An exact value for each symbol. Floors and ceilings are then taken in interval
            arithmetic, whereas SymPy's ``subs`` would round them in floating point.

        Raises
        ------
        TypeError
            If a side contains a float, or a symbol without a value of its declared kind.
        """
        certificate = certify_relation(lhs, relation, rhs, at or {})
        check = Check(
            claim=self.id,
            step=step,
            method="interval",
            outcome=_CERTIFICATE_OUTCOMES[certificate.holds],
            formula=wording.format_certificate(certificate.goal, names),
            plain_formula=wording.format_plain_certificate(certificate.goal),
            detail=wording.describe_certificate(certificate.goal),
            equations=list(eq),
        )
        return record_check(check)

    def compare(
        self,
        step: str,
        lhs: ArrayLike,
        relation: str,
        rhs: ArrayLike,
        *,
        within: float | None = None,
        rtol: float = 1e-9,
        atol: float = 0,
        exhaustive: bool = False,
        naive: bool = False,
        eq: Sequence[int] = (),
    ) -> Check:
        """Compare floats or mpmath numbers, entry by entry.

        Parameters
        ----------
        step, eq
            See `Claim`.
        lhs, rhs : array_like
            Finite numbers, broadcast against each other.
        relation : {"<", "<=", "==", ">=", ">"}
            The relation that every pair must satisfy.
        within : float, optional
            The sides of an inequality must also come within this factor for some positive pair,
            which detects a bound that was made looser. If not, the outcome is "too loose".
        rtol, atol : float
            Relative and absolute tolerances, for rounding only. Strict relations have none.
        exhaustive : bool
            Whether the entries cover every sample path or every case.
        naive : bool
            Whether the check only compares a simulation with a final bound.

        Raises
        ------
        TypeError
            If `relation` is "!=", or is "==" while `within` is set.
        ValueError
            If `relation` is unknown, or a side is empty or not finite.
        """
        result = compare_values(lhs, relation, rhs, within=within, rtol=rtol, atol=atol)
        check = Check(
            claim=self.id,
            step=step,
            method="exhaustive" if exhaustive else "numeric",
            outcome=result.outcome,
            formula=wording.format_comparison(result, relation),
            plain_formula=wording.format_plain_comparison(result, relation),
            detail=wording.describe_comparison(result, within),
            equations=list(eq),
            margin=result.margin,
            naive=naive,
        )
        return record_check(check)

    def sample(
        self,
        step: str,
        samples: ArrayLike,
        relation: str,
        value: ArrayLike,
        *,
        upper_bound: ArrayLike | None = None,
        naive: bool = False,
        eq: Sequence[int] = (),
    ) -> Check:
        """Test the mean of each column of non-negative samples against a value.

        The check fails only if confidence limits exclude the relation. Its margin says how wrong
        `value` would have to be for that.

        Parameters
        ----------
        step, eq
            See `Claim`.
        samples : array_like, shape (run_count,) or (run_count, column_count)
            One independent run in each row.
        relation : {"<=", "==", ">="}
            The relation of the true mean to `value`.
        value : array_like, shape () or (column_count,)
            The claimed mean or bound.
        upper_bound : array_like, shape () or (column_count,), optional
            A number that no sample can exceed. Required unless `relation` is "<=".
        naive : bool
            Whether the check only compares a simulation with a final bound.

        Raises
        ------
        TypeError
            If `relation` is unknown, `upper_bound` is missing, or `value` has too many entries.
        ValueError
            If a sample is negative, above `upper_bound` or not finite.
        """
        runs = np.asarray(samples, dtype=float)
        result = compare_means(runs, relation, value, upper_bound=upper_bound)
        check = Check(
            claim=self.id,
            step=step,
            method="statistical",
            outcome=result.outcome,
            formula=wording.format_sample(result, relation),
            plain_formula=f"mean {wording.format_plain_comparison(result, relation)}",
            detail=wording.describe_sample(result, len(runs)),
            equations=list(eq),
            margin=result.margin,
            level=FALSE_ALARM_PROBABILITY,
            naive=naive,
        )
        return record_check(check)

    def cite(
        self,
        step: str,
        result: str,
        tex: str,
        *,
        hypotheses: Sequence[Check] | str,
        eq: Sequence[int] = (),
    ) -> Check:
        """Record the use of a textbook result, which is never shown as proved.

        Parameters
        ----------
        step, eq
            See `Claim`.
        result, tex : str
            The name of the result, and its conclusion as TeX.
        hypotheses : sequence of Check, or str
            The checks of its hypotheses, or a sentence that says why there are none.
        """
        if not isinstance(hypotheses, str):
            hypotheses = wording.describe_checked_hypotheses([check.step for check in hypotheses])
        check = Check(
            claim=self.id,
            step=step,
            method="cited",
            outcome="cited",
            formula=[tex],
            detail=f"{result}. {hypotheses}",
            equations=list(eq),
        )
        return record_check(check)

    def define(self, *equations: int) -> None:
        """Record that these numbered equations are definitions, which need no check.

        Parameters
        ----------
        *equations : int
            The equation numbers in the paper.
        """
        rendering.display_entry({"definition": {"claim": self.id, "equations": list(equations)}})

    def erratum(
        self,
        kind: ErratumKind,
        place: str,
        *,
        printed: str,
        why: str,
        repair: str,
        downstream: str,
        witness: Check | None = None,
        repair_checks: Sequence[Check] = (),
    ) -> None:
        """Record an error in the paper.

        Parameters
        ----------
        kind : {"statement", "proof", "typo"}
            A false statement, a gap in a proof, or a typo. The first two decide the verdict.
        place : str
            Where the error is, such as "Theorem 4.3, inequality (10)". It gives the erratum its id.
        printed, why, repair, downstream : str
            What the paper prints, why that fails, what replaces it, and the effect on later
            results: text with ``$TeX$``.
        witness : Check, optional
            A counterexample from `certify`. Required for a false statement.
        repair_checks : sequence of Check
            The checks of the repair. Required except for a typo.

        Raises
        ------
        TypeError
            If `kind` is unknown, or the evidence that it requires is missing.
        """
        if kind not in ("statement", "proof", "typo"):
            raise TypeError(f"kind must be statement, proof or typo, not {kind!r}")
        if witness is not None and witness.method != "interval":
            raise TypeError(f"witness must come from certify, but its method is {witness.method}")
        if kind == "statement" and witness is None:
            raise TypeError("an erratum of kind statement needs witness=")
        if kind != "typo" and not repair_checks:
            raise TypeError(f"an erratum of kind {kind} needs repair_checks=")
        record = ErratumRecord(
            claim=self.id,
            kind=kind,
            place=place,
            printed=printed,
            why=why,
            repair=repair,
            downstream=downstream,
            witness=rendering.serialize_check(witness) if witness else None,
            repair_checks=[rendering.serialize_check(check) for check in repair_checks],
            anchor=create_anchor("erratum", place),
        )
        text = f"{self.id}, erratum ({kind}): {place}"
        rendering.display_entry({"erratum": record}, rendering.render_erratum(record), text)


def record_check(check: Check) -> Check:
    """Collect the check, or else display it and raise if it failed.

    Parameters
    ----------
    check : Check
        A check of any outcome.
    """
    collected = _collected_checks.get()
    if collected is not None:
        collected.append(check)
        return check
    record = rendering.serialize_check(check)
    rendering.display_entry({"check": record}, record["html"], str(check))
    if check.failed:
        raise CheckFailed(f"{check}. {check.detail}")
    return check


def record_entry(entry: LedgerEntry) -> None:
    """Add an entry that has no display to the ledger, except under `collect_checks`.

    Parameters
    ----------
    entry : LedgerEntry
        The record of a closed proof or of an instance.
    """
    if _collected_checks.get() is None:
        rendering.display_entry(entry)
