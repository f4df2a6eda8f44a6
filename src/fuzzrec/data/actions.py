"""Kinds of event, and what each is worth beside the events that a data set already has."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from fuzzrec.arrays import Bools, Floats, Ints
from fuzzrec.data.events import Events
from fuzzrec.data.roles import key

_FAMILIES = {
    "dislike": (-1.0, "disliked thumbsdown downvote notinterested hide"),
    "impression": (0.0, "removefromcart"),
    "view": (1.0, "views viewed viewitem pageview pv detail click clicks clicked"),
    "play": (1.0, "played watch listen read"),
    "cart": (3.0, "carts addtocart addcart basket addtobasket"),
    "like": (3.0, "wishlist addtowishlist liked thumbsup upvote fav favorite star bookmark"),
    "buy": (10.0, "bought purchase purchased order orders ordered sale transaction checkout"),
    "loan": (10.0, "borrow"),
    "return": (10.0, "returns returned refund refunded"),
    "rating": (np.nan, "rate rated review reviewed"),
}
"""Each with its usual weight, and its other names. A return takes a purchase back."""
_FAMILY = {name: family for family, (_, names) in _FAMILIES.items() for name in (family, *names.split())}
_BY_VERB = {"liked": "like", "viewed": "view", "borrowed": "loan"}
_BY_VERB |= dict.fromkeys(("played", "watched", "read"), "play")


@lru_cache(1024)
def family(kind: str) -> str:
    """The usual name of a kind of event, or its own if it has none.

    >>> family("Add to cart"), family("purchase"), family("Share")
    ('cart', 'buy', 'share')
    """
    return _FAMILY.get(key(kind), key(kind))


def is_known(kind: str) -> bool:
    return family(kind) in _FAMILIES


def usual_weight(kind: str) -> float:
    """NaN for an unknown kind, and for a rating, which has a value instead."""
    return _FAMILIES.get(family(kind), (np.nan,))[0]


def usual_kind(verb: str) -> str:
    """For an export with no kinds, the one that the verb for its columns suggests."""
    return _BY_VERB.get(verb, "buy")


def return_weight(given: Mapping[str, float]) -> float:
    """A return takes a purchase back, so it weighs what a purchase does. `given` has the user's weights."""
    return next((weight for kind, weight in given.items() if family(kind) == "buy"), usual_weight("buy"))


def signed_counts(count: Floats | None, kinds: Sequence[str], kind: Ints, weight: Floats) -> Floats | None:
    """The events' counts, made negative for returns. `kind` is each event's place in `kinds`, or -1.

    A return that the user gave a negative weight is a dislike instead, and keeps its count.
    """
    is_return = np.array([family(each) == "return" for each in kinds] + [False])
    if not is_return.any() or not (returned := is_return[kind] & (weight > 0)).any():
        return count
    count = np.ones(len(kind)) if count is None else count
    return np.where(returned, -np.abs(count), count)


def browsing(kinds: Sequence[str]) -> Bools:
    """Which of these kinds are neither a purchase nor its return."""
    return np.array([family(kind) not in ("buy", "return") for kind in kinds], bool)


@dataclass(frozen=True, eq=False)
class Weights:
    """What later events are worth in one data set, so that a live purchase equals a row of its export."""

    own: Mapping[str, float]
    """By the key of a kind, or by its family."""
    plain: str
    """The kind of an event that names none."""
    unit: float
    """The usual weight that counts as 1 here. In an export of orders it is a purchase's."""
    lowest: float | None
    """In a data set of ratings, the rating that a dislike gives."""
    sells: bool
    """Whether the data has purchases."""

    @classmethod
    def of(
        cls, kinds: Sequence[str], given: Mapping[str, float], plain: str, lowest: float | None
    ) -> "Weights":
        """For an export with these kinds of event, if any. `given` are the user's own weights."""
        sells = lowest is None and "buy" in map(family, (plain, *kinds))
        if not kinds:
            return cls({}, plain, usual_weight(plain), lowest, sells)
        own = {family(kind): weight for kind, weight in given.items()} | dict(given)
        own.setdefault("return", return_weight(given))
        return cls(own, plain, 1, lowest, sells)

    def __call__(self, kind: str | None) -> float:
        """NaN if the kind has no weight."""
        kind = kind or self.plain
        return self.own.get(key(kind), self.own.get(family(kind), usual_weight(kind))) / self.unit

    @property
    def names(self) -> list[str]:
        """The kinds to offer someone who gave an unknown one."""
        return [name for name in dict.fromkeys([*_FAMILIES, *self.own]) if name != "rating"]

    def weighed(self, log: Events, kinds: Sequence[str]) -> Events:
        """Later events with their weights here. Where a kind has none, its events keep their own."""
        may_be_browsing = bool(self.own) and self.sells
        if log.kind is None and log.weight is None and self(None) == 1 and not may_be_browsing:
            return log
        kind = np.full(len(log), -1) if log.kind is None else log.kind
        weight = np.array([*map(self, kinds), self(None)])[kind]
        if (unknown := np.isnan(weight)).any():
            weight[unknown] = 1 if log.weight is None else log.weight[unknown] / self.unit
        against, rating = weight < 0, log.rating
        if self.lowest is not None:
            rating = np.full(len(log), np.nan) if rating is None else rating
            rating = np.where(against & ~(rating > 0), self.lowest, rating)
            return replace(log, rating=rating, count=None, weight=None)
        if rating is not None:
            weight[~np.isnan(rating) & ~against] = 1
        looks = browsing([*kinds, self.plain])[kind] & self.sells
        return replace(
            log,
            count=signed_counts(log.count, kinds, kind, weight),
            weight=None if (weight == 1).all() else weight,
            browsed=looks if looks.any() else None,
        )

    def joined(self, earlier: Events, weighed: Events) -> Events:
        """One log, in which a later purchase lifts an earlier dislike."""
        log = earlier.then(weighed)
        return log if self.lowest is not None else with_dislikes(log, 1 / self.unit)


def with_dislikes(log: Events, view: float = 1) -> Events:
    """An event of negative weight is the lowest rating, unless more than a `view` of the item follows it."""
    if log.weight is None or log.kind is None:
        return log
    against = log.weight < 0
    if log.rating is not None:  # Those that an earlier call left standing.
        against |= (log.rating == 0) & (log.kind >= 0)
    if not against.any():
        return log
    telling = np.flatnonzero(against | (log.weight > view) & (log.worth > 0))
    last = telling[replace(log, rating=None).take(telling).latest]
    rating = np.where(against, np.nan, np.nan if log.rating is None else log.rating)
    rating[last[against[last]]] = 0
    # A dislike that stands is like any other rating: an event worth 1. One that was lifted is worth nothing.
    return replace(log, rating=rating, weight=np.where(against, rating == 0, log.weight))
