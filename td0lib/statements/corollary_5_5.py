"""Corollary 5.5: the worst-case noise."""

from td0lib.checks.kernel.syntax import for_all, norm
from td0lib.checks.proofs.statement import Statement
from td0lib.statements import section_5, setting
from td0lib.statements.section_5 import convert_formula
from td0lib.statements.setting import n, noise, omega
from td0lib.theory.paper import section_5 as formulas

CLAIM = "corollary-5.5"


def state_printed() -> Statement:
    """Return the corollary as printed."""
    bound = norm(noise(n, omega)) <= convert_formula(formulas.worst_noise)
    hypotheses = section_5.assume_bounded_paths() | setting.assume_definite()
    return Statement(CLAIM, "printed", hypotheses, for_all((n, omega), bound))
