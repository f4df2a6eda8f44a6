"""The baselines that every other model has to beat."""

from dataclasses import dataclass

from fuzzrec.arrays import Ints
from fuzzrec.data.dataset import Dataset
from fuzzrec.errors import FuzzrecError
from fuzzrec.lazy import Lazy
from fuzzrec.models.base import Model, Parts
from fuzzrec.ranking.ranker import Ranker
from fuzzrec.rating.center import Center, Residuals
from fuzzrec.rating.predictor import Predictor
from fuzzrec.signals.popularity import Popularity
from fuzzrec.signals.repeat import HabitsAt, Repeat
from fuzzrec.signals.trend import Trend, Trends
from fuzzrec.similarity.attributes import AttributeSimilarity


@dataclass(kw_only=True, eq=False, frozen=True)
class Popular(Model[Trend | None]):
    """Lists what most people like, and predicts ratings from user and item biases. It has no settings.

    >>> import fuzzrec
    >>> fuzzrec.Popular().fit({"user": [1, 2, 3], "item": ["tea", "tea", "jam"]}).recommend()["item"][0]
    'tea'
    """

    kind = "popular"

    def _assemble(self, data: Dataset, similarity: AttributeSimilarity, learned: Trend | None) -> Parts:
        ranker = Lazy(self._ranker, data, learned)
        return {"overall": ranker, "similar": ranker}, Predictor(Residuals(data, Center.baseline))

    @staticmethod
    def _ranker(data: Dataset, trend: Trend | None) -> Ranker:
        return Ranker((Popularity("popularity", data.popularity),), data.popularity)


@dataclass(kw_only=True, eq=False, frozen=True)
class Trending(Popular):
    """Lists what is selling now, and so needs events with times. It predicts ratings as `Popular` does.

    >>> import fuzzrec
    >>> sales = {"user": [1, 2], "item": ["ice", "tea"], "time": ["2024-07-01", "2024-12-01"]}
    >>> fuzzrec.Trending().fit(sales).recommend()["item"][0]
    'tea'
    """

    kind = "trending"

    def _learn(self, data: Dataset, similarity: AttributeSimilarity) -> Trend:
        # Steps count each user's own events, so they cannot say which of two users' events is the later.
        if not data.has_clock:
            raise FuzzrecError("The trending model needs events at different times. Use the popular model.")
        return Trends.of(data).now

    def _with_items(
        self, learned: Trend | None, data: Dataset, similarity: AttributeSimilarity, changed: Ints
    ) -> Trend | None:
        return learned and learned.with_items(data, similarity, changed)

    @staticmethod
    def _ranker(data: Dataset, trend: Trend | None) -> Ranker:
        now = trend or Trends.of(data).now  # Files before version 3 do not hold it.
        return Ranker((now,), now.shares, fallback=now.name)


@dataclass(kw_only=True, eq=False, frozen=True)
class Frequent(Popular):
    """With `allow_seen`, lists the items that a person has had most often, and then popular ones.

    >>> import fuzzrec
    >>> sales = {"user": [1, 1, 1, 2, 2], "item": ["jam", "tea", "jam", "tea", "ice"]}
    >>> fuzzrec.Frequent().fit(sales).recommend(1, allow_seen=True)["item"].to_list()
    ['jam', 'tea', 'ice']
    """

    kind = "frequent"

    @staticmethod
    def _ranker(data: Dataset, trend: Trend | None) -> Ranker:
        # Popularity is a share, so it only decides between items that were had equally often.
        times = Repeat("frequency", HabitsAt(data.now), "times")
        return Ranker((times, Popularity("popularity", data.popularity)), data.popularity)
