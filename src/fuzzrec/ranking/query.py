"""The people that a model is asked about: known users and visitors alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fuzzrec.arrays import Bools, Floats, Ints, Rows
from fuzzrec.data.catalog import Catalog
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.events import Events
from fuzzrec.data.ids import Ids
from fuzzrec.errors import FuzzrecError, NotFoundError
from fuzzrec.fuzzy.membership import liking
from fuzzrec.fuzzy.scale import Scale
from fuzzrec.lazy import Shared
from fuzzrec.ranking.history import History

Ratings = Mapping[Any, float | None]
"""Ratings by item id. None takes back a rating that the user had given."""

_SOMEONE = Ids(pl.Series([0]))


class Taste(NamedTuple):
    """A stated taste, such as genres=Horror, and how far each item belongs to it."""

    condition: str
    memberships: Floats
    wanted: bool
    required: bool = False
    """Whether an item counts only as far as it belongs."""


class Person(NamedTuple):
    """Someone in the data, or at -1 a visitor, and what they did after their events there."""

    user: int = -1
    ratings: Ratings | None = None
    history: Sequence[int] = ()
    """Items by position, oldest first."""
    cart: Sequence[int] = ()
    in_order: bool = True
    """Whether the ratings follow one another as given, or all came at once."""
    events: Events | None = None
    """What they did after the data's events and before all the above, weighed for that data."""
    did: Mapping[int, str] = MappingProxyType({})
    """By the item of such an event, the verb for it."""

    def later(self, data: Dataset) -> list[tuple[int, float, int]]:
        """Their new events: the item, its rating (NaN for a plain choice) and the moment."""
        if not hasattr(ratings := {} if self.ratings is None else self.ratings, "items"):
            raise FuzzrecError("Give ratings by item id, such as {1214: 5, 1: 2}.")
        stated = {position(data, item): checked(item, r, data.scale) for item, r in ratings.items()}
        events = [
            (item, r, at * self.in_order) for at, (item, r) in enumerate(stated.items()) if r is not None
        ]
        chosen = [*enumerate(self.history), *((len(self.history), item) for item in self.cart)]
        if chosen and not data.implicit:  # On a scale of ratings, a choice is a like unless they rated it.
            rated = (data.ratings_of(self.user) if self.user >= 0 else {}) | {i: r for i, r, _ in events}
            like = data.scale.like
            return events + [(item, rated.get(item, like), len(stated) + at) for at, item in chosen]
        return events + [(item, np.nan, len(stated) + at) for at, item in chosen]

    def earlier(self, data: Dataset) -> Events:
        """Their events there, less those of the ratings that they take back."""
        own = data.events_of(self.user)
        taken_back = [position(data, item) for item, rating in (self.ratings or {}).items() if rating is None]
        return own.take(~np.isin(own.item, taken_back)) if taken_back and len(own) else own


@dataclass(frozen=True, eq=False)
class Query(Shared):
    """A row per person. It carries all that is known about them, so a visitor needs no refit."""

    ratings: Rows
    scale: Scale
    seen: Rows
    """Everything rated, and whatever else they have had."""
    user: Ints
    """Each person's position among the data's users, or -1."""
    order: Floats | None = None
    """For each rating, a number that is larger for later ones."""
    history: History | None = None
    """None for data with neither an order, nor baskets, nor repeats."""
    tastes: tuple[Taste, ...] = ()
    """Shared by all rows."""
    chosen: tuple[int, ...] = ()
    """Items of one person's session or cart. They count as liked, though the person gave no rating."""
    did: Mapping[int, str] = field(default_factory=dict)
    """`Person.did`, for one person."""
    purchases: History | None = None
    """The history without its views and the like, where it has any."""
    traits: Catalog | None = None
    """One row, shared by all, in place of the traits that the data has for these users."""

    @classmethod
    def everyone(cls, data: Dataset, whole: Dataset | None = None) -> "Query":
        """Every user, and at -1 someone about whom nothing is known. The data may be cut from a `whole`."""
        if whole is None:
            # Fitting and asking share these tables, which are as large as the data.
            shared: Query | None = data.shared.get(cls)
            if shared is None:
                shared = data.shared[cls] = cls.everyone(data, data)
            return replace(shared)
        pairs, merged, height = data.pairs, data.merged, len(data.users) + 1
        seen = ratings = data.by_user.padded(height)
        if merged is not pairs:
            seen = Rows.group(merged.user, merged.item, np.ones(len(merged)), data.shape).padded(height)
        order = history = purchases = None
        if whole.ordered and pairs.order is not None:
            order = Rows.group(pairs.user, pairs.item, pairs.order, data.shape).value
        if _has_history(whole):
            history = History.of(data, ratings, whole.ordered or data.ordered)
        if data.log.browsed is not None:
            purchases = History.of(data, ratings, whole.ordered or data.ordered, browsing=False)
        users = np.append(np.arange(height - 1), -1).astype(np.int32)
        return cls(ratings, data.scale, seen, users, order, history, purchases=purchases)

    @classmethod
    def of_visitors(cls, ratings: Rows, scale: Scale) -> "Query":
        """People who are known by a row of ratings each, and by nothing else."""
        return cls(ratings, scale, ratings, np.full(ratings.height, -1, np.int32))

    @classmethod
    def of_people(cls, data: Dataset, people: Sequence[Person]) -> "Query":
        """Their new events follow their own in the data, as the events of `Model.updated` do."""
        later = [(row, *event) for row, person in enumerate(people) for event in person.later(data)]
        log = Events.stack([_of_row(person.earlier(data), row) for row, person in enumerate(people)])
        if not data.ordered:
            log = replace(log, time=None, step=log.unordered_steps if _has_history(data) else None)
        if live := [_of_row(person.events, row) for row, person in enumerate(people) if person.events]:
            log = data.weights.joined(log, Events.stack(live))
        if later:
            row, item, rating, moment = np.transpose(later)
            time = (data.now if log.time is None else log.time.max(initial=data.now)) + 1 + moment
            log = log.then(
                Events(row.astype(np.int32), item.astype(np.int32), rating, time=time, step=moment)
            )
        ids = _SOMEONE if len(people) == 1 else Ids(pl.int_range(len(people), eager=True))
        query = cls.everyone(replace(data, users=ids, held=log, declared_scale=data.scale), data)
        users = np.array([person.user for person in people], np.int32)
        chosen = (*people[0].history, *people[0].cart)
        return replace(query.take(np.arange(len(people))), user=users, chosen=chosen, did=people[0].did)

    @property
    def height(self) -> int:
        return len(self.user)

    @property
    def likings(self) -> Floats:
        """Each rating as a degree of liking."""
        return liking(self.ratings.value, self.scale)

    @property
    def had(self) -> Bools:
        """For each rating, whether they did more than look at the item."""
        if self.purchases is None:
            return np.ones(len(self.ratings.column), bool)
        return np.bincount(self.purchases.entries(self.ratings), minlength=len(self.ratings.column)) > 0

    @property
    def stated(self) -> Rows:
        """The ratings as a reason may speak of them: NaN for an item that was only chosen."""
        ratings = self.ratings
        return (
            ratings._replace(value=np.where(np.isin(ratings.column, self.chosen), np.nan, ratings.value))
            if self.chosen
            else ratings
        )

    def take(self, rows: Ints) -> "Query":
        rows = rows % self.height
        ratings = self.ratings.take(rows)
        order = None if self.order is None else self.ratings._replace(value=self.order).take(rows).value
        seen = ratings if self.seen is self.ratings else self.seen.take(rows)
        return Query(
            ratings,
            self.scale,
            seen,
            self.user[rows],
            order,
            self.history and self.history.take(rows),
            self.tastes,
            traits=self.traits,
            purchases=self.purchases and self.purchases.take(rows),
        )


def _has_history(data: Dataset) -> bool:
    return data.ordered or data.repeats or data.has_baskets


def _of_row(events: Events, row: int) -> Events:
    return replace(events, user=events.user + row) if row else events


def position(data: Dataset, item: object) -> int:
    """Where an item is, which must be known."""
    if (found := data.items.find(item)) < 0:
        raise NotFoundError(f"No item has the id {item!r}.")
    return found


def checked(item: object, rating: object, scale: Scale) -> float | None:
    """A rating, which must be on the scale."""
    if rating is None:
        return None
    if not isinstance(rating, Real) or not scale.low <= float(rating) <= scale.high:
        raise FuzzrecError(f"The rating {rating!r} for item {item!r} is not on the scale of {scale}.")
    return float(rating)
