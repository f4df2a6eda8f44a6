"""The default model: lists from a learned fuzzy relation, ratings from a blend."""

import logging
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from fuzzrec.arrays import Ints
from fuzzrec.compute import require_memory
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.partitions import BYTES_AT_WORK, EVENTS
from fuzzrec.lazy import Lazy
from fuzzrec.models.base import Model, Parts
from fuzzrec.models.goals import GoalFit, fit_goal
from fuzzrec.models.recipe import choose
from fuzzrec.models.settings import Count, NotNegative, Positive
from fuzzrec.ranking.ranker import Ranker
from fuzzrec.rating.blend import Blend, BlendFit, fit_blend
from fuzzrec.signals.relation import DENSE_ITEMS
from fuzzrec.signals.training import Appeal, Recipe, Training
from fuzzrec.similarity.attributes import AttributeSimilarity


class HybridFit(NamedTuple):
    recipe: Recipe
    goals: dict[str, Lazy[GoalFit]]
    """Only the data's own goal is fitted at once. The others, and the blend, wait until asked for."""
    blend: Lazy[BlendFit] | None
    """None in a file whose maker left it for whoever first asks for a rating."""


@dataclass(kw_only=True, eq=False, frozen=True)
class Hybrid(Model[HybridFit]):
    """Joins several signals by fuzzy rules. The main one is a relation learned from everyone's likings.

    Each setting is a keyword, described beside its field. The first four are chosen on ratings held
    out of the training data, unless given; `recipe` shows the choice.

    >>> import fuzzrec
    >>> fuzzrec.Hybrid(ridge=20).fit(fuzzrec.read()).recipe.ridge
    20.0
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
    """Links kept per item: by default from 1,000 on small data down to 150."""
    content: bool = True
    graded: bool = True
    """False learns from crisp sets: the top quarter of the scale is liked, the rest is not."""
    dislikes: bool = True
    fuzzy_weights: bool = True
    learn_rules: bool = True
    """False keeps the fixed rules, which is several times faster to fit and less accurate."""

    @property
    def recipe(self) -> Recipe:
        """The four settings in use, whether given or chosen."""
        learned: HybridFit = self.fitted.learned
        return learned.recipe

    @property
    def chosen(self) -> dict[str, Any]:
        in_use = self.recipe._asdict() | {"links": self._links(self.fitted.training)}
        return {name: value for name, value in in_use.items() if getattr(self, name) is None}

    def _links(self, data: Dataset) -> int:
        return self.links or int(np.clip(1.2e8 / max(len(data), 1), 150, 1000))

    def _training(self, data: Dataset, similarity: AttributeSimilarity, recipe: Recipe) -> Training:
        appeal = Appeal(recipe.sharpness, recipe.half_life, self.graded, self.dislikes)
        return Training(
            data, similarity if self.content and similarity else None, recipe, appeal, self._links(data)
        )

    def _learn(self, data: Dataset, similarity: AttributeSimilarity) -> HybridFit:
        dense = min(len(data.items), DENSE_ITEMS)
        tables = 6000 * len(data.items) + 10 * dense**2 + self.content * similarity.bytes_needed
        require_memory(tables + BYTES_AT_WORK * min(len(data.held), EVENTS), f"Fitting {len(data):,} ratings")
        given = {name: value for name in Recipe._fields if (value := getattr(self, name)) is not None}
        training = self._training(data, similarity, recipe := choose(data, given, self.graded, self.dislikes))
        names = ["similar", "overall", *["next"] * data.ordered, *["cart"] * data.has_baskets]
        goals = {goal: Lazy(fit_goal, training.but(goal=goal), self.learn_rules) for goal in names}
        return HybridFit(recipe, goals, Lazy(fit_blend, data, training.similarity, self.fuzzy_weights))

    def _with_items(
        self, learned: HybridFit, data: Dataset, similarity: AttributeSimilarity, changed: Ints
    ) -> HybridFit:
        goals = {
            name: Lazy(_with_items, fit, data, similarity, changed) for name, fit in learned.goals.items()
        }
        return learned._replace(goals=goals)

    def _assemble(self, data: Dataset, similarity: AttributeSimilarity, learned: HybridFit) -> Parts:
        rankers = {goal: Lazy(_ranker, fit, goal) for goal, fit in learned.goals.items()}
        rankers["again"] = Lazy(_ranker, learned.goals.get("next", learned.goals["overall"]), "again")
        attributes = similarity if self.content and similarity else None
        assert learned.blend is not None
        return rankers, Blend.of(data, attributes, self.fuzzy_weights, learned.blend)

    def _learn_blend_late(self, data: Dataset, similarity: AttributeSimilarity) -> BlendFit:
        logging.getLogger("fuzzrec").info(
            "Learning to predict ratings, which this model was saved without. "
            "To save that too, run fuzzrec fit with --predictions."
        )
        return fit_blend(data, similarity if self.content and similarity else None, self.fuzzy_weights)

    def _to_save(self, learned: HybridFit) -> HybridFit:
        # On much data the blend takes longer than the lists, and many people never ask for a rating.
        data = self.fitted.training
        quick = data.in_one_piece or data.implicit
        return learned if quick or (learned.blend and learned.blend.made) else learned._replace(blend=None)


def deferred_blend(model: Model) -> Lazy[BlendFit] | None:
    """The blend, if the model would be saved without it. Calling it learns it."""
    learned = model.fitted.learned
    return learned.blend if isinstance(model, Hybrid) and model._to_save(learned).blend is None else None


def _with_items(fit: Lazy[GoalFit], data: Dataset, similarity: AttributeSimilarity, changed: Ints) -> GoalFit:
    return fit().with_items(data, similarity, changed)


def _ranker(fit: Lazy[GoalFit], goal: str) -> Ranker:
    return fit().ranker(had=goal == "again")
