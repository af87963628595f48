"""Tables for the terminal."""

from collections.abc import Mapping

lazy from rich.console import Console
lazy from rich.table import Column, Table


def print_table(headings: list[str], rows: Mapping[str, object]) -> None:
    """Print one name and one value per line, wrapping long values.

    Parameters
    ----------
    headings : list of str
        The headings of the two columns.
    rows : mapping
        Each name and its value.
    """
    columns = [Column(heading, overflow="fold") for heading in headings]
    table = Table(*columns, box=None)
    for name, value in rows.items():
        table.add_row(name, _format_value(value))
    Console(markup=False).print(table)


def _format_value(value: object) -> str:
    """Format floats to eight digits, also within a list."""
    if isinstance(value, list):
        return ", ".join(map(_format_value, value))
    if isinstance(value, float):
        return f"{value:.8g}"
    return str(value)
