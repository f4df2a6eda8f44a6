"""Links to items that have few ratings or none, from their attributes.

A kernel regression says which mix of well-rated items an item resembles:
solve(K[anchors, anchors] + ridge, K[anchors, item]), with K the fuzzy similarity.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from fuzzrec.arrays import Floats, Ints, Rows
from fuzzrec.compute import blocks, one_blas_thread, run
from fuzzrec.data.dataset import Dataset
from fuzzrec.explain.evidence import SIMILAR
from fuzzrec.kernels.inverse import inverse
from fuzzrec.kernels.neighbors import pruned
from fuzzrec.signals.relation import Relation, relate, restricted
from fuzzrec.signals.training import ESTABLISHED, Training, most_rated
from fuzzrec.similarity.attributes import AttributeSimilarity

ANCHORS = 2048
RIDGE = 2.0
BASE = 0.3
"""Added to every similarity as an intercept, so that a merely common word earns a new item nothing."""
DIRECT, ONWARD = 0.5, 0.7
"""For an unrated item, how much its mix of anchors counts, and how much the items that lead to those."""


@dataclass(frozen=True, eq=False)
class NewItems(Relation):
    essential = True
    text = SIMILAR

    per_item: int
    """How many anchors speak for each new item."""
    relation: Rows

    def with_items(self, data: Dataset, similarity: AttributeSimilarity, changed: Ints) -> Self:
        assert isinstance(self.links, Rows)
        kept = self.links.padded(width := len(data.items)).where(~np.isin(self.links.column, changed))
        fresh = _anchored(similarity, self.relation, data.item_counts, self.per_item, changed)
        return replace(self, links=kept.plus(fresh, width))


def fit(training: Training) -> Iterator[NewItems]:
    if training.similarity:
        links = training.for_all_goals(anchored)
        relation = training.for_all_goals(relate).weights
        yield NewItems(
            "is new, and like what they like", links, training.appeal, _per_item(training), relation
        )


def anchored(training: Training) -> Rows:
    assert training.similarity
    counts, relation = training.data.item_counts, training.for_all_goals(relate).weights
    return _anchored(training.similarity, relation, counts, _per_item(training), np.arange(len(counts)))


def _per_item(training: Training) -> int:
    """New items get a quarter as many links, in all, as the relation has."""
    assert training.similarity
    new = np.count_nonzero((training.data.item_counts < ESTABLISHED) & training.similarity.described)
    return int(np.clip(len(training.for_all_goals(relate).weights.column) // 4 / (new or 1), 20, 1000))


def _anchored(similarity: AttributeSimilarity, relation: Rows, counts: Ints, links: int, items: Ints) -> Rows:
    """A row per anchor: its links to those of these items that are new."""
    width = len(counts)
    new = np.intersect1d(np.flatnonzero((counts < ESTABLISHED) & similarity.described), items)
    # Few items share any one word, so words alone need more anchors. A large catalog cannot afford them.
    kinds = {attribute.kind for attribute in similarity.weights}
    by_words = kinds - {"number"} == {"text"} and width <= 8 * ANCHORS
    anchors = most_rated(counts * similarity.described, ANCHORS * (2 if by_words else 1))
    if not len(new) or not len(anchors):
        return Rows.empty(width)
    similarity = similarity.toward(anchors)
    precision = inverse(similarity.between(anchors, np.arange(len(anchors))) + BASE, RIDGE).astype(np.float32)
    # The regression predicts an audience like the anchors', where a modest one is more likely.
    modest = min(np.median(counts[counts > 0]), ESTABLISHED) / 2
    trust = (1 - counts / ESTABLISHED) * modest / counts[anchors].mean()
    among = restricted(relation.take(anchors), anchors, width)
    job = partial(_links, similarity, anchors, precision, among, counts, links)
    parts = [new[part] for part in blocks(np.ones(len(new), int), ANCHORS)]
    found = Rows.stack(list(run(job, parts, "Placing new items")))
    return found.with_values(found.value * trust[new][found.row]).placed(new, width).transposed(width)


def _links(
    similarity: AttributeSimilarity,
    anchors: Ints,
    precision: Floats,
    relation: Rows,
    counts: Ints,
    links: int,
    items: Ints,
) -> Rows:
    with one_blas_thread():
        weights = (similarity.between(items, np.arange(len(anchors))) + BASE) @ precision
        # With no ratings to go by, it also helps to know who would like the anchors, not only who has.
        if len(unrated := np.flatnonzero(counts[items] == 0)):
            onward = np.zeros(precision.shape, np.float32)
            onward[relation.column, relation.row] = relation.value
            weights[unrated] = DIRECT * weights[unrated] + ONWARD * (weights[unrated] @ onward)
    # An item that is an anchor itself is regressed on the others.
    rows = np.flatnonzero(np.isin(items, anchors))
    own = np.searchsorted(anchors, items[rows])
    weights[rows] = precision[own] / -np.diag(precision)[own, None]
    weights[rows, own] = 0
    reach = np.sqrt(counts[anchors]).astype(np.float32)
    return pruned(Rows.dense(weights, anchors), (np.abs(weights) * reach).ravel(), links)
