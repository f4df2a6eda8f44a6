"""What is bought together: links between the items of one basket, followed from a cart."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from fuzzrec.arrays import Ints, Rows
from fuzzrec.data.dataset import Dataset
from fuzzrec.ranking.query import Query
from fuzzrec.signals.peers import Peers
from fuzzrec.signals.relation import related
from fuzzrec.signals.timeline import (
    LATEST,
    LONGEST_GAP,
    NONE,
    FromRecent,
    Line,
    Recent,
    Timeline,
    damped,
    most_links,
    not_overlong,
)
from fuzzrec.signals.training import Training, sample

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
    width, in_season = (
        len(data.items),
        partial(liked_baskets, data.now, _half_life(some := training.once(sample), data.now)),
    )
    baskets = data.partitions.through(in_season).kept("Filling baskets")
    line = Timeline.of(baskets.through(partial(_line, width)))
    yield Together(
        "is often in one basket with the cart's items",
        line.links(NONE, 1, NONE, most=most_links(width)),
        cart,
    )
    if training.wants(name := "is predicted by the cart's items"):
        links = related(baskets.through(_damped), line.events, 9, 0.05, most_links(width))
        yield Together(name, links.weights, cart)
    if not training.fixed and training.wants(name := "is in the baskets that are most like the cart"):
        yield SimilarBaskets.of(name, in_season(some), width, cart)


def liked_baskets(now: float, half_life: float, data: Dataset) -> Rows:
    """A row per basket, without the items that its buyer returned or disliked."""
    log = data.log.take(data.in_favor)
    rows = Rows.group(
        log.baskets, log.item, np.ones(len(log)), (log.baskets.max(initial=0) + 1, len(data.items))
    )
    rows, weights = rows.where(not_overlong(rows.row)), np.ones(rows.height)
    if log.time is not None:
        weights[log.baskets] = np.exp2((log.time - now) / half_life)
    return rows.with_values(weights[rows.row])


def _half_life(data: Dataset, now: float) -> float:
    """What goes together changes with the season, so the latest third of the events count most."""
    if data.log.time is None or not data.has_clock or data.in_favor.sum() <= FEWEST_EVENTS:
        return np.inf
    return 2 * float(np.quantile(now - data.log.time[data.in_favor], 0.3)) or np.inf


def _line(width: int, baskets: Rows) -> Line:
    return Line.of(baskets.column, baskets.value, baskets.row * np.int64(2 * LONGEST_GAP), width)


def _damped(baskets: Rows) -> Rows:
    return baskets.with_values(damped(baskets.value, baskets.sizes))
