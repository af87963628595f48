"""`td0 lab`, as a real server on the loopback address."""

import json
import os
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import psutil
import pytest
from playwright.sync_api import expect

from td0lib.publish import sources
from td0lib.publish.execution.lab import prepare_notebook_directory
from td0lib.publish.site.chromium import launch_chromium

BROWSER_TIMEOUT_MILLISECONDS = 120_000
POLL_INTERVAL_SECONDS = 0.05
# What the user's own settings might say, and the server must override.
USER_CONFIG = {"ServerApp": {"ip": "127.0.0.2"}, "IdentityProvider": {"token": ""}}
USER_KERNEL_SPEC = {"argv": ["false"], "language": "python", "display_name": "Other"}


@dataclass(frozen=True)
class Server:
    process: psutil.Popen
    origin: str
    token: str

    def get_json(self, path, token):
        url = f"{self.origin}/{path}?token={token}"
        with build_opener(ProxyHandler({})).open(url) as response:
            return json.load(response)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """The server of a copy of the checkout, in which JupyterLab may save files."""
    directory = tmp_path_factory.mktemp("lab")
    sources.PACKAGE.copy_into(directory)
    (sources.ROOT / "notebooks").copy_into(directory)
    (directory / "notebooks/probe.py").write_text(
        "# %%\nimport sys, td0lib\nprint('kernel:', sys.prefix, td0lib.__file__)\n"
    )
    user_directory = directory / "jupyter"
    (user_directory / "kernels/python3").mkdir(parents=True)
    (user_directory / "kernels/python3/kernel.json").write_text(json.dumps(USER_KERNEL_SPEC))
    (user_directory / "jupyter_server_config.json").write_text(json.dumps(USER_CONFIG))
    names = ("JUPYTER_PATH", "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR")
    variables = os.environ | dict.fromkeys(names, str(user_directory))
    command = [sys.executable, "-m", "td0lib", "lab", "--port", "0", "--no-browser"]
    with psutil.Popen(
        command, cwd=directory, env=variables, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            line = process.stdout.readline()
            origin, token = re.search(r"(http://127\.0\.0\.1:\d+)/lab\?token=(\w+)", line).groups()
            wait_until_listening(process)
            yield Server(process, origin, token)
        finally:
            process.terminate()
            process.communicate()


def wait_until_listening(process):
    while not process.net_connections():
        assert process.poll() is None
        time.sleep(POLL_INTERVAL_SECONDS)


def test_lab_listens_on_loopback_and_requires_token(server):
    assert server.get_json("api/contents/lemma_4_1.py", server.token)["type"] == "notebook"
    with pytest.raises(HTTPError, match="403"):
        server.get_json("api/contents", "")
    sockets = server.process.net_connections()
    assert {item.laddr.ip for item in sockets if item.status == "LISTEN"} == {"127.0.0.1"}
    assert server.token not in " ".join(server.process.cmdline())


def test_lab_saves_unedited_script_unchanged(server):
    path = Path(server.process.cwd(), "notebooks/lemma_5_6.py")
    original_text = path.read_text()
    model = server.get_json("api/contents/lemma_5_6.py", server.token)
    url = f"{server.origin}/api/contents/lemma_5_6.py?token={server.token}"
    path.unlink()
    request = Request(url, json.dumps(model).encode(), method="PUT")
    build_opener(ProxyHandler({})).open(request).close()
    assert path.read_text() == original_text


def test_lab_opens_script_as_notebook_and_executes_it_with_this_python(server):
    with launch_chromium() as browser:
        page = browser.new_page()
        page.set_default_timeout(BROWSER_TIMEOUT_MILLISECONDS)
        page.route(lambda url: not url.startswith(server.origin), lambda route: route.abort())
        page.goto(f"{server.origin}/lab/tree/probe.py?token={server.token}")
        page.get_by_text("(ipykernel) | Idle").wait_for()
        page.locator(".jp-CodeCell .cm-content").first.press("Shift+Enter")
        expect(page.locator(".jp-OutputArea-output")).to_contain_text(
            f"kernel: {sys.prefix} {server.process.cwd()}/td0lib",
            timeout=BROWSER_TIMEOUT_MILLISECONDS,
        )


def test_prepare_notebook_directory_copies_installed_notebooks_once(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "PACKAGE", sources.ROOT.parent)  # as if it contained the book
    path = prepare_notebook_directory(tmp_path) / "lemma_4_1.py"
    assert path.is_relative_to(tmp_path)
    path.write_text("edited")
    prepare_notebook_directory(tmp_path)
    assert path.read_text() == "edited"
