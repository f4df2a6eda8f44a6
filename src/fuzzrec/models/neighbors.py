"""Al-Shamri and Al-Ashwal's fuzzy-weighted collaborative filtering, by user and by item."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, cast

import numpy as np
import polars as pl
from pydantic import BeforeValidator, Field, FiniteFloat

from fuzzrec.arrays import Floats, Ints, Rows
from fuzzrec.data.ids import Id, Ids
from fuzzrec.errors import FuzzrecError
from fuzzrec.fuzzy.membership import liked, liking
from fuzzrec.fuzzy.partition import PARTITIONS, Partition
from fuzzrec.kernels.scoring import contributions, product
from fuzzrec.models.base import Model
from fuzzrec.models.center import Center
from fuzzrec.models.explanation import Evidence, Term
from fuzzrec.models.neighborhood import Measure, Neighborhood, RatingSimilarity, Residuals, ordered
from fuzzrec.models.profiles import Profiles, Ratings
from fuzzrec.models.settings import Count, NotNegative, Positive, one_of

MEASURES = ("auto", "pearson", "cosine", "mean-weight", "difference", "liking")


def _numbers(value: Any) -> Any:
    return value.split(",") if isinstance(value, str) else value


@dataclass(kw_only=True, eq=False)
class Neighbors(Model):
    """Predicts center + sum(similarity * deviation) / (sum(similarity) + damping), after Resnick."""

    k: Count = 40
    similarity: Annotated[str | RatingSimilarity, one_of("similarity", MEASURES)] = "auto"
    """A name, or your own function of `CoRatings`. "auto" is "pearson" for ratings and "liking" for lists."""
    partition: Annotated[str | Partition | None, one_of("partition", PARTITIONS)] = "deviation-narrow"
    """The fuzzy sets behind the weight of each common item. None leaves the measure unweighted."""
    weighting: Annotated[str, one_of("weighting", ("numerator", "factor"))] = "factor"
    """The paper puts each weight in the numerator; "factor" multiplies by their mean, squared."""
    table: Annotated[tuple[FiniteFloat, ...], Field(min_length=2), BeforeValidator(_numbers)] = (
        0.8,
        0.4,
        0,
        -0.4,
        -0.8,
    )
    """For the "difference" similarity: the worth of each gap between two ratings, from none to the widest."""
    min_overlap: Count = 1
    shrinkage: NotNegative = 100
    """A similarity over n common items is multiplied by n / (n + shrinkage)."""
    power: Positive = 1.5
    """Similarities are raised to this, which favors the nearest."""
    choose: Annotated[str, one_of("way to choose neighbors", ("once", "per-target"))] = "per-target"
    """The k nearest overall, or for each prediction the k nearest that can vote on it."""
    center: Annotated[str, one_of("center", ("mean", "baseline"))] = "baseline"
    """What deviations are measured from: the plain mean, or damped user and item biases."""
    damping: NotNegative = 0.03

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.similarity == "mean-weight" and self.partition is None:
            raise FuzzrecError("The mean-weight similarity needs a partition to take its weights from.")

    def _learn(self) -> None:
        if not len(self.data):
            raise FuzzrecError("A neighbor model needs ratings. For a catalog alone, use the content model.")

    def _measure(self, for_lists: bool) -> Measure:
        partition = PARTITIONS[self.partition] if isinstance(self.partition, str) else self.partition
        similarity, shrinkage = self.similarity, self.shrinkage
        if similarity == "auto":
            # A cosine of whole sets is already small where little is common, so it needs less shrinking.
            similarity, shrinkage = ("liking", shrinkage / 10) if for_lists else ("pearson", shrinkage)
        return Measure(
            similarity, partition, self.weighting, self.min_overlap, shrinkage, self.power, self.table
        )

    @cached_property
    def _residuals(self) -> Residuals:
        return Residuals(self.data, self._center)

    @cached_property
    def _list_residuals(self) -> Residuals:
        return (
            self._residuals if self._measure(for_lists=True).uses_deviations else Residuals(self.data, None)
        )

    @cached_property
    def _for_lists(self) -> Neighborhood:
        return self._neighborhood(self._measure(for_lists=True), self._list_residuals)

    @cached_property
    def _for_ratings(self) -> Neighborhood:
        return self._neighborhood(self._measure(for_lists=False), self._residuals)

    @abstractmethod
    def _neighborhood(self, measure: Measure, residuals: Residuals) -> Neighborhood: ...

    def _resnick(self, total: Floats, weight: Floats) -> dict[str, Floats]:
        mean = np.divide(total, weight + self.damping, out=np.full(len(total), np.nan), where=weight > 0)
        return {"neighbors": self.data.scale.span * mean}


@dataclass(kw_only=True, eq=False)
class UserNeighbors(Neighbors):
    """Asks the users whose ratings are most like yours. Lists rank by sum(similarity * liking) over them.

    Neighbors are found when asked for, so a visitor is served exactly as a known user is.
    """

    kind = "user-neighbors"

    def neighbors(self, user: Id | None = None, *, ratings: Ratings | None = None) -> pl.DataFrame:
        """The k users behind someone's lists, whom explanations never name: `user`, `similarity`.

        With no argument, everyone's: `user`, `neighbor`, `similarity`.
        """
        if user is None and ratings is None:
            return _pairs(
                self._for_lists.all_nearest(self._list_residuals.by_user, self.k), self.data.users, "user"
            )
        found = _pairs(ordered(self._nearest(self.profile(user, ratings))), self.data.users, "someone")
        return found.select(pl.col("neighbor").alias("user"), "similarity")

    @cached_property
    def _center(self) -> Center:
        return Center.user_mean(self.data) if self.center == "mean" else Center.baseline(self.data)

    def _neighborhood(self, measure: Measure, residuals: Residuals) -> Neighborhood:
        return Neighborhood(measure, residuals.by_item, len(self.data.users), self.data.scale)

    @cached_property
    def _likings(self) -> Rows:
        return self.data.by_user.holding(liking(self.data.by_user.value, self.data.scale))

    def _nearest(self, profiles: Profiles) -> Rows:
        return self._for_lists.nearest(self._list_residuals.of(profiles.ratings), profiles.user, self.k)

    def _score(self, profiles: Profiles) -> Floats:
        return product(self._nearest(profiles), self._likings, len(self.data.items))

    def _evidence(self, profile: Profiles, targets: Ints) -> Evidence:
        nearest = self._nearest(profile)
        votes = contributions(nearest, self._likings, targets, len(self.data.items))
        # A count of one or two would all but point at somebody's own rating.
        fans = (votes > nearest.value / 2).sum(axis=1).tolist()
        texts = [
            f"{n} people with similar taste liked it" if n > 2 else "known to people with similar taste"
            for n in fans
        ]
        return Evidence(
            np.zeros((len(targets), len(profile.ratings.column))),
            (Term("neighbors", votes.sum(axis=1), texts),),
        )

    def _adjustments(self, profiles: Profiles, row: Ints, item: Ints) -> dict[str, Floats]:
        query, voters = self._residuals.of(profiles.ratings), self._residuals.by_item.deviations
        per_target = self.choose == "per-target"
        return self._resnick(
            *self._for_ratings.votes(query, profiles.user, row, voters, item, self.k, per_target)
        )

    @cached_property
    def _similar(self) -> Model:
        return ItemNeighbors(**self.settings).restored(self.data, {})


@dataclass(kw_only=True, eq=False)
class ItemNeighbors(Neighbors):
    """Looks at how you rated the items most like this one.

    Lists rank by sum(liking * similarity) over your liked items, each speaking for its k nearest.
    """

    kind = "item-neighbors"

    def neighbors(self) -> pl.DataFrame:
        """Every item's k nearest: `item`, `neighbor`, `similarity`."""
        self._require_fit()
        return _pairs(cast(Rows, self._learned["nearest"]), self.data.items, "item")

    def _learn(self) -> None:
        super()._learn()
        self._learned["nearest"] = self._for_lists.all_nearest(self._list_residuals.by_item, self.k)

    @cached_property
    def _center(self) -> Center:
        return Center.item_mean(self.data) if self.center == "mean" else Center.baseline(self.data)

    def _neighborhood(self, measure: Measure, residuals: Residuals) -> Neighborhood:
        return Neighborhood(measure, residuals.by_user, len(self.data.items), self.data.scale)

    def _links(self, profiles: Profiles) -> tuple[Rows, Rows]:
        """Weights on the rated items, and the relation to spread them through."""
        weights = profiles.ratings.holding(liked(liking(profiles.ratings.value, self.data.scale)))
        if "nearest" in self._learned:
            return weights, cast(Rows, self._learned["nearest"])
        # `similar` needs only a basket's rows, and whole, so that a filtered list is still refilled.
        rows = self._for_lists.nearest(
            self._list_residuals.by_item.take(weights.column), weights.column, len(self.data.items)
        )
        return Rows(weights.start, np.arange(rows.height, dtype=np.int32), weights.value), rows

    def _score(self, profiles: Profiles) -> Floats:
        return product(*self._links(profiles), len(self.data.items))

    def _evidence(self, profile: Profiles, targets: Ints) -> Evidence:
        return Evidence(contributions(*self._links(profile), targets, len(self.data.items)))

    @cached_property
    def _similar(self) -> Model:
        return self.restored(self.data, {})

    def _adjustments(self, profiles: Profiles, row: Ints, item: Ints) -> dict[str, Floats]:
        query, voters = self._residuals.by_item, self._residuals.of(profiles.ratings).deviations
        own, per_target = np.arange(len(self.data.items)), self.choose == "per-target"
        return self._resnick(*self._for_ratings.votes(query, own, item, voters, row, self.k, per_target))


def _pairs(found: Rows, ids: Ids, name: str) -> pl.DataFrame:
    similarity = found.value.astype(float)
    return pl.DataFrame(
        {name: ids.take(found.row), "neighbor": ids.take(found.column), "similarity": similarity}
    )
