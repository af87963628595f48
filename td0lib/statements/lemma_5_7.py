"""Lemma 5.7: the discretization error."""

from td0lib.checks.kernel.syntax import all_of, for_all, implies, minimum, norm
from td0lib.checks.proofs.statement import Statement
from td0lib.statements import section_5
from td0lib.statements.section_5 import (
    R_wc,
    convert_formula,
    discretization_error,
    epsilon,
    good,
    least_n_0,
    n_0,
    n_c,
)
from td0lib.statements.setting import n, omega
from td0lib.theory.paper import section_5 as formulas

CLAIM = "lemma-5.7"


def state_printed() -> Statement:
    """Return the lemma as printed. Its first part does not assume the good event."""
    first_bound = norm(discretization_error(n_0, n + 1, omega)) <= R_wc(n_0) / 3
    first = implies((n >= n_0) & (n_0 >= least_n_0()), first_bound)
    is_late = (n >= n_c) & (n_c >= convert_formula(formulas.least_n_c))
    radius = minimum(epsilon, R_wc(n_0))
    second_bound = norm(discretization_error(n_c, n + 1, omega)) <= radius / 3
    second = implies(all_of(epsilon > 0, is_late, good(n_0, n, omega)), second_bound)
    hypotheses = section_5.assume_bounded_paths() | section_5.assume_stability()
    conclusion = for_all((n, omega), first) & for_all((n, omega), second)
    return Statement(CLAIM, "printed", hypotheses, conclusion)
