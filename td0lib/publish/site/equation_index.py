"""The index of the paper's numbered equations, and where the book checks each."""

from collections.abc import Sequence
from dataclasses import dataclass

from td0lib.checks.records import CheckRecord, ClaimRecord, ErratumRecord
from td0lib.errors import BuildError
from td0lib.publish.site.equation_formulas import Equation, list_equations

EQUATION_COUNT = 41


@dataclass(frozen=True, kw_only=True)
class IndexEntry:
    """An equation, the checks that cover it, and the claims that define it or correct it."""

    equation: Equation
    checks: list[CheckRecord]
    defining_claims: list[ClaimRecord]
    errata: list[ErratumRecord]


def build_equation_index(claims: Sequence[ClaimRecord]) -> dict[int, IndexEntry]:
    """Return the entry of each equation, by number.

    Parameters
    ----------
    claims : sequence of ClaimRecord
        The claims of the whole book.

    Raises
    ------
    BuildError
        If an equation from 1 to `EQUATION_COUNT` has no formula, or has neither a check nor a
        definition.
    """
    equations = {equation.number: equation for equation in list_equations()}
    checks = [*claim["checks"] for claim in claims]
    errata = [*claim["errata"] for claim in claims]
    index = {}
    for number in range(1, EQUATION_COUNT + 1):
        if number not in equations:
            raise BuildError(f"Equation ({number}) has no formula in equation_formulas.py.")
        entry = IndexEntry(
            equation=equations[number],
            checks=[check for check in checks if number in check["equations"]],
            defining_claims=[claim for claim in claims if number in claim["definitions"]],
            errata=[erratum for erratum in errata if f"({number})" in erratum["place"]],
        )
        if not entry.checks and not entry.defining_claims:
            raise BuildError(
                f"No notebook covers equation ({number}). "
                f"Pass eq=[{number}] to a check, or call Claim.define({number})."
            )
        index[number] = entry
    return index
