"""A user's table, whatever it came from, and a record of how it was understood."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import count
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import polars as pl

from fuzzrec.arrays import Bools, Ints
from fuzzrec.data.origin import Origin, Remark
from fuzzrec.errors import FuzzrecError
from fuzzrec.io import limits
from fuzzrec.text import counted

Cells = Sequence[pl.Series]
Result = TypeVar("Result")

_TOTALS = ("total", "totals", "grand total", "sum")


class EmptyError(FuzzrecError):
    """A table has no rows."""


class DamagedError(FuzzrecError):
    """Some rows of a table cannot be read, though the others can."""

    rows: Bools
    reason: str


class Part(NamedTuple):
    """One of the files that a table was joined from."""

    name: str
    unit: str
    above: int
    """The table numbers its lines on from file to file. This many come before this file's first."""


@dataclass
class Table:
    """Columns as they were written, with the line (or row) number of each row."""

    origin: Origin
    columns: dict[str, pl.Series]
    lines: Ints
    unit: str = "row"
    headed: bool = True
    stated: bool = False
    """Whether its layout says which column is which, so that no header is needed."""
    skips: bool = False
    """Whether damaged rows are left out, rather than refused."""
    notes: list[str] = field(default_factory=list)
    """What was assumed about it, for the user to hear, a line each."""
    parts: tuple[Part, ...] = ()

    @classmethod
    def of(
        cls,
        name: str,
        cells: Cells,
        header: Sequence[str] | None,
        lines: Ints | None = None,
        unit: str = "row",
    ) -> Self:
        """Without blank rows, repeated headers and a total. Nameless columns are numbered from 1."""
        limits.check(f"{name} has more than {{}} columns", len(cells), limits.COLUMNS)
        columns: dict[str, pl.Series] = {}
        seen = Counter[str]()
        for number, column in enumerate(cells, 1):
            label = (header[number - 1].strip() if header else "") or str(number)
            seen[label] += 1
            columns[label if label not in columns else f"{label} ({seen[label]})"] = _plain(column)
        if lines is None:
            lines = np.arange(1, len(cells[0]) + 1 if cells else 1, dtype=np.int32)
        table = cls(Origin(name), columns, lines, unit, header is not None)
        table._check_lengths()
        table._tidy()
        if not len(table):
            raise EmptyError(f"{name} has no rows of data. Expected a table with a row per rating or item.")
        return table

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def name(self) -> str:
        return self.origin.name

    def error(self, wrong: Bools | pl.Series, column: str, problem: str) -> FuzzrecError:
        """The error for the first wrong cell of a column. `problem` follows the cell's value."""
        row = int(np.argmax(np.asarray(wrong)))
        part = self._part(self.lines[row])
        where = f"{part.name}, {part.unit} {self.lines[row] - part.above}, column {column!r}"
        return FuzzrecError(f"{where}: {shown(self.columns[column][row])} {problem}")

    def damage(self, wrong: Bools | pl.Series, column: str, problem: str) -> FuzzrecError:
        """`error`, for cells that are damaged. If most are, the fault lies with the column instead."""
        error = self.error(wrong, column, problem)
        if wrong.sum() > len(self) / 2:
            return error
        damaged = DamagedError(error.for_command)
        damaged.rows, damaged.reason = np.asarray(wrong), f"whose {column!r} is damaged"
        return damaged

    def undamaged(self, parse: Callable[[], Result]) -> Result:
        """What `parse` gives, after leaving out any rows that it finds damaged if the table `skips` those."""
        while True:
            try:
                return parse()
            except DamagedError as error:
                if not self.skips:
                    raise
                self.leave_out(error.rows, error.reason)

    def add(self, name: str, column: pl.Series) -> None:
        """Add a column, with a number after its name if that is taken."""
        names = (f"{name} ({number})" if number > 1 else name for number in count(1))
        self.columns[next(free for free in names if free not in self.columns)] = column

    def take(self, rows: Ints) -> None:
        """Keep these rows, each as often as it is given."""
        self.columns = {name: column.gather(rows) for name, column in self.columns.items()}
        self.lines = self.lines[rows]

    def note(self, text: str, where: str = "", left_out: bool = False) -> None:
        """Record something that was done to the table, for the summary."""
        self.origin.remarks.append(Remark(text, where, left_out))

    def remark(self, marked: Bools | pl.Series, text: str, left_out: bool = False) -> None:
        """Record what is true of the marked rows, if there are any. `text` follows "3 rows"."""
        self.remark_lines(self.lines[np.flatnonzero(np.asarray(marked))], text, left_out)

    def remark_lines(self, lines: Ints, text: str, left_out: bool = False) -> None:
        if len(lines):
            part = self._part(lines[0])
            own = [line - part.above for line in lines[:5] if self._part(line) == part]
            numbers = ", ".join(map(str, own)) + (", ..." if len(lines) > len(own) else "")
            where = f"{part.unit}s {numbers}" if len(lines) > 1 else f"{part.unit} {numbers}"
            if part.name != self.name:
                where = f"{part.name}, {where}"
            self.note(f"{counted(len(lines), 'row')} {text}", where, left_out)

    def skipped_above(self, rows: int) -> None:
        if rows:
            self.note(f"{counted(rows, self.unit)} above the table skipped")

    def leave_out(self, marked: Bools | pl.Series, text: str) -> None:
        """Drop the marked rows, and record why."""
        self.remark(marked, text, left_out=True)
        self.drop(marked)

    def drop(self, marked: Bools | pl.Series) -> None:
        if marked.any():
            keep = ~np.asarray(marked)
            self.columns = {name: column.filter(keep) for name, column in self.columns.items()}
            self.lines = self.lines[keep]

    def _part(self, line: int) -> Part:
        parts = self.parts or (Part(self.name, self.unit, 0),)
        return parts[bisect_left(parts, line, 1, key=lambda part: part.above) - 1]

    def _check_lengths(self) -> None:
        for name, column in self.columns.items():
            if column.dtype == pl.String and (long := column.str.len_bytes() > limits.FIELD_BYTES).any():
                problem = f"is longer than {limits.FIELD_BYTES:,} bytes, which is the limit for a field."
                raise self.error(long.fill_null(False), name, problem)

    def _tidy(self) -> None:
        if any(column.has_nulls() for column in self.columns.values()):
            self.drop(blank(list(self.columns.values())))
        first = list(self.columns.items())[:3]
        if self.headed and len(first) > 1 and all(column.dtype == pl.String for _, column in first):
            again = np.logical_and.reduce([column.eq_missing(name).to_numpy() for name, column in first])
            self.leave_out(again, "repeating the header")
        if len(self) > 1:
            label, *rest = (column[-1] for column in self.columns.values())
            if str(label).strip(" :").casefold() in _TOTALS and any(cell is None for cell in rest):
                self.leave_out(self.lines == self.lines[-1], "of totals")


def blank(columns: Cells) -> Bools:
    """Which rows hold nothing but spaces."""
    rows = np.flatnonzero(np.logical_or.reduce([column.is_null().to_numpy() for column in columns]))
    for column in columns:
        cells = column.gather(rows)
        empty = cells.str.strip_chars().fill_null("") == "" if cells.dtype == pl.String else cells.is_null()
        rows = rows[empty.to_numpy()]
    marked = np.zeros(len(columns[0]), bool)
    marked[rows] = True
    return marked


def series(cells: Sequence[Any]) -> pl.Series:
    """Python values as a column. A mix of types, or a type that Polars lacks, becomes text."""
    kinds = set(map(type, cells)) - {type(None)}
    if Decimal in kinds:
        cells = [_finite(cell) for cell in cells]
        kinds = set(map(type, cells)) - {type(None)}
    if len(kinds) <= 1 or kinds == {int, float}:
        with suppress(TypeError, OverflowError, pl.exceptions.PolarsError):
            if (column := pl.Series(cells, dtype=pl.Float64 if float in kinds else None)).dtype != pl.Object:
                return column
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)


def _finite(cell: object) -> object:
    """Polars panics at a decimal that is NaN, which is a gap, or infinite, which is refused later as text."""
    if not isinstance(cell, Decimal) or cell.is_finite():
        return cell
    return None if cell.is_nan() else str(cell)


def _plain(column: pl.Series) -> pl.Series:
    """Python's objects and UUIDs as text, and times in UTC."""
    if column.dtype == pl.Object:
        return series(column.to_list())
    if column.dtype == pl.Binary and (column.bin.size() == 16).all():
        return column.bin.encode("hex").str.replace(r"(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-")
    if isinstance(column.dtype, pl.Datetime) and (column.dtype.time_zone or "").startswith(("+", "-")):
        return column.to_physical().cast(pl.Datetime(column.dtype.time_unit, "UTC"))
    return column


def shown(cell: object) -> str:
    """A cell for a message: short, and on one line."""
    text = "" if cell is None else str(cell)
    return repr(text if len(text) <= 40 else f"{text[:40]}...")
