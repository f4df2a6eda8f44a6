"""The default model: lists from a learned fuzzy relation, ratings from a blend."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import Annotated, Self, cast

import numpy as np
import polars as pl
from pydantic import Field

from fuzzrec.arrays import Bools, Floats, Ints, Rows
from fuzzrec.compute import require_memory
from fuzzrec.fuzzy.membership import liking
from fuzzrec.kernels.scoring import contributions, later_counts, product
from fuzzrec.models.base import Model
from fuzzrec.models.explanation import Evidence
from fuzzrec.models.hybrid import relation, validation
from fuzzrec.models.hybrid.blend import Blend
from fuzzrec.models.hybrid.relation import Recipe
from fuzzrec.models.hybrid.young import young_links
from fuzzrec.models.neighborhood import Residuals
from fuzzrec.models.popular import popularity_term
from fuzzrec.models.profiles import Profiles
from fuzzrec.models.settings import Count, NotNegative, Positive

ESTABLISHED = 20
"""W expects whole histories. Until a profile has this many ratings, three plainer signals help out."""
KINSHIP = 0.25
RESEMBLANCE = 0.3
POPULARITY = 0.25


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
    def _uses_content(self) -> bool:
        return self.content and bool(self.likeness)

    @cached_property
    def _counts(self) -> Ints:
        return np.bincount(self.data.item, minlength=len(self.data.items))

    def _young_links(self, only: Ints | None = None) -> Rows:
        if not self._uses_content:
            return Rows.empty(len(self.data.items))
        return young_links(self.likeness, self._counts, len(self._table("relation").column) // 4, only)

    def with_items(self, table: pl.DataFrame) -> Self:
        model = super().with_items(table)
        changed, old = model.data.items.find_all(table["item"]), model._table("young")
        order = np.arange(old.height)
        order[changed] += old.height
        model._learned["young"] = Rows.stack([old, model._young_links(changed)]).take(order)
        return model

    def save(self, path: str | PathLike[str]) -> None:
        if not self.data.implicit:
            self._learned |= self._blend.learned()
        super().save(path)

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

    def _needs_head_start(self, appeal: Rows) -> Bools:
        """Which profiles are short, or hold an item that W knows nothing of because nobody had rated it."""
        needs = appeal.sizes < ESTABLISHED
        if not (counts := self._counts[appeal.column]).all():
            needs[appeal.row[counts == 0]] = True
        return needs

    def _head_start(self, appeal: Rows) -> tuple[Rows, Rows, Floats]:
        """Those profiles' weights for kin and for resemblance, and each one's for popularity."""
        row, counts = appeal.row, self._counts[appeal.column]
        newness = np.maximum(1 - appeal.sizes / ESTABLISHED, 0)
        weights = appeal.value * np.where(counts > 0, newness[row], 1) / np.sqrt(appeal.sizes[row])
        weights[weights < 0] *= 3  # A dislike must outweigh the lift that its relatives get from popularity.
        # The fewer ratings an item has, the less its kin mean and the more its attributes must say.
        known = counts / (counts + 10)
        kinship, resemblance = KINSHIP * known * weights, RESEMBLANCE * (5 - 4 * known) * weights
        # With nothing liked the scores stay 0, and the list is openly the popular one.
        popularity = self._popularity * newness * (appeal.peaks() > 0)
        return appeal.holding(kinship), appeal.holding(resemblance), popularity

    _popularity = POPULARITY

    @cached_property
    def _standing(self) -> Floats:
        """How much an item's resemblance counts: more for the well liked, but something for every item."""
        standing: Floats = np.sqrt(self.popularity + np.float32(0.003))
        return standing

    def _score(self, profiles: Profiles) -> Floats:
        appeal, width = self._appeal(profiles), len(self.data.items)
        scores = product(appeal, self._relation, width)
        if len(short := np.flatnonzero(self._needs_head_start(appeal))):
            kinship, resemblance, popularity = self._head_start(appeal.take(short))
            extra = product(kinship, self._table("kin"), width)
            extra += popularity[:, None].astype(np.float32) * self.popularity
            if self._uses_content:
                extra += self.likeness.spread(resemblance) * self._standing
            scores[short] += extra
        return scores

    def _evidence(self, profile: Profiles, targets: Ints) -> Evidence:
        appeal, width = self._appeal(profile), len(self.data.items)
        parts = contributions(appeal, self._relation, targets, width)
        if not self._needs_head_start(appeal)[0]:
            return Evidence(parts)
        kinship, resemblance, popularity = self._head_start(appeal)
        parts += contributions(kinship, self._table("kin"), targets, width)
        if self._uses_content:
            pairs = np.tile(appeal.column, len(targets)), np.repeat(targets, len(appeal.column))
            alike = self.likeness.pairs(*pairs).reshape(parts.shape)
            parts += alike * resemblance.value * self._standing[targets, None]
        return Evidence(parts, (popularity_term(self.popularity[targets], popularity[0]),))

    def _similar(self) -> Model:
        return self._without_popularity

    @cached_property
    def _without_popularity(self) -> Model:
        model = copy(self)
        model._popularity = 0
        return model

    @cached_property
    def _blend(self) -> Blend:
        likeness = self.likeness if self._uses_content else None
        blend = Blend(Residuals(self.data, self._center), likeness, self.fuzzy_weights)
        if "blend" in self._learned:
            return blend.restored(self._learned)
        self._learned |= blend.fit().learned()
        return blend

    def _adjustments(self, profiles: Profiles, row: Ints, item: Ints) -> dict[str, Floats]:
        return self._blend.adjustments(profiles.ratings, row, item)
