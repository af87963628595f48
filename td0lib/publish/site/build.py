"""Execute every notebook, derive the verdicts, and build the site."""

import importlib
import shutil
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from nbformat import NotebookNode

from td0lib.checks.records import ClaimRecord
from td0lib.checks.verdicts import LedgerError, derive_verdicts
from td0lib.errors import BuildError
from td0lib.publish import sources
from td0lib.publish.execution.cache import NotebookCache
from td0lib.publish.execution.kernel import start_fork_server
from td0lib.publish.mutation.records import read_mutants
from td0lib.publish.parallel import map_notebooks
from td0lib.publish.site.sphinx_client import SphinxProcess
lazy from td0lib.publish.site.chromium import find_chromium
lazy from td0lib.publish.site.render import render_site
lazy from td0lib.publish.site.stage import BookResults
lazy from td0lib.publish.site.symbol_list import check_symbols
lazy from td0lib.statements.registry import compute_digests


@dataclass(frozen=True)
class BuildSummary:
    """A build that passed.

    Attributes
    ----------
    claims : list of ClaimRecord
        The claims, as ``claims.json`` lists them.
    executed_names, reused_names : list of str
        The notebooks that were executed, and those that came from the cache.
    """

    claims: list[ClaimRecord]
    executed_names: list[str]
    reused_names: list[str]


def build_site(
    output_directory: Path,
    seed: int = 0,
    root: Path = sources.ROOT,
    *,
    clean: bool = False,
    pdf: bool = False,
) -> BuildSummary:
    """Build ``output_directory/html``. An earlier site is replaced only by a complete one.

    The verdicts are always derived again, also from notebooks that `NotebookCache` supplies.

    Parameters
    ----------
    output_directory : Path
        Its ``mutants.json`` is quoted if that was made on the same sources.
    seed : int
        The value of every notebook's ``seed`` parameter.
    root : Path
        The directory of the book's sources.
    clean : bool
        Whether to delete the cached notebooks and parsed pages first.
    pdf : bool
        Whether to print the book as a PDF too. That needs Chromium.

    Returns
    -------
    BuildSummary
        The claims, and which notebooks were executed.

    Raises
    ------
    BuildError
        If a notebook fails, a verdict differs from ``book/claims.yml``, or Sphinx warns.
    ProblemError
        If `seed` is invalid.
    """
    if pdf:
        find_chromium()  # fails now, and not after the notebooks have run
    cache_directory = output_directory / sources.CACHE_DIRECTORY_NAME
    if clean and cache_directory.exists():
        shutil.rmtree(cache_directory)
    site_fingerprint = sources.compute_site_fingerprint(root)
    mutants = read_mutants(output_directory, sources.compute_code_fingerprint(root))

    cache = NotebookCache(output_directory, seed)
    paths = sources.find_notebooks(root)
    cached = {name: cache.load(path) for name, path in paths.items()}
    stale_paths = [path for name, path in paths.items() if cached[name] is None]
    with SphinxProcess("book") as sphinx, ThreadPoolExecutor() as executor:
        digests = executor.submit(_preload_and_compute_digests)
        executed = _execute_notebooks(stale_paths, cache)
        notebooks = {name: cached[name] or executed[path] for name, path in paths.items()}
        try:
            claims = derive_verdicts(sources.read_claim_listings(root), notebooks, digests.result())
        except LedgerError as error:
            raise BuildError(str(error)) from None
        check_symbols(notebooks)

        results = BookResults(notebooks=notebooks, claims=claims, mutants=mutants, seed=seed)
        render_site(results, output_directory, root, site_fingerprint, sphinx=sphinx, pdf=pdf)
    return BuildSummary(
        claims=claims,
        executed_names=[path.stem for path in stale_paths],
        reused_names=[name for name, path in paths.items() if path not in executed],
    )


def _preload_and_compute_digests() -> dict[str, str]:
    """Import the site's modules and return the statements' digests, while the notebooks run."""
    importlib.import_module(f"{__package__}.render")
    return compute_digests()


def _execute_notebooks(paths: Collection[Path], cache: NotebookCache) -> dict[Path, NotebookNode]:
    """Execute notebooks in parallel, and store each in `cache`."""
    if not paths:
        return {}
    with start_fork_server(len(paths)) as fork_server:
        return map_notebooks(
            partial(cache.execute, fork_server=fork_server),
            paths,
            create_executor=ThreadPoolExecutor,  # each kernel is a process already
            description="Executing notebooks",
        )
