"""The prover's entry point: prove a relation, refute it, or say why neither succeeded."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import lru_cache
from itertools import chain, islice
from numbers import Real
from typing import Literal

import sympy as sp
from sympy.core.function import AppliedUndef

from td0lib.checks.prover.derivation import Anchor, Derivation, DerivationError
from td0lib.checks.prover.interval import Point
from td0lib.checks.prover.lemmas import Lemma, _certify_statement
from td0lib.checks.prover.point_sampling import PointSampler
from td0lib.checks.prover.polynomial_encoding import PolynomialEncoder
from td0lib.checks.prover.relations import UnsupportedTermError
from td0lib.checks.prover.statements import (
    Statement,
    build_statement,
    list_case_relations,
    parse_goal,
    parse_hypotheses,
    parse_term,
)
from td0lib.checks.prover.z3_backend import DEFAULT_CPU_SECONDS, Solver

# The length of the random walk that looks for points that satisfy the hypotheses.
_WALK_STEP_COUNT = 1500
# This many points are tried before the proof, since most false goals fail at once.
_EARLY_POINT_COUNT = 12
# After a failed proof: this many more, and a short walk from z3's own candidate.
_LATE_POINT_COUNT = 300
_MODEL_WALK_STEP_COUNT = 20
# Mutation testing repeats most proofs unchanged. This holds those of many notebooks.
_CACHE_SIZE = 4096

type Term = sp.Expr | int | Fraction


@dataclass(frozen=True, kw_only=True)
class ProofResult:
    """The result of `prove_relation`. It is truthy only if the relation is proved.

    Attributes
    ----------
    outcome : {"proved", "refuted", "undecided", "timeout"}
        "undecided" and "timeout" say nothing about whether the relation is true.
    explanation : str
        The tactic that proved the relation, or the reason that it is not proved.
    goal : sympy.Rel
        The relation that the outcome is about, as it was after SymPy had built its sides.
    counterexample : mapping or None
        If refuted, a rational value for each symbol, and for each application of an undefined
        function, at which the hypotheses hold and the goal is defined and false.
    lemma : Lemma or None
        If proved, the result in the form that ``using=`` accepts.
    """

    outcome: Literal["proved", "refuted", "undecided", "timeout"]
    explanation: str
    goal: sp.Rel
    counterexample: Mapping[sp.Expr, sp.Rational] | None = None
    lemma: Lemma | None = field(default=None, repr=False)

    def __bool__(self) -> bool:
        return self.outcome == "proved"


@dataclass(frozen=True, kw_only=True)
class _Request:
    """The validated arguments of `prove_relation`, in hashable form."""

    goal: sp.Rel
    hypotheses: tuple[sp.Basic, ...]
    lemmas: tuple[Lemma, ...]
    anchor: Anchor | None
    example: Point
    cpu_seconds: float
    find_counterexample: bool


def prove_relation(
    lhs: Term,
    relation: str,
    rhs: Term,
    *,
    given: Iterable[sp.Basic] = (),
    using: Iterable[Lemma] = (),
    along: tuple[sp.Symbol, Term] | None = None,
    example: Mapping[sp.Expr, Term] | None = None,
    cpu_seconds: float = DEFAULT_CPU_SECONDS,
    find_counterexample: bool = True,
) -> ProofResult:
    """Prove or refute a relation between real terms, for all values that satisfy `given`.

    A proof also shows that both sides are defined wherever the hypotheses hold, and that the
    hypotheses hold at some point.

    Parameters
    ----------
    lhs, rhs : sympy.Expr, int or fractions.Fraction
        Exact scalar terms. Every free symbol must be declared real, and its other assumptions, such
        as ``positive=True``, count as hypotheses. Terms may use arithmetic, powers, ``exp``,
        ``log``, ``E``, ``pi``, ``Abs``, ``Max``, ``Min``, ``floor``, ``ceiling`` and undefined
        functions, which are taken as real. They may also use ``Derivative``, definite ``Integral``,
        ``Sum``, ``Product`` and ``Limit``, where the closed form needs only those functions. Any
        other function leaves the relation undecided.
    relation : {"<", "<=", "==", "!=", ">=", ">"}
        The relation to prove.
    given : iterable of SymPy relations, optional
        The hypotheses, which may be combined with ``And`` and ``Or`` into at most 64 cases. A
        relation is false where one of its terms is not a real number, so ``log(x) < 1`` implies
        ``x > 0``.
    using : iterable of Lemma, optional
        Earlier results: `ProofResult.lemma`, or an instance of it from `Lemma.instantiate`. Each is
        used only where its own hypotheses are proved.
    along : (sympy.Symbol, term), optional
        ``(x, a)`` proves an inequality at ``x = a``, and then by the sign of its derivative, up to
        the third, between ``a`` and ``x``. The hypotheses must put ``x`` on one side of ``a``.
    example : mapping, optional
        Rational values of some symbols at which the hypotheses hold. Needed only if the search for
        such a point fails.
    cpu_seconds : float, default 5
        The limit on the CPU time of each call to z3. The time that SymPy takes is not limited.
    find_counterexample : bool, default True
        If False, a false relation is left undecided.

    Returns
    -------
    ProofResult
        Its ``outcome`` is "proved", "refuted" (with a ``counterexample``), "undecided" (the
        ``explanation`` says why) or "timeout" (undecided, and z3 reached `cpu_seconds`). The load
        of the machine does not affect it.

    Raises
    ------
    TypeError
        If a term is a string or a matrix, or contains a float or a symbol that is not declared
        real; if a hypothesis is not a SymPy relation; or if `using` contains anything but lemmas.
    ValueError
        If `relation` is unknown, `given` has too many cases, `along` is combined with "==" or "!="
        or its anchor depends on its variable, or `cpu_seconds` is not positive and finite.

    Notes
    -----
    SymPy evaluates an expression as it is built, before this function receives it: ``exp(log(x))``
    arrives as ``x``, and ``ceiling``, ``Abs``, ``Max`` and ``Min`` of numbers are decided in
    floating point. The outcome is about ``result.goal``, which shows what arrived. Build a term
    with ``evaluate=False`` to keep it as written. Its floors and ceilings are then taken in
    interval arithmetic.

    The prover is incomplete. Proofs treat integers as reals, apart from n >= 1 for a positive one.
    A power with a symbolic exponent needs a base that is provably positive. A polynomial exponent
    may be at most 100.

    Examples
    --------
    >>> import sympy as sp
    >>> x = sp.Symbol("x", real=True)
    >>> prove_relation(1 + x, "<=", sp.exp(x)).outcome
    'proved'
    >>> result = prove_relation(x**2, ">=", x, given=[x > 0])
    >>> result.outcome
    'refuted'
    >>> 0 < result.counterexample[x] < 1
    True
    >>> prove_relation(sp.sqrt(x), ">=", 0).explanation
    'could not show that x >= 0, which a term needs'

    A derivative proves what the tactics alone cannot, and the result can be reused:

    >>> taylor = prove_relation(1 + x + x**2 / 2, "<=", sp.exp(x), given=[x >= 0], along=(x, 0))
    >>> instance = taylor.lemma.instantiate({x: x**2})
    >>> prove_relation(x**4 / 2, "<", sp.exp(x**2), using=[instance]).outcome
    'proved'
    """
    if not isinstance(cpu_seconds, Real):
        raise TypeError(f"cpu_seconds must be a number, not {cpu_seconds!r}")
    if not 0 < float(cpu_seconds) < math.inf:
        raise ValueError(f"cpu_seconds must be positive and finite, not {cpu_seconds!r}")
    request = _Request(
        goal=parse_goal(lhs, relation, rhs),
        hypotheses=parse_hypotheses(given),
        lemmas=_parse_lemmas(using),
        anchor=_parse_anchor(along, relation),
        example=_parse_example(example),
        cpu_seconds=float(cpu_seconds),
        find_counterexample=bool(find_counterexample),
    )
    return _decide_request(request)


def _parse_lemmas(using: Iterable[Lemma]) -> tuple[Lemma, ...]:
    """Validate `using`."""
    if not isinstance(using, Iterable):
        raise TypeError(f"using must be a list of lemmas, not {using!r}")
    lemmas = tuple(using)
    for index, lemma in enumerate(lemmas):
        # Not isinstance: a subclass could define a constructor.
        if type(lemma) is not Lemma:
            raise TypeError(f"using[{index}] must be the lemma of a proved result, not {lemma!r}")
    return lemmas


def _parse_anchor(along: tuple[sp.Symbol, Term] | None, relation: str) -> Anchor | None:
    """Validate `along`."""
    if along is None:
        return None
    is_pair = isinstance(along, tuple | list) and len(along) == 2
    if not (is_pair and isinstance(along[0], sp.Symbol)):
        raise TypeError(f"along must be a pair (symbol, anchor), such as (x, 0), not {along!r}")
    if relation in ("==", "!="):
        raise ValueError(f"along proves inequalities only, not relation {relation}")
    anchor = Anchor(parse_term("along[0]", along[0]), parse_term("along[1]", along[1]))
    if anchor.value.has(anchor.variable):
        raise ValueError(f"the anchor {anchor.value} in along must not depend on {anchor.variable}")
    return anchor


def _parse_example(example: Mapping[sp.Expr, Term] | None) -> Point:
    """Validate `example`."""
    if example is None:
        return frozendict()
    if not isinstance(example, Mapping):
        raise TypeError(f"example must map symbols to rational numbers, not {example!r}")
    point = {}
    for unknown, value in example.items():
        number = parse_term(f"example[{unknown}]", value)
        if not (isinstance(unknown, sp.Symbol | AppliedUndef) and number.is_Rational):
            raise TypeError(
                f"example must map symbols to rational numbers, not {unknown!r} to {value!r}"
            )
        point[unknown] = Fraction(number.p, number.q)
    return frozendict(point)


@lru_cache(maxsize=_CACHE_SIZE)
def _decide_request(request: _Request) -> ProofResult:
    """Return the result of a request, whatever its outcome."""
    solver = Solver(request.cpu_seconds)
    try:
        return _prove_or_refute(request, solver)
    except (DerivationError, UnsupportedTermError) as error:
        if not solver.timed_out:
            return ProofResult(outcome="undecided", explanation=str(error), goal=request.goal)
        explanation = f"z3 reached the limit cpu_seconds={request.cpu_seconds:g}; {error}"
        return ProofResult(outcome="timeout", explanation=explanation, goal=request.goal)


def _prove_or_refute(request: _Request, solver: Solver) -> ProofResult:
    """Return a proof or a refutation, or raise the error that prevented the proof."""
    statement = build_statement(request.goal, request.hypotheses)
    derivation = Derivation(statement, solver)
    if statement.has_bound_conditions:
        derivation.prove_conditions()  # Until then a point says nothing about the original terms.

    sampler = PointSampler(statement)
    candidates = [request.example, *_find_models(statement, solver)]
    points = sampler.generate_points(candidates, _WALK_STEP_COUNT)
    early_points = list(islice(points, _EARLY_POINT_COUNT))
    if not early_points:
        raise DerivationError("no point satisfies the hypotheses; if one does, pass example=")
    if request.find_counterexample:
        counterexample = sampler.find_counterexample(early_points)
        if counterexample is not None:
            return _build_refutation(request.goal, counterexample)

    try:
        tactic = derivation.prove_goal(request.lemmas, request.anchor)
    except DerivationError, UnsupportedTermError:
        if not request.find_counterexample:
            raise
        models = _find_models(statement, solver, violating=statement.goal.relation)
        near_models = sampler.generate_points(models, _MODEL_WALK_STEP_COUNT)
        late_points = chain(near_models, islice(points, _LATE_POINT_COUNT))
        counterexample = sampler.find_counterexample(late_points)
        if counterexample is None:
            raise
        return _build_refutation(request.goal, counterexample)
    lemma = _certify_statement(statement)
    return ProofResult(outcome="proved", explanation=tactic, goal=request.goal, lemma=lemma)


def _find_models(
    statement: Statement, solver: Solver, violating: sp.Rel | None = None
) -> list[Point]:
    """Return z3's unconfirmed candidate for a point of each case, which violates a relation."""
    models = []
    for case in statement.cases:
        try:
            encoder = PolynomialEncoder(list_case_relations(case), solver)
            for unknown in statement.list_unknowns():
                encoder.normalize_term(unknown)  # So that equal arguments get equal values.
            models.append(encoder.find_model(violating))
        except UnsupportedTermError:  # The random walk may still find a point.
            continue
    return models


def _build_refutation(goal: sp.Rel, point: Point) -> ProofResult:
    """Return the result for a confirmed counterexample."""
    values = frozendict({unknown: sp.Rational(value) for unknown, value in point.items()})
    return ProofResult(
        outcome="refuted", explanation="counterexample", goal=goal, counterexample=values
    )
