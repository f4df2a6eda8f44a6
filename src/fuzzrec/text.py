"""Users' text as it is compared, and as it is shown."""

import re
from collections.abc import Iterable

import polars as pl

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    r"""Text that cannot move the cursor, recolour a terminal or reverse a line.

    >>> print(printable("\x1b[31mred\nline"))
    \x1b[31mred line
    """
    return _CONTROLS.sub(lambda mark: " " if mark[0] in "\t\n\r" else ascii(mark[0])[1:-1], str(text))


def counted(number: int, noun: str) -> str:
    """
    >>> counted(1200, "row")
    '1,200 rows'
    """
    return f"{number:,} {noun}{'s' * (number != 1)}"


def encodable(texts: Iterable[str | None]) -> pl.Series:
    """A column of texts with "?" for each lone surrogate, which Python's text can hold and Polars' cannot."""
    return pl.Series([text and text.encode(errors="replace").decode() for text in texts], dtype=pl.String)


def words(column: pl.Series) -> pl.Series:
    """Text with one spelling of accents and spaces. A whole number has no `.0`, and no text is null."""
    text = column.cast(pl.String)
    if column.dtype.is_float():
        text = text.str.strip_suffix(".0").replace("NaN", None)
    return text.str.normalize("NFC").str.replace_all(r"[\s\x00]+", " ").str.strip_chars().replace("", None)
