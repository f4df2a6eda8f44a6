"""The people that a model is asked about: known users and visitors alike."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from fuzzrec.arrays import Floats, Ints, Rows
from fuzzrec.data.dataset import Dataset
from fuzzrec.errors import FuzzrecError, NotFoundError

Ratings = Mapping[Any, float | None]
"""Ratings by item id. None takes back a rating that the user had given."""


class Taste(NamedTuple):
    """A stated taste, such as genres=Horror, and how far each item belongs to it."""

    condition: str
    memberships: Floats
    wanted: bool


class Profiles(NamedTuple):
    """A row per person. They carry their own history, so a visitor needs no refit."""

    ratings: Rows
    times: Floats | None
    """One per rating."""
    seen: Rows
    """Everything rated, and whatever else was seen."""
    user: Ints
    """Each person's position among the data's users, or -1."""
    tastes: tuple[Taste, ...] = ()
    """Shared by all rows."""

    @classmethod
    def everyone(cls, data: Dataset) -> "Profiles":
        """Every user, and at -1 someone about whom nothing is known."""
        height = len(data.users) + 1
        seen = ratings = data.by_user.padded(height)
        if len(data.unrated.column):
            seen = ratings.plus(data.unrated.padded(height), len(data.items))
        user = np.append(np.arange(height - 1), -1).astype(np.int32)
        return cls(ratings, data.times_by_user, seen, user)

    def take(self, rows: Ints) -> "Profiles":
        rows = rows % len(self.user)
        ratings = self.ratings.take(rows)
        times = None if self.times is None else self.ratings._replace(value=self.times).take(rows).value
        seen = ratings if self.seen is self.ratings else self.seen.take(rows)
        return Profiles(ratings, times, seen, self.user[rows], self.tastes)

    def updated(self, ratings: Ratings, data: Dataset) -> "Profiles":
        """One person's profile with these ratings as their latest."""
        if not hasattr(ratings, "items"):
            raise FuzzrecError("Give ratings by item id, such as {1214: 5, 1: 2}.")
        changes = {position(data, item): _checked(item, rating, data) for item, rating in ratings.items()}
        given = {item: rating for item, rating in changes.items() if rating is not None}
        old = np.array([item not in changes for item in self.ratings.column.tolist()], bool)
        items = np.concatenate([self.ratings.column[old], np.array(list(given), np.int32)])
        order = np.argsort(items)
        values = np.concatenate([self.ratings.value[old], list(given.values())])
        times = np.zeros(len(old)) if self.times is None else self.times
        times = np.concatenate([times[old], np.full(len(given), np.inf)])[order]
        seen = rows = Rows.of_sizes([len(items)], items[order], values[order])
        if self.seen is not self.ratings:
            columns = np.union1d(np.setdiff1d(self.seen.column, list(changes)), items)
            seen = Rows.of_sizes([len(columns)], columns, np.ones(len(columns)))
        return Profiles(rows, None if self.times is None else times, seen, self.user, self.tastes)


def position(data: Dataset, item: object) -> int:
    """Where an item is, which must be known."""
    if (found := data.items.find(item)) < 0:
        raise NotFoundError(f"No item has the id {item!r}.")
    return found


def _checked(item: object, rating: object, data: Dataset) -> float | None:
    if rating is None:
        return None
    if not isinstance(rating, Real) or not data.scale.low <= float(rating) <= data.scale.high:
        raise FuzzrecError(f"The rating {rating!r} for item {item!r} is not on the scale of {data.scale}.")
    return float(rating)
