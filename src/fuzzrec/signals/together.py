"""What is bought together: links between the items of one basket, followed from a cart."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fuzzrec.arrays import Ints, Rows
from fuzzrec.ranking.query import Query
from fuzzrec.signals.peers import Peers
from fuzzrec.signals.relation import related
from fuzzrec.signals.timeline import (
    LATEST,
    LONGEST_GAP,
    NONE,
    FromRecent,
    Recent,
    Timeline,
    most_links,
    not_overlong,
)
from fuzzrec.signals.training import Training

FEWEST_EVENTS = 2000
"""Fewer than this show no season."""


@dataclass(frozen=True, eq=False)
class Together(FromRecent):
    usual = (2.0, 2.0)
    scope = ("new", "had")
    kind = "together"
    text = "often {done} with {item}"


@dataclass(frozen=True, eq=False)
class SimilarBaskets(Peers):
    scope = ("new", "had")
    text = "often in baskets like this one"

    def own(self, query: Query) -> Ints:
        return np.full(query.height, -1)


def fit(training: Training) -> Iterator[Together | SimilarBaskets]:
    if training.goal != "cart":
        return
    data, cart = training.data, Recent.of(training, LATEST)
    baskets, width = training.once(liked_baskets), len(data.items)
    line = Timeline.of(baskets.column, baskets.value, baskets.row * np.int64(2 * LONGEST_GAP), width)
    yield Together(
        "is often in one basket with the cart's items",
        line.links(NONE, 1, NONE, most=most_links(width)),
        cart,
    )
    if training.wants(name := "is predicted by the cart's items"):
        rows, counts = baskets.with_values(line.weight), line.occurrences.sizes
        yield Together(name, related(rows, counts, 9, 0.05, most_links(width)).weights, cart)
    if not training.fixed and training.wants(name := "is in the baskets that are most like the cart"):
        yield SimilarBaskets.of(name, baskets, width, cart)


def liked_baskets(training: Training) -> Rows:
    """A row per basket, without the items that its buyer returned or disliked."""
    data = training.data
    log = data.log.take(data.in_favor)
    rows = Rows.group(
        log.baskets, log.item, np.ones(len(log)), (log.baskets.max(initial=0) + 1, len(data.items))
    )
    rows, weights = rows.where(not_overlong(rows.row)), np.ones(rows.height)
    if data.has_clock and log.time is not None and len(log) > FEWEST_EVENTS:
        # What goes together changes with the season, so the latest third of the events count most.
        age = data.now - log.time
        weights[log.baskets] = np.exp2(-age / (np.quantile(age, 0.3) or np.inf) / 2)
    return rows.with_values(weights[rows.row])
