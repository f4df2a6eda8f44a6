"""An export of orders given as a catalog: which of its columns are about the items."""

import re
from collections.abc import Collection

import polars as pl

from fuzzrec.data.privacy import FIGURES, USERS, is_per_row, is_personal, is_user_or_basket
from fuzzrec.data.roles import CREATORS, key, snake
from fuzzrec.io.inference import cells
from fuzzrec.io.inference.columns import Chosen
from fuzzrec.io.table import Table
from fuzzrec.text import words

_OF_ITEMS = rf"genre|categor|subject|brand|publisher|^({CREATORS})s?$|^(unit|item|product|lineitem)?_?price$"


def about_customers(table: Table, id_name: str, roles: Chosen, wished: Collection[str]) -> list[str]:
    """The columns of a catalog that describe who had an item, or when, and so must not describe the item.

    `roles` names the columns of the ratings, and `wished` has the keys of those that the user asked for.
    """
    item = table.columns[id_name]
    repeats = item.n_unique() < len(item)
    if not table.headed and not (repeats and roles.get("item") == id_name):
        return []
    others = [name for name in table.columns if name != id_name]
    given = {key(name) for role, name in roles.items() if role in ("user", "basket")}
    who = [name for name in others if key(name) in given or is_user_or_basket(name)]
    rated = {key(name) for role, name in roles.items() if role != "step"}  # A step may be the row number.
    like_ratings = "user" in roles and rated <= set(map(key, table.columns))
    if not (who and (repeats or like_ratings)):
        # This is a true catalog, though it may still say who added each item, and when.
        unwanted = {*map(key, who), "timestamp"}.difference(wished)
        return [name for name in others if key(name) in unwanted]

    given |= {key(name) for role, name in roles.items() if role in ("time", "rating", "count", "event")}
    buyer = table.columns[min(who, key=lambda name: (key(name) not in given, key(name) not in USERS))]

    def is_the_items(name: str) -> bool:
        if key(name) in given or is_personal(name) or (is_per_row(name) and key(name) != "name"):
            return False
        if key(name) in wished or re.search(f"{_OF_ITEMS}|{FIGURES}", snake(name)):
            return True
        # An unknown name is the item's if people who had the same item have the same value.
        agreeing = _agreeing(item, buyer, table.columns[name])
        return agreeing.sum() >= 0.9 * len(agreeing) if len(agreeing) else "title" in key(name)

    return [name for name in others if not is_the_items(name)]


def _agreeing(item: pl.Series, buyer: pl.Series, column: pl.Series) -> pl.Series:
    """For each item with values from several buyers, whether those are all the same."""
    value = words(column).str.to_lowercase() if cells.is_scalar(column) else column
    rows = pl.DataFrame({"item": item, "buyer": buyer, "value": value}).drop_nulls()
    counts = rows.group_by("item").agg(pl.all().n_unique())
    return counts.filter(pl.col("buyer") > 1)["value"] == 1
