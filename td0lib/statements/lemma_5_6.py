"""Lemma 5.6: the two ways to miss the target."""

from td0lib.checks.kernel.syntax import all_of, equal, for_all, implies
from td0lib.checks.proofs.statement import Statement
from td0lib.statements import section_5
from td0lib.statements.section_5 import (
    after_event,
    epsilon,
    good,
    mid_event,
    n_0,
    n_1,
    success_event,
)
from td0lib.statements.setting import omega

CLAIM = "lemma-5.6"


def state_printed() -> Statement:
    """Return the lemma as printed."""
    hypotheses = section_5.assume_bounded_paths()
    hypotheses["parameters"] = all_of(n_0 >= 1, n_1 >= 1, epsilon > 0)
    failures = mid_event(n_0, n_1, omega) | after_event(n_0, n_1, epsilon, omega)
    conclusion = for_all(omega, implies(~success_event(n_0, n_1, epsilon, omega), failures))
    return Statement(CLAIM, "printed", hypotheses, conclusion)


def state_first_exit() -> Statement:
    """Return (26): the mid event is the complement of the good event at ``n_0 + n_1``."""
    same_event = equal(~good(n_0, n_0 + n_1, omega), mid_event(n_0, n_1, omega))
    hypotheses = section_5.assume_bounded_paths()
    return Statement(CLAIM, "first_exit", hypotheses, for_all(omega, same_event))
