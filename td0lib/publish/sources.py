"""Find, read and hash the book's sources, which an installed package carries inside it."""

import hashlib
import os
import platform
import site
import sys
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

import yaml
from nbformat import NotebookNode, ValidationError
lazy import jupytext

from td0lib.checks.records import ClaimListing
from td0lib.errors import ProblemError, make_unknown_name_error

PACKAGE = Path(__file__).resolve().parents[1]
ROOT = PACKAGE / "_book" if (PACKAGE / "_book").is_dir() else PACKAGE.parent
NOTEBOOK_FORMATS = frozendict({".py": "py:percent", ".ipynb": "ipynb"})
CACHE_DIRECTORY_NAME = "cache"  # in the build's output directory
# The environment variables that select the code or the arithmetic that a notebook runs.
RESULT_VARIABLE_PREFIXES = ("MPMATH_", "NPY_", "NUMBA_", "PYTHONHASHSEED", "PYTHONPATH", "SYMPY_")


def find_notebooks(root: Path = ROOT) -> dict[str, Path]:
    """Return the path of each notebook of the book in `root`, by name.

    Parameters
    ----------
    root : Path, optional
        The directory that contains ``notebooks``.

    Returns
    -------
    dict of str to Path
        Sorted by file name. A key is the file name without ``.py``.
    """
    return {path.stem: path for path in sorted((root / "notebooks").glob("*.py"))}


def resolve_notebook(name_or_path: str, root: Path = ROOT) -> Path:
    """Return the file that a user means.

    Parameters
    ----------
    name_or_path : str
        Text with a directory or a notebook's suffix is a path. Any other is the name of one of
        the book's notebooks.
    root : Path
        The directory of the book's sources.

    Returns
    -------
    Path
        An existing file.

    Raises
    ------
    ProblemError
        If there is no such notebook. A path never falls back to the book's notebook.
    """
    path = Path(name_or_path)
    if path.name == name_or_path and path.suffix not in NOTEBOOK_FORMATS:
        book_paths = find_notebooks(root)
        if name_or_path not in book_paths:
            raise make_unknown_name_error("notebook", name_or_path, book_paths)
        return book_paths[name_or_path]
    if not path.is_file() or path.suffix not in NOTEBOOK_FORMATS:
        raise ProblemError(
            f"{name_or_path} is not an existing .py or .ipynb file. "
            "For a notebook of the book, give its name alone, such as lemma_5_8."
        )
    return path


def read_notebook(path: Path) -> NotebookNode:
    """Read a notebook, without its outputs and without cells that papermill injected.

    Parameters
    ----------
    path : Path
        A jupytext script in the percent format, or an ``.ipynb`` file.

    Returns
    -------
    NotebookNode
        The unexecuted notebook.

    Raises
    ------
    ProblemError
        If the file is not a notebook.
    """
    try:
        notebook = jupytext.read(path, fmt=NOTEBOOK_FORMATS[path.suffix])
    except (ValueError, AttributeError, ValidationError, yaml.YAMLError) as error:
        raise ProblemError(f"{path} is not a valid notebook: {error}") from None
    notebook.cells = [
        cell for cell in notebook.cells if "injected-parameters" not in get_tags(cell)
    ]
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = []
            cell.execution_count = None
    return notebook


def read_claim_listings(root: Path = ROOT) -> list[ClaimListing]:
    """Return the entries of ``book/claims.yml`` in `root`.

    Parameters
    ----------
    root : Path, optional
        The directory that contains ``book``.
    """
    return yaml.safe_load((root / "book/claims.yml").read_bytes())


def get_tags(cell: NotebookNode) -> list[str]:
    """Return the tags of `cell`, which may have none.

    Parameters
    ----------
    cell : NotebookNode
        A cell of any type.
    """
    return cell.metadata.get("tags", [])


def get_import_path() -> str:
    """Return the PYTHONPATH with which a subprocess imports this copy of the library."""
    return os.pathsep.join(filter(None, [str(PACKAGE.parent), os.getenv("PYTHONPATH")]))


def compute_library_fingerprint(package: Path = PACKAGE) -> str:
    """Hash every file of the library, templates included.

    Parameters
    ----------
    package : Path
        The library's directory.

    Returns
    -------
    str
        A SHA-256 digest that depends on neither location nor modification times.
    """
    paths = []
    for directory, subdirectory_names, file_names in package.walk():
        subdirectory_names[:] = set(subdirectory_names) - {"__pycache__", "_book"}
        paths += [directory / name for name in file_names]
    return hash_files(package, filter(Path.is_file, paths))


def compute_environment_fingerprint() -> str:
    """Hash the interpreter, the platform, and the version of every installed distribution.

    Returns
    -------
    str
        A SHA-256 digest. It also covers the variables of `RESULT_VARIABLE_PREFIXES`, and the
        directories against which a notebook resolves relative paths.
    """
    # A kernel's search path, which is the same whether pytest or td0 starts it.
    search_path = get_import_path().split(os.pathsep)
    search_path += [site.getusersitepackages(), *site.getsitepackages()]
    distributions = metadata.distributions(path=search_path)
    versions = {f"{entry.name}=={entry.version}" for entry in distributions}
    variables = [
        item for item in os.environ.items() if item[0].startswith(RESULT_VARIABLE_PREFIXES)
    ]
    directories = [sys.prefix, PACKAGE, Path.cwd()]
    description = [
        sys.version,
        platform.platform(),
        sorted(versions),
        sorted(variables),
        directories,
    ]
    return hashlib.sha256(ascii(description).encode()).hexdigest()


def compute_code_fingerprint(root: Path = ROOT, package: Path = PACKAGE) -> str:
    """Hash the whole library and the notebooks: all that decides a check's outcome.

    Parameters
    ----------
    root : Path
        The directory of the book's sources.
    package : Path
        The library's directory.

    Returns
    -------
    str
        A SHA-256 digest that depends on neither location nor modification times.
    """
    modules = set(package.rglob("*.py")) - set(package.glob("_book/**/*.py"))
    library_digest = hash_files(package, modules)
    return hash_files(root, find_notebooks(root).values(), prefix=library_digest)


def compute_site_fingerprint(root: Path = ROOT, package: Path = PACKAGE) -> str:
    """Hash all that a built site depends on: the code, the templates, the prose and the settings.

    Parameters
    ----------
    root : Path
        The directory of the book's sources.
    package : Path
        The library's directory.

    Returns
    -------
    str
        A SHA-256 digest that depends on neither location nor modification times.
    """
    book_files = [path for path in (root / "book").rglob("*") if path.is_file()]
    paths = [*book_files, *find_notebooks(root).values(), *root.glob("_*.yml")]
    return hash_files(root, paths, prefix=compute_library_fingerprint(package))


def hash_files(directory: Path, paths: Iterable[Path], prefix: str = "") -> str:
    """Hash the names and the contents of files.

    Parameters
    ----------
    directory : Path
        The names are relative to it.
    paths : iterable of Path
        The files, in any order.
    prefix : str
        Text to hash before them, such as another digest.
    """
    digest = hashlib.sha256(prefix.encode())
    for name in sorted(path.relative_to(directory).as_posix() for path in paths):
        digest.update(name.encode())
        digest.update(hashlib.sha256((directory / name).read_bytes()).digest())
    return digest.hexdigest()
