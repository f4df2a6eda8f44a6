"""What people did with items, in the data's own word."""

import re
from collections.abc import Iterable

from fuzzrec.data.actions import family
from fuzzrec.data.roles import snake

CHOSE = "chose"
"""The verb for events of which nothing more is known."""

_VERBS = {
    "chose": r"add|wish|bookmark|remove",
    "liked": r"like|thumbs_?up|upvote|fav",
    "borrowed": r"loan|borrow|patron",
    "played": r"play|listen|song|track|artist|game",
    "watched": r"watch|viewer|movie|film|video",
    "viewed": r"(page)?view|pv$|detail|click|visit(?!or)",
    "read": r"read",
    "bought": r"buy|bought|purchas|order|sale|invoice|receipt|transaction|checkout|quantity|qty|units|"
    r"basket|cart|shopper|sku|stock_?code",
}


def verb(names: Iterable[str]) -> str:
    """By the first of these names, of columns or of kinds of event, that suggests one.

    >>> verb(["count", "InvoiceNo"]), verb(["play_count"]), verb(["add_to_cart"]), verb(["user", "item"])
    ('bought', 'played', 'chose', 'chose')
    """
    found = (
        done for name in names for done, stems in _VERBS.items() if re.search(f"(^|_)({stems})", snake(name))
    )
    return next(found, CHOSE)


def of_kind(kind: str, headings: Iterable[str] = ()) -> str:
    """For a kind of event. A column of carts suggests a shop, but to put an item in a cart is not to buy it.

    >>> of_kind("cart"), of_kind("purchase"), of_kind("share")
    ('chose', 'bought', 'chose')
    """
    return CHOSE if family(kind) == "cart" else verb([kind, *headings])
