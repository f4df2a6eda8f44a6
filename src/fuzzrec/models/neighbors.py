"""Al-Shamri and Al-Ashwal's fuzzy-weighted collaborative filtering, by user and by item."""

from dataclasses import dataclass
from typing import Annotated, Any, cast

import polars as pl
from pydantic import BeforeValidator, Field, FiniteFloat

from fuzzrec.arrays import Ints, Rows
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.ids import Id, Ids
from fuzzrec.data.totals import history_lengths
from fuzzrec.errors import FuzzrecError
from fuzzrec.fuzzy.distance import DISTANCES
from fuzzrec.fuzzy.partition import PARTITIONS, Partition
from fuzzrec.fuzzy.scale import Scale
from fuzzrec.lazy import Lazy
from fuzzrec.models.base import Learned, Model, Parts
from fuzzrec.models.settings import Count, NotNegative, Positive, one_of
from fuzzrec.ranking.query import Ratings
from fuzzrec.ranking.ranker import Ranker
from fuzzrec.rating.center import Center, Residuals
from fuzzrec.rating.votes import NeighborVotes
from fuzzrec.signals.neighbors import AllNearItems, NearestItems, NearestUsers
from fuzzrec.similarity.attributes import AttributeSimilarity
from fuzzrec.similarity.comparer import Active
from fuzzrec.similarity.measures import COMPARISONS, MEASURES, TABLE, Measure, RatingSimilarity
from fuzzrec.similarity.partitioned import nearest_items, summable
from fuzzrec.similarity.ratings import ordered

VOTERS, LISTED_USERS = 40, 200
"""The default k. Few users vote for too few of the well-known items, so their lists can lose to `popular`."""


def _numbers(value: Any) -> Any:
    return value.split(",") if isinstance(value, str) else value


def _partition(value: Any) -> Any:
    return Partition.parse(value) if isinstance(value, str) and "(" in value else value


Sets = Annotated[str | Partition | None, BeforeValidator(_partition), one_of("partition", PARTITIONS)]
Table = Annotated[tuple[FiniteFloat, ...], Field(min_length=2), BeforeValidator(_numbers)]


@dataclass(kw_only=True, eq=False, frozen=True)
class Neighbors(Model[Learned]):
    """Predicts center + sum(similarity * deviation) / (sum(similarity) + damping), after Resnick."""

    k: Count | None = None
    """How many neighbors. None, the default for users, is 40 for ratings and 200 for lists."""
    similarity: Annotated[str | RatingSimilarity, one_of("similarity", ("auto", *MEASURES))] = "auto"
    """A name, or your own function of `CoRatings`. "auto" is "pearson" for ratings and "liking" for lists,
    except that lists from items use "resource-allocation"."""
    partition: Sets = "deviation-narrow"
    """The fuzzy sets behind the weight of each common item. None leaves the measure unweighted."""
    distance: Annotated[str, one_of("distance", DISTANCES)] = "euclidean"
    """The weight is 1 less this distance between the two ratings' membership vectors."""
    weighting: Annotated[str, one_of("weighting", ("numerator", "factor"))] = "factor"
    """The paper puts each weight in the numerator; "factor" multiplies by their mean, squared."""
    table: Table = TABLE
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
    comparisons: Count | None = COMPARISONS
    """How many others a rating may be compared with, on average. None compares all, however long it takes."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.similarity == "mean-weight" and self.partition is None:
            raise FuzzrecError("The mean-weight similarity needs a partition to take its weights from.")

    def _measure(self, auto: str) -> Measure:
        """`auto` is the similarity to use unless the settings name one."""
        partition = PARTITIONS[self.partition] if isinstance(self.partition, str) else self.partition
        similarity, shrinkage = self.similarity, self.shrinkage
        if similarity == "auto":
            # A cosine of whole sets is already small where little is common, so it needs less shrinking.
            similarity, shrinkage = auto, shrinkage if auto == "pearson" else shrinkage / 10
        rest = self.weighting, self.min_overlap, shrinkage, self.power, self.table, self.comparisons
        return Measure(similarity, partition, *rest, self.distance)

    def _residuals(self, data: Dataset, of_users: bool) -> Residuals:
        if not len(data):
            raise FuzzrecError("A neighbor model needs ratings. For a catalog alone, use the content model.")
        mean = Center.user_mean if of_users else Center.item_mean
        return Residuals(data, mean if self.center == "mean" else Center.baseline)

    def _parts(self, signal: NearestUsers | NearestItems, residuals: Residuals, items: Residuals) -> Parts:
        """`items` is what similar items are found from."""
        of_users, popularity = isinstance(signal, NearestUsers), items.data.popularity
        similar = AllNearItems(
            "similar items", items, Lazy(items.neighborhood, self._measure("liking"), False)
        )
        voters = Lazy(residuals.neighborhood, self._measure("pearson"), of_users)
        rankers = {"overall": Ranker((signal,), popularity), "similar": Ranker((similar,), popularity)}
        if items.data.on_disk:  # A new search would read every event.
            rankers["similar"] = rankers["overall"]
        per_target = self.choose == "per-target"
        return rankers, NeighborVotes(residuals, voters, of_users, self.k or VOTERS, per_target, self.damping)


@dataclass(kw_only=True, eq=False, frozen=True)
class UserNeighbors(Neighbors[None]):
    """Asks the users whose ratings are most like yours. Lists rank by sum(similarity * liking) over them.

    Each setting is a keyword, described beside its field in `Neighbors`.

    >>> import fuzzrec
    >>> fuzzrec.UserNeighbors(k=20).fit(fuzzrec.read()).recommend(user=42)["source"][0]
    'user-neighbors'
    """

    kind = "user-neighbors"

    @property
    def by_partitions(self) -> bool:
        return False

    def neighbors(self, user: Id | None = None, *, ratings: Ratings | None = None) -> pl.DataFrame:
        """The k users behind someone's lists, whom explanations never name.

        Args:
            user, ratings: Whose, as for `recommend`. With neither, everyone's.

        Returns:
            `user` and `similarity`, the nearest first; or for everyone, `user`, `neighbor` and `similarity`.

        >>> import fuzzrec
        >>> fuzzrec.UserNeighbors(k=5).fit(fuzzrec.read()).neighbors(42).shape
        (5, 2)
        """
        signal = cast(NearestUsers, self.fitted.ranker("overall").signals[0])
        if user is None and ratings is None:
            everyone = signal.residuals.rows(self._measure("liking"), True)
            return _pairs(signal.neighborhood().all_nearest(everyone, signal.k), self.data.users, "user")
        nearest = ordered(signal.nearest(self.fitted.known.query(user, ratings)))
        return _pairs(nearest, self.data.users, "someone").select(user="neighbor", similarity="similarity")

    def _assemble(self, data: Dataset, similarity: AttributeSimilarity, learned: None) -> Parts:
        residuals = self._residuals(data, True)
        neighborhood = Lazy(residuals.neighborhood, self._measure("liking"), True)
        signal = NearestUsers("similar users", residuals, neighborhood, self.k or LISTED_USERS)
        return self._parts(signal, residuals, self._residuals(data, False))


@dataclass(kw_only=True, eq=False, frozen=True)
class ItemNeighbors(Neighbors[Rows]):
    """Looks at how you rated the items most like this one.

    Lists rank by sum(liking * similarity) over your liked items, each speaking for its k nearest.
    Each setting is a keyword, described beside its field in `Neighbors`.

    >>> import fuzzrec
    >>> fuzzrec.ItemNeighbors(k=20).fit(fuzzrec.read()).recommend(user=42)["source"][0]
    'item-neighbors'
    """

    kind = "item-neighbors"

    k: Count = VOTERS

    @property
    def by_partitions(self) -> bool:
        return summable(self._for_lists, Active(1, 1), Scale(1, 5)) is not None

    @property
    def _for_lists(self) -> Measure:
        # Under the plain cosine, rare items that share a few heavy raters would fill those raters' lists.
        return self._measure("resource-allocation")

    def neighbors(self) -> pl.DataFrame:
        """Every item's k nearest.

        Returns:
            `item`, `neighbor` and `similarity`, each item's nearest first.

        >>> import fuzzrec
        >>> fuzzrec.ItemNeighbors(k=5).fit(fuzzrec.read()).neighbors().filter(item=96).shape
        (5, 3)
        """
        return _pairs(self.fitted.learned, self.data.items, "item")

    def _learn(self, data: Dataset, similarity: AttributeSimilarity) -> Rows:
        residuals, measure = self._residuals(data, False), self._for_lists
        if data.on_disk:
            lengths = data.total(history_lengths)
            return nearest_items(
                measure, residuals.partitions(measure), data.item_counts, lengths, data.scale, self.k
            )
        return residuals.neighborhood(measure, False).all_nearest(residuals.rows(measure, False), self.k)

    def _with_items(
        self, learned: Rows, data: Dataset, similarity: AttributeSimilarity, changed: Ints
    ) -> Rows:
        return learned.padded(len(data.items))

    def _assemble(self, data: Dataset, similarity: AttributeSimilarity, learned: Rows) -> Parts:
        residuals = self._residuals(data, False)
        return self._parts(NearestItems("similar items", learned), residuals, residuals)


def _pairs(found: Rows, ids: Ids, name: str) -> pl.DataFrame:
    row, neighbor = ids.take(found.row), ids.take(found.column)
    return pl.DataFrame({name: row, "neighbor": neighbor, "similarity": found.value.astype(float)})
