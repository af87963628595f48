"""Theorem 3.5: the concentration bound, with an explicit sample size.

A2 forces lambda < 1/2, so the thresholds are those of (40) and (41), each rounded up.
"""

from td0lib.checks.kernel.syntax import (
    all_of,
    ceiling,
    exists,
    exp,
    for_all,
    implies,
    log,
    maximum,
    norm,
    probability,
)
from td0lib.checks.kernel.terms import REAL, Term, make_variable
from td0lib.checks.proofs.formulas import definition
from td0lib.checks.proofs.statement import Statement
from td0lib.statements import section_5, setting
from td0lib.statements.section_5 import (
    convert_formula,
    delta,
    epsilon,
    mid_event,
    n_1,
    target_radius,
)
from td0lib.statements.setting import Hypotheses, error, lam, n, omega
from td0lib.theory.paper import concentration

CLAIM = "theorem-3.5"

K = make_variable("K", REAL)


@definition("n_0(#1)", delta)
def start_count(delta: Term) -> Term:
    """N_0, rounded up."""
    threshold = convert_formula(concentration.noise_n_0_slow, delta=delta)
    return ceiling(convert_formula(concentration.N_0, noise_n_0=threshold))


@definition(r"r(#1, #2)", epsilon, delta)
def accuracy(epsilon: Term, delta: Term) -> Term:
    """The accuracy, cut to the radius of the large ball."""
    return target_radius(start_count(delta), epsilon)


@definition("n_c(#1, #2)", epsilon, delta)
def restart_count(epsilon: Term, delta: Term) -> Term:
    """N_c, rounded up."""
    values = {"n_0": start_count(delta), "epsilon": accuracy(epsilon, delta), "delta": delta}
    drift = convert_formula(concentration.drift_n_c, **values)
    threshold = convert_formula(concentration.noise_n_c_slow, **values)
    return ceiling(convert_formula(concentration.N_c, drift_n_c=drift, noise_n_c=threshold))


@definition("n_1(#1, #2)", epsilon, delta)
def second_phase_count(epsilon: Term, delta: Term) -> Term:
    """N_1, rounded up."""
    values = {"n_0": start_count(delta), "epsilon": accuracy(epsilon, delta)}
    return ceiling(convert_formula(concentration.N_1, n_c=restart_count(epsilon, delta), **values))


@definition("N(#1, #2)", epsilon, delta)
def sample_size(epsilon: Term, delta: Term) -> Term:
    """The first step of the event of Lemma 5.6."""
    return convert_formula(
        concentration.N, n_0=start_count(delta), n_1=second_phase_count(epsilon, delta)
    )


def assume_all() -> Hypotheses:
    """Return the hypotheses of Theorems 3.5 and 3.6."""
    return section_5.assume_process() | setting.assume_mean_matrix()


def state_printed() -> Statement:
    """Return the theorem: the probability of a miss from N on, and the order of N."""
    misses = exists(n, (n >= sample_size(epsilon, delta)) & (norm(error(n, omega)) > epsilon))
    guard = all_of(epsilon > 0, delta > 0, delta < 1)
    guarantee = for_all((epsilon, delta), implies(guard, probability(omega, misses) <= delta))
    order = _bound_sample_size(convert_formula(concentration.order, L=log(1 / delta)))
    return Statement(CLAIM, "printed", assume_all(), guarantee & order)


def state_order() -> Statement:
    """Return the order of N under A2, where only the first term of (39) matters."""
    order = _bound_sample_size((log(1 / delta) / epsilon) ** (1 + 1 / lam))
    return Statement(CLAIM, "order", assume_all(), order)


def state_first_phase() -> Statement:
    """Return that n_0(delta) is O(ln(1 / delta)), and that it makes an early exit unlikely."""
    is_level = (delta > 0) & (delta < 1)
    start = start_count(delta)
    is_small = (start >= 1) & (start <= K * maximum(1, log(1 / delta)))
    is_unlikely = probability(omega, mid_event(start, n_1, omega)) <= delta / 2
    size = exists(K, for_all(delta, implies(is_level, is_small)))
    exit_bound = for_all((delta, n_1), implies(is_level & (n_1 >= 1), is_unlikely))
    return Statement(CLAIM, "first_phase", assume_all(), size & exit_bound)


def _bound_sample_size(order: Term) -> Term:
    """Return that N is at most a constant times `order`, for small epsilon and delta."""
    is_small = all_of(epsilon > 0, epsilon <= 1, delta > 0, delta <= exp(-1))
    bound = sample_size(epsilon, delta) <= K * order
    return exists(K, (K >= 1) & for_all((epsilon, delta), implies(is_small, bound)))
