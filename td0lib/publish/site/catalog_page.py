"""What the catalog's page states about each problem."""

from dataclasses import dataclass

from td0lib.array_types import FloatArray
from td0lib.model.catalog import build_catalog_problem, get_catalog_descriptions
from td0lib.model.markov import END
from td0lib.model.problem import Problem
from td0lib.model.validation import to_dense
from td0lib.publish.formatting import format_markdown_table, format_number

MAX_TABULATED_STATES = 13  # Boyan's chain. A larger problem is stated in words only.
ROUNDING_DECIMALS = 12  # so that an entry that is 0 in exact arithmetic is shown as 0


@dataclass(frozen=True, kw_only=True)
class CatalogEntry:
    """A problem of the catalog, with its one-line description."""

    description: str
    problem: Problem

    @property
    def is_small(self) -> bool:
        """Whether the page lists every state."""
        return len(self.problem.nu) <= MAX_TABULATED_STATES

    def format_state_table(self) -> str:
        """Return a Markdown table of each state's weight, features and transitions."""
        features = to_dense(self.problem.Phi)
        table = self.problem.table
        rows = []
        for state, weight in enumerate(self.problem.nu):
            is_outcome = table.state == state
            row = {
                "$s$": str(state),
                r"$\nu(s)$": format_number(weight),
                r"$\phi(s)$": format_vector(features[state]),
                "Next state": "<br>".join(map(_format_state, table.next_state[is_outcome])),
                "Probability": "<br>".join(map(format_number, table.probability[is_outcome])),
                "Reward": "<br>".join(map(format_number, table.reward[is_outcome])),
            }
            rows.append(row)
        return format_markdown_table(rows)


def _format_state(state: int) -> str:
    """Return the number of a state, or "end" for the end of an episode."""
    return "end" if state == END else str(state)


def list_catalog_entries() -> dict[str, CatalogEntry]:
    """Build every problem of the catalog, by name."""
    return {
        name: CatalogEntry(description=description, problem=build_catalog_problem(name))
        for name, description in get_catalog_descriptions().items()
    }


def format_vector(vector: FloatArray) -> str:
    """Return a vector as Markdown. One with a single entry has no brackets.

    Parameters
    ----------
    vector : ndarray, shape (d,)
        Finite numbers.
    """
    entries = ", ".join(format_number(entry) for entry in vector.round(ROUNDING_DECIMALS))
    return entries if len(vector) == 1 else f"({entries})"
