"""The textbook facts that closed proofs take without proof. `AXIOMS` lists them by name."""

from td0lib.checks.axioms import calculus, linear_algebra, probability, sums
from td0lib.checks.axioms.schema import Axiom

AXIOMS = frozendict(
    (name, value)
    for module in (linear_algebra, sums, calculus, probability)
    for name, value in vars(module).items()
    if isinstance(value, Axiom)
)
