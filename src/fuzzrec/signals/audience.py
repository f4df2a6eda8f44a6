"""Audience similarity: the squared cosine between the people who like two items.

The learned relation expects whole histories. This plainer measure serves one or two ratings better.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

from fuzzrec.arrays import Ints, Rows
from fuzzrec.data.dataset import Dataset
from fuzzrec.ranking.query import Query
from fuzzrec.ranking.signal import Linked
from fuzzrec.signals.relation import relate
from fuzzrec.signals.training import Appeal, Training, cold_weights
from fuzzrec.similarity.attributes import AttributeSimilarity


@dataclass(frozen=True, eq=False)
class Audience(Linked):
    usual = (0.25, 0)
    lengths = (1, 1, 0, 0)  # Long histories have better signals.
    hears_dislikes = True

    appeal: Appeal
    counts: Ints

    def weights(self, query: Query) -> Rows:
        weights, known = cold_weights(query.once(self.appeal), self.counts)
        # The fewer ratings an item has, the less its audience means.
        return query.ratings.with_values(weights * known)

    def with_items(self, data: Dataset, similarity: AttributeSimilarity, changed: Ints) -> Self:
        return replace(super().with_items(data, similarity, changed), counts=data.item_counts)


def fit(training: Training) -> Iterator[Audience]:
    cosines = training.for_all_goals(relate).cosines
    yield Audience(
        "has the same audience as their items", cosines, training.appeal, training.data.item_counts
    )
