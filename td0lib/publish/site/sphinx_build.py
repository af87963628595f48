"""Run Sphinx, and parse again only the pages that changed.

Only the parsed pages of a build with no warning are kept. Every page is resolved and written again,
into an empty directory. So a link to a deleted heading still warns, and no output is stale.
"""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from filelock import FileLock

from td0lib.publish import sources
from td0lib.publish.site.sphinx_client import SphinxProcess
lazy from td0lib.publish.site.vendor import install_scripts

# Sphinx knows which pages depend on these files. A change to any other has all pages parsed again.
TRACKED_SUFFIXES = (".md", ".ipynb", ".png")


def build_book_pages(
    source_directory: Path,
    site_directory: Path,
    root: Path,
    output_directory: Path,
    sphinx: SphinxProcess,
) -> None:
    """Build the staged book, with every warning an error.

    Parameters
    ----------
    source_directory : Path
        The staged sources. They are moved into the cache.
    site_directory : Path
        It must not exist yet, and receives the HTML pages and the third-party scripts.
    root : Path
        The directory of ``_config.yml`` and ``_toc.yml``.
    output_directory : Path
        The build's directory. Sphinx's state is in its ``cache/sphinx``.
    sphinx : SphinxProcess
        An unused process for a book.

    Raises
    ------
    BuildError
        With Sphinx's warnings, if there are any.
    """
    cache_directory = output_directory / sources.CACHE_DIRECTORY_NAME / "sphinx"
    key_path = cache_directory / "key"
    script_directory = cache_directory / "scripts"
    key = _compute_cache_key(source_directory, root)
    cache_directory.mkdir(parents=True, exist_ok=True)
    with FileLock(cache_directory.with_suffix(".lock")):
        if key_path.exists() and key_path.read_text() == key:
            key_path.unlink()  # a build that fails or is interrupted leaves the cache invalid
            _restore_modification_times(source_directory, cache_directory / "src")
            shutil.rmtree(cache_directory / "src")
        else:
            shutil.rmtree(cache_directory)
            script_directory.mkdir(parents=True)
        source_directory.move(cache_directory / "src")
        with ThreadPoolExecutor() as executor:
            scripts = executor.submit(install_scripts, script_directory, cache_directory / "src")
            sphinx.build_html(cache_directory, root / "_config.yml", root / "_toc.yml")
            scripts.result()
        for path in script_directory.iterdir():
            path.copy_into(cache_directory / "html/_static")
        (cache_directory / "html").move(site_directory)
        key_path.write_text(key)


def _compute_cache_key(source_directory: Path, root: Path) -> str:
    """Hash all that affects parsing and that Sphinx does not track, such as the set of files."""
    paths = _list_files(source_directory)
    untracked_paths = [path for path in paths if path.suffix not in TRACKED_SUFFIXES]
    names = [path.relative_to(source_directory).as_posix() for path in paths]
    prefix = ascii(
        [sources.compute_library_fingerprint(), sources.compute_environment_fingerprint(), names]
    )
    prefix = sources.hash_files(root, root.glob("_*.yml"), prefix)
    return sources.hash_files(source_directory, untracked_paths, prefix)


def _restore_modification_times(source_directory: Path, previous_directory: Path) -> None:
    """Give each unchanged file its previous modification time, which is what Sphinx compares."""
    for path in _list_files(source_directory):
        previous_path = previous_directory / path.relative_to(source_directory)
        if path.read_bytes() == previous_path.read_bytes():
            shutil.copystat(previous_path, path)
        else:
            path.touch()  # it may have been staged before a concurrent build parsed its page


def _list_files(directory: Path) -> list[Path]:
    """Return the files under `directory`, sorted."""
    return sorted(filter(Path.is_file, directory.rglob("*")))
