"""The entry point of a Sphinx process: ``python -m MODULE {book,page}``.

After its imports it reads a JSON list from stdin: a directory, the configuration and the table of
contents. It builds ``src`` into ``html`` in that directory. Jupyter Book's own command can neither
write in parallel nor rewrite all pages from cached doctrees.
"""

import importlib
import json
import os
import sys
from pathlib import Path

lazy from jupyter_book.config import get_final_config
lazy from jupyter_book.sphinx import build_sphinx
lazy from sphinx.application import Sphinx
lazy from sphinx.environment import BuildEnvironment
lazy from sphinx.util.console import nocolor

from td0lib.publish.interpreter import tune_interpreter

# The slowest imports of a build, which happen while the notebooks run.
PRELOADED_MODULES = (
    "jupyter_book.config",
    "jupyter_book.sphinx",
    "myst_nb.sphinx_ext",
    "sphinx.builders.html",
    "sphinx_book_theme",
    "sphinxcontrib.bibtex",
    "td0lib.publish.math_extension",
)


def setup(app: Sphinx) -> None:
    """Register this module as a Sphinx extension.

    Parameters
    ----------
    app : Sphinx
        The application that loads it.
    """
    app.connect("env-updated", _configure_writing)


def _configure_writing(app: Sphinx, environment: BuildEnvironment) -> None:
    """Write on every core. Reading in parallel would miss a label that two pages define."""
    app.parallel = os.process_cpu_count() or 1
    # The site has its own search index.
    for method_name in ("index_page", "dump_search_index"):
        setattr(app.builder, method_name, lambda *arguments: None)


def _build_html(mode: str, config_path: str, toc_path: str) -> int:
    """Build the pages, and return the exit status. Only the book treats a warning as an error."""
    nocolor()
    is_book = mode == "book"
    config, _ = get_final_config(
        user_yaml=Path(config_path), cli_config={"latex_individualpages": False}
    )
    overrides = {
        "extensions": [*config["extensions"], __name__],
        "external_toc_path": toc_path,
        "latex_individualpages": False,
        "nitpicky": is_book,
    }
    if not is_book:
        overrides["nb_output_stderr"] = "show"
    status = build_sphinx(
        Path("src").absolute(),
        Path("html").absolute(),
        noconfig=True,
        path_config=config_path,
        confoverrides=overrides,
        force_all=True,
        quiet=True,
        warningiserror=is_book,
        keep_going=True,
    )
    return 1 if isinstance(status, BaseException) else status


def _serve_request(mode: str) -> int:
    """Import what the build needs, wait for its paths, and return its exit status."""
    tune_interpreter()
    for name in PRELOADED_MODULES:
        importlib.import_module(name)
    work_directory, config_path, toc_path = json.load(sys.stdin)
    os.chdir(work_directory)
    return _build_html(mode, config_path, toc_path)


if __name__ == "__main__":
    sys.exit(_serve_request(sys.argv[1]))
