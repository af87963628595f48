"""Every statement that a notebook may prove or cite."""

import importlib
import pkgutil

from td0lib import statements
from td0lib.checks.proofs.statement import Statement

_RESULT_PREFIXES = ("lemma_", "theorem_", "corollary_")


def list_statements() -> dict[str, Statement]:
    """Return the result of each ``state_`` function, by its name ``claim/variant``."""
    statements_by_name = {}
    for module_info in pkgutil.iter_modules(statements.__path__):
        if not module_info.name.startswith(_RESULT_PREFIXES):
            continue
        module = importlib.import_module(f"{statements.__name__}.{module_info.name}")
        for name, build in vars(module).items():
            if name.startswith("state_"):
                statement = build()
                statements_by_name[statement.name] = statement
    return statements_by_name


def compute_digests() -> dict[str, str]:
    """Return the digest of each statement, by name. A notebook's records must match them."""
    return {name: statement.digest for name, statement in list_statements().items()}
