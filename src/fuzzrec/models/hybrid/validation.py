"""The default model's choice of its own settings, from its training data alone."""

from functools import partial

import numpy as np

from fuzzrec.arrays import Bools, Floats, Ints, Rows
from fuzzrec.compute import blocks, run
from fuzzrec.data.dataset import Dataset
from fuzzrec.fuzzy.membership import liking
from fuzzrec.kernels.scoring import NO_TIES, best_lists, dense_product, later_counts
from fuzzrec.models.hybrid import relation
from fuzzrec.models.hybrid.inverse import inverse
from fuzzrec.models.hybrid.relation import Recipe

JUDGES = 2000
"""At most this many users have ratings held out."""
FEWEST_JUDGES = 50
HELD_OUT = 0.15
LENGTH = 10
LADDERS: dict[str, tuple[float, ...]] = {
    "sharpness": (0.5, 1, 1.5, 2.5, 4),
    "ridge": (2, 4, 9, 18, 35, 70, 140, 280),
    "novelty": (-0.05, 0.05, 0.15, 0.25, 0.35),
    "half_life": (0, 20),
}


def choose(
    data: Dataset, ages: Floats | None, given: dict[str, float], graded: bool, dislikes: bool
) -> Recipe:
    """Walk each setting that is not `given` along its ladder, while held-out lists clearly improve."""
    # What people rate next is less often liked than what they rated before, which calls for sharper likes.
    recipe = Recipe(sharpness=1 if ages is None else 1.5)._replace(**given)
    idle = {"half_life": ages is None, "sharpness": not graded or len(data) == 0 or np.ptp(data.rating) == 0}
    free = [name for name in LADDERS if name not in given and not idle.get(name)]
    if not free or len(data.users) < FEWEST_JUDGES:
        return recipe
    trial = Trial(data, ages, graded, dislikes)
    if len(trial.judges) < FEWEST_JUDGES or not len(trial.core):
        return recipe
    best = trial.gains(recipe)
    for name in free:
        ladder, start = LADDERS[name], getattr(recipe, name)
        for onward in (ladder[ladder.index(start) + 1 :], ladder[: ladder.index(start)][::-1]):
            for value in onward:
                gains = trial.gains(candidate := recipe._replace(**{name: value}))
                # Fading is for what comes next, so only the latest ratings can speak for it.
                change = (gains - best)[-1] if name == "half_life" else (gains - best).sum(axis=0)
                # On small data most differences are luck, and the starting values are good.
                if change.mean() <= change.std() / np.sqrt(len(change)):
                    break
                recipe, best = candidate, gains
            if getattr(recipe, name) != start:
                break
    return recipe


class Trial:
    """Lists over the most-rated items, judged on ratings held out at random and on each judge's latest.

    Both count equally, since a model is asked both what people would like and what they will want next.
    """

    def __init__(self, data: Dataset, ages: Floats | None, graded: bool, dislikes: bool) -> None:
        self.graded, self.dislikes, self.width = graded, dislikes, len(data.items)
        random = np.random.default_rng(0)
        likings = data.by_user.holding(liking(data.by_user.value, data.scale))
        self.judges = np.sort(random.permutation(np.flatnonzero(likings.sizes > 1))[:JUDGES])
        own = likings.take(self.judges)
        entries, sizes = likings.entries(self.judges), own.sizes
        held = [random.random(len(entries)) < HELD_OUT]
        if ages is not None:
            latest = ages[entries] + 1 <= np.maximum(HELD_OUT * np.repeat(sizes, sizes), 1)
            # Where a user's ratings share one time, none of them is the latest.
            latest &= np.repeat(own.sums(latest.astype(float)) < sizes / 2, sizes)
            held = [held[0] & ~latest, latest]
        kept = np.ones(len(data), bool)
        kept[entries[np.any(held, axis=0)]] = False
        self.train = likings.where(kept)
        counts = np.bincount(self.train.column, minlength=self.width)
        self.core = relation.most_rated(counts, relation.CORE_ITEMS)
        self.counts = counts[self.core]
        self.profiles = self._in_core(self.train.take(self.judges))
        self.ages = self.profile_ages = None
        if ages is not None:
            self.ages = later_counts(self.train.start, -ages[kept].astype(float))
            self.profile_ages = self._in_core(self.train.holding(self.ages).take(self.judges)).value
        wanted = data.implicit | relation.top_quarter(own.value)
        self.wanted = [self._marks(self._in_core(own.where(part & wanted))) for part in held]
        self._grams: dict[float, Floats] = {}
        self._relations: dict[tuple[float, float], Floats] = {}

    def _in_core(self, rows: Rows) -> Rows:
        return relation.restricted(rows, self.core, self.width)

    def _marks(self, rows: Rows) -> Bools:
        marks = np.zeros((rows.height, len(self.core)), bool)
        marks[rows.row, rows.column] = True
        return marks

    def _relation(self, sharpness: float, ridge: float) -> Floats:
        if sharpness not in self._grams:
            rows = relation.training_rows(self.train, self.ages, self.width, sharpness, self.graded)
            self._grams[sharpness] = relation.gram(self._in_core(rows), len(self.core))
        if (sharpness, ridge) not in self._relations:
            table = self._grams[sharpness]
            precision = inverse(table, relation.penalties(np.diag(table), ridge))
            self._relations[sharpness, ridge] = relation.regressions(precision, np.arange(len(table)))
        return self._relations[sharpness, ridge]

    def gains(self, recipe: Recipe) -> Floats:
        """Each judge's nDCG, in a row per way of holding out."""
        appeal = relation.appeal(self.profiles.value, self.profile_ages, recipe, self.graded, self.dislikes)
        table = self._relation(recipe.sharpness, recipe.ridge) * relation.lifts(self.counts, recipe.novelty)
        job = partial(self._lists, self.profiles.holding(appeal), table)
        lists = Rows.stack(list(run(job, blocks(self.profiles.sizes + 8, 2**15), local=True)))
        discounts = 1 / np.log2(np.arange(LENGTH) + 2)
        gains = np.zeros((len(self.wanted), lists.height))
        for row, wanted in zip(gains, self.wanted, strict=True):
            found = (
                wanted[lists.row, lists.column]
                * discounts[np.arange(len(lists.row)) - lists.start[lists.row]]
            )
            row += lists.sums(found) / np.cumsum(discounts)[np.clip(wanted.sum(axis=1), 1, LENGTH) - 1]
        return gains

    def _lists(self, weights: Rows, table: Floats, part: Ints) -> Rows:
        own, popularity = weights.take(part), self.counts.astype(np.float32)
        seen = Rows(own.start, own.column, own.value.astype(float))
        return best_lists(
            dense_product(own, table), NO_TIES, popularity, seen, np.empty(0, bool), False, LENGTH
        )[0]
