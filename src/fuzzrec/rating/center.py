"""What a rating is expected to be before taste comes into it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fuzzrec.arrays import Floats, Ints, Rows
from fuzzrec.data.dataset import Dataset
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
        rows = data.by_item.padded(len(data.items) + 1)
        return cls("item mean", np.where(rows.sizes > 0, rows.means(), _mean(data)), np.inf)

    @classmethod
    def baseline(cls, data: Dataset) -> "Center":
        """The mean plus damped user and item biases: a ridge regression, solved by conjugate gradients."""
        from scipy.sparse import csr_array
        from scipy.sparse.linalg import LinearOperator, cg

        rows, mean, size = data.by_user, _mean(data), len(data.items)
        rated = csr_array((np.ones(len(data)), rows.column, rows.start), shape=data.shape)
        per_user, per_item = rows.sizes + DAMPING, np.bincount(rows.column, minlength=size) + DAMPING
        # With the users' biases eliminated, the system is only as large as the catalog.
        system = LinearOperator(
            (size, size), lambda b: per_item * b - rated.T @ (rated @ b / per_user), dtype=float
        )
        totals = np.bincount(rows.column, rows.value - mean, size)
        target = totals - rated.T @ (rows.sums(rows.value - mean) / per_user)
        scaling = LinearOperator((size, size), lambda b: b / per_item, dtype=float)
        biases, _ = cg(system, target, rtol=1e-7, M=scaling)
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

    def neighborhood(self, measure: Measure, of_users: bool) -> Neighborhood:
        columns = self.rows(measure, not of_users)
        return Neighborhood(measure, columns, self.data.shape[not of_users], self.data.scale)


def _around(center: Lazy[Center], data: Dataset, ratings: Rows | None) -> Rated:
    ratings = data.by_user if ratings is None else ratings
    deviations = (ratings.value - center().expected(ratings, ratings.row, ratings.column)) / data.scale.span
    # Someone who rates everything 0.1 must not correlate with others through rounding.
    return Rated(ratings, ratings.with_values(np.where(np.abs(deviations) < 1e-9, 0, deviations)))


def _by_item(by_user: Lazy[Rated], data: Dataset) -> Rated:
    return Rated(data.by_item, by_user().deviations.transposed(len(data.items)))


def _mean(data: Dataset) -> float:
    return float(data.by_user.value.mean()) if len(data) else data.scale.middle
