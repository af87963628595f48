"""The client of `fork_server`: a Jupyter provisioner whose kernels are forks of that server."""

import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import Self, override

from jupyter_client.connect import KernelConnectionInfo
from jupyter_client.provisioning import LocalProvisioner

SERVER_MODULE = f"{__package__}.fork_server"


class ForkServer:
    """A running fork server, as a context manager. Several threads may share it.

    Parameters
    ----------
    environment : mapping
        The server's environment variables, which take effect when it imports the libraries.
    """

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._lock = threading.Lock()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", SERVER_MODULE],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C goes to the build, which shuts the kernels down
            text=True,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self._process.kill()
        self._process.communicate()

    def fork_kernel(self, arguments: list[str], environment: Mapping[str, str]) -> int:
        """Start a kernel, and return its process ID.

        Parameters
        ----------
        arguments : list of str
            The kernel application's command-line arguments.
        environment : mapping
            Environment variables to set in the kernel.

        Raises
        ------
        RuntimeError
            If the server has exited.
        """
        requests, replies = self._process.stdin, self._process.stdout
        assert requests is not None and replies is not None
        with self._lock:
            with suppress(BrokenPipeError):
                request = {"arguments": arguments, "environment": dict(environment)}
                print(json.dumps(request), file=requests, flush=True)
            reply = replies.readline()
        if not reply:
            raise RuntimeError(f"{SERVER_MODULE} exited with status {self._process.wait()}.")
        return int(reply)


class ForkProvisioner(LocalProvisioner):
    """Manages a kernel that is a child of `server`, and so has no ``Popen`` object."""

    server: ForkServer

    @property
    @override
    def has_process(self) -> bool:
        """Whether a kernel was launched and has not been seen to exit."""
        return self.pid is not None

    @override
    async def launch_kernel(self, cmd: list[str], **options: object) -> KernelConnectionInfo:
        """Fork a kernel with the arguments that follow ``-m MODULE`` in `cmd`."""
        arguments = cmd[cmd.index("-m") + 2 :]
        self.pid = self.server.fork_kernel(arguments, self.kernel_spec.env)
        return self.connection_info

    @override
    async def poll(self) -> int | None:
        """Return None while the kernel runs, then 0: only its parent gets the exit status."""
        if self.pid is not None:
            try:
                os.kill(self.pid, 0)
            except ProcessLookupError:
                self.pid = None
        return None if self.has_process else 0

    @override
    async def send_signal(self, signum: int) -> None:
        """Send `signum` to the kernel and its subprocesses."""
        if self.pid is not None:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signum)

    @override
    async def kill(self, restart: bool = False) -> None:
        """Send SIGKILL."""
        await self.send_signal(signal.SIGKILL)

    @override
    async def terminate(self, restart: bool = False) -> None:
        """Send SIGTERM."""
        await self.send_signal(signal.SIGTERM)
