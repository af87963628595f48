"""Numbers, tables and names as Markdown, and the palette."""

import mpmath as mp
import numpy as np
import pytest

from td0lib.publish.formatting import STYLE, escape_markdown, format_markdown_table, format_number


@pytest.mark.parametrize(
    "value, expected",
    [
        (0, "0"),
        (np.int64(1234567), "1,234,567"),
        (1234.56, "1,235"),
        (-0.012345, "−0.0123"),
        (2.5e-9, r"$2.5\times 10^{-9}$"),
        (1e12, "$10^{12}$"),
        (mp.mpf(10) ** 113500, "$10^{113500}$"),
        (-(mp.mpf(10) ** -200), "$-10^{-200}$"),
    ],
)
def test_format_number_chooses_notation_by_magnitude(value, expected):
    assert format_number(value) == expected


def test_format_markdown_table_formats_numbers_and_keeps_text():
    table = format_markdown_table([{"a": "$x$", "b": 1000}])
    assert table == "| a | b |\n| --- | --- |\n| $x$ | 1,000 |"


def test_escape_markdown_removes_all_syntax():
    assert set(escape_markdown("a|b\n$c$ <d> *e* `f` _g_ [h]")).isdisjoint("|\n$<>*`_[]")


def test_styles_differ_without_color():
    colorless_styles = {style | {"color": None} for style in STYLE.values()}
    assert len(colorless_styles) == len(STYLE)
