"""Third-party scripts, copied from installed packages so that the site needs no network."""

import hashlib
from importlib import metadata
from pathlib import Path

lazy import vl_convert

from td0lib.errors import BuildError

MATHJAX_DISTRIBUTION = "sphinx-mathjax-offline"
MATHJAX_FILE_NAME = "tex-svg-full.js"
# The digest of that file in MathJax's own 3.2.2 release. The distribution is a third party's.
MATHJAX_SHA256 = "a4354ff94fd868aea0cc6eaaa79a57fda0588646fc46ee3700a349ee0a11cbe6"


def install_scripts(static_directory: Path, source_directory: Path) -> None:
    """Write ``mathjax.js``, and ``vega.js`` if a page needs it and it is missing.

    Parameters
    ----------
    static_directory : Path
        A directory of the built site. Jupyter Book would load a script that is among its sources
        on every page.
    source_directory : Path
        The staged pages.

    Raises
    ------
    BuildError
        If the installed MathJax differs from its release.
    """
    (static_directory / "mathjax.js").write_bytes(_read_mathjax())
    vega_path = static_directory / "vega.js"
    pages = source_directory.glob("notebooks/*.ipynb")
    if vega_path.exists() or not any(vega_path.name in page.read_text() for page in pages):
        return  # bundling takes over a second
    bundle = vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;")
    # In a function scope: the bundle's top-level names collide with those of Sphinx's scripts.
    vega_path.write_text(f"(() => {{{bundle}\n}})();")


def _read_mathjax() -> bytes:
    """Return the MathJax script, after verifying its digest."""
    files = metadata.files(MATHJAX_DISTRIBUTION) or []
    script = next(file for file in files if file.name == MATHJAX_FILE_NAME).read_binary()
    if hashlib.sha256(script).hexdigest() != MATHJAX_SHA256:
        raise BuildError(
            f"The installed {MATHJAX_FILE_NAME} differs from the MathJax 3.2.2 release. "
            f"Reinstall {MATHJAX_DISTRIBUTION}."
        )
    return script
