"""Lemma A.1: variation of parameters, and the facts about time that Section 5 uses."""

from td0lib.checks.kernel.syntax import all_of, equal, exp, for_all, implies, integral
from td0lib.checks.proofs.statement import Statement
from td0lib.statements import section_5, setting
from td0lib.statements.section_5 import (
    convert_formula,
    flow,
    is_in_segment,
    ode_solution,
    segment_index,
    tau,
    theta_bar,
    time,
    zeta_1,
    zeta_2,
)
from td0lib.statements.setting import A, alpha, error, i, k, lam, n, noise, ode_time, omega, theta
from td0lib.theory.paper import section_5 as formulas

CLAIM = "lemma-A.1"


def state_printed() -> Statement:
    """Return the lemma as printed."""
    perturbation = flow(time - tau) @ (zeta_1(tau, omega) + zeta_2(tau, omega))
    solution = ode_solution(time, ode_time(i), theta_bar(ode_time(i), omega))
    identity = equal(
        theta_bar(time, omega), solution + integral(tau, ode_time(i), time, perturbation)
    )
    hypotheses = setting.assume_update() | section_5.assume_harmonic_steps()
    conclusion = for_all((i, time, omega), implies(time >= ode_time(i), identity))
    return Statement(CLAIM, "printed", hypotheses | setting.assume_definite(), conclusion)


def state_step_times() -> Statement:
    """Return that the ODE time advances by the steps, never falls, and determines the segment."""
    conclusion = all_of(
        for_all(n, equal(ode_time(n + 1), ode_time(n) + alpha(n))),
        for_all((n, k), implies(k <= n, ode_time(k) <= ode_time(n))),
        for_all((k, tau), implies(is_in_segment(k, tau), equal(segment_index(tau), k))),
    )
    return Statement(CLAIM, "step_times", section_5.assume_harmonic_steps(), conclusion)


def state_line() -> Statement:
    """Return (14) with the update (2) substituted: the slope between two iterates."""
    is_between = (ode_time(k) <= tau) & (tau <= ode_time(k + 1))
    slope = noise(k, omega) - A @ error(k, omega)
    line = equal(theta_bar(tau, omega), theta(k, omega) + (tau - ode_time(k)) * slope)
    hypotheses = setting.assume_update() | section_5.assume_harmonic_steps()
    conclusion = for_all((k, tau, omega), implies(is_between, line))
    return Statement(CLAIM, "line", hypotheses | setting.assume_definite(), conclusion)


def state_decay() -> Statement:
    """Return (18)."""
    decay = exp(-lam * (ode_time(n + 1) - ode_time(k + 1)))
    lower = convert_formula(formulas.decay_low) <= decay
    upper = decay <= convert_formula(formulas.decay_high)
    hypotheses = section_5.assume_harmonic_steps() | {"positive": lam > 0}
    return Statement(CLAIM, "decay", hypotheses, for_all((k, n), implies(k <= n, lower & upper)))
