"""Columns of embeddings: a list of numbers in each cell, or the text that a program prints for one."""

import re

import numpy as np
import polars as pl

from fuzzrec.arrays import Floats
from fuzzrec.data.catalog import COLUMN_TYPES
from fuzzrec.io.inference import cells
from fuzzrec.io.table import Table

_NAMES = r"embed|(^|_)(emb|vec|vector)s?(_|\d|$)"
_ELEMENT = r"[^\s,;|\[\](){}]+"
_ROWS_AT_ONCE = 4096


def holds_vectors(name: str, column: pl.Series) -> bool:
    """Lists of numbers under a name that says so, or of one length with fractions, unlike sizes or ids."""
    first = column.drop_nulls().head(50)
    named = bool(re.search(_NAMES, name))
    if first.dtype == pl.String:
        first = cells.stated(first)
        if not (named or first.str.contains(r"^\[|(\S+[ ,;|]+){8}").all()):
            return False
    elif not (isinstance(first.dtype, pl.List | pl.Array) and first.dtype.inner.is_numeric()):
        return False
    lists = _lists(first)
    numbers, sizes = lists.explode(empty_as_null=False), lists.list.len().replace(0, None).drop_nulls()
    if not (sizes > 1).any() or numbers.null_count() > len(numbers) / 10:
        return False
    return named or column.dtype == pl.Array or (sizes.n_unique() == 1 and (numbers % 1 != 0).any())


def read_vectors(table: Table, label: str, column: pl.Series) -> pl.Series:
    """Each cell's direction, or null. They must all have one length."""
    parts, width = [], 0
    for start in range(0, len(column), _ROWS_AT_ONCE):
        lists = _lists(column.slice(start, _ROWS_AT_ONCE))
        sizes = lists.list.len().fill_null(0).to_numpy()
        width = width or next((int(size) for size in sizes if size), 0)
        numbers = np.zeros((len(lists), max(width, 1)), np.float32)
        if (whole := (sizes == width) & (sizes > 0)).any():
            numbers[whole] = lists.filter(whole).list.to_array(width).to_numpy()
        if (wrong := (~whole & (sizes > 0)) | ~np.isfinite(numbers).all(axis=1)).any():
            problem = f"is not a list of {width} numbers, as a vector of this column must be."
            raise table.error(np.append(np.zeros(start, bool), wrong), label, problem)
        parts.append(directions(numbers))
    return pl.concat(parts)


def directions(vectors: Floats) -> pl.Series:
    """Each row scaled to fill a byte per number, which moves a cosine by about 0.001. Zeros give null."""
    peaks = np.abs(vectors).max(axis=1)
    scaled = np.rint(vectors / np.where(peaks > 0, peaks, 1)[:, None] * 127).astype(np.int8)
    lists = pl.Series(scaled).cast(COLUMN_TYPES["vector"])
    return pl.select(pl.when(pl.Series(peaks > 0)).then(lists)).to_series()


def _lists(column: pl.Series) -> pl.Series:
    """With null for whatever is not a number."""
    if not isinstance(column.dtype, pl.List | pl.Array):
        column = cells.gaps_as_null(column.cast(pl.String)).str.extract_all(_ELEMENT)
    return column.cast(pl.List(pl.Float32), strict=False)
