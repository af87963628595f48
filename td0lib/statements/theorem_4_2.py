"""Theorem 4.2: the mean-square error for any steps."""

from td0lib.checks.kernel.syntax import for_all
from td0lib.checks.kernel.terms import Term
from td0lib.checks.proofs.statement import Statement
from td0lib.statements import section_4
from td0lib.statements.section_4 import (
    K_p,
    K_p_repaired,
    K_s,
    bound_mean_square,
    convert_formula,
    factor,
    mean_square,
    noise_sum,
)
from td0lib.statements.setting import Hypotheses, alpha, n
from td0lib.theory.paper import expectation as formulas

CLAIM = "theorem-4.2"


def state_printed() -> Statement:
    """Return the theorem as printed, which is false when K_p < 1."""
    return _state_with_constant("printed", K_p())


def state_repaired() -> Statement:
    """Return the theorem with max(1, K_p)."""
    return _state_with_constant("repaired", K_p_repaired())


def state_recursion() -> Statement:
    """Return the bound on one update."""
    bound = factor(n) * mean_square(n) + K_s * alpha(n) ** 2
    return Statement(CLAIM, "recursion", _assume_all(), for_all(n, bound_mean_square(n + 1, bound)))


def _assume_all() -> Hypotheses:
    """Return the hypotheses other than the burn-in."""
    return section_4.assume_process() | section_4.assume_rate() | section_4.assume_bounded_steps()


def _state_with_constant(variant: str, constant: Term) -> Statement:
    """Return the theorem with `constant` in place of K_p."""
    bound = convert_formula(formulas.theorem_4_2, K_p=constant, S_n=noise_sum(n), n=n)
    hypotheses = _assume_all() | section_4.assume_burn_in()
    return Statement(CLAIM, variant, hypotheses, for_all(n, bound_mean_square(n + 1, bound)))
