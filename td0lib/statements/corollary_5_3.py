"""Corollary 5.3: a path is the ODE's solution plus two errors."""

from td0lib.checks.kernel.syntax import equal, for_all, implies
from td0lib.checks.proofs.statement import Statement
from td0lib.statements import section_5, setting
from td0lib.statements.section_5 import discretization_error, noise_error, ode_solution
from td0lib.statements.setting import error, i, j, ode_time, omega, theta, theta_star

CLAIM = "corollary-5.3"


def state_printed() -> Statement:
    """Return the corollary, with theta_n for the interpolation at t_n, which (14) makes equal."""
    solution = ode_solution(ode_time(j), ode_time(i), theta(i, omega)) - theta_star()
    parts = solution + discretization_error(i, j, omega) + noise_error(i, j, omega)
    hypotheses = setting.assume_update() | section_5.assume_harmonic_steps()
    conclusion = for_all((i, j, omega), implies(i <= j, equal(error(j, omega), parts)))
    return Statement(CLAIM, "printed", hypotheses | setting.assume_definite(), conclusion)
