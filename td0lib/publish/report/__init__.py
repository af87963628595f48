"""A report on one problem: its assumptions, a step size, the errors and the samples needed."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from td0lib.errors import ProblemError
from td0lib.model.load import ProblemSource, load
from td0lib.model.metric import Metric, parse_metric
from td0lib.model.step_schedule import StepSchedule
from td0lib.model.validation import parse_float
from td0lib.publish.report.analysis import analyze_problem
from td0lib.publish.report.result import Report
from td0lib.truth.sampling import Sampling, compute_restart_distribution, is_markov_sampling
lazy from td0lib.publish.report.html import render_document

__all__ = ["Report", "report", "write_report"]

EPSILON_RANGE = (1e-50, 1e50)
MIN_DELTA = 1e-290


def report(
    problem: ProblemSource,
    epsilon: float | None = None,
    delta: float = 0.05,
    progress: Callable[[str], object] | None = None,
    *,
    metric: Metric | None = None,
    offset: float | None = None,
    sampling: Sampling = "iid",
) -> Report:
    """Recommend a step size for a problem, and say how many samples it needs.

    The goal is that, with probability 1 - `delta`, every iterate from some count on is within
    `epsilon` of theta*. A section that does not apply or costs too much is left out, with
    its reason. Costs are estimated from sizes and the seeds are fixed, so the report is the same on
    every run.

    Parameters
    ----------
    problem : Problem, str or path
        The problem, a catalog name or a problem file.
    epsilon : float, optional
        The radius, from 1e-50 to 1e50. The default is a tenth of the larger of
        ``|theta0 - theta*|`` and ``|theta*|``, in `metric`. If both are zero, it is a tenth of the
        largest reward, over the largest feature norm if `metric` is "parameter".
    delta : float
        The allowed probability of a later exit, from 1e-290 and below 1.
    progress : callable, optional
        Receives the name of each section as it begins.
    metric : {"parameter", "value"}, optional
        The norm of the error, as in `exact_mse`. The default is "value" if the features are
        dependent or nearly so, and otherwise "parameter".
    offset : float, optional
        Fixes the offset of the steps ``scale / (n + offset)**sigma``. By default it is searched.
    sampling : {"iid", "markov"}, default "iid"
        With "markov" the errors are those along one trajectory, and there is no guarantee.

    Returns
    -------
    Report
        It prints as a summary, and displays as the whole page in Jupyter.

    Raises
    ------
    ProblemError
        If an argument is invalid, or every sample comes from an absorbing state.

    Examples
    --------
    >>> import td0lib as td
    >>> result = td.report("coin", epsilon=0.5)
    >>> result.simulated <= result.sample_count <= result.guaranteed.n
    True
    """
    delta = parse_float("delta", delta, MIN_DELTA, 1, closed="left")
    if epsilon is not None:
        epsilon = parse_float("epsilon", epsilon, *EPSILON_RANGE)
    if metric is not None:
        metric = parse_metric(metric)
    if offset is not None:
        offset = StepSchedule(sigma=1, offset=offset).offset
    loaded_problem = load(problem)
    if is_markov_sampling(sampling):
        compute_restart_distribution(loaded_problem)  # it refuses a problem with no trajectory
    return analyze_problem(
        loaded_problem,
        epsilon,
        delta,
        metric=metric,
        offset=offset,
        sampling=sampling,
        progress=progress,
    )


def write_report(
    problem: ProblemSource,
    output: str | os.PathLike[str],
    epsilon: float | None = None,
    delta: float = 0.05,
    progress: Callable[[str], object] | None = None,
    *,
    metric: Metric | None = None,
    offset: float | None = None,
    sampling: Sampling = "iid",
) -> str:
    """Write the report on a problem as one HTML file that opens offline.

    Parameters
    ----------
    problem : Problem, str or path
        The problem, a catalog name or a problem file.
    output : str or path
        The file to write. It must end in ``.html``. An existing file is replaced only by a complete
        report.
    epsilon, delta, progress, metric, offset, sampling
        As for `td0lib.report`.

    Returns
    -------
    str
        The report's summary.

    Raises
    ------
    ProblemError
        If `output` cannot be written, or as for `td0lib.report`.

    Examples
    --------
    >>> import tempfile
    >>> from td0lib.publish.report import write_report
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     summary = write_report("coin", f"{directory}/coin.html", epsilon=0.5)
    >>> "Use the step size" in summary
    True
    """
    render = render_document  # a missing [book] extra fails here, before the analysis
    path = Path(output)
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise ProblemError(f"output must be a file that ends in .html, not {path}.")
    if not os.access(path.parent, os.W_OK):
        raise ProblemError(f"The directory of output={path} does not exist or is not writable.")
    result = report(
        problem, epsilon, delta, progress, metric=metric, offset=offset, sampling=sampling
    )
    with tempfile.TemporaryDirectory(dir=path.parent) as temporary_directory:
        temporary_path = Path(temporary_directory, "report.html")
        temporary_path.write_text(render(result), encoding="utf-8", errors="replace")
        temporary_path.replace(path)
    return f"{result!r}\nThe full report is {path}"
