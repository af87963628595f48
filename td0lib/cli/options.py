"""The arguments that several commands share."""

from typing import Annotated

from typer import Argument, Option

# Not `type` statements, whose help text Typer drops.
ProblemArgument = Annotated[
    str, Argument(help="A catalog name, or a .csv, .json, .yaml or .npz file.")
]
GammaOption = Annotated[
    float | None,
    Option(help="The discount, for a file that has none, such as a CSV log."),
]
