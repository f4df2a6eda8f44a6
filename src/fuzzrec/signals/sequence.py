"""What follows what: by counting, and where the data is dense enough, by regression."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from fuzzrec.arrays import Ints, Rows
from fuzzrec.compute import blocks, one_blas_thread, run
from fuzzrec.data.dataset import Dataset
from fuzzrec.kernels.inverse import inverse
from fuzzrec.kernels.neighbors import pruned
from fuzzrec.signals.relation import DENSE_ITEMS, hedged, penalties, relate, restricted
from fuzzrec.signals.timeline import (
    LATEST,
    LINKS,
    NONE,
    FromRecent,
    Recent,
    Timeline,
    most_links,
    timeline,
)
from fuzzrec.signals.training import ESTABLISHED, Training, most_rated

RIDGE = 20


@dataclass(frozen=True, eq=False)
class Follows(FromRecent):
    usual = (0.5, 0.5)
    kind = "sequence"
    text = "often {done} after {item}"


@dataclass(frozen=True, eq=False)
class Agreed(Follows):
    """From several of the latest items. Only learned rules know how to weigh these."""

    usual = (0.0, 0.0)


@dataclass(frozen=True, eq=False)
class Near(FromRecent):
    usual = (0.25, 0.25)
    kind = "sequence"
    text = "often {done} around the same time as {item}"


def fit(training: Training) -> Iterator[FromRecent]:
    if training.goal != "next":
        return
    line, recent = training.once(timeline), partial(Recent.of, training)
    if training.wants(name := "comes right after the last item"):
        yield Follows(name, line.links(NONE, 0, np.ones(1)), recent(LATEST))
    yield Follows("comes soon after the last item", training.once(follows), recent(LATEST))
    if training.wants(name := "comes near the recent items"):
        yield Near(name, line.links(line.fading, 1, line.fading), recent(8))
    yield FromRecent(
        "is liked along with the recent items", training.for_all_goals(relate).weights, recent(8)
    )
    if training.fixed:
        return
    # The items of a basket say different things, while a few clicks in a row often point the same way.
    yield Agreed(
        "comes soon after the last few items",
        hedged(training.once(follows), 0.3 if line.one_by_one else 1),
        recent(3),
    )
    if line.one_by_one and training.wants(name := "comes right after the last few items"):
        yield Agreed(name, hedged(line.links(NONE, 0, np.exp(-np.arange(4))), 0.3), recent(2))
    if (
        line.one_by_one
        and _dense(training.all_data)
        and training.wants(name := "is predicted by the recent items")
    ):
        yield Agreed(name, _regression(line, _head(line.events), 15, RIDGE), recent(15))


def _head(counts: Ints) -> Ints:
    return most_rated(counts * (counts >= ESTABLISHED), DENSE_ITEMS)


def _dense(data: Dataset) -> bool:
    """Whether the items that can be solved for together have nearly all the events."""
    counts = data.item_counts
    return bool(counts[_head(counts)].sum() > 0.85 * counts.sum())


def follows(training: Training) -> Rows:
    line = training.once(timeline)
    return line.links(NONE, 0.5, line.fading, most=most_links(len(training.data.items)))


def nearby(training: Training) -> Rows:
    """The cosine of two items' counts, whichever comes first."""
    line = training.once(timeline)
    return line.links(line.fading, 1, line.fading, 0.5)


def _regression(line: Timeline, head: Ints, tau: float, ridge: float) -> Rows:
    """The ridge regression of each event's item on the items before it, weighted as `Recent` weighs them.

    With weights that fall by one factor a moment, both sides of its normal equations are fading counts.
    """
    fall, width = np.exp(-1 / tau), len(line.events)
    # Half of the pairs in one moment, so that adding the transpose counts each once.
    after, among = fall ** np.arange(1, 4 * tau + 1), partial(_among, head, width)
    onward = line.counts(NONE, 0.5, after, head, among).value.reshape(len(head), len(head))
    gram = (onward + onward.T) / np.float32(1 - fall**2)
    np.fill_diagonal(onward, onward.diagonal() - line.totals[head] / 2)
    precision = inverse(gram, penalties(np.diag(gram), ridge)).astype(np.float32)

    def strongest(part: Ints) -> Rows:
        weights = precision[part] @ onward / np.float32(fall * (1 - fall))
        weights[np.arange(len(part)), part] = 0
        return pruned(Rows.dense(weights, head), np.abs(weights).ravel(), 2 * LINKS)

    parts = blocks(np.full(len(head), width), 2**20)
    with one_blas_thread():
        return Rows.stack(list(run(strongest, parts, local=True))).placed(head, width)


def _among(head: Ints, width: int, counts: Rows, items: Ints) -> Rows:
    """Every count with an item of the head, 0 included."""
    counts, table = restricted(counts, head, width), np.zeros((len(items), len(head)), np.float32)
    table[counts.row, counts.column] = counts.value
    return Rows.dense(table)
