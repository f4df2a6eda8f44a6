"""Cells and headings with a structure of their own, as plain columns and rows."""

import ast
import json
import re
from collections import Counter
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from fuzzrec.data.roles import ROLES, key
from fuzzrec.io.inference import lists
from fuzzrec.io.inference.columns import Chosen, find, named, recognised
from fuzzrec.io.table import Table, series
from fuzzrec.text import words

_TYPED = r"(.+):(?:token|float)(_seq)?"
_PROSE = r"title|name|descr|text|review|summary|plot|abstract"
_RECORD = r"""^\s*\{\s*(["'][^"']*["']\s*:|\}\s*$)"""
_MOST_FIELDS = 50


def flattened(table: Table, of_events: bool) -> Table:
    """Give each field of an object a column, such as `Labels.color`, and take the types off the headings."""
    waiting, table.columns = list(table.columns.items()), {}
    while waiting:
        name, column = waiting.pop(0)
        if typed := re.fullmatch(_TYPED, name):
            name = typed[1]
            if typed[2] and column.dtype == pl.String and not re.search(_PROSE, key(name)):
                column = words(column).str.split(" ")
        records = _records(column, of_events)
        counts = Counter(field for record in records for field in record)
        if not counts or (not of_events and _are_grades(records, counts)):
            table.add(name, column)
        elif all(re.search(r"\d", field) for field in counts):  # It gives each value under its id.
            table.add(
                name, pl.Series([list(map(str, r.values())) for r in records], dtype=pl.List(pl.String))
            )
        elif not of_events and "name" in counts and "id" in counts:
            table.add(name, pl.Series([[str(record.get("name", ""))] for record in records]))
        else:
            if len(counts) > _MOST_FIELDS:
                table.note(
                    f"only the {_MOST_FIELDS} commonest of the {len(counts):,} fields of {name!r} read"
                )
            common = dict(counts.most_common(_MOST_FIELDS))
            waiting[:0] = [(f"{name}.{f}", _field(column, records, f)) for f in counts if f in common]
    return table


def _are_grades(records: list[dict[str, Any]], counts: Counter[str]) -> bool:
    """Objects of numbers hold grades or counts, unless all have the same fields, as a size does."""
    values = [value for record in records for value in record.values()]
    if not all(type(value) in (int, float) for value in values):
        return False
    return max(values) <= 1 or min(counts.values()) < max(sum(map(bool, records)), 2)


def _records(column: pl.Series, of_events: bool) -> list[dict[str, Any]]:
    """Each cell as a dict without its gaps, if the column holds objects, or their text in JSON or Python."""
    if column.dtype == pl.Struct:
        # A field's type is known, so some of the rows are enough to tell what the column holds.
        objects = column.drop_nulls().head(1000).to_list() if of_events else column.to_list()
    elif column.dtype == pl.String and (start := column.head(1000).drop_nulls()).str.contains(_RECORD).any():
        # A log is long and parsing is slow, so its objects are opened only if they may hold a role.
        if of_events and not any(recognised(list(_parsed(cell)), {}) for cell in start):
            return []
        parsed = {cell: _parsed(cell) for cell in column.drop_nulls().unique()}
        objects = [parsed.get(cell) for cell in column]
    else:
        return []
    return [{str(k): v for k, v in (each or {}).items() if v is not None} for each in objects]


def _parsed(text: str) -> dict[str, Any]:
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if isinstance(found := parse(text.strip()), dict):
                return {str(field): value for field, value in found.items()}
    return {}


def _field(column: pl.Series, records: list[dict[str, Any]], field: str) -> pl.Series:
    if column.dtype == pl.Struct:
        return column.struct.field(field)
    values = [record.get(field) for record in records]
    return series([json.dumps(v, default=str) if isinstance(v, dict | list) else v for v in values])


def spread(table: Table, chosen: Chosen) -> None:
    """A row for each item of a row that lists several. Other lists of the same length go along."""
    if not (name := _holder(table, chosen)):
        return
    column, plural = table.columns[name], _singular(name) != name and "item" not in chosen
    if column.dtype == pl.String and (plural or _is_bracketed(column) or _is_codes(column)):
        table.columns[name] = column = split(column)
    if column.dtype != pl.List:
        return
    sizes, along = column.list.len().fill_null(0), {}
    for label, other in table.columns.items():
        other = split(other) if other.dtype == pl.String and _is_bracketed(other) else other
        if other.dtype == pl.List and (other.list.len().fill_null(0) == sizes).all():
            along[label] = other.filter(sizes > 0).explode()
    table.remark(sizes == 0, "with no item", left_out=True)
    table.columns = {label: other for label, other in table.columns.items() if label not in along}
    table.take(np.repeat(np.arange(len(table)), sizes.to_numpy()))
    for label, values in along.items():
        if values.dtype == pl.Struct:
            fields = values.struct.unnest()
            bare = "id" if not any(key(field) in ROLES["item"][0] for field in fields.columns) else None
            for field in fields:
                own = "item" if field.name == bare else field.name
                table.add(f"{label}.{own}" if own in table.columns else own, field)
        else:
            table.add(label if label in chosen.values() else _singular(label), values)
    flattened(table, of_events=True)


def split(column: pl.Series) -> pl.Series:
    """The list in each cell of text. Spaces divide only codes, since a title may hold some."""
    if column.str.contains(r"^[\s\[(]*(\S*\d\S*\s*)*$").all():
        return column.str.extract_all(r"""[^\s,;|\[\]()"']+""")
    long = lists.split(column).group_by("row").agg("value")
    rows = pl.int_range(len(column), dtype=pl.UInt32, eager=True).to_frame("row")
    return rows.join(long, on="row", how="left", maintain_order="left")["value"]


def _is_bracketed(column: pl.Series) -> bool:
    start = column.head(100).drop_nulls()
    return len(start) > 0 and start.str.contains(r"^\[.*\]$").all()


def _is_codes(column: pl.Series) -> bool:
    """Whether many cells hold several numbers, and not always as many, as an id of several parts would."""
    start = column.head(100).drop_nulls()
    listed = start.str.contains(r"^\w*\d([ ,;|]+\w*\d)+$") & ~start.str.contains(
        r"^\d{1,3}([ ,]\d{3})+$|^\d+,00?$|E\+"
    )
    return listed.sum() > len(start) / 3 and start.str.count_matches(r"\w+").n_unique() > 1


def _holder(table: Table, chosen: Chosen) -> str | None:
    """The column that has the items, or else the one that may list them."""
    if not table.headed:
        return list(table.columns)[-1] if len(table.columns) == 2 and not table.stated else None
    item = named(table, chosen["item"]) if "item" in chosen else find(table, "item", {})
    records = [
        name
        for name, c in table.columns.items()
        if isinstance(c.dtype, pl.List) and c.dtype.inner == pl.Struct
    ]
    plurals = [n for n in table.columns if key(_singular(n)).removeprefix("line") in ROLES["item"][0]]
    # Beside its lines, an order's own name is not its item.
    if item and not (key(item) in ("name", "title") and set(plurals) & set(records)):
        return item
    return next(iter(plurals or records), None)


def _singular(name: str) -> str:
    return re.sub(r"(?i)[ _]?(list|seq|sequence|history)$|s$", "", name) or name
