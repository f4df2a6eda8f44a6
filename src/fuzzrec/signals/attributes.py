"""Attribute similarity to the items in a history, for new users and for liked items that are new."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self
from weakref import WeakValueDictionary

import numpy as np

from fuzzrec.arrays import Floats, Ints, Rows
from fuzzrec.data.dataset import Dataset
from fuzzrec.explain.evidence import SIMILAR, Evidence
from fuzzrec.kernels.scoring import add_block
from fuzzrec.ranking.query import Query
from fuzzrec.ranking.signal import Signal
from fuzzrec.signals.timeline import LATEST, Recent
from fuzzrec.signals.training import Appeal, Training, cold_weights, most_rated
from fuzzrec.similarity.attributes import AttributeSimilarity

SHORTLIST = 8192
"""Among over twice as many rated items, a person's list looks only at these, where attributes count most."""
_aimed = WeakValueDictionary[tuple[AttributeSimilarity, bytes], AttributeSimilarity]()


@dataclass(frozen=True, eq=False)
class Attributes(Signal):
    """From the rated items that had ratings in training."""

    usual = (0.3, 0.0)
    lengths: ClassVar[tuple[int, ...]] = (1, 1, 0, 0)  # Long histories have better signals.
    hears_dislikes = True

    similarity: AttributeSimilarity
    appeal: Appeal
    counts: Ints
    popularity: Floats
    for_similar: bool = False
    """Whether the question is "what is like this?", to which popularity matters less."""
    unrated: float = 1
    """How much it counts in an item with no ratings."""

    def weights(self, query: Query) -> Rows:
        weights, known = cold_weights(query.once(self.appeal), self.counts)
        # The fewer ratings an item has, the more its attributes must say.
        return query.ratings.with_values(weights * (5 - 4 * known)).where(known > 0)

    def add_to(self, values: Floats, query: Query) -> None:
        if len(rows := np.flatnonzero((weights := self.weights(query)).sizes)):
            items, toward, standing = self.reach
            add_block(toward.spread(weights.take(rows)), rows, items, standing, values)

    def evidence(self, query: Query, targets: Ints) -> Evidence:
        sources, weights = (own := self.weights(query)).column, own.value
        shares = np.zeros((len(targets), 0))
        if len(sources):
            similarities = self.similarity.pairs(
                np.tile(sources, len(targets)), np.repeat(targets, len(sources))
            )
            shares = similarities.reshape(-1, len(sources)) * weights * self.reach[2][targets, None]
        return Evidence("rating", shares, [SIMILAR] * len(targets), sources)

    def with_items(self, data: Dataset, similarity: AttributeSimilarity, changed: Ints) -> Self:
        return replace(self, similarity=similarity, counts=data.item_counts, popularity=data.popularity)

    def warm(self) -> None:
        self.reach[1].warm()

    @cached_property
    def reach(self) -> tuple[Ints, AttributeSimilarity, Floats]:
        """The items looked at, the similarity toward them, and how much it counts for in each item."""
        items: Ints = np.arange(len(self.counts))
        toward = self.similarity
        if not self.for_similar and np.count_nonzero(self.counts) > 2 * SHORTLIST:
            toward = _toward(toward, items := most_rated(self.counts, SHORTLIST))
        # Similarity counts for more in a well liked item, but for something in any.
        power, damping = (0.15, 3) if self.for_similar else (0.5, 1)
        standing = np.zeros(len(self.counts), np.float32)
        standing[items] = (self.popularity[items] + 0.003) ** power / damping
        standing[self.counts == 0] *= self.unrated
        return items, toward, standing


@dataclass(frozen=True, eq=False)
class NewLikes(Attributes):
    """From the rated items that nobody had rated in training. No other signal can speak for those."""

    usual = (1.5, 1.5)
    leads = (2, 2, 2, 2)

    def weights(self, query: Query) -> Rows:
        if not (new := self.counts[query.ratings.column] == 0).any():
            return Rows.empty(query.height)
        return query.ratings.with_values(cold_weights(query.once(self.appeal), self.counts)[0]).where(new)


@dataclass(frozen=True, eq=False)
class RecentAttributes(Attributes):
    """From the latest items."""

    usual = (0.1, 0.1)
    lengths = (1, 1, 1, 1)

    tau: float = 4

    def weights(self, query: Query) -> Rows:
        return query.once(Recent(replace(self.appeal, sharpness=0.5, half_life=0, dislikes=False), self.tau))


def _toward(similarity: AttributeSimilarity, items: Ints) -> AttributeSimilarity:
    """Its tables are large, so all the signals that are in use share them."""
    if (found := _aimed.get(key := (similarity, items.tobytes()))) is None:
        found = _aimed[key] = similarity.toward(items)
    return found


def fit(training: Training) -> Iterator[Attributes]:
    if training.similarity:
        facts = training.similarity, training.appeal, training.data.item_counts, training.data.popularity
        # Rules are learned on rated items. Among the unrated, they would drown the better `NewItems` signal.
        unrated = 1 if training.fixed else 0.002
        yield Attributes("has attributes like their items", *facts, unrated=unrated)
        yield NewLikes("has attributes like a new item of theirs", *facts)
        if training.goal != "overall":
            yield RecentAttributes("has attributes like the last item", *facts, unrated=unrated, tau=LATEST)
        if training.goal == "next":
            yield RecentAttributes("has attributes like the recent items", *facts, unrated=unrated)
