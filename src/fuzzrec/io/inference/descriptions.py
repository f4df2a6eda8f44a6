"""One item's description, as a program sends it, to a row of a catalog."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from fuzzrec.data.catalog import COLUMN_TYPES, Attribute, Catalog, alternatives, as_number
from fuzzrec.data.ids import text
from fuzzrec.errors import FuzzrecError
from fuzzrec.io import limits
from fuzzrec.io.inference import lists
from fuzzrec.io.inference.vectors import directions
from fuzzrec.text import encodable, words


def catalog_row(
    catalog: Catalog, item: object, title: str | None = None, values: Mapping[str, Any] | None = None
) -> pl.DataFrame:
    """A one-row table for `Dataset.with_items`, in the spellings that the catalog already has.

    A value is a list, text such as "A|B" or "A, B", a dict from value to grade, or a number.
    A vector is a list of numbers.
    """
    if not text(item):
        raise FuzzrecError("An item needs an id.")
    given = {catalog.attribute(name): value for name, value in (values or {}).items()}
    row = {"item": pl.Series([text(item)]), "title": _words([title])}
    for attribute in catalog.attributes:
        if attribute.name not in row or attribute in given:
            cell = catalog_cell(catalog, attribute, given.get(attribute))
            row[attribute.name] = pl.Series([cell], dtype=COLUMN_TYPES[attribute.kind])
    return pl.DataFrame(row)


def catalog_cell(catalog: Catalog, attribute: Attribute, given: Any) -> Any:
    """One value, as the attribute's column holds it."""
    if given is None or (isinstance(given, str) and not given.strip()):
        return None
    if attribute.kind == "number":
        return as_number(attribute, given)
    if attribute.kind == "vector":
        return _vector(catalog, attribute, given)
    if attribute.kind == "text":
        if not isinstance(given, str):
            raise FuzzrecError(f"{attribute.name!r} takes one text.")
        return _words([given])[0]
    if isinstance(given, str):
        given = _split(catalog, attribute, _words([given]))
    parts = alternatives(given)
    limits.check(f"{attribute.name!r} has more than {{}} values", len(parts), limits.VALUES_PER_ITEM)
    if not all(isinstance(part, str | int | float) for part in parts):
        raise FuzzrecError(f"{attribute.name!r} takes text, a list of texts, or a grade for each text.")
    grades = [as_number(attribute, grade) for grade in given.values()] if isinstance(given, Mapping) else None
    if grades and min(grades) < 0:
        raise FuzzrecError(f"A grade of {attribute.name!r} cannot be below 0.")
    graded = pl.Series(grades or [None] * len(parts), dtype=pl.Float64)
    long = lists.cleaned(pl.DataFrame({"value": _words(parts), "grade": graded}).with_columns(row=0))
    if grades:
        long = long.filter(pl.col("grade") > 0).sort("grade", descending=True, maintain_order=True)
    lower = long["value"].str.to_lowercase()
    known = catalog.values(attribute).filter(pl.col("key").is_in(lower.implode())).unique("key")
    spelled = lower.replace_strict(known["key"], known["value"], default=long["value"])
    gathered = lists.gathered(long.with_columns(value=spelled), attribute.kind == "graded")
    return gathered["value"][0].to_list() if len(gathered) else None


def _vector(catalog: Catalog, attribute: Attribute, given: Any) -> list[int] | None:
    width = catalog.table[attribute.name].list.len().max()
    if isinstance(given, str | Mapping) or len(numbers := alternatives(given)) != width:
        raise FuzzrecError(f"{attribute.name!r} takes a list of {width!s} numbers.")
    cell: list[int] | None = directions(np.array([[as_number(attribute, n) for n in numbers]])).to_list()[0]
    return cell


def _split(catalog: Catalog, attribute: Attribute, cell: pl.Series) -> list[str] | dict[str, float]:
    """Text as a catalog file would hold it. A value that is already known stays whole."""
    if (catalog.values(attribute)["key"] == cell.str.to_lowercase()).any():
        return cell.to_list()
    long = lists.split(cell, attribute.name, attribute.kind == "graded")
    return long["value"].to_list() if long["grade"].has_nulls() else dict(long["value", "grade"].rows())


def _words(values: Iterable[object]) -> pl.Series:
    texts = [None if value is None else text(value) for value in values]
    longest = max((len(each or "") for each in texts), default=0)
    limits.check("A text is longer than {} bytes", longest, limits.FIELD_BYTES)
    return words(encodable(texts))
