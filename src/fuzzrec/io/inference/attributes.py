"""From a table of items, and a long table of tags, to a Catalog."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from fuzzrec.data.catalog import Attribute, Catalog
from fuzzrec.data.privacy import is_confidential, is_personal
from fuzzrec.data.roles import key, snake
from fuzzrec.data.words import terms
from fuzzrec.errors import FuzzrecError, by_key, unknown
from fuzzrec.io.inference import cells, lists
from fuzzrec.io.inference.columns import Chosen, assign, description, find, named
from fuzzrec.io.inference.exports import about_customers
from fuzzrec.io.inference.kinds import IDS, MAIN, STATUS, Column, describes, infer, with_column
from fuzzrec.io.inference.options import Wish
from fuzzrec.io.table import Table
from fuzzrec.text import words

Columns = dict[str, Column]

_FLAGS = {**cells.TRUTHS, "1": 1, "1.0": 1, "x": 1, "0": 0, "0.0": 0}
_NOT_OF_ITEMS = "it describes customers or their orders"
_GENRES = {"action", "comedy", "drama", "horror", "romance", "thriller", "fantasy", "fiction", "rock"}


def read_catalog(
    items: Table | None, tags: Table | None, chosen: Chosen, wishes: Mapping[str, Wish], roles: Chosen
) -> Catalog:
    """`roles` says what the ratings call their columns."""
    columns: Columns = {}
    table = Catalog.empty().table
    if items:
        table, columns = _item_columns(items, chosen, set(map(key, wishes)), roles)
    if tags:
        column = _tag_column(tags, chosen, roles.get("item"))
        if len(table) and not column.item.is_in(table["item"].implode()).any():
            raise FuzzrecError(f"{tags.name} and the catalog have no item in common. Check their id columns.")
        _add(columns, "tags" if re.match(r"tag|value|\d", key(column.label)) else column.label, column)
        table = table.join(column.item.unique().to_frame("item"), on="item", how="full", coalesce=True)

    names = {key(spelling): name for name, column in columns.items() for spelling in (column.label, name)}
    titles = (
        ["title", *(label for label, use in items.origin.columns.items() if "title" in use)] if items else []
    )
    names = dict.fromkeys(map(key, titles), "title") | names
    for name in wishes:
        if key(name) not in names:
            raise unknown("--attribute column", name, columns)
    wanted = by_key("--attribute", ((names[key(name)], wish) for name, wish in wishes.items()))
    main = sorted(columns, key=lambda name: (not re.search(MAIN, name), "genre" not in name))
    attributes = []
    for name in dict.fromkeys([*wanted, *main]):
        if name == "title":
            if wanted[name].kind not in (None, "text"):
                raise FuzzrecError(
                    f"The title can only be an attribute of the kind text, not {wanted[name].kind}."
                )
            attributes.append(Attribute(name, "text", wanted[name].weight))
            continue
        column, wish = columns[name], wanted.get(name)
        outcome = infer(name, column, wish)
        if isinstance(outcome, str):
            if wish:
                raise _no_attribute(column.table, column.label, outcome)
            use = f"not used: {outcome}"
        else:
            kind, values = outcome
            weight = wish.weight if wish else float(not wanted and describes(name, values))
            attributes.append(Attribute(name, kind, weight))
            table = with_column(table, name, kind, values)
            use = f"attribute {name}"
        if column.table.origin.columns.get(column.label) == "not used":
            column.table.origin.columns[column.label] = use
    return Catalog(table, tuple(attributes), bool(wanted))


def with_title_words(catalog: Catalog) -> Catalog:
    """With the titles as a text attribute, if any two share a word and the user chose no attributes."""
    if catalog.named or not catalog.table["title"].count():
        return catalog
    if not terms(catalog.table["title"])["term"].is_duplicated().any():
        return catalog
    return replace(catalog, attributes=(*catalog.attributes, Attribute("title", "text")))


def _no_attribute(table: Table, label: str, reason: str) -> FuzzrecError:
    return FuzzrecError(f"{table.name}: column {label!r} is no attribute: {reason}.")


def _add(columns: Columns, name: str, column: Column) -> None:
    name = snake(name)
    while name in columns:
        name += "_2"
    columns[name] = column


def _id_column(table: Table, chosen: Chosen, id_name: str | None) -> Chosen:
    """A column that has the name of the ratings' item column is the one to join on."""
    shared = table.headed and id_name and not id_name.isdigit() and named(table, id_name)
    return {"id": shared, **chosen} if shared else chosen


def _identified(table: Table, name: str) -> pl.Series:
    """The id of each row, once rows without one are dropped."""
    item = table.undamaged(lambda: cells.ids(table, name)).column().cast(pl.String)
    table.leave_out(item.is_null(), "with no item id")
    if not len(table):
        raise FuzzrecError(f"{table.name} has no ids in column {name!r}. Name another with --column id=NAME.")
    return item.drop_nulls()


def _item_columns(
    table: Table, chosen: Chosen, wished: set[str], roles: Chosen
) -> tuple[pl.DataFrame, Columns]:
    """Each item's title, and the possible attributes. `wished` has the keys of those that were asked for."""
    chosen = _id_column(table, chosen, roles.get("item"))
    if not table.headed and len(table.columns) == 3 and not {"id", "title"} & set(chosen):
        table.columns = dict(zip(["1", "2", "genres"], table.columns.values(), strict=True))
    found = assign(table, chosen, ["id"], ["title"] if "title" in chosen and not table.headed else [])
    item = _identified(table, found["id"])
    # A title that the user names by its number must be found before any column goes.
    title = find(table, "title", chosen) if "title" in chosen else None
    for label in about_customers(table, found["id"], roles, wished):
        if key(label) in wished:
            raise _no_attribute(table, label, _NOT_OF_ITEMS)
        if label != title:
            del table.columns[label]
            table.origin.columns[label] = f"not used: {_NOT_OF_ITEMS}"
    if title := title if "title" in chosen else _title_column(table, found["id"]):
        found["title"] = title
        table.origin.columns[title] = "id and title" if title == found["id"] else "title"
    table.remark(~item.is_first_distinct(), "merged with an earlier one of the same item")
    titles = words(cells.scalars(table, found["title"])) if "title" in found else item.clear(len(item))

    columns: Columns = {}
    rest = {label: column for label, column in table.columns.items() if label not in found.values()}
    if len(flags := _flags(rest, wished)) > 1:
        name, long = _as_set(flags)
        _add(columns, name, Column(table, name, item, item, long))
        table.origin.columns |= dict.fromkeys(flags, f"a value of {snake(name)}")
        rest = {label: column for label, column in rest.items() if label not in flags}
    for label, column in rest.items():
        _add(columns, label, Column(table, label, column, item))
    years = titles.str.extract(r".*\((1[89]\d\d|20\d\d)[^()]*\)")
    if years.count() > len(years) / 2 and not any("year" in name for name in columns):
        _add(columns, "year", Column(table, "year", years, item))
    frame = pl.DataFrame({"item": item, "title": titles})
    return frame.group_by("item", maintain_order=True).agg(pl.col("title").drop_nulls().last()), columns


def _title_column(table: Table, id_name: str) -> str | None:
    """Beside `product_id`, `product` is the title. Without a header, the first other column is."""
    if not table.headed:
        return next((name for name in table.columns if name != id_name), None)
    beside = (name for name in table.columns if key(name) + "id" == key(id_name))
    return find(table, "title", {}) or next(beside, None) or description(table, [id_name])


def _flags(columns: dict[str, pl.Series], wished: set[str]) -> dict[str, pl.Series]:
    """The columns of 0 and 1, each with the rows that have a 1."""
    flags = {}
    for label, column in columns.items():
        if key(label) in wished or re.search(f"{STATUS}|{IDS}", snake(label)) or label.isdigit():
            continue
        # A set's values show in reasons, so a flag such as `high_margin` stays a column of its own.
        if cells.is_scalar(column) and not is_confidential(label):
            text = words(column.unique()).str.to_lowercase()
            if text.count() and text.is_in(list(_FLAGS)).all():
                marks = words(column).str.to_lowercase().replace_strict(_FLAGS, default=0)
                flags[label] = (marks == 1).arg_true()
    return flags


def _as_set(flags: dict[str, pl.Series]) -> tuple[str, pl.DataFrame]:
    """The name and the values of the one attribute that several flags make."""
    prefix = re.sub(r"[^_:=. ]*$", "", os.path.commonprefix(list(flags)))  # noqa: RUF071
    rows = {label.removeprefix(prefix): marked for label, marked in flags.items()}
    name = "genres" if _GENRES & set(map(key, rows)) else "features"
    long = pl.concat(rows[value].to_frame("row").with_columns(value=pl.lit(value)) for value in sorted(rows))
    long = lists.cleaned(long.with_columns(grade=pl.lit(None, pl.Float64)))
    return name if key(prefix) in ("", "is", "has") else prefix, long


def _tag_column(table: Table, chosen: Chosen, id_name: str | None) -> Column:
    chosen = _id_column(table, chosen, id_name)
    others = [name for name in table.columns if name != find(table, "id", chosen)] if table.headed else []
    chosen = {"tag": others[0], **chosen} if len(others) == 1 and not is_personal(others[0]) else chosen
    found = assign(table, chosen, ["id", "tag"], ["weight"])
    item = _identified(table, found["id"])
    name = found.get("weight")
    weight = cells.numbers(table, name, thousands=True) if name else np.ones(len(item))
    tag = cells.scalars(table, found["tag"])
    useless = tag.is_null().to_numpy() | ~(weight > 0)
    table.remark(useless, "with no tag or no weight above 0", left_out=True)
    long = pl.DataFrame({"value": tag, "grade": weight}).with_row_index("row").filter(~useless)
    return Column(table, found["tag"], tag, item, lists.cleaned(long))
