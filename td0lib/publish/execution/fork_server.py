"""A process that imports the libraries once, and forks a new kernel for each request.

The imports take about as long as a short notebook. A fork executes one notebook and exits, so
notebooks share no state. A request is a line of JSON on stdin, with the kernel's ``arguments`` and
``environment``. The reply is a line on stdout with its process ID. The server exits when stdin
closes, and its kernels exit with it.
"""

import gc
import importlib
import json
import os
import pkgutil
import signal
import sys
from contextlib import redirect_stdout, suppress

import matplotlib
from numba.core.registry import cpu_target

from td0lib.publish.execution.kernel_launcher import UnconfiguredKernelApp, configure_interpreter

# Modules that most notebooks load, and that the library imports lazily or not at all.
PRELOADED_MODULES = (
    "ipykernel.debugger",
    "jinja2",
    "matplotlib.backends.backend_agg",
    "scipy.linalg",
    "scipy.optimize",
    "scipy.sparse.csgraph",
    "scipy.sparse.linalg",
    "scipy.stats",
    "sympy.combinatorics",
    "sympy.physics.units",
)
PRELOADED_SUBPACKAGES = (
    "checks",
    "guarantees",
    "model",
    "publish.notebook",
    "publish.statement",
    "statements",
    "theory",
    "truth",
)


def _preload_modules() -> None:
    """Import what notebooks use. An import that fails here fails again in a notebook's cell."""
    matplotlib.rcdefaults()
    cpu_target.target_context.refresh()  # Numba does this before it loads its first function
    with suppress(Exception):
        for name in PRELOADED_MODULES:
            importlib.import_module(name)
        for name in PRELOADED_SUBPACKAGES:
            package = importlib.import_module(f"td0lib.{name}")
            for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
                importlib.import_module(module.name)


def _run_kernel(arguments: list[str], environment: dict[str, str]) -> None:
    """In a fork, detach from the server's session and pipes, and run a kernel until shutdown."""
    os.setsid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    null_descriptor = os.open(os.devnull, os.O_RDWR)
    os.dup2(null_descriptor, sys.stdin.fileno())
    os.dup2(null_descriptor, sys.stdout.fileno())
    os.environ.update(environment)
    UnconfiguredKernelApp.launch_instance(arguments, parent_handle=os.getppid())


def _serve_requests() -> None:
    """Fork a kernel for each line of stdin."""
    configure_interpreter()
    with redirect_stdout(sys.stderr):
        _preload_modules()
    gc.freeze()  # a collection in a fork would otherwise copy every shared page
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the system then reaps each kernel that exits
    for line in sys.stdin:
        process_id = os.fork()
        if process_id == 0:
            _run_kernel(**json.loads(line))
            return
        print(process_id, flush=True)


if __name__ == "__main__":
    _serve_requests()
