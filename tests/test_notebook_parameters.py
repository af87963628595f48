"""For any parameters, a notebook either passes without a warning or raises a ProblemError."""

import json
import warnings

import jupytext
import numpy as np
import pytest

from td0lib import ProblemError
from td0lib.publish.sources import resolve_notebook

pytestmark = pytest.mark.timeout(300)

TWO_STATES = {"P": [[0.7, 0.3], [0.4, 0.6]], "R": [[1, 0], [-0.5, 0.5]], "gamma": 0.5}
# The least eigenvalue of A is about 1e-10, so the paper's counts have about 1e19 digits.
NEARLY_COLLINEAR = TWO_STATES | {"Phi": [[0.3, 0.3], [0.3, 0.30003]]}
LARGE_REWARD = TWO_STATES | {"R": [[1e8, 0], [-5e7, 5e7]]}
ZERO_REWARD = TWO_STATES | {"R": [0, 0]}
# No noise and theta0 = theta*, so every error is a rounding error.
AT_FIXED_POINT = {
    "P": [[0.3, 0.7], [0.6, 0.4]],
    "R": [0.7, 0.7],
    "Phi": [[0.3, 0.1], [0.1, 0.4]],
    "gamma": 0.9,
    "theta0": [210 / 11, 140 / 11],
}


@pytest.fixture
def run_notebook(tmp_path):
    """A function that executes a notebook in process, and raises on a failed check or a warning."""

    def execute_cells(name, **parameters):
        if isinstance(parameters.get("problem"), dict):
            path = tmp_path / "problem.json"
            path.write_text(json.dumps(parameters["problem"]))
            parameters["problem"] = str(path)
        cells = jupytext.read(resolve_notebook(name), fmt="py:percent").cells
        namespace = {"__name__": "__main__"}
        # errstate restores the floating-point settings that a notebook changes.
        with warnings.catch_warnings(), np.errstate():
            warnings.simplefilter("error", RuntimeWarning)
            warnings.simplefilter("error", UserWarning)
            for cell in cells:
                if cell.cell_type == "code":
                    exec(cell.source, namespace)
                if "parameters" in cell.metadata.get("tags", []):
                    namespace.update(parameters)

    return execute_cells


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("lemma_4_1", {"sigma": 0.2}),
        ("mse_bound", {"problem": "garnet-7", "sigma": 0.05}),
        ("lemma_A_1", {"problem": AT_FIXED_POINT}),
        ("section_6", {"problem": NEARLY_COLLINEAR, "sigma": 0.05}),
        ("harmonic_steps", {"problem": NEARLY_COLLINEAR, "epsilon": 0.3, "delta": 1e-6}),
        ("theorem_3_5", {"problem": NEARLY_COLLINEAR}),
        ("samples_needed", {"sigma": 1, "epsilon": 1e-40, "delta": 0.999999}),
        ("primer", {"problem": LARGE_REWARD}),
        ("tutorial", {"problem": ZERO_REWARD}),
    ],
)
def test_notebook_passes_with_extreme_parameters(run_notebook, capsys, name, parameters):
    run_notebook(name, **parameters)

    output = capsys.readouterr()
    assert output.out  # the page displayed its results
    assert not output.err


@pytest.mark.parametrize(
    ("name", "parameters", "expected_message"),
    [
        ("lemma_4_1", {"sigma": 0}, r"sigma must be in \(0, 1\)"),
        ("theorem_4_2", {"sigma": 1.5}, r"sigma must be in \(0, 1\)"),
        ("harmonic_steps", {"epsilon": -1}, "epsilon must be in"),
        ("harmonic_steps", {"delta": 0}, "delta must be in"),
        ("tutorial", {"epsilon": 0}, "epsilon must be in"),
        ("later_results", {"problem": ZERO_REWARD}, "needs noise"),
        ("later_results", {"problem": "baird"}, "positive definite"),
        ("far_horizon", {"problem": "taxi"}, "Too many features"),
    ],
)
def test_notebook_rejects_unsupported_parameters(run_notebook, name, parameters, expected_message):
    with pytest.raises(ProblemError, match=expected_message):
        run_notebook(name, **parameters)
