import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    "module, excluded",
    [
        ("td0lib.checks.verdicts", {"z3", "sympy", "IPython"}),
        ("td0lib.checks.prover.prove", {"IPython", "jinja2"}),
    ],
)
def test_import_does_not_load_unrelated_libraries(module, excluded):
    script = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert module in loaded
    assert not excluded & set(loaded)
