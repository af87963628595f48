"""Run one SMT-LIB script through z3, in a process that exits when its CPU time is spent.

z3's complete procedure ignores its resource limit and interrupts while it computes with algebraic
numbers, so only the end of its process stops it. This file runs as a script and imports nothing of
td0lib::

    python z3_worker.py Z3_PARENT_DIRECTORY RESOURCE_LIMIT CPU_SECONDS < script.smt2

It prints z3's answer (``sat``, ``unsat`` or ``unknown``), or ``timeout``.
"""

import os
import sys
import threading
import time

POLL_SECONDS = 0.05  # The CPU limit is overrun by at most this much.


def _exit_after_cpu_time(cpu_seconds: float) -> None:
    """Print ``timeout`` and end the process once it has used `cpu_seconds` more of CPU time."""
    deadline = time.process_time() + cpu_seconds
    while time.process_time() < deadline:
        time.sleep(POLL_SECONDS)
    try:
        print("timeout", flush=True)
    finally:  # Also when the parent has exited and the pipe is closed.
        os._exit(0)


def _run_script(z3_parent_directory: str, resource_limit: int, cpu_seconds: float) -> None:
    """Print z3's answer to the script on standard input."""
    # The parent's own copy of z3, wherever it is installed.
    sys.path.append(z3_parent_directory)
    import z3

    script = sys.stdin.read()
    z3.set_param("rlimit", resource_limit)
    context = z3.Context()
    threading.Thread(target=_exit_after_cpu_time, args=(cpu_seconds,), daemon=True).start()
    print(z3.Z3_eval_smtlib2_string(context.ref(), script), flush=True)
    os._exit(0)  # Freeing z3's memory would take longer than most scripts do.


if __name__ == "__main__":
    _run_script(sys.argv[1], int(sys.argv[2]), float(sys.argv[3]))
