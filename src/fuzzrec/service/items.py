"""Stored changes to items, as rows of a catalog."""

import json
import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from fuzzrec.data.catalog import COLUMN_TYPES, Attribute, Catalog
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.ids import Ids
from fuzzrec.data.privacy import FIGURES
from fuzzrec.data.roles import key, snake
from fuzzrec.errors import FuzzrecError
from fuzzrec.io.inference.descriptions import catalog_cell, catalog_row
from fuzzrec.service.feedback import Fact
from fuzzrec.text import counted


def is_field(attribute: Attribute) -> bool:
    """Whether it can change with no work on the model: a number such as a price, or a filter's value."""
    return attribute.kind == "number" or (attribute.weight == 0 and attribute.listed)


def described(catalog: Catalog, item: str, title: str | None, values: Mapping[str, Any]) -> list[Fact]:
    """The facts that put a whole description in place of an item's."""
    given = {_changed(catalog, name, value): value for name, value in values.items()}
    catalog_row(
        catalog, item, title, {each.name: given[each] for each in given if each in catalog.attributes}
    )
    fields = {each.name: given.get(each) for each in (*catalog.attributes, *given) if is_field(each)}
    whole = Fact("description", item_id=item, text=json.dumps({"title": title, "attributes": values}))
    return [whole, *patched(catalog, item, fields)]


def patched(catalog: Catalog, item: str, values: Mapping[str, Any]) -> list[Fact]:
    """The facts that change only these values of an item. Its title is one."""
    facts = []
    for name, value in values.items():
        attribute = _changed(catalog, name, value)
        catalog_cell(catalog, attribute, value)
        kind = f"{'field' if is_field(attribute) else 'description'}:{attribute.name}"
        facts.append(Fact(kind, item_id=item, text=json.dumps([attribute.kind, value])))
    return facts


def _changed(catalog: Catalog, name: str, value: Any) -> Attribute:
    """A shop with only an export of orders has stock and prices too. Any other new name is likely a slip."""
    try:
        return catalog.column(name)
    except FuzzrecError:
        if isinstance(value, float) and (key(name) == "price" or re.search(FIGURES, snake(name))):
            return Attribute(snake(name), "number", 0)
        raise


def standing(data: Dataset, facts: Iterable[Fact], written: float) -> list[Fact]:
    """Without the changes to items that a catalog overrides, which was `written` at this time."""
    facts, table = list(facts), data.catalog.table
    if not (older := [f for f in facts if f.time < written and f.kind.startswith(("description", "field"))]):
        return facts
    filled = {name: table[name].is_not_null().to_numpy() for name in table.columns[1:]}
    listed, added = (
        np.any(list(filled.values()), axis=0),
        {f.item_id for f in facts if f.kind == "description"},
    )

    def overridden(fact: Fact) -> bool:
        if (at := data.items.find(fact.item_id)) >= 0 and listed[at]:
            return fact.attribute in filled and filled[fact.attribute][at] if fact.attribute else True
        # The stock of an item that the catalog has dropped must not come back.
        return fact.attribute in filled and listed.any() and fact.item_id not in added

    if gone := set(filter(overridden, older)):
        count = counted(len({fact.item_id for fact in gone}), "item")
        logging.getLogger("fuzzrec").info("The catalog replaces what the service was told about %s.", count)
    return [fact for fact in facts if fact not in gone]


def item_row(data: Dataset, item: str, facts: Sequence[Fact]) -> pl.DataFrame | None:
    """An item's row after its descriptions, less any attribute that this catalog no longer takes.

    None if they only amend an item that the data does not have.
    """
    catalog, row = data.catalog, None
    if (at := data.items.find(item)) >= 0:
        row = catalog.table[at]
    for fact in facts:
        stated = json.loads(str(fact.text))
        if not fact.attribute:
            row, values = catalog_row(catalog, item, stated["title"]), stated["attributes"]
        elif row is None:
            return None
        else:
            values = {fact.attribute: stated[1]}
        for name, value in values.items():
            with suppress(FuzzrecError):
                attribute = catalog.column(name)
                row = row.with_columns(_column(attribute, [catalog_cell(catalog, attribute, value)]))
    return row


def with_fields(catalog: Catalog, facts: Iterable[Fact]) -> Catalog:
    """The catalog with these fields' values. A field that it lacks is added, for filters."""
    cells: dict[Attribute, dict[str, Any]] = {}
    known, table = {attribute.name: attribute for attribute in catalog.attributes}, catalog.table
    for fact in facts:
        kind, value = json.loads(str(fact.text))
        if fact.attribute not in known and value is not None:
            known[fact.attribute] = Attribute(fact.attribute, kind, 0)
            table = table.with_columns(pl.lit(None, COLUMN_TYPES[kind]).alias(fact.attribute))
            catalog = Catalog(table, tuple(known.values()), catalog.named)
        if attribute := known.get(fact.attribute):
            with suppress(FuzzrecError):
                cells.setdefault(attribute, {})[fact.item_id] = catalog_cell(catalog, attribute, value)
    for attribute, own in cells.items():
        ids = pl.Series("item", list(own), pl.String)
        changes = pl.DataFrame([ids, _column(attribute, list(own.values()))])
        table = table.update(changes, on="item", include_nulls=True)
    return catalog.changed(table.rechunk(), (attribute.name for attribute in cells))


def _column(attribute: Attribute, cells: list[Any]) -> pl.Series:
    return pl.Series(attribute.name, cells, dtype=COLUMN_TYPES[attribute.kind])


def item_table(catalog: Catalog, rows: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Catalog rows as one table, which is the same in whatever order they came.

    It is sorted by id, and a value that several rows bring has one spelling.
    """
    table = pl.concat(rows, rechunk=True)
    added = replace(catalog, table=table).aligned(Ids.sorted(table["item"]))
    table = added.table
    for attribute in catalog.attributes:
        if attribute.listed:
            values = added.values(attribute).select("value", usual=pl.col("value").min().over("key")).unique()
            if attribute.kind == "graded":
                respelled = pl.element().struct.with_fields(pl.field("value").replace(*values))
            else:
                respelled = pl.element().replace(*values)
            table = table.with_columns(pl.col(attribute.name).list.eval(respelled))
    return table
