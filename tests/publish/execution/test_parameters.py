"""Reading and rewriting the parameters cell."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nbformat.v4 import new_code_cell, new_notebook

from td0lib import ProblemError
from td0lib.errors import BuildError
from td0lib.publish.execution.parameters import read_parameters, set_parameters


def make_notebook(source):
    return new_notebook(cells=[new_code_cell(source, metadata={"tags": ["parameters"]})])


def test_set_parameters_replaces_only_named_literals():
    notebook = make_notebook(
        'name = "é"; seed = 0  # σ\nsizes = [\n    1,\n]\nrate = None\nkept = 1'
    )
    set_parameters(notebook, {"name": "b", "seed": "7", "sizes": "[2, 3]", "rate": "1e-3"})
    (cell,) = notebook.cells
    assert cell.source == 'name = "b"; seed = 7  # σ\nsizes = [2, 3]\nrate = 0.001\nkept = 1'


@settings(derandomize=True, deadline=None)
@given(st.text())
def test_set_parameters_preserves_any_text(text):
    notebook = make_notebook('name = "a"\nseed = 0')
    set_parameters(notebook, {"name": text})
    assert read_parameters(notebook) == {"name": text, "seed": 0}


def test_set_parameters_rejects_invalid_literal():
    with pytest.raises(ProblemError, match="verbose must be a Python literal"):
        set_parameters(make_notebook("verbose = False"), {"verbose": "yes"})


@pytest.mark.parametrize("source", ["a = 1\nb = 2 * a", "import os", "a = b = 1", "a = ("])
def test_read_parameters_rejects_other_statements(source):
    with pytest.raises(BuildError, match="next cell"):
        read_parameters(make_notebook(source))
