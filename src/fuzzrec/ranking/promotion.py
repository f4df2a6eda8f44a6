"""A sure place in the list for the closest relative of someone's only like: its sequel, say.

After one like, the best guess at what else a person likes is whatever everyone likes. A list of only that
would look as if nobody had listened.
"""

from typing import NamedTuple

import numpy as np

from fuzzrec.arrays import Floats, Ints, Rows
from fuzzrec.explain.evidence import RATED, Evidence
from fuzzrec.fuzzy.membership import liked
from fuzzrec.kernels.scoring import NO_TIES, best_lists
from fuzzrec.ranking.query import Query
from fuzzrec.ranking.selection import EVERYTHING

LONGEST = 4
"""A history with more ratings than this speaks for itself."""


class Promotion(NamedTuple):
    relatives: Rows
    """By item, at most one other, and the lowest place that it may have, from 1."""

    def concerns(self, query: Query) -> bool:
        return min(query.ratings.sizes.tolist(), default=0) <= LONGEST and len(self.places(query).column) > 0

    def places(self, query: Query) -> Rows:
        """By person, the item to promote, if any, and its place."""
        likes = query.once(_only_like)
        return self.relatives.take(likes.column).placed(likes.row, query.height)

    def lifts(self, query: Query, scores: Floats) -> Rows:
        """What each promoted item needs on top of its score to pass the item that has its place."""
        places = self.places(query)
        rows, own = places.row, scores[places.row, places.column]
        unranked, lowest = np.ones(scores.shape[1], np.float32), int(places.value.max())
        seen = query.seen.take(rows)
        best, _ = best_lists(scores[rows], NO_TIES, unranked, seen, EVERYTHING, False, lowest)
        # A list that is too short has its last item as the rival, and an empty one has none.
        at = best.start[:-1] + np.minimum(places.value.astype(int), best.sizes) - 1
        rival = np.append(best.value, 0)[at]
        behind = (own < rival) & (best.sizes > 0)
        return places.with_values(np.where(behind, rival + 1e-3 * np.abs(rival) - own, 0))

    def evidence(self, query: Query, scores: Floats, targets: Ints) -> Evidence:
        lifts = self.lifts(query, scores)
        shares = (targets[:, None] == lifts.column) * lifts.value
        return Evidence("rating", shares, [RATED] * len(targets), query.once(_only_like).column)


def _only_like(query: Query) -> Rows:
    """For each person with a short history that has exactly one like, that like."""
    likes = query.ratings.where(liked(query.likings) > 0)
    return likes.where(((likes.sizes == 1) & (query.ratings.sizes <= LONGEST))[likes.row])
