"""A Sphinx subprocess that starts early, so that its imports overlap with the notebooks."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Literal, Self

from td0lib.errors import BuildError
from td0lib.publish import sources

PROCESS_MODULE = f"{__package__}.sphinx_process"


class SphinxProcess:
    """A subprocess that waits for one call of `build_html`. Leaving ``with`` ends it.

    Parameters
    ----------
    mode : {"book", "page"}
        A single page may have warnings, since its links to other pages have no target.
    """

    def __init__(self, mode: Literal["book", "page"]) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", PROCESS_MODULE, mode],
            env=os.environ | {"PYTHONPATH": sources.get_import_path()},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._process:
            self._process.kill()

    def build_html(self, work_directory: Path, config_path: Path, toc_path: Path) -> None:
        """Build ``work_directory/src`` into ``work_directory/html``.

        Parameters
        ----------
        work_directory : Path
            It also receives the parsed pages, which a later process reuses.
        config_path, toc_path : Path
            Jupyter Book's configuration and table of contents.

        Raises
        ------
        BuildError
            With Sphinx's messages, if it fails.
        """
        paths = [str(path.absolute()) for path in (work_directory, config_path, toc_path)]
        _, messages = self._process.communicate(json.dumps(paths))
        if self._process.returncode:
            warnings, _, _ = messages.partition("Traceback")
            raise BuildError(f"The site did not build:\n{warnings.strip() or messages}")
