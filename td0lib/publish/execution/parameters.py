"""Read and rewrite a notebook's parameters cell."""

import ast
from collections.abc import Mapping

from nbformat import NotebookNode
from papermill.translators import PythonTranslator

from td0lib.errors import BuildError, ProblemError, make_unknown_name_error
from td0lib.model.validation import parse_float, parse_integer
from td0lib.publish.sources import get_tags

MAX_INTEGER_PARAMETER = 2**53  # the command line's text is parsed through a float


def read_parameters(notebook: NotebookNode) -> dict[str, object]:
    """Return the values that the cells tagged ``parameters`` assign.

    Parameters
    ----------
    notebook : NotebookNode
        It need not have such a cell.

    Returns
    -------
    dict
        The value of each parameter, by name.

    Raises
    ------
    BuildError
        If a statement is not ``name = literal``. A derived value would ignore the overrides.
    """
    values = {}
    for cell in _find_parameter_cells(notebook):
        for name, literal in _parse_assignments(cell.source):
            values[name] = ast.literal_eval(literal)
    return values


def set_parameters(notebook: NotebookNode, overrides: Mapping[str, object]) -> None:
    """Replace literals in the parameters cell, in place.

    Papermill would add a second cell, which overrides a reader's edits to the first.

    Parameters
    ----------
    notebook : NotebookNode
        The notebook to change. Comments in the cell are kept.
    overrides : Mapping
        New values by name. Text is parsed as the type of the value that it replaces.

    Raises
    ------
    ProblemError
        If a name is not a parameter, or a value does not parse.
    BuildError
        If the cell holds anything but ``name = literal``.
    """
    defaults = read_parameters(notebook)
    literals = {}
    for name, value in overrides.items():
        if name not in defaults:
            raise make_unknown_name_error("parameter", name, defaults)
        literals[name] = _format_literal(_parse_value(name, value, defaults[name]))
    for cell in _find_parameter_cells(notebook):
        cell.source = _replace_literals(cell.source, literals)


def _find_parameter_cells(notebook: NotebookNode) -> list[NotebookNode]:
    """Return the cells tagged ``parameters``."""
    return [cell for cell in notebook.cells if "parameters" in get_tags(cell)]


def _parse_assignments(source: str) -> list[tuple[str, ast.expr]]:
    """Return the name and the literal of each statement."""
    assignments = []
    try:
        for statement in ast.parse(source).body:
            match statement:
                case ast.Assign(targets=[ast.Name(id=name)], value=literal):
                    ast.literal_eval(literal)
                    assignments.append((name, literal))
                case _:
                    raise ValueError
    except SyntaxError, ValueError:
        raise BuildError(
            "A parameters cell holds only `name = literal`. Derive values in the next cell."
        ) from None
    return assignments


def _parse_value(name: str, value: object, default: object) -> object:
    """Convert `value` to the type of `default`. A default of None stands for a float."""
    if value is None or isinstance(default, str):
        return value
    if type(default) is int:
        return parse_integer(name, value, 0, MAX_INTEGER_PARAMETER)
    if default is None or isinstance(default, float):
        return parse_float(name, value)
    try:
        return ast.literal_eval(str(value))
    except SyntaxError, ValueError:
        raise ProblemError(
            f"{name} must be a Python literal such as {default!r}, not {value!r}."
        ) from None


def _format_literal(value: object) -> str:
    """Return Python source for `value`, with text in double quotes as the notebooks write it."""
    if isinstance(value, str):
        return PythonTranslator.translate_str(value)
    return repr(value)


def _replace_literals(source: str, literals: Mapping[str, str]) -> str:
    """Return `source` with the right-hand side of each named assignment replaced."""
    lines = source.encode().splitlines(keepends=True)  # AST columns count bytes
    # Last to first, so that a replacement leaves the positions of those before it valid.
    for name, node in reversed(_parse_assignments(source)):
        if name not in literals:
            continue
        end_line = node.end_lineno or node.lineno
        prefix = lines[node.lineno - 1][: node.col_offset]
        suffix = lines[end_line - 1][node.end_col_offset :]
        lines[node.lineno - 1 : end_line] = [prefix + literals[name].encode() + suffix]
    return b"".join(lines).decode()
