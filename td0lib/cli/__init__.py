"""The `td0` command. Its imports are lazy, so that `--help` loads no numerical library."""

import atexit
import gc
import io
import sys

import typer

from td0lib.cli import book_commands, constants_command, problem_commands
from td0lib.errors import BuildError, ProblemError
from td0lib.publish.interpreter import tune_interpreter

app = typer.Typer(
    help="Check, simulate and bound linear TD(0).",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("build")(book_commands.build_book)
app.command("run")(book_commands.run_single_notebook)
app.command("lab")(book_commands.open_lab)
app.command("serve")(book_commands.serve_site)
app.command("problems")(problem_commands.list_problems)
app.command("constants")(constants_command.print_constants)
app.command("report")(problem_commands.create_report)
app.command("mutate")(book_commands.mutate_formulas)


def main() -> None:
    """Run `td0`. An expected error exits with status 1 and a message, with no traceback."""
    tune_interpreter()
    atexit.register(gc.freeze)  # the collections at exit would take a third of a second
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # the console may lack Greek letters
    try:
        app()
    except (ProblemError, BuildError, OSError) as error:
        sys.exit(f"td0: {error}")
    except ModuleNotFoundError as error:
        sys.exit(
            f"td0: {error.name} is not installed. "
            "Reports and the book need td0lib installed with its [book] extra."
        )
