"""The people that a model is asked about: known users and visitors alike."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fuzzrec.arrays import Floats, Ints, Rows
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.events import Events
from fuzzrec.data.ids import Ids
from fuzzrec.errors import FuzzrecError, NotFoundError
from fuzzrec.fuzzy.membership import liking
from fuzzrec.fuzzy.scale import Scale
from fuzzrec.lazy import Shared

Ratings = Mapping[Any, float | None]
"""Ratings by item id. None takes back a rating that the user had given."""

_SOMEONE = Ids(pl.Series([0]))


class Taste(NamedTuple):
    """A stated taste, such as genres=Horror, and how far each item belongs to it."""

    condition: str
    memberships: Floats
    wanted: bool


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
    tastes: tuple[Taste, ...] = ()
    """Shared by all rows."""

    @classmethod
    def everyone(cls, data: Dataset) -> "Query":
        """Every user, and at -1 someone about whom nothing is known."""
        pairs, merged, height = data.pairs, data.merged, len(data.users) + 1
        seen = ratings = data.by_user.padded(height)
        if merged is not pairs:
            seen = Rows.group(merged.user, merged.item, np.ones(len(merged)), data.shape).padded(height)
        order = (
            None if pairs.order is None else Rows.group(pairs.user, pairs.item, pairs.order, data.shape).value
        )
        return cls(ratings, data.scale, seen, np.append(np.arange(height - 1), -1).astype(np.int32), order)

    @classmethod
    def of_visitors(cls, ratings: Rows, scale: Scale) -> "Query":
        """People who are known by a row of ratings each, and by nothing else."""
        return cls(ratings, scale, ratings, np.full(ratings.height, -1, np.int32))

    @classmethod
    def of_people(cls, data: Dataset, people: list[tuple[int, Ratings]]) -> "Query":
        """Users by position, or -1 for a visitor, each with ratings that follow their own events."""
        places, rows, given = [np.empty(0, int)], [], []
        for row, (user, ratings) in enumerate(people):
            if not hasattr(ratings, "items"):
                raise FuzzrecError("Give ratings by item id, such as {1214: 5, 1: 2}.")
            stated = {position(data, item): checked(item, r, data.scale) for item, r in ratings.items()}
            given += [(row, item, rating) for item, rating in stated.items() if rating is not None]
            own = data.events_by_user.column[data.events_by_user.span(user)] if user >= 0 else places[0]
            if taken_back := [item for item, rating in stated.items() if rating is None]:
                own = own[~np.isin(data.log.item[own], taken_back)]
            places.append(own)
            rows.append(len(own))
        older = replace(data.log.take(np.concatenate(places)), user=np.repeat(np.arange(len(rows)), rows))
        row_of, item_of, rating = np.reshape(given, (-1, 3)).T
        log = older.then(Events(row_of.astype(np.int32), item_of.astype(np.int32), rating))
        ids = _SOMEONE if len(people) == 1 else Ids(pl.int_range(len(people), eager=True))
        query = cls.everyone(replace(data, users=ids, log=log, declared_scale=data.scale))
        return replace(query.take(np.arange(len(people))), user=np.array([u for u, _ in people], np.int32))

    @property
    def height(self) -> int:
        return len(self.user)

    @property
    def likings(self) -> Floats:
        """Each rating as a degree of liking."""
        return liking(self.ratings.value, self.scale)

    def take(self, rows: Ints) -> "Query":
        rows = rows % self.height
        ratings = self.ratings.take(rows)
        order = None if self.order is None else self.ratings._replace(value=self.order).take(rows).value
        seen = ratings if self.seen is self.ratings else self.seen.take(rows)
        return Query(ratings, self.scale, seen, self.user[rows], order, self.tastes)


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
