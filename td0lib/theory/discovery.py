"""Find the formulas of a package, for mutation testing."""

import inspect
import pkgutil
import symtable
from importlib import import_module
from types import ModuleType

from td0lib import theory
from td0lib.theory.formula import Formula


def find_formulas(package: ModuleType = theory) -> dict[str, Formula]:
    """Return every module-level formula of a package and its subpackages.

    Parameters
    ----------
    package : module
        The package to search, by default `td0lib.theory`. All its modules are imported.

    Returns
    -------
    dict of str to Formula
        Keys are relative to the package, such as ``"paper.expectation.burn_in"``. A formula is
        listed under the module that assigns it, never under one that imports it.

    Raises
    ------
    ValueError
        If one formula is assigned to two names.
    """
    prefix = f"{package.__name__}."
    submodules = pkgutil.walk_packages(package.__path__, prefix)
    modules = [package, *(import_module(submodule.name) for submodule in submodules)]
    names: dict[Formula, str] = {}
    for module in modules:
        assigned_names = _find_assigned_names(module)
        for name, value in vars(module).items():
            if name not in assigned_names or not isinstance(value, Formula):
                continue
            relative_name = f"{module.__name__}.{name}".removeprefix(prefix)
            if value in names:
                raise ValueError(f"{relative_name} and {names[value]} are the same formula.")
            names[value] = relative_name
    return {name: formula for formula, name in names.items()}


def _find_assigned_names(module: ModuleType) -> set[str]:
    """Return the global names that `module` binds by assignment, as opposed to import."""
    table = symtable.symtable(inspect.getsource(module), module.__name__, "exec")
    return {entry.get_name() for entry in table.get_symbols() if entry.is_assigned()}
