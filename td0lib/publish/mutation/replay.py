"""Run a notebook once in this process, then rerun only the cells that depend on a formula."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import CodeType
from typing import override

from td0lib.checks.claim import collect_checks
from td0lib.checks.records import Check
from td0lib.publish.sources import get_tags, read_notebook
from td0lib.theory.formula import Formula, track_formula_reads

# Figures check nothing. A closed proof that fails is undecided, which is not a catch.
SKIPPED_TAGS = frozenset({"figure", "headline", "proof"})


class _TrackingNamespace(dict[str, object]):
    """Globals that record which names a cell assigns, and which it reads from earlier cells."""

    def __init__(self) -> None:
        super().__init__(__name__="__main__")
        self.start_cell()

    def start_cell(self) -> None:
        """Start new records, leaving the previous cell's to their holder."""
        self.inputs: set[str] = set()
        self.outputs: dict[str, object] = {}

    @override
    def __getitem__(self, name: str) -> object:
        if name not in self.outputs:
            self.inputs.add(name)
        return super().__getitem__(name)

    @override
    def __setitem__(self, name: str, value: object) -> None:
        self.outputs[name] = value
        super().__setitem__(name, value)


@dataclass(frozen=True, kw_only=True)
class CellRun:
    """One execution of a cell.

    Attributes
    ----------
    code : CodeType
        The compiled cell.
    inputs : set of str
        The globals that it read before assigning them.
    outputs : dict
        The globals that it assigned, with their values.
    formulas : set of Formula
        The formulas that it read.
    checks : list of Check
        Its checks, passed or failed.
    error : Exception or None
        The exception that ended it.
    """

    code: CodeType
    inputs: set[str]
    outputs: dict[str, object]
    formulas: set[Formula]
    checks: list[Check]
    error: Exception | None


class NotebookReplay:
    """A notebook that has run once, except for its display-only cells.

    Parameters
    ----------
    path : Path
        The notebook's file.

    Attributes
    ----------
    failures : list of str
        The exceptions and the failed steps of that run.
    formulas : set of Formula
        The formulas on which some check may depend.
    """

    def __init__(self, path: Path) -> None:
        self._namespace = _TrackingNamespace()
        runs = [self._run_cell(code) for code in _compile_cells(path)]
        self._runs = _slice_backward(runs)
        self.formulas = {*run.formulas for run in self._runs}
        self.failures = [repr(run.error) for run in runs if run.error]
        self.failures += [check.step for run in runs for check in run.checks if check.failed]

    def rerun_dependents(self, formula: Formula) -> Iterator[CellRun]:
        """Rerun the cells that read `formula`, or any value computed from it, and yield each.

        Parameters
        ----------
        formula : Formula
            The formula whose right side the caller has overridden.

        Yields
        ------
        CellRun
            In notebook order. The other cells' outputs are restored from the first run.
        """
        changed_names: set[str] = set()
        for original in self._runs:
            if formula in original.formulas or changed_names & original.inputs:
                changed_names.update(original.outputs)
                rerun = self._run_cell(original.code)
                yield rerun
                # After an exception, a later cell must not see the value of the first run.
                for name in original.outputs.keys() - rerun.outputs.keys():
                    self._namespace.pop(name, None)
            else:
                changed_names.difference_update(original.outputs)
                self._namespace.update(original.outputs)

    def _run_cell(self, code: CodeType) -> CellRun:
        """Execute `code` in the notebook's namespace, and record what it read and wrote."""
        self._namespace.start_cell()
        cell_error = None
        with track_formula_reads() as formulas, collect_checks() as checks:
            try:
                exec(code, self._namespace)
            except Exception as error:
                cell_error = error
        return CellRun(
            code=code,
            inputs=self._namespace.inputs,
            outputs=self._namespace.outputs,
            formulas=formulas,
            checks=checks,
            error=cell_error,
        )


def _compile_cells(path: Path) -> list[CodeType]:
    """Compile the code cells that are not display-only."""
    return [
        compile(cell.source, path.stem, "exec")
        for cell in read_notebook(path).cells
        if cell.cell_type == "code" and SKIPPED_TAGS.isdisjoint(get_tags(cell))
    ]


def _slice_backward(runs: list[CellRun]) -> list[CellRun]:
    """Return the backward slice from the checks: the cells on which some check depends."""
    live_names: set[str] = set()
    required_runs = []
    for run in reversed(runs):
        if run.checks or not live_names.isdisjoint(run.outputs):
            live_names.difference_update(run.outputs)
            live_names.update(run.inputs)
            required_runs.append(run)
    return required_runs[::-1]
