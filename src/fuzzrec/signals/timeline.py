"""Everyone's events in order, and which items come near which. Several signals are counted from this."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from fuzzrec.arrays import Bools, Floats, Ints, Rows
from fuzzrec.compute import blocks, run
from fuzzrec.kernels import sequences
from fuzzrec.kernels.neighbors import pruned
from fuzzrec.ranking.query import Query
from fuzzrec.ranking.signal import Linked
from fuzzrec.signals.training import LONGEST, Appeal, Training, everyone

LONGEST_GAP = 64
LINKS = 150
"""How many links each item keeps in most tables. More would slow every list down, and add little."""
LATEST = 0.2
"""A tau so short that only the latest moment counts."""
NONE = np.empty(0)


@dataclass(frozen=True)
class Recent:
    """How much each item of a query counts: its appeal times its membership in "recent"."""

    appeal: Appeal
    tau: float
    """The membership is exp(-moments back / tau)."""

    @classmethod
    def of(cls, training: Training, tau: float) -> "Recent":
        # What someone just had says what comes next even if they were lukewarm about it.
        return cls(Appeal(0.5, 0, training.appeal.graded, False), tau)

    def __call__(self, query: Query) -> Rows:
        if query.history is None:
            return Rows.empty(query.height)
        return sequences.recent(query.history.events, query.once(self.appeal), float(self.tau))


@dataclass(frozen=True, eq=False)
class FromRecent(Linked):
    """Links that are followed from a person's latest items."""

    usual = (0.0, 0.0)

    recent: Recent

    def weights(self, query: Query) -> Rows:
        return query.once(self.recent)


class Timeline(NamedTuple):
    """The events that were not disliked, user by user from the latest back."""

    item: Ints
    weight: Floats
    moment: Ints
    """Rises as time goes back, and leaps from one user to the next."""
    occurrences: Rows
    """By item, its events."""
    totals: Floats
    """By item, the sum of its squared weights."""
    per_moment: float

    @classmethod
    def of(cls, item: Ints, weight: Floats, moment: Ints, width: int) -> "Timeline":
        # Pairs grow with the square of a basket, so large ones would otherwise drown the rest.
        sizes = np.diff(np.flatnonzero(np.r_[True, moment[1:] != moment[:-1], True][: len(moment) + 1]))
        weight = weight.astype(np.float32, copy=False) * (sizes.astype(np.float32) ** -0.25).repeat(sizes)
        own = Rows.group(item, np.arange(len(item), dtype=np.int32), weight, (width, len(item)))
        return cls(item, weight, moment, own, own.sums(own.value**2), max(len(item), 1) / max(len(sizes), 1))

    @property
    def one_by_one(self) -> bool:
        """Whether items come singly, as clicks do, rather than in baskets."""
        return self.per_moment < 4

    @property
    def fading(self) -> Floats:
        """What items count at 1, 2, ... moments apart: over a few dozen events, in clicks or baskets."""
        return np.exp(-np.arange(np.clip(36 // self.per_moment, 2, 12)) / 3)

    def counts(self, before: Floats, same: float, after: Floats, items: Ints) -> Rows:
        """For these items, the weighted counts of those that come 1, 2, ... moments before or after them."""
        by_gap = np.zeros(2 * LONGEST_GAP + 1, np.float32)
        by_gap[LONGEST_GAP - len(after) : LONGEST_GAP + 1 + len(before)] = [*after[::-1], same, *before]
        own, width = self.occurrences.take(items), self.occurrences.height
        room = np.minimum(own.sizes * 2 * sequences.FARTHEST, width).sum()
        return sequences.neighbors_in_time(own, self.item, self.weight, self.moment, by_gap, width, int(room))

    def links(
        self, before: Floats, same: float, after: Floats, power: float = 0.3, most: int = LINKS
    ) -> Rows:
        """The counts over (n(k) + 5) ** (1 - power) * (n(j) + 5) ** power, each item's `most` largest."""
        events = self.occurrences.sizes
        parts = blocks(np.minimum(events * 2 * sequences.FARTHEST, len(events)) + 24 * events, 2**23)
        source, target = (self.totals + 5) ** (power - 1), (self.totals + 5) ** -power
        job = partial(_links, self, before, same, after, source, target, most)
        return Rows.stack(list(run(job, parts, "Counting what comes next")))


def timeline(training: Training) -> Timeline:
    parts, first = [], 0
    for people in training.once(everyone).parts():
        assert people.history
        events, entries = people.history.events, people.history.entries(people.ratings)
        weight = Recent.of(training, LATEST).appeal(people).value[entries]
        starts = np.cumsum([first, *(events.peaks().astype(int) + 2 * LONGEST_GAP)])
        moment, kept, first = starts[events.row] + events.value.astype(int), weight > 0, starts[-1]
        kept &= not_overlong(moment)
        parts.append((people.ratings.column[entries[kept]], weight[kept], moment[kept]))
    item, weight, moment = map(np.concatenate, zip(*parts, strict=True))
    parts.clear()
    return Timeline.of(item, weight, moment, len(training.data.items))


def not_overlong(moments: Ints) -> Bools:
    """Which of these sorted events are among the first `LONGEST` of their moment. No person has more."""
    kept = np.ones(len(moments), bool)
    kept[LONGEST:] = moments[LONGEST:] != moments[:-LONGEST]
    return kept


def most_links(width: int) -> int:
    """For a table in which the weak links count too: as many as keep it near 30 MB."""
    return int(np.clip(3e6 / width, LINKS, 800))


def _links(
    line: Timeline,
    before: Floats,
    same: float,
    after: Floats,
    source: Floats,
    target: Floats,
    most: int,
    items: Ints,
) -> Rows:
    counts = line.counts(before, same, after, items)
    item = items[counts.row]
    links = counts.with_values(counts.value * source[item] * target[counts.column] * (counts.column != item))
    return pruned(links, links.value, most)
