"""The output of `td0 constants`: a result's constants on a problem, as JSON values."""

import math

import mpmath as mp

from td0lib.errors import ProblemError
from td0lib.model.problem import Problem
from td0lib.theory.formula import log10
from td0lib.theory.paper.evaluation.curve import BoundOptions
from td0lib.theory.paper.evaluation.results import find_result

type ConstantsTable = dict[str, float | list[float] | None]


def build_constants_table(
    problem: Problem, name: str, options: BoundOptions, n: float | None = None
) -> ConstantsTable:
    """Tabulate theta* and the constants of a result.

    Parameters
    ----------
    problem : Problem
        It must satisfy the hypotheses of the result.
    name : str
        The result, as `find_result` takes it.
    options : BoundOptions
        As in `evaluate_paper_bound`.
    n : float, optional
        A count at which to add the bound itself, as ``log10_bound``.

    Returns
    -------
    dict
        A constant that can overflow a float appears as ``log10_NAME``. That entry is None if the
        constant is exactly zero, as on a problem without noise.

    Raises
    ------
    ProblemError
        If the result is unknown or does not apply, or even a logarithm overflows.
    """
    result = find_result(name)
    curve = result.build_curve(problem, options)
    constants = dict(curve.constants)
    if n is not None:
        count = result.parse_count(n, curve)
        constants["n"] = count
        constants["bound"] = curve.evaluate(count)
        if mp.isinf(constants["bound"]):
            raise ProblemError(f"{result.title} gives no radius as early as n = {n:.12g}.")

    table: ConstantsTable = {"theta_star": problem.theta_star.tolist()}
    for key, value in constants.items():
        if not isinstance(value, mp.mpf):
            table[key] = value
        elif value == 0:
            table[f"log10_{key}"] = None
        else:
            table[f"log10_{key}"] = _compute_finite_logarithm(key, value)
    return table


def _compute_finite_logarithm(name: str, value: mp.mpf) -> float:
    """Return log10 of a positive constant."""
    logarithm = float(log10(value))
    if math.isinf(logarithm):
        raise ProblemError(
            f"log10 of {name} overflows a float: move sigma or lambda away from the end of "
            "its range."
        )
    return logarithm
