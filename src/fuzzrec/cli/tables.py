"""Tables and prose for people: fitted to a terminal, or a line per row for a pipe."""

import math
import re
import shutil
import textwrap
from collections.abc import Iterable, Iterator
from typing import Literal

import polars as pl
from rich.cells import cell_len

from fuzzrec.text import printable

ROWS_PER_HEADER = 500
ROOMY = 110
"""A narrower terminal gives the room of `confidence` to the reasons."""
_STYLES = {"rank": "dim", "item": "dim", "similar": "dim", "title": "bold"}


def drawn(frames: Iterable[pl.DataFrame], to_terminal: bool) -> Iterator[str]:
    """The text of one table, some rows at a time."""
    for frame in frames:
        if frame.is_empty():
            continue
        if "title" in frame and frame["title"].is_null().all():
            frame = frame.drop("title")
        if "reason" in frame:
            # A reason names a fallback itself.
            narrow = to_terminal and shutil.get_terminal_size().columns < ROOMY
            frame = frame.drop("source", *["confidence"] * narrow, strict=False)
        cells = pl.DataFrame([_cells(column) for column in frame])
        numeric = [column.dtype.is_numeric() for column in frame]
        if to_terminal:
            yield from (_fitted(rows, numeric) for rows in cells.iter_slices(ROWS_PER_HEADER))
        else:
            yield _lines(cells, numeric)


def wrapped(prose: str) -> str:
    """Lines broken at the terminal's edge, each going on under its last column."""
    width = shutil.get_terminal_size().columns

    def broken(line: str) -> str:
        hang = max((gap.end() for gap in re.finditer("  +", line[: width * 3 // 4])), default=0)
        return textwrap.fill(line, width, subsequent_indent=" " * hang, break_on_hyphens=False)

    return "\n".join(map(broken, prose.splitlines()))


def _cells(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        largest = column.filter(column.is_finite()).abs().to_numpy().max(initial=0) or 1
        decimals = min(max(1 - math.floor(math.log10(largest)), 3), 12)
        fixed = column.cast(pl.Decimal(38, decimals), strict=False).cast(pl.String)
        return fixed.fill_null(column.cast(pl.String)).fill_null("")
    texts = column.cast(pl.String).fill_null("")
    return texts.replace({text: printable(text) for text in texts.filter(_unusual(texts)).unique()})


def _unusual(texts: pl.Series) -> pl.Series:
    """Plain ASCII needs neither escaping nor measuring, which spares a loop over most rows."""
    return texts.str.contains("[^ -~]")


def _lines(cells: pl.DataFrame, numeric: list[bool]) -> str:
    padded = []
    for column, right in zip(cells, numeric, strict=True):
        texts = pl.Series([printable(column.name)]).append(column)
        measured = {text: cell_len(text) for text in texts.filter(_unusual(texts)).unique()}
        chars = texts.str.len_chars().cast(pl.Int64)
        shown = texts.replace_strict(measured, default=chars, return_dtype=pl.Int64) if measured else chars
        length = pl.lit(chars + shown.max() - shown)
        padded.append(pl.lit(texts).str.pad_start(length) if right else pl.lit(texts).str.pad_end(length))
    return str(pl.select(pl.concat_str(padded, separator="  ").str.strip_chars_end().str.join("\n")).item())


def _fitted(cells: pl.DataFrame, numeric: list[bool]) -> str:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console()
    table = Table(box=None, pad_edge=False, header_style="not bold not dim underline")
    for column, right in zip(cells, numeric, strict=True):
        name, style = "#" if column.name == "rank" else printable(column.name), _STYLES.get(column.name)
        side: Literal["left", "right"] = "right" if right else "left"
        table.add_column(Text(name), justify=side, style=style, no_wrap=right, overflow="fold")
    for row in cells.iter_rows():
        table.add_row(*map(Text, row))
    with console.capture() as captured:
        console.print(table)
    return captured.get().removesuffix("\n")
