"""Record the files that a kernel reads, so that a change to one invalidates the cached notebook."""

import hashlib
import os
import site
import sys
import sysconfig
import threading
from collections.abc import Iterable
from contextlib import suppress
from importlib import machinery
from pathlib import Path
from types import CodeType
from typing import TYPE_CHECKING, override

lazy from IPython.display import publish_display_data

if TYPE_CHECKING:
    from _typeshed.importlib import PathEntryFinderProtocol

type InputDigests = dict[str, str | None]  # by absolute path; None if it could not be read

MIME_TYPE = "application/vnd.td0lib.inputs+json"
_VIRTUAL_FILE_SYSTEMS = ("/dev", "/proc", "/sys")
# An installed package carries the book's sources, which the library's fingerprint leaves out.
_PACKAGED_BOOK_PREFIX = f"{Path(__file__).parents[2] / '_book'}{os.sep}"
_LISTING_EVENTS = frozenset({"os.listdir", "os.scandir"})

_digests: InputDigests = {}
_thread_state = threading.local()


def compute_path_digest(path: Path) -> str | None:
    """Hash the content of a file, or the entry names of a directory.

    Parameters
    ----------
    path : Path
        It need not exist.

    Returns
    -------
    str or None
        None if `path` is not a readable file or directory.
    """
    with suppress(OSError):
        if path.is_dir():
            return hashlib.sha256(ascii(sorted(os.listdir(path))).encode()).hexdigest()
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return None


class _SourceOnlyLoader(machinery.SourceFileLoader):
    """Compiles a module's source at each import."""

    @override
    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


def ignore_cached_bytecode() -> None:
    """Import from source every module that is not part of Python or of an installed distribution.

    Python validates bytecode by its source's size and modification time in whole seconds, so it
    can miss a changed digit. Importing bytecode would also hide the source from `record_inputs`.
    """
    installed_prefixes = _list_installed_prefixes()
    create_finder = machinery.FileFinder.path_hook(
        (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
        (_SourceOnlyLoader, machinery.SOURCE_SUFFIXES),
    )

    def create_finder_unless_installed(directory: str) -> PathEntryFinderProtocol:
        if (os.path.abspath(directory) + os.sep).startswith(installed_prefixes):
            raise ImportError  # the next hook then handles this directory
        return create_finder(directory)

    sys.path_hooks.insert(0, create_finder_unless_installed)
    sys.path_importer_cache.clear()


def record_inputs(ignored_directories: Iterable[str | Path]) -> None:
    """Hash each file that this process opens for reading, and each directory that it lists.

    The digest is taken at the first access, so an edit during the run also counts as a change.

    Parameters
    ----------
    ignored_directories : iterable of str or Path
        Their files are not recorded. Neither are those of Python and of the installed
        distributions, which the cache identifies by version.
    """
    ignored_prefixes = _list_installed_prefixes()
    ignored_prefixes += _make_prefixes([*ignored_directories, *_VIRTUAL_FILE_SYSTEMS])

    def handle_audit_event(event: str, arguments: tuple[object, ...]) -> None:
        if event == "open":
            if _is_opened_for_reading(arguments[2]):
                _record_path(arguments[0], ignored_prefixes)
        elif event in _LISTING_EVENTS and not _is_called_by_import_system():
            _record_path(arguments[0] or os.curdir, ignored_prefixes)

    sys.addaudithook(handle_audit_event)


def publish_inputs() -> None:
    """Send the recorded digests to the client, as an output of type `MIME_TYPE`."""
    publish_display_data({MIME_TYPE: dict(_digests)})


def _list_installed_prefixes() -> tuple[str, ...]:
    """Return the path prefixes of the standard library and of the installed distributions."""
    directories = [sysconfig.get_path("stdlib"), site.getusersitepackages()]
    return _make_prefixes([*directories, *site.getsitepackages()])


def _make_prefixes(directories: Iterable[str | Path]) -> tuple[str, ...]:
    """Return the text with which each absolute path under one of `directories` starts."""
    return tuple(os.path.abspath(directory) + os.sep for directory in directories)


def _is_opened_for_reading(flags: object) -> bool:
    """Return whether the flags of ``os.open`` give access to a file's earlier content."""
    return isinstance(flags, int) and not flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL)


def _is_called_by_import_system() -> bool:
    """Return whether the audited call searches ``sys.path``, whose listings are not inputs."""
    caller = sys._getframe(2)
    return str(caller.f_globals.get("__name__")).startswith(("importlib.", "_frozen_importlib"))


def _record_path(file: object, ignored_prefixes: tuple[str, ...]) -> None:
    """Store the digest of `file`, unless it is a descriptor, ignored or already recorded."""
    if not isinstance(file, str | bytes | os.PathLike):
        return
    if getattr(_thread_state, "is_hashing", False):  # hashing raises audit events too
        return
    path = os.path.abspath(os.fsdecode(file))
    is_ignored = (path + os.sep).startswith(ignored_prefixes)
    if is_ignored and not path.startswith(_PACKAGED_BOOK_PREFIX):
        return
    if path in _digests:
        return
    _thread_state.is_hashing = True
    try:
        _digests[path] = compute_path_digest(Path(path))
    finally:
        _thread_state.is_hashing = False
