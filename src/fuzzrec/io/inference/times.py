"""Timestamps and dates, as seconds since 1970. A time without a zone counts as UTC."""

from typing import Literal

import numpy as np
import polars as pl

from fuzzrec.arrays import Floats
from fuzzrec.data.roles import key
from fuzzrec.io.inference.cells import Coded, gaps_as_null, is_missing, numbers, parse_numbers, scalars
from fuzzrec.io.table import Table

DateOrder = Literal["day-first", "month-first"]

_DAY = 86_400
_SPREADSHEET_1970 = 25_569
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_ISO = ("%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.fZ", "%Y-%m-%d")
_DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?<a>[0-9]{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]+(?<b>[0-9]{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]+"
    r"(?<c>[0-9]{1,4})(?:(?:t|,? +|,? at )(?<hour>[01]?[0-9]|2[0-3]):(?<minute>[0-5][0-9])"
    r"(?::(?<second>[0-6][0-9](?:\.[0-9]+)?))? ?(?<half>am|pm)? ?(?:z|utc|gmt)?"
    r"(?:(?<sign>[-+])(?<zone_hour>[0-9]{1,2}):?(?<zone_minute>[0-9]{2})?)?)?$"
)
_NO_DATE = r"^0000-00-00.*"  # MySQL's gap.
_CTIME = r"^[a-z]{3} ([a-z]{3} +\d+) (\d\d:\d\d:\d\d)( \S+)? (\d{4})$"  # Wed Jan 31 10:00:00 +0000 2024
_ADVICE = "Write dates like 2024-01-31, or read the table without them: --column time=none."


def join_clock(table: Table) -> None:
    """Make one column of a date and a time of day that stand in two."""
    names = {key(name): name for name in table.columns}
    for stem in (name.removesuffix("time") for name in names if name.endswith("time")):
        dates = [name for name in names if name == f"{stem}date"] or [n for n in names if n.endswith("date")]
        clock = names[f"{stem}time"]
        if len(dates) != 1 or table.columns[clock].dtype not in (pl.String, pl.Time):
            continue
        date = names[dates[0]]
        # A workbook gives a time of day the date of its own day 0, and a date the time 00:00:00.
        times = table.columns[clock].cast(pl.String).str.strip_chars().str.replace(r"^1899-12-3[01] ", "")
        if (times := gaps_as_null(times)).str.contains(r"^\d{1,2}:\d\d").all():
            days = scalars(table, date).cast(pl.String).str.replace(r"[ T]00:00:00[.0]*$", "")
            days = gaps_as_null(days).str.replace(r"^(\d{4})(\d\d)(\d\d)$", "$1-$2-$3")
            table.columns[date] = (days + " " + times).fill_null(days)
            del table.columns[clock]
            table.note(f"column {clock!r} read as the time of day of {date!r}")
            return


def seconds(table: Table, name: str, order: DateOrder | None) -> Floats:
    """A column of times, with NaN for a gap."""
    column = scalars(table, name)
    if column.dtype in (pl.Date, pl.Datetime):
        return _epoch(column)
    if not column.dtype.is_numeric():
        column = column.cast(pl.String)
        start = column.drop_nulls().head(100).str.strip_chars()
        if parse_numbers(start := start.filter(~is_missing(start))).null_count() > len(start) / 2:
            return _from_text(table, name, column, order)
    return _from_numbers(numbers(table, name, _ADVICE, thousands=True))


def _epoch(times: pl.Series) -> Floats:
    return np.asarray(times.dt.epoch("us").to_numpy() / 1e6)


def _from_numbers(values: Floats) -> Floats:
    """The size tells the unit. Counters and other small numbers keep their order whatever is assumed."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    if _SPREADSHEET_1970 < low <= high < 3 * _SPREADSHEET_1970:
        return (values - _SPREADSHEET_1970) * _DAY
    for form, shift in (("%Y%m%d", 1), ("%Y%m%d%H%M%S", 1e6)):
        if 19e6 * shift < low <= high < 21e6 * shift:
            digits = pl.Series(values, nan_to_null=True).cast(pl.Int64).cast(pl.String)
            if (dates := digits.str.to_datetime(form, strict=False)).null_count() == digits.null_count():
                return _epoch(dates)
    if high >= 1e11:
        values /= np.select([values >= 1e17, values >= 1e14, values >= 1e11], [1e9, 1e6, 1e3], 1)
    return values


def _from_text(table: Table, name: str, column: pl.Series, order: DateOrder | None) -> Floats:
    if column.str.contains(r"^\d{4}-").all():
        for form in _ISO:
            if column.drop_nulls().head(1).str.to_datetime(form, strict=False).has_nulls():
                continue
            if (times := column.str.to_datetime(form, strict=False)).null_count() == column.null_count():
                return _epoch(times)

    coded = Coded.of(column)
    text = coded.values.cast(pl.String).str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    text = text.str.replace(_NO_DATE, "").str.replace(_CTIME, "$1 $4 $2$3")
    parts = text.str.extract_groups(_DATE).struct.unnest()
    a, b = (parts[part].cast(pl.Int32, strict=False) for part in "ab")
    open_order = (parts["a"].str.len_bytes() <= 2) & a.is_not_null() & b.is_not_null()
    if order is None:
        day_first, month_first = (open_order & (a > 12)).any(), (open_order & (b > 12)).any()
        if day_first == month_first and (doubt := open_order & (a != b)).any():
            problem = "could have the day or the month first. Say which: --dates day-first or month-first."
            raise table.error(coded.spread(doubt), name, problem)
        order = "month-first" if month_first else "day-first"
    parsed = parts.select(_moment(order)).to_series()
    if (wrong := parsed.is_null() & ~is_missing(text)).any():
        raise table.damage(coded.spread(wrong), name, f"is not a date. {_ADVICE}")
    return parsed.to_numpy()[coded.codes]


def _moment(order: DateOrder) -> pl.Expr:
    """Seconds from the groups of `_DATE`."""
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    year_first = a.str.contains(r"^\d{4}$")
    month_first = a.str.contains("^[a-z]") | (b.str.contains(r"^\d") & ~year_first & (order == "month-first"))
    year = pl.when(year_first).then(a).otherwise(c).cast(pl.Int32, strict=False)
    year = pl.when(year < 69).then(year + 2000).when(year < 100).then(year + 1900).otherwise(year)
    month = pl.when(month_first).then(a).otherwise(b).str.head(3)
    month = month.replace({name: str(number) for number, name in enumerate(_MONTHS, 1)})
    day = pl.when(year_first).then(c).when(month_first).then(b).otherwise(a)
    date = pl.concat_str(year, month, day, separator="-").str.to_date("%Y-%m-%d", strict=False)
    parts = "hour", "minute", "second", "zone_hour", "zone_minute"
    hour, minute, second, zone_hour, zone_minute = (pl.col(p).cast(pl.Float64).fill_null(0) for p in parts)
    hour = pl.when(pl.col("half").is_null()).then(hour).otherwise(hour % 12 + 12 * (pl.col("half") == "pm"))
    zone = pl.when(pl.col("sign") == "-").then(-1).otherwise(1) * (zone_hour * 60 + zone_minute)
    return date.dt.epoch("s") + hour * 3600 + (minute - zone) * 60 + second
