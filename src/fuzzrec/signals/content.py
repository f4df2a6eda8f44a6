"""Zenebe and Norcio's score: the similarities to a person's liked items, pooled by an aggregation."""

from dataclasses import dataclass

import numpy as np

from fuzzrec.arrays import Floats, Ints, Rows
from fuzzrec.compute import blocks
from fuzzrec.explain.evidence import SIMILAR, Evidence
from fuzzrec.fuzzy.aggregation import AGGREGATIONS, Aggregation
from fuzzrec.fuzzy.membership import liked
from fuzzrec.kernels.neighbors import survivors
from fuzzrec.kernels.sets import strongest
from fuzzrec.ranking.query import Query
from fuzzrec.ranking.ranker import SCORES_AT_ONCE
from fuzzrec.ranking.signal import Signal
from fuzzrec.similarity.attributes import AttributeSimilarity


@dataclass(frozen=True, eq=False)
class Aggregated(Signal):
    """Its name is that of its aggregation."""

    similarity: AttributeSimilarity
    crisp: bool
    longest: int | None

    def likings(self, query: Query) -> Rows:
        """The ratings that count, as degrees of liking."""
        is_liked = liked(likings := query.likings) > 0
        counts = is_liked | (not AGGREGATIONS[self.name].liked_only)
        if self.longest and query.ratings.sizes.max(initial=0) > self.longest:
            counts = survivors(query.ratings, counts * (1 + np.abs(likings - 0.5)), self.longest)
        return query.ratings.with_values(is_liked if self.crisp else likings).where(counts)

    def add_to(self, values: Floats, query: Query) -> None:
        aggregation, likings = AGGREGATIONS[self.name], self.likings(query)
        if aggregation.rule == "sum":
            self.similarity.spread(likings, into=values)
            return
        (candidates, kind), rows = self.similarity.kinds, np.flatnonzero(likings.sizes)
        scores = np.zeros((likings.height, len(candidates)), np.float32)
        if aggregation.deciding:
            scores[rows] = self._of_the_best(likings.take(rows), aggregation)
        else:
            for row in rows.tolist():
                table, place = self.similarity.kind_rows(likings.column[span := likings.span(row)])
                scores[row] = aggregation.scores(table[place].T, likings.value[span])
        values += np.take(scores, kind, axis=1) * self.similarity.described

    def _of_the_best(self, likings: Rows, aggregation: Aggregation) -> Floats:
        """The mean of the few deciding supports. They are found in one pass, with no sort."""
        width = len(self.similarity.kinds[0])
        best = np.full((likings.height, 3, width), -np.inf, np.float32)
        for entries in blocks(np.full(len(likings.column), width), 64 * SCORES_AT_ONCE):
            table, place = self.similarity.kind_rows(likings.column[entries])
            start = np.clip(likings.start - entries[:1].sum(), 0, len(entries))
            own = Rows(start, place.astype(np.int32), likings.value[entries])
            strongest(own, table, aggregation.support is np.multiply, best)
        counts = np.minimum(likings.sizes, aggregation.deciding)
        best[np.arange(3) >= counts[:, None]] = 0
        means: Floats = best.sum(axis=1) / counts[:, None].astype(np.float32)
        return means

    def warm(self) -> None:
        self.similarity.warm()

    def evidence(self, query: Query, targets: Ints) -> Evidence:
        likings = self.likings(query)
        shares: Floats = np.zeros((len(targets), 0))
        if len(likings.column):
            shares = AGGREGATIONS[self.name].parts(
                self.similarity.between(likings.column, targets).T, likings.value
            )
        shares = shares * self.similarity.described[targets, None]
        return Evidence("rating", shares, [SIMILAR] * len(targets), likings.column)
