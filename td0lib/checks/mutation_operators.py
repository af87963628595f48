"""Mutation operators for formulas: every small change that an expression tree allows."""

from collections.abc import Iterator
from dataclasses import dataclass

import sympy as sp

_OPPOSITE_FUNCTIONS = frozendict(
    {sp.Max: sp.Min, sp.Min: sp.Max, sp.ceiling: sp.floor, sp.floor: sp.ceiling}
)


@dataclass(frozen=True)
class _Mutant:
    """A changed expression and a description of the change."""

    expression: sp.Expr
    description: str


def generate_mutants(expression: sp.Expr) -> dict[sp.Expr, str]:
    """Return each distinct expression that one mutation makes of `expression`.

    Parameters
    ----------
    expression : sympy.Expr
        The formula to mutate.

    Returns
    -------
    dict
        Each mutant with its description, ``"operator: old → new"``, in a reproducible order.
        Mutants that are infinite, complex or equal to `expression` are omitted.
    """
    descriptions = {
        2 * expression: "coefficient: all of it doubled",
        expression / 2: "coefficient: all of it halved",
    }
    for mutant in _mutate_subtrees(expression):
        if not mutant.expression.has(sp.zoo, sp.nan, sp.oo, sp.I):
            descriptions.setdefault(mutant.expression, mutant.description)
    descriptions.pop(expression, None)
    return descriptions


def _mutate_subtrees(node: sp.Expr) -> Iterator[_Mutant]:
    """Yield `node` with one mutation, at its root or in any subtree."""
    for operator, replacement in _mutate_node(node):
        yield _Mutant(replacement, f"{operator}: {node} → {replacement}")
    for index, argument in enumerate(node.args):
        for mutant in _mutate_subtrees(argument):
            arguments = list(node.args)
            arguments[index] = mutant.expression
            yield _Mutant(node.func(*arguments), mutant.description)


def _mutate_node(node: sp.Expr) -> Iterator[tuple[str, sp.Expr]]:
    """Yield the name and the result of each operator that applies at the root of `node`."""
    if node.is_Mul and abs(node.as_coeff_Mul()[0]) != 1:
        yield "coefficient", 2 * node
        yield "coefficient", node / 2
    if node.is_Pow:
        yield "exponent", node.base ** (node.exp + 1)
    if isinstance(node, sp.exp):
        yield "sign", sp.exp(-node.args[0])
    if node.is_Symbol and node.is_integer:
        yield "index", node + 1
    if node.is_Add:
        yield from _mutate_sum(node)
    if isinstance(node, sp.Max | sp.Min):
        for term in node.args:
            yield "dropped term", node.func(*(set(node.args) - {term}))
    if node.func in _OPPOSITE_FUNCTIONS:
        yield "opposite", _OPPOSITE_FUNCTIONS[node.func](*node.args)


def _mutate_sum(node: sp.Add) -> Iterator[tuple[str, sp.Expr]]:
    """Yield the sum with its constant doubled, and with each term negated or dropped."""
    constant, _ = node.as_coeff_Add()
    if constant:
        yield "coefficient", node + constant
    for term in node.args:
        yield "sign", node - 2 * term
        yield "dropped term", node - term
