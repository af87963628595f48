"""The three figures of a report, as SVG data addresses."""

import base64
import io
from collections.abc import Callable

import matplotlib
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from td0lib.array_types import FloatArray
from td0lib.publish.formatting import STYLE
from td0lib.publish.report.result import Curve, Report
from td0lib.publish.report.summary import format_log10_count

CURVE_COLORS = frozendict(
    {
        Curve.EXACT: STYLE["exact"]["color"],
        Curve.SIMULATED: STYLE["simulation"]["color"],
        Curve.MSE_BOUND: STYLE["ours"]["color"],
        Curve.THEOREM_3_1: STYLE["paper"]["color"],
    }
)
# Narrow, so that the labels stay legible when a phone scales the figure down.
FIGURE_INCHES = (5.2, 4.2)
VALUES_HEIGHT_INCHES = 3.2
FONT_SIZE = 11
LEGEND_COLUMN_COUNT = 3
# Orders of magnitude from the largest error: the plotted range, and how far above that the paper's
# bound must lie to get a panel of its own.
DECADES_BELOW = 12
DECADES_ABOVE = 8
SEPARATE_PANEL_DECADES = 3
STEP_CURVE_FLOOR = 0.01  # times epsilon
MAX_PLOTTED_STATE_COUNT = 1500
MAX_LARGE_MARKER_COUNT = 60
MAX_NAMED_STATE_COUNT = 24
MAX_LABEL_LENGTH = 14


def render_figure(draw: Callable[[Figure, Report], None], report: Report) -> str:
    """Return the figure that `draw` makes of `report`, the same byte for byte on every run.

    Parameters
    ----------
    draw : callable
        Called with an empty figure and `report`. Its labels make the legend.
    report : Report
        The data to draw.

    Returns
    -------
    str
        A data URI of an SVG image.
    """
    style = {
        "svg.hashsalt": "td0",
        "font.size": FONT_SIZE,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
    }
    image = io.BytesIO()
    with matplotlib.style.context(["default", style]):
        figure = Figure(FIGURE_INCHES, layout="constrained")
        draw(figure, report)
        for axes in figure.axes:
            axes.xaxis.minorticks_off()  # they say little over many decades, and are slow to draw
        figure.legend(loc="outside lower center", ncols=LEGEND_COLUMN_COUNT, columnspacing=1)
        # Figure.savefig would draw the figure twice.
        FigureCanvasSVG(figure).print_svg(image, metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()


def draw_errors(figure: Figure, report: Report) -> None:
    """Draw the exact and simulated errors, their bounds, and the headline's count.

    Parameters
    ----------
    figure : Figure
        An empty figure. Theorem 3.1's bound gets its own panel if it is far above the errors.
    report : Report
        Each curve in its `log10_rms` is drawn.
    """
    curves = dict(report.log10_rms)
    measured = [curves[curve].max() for curve in (Curve.EXACT, Curve.SIMULATED) if curve in curves]
    top = max([np.log10(report.epsilon), *measured])
    paper = curves.get(Curve.THEOREM_3_1)
    if paper is not None and paper.min() > max(top + SEPARATE_PANEL_DECADES, 0):
        paper_axes, axes = figure.subplots(2, sharex=True, height_ratios=[1, 3])
        _draw_paper_panel(paper_axes, report.n, curves.pop(Curve.THEOREM_3_1))
    else:
        axes = figure.subplots()
    for curve, log10_rms in curves.items():
        rms = 10 ** log10_rms.clip(top - DECADES_BELOW, top + DECADES_ABOVE)
        line_format = "." if curve is Curve.SIMULATED else "-"
        layer = 3 if curve is Curve.SIMULATED else 2
        n = report.n[: len(rms)]
        axes.loglog(n, rms, line_format, color=CURVE_COLORS[curve], label=curve, zorder=layer)
    if report.band is not None:
        low, high = report.band.clip(10 ** (top - DECADES_BELOW))
        n = report.n[: len(low)]
        color = CURVE_COLORS[Curve.SIMULATED]
        axes.fill_between(n, low, high, color=color, alpha=0.15, linewidth=0, label="90% of runs")
    axes.axhline(report.epsilon, color="grey", linestyle=":", label="ε")
    if report.sample_count is not None and 1 <= report.sample_count <= report.n[-1]:
        axes.axvline(report.sample_count, color="grey", linestyle="--", label="samples needed")
    axes.set(xlabel="samples n", ylabel=f"RMS {report.metric} error")


def _draw_paper_panel(axes: Axes, n: FloatArray, log10_rms: FloatArray) -> None:
    """Draw the logarithm of Theorem 3.1's bound, which is off the scale of the other curves."""
    axes.plot(n, log10_rms, color=CURVE_COLORS[Curve.THEOREM_3_1], label=Curve.THEOREM_3_1)
    axes.set_ylim(0, 1.15 * max(1, log10_rms.max()))
    axes.set_ylabel("log₁₀ error")
    caption = f"Theorem 3.1 ends near {format_log10_count(log10_rms[-1])}"
    axes.text(0.5, 0.3, caption, horizontalalignment="center", transform=axes.transAxes)


def draw_exponents(figure: Figure, report: Report) -> None:
    """Draw the error of each exponent at the recommended first step.

    Parameters
    ----------
    figure : Figure
        An empty figure.
    report : Report
        A report whose `tuning` is not None.
    """
    assert report.tuning is not None
    first_step = report.tuning.trials[0].first_step
    axes = figure.subplots()
    for trial in sorted(report.tuning.trials, key=lambda trial: trial.steps.sigma):
        if trial.first_step != first_step or not np.isfinite(trial.mse).all():
            continue
        sigma = trial.steps.sigma
        rms = np.sqrt(trial.mse).clip(STEP_CURVE_FLOOR * report.epsilon)
        color = matplotlib.colormaps["viridis"](0.9 * sigma)
        (line,) = axes.loglog(
            report.tuning.n, rms, color=color, linewidth=1, label=f"σ = {sigma:g}"
        )
        if trial.steps == report.steps:
            line.set(color=CURVE_COLORS[Curve.THEOREM_3_1], linewidth=2.8)
    axes.axhline(report.epsilon, color="grey", linestyle=":", label="ε")
    axes.set(xlabel="samples n", ylabel=f"RMS {report.metric} error")


def draw_values(figure: Figure, report: Report) -> None:
    """Draw the fitted and the true value of each drawn state.

    Parameters
    ----------
    figure : Figure
        An empty figure.
    report : Report
        A report with a fixed point. States are subsampled to at most `MAX_PLOTTED_STATE_COUNT`.
    """
    states = np.flatnonzero(report.problem.nu)
    states = states[:: 1 + len(states) // MAX_PLOTTED_STATE_COUNT]
    marker_size = 7 if len(states) < MAX_LARGE_MARKER_COUNT else 3
    axes = figure.subplots()
    if report.true_values is not None:
        axes.plot(
            states,
            report.true_values[states],
            "o",
            markersize=marker_size + 1,
            markerfacecolor="none",
            markeredgewidth=0.7,
            color=CURVE_COLORS[Curve.EXACT],
            label="true",
        )
    fitted = report.problem.values[states]
    color = CURVE_COLORS[Curve.SIMULATED]
    axes.plot(states, fitted, ".", markersize=marker_size, color=color, label="fitted")
    axes.set(xlabel="state", ylabel="value")
    labels = report.problem.state_labels
    if labels is None or len(states) > MAX_NAMED_STATE_COUNT:
        axes.locator_params("x", integer=True)
    else:
        names = [_shorten_label(labels[state]) for state in states]
        axes.set_xticks(states, names, rotation=60, horizontalalignment="right", parse_math=False)
    figure.set_figheight(VALUES_HEIGHT_INCHES)


def _shorten_label(label: object) -> str:
    """Return a state's name as one short line."""
    text = " ".join(str(label).split())
    return text if len(text) <= MAX_LABEL_LENGTH else f"{text[: MAX_LABEL_LENGTH - 1]}…"
