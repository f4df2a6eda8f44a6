"""The items that rules are learned on, each with every signal's value."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from fuzzrec.arrays import Floats, Ints, Rows
from fuzzrec.compute import blocks, run
from fuzzrec.kernels.scoring import NO_TIES, best_lists
from fuzzrec.ranking.accuracy import among, cells
from fuzzrec.ranking.query import Query
from fuzzrec.ranking.ranker import SCORES_AT_ONCE
from fuzzrec.ranking.selection import EVERYTHING
from fuzzrec.ranking.signal import Signal

BEST = 100
DRAWN = 20


class Cases(NamedTuple):
    """What was known about some people, and the hidden items that they went on to want."""

    query: Query
    wanted: Rows
    """A sorted row per person, with how much each item counts."""


class Candidates(NamedTuple):
    """A row of items per case, of which the rules should put the wanted ones first."""

    wanted: Rows
    """How much each candidate was wanted; most are 0."""
    values: Floats
    """A row per candidate, and a column per signal."""
    offsets: Floats
    """What each candidate scores before any rule."""
    lengths: Ints
    """Each case's number of ratings."""
    users: Ints

    @classmethod
    def stack(cls, parts: Sequence["Candidates"]) -> "Candidates":
        wanted, *rest = zip(*parts, strict=True)
        return cls(Rows.stack(wanted), *map(np.concatenate, rest))

    def take(self, rows: Ints) -> "Candidates":
        entries = self.wanted.entries(rows)
        own = self.values[entries], self.offsets[entries], self.lengths[rows], self.users[rows]
        return Candidates(self.wanted.take(rows), *own)


class Gathered(NamedTuple):
    best: Candidates
    """The best new items by a plain sum of the signals. Rules matter most among these."""
    rest: Candidates
    """The wanted items beyond those, and some drawn at random. A narrow filter leaves only such items."""
    had: Candidates
    """The items that each person has had, if they were asked for."""


def gather(signals: Sequence[Signal], cases: Sequence[Cases], width: int, had: bool) -> Gathered:
    first = cases[0].query.take(np.arange(min(cases[0].query.height, max(SCORES_AT_ONCE // width, 16))))
    usual_best = np.maximum(_values(signals, first, width), 0).max(axis=2).mean(axis=1)
    weights = [signal.plain / (best or 1) for signal, best in zip(signals, usual_best, strict=True)]
    sizes = [np.full(each.query.height, 2 * width + 512) for each in cases]
    parts = [
        (each, rows) for each, own in zip(cases, sizes, strict=True) for rows in blocks(own, SCORES_AT_ONCE)
    ]
    job = partial(_gathered, signals, np.array(weights, np.float32), width, had)
    found = list(zip(*run(job, parts, "Trying signals", local=True), strict=True))
    # Each kind's parts go as soon as they are joined.
    return Gathered(*(Candidates.stack(found.pop(0)) for _ in Gathered._fields))


def _values(signals: Sequence[Signal], query: Query, width: int) -> Floats:
    values = np.zeros((len(signals), query.height, width), np.float32)
    for signal, own in zip(signals, values, strict=True):
        signal.add_to(own, query)
    return values


def _gathered(
    signals: Sequence[Signal], weights: Floats, width: int, had: bool, part: tuple[Cases, Ints]
) -> Gathered:
    cases, rows = part
    query, wanted = cases.query.take(rows), cases.wanted.take(rows)
    values = _values(signals, query, width)
    plain, no_fallback = np.einsum("s,sij->ij", weights, values), np.ones(width, np.float32)
    best = best_lists(plain, NO_TIES, no_fallback, query.seen, EVERYTHING, False, min(BEST, width))[0]
    listed, seen, hidden = (np.sort(cells(each.row, each.column)) for each in (best, query.seen, wanted))
    drawn = np.random.default_rng(rows[:1]).integers(width, size=(query.height, DRAWN))
    rest = np.unique(np.append(cells(np.arange(query.height)[:, None], drawn), hidden))

    def candidates(chosen: Ints) -> Candidates:
        row, item = chosen >> 32, chosen & (2**32 - 1)
        targets = np.append(wanted.value, 0)[np.searchsorted(hidden, chosen)] * among(chosen, hidden)
        own = Rows.of_sizes(np.bincount(row, minlength=query.height), item, targets.astype(np.float32))
        return Candidates(
            own, values[:, row, item].T, np.zeros(len(row), np.float32), query.ratings.sizes, query.user
        )

    rest = rest[~(among(rest, listed) | among(rest, seen))]
    return Gathered(candidates(listed), candidates(rest), candidates(seen if had else seen[:0]))
