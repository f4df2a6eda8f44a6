"""What the default model's signals are fitted on."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from fuzzrec.arrays import Bools, Floats, Ints, Rows
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.partitions import Partitioned
from fuzzrec.kernels.scoring import bend_below_half, later_counts, unit_rows
from fuzzrec.lazy import Shared, Value
from fuzzrec.ranking.accuracy import top_quarter
from fuzzrec.ranking.everyone import Everyone
from fuzzrec.ranking.query import Query
from fuzzrec.similarity.attributes import AttributeSimilarity

ESTABLISHED = 20
"""With this many ratings, a user or an item no longer has a cold start."""
LONGEST = 10_000
"""A longer history or basket, such as a bot's, relates only this many of its items."""
SPARSE = 10_000
"""Below this many co-ratings for a typical user, the relation alone misses much that other signals find."""


class Recipe(NamedTuple):
    """The settings that validation can choose, with the values that it starts from."""

    ridge: float = 35
    sharpness: float = 1
    novelty: float = 0.05
    half_life: float = 0


@dataclass(frozen=True)
class Appeal:
    """How much each rating of a query pulls related items up, or as a dislike pushes them down."""

    sharpness: float
    half_life: float
    graded: bool
    dislikes: bool

    def memberships(self, likings: Floats) -> Floats:
        """How far each rating belongs to "liked"."""
        return likings**self.sharpness if self.graded else top_quarter(likings).astype(likings.dtype)

    def __call__(self, query: Query) -> Rows:
        weights = self.memberships(likings := query.likings.astype(np.float32))
        # At 0.375 "disliked" gives way to "indifferent", so nothing that is called a dislike ever pulls.
        ends = -0.25 * self.dislikes, -0.1 * self.dislikes, 0.0, 0.5**self.sharpness * self.graded
        bend_below_half(weights, likings, ends)
        if self.half_life and (later := query.once(ages)) is not None:
            # An old favorite still says something, so it fades to half rather than to nothing.
            weights *= 0.5 + 0.5 * np.exp2(-later / self.half_life)
        return query.ratings.with_values(weights)


@dataclass(frozen=True)
class Unit:
    """A query's weights, scaled so that each person's have a length of 1."""

    weights: Callable[[Query], Rows]

    def __call__(self, query: Query) -> Rows:
        weights = query.once(self.weights)
        return weights.with_values(unit_rows(weights))


@dataclass(frozen=True, eq=False)
class Training(Shared):
    data: Dataset
    similarity: AttributeSimilarity | None
    """None where attributes are not to be used."""
    recipe: Recipe
    appeal: Appeal
    links: int
    """How many links an item may keep."""
    goal: str = "overall"
    """"overall", "next", "cart" or "similar"."""
    only: frozenset[str] | None = None
    """The signals that the rules use, once that is known."""
    fixed: bool = False
    """Whether the rules are the fixed ones."""
    whole: Dataset | None = None
    """All the data, while signals are tried on a part of it."""
    kept: dict[Callable[..., Any], Any] = field(default_factory=dict)
    """What `for_all_goals` has derived."""

    def but(self, **changes: Any) -> "Training":
        """For another goal or other signals. What one goal alone derived is let go with it."""
        other = replace(self, **changes)
        if other.goal == self.goal:
            vars(other)["derived"] = self.derived
        return other

    def for_all_goals(self, derive: Callable[["Training"], Value]) -> Value:
        """As `once`, for what is slow to derive and does not depend on the goal."""
        if derive not in self.kept:
            self.kept[derive] = derive(self)
        value: Value = self.kept[derive]
        return value

    @property
    def all_data(self) -> Dataset:
        """Which signals are tried depends on this, so that the final fit makes the same choice."""
        return self.data if self.whole is None else self.whole

    @property
    def people(self) -> Partitioned[Query]:
        """Every user. A signal takes what it needs from one partition at a time, and adds it up."""
        return Everyone(self.data).partitions

    @property
    def sparse(self) -> bool:
        counts = self.all_data.item_counts
        return bool(counts @ counts < SPARSE * len(self.all_data.users))

    def wants(self, name: str) -> bool:
        """Whether a signal will be used. One that is costly to fit asks first."""
        return self.only is None or name in self.only


def sample(training: Training) -> Dataset:
    """For a signal that is no sum over users. It is all of the data, unless that has millions of events."""
    return training.data.sample()


def ages(query: Query) -> Floats | None:
    """For each rating, how many its user gave after it. None without an order."""
    return None if query.order is None else later_counts(query.ratings.start, query.order)


def only(query: Query, keep: Bools) -> Query:
    """The same people with only these of their ratings, and no history of events."""
    ratings = query.ratings.where(keep)
    return Query(
        ratings, query.scale, ratings, query.user, None if query.order is None else query.order[keep]
    )


def most_rated(counts: Ints, limit: int) -> Ints:
    """Up to `limit` items that have any rating, in rising order of position."""
    order = np.argsort(-counts, kind="stable")[:limit]
    return np.sort(order[counts[order] > 0])


def cold_weights(appeal: Rows, counts: Ints) -> tuple[Floats, Floats]:
    """For the signals that help a short history: each rating's weight, and how far its item is well known."""
    weights = appeal.value / np.sqrt(appeal.sizes[appeal.row])
    weights[weights < 0] *= 3  # A dislike must outweigh the lift that its relatives get from popularity.
    own = counts[appeal.column]
    return weights, own / (own + 10)
