"""Ids, numbers and text, from the ways that people and programs write them."""

from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fuzzrec.arrays import Bools, Floats, Ints
from fuzzrec.data.catalog import LARGEST
from fuzzrec.data.ids import narrowed, texts
from fuzzrec.errors import FuzzrecError
from fuzzrec.io.table import Table
from fuzzrec.text import words

MISSING = ("", "-", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "(null)", "none", "\\n")
NEVER_IDS = ("NULL", "null", "(null)", "\\N", "N/A", "n/a", "#N/A", "<NA>", "NaN")
NO_FRACTION = r"(?:\.0+|,00?)$"
"""What floating point adds to a whole number. With three zeros, a comma marks the thousands."""
TRUTHS = {"true": 1, "yes": 1, "t": 1, "y": 1, "false": 0, "no": 0, "f": 0, "n": 0}


class Coded(NamedTuple):
    """A column as `values[codes]`, so that work on text is done once per distinct value."""

    values: pl.Series
    codes: Ints

    @classmethod
    def of(cls, column: pl.Series) -> "Coded":
        if (small := _small_integers(column)) is not None:
            absent = np.ones(small.max() + 1, bool)
            absent[small] = False
            return cls(pl.int_range(len(absent), eager=True).set(pl.Series(absent), None), small)
        text = column.cast(pl.String)
        sample = text.gather_every(16)
        common = sample.drop_nulls().unique()
        if not 0 < len(common) < len(sample) / 4:
            return cls._of_text(text)
        # Looking values up in a fixed table takes half the time of numbering them as they come.
        known = text.cast(pl.Enum(common), strict=False).to_physical()
        codes, others = _joined(known.fill_null(0), np.uint32), known.is_null().arg_true()
        rest = cls._of_text(text.gather(others))
        codes[others] = rest.codes + len(common)
        return cls(pl.concat([common, rest.values]), codes)

    @classmethod
    def _of_text(cls, text: pl.Series) -> "Coded":
        # Under a name that no other column shares, Polars numbers the values from 0.
        numbered = text.cast(pl.Categorical(uuid4().hex)).to_physical()
        if numbered.has_nulls():
            numbered = numbered.fill_null(numbered.drop_nulls().n_unique())
        codes = _joined(numbered, np.uint32)
        example = np.zeros(int(codes.max()) + 1 if len(codes) else 0, np.uint32)
        example[codes] = np.arange(len(codes), dtype=np.uint32)
        return cls(text.gather(example), codes)

    def spread(self, marks: pl.Series) -> Bools:
        """For each row, its value's mark."""
        marked = marks.fill_null(False).to_numpy()
        return marked[self.codes] if marked.any() else np.zeros(len(self.codes), bool)

    def missing(self) -> Bools:
        # Among integers, a null stands for a number that no row has.
        return self.spread(self.values.is_null() & (self.values.dtype == pl.String))

    def used(self, rows: Bools) -> pl.Series:
        """The distinct values of some rows."""
        values = self.values if rows.all() else self.values.gather(np.bincount(self.codes[rows]).nonzero()[0])
        return values.drop_nulls()

    def column(self) -> pl.Series:
        """Integers if every id is written as a plain integer, else text."""
        return narrowed(self.values.cast(pl.String)).gather(self.codes)


def _small_integers(column: pl.Series) -> Ints | None:
    """The column, if it holds plainly written integers so small that they can serve as their own codes."""
    if column.dtype == pl.String:
        if column.head(100).cast(pl.UInt32, strict=False).has_nulls():
            return None
        # A sign, a space and a leading zero all sort before "1".
        if (early := column < "1").any() and (column.filter(early) != "0").any():
            return None
    elif not column.dtype.is_integer():
        return None
    if column.is_empty() or (column := column.cast(pl.UInt32, strict=False)).has_nulls():
        return None
    integers = _joined(column, np.uint32)
    return integers if integers.max() <= len(integers) else None


def _joined(column: pl.Series, dtype: type[Any]) -> NDArray[Any]:
    """A writable copy. NumPy joins chunks several times faster than Polars, as it asks for huge pages."""
    return np.concatenate([chunk.to_numpy() for chunk in column.get_chunks()], dtype=dtype)


def is_scalar(column: pl.Series) -> bool:
    return not (column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration))


def is_text(column: pl.Series) -> bool:
    return column.dtype in (pl.String, pl.Categorical, pl.Enum)


def is_empty(column: pl.Series) -> bool:
    """Whether no row has a value. The first rows nearly always settle it."""

    def filled(part: pl.Series) -> bool:
        return bool((words(part).replace(NEVER_IDS, None) if is_scalar(part) else part).count())

    return column.count() == 0 or not (filled(column.head(100)) or filled(column))


def listing(values: pl.Series) -> str:
    """Some of the values that a message is about."""
    return f"{len(values):,} in all: {', '.join(values.sort().head(8))[:200]}"


def scalars(table: Table, name: str) -> pl.Series:
    """A column that must hold one plain value per row."""
    column = table.columns[name]
    if not is_scalar(column):
        raise FuzzrecError(f"{table.name}, column {name!r}: expected text or numbers, not {column.dtype}.")
    return column


def ids(table: Table, name: str) -> Coded:
    """Ids as written, less what a trip through floating point added: `12.0` and `1e+05` are whole."""
    column = scalars(table, name)
    if column.dtype.is_float():
        column = column.fill_nan(None)
        if (rounded := column.abs() >= 2 ** (53 if column.dtype == pl.Float64 else 24)).any():
            raise table.damage(rounded.fill_null(False), name, "has lost digits. Store long ids as text.")
        if (column == column.floor()).all():
            column = column.cast(pl.Int64)
    coded = Coded.of(column)
    if coded.values.dtype != pl.String:
        return coded
    values = texts(coded.values).replace(["", *NEVER_IDS], None)
    if (rounded := values.str.contains(r"^-?\d(\.\d+|,\d+)?E\+(1[1-9]|[2-9]\d)$")).any():
        problem = "has lost digits, which a spreadsheet has rounded away. Store long ids as text."
        raise table.damage(coded.spread(rounded), name, problem)
    # Among names, "NA" may be one. Among numbers it is a gap.
    gap = is_missing(values)
    floating = values.str.contains(rf"^-?\d+{NO_FRACTION}|^\d(\.\d+)?[eE]\+(0?\d|1[0-4])$")
    if not gap.all() and (gap | floating | values.str.contains(r"^-?\d+$")).all():
        number = values.cast(pl.Float64, strict=False)
        whole = number.cast(pl.Int64, strict=False).cast(pl.String)
        exponential = floating & values.str.contains("[eE]") & (number == number.floor())
        values = whole.zip_with(exponential.fill_null(False), values.str.replace(NO_FRACTION, "")).set(
            gap, None
        )
    return Coded(values, coded.codes)


def is_missing(text: pl.Series) -> pl.Series:
    return text.str.to_lowercase().is_in(MISSING).fill_null(True)


def gaps_as_null(text: pl.Series) -> pl.Series:
    return text.set(is_missing(text), None)


def stated(column: pl.Series) -> pl.Series:
    """The cells that are not gaps, as text."""
    return gaps_as_null(words(column)).drop_nulls()


def parse_numbers(text: pl.Series) -> pl.Series:
    """Numbers with a decimal point or comma, and with or without marks between thousands. Else null.

    `1,234` counts as over a thousand, unless another value shows that the comma is decimal.

    >>> parse_numbers(pl.Series(["1.234,5", "4,5", "four"])).to_list()
    [1234.5, 4.5, None]
    """
    text = text.str.normalize("NFKC").str.strip_chars().str.replace("\u2212", "-")
    comma = text.str.contains(r"^[-+]?([\d. ]*,(\d{1,2}|\d{4,})|(0|\d{4,}|\d+[. ]\d{3}),\d+)$").any()
    comma = comma or (_has_thousands_points(text) and text.str.contains(r"\.\d\d0$|\..*\.").any())
    marks, point = (". '", ",") if comma else (", '", r"\.")
    grouped = text.str.contains(rf"^[-+]?[1-9]\d{{0,2}}([{marks}]\d{{3}})+({point}\d+)?$")
    text = text.str.replace_all(f"[{marks}]", "").zip_with(grouped.fill_null(False), text)
    return (text.str.replace(",", ".", literal=True) if comma else text).cast(pl.Float64, strict=False)


def _has_thousands_points(text: pl.Series) -> bool:
    """Whether the column could be whole numbers written like `35` and `1.234`."""
    dotted = text.filter(text.str.contains(".", literal=True))
    return 0 < len(dotted) < text.count() and dotted.str.contains(r"^[1-9]\d{0,2}(\.\d{3})+$").all()


def numbers(
    table: Table, name: str, advice: str = "", thousands: bool = False, cleaned: pl.Series | None = None
) -> Floats:
    """A column of finite numbers, with NaN for a gap. With `thousands`, as for counts, `1,234` is whole.

    `cleaned` is read in the column's place, while errors still show the cells as written.
    """
    column = scalars(table, name) if cleaned is None else cleaned
    if column.dtype == pl.Float32:
        column = column.cast(pl.String)  # By way of text, 0.1 stays 0.1.
    if not (column.dtype.is_numeric() or column.dtype == pl.Boolean):
        column = column.cast(pl.String)
    parsed = column if column.dtype.is_integer() else column.cast(pl.Float64, strict=False)
    grouped = thousands and table.columns[name].dtype == pl.String and _has_thousands_points(column)
    if grouped or parsed.null_count() > column.null_count():
        coded = Coded.of(column)
        text = coded.values.cast(pl.String).str.strip_chars()
        parsed, gap = parse_numbers(text), is_missing(text)
        if parsed.filter(~gap).is_null().all():
            parsed = text.str.to_lowercase().replace_strict(TRUTHS, default=None, return_dtype=pl.Float64)
        if (wrong := parsed.is_null() & ~gap).any():
            raise table.damage(coded.spread(wrong), name, f"is not a number. {advice}".strip())
        doubt = text.str.contains(r"^-?\d+,\d{3}$") & (parsed.abs() >= 1000)
        if thousands:
            doubt = (parsed % 1 != 0) & _has_thousands_points(text)
        if doubt.any():
            problem = "could have a decimal mark or a thousands mark. Write it like 1234 or 1.2340."
            raise table.error(coded.spread(doubt), name, problem)
        parsed = parsed.gather(coded.codes)
    values = _joined(parsed, np.float64)
    if (huge := (values > LARGEST) | (values < -LARGEST)).any():
        raise table.damage(huge, name, "is not a finite number of a usable size.")
    return values
