"""The commands that execute notebooks and serve the site."""

import importlib
import json
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated
lazy from concurrent.futures import ThreadPoolExecutor
lazy from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from typer import Argument, Option

from td0lib.cli.options import GammaOption
from td0lib.errors import BuildError, ProblemError
lazy from td0lib.publish.execution.lab import prepare_notebook_directory, run_lab
lazy from td0lib.publish.execution.single_run import RunResult, run_notebook
lazy from td0lib.publish.mutation.runner import run_mutation_tests
lazy from td0lib.publish.site.build import build_site
lazy from td0lib.publish.site.pdf import PDF_FILE_NAME
lazy from td0lib.publish.site.single_page import write_page
lazy from td0lib.publish.site.sphinx_client import SphinxProcess
lazy from td0lib.publish.sources import resolve_notebook
lazy from td0lib.statements.registry import list_statements

BUILD_DIRECTORY = Path("_build")
SITE_DIRECTORY = BUILD_DIRECTORY / "html"
RUNS_DIRECTORY = BUILD_DIRECTORY / "runs"
LOOPBACK_ADDRESS = "127.0.0.1"


def build_book(
    seed: Annotated[int, Option(help="The seed of every simulation.")] = 0,
    clean: Annotated[bool, Option("--clean", help="Reuse nothing of an earlier build.")] = False,
    pdf: Annotated[bool, Option("--pdf", help="Also print the book as a PDF.")] = False,
) -> None:
    """Execute the notebooks whose inputs changed, and build the site in _build/html."""
    summary = build_site(BUILD_DIRECTORY, seed, clean=clean, pdf=pdf)
    claims = summary.claims
    print(f"Notebooks: {len(summary.executed_names)} executed, {len(summary.reused_names)} reused.")
    check_count = sum(len(claim["checks"]) for claim in claims)
    index_path = SITE_DIRECTORY / "index.html"
    print(f"{check_count} checks of {len(claims)} claims passed. Open {index_path}")
    if pdf:
        print(f"The PDF is {SITE_DIRECTORY / PDF_FILE_NAME}")


def run_single_notebook(
    notebook: Annotated[str, Argument(help="A name such as lemma_5_8, or a .py or .ipynb file.")],
    parameters: Annotated[
        list[tuple[str, str]] | None,
        Option("-p", metavar="KEY VALUE", help="Set a parameter. May be repeated."),
    ] = None,
    gamma: GammaOption = None,
    as_json: Annotated[bool, Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Execute one notebook, check its verdicts, and write it and its page to _build/runs."""
    try:
        path = resolve_notebook(notebook)
        with SphinxProcess("page") as sphinx, ThreadPoolExecutor() as executor:
            executor.submit(_preload_page_modules)
            result = run_notebook(path, dict(parameters or []), RUNS_DIRECTORY, gamma=gamma)
            page_path = write_page(result, sphinx)
    except (ProblemError, BuildError) as error:
        if as_json:
            print(json.dumps({"passed": False, "error": str(error)}, indent=1))
        raise
    if as_json:
        print(_format_run_as_json(result, page_path))
        return
    for claim_id, verdict in result.verdicts.items():
        print(f"{claim_id}: {verdict}, as claims.yml expects.")
    print(f"{result.check_count} checks passed. Open {page_path}")
    print(f"The executed notebook is {result.output_path}")


def _preload_page_modules() -> None:
    """Import what the verdicts and the page need, while the kernel occupies one core."""
    importlib.import_module("td0lib.publish.site.single_page")
    list_statements()


def _format_run_as_json(result: RunResult, page_path: Path) -> str:
    """Return the output of ``td0 run --json`` for a run that passed."""
    record = {
        "passed": True,
        "parameters": result.parameters,
        "notebook": result.output_path,
        "page": page_path,
        "seconds": result.notebook.metadata.seconds,
        "check_count": result.check_count,
        "claims": result.claims,
    }
    return json.dumps(record, indent=1, default=str)


def open_lab(
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free port.")] = 8888,
    browser: Annotated[bool, Option(help="Open the default browser.")] = True,
) -> None:
    """Open the notebooks in JupyterLab, on this machine only."""
    if find_spec("jupyterlab") is None:
        raise ProblemError("JupyterLab is not installed. Install td0lib with [book,lab].")
    directory = prepare_notebook_directory(Path.cwd())
    run_lab(directory, address=LOOPBACK_ADDRESS, port=port, open_browser=browser)


def serve_site(
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free port.")] = 8000,
) -> None:
    """Serve the built site on this machine only."""
    if not (SITE_DIRECTORY / "index.html").exists():
        raise ProblemError(f"There is no site in {SITE_DIRECTORY}. Run `td0 build` first.")
    handler = partial(SimpleHTTPRequestHandler, directory=str(SITE_DIRECTORY))
    with ThreadingHTTPServer((LOOPBACK_ADDRESS, port), handler) as server:
        print(f"Serving http://{LOOPBACK_ADDRESS}:{server.server_port}/ until Ctrl-C.", flush=True)
        server.serve_forever()


def mutate_formulas() -> None:
    """Mutate each formula, and record which checks detect it in _build/mutants.json."""
    mutants = run_mutation_tests(BUILD_DIRECTORY)
    caught_count = sum(1 for mutant in mutants if mutant["caught_by"])
    print(f"{caught_count} of {len(mutants)} caught. See {BUILD_DIRECTORY / 'mutants.json'}")
