"""Theorem 4.3: the mean-square error for polynomial steps."""

from td0lib.checks.kernel.syntax import for_all
from td0lib.checks.proofs.statement import Statement
from td0lib.statements import section_4
from td0lib.statements.section_4 import bound_mean_square, convert_formula, i0
from td0lib.statements.setting import n
from td0lib.theory.paper import expectation as formulas

CLAIM = "theorem-4.3"


def state_printed() -> Statement:
    """Return the theorem as printed."""
    hypotheses = section_4.assume_process() | section_4.assume_rate()
    hypotheses |= section_4.assume_polynomial_steps() | section_4.assume_burn_in()
    hypotheses["i0"] = i0 >= convert_formula(formulas.turning_point)
    bound = convert_formula(formulas.theorem_4_3, n=n)
    return Statement(CLAIM, "printed", hypotheses, for_all(n, bound_mean_square(n + 1, bound)))
