"""Zenebe and Norcio's content-based recommender."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Annotated, Literal, cast

import numpy as np
from pydantic import Field

from fuzzrec.arrays import Floats, Ints, Rows
from fuzzrec.compute import blocks, run
from fuzzrec.errors import FuzzrecError
from fuzzrec.fuzzy.aggregation import AGGREGATIONS
from fuzzrec.fuzzy.membership import Membership, liked, liking
from fuzzrec.fuzzy.similarity import SIMILARITIES, SetSimilarity
from fuzzrec.kernels.scoring import NO_TIES
from fuzzrec.models.base import SCORES_AT_ONCE, Model
from fuzzrec.models.center import Center
from fuzzrec.models.explanation import Evidence
from fuzzrec.models.likeness import Likeness
from fuzzrec.models.profiles import Profiles
from fuzzrec.models.settings import Weights, one_of

DAMPING = 0.5
"""A predicted deviation counts as if this much more similarity had shown none."""


@dataclass(kw_only=True, eq=False)
class Content(Model):
    """Scores an item by its fuzzy similarity to the items that the user liked (Zenebe and Norcio, 2009).

    With the default aggregation, score(j) = sum(liking(k) * S(k, j)) over the liked items k (eq. 8).
    """

    kind = "content"

    similarity: Annotated[str | SetSimilarity, one_of("similarity", SIMILARITIES)] = "jaccard"
    """A name, or your own function of `SetPairs`."""
    aggregation: Annotated[str, one_of("aggregation", AGGREGATIONS)] = "weighted-sum"
    membership: Annotated[str, one_of("membership", ("gaussian", "reciprocal", "crisp"))] = "gaussian"
    """How a value's rank becomes its membership."""
    alpha: Annotated[float, Field(gt=1, allow_inf_nan=False)] = 1.2
    """How fast the Gaussian-like membership falls with rank."""
    liking: Annotated[str, one_of("liking", ("graded", "crisp"))] = "graded"
    attributes: Literal["all", "first"] | Weights = "all"
    """Attributes with their weights; or "first": the first multi-valued one, unless the data names some."""

    def _learn(self) -> None:
        if not self.likeness:
            raise FuzzrecError(
                "The content model needs a catalog with attributes. Give one with --items (items=)."
            )

    @cached_property
    def likeness(self) -> Likeness:
        catalog = self.data.catalog
        weights = None if isinstance(self.attributes, str) else self.attributes
        if self.attributes == "first" and not catalog.named:
            lists = [a.name for a in catalog.attributes if a.kind != "number" and a.weight]
            several = [name for name in lists if (catalog.table[name].list.len() > 1).any()]
            weights = dict.fromkeys((several or lists)[:1], 1.0) or None
        similarity = SIMILARITIES[self.similarity] if isinstance(self.similarity, str) else self.similarity
        return Likeness(catalog, weights, similarity, cast(Membership, self.membership), self.alpha)

    @cached_property
    def _center(self) -> Center:
        return Center.user_mean(self.data)

    def warm(self) -> None:
        self.likeness.warm()

    def _likings(self, ratings: Rows, liked_only: bool = True) -> tuple[Rows, Ints]:
        """The ratings that count, as degrees of liking, and which entries they are."""
        likings = liking(ratings.value, self.data.scale)
        is_liked = liked(likings) > 0
        counts = is_liked | (not liked_only)
        return ratings.holding(is_liked if self.liking == "crisp" else likings).where(counts), np.flatnonzero(
            counts
        )

    def _score(self, profiles: Profiles) -> Floats:
        aggregation = AGGREGATIONS[self.aggregation]
        likings, _ = self._likings(profiles.ratings, aggregation.liked_only)
        if aggregation.rule == "sum":
            return self.likeness.spread(likings)
        candidates, kind = self.likeness.kinds
        scores = np.zeros((likings.height, len(candidates)), np.float32)
        # People share most of what they rate, so compute each rated item's row once for many of them.
        width = len(candidates)
        for block in blocks(likings.sizes * width, 128 * SCORES_AT_ONCE):
            own = likings.take(block)
            rated, place = np.unique(own.column, return_inverse=True)
            for columns in blocks(np.full(width, len(rated)), 32 * SCORES_AT_ONCE):
                table = self.likeness.between(rated, candidates[columns])
                for row in np.flatnonzero(own.sizes).tolist():
                    span = own.span(row)
                    scores[block[row], columns] = aggregation.scores(table[place[span]].T, own.value[span])
        return np.ascontiguousarray(scores[:, kind] * self.likeness.described)

    def _ties(self, profiles: Profiles) -> Floats:
        if self.aggregation == "weighted-sum":
            return NO_TIES
        return self.likeness.spread(self._likings(profiles.ratings)[0])

    def _evidence(self, profile: Profiles, targets: Ints) -> Evidence:
        aggregation = AGGREGATIONS[self.aggregation]
        likings, entries = self._likings(profile.ratings, aggregation.liked_only)
        parts = np.zeros((len(targets), len(profile.ratings.column)))
        if len(entries):
            similarities = self.likeness.between(likings.column, targets).T
            parts[:, entries] = (
                aggregation.parts(similarities, likings.value) * self.likeness.described[targets, None]
            )
        return Evidence(parts, rule="sum" if aggregation.rule == "ordered" else aggregation.rule)

    @cached_property
    def _similar(self) -> Model:
        return (
            copy(self)
            if self.aggregation == "weighted-sum"
            else replace(self, aggregation="weighted-sum").fit(self.data)
        )

    def _adjustments(self, profiles: Profiles, row: Ints, item: Ints) -> dict[str, Floats]:
        deviations = profiles.ratings.holding(self._center.deviations(profiles.ratings, self.data.scale.span))
        total, weight = content_votes(self.likeness, deviations, row, item)
        mean = total / (np.abs(weight) + DAMPING)
        return {"content": np.where(weight > 0, self.data.scale.span * mean, np.nan)}


def content_votes(likeness: Likeness, deviations: Rows, row: Ints, item: Ints) -> tuple[Floats, Floats]:
    """sum(similarity * deviation) and sum(similarity) over a row's rated items, for each pair."""
    order = np.argsort(row, kind="stable")
    asked = Rows.of_sizes(np.bincount(row, minlength=deviations.height), item[order], np.empty(len(row)))
    parts = blocks(np.full(deviations.height, likeness.size + 256), SCORES_AT_ONCE)
    votes = np.empty((2, len(row)))
    votes[:, order] = np.hstack(list(run(partial(_votes, likeness, deviations, asked), parts, "Predicting")))
    return votes[0], votes[1]


def _votes(likeness: Likeness, deviations: Rows, asked: Rows, block: Ints) -> Floats:
    own, pairs = deviations.take(block), asked.take(block)
    both = Rows.stack([own, own.holding(np.ones(len(own.value)))])
    return likeness.spread_at(both, np.stack([pairs.row, pairs.row + own.height]), pairs.column)
