"""Lemma B.1: missing the small ball is unlikely."""

from td0lib.checks.kernel.syntax import probability
from td0lib.checks.proofs.statement import Statement
from td0lib.statements import section_5
from td0lib.statements.section_5 import (
    C_m2_fast,
    after_event,
    ball_radius,
    convert_formula,
    epsilon,
    n_0,
    n_1,
    n_c,
    split_by_rate,
)
from td0lib.statements.setting import Hypotheses, omega
from td0lib.theory.paper import concentration

CLAIM = "lemma-B.1"


def state_printed() -> Statement:
    """Return the lemma as printed, which is false for a large epsilon."""
    return _state_with_hypotheses("printed", {})


def state_repaired() -> Statement:
    """Return the lemma for a target inside the large ball."""
    return _state_with_hypotheses("repaired", {"inside": epsilon <= ball_radius(n_0)})


def _state_with_hypotheses(variant: str, added: Hypotheses) -> Statement:
    """Return the lemma with more hypotheses."""
    hypotheses = section_5.assume_process() | section_5.assume_late_start()
    hypotheses["epsilon"] = epsilon > 0
    hypotheses["n_c"] = n_c >= convert_formula(concentration.drift_n_c)
    hypotheses["N_1"] = n_1 >= convert_formula(concentration.N_1)
    miss_probability = probability(omega, after_event(n_0, n_1, epsilon, omega))
    conclusion = split_by_rate(
        slow=miss_probability <= convert_formula(concentration.after_slow),
        fast=miss_probability <= convert_formula(concentration.after_fast, C_m2=C_m2_fast),
    )
    return Statement(CLAIM, variant, hypotheses | added, conclusion)
