"""From a table of items, and a long table of tags, to a Catalog: what kind of thing each column is."""

import os
import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from fuzzrec.data import cells, limits, lists
from fuzzrec.data.catalog import COLUMN_TYPES, Attribute, Catalog, Kind
from fuzzrec.data.columns import Chosen, assign, find, key, named
from fuzzrec.data.options import Wish
from fuzzrec.data.table import Remark, Table
from fuzzrec.errors import FuzzrecError, unknown

# Patterns for a column's name, in the form that `snake` gives it.
_MAIN = r"genre|categor|subject"
_PEOPLE = r"author|director|writer|artist|creator|editor|composer|illustrator|translator|cast|actor"
_DESCRIBING = rf"{_MAIN}|{_PEOPLE}|tag|keyword|brand|publisher|series|year|price"
_IDS = (
    r"(^|_)(id|uuid|guid|key|sku|asin|ean|upc|gtin|barcode|index|slug|handle)$|isbn|^(imdb|tmdb)_?id|^unnamed"
)
_PROSE = r"descr|overview|summary|synopsis|plot|abstract|blurb|tagline|comment|(^|_)(notes?|text|body|title)$"
_STATUS = (
    r"^(is|has|in|on)_|stock|availab|active|enabled|visible|status|copies|quantity|created|updated|modified|"
    r"(^|_)(ratings|votes?|reviews?|popularity|sales|views|count|score)(_|$)|(avg|average|mean)_rating"
)
_FLAGS = {**cells.TRUTHS, "1": 1, "1.0": 1, "x": 1, "0": 0, "0.0": 0}
_GENRES = {"action", "comedy", "drama", "horror", "romance", "thriller", "fantasy", "fiction", "rock"}


class Column(NamedTuple):
    """A possible attribute."""

    table: Table
    label: str
    cells: pl.Series
    item: pl.Series
    """The id in each row."""
    long: pl.DataFrame | None = None
    """Its values, if they need no splitting."""


def snake(name: str) -> str:
    """An attribute's name, the same however the header was typed.

    >>> snake("Release Year"), snake("releaseYear")
    ('release_year', 'release_year')
    """
    name = re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)).strip("_").lower() or "column"
    return f"{name}_2" if name in ("item", "title") else name


def read_catalog(
    items: Table | None, tags: Table | None, chosen: Chosen, wishes: Mapping[str, Wish], id_name: str | None
) -> Catalog:
    """`id_name` is what the ratings call their item column."""
    columns: dict[str, Column] = {}
    table = Catalog.empty().table
    if items:
        table, columns = _item_columns(items, chosen, wishes, id_name)
    if tags:
        column = _tag_column(tags, chosen, id_name)
        if len(table) and not column.item.is_in(table["item"].implode()).any():
            raise FuzzrecError(f"{tags.name} and the catalog have no item in common. Check their id columns.")
        _add(columns, "tags" if re.match(r"tag|value|\d", key(column.label)) else column.label, column)
        table = table.join(column.item.unique().to_frame("item"), on="item", how="full", coalesce=True)

    names = {key(spelling): name for name, column in columns.items() for spelling in (column.label, name)}
    for name in wishes:
        if key(name) not in names:
            raise unknown("--attribute column", name, columns)
    wanted = {names[key(name)]: wish for name, wish in wishes.items()}
    main = sorted(columns, key=lambda name: (not re.search(_MAIN, name), "genre" not in name))
    attributes = []
    for name in dict.fromkeys([*wanted, *main]):
        column, wish = columns[name], wanted.get(name)
        outcome = _values(name, column, wish)
        if isinstance(outcome, str):
            if wish:
                raise FuzzrecError(
                    f"{column.table.name}: column {column.label!r} is no attribute: {outcome}."
                )
            use = f"not used: {outcome}"
        else:
            kind, values = outcome
            weight = wish.weight if wish else float(not wanted and _describes(name, values))
            attributes.append(Attribute(name, kind, weight))
            values = values.select(item="row", value=pl.col("value").cast(COLUMN_TYPES[kind]))
            table = table.join(values.rename({"value": name}), on="item", how="left", maintain_order="left")
            use = f"attribute {name}"
        if column.table.origin.columns.get(column.label) == "not used":
            column.table.origin.columns[column.label] = use
    return Catalog(table, tuple(attributes), bool(wanted))


def _describes(name: str, values: pl.DataFrame) -> bool:
    """Stock and average ratings make no items alike, and nor does a value that all of them have."""
    return not re.search(_STATUS, name) and (
        values["value"].n_unique() > 1 or bool(re.search(_DESCRIBING, name))
    )


def _add(columns: dict[str, Column], name: str, column: Column) -> None:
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
    item = cells.ids(table, name).column().cast(pl.String)
    table.remark(item.is_null(), "with no item id", left_out=True)
    table.drop(item.is_null())
    if not len(table):
        raise FuzzrecError(f"{table.name} has no ids in column {name!r}. Name another with --column id=NAME.")
    return item.drop_nulls()


def _item_columns(
    table: Table, chosen: Chosen, wishes: Mapping[str, Wish], id_name: str | None
) -> tuple[pl.DataFrame, dict[str, Column]]:
    chosen = _id_column(table, chosen, id_name)
    if not table.headed:
        if len(table.columns) == 3 and not {"id", "title"} & set(chosen):
            table.columns = dict(zip(["1", "2", "genres"], table.columns.values(), strict=True))
        found = assign(table, chosen, ["id"], ["title"])
    else:
        found = assign(table, {role: name for role, name in chosen.items() if role != "title"}, ["id"])
        beside_id = re.sub(r"id$", "", key(found["id"]))
        if title := find(table, "title", chosen) or (
            None if "title" in chosen else _other(table, beside_id, found)
        ):
            found["title"] = title
            table.origin.columns[title] = "id and title" if title == found["id"] else "title"
    item = _identified(table, found["id"])
    table.remark(~item.is_first_distinct(), "merged with an earlier one of the same item")
    titles = cells.words(cells.scalars(table, found["title"])) if "title" in found else item.clear(len(item))

    columns: dict[str, Column] = {}
    rest = {label: column for label, column in table.columns.items() if label not in found.values()}
    for name, flags in _flag_groups(rest, set(map(key, wishes))).items():
        marked = [pl.DataFrame({"row": on.arg_true(), "value": value}) for value, on in flags.values()]
        long = pl.concat(marked).sort("value").with_columns(grade=pl.lit(None, pl.Float64))
        _add(columns, name, Column(table, name, item, item, lists.cleaned(long)))
        table.origin.columns |= dict.fromkeys(flags, f"a value of {snake(name)}")
        rest = {label: column for label, column in rest.items() if label not in flags}
    for label, column in rest.items():
        _add(columns, label, Column(table, label, column, item))
    years = titles.str.extract(r".*\((1[89]\d\d|20\d\d)[^()]*\)")
    if years.count() > len(years) / 2 and not any("year" in name for name in columns):
        _add(columns, "year", Column(table, "year", years, item))
    frame = pl.DataFrame({"item": item, "title": titles})
    return frame.group_by("item", maintain_order=True).agg(pl.col("title").drop_nulls().last()), columns


def _other(table: Table, name: str, found: dict[str, str]) -> str | None:
    return next((label for label in table.columns if key(label) == name and label != found["id"]), None)


def _flag_groups(
    columns: dict[str, pl.Series], wished: set[str]
) -> dict[str, dict[str, tuple[str, pl.Series]]]:
    """Columns of 0 and 1 that together make one set: for each, its value and the rows that have it."""
    flags = {}
    for label, column in columns.items():
        if key(label) in wished or re.search(f"{_STATUS}|{_IDS}", snake(label)) or label.isdigit():
            continue
        if cells.is_scalar(column):
            text = cells.words(column.unique()).str.to_lowercase()
            if text.count() and text.is_in(list(_FLAGS)).all():
                marks = cells.words(column).str.to_lowercase()
                flags[label] = marks.replace_strict(_FLAGS, default=0) == 1
    if len(flags) < 2:
        return {}
    prefix = re.sub(r"[^_:=. ]*$", "", os.path.commonprefix(list(flags)))  # noqa: RUF071
    name = prefix if key(prefix) else "genres" if _GENRES & set(map(key, flags)) else "features"
    return {name: {label: (label.removeprefix(prefix), on) for label, on in flags.items()}}


def _tag_column(table: Table, chosen: Chosen, id_name: str | None) -> Column:
    chosen = _id_column(table, chosen, id_name)
    others = [name for name in table.columns if name != find(table, "id", chosen)] if table.headed else []
    found = assign(
        table, {"tag": others[0], **chosen} if len(others) == 1 else chosen, ["id", "tag"], ["weight"]
    )
    item = _identified(table, found["id"])
    weight = (
        cells.numbers(table, found["weight"], thousands=True) if "weight" in found else np.ones(len(table))
    )
    tag = cells.scalars(table, found["tag"])
    useless = tag.is_null().to_numpy() | ~(weight > 0)
    table.remark(useless, "with no tag or no weight above 0", left_out=True)
    long = pl.DataFrame({"value": tag, "grade": weight}).with_row_index("row").filter(~useless)
    return Column(table, found["tag"], tag, item, lists.cleaned(long))


def _values(name: str, column: Column, wish: Wish | None) -> tuple[Kind, pl.DataFrame] | str:
    """A column's kind and its values by item, or the reason why it is not an attribute."""
    table, kind, long = column.table, wish.kind if wish else None, column.long
    if long is None:
        if not wish and cells.is_scalar(column.cells) and (reason := _not_an_attribute(name, column)):
            return reason
        if kind in (None, "number") and (numbers := _numbers(name, column, declared=bool(kind))) is not None:
            frame = pl.DataFrame({"row": column.item, "value": numbers}).drop_nulls()
            return "number", frame.unique("row", keep="last")
        try:
            long = lists.split(column.cells, people=bool(re.search(_PEOPLE, name)))
        except pl.exceptions.PolarsError:
            return f"it holds {column.cells.dtype}"
    if long.is_empty():
        return "it is empty"
    if kind == "number":
        return "it holds no numbers"
    if long["value"].str.to_lowercase().is_in(["true", "false"]).all():
        long = long.with_columns(pl.col("value").str.to_lowercase())
    graded = kind == "graded" or (kind is None and long["grade"].count() > 0)
    values = lists.gathered(long.with_columns(row=column.item.gather(long["row"])), graded)
    longest = max(values["value"].list.len().to_numpy(), default=0)
    limits.check(
        f"{table.name} gives an item more than {{}} values of {name!r}", longest, limits.VALUES_PER_ITEM
    )
    if kind or graded:
        return kind or "graded", values
    if longest > 1 and column.long is None:
        if (share := lists.alphabetical(values["value"])) < 0.9:
            return "ranked", values
        text = f"{name}: {share:.0%} of its lists are alphabetical, so their order is not taken as a ranking"
        table.origin.remarks.append(Remark(text, f"to rank them, --attribute {name}:ranked"))
    return "set", values


def _not_an_attribute(name: str, column: Column) -> str | None:
    text = cells.words(column.cells)
    text = text.filter(~cells.is_missing(text))
    if text.is_empty():
        return "it is empty"

    def mostly(pattern: str) -> bool:
        return text.str.contains(pattern).sum() > len(text) / 2

    distinct = text.n_unique() / len(text)
    if mostly(r"(?i)^(\w+://|www\.)|^\S+\.(jpe?g|png|gif|webp|html?|pdf)$|^\S+@\S+\.\w+$"):
        return "it holds links"
    # Items that share a `brand_id` are alike, so only an id that tells items apart is set aside.
    if distinct > 0.5 and (re.search(_IDS, name) or (name.isdigit() and mostly(r"^\d+$"))):
        return "it holds ids"
    if re.search(_DESCRIBING, name) and not re.search(_PROSE, name):
        return None
    if re.search(_PROSE, name) or mostly(r"(?:[^\s,;|]+ ){7}"):
        return "it holds free text"
    counting = cells.parse_numbers(text).diff().drop_nulls()
    if (
        distinct == 1
        and len(text) > 4
        and (mostly(r"^[A-Za-z]+[-_]?\d{3,}\w*$|^[\d-]{11,}$") or (len(counting) and (counting == 1).all()))
    ):
        return "it holds ids"
    if distinct > 0.95 and len(text) >= 20 and not mostly(r"[|;,]|^\W?[\d.]+( ?\w+)?$|^\d{4}-"):
        return "hardly two items share a value"
    return None


def _numbers(name: str, column: Column, declared: bool) -> pl.Series | None:
    """The column as numbers, if that is what it holds. A date gives its year."""
    if not cells.is_scalar(column.cells):
        return None
    if not declared and re.search(rf"{_IDS}|{_MAIN}|code$|zip|dewey", name):
        return None
    text = cells.words(column.cells)
    text = text.set(cells.is_missing(text), None)
    is_date = text.str.contains(r"^\w{1,9}[-/. ]\w{1,9}(?:[-/.]|,? )\d{1,4}\b") & ~text.str.contains(
        r"\.\d{3}\."
    )
    if is_date.sum() > text.count() / 2 and (years := text.str.extract(r"\b(1\d{3}|20\d\d)\b")).count():
        text = years
    unit = r"^\p{Sc} ?|^[A-Z]{3} | ?\p{Sc}$| ?%$| [\p{L}.]{1,8}$"
    if text.str.extract(f"({unit})").drop_nulls().n_unique() == 1:
        text = text.str.replace(unit, "")
    numbers = cells.parse_numbers(text)
    numbers = numbers.set(~(numbers.abs() < cells.LARGEST).fill_null(True), None)
    wrong = numbers.is_null() & text.is_not_null()
    if declared and wrong.any() and column.label in column.table.columns:
        raise column.table.error(wrong, column.label, "is not a number.")
    if numbers.count() < max(2 * wrong.sum(), 1):
        return None
    column.table.remark(wrong, f"whose {name} is not a number, taken as having none")
    return numbers
