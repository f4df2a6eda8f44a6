"""The ways that ratings are laid out, each with a reader that gives a row per rating."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fuzzrec.data.roles import ROLES, key
from fuzzrec.errors import FuzzrecError
from fuzzrec.io.formats.delimited import read_delimited, read_grid
from fuzzrec.io.formats.files import fetch
from fuzzrec.io.formats.folders import members
from fuzzrec.io.formats.lines import read_blocks, read_lines
from fuzzrec.io.formats.sources import TextReader, is_file, open_table
from fuzzrec.io.inference import cells, nested
from fuzzrec.io.inference.columns import find
from fuzzrec.io.inference.events import Rules
from fuzzrec.io.inference.grids import unpivot
from fuzzrec.io.personal import is_personal_export, own_columns
from fuzzrec.io.table import Table
from fuzzrec.text import words

Shaped = tuple[Table, Rules]
"""A table with a row per rating, and what remains to be said about it."""


def _rows(table: Table, rules: Rules) -> Shaped:
    if not rules.for_update and is_personal_export(table, rules.chosen):
        table.notes.append(f"{table.name} has no user column, so it was read as one person's own ratings.")
        return _one_user(table, rules._replace(layout="one-user"))
    return table, rules


def _one_user(table: Table, rules: Rules) -> Shaped:
    own = own_columns(table, rules.chosen)
    chosen = dict(zip(("item", "title"), own.ids[:1] + own.titles[:1], strict=False))
    if own.year and not own.ids:  # A remake has its original's title, so the year is a part of the id.
        titles, years = (words(cells.scalars(table, name)) for name in (chosen["item"], own.year))
        table.columns[chosen["item"]] = (titles + " (" + years + ")").fill_null(titles)
    stars = own.rating and (cells.parse_numbers(words(cells.scalars(table, own.rating))) > 1).any()
    if stars and rules.unrated is None and not _rates_zero(rules):
        rules = rules._replace(unrated=0)
    table.columns["(user)"], table.stated = pl.repeat("me", len(table), eager=True), True
    return table, rules._replace(chosen={**chosen, "user": "(user)", **rules.chosen})


def _grid(role: str, table: Table, rules: Rules) -> Shaped:
    """`role` is that of the rows."""
    if table.stated:  # A sparse matrix has a row per rating already.
        names = ["user", "item"] if role == "user" else ["item", "user"]
        table.columns = dict(zip([*names, *list(table.columns)[2:]], table.columns.values(), strict=True))
        return table, rules
    if _has_rows(table):
        raise FuzzrecError(f"{table.name} has a user and an item column. Read it without --layout.")
    unpivot(table, role, rules.chosen, rules.unrated, _rates_zero(rules))
    return table, _without_ids(rules)._replace(unrated=None)


def _user_lists(table: Table, rules: Rules) -> Shaped:
    users = table.columns.pop(find(table, "user", rules.chosen) or next(iter(table.columns)))
    if not table.columns:
        raise FuzzrecError(f"{table.name} has only one column. Each user needs their items beside them.")
    rest = (column if column.dtype == pl.List else words(column) for column in table.columns.values())
    items = pl.select(pl.concat_list(rest).list.drop_nulls()).to_series()
    sizes = words(items.list.len())
    if (items.list.len() <= 1).all() and items.dtype == pl.List(pl.String):  # Each list stands in one cell.
        items = nested.split(items.list.first())
    elif cells.is_scalar(users) and users.is_duplicated().any() and (words(users) == sizes).all():
        table.notes.append(f"{table.name} gives each line's length, so its users were numbered from 0.")
        users = pl.int_range(len(table), eager=True)
    table.columns, table.headed, table.stated = {"user": users, "item": items}, True, True
    nested.spread(table, {})
    rated = words(cells.scalars(table, "item")).str.extract_groups(r"^(?<item>\d+):(?<rating>[\d.]+)$")
    if len(table) and not rated.struct["item"].has_nulls():
        table.columns |= rated.struct.unnest().to_dict()
    return table, _without_ids(rules)


def _rates_zero(rules: Rules) -> bool:
    return rules.scale is not None and rules.scale.low <= 0


def _without_ids(rules: Rules) -> Rules:
    """The rules for a table whose user and item columns the layout has made."""
    return rules._replace(chosen={r: name for r, name in rules.chosen.items() if r not in ("user", "item")})


class Layout(NamedTuple):
    text: TextReader
    """Gives the cells of a text file. Other sources have cells of their own."""
    shape: Callable[[Table, Rules], Shaped]


LAYOUTS = {
    "rows": Layout(read_delimited, _rows),
    "users-by-items": Layout(read_grid, partial(_grid, "user")),
    "items-by-users": Layout(read_grid, partial(_grid, "item")),
    "user-lists": Layout(read_lines, _user_lists),
    "item-blocks": Layout(read_blocks, _rows),
    "one-user": Layout(read_delimited, _one_user),
}


def open_ratings(source: Any, rules: Rules, encoding: str | None) -> Table:
    """The cells of a source that has the layout in `rules`, for `shaped`."""
    text = LAYOUTS[rules.layout].text
    if text is read_grid and isinstance(source, np.ndarray):
        source = pl.DataFrame(source, orient="row", nan_to_null=True)
    elif text is read_grid and hasattr(source, "iloc") and not any(source.index.names):
        # A grid's labels are in its index, unless that only counts the rows beside a column of labels.
        counting = list(source.index) == list(range(len(source))) and isinstance(source.columns[0], str)
        source = source if counting else source.rename_axis("id")
    return open_table(source, "ratings", rules.chosen, encoding, text=text, skips=rules.skips)


def open_newer(source: Any, rules: Rules, encoding: str | None) -> Shaped:
    """`open_ratings`, except that later events may come as rows with a header, whatever the first came as."""
    if rules.layout != "rows":
        if is_file(source) and members(source) is None:
            source = fetch(source, "ratings")  # A stream can be read only once.
        with suppress(FuzzrecError):
            table = open_ratings(source, rows := rules._replace(layout="rows"), encoding)
            if _has_rows(table):
                return table, rows
    return open_ratings(source, rules, encoding), rules


def _has_rows(table: Table) -> bool:
    has_item = any(key(name) in ROLES["item"][0] for name in table.columns)
    return table.headed and not table.stated and has_item and find(table, "user", {}) is not None


def shaped(table: Table, rules: Rules) -> Shaped:
    return LAYOUTS[rules.layout].shape(table, rules)
