"""What is known about items apart from their ratings."""

from dataclasses import dataclass
from typing import Literal

import polars as pl

from fuzzrec.data.ids import Ids

Kind = Literal["ranked", "set", "graded", "number"]

COLUMN_TYPES: dict[Kind, pl.DataType] = {
    "ranked": pl.List(pl.String),
    "set": pl.List(pl.String),
    "graded": pl.List(pl.Struct({"value": pl.String, "grade": pl.Float64})),
    "number": pl.Float64(),
}


@dataclass(frozen=True)
class Attribute:
    """A catalog column that describes items. At weight 0 it serves filters only."""

    name: str
    kind: Kind
    weight: float = 1.0


@dataclass(frozen=True, eq=False)
class Catalog:
    """A row per item: `item` (text), `title` (text or null) and a column per attribute.

    Columns are typed as in `COLUMN_TYPES`. A list holds each value once, under one spelling, and
    grades lie in (0, 1]. An item without a value has null.
    """

    table: pl.DataFrame
    attributes: tuple[Attribute, ...] = ()
    named: bool = False
    """Whether the user chose the attributes, rather than leaving them to be inferred."""

    @classmethod
    def empty(cls) -> "Catalog":
        return cls(pl.DataFrame(schema={"item": pl.String, "title": pl.String}))

    def aligned(self, items: Ids) -> "Catalog":
        """With exactly one row per item, in their order."""
        table = items.texts.to_frame("item").join(self.table, on="item", how="left", maintain_order="left")
        return Catalog(table.rechunk(), self.attributes, self.named)
