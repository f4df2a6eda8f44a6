"""The default model's ratings: biases, plus a weighted sum of four views of what the biases miss."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fuzzrec.arrays import Floats, Ints, places
from fuzzrec.compute import require_memory
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.events import Events
from fuzzrec.fuzzy.partition import PARTITIONS
from fuzzrec.lazy import Lazy
from fuzzrec.ranking.query import Query
from fuzzrec.rating import factors
from fuzzrec.rating.center import Center, Residuals
from fuzzrec.rating.factors import Factors
from fuzzrec.rating.predictor import BYTES_TO_LEARN, Predictor
from fuzzrec.rating.votes import ContentVotes, NeighborVotes
from fuzzrec.similarity.attributes import LONGEST, AttributeSimilarity
from fuzzrec.similarity.measures import Measure

USUAL_WEIGHTS = {
    "items rated alike": 0.3,
    "items with the same fans": 0.5,
    "broad tastes": 0.5,
    "content": 0.4,
}
"""Where the fit starts from, and stays on data too small to say otherwise."""
FEWEST_RATINGS = 1000
MOST_HELD_OUT = 40_000
NEIGHBORS = 30
PLENTY = 1_200_000
"""With more ratings than this, views are weighed on some of the items, and factors start on some users."""


class BlendFit(NamedTuple):
    """What the blend learns."""

    weights: Floats
    items: Factors | None = None


@dataclass(frozen=True, eq=False)
class Blend(Predictor):
    neighbors: tuple[NeighborVotes, ...]
    content: ContentVotes | None
    learned: Lazy[BlendFit]

    @classmethod
    def of(
        cls, data: Dataset, similarity: AttributeSimilarity | None, fuzzy: bool, learned: Lazy[BlendFit]
    ) -> "Blend":
        residuals = Residuals(data, Center.baseline)
        partition = PARTITIONS["deviation-narrow"] if fuzzy else None
        pearson = Measure("pearson", partition, shrinkage=100, power=1.5)
        fans = Measure("liking", partition, power=2)
        searches = (Lazy(residuals.neighborhood, measure, False) for measure in (pearson, fans))
        neighbors = tuple(NeighborVotes(residuals, each, False, NEIGHBORS, True, 0.03) for each in searches)
        content = ContentVotes(residuals, similarity, 1, LONGEST) if similarity else None
        return cls(residuals, neighbors, content, learned)

    def adjustments(self, query: Query, row: Ints, item: Ints) -> dict[str, Floats]:
        (weights, items), views = self.learned(), np.full((len(USUAL_WEIGHTS), len(row)), np.nan)
        views[:2] = [votes.adjustments(query, row, item)["neighbors"] for votes in self.neighbors]
        if items is not None:
            counts = self.residuals.data.item_counts
            items, deviations = items.padded(len(counts)), query.once(self.residuals.of_query).deviations
            tastes = np.einsum("na,na->n", items.opposite(deviations)[row], items.means[item])
            views[2] = np.where(counts[item] > 0, tastes, np.nan)
        if self.content:
            views[3] = self.content.adjustments(query, row, item)["content"]
        return dict(zip(USUAL_WEIGHTS, views * weights[:, None], strict=True))


def fit_blend(data: Dataset, similarity: AttributeSimilarity | None, fuzzy: bool) -> BlendFit:
    """Weigh the views on ratings that none of them has seen, then let the factors see everything."""
    usual = np.array(list(USUAL_WEIGHTS.values()))
    if len(data) < FEWEST_RATINGS or data.implicit:
        return BlendFit(usual)
    require_memory(BYTES_TO_LEARN * len(data) + 2500 * sum(data.shape), "Learning to predict ratings")
    # Drawn in sorted order, so that the order of the file's rows changes nothing.
    random, share = np.random.default_rng(0), min(PLENTY / len(data), 1)
    held = random.random(len(data)) < min(0.1, MOST_HELD_OUT / len(data) / share)
    # An item's neighbors cost as much to find for one held-out rating as for many. Every level of
    # popularity keeps its share of the items.
    rank = places(np.zeros(len(data.items), int), -data.item_counts)
    held &= (rank * share % 1 < share)[data.by_user.column]
    ratings = Events(data.by_user.row, data.by_user.column, data.by_user.value)
    rest, test = replace(data, held=ratings.take(~held), declared_scale=data.scale), ratings.take(held)
    trial = Blend.of(rest, similarity, fuzzy, Lazy(BlendFit, usual))
    deviations = trial.residuals.deviations()
    users, items = factors.start(*deviations)
    if share < 1:
        users, items = factors.rehearsed(users, items, deviations[0], share, rounds=12)
    users, items = factors.improved(users, items, *deviations, rounds=12 if share == 1 else 3)
    trial = replace(trial, learned=Lazy(BlendFit, np.ones(len(usual)), items))
    tested, row = np.unique(test.user, return_inverse=True)
    query = Query.of_visitors(rest.by_user.take(tested), data.scale)
    views = np.nan_to_num(list(trial.adjustments(query, row, test.item).values()))
    expected = trial.residuals.center().expected(query.ratings, row, test.item)
    missed = (data.by_user.value[held] - expected) / data.scale.span
    pull = 10 * np.mean(missed**2) + 1e-9
    weights = np.linalg.solve(views @ views.T + pull * np.eye(len(views)), views @ missed + pull * usual)
    deviations = Residuals(data, Center.baseline).deviations()
    return BlendFit(
        np.maximum(weights, 0), factors.improved(users, items, *deviations, rounds=4 if share == 1 else 2)[1]
    )
