"""The formula and the sentences that describe a check. No outcome is decided here."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import mpmath as mp
import sympy as sp
from sympy.core.function import AppliedUndef

from td0lib.checks.comparison import Comparison, Number
from td0lib.checks.prover.interval import compute_approximation
from td0lib.checks.prover.prove import ProofResult
from td0lib.checks.prover.relations import build_sign_constraints, get_assumptions
from td0lib.tex import format_latex

RELATION_TEX = frozendict({"<": "<", "<=": r"\le", "==": "=", "!=": r"\ne", ">=": r"\ge", ">": ">"})
APPROXIMATE_RELATION_TEX = frozendict({"<=": r"\lesssim", "==": r"\approx", ">=": r"\gtrsim"})

# SymPy's assumptions on the class of a real number, most specific first.
_NUMBER_CLASSES = (
    *("prime", "composite", "even", "odd", "integer", "rational"),
    *("transcendental", "irrational", "noninteger", "algebraic"),
)
_IDENTICAL_SIDES = "SymPy evaluated both sides to the same expression."
_DEFAULT_DIGITS = 5
_SAMPLE_MEAN_DIGITS = 4  # Further digits of a simulated mean are sampling error.
_ERROR_DIGITS = 2  # Of a difference or a tolerance, only the magnitude matters.
_MAX_DIGITS = 60  # The two sides of a certificate are told apart up to this many digits.
_MAX_EXPONENT_LENGTH = 9  # Past this many characters, a mantissa adds nothing to its exponent.
_MAX_PLAIN_MARGIN = 4  # A factor of 10^4 or more is written as a power of ten.


@dataclass(frozen=True)
class _DecimalSides:
    """Two numbers, and the count of significant digits to display."""

    lhs: mp.mpf
    rhs: mp.mpf
    digits: int


def format_tex_number(value: Number, digits: int = _DEFAULT_DIGITS) -> str:
    r"""Return a number of any magnitude as TeX, without dollar signs.

    Parameters
    ----------
    value : float or mpmath.mpf
        A finite number.
    digits : int
        The number of significant digits.

    Examples
    --------
    >>> print(format_tex_number(0.25), format_tex_number(-1234567, digits=3))
    0.25 -1.23\times 10^{6}
    """
    number = mp.mpf(mp.mpmathify(value))
    text = mp.nstr(number, digits, min_fixed=-4, max_fixed=6)
    mantissa, _, exponent = text.partition("e")
    mantissa = mantissa.removesuffix(".0")
    if not exponent:
        return mantissa
    if len(exponent) <= _MAX_EXPONENT_LENGTH:
        return rf"{mantissa}\times 10^{{{int(exponent)}}}"
    sign = "-" if number < 0 else ""
    return f"{sign}10^{{{format_tex_number(int(exponent), digits)}}}"


def _format_relation(lhs_tex: str, relation_tex: str, rhs_tex: str) -> list[str]:
    """Return a relation as two pieces of TeX: the left side, and the sign with the right side."""
    return [lhs_tex, f"{relation_tex} {rhs_tex}"]


def _format_named_sides(
    goal: sp.Rel, lhs_tex: str, rhs_tex: str, names: tuple[str, str]
) -> list[str]:
    """Return a relation with each side equated to its name. A common value appears once."""
    lhs_name, rhs_name = names
    if goal.rel_op == "==" and goal.lhs == goal.rhs and any(names):
        first, *rest = filter(None, [lhs_name, lhs_tex, rhs_name])
        return _format_relation(first, "=", " = ".join(rest))
    left = " = ".join(filter(None, [lhs_name, lhs_tex]))
    right = " = ".join(filter(None, [rhs_tex, rhs_name]))
    return _format_relation(left, RELATION_TEX[goal.rel_op], right)


def format_goal(goal: sp.Rel, names: tuple[str, str]) -> list[str]:
    """Return a relation as TeX, with both sides exactly as the prover received them.

    Parameters
    ----------
    goal : Rel
        An unevaluated relation.
    names : tuple of str
        The TeX of what each side stands for, or the empty string.

    Returns
    -------
    list of str
        The fragments of TeX that make up `Check.formula`.
    """
    return _format_named_sides(goal, format_latex(goal.lhs), format_latex(goal.rhs), names)


def format_certificate(goal: sp.Rel, names: tuple[str, str]) -> list[str]:
    """Return a relation between constants as decimals, with enough digits to tell them apart.

    Parameters
    ----------
    goal : Rel
        A relation without free symbols. If decimals cannot separate its sides, they are shown
        exactly.
    names : tuple of str
        As for `format_goal`.
    """
    sides = _approximate_sides(goal)
    if sides is None:
        return format_goal(goal, names)
    with mp.workdps(_MAX_DIGITS):
        lhs_tex = format_tex_number(sides.lhs, sides.digits)
        rhs_tex = format_tex_number(sides.rhs, sides.digits)
    return _format_named_sides(goal, lhs_tex, rhs_tex, names)


def format_plain_certificate(goal: sp.Rel) -> str:
    """Return the content of `format_certificate` as plain text.

    Parameters
    ----------
    goal : Rel
        A relation without free symbols.
    """
    sides = _approximate_sides(goal)
    if sides is None:
        return f"{goal.lhs} {goal.rel_op} {goal.rhs}"
    return f"{mp.nstr(sides.lhs, sides.digits)} {goal.rel_op} {mp.nstr(sides.rhs, sides.digits)}"


def format_comparison(comparison: Comparison, relation: str) -> list[str]:
    """Return the reported pair of a numeric check as TeX.

    Parameters
    ----------
    comparison : Comparison
        A result of `compare_values`.
    relation : str
        A key of `RELATION_TEX`.
    """
    digits = _DEFAULT_DIGITS
    if relation in ("<", ">") or comparison.outcome == "refuted":
        digits = _count_distinguishing_digits(comparison.lhs, comparison.rhs) or digits
    with mp.workdps(_MAX_DIGITS):
        lhs_tex = format_tex_number(comparison.lhs, digits)
        rhs_tex = format_tex_number(comparison.rhs, digits)
    relation_tex = RELATION_TEX[relation]
    if comparison.needs_tolerance and lhs_tex != rhs_tex:
        relation_tex = APPROXIMATE_RELATION_TEX[relation]
    return _format_relation(lhs_tex, relation_tex, rhs_tex)


def format_plain_comparison(comparison: Comparison, relation: str) -> str:
    """Return the reported pair as plain text, with the tolerance if the relation needs it.

    Parameters
    ----------
    comparison : Comparison
        A result of `compare_values` or `compare_means`.
    relation : str
        The claimed relation.
    """
    text = f"{comparison.lhs} {relation} {comparison.rhs}"
    if not comparison.needs_tolerance:
        return text
    return f"{text} within {mp.nstr(mp.mpmathify(comparison.tolerance), _ERROR_DIGITS)}"


def format_sample(comparison: Comparison, relation: str) -> list[str]:
    """Return the reported mean and value of a statistical check as TeX.

    Parameters
    ----------
    comparison : Comparison
        A result of `compare_means`.
    relation : str
        A key of `APPROXIMATE_RELATION_TEX`.
    """
    lhs_tex = format_tex_number(comparison.lhs, _SAMPLE_MEAN_DIGITS)
    rhs_tex = format_tex_number(comparison.rhs, _SAMPLE_MEAN_DIGITS)
    return _format_relation(lhs_tex, APPROXIMATE_RELATION_TEX[relation], rhs_tex)


def describe_proof(result: ProofResult, given: Sequence[sp.Basic]) -> str:
    """Return all hypotheses of a symbolic check, and its tactic, counterexample or failure.

    Parameters
    ----------
    result : ProofResult
        The prover's result.
    given : sequence of Basic
        The explicit hypotheses. They are listed after the symbols' declarations.
    """
    sentences = []
    if result.goal.lhs == result.goal.rhs:
        sentences.append(_IDENTICAL_SIDES)
    hypotheses = _describe_declarations(sp.Tuple(result.goal, *given), _find_bounded_below(given))
    hypotheses += [f"${format_latex(hypothesis)}$" for hypothesis in given if hypothesis != sp.true]
    if hypotheses:
        sentences.append(f"Given {'; '.join(hypotheses)}.")
    if result.outcome == "proved":
        sentences.append(f"Proof method: {result.explanation}.")
    elif result.counterexample:
        values = [f"{unknown} = {value}" for unknown, value in result.counterexample.items()]
        sentences.append(f"Counterexample: {', '.join(values)}.")
    elif result.outcome != "refuted":
        sentences.append(f"Not proved: {result.explanation}.")
    return " ".join(sentences)


def describe_certificate(goal: sp.Rel) -> str:
    """Return a sentence if SymPy left no comparison to make, and otherwise the empty string.

    Parameters
    ----------
    goal : Rel
        The certified relation, after substitution.
    """
    return _IDENTICAL_SIDES if goal.lhs == goal.rhs else ""


def describe_comparison(comparison: Comparison, within: float | None) -> str:
    """Return how close the sides of a numeric check come, and the limit `within` if it is set.

    A refuted check gets the entry that failed instead.

    Parameters
    ----------
    comparison : Comparison
        A result of `compare_values`.
    within : float or None
        The largest acceptable ratio between the closest pair.
    """
    if comparison.outcome == "refuted":
        return _describe_violation(comparison)
    summary = _summarize_closeness(comparison)
    if within is None or (comparison.needs_tolerance and comparison.outcome == "passed"):
        return f"{summary}."
    if comparison.outcome != "too loose":
        return f"{summary}; it must be at most {within:g}."
    if comparison.margin is None:
        ratio = "undefined, as no pair is positive"
    else:
        ratio = _format_factor(comparison.margin)
    return (
        f"The inequality holds, but its closest ratio is {ratio}; the limit is within={within:g}."
    )


def describe_sample(comparison: Comparison, run_count: int) -> str:
    """Return the size of a statistical check, and how wrong a value it would reject.

    Parameters
    ----------
    comparison : Comparison
        A result of `compare_means`.
    run_count : int
        The number of samples in each mean.
    """
    if comparison.outcome == "refuted":
        return f"Mean of {run_count:,} runs. {_describe_violation(comparison)}"
    if comparison.margin is None:
        sensitivity = "Too few are above zero for any bound to be rejected."
    else:
        factor = _format_factor(comparison.margin)
        sensitivity = f"It would reject a value wrong by a factor {factor}."
    return f"Mean of {run_count:,} runs. {sensitivity}"


def describe_checked_hypotheses(steps: Sequence[str]) -> str:
    """Return the sentence that lists the steps on which a cited result relies.

    Parameters
    ----------
    steps : sequence of str
        The titles of the checks.
    """
    titles = "; ".join(step.rstrip(".") for step in steps)
    return f"Hypotheses checked above: {titles}."


def _approximate_sides(goal: sp.Rel) -> _DecimalSides | None:
    """Return the sides of a relation between constants, unless decimals cannot separate them."""
    try:
        lhs = compute_approximation(goal.lhs)
        rhs = compute_approximation(goal.rhs)
    except ArithmeticError:
        return None
    digits = _count_distinguishing_digits(lhs, rhs)
    if digits is None and goal.lhs != goal.rhs:
        return None
    return _DecimalSides(lhs, rhs, digits or _DEFAULT_DIGITS)


def _find_bounded_below(given: Sequence[sp.Basic]) -> set[sp.Basic]:
    """Return the unknowns whose declared lower bound of 0 a hypothesis repeats or strengthens."""
    bounded = set()
    for hypothesis in given:
        if isinstance(hypothesis, sp.StrictGreaterThan | sp.StrictLessThan):
            is_positive = hypothesis.lts.is_Number and hypothesis.lts >= 0
        elif isinstance(hypothesis, sp.GreaterThan | sp.LessThan):
            is_positive = hypothesis.lts.is_Number and hypothesis.lts > 0
        else:
            continue
        if is_positive and hypothesis.gts.is_nonnegative:
            bounded.add(hypothesis.gts)
    return bounded


def _describe_declarations(statement: sp.Basic, bounded_below: set[sp.Basic]) -> list[str]:
    """Return the assumptions declared on the unknowns, with one phrase for each combination."""
    symbols = {symbol for symbol in statement.free_symbols if symbol.is_Symbol and symbol.is_real}
    groups = defaultdict(list)
    for unknown in sorted(symbols | statement.atoms(AppliedUndef), key=str):
        assumptions = get_assumptions(unknown)
        number_class = next((f"{name} " for name in _NUMBER_CLASSES if assumptions.get(name)), "")
        sign = ""
        for constraint in build_sign_constraints(unknown, unknown):
            sign = f" {RELATION_TEX[constraint.rel_op]} {constraint.rhs}"
        if unknown in bounded_below:
            sign = ""
        if number_class or sign:
            groups[number_class, sign].append(format_latex(unknown))
    # Each name is a formula of its own, so that a long list can wrap.
    return [
        f"{number_class}${'$, $'.join(names)}{sign}$"
        for (number_class, sign), names in groups.items()
    ]


def _describe_violation(comparison: Comparison) -> str:
    """Return the index of the first entry that fails, the number that do, and the tolerance."""
    sentence = "The relation fails"
    if comparison.entry_count > 1:
        counts = f"{comparison.violation_count:,} of {comparison.entry_count:,}"
        sentence += f" for {counts} entries, first at index {list(comparison.index)}"
    if comparison.tolerance:
        sentence += f"; the tolerance is {_format_error(comparison.tolerance)}"
    return f"{sentence}."


def _format_error(error: Number) -> str:
    """Return a difference or a tolerance as TeX between dollar signs."""
    return f"${format_tex_number(error, _ERROR_DIGITS)}$"


def _summarize_closeness(comparison: Comparison) -> str:
    """Return the largest difference or the closest ratio, with no final period."""
    is_scalar = comparison.entry_count == 1
    scope = "" if is_scalar else f" over {comparison.entry_count:,} comparisons"
    if comparison.needs_tolerance:
        difference = _format_error(abs(comparison.lhs - comparison.rhs))
        subject = "The sides differ" if is_scalar else f"The worst pair{scope} differs"
        return f"{subject} by {difference}; the tolerance is {_format_error(comparison.tolerance)}"
    if comparison.max_difference is not None:
        label = "Difference" if is_scalar else "Largest difference"
        return f"{label} {_format_error(comparison.max_difference)}{scope}"
    if comparison.margin is None:
        return "One comparison" if is_scalar else f"Closest pair{scope}"
    label = "Ratio" if is_scalar else "Closest ratio"
    return f"{label} {_format_factor(comparison.margin)}{scope}"


def _format_factor(margin: float) -> str:
    """Return 10 ** margin as TeX between dollar signs."""
    if abs(margin) < _MAX_PLAIN_MARGIN:
        return f"${format_tex_number(10**margin)}$"
    return f"$10^{{{format_tex_number(round(margin, 1), digits=6)}}}$"


def _count_distinguishing_digits(lhs: Number, rhs: Number) -> int | None:
    """Return one more digit than it takes for the numbers to print differently, if they do."""
    with mp.workdps(_MAX_DIGITS):
        left = +mp.mpmathify(lhs)
        right = +mp.mpmathify(rhs)
    for digits in range(_DEFAULT_DIGITS, _MAX_DIGITS):
        if mp.nstr(left, digits - 1) != mp.nstr(right, digits - 1):
            return digits
    return None
