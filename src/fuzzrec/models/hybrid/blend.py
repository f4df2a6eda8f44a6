"""The default model's ratings: biases, plus a weighted sum of four views of what the biases miss."""

from functools import cached_property
from typing import Self, cast

import numpy as np

from fuzzrec.arrays import Floats, Ints, Rows
from fuzzrec.compute import require_memory
from fuzzrec.data.dataset import Dataset
from fuzzrec.fuzzy.partition import PARTITIONS
from fuzzrec.models.center import Center
from fuzzrec.models.content import content_votes
from fuzzrec.models.hybrid import factors
from fuzzrec.models.likeness import Likeness
from fuzzrec.models.neighborhood import Measure, Neighborhood, Residuals
from fuzzrec.models.storage import Learned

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


class Blend:
    def __init__(self, residuals: Residuals, likeness: Likeness | None, fuzzy_weights: bool) -> None:
        self.residuals, self.likeness, self.fuzzy_weights = residuals, likeness, fuzzy_weights
        self.weights: Floats = np.array(list(USUAL_WEIGHTS.values()))
        self.items: factors.Side | None = None

    def fit(self) -> Self:
        """Weigh the views on ratings that none of them has seen, then let them see everything."""
        data = self.residuals.data
        if len(data) < FEWEST_RATINGS:
            return self
        require_memory(200 * len(data) + 2500 * sum(data.shape), "Learning to predict ratings")
        share = min(0.1, MOST_HELD_OUT / len(data))
        # Drawn in sorted order, so that the order of the file's rows changes nothing.
        held = np.random.default_rng(0).random(len(data)) < share
        rows = data.by_user
        user, item = rows.row, rows.column
        rest = Dataset(
            data.users,
            data.items,
            user[~held],
            item[~held],
            rows.value[~held],
            None,
            data.unrated,
            data.catalog,
            data.scale,
        )
        center = Center.baseline(rest)
        trial = Blend(Residuals(rest, center), self.likeness, self.fuzzy_weights)
        sides = factors.improved(*factors.start(*trial._deviations), *trial._deviations, rounds=12)
        trial.items = sides[1]
        views = np.nan_to_num(trial._views(rest.by_user, user[held], item[held]))
        missed = (rows.value[held] - center.expected(rest.by_user, user[held], item[held])) / data.scale.span
        pull = 10 * np.mean(missed**2) + 1e-9
        fitted = np.linalg.solve(
            views @ views.T + pull * np.eye(len(views)), views @ missed + pull * self.weights
        )
        self.weights = np.maximum(fitted, 0)
        self.items = factors.improved(*sides, *self._deviations, rounds=4)[1]
        return self

    def learned(self) -> Learned:
        return {"blend": self.weights, **({} if self.items is None else self.items._asdict())}

    def restored(self, learned: Learned) -> Self:
        arrays = cast(dict[str, Floats], learned)
        self.weights = arrays["blend"]
        if "noise" in arrays:
            self.items = factors.Side(*(arrays[name] for name in factors.Side._fields))
        return self

    def adjustments(self, ratings: Rows, row: Ints, item: Ints) -> dict[str, Floats]:
        amounts = self._views(ratings, row, item) * self.weights[:, None] * self.residuals.data.scale.span
        return dict(zip(USUAL_WEIGHTS, amounts, strict=True))

    @property
    def _deviations(self) -> tuple[Rows, Rows]:
        return self.residuals.by_user.deviations, self.residuals.by_item.deviations

    @cached_property
    def _neighborhoods(self) -> list[Neighborhood]:
        data, partition = self.residuals.data, PARTITIONS["deviation-narrow"] if self.fuzzy_weights else None
        measures = (
            Measure("pearson", partition, shrinkage=100, power=1.5),
            Measure("liking", partition, power=2),
        )
        return [Neighborhood(m, self.residuals.by_user, len(data.items), data.scale) for m in measures]

    def _views(self, ratings: Rows, row: Ints, item: Ints) -> Floats:
        """A row per view: the deviation that it expects for each pair, or NaN."""
        deviations, by_item = self.residuals.of(ratings).deviations, self.residuals.by_item
        own, views = np.arange(by_item.ratings.height), np.full((len(USUAL_WEIGHTS), len(row)), np.nan)
        for view, neighborhood in zip(views, self._neighborhoods, strict=False):
            total, weight = neighborhood.votes(
                by_item, own, item, deviations, row, NEIGHBORS, per_target=True
            )
            np.divide(total, weight + 0.03, out=view, where=weight > 0)
        if self.items is not None:
            tastes = np.einsum("na,na->n", self.items.opposite(deviations)[row], self.items.each_mean[item])
            views[2] = np.where(by_item.ratings.sizes[item] > 0, tastes, np.nan)
        if self.likeness:
            total, weight = content_votes(self.likeness, deviations, row, item)
            np.divide(total, weight + 1, out=views[3], where=weight > 0)
        return views
