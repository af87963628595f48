"""The normal form of a term: a polynomial in atoms, whose own arguments are in normal form.

Only identities without a condition are applied: the ring and module laws, bilinearity and symmetry
of the inner product, adjoints, linearity of finite sums, and ``1 / (x y) = (1 / x) (1 / y)``, which
also holds at zero. In particular ``x / x`` does not cancel.
"""

from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import lru_cache, reduce
from itertools import count
from typing import NamedTuple

from td0lib.checks.kernel.syntax import IDENTITY, basis
from td0lib.checks.kernel.terms import (
    BODY_COUNTS,
    FORMULA,
    MATRIX,
    OUTCOME,
    REAL,
    VECTOR,
    KernelError,
    Sort,
    Term,
    bind,
    make_variable,
    open_binder,
    to_term,
)

CACHE_SIZE = 200_000  # More than the distinct subterms of any one proof.
MAX_MONOMIALS = 5000  # z3 decides nothing about a longer polynomial within its limits.


class Monomial(NamedTuple):
    """Scalar atoms sorted by digest, times a product of matrix atoms that may end in a vector."""

    scalars: tuple[Term, ...] = ()
    word: tuple[Term, ...] = ()


type Polynomial = Mapping[Monomial, Fraction]

_ONE: Polynomial = {Monomial(): Fraction(1)}


@lru_cache(maxsize=CACHE_SIZE)
def normalize(term: Term) -> Term:
    """Return the normal form of a term of any sort, which has the same value.

    Parameters
    ----------
    term : Term
        A term without loose indices.
    """
    if term.operator in ("less", "less_equal"):
        left, right = term.arguments
        return Term(term.operator, [0, normalize(right - left)])
    if term.sort in (FORMULA, OUTCOME):
        return _normalize_arguments(term)
    return build_term(expand(term), term.sort)


@lru_cache(maxsize=CACHE_SIZE)
def expand(term: Term) -> Polynomial:
    """Return a scalar, a vector or a matrix as a polynomial.

    Parameters
    ----------
    term : Term
        A term without loose indices. KernelError is raised beyond `MAX_MONOMIALS` monomials.
    """
    match term.operator:
        case "number":
            return _collect_monomials([(Monomial(), term.value)])
        case "identity":
            return _ONE
        case "add":
            return _collect_monomials(
                item for part in term.arguments for item in expand(part).items()
            )
        case "multiply" | "matmul":
            return reduce(_multiply, map(expand, term.arguments))
        case "reciprocal":
            return _expand_reciprocal(term.arguments[0])
        case "transpose":
            items = expand(term.arguments[0]).items()
            return {Monomial(key.scalars, _transpose(key.word)): value for key, value in items}
        case "inner":
            return _expand_inner(*term.arguments)
        case "sum":
            return _expand_sum(term)
    return _wrap_atom(_normalize_arguments(term))


def build_term(polynomial: Polynomial, sort: Sort) -> Term:
    """Return the term of a polynomial whose value has the given sort.

    Parameters
    ----------
    polynomial : Polynomial
        The coefficient of each monomial.
    sort : Sort
        Determines whether an empty word is 1 or the identity, and the sort of zero.
    """
    summands = []
    for monomial in sorted(polynomial, key=rank_monomial):
        factors = list(monomial.scalars)
        if sort in (VECTOR, MATRIX):
            factors.append(build_word(monomial.word))
        if polynomial[monomial] != 1 or not factors:
            factors.insert(0, to_term(polynomial[monomial]))
        summands.append(factors[0] if len(factors) == 1 else Term("multiply", factors))
    if not summands:
        return {VECTOR: 0 * basis(0), MATRIX: 0 * IDENTITY}.get(sort, to_term(0))
    return summands[0] if len(summands) == 1 else Term("add", summands)


def build_word(word: tuple[Term, ...]) -> Term:
    """Return the product of a word, nested to the right. The empty word is the identity.

    Parameters
    ----------
    word : tuple[Term, ...]
        Matrices, of which the last may be a vector instead.
    """
    return reduce(lambda right, left: left @ right, reversed(word)) if word else IDENTITY


def rank_monomial(monomial: Monomial) -> tuple[int, list[bytes]]:
    """Return the key of the graded lexicographic order.

    Parameters
    ----------
    monomial : Monomial
        Its degree counts only the scalar atoms.
    """
    return len(monomial.scalars), [atom.digest for atom in monomial.scalars + monomial.word]


def pick_unused_variable(binder: Term) -> Term:
    """Return the first of a fixed list of variables that is not free in a binder.

    Parameters
    ----------
    binder : Term
        Its label gives the variable's sort and TeX.
    """
    label = binder.label
    candidates = (make_variable(f"#{number}", label.sort, label.tex) for number in count())
    return next(variable for variable in candidates if variable not in binder.variables)


def _normalize_arguments(term: Term) -> Term:
    """Return a term with its arguments in normal form."""
    if term.operator not in BODY_COUNTS:
        return term.rebuild([normalize(argument) for argument in term.arguments])
    variable = pick_unused_variable(term)
    return bind(term.operator, variable, *map(normalize, open_binder(term, variable)))


def _wrap_atom(atom: Term) -> Polynomial:
    """Return the polynomial of one atom."""
    monomial = Monomial(scalars=(atom,)) if REAL.includes(atom.sort) else Monomial(word=(atom,))
    return {monomial: Fraction(1)}


def _collect_monomials(items: Iterable[tuple[Monomial, Fraction]]) -> Polynomial:
    """Sum the coefficients of equal monomials, and drop zeros."""
    totals: dict[Monomial, Fraction] = {}
    for monomial, coefficient in items:
        totals[monomial] = totals.get(monomial, 0) + coefficient
    if len(totals) > MAX_MONOMIALS:
        raise KernelError(f"a term expands to more than {MAX_MONOMIALS} monomials: define a part")
    return {monomial: total for monomial, total in totals.items() if total}


def _sort_atoms(atoms: Iterable[Term]) -> tuple[Term, ...]:
    """Return scalar atoms in their canonical order."""
    return tuple(sorted(atoms, key=lambda atom: atom.digest))


def _multiply(left: Polynomial, right: Polynomial) -> Polynomial:
    """Return the product, in which words keep their order."""
    return _collect_monomials(
        (Monomial(_sort_atoms(first.scalars + second.scalars), first.word + second.word), x * y)
        for first, x in left.items()
        for second, y in right.items()
    )


def _transpose(word: tuple[Term, ...]) -> tuple[Term, ...]:
    """Return the transpose of a word of matrices."""
    return tuple(X.arguments[0] if X.operator == "transpose" else X.T for X in reversed(word))


def _expand_reciprocal(denominator: Term) -> Polynomial:
    """Distribute a reciprocal over factors, and make each remaining denominator monic."""
    if denominator.operator == "multiply":
        return reduce(_multiply, map(_expand_reciprocal, denominator.arguments))
    if denominator.operator == "reciprocal":
        return expand(denominator.arguments[0])
    polynomial = expand(denominator)
    if not polynomial:
        return {}
    leading = max(polynomial, key=rank_monomial)
    scale = {Monomial(): 1 / polynomial[leading]}
    monic = build_term(_multiply(scale, polynomial), REAL)
    if not leading.scalars:
        return scale
    if monic.operator in ("multiply", "reciprocal"):
        return _multiply(scale, _expand_reciprocal(monic))
    return _multiply(scale, _wrap_atom(Term("reciprocal", [monic])))


def _expand_inner(left: Term, right: Term) -> Polynomial:
    """Expand bilinearly into atoms ``<u, X v>``, each in one of its two orientations."""
    items = []
    for first, x in expand(left).items():
        for second, y in expand(right).items():
            u = first.word[-1]
            v = second.word[-1]
            matrices = _transpose(first.word[:-1]) + second.word[:-1]
            forward = Term("inner", [u, build_word((*matrices, v))])
            backward = Term("inner", [v, build_word((*_transpose(matrices), u))])
            atom = _sort_atoms([forward, backward])[0]
            items.append((Monomial(_sort_atoms((*first.scalars, *second.scalars, atom))), x * y))
    return _collect_monomials(items)


def _expand_sum(term: Term) -> Polynomial:
    """Split a finite sum by monomial, and move out the scalars that are free of its index."""
    k = pick_unused_variable(term)
    body, start, stop = open_binder(term, k)
    items: list[tuple[Monomial, Fraction]] = []
    for monomial, coefficient in expand(body).items():
        inside = tuple(atom for atom in monomial.scalars if k in atom.variables)
        outside = tuple(atom for atom in monomial.scalars if k not in atom.variables)
        summand = build_term({Monomial(inside, monomial.word): Fraction(1)}, term.sort)
        atom = bind("sum", k, summand, normalize(start), normalize(stop))
        items.extend(_multiply({Monomial(outside): coefficient}, _wrap_atom(atom)).items())
    return _collect_monomials(items)
