"""Derive each claim's verdict from the ledger, and compare it with the expected verdict."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from graphlib import TopologicalSorter

lazy from nbformat import NotebookNode

from td0lib.checks.anchors import create_anchor
from td0lib.checks.proofs.closure import Closure, ClosureError, derive_closures
from td0lib.checks.records import (
    PASSING_OUTCOMES,
    ClaimListing,
    ClaimRecord,
    ErratumRecord,
    LedgerEntry,
    Verdict,
)
lazy from td0lib.checks.axioms import AXIOMS

# The limit on the probability that any statistical check of the book rejects a true relation.
MAX_FALSE_ALARM_PROBABILITY = 1e-6


class LedgerError(Exception):
    """The executed notebooks and ``book/claims.yml`` disagree."""


def read_entries(notebook: NotebookNode) -> Iterator[LedgerEntry]:
    """Yield the ledger entries of an executed notebook, in the order of its outputs.

    Parameters
    ----------
    notebook : NotebookNode
        A notebook whose outputs include those of `display_entry`.
    """
    for cell in notebook["cells"]:
        for output in cell.get("outputs", []):
            metadata = output.get("metadata", {})
            if "ledger" in metadata:
                yield metadata["ledger"]


def _derive_verdict(errata: Sequence[ErratumRecord]) -> Verdict:
    """Return the verdict of a claim whose checks pass: its most serious erratum decides."""
    kinds = {erratum["kind"] for erratum in errata}
    if "statement" in kinds:
        return "statement-repaired"
    if "proof" in kinds:
        return "proof-repaired"
    return "holds"


def derive_verdicts(
    listings: Sequence[ClaimListing],
    notebooks: Mapping[str, NotebookNode],
    digests: Mapping[str, str] = frozendict(),
    assumed: Collection[str] = (),
) -> list[ClaimRecord]:
    """Collect each claim's records, and confirm that they give the expected verdict.

    A claim with a registered statement needs a closed proof: of the printed statement, or of the
    repaired one if the printed one has a counterexample. Nothing in `listings` can waive that.

    Parameters
    ----------
    listings : sequence of ClaimListing
        The content of ``book/claims.yml``.
    notebooks : mapping
        Each executed notebook, by name.
    digests : mapping
        The digest of each registered statement, by its name ``claim/variant``.
    assumed : collection of str
        Statements to take as closed, because their notebooks did not run.

    Returns
    -------
    list of ClaimRecord
        One for each listing, in the same order.

    Raises
    ------
    LedgerError
        If a notebook writes to a claim of another notebook; if a claim has no checks, a failed
        check, an open proof, an unlisted dependency or an unexpected verdict; if proofs cite each
        other in a cycle or use an unknown axiom; or if the statistical checks together exceed
        `MAX_FALSE_ALARM_PROBABILITY`.
    graphlib.CycleError
        If a claim depends on itself.
    """
    claims = {listing["id"]: _create_claim_record(listing) for listing in listings}
    entries = []
    for name, notebook in notebooks.items():
        for entry in read_entries(notebook):
            _add_entry(entry, claims, name)
            entries.append(entry)

    closures = _derive_closures(entries, digests, assumed)
    errors = []
    for claim_id, claim in claims.items():
        claim_errors = list(_find_claim_errors(claim, claims))
        if claim_id in closures:
            claim_errors += _find_proof_errors(claim, closures[claim_id])
            _add_closure(claim, closures[claim_id])
        errors += [f"{claim_id}: {error}" for error in claim_errors]
    if errors:
        raise LedgerError("\n".join(errors))

    TopologicalSorter({claim_id: claim["uses"] for claim_id, claim in claims.items()}).prepare()
    for claim_id, claim in claims.items():
        claim["used_by"] = [other["id"] for other in claims.values() if claim_id in other["uses"]]

    level = sum(check["level"] for claim in claims.values() for check in claim["checks"])
    if level > MAX_FALSE_ALARM_PROBABILITY:
        raise LedgerError(f"the statistical checks raise a false alarm with probability {level:g}")
    return list(claims.values())


def _create_claim_record(listing: ClaimListing) -> ClaimRecord:
    """Return the record of a claim before any notebook has been read."""
    page = f"notebooks/{listing['notebook']}.html"
    return {
        **listing,
        "uses": listing.get("uses", []),
        "used_by": [],
        "page": page,
        "url": f"{page}#{create_anchor(listing['id'])}",
        "proof": {"status": "partial", "axioms": [], "seconds": 0},
        "checks": [],
        "errata": [],
        "definitions": [],
    }


def _derive_closures(
    entries: Sequence[LedgerEntry], digests: Mapping[str, str], assumed: Collection[str]
) -> dict[str, Closure]:
    """Return what the proofs and instances among `entries` establish about each claim."""
    proofs = [entry["proof"] for entry in entries if "proof" in entry]
    instances = [entry["instance"] for entry in entries if "instance" in entry]
    for proof in proofs:
        unknown_axioms = [name for name in proof["axioms"] if name not in AXIOMS]
        if unknown_axioms:
            raise LedgerError(f"{proof['statement']} rests on unlisted axioms: {unknown_axioms}")
    try:
        return derive_closures(digests, proofs, instances, assumed)
    except ClosureError as error:
        raise LedgerError(str(error)) from None


def _add_closure(claim: ClaimRecord, closure: Closure) -> None:
    """Set the claim's proof status, and its dependencies to those that its proofs cite."""
    claim["uses"] = closure.uses
    claim["proof"] = {
        "status": closure.status,
        "axioms": closure.axioms,
        "seconds": closure.seconds,
    }


def _find_proof_errors(claim: ClaimRecord, closure: Closure) -> Iterator[str]:
    """Yield a message for each reason that the claim's proofs do not support its verdict."""
    variant = "repaired" if closure.is_repaired else "printed"
    if closure.status != "closed":
        yield (
            f"the {variant} statement is not closed: it needs a proof, an instance of its "
            "hypotheses, and closed proofs of all that it cites"
        )
    if closure.is_repaired != (claim["verdict"] == "statement-repaired"):
        article = "a" if closure.is_repaired else "no"
        yield (
            f"the printed statement has {article} certified counterexample, and claims.yml expects "
            f"{claim['verdict']}"
        )
    if claim["uses"]:
        yield "claims.yml lists `uses`, which come from the proof"


def _add_entry(entry: LedgerEntry, claims: Mapping[str, ClaimRecord], notebook_name: str) -> None:
    """Append the entry's record to its claim, which must belong to the named notebook."""
    closure_record = entry.get("proof") or entry.get("instance")
    record = closure_record or entry.get("check") or entry.get("erratum") or entry["definition"]
    claim = claims.get(record["claim"])
    if claim is None or claim["notebook"] != notebook_name:
        raise LedgerError(
            f"{notebook_name} writes to {record['claim']}, which claims.yml does not give to it"
        )
    if "check" in entry:
        claim["checks"].append(entry["check"])
    elif "erratum" in entry:
        claim["errata"].append(entry["erratum"])
    elif "definition" in entry:
        claim["definitions"] += entry["definition"]["equations"]


def _find_claim_errors(claim: ClaimRecord, claims: Mapping[str, ClaimRecord]) -> Iterator[str]:
    """Yield a message for each reason that the claim cannot be published."""
    if all(check["method"] == "cited" for check in claim["checks"]):
        yield "has no checks"
    for check in claim["checks"]:
        if check["outcome"] != PASSING_OUTCOMES[check["method"]]:
            yield f"step '{check['step']}' is {check['outcome']}"
    verdict = _derive_verdict(claim["errata"])
    if verdict != claim["verdict"]:
        yield f"the checks give the verdict {verdict}, and claims.yml expects {claim['verdict']}"
    for dependency in claim["uses"]:
        if dependency not in claims:
            yield f"uses {dependency}, which is not listed"
