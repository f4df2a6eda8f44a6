"""What is bought together: links between the items of one basket, followed from a cart."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fuzzrec.arrays import Rows
from fuzzrec.signals.relation import related
from fuzzrec.signals.timeline import LATEST, LONGEST_GAP, MOST_LINKS, NONE, FromRecent, Recent, Timeline
from fuzzrec.signals.training import Training


@dataclass(frozen=True, eq=False)
class Together(FromRecent):
    usual = (2.0, 2.0)
    scope = ("new", "had")
    kind = "together"
    text = "often bought with {item}"


def fit(training: Training) -> Iterator[Together]:
    if training.goal != "cart":
        return
    data, cart = training.data, Recent.of(training, LATEST)
    baskets, width = training.once(liked_baskets), len(data.items)
    line = Timeline.of(baskets.column, baskets.value, baskets.row * np.int64(2 * LONGEST_GAP), width)
    yield Together("is often in one basket with the cart's items", line.links(NONE, 1, NONE), cart)
    if training.wants(name := "is predicted by the cart's items"):
        rows, counts = baskets.with_values(line.weight), line.occurrences.sizes
        yield Together(name, related(rows, counts, 9, 0.15, MOST_LINKS).weights, cart)


def liked_baskets(training: Training) -> Rows:
    """A row per basket, without the items that its buyer returned or disliked."""
    data = training.data
    liked = data.spread(data.rating >= data.scale.low + 0.375 * data.scale.span, False) & (data.log.worth > 0)
    log = data.log.take(liked)
    rows = Rows.group(
        log.baskets, log.item, np.ones(len(log)), (log.baskets.max(initial=0) + 1, len(data.items))
    )
    return rows.with_values(np.ones(len(rows.value)))
