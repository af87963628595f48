"""Theorem 3.6: the high-probability rate, with its order symbols read as bounds."""

from td0lib.checks.kernel.syntax import exists, for_all, implies, log, maximum, norm, probability
from td0lib.checks.kernel.terms import Term
from td0lib.checks.proofs.formulas import definition
from td0lib.checks.proofs.statement import Statement
from td0lib.statements.section_5 import convert_formula, delta
from td0lib.statements.setting import error, n, omega
from td0lib.statements.theorem_3_5 import K, assume_all, start_count
from td0lib.theory.paper import concentration

CLAIM = "theorem-3.6"


@definition("L(#1)", delta)
def confidence_factor(delta: Term) -> Term:
    """The ln(1 / delta) of the order symbols, raised to 1 so that it does not vanish near 1."""
    return maximum(1, log(1 / delta))


@definition("r")
def rate_exponent() -> Term:
    """The exponent of the rate."""
    return convert_formula(concentration.rate)


def state_printed() -> Statement:
    """Return the theorem, with one constant K that is free of n and delta."""
    radius = K * confidence_factor(delta) ** 2 * n ** -rate_exponent()
    is_unlikely = probability(omega, norm(error(n, omega)) > radius) <= delta
    late_steps = for_all(n, implies(n >= start_count(delta), is_unlikely))
    claims = (start_count(delta) <= K * confidence_factor(delta)) & late_steps
    conclusion = exists(K, for_all(delta, implies((delta > 0) & (delta < 1), claims)))
    return Statement(CLAIM, "printed", assume_all(), conclusion)
