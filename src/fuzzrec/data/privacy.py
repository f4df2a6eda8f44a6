"""Which columns tell of customers, their orders or a business's own figures, rather than of items."""

import re

from fuzzrec.data.roles import ROLES, key, snake

_ORDERS = "order|invoice|session|basket|cart|transaction|receipt|checkout"
# In a catalog, a coffee has a profile and a shirt has a player.
USERS = frozenset().union(*ROLES["user"]) - {"profile", "player", "playername"}
_BASKET = rf"({_ORDERS})(id|no|nr|num|number|code|key|ref)?"

# Patterns for a column's name, in lower case with underscores.
FIGURES = (
    r"(^|_)(gross|net|unit)?(margin|cost|cogs|profit|profitability|mark_?up|commission|revenue|royalty)"
    r"(s|price|pct|percent|rate)?(_|$)|wholesale|supplier|(purchase|purchasing|buy|buying|trade|dealer)_?price|"
    r"(^|_)(in_?stock|(stock|inventory)(_?(level|count|quantity|qty|status))?|available|availability|on_?hand)$|"
    r"^g[mp](_?(pct|percent))?$"
)
_PERSONAL = (
    rf"(^|_)(user|customer|cust|client|buyer|shopper|patron|borrower|reviewer|recipient|{_ORDERS}|"
    r"billing|shipping|(bill|ship)_to|payment|e_?mail|phone_n[a-z]+|ip_address|(first|last|full|sur)_?name)"
    r"(s|id|no|name|date)?(_|$)|^timestamp$"
)
# In an export these belong to an order. In a catalog they may be a wine's country or a book's date.
_PER_ROW = r"^(name|country|phone|date|time)$|(^|_)(address|quantity|qty|rating|status)\d?$"
_IDENTIFYING = (
    r"(name|mail|phone|mobile|fax|address|street|password|passport|token|iban)s?(_|\d|$)|"
    r"(^|_)(ip|tel|ssn|card|login|secret|lat|latitude|lon|lng|longitude)(_|$)"
)


def is_identifying(name: str) -> bool:
    """Whether a column of a table of users says who someone is, rather than what they are like.

    >>> [is_identifying(name) for name in ("First Name", "E-mail", "segment_name", "age")]
    [True, True, False, False]
    """
    of_a_group = re.search(r"(segment|group|tier|plan|country|region|state|city)_?name", snake(name))
    return bool(re.search(_IDENTIFYING, snake(name))) and not of_a_group


def is_personal(name: str) -> bool:
    """Whether a column is about customers or their orders, whatever table it is in."""
    return is_user_or_basket(name) or bool(re.search(_PERSONAL, snake(name)))


def is_confidential(name: str) -> bool:
    """Whether a column is personal, or holds a business's own figures.

    >>> [is_confidential(name) for name in ("Cost per item", "BillingCity", "price", "costume")]
    [True, True, False, False]
    """
    return is_personal(name) or bool(re.search(FIGURES, snake(name)))


def is_private(name: str) -> bool:
    """Whether a column is confidential, or would be if its table were an export of orders."""
    return is_confidential(name) or is_per_row(name)


def is_user_or_basket(name: str) -> bool:
    return key(name) in USERS or bool(re.fullmatch(_BASKET, key(name)))


def is_per_row(name: str) -> bool:
    return bool(re.search(_PER_ROW, snake(name))) or any(key(name) in names for names in ROLES["time"])
