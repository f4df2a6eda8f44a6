"""Links to items that have few ratings or none, from their attributes.

A kernel regression says which mix of well-rated items an item resembles:
solve(K[anchors, anchors] + ridge, K[anchors, item]), with K the fuzzy similarity.
"""

from functools import partial

import numpy as np

from fuzzrec.arrays import Floats, Ints, Rows
from fuzzrec.compute import blocks, one_blas_thread, run
from fuzzrec.kernels.neighbors import pruned
from fuzzrec.models.hybrid.inverse import inverse
from fuzzrec.models.hybrid.relation import most_rated
from fuzzrec.models.likeness import Likeness

GROWN = 20
"""Attributes stand in for the ratings that an item lacks, up to this many."""
ANCHORS = 2048
RIDGE = 4.0


def young_links(likeness: Likeness, counts: Ints, budget: int, only: Ints | None = None) -> Rows:
    """A row per item: the weights of the anchors that speak for it. About `budget` weights in all."""
    width = len(counts)
    young = np.flatnonzero((counts < GROWN) & likeness.described)
    anchors = most_rated(counts * likeness.described, ANCHORS)
    links = int(np.clip(budget / max(len(young), 1), 20, 1000))
    young = young if only is None else np.intersect1d(young, only)
    if not len(young) or not len(anchors):
        return Rows.empty(width)
    likeness = likeness.toward(anchors)
    precision = inverse(likeness.between(anchors, np.arange(len(anchors))), RIDGE).astype(np.float32)
    # The regression predicts an audience like the anchors', where a modest one is more likely.
    modest = min(np.median(counts[counts > 0]), GROWN) / 2
    trust = (1 - counts / GROWN) * modest / counts[anchors].mean()
    job = partial(_links, likeness, anchors, precision, np.sqrt(counts[anchors]).astype(np.float32), links)
    parts = [young[part] for part in blocks(np.ones(len(young), int), ANCHORS)]
    found = Rows.stack(list(run(job, parts, "Placing new items")))
    return found.holding(found.value * trust[young][found.row]).placed(young, width)


def _links(
    likeness: Likeness, anchors: Ints, precision: Floats, reach: Floats, links: int, items: Ints
) -> Rows:
    with one_blas_thread():
        weights = likeness.between(items, np.arange(len(anchors))) @ precision
    # An item that is an anchor itself is regressed on the others.
    rows = np.flatnonzero(np.isin(items, anchors))
    own = np.searchsorted(anchors, items[rows])
    weights[rows] = precision[own] / -np.diag(precision)[own, None]
    weights[rows, own] = 0
    return pruned(Rows.dense(weights, anchors), (np.abs(weights) * reach).ravel(), links)
