"""Tables for people to read."""

from collections.abc import Iterable, Iterator

import polars as pl
from rich.cells import cell_len

from fuzzrec.data.writing import printable

GAP = "  "


def drawn(frames: Iterable[pl.DataFrame], to_terminal: bool) -> Iterator[str]:
    """The text of one table, a batch of rows at a time."""
    for frame in frames:
        rows = [
            frame.columns,
            *([f"{c:.3f}" if isinstance(c, float) else printable(c) for c in row] for row in frame.rows()),
        ]
        widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
        yield "\n".join(GAP.join(map(str.ljust, row, widths)).rstrip() for row in rows)
