"""Any source in, a Table out."""

import codecs
import io
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import polars as pl

from fuzzrec.compute import require_memory
from fuzzrec.errors import FuzzrecError, unknown
from fuzzrec.forks import refuse_if_forked
from fuzzrec.io import limits
from fuzzrec.io.formats.databases import is_url
from fuzzrec.io.formats.delimited import read_delimited
from fuzzrec.io.formats.files import Contents, Data, File, fetch
from fuzzrec.io.formats.folders import members, read_files
from fuzzrec.io.formats.lines import BLOCKS, read_blocks
from fuzzrec.io.inference.columns import Chosen, find_header, recognised
from fuzzrec.io.inference.nested import flattened
from fuzzrec.io.table import Table, series

TextReader = Callable[[str, Data, Chosen, bool], Table]
"""Takes a name, UTF-8 text, the columns that the user named, and whether to leave out damaged rows."""

_EXPECTED = "Expected a table: delimited text, Parquet, JSON Lines or a workbook."
_NOT_TABLES = {
    "a PDF": (b"%PDF",),
    "an image": (b"\x89PNG", b"\xff\xd8\xff"),
    "a web page": (b"<!doctype", b"<!DOCTYPE", b"<html"),
    "XML": (b"<?xml",),
    "packed with zstd": (b"\x28\xb5\x2f\xfd",),
    "packed with zlib": (b"x\x01",),
    "a SQLite database, which needs --query": (b"SQLite format 3",),
}
_TAGS_DAT = r"(?m)^\d+::(\d+)::(.*)::\d+\r?$"
_USERS = {"u.user": ["age", "gender"], "users.dat": ["gender", "age"]}
_U_ITEM_GENRES = (
    "unknown|Action|Adventure|Animation|Children's|Comedy|Crime|Documentary|Drama|Fantasy|Film-Noir|Horror|"
    "Musical|Mystery|Romance|Sci-Fi|Thriller|War|Western"
)


def is_file(source: object) -> bool:
    return isinstance(source, str | os.PathLike | io.IOBase) or hasattr(type(source), "read")


def open_table(
    source: Any,
    part: Contents,
    chosen: Chosen,
    encoding: str | None,
    text: TextReader = read_delimited,
    skips: bool = False,
) -> Table:
    """The table in a file, folder, pattern, stream, data frame or sparse matrix.

    `part` picks from a whole data set, `text` reads a text file, and `skips` leaves out damaged rows.
    """
    refuse_if_forked()
    if is_url(source):
        address = f"A {source.partition(':')[0]}:// address"
        raise FuzzrecError(f"{address} is read only as a database, with --query. Download a file first.")

    def read(one: Any) -> Table:
        file = one if isinstance(one, File) else fetch(one, part)
        assert file is not None
        table = from_file(file, chosen, encoding, text, skips)
        table.stated |= file.name.endswith(("u.data", "ratings.dat"))
        return table

    if (paths := members(source)) is not None:
        with failing(str(source)):
            table = read_files(str(source), paths, read)
    elif isinstance(source, File) or is_file(source):
        table = read(source)
    else:
        with failing(f"The {part} given"):
            table = from_frame(f"the {part} frame", _frame(source))
        table.stated = hasattr(source, "tocoo")
    table.skips = skips
    with failing(table.name):
        return flattened(table, of_events=part == "ratings")


def from_frame(name: str, frame: pl.DataFrame, lines: Any = None, unit: str = "row") -> Table:
    numbered = all(re.fullmatch(r"(column_)?\d+", column) for column in frame.columns)
    return Table.of(name, frame.get_columns(), None if numbered else frame.columns, lines, unit)


def from_file(
    file: File, chosen: Chosen, encoding: str | None, text: TextReader = read_delimited, skips: bool = False
) -> Table:
    """The format is told by the content, since exports are often misnamed and a stream has no name."""
    name, start = file.name, file.data[:16]
    require_memory(3 * len(file.data), f"Reading {name}")
    with failing(name):
        if start.startswith(b"PAR1") and (file.data[-4:] == b"PAR1" or name.endswith(".parquet")):
            return from_frame(name, pl.read_parquet(file.data[:]))
        if start.startswith(b"ARROW1"):
            return from_frame(name, pl.read_ipc(file.data[:]))
        if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            return _workbook(file, chosen)
        for kind, starts in _NOT_TABLES.items():
            if start.startswith(starts):
                raise FuzzrecError(f"{name} is {kind}. {_EXPECTED}")
        data = _utf8(name, file.data, file.encoding or encoding or "utf-8")
        if re.match(rb'\s*(\[\s*[{\]]|\{\s*")', data):
            return _json(name, data[:])
        if name.endswith("u.item"):
            return _u_item(read_delimited(name, data, {}, skips, "|"))
        if name.endswith(tuple(_USERS)):
            return _users(read_delimited(name, data, {}, skips))
        if "tags.dat" in name and re.match(_TAGS_DAT.encode(), data):
            return _tags_dat(name, data)
        if text is read_delimited and re.match(BLOCKS, data):
            text = read_blocks
        return text(name, data, chosen, skips)


@contextmanager
def failing(name: str) -> Iterator[None]:
    """Parsers raise errors of many kinds, and panics, for a damaged table."""
    # Without this Polars refuses a zone such as +05:30. It stays set, since other threads may be reading.
    os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
    try:
        yield
    except (FuzzrecError, MemoryError):
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        cause = str(error).strip().partition("\n")[0][:200].rstrip(".")
        raise FuzzrecError(f"{name} cannot be read ({cause}). {_EXPECTED}") from error


def _utf8(name: str, data: Data, encoding: str) -> Data:
    advice = "Name its encoding with --encoding, such as cp1252, latin-1 or utf-16."
    try:
        if codecs.lookup(encoding).name != "utf-8" or np.frombuffer(data, np.uint8).max(initial=0) > 127:
            data = str(data, encoding).removeprefix("\ufeff").encode()
    except LookupError:
        raise unknown("--encoding", encoding, ["utf-8", "utf-16", "latin-1", "cp1252"]) from None
    except UnicodeError as error:
        line = data[: getattr(error, "start", 0)].count(b"\n") + 1
        raise FuzzrecError(f"{name}, line {line}: this is not {encoding} text. {advice}") from error
    if b"\0" in data[:8]:
        raise FuzzrecError(f"{name} is not {encoding} text. {_EXPECTED} {advice}")
    return data


def _json(name: str, data: bytes) -> Table:
    """A list of objects, an object on each line, or one object that holds the table."""
    if data.lstrip()[:1] == b"{" and not re.search(rb"\}\s*\n\s*\{", data[: 2**22]):
        with suppress(json.JSONDecodeError):
            if (frame := _keyed(name, json.loads(data))) is not None:
                return from_frame(name, frame)
    is_list = data.lstrip()[:1] == b"["
    blank = np.fromiter(map(bytes.isspace, [data] if is_list else io.BytesIO(data)), bool)
    lines = np.flatnonzero(~blank) + 1
    try:
        frame = (pl.read_json if is_list else pl.read_ndjson)(data, infer_schema_length=None)
    except pl.exceptions.PolarsError:
        # Polars names no line, and refuses the NaN that Python writes.
        texts, records = [data] if is_list else data.split(b"\n"), []
        for line in lines:
            try:
                records.append(json.loads(texts[line - 1]))
            except json.JSONDecodeError as error:
                where = f"{name}, line {line + error.lineno - 1}"
                raise FuzzrecError(f"{where}: this is not JSON ({error.msg}).") from None
        frame = _records(name, records[0] if is_list else records)
    return from_frame(name, frame) if is_list else from_frame(name, frame, lines, "line")


def _keyed(name: str, whole: Mapping[Any, Any]) -> pl.DataFrame | None:
    """The table in an object that has columns, a list of rows, or an entry under each id. None for a row."""
    parts: dict[str, Any] = {
        str(label): part for label, part in whole.items() if isinstance(part, dict | list)
    }
    rows = [part for part in parts.values() if part and {type(each) for each in part} == {dict}]
    if len(rows) == 1 and not recognised([str(label) for label in whole if label not in parts], {}):
        return _records(name, rows[0])
    if len(parts) < len(whole):
        return None
    if parts.keys() >= {"columns", "data"}:
        return _records(name, [dict(zip(parts["columns"], row, strict=True)) for row in parts["data"]])
    if recognised(list(parts), {}) > 1:
        return _frame({n: list(p.values() if isinstance(p, dict) else p) for n, p in parts.items()})
    if all(isinstance(part, list) for part in parts.values()):
        return _records(name, [{"user": user, "items": items} for user, items in parts.items()])
    rated = [(user, item, value) for user, part in parts.items() for item, value in part.items()]
    if (
        all(isinstance(row[2], int | float) for row in rated)
        and recognised([str(row[1]) for row in rated[:9]], {}) < 2
    ):
        return _records(name, [dict(zip(("user", "item", "rating"), row, strict=True)) for row in rated])
    return _records(name, [{"id": label, **part} for label, part in parts.items()])


def _records(name: str, records: Sequence[Mapping[str, Any]]) -> pl.DataFrame:
    keys = dict.fromkeys(key for record in records for key in record)
    limits.check(f"{name} has more than {{}} columns", len(keys), limits.COLUMNS)
    return pl.DataFrame({key: series([record.get(key) for record in records]) for key in keys})


def _u_item(table: Table) -> Table:
    """MovieLens 100K's catalog: id, title, two dates and a link, then a 0/1 column per genre."""
    cells, genres = list(table.columns.values()), _U_ITEM_GENRES.split("|")
    if table.headed or len(cells) != 5 + len(genres):
        return table
    return Table.of(table.name, cells[:2] + cells[6:], ["movieId", "title", *genres[1:]], table.lines, "line")


def _users(table: Table) -> Table:
    """MovieLens's users: id, age and gender in either order, occupation, and a zip code that is left out."""
    if table.headed or len(table.columns) != 5:
        return table
    names = next(names for file, names in _USERS.items() if table.name.endswith(file))
    header = ["userId", *names, "occupation"]
    return Table.of(table.name, list(table.columns.values())[:4], header, table.lines, "line")


def _tags_dat(name: str, data: Data) -> Table:
    """MovieLens 10M's tags: user, film, tag and time. A quote is a part of its tag, not a fence around it."""
    lines = pl.Series(str(data, "utf-8").split("\n"))
    parts = lines.str.extract_groups(_TAGS_DAT).struct.unnest().get_columns()
    if (wrong := parts[0].is_null() & (lines.str.strip_chars() != "")).any():
        raise FuzzrecError(f"{name}, line {wrong.arg_true()[0] + 1}: expected USER::MOVIE::TAG::TIME.")
    return Table.of(name, parts, ["movieId", "tag"], unit="line")


def _workbook(file: File, chosen: Chosen) -> Table:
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
        raise FuzzrecError(f"{file.name} is an empty workbook. {_EXPECTED}")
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


def _frame(source: Any) -> pl.DataFrame:
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source.collect() if isinstance(source, pl.LazyFrame) else source
    if hasattr(source, "tocoo"):
        matrix = source.tocoo(copy=True)
        matrix.sum_duplicates()
        return pl.DataFrame({"user": matrix.row, "item": matrix.col, "rating": matrix.data})
    if hasattr(source, "iloc"):
        source = source.reset_index(allow_duplicates=True) if any(source.index.names) else source
        return pl.DataFrame([_from_pandas(column).alias(str(name)) for name, column in source.items()])
    of_dicts = isinstance(source, Mapping) and set(map(type, source.values())) == {dict}
    if of_dicts and (keyed := _keyed("The dict", source)) is not None:
        return keyed
    if isinstance(source, Mapping):
        source = {name: series(cells) if isinstance(cells, list) else cells for name, cells in source.items()}
    if hasattr(source, "__arrow_c_stream__") or isinstance(source, Mapping):
        return pl.DataFrame(source, strict=False)
    if isinstance(source, list | tuple):
        if (kinds := set(map(type, source))) == {dict}:
            return _records("The list", source)
        if kinds in ({tuple}, {list}):
            return _frame({str(at): list(cells) for at, cells in enumerate(zip(*source, strict=True))})
        return pl.DataFrame(source, orient="row", strict=False, infer_schema_length=None)
    raise TypeError(f"it is of type {type(source).__name__}, not a path, data frame or sparse matrix")


def _from_pandas(column: Any) -> pl.Series:
    # Polars needs PyArrow for most pandas types, and PyArrow refuses a mix of numbers and text.
    with suppress(ImportError, TypeError, ValueError, OverflowError):
        return pl.Series(pl.from_pandas(column))
    return series(column.astype(object).where(column.notna(), None).tolist())
