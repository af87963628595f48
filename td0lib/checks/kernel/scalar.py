"""The translation of a scalar inequality for `prove_relation`, which knows exp, log and powers.

SymPy cancels and evaluates as it builds a term, which preserves the value only where the term is
defined. So the translation lists the conditions for that, and they become premises of the result.
SymPy also compares constants in floating point, and is sometimes wrong. So a function of a term
with an irrational constant is built unevaluated.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import sympy as sp

from td0lib.checks.kernel.normal_form import normalize
from td0lib.checks.kernel.syntax import equal
from td0lib.checks.kernel.terms import REAL, KernelError, Term
from td0lib.checks.prover.prove import ProofResult, prove_relation

RELATIONS = frozendict(less="<", less_equal="<=", equal="==")
_FUNCTIONS: Mapping[str, Callable[..., sp.Expr]] = frozendict(
    add=sp.Add,
    multiply=sp.Mul,
    reciprocal=lambda x: 1 / x,
    power=sp.Pow,
    exp=sp.exp,
    log=sp.log,
    maximum=sp.Max,
    minimum=sp.Min,
    norm=sp.Abs,
)
_FIELD_OPERATORS = ("add", "multiply", "reciprocal")  # SymPy builds these without a sign query.


@dataclass(frozen=True)
class ScalarParts:
    """What a translation abstracts as symbols, and what it needs to be defined."""

    atoms: list[Term]
    conditions: list[Term]


def is_scalar_relation(formula: Term) -> bool:
    """Return whether a formula is an equation or an inequality between real numbers.

    Parameters
    ----------
    formula : Term
        Only its outermost operator and the sort of its sides are examined.
    """
    return formula.operator in RELATIONS and REAL.includes(formula.arguments[0].sort)


def list_scalar_parts(relations: Sequence[Term]) -> ScalarParts:
    """Return the atoms and the conditions of scalar relations, inner conditions first.

    Parameters
    ----------
    relations : Sequence[Term]
        KernelError is raised unless `is_scalar_relation` holds for each.
    """
    atoms = []
    conditions = []

    def visit(term: Term) -> None:
        if not _is_interpreted(term):
            atoms.append(term)
            return
        for argument in term.arguments:
            visit(argument)
        if term.operator == "reciprocal":
            conditions.append(~equal(term.arguments[0], 0))
        elif term.operator in ("log", "power"):
            conditions.append(term.arguments[0] > 0)

    for relation in relations:
        if not is_scalar_relation(relation):
            raise KernelError(f"the scalar prover needs a relation between reals, not {relation}")
        for side in relation.arguments:
            visit(side)
    return ScalarParts(list(dict.fromkeys(atoms)), list(dict.fromkeys(conditions)))


def decide_scalar_relation(
    premises: Sequence[Term], goal: Term, along: tuple[Term, Term] | None
) -> ProofResult:
    """Decide `goal` where `premises` and the conditions of `list_scalar_parts` hold.

    Parameters
    ----------
    premises, goal
        Scalar relations. Atoms with one normal form become one symbol.
    along : tuple[Term, Term] or None
        An atom and its anchor, as for `prove_relation`.
    """
    symbols: dict[Term, sp.Symbol] = {}
    for atom in map(normalize, list_scalar_parts([goal, *premises]).atoms):
        signs = {"positive": atom > 0, "nonnegative": atom >= 0}
        known = set(map(normalize, premises))
        assumptions = {sign: True for sign, fact in signs.items() if normalize(fact) in known}
        symbols.setdefault(atom, sp.Symbol(f"x{len(symbols)}", real=True, **assumptions))

    def translate(term: Term) -> sp.Expr:
        if not _is_interpreted(term):
            return symbols[normalize(term)]
        if term.operator == "number":
            return sp.Rational(term.value)
        arguments = [translate(argument) for argument in term.arguments]
        if term.operator not in _FIELD_OPERATORS and any(map(_has_inexact_constant, arguments)):
            return _FUNCTIONS[term.operator](*arguments, evaluate=False)
        return _FUNCTIONS[term.operator](*arguments)

    given = [sp.Rel(*map(translate, fact.arguments), RELATIONS[fact.operator]) for fact in premises]
    left, right = map(translate, goal.arguments)
    return prove_relation(
        left,
        RELATIONS[goal.operator],
        right,
        given=[relation for relation in given if relation is not sp.true],
        along=None if along is None else (translate(along[0]), translate(along[1])),
    )


def _is_interpreted(term: Term) -> bool:
    """Return whether the scalar prover knows the outermost operator of a scalar term."""
    has_scalar_arguments = all(REAL.includes(argument.sort) for argument in term.arguments)
    return term.operator == "number" or (term.operator in _FUNCTIONS and has_scalar_arguments)


def _has_inexact_constant(expression: sp.Expr) -> bool:
    """Return whether an expression has a constant subterm that is not a rational number."""
    return any(
        part.is_number and not part.is_Rational for part in sp.preorder_traversal(expression)
    )
