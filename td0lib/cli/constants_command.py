"""The command that prints the paper's constants."""

import json
import sys
from typing import Annotated

from typer import Option

from td0lib.cli.options import GammaOption, ProblemArgument
from td0lib.cli.tables import print_table
lazy from td0lib.model.load import load
lazy from td0lib.theory.paper.evaluation.constants_table import build_constants_table
lazy from td0lib.theory.paper.evaluation.curve import BoundOptions


def print_constants(
    problem: ProblemArgument,
    *,
    theorem: Annotated[
        str, Option(help="3.1, 3.5, 4.1, 4.2, 4.3, 5.1, 5.2, 5.4, 5.5, 5.7, 5.8, 5.9 or B.1.")
    ] = "3.1",
    n: Annotated[float | None, Option("--n", help="Also print the bound at this count.")] = None,
    lam: Annotated[
        float | None, Option("--lambda", help="Default: half the largest allowed.")
    ] = None,
    sigma: Annotated[
        float | None, Option(help="3.1 and Section 4: the step exponent. Default: 0.5.")
    ] = None,
    epsilon: Annotated[
        float | None, Option(help="3.5, 5.8 and B.1: the radius. Default: 0.1.")
    ] = None,
    delta: Annotated[
        float | None, Option(help="3.5: the failure probability. Default: 0.05.")
    ] = None,
    n_0: Annotated[
        float | None, Option("--n0", help="5.8 and B.1: the paper's n_0. Default: the least.")
    ] = None,
    start: Annotated[
        float | None, Option(help="4.1 and 5.8: the first update. Default: the least.")
    ] = None,
    repaired: Annotated[bool, Option("--repaired", help="Apply the book's repair.")] = False,
    gamma: GammaOption = None,
    rescale: Annotated[
        bool, Option("--rescale", help="First scale features and rewards to satisfy A2.")
    ] = False,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Print the constants of one of the paper's results."""
    loaded_problem = load(problem, gamma=gamma)
    if rescale:
        loaded_problem = loaded_problem.rescaled()
    options = BoundOptions(
        sigma=sigma, lam=lam, epsilon=epsilon, delta=delta, n_0=n_0, start=start, repaired=repaired
    )
    constants = build_constants_table(loaded_problem, theorem, options, n)
    if as_json:
        print(json.dumps(constants, allow_nan=False))
    else:
        print_table(["Constant", "Value"], constants)
    for note in loaded_problem.notes:
        print(note, file=sys.stderr)
