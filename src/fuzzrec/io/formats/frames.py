"""Tables that come with named columns or records: data frames, Python's lists and dicts, and JSON."""

import io
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from fuzzrec.errors import FuzzrecError
from fuzzrec.io import limits
from fuzzrec.io.inference.columns import recognised
from fuzzrec.io.table import Table, series


def from_frame(name: str, frame: pl.DataFrame, lines: Any = None, unit: str = "row") -> Table:
    numbered = all(re.fullmatch(r"(column_)?\d+", column) for column in frame.columns)
    return Table.of(name, frame.get_columns(), None if numbered else frame.columns, lines, unit)


def as_frame(source: Any) -> pl.DataFrame:
    """Any table that is held in memory."""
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
            return as_frame({str(at): list(cells) for at, cells in enumerate(zip(*source, strict=True))})
        return pl.DataFrame(source, orient="row", strict=False, infer_schema_length=None)
    raise TypeError(f"it is of type {type(source).__name__}, not a path, data frame or sparse matrix")


def _from_pandas(column: Any) -> pl.Series:
    # Polars needs PyArrow for most pandas types, and PyArrow refuses a mix of numbers and text.
    with suppress(ImportError, TypeError, ValueError, OverflowError):
        return pl.Series(pl.from_pandas(column))
    return series(column.astype(object).where(column.notna(), None).tolist())


def read_json(name: str, data: bytes) -> Table:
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
        return as_frame({n: list(p.values() if isinstance(p, dict) else p) for n, p in parts.items()})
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
