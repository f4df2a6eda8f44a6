"""The default model: lists from a learned fuzzy relation, ratings from a blend."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import Annotated, Any, Self, cast

import numpy as np
import polars as pl
from pydantic import Field

from fuzzrec.arrays import Floats, Ints, Rows
from fuzzrec.compute import require_memory
from fuzzrec.fuzzy.membership import liking
from fuzzrec.kernels.scoring import contributions, later_counts, product, spread
from fuzzrec.models.base import Model
from fuzzrec.models.explanation import Evidence
from fuzzrec.models.hybrid import relation, validation
from fuzzrec.models.hybrid.blend import Blend
from fuzzrec.models.hybrid.head_start import HeadStart
from fuzzrec.models.hybrid.relation import Recipe
from fuzzrec.models.hybrid.young import young_links
from fuzzrec.models.likeness import Likeness
from fuzzrec.models.lists import Lists, Selection
from fuzzrec.models.neighborhood import Residuals
from fuzzrec.models.profiles import Profiles
from fuzzrec.models.settings import Count, NotNegative, Positive


@dataclass(kw_only=True, eq=False)
class Hybrid(Model):
    """score(j) = sum(appeal(k) * W(k, j)) over the rated items k, with W learned from everyone's likings.

    Attributes supply W for items with few ratings. The first four settings are chosen on ratings
    held out of the training data, unless given; `recipe` shows the choice. The rating blend is
    fitted when first needed, so lists alone do not pay for it.
    """

    kind = "hybrid"

    ridge: Positive | None = None
    """How strongly links are shrunk toward 0."""
    sharpness: Positive | None = None
    """Degrees of liking are raised to this. Higher listens more to top ratings only."""
    novelty: Annotated[float, Field(ge=-1, le=1)] | None = None
    """Links to an item are divided by its number of ratings to this power."""
    half_life: NotNegative | None = None
    """After how many later ratings one is half faded. 0 is no fading."""
    links: Count | None = None
    """Links kept per item: by default from 1,000 on small data down to 200."""
    content: bool = True
    graded: bool = True
    """False learns from crisp sets: the top quarter of the scale is liked, the rest is not."""
    dislikes: bool = True
    fuzzy_weights: bool = True

    @cached_property
    def recipe(self) -> Recipe:
        """The settings in use, whether given or chosen."""
        self._require_fit()
        return Recipe(*cast(Floats, self._learned["recipe"]).tolist())

    def _shown(self) -> dict[str, Any]:
        left_open = [name for name, value in self.settings.items() if value is None]
        if self._data is None:
            return self.settings | dict.fromkeys(left_open, "chosen when fitted")
        chosen = self.recipe._asdict() | {"links": self._links}
        return self.settings | {name: f"{chosen[name]:g} (chosen)" for name in left_open}

    def _learn(self) -> None:
        data = self.data
        dense = min(len(data.items), relation.DENSE_ITEMS)
        require_memory(
            150 * len(data) + 6000 * len(data.items) + 10 * dense**2, f"Fitting {len(data):,} ratings"
        )
        ages = relation.rating_ages(data)
        given = {name: value for name in Recipe._fields if (value := getattr(self, name)) is not None}
        recipe = validation.choose(data, ages, given, self.graded, self.dislikes)
        self._learned["recipe"] = np.array(recipe, float)
        self._learned["relation"], self._learned["kin"] = relation.learn(
            data, ages, recipe, self.graded, self._links
        )
        self._learned["young"] = self._young_links()

    @property
    def _links(self) -> int:
        return self.links or int(np.clip(1.6e8 / max(len(self.data), 1), 200, 1000))

    @property
    def _content(self) -> Likeness | None:
        return self.likeness if self.content and self.likeness else None

    def _young_links(self, only: Ints | None = None) -> Rows:
        if not self._content:
            return Rows.empty(len(self.data.items))
        return young_links(
            self.likeness, self.data.item_counts, len(self._table("relation").column) // 4, only
        )

    def with_items(self, table: pl.DataFrame) -> Self:
        model = super().with_items(table)
        changed, old = model.data.items.find_all(table["item"]), model._table("young")
        model._learned["young"] = old.replaced(changed, model._young_links(changed).take(changed))
        return model

    def save(self, path: str | PathLike[str]) -> None:
        if not self.data.implicit:
            self._learned |= self._blend.learned()
        super().save(path)

    def warm(self) -> None:
        if self._head_start.toward:
            self._head_start.toward.warm()

    def _table(self, name: str) -> Rows:
        return cast(Rows, self._learned[name])

    @cached_property
    def _relation(self) -> Rows:
        """W: the learned links and the young items' links, added up."""
        learned, young = self._table("relation"), self._table("young")
        return (
            learned.plus(young.transposed(learned.height), learned.height) if len(young.column) else learned
        )

    def _appeal(self, profiles: Profiles) -> Rows:
        ratings, ages = profiles.ratings, None
        if self.recipe.half_life and profiles.times is not None:
            ages = later_counts(ratings.start, profiles.times)
        likings = liking(ratings.value, self.data.scale)
        return ratings.holding(relation.appeal(likings, ages, self.recipe, self.graded, self.dislikes))

    @cached_property
    def _head_start(self) -> HeadStart:
        return HeadStart(
            self._table("kin"), self.data.item_counts, self.popularity, self._content, for_similar=False
        )

    def _score(self, profiles: Profiles) -> Floats:
        appeal = self._appeal(profiles)
        scores = product(appeal, self._relation, len(self.data.items))
        self._head_start.add_to(scores, appeal)
        return scores

    def rank(self, profiles: Profiles, selection: Selection) -> Lists:
        if (
            profiles.tastes
            or selection.variety
            or selection.allow_seen
            or len(selection.allowed)
            or len(profiles.user) == 1
        ):
            return super().rank(profiles, selection)
        # Young items' links are a third of the work and rarely decide a list. So give each young
        # item the most that they could add, and rank in earnest only where one then gets in.
        appeal = self._appeal(profiles)
        scores = np.tile(self._ceilings, (appeal.height, 1))
        spread(appeal, self._table("relation"), scores)
        self._head_start.add_to(scores, appeal)
        lists = self._best(scores, profiles, selection)
        unsure = np.unique(lists.items.row[self._ceilings[lists.items.column] > 0])
        return (
            lists.replaced(unsure, super().rank(profiles.take(unsure), selection)) if len(unsure) else lists
        )

    @cached_property
    def _ceilings(self) -> Floats:
        young = self._table("young")
        return (young.sums(np.maximum(young.value, 0)) + 1e-4 * (young.sizes > 0)).astype(np.float32)

    def _evidence(self, profile: Profiles, targets: Ints) -> Evidence:
        appeal = self._appeal(profile)
        parts = contributions(appeal, self._relation, targets, len(self.data.items))
        return self._head_start.evidence(parts, appeal, targets)

    @cached_property
    def _similar(self) -> Model:
        model = copy(self)
        model._relation = self._relation
        model._head_start = HeadStart(
            self._table("kin"), self.data.item_counts, self.popularity, self._content, for_similar=True
        )
        return model

    @cached_property
    def _blend(self) -> Blend:
        blend = Blend(Residuals(self.data, self._center), self._content, self.fuzzy_weights)
        if "blend" in self._learned:
            return blend.restored(self._learned)
        self._learned |= blend.fit().learned()
        return blend

    def _adjustments(self, profiles: Profiles, row: Ints, item: Ints) -> dict[str, Floats]:
        return self._blend.adjustments(profiles.ratings, row, item)
