"""A sheet of an Excel or OpenDocument workbook."""

from typing import Any

import numpy as np
import polars as pl

from fuzzrec.errors import FuzzrecError, unknown
from fuzzrec.io.formats.files import EXPECTED, File
from fuzzrec.io.inference.columns import Chosen, find_header, recognised
from fuzzrec.io.table import Table


def read_workbook(file: File, chosen: Chosen) -> Table:
    """The named sheet, or the only one that looks like a table of ours."""
    import fastexcel

    book = fastexcel.read_excel(file.data[:])
    names = {name.casefold(): name for name in book.sheet_names}
    if file.sheet and file.sheet.casefold() not in names:
        raise FuzzrecError(f"{file.name}: {unknown('sheet', file.sheet, names.values())}")
    sheets = {}
    for name in [names[file.sheet.casefold()]] if file.sheet else book.sheet_names:
        grid = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
        if rows := [[(cell or "").strip() for cell in row] for row in grid.head(200).rows()]:
            sheets[name] = grid, rows, *find_header(rows, chosen)
    known = [name for name, (_, rows, start, _) in sheets.items() if recognised(rows[start], chosen) > 1]
    if len(choices := known or list(sheets)) > 1:
        advice = f'Choose one as in "{file.name}#{choices[0]}".'
        raise FuzzrecError(f"{file.name} has the sheets {', '.join(map(repr, choices))}. {advice}")
    if not choices:
        raise FuzzrecError(f"{file.name} is an empty workbook. {EXPECTED}")
    grid, rows, start, headed = sheets[choices[0]]
    cells = _rounding_shown(book, choices[0], grid).slice(start + headed).get_columns()
    lines = np.arange(start + headed, len(grid)) + 1
    table = Table.of(f"{file.name}#{choices[0]}", cells, rows[start] if headed else None, lines)
    table.skipped_above(sum(map(any, rows[:start])))
    return table


def _rounding_shown(book: Any, sheet: str, grid: pl.DataFrame) -> pl.DataFrame:
    """Numbers that lost digits as a spreadsheet shows them (`1.2E+16`), so that none passes for an id."""
    long = pl.all().str.contains(r"^-?\d{16,}$")
    if not any(grid.select(long.any()).row(0)):
        return grid
    # Read as truth values, cells of text are null and numbers are not.
    truths = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="boolean").to_polars()
    for text, is_long, truth in zip(grid.clone(), grid.select(long), truths, strict=True):
        rows = (is_long & truth.is_not_null()).arg_true()
        numbers = text.gather(rows).cast(pl.Float64)
        # Excel keeps 15 digits and writes zeros after them. Other programs keep what a float holds.
        if (numbers.abs() >= 2**53).any() or (numbers % 10 == 0).all():
            shown = pl.Series([f"{number:.15E}" for number in numbers], dtype=pl.String)
            grid = grid.with_columns(text.scatter(rows, shown))
    return grid
