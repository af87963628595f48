"""Settings that speed up the processes that td0lib owns: the command, the kernels and Sphinx."""

import gc
import sys

# Allocations between collections. With the default, collecting takes 5% of a SymPy notebook's time
# and 13% of Sphinx's.
GARBAGE_COLLECTION_THRESHOLD = 200_000
# jsonschema imports this optional module if JupyterLab is installed. It then compiles grammars for
# a second, to validate a format that notebooks do not use.
UNUSED_MODULE_NAME = "rfc3987_syntax"
# The environment of a worker. Each proof step frees a z3 context of many megabytes. By default
# glibc returns them to the system, and the page faults of the next step take a third of its time.
ALLOCATOR_ENVIRONMENT = frozendict(
    MALLOC_MMAP_THRESHOLD_=str(32 * 2**20), MALLOC_TRIM_THRESHOLD_=str(128 * 2**20)
)


def tune_interpreter() -> None:
    """Collect garbage less often, and make `UNUSED_MODULE_NAME` unimportable."""
    gc.set_threshold(GARBAGE_COLLECTION_THRESHOLD)
    sys.modules[UNUSED_MODULE_NAME] = None  # type: ignore[assignment]
