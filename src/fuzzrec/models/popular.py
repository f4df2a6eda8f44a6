"""The baseline that every other model has to beat."""

from dataclasses import dataclass

from fuzzrec.data.dataset import Dataset
from fuzzrec.models.base import Model, Parts
from fuzzrec.ranking.ranker import Ranker
from fuzzrec.rating.center import Center, Residuals
from fuzzrec.rating.predictor import Predictor
from fuzzrec.signals.popularity import Popularity
from fuzzrec.similarity.attributes import AttributeSimilarity


@dataclass(kw_only=True, eq=False, frozen=True)
class Popular(Model[None]):
    """Lists what most people like, and predicts ratings from user and item biases. It has no settings.

    >>> import fuzzrec
    >>> fuzzrec.Popular().fit({"user": [1, 2, 3], "item": ["tea", "tea", "jam"]}).recommend()["item"][0]
    'tea'
    """

    kind = "popular"

    def _assemble(self, data: Dataset, similarity: AttributeSimilarity, learned: None) -> Parts:
        ranker = Ranker((Popularity("popularity", data.popularity),), data.popularity)
        return {"overall": ranker, "similar": ranker}, Predictor(Residuals(data, Center.baseline))
