import sys
from importlib import import_module

import pytest

from td0lib.theory import symbols
from td0lib.theory.discovery import find_formulas
from td0lib.theory.paper import expectation

DEFINITION = 'from td0lib.theory.formula import Formula\nvalue = Formula("x", 1, "a test")\n'


@pytest.fixture
def import_package(tmp_path, monkeypatch):
    def import_package(importer_source):
        subpackage_directory = tmp_path / "sample" / "nested"
        subpackage_directory.mkdir(parents=True)
        (tmp_path / "sample" / "__init__.py").write_text('"""A package."""')
        (tmp_path / "sample" / "importer.py").write_text(importer_source)
        (subpackage_directory / "__init__.py").write_text("")
        (subpackage_directory / "owner.py").write_text(DEFINITION)
        monkeypatch.syspath_prepend(tmp_path)
        return import_module("sample")

    yield import_package
    for name in ["sample", "sample.importer", "sample.nested", "sample.nested.owner"]:
        sys.modules.pop(name, None)


def test_find_formulas_names_the_library_formulas_by_module():
    formulas = find_formulas()
    assert formulas["symbols.alpha"] is symbols.alpha
    assert formulas["paper.expectation.burn_in"] is expectation.burn_in


def test_find_formulas_lists_an_imported_formula_under_its_owner(import_package):
    package = import_package("from sample.nested.owner import value")
    assert list(find_formulas(package)) == ["nested.owner.value"]


def test_find_formulas_rejects_an_alias(import_package):
    package = import_package("from sample.nested import owner\nalias = owner.value")
    with pytest.raises(ValueError, match="same formula"):
        find_formulas(package)
