"""Execute one notebook, check its verdicts, and save it whether it passes or fails."""

import html
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell

from td0lib.checks.proofs.closure import get_claim_id
from td0lib.checks.records import ClaimListing, ClaimRecord, Verdict
from td0lib.checks.verdicts import LedgerError, derive_verdicts, read_entries
from td0lib.errors import BuildError, ProblemError
from td0lib.publish import sources
from td0lib.publish.execution.execute import execute_notebook
from td0lib.publish.execution.parameters import read_parameters, set_parameters
from td0lib.publish.execution.run_directory import attach_gamma, format_run_label
lazy from td0lib.statements.registry import compute_digests

FAILURE_TAG = "run-failure"


@dataclass(frozen=True, kw_only=True)
class RunResult:
    """A run that passed.

    Attributes
    ----------
    notebook : NotebookNode
        The executed notebook.
    parameters : dict
        The value of each of its parameters, by name.
    claims : list of ClaimRecord
        Its claims. It is empty for a notebook that is not the book's.
    output_path : Path
        The notebook's file, in the directory of these parameters.
    latest_path : Path
        A copy of that file, which the next run replaces whatever its parameters.
    """

    notebook: NotebookNode
    parameters: dict[str, object]
    claims: list[ClaimRecord]
    output_path: Path
    latest_path: Path

    @property
    def check_count(self) -> int:
        """The number of checks that the notebook recorded."""
        return sum(1 for entry in read_entries(self.notebook) if "check" in entry)

    @property
    def verdicts(self) -> dict[str, Verdict]:
        """The verdict of each claim, by id."""
        return {claim["id"]: claim["verdict"] for claim in self.claims}


def run_notebook(
    path: Path,
    parameters: Mapping[str, object],
    output_directory: Path,
    root: Path = sources.ROOT,
    *,
    gamma: float | None = None,
) -> RunResult:
    """Execute a notebook and write it to ``output_directory/NAME/LABEL/NAME.ipynb``.

    ``LABEL`` depends on the parameters. ``output_directory/NAME.ipynb`` is a copy of the latest
    run. After a failure both files start with the error, and have the outputs up to it.

    Parameters
    ----------
    path : Path
        A jupytext script or an ``.ipynb`` file.
    parameters : Mapping
        Overrides of its parameters cell.
    output_directory : Path
        It is created if necessary.
    root : Path
        The directory of the book whose ``claims.yml`` has the expected verdicts.
    gamma : float, optional
        The discount factor of the CSV log that the parameter ``problem`` names.

    Returns
    -------
    RunResult
        The executed notebook, its claims and its paths.

    Raises
    ------
    ProblemError
        If the file or a parameter is invalid.
    BuildError
        If a cell fails, or a verdict differs from the expected one.
    """
    latest_path = output_directory / f"{path.stem}.ipynb"
    output_paths = [latest_path]
    _remove_earlier_output(latest_path, path)
    notebook = sources.read_notebook(path)
    notebook.cells = [cell for cell in notebook.cells if FAILURE_TAG not in sources.get_tags(cell)]
    try:
        set_parameters(notebook, parameters)
        if gamma is not None:
            _set_gamma(notebook, gamma, output_directory)
        values = read_parameters(notebook)
        output_path = output_directory / path.stem / format_run_label(values) / latest_path.name
        output_paths.append(output_path)
        _remove_earlier_output(output_path, path)
        execute_notebook(notebook, path.stem)
        claims = verify_claims(notebook, path.stem, root)
    except (ProblemError, BuildError) as error:
        notebook.cells.insert(0, _make_failure_cell(error))
        _write_notebook(notebook, output_paths)
        raise
    _write_notebook(notebook, output_paths)
    return RunResult(
        notebook=notebook,
        parameters=values,
        claims=claims,
        output_path=output_path,
        latest_path=latest_path,
    )


def verify_claims(
    notebook: NotebookNode, name: str, root: Path = sources.ROOT
) -> list[ClaimRecord]:
    """Derive one notebook's verdicts as the build does, assuming the statements that it cites.

    Parameters
    ----------
    notebook : NotebookNode
        An executed notebook. A renamed copy is recognised by its claims' ids.
    name : str
        Its file name without the suffix.
    root : Path
        The directory of the book whose ``claims.yml`` has the expected verdicts.

    Returns
    -------
    list of ClaimRecord
        Its claims. It is empty for a notebook that is not the book's.

    Raises
    ------
    BuildError
        If a claim does not reach its expected verdict.
    """
    listings = sources.read_claim_listings(root)
    checked_ids = {entry["check"]["claim"] for entry in read_entries(notebook) if "check" in entry}
    original_names = {listing["notebook"] for listing in listings if listing["id"] in checked_ids}
    original_names.add(name)
    # The claims that these use are checked by other notebooks, which have not run.
    expected_claims: list[ClaimListing] = [
        {**listing, "notebook": name, "uses": []}
        for listing in listings
        if listing["notebook"] in original_names
    ]
    if not expected_claims:
        return []
    digests = compute_digests()
    own_ids = {listing["id"] for listing in expected_claims}
    assumed = [statement for statement in digests if get_claim_id(statement) not in own_ids]
    try:
        return derive_verdicts(expected_claims, {name: notebook}, digests, assumed)
    except LedgerError as error:
        raise BuildError(str(error)) from None


def _make_failure_cell(error: Exception) -> NotebookNode:
    """Return a Markdown cell that shows the message of `error` as plain text."""
    source = f"**This run failed.**\n\n<pre>{html.escape(str(error))}</pre>"
    return new_markdown_cell(source, metadata={"tags": [FAILURE_TAG]})


def _set_gamma(notebook: NotebookNode, gamma: float, output_directory: Path) -> None:
    """Make the notebook's ``problem`` parameter load with the discount factor `gamma`."""
    problem = read_parameters(notebook).get("problem")
    if not isinstance(problem, str):
        raise ProblemError("gamma applies to the parameter `problem`, which this notebook lacks.")
    set_parameters(notebook, {"problem": attach_gamma(problem, gamma, output_directory)})


def _remove_earlier_output(output_path: Path, source_path: Path) -> None:
    """Delete a notebook and its page, so that an interrupted run leaves no earlier result."""
    output_path.with_suffix(".html").unlink(missing_ok=True)
    if output_path.exists() and not output_path.samefile(source_path):
        output_path.unlink()


def _write_notebook(notebook: NotebookNode, paths: list[Path]) -> None:
    """Write `notebook` to each path, creating its directory."""
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        nbformat.write(notebook, path)
