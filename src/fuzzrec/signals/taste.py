"""Broad taste: the leading singular vectors of who likes what. They reach items that no link does."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fuzzrec.arrays import Floats, Ints, Rows
from fuzzrec.data.dataset import Dataset
from fuzzrec.explain.evidence import RATED, Evidence
from fuzzrec.kernels.scoring import add_product, dense_product
from fuzzrec.kernels.singular import singular_vectors
from fuzzrec.ranking.query import Query
from fuzzrec.ranking.signal import Signal
from fuzzrec.signals.sequence import nearby
from fuzzrec.signals.timeline import Recent, timeline
from fuzzrec.signals.training import Appeal, Training, Unit, everyone
from fuzzrec.similarity.attributes import AttributeSimilarity

MOST_WORK = 4e11
"""Users times items times vectors: some seconds for everyone's lists."""
MOST_ENTRIES = 3_000_000


@dataclass(frozen=True, eq=False)
class BroadTaste(Signal):
    """sum(weight(k) * V(k) . V(j)) * n(j) ** 0.25 over the liked items k, over the length of the weights."""

    usual = (0.0, 0.0)

    sources: Floats
    """V, a row per item."""
    targets: Floats
    """V times n ** 0.25, a column per item."""
    source: Appeal | Recent

    def weights(self, query: Query) -> Rows:
        # A dislike of something unlike an item would count for that item, so dislikes are left out.
        weights = query.once(Unit(self.source))
        return weights.with_values(np.maximum(weights.value, 0))

    def add_to(self, values: Floats, query: Query) -> None:
        add_product(dense_product(self.weights(query), self.sources), self.targets, values)

    def evidence(self, query: Query, targets: Ints) -> Evidence:
        weights = self.weights(query)
        shares = self.targets[:, targets].T @ self.sources[weights.column].T * weights.value
        return Evidence("rating", shares, [RATED] * len(targets), weights.column)

    def with_items(self, data: Dataset, similarity: AttributeSimilarity, changed: Ints) -> Self:
        new = (0, len(data.items) - len(self.sources))
        return replace(
            self, sources=np.pad(self.sources, [new, (0, 0)]), targets=np.pad(self.targets, [(0, 0), new])
        )


def fit(training: Training) -> Iterator[BroadTaste]:
    data, width = training.data, len(training.data.items)
    rank = 8 * int(min(np.clip(width / 50, 32, 320), MOST_WORK / max(len(data.users) * width, 1)) // 8)
    if rank < 16 or training.fixed or training.goal == "cart" or not len(data):
        return
    if training.wants(name := "fits their broad taste"):
        people = training.once(everyone)
        likes = people.ratings.with_values(training.appeal.memberships(people.likings))
        yield _fitted(
            name,
            likes.take(np.arange(0, likes.height, -(-len(data) // MOST_ENTRIES))),
            width,
            rank,
            training.appeal,
        )
    if training.goal == "next" and training.wants(name := "fits their recent taste"):
        counts = training.once(timeline).occurrences.sizes
        yield _fitted(name, training.once(nearby), width, rank, Recent.of(training, 2), counts)


def _fitted(
    name: str, rows: Rows, width: int, rank: int, source: Appeal | Recent, counts: Ints | None = None
) -> BroadTaste:
    columns = rows.transposed(width)
    vectors = singular_vectors(rows, columns, rank, 1, counts is None)[1]
    counts = columns.sizes if counts is None else counts
    lift = (counts / (counts.mean() or 1)) ** 0.25 * width / rank
    return BroadTaste(name, vectors, np.ascontiguousarray(vectors.T * lift, np.float32), source)
