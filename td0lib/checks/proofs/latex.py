"""Terms as LaTeX, with words for the logical operators.

Operands keep the order in which they were written, except that an inequality may be mirrored. The
scope of "for all", "there is" and "then" extends to the enclosing delimiter or to the end of the
formula. As an operand of "and", "or" or "if", such a formula is always in parentheses.
"""

import re
from collections.abc import Sequence
from enum import IntEnum
from fractions import Fraction
from itertools import groupby

from td0lib.checks.kernel.normal_form import normalize
from td0lib.checks.kernel.syntax import HALF, all_of
from td0lib.checks.kernel.terms import (
    BODY_COUNTS,
    FORMULA,
    INDEX,
    OUTCOME,
    REAL,
    Term,
    make_fresh_variable,
    open_binder,
    to_term,
    walk_subterms,
)
from td0lib.checks.proofs.line_breaking import estimate_width, split_tex

# In letters. A wider exponent is too small to read, so it is written exp(...).
MAX_SUPERSCRIPT_WIDTH = 18


class _Precedence(IntEnum):
    """How tightly an operator binds."""

    QUANTIFIER = 0
    IMPLICATION = 1
    CONNECTIVE = 2
    RELATION = 3
    SUM = 4
    BIG_OPERATOR = 5
    PRODUCT = 6
    POWER = 7
    ATOM = 8


_PRECEDENCES = frozendict(
    dict.fromkeys(("for_all", "exists"), _Precedence.QUANTIFIER)
    | dict.fromkeys(("equal", "less", "less_equal", "measurable"), _Precedence.RELATION)
    | dict.fromkeys(("integrable", "integrable_on", "centered"), _Precedence.RELATION)
    | dict.fromkeys(("sum", "product", "maximum_over", "integral"), _Precedence.BIG_OPERATOR)
    | dict.fromkeys(("multiply", "matmul", "reciprocal", "outer", "inner"), _Precedence.PRODUCT)
    | dict.fromkeys(("power", "exp", "matrix_exp", "transpose", "inverse"), _Precedence.POWER)
    | dict.fromkeys(("and", "or"), _Precedence.CONNECTIVE)
    | {"implies": _Precedence.IMPLICATION, "add": _Precedence.SUM}
    | {"conditional_bound": _Precedence.RELATION, "log": _Precedence.POWER}
)
_INEQUALITIES = frozendict({"less": "<", "less_equal": r"\le"})
_MIRRORED_INEQUALITIES = frozendict({"less": ">", "less_equal": r"\ge"})
_PREFIX_OPERATORS = frozenset({"for_all", "exists", "implies"})
_LOGICAL_OPERATORS = _PREFIX_OPERATORS | {"and", "or", "equal", *_INEQUALITIES}
# In a template #1 is the first argument, @1 is the same as a factor, and #0 is a bound variable.
_TEMPLATES = frozendict(
    {
        "ceiling": r"\left\lceil #1\right\rceil",
        "indicator": r"\mathbf{1}\left\{#1\right\}",
        "dimension": "d",
        "identity": "I",
        "basis": r"\mathbf{e}_{#1}",
        "inner": r"^1^{\top} @2",
        "outer": r"@1 ^2^{\top}",
        "matmul": "@1 @2",
        "transpose": r"^1^{\top}",
        "inverse": "^1^{-1}",
        "min_eigenvalue": r"\lambda_{\min}\left(#1\right)",
        "max_eigenvalue": r"\lambda_{\max}\left(#1\right)",
        "min_real_part": r"\min_i \operatorname{Re}\lambda_i\left(#1\right)",
        "not": r"\lnot ^1",
        "choice": r"\hat{#0}",
        "sum": r"\sum_{#0=#2}^{#3} @1",
        "product": r"\prod_{#0=#2}^{#3} @1",
        "maximum_over": r"\max_{#2 \le #0 \le #3} @1",
        "integral": r"\int_{#2}^{#3} @1 \,\mathrm{d}#0",
        "integrable_on": r"\left(#0 \mapsto #1\right) \in L^1\left[#2, #3\right]",
        "probability": r"\Pr\left\{#1\right\}",
        "expectation": r"\mathbb{E}\left[#1\right]",
        "integrable": r"@1 \in L^1",
        "measurable": r"@1 \in \mathcal{F}_{#2}",
        "centered": r"\mathbb{E}\left[#1 \mid \mathcal{F}_{#2}\right] = 0",
        "conditional_bound": r"\mathbb{E}\left[#1 \mid \mathcal{F}_{#3}\right] \le #2",
    }
)


def format_term(term: Term) -> str:
    """Return the LaTeX of a term, without math delimiters.

    Parameters
    ----------
    term : Term
        A term of any sort, without loose indices.
    """
    if term.operator in _LOGICAL_OPERATORS:
        return _format_formula(term)
    if term.operator in BODY_COUNTS:
        return _format_binder(term)
    if term.operator in _TEMPLATES:
        return _fill_template(_TEMPLATES[term.operator], term.arguments)
    if term.operator == "apply":
        return _fill_template(term.function.tex or term.function.name, term.arguments)
    if term.operator == "variable":
        return term.label.tex
    if term.operator == "add":
        return _join_summands([_format_operand(part, _Precedence.SUM) for part in term.arguments])
    return _format_arithmetic(term)


def format_pieces(formula: Term) -> list[str]:
    """Return the LaTeX of a formula as pieces, between which a line may break.

    Parameters
    ----------
    formula : Term
        A term without loose indices.
    """
    return split_tex(format_term(formula))


def split_prefix(formula: Term) -> tuple[str, Term]:
    """Return the LaTeX of a formula's leading quantifiers and premises, and the formula after them.

    Parameters
    ----------
    formula : Term
        A term without loose indices. The LaTeX is empty if it starts with neither.
    """
    prefix = ""
    while formula.operator in _PREFIX_OPERATORS:
        if formula.operator == "implies":
            premise, formula = formula.arguments
            condition = _format_operand(premise, _Precedence.CONNECTIVE)
            prefix += rf"\text{{if }}{condition}\text{{, then }}"
        else:
            quantifier, formula = _split_quantifier(formula)
            prefix += quantifier
    return prefix, formula


def group_conjuncts(formula: Term) -> list[Term]:
    """Return the conjuncts, with each chain of inequalities such as ``a <= k < b`` as one.

    Parameters
    ----------
    formula : Term
        A formula. If it is not a conjunction, it is its only conjunct.
    """
    return [all_of(*chain) for chain in _list_chains(formula)]


def _list_chains(formula: Term) -> list[list[Term]]:
    """Return the conjuncts of nested conjunctions, with consecutive links of a chain together."""
    if formula.operator != "and" or not formula.arguments:
        return [[formula]]
    chains: list[list[Term]] = []
    for argument in formula.arguments:
        for chain in _list_chains(argument):
            if chains and _are_linked(chains[-1][-1], chain[0]):
                chains[-1] += chain
            else:
                chains.append(chain)
    return chains


def _are_linked(first: Term, second: Term) -> bool:
    """Return whether two formulas are inequalities that share a middle term, not a number."""
    if first.operator not in _INEQUALITIES or second.operator not in _INEQUALITIES:
        return False
    middle = first.arguments[1]
    return middle == second.arguments[0] and middle.operator != "number"


def _split_quantifier(formula: Term) -> tuple[str, Term]:
    """Return the LaTeX of a run of equal quantifiers, and their body."""
    operator = formula.operator
    variables = []
    while formula.operator == operator:
        variables.append(name_variable(formula))
        formula = open_binder(formula, variables[-1])[0]
    names = ", ".join(variable.label.tex for variable in variables)
    if operator == "exists":
        verb = "is" if len(variables) == 1 else "are"
        return rf"\text{{there {verb} }}{names}\text{{ such that }}", formula
    if len(variables) == 1 and formula.operator == "implies":
        premise, conclusion = formula.arguments
        if premise.operator in _INEQUALITIES and variables[0] in premise.arguments:
            names = _format_inequality(premise, is_mirrored=premise.arguments[1] == variables[0])
            formula = conclusion
    return rf"\text{{for all }}{names}\text{{: }}", formula


def _format_formula(formula: Term) -> str:
    """Format a quantifier, a connective, an equation or an inequality."""
    if formula.operator in _PREFIX_OPERATORS:
        prefix, body = split_prefix(formula)
        return prefix + format_term(body)
    if formula.operator in _INEQUALITIES:
        return _format_inequality(formula, is_mirrored=_has_subject_on_right(formula))
    if not formula.arguments:
        return r"\text{true}" if formula.operator == "and" else r"\text{false}"
    if formula.operator == "and":
        return r"\text{ and }".join(map(_format_chain, _list_chains(formula)))
    operands = [_format_operand(argument, _Precedence.RELATION) for argument in formula.arguments]
    if formula.operator == "or":
        return r"\text{ or }".join(operands)
    infix = r"\text{ if and only if }" if _is_equivalence(formula) else " = "
    return infix.join(operands)


def _format_chain(chain: Sequence[Term]) -> str:
    """Format one conjunct, or linked inequalities with each middle term once."""
    if len(chain) == 1:
        return _format_operand(chain[0], _Precedence.RELATION)
    links = [f"{_INEQUALITIES[link.operator]} {format_term(link.arguments[1])}" for link in chain]
    return " ".join([format_term(chain[0].arguments[0]), *links])


def _format_inequality(inequality: Term, *, is_mirrored: bool) -> str:
    """Format ``a < b`` as it is, or mirrored as ``b > a``."""
    left, right = map(format_term, inequality.arguments)
    if is_mirrored:
        return f"{right} {_MIRRORED_INEQUALITIES[inequality.operator]} {left}"
    return f"{left} {_INEQUALITIES[inequality.operator]} {right}"


def _has_subject_on_right(inequality: Term) -> bool:
    """Return whether an inequality is a lower bound on its right side, as ``0 < x`` is."""
    left, right = inequality.arguments
    if "number" in (left.operator, right.operator):
        return right.operator != "number"
    if right.operator == "norm":
        return all(term.operator != "norm" for term in walk_subterms(left))
    if right.operator != "variable" or right.sort is not INDEX:
        return False
    return left.operator != "variable" or len(left.label.tex) > len(right.label.tex)


def _is_equivalence(term: Term) -> bool:
    """Return whether a term is an equation between formulas."""
    return term.operator == "equal" and term.arguments[0].sort is FORMULA


def _format_arithmetic(term: Term) -> str:
    """Format a norm, a logarithm, an extremum, an exponential, a power, a number or a product."""
    if term.operator == "norm":
        is_scalar = REAL.includes(term.arguments[0].sort)
        template = r"\left|#1\right|" if is_scalar else r"\left\lVert #1\right\rVert"
        return _fill_template(template, term.arguments)
    if term.operator == "log":
        argument = term.arguments[0]
        is_reciprocal = _split_quotient(argument)[1] == []
        text = _format_exponent(argument) if is_reciprocal else format_term(argument)
        return rf"\ln\left({text}\right)"
    if term.operator in ("maximum", "minimum"):
        operands = ", ".join(map(format_term, _flatten_operands(term.operator, [term])))
        return rf"\{term.operator[:3]}\left\{{{operands}\right\}}"
    if term.operator in ("exp", "matrix_exp", "power"):
        return _format_power(term)
    return _format_product(term)


def _format_power(term: Term) -> str:
    """Format an exponential or a power."""
    exponent = term.arguments[-1]
    if _is_long_exponential(term):
        return rf"\exp\left({format_term(exponent)}\right)"
    if term.operator != "power":
        return f"e^{{{_format_exponent(exponent)}}}"
    if exponent == HALF:
        return _fill_template(r"\sqrt{#1}", term.arguments)
    return f"{_format_base(term.arguments[0])}^{{{_format_exponent(exponent)}}}"


def _format_base(term: Term) -> str:
    """Format a term that a superscript follows, in braces if it has a superscript itself."""
    text = _format_operand(term, _Precedence.ATOM)
    has_superscript = re.search(r"['^]", text) is not None
    return f"{{{text}}}" if has_superscript and not text.startswith(r"\left") else text


def _format_exponent(term: Term) -> str:
    """Format a superscript, with a slash for each quotient and with a matrix before its factor."""
    if term.operator == "add":
        return _join_summands([_format_exponent(summand) for summand in term.arguments])
    if term.operator not in ("multiply", "reciprocal", "number"):
        return format_term(term)
    sign, numerator, denominator = _split_quotient(term)
    numerator.sort(key=lambda factor: (factor.operator != "number", REAL.includes(factor.sort)))
    text = sign + _join_factors(numerator, is_enclosed=False)
    if not denominator:
        return text
    if len(set(denominator)) == 1 and denominator[0].operator not in ("sum", "integral"):
        return f"{text}/{_join_factors(denominator, is_enclosed=False)}"
    return rf"{text}/\left({_join_factors(denominator, is_enclosed=True)}\right)"


def _is_long_exponential(term: Term) -> bool:
    """Return whether a term is an exponential that is written ``exp(...)``."""
    if term.operator != "exp":
        return False
    exponent = term.arguments[0]
    _, _, denominator = _split_quotient(exponent)
    if len(set(denominator)) > 2:
        return True
    return estimate_width(_format_exponent(exponent)) > MAX_SUPERSCRIPT_WIDTH


def _join_summands(summands: list[str]) -> str:
    """Join formatted summands in their order, except that a positive one comes first."""
    first = min(summands, key=lambda summand: summand.startswith("-"))
    summands.remove(first)
    return " + ".join([first, *summands]).replace("+ -", "- ")


def _split_quotient(term: Term) -> tuple[str, list[Term], list[Term]]:
    """Return the sign of a product, the factors of its numerator, and those of its denominator."""
    coefficient = Fraction(1)
    numerator = []
    denominator = []
    for factor in _flatten_operands("multiply", [term]):
        if factor.operator == "number":
            coefficient *= factor.value
        elif factor.operator == "reciprocal":
            denominator += _flatten_operands("multiply", factor.arguments)
        elif factor.operator == "add" and all(map(_is_negated, factor.arguments)):
            coefficient = -coefficient
            numerator.append(Term("add", [-summand for summand in factor.arguments]))
        else:
            numerator.append(factor)
    if abs(coefficient.numerator) != 1:
        numerator.insert(0, to_term(abs(coefficient.numerator)))
    if coefficient.denominator != 1:
        denominator.insert(0, to_term(coefficient.denominator))
    return "-" if coefficient < 0 else "", numerator, denominator


def _is_negated(term: Term) -> bool:
    """Return whether a term has an odd count of negative numbers among its factors."""
    factors = _flatten_operands("multiply", [term])
    signs = [factor.value < 0 for factor in factors if factor.operator == "number"]
    return signs.count(True) % 2 == 1


def _format_product(term: Term) -> str:
    """Format a product as a sign and one fraction, followed by the factors too large for it."""
    sign, numerator, denominator = _split_quotient(term)
    numerator.sort(key=lambda factor: not REAL.includes(factor.sort))
    if not denominator:
        return sign + _join_factors(numerator, is_enclosed=False)
    trailing = [factor for factor in numerator if _is_large_factor(factor)]
    top = _join_factors([x for x in numerator if x not in trailing], is_enclosed=True)
    fraction = rf"{sign}\frac{{{top}}}{{{_join_factors(denominator, is_enclosed=True)}}}"
    return f"{fraction} {_join_factors(trailing, is_enclosed=False)}" if trailing else fraction


def _is_large_factor(factor: Term) -> bool:
    """Return whether a factor is written after a fraction, and not in its numerator."""
    if factor.operator in ("maximum", "minimum") or _is_long_exponential(factor):
        return True
    if factor.operator == "add" and not REAL.includes(factor.sort):
        return True
    return factor.operator in ("log", "power") and r"\frac" in format_term(factor)


def _flatten_operands(operator: str, terms: Sequence[Term]) -> list[Term]:
    """Return `terms`, with each application of the associative `operator` as its operands."""
    operands = []
    for term in terms:
        is_nested = term.operator == operator
        operands += _flatten_operands(operator, term.arguments) if is_nested else [term]
    return operands


def _join_factors(factors: Sequence[Term], *, is_enclosed: bool) -> str:
    """Format factors side by side, with a run of equal ones as a power."""
    if is_enclosed and len(factors) == 1 and factors[0].operator != "number":
        return format_term(factors[0])
    texts: list[str] = []
    for factor, run in groupby(factors):
        exponent = len(list(run))
        if factor.operator == "number":
            text = str(factor.value**exponent)
        elif exponent > 1:
            text = f"{_format_base(factor)}^{{{exponent}}}"
        elif factor.operator == "inner" and factor is not factors[-1]:
            text = _format_operand(factor, _Precedence.ATOM)
        elif factor.operator in ("sum", "integral") and factor is factors[-1]:
            text = format_term(factor)
        else:
            text = _format_operand(factor, _Precedence.PRODUCT)
        texts.append(rf"\cdot {text}" if texts and text[0].isdigit() else text)
    return " ".join(texts) or "1"


def _format_binder(binder: Term) -> str:
    """Format a binder other than a quantifier. A range is shown with its last index."""
    variable = name_variable(binder)
    if binder.operator == "choice":
        return _fill_template(_TEMPLATES["choice"], [], variable)
    arguments = open_binder(binder, variable)
    if binder.operator in ("sum", "product", "maximum_over"):
        arguments[2] = normalize(arguments[2] - 1)
    if binder.operator == "conditional_bound":
        factors = _flatten_operands("multiply", arguments[:1])
        is_nonnegative = all(factor.operator == "norm" for factor in factors)
        arguments[0] = arguments[0] if is_nonnegative else abs(arguments[0])
    return _fill_template(_TEMPLATES[binder.operator], arguments, variable)


def name_variable(binder: Term) -> Term:
    """Return a variable for a binder's body, primed until it looks unlike each free variable.

    Parameters
    ----------
    binder : Term
        A binder without loose indices.
    """
    tex = binder.label.tex
    taken = {term.label.tex for term in walk_subterms(binder) if term.operator == "variable"}
    while tex in taken and binder.label.sort is not OUTCOME:
        tex = f"{{{tex}}}'"
    return make_fresh_variable(binder.label.sort, tex)


def _fill_template(template: str, arguments: Sequence[Term], variable: Term | None = None) -> str:
    """Replace each marker: ``#`` as it is, ``@`` as a factor, and ``^`` as a base."""
    minimums = {"#": _Precedence.QUANTIFIER, "@": _Precedence.BIG_OPERATOR}

    def format_marker(marker: re.Match[str]) -> str:
        term = variable if marker["index"] == "0" else arguments[int(marker["index"]) - 1]
        assert term is not None
        if marker["kind"] not in minimums:
            return _format_base(term)
        text = _format_operand(term, minimums[marker["kind"]])
        return f" {text}" if template[: marker.start()][-1:].isalpha() else text

    return re.sub(r"(?P<kind>[#@]|(?<![^ ])\^)(?P<index>\d)", format_marker, template)


def _get_precedence(term: Term) -> _Precedence:
    """Return how tightly the outermost operator of a term binds."""
    if term.operator == "number" and (term.value < 0 or term.value.denominator != 1):
        return _Precedence.SUM
    if _is_equivalence(term):
        return _Precedence.IMPLICATION
    if term.operator == "and" and len(_list_chains(term)) == 1:
        return _Precedence.RELATION
    return _PRECEDENCES.get(term.operator, _Precedence.ATOM)


def _format_operand(term: Term, minimum: int) -> str:
    """Format a term, in parentheses if it binds less tightly than `minimum`."""
    text = format_term(term)
    is_negated_factor = text.startswith("-") and minimum > _Precedence.SUM
    if _get_precedence(term) < minimum or is_negated_factor:
        return rf"\left({text}\right)"
    return text
