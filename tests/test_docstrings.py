"""Shared functions document their parameters, and the API reference has examples."""

import ast
import inspect
import pkgutil
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# Typer takes the help of each parameter from its annotation.
COMMAND_MODULES = frozenset(ROOT.glob("td0lib/cli/*_command*.py"))
MODULE_PATHS = sorted(set(ROOT.glob("td0lib/**/*.py")) - COMMAND_MODULES)
API_DIRECTIVE = re.compile(r"\.\. auto(?:function|class):: ([\w.]+).*\n((?: +:.*\n)*)")
# An axiom or a definition is a formula, whose parameters are its variables.
EXEMPT_DECORATORS = frozenset(["override", "overload", "axiom", "definition"])


def get_decorator_name(decorator):
    """Return the source of a decorator node, without its arguments."""
    return ast.unparse(decorator.func if isinstance(decorator, ast.Call) else decorator)


def find_public_functions(parent):
    """Yield the public functions of a module or class node, except nested and exempt ones."""
    for node in parent.body:
        if not isinstance(node, ast.ClassDef | ast.FunctionDef) or node.name.startswith("_"):
            continue
        if isinstance(node, ast.ClassDef):
            yield from find_public_functions(node)
        elif EXEMPT_DECORATORS.isdisjoint(map(get_decorator_name, node.decorator_list)):
            yield node


def get_declared_parameters(function):
    """Return the names in the signature of a function node."""
    names = {node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)}
    return names - {"self", "cls"}


def parse_section(docstring, title):
    """Return the body of a NumPy-style section, or the empty string."""
    match = re.search(rf"^{title}\n-+\n(.*?)(?=^[\w ]+\n---|\Z)", docstring or "", re.M | re.S)
    return match[1] if match else ""


def parse_documented_parameters(function):
    """Return the names in the Parameters section of a function node."""
    section = parse_section(ast.get_docstring(function), "Parameters")
    entries = re.findall(r"^[^\s:][^:\n]*", section, re.M)
    return set(re.findall(r"\w+", " ".join(entries)))


def list_displayed_members(cls, option_lines):
    """Return the names of the members that autodoc displays for a class directive's options."""
    options = {
        name: re.findall(r"\w+", value)
        for name, value in re.findall(r":([\w-]+):(.*)", option_lines)
    }
    if "members" not in options:
        return []
    names = options["members"] or [name for name in dir(cls) if not name.startswith("_")]
    return [name for name in names if name not in options.get("exclude-members", [])]


def collect_api_functions():
    """Return the functions and methods of the API reference, by qualified name."""
    functions = {}
    for name, option_lines in API_DIRECTIVE.findall((ROOT / "book/manual/api.md").read_text()):
        target = pkgutil.resolve_name(name)
        if not inspect.isclass(target):
            functions[name] = target
            continue
        for member_name in list_displayed_members(target, option_lines):
            member = getattr(target, member_name, None)
            if inspect.isfunction(member) or inspect.ismethod(member):
                functions[f"{name}.{member_name}"] = member
    return functions


@pytest.mark.parametrize("path", MODULE_PATHS, ids=lambda path: path.relative_to(ROOT).as_posix())
def test_public_functions_document_exactly_their_parameters(path):
    mismatches = {}
    for function in find_public_functions(ast.parse(path.read_bytes())):
        names = get_declared_parameters(function) ^ parse_documented_parameters(function)
        if names:
            mismatches[function.name] = names
    assert not mismatches, "update the Parameters section, or prefix the name with an underscore"


def test_api_reference_functions_have_examples():
    functions = collect_api_functions()
    assert {"td0lib.load", "td0lib.Problem.error", "td0lib.SampleSize.envelope"} <= functions.keys()
    names_without_examples = [
        name
        for name, function in functions.items()
        if ">>>" not in parse_section(inspect.getdoc(function), "Examples")
    ]
    assert not names_without_examples
