"""What is known about items apart from their ratings."""

import operator
import re
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import polars as pl

from fuzzrec.arrays import Bools, Floats
from fuzzrec.data.ids import Ids, text
from fuzzrec.data.privacy import is_private
from fuzzrec.data.roles import key
from fuzzrec.data.words import containing
from fuzzrec.errors import FuzzrecError, unknown
from fuzzrec.lazy import Value
from fuzzrec.text import encodable, words

Kind = Literal["ranked", "set", "graded", "number", "text", "vector"]

COLUMN_TYPES: dict[Kind, pl.DataType] = {
    "ranked": pl.List(pl.String),
    "set": pl.List(pl.String),
    "graded": pl.List(pl.Struct({"value": pl.String, "grade": pl.Float64})),
    "number": pl.Float64(),
    "text": pl.String(),
    "vector": pl.List(pl.Int8),
}

Conditions = str | Iterable[str] | Mapping[str, Any]

MOST_KEPT = 128
"""How many conditions' results and other tables a catalog keeps."""
LARGEST = 1e30
"""No number that is read may reach this, which leaves room for sums in single precision."""
YEARS = r"year|date|publi|releas|vintage"
"""The names of numeric attributes that may hold years."""
_ORDERS: dict[str, Any] = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}


@dataclass(frozen=True)
class Attribute:
    """A catalog column that describes items. At weight 0 it serves filters only."""

    name: str
    kind: Kind
    weight: float = 1.0

    @cached_property
    def private(self) -> bool:
        """Whether its name suggests customers, orders or a business's own figures. No reason may show it."""
        return is_private(self.name)

    @property
    def listed(self) -> bool:
        """Whether an item has a list of named values in it, rather than a number, a text or a vector."""
        return self.kind in ("ranked", "set", "graded")


@dataclass(frozen=True, eq=False)
class Catalog:
    """A row per item: `item` (text), `title` (text or null) and a column per attribute.

    Columns are typed as in `COLUMN_TYPES`. A list holds each value once, under one spelling, and
    grades lie in (0, 1]. An item without a value has null. The title may be an attribute too.

    The traits of users are kept in the same form, with each user's id under `item`.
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

    def filled_from(self, other: "Catalog", attributes: Iterable[Attribute]) -> "Catalog":
        """With another catalog's values of these attributes, wherever this one has none."""
        table, known = self.table, {each.name: each for each in self.attributes}
        for each in attributes:
            theirs = other.aligned(Ids(table["item"])).table[each.name]
            table = table.with_columns(pl.coalesce(each.name, theirs) if each.name in known else theirs)
            known.setdefault(each.name, each)
        return replace(self, table=table, attributes=tuple(known.values()))

    def attribute(self, name: str) -> Attribute:
        """The attribute of that name, in any case."""
        for spelling in (str, key):
            for attribute in self.attributes:
                if spelling(attribute.name) == spelling(str(name)):
                    return attribute
        raise unknown("attribute", name, [attribute.name for attribute in self.attributes])

    def column(self, name: str) -> Attribute:
        """As `attribute`, but the title is one too, whether or not it describes the items."""
        return Attribute("title", "text") if key(str(name)) == "title" else self.attribute(name)

    def values(self, attribute: Attribute) -> pl.DataFrame:
        """The `row`, `value` and lower-case `key` of each value of a `listed` attribute."""
        return self.derived(_values, (attribute.name,))

    def matching(self, conditions: Conditions) -> Bools:
        """Which items meet every condition: "genres=Horror|Comedy", "genres!=War", "year>=1990".

        A dict gives each attribute a value, or a list of which any will do.
        """
        if isinstance(conditions, Mapping):
            parsed = [(str(name), "=", tuple(map(text, alternatives(v)))) for name, v in conditions.items()]
        else:
            parsed = list(map(parse_condition, [conditions] if isinstance(conditions, str) else conditions))
        matches = np.ones(len(self.table), bool)
        for name, relation, wanted in parsed:
            matches &= self.derived(_meeting, (name,), relation, wanted)
        return matches

    @cached_property
    def years(self) -> Floats | None:
        """Each item's year, or NaN, if a public attribute holds years."""
        for attribute in self.attributes:
            if attribute.kind == "number" and not attribute.private and re.search(YEARS, attribute.name):
                numbers = self.table[attribute.name]
                if numbers.is_between(1000, 2200).sum() > numbers.count() / 2:
                    return numbers.to_numpy()
        return None

    def derived(self, derive: Callable[..., Value], columns: tuple[str, ...], *more: Hashable) -> Value:
        """`derive(self, *columns, *more)`, kept for as long as those columns stay as they are."""
        found: Value | None = self._kept.get(asked := (derive, columns, more))
        if found is None:
            if len(self._kept) >= MOST_KEPT:
                self._kept.clear()
            found = self._kept[asked] = derive(self, *columns, *more)
        return found

    def changed(self, table: pl.DataFrame, columns: Iterable[str]) -> "Catalog":
        """With a table that differs only in these columns. What was derived from the others stays."""
        catalog, stale = replace(self, table=table), set(map(key, columns))
        kept = dict(self._kept).items()
        catalog._kept.update((asked, found) for asked, found in kept if stale.isdisjoint(map(key, asked[1])))
        return catalog

    @cached_property
    def _kept(self) -> dict[tuple[Any, tuple[str, ...], Any], Any]:
        # An `lru_cache` of a method would be a cycle, and keep a replaced catalog in memory.
        return {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Catalog, (self.table, self.attributes, self.named)


def _values(catalog: Catalog, name: str) -> pl.DataFrame:
    long = exploded(catalog.table[name])
    if catalog.attribute(name).kind == "graded":
        long = long.with_columns(value=pl.col("value").struct["value"])
    return long.with_columns(key=pl.col("value").str.to_lowercase())


def exploded(lists: pl.Series) -> pl.DataFrame:
    """Each element of the lists as a `value`, beside the `row` of its list."""
    return lists.to_frame("value").with_row_index("row").explode("value").drop_nulls()


def alternatives(value: Any) -> list[Any]:
    """One value, several, or a text such as "A|B", as a list."""
    if isinstance(value, str):
        return list(value.split("|"))
    return list(value) if isinstance(value, Iterable) else [value]


def as_number(attribute: Attribute, value: Any) -> float:
    with suppress(TypeError, ValueError, OverflowError):
        if abs(number := float(value)) < LARGEST:
            return number
    raise FuzzrecError(f"{attribute.name!r} needs a number, not {str(value)[:40]!r}.")


def parse_condition(condition: str) -> tuple[str, str, tuple[str, ...]]:
    if not (parts := re.fullmatch(r"([^=!<>]+)(==?|!=|[<>]=?)(.+)", str(condition), re.DOTALL)):
        examples = "genres=Horror, genres!=War or year>=1990"
        raise FuzzrecError(f"A filter looks like {examples}, not {condition!r}.")
    return parts[1].strip(), parts[2].replace("==", "="), tuple(parts[3].split("|"))


def _meeting(catalog: Catalog, name: str, relation: str, wanted: tuple[str, ...]) -> Bools:
    """An item with no value meets only `!=`."""
    attribute = catalog.column(name)
    if relation in _ORDERS and (attribute.kind != "number" or len(wanted) != 1):
        advice = f"Use = or != for {name!r}."
        raise FuzzrecError(f"{relation} compares a numeric attribute with one number. {advice}")
    if attribute.kind == "vector":
        raise FuzzrecError(f"{name!r} is a vector, which has no values.")
    if attribute.kind == "number":
        column, numbers = catalog.table[attribute.name].to_numpy(), [as_number(attribute, w) for w in wanted]
        matches: Bools = _ORDERS.get(relation, np.isin)(column, numbers)
    elif attribute.kind == "text":
        matches = containing(catalog.table[attribute.name], encodable(wanted)).to_numpy()
        if not matches.any():
            raise FuzzrecError(
                f"No item has {'|'.join(wanted)[:100]!r} among the words of its {attribute.name}."
            )
    else:
        long, keys = catalog.values(attribute), words(encodable(wanted)).fill_null("").str.to_lowercase()
        found = long.filter(pl.col("key").is_in(keys.implode()))
        if (absent := ~keys.is_in(found["key"].implode())).any():
            kind, value = f"{attribute.name} value", wanted[absent.arg_true()[0]].strip()[:100]
            if attribute.private:  # Even the nearest value would give one away.
                raise FuzzrecError(f"Unknown {kind} {value!r}.")
            raise unknown(kind, value, long["value"].value_counts(sort=True)["value"].head(20_000))
        matches = np.zeros(len(catalog.table), bool)
        matches[found["row"].to_numpy()] = True
    return ~matches if relation == "!=" else matches
