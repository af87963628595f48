"""Find and start the Chromium that prints the PDF and runs the browser tests."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

lazy from playwright.sync_api import Browser, sync_playwright

from td0lib.errors import BuildError

# The headless shell has no window to draw, and opens a page about half a second sooner.
CHROMIUM_COMMANDS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
# Pages that share a process also share their compiled scripts.
CHROMIUM_ARGUMENTS = ("--disable-background-networking", "--disable-gpu", "--process-per-site")


def find_chromium() -> str:
    """Return the path of a Chromium on ``PATH``, or else of the one that Playwright installed.

    Raises
    ------
    BuildError
        If there is neither.
    """
    for command in CHROMIUM_COMMANDS:
        path = shutil.which(command)
        if path is not None:
            return path
    with sync_playwright() as playwright:
        path = playwright.chromium.executable_path
    if not os.access(path, os.X_OK):
        raise BuildError(
            f"The PDF needs Chromium, and none of {', '.join(CHROMIUM_COMMANDS)} is on PATH. "
            "Install your system's chromium package, or run `playwright install chromium` in "
            "this environment. A build without --pdf needs no browser."
        )
    return path


@contextmanager
def launch_chromium() -> Iterator[Browser]:
    """Yield a headless Chromium, and close it afterwards.

    Raises
    ------
    BuildError
        If no Chromium is installed.
    """
    path = find_chromium()
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=CHROMIUM_ARGUMENTS)
