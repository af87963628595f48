"""The palette, and numbers, tables and names as Markdown. None of it needs the book extra."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, SupportsFloat

import mpmath as mp

# Keyword arguments of a Matplotlib line. The values are `Any` so that `**` unpacking type-checks.
type LineStyle = Mapping[str, Any]

# Okabe and Ito's palette, with a violet for their orange, which the dark theme makes too like the
# vermilion. Each role also has its own line style, so none relies on colour alone.
STYLE: Mapping[str, frozendict[str, Any]] = frozendict(
    exact=frozendict(color="#222222", linestyle="-"),
    simulation=frozendict(color="#0072B2", linestyle="", marker="o", markersize=4),
    path=frozendict(color="#0072B2", linestyle="-", linewidth=0.8),
    paper=frozendict(color="#D55E00", linestyle="--"),
    repaired=frozendict(color="#6F3FD0", linestyle="-."),
    ours=frozendict(color="#009E73", linestyle=(0, (6, 1.2)), linewidth=2.4),
    other=frozendict(color="#CC79A7", linestyle=(0, (3, 1, 1, 1, 1, 1))),
    guide=frozendict(color="#777777", linestyle=":", linewidth=1.2),
)

# Fixed-point notation is used strictly between these powers of ten.
MIN_FIXED_EXPONENT = -4
MAX_FIXED_EXPONENT = 7
# From this exponent on the mantissa is of no interest, and the logarithm is shown instead.
MIN_LOGARITHMIC_EXPONENT = 100
LOGARITHM_DIGITS = 6
# Screen readers need a heading for every column.
HIDDEN_HEADING = '<span class="visually-hidden">Name</span>'


def format_number(value: SupportsFloat, digits: int = 3) -> str:
    r"""Format a number of any magnitude as Markdown.

    Parameters
    ----------
    value : int, float or mpmath.mpf
        A finite number.
    digits : int
        Significant digits. The integer part of a number below 10^7 is never rounded further.

    Returns
    -------
    str
        Plain text in fixed-point notation, or else TeX between dollar signs.

    Examples
    --------
    >>> format_number(1234.56), format_number(0.012345)
    ('1,235', '0.0123')
    >>> print(format_number(2.5e-9))
    $2.5\times 10^{-9}$
    """
    number = mp.mpmathify(value) + mp.mpf(0)  # the sum rounds to the working precision
    magnitude = abs(number)
    if magnitude < 10**MAX_FIXED_EXPONENT and (mp.isint(number) or magnitude >= 10 ** (digits - 1)):
        return f"{int(mp.nint(number)):,}".replace("-", "\N{MINUS SIGN}")

    text = mp.nstr(number, digits, min_fixed=MIN_FIXED_EXPONENT, max_fixed=MAX_FIXED_EXPONENT)
    mantissa, _, exponent_text = text.partition("e")
    if not exponent_text:
        return mantissa.replace("-", "\N{MINUS SIGN}")

    exponent = int(exponent_text)
    if abs(exponent) >= MIN_LOGARITHMIC_EXPONENT:
        sign = "-" if number < 0 else ""
        logarithm = mp.nstr(mp.log10(magnitude), LOGARITHM_DIGITS).removesuffix(".0")
        return f"${sign}10^{{{logarithm}}}$"
    if mantissa == "1.0":
        return f"$10^{{{exponent}}}$"
    return rf"${mantissa}\times 10^{{{exponent}}}$"


def format_markdown_table(rows: Iterable[Mapping[str, str | SupportsFloat]]) -> str:
    """Format rows as a Markdown table.

    Parameters
    ----------
    rows : iterable of mapping
        At least one. The first row's keys are the headings. A string is taken as Markdown, and
        any other value goes through `format_number`.

    Returns
    -------
    str
        The table, without a final newline.
    """
    rows = list(rows)
    headings = [key.strip() or HIDDEN_HEADING for key in rows[0]]
    lines = [headings, ["---"] * len(headings)]
    for row in rows:
        lines.append([_format_cell(value) for value in row.values()])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _format_cell(value: str | SupportsFloat) -> str:
    """Return a table cell as Markdown."""
    return value if isinstance(value, str) else format_number(value)


def escape_markdown(text: str) -> str:
    """Return a user's `text` on one line, with all Markdown, HTML and TeX syntax escaped.

    Parameters
    ----------
    text : str
        Untrusted text, such as a problem's name. Syntax characters become numeric HTML entities.

    Examples
    --------
    >>> escape_markdown("*walk*")
    '&#42;walk&#42;'
    """
    single_line = " ".join(text.split())
    return re.sub(r"[^\w ,.()-]|_", lambda match: f"&#{ord(match[0])};", single_line)
