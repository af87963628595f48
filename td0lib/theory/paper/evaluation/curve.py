"""The inputs and the output of the function that prepares one result for evaluation."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import mpmath as mp

from td0lib.errors import ProblemError

# An mpmath number may overflow a float, so a table shows its logarithm.
type ConstantValues = Mapping[str, float | mp.mpf]


@dataclass(frozen=True, kw_only=True)
class BoundOptions:
    """The options of `evaluate_paper_bound`, which documents them. None selects a default."""

    sigma: float | None = None
    lam: float | None = None
    epsilon: float | None = None
    delta: float | None = None
    n_0: float | None = None
    start: float | None = None
    repaired: bool = False


@dataclass(frozen=True)
class BoundCurve:
    """A result of the paper, applied to one problem.

    Attributes
    ----------
    constants : mapping
        Its inputs and constants, by name.
    evaluate : callable
        The bound at one count n.
    min_count : float or mpmath.mpf
        The least n that satisfies the hypotheses.
    """

    constants: ConstantValues
    evaluate: Callable[[int], mp.mpf]
    min_count: float | mp.mpf = 0


def check_count(name: str, count: float, minimum: float | mp.mpf, title: str) -> None:
    """Raise ProblemError if a count is below the minimum that a result assumes.

    Parameters
    ----------
    name : str
        The argument's name.
    count, minimum : float or mpmath.mpf
        Its value, and the least that is allowed.
    title : str
        The result, such as "Lemma 5.9".
    """
    if count < minimum:
        raise ProblemError(
            f"{title} needs {name} >= {mp.nstr(mp.ceil(minimum), 17).removesuffix('.0')} on this "
            f"problem, not {count:.12g}."
        )
