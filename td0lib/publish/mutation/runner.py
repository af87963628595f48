"""Mutate each formula in memory, and rerun the checks that depend on it.

Each notebook runs once in a worker process. Each mutant then runs in a fork of that worker, which
can be killed on timeout and leaves the worker's state unchanged.
"""

import multiprocessing
import os
import signal
import warnings
from collections.abc import Collection
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

import scipy.linalg  # noqa: F401  (loads the BLAS libraries, so that threadpool_limits finds them)
import sympy as sp
from threadpoolctl import threadpool_limits

from td0lib.checks.mutation_operators import generate_mutants
from td0lib.errors import BuildError
from td0lib.publish import sources
from td0lib.publish.mutation.records import (
    AbortRecord,
    FailedCheckRecord,
    MutantRecord,
    write_mutants,
)
from td0lib.publish.mutation.replay import NotebookReplay
from td0lib.publish.parallel import map_notebooks
from td0lib.theory.discovery import find_formulas
from td0lib.theory.formula import Formula

# For one mutant in one notebook. It is CPU time, so a busy machine gives the same result.
MUTANT_TIMEOUT_SECONDS = 10
MAX_ERROR_LENGTH = 200  # an exception's message may hold a whole expression


@dataclass(frozen=True)
class _Detection:
    """A check that shows the mutant to be wrong."""

    record: FailedCheckRecord


@dataclass(frozen=True)
class _InconclusiveFailure:
    """A crash, a timeout or an undecided check."""

    record: FailedCheckRecord | AbortRecord


type _Failure = _Detection | _InconclusiveFailure
# By formula name, one list for each mutant, in the order of `generate_mutants`.
type _NotebookFailures = dict[str, list[list[_Failure]]]


def run_mutation_tests(output_directory: Path) -> list[MutantRecord]:
    """Run every mutant of every formula against the book.

    Parameters
    ----------
    output_directory : Path
        It receives ``mutants.json``.

    Returns
    -------
    list of MutantRecord
        The content of that file.

    Raises
    ------
    BuildError
        If the platform cannot fork, or a notebook fails without any mutation.
    """
    if "fork" not in multiprocessing.get_all_start_methods():
        raise BuildError("td0 mutate needs Linux or macOS.")
    mutants = run_mutants(sources.find_notebooks().values(), list(find_formulas()))
    write_mutants(output_directory, mutants)
    return mutants


def run_mutants(notebook_paths: Collection[Path], formula_names: list[str]) -> list[MutantRecord]:
    """Run the mutants of some formulas against some notebooks.

    Parameters
    ----------
    notebook_paths : collection of Path
        The notebooks whose checks may detect a mutant.
    formula_names : list of str
        Keys of `find_formulas`.

    Returns
    -------
    list of MutantRecord
        Only a check that shows an error is under ``caught_by``. Other failures are under
        ``trouble``.

    Raises
    ------
    BuildError
        If a notebook fails without any mutation, on its first run or on a rerun.
    """
    records = _create_records(formula_names)
    failures_by_path = map_notebooks(
        partial(_run_notebook_mutants, formula_names=formula_names),
        notebook_paths,
        create_executor=partial(
            ProcessPoolExecutor, mp_context=multiprocessing.get_context("spawn")
        ),
        description="Mutating formulas in notebooks",
    )
    for notebook_failures in failures_by_path.values():
        for name, failures_by_mutant in notebook_failures.items():
            for record, failures in zip(records[name], failures_by_mutant, strict=True):
                _add_failures(record, failures)
    return [*formula_records for formula_records in records.values()]


def _create_records(formula_names: list[str]) -> dict[str, list[MutantRecord]]:
    """Return a record with no failures for each mutant, by formula name."""
    formulas = find_formulas()
    fingerprint = sources.compute_code_fingerprint()
    records = {}
    for name in formula_names:
        records[name] = [
            MutantRecord(
                formula=name,
                source=formulas[name].source,
                change=change,
                caught_by=[],
                trouble=[],
                sources=fingerprint,
            )
            for change in generate_mutants(formulas[name].tree).values()
        ]
    return records


def _add_failures(record: MutantRecord, failures: list[_Failure]) -> None:
    """Append each failure to the field of `record` for its kind."""
    for failure in failures:
        if isinstance(failure, _Detection):
            record["caught_by"].append(failure.record)
        else:
            record["trouble"].append(failure.record)


def _run_notebook_mutants(path: Path, formula_names: list[str]) -> _NotebookFailures:
    """In a worker, run a notebook and then the mutants of each named formula that it reads."""
    formulas = find_formulas()
    failures = {}
    with (
        open(os.devnull, "w") as null_file,
        redirect_stdout(null_file),
        warnings.catch_warnings(action="ignore"),
        threadpool_limits(1, user_api="blas"),  # the workers already occupy every core
    ):
        replay = NotebookReplay(path)
        if replay.failures:
            raise BuildError(f"{path.stem} fails before any mutation: {replay.failures[0]}")
        for name in formula_names:
            formula = formulas[name]
            if formula not in replay.formulas:
                continue
            # The control: unless the original expression passes a rerun, a failure shows nothing.
            control_failures = _run_in_fork(replay, formula, formula.tree)
            if control_failures:
                raise BuildError(
                    f"{path.stem} fails when rerun with {name} unchanged: "
                    f"{control_failures[0].record}"
                )
            mutants = generate_mutants(formula.tree)
            failures[name] = [_run_in_fork(replay, formula, mutant) for mutant in mutants]
    return failures


def _run_in_fork(replay: NotebookReplay, formula: Formula, mutant: sp.Expr) -> list[_Failure]:
    """Return the failures under `mutant`, including those before a crash or a timeout."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_send_failures, args=(replay, formula, mutant, sender))
    child.start()
    sender.close()
    failures: list[_Failure] = []
    with receiver, suppress(EOFError):
        while True:
            failures.append(receiver.recv())
    child.join()
    if child.exitcode:
        outcome = "timeout" if child.exitcode == -signal.SIGPROF else "crash"
        failures.append(_InconclusiveFailure(AbortRecord(outcome=outcome)))
    return failures


def _send_failures(
    replay: NotebookReplay, formula: Formula, mutant: sp.Expr, sender: Connection[_Failure]
) -> None:
    """In a fork, rerun the dependent cells and send each failure as it occurs."""
    signal.setitimer(signal.ITIMER_PROF, MUTANT_TIMEOUT_SECONDS)  # SIGPROF kills the process
    with formula.override(mutant):
        for run in replay.rerun_dependents(formula):
            for check in run.checks:
                record = FailedCheckRecord(
                    claim=check.claim,
                    step=check.step,
                    method=check.method,
                    naive=check.naive,
                    outcome=check.outcome,
                )
                if check.detects_error:
                    sender.send(_Detection(record))
                elif check.failed:
                    sender.send(_InconclusiveFailure(record))
            if run.error:
                message = repr(run.error)[:MAX_ERROR_LENGTH]
                sender.send(_InconclusiveFailure(AbortRecord(outcome="crash", error=message)))
