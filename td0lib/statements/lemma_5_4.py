"""Lemma 5.4: the iterates grow at most linearly."""

from td0lib.checks.kernel.syntax import for_all, inverse, norm
from td0lib.checks.proofs.statement import Statement
from td0lib.statements import section_5
from td0lib.statements.section_5 import C_star, R_wc
from td0lib.statements.setting import A, b, error, n, omega

CLAIM = "lemma-5.4"


def state_printed() -> Statement:
    """Return the lemma as printed, and also for n = 0."""
    radius = for_all((n, omega), norm(error(n, omega)) <= R_wc(n))
    constant = C_star() <= 1 + norm(inverse(A)) * norm(b)
    return Statement(CLAIM, "printed", section_5.assume_bounded_paths(), radius & constant)
