"""Executing a notebook: its parameters, its failures, and the isolation of its kernel."""

import json
import shutil
import subprocess
import sys
import tempfile

import pytest

from td0lib import ProblemError
from td0lib.errors import BuildError
from td0lib.publish.execution.execute import execute_notebook
from td0lib.publish.execution.kernel import MIN_FORKED_KERNEL_COUNT, start_fork_server
from td0lib.publish.execution.parameters import set_parameters
from td0lib.publish.sources import PACKAGE, read_notebook

PARAMETERS = '# %% tags=["parameters"]\nname = "a"\nseed = 0\nrate = 0.5\n\n# %%\n'


@pytest.fixture
def execute_source(tmp_path):
    def execute_source(source, fork_server=None, **parameters):
        path = tmp_path / "page{0}.py"
        path.write_text(source)
        notebook = read_notebook(path)
        set_parameters(notebook, parameters)
        execute_notebook(notebook, path.stem, fork_server)
        return notebook

    return execute_source


def get_stdout(notebook):
    return "".join(output.text for output in notebook.cells[-1].outputs)


def test_execute_passes_typed_parameters_and_verbatim_text(execute_source, fork_server):
    name = "\"; raise SystemExit # ''' \\n é"
    notebook = execute_source(
        PARAMETERS + "print(ascii([name, seed, rate]))",
        fork_server,
        name=name,
        seed="3",
        rate="1e-3",
    )
    assert get_stdout(notebook).strip() == ascii([name, 3, 0.001])


def test_execute_rejects_unknown_or_mistyped_parameter(execute_source):
    with pytest.raises(ProblemError, match="seed"):
        execute_source(PARAMETERS, sed="3")
    with pytest.raises(ProblemError, match="whole number"):
        execute_source(PARAMETERS, seed="0.5")


def test_execute_rejects_derived_parameter(execute_source):
    with pytest.raises(BuildError, match="next cell"):
        execute_source('# %% tags=["parameters"]\na = 1\nb = 2 * a\n')


def test_execute_fails_on_early_exit(execute_source, fork_server):
    with pytest.raises(BuildError, match="stopped before its last cell"):
        execute_source("# %%\nimport sys\nsys.exit(0)\n\n# %%\nassert False\n", fork_server)


def test_execute_ignores_kernelspec_and_backend_and_records_no_path(
    execute_source, tmp_path, monkeypatch
):
    spec = tmp_path / "kernels/python3"
    spec.mkdir(parents=True)
    (spec / "kernel.json").write_text(
        json.dumps({"argv": ["false"], "language": "python", "display_name": "x"})
    )
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    monkeypatch.setenv("MPLBACKEND", "Agg")
    plot = "import matplotlib.pyplot as plt\nplt.plot([1]);\n"
    notebook = execute_source(f"{PARAMETERS}{plot}\n# %%\nimport sys\nprint(sys.prefix)", seed=1)
    assert get_stdout(notebook).strip() == sys.prefix
    assert "image/png" in notebook.cells[-2].outputs[0].data
    assert str(tmp_path) not in json.dumps(notebook)


@pytest.mark.parametrize("kernel_count", [1, MIN_FORKED_KERNEL_COUNT])
def test_execute_ignores_user_configuration(execute_source, tmp_path, monkeypatch, kernel_count):
    profile = tmp_path / "ipython/profile_default"
    (profile / "startup").mkdir(parents=True)
    for directory in (profile, tmp_path):
        for name in ("ipython_config.py", "ipython_kernel_config.py"):
            (directory / name).write_text("c.InteractiveShell.ast_node_interactivity = 'none'")
    (profile / "startup/start.py").write_text("leaked = True")
    (tmp_path / "matplotlibrc").write_text("font.size: 40")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IPYTHONDIR", str(profile.parent))
    monkeypatch.setenv("PYTHONSTARTUP", str(profile / "startup/start.py"))
    monkeypatch.setenv("PYTHONOPTIMIZE", "1")
    source = (
        "import matplotlib\nprint('leaked' in dir(), matplotlib.rcParams['font.size'], __debug__)"
    )
    with start_fork_server(kernel_count) as server:
        notebook = execute_source(f"# %%\n{source}", server)
    assert get_stdout(notebook).split() == ["False", "10.0", "True"]


def test_execute_accepts_long_temporary_directory(execute_source, tmp_path, monkeypatch):
    directory = tmp_path / ("d" * 96)
    directory.mkdir()
    monkeypatch.setenv("TMPDIR", str(directory))
    monkeypatch.setattr(tempfile, "tempdir", None)
    assert get_stdout(execute_source("# %%\nprint(1)")) == "1\n"


def test_forked_kernels_share_no_state_and_survive_a_kernel_death(execute_source, fork_server):
    with pytest.raises(BuildError, match="Kernel died"):
        execute_source("# %%\nimport os, mpmath\nmpmath.mp.dps = 99\nos._exit(1)", fork_server)
    notebook = execute_source("# %%\nimport mpmath\nprint(mpmath.mp.dps)", fork_server)
    assert get_stdout(notebook) == "15\n"


def test_kernel_imports_library_of_parent_process(tmp_path):
    """Otherwise a changed copy would be checked against the installed formulas, and pass."""
    shutil.copytree(PACKAGE, tmp_path / "td0lib")
    script = """
from nbformat.v4 import new_code_cell, new_notebook
from td0lib.publish.execution.execute import execute_notebook

notebook = new_notebook(cells=[new_code_cell("import td0lib; print(td0lib.__file__)")])
execute_notebook(notebook, "page")
print(notebook.cells[-1].outputs[0].text)
"""
    library_path = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert library_path.startswith(str(tmp_path.resolve()))
