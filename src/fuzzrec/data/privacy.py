"""Which columns tell of customers, their orders or a business's own figures, rather than of items."""

import re
from collections.abc import Collection

import polars as pl

from fuzzrec.data import cells
from fuzzrec.data.columns import ROLES, Chosen, key, snake
from fuzzrec.data.lists import PEOPLE
from fuzzrec.data.table import Table

_ORDERS = "order|invoice|session|basket|cart|transaction|receipt|checkout"
# In a catalog, a coffee has a profile and a shirt has a player.
_USERS = frozenset().union(*ROLES["user"]) - {"profile", "player", "playername"}
_BASKET = rf"({_ORDERS})(id|no|nr|num|number|code|key|ref)?"

# Patterns for a column's name, in lower case with underscores.
_FIGURES = (
    r"(^|_)(gross|net|unit)?(margin|cost|cogs|profit|profitability|mark_?up|commission|revenue|royalty)"
    r"(s|price|pct|percent|rate)?(_|$)|wholesale|supplier|(purchase|purchasing|buy|buying|trade|dealer)_?price"
)
_PERSONAL = (
    rf"(^|_)(user|customer|cust|client|buyer|shopper|patron|borrower|reviewer|recipient|{_ORDERS}|"
    r"billing|shipping|(bill|ship)_to|payment|e_?mail|phone_n[a-z]+|ip_address|(first|last|full|sur)_?name)"
    r"(s|id|no|name|date)?(_|$)|^timestamp$"
)
# In an export these belong to an order. In a catalog they may be a wine's country or a book's date.
_PER_ROW = r"^(name|country|phone|date|time)$|(^|_)(address|quantity|qty|rating|status)\d?$"
_OF_ITEMS = rf"genre|categor|subject|brand|publisher|^({PEOPLE})s?$|^(unit|item|product|lineitem)?_?price$"


def is_personal(name: str) -> bool:
    """Whether a column is about customers or their orders, whatever table it is in."""
    return _is_user_or_basket(name) or bool(re.search(_PERSONAL, snake(name)))


def is_confidential(name: str) -> bool:
    """Whether a column is personal, or holds a business's own figures.

    >>> [is_confidential(name) for name in ("Cost per item", "BillingCity", "price", "costume")]
    [True, True, False, False]
    """
    return is_personal(name) or bool(re.search(_FIGURES, snake(name)))


def is_private(name: str) -> bool:
    """Whether a column is confidential, or would be if its table were an export of orders."""
    return is_confidential(name) or _is_per_row(name)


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
    who = [name for name in others if key(name) in given or _is_user_or_basket(name)]
    like_ratings = "user" in roles and set(map(key, roles.values())) <= set(map(key, table.columns))
    if not (who and (repeats or like_ratings)):
        # This is a true catalog, though it may still say who added each item, and when.
        return [
            name for name in others if key(name) not in wished and key(name) in (*map(key, who), "timestamp")
        ]

    given |= {key(name) for role, name in roles.items() if role in ("time", "rating", "count", "event")}
    buyer = table.columns[min(who, key=lambda name: (key(name) not in given, key(name) not in _USERS))]

    def is_the_items(name: str) -> bool:
        if key(name) in given or is_personal(name):
            return False
        if _is_per_row(name) and key(name) != "name":
            return False
        if key(name) in wished or re.search(f"{_OF_ITEMS}|{_FIGURES}", snake(name)):
            return True
        # An unknown name is the item's if people who had the same item have the same value.
        agreeing = _agreeing(item, buyer, table.columns[name])
        return agreeing.sum() >= 0.9 * len(agreeing) if len(agreeing) else "title" in key(name)

    return [name for name in others if not is_the_items(name)]


def _is_user_or_basket(name: str) -> bool:
    return key(name) in _USERS or bool(re.fullmatch(_BASKET, key(name)))


def _is_per_row(name: str) -> bool:
    return bool(re.search(_PER_ROW, snake(name))) or any(key(name) in names for names in ROLES["time"])


def _agreeing(item: pl.Series, buyer: pl.Series, column: pl.Series) -> pl.Series:
    """For each item with values from several buyers, whether those are all the same."""
    value = cells.words(column).str.to_lowercase() if cells.is_scalar(column) else column
    rows = pl.DataFrame({"item": item, "buyer": buyer, "value": value}).drop_nulls()
    counts = rows.group_by("item").agg(pl.all().n_unique())
    return counts.filter(pl.col("buyer") > 1)["value"] == 1
