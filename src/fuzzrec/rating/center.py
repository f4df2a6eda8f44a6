"""What a rating is expected to be before taste comes into it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from fuzzrec.arrays import Floats, Ints, Rows
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.partitions import Partitioned
from fuzzrec.fuzzy.scale import Scale
from fuzzrec.lazy import Lazy
from fuzzrec.ranking.query import Query
from fuzzrec.similarity.co_ratings import Rated
from fuzzrec.similarity.measures import Measure
from fuzzrec.similarity.ratings import Neighborhood

DAMPING = 5.0
"""A bias counts as if this many more ratings had shown none."""


@dataclass(frozen=True, eq=False)
class Center:
    """An item's level plus a user's offset, which any visitor's ratings give at once."""

    name: str
    levels: Floats
    """One per item, and a last one, at -1, for items that are unknown."""
    damping: float

    @classmethod
    def user_mean(cls, data: Dataset) -> "Center":
        return cls("user mean", np.full(len(data.items) + 1, _mean(data)), 0)

    @classmethod
    def item_mean(cls, data: Dataset) -> "Center":
        counts, sums = data.item_counts, _by_user(data).sum(partial(_item_sums, len(data.items)))
        means = np.where(counts > 0, sums / np.maximum(counts, 1), mean := _mean(data))
        return cls("item mean", np.append(means, mean), np.inf)

    @classmethod
    def baseline(cls, data: Dataset) -> "Center":
        """The mean plus damped user and item biases: a ridge regression, solved by conjugate gradients."""
        from scipy.sparse.linalg import LinearOperator, cg

        mean, size, per_item = _mean(data), len(data.items), data.item_counts + DAMPING
        tables = _by_user(data).through(partial(_Equations.of, mean, size)).kept()
        # With the users' biases eliminated, the system is only as large as the catalog.
        system = LinearOperator(
            (size, size),
            lambda b: per_item * b - tables.sum(partial(_Equations.through_users, biases=b)),
            dtype=float,
        )
        scaling = LinearOperator((size, size), lambda b: b / per_item, dtype=float)
        biases, _ = cg(system, np.sum([table.target for table in tables], axis=0), rtol=1e-7, M=scaling)
        return cls("baseline", mean + np.append(biases, 0), DAMPING)

    def offsets(self, ratings: Rows) -> Floats:
        """Each user's offset, from their row of ratings."""
        total = ratings.sums(ratings.value - self.levels[ratings.column])
        offsets: Floats = total / np.maximum(ratings.sizes + self.damping, 1)
        return offsets

    def expected(self, ratings: Rows, row: Ints, item: Ints) -> Floats:
        return self.offsets(ratings)[row] + self.levels[item]


class Residuals:
    """A data set's ratings around a center, by user and by item. Each is derived when it is first needed."""

    def __init__(self, data: Dataset, center: Callable[[Dataset], Center]) -> None:
        self.data, self.center = data, Lazy(center, data)
        self.by_user = Lazy(_around, self.center, data, None)
        self.by_item = Lazy(_by_item, self.by_user, data)

    def of(self, ratings: Rows) -> Rated:
        """For users' rows of ratings, known or not."""
        return _around(self.center, self.data, ratings)

    def of_query(self, query: Query) -> Rated:
        """For `Query.once`."""
        return self.of(query.ratings)

    def deviations(self) -> tuple[Rows, Rows]:
        return self.by_user().deviations, self.by_item().deviations

    def rows(self, measure: Measure, of_users: bool) -> Rated:
        """The users' or the items' rows, with deviations only if the measure looks at them."""
        if measure.uses_deviations:
            return self.by_user() if of_users else self.by_item()
        return Rated(*[self.data.by_user if of_users else self.data.by_item] * 2)

    def partitions(self, measure: Measure) -> Partitioned[Rated]:
        """The users' rows, a partition at a time."""
        center = self.center() if measure.uses_deviations else None
        return _by_user(self.data).through(partial(_rated, center, self.data.scale))

    def neighborhood(self, measure: Measure, of_users: bool) -> Neighborhood:
        columns = self.rows(measure, not of_users)
        return Neighborhood(measure, columns, self.data.shape[not of_users], self.data.scale)


class _Equations(NamedTuple):
    """One partition's share of the system that gives the items' biases."""

    rated: Any
    """A sparse table of who rated what."""
    per_user: Floats
    target: Floats

    @classmethod
    def of(cls, mean: float, width: int, rows: Rows) -> "_Equations":
        from scipy.sparse import csr_array

        rated = csr_array((np.ones(len(rows.column)), rows.column, rows.start), shape=(rows.height, width))
        per_user, totals = rows.sizes + DAMPING, np.bincount(rows.column, rows.value - mean, width)
        return cls(rated, per_user, totals - rated.T @ (rows.sums(rows.value - mean) / per_user))

    def through_users(self, biases: Floats) -> Floats:
        return np.asarray(self.rated.T @ (self.rated @ biases / self.per_user))


def _by_user(data: Dataset) -> Partitioned[Rows]:
    return data.partitions.through(attrgetter("by_user")) if data.on_disk else Partitioned.of(data.by_user)


def _item_sums(width: int, rows: Rows) -> Floats:
    return np.bincount(rows.column, rows.value, width).astype(float)


def _around(center: Lazy[Center], data: Dataset, ratings: Rows | None) -> Rated:
    return _rated(center(), data.scale, data.by_user if ratings is None else ratings)


def _rated(center: Center | None, scale: Scale, ratings: Rows) -> Rated:
    if center is None:
        return Rated(ratings, ratings)
    deviations = (ratings.value - center.expected(ratings, ratings.row, ratings.column)) / scale.span
    # Someone who rates everything 0.1 must not correlate with others through rounding.
    return Rated(ratings, ratings.with_values(np.where(np.abs(deviations) < 1e-9, 0, deviations)))


def _by_item(by_user: Lazy[Rated], data: Dataset) -> Rated:
    return Rated(data.by_item, by_user().deviations.transposed(len(data.items)))


def _mean(data: Dataset) -> float:
    return _by_user(data).sum(_total) / len(data) if len(data) else data.scale.middle


def _total(rows: Rows) -> float:
    return float(rows.value.sum())
