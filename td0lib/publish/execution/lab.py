"""JupyterLab on the book's notebooks: on the loopback address, with a token and this Python."""

import json
import os
import secrets
import shutil
import tempfile
from pathlib import Path
from typing import override

from jupyter_client.kernelspec import KernelSpecManager
from jupyterlab.labapp import LabApp
from jupytext import AsyncTextFileContentsManager
from traitlets import default

from td0lib.publish import sources
from td0lib.publish.execution.execute import KERNEL_SPEC
from td0lib.publish.interpreter import ALLOCATOR_ENVIRONMENT

# JupyterLab would otherwise open a jupytext script in its text editor.
SETTINGS_OVERRIDES = {
    "@jupyterlab/docmanager-extension:plugin": {"defaultViewers": {"python": "Jupytext Notebook"}},
    "@jupyterlab/apputils-extension:notification": {"fetchNews": "false"},
}


def prepare_notebook_directory(output_directory: Path) -> Path:
    """Return the directory of notebooks that the user may edit.

    Parameters
    ----------
    output_directory : Path
        An installed package is never written to, so its notebooks are copied to ``notebooks`` in
        this directory. An existing copy is kept.

    Returns
    -------
    Path
        That directory, or in a checkout the book's own.
    """
    if not sources.ROOT.is_relative_to(sources.PACKAGE):
        return sources.ROOT / "notebooks"
    directory = output_directory / "notebooks"
    directory.mkdir(parents=True, exist_ok=True)
    for path in sources.find_notebooks().values():
        if not (directory / path.name).exists():
            shutil.copyfile(path, directory / path.name)
    return directory


def run_lab(directory: Path, *, address: str, port: int, open_browser: bool) -> None:
    """Run JupyterLab in this process until it is interrupted. It prints its URL, with the token.

    Parameters
    ----------
    directory : Path
        The root of its file browser.
    address : str
        The IP address to listen on.
    port : int
        The first port to try. 0 picks a free one.
    open_browser : bool
        Whether to open that URL in the default browser.
    """
    os.environ["PYTHONPATH"] = sources.get_import_path()
    os.environ.update(ALLOCATOR_ENVIRONMENT)
    token = secrets.token_hex()
    with tempfile.TemporaryDirectory(prefix="td0-") as settings_directory:
        Path(settings_directory, "overrides.json").write_text(json.dumps(SETTINGS_OVERRIDES))
        # Arguments override the user's configuration files. They are not those of the process, so
        # other users cannot list the token.
        options = {
            "ServerApp.ip": address,
            "ServerApp.port": port,
            "ServerApp.root_dir": directory.resolve(),
            "ServerApp.open_browser": open_browser,
            "ServerApp.log_level": "WARN",
            "ServerApp.allow_root": True,  # the only user of many containers
            "ServerApp.kernel_spec_manager_class": f"{__name__}.NativeKernelSpecManager",
            "ServerApp.contents_manager_class": f"{__name__}.ScriptContentsManager",
            "LabApp.log_level": "WARN",
            "IdentityProvider.token": token,
            "LabApp.open_browser": open_browser,
            "LabApp.app_settings_dir": settings_directory,
            "LabApp.extension_manager": "readonly",  # the default queries PyPI
        }
        server = LabApp.initialize_server([f"--{name}={value}" for name, value in options.items()])
        # The server's own log omits a token that it did not generate.
        print(f"Open http://{address}:{server.port}/lab?token={token}", flush=True)
        server.start()


class NativeKernelSpecManager(KernelSpecManager):
    """Offers only this interpreter's kernel, which a user's ``python3`` spec would shadow."""

    @default("kernel_dirs")
    def _get_kernel_directories(self) -> list[str]:
        return []


class ScriptContentsManager(AsyncTextFileContentsManager):
    """Names the kernel of a notebook that has none, so that JupyterLab does not ask for it."""

    @override
    async def get(self, *arguments: object, **options: object) -> dict[str, object]:
        """Return the model of a file or a directory, as Jupyter's contents API defines it."""
        model = await super().get(*arguments, **options)
        if model["type"] == "notebook" and model["content"]:
            model["content"]["metadata"].setdefault("kernelspec", dict(KERNEL_SPEC))
        return model
