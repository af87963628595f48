"""Calls to z3, with limits that do not depend on the load of the machine.

The first limit is z3's resource count, which is deterministic. A call that reaches it answers
"unknown". The second is CPU time, for the computations that z3 does not count. A call that reaches
it is a timeout. No limit is on wall-clock time.
"""

import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path

import z3

from td0lib.checks.prover import z3_worker

DEFAULT_CPU_SECONDS = 5.0  # For one call. Those that the book needs take milliseconds.
LINEARIZATION_RESOURCE_LIMIT = 50_000
COMPLETE_RESOURCE_LIMIT = 200_000


class Solver:
    """Decides conjunctions of polynomial constraints over the reals, for one proof.

    Parameters
    ----------
    cpu_seconds : float
        The limit on the CPU time of each call to z3.

    Attributes
    ----------
    timed_out : bool
        Whether any call has reached that limit.
    """

    def __init__(self, cpu_seconds: float = DEFAULT_CPU_SECONDS) -> None:
        self.cpu_seconds = cpu_seconds
        self.timed_out = False

    def is_unsatisfiable(
        self, constraints: Sequence[z3.BoolRef], context: z3.Context, *, complete: bool
    ) -> bool:
        """Return True if z3 shows that no point satisfies the constraints.

        Parameters
        ----------
        constraints : sequence of z3.BoolRef
            Polynomial constraints.
        context : z3.Context
            The context in which they were built.
        complete : bool
            Whether to go on to nlsat, z3's complete procedure, if incremental linearization
            answers "unknown". After one timeout nlsat is not tried again.
        """
        solver = _create_solver(constraints, context)
        answer = self._run_linearization(solver)
        if answer == z3.unknown and complete and not self.timed_out:
            return self._run_nlsat(solver) == "unsat"
        return bool(answer == z3.unsat)

    def find_model(
        self, constraints: Sequence[z3.BoolRef], context: z3.Context
    ) -> z3.ModelRef | None:
        """Return a point that satisfies the constraints, if incremental linearization finds one.

        Parameters
        ----------
        constraints : sequence of z3.BoolRef
            Polynomial constraints.
        context : z3.Context
            The context in which they were built.

        Returns
        -------
        z3.ModelRef or None
            None does not show that the constraints are unsatisfiable.
        """
        solver = _create_solver(constraints, context)
        return solver.model() if self._run_linearization(solver) == z3.sat else None

    def _run_linearization(self, solver: z3.Solver) -> z3.CheckSatResult:
        """Run `solver` in this process, while a thread watches the CPU time."""
        deadline = time.process_time() + self.cpu_seconds
        finished = threading.Event()

        def interrupt_at_deadline() -> None:
            while not finished.wait(z3_worker.POLL_SECONDS):
                if time.process_time() > deadline:
                    self.timed_out = True
                    solver.interrupt()

        watchdog = threading.Thread(target=interrupt_at_deadline)
        watchdog.start()
        try:
            return solver.check()
        finally:
            finished.set()
            watchdog.join()

    def _run_nlsat(self, solver: z3.Solver) -> str:
        """Run nlsat on the solver's constraints in a subprocess, and return its answer."""
        script = solver.to_smt2().replace("(check-sat)", "(check-sat-using qfnra-nlsat)")
        z3_parent_directory = Path(z3.__file__).parents[1]
        arguments = [z3_parent_directory, COMPLETE_RESOURCE_LIMIT, self.cpu_seconds]
        command = [sys.executable, "-I", "-S", z3_worker.__file__, *map(str, arguments)]
        process = subprocess.run(command, input=script, capture_output=True, text=True)
        if process.returncode != 0:
            raise RuntimeError(f"z3 exited with status {process.returncode}: {process.stderr}")
        answer = process.stdout.strip()
        if "timeout" in answer:
            self.timed_out = True
        return answer


def _create_solver(constraints: Sequence[z3.BoolRef], context: z3.Context) -> z3.Solver:
    """Return a solver that uses incremental linearization only, and so can be interrupted."""
    solver = z3.SimpleSolver(ctx=context)
    solver.set("rlimit", LINEARIZATION_RESOURCE_LIMIT)
    solver.set("arith.nl.nra", False)
    solver.add(*constraints)
    return solver
