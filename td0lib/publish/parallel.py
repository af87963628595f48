"""Process notebooks in parallel, with a progress bar."""

import os
from collections.abc import Callable, Collection
from concurrent.futures import Executor, as_completed
from pathlib import Path

from rich.progress import track

# Each worker holds its own SymPy and Numba, and the longest notebook bounds the gain from more.
MAX_WORKER_COUNT = 8


def map_notebooks[Result](
    function: Callable[[Path], Result],
    paths: Collection[Path],
    *,
    create_executor: Callable[[int], Executor],
    description: str,
) -> dict[Path, Result]:
    """Call `function` on every path. The first exception cancels the calls not yet started.

    Parameters
    ----------
    function : callable
        It must be picklable if the executor uses processes.
    paths : collection of Path
        The notebooks' files.
    create_executor : callable
        Takes the number of workers.
    description : str
        The label of the progress bar.

    Returns
    -------
    dict
        The result for each path, in the order of `paths`.
    """
    # Largest file first, as an estimate of longest first, so that no core idles at the end.
    schedule = sorted(paths, key=lambda path: path.stat().st_size, reverse=True)
    executor = create_executor(min(os.process_cpu_count() or 1, MAX_WORKER_COUNT))
    try:
        futures = {path: executor.submit(function, path) for path in schedule}
        for future in track(as_completed(futures.values()), description, total=len(futures)):
            future.result()
    finally:
        executor.shutdown(cancel_futures=True)
    return {path: futures[path].result() for path in paths}
