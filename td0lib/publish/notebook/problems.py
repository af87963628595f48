"""The problems that a page runs on."""

from collections.abc import Iterable

from td0lib.model.load import load
from td0lib.model.problem import Problem


def load_distinct_problems(sources: Iterable[str]) -> list[Problem]:
    """Load each source once, in order, as a page's parameter may repeat one of its fixed problems.

    Parameters
    ----------
    sources : iterable of str
        Catalog names or paths.

    Returns
    -------
    list of Problem
        One problem for each distinct source.
    """
    return [load(source) for source in dict.fromkeys(sources)]
