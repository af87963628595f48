"""Matplotlib figures in the book's style. The global ``rcParams`` are left as they were."""

import io
from base64 import b64encode
from collections.abc import Mapping, Sequence
from string import ascii_lowercase
from typing import Any, Literal

import matplotlib as mpl
from IPython.display import display
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

# The width of a page's text column, and a resolution that stays sharp on high-density screens.
FIGURE_WIDTH_INCHES = 7
DISPLAY_WIDTH_PIXELS = 700
DOTS_PER_INCH = 160
LEGEND_FONT_SIZE = 10
# At this width, 11-point text is 12 pixels high on a screen 400 pixels wide.
NARROW_WIDTH_INCHES = 4.6
NARROW_PANEL_HEIGHT_INCHES = 2.7
NARROW_PANEL_GAP = 0.08  # A fraction of the height. It parts a title from the axis label above it.
NARROW_MARGIN_INCHES = 0.4  # A single panel is somewhat taller than each of several.
NARROW_LEGEND_ENTRY_INCHES = 0.16  # A row of the legend holds one or two entries.
NARROW_IMAGE_KEY = "narrow_png"  # In an output's metadata: the image for phones, in base64.

# A decorator: each call of the decorated function runs under these settings.
_use_book_style = mpl.rc_context(
    {
        "font.size": 11,
        "axes.titlesize": 11,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.grid": True,
        "axes.axisbelow": True,
        "axes.prop_cycle": cycler(color=["#332288", "#56B4E9", "#882255", "#999933", "#777777"]),
        "grid.color": "#e8e8e8",
        "legend.frameon": False,
        "lines.linewidth": 1.8,
    }
)


class _StyledAxes(Axes):
    """Axes that keep the book's style in the methods that read ``rcParams`` when called."""

    plot = _use_book_style(Axes.plot)  # also serves loglog, semilogx, semilogy and step
    errorbar = _use_book_style(Axes.errorbar)
    streamplot = _use_book_style(Axes.streamplot)
    axhline = _use_book_style(Axes.axhline)
    axvline = _use_book_style(Axes.axvline)
    text = _use_book_style(Axes.text)
    annotate = _use_book_style(Axes.annotate)
    set_title = _use_book_style(Axes.set_title)
    legend = _use_book_style(Axes.legend)


@_use_book_style
def create_figure(
    columns: int = 1,
    rows: int = 1,
    height: float = 3.4,
    *,
    sharex: bool = False,
    sharey: bool = False,
    width_ratios: list[float] | None = None,
) -> tuple[Figure, Any]:
    """Create a figure as wide as the page.

    Parameters
    ----------
    columns, rows : int
        The shape of the grid of axes.
    height : float
        In inches.
    sharex, sharey : bool
        Whether all axes have the same x or y axis.
    width_ratios : list of float, optional
        The relative width of each column.

    Returns
    -------
    figure : Figure
        Pass it to `display_figure`.
    axes : Axes or ndarray of Axes
        As `Figure.subplots` returns them.
    """
    figure = Figure(figsize=(FIGURE_WIDTH_INCHES, height), dpi=DOTS_PER_INCH, layout="constrained")
    axes = figure.subplots(
        rows,
        columns,
        sharex=sharex,
        sharey=sharey,
        width_ratios=width_ratios,
        subplot_kw={"axes_class": _StyledAxes},
    )
    return figure, axes


@_use_book_style
def display_figure(figure: Figure, alt_text: str, legend_columns: int = 3) -> None:
    """Display a figure as a PNG image, with one legend for all its axes.

    Several panels are labelled (a), (b) and so on, row by row, for the caption to refer to. The
    output also holds a narrow version, which the site shows on phones. There the panels are
    stacked, and the legend is above the first.

    Parameters
    ----------
    figure : Figure
        From `create_figure`. Lines with the same label share a legend entry. It is left in its
        narrow layout.
    alt_text : str
        What the figure shows, for a reader who cannot see it.
    legend_columns : int
        The number of columns of the legend, if they fit.
    """
    handles_by_label: dict[str, Artist] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        handles_by_label.update(zip(labels, handles, strict=True))
    _label_panels(figure)
    image = _render_png(figure, handles_by_label, legend_columns, "outside lower center")
    _stack_panels(figure)
    narrow_image = _render_png(figure, handles_by_label, legend_columns, "outside upper center")
    data = {"image/png": image, "text/plain": alt_text}
    metadata = {
        "image/png": {"width": DISPLAY_WIDTH_PIXELS, "alt": alt_text},
        NARROW_IMAGE_KEY: narrow_image,
    }
    display(data, raw=True, metadata=metadata)


def _label_panels(figure: Figure) -> None:
    """Start the title of each panel with its letter, unless there is only one panel."""
    if len(figure.axes) == 1:
        return
    for letter, axes in zip(ascii_lowercase, figure.axes, strict=False):
        axes.title.set_text(f"({letter}) {axes.get_title()}".rstrip())


def _render_png(
    figure: Figure,
    handles_by_label: Mapping[str, Artist],
    max_columns: int,
    legend_location: Literal["outside lower center", "outside upper center"],
) -> str:
    """Return the figure as a PNG in base64, with a legend of as many columns as fit its width."""
    canvas = FigureCanvasAgg(figure)
    for column_count in range(max_columns, 0, -1):
        figure.legends.clear()
        if not handles_by_label:
            break
        legend = figure.legend(
            handles_by_label.values(),
            handles_by_label.keys(),
            loc=legend_location,
            ncols=column_count,
            fontsize=LEGEND_FONT_SIZE,
        )
        if legend.get_window_extent().width <= figure.bbox.width:
            break
    buffer = io.BytesIO()
    canvas.print_png(buffer)  # Figure.savefig would draw the figure twice.
    return b64encode(buffer.getvalue()).decode()


def _stack_panels(figure: Figure) -> None:
    """Resize the figure for a phone, in one column of panels that each have their axis labels."""
    specs = {axes: axes.get_subplotspec() for axes in figure.axes}
    panels = {axes: spec for axes, spec in specs.items() if spec is not None}
    positions = sorted({spec.num1 for spec in panels.values()})
    grid = figure.add_gridspec(len(positions), 1, hspace=NARROW_PANEL_GAP)
    for axes, spec in panels.items():
        if not spec.is_first_col():
            _copy_shared_label(axes.yaxis, axes.get_shared_y_axes().get_siblings(axes))
        if not spec.is_last_row():
            _copy_shared_label(axes.xaxis, axes.get_shared_x_axes().get_siblings(axes))
        axes.set_subplotspec(grid[positions.index(spec.num1)])
        axes.title.set_wrap(True)
    height = NARROW_PANEL_HEIGHT_INCHES * len(positions) + NARROW_MARGIN_INCHES
    for legend in figure.legends:
        height += NARROW_LEGEND_ENTRY_INCHES * len(legend.texts)
    figure.set_size_inches(NARROW_WIDTH_INCHES, height)


def _copy_shared_label(axis: Axis, siblings: Sequence[Axes]) -> None:
    """Show the tick labels and the title of an axis that relied on a neighbour's."""
    if len(siblings) == 1:
        return
    axis.set_tick_params(label1On=True)
    is_horizontal = isinstance(axis, XAxis)
    labels = [axes.get_xlabel() if is_horizontal else axes.get_ylabel() for axes in siblings]
    if not axis.get_label_text():
        axis.set_label_text(max(labels, key=len))
