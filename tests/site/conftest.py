"""A real Chromium that can reach only the built site, on loopback or on disk."""

import json
import re
import shutil
from dataclasses import dataclass, field
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest
import yaml
from playwright.sync_api import Page, expect

from td0lib.publish.site.chromium import launch_chromium

TOC_PATH = Path(__file__).parents[2] / "_toc.yml"
FIND_FAULTS_SCRIPT = Path(__file__).with_name("faults.js").read_text()
AWAIT_LAYOUT_SCRIPT = (
    "new Promise(resolve => requestAnimationFrame(() => requestAnimationFrame(resolve)))"
)
AWAIT_MATHJAX_SCRIPT = "window.MathJax?.startup?.promise.then(() => {})"
MEASURE_TARGET_OFFSET_SCRIPT = """document.querySelector(":target").getBoundingClientRect().top
    - document.querySelector(".bd-header-article").getBoundingClientRect().bottom"""
VIEWPORT_HEIGHT = 900
BROWSER_TIMEOUT_MILLISECONDS = 120_000

expect.set_options(timeout=BROWSER_TIMEOUT_MILLISECONDS)


@dataclass
class Tab:
    """An open page, with the errors that it has reported since it was created."""

    page: Page
    errors: list[str] = field(default_factory=list)

    def wait_for_layout(self):
        self.page.evaluate(AWAIT_LAYOUT_SCRIPT)

    def set_width(self, width):
        self.page.set_viewport_size({"width": width, "height": VIEWPORT_HEIGHT})
        self.wait_for_layout()

    def find_faults(self):
        """Return the rendering faults at the current width, then the recorded errors."""
        return self.page.evaluate(FIND_FAULTS_SCRIPT) + self.errors

    def measure_target_offset(self):
        """Return the pixels from the top bar's lower edge to the top of the URL's target."""
        self.wait_for_layout()
        return self.page.evaluate(MEASURE_TARGET_OFFSET_SCRIPT)

    def block_external_request(self, route):
        self.errors.append(f"external request: {route.request.url}")
        route.abort()

    def record_script_error(self, error):
        self.errors.append(f"script error: {error}")

    def record_console_error(self, message):
        if message.type == "error":
            self.errors.append(f"console: {message.text} {message.location['url']}")


class SilentRequestHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def read_page_names():
    """Return the path of each page in _toc.yml, without its suffix."""
    toc = yaml.safe_load(TOC_PATH.read_bytes())
    page_names = [toc["root"]]
    for part in toc["parts"]:
        page_names += [chapter["file"] for chapter in part["chapters"]]
    return page_names


@pytest.fixture(params=read_page_names())
def page_name(request):
    """Each page of the book."""
    return request.param


@pytest.fixture(scope="session")
def page_names():
    """All pages of the book."""
    return read_page_names()


@pytest.fixture(scope="session")
def claims(site):
    """The entries of claims.json."""
    return json.loads((site / "claims.json").read_bytes())["claims"]


@pytest.fixture(scope="session")
def copy_pages(site, tmp_path_factory):
    """A function that copies the named pages and the static files, and returns the directory."""

    def copy_pages(page_names):
        directory = tmp_path_factory.mktemp("site")
        shutil.copytree(site / "_static", directory / "_static")
        for page_name in page_names:
            path = directory / f"{page_name}.html"
            path.parent.mkdir(exist_ok=True)
            shutil.copy(site / f"{page_name}.html", path)
        return directory

    return copy_pages


@pytest.fixture(scope="session")
def origins(site):
    """The site's root URL over HTTP ("served") and as a file ("disk")."""
    handler = partial(SilentRequestHandler, directory=site)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield {"served": f"http://127.0.0.1:{server.server_port}", "disk": site.as_uri()}
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def open_shared_tab(browser, origins):
    """`open_tab` for a module's fixtures, whose page loads several tests share."""
    context = browser.new_context(reduced_motion="reduce")
    context.set_default_timeout(BROWSER_TIMEOUT_MILLISECONDS)
    # Chromium closes a window with its last tab, and takes a second to open the next one.
    context.new_page()

    def open_tab(page_name, origin="served", *, width=1280, theme="light", suffix="", mathjax=True):
        root_url = origins.get(origin, origin)
        page = context.new_page()
        tab = Tab(page)
        # With a pattern, and not a predicate, the site's own requests do not wait for Python.
        page.route(re.compile(f"^(?!{re.escape(root_url)}/)"), tab.block_external_request)
        if not mathjax:
            page.route("**/mathjax.js", lambda route: route.fulfill(body=""))
        page.on("pageerror", tab.record_script_error)
        page.on("console", tab.record_console_error)
        page.emulate_media(color_scheme=theme)
        page.set_viewport_size({"width": width, "height": VIEWPORT_HEIGHT})
        page.goto(f"{root_url}/{page_name}.html{suffix}")
        page.evaluate(AWAIT_MATHJAX_SCRIPT)
        for chart in page.locator(".chart").all():
            chart.locator("svg").wait_for()
        return tab

    with context:
        yield open_tab


@pytest.fixture
def open_tab(open_shared_tab):
    """A function that opens a page and waits for its formulas and charts.

    Its `origin` is a key of `origins`, or the root URL of another site. `suffix` is the URL's
    query or fragment. `mathjax=False` leaves formulas as TeX, which saves most of the load time.
    """
    tabs = []

    def open_tab(*arguments, **options):
        tabs.append(open_shared_tab(*arguments, **options))
        return tabs[-1]

    yield open_tab
    for tab in tabs:
        tab.page.close()
