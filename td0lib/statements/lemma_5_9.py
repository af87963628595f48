"""Lemma 5.9: leaving the large ball is unlikely."""

from td0lib.checks.kernel.syntax import HALF, exp, for_all, implies, probability, sum_over
from td0lib.checks.kernel.terms import INDEX, REAL, make_variable
from td0lib.checks.proofs.statement import Statement
from td0lib.statements import section_5
from td0lib.statements.section_5 import (
    C_m2_fast,
    convert_formula,
    mid_event,
    n_0,
    n_1,
    power_n_0,
    split_by_rate,
)
from td0lib.statements.setting import j, lam, n, omega
from td0lib.theory.paper import concentration

CLAIM = "lemma-5.9"

ell = make_variable("ell", REAL, r"\ell")
m = make_variable("m", INDEX)


def state_printed() -> Statement:
    """Return the lemma as printed."""
    exit_probability = probability(omega, mid_event(n_0, n_1, omega))
    conclusion = split_by_rate(
        slow=exit_probability <= convert_formula(concentration.mid_slow_printed),
        fast=exit_probability <= convert_formula(concentration.mid_fast, C_m2=C_m2_fast),
    )
    hypotheses = section_5.assume_process() | section_5.assume_late_start()
    return Statement(CLAIM, "printed", hypotheses, conclusion)


def state_stretched_tail() -> Statement:
    """Return the bound on the partial sums of a stretched exponential: (31) to (35), repaired."""
    total = sum_over(n, m, j, exp(-ell * (n + 1) ** (2 * lam)))
    bound = convert_formula(concentration.tail_sum, ell=ell, m=m)
    hypotheses = {"slow": (lam > 0) & (lam < HALF), "ell": ell > 0, "m": m >= power_n_0()}
    return Statement(
        CLAIM, "stretched_tail", hypotheses, for_all(j, implies(m <= j, total <= bound))
    )


def state_geometric_tail() -> Statement:
    """Return the bound on the partial sums of an exponential."""
    bound = sum_over(n, m, j, exp(-ell * (n + 1))) <= exp(-ell * m) / ell
    return Statement(CLAIM, "geometric_tail", {"ell": ell > 0}, for_all(j, implies(m <= j, bound)))
