"""Theorem 3.1: the expected rate."""

from td0lib.checks.kernel.syntax import equal, for_all, implies
from td0lib.checks.proofs.statement import Statement
from td0lib.statements import section_4
from td0lib.statements.section_4 import K_1, K_2, bound_mean_square, convert_formula, i0, m
from td0lib.statements.setting import n
from td0lib.theory.paper import expectation as formulas

CLAIM = "theorem-3.1"


def state_printed() -> Statement:
    """Return the theorem as printed, with the constants (11) and (12)."""
    hypotheses = section_4.assume_process() | section_4.assume_rate()
    hypotheses |= section_4.assume_polynomial_steps()
    hypotheses["m"] = equal(m, convert_formula(formulas.burn_in))
    hypotheses["i0"] = equal(i0, convert_formula(formulas.turning_point))
    bound = bound_mean_square(n, convert_formula(formulas.theorem_3_1, n=n))
    signs = (K_1() >= 0) & (K_2() >= 0)
    conclusion = for_all(n, implies(n >= 1, bound & signs))
    return Statement(CLAIM, "printed", hypotheses, conclusion)
