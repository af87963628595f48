"""A statement: named hypotheses and a conclusion."""

from collections.abc import Mapping
from dataclasses import dataclass

from td0lib.checks.kernel.syntax import all_of, for_all, implies
from td0lib.checks.kernel.terms import FORMULA, Function, KernelError, Term, open_binder
from td0lib.checks.proofs.latex import format_pieces, format_term


@dataclass(frozen=True, eq=False)
class Statement:
    """The claim that the hypotheses imply the conclusion, for all values of the free variables.

    Attributes
    ----------
    claim : str
        The claim's id in ``book/claims.yml``.
    variant : str
        "printed", "repaired", or the name of an intermediate result that other proofs use.
    hypotheses : mapping of str to Term
    conclusion : Term
    """

    claim: str
    variant: str
    hypotheses: Mapping[str, Term]
    conclusion: Term

    def __post_init__(self) -> None:
        for name, formula in [*self.hypotheses.items(), ("conclusion", self.conclusion)]:
            if not isinstance(formula, Term) or formula.sort is not FORMULA:
                raise KernelError(f"{name} of {self.name} must be a formula, not {formula!r}")

    @property
    def name(self) -> str:
        """The identity of the statement in the ledger."""
        return f"{self.claim}/{self.variant}"

    @property
    def title(self) -> str:
        """The name for display, such as "Lemma 4.1, repaired"."""
        claim_title = self.claim.replace("-", " ").title()
        if self.variant == "printed":
            return claim_title
        if self.variant == "repaired":
            return f"{claim_title}, repaired"
        return f"{claim_title}, auxiliary result ({self.variant.replace('_', ' ')})"

    @property
    def parameters(self) -> list[Term]:
        """The free variables, sorted by name."""
        variables = all_of(*self.hypotheses.values(), self.conclusion).variables
        return sorted(variables, key=lambda variable: (variable.label.name, variable.sort.value))

    @property
    def formula(self) -> Term:
        """The statement as one formula without free variables."""
        return for_all(self.parameters, implies(all_of(*self.hypotheses.values()), self.conclusion))

    @property
    def digest(self) -> str:
        """A hash of `formula`, which covers the bodies of its definitions."""
        return self.formula.digest.hex()


def format_definition(function: Function) -> list[str]:
    """Return the defining equation of a symbol as pieces of LaTeX.

    Parameters
    ----------
    function : Function
        A symbol that has a body.
    """
    assert function.body is not None
    body = function.body.term
    first, *rest = format_pieces(body)
    if body.operator == "choice":
        first += r"\text{ such that }"
        rest = format_pieces(open_binder(body, body)[0])
    return [format_term(function(*function.body.parameters)), f"{{}}:= {first}", *rest]
