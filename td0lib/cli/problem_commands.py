"""The commands that list problems and report on one."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option
lazy from rich.console import Console

from td0lib.cli.options import GammaOption, ProblemArgument
from td0lib.cli.tables import print_table
lazy from td0lib.model.catalog import get_catalog_descriptions
lazy from td0lib.model.load import load
lazy from td0lib.publish.report import write_report


def list_problems() -> None:
    """List the catalog."""
    print_table(["Name", "Problem"], get_catalog_descriptions())


def create_report(
    problem: ProblemArgument,
    *,
    epsilon: Annotated[
        float | None, Option(help="The target accuracy. Default: from the problem.")
    ] = None,
    delta: Annotated[float, Option(help="The allowed probability of missing it.")] = 0.05,
    metric: Annotated[
        Literal["parameter", "value"] | None,
        Option(help="The norm of the error. Default: value if the features are dependent."),
    ] = None,
    offset: Annotated[
        float | None, Option(help="Fix the offset in scale / (n + offset)^sigma. Default: search.")
    ] = None,
    sampling: Annotated[
        Literal["iid", "markov"], Option(help="Independent samples, or one trajectory.")
    ] = "iid",
    gamma: GammaOption = None,
    output: Annotated[Path, Option("--output", "-o", help="The HTML file to write.")] = Path(
        "report.html"
    ),
) -> None:
    """Write a report on a problem: assumptions, error, step size and samples needed."""
    with Console(stderr=True).status("Loading") as status:
        summary = write_report(
            load(problem, gamma=gamma),
            output,
            epsilon,
            delta,
            progress=status.update,
            metric=metric,
            offset=offset,
            sampling=sampling,
        )
    print(summary)
