"""Zenebe and Norcio's score: the similarities to a person's liked items, pooled by an aggregation."""

from dataclasses import dataclass

import numpy as np

from fuzzrec.arrays import Floats, Ints, Rows
from fuzzrec.compute import blocks
from fuzzrec.explain.evidence import RATED, Evidence
from fuzzrec.fuzzy.aggregation import AGGREGATIONS
from fuzzrec.fuzzy.membership import liked
from fuzzrec.ranking.query import Query
from fuzzrec.ranking.ranker import SCORES_AT_ONCE
from fuzzrec.ranking.signal import Signal
from fuzzrec.similarity.attributes import AttributeSimilarity


@dataclass(frozen=True, eq=False)
class Aggregated(Signal):
    """Its name is that of its aggregation."""

    similarity: AttributeSimilarity
    crisp: bool

    def likings(self, query: Query) -> Rows:
        """The ratings that count, as degrees of liking."""
        is_liked = liked(likings := query.likings) > 0
        counts = is_liked | (not AGGREGATIONS[self.name].liked_only)
        return query.ratings.with_values(is_liked if self.crisp else likings).where(counts)

    def add_to(self, values: Floats, query: Query) -> None:
        aggregation, likings = AGGREGATIONS[self.name], self.likings(query)
        if aggregation.rule == "sum":
            self.similarity.spread(likings, into=values)
            return
        candidates, kind = self.similarity.kinds
        scores = np.zeros((likings.height, width := len(candidates)), np.float32)
        # People share most of what they rate, so compute each rated item's row once for many of them.
        for block in blocks(likings.sizes * width, 128 * SCORES_AT_ONCE):
            own = likings.take(block)
            rated, place = np.unique(own.column, return_inverse=True)
            for columns in blocks(np.full(width, len(rated)), 32 * SCORES_AT_ONCE):
                table = self.similarity.between(rated, candidates[columns])
                for row in np.flatnonzero(own.sizes).tolist():
                    span = own.span(row)
                    scores[block[row], columns] = aggregation.scores(table[place[span]].T, own.value[span])
        values += scores[:, kind] * self.similarity.described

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
        return Evidence("rating", shares, [RATED] * len(targets), likings.column)
