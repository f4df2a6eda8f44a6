"""Lists from neighbors: sum(similarity * liking), over similar users or over the person's liked items."""

from dataclasses import dataclass

import numpy as np

from fuzzrec.arrays import Floats, Ints, Rows
from fuzzrec.explain.evidence import RATED, Evidence
from fuzzrec.fuzzy.membership import liked
from fuzzrec.kernels.scoring import contributions, spread
from fuzzrec.lazy import Lazy
from fuzzrec.ranking.query import Query
from fuzzrec.ranking.signal import Linked, Signal
from fuzzrec.rating.center import Residuals
from fuzzrec.similarity.co_ratings import Rated
from fuzzrec.similarity.ratings import Neighborhood


@dataclass(frozen=True, eq=False)
class NearestUsers(Signal):
    """Neighbors are found when asked for, so a visitor is served exactly as a known user is."""

    residuals: Residuals
    neighborhood: Lazy[Neighborhood]
    k: int

    def nearest(self, query: Query) -> Rows:
        centered = self.neighborhood().measure.uses_deviations
        rated = self.residuals.of(query.ratings) if centered else Rated(query.ratings, query.ratings)
        return self.neighborhood().nearest(rated, query.user, self.k)

    def add_to(self, values: Floats, query: Query) -> None:
        spread(query.once(self.nearest), self.residuals.data.likings, values)

    def evidence(self, query: Query, targets: Ints) -> Evidence:
        data, nearest = self.residuals.data, query.once(self.nearest)
        votes = contributions(nearest, data.likings, targets, len(data.items))
        # A count of one or two would all but point at somebody's own rating.
        fans = (votes > nearest.value / 2).sum(axis=1).tolist()
        texts = [
            f"{n} people with similar taste liked it" if n > 2 else "known to people with similar taste"
            for n in fans
        ]
        return Evidence("neighbors", votes.sum(axis=1, keepdims=True), texts)


@dataclass(frozen=True, eq=False)
class NearestItems(Linked):
    """Each liked item speaks for its k nearest."""

    def weights(self, query: Query) -> Rows:
        return query.ratings.with_values(liked(query.likings))


@dataclass(frozen=True, eq=False)
class AllNearItems(Signal):
    """For similar items. Only the rows asked about are found, and whole, so a filtered list is full."""

    residuals: Residuals
    neighborhood: Lazy[Neighborhood]

    def linked(self, query: Query) -> tuple[Rows, Rows]:
        """The weights, numbered as the rows of links that follow them."""
        search, items = self.neighborhood(), query.ratings.column
        links = search.nearest(self.residuals.rows(search.measure, False).take(items), items, search.width)
        weights = query.ratings.with_values(liked(query.likings))
        return weights._replace(column=np.arange(len(items), dtype=np.int32)), links

    def add_to(self, values: Floats, query: Query) -> None:
        spread(*query.once(self.linked), values)

    def evidence(self, query: Query, targets: Ints) -> Evidence:
        shares = contributions(*query.once(self.linked), targets, len(self.residuals.data.items))
        return Evidence("rating", shares, [RATED] * len(targets), query.ratings.column)
