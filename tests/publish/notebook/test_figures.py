"""Figures as a page shows them."""

import re
from base64 import b64decode
from io import BytesIO

import matplotlib as mpl
import pytest
from matplotlib.image import imread

from td0lib.publish import sources
from td0lib.publish.notebook import figures


@pytest.fixture
def outputs(monkeypatch):
    """The data and metadata of each call to IPython's display."""
    outputs = []
    monkeypatch.setattr(
        figures, "display", lambda data, metadata, **_: outputs.append(metadata | data)
    )
    return outputs


def test_display_figure_adds_alt_text_and_one_legend(outputs):
    figure, all_axes = figures.create_figure(columns=2)
    for axes in all_axes:
        axes.plot([0, 1], label="exact")
    figures.display_figure(figure, "Two lines.")
    assert [text.get_text() for text in figure.legends[0].texts] == ["exact"]
    assert outputs[0]["text/plain"] == "Two lines."
    assert b64decode(outputs[0]["image/png"]).startswith(b"\x89PNG")


def test_figure_has_book_style_and_leaves_rcparams_unchanged(outputs):
    assert mpl.rcParams["lines.linewidth"] == mpl.rcParamsOrig["lines.linewidth"]
    with mpl.rc_context({"lines.linewidth": 5, "font.size": 20}):
        figure, axes = figures.create_figure()
        (line,) = axes.loglog([1, 2], [1, 2])
        label = axes.annotate("label", (1, 1))
        figures.display_figure(figure, "One line.")
        assert mpl.rcParams["lines.linewidth"] == 5
    assert line.get_linewidth() == 1.8
    assert label.get_fontsize() == 11


def test_display_figure_stacks_labelled_panels_for_phones(outputs):
    figure, (left, right) = figures.create_figure(columns=2, sharey=True)
    left.set(title="Coin", ylabel="error")
    for index in range(3):
        left.plot([0, 1], label=f"a rather long label, number {index}")
    figures.display_figure(figure, "Two panels.")

    image = imread(BytesIO(b64decode(outputs[0][figures.NARROW_IMAGE_KEY])))
    assert image.shape[1] == round(figures.NARROW_WIDTH_INCHES * figures.DOTS_PER_INCH)
    assert right.get_position().y1 < left.get_position().y0
    assert right.get_ylabel() == "error"
    assert right.get_yticklabels()
    assert figure.legends[0].get_window_extent().width <= image.shape[1]
    assert figure.legends[0].get_window_extent().y0 >= left.title.get_window_extent().y1


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((1, 1), ["Coin"]),
        ((2, 1), ["(a) Coin", "(b)"]),
        ((2, 2), ["(a) Coin", "(b)", "(c)", "(d)"]),
    ],
)
def test_display_figure_labels_panels_alike_in_both_layouts(outputs, monkeypatch, shape, expected):
    figure, _ = figures.create_figure(*shape)
    figure.axes[0].set_title("Coin")
    rendered_titles = []

    def record_titles(*_):
        rendered_titles.append([axes.get_title() for axes in figure.axes])

    monkeypatch.setattr(figures, "_render_png", record_titles)
    figures.display_figure(figure, "Panels.")
    assert rendered_titles == [expected, expected]


def test_notebooks_refer_to_no_panel_by_its_position():
    position = re.compile(r"\b(Left|Right):|\b(left|right)(-hand)? (panel|plot)\b")
    paths = sources.find_notebooks().values()
    assert [path.name for path in paths if position.search(path.read_text())] == []
