"""Zenebe and Norcio's content-based recommender."""

from dataclasses import dataclass
from typing import Annotated, Literal, cast

from pydantic import Field

from fuzzrec.data.catalog import Catalog
from fuzzrec.data.dataset import Dataset
from fuzzrec.errors import FuzzrecError
from fuzzrec.fuzzy.aggregation import AGGREGATIONS
from fuzzrec.fuzzy.membership import Membership
from fuzzrec.models.base import Model, Parts
from fuzzrec.models.settings import Count, Weights, one_of
from fuzzrec.ranking.ranker import Ranker
from fuzzrec.rating.center import Center, Residuals
from fuzzrec.rating.votes import ContentVotes
from fuzzrec.signals.content import Aggregated
from fuzzrec.similarity.attributes import LONGEST, AttributeSimilarity
from fuzzrec.similarity.sets import SIMILARITIES, SetSimilarity

DAMPING = 0.5
"""A predicted deviation counts as if this much more similarity had shown none."""


@dataclass(kw_only=True, eq=False, frozen=True)
class Content(Model[None]):
    """Scores an item by its fuzzy similarity to the items that the user liked (Zenebe and Norcio, 2009).

    By default, score(j) is the mean of the three largest min(liking(k), S(k, j)) over the liked items k.
    Each setting is a keyword, described beside its field.

    >>> import fuzzrec
    >>> model = fuzzrec.Content(aggregation="max-min").fit(fuzzrec.read())
    >>> model.recommend(ratings={211: 5}, n=1)["title"].to_list()  # 211 is Toy Story.
    ['Toy Story 2 (1999)']
    """

    kind = "content"

    similarity: Annotated[str | SetSimilarity, one_of("similarity", SIMILARITIES)] = "jaccard"
    """A name, or your own function of `SetPairs`."""
    aggregation: Annotated[str, one_of("aggregation", AGGREGATIONS)] = "several"
    """The paper's is "weighted-sum" (eq. 8), which over a whole catalog favors items with common values."""
    membership: Annotated[str, one_of("membership", ("gaussian", "reciprocal", "crisp"))] = "gaussian"
    """How a value's rank becomes its membership."""
    alpha: Annotated[float, Field(gt=1, allow_inf_nan=False)] = 1.2
    """How fast the Gaussian-like membership falls with rank."""
    liking: Annotated[str, one_of("liking", ("graded", "crisp"))] = "graded"
    attributes: Literal["all", "first"] | Weights = "all"
    """Attributes with their weights; or "first": the first multi-valued one, unless the data names some."""
    longest: Count | None = LONGEST
    """Of a longer history, such as a bot's, only this many ratings count. None counts all."""

    def _similarity(self, catalog: Catalog) -> AttributeSimilarity:
        weights = None if isinstance(self.attributes, str) else self.attributes
        if self.attributes == "first" and not catalog.named:
            lists = [a.name for a in catalog.attributes if a.listed and a.weight]
            several = [name for name in lists if (catalog.table[name].list.len() > 1).any()]
            weights = dict.fromkeys((several or lists)[:1], 1.0) or None
        similarity = SIMILARITIES[self.similarity] if isinstance(self.similarity, str) else self.similarity
        return AttributeSimilarity(
            catalog, weights, similarity, cast(Membership, self.membership), self.alpha
        )

    def _assemble(self, data: Dataset, similarity: AttributeSimilarity, learned: None) -> Parts:
        if not similarity:
            raise FuzzrecError("The content model needs a catalog with attributes. Give one with --items.")
        crisp, rule = self.liking == "crisp", AGGREGATIONS[self.aggregation].rule
        ranker = summed = Ranker(
            (Aggregated("weighted-sum", similarity, crisp, self.longest),), data.popularity
        )
        if rule != "sum":  # The other aggregations tie often.
            signal = Aggregated(self.aggregation, similarity, crisp, self.longest)
            ranker = Ranker(
                (signal,), data.popularity, ties=summed, rule="sum" if rule == "ordered" else rule
            )
        predictor = ContentVotes(Residuals(data, Center.user_mean), similarity, DAMPING, self.longest)
        return {"overall": ranker, "similar": summed}, predictor
