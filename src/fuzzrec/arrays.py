"""Array types, and the sparse table that every layer shares."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


class Rows(NamedTuple):
    """Sparse rows: row `r` holds `column[start[r]:start[r + 1]]`, with a value for each.

    SciPy's sparse arrays tend to drop a stored 0, which here is a rating like any other,
    and Numba cannot take them as arguments.
    """

    start: NDArray[np.int64]
    column: NDArray[np.int32]
    value: Floats

    @classmethod
    def of_sizes(cls, sizes: Ints | Sequence[int], column: Ints, value: Floats) -> "Rows":
        """Rows from entries that are already in row order."""
        start = np.zeros(len(sizes) + 1, np.int64)
        np.cumsum(sizes, out=start[1:])
        # Numba would compile every kernel again for a read-only or strided array.
        return cls(start, np.require(column, np.int32, ["C", "W"]), np.require(value, None, ["C", "W"]))

    @classmethod
    def group(cls, row: Ints, column: Ints, value: Floats, shape: tuple[int, int]) -> "Rows":
        """Rows from entries in any order, each row sorted by column. Repeated cells add up."""
        from scipy.sparse import coo_array

        if shape[0] == 1:  # For one person's row, SciPy's checks would take ten times as long as this.
            columns, place = np.unique(column, return_inverse=True)
            return cls.of_sizes([len(columns)], columns, np.bincount(place, value).astype(value.dtype))
        table = coo_array((value, (row, column)), shape=shape).tocsr()
        return cls.of_sizes(np.diff(table.indptr), table.indices, table.data)

    @classmethod
    def asking(cls, row: Ints, column: Ints, height: int) -> tuple["Rows", Ints]:
        """Cells that may repeat, as rows without values, and where each entry stood among the cells."""
        order = np.argsort(row, kind="stable")
        sizes = np.bincount(row, minlength=height)
        return cls.of_sizes(sizes, column[order], np.zeros(len(row), np.float32)), order

    @classmethod
    def dense(cls, table: Floats, columns: Ints | None = None) -> "Rows":
        """Every cell of a table, whose columns may go by other numbers."""
        height, width = table.shape
        numbers = (np.arange(width) if columns is None else columns).astype(np.int32)
        return cls.of_sizes(np.full(height, width), np.tile(numbers, height), table.ravel())

    @classmethod
    def stack(cls, parts: Sequence["Rows"]) -> "Rows":
        """The rows of every part, one below the other."""
        sizes, columns, values = zip(*((part.sizes, part.column, part.value) for part in parts), strict=True)
        return cls.of_sizes(np.concatenate(sizes), np.concatenate(columns), np.concatenate(values))

    @classmethod
    def empty(cls, height: int) -> "Rows":
        return cls(np.zeros(height + 1, np.int64), np.empty(0, np.int32), np.empty(0, np.float32))

    @property
    def height(self) -> int:
        return len(self.start) - 1

    @property
    def sizes(self) -> Ints:
        return self.start[1:] - self.start[:-1]

    @property
    def row(self) -> Ints:
        """The row of each entry."""
        return np.arange(self.height, dtype=np.int32).repeat(self.sizes)

    def span(self, row: int) -> slice:
        """Where one row's entries are."""
        return slice(self.start[row], self.start[row + 1])

    def sums(self, values: Floats | None = None) -> Floats:
        """Each row's total of `values` (one per entry), or of its own values."""
        totals = np.zeros(self.height)
        filled = self.sizes > 0
        values = self.value if values is None else values
        totals[filled] = np.add.reduceat(values, self.start[:-1][filled], dtype=np.float64)
        return totals

    def means(self) -> Floats:
        """Each row's mean, and 0 for an empty row."""
        return self.sums() / np.maximum(self.sizes, 1)

    def peaks(self) -> Floats:
        """Each row's largest value, and 0 for an empty row."""
        peaks, filled = np.zeros(self.height), self.sizes > 0
        peaks[filled] = np.maximum.reduceat(self.value, self.start[:-1][filled])
        return peaks

    def with_values(self, values: Floats | Bools) -> "Rows":
        """The same cells with other values, in the single precision that kernels take."""
        return Rows(self.start, self.column, values.astype(np.float32, copy=False))

    def entries(self, rows: Ints) -> Ints:
        """Where the entries of the given rows are, row after row."""
        first = self.start[rows]
        sizes = self.start[rows + 1] - first
        entries: Ints = np.repeat(first - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())
        return entries

    def take(self, rows: Ints) -> "Rows":
        """The given rows, in the given order."""
        if len(rows) == 1 or (len(rows) and (np.diff(rows) == 1).all()):
            start = self.start[rows[0] : rows[-1] + 2]
            span = slice(start.item(0), start.item(-1))
            return Rows(start - span.start, self.column[span], self.value[span])
        entries, sizes = self.entries(rows), self.start[rows + 1] - self.start[rows]
        return Rows.of_sizes(sizes, self.column[entries], self.value[entries])

    def where(self, keep: Bools) -> "Rows":
        """The same rows with only the entries that `keep` marks."""
        kept = np.flatnonzero(keep)
        return Rows(np.searchsorted(kept, self.start), self.column[kept], self.value[kept])

    def transposed(self, width: int) -> "Rows":
        return Rows.group(self.column, self.row, self.value, (width, self.height))

    def plus(self, other: "Rows", width: int) -> "Rows":
        """The sum of two tables of one shape."""
        both = Rows.stack([self, other])
        return Rows.group(np.append(self.row, other.row), both.column, both.value, (self.height, width))

    def placed(self, rows: Ints, height: int) -> "Rows":
        """As these rows, which must rise, of a taller table whose other rows are empty."""
        sizes = np.zeros(height, np.int64)
        sizes[rows] = self.sizes
        return Rows.of_sizes(sizes, self.column, self.value)

    def padded(self, height: int) -> "Rows":
        """With empty rows added at the end, up to `height`."""
        return self._replace(start=np.append(self.start, np.full(height - self.height, self.start[-1])))


def sorting(*keys: NDArray[Any]) -> Ints:
    """The order that sorts by the first key, then the next. Polars is faster except for one person's few."""
    if len(keys[0]) < 5000:
        return np.lexsort(keys[::-1])
    table = pl.DataFrame(list(keys))
    return table.select(pl.arg_sort_by(table.columns, maintain_order=True)).to_series().to_numpy()


def places(group: Ints, *keys: NDArray[Any]) -> Ints:
    """Each entry's place from 0 within its group, in the order of the keys, and then of the entries."""
    sizes, place = np.bincount(group), np.empty(len(group), np.int64)
    place[sorting(group, *keys)] = np.arange(len(group)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return place
