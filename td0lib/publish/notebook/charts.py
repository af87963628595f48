"""Vega-Lite charts with sliders. Every position is precomputed, so a chart needs no kernel."""

import json
from collections.abc import Mapping, Sized

import altair as alt
from IPython.display import display

from td0lib.publish.formatting import LineStyle

VEGA_LITE_MIME_TYPE = "application/vnd.vegalite.v5+json"  # JupyterLab renders it offline
CHART_WIDTH_PIXELS = 600
CHART_HEIGHT_PIXELS = 340
LABEL_FONT_SIZE = 13
TITLE_FONT_SIZE = 14
MAX_TICK_COUNT = 9  # more labels would overlap
# Dash and gap lengths in pixels, for Matplotlib's named line styles and for all its others.
DASH_PATTERNS = frozendict({"": [1, 0], "-": [1, 0], "--": [7, 4], "-.": [8, 3, 2, 3], ":": [2, 3]})
CUSTOM_DASH_PATTERN = [12, 3]
SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def create_slider(name: str, label: str, grid: Sized, start: int = 0) -> alt.Parameter:
    """Create a slider whose value is an index into a grid.

    Parameters
    ----------
    name : str
        The index's name in Vega expressions.
    label : str
        The text beside the slider.
    grid : sized
        The precomputed positions.
    start : int
        The initial index.

    Returns
    -------
    altair.Parameter
        For a chart's ``add_params``.
    """
    binding = alt.binding_range(min=0, max=len(grid) - 1, step=1, name=label)
    return alt.param(name, value=start, bind=binding)


def create_log_axis(title: str, low: int, high: int) -> dict[str, alt.Scale | alt.Axis]:
    """Label a field that holds log10 of a quantity with powers of ten.

    Parameters
    ----------
    title : str
        The axis title.
    low, high : int
        The exponents at the ends of the axis.

    Returns
    -------
    dict
        The ``scale`` and ``axis`` arguments of `altair.X` or `altair.Y`.
    """
    stride = 1 + (high - low) // MAX_TICK_COUNT
    exponents = [exponent for exponent in range(low, high + 1) if exponent % stride == 0]
    labels = {exponent: "10" + str(exponent).translate(SUPERSCRIPTS) for exponent in exponents}
    axis = alt.Axis(title=title, values=exponents, labelExpr=f"{json.dumps(labels)}[datum.value]")
    scale = alt.Scale(domain=[low, high], nice=False, zero=False)
    return {"scale": scale, "axis": axis}


def encode_line_styles(styles: Mapping[str, LineStyle]) -> dict[str, dict[str, object]]:
    """Encode the data's field ``line`` by colour and dash pattern, with one legend.

    Parameters
    ----------
    styles : mapping
        The entry of `STYLE` for each value of that field.

    Returns
    -------
    dict
        The ``color`` and ``strokeDash`` arguments of a chart's ``encode``.
    """
    legend = {
        "title": None,
        "orient": "bottom",
        "columns": 2,
        "symbolType": "stroke",
        "symbolSize": 500,
    }

    def encode_channel(values: list[object]) -> dict[str, object]:
        scale = {"domain": list(styles), "range": values}
        return {"field": "line", "type": "nominal", "legend": legend, "scale": scale}

    colors = [style["color"] for style in styles.values()]
    dashes: list[object] = [
        DASH_PATTERNS.get(style["linestyle"], CUSTOM_DASH_PATTERN) for style in styles.values()
    ]
    return {"color": encode_channel(colors), "strokeDash": encode_channel(dashes)}


def display_chart(chart: alt.TopLevelMixin, title: str, alt_text: str) -> None:
    """Display a chart in the book's size and fonts.

    Parameters
    ----------
    chart : altair chart
        It may use only what Vega-Lite 5 and 6 share: JupyterLab has one and the site the other.
    title : str
        A Vega expression, which can read the sliders.
    alt_text : str
        What the chart shows, for a reader who cannot see it.
    """
    fonts = {
        "labelFontSize": LABEL_FONT_SIZE,
        "titleFontSize": LABEL_FONT_SIZE,
        "titleFontWeight": "normal",
    }
    spec = chart.to_dict(validate=False) | {
        "width": CHART_WIDTH_PIXELS,
        "height": CHART_HEIGHT_PIXELS,
        "description": alt_text,
        "title": {"text": {"expr": title}, "fontSize": TITLE_FONT_SIZE, "fontWeight": "normal"},
        "config": {
            "axis": fonts,
            "legend": fonts,
            "view": {"stroke": None},
            "mark": {"aria": False},
        },
    }
    del spec["$schema"]
    display({VEGA_LITE_MIME_TYPE: spec, "text/plain": alt_text}, raw=True)
