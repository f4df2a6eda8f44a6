"""One list for several people: how far an item suits each, joined by a fuzzy quantifier."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fuzzrec.arrays import Floats, Ints, Rows
from fuzzrec.explain.evidence import Evidence
from fuzzrec.fuzzy.aggregation import consensus
from fuzzrec.ranking.query import Query
from fuzzrec.ranking.ranker import Ranker
from fuzzrec.ranking.signal import Signal


@dataclass(frozen=True, eq=False)
class Member(Signal):
    """One person's part in a group's scores, under their id."""

    degrees: Floats
    """How far each item suits them."""
    shares: Floats

    def add_to(self, values: Floats, query: Query) -> None:
        values += self.shares

    def evidence(self, query: Query, targets: Ints) -> Evidence:
        return Evidence("group", self.shares[targets, None], [f"suits {self.name}"] * len(targets))


def joined(ranker: Ranker, people: Query, names: Sequence[str], quantifier: str) -> tuple[Ranker, Query]:
    """A ranker for these people together, and the one person that they make, who has had what any has."""
    degrees = _degrees(ranker, people)
    shares = consensus(degrees.T, quantifier).T.astype(np.float32)
    had = np.unique(people.seen.column)
    seen = Rows.of_sizes([len(had)], had, np.ones(len(had)))
    nobody = Query(Rows.empty(1), people.scale, seen, np.full(1, -1, np.int32))
    return Ranker(tuple(map(Member, names, degrees, shares)), ranker.popularity), nobody


def _degrees(ranker: Ranker, people: Query) -> Floats:
    """1 - log(rank) / log(items + 1), by an item's rank in each person's own list.

    Ranks compare between people, where scores grow with the length of a history. A score below 0
    is evidence of a dislike, and leaves a tenth of the degree.
    """
    scores = ranker.scores(people).astype(float)
    scores = np.where(scores == 0, 1e-30 * ranker.popularity, scores)
    degrees = np.empty(scores.shape)
    for row, own in enumerate(scores):
        unseen = np.sort(np.delete(own, people.seen.column[people.seen.span(row)]))
        ranks = 1 + len(unseen) - np.searchsorted(unseen, own, side="right")
        degrees[row] = 1 - np.log(ranks) / np.log(len(own) + 1)
    return np.where(scores < 0, degrees / 10, degrees)
