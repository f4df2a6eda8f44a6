"""Broad taste: the leading singular vectors of who likes what. They reach items that no link does."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from fuzzrec.arrays import Floats, Ints, Rows
from fuzzrec.data.dataset import Dataset
from fuzzrec.explain.evidence import RATED, Evidence
from fuzzrec.kernels.scoring import add_product, dense_product
from fuzzrec.kernels.singular import singular_vectors
from fuzzrec.kernels.softmax import unit
from fuzzrec.ranking.query import Query
from fuzzrec.ranking.signal import Signal
from fuzzrec.signals.sequence import nearby
from fuzzrec.signals.timeline import Recent
from fuzzrec.signals.training import Appeal, Training, sample
from fuzzrec.similarity.attributes import AttributeSimilarity

MOST_WORK = 4e11
"""Users times items times vectors: some seconds for everyone's lists."""


@dataclass(frozen=True, eq=False)
class BroadTaste(Signal):
    """The cosine of an item's vector with the weighted sum of the vectors of a person's liked items."""

    usual = (0.0, 0.0)

    sources: Floats
    """A row per item."""
    targets: Floats
    """A column of length 1 per item."""
    source: Appeal | Recent

    @classmethod
    def of(cls, name: str, sources: Floats, targets: Floats, source: Appeal | Recent) -> Self:
        return cls(name, unit(sources), np.ascontiguousarray(unit(targets).T), source)

    def profiles(self, query: Query) -> tuple[Rows, Floats]:
        """Each person's weights and vector, both scaled so that the vector's length is 1."""
        # A dislike of something unlike an item would count for that item, so dislikes are left out.
        weights = query.once(self.source)
        vectors = dense_product(weights := weights.with_values(np.maximum(weights.value, 0)), self.sources)
        lengths = np.sqrt((vectors**2).sum(axis=1)) + np.float32(1e-6)
        return weights.with_values(weights.value / lengths.repeat(weights.sizes)), vectors / lengths[:, None]

    def add_to(self, values: Floats, query: Query) -> None:
        add_product(query.once(self.profiles)[1], self.targets, values)

    def evidence(self, query: Query, targets: Ints) -> Evidence:
        weights = query.once(self.profiles)[0]
        shares = self.targets[:, targets].T @ self.sources[weights.column].T * weights.value
        return Evidence("rating", shares, [RATED] * len(targets), weights.column)

    def with_items(self, data: Dataset, similarity: AttributeSimilarity, changed: Ints) -> Self:
        new = (0, len(data.items) - len(self.sources))
        return replace(
            self, sources=np.pad(self.sources, [new, (0, 0)]), targets=np.pad(self.targets, [(0, 0), new])
        )


@dataclass(frozen=True, eq=False)
class FirstTaste(BroadTaste):
    """In dense data the relation holds the broad directions too, and a long history has links enough."""

    lengths: ClassVar[tuple[int, ...]] = (1, 1, 0, 0)


def fit(training: Training) -> Iterator[BroadTaste]:
    data, width = training.data, len(training.data.items)
    if not affordable_rank(training) or training.fixed or training.goal == "cart" or not len(data):
        return
    if training.wants(name := "fits their broad taste"):
        people = Query.everyone(training.once(sample))
        likes = people.ratings.with_values(training.appeal.memberships(people.likings))
        likes = likes.take(np.flatnonzero(likes.sizes))
        vectors = singular_vectors(likes, likes.transposed(width), affordable_rank(training), 3)[1]
        yield (BroadTaste if training.sparse else FirstTaste).of(name, vectors, vectors, training.appeal)
    if training.goal == "next" and training.sparse and training.wants(name := "fits their recent taste"):
        vectors = training.once(vectors_in_time)
        yield BroadTaste.of(name, vectors, vectors, Recent.of(training, 2))


def affordable_rank(training: Training) -> int:
    """How many vectors to use: a multiple of 8, or 0 if items are too few or lists would be too slow."""
    (users, width), rated = training.all_data.shape, np.count_nonzero(training.all_data.item_counts)
    rank = 8 * int(min(np.clip(rated / 50, 32, 320), rated / 2, MOST_WORK / max(users * width, 1)) // 8)
    return rank * (rank >= 16)


def vectors_in_time(training: Training) -> Floats:
    """A row per item, from which items come near which. Each direction counts by its strength."""
    near = training.once(nearby)
    vectors = singular_vectors(near, near.transposed(near.height), affordable_rank(training), 1, False)[1]
    strengths = np.linalg.norm(dense_product(near, vectors), axis=0)
    weighted: Floats = vectors * np.sqrt(strengths)
    return weighted
