"""Numba compilation, with a cache that is optional and lies outside the installed package."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import cast, override

import numba
from numba.core import caching, config
from platformdirs import user_cache_dir


class _CacheLocator(caching.UserWideCacheLocator):
    """Selects NUMBA_CACHE_DIR if it is set, and otherwise the user's cache directory."""

    @override
    def get_cache_path(self) -> str:
        root = vars(config)["CACHE_DIR"] or Path(user_cache_dir("td0lib")).expanduser()
        return str(Path(root, self.get_suitable_cache_subpath(self._py_file)))

    @override
    def get_source_stamp(self) -> str:
        # Numba stamps only the function's own file, but a kernel inlines code of its neighbours.
        return _hash_sources(Path(self._py_file).parent)


@cache
def _hash_sources(directory: Path) -> str:
    """Return a hash of the contents of the Python files in `directory`."""
    digest = hashlib.sha256()
    for path in sorted(directory.glob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


class _CacheImplementation(caching.CompileResultCacheImpl):
    """Omits Numba's other locators, which fall back to the package's own directory."""

    _locator_classes = [_CacheLocator]


class _FaultTolerantCache(caching.FunctionCache):
    """Treats an unreadable entry as a cache miss, and skips a write that fails."""

    _impl_class = _CacheImplementation

    @override
    def load_overload(self, sig: object, target_context: object) -> object:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # Unpickling a corrupt file can raise an exception of any type.
            self._reset_index()
            return None

    @override
    def save_overload(self, sig: object, data: object) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)

    def _reset_index(self) -> None:
        """Replace the index by an empty one, or disable the cache if that fails."""
        try:
            self.flush()
        except OSError:
            self.disable()


def jit[**Parameters, Result](
    function: Callable[Parameters, Result], **options: object
) -> Callable[Parameters, Result]:
    """Compile a function with ``numba.njit``, releasing the GIL.

    The machine code is cached in ``NUMBA_CACHE_DIR``, or else in the user's cache directory. If
    that is not writable, each process compiles the function again. A corrupt entry is replaced.
    So is any entry once a file in the function's directory changes, so keep its callees there.

    Parameters
    ----------
    function : callable
        The function to compile. The values that it closes over become part of a file name.
    **options
        Passed to ``numba.njit``.

    Returns
    -------
    callable
        Numba's dispatcher, which compiles on the first call.
    """
    # Each specialization of a closure gets its own cache file: processes that compile two of them
    # at once would race for one file, and a later process could load the wrong code.
    for cell in function.__closure__ or ():
        function.__qualname__ += f"_{cell.cell_contents}"
    dispatcher = cast(Callable[..., Callable[Parameters, Result]], numba.njit)(
        function, nogil=True, **options
    )
    with suppress(RuntimeError):  # There is no writable cache directory.
        vars(dispatcher)["_cache"] = _FaultTolerantCache(function)
    return dispatcher
