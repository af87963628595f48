"""The index of equations, and the catalog's page."""

import pytest
import sympy as sp

from td0lib.errors import BuildError
from td0lib.publish.site import equation_index
from td0lib.publish.site.catalog_page import list_catalog_entries
from td0lib.publish.site.equation_formulas import list_equations
from td0lib.publish.site.equation_index import build_equation_index
from td0lib.theory.paper import expectation


def make_claim(defined_numbers):
    return {
        "checks": [{"equations": [1, 10]}],
        "definitions": list(defined_numbers),
        "errata": [{"place": "Inequality (10)"}],
    }


def test_equation_index_lists_checks_definitions_and_errata():
    claim = make_claim(range(2, 42))

    index = build_equation_index([claim])

    assert list(index) == list(range(1, 42))
    assert [number for number, entry in index.items() if entry.checks] == [1, 10]
    assert [number for number, entry in index.items() if entry.errata] == [10]
    assert index[1].defining_claims == []
    assert index[2].defining_claims == [claim]


def test_equation_index_refuses_uncovered_equation():
    with pytest.raises(BuildError, match=r"No notebook covers equation \(41\)"):
        build_equation_index([make_claim(range(2, 41))])


def test_equation_index_refuses_missing_formula(monkeypatch):
    monkeypatch.setattr(equation_index, "list_equations", lambda: list_equations()[:-1])

    with pytest.raises(BuildError, match=r"Equation \(41\) has no formula"):
        build_equation_index([make_claim(range(2, 42))])


def test_list_equations_prints_the_library_formula():
    with expectation.K_2_printed.override(sp.Integer(7)):
        equation = list_equations()[11]

    assert (equation.number, equation.tex) == (12, "K_2 = 7")


def test_catalog_entry_tabulates_states():
    entries = list_catalog_entries()

    # The stationary distribution of [[0.7, 0.3], [0.4, 0.6]] is (4/7, 3/7).
    assert entries["two-state"].format_state_table().splitlines()[2:] == [
        "| 0 | 0.571 | (0.5, 0) | 0<br>1 | 0.7<br>0.3 | 1<br>0 |",
        "| 1 | 0.429 | (0, 0.5) | 0<br>1 | 0.4<br>0.6 | −0.5<br>0.5 |",
    ]
    assert "| end |" in entries["boyan"].format_state_table()
    assert not entries["taxi"].is_small
