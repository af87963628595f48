"""The ledger's records of proofs, and what follows from them. This loads neither SymPy nor z3."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Literal, TypedDict


class ClosureError(Exception):
    """The records contradict each other or the registered statements."""


class ProofRecord(TypedDict):
    """A closed proof. `uses` maps the name of each cited statement to its digest."""

    claim: str
    statement: str
    digest: str
    axioms: list[str]
    uses: dict[str, str]
    step_count: int
    seconds: float


class InstanceRecord(TypedDict):
    """A model of a statement's hypotheses, on which the conclusion holds or is certified false."""

    claim: str
    statement: str
    digest: str
    kind: Literal["example", "counterexample"]


@dataclass(frozen=True, kw_only=True)
class Closure:
    """What the records establish about one claim.

    Attributes
    ----------
    status : {"closed", "partial"}
        "closed" needs a proof and an example of the final statement, and closed proofs of all that
        it cites. The final statement is the repaired one if there is one, and the printed one must
        then have a counterexample.
    is_repaired : bool
        Whether the printed statement has a counterexample.
    axioms : list of str
        Those of the final statement's proof and of all that it cites.
    uses : list of str
        The other claims that the claim's proofs cite.
    seconds : float
        The CPU time of the claim's proofs.
    """

    status: Literal["closed", "partial"]
    is_repaired: bool
    axioms: list[str]
    uses: list[str]
    seconds: float


def derive_closures(
    digests: Mapping[str, str],
    proofs: Sequence[ProofRecord],
    instances: Sequence[InstanceRecord],
    assumed: Collection[str] = (),
) -> dict[str, Closure]:
    """Return the `Closure` of each claim that has a registered statement.

    Parameters
    ----------
    digests : mapping
        The digest of each registered statement, by its name ``claim/variant``.
    proofs, instances : sequence
        The records of the notebooks that ran.
    assumed : collection of str
        Statements to take as closed, because their notebooks did not run.

    Raises
    ------
    ClosureError
        If a record is about anything but a registered statement, a statement has two proofs, or a
        proof and a counterexample, or the citations have a cycle.
    """
    _require_registered(digests, proofs, instances)
    by_name = {proof["statement"]: proof for proof in proofs}
    if len(by_name) < len(proofs):
        raise ClosureError("a statement has two proofs: delete one")
    kinds = {(record["statement"], record["kind"]) for record in instances}
    if contradicted := [name for name in by_name if (name, "counterexample") in kinds]:
        raise ClosureError(f"{contradicted} have both a proof and a counterexample")
    axioms = _collect_axioms(by_name, assumed)
    closures = {}
    for claim in dict.fromkeys(map(get_claim_id, digests)):
        is_repaired = (f"{claim}/printed", "counterexample") in kinds
        final = f"{claim}/repaired" if is_repaired else f"{claim}/printed"
        own_proofs = [proof for proof in proofs if get_claim_id(proof["statement"]) == claim]
        cited = {get_claim_id(name) for proof in own_proofs for name in proof["uses"]}
        closures[claim] = Closure(
            status="closed" if final in axioms and (final, "example") in kinds else "partial",
            is_repaired=is_repaired,
            axioms=sorted(axioms.get(final, ())),
            uses=sorted(cited - {claim}),
            seconds=sum(proof["seconds"] for proof in own_proofs),
        )
    return closures


def _require_registered(
    digests: Mapping[str, str], proofs: Sequence[ProofRecord], instances: Sequence[InstanceRecord]
) -> None:
    """Raise ClosureError if a record or a citation differs from the registered statement."""
    references = [(proof["statement"], proof["digest"]) for proof in proofs]
    references += [(record["statement"], record["digest"]) for record in instances]
    references += [citation for proof in proofs for citation in proof["uses"].items()]
    for name, digest in references:
        if digests.get(name) != digest:
            raise ClosureError(f"a notebook's {name} is not the registered statement of that name")


def _collect_axioms(
    proofs: Mapping[str, ProofRecord], assumed: Collection[str]
) -> dict[str, set[str]]:
    """Return the transitive axioms of each statement whose citations are all closed."""
    sorter = TopologicalSorter({name: proof["uses"] for name, proof in proofs.items()})
    try:
        order = list(sorter.static_order())
    except CycleError as error:
        raise ClosureError(f"the proofs cite each other in a cycle: {error.args[1]}") from None
    axioms: dict[str, set[str]] = {name: set() for name in assumed}
    for name in order:
        if name in proofs and all(cited in axioms for cited in proofs[name]["uses"]):
            inherited = (axioms[cited] for cited in proofs[name]["uses"])
            axioms[name] = set(proofs[name]["axioms"]).union(*inherited)
    return axioms


def get_claim_id(name: str) -> str:
    """Return the claim that a statement belongs to.

    Parameters
    ----------
    name : str
        The statement's name, ``claim/variant``.
    """
    return name.partition("/")[0]
