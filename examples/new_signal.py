"""A new signal for the default model: items that many people have had but few dislike."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from fuzzrec.arrays import Floats, Ints
from fuzzrec.data.dataset import Dataset
from fuzzrec.explain.evidence import Evidence
from fuzzrec.ranking.query import Query
from fuzzrec.ranking.signal import Signal
from fuzzrec.signals.training import Training
from fuzzrec.similarity.attributes import AttributeSimilarity


@dataclass(frozen=True, eq=False)
class SafeBet(Signal):
    usual = (0.5, 0.1)  # Its weight for someone with no ratings, and for an established user.

    safety: Floats

    def add_to(self, values: Floats, query: Query) -> None:
        values += self.safety

    def evidence(self, query: Query, targets: Ints) -> Evidence:
        return Evidence("safe bet", self.safety[targets, None], ["few people dislike it"] * len(targets))

    def with_items(self, data: Dataset, similarity: AttributeSimilarity, changed: Ints) -> Self:
        return replace(self, safety=np.pad(self.safety, (0, len(data.items) - len(self.safety))))


def fit(training: Training) -> Iterator[SafeBet]:
    counts = training.data.item_counts
    content = training.people.sum(partial(content_users, len(counts)))
    yield SafeBet("a safe bet", (content / (counts + 10)).astype(np.float32))


def content_users(items: int, people: Query) -> Floats:
    """For one partition of the users."""
    return np.bincount(people.ratings.column, people.likings >= 0.5, items).astype(float)
