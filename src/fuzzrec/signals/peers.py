"""What the people with the most similar likes have liked. It adds to the relation where data is sparse."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from fuzzrec.arrays import Floats, Ints, Rows
from fuzzrec.data.dataset import Dataset
from fuzzrec.explain.evidence import Evidence
from fuzzrec.kernels import neighbors
from fuzzrec.kernels.scoring import contributions, spread
from fuzzrec.ranking.query import Query
from fuzzrec.ranking.signal import Signal
from fuzzrec.signals.timeline import Recent
from fuzzrec.signals.training import Appeal, Training, Unit, sample
from fuzzrec.similarity.attributes import AttributeSimilarity

PEERS = 300
POWER = 5
"""Of each peer's cosine, so that the very nearest decide."""


@dataclass(frozen=True, eq=False)
class Peers(Signal):
    """The mean of liking(v, j) * rarity(j) over the nearest users v, weighted by their nearness."""

    usual = (0.0, 0.0)
    text: ClassVar[str] = "popular with people who share your taste"

    likes: Rows
    """By user, their degrees of liking times `rarity`."""
    rarity: Floats
    """Each item's (n / mean n) ** -0.25, so that a rare item in common counts for more."""
    appeal: Appeal | Recent

    @classmethod
    def of(cls, name: str, likes: Rows, width: int, appeal: Appeal | Recent) -> Self:
        likes = likes.where(likes.value > 0)
        counts = np.bincount(likes.column, minlength=width) + 1
        rarity = ((counts / counts.mean()) ** -0.25).astype(np.float32)
        return cls(name, likes.with_values(likes.value * rarity[likes.column]), rarity, appeal)

    def own(self, query: Query) -> Ints:
        """Each person's own row, which is no peer, or -1."""
        return np.where(query.user < self.likes.height, query.user, -1)

    def nearest(self, query: Query) -> Rows:
        weights = query.once(Unit(self.appeal))
        weights = weights.with_values(np.maximum(weights.value, 0) * self.rarity[weights.column])
        own = self.own(query).astype(np.int32)
        found = neighbors.nearest_by_cosine(
            weights, own, self._by_item, np.ones(query.height, np.float32), self._squares, PEERS
        )
        votes = found.value**POWER
        return found.with_values(votes / (found.sums(votes) + 1e-30)[found.row])

    def add_to(self, values: Floats, query: Query) -> None:
        spread(query.once(self.nearest), self.likes, values)

    def evidence(self, query: Query, targets: Ints) -> Evidence:
        votes = contributions(query.once(self.nearest), self.likes, targets, len(self.rarity))
        texts = [self.text] * len(targets)
        return Evidence("neighbors", votes.sum(axis=1, keepdims=True), texts)

    def with_items(self, data: Dataset, similarity: AttributeSimilarity, changed: Ints) -> Self:
        return replace(self, rarity=np.pad(self.rarity, (0, len(data.items) - len(self.rarity))))

    @cached_property
    def _by_item(self) -> Rows:
        return self.likes.transposed(len(self.rarity))

    @cached_property
    def _squares(self) -> Floats:
        return self.likes.sums((self.likes.value / self.rarity[self.likes.column]) ** 2).astype(np.float32)


def fit(training: Training) -> Iterator[Peers]:
    if (
        training.sparse
        and training.goal != "cart"
        and not training.fixed
        and training.wants(name := "is liked by people with similar taste")
    ):
        likes = training.appeal(Query.everyone(training.once(sample)))
        yield Peers.of(name, likes, len(training.data.items), training.appeal)
