"""Ratings predicted from similar users, or from items that are similar by ratings or by attributes."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from fuzzrec.arrays import Floats, Ints, Rows
from fuzzrec.compute import blocks, run
from fuzzrec.kernels.neighbors import survivors
from fuzzrec.lazy import Lazy
from fuzzrec.ranking.query import Query
from fuzzrec.ranking.ranker import SCORES_AT_ONCE
from fuzzrec.rating.predictor import Predictor, damped_mean
from fuzzrec.similarity.attributes import AttributeSimilarity
from fuzzrec.similarity.ratings import Neighborhood


@dataclass(frozen=True, eq=False)
class NeighborVotes(Predictor):
    """The deviations of the k nearest users on the item, or the user's own on the k nearest items."""

    neighborhood: Lazy[Neighborhood]
    of_users: bool
    k: int
    per_target: bool
    """Whether the k are chosen among those who can vote on each pair, or once for all."""
    damping: float

    def adjustments(self, query: Query, row: Ints, item: Ints) -> dict[str, Floats]:
        residuals, search, rest = self.residuals, self.neighborhood(), (self.k, self.per_target)
        if not self.of_users:
            deviations = query.once(residuals.of_query).deviations
            votes = search.votes(residuals.by_item(), None, item, deviations, row, *rest)
        elif _as_trained(query, residuals.data.by_user):
            votes = search.votes(
                residuals.by_user(), None, query.user[row], residuals.deviations()[1], item, *rest
            )
        else:
            people = query.once(residuals.of_query)
            votes = search.votes(people, query.user, row, residuals.deviations()[1], item, *rest)
        return {"neighbors": damped_mean(*votes, self.damping)}


@dataclass(frozen=True, eq=False)
class ContentVotes(Predictor):
    """The user's deviations, each weighted by how similar that item's attributes are."""

    similarity: AttributeSimilarity
    damping: float
    longest: int | None

    def adjustments(self, query: Query, row: Ints, item: Ints) -> dict[str, Floats]:
        deviations = query.once(self.residuals.of_query).deviations
        if self.longest and deviations.sizes.max(initial=0) > self.longest:
            # A fair sample, drawn by item so that it is the same whoever else is asked about.
            lots = 1 + deviations.column * np.sqrt(2) % 1
            deviations = deviations.where(survivors(deviations, lots, self.longest))
        asked, order = Rows.asking(row, item, query.height)
        parts = blocks(np.full(query.height, self.similarity.size + 256), SCORES_AT_ONCE)
        job, votes = partial(_votes, self.similarity, deviations, asked), np.empty((2, len(row)))
        votes[:, order] = np.hstack(list(run(job, parts, "Predicting")))
        return {"content": damped_mean(votes[0], votes[1], self.damping)}


def _as_trained(query: Query, trained: Rows) -> bool:
    """Whether the query is most of the training users, unchanged. Each pair of them is then compared once."""
    if 2 * query.height < trained.height or query.user.min() < 0 or query.user.max() >= trained.height:
        return False
    own = trained.take(query.user)
    return all(np.array_equal(getattr(query.ratings, name), getattr(own, name)) for name in Rows._fields)


def _votes(similarity: AttributeSimilarity, deviations: Rows, asked: Rows, block: Ints) -> Floats:
    return similarity.votes(deviations.take(block), asked.take(block))
