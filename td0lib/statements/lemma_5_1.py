"""Lemma 5.1: the noise grows at most linearly with the error."""

from td0lib.checks.kernel.syntax import for_all, norm
from td0lib.checks.proofs.statement import Statement
from td0lib.statements import setting
from td0lib.statements.section_5 import K_m
from td0lib.statements.setting import error, n, noise, omega

CLAIM = "lemma-5.1"


def state_printed() -> Statement:
    """Return the lemma as printed."""
    bound = norm(noise(n, omega)) <= K_m() * (1 + norm(error(n, omega)))
    hypotheses = setting.assume_A2() | setting.assume_definite()
    return Statement(CLAIM, "printed", hypotheses, for_all((n, omega), bound))
