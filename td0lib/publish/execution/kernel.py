"""A Jupyter kernel of this interpreter and this library, which reads no user configuration."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import override

from ipykernel.kernelspec import make_ipkernel_cmd
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager

from td0lib.publish.execution.forked_kernel import ForkProvisioner, ForkServer
from td0lib.publish.interpreter import ALLOCATOR_ENVIRONMENT
from td0lib.publish.sources import get_import_path

LAUNCHER_MODULE = f"{__package__}.kernel_launcher"
# A socket's path has at most 103 bytes on macOS, and ours is up to 30 longer than its directory's.
MAX_SOCKET_DIRECTORY_LENGTH = 70
# The server imports more than any one notebook does, and two kernels start in parallel.
MIN_FORKED_KERNEL_COUNT = 3


@contextmanager
def start_fork_server(kernel_count: int) -> Iterator[ForkServer | None]:
    """Run a fork server for the duration of the block, if that saves time.

    Parameters
    ----------
    kernel_count : int
        The number of kernels that the block will start.

    Yields
    ------
    ForkServer or None
        None for few kernels, and outside Linux, where system libraries do not survive a fork.
    """
    if sys.platform != "linux" or kernel_count < MIN_FORKED_KERNEL_COUNT:
        yield None
        return
    with ForkServer(os.environ | _make_environment_overrides()) as server:
        yield server


@contextmanager
def create_kernel_manager_class(
    fork_server: ForkServer | None = None,
) -> Iterator[type[AsyncKernelManager]]:
    """Create the manager of one kernel, with a private directory that lasts for the block.

    Parameters
    ----------
    fork_server : ForkServer, optional
        The server that forks the kernel. By default the kernel is a new interpreter.

    Yields
    ------
    type
        A class, because nbclient takes one and passes it no options.
    """
    with tempfile.TemporaryDirectory(prefix="td0-", dir=_get_socket_parent()) as directory:

        class IsolatedKernelManager(AsyncKernelManager):
            @property
            @override
            def kernel_spec(self) -> KernelSpec:
                return _make_kernel_spec(Path(directory))

            @override
            async def start_kernel(self, **options: object) -> None:  # type: ignore[override]
                if os.name == "posix":
                    # Parallel kernels would race for TCP ports.
                    self.transport = "ipc"
                    self.ip = f"{directory}/kernel"
                if fork_server is not None:
                    provisioner = ForkProvisioner(kernel_spec=self.kernel_spec, parent=self)
                    provisioner.server = fork_server
                    self.provisioner = provisioner
                # A cell's errors arrive as outputs. The process's stream has only shutdown logs.
                await super().start_kernel(**options, stderr=subprocess.DEVNULL)

        yield IsolatedKernelManager


def _get_socket_parent() -> str:
    """Return the temporary directory, or /tmp if its path is too long for a socket."""
    directory = tempfile.gettempdir()
    if os.name == "posix" and len(os.fsencode(directory)) > MAX_SOCKET_DIRECTORY_LENGTH:
        return "/tmp"
    return directory


def _make_kernel_spec(ipython_directory: Path) -> KernelSpec:
    """Return a spec that ignores installed kernelspecs."""
    command = make_ipkernel_cmd(
        LAUNCHER_MODULE,
        extra_arguments=["--HistoryManager.enabled=False"],
        python_arguments=["-P"],
    )
    environment = _make_environment_overrides() | {"IPYTHONDIR": str(ipython_directory)}
    return KernelSpec(argv=command, env=environment, language="python")


def _make_environment_overrides() -> dict[str, str]:
    """Return fixed values for the environment variables that would change results or speed."""
    return {
        **ALLOCATOR_ENVIRONMENT,
        "PYTHONPATH": get_import_path(),
        "PYTHONOPTIMIZE": "",  # it would remove assertions
        "PYTHONWARNINGS": "",
        "MPLBACKEND": "module://matplotlib_inline.backend_inline",
        "OPENBLAS_NUM_THREADS": "1",  # notebooks run in parallel, and their matrices are small
    }
