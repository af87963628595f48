"""The result of a check, and the JSON records that make up the ledger.

A record is stored in the metadata of a cell's output, so an executed notebook contains its own
ledger. ``claims.json`` lists the `ClaimRecord` of every claim. Importing this module loads neither
SymPy nor z3.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NotRequired, TypedDict

from td0lib.checks.anchors import create_anchor
from td0lib.checks.proofs.closure import InstanceRecord, ProofRecord

# Not lazy imports: `dataclass` reads its annotations, which would trigger them.
if TYPE_CHECKING:
    import sympy as sp

    from td0lib.checks.prover.lemmas import Lemma

type Method = Literal["symbolic", "interval", "exhaustive", "numeric", "statistical", "cited"]
type Outcome = Literal[
    "proved",
    "certified",
    "passed",
    "not rejected",
    "cited",
    "refuted",
    "too loose",
    "undecided",
    "timeout",
]
type ErratumKind = Literal["statement", "proof", "typo"]
type Verdict = Literal["holds", "proof-repaired", "statement-repaired"]

# The one outcome with which each method passes. Only "proved" holds for all values.
PASSING_OUTCOMES: Mapping[Method, Outcome] = frozendict(
    {
        "symbolic": "proved",
        "interval": "certified",
        "exhaustive": "passed",
        "numeric": "passed",
        "statistical": "not rejected",
        "cited": "cited",
    }
)


@dataclass(frozen=True, kw_only=True)
class Check:
    """The result of checking one step of one claim.

    Attributes
    ----------
    claim : str
        The claim's id in ``book/claims.yml``.
    step, detail : str
        The title of the step, and how its outcome was reached: text with ``$TeX$``.
    method, outcome : str
        The check passes if `outcome` is ``PASSING_OUTCOMES[method]``.
    formula : list of str
        TeX: the left side and then the rest of a relation, or else one whole formula.
    plain_formula : str
        The same as plain text, where there is such a form.
    equations : list of int
        The numbered equations of the paper that the check covers.
    margin : float or None
        log10 of the larger side over the smaller, where they are closest.
    level : float
        The probability that the check rejects a true relation.
    naive : bool
        Whether the check only compares a simulation with a final bound.
    lemma : Lemma or None
        What a symbolic check of a scalar relation has established. If the check failed under
        `collect_checks`, that is the trivial lemma, so that the later steps still run.
    """

    claim: str
    step: str
    method: Method
    outcome: Outcome
    formula: list[str]
    plain_formula: str = ""
    detail: str
    equations: list[int]
    margin: float | None = None
    level: float = 0.0
    naive: bool = False
    lemma: Lemma | None = field(default=None, repr=False)

    @property
    def anchor(self) -> str:
        """The id of the check on its page, which is made from `claim` and `step`."""
        return create_anchor(self.claim, self.step)

    @property
    def failed(self) -> bool:
        """Whether the check fails its notebook."""
        return self.outcome != PASSING_OUTCOMES[self.method]

    @property
    def detects_error(self) -> bool:
        """Whether the check shows that a formula is wrong. "undecided" and "timeout" do not."""
        return self.outcome in ("refuted", "too loose")

    def instantiate(self, values: Mapping[sp.Symbol, sp.Expr | int]) -> Lemma:
        """Return this step with symbols replaced, for ``using=`` in a later proof.

        Parameters
        ----------
        values : mapping
            The expression to substitute for each symbol. See `Lemma.instantiate`.

        Raises
        ------
        TypeError
            If the check is not a symbolic check of a scalar relation.
        """
        if self.lemma is None:
            raise TypeError(f"step '{self.step}' is not a proved scalar relation")
        return self.lemma.instantiate(values)

    def __str__(self) -> str:
        formula = self.plain_formula or f"${' '.join(self.formula)}$"
        return " ".join(f"{self.claim}, step '{self.step}': {self.outcome}: {formula}".split())

    def _ipython_display_(self) -> None:
        """Display nothing as the value of a cell: the check was displayed when it ran."""


class CheckRecord(TypedDict):
    """A `Check` without `lemma` and `plain_formula`, and with its `anchor` and its HTML."""

    claim: str
    step: str
    method: Method
    outcome: Outcome
    formula: list[str]
    detail: str
    equations: list[int]
    margin: float | None
    level: float
    naive: bool
    anchor: str
    html: str


class ErratumRecord(TypedDict):
    """The arguments of `Claim.erratum`, and the id of the erratum's element on its page."""

    claim: str
    kind: ErratumKind
    place: str
    printed: str
    why: str
    repair: str
    downstream: str
    witness: CheckRecord | None
    repair_checks: list[CheckRecord]
    anchor: str


class DefinitionRecord(TypedDict):
    """Numbered equations of a claim that are definitions, and so need no check."""

    claim: str
    equations: list[int]


class LedgerEntry(TypedDict, total=False):
    """The value of ``metadata["ledger"]`` in a cell's output. It has exactly one key."""

    check: CheckRecord
    erratum: ErratumRecord
    definition: DefinitionRecord
    proof: ProofRecord
    instance: InstanceRecord


class ProofStatus(TypedDict):
    """Whether a claim's statement is closed, its transitive axioms, and its proofs' CPU time."""

    status: Literal["closed", "partial"]
    axioms: list[str]
    seconds: float


class ClaimListing(TypedDict):
    """One entry of ``book/claims.yml``.

    Its `verdict` is the expected one. Only a claim without a registered statement lists `uses`.
    """

    id: str
    title: str
    about: str
    notebook: str
    verdict: Verdict
    uses: NotRequired[list[str]]


class ClaimRecord(TypedDict):
    """A `ClaimListing` with all that its notebook recorded: one entry of ``claims.json``."""

    id: str
    title: str
    about: str
    notebook: str
    verdict: Verdict
    uses: list[str]
    used_by: list[str]
    page: str
    url: str
    proof: ProofStatus
    checks: list[CheckRecord]
    errata: list[ErratumRecord]
    definitions: list[int]
