"""Charts with sliders: each position, resizing, the Back button and screen readers."""

import pytest
from playwright.sync_api import expect

DESKTOP_WIDTH = 1280
PHONE_WIDTH = 400
TABLET_WIDTH = 900  # The widest column: both sidebars are hidden.
CHART_PAGE = "notebooks/outline"
SERIALIZE_MARKS_SCRIPT = (
    "chart => [...chart.querySelectorAll('.role-mark path')].map(mark => mark.outerHTML).join()"
)
# The width at which the chart was drawn, and not the one to which CSS may have scaled it.
FILLS_COLUMN_SCRIPT = """() => {
  const drawnWidth = Number(document.querySelector(".chart svg").getAttribute("width"));
  const columnWidth = document.querySelector("article > section").clientWidth;
  return Math.abs(drawnWidth - columnWidth) <= 2;
}"""
PLOT_AREA_WIDTH_SCRIPT = "chart => chart.querySelector('.role-frame .background').getBBox().width"


def render_slider_positions(tab, chart, slider):
    """Return the chart's marks at each position of `slider`, and restore its position."""
    initial_value = slider.input_value()
    renderings = []
    for position in range(int(slider.get_attribute("max")) + 1):
        slider.fill(str(position))
        tab.wait_for_layout()
        renderings.append(chart.evaluate(SERIALIZE_MARKS_SCRIPT))
    slider.fill(initial_value)
    return renderings


@pytest.mark.parametrize(
    ("notebook_name", "origin", "width"),
    [
        ("primer", "disk", PHONE_WIDTH),
        ("outline", "served", DESKTOP_WIDTH),
        ("sample_sizes", "disk", PHONE_WIDTH),
    ],
)
def test_chart_differs_at_every_slider_position(open_tab, notebook_name, origin, width):
    tab = open_tab(f"notebooks/{notebook_name}", origin, width=width)
    chart = tab.page.locator(".chart")
    sliders = chart.get_by_role("slider").all()

    assert len(sliders) == 2
    for slider in sliders:
        renderings = render_slider_positions(tab, chart, slider)
        assert len(renderings) > 3
        assert all(renderings)
        assert len(set(renderings)) == len(renderings)
    assert tab.find_faults() == []


def test_chart_fills_column_after_each_resize(open_tab):
    tab = open_tab(CHART_PAGE, width=PHONE_WIDTH)

    for width in (TABLET_WIDTH, DESKTOP_WIDTH, PHONE_WIDTH):
        tab.set_width(width)
        tab.page.wait_for_function(FILLS_COLUMN_SCRIPT)
        assert tab.find_faults() == []


def test_chart_is_redrawn_when_column_shrinks_to_width_of_plot_area(open_tab):
    tab = open_tab("notebooks/primer", mathjax=False)
    tab.wait_for_layout()
    chart = tab.page.locator(".chart")
    plot_area_width = chart.evaluate(PLOT_AREA_WIDTH_SCRIPT)
    assert plot_area_width < int(chart.locator("svg").get_attribute("width"))

    chart.evaluate("(chart, width) => { chart.style.width = `${width}px`; }", plot_area_width)

    expect(chart.locator("svg")).to_have_attribute("width", str(plot_area_width))


def test_slider_announces_value_and_agrees_with_chart_after_back(open_tab):
    tab = open_tab(CHART_PAGE)
    slider = tab.page.get_by_role("slider", name="run")
    title = tab.page.locator(".chart .role-title text")

    slider.fill("2")
    expect(title).to_contain_text("Run 3;")
    expect(slider).to_have_attribute("aria-valuetext", title.text_content())

    tab.page.goto("about:blank")
    tab.page.go_back()
    title.wait_for()
    tab.wait_for_layout()
    assert title.text_content().startswith(f"Run {int(slider.input_value()) + 1};")
