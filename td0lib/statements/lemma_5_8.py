"""Lemma 5.8: the accumulated noise concentrates."""

from td0lib.checks.kernel.syntax import (
    HALF,
    all_of,
    for_all,
    implies,
    min_real_part,
    norm,
    probability,
)
from td0lib.checks.proofs.statement import Statement
from td0lib.statements import section_5, setting
from td0lib.statements.section_5 import (
    C_m2_fast,
    R,
    convert_formula,
    good,
    n_0,
    n_prime,
    noise_error,
    split_by_rate,
)
from td0lib.statements.setting import A, lam, n, omega
from td0lib.theory.paper import section_5 as formulas

CLAIM = "lemma-5.8"


def state_printed() -> Statement:
    """Return the lemma as printed."""
    is_large = norm(noise_error(n_prime, n + 1, omega)) >= R
    tail = probability(omega, good(n_0, n, omega) & is_large)
    bounds = split_by_rate(
        slow=tail <= convert_formula(formulas.tail_slow),
        fast=tail <= convert_formula(formulas.tail_fast, C_m2=C_m2_fast),
    )
    guard = all_of(n_0 <= n_prime, n_prime <= n, R >= 0)
    hypotheses = section_5.assume_process() | {"n_0": n_0 >= 1}
    return Statement(CLAIM, "printed", hypotheses, for_all((n_prime, n, R), implies(guard, bounds)))


def state_slow_rate() -> Statement:
    """Return that A2 forces lambda < 1/2, so that the other case of each lemma is empty."""
    hypotheses = setting.assume_A2() | setting.assume_mean_matrix()
    return Statement(CLAIM, "slow_rate", hypotheses | {"below": lam < min_real_part(A)}, lam < HALF)
