"""A report as a self-contained HTML page. The template only lays out what is computed here."""

import math
from collections import defaultdict
from dataclasses import dataclass
from html import escape

import jinja2
import numpy as np

from td0lib.array_types import FloatArray
from td0lib.model.problem import Problem
from td0lib.publish.report import (
    curves,
    figures,
    prediction,
    step_tuning,
    summary,
)
from td0lib.publish.report.result import Assumption, Curve, Report, Section
from td0lib.publish.report.summary import CountText, format_count

MAX_SHOWN_WEIGHT_COUNT = 24
NEGLIGIBLE_WEIGHT = 1e-12  # relative to the largest entry of theta*
NEGLIGIBLE_VALUE_GAP = 1e-9  # relative to the largest fitted value
SETTLED_FRACTION = 0.1  # of the initial error, for comparing the values with the weights
NOTABLE_TIME_RATIO = 3
MAX_GRID_DIGITS = 6  # four columns of longer numbers would not fit a phone


@dataclass(frozen=True)
class GridCell:
    """One schedule in the table of step sizes. `count` is None if it does not reach the goal."""

    count: CountText | None
    offset: CountText
    is_simulated: bool
    is_recommended: bool


def render_document(report: Report) -> str:
    """Return a complete HTML document.

    Parameters
    ----------
    report : Report
        Its figures and style are embedded, so the document needs no other file.
    """
    return (
        '<!doctype html>\n<html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>TD(0) on {escape(report.problem.name)}</title>\n{render_body(report)}</html>\n"
    )


def render_body(report: Report) -> str:
    """Return the report as an HTML fragment with its own style.

    Parameters
    ----------
    report : Report
        Without a fixed point, the sections that depend on one are omitted.
    """
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    has_fixed_point = Section.FIXED_POINT not in report.left_out
    context = _build_analysis_context(report) if has_fixed_point else {}
    return environment.get_template("report.html.jinja").render(
        context,
        report=report,
        problem=report.problem,
        has_fixed_point=has_fixed_point,
        headline=summary.format_headline(report),
        sampling_model=summary.SAMPLING_MODELS[report.sampling],
        metric_description=summary.METRIC_DESCRIPTIONS[report.metric],
        Assumption=Assumption,
        Curve=Curve,
        Section=Section,
    )


def _build_analysis_context(report: Report) -> dict[str, object]:
    """Return the template's variables for the sections that need a fixed point."""
    problem = report.problem
    error_figure = None
    if report.log10_rms:
        error_figure = figures.render_figure(figures.draw_errors, report)
    value_figure = None
    if _has_named_or_numbered_states(problem):
        value_figure = figures.render_figure(figures.draw_values, report)
    exponent_figure = None
    if report.tuning is not None:
        exponent_figure = figures.render_figure(figures.draw_exponents, report)
    return {
        "initial_error": problem.error(problem.theta0, metric=report.metric),
        "paper_steps": curves.choose_paper_schedule(report.steps),
        "probability": 1 - report.delta,
        "sample_sizes": summary.list_sample_sizes(report),
        "simulation_ends_early": report.band is not None and report.band.shape[1] < len(report.n),
        "value_comparison": describe_value_error(report),
        "step_grid": _build_step_grid(report),
        "max_slowdown": step_tuning.MAX_SLOWDOWN,
        "theta_star": _format_weights(problem.theta_star),
        "value_gap": _compute_value_gap(report),
        "error_figure": error_figure,
        "exponent_figure": exponent_figure,
        "value_figure": value_figure,
    }


def describe_value_error(report: Report) -> str | None:
    """Return how fast the simulated error of the values falls, against that of the weights.

    Parameters
    ----------
    report : Report
        The report whose simulated curves are compared.

    Returns
    -------
    str or None
        None if nothing was simulated, or the values' error never stays below a tenth of its start.
    """
    if report.value_rms is None or report.parameter_rms is None:
        return None
    problem = report.problem
    initial_value_error = float(problem.error(problem.theta0, metric="value"))
    value_count = _find_settled_count(report.n, report.value_rms, initial_value_error)
    weight_rms = report.parameter_rms
    weight_count = _find_settled_count(report.n, weight_rms, float(problem.error(problem.theta0)))
    if math.isinf(value_count):
        return None
    sentence = (
        "The simulated error of the values (root mean square over the states as drawn) starts at "
        f"{initial_value_error:.4g}, and is below a tenth of that from n = "
        f"{format_count(value_count)} on."
    )
    if math.isinf(weight_count):
        last_count = report.n[len(weight_rms) - 1]
        return f"{sentence} That of the weights has not fallen as far by n = {last_count:,.0f}."
    sentence += f" For the weights that takes {format_count(weight_count)} samples"
    if weight_count > NOTABLE_TIME_RATIO * value_count:
        return f"{sentence}, so the values settle long before the weights."
    return f"{sentence}."


def _has_named_or_numbered_states(problem: Problem) -> bool:
    """Return False for a log of feature vectors, where a "true" value is one sampled return."""
    return problem.logged_transition_count is None or problem.state_labels is not None


def _compute_value_norm(problem: Problem, values: FloatArray) -> float:
    """Return the root mean square of `values` over the states as drawn."""
    drawn_mask = problem.nu > 0
    return math.sqrt(problem.nu[drawn_mask] @ np.square(values[drawn_mask]))


def _find_settled_count(n: FloatArray, rms: FloatArray, initial_error: float) -> float:
    """Return the count from which `rms` stays below a tenth of `initial_error`, or inf."""
    return prediction.find_first_count(n[: len(rms)], rms, SETTLED_FRACTION * initial_error)


def _compute_value_gap(report: Report) -> float | None:
    """Return the distance of fitted from true values: 0 if it is rounding, None if unknown."""
    if report.true_values is None or not _has_named_or_numbered_states(report.problem):
        return None
    problem = report.problem
    gap = _compute_value_norm(problem, problem.values - report.true_values)
    return gap if gap > NEGLIGIBLE_VALUE_GAP * abs(problem.values).max() else 0.0


def _format_weights(theta: FloatArray) -> str:
    """Return the first entries of `theta`, with rounding errors shown as zero."""
    cleaned = np.where(abs(theta) < NEGLIGIBLE_WEIGHT * abs(theta).max(), 0, theta)
    entries = [f"{weight:.4g}" for weight in cleaned[:MAX_SHOWN_WEIGHT_COUNT]]
    if len(theta) > MAX_SHOWN_WEIGHT_COUNT:
        entries.append("…")
    return ", ".join(entries)


def _build_step_grid(report: Report) -> dict[float, dict[float, GridCell]]:
    """Return the cells of the table of step sizes, by exponent and then by first step."""
    grid: dict[float, dict[float, GridCell]] = defaultdict(dict)
    trials = [] if report.tuning is None else report.tuning.trials
    for trial in sorted(trials, key=lambda trial: (trial.steps.sigma, trial.first_step)):
        grid[trial.steps.sigma][trial.first_step] = GridCell(
            offset=_format_grid_number(trial.steps.offset),
            count=_format_grid_number(trial.needs) if math.isfinite(trial.needs) else None,
            is_simulated=trial.is_simulated,
            is_recommended=trial.steps == report.steps,
        )
    return grid


def _format_grid_number(number: float) -> CountText:
    """Return a count or an offset in full, or in scientific notation if that is shorter."""
    if number < 10**MAX_GRID_DIGITS:
        return format_count(number)
    mantissa, exponent = f"{number:.1e}".split("e")
    return CountText(f"{mantissa.removesuffix('.0')}·10", str(int(exponent)))
