"""A copy of a Gymnasium environment that can be run with no effect on the original."""

import dis
import functools
import random
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from copy import deepcopy
from types import CellType, CodeType, FunctionType, MethodType, ModuleType

import numpy as np

from td0lib.errors import ProblemError
from td0lib.model.readers.gymnasium_table import Environment

type RandomGenerator = np.random.Generator | np.random.RandomState | random.Random

# The toy-text environments keep pygame objects, which cannot be copied, under these names.
_RENDERING_SUFFIXES = ("_img", "_imgs", "window", "window_surface", "clock")
_SCALAR_TYPES = (int, float, str, bytes, np.generic, np.ndarray, type(None))
_LIBRARY_PACKAGES = sys.stdlib_module_names | {"gymnasium", "numpy", "pandas", "scipy", "torch"}


def copy_layers(layers: Sequence[Environment]) -> list[Environment]:
    """Copy an environment and its wrappers, with rendering turned off.

    Attributes are copied one by one because ``deepcopy`` rebuilds an ``EzPickle`` environment from
    its constructor's arguments, which loses later edits to ``P``.

    Parameters
    ----------
    layers : sequence of gymnasium.Env
        The unwrapped environment, and then each wrapper from the innermost outwards.

    Returns
    -------
    list of gymnasium.Env
        The copies, in the same order.

    Raises
    ------
    ProblemError
        If an attribute cannot be copied, or a closure or a global variable still refers to the
        original environment.
    """
    copies = [object.__new__(type(layer)) for layer in layers]
    memo: dict[int, object] = dict(zip(map(id, layers), copies, strict=True))
    for layer, duplicate in zip(layers, copies, strict=True):
        for name, value in vars(layer).items():
            if layer is layers[0] and _is_rendering_attribute(name, value):
                value = None
            if name == "_saved_kwargs":  # It only duplicates attributes, for `env.spec`.
                value = {}
            try:
                vars(duplicate)[name] = _copy_attribute(value, memo)
            except Exception as error:  # An object's own copy hook can raise any exception.
                raise ProblemError(
                    f"{type(layer).__name__} cannot be checked against env.unwrapped.P, because "
                    f"its attribute {name} cannot be copied ({error}). Pass the environment "
                    "without it, or give the arrays to Problem.from_mdp."
                ) from error

    original_ids = {id(layer) for layer in layers}
    for duplicate in copies:
        if any(id(value) in original_ids for value in _walk_references([duplicate])):
            raise ProblemError(
                f"{type(duplicate).__name__} reads the environment through a closure or a global "
                "variable, so it cannot be run on a copy. Write it as a subclass of "
                "gymnasium.Wrapper that reads self.unwrapped."
            )
    return copies


def _copy_attribute(value: object, memo: dict[int, object]) -> object:
    """Copy a value. Unlike ``deepcopy``, copy the variables that a function reads as well."""

    def copy_variable(variable: object) -> object:
        return variable if isinstance(variable, ModuleType) else deepcopy(variable, memo)

    if not isinstance(value, FunctionType):
        return copy_variable(value)
    global_variables = dict(value.__globals__)
    if _is_user_code(value):
        for name in global_variables.keys() & _list_global_names(value.__code__):
            global_variables[name] = copy_variable(global_variables[name])
    cells = [CellType(copy_variable(cell.cell_contents)) for cell in value.__closure__ or ()]
    return FunctionType(
        value.__code__,
        global_variables,
        argdefs=deepcopy(value.__defaults__, memo),
        closure=tuple(cells),
        kwdefaults=deepcopy(value.__kwdefaults__, memo),
    )


def _is_rendering_attribute(name: str, value: object) -> bool:
    """Tell a rendering attribute from a counter that happens to be called ``clock``."""
    if name == "render_mode":
        return True
    return name.endswith(_RENDERING_SUFFIXES) and not isinstance(value, _SCALAR_TYPES)


def find_random_generators(layers: Sequence[Environment]) -> list[RandomGenerator]:
    """Find the random number generators that an environment can draw from.

    Parameters
    ----------
    layers : sequence of gymnasium.Env
        The environment and its wrappers.

    Returns
    -------
    list
        The global generators of NumPy and Python, and those that an attribute, a closure or a
        global variable refers to.
    """
    roots = [*layers, np.random.random, random.random]
    generator_types = (np.random.Generator, np.random.RandomState, random.Random)
    return [
        value
        for value in _walk_references(roots)
        if isinstance(value, generator_types) and not isinstance(value, random.SystemRandom)
    ]


@contextmanager
def preserve_generator_states(generators: Iterable[RandomGenerator]) -> Iterator[None]:
    """Restore the state of each generator on leaving the context.

    Parameters
    ----------
    generators : iterable
        The generators, some of which the copy shares with the user's program.
    """
    with ExitStack() as stack:
        for generator in generators:
            if isinstance(generator, np.random.Generator):
                bit_generator = generator.bit_generator
                stack.callback(setattr, bit_generator, "state", bit_generator.state)
            elif isinstance(generator, np.random.RandomState):
                stack.callback(generator.set_state, generator.get_state(legacy=False))
            else:
                stack.callback(generator.setstate, generator.getstate())
        yield


def _walk_references(roots: Iterable[object]) -> Iterator[object]:
    """Yield each object that is reachable from `roots`, without entering modules."""
    pending = list(roots)
    visited = {}  # The values keep temporary objects alive, so that their ids are not reused.
    while pending:
        value = pending.pop()
        if isinstance(value, _SCALAR_TYPES) or id(value) in visited:
            continue
        visited[id(value)] = value
        yield value
        pending.extend(_list_references(value))


def _list_references(value: object) -> Iterable[object]:
    """Return the objects that code can reach from `value` in one step."""
    if isinstance(value, ModuleType):
        return []
    if isinstance(value, Mapping):
        return value.values()
    if isinstance(value, list | tuple | set | frozenset):
        return value
    if isinstance(value, FunctionType):
        return _list_function_references(value)
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, MethodType | staticmethod | classmethod):
        return [value.__func__, getattr(value, "__self__", None)]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, type):
        return [*vars(value).values(), *value.__bases__] if _is_user_code(value) else []
    owner = getattr(value, "__self__", None) if callable(value) else None
    return [type(value), owner, *getattr(value, "__dict__", {}).values()]


def _is_user_code(value: type | FunctionType) -> bool:
    """Exclude the libraries whose internals would make the search slow."""
    package = str(value.__module__).partition(".")[0]
    return package not in _LIBRARY_PACKAGES


def _list_function_references(function: FunctionType) -> list[object]:
    """Return a function's default arguments, closure variables and global variables."""
    references: list[object] = [function.__defaults__, function.__kwdefaults__]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The variable is unbound.
            references.append(cell.cell_contents)
    if _is_user_code(function):
        names = _list_global_names(function.__code__)
        references += [function.__globals__.get(name) for name in names]
    return references


def _list_global_names(code: CodeType) -> Iterator[str]:
    """Yield the global variables that `code`, or code nested in it, reads."""
    for instruction in dis.get_instructions(code):
        if instruction.opname == "LOAD_GLOBAL":
            yield instruction.argval
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _list_global_names(constant)
