"""The text of one cell as a number, a flag or a label."""

import math
import re
import unicodedata
from collections.abc import Hashable, Iterable
from typing import Literal

type DecimalMark = Literal[".", ","]

# How pandas, NumPy, R, SQL and Excel write a missing value. In a column of labels they are labels.
MISSING_VALUES = ("", "nan", "NaN", "NAN", "NA", "N/A", "#N/A", "None", "null", "NULL", "<NA>")

# Spreadsheets write their Booleans in the language of the user.
_TRUE_WORDS = ("true", "t", "yes", "y", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar")
_FALSE_WORDS = ("false", "f", "no", "n", "falsch", "faux", "falso", "onwaar")
_FLAGS = frozendict(
    dict.fromkeys((*_TRUE_WORDS, "1"), True) | dict.fromkeys((*_FALSE_WORDS, "0", ""), False)
)

# 1,234 and 1.234 are either a little over one or over a thousand.
_AMBIGUOUS_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}%?")
_GROUPED_INTEGER = re.compile(r"[+-]?[1-9]\d{0,2}(?:[.,\s'’]\d{2,3})*[.,\s'’]\d{3}")
_GROUP_SEPARATOR = re.compile(r"[.,\s'’]")
_DECIMAL_NUMBER = re.compile(r"[+-]?[\d.,\s'’]*([.,])\d+(?:[eE][+-]?\d+)?%?")
# pandas writes the integers of a column with a missing value as 1.0. 1.000 may be a thousand.
_INTEGER_LABEL = re.compile(r"(0|-?[1-9]\d{0,17})(?:[.,](?!000$)0+)?", re.ASCII)
_CURRENCY_SYMBOL = re.compile(r"\s*[$€£¥]\s*")


def normalize_text(text: str) -> str:
    """Remove the padding of a cell, and compose its accents, which some systems store separately.

    Parameters
    ----------
    text : str
        The cell.
    """
    return unicodedata.normalize("NFC", text.strip())


def _remove_decoration(text: str) -> str:
    """Remove padding and currency symbols, and write a negative number with a hyphen."""
    text = _CURRENCY_SYMBOL.sub("", text.strip()).replace("\N{MINUS SIGN}", "-")
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    if text.endswith("%"):
        return text[:-1].rstrip() + "%"
    return text


def infer_decimal_mark(text: str, delimiter: str) -> DecimalMark | None:
    """Return the decimal mark that a number shows beyond doubt, if it does.

    Parameters
    ----------
    text : str
        The cell.
    delimiter : str
        The delimiter of the file. Where it is a comma, 1.234 has a decimal point.
    """
    text = _remove_decoration(text)
    match = _DECIMAL_NUMBER.fullmatch(text)
    if match is None or text.count(match[1]) > 1:
        return None
    if _AMBIGUOUS_NUMBER.fullmatch(text) and (delimiter != "," or match[1] == ","):
        return None
    return "." if match[1] == "." else ","


def parse_number(text: str, decimal_mark: DecimalMark | None) -> float:
    """Convert a decimal, a percentage, a fraction or a Boolean.

    Parameters
    ----------
    text : str
        The cell.
    decimal_mark : {".", ","} or None
        The mark that the file uses, or None if no number shows it.

    Returns
    -------
    float
        NaN for one of `MISSING_VALUES`.

    Raises
    ------
    ValueError
        With the remedy as its message.
    """
    text = _remove_decoration(text)
    if text in MISSING_VALUES:
        return math.nan
    if text.lower() in ("true", "false"):
        return float(_FLAGS[text.lower()])
    if decimal_mark is None and _AMBIGUOUS_NUMBER.fullmatch(text):
        digits = text.removesuffix("%")
        raise ValueError(
            f"no other number shows the decimal mark. Write {_GROUP_SEPARATOR.sub('', digits)} "
            f"if it separates thousands, or {digits}0 if it is a decimal mark"
        )
    mark = decimal_mark or "."
    numerator, slash, denominator = text.partition("/")
    try:
        if slash:
            return _parse_decimal(numerator, mark) / _parse_decimal(denominator, mark)
        if text.endswith("%"):
            return _parse_decimal(text[:-1], mark) / 100
        return _parse_decimal(text, mark)
    except ValueError, ZeroDivisionError:
        raise ValueError(
            f"write a number such as 0{mark}5, with one decimal mark throughout the file"
        ) from None


def _parse_decimal(text: str, decimal_mark: DecimalMark) -> float:
    """Convert a decimal whose integer part may have its digits in groups."""
    integer_part, mark, fraction = text.partition(decimal_mark)
    if _GROUPED_INTEGER.fullmatch(integer_part):
        integer_part = _GROUP_SEPARATOR.sub("", integer_part)
    if "." in integer_part:
        raise ValueError(text)
    return float(f"{integer_part}.{fraction}" if mark else integer_part)


def parse_flag(text: str) -> bool:
    """Convert a Boolean. An empty cell is false.

    Parameters
    ----------
    text : str
        The cell.

    Raises
    ------
    ValueError
        With the remedy as its message.
    """
    word = text.strip().lower()
    integer_match = _INTEGER_LABEL.fullmatch(word)
    if integer_match:
        word = integer_match[1]
    if word not in _FLAGS:
        raise ValueError("write true or false, or 1 or 0")
    return _FLAGS[word]


def parse_labels(texts: Iterable[str]) -> dict[str, Hashable]:
    """Return the label that each text stands for.

    Parameters
    ----------
    texts : iterable of str
        The labels of one file.

    Returns
    -------
    dict
        Integers if every text is one, with no leading zero. Otherwise the texts themselves.
    """
    matches = {text: _INTEGER_LABEL.fullmatch(text) for text in texts}
    integers: dict[str, Hashable] = {
        text: int(match[1]) for text, match in matches.items() if match
    }
    if len(integers) == len(matches):
        return integers
    return {text: text for text in matches}
