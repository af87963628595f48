"""Executed notebooks on disk, each reused only while all that it depends on is unchanged."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from td0lib.publish import sources
from td0lib.publish.execution.execute import execute_notebook
from td0lib.publish.execution.forked_kernel import ForkServer
from td0lib.publish.execution.input_files import InputDigests, compute_path_digest
from td0lib.publish.execution.parameters import read_parameters, set_parameters


@dataclass(frozen=True)
class _Entry:
    """The content of one cache file."""

    key: list[str | int | None]
    inputs: InputDigests
    notebook: dict[str, object]


class NotebookCache:
    """The last successful execution of each notebook.

    An entry is valid if these are unchanged: the notebook's file, every file of the library, the
    environment, the seed, and each other file that the notebook read. Files are compared by
    content, never by modification time.

    Parameters
    ----------
    output_directory : Path
        The build's directory. The entries are in its ``cache/notebooks``.
    seed : int
        The value of every notebook's ``seed`` parameter.
    """

    def __init__(self, output_directory: Path, seed: int = 0) -> None:
        self._directory = output_directory / sources.CACHE_DIRECTORY_NAME / "notebooks"
        self._seed = seed
        self._library_fingerprint = sources.compute_library_fingerprint()
        self._environment_fingerprint = sources.compute_environment_fingerprint()

    def load(self, path: Path) -> NotebookNode | None:
        """Return the executed notebook, or None if its entry is missing, corrupt or stale.

        Parameters
        ----------
        path : Path
            The notebook's source.
        """
        try:
            entry = _Entry(**json.loads(self._get_entry_path(path).read_bytes()))
        except FileNotFoundError, ValueError, TypeError:
            return None
        if entry.key != self._compute_key(path):
            return None
        for input_path, digest in entry.inputs.items():
            if compute_path_digest(Path(input_path)) != digest:
                return None
        return nbformat.from_dict(entry.notebook)

    def execute(self, path: Path, fork_server: ForkServer | None = None) -> NotebookNode:
        """Execute a notebook, and store it unless it or the library changed meanwhile.

        Parameters
        ----------
        path : Path
            The notebook's source.
        fork_server : ForkServer, optional
            As in `execute_notebook`, whose errors this raises.

        Returns
        -------
        NotebookNode
            The executed notebook.
        """
        self._get_entry_path(path).unlink(missing_ok=True)
        source_digest = compute_path_digest(path)
        notebook = sources.read_notebook(path)
        if "seed" in read_parameters(notebook):
            set_parameters(notebook, {"seed": self._seed})
        inputs = execute_notebook(notebook, path.stem, fork_server)
        is_library_unchanged = sources.compute_library_fingerprint() == self._library_fingerprint
        if is_library_unchanged and compute_path_digest(path) == source_digest:
            self.store(path, notebook, inputs)
        return notebook

    def store(self, path: Path, notebook: NotebookNode, inputs: InputDigests) -> None:
        """Replace a notebook's entry atomically.

        Parameters
        ----------
        path : Path
            The notebook's source.
        notebook : NotebookNode
            The result of executing it.
        inputs : dict
            The digests of the other files that it read.
        """
        entry = _Entry(key=self._compute_key(path), inputs=inputs, notebook=notebook)
        self._directory.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._directory) as directory:
            temporary_path = Path(directory, "entry.json")
            temporary_path.write_text(json.dumps(vars(entry)))
            temporary_path.replace(self._get_entry_path(path))

    def _compute_key(self, path: Path) -> list[str | int | None]:
        """Return all that is known, before execution, to determine the outputs."""
        return [
            compute_path_digest(path),
            self._library_fingerprint,
            self._environment_fingerprint,
            self._seed,
        ]

    def _get_entry_path(self, path: Path) -> Path:
        """Return the cache file of the notebook at `path`."""
        return self._directory / f"{path.stem}.json"
