"""Execute a notebook with papermill, and detect the failures that would otherwise exit 0."""

import re

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell
from papermill.engines import NBClientEngine

from td0lib.errors import BuildError, ProblemError
from td0lib.publish.execution import input_files
from td0lib.publish.execution.forked_kernel import ForkServer
from td0lib.publish.execution.kernel import create_kernel_manager_class
from td0lib.publish.sources import get_tags

KERNEL_SPEC = frozendict(name="python3", display_name="Python 3", language="python")
# Both are far above the times on an idle machine, and only end a run that hangs.
CELL_TIMEOUT_SECONDS = 900
KERNEL_START_TIMEOUT_SECONDS = 300
ANSI_COLOR_CODE = re.compile(r"\x1b\[[0-9;]*m")
# It runs after the last cell, so its output also shows that the notebook ran to its end.
SENTINEL_SOURCE = f"from {input_files.__name__} import publish_inputs\npublish_inputs()"


def execute_notebook(
    notebook: NotebookNode, name: str, fork_server: ForkServer | None = None
) -> input_files.InputDigests:
    """Execute a notebook in place, in a new kernel.

    Parameters
    ----------
    notebook : NotebookNode
        It receives the outputs, also those up to a failure, and ``metadata.seconds``. Its
        metadata holds no local path.
    name : str
        The notebook's name in error messages.
    fork_server : ForkServer, optional
        The server that forks the kernel. By default the kernel is a new interpreter.

    Returns
    -------
    dict
        The digest of each file that the notebook read, outside the library and the environment.

    Raises
    ------
    ProblemError
        If a cell raises one: the parameters are invalid.
    BuildError
        If a cell raises anything else or times out, or the kernel exits before the last cell.
    """
    notebook.metadata = NotebookNode(kernelspec=NotebookNode(KERNEL_SPEC), papermill=NotebookNode())
    sentinel_cell = new_code_cell(SENTINEL_SOURCE)
    notebook.cells.append(sentinel_cell)
    try:
        with create_kernel_manager_class(fork_server) as kernel_manager_class:
            NBClientEngine.execute_notebook(
                notebook,
                KERNEL_SPEC["name"],
                progress_bar=False,
                start_timeout=KERNEL_START_TIMEOUT_SECONDS,
                execution_timeout=CELL_TIMEOUT_SECONDS,
                kernel_manager_class=kernel_manager_class,
            )
    except (RuntimeError, TimeoutError) as error:
        raise BuildError(f"{name}: {error}") from None
    finally:
        notebook.cells.pop()
        notebook.metadata.seconds = notebook.metadata.pop("papermill").get("duration")
        for cell in notebook.cells:
            cell.metadata = NotebookNode(tags=get_tags(cell))
    _raise_cell_error(notebook, name)
    for output in sentinel_cell.outputs:
        if input_files.MIME_TYPE in output.get("data", {}):
            return output.data[input_files.MIME_TYPE]
    raise BuildError(f"{name} stopped before its last cell.")


def _raise_cell_error(notebook: NotebookNode, name: str) -> None:
    """Raise the first error among the outputs. A call of `sys.exit` is left to the sentinel."""
    outputs = [*cell.get("outputs", []) for cell in notebook.cells]
    for output in outputs:
        if output.output_type != "error" or output.ename == "SystemExit":
            continue
        if output.ename == "ProblemError":
            raise ProblemError(output.evalue)
        if output.ename == "CheckFailed":
            raise BuildError(f"{name}: {output.evalue}")
        traceback = ANSI_COLOR_CODE.sub("", "\n".join(output.traceback))
        raise BuildError(f"{name}: {traceback}")
