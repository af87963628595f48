"""The command as users run it."""

import json
import re
import subprocess
import sys
from urllib.request import ProxyHandler, build_opener

import pytest
from bs4 import BeautifulSoup

from td0lib.cli import main
from td0lib.publish.site.chromium import launch_chromium

BROWSER_TIMEOUT_MILLISECONDS = 120_000


@pytest.fixture
def run_td0(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run_td0(command):
        monkeypatch.setattr(sys, "argv", ["td0", *command.split()])
        with pytest.raises(SystemExit) as exit_info:  # any other exception would be a traceback
            main()
        return exit_info.value.code, capsys.readouterr().out

    return run_td0


def test_constants_match_reference_for_theorem_3_1(run_td0):
    status, output = run_td0(
        "constants restart-walk-5 --theorem 3.1 --sigma 0.5 --lambda 0.017 --json"
    )
    expected = {"K_s": 0.654224179885695, "m": 1542, "i0": 3461, "log10_K_p": 28.5197460301475}
    expected |= {
        "log10_K_b": 0.429047415318129,
        "log10_K_1": 30.8467532340954,
        "log10_K_2": 30.4097451989797,
    }
    assert status == 0
    assert {key: json.loads(output)[key] for key in expected} == pytest.approx(expected, rel=1e-9)


def test_constants_match_reference_for_theorem_3_5(run_td0):
    status, output = run_td0(
        "constants walk5 --theorem 3.5 --lambda 0.004 --epsilon 0.1 --delta 0.05 --json"
    )
    expected = {
        "K_m": 3.1869554382829,
        "K_lambda": 1,
        "C_star": 3.8579363184606,
        "C_m2": 19.198681562848,
    }
    expected |= {
        "log10_N_0": 75.2574989159953,
        "log10_N_c": 80.48742305072,
        "log10_N_1": 19632.577491959,
    }
    assert status == 0
    assert {key: json.loads(output)[key] for key in expected} == pytest.approx(expected, rel=1e-9)


def test_constants_give_null_logarithm_for_zero(run_td0, tmp_path):
    (tmp_path / "noiseless.json").write_text('{"P": [[1]], "R": [1], "gamma": 0.5}')
    assert json.loads(run_td0("constants noiseless.json --json")[1])["log10_K_2"] is None


def test_run_rejects_noiseless_problem(run_td0, tmp_path):
    (tmp_path / "noiseless.json").write_text('{"P": [[1]], "R": [1], "gamma": 0.5}')
    assert "needs noise" in run_td0("run theorem_4_2 -p problem noiseless.json")[0]


def test_constants_and_problems_print_tables(run_td0):
    assert re.search(r"theta_star +-24, -16, -8, ", run_td0("constants boyan")[1])
    assert "random-walk-19" in run_td0("problems")[1]


@pytest.mark.parametrize(
    "command, message",
    [
        ("constants boyen", "boyan"),
        ("constants missing.json", "missing.json"),
        ("constants boyan --sigma 1", r"sigma.*\(0, 1\)"),
        ("constants boyan --sigma nan", "sigma"),
        ("constants boyan --lambda 5", r"lambda.*\(0, 0\.0"),
        ("constants boyan --theorem 4", "theorem-3.1, theorem-3.5"),
        ("constants boyan --theorem 3.5", "A2"),
        ("constants coin --theorem 3.5 --sigma 0.5", "no sigma"),
        ("constants coin --theorem 3.5 --delta 1", "delta"),
        ("constants baird", "positive definite"),
        ("run lemma_5_88", "lemma_5_8"),
        ("run ./lemma_5_8.py", "not an existing"),
        ("run notebooks/lemma_5_8", "not an existing"),
        ("run lemma_5_8 -p sed 1", "seed"),
        ("run lemma_5_6 -p problem boyen", "boyan"),
        ("run lemma_5_6 -p problem boyan --gamma 0.5", "gamma"),
        ("serve", "td0 build"),
    ],
)
def test_main_reports_invalid_input_in_one_line(run_td0, command, message):
    status, output = run_td0(command)
    assert re.search(message, status)
    assert "\n" not in status + output


def test_run_saves_parameter_values_and_prints_json(run_td0, tmp_path):
    status, output = run_td0("run lemma_5_6 -p problem boyan -p seed 3 --json")
    assert status == 0
    assert 'problem = \\"boyan\\"' in (tmp_path / "_build/runs/lemma_5_6.ipynb").read_text()
    result = json.loads(output)
    assert result["passed"]
    assert result["parameters"].items() >= {"problem": "boyan", "seed": 3}.items()
    (claim,) = result["claims"]
    assert (claim["id"], claim["verdict"]) == ("lemma-5.6", "holds")
    assert result["check_count"] == len(claim["checks"])
    assert (tmp_path / result["notebook"]).exists()
    assert_page_renders_offline((tmp_path / result["page"]).copy(tmp_path / "moved.html"))


def assert_page_renders_offline(path):
    errors = []
    with launch_chromium() as browser:
        page = browser.new_page()
        page.set_default_timeout(BROWSER_TIMEOUT_MILLISECONDS)
        page.route(lambda url: url != path.as_uri(), lambda route: route.abort())
        page.on("requestfailed", lambda request: errors.append(request.url))
        page.on("pageerror", errors.append)
        page.goto(path.as_uri())
        page.evaluate("MathJax.startup.promise.then(() => {})")
        assert page.locator("mjx-container").count() >= page.locator(".math").count() > 0
        assert page.locator("article img").first.evaluate("image => image.naturalWidth") > 0
        assert not page.locator(".bd-sidebar-primary").is_visible()
        assert "problem = 'boyan'" in page.locator("article").first.inner_text()
    assert not errors


def test_run_reports_failure_as_json(run_td0):
    status, output = run_td0("run lemma_5_6 -p sed 1 --json")
    assert "seed" in status
    assert json.loads(output) == {"passed": False, "error": status.removeprefix("td0: ")}


def test_run_loads_log_with_gamma_and_keeps_its_name_as_text(run_td0, tmp_path):
    (tmp_path / "<i>.csv").write_text("state,reward,next_state\na,1,b\nb,0,a\n")
    (tmp_path / "own.py").write_text(
        '# %% tags=["parameters"]\nproblem = "coin"\n\n'
        '# %%\nimport td0lib\nprint("gamma is", td0lib.load(problem).gamma)\n'
    )
    assert run_td0("run own.py -p problem <i>.csv --gamma 0.75")[0] == 0
    article = BeautifulSoup((tmp_path / "_build/runs/own.html").read_text(), "html.parser").article
    assert "gamma is 0.75" in article.text
    assert "<i>-gamma=0.75" in article.text


def test_run_rejects_parameter_without_value(run_td0):
    assert run_td0("run lemma_5_8 -p seed")[0] == 2


def test_run_executes_given_file_instead_of_book_notebook(run_td0, tmp_path):
    (tmp_path / "lemma_5_4.py").write_text("# %%\nraise KeyError('edited copy')\n")
    assert "edited copy" in run_td0("run ./lemma_5_4.py")[0]


@pytest.mark.parametrize(
    "command", ["build", "run", "lab", "serve", "problems", "constants", "report", "mutate"]
)
def test_help_describes_command(run_td0, command):
    status, output = run_td0(f"{command} --help")
    assert status == 0
    assert f"td0 {command}" in output


def test_serve_returns_index_page(tmp_path):
    (tmp_path / "_build/html").mkdir(parents=True)
    (tmp_path / "_build/html/index.html").write_text("front page")
    command = [sys.executable, "-m", "td0lib", "serve", "--port", "0"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+/", server.stdout.readline())[0]
            assert build_opener(ProxyHandler({})).open(address).read() == b"front page"
        finally:
            server.terminate()


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "td0lib", "constants", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported_modules = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported_modules
    assert imported_modules.isdisjoint({"numpy", "scipy", "sympy", "mpmath", "numba"})
