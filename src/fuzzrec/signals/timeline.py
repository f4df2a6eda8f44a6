"""Everyone's events in order, and which items come near which. Several signals are counted from this."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from fuzzrec.arrays import Bools, Floats, Ints, Rows
from fuzzrec.data.partitions import Partitioned
from fuzzrec.kernels import sequences
from fuzzrec.kernels.neighbors import pruned
from fuzzrec.kernels.pairs import FARTHEST, neighbors_in_time
from fuzzrec.ranking.query import Query
from fuzzrec.ranking.signal import Linked
from fuzzrec.signals.links import Prune, summed
from fuzzrec.signals.training import LONGEST, Appeal, Training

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


class Line(NamedTuple):
    """A partition's events that were not disliked, user by user from the latest back."""

    item: Ints
    weight: Floats
    moment: Ints
    """Rises as time goes back, and leaps from one user to the next."""
    occurrences: Rows
    """By item, its events."""

    @classmethod
    def of(cls, item: Ints, weight: Floats, moment: Ints, width: int) -> "Line":
        weight = damped(weight, _moment_sizes(moment))
        own = Rows.group(item, np.arange(len(item), dtype=np.int32), weight, (width, len(item)))
        return cls(item, weight, moment.astype(np.int32), own._replace(value=np.empty(0, np.float32)))

    @classmethod
    def of_people(cls, appeal: Appeal, width: int, people: Query) -> "Line":
        assert people.history
        events, entries = people.history.events, people.history.entries(people.ratings)
        weight = appeal(people).value[entries]
        starts = np.cumsum([0, *((events.peaks().astype(int) + 2 * LONGEST_GAP) * (events.sizes > 0))])
        moment = starts[events.row] + events.value.astype(int)
        kept = (weight > 0) & not_overlong(moment)
        return cls.of(people.ratings.column[entries[kept]], weight[kept], moment[kept], width)


@dataclass(frozen=True, eq=False)
class Timeline:
    """The lines of all partitions."""

    lines: Partitioned[Line]
    events: Ints
    """By item, their number."""
    totals: Floats
    """By item, the sum of its squared weights."""
    per_moment: float
    company: float
    """The size of a typical event's moment, which large baskets raise far above `per_moment`."""

    @classmethod
    def of(cls, lines: Partitioned[Line]) -> "Timeline":
        lines = lines.kept("Putting events in order")
        events, totals, moments, squares = lines.sum(_sizes)
        return cls(
            lines,
            events.astype(int),
            totals,
            max(events.sum(), 1) / max(moments[0], 1),
            squares[0] / max(events.sum(), 1),
        )

    @property
    def one_by_one(self) -> bool:
        """Whether items come singly, as clicks do, rather than in baskets."""
        return self.per_moment < 4

    @property
    def fading(self) -> Floats:
        """What items count at 1, 2, ... moments apart: over a few dozen events, in clicks or baskets."""
        return np.exp(-np.arange(np.clip(36 // self.per_moment, 2, 12)) / 3)

    def counts(self, before: Floats, same: float, after: Floats, items: Ints, prune: Prune) -> Rows:
        """For these items, the weighted counts of those that come 1, 2, ... moments before or after them."""
        by_gap = np.zeros(2 * LONGEST_GAP + 1, np.float32)
        by_gap[LONGEST_GAP - len(after) : LONGEST_GAP + 1 + len(before)] = [*after[::-1], same, *before]
        pairs = self.events[items] * min(self.company * (len(before) + 1 + len(after)), 2 * FARTHEST)
        count, width = partial(_counts, by_gap), len(self.events)
        return summed(self.lines, count, prune, items, pairs, width, "Counting what comes next")

    def links(
        self, before: Floats, same: float, after: Floats, power: float = 0.3, most: int = LINKS
    ) -> Rows:
        """The counts over (n(k) + 5) ** (1 - power) * (n(j) + 5) ** power, each item's `most` largest."""
        prune = partial(_strongest, (self.totals + 5) ** (power - 1), (self.totals + 5) ** -power, most)
        return self.counts(before, same, after, np.arange(len(self.events)), prune)


def timeline(training: Training) -> Timeline:
    appeal = Recent.of(training, LATEST).appeal
    return Timeline.of(training.people.through(partial(Line.of_people, appeal, len(training.data.items))))


def damped(weights: Floats, sizes: Ints) -> Floats:
    """Pairs grow with the square of a basket, so large ones would otherwise drown the rest."""
    return weights.astype(np.float32, copy=False) * (np.maximum(sizes, 1).astype(np.float32) ** -0.25).repeat(
        sizes
    )


def not_overlong(moments: Ints) -> Bools:
    """Which of these sorted events are among the first `LONGEST` of their moment. No person has more."""
    kept = np.ones(len(moments), bool)
    kept[LONGEST:] = moments[LONGEST:] != moments[:-LONGEST]
    return kept


def most_links(width: int) -> int:
    """For a table in which the weak links count too: as many as keep it near 30 MB."""
    return int(np.clip(3e6 / width, LINKS, 800))


def _sizes(line: Line) -> Floats:
    """By item its events and its squared weights; the number of moments, and their squared sizes."""
    own, sizes = line.occurrences, _moment_sizes(line.moment)
    whole = (np.full(own.height, each) for each in (len(sizes), sizes @ sizes))
    return np.array([own.sizes, own.sums(line.weight[own.column] ** 2), *whole])


def _moment_sizes(moment: Ints) -> Ints:
    return np.diff(np.flatnonzero(np.r_[True, moment[1:] != moment[:-1], True][: len(moment) + 1]))


def _counts(by_gap: Floats, line: Line, items: Ints) -> Rows:
    return neighbors_in_time(line.occurrences, items, line.weight, line.item, line.moment, by_gap)


def _strongest(source: Floats, target: Floats, most: int, counts: Rows, items: Ints) -> Rows:
    item = items[counts.row]
    links = counts.with_values(counts.value * source[item] * target[counts.column] * (counts.column != item))
    return pruned(links, links.value, most)
