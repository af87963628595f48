"""Lemma 4.1: products of one-step factors."""

from td0lib.checks.kernel.syntax import exp, for_all, implies, product_over
from td0lib.checks.kernel.terms import Term
from td0lib.checks.proofs.statement import Statement
from td0lib.statements import section_4
from td0lib.statements.section_4 import K_p, K_p_repaired, L, a, convert_formula, factor, m, mu
from td0lib.statements.setting import alpha, i, k, lam, n
from td0lib.theory.paper import expectation as formulas

CLAIM = "lemma-4.1"


def state_printed() -> Statement:
    """Return the lemma as printed, which is false when K_p < 1."""
    return _state_with_constant("printed", K_p())


def state_repaired() -> Statement:
    """Return the lemma with max(1, K_p)."""
    return _state_with_constant("repaired", K_p_repaired())


def state_factors() -> Statement:
    """Return that each factor is nonnegative and satisfies (6), and that L >= a^2 / 4."""
    bounds = (factor(n) >= 0) & (factor(n) <= exp(alpha(n) * mu()))
    hypotheses = section_4.assume_rate() | section_4.assume_bounded_steps()
    return Statement(CLAIM, "factors", hypotheses, for_all(n, bounds) & (a() ** 2 / 4 <= L()))


def state_constant() -> Statement:
    """Return the lower bound on K_p that the window of the single step m gives."""
    return Statement(CLAIM, "constant", {}, K_p() >= exp(alpha(m) * (mu() + lam)))


def _state_with_constant(variant: str, constant: Term) -> Statement:
    """Return the lemma with `constant` in place of K_p."""
    hypotheses = section_4.assume_rate() | section_4.assume_bounded_steps()
    bound = convert_formula(formulas.lemma_4_1, K_p=constant, k=k, n=n)
    conclusion = for_all((k, n), implies(k <= n, product_over(i, k, n + 1, factor(i)) <= bound))
    return Statement(CLAIM, variant, hypotheses | section_4.assume_burn_in(), conclusion)
