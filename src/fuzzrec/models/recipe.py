"""The default model's choice of its own settings, from its training data alone."""

from dataclasses import replace
from functools import partial

import numpy as np

from fuzzrec.arrays import Floats, Ints, Rows
from fuzzrec.compute import blocks, run
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.totals import Tally
from fuzzrec.kernels.inverse import inverse
from fuzzrec.ranking.accuracy import accuracy, top_quarter
from fuzzrec.ranking.query import Query
from fuzzrec.ranking.ranker import Ranker
from fuzzrec.ranking.selection import EVERYTHING, Selection
from fuzzrec.signals import relation
from fuzzrec.signals.training import Appeal, Recipe, ages, most_rated, only

TESTED = 2000
"""At most this many users have ratings held out."""
FEWEST_TESTED = 50
HELD_OUT = 0.15
LENGTH = 10
LADDERS: dict[str, tuple[float, ...]] = {
    "sharpness": (0.5, 1, 1.5, 2.5, 4),
    "ridge": (2, 4, 9, 18, 35, 70, 140, 280),
    "novelty": (-0.05, 0.05, 0.15, 0.25, 0.35),
    "half_life": (0, 20),
}


def choose(data: Dataset, given: dict[str, float], graded: bool, dislikes: bool) -> Recipe:
    """Walk each setting that is not `given` along its ladder, while held-out lists clearly improve."""
    # What people rate next is less often liked than what they rated before, which calls for sharper likes.
    ordered = (some := data.sample()).pairs.order is not None
    recipe = Recipe(sharpness=1.5 if ordered else 1)._replace(**given)
    idle = {"half_life": not ordered, "sharpness": not graded or len(some) == 0 or np.ptp(some.rating) == 0}
    free = [name for name in LADDERS if name not in given and not idle.get(name)]
    if not free or len(data.users) < FEWEST_TESTED:
        return recipe
    validation = Validation(some, graded, dislikes)
    if validation.tested.height < FEWEST_TESTED or not len(validation.core):
        return recipe
    best = validation.gains(recipe)
    for name in free:
        ladder, start = LADDERS[name], getattr(recipe, name)
        for onward in (ladder[ladder.index(start) + 1 :], ladder[: ladder.index(start)][::-1]):
            for value in onward:
                gains = validation.gains(candidate := recipe._replace(**{name: value}))
                # Fading is for what comes next, so only the latest ratings can speak for it.
                change = (gains - best)[-1] if name == "half_life" else (gains - best).sum(axis=0)
                # On small data most differences are luck, and the starting values are good.
                if change.mean() <= change.std() / np.sqrt(len(change)):
                    break
                recipe, best = candidate, gains
            if getattr(recipe, name) != start:
                break
    return recipe


class Validation:
    """Lists over the most-rated items, judged on ratings held out at random and on each user's latest.

    Both count equally, since a model is asked both what people would like and what they will want next.
    """

    def __init__(self, data: Dataset, graded: bool, dislikes: bool) -> None:
        self.graded, self.dislikes, self.width = graded, dislikes, len(data.items)
        random, everyone = np.random.default_rng(0), Query.everyone(data)
        users = np.sort(random.permutation(np.flatnonzero(everyone.ratings.sizes > 1))[:TESTED])
        own = everyone.take(users)
        entries, sizes = everyone.ratings.entries(users), own.ratings.sizes
        held = [random.random(len(entries)) < HELD_OUT]
        if (later := ages(own)) is not None:
            latest = later + 1 <= np.maximum(HELD_OUT * np.repeat(sizes, sizes), 1)
            # Where a user's ratings share one time, none of them is the latest.
            latest &= np.repeat(own.ratings.sums(latest.astype(float)) < sizes / 2, sizes)
            held = [held[0] & ~latest, latest]
        kept = np.ones(len(data), bool)
        kept[entries[np.any(held, axis=0)]] = False
        self.train = only(everyone, kept)
        counts = np.bincount(self.train.ratings.column, minlength=self.width)
        self.raters, self.typical = counts, relation.typical_length(Tally.of(self.train.ratings.sizes))
        self.core = most_rated(counts, relation.CORE_ITEMS)
        self.counts = counts[self.core]
        tested = self.train.take(users)
        tested = only(tested, np.isin(tested.ratings.column, self.core))
        self.tested = replace(tested, ratings=(rated := self._in_core(tested.ratings)), seen=rated)
        wanted = data.implicit | top_quarter(own.likings)
        self.wanted = [self._in_core(own.ratings.where(part & wanted)) for part in held]
        self._grams: dict[float, Floats] = {}
        self._relations: dict[tuple[float, float], Floats] = {}

    def _in_core(self, rows: Rows) -> Rows:
        return relation.restricted(rows, self.core, self.width)

    def _relation(self, appeal: Appeal, ridge: float) -> Floats:
        if (sharpness := appeal.sharpness) not in self._grams:
            rows = relation.training_rows(appeal, self.raters, self.typical, self.train)
            self._grams[sharpness] = relation.gram(self.core, self.width, rows)
        if (sharpness, ridge) not in self._relations:
            table = self._grams[sharpness]
            precision = inverse(table, relation.penalties(np.diag(table), ridge))
            self._relations[sharpness, ridge] = relation.regressions(precision, np.arange(len(table)))
        return self._relations[sharpness, ridge]

    def gains(self, recipe: Recipe) -> Floats:
        """Each tested user's nDCG, in a row per way of holding out."""
        appeal = Appeal(recipe.sharpness, recipe.half_life, self.graded, self.dislikes)
        links = self._relation(appeal, recipe.ridge) * relation.lifts(self.counts, recipe.novelty)
        ranker = Ranker((relation.Relation("relation", links, appeal),), self.counts.astype(np.float32))
        job = partial(self._lists, ranker)
        lists = Rows.stack(list(run(job, blocks(self.tested.ratings.sizes + 8, 2**15), local=True)))
        return np.array([accuracy(lists, wanted, LENGTH)["ndcg"] for wanted in self.wanted])

    def _lists(self, ranker: Ranker, rows: Ints) -> Rows:
        return ranker.lists(self.tested.take(rows), Selection(LENGTH, EVERYTHING, False, 0)).items
