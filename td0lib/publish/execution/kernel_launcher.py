"""The entry point of a kernel process: IPython and Matplotlib with their default settings."""

import os
from pathlib import Path
from typing import override

import matplotlib
from ipykernel.kernelapp import IPKernelApp
from platformdirs import user_cache_dir

from td0lib.publish.execution.input_files import ignore_cached_bytecode, record_inputs
from td0lib.publish.interpreter import tune_interpreter


class UnconfiguredKernelApp(IPKernelApp):
    """A kernel that loads no configuration file and runs no startup file.

    An empty IPYTHONDIR is not enough: IPython also reads the working directory, the system's
    directories and PYTHONSTARTUP.
    """

    @override
    def load_config_file(self, *arguments: object, **options: object) -> None:
        """Skip every ``ipython_config.py`` and ``ipython_kernel_config.py``."""

    @override
    def init_code(self) -> None:
        """Skip the startup files, undo any ``matplotlibrc``, and start recording input files."""
        matplotlib.rcdefaults()
        library_directory = Path(__file__).parents[2]
        numba_cache_directory = os.getenv("NUMBA_CACHE_DIR") or user_cache_dir("td0lib")
        record_inputs(
            [library_directory, numba_cache_directory, matplotlib.get_cachedir(), self.ipython_dir]
        )


def configure_interpreter() -> None:
    """Apply the settings that must precede the library's import."""
    tune_interpreter()
    ignore_cached_bytecode()


if __name__ == "__main__":
    configure_interpreter()
    UnconfiguredKernelApp.launch_instance()
