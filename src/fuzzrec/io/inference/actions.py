"""Kinds of event: what each is worth, which give a rating, and which count against an item."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from fuzzrec.arrays import Bools, Floats
from fuzzrec.data.events import Events
from fuzzrec.data.roles import key
from fuzzrec.io.inference import cells
from fuzzrec.io.inference.cells import Coded
from fuzzrec.io.table import Table

_KINDS_BY_WEIGHT = {
    -1.0: "dislike disliked thumbsdown downvote notinterested hide",
    0.0: "impression removefromcart",
    1.0: "view views viewed viewitem pageview pv detail click clicks clicked play played watch listen read",
    3.0: "cart carts addtocart addcart basket addtobasket wishlist addtowishlist "
    "like liked thumbsup upvote fav favorite star bookmark",
    10.0: "buy bought purchase purchased order orders ordered sale transaction checkout borrow loan",
}
WEIGHTS = {kind: weight for weight, kinds in _KINDS_BY_WEIGHT.items() for kind in kinds.split()}
_RATING = ("rating", "rate", "rated", "review", "reviewed")


def share_of_kinds(column: pl.Series) -> float:
    """How many of a column's first cells name a known kind of event, from 0 to 1."""
    if not cells.is_text(column):
        return 0
    kinds = [key(cell) for cell in cells.stated(column.head(1000))]
    return sum(kind in WEIGHTS or kind in _RATING for kind in kinds) / max(len(kinds), 1)


def giving_ratings(kinds: Coded) -> Bools:
    """Which events are of a kind whose value is a rating."""
    return kinds.spread(pl.Series([key(str(kind)) in _RATING for kind in kinds.values], dtype=pl.Boolean))


def weights(kinds: Coded, given: Mapping[str, float]) -> Floats:
    """What each row's kind of event is worth, with NaN where that is not known."""
    known = {**WEIGHTS, **given}
    return np.array([known.get(key(kind or ""), np.nan) for kind in kinds.values])[kinds.codes]


def checked_weights(table: Table, name: str, kinds: Coded, given: Mapping[str, float]) -> Floats:
    """`weights`, where every kind must have one."""
    weight = weights(kinds, given)
    if not (unknown := np.isnan(weight) & ~kinds.missing()).any():
        return weight
    if (rated := unknown & giving_ratings(kinds)).any():
        # A weight would make one star count as much as five.
        problem = (
            "is an event that needs its rating. Name the ratings with --column rating=NAME, and give no "
            f"weights; or leave these rows out with --event {key(kinds.used(rated)[0])}=0."
        )
        raise table.error(rated, name, problem)
    problem = (
        f"is a kind of event with no weight ({cells.listing(kinds.used(unknown))}). Give each one with "
        "--event KIND=WEIGHT (a view is 1, a purchase 10, a dislike -1, and 0 leaves it out)"
    )
    alike = "" if (weight < 0).any() else ", or count all rows alike with --column event=none"
    raise table.error(unknown, name, f"{problem}{alike}.")


def with_dislikes(log: Events) -> Events:
    """An event of negative weight is the lowest rating, unless more than a view of the item follows it."""
    if log.weight is None or not (against := log.weight < 0).any():
        return log
    telling = np.flatnonzero(against | (log.weight > 1))
    last = telling[log.take(telling).latest]
    rating = np.full(len(log), np.nan)
    rating[last[against[last]]] = 0
    # One that stands is then like any other rating, which is an event worth 1. The rest are worth nothing.
    return replace(log, rating=rating, weight=np.where(against, rating == 0, log.weight))
