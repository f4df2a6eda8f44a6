"""Caps: at most so many items of a list may share a value, such as a category or a word of their names."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from fuzzrec.arrays import Ints, Rows
from fuzzrec.data.catalog import Catalog
from fuzzrec.data.words import terms
from fuzzrec.errors import FuzzrecError


class Caps(NamedTuple):
    """A group is the items that share one value of a capped column."""

    groups: Rows
    """By item, the groups that it is in."""
    members: Rows
    """By group, its items."""
    names: pl.DataFrame
    """Each group's `column` and `value`."""
    limits: Mapping[str, int]
    """By column."""
    most: Ints
    """By group, how many of its items a list may hold."""

    @classmethod
    def of(cls, catalog: Catalog, limits: Mapping[str, int]) -> "Caps":
        groups, members, names, sizes = catalog.derived(_groups, tuple(limits))
        most = np.array([min(limit, len(catalog.table)) for limit in limits.values()], np.int32)
        return cls(groups, members, names, limits, most.repeat(sizes))

    def sparing(self, item: int) -> "Caps":
        """The same caps, except that none keeps this item out."""
        return self._replace(members=self.members.where(self.members.column != item))

    def full(self, item: int, listed: Ints) -> dict[str, list[str]]:
        """By cap, as in "category=2", the values of an item that these other items have used up."""
        own, taken = (self.groups.take(np.asarray(items)).column for items in ([item], listed))
        found = defaultdict(list)
        for group in own.tolist():
            if (taken == group).sum() >= self.most[group]:
                column, value = self.names.row(group)
                found[f"{column}={self.most[group]}"].append(value)
        return found


def _groups(catalog: Catalog, *columns: str) -> tuple[Rows, Rows, pl.DataFrame, Ints]:
    same, value = pl.col("value").str.to_lowercase().alias("key"), pl.col("value").first()
    each = [
        _values(catalog, name).group_by(same).agg(value, "row").drop("key").sort("value") for name in columns
    ]
    table = pl.concat([pl.DataFrame(schema={"value": str, "row": pl.List(pl.UInt32)}), *each])
    items = table["row"].explode().drop_nulls().to_numpy()
    members = Rows.of_sizes(table["row"].list.len().to_numpy(), items, np.ones(len(items), np.float32))
    sizes = np.array([len(values) for values in each], np.int64)
    names = table.select(
        pl.Series("column", columns, pl.String).gather(np.arange(len(each)).repeat(sizes)), "value"
    )
    return members.transposed(len(catalog.table)), members, names, sizes


def _values(catalog: Catalog, name: str) -> pl.DataFrame:
    """The `row` and the `value` of all that items can share in a column."""
    attribute = catalog.column(name)
    column = catalog.table[attribute.name]
    if not column.count():
        raise FuzzrecError(f"No item has a value in {name!r}.")
    if attribute.listed:
        return catalog.values(attribute).select("row", "value")
    if attribute.kind == "vector":
        raise FuzzrecError(f"{name!r} is a vector, which has no values to share.")
    if attribute.kind == "number":
        numbers = column.cast(pl.String).str.strip_suffix(".0")
        return numbers.to_frame("value").with_row_index("row").drop_nulls()
    # Pairs of words would let in eight doormats. But where a word is one character, only a pair says much.
    words = terms(column).filter(pl.col("term").str.contains(r"^(\S\S+|\S \S)$"))
    return words.select("row", value=pl.col("term").str.replace(" ", ""))
