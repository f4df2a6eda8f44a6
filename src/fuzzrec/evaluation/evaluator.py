"""Anyone's predictions and lists, judged against one fold's test part."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from fuzzrec.arrays import Bools, Floats, Ints, Rows
from fuzzrec.data import totals
from fuzzrec.evaluation.folds import Fold, seen
from fuzzrec.evaluation.metrics import METRICS, Totals, by_user, correct, is_relevant, rating_step, timed
from fuzzrec.models.popular import Popular
from fuzzrec.ranking.accuracy import accuracy, cells

Lister = Callable[[Ints], Rows]
"""Gives these users' lists, each from the best down. An unknown item is -1. It may be sent to a cluster."""

DIVERSITY_LISTS, DIVERSITY_DEPTH = 2000, 20
"""Diversity compares every two items of a list, so it looks at this many lists, this far down."""


class Wanted(NamedTuple):
    """The users of one partition who have a relevant test item, and a row of such items for each."""

    users: Ints
    items: Rows


class Judged(NamedTuple):
    """What is left of one partition's lists."""

    users: Ints
    figures: Totals
    """An entry for each of `users`."""
    listed: Ints
    """The distinct items."""
    sampled: Rows
    """The lists that diversity looks at."""


class Evaluator:
    """Lists are made and judged a partition at a time. Ratings take all the events, as predictors do."""

    def __init__(self, fold: Fold, n: int, relevant: float | None, new_items: bool) -> None:
        self.train, self.test, self.n = fold.train, fold.test, n
        self.height, self.width = self.train.shape
        self.baseline = Popular().fit(self.train)
        self.candidates = np.flatnonzero(self.test.item_counts) if new_items else None
        self._wanted = fold.through(partial(_wanted, relevant), n).kept("Finding relevant items")
        new, every, again = zip(*self._wanted.each(_users), strict=True)
        tested = {False: np.concatenate(new), True: np.concatenate(every) if any(again) else np.empty(0, int)}
        self.listed_users = {repeats: users for repeats, users in tested.items() if len(users)}
        """Who has a relevant test item, by whether lists allow repeats, as they do if people repeat."""

    def ratings(self, predictions: Floats, covered: Bools) -> Totals:
        """From a prediction for every test rating, and which of them are no fallback."""
        errors = predictions - self.test.rating
        each: Totals = {"ratings": np.ones(len(errors)), "rmse": errors**2, "mae": np.abs(errors)}
        each |= {"pcp": 1.0 * correct(errors, rating_step(self.train)), "coverage": 1.0 * covered}
        return by_user(self.height, [(self.test.pairs.user, each)])

    def lists(self, lister: Lister, repeats: bool) -> Totals:
        """For the lists of `listed_users`, with the seconds that they took."""
        users, lengths = self.listed_users[repeats], self.train.total(totals.history_lengths)
        sample = users[:: -(-len(users) // DIVERSITY_LISTS)].copy()
        novelty = -np.log2((self.train.item_counts + 1) / (lengths.counts[lengths.values > 0].sum() + 1))
        listed, sampled = np.zeros(self.width, bool), []

        def figures() -> Iterator[tuple[Ints, Totals]]:
            for part in self._wanted.each(
                partial(_judged, lister, self.n, repeats, novelty, sample), "Judging"
            ):
                listed[part.listed] = True
                sampled.append(part.sampled)
                yield part.users, part.figures

        found = by_user(self.height, figures())
        if repeats:
            return found
        offered = self.width if self.candidates is None else len(self.candidates)
        found["catalog_coverage"] = np.array(listed.sum() / offered)
        return found | self._diversity(sample, Rows.stack(sampled))

    def _diversity(self, users: Ints, lists: Rows) -> Totals:
        upper, lower = np.triu_indices(min(self.n, DIVERSITY_DEPTH), 1)
        row, pair = np.nonzero(lower < lists.sizes[:, None])
        first = lists.start[row]
        ends = np.sort([lists.column[first + upper[pair]], lists.column[first + lower[pair]]], axis=0)
        _, distinct, place = np.unique(cells(*ends), return_index=True, return_inverse=True)
        known = self.baseline.fitted.known
        similarity = known.similarities(*ends[:, distinct])[place] if len(place) else np.empty(0)
        figures = {"listed pairs": np.ones(len(row)), "diversity": 1 - similarity}
        return by_user(self.height, [(users[row], figures)])


class _Tested(NamedTuple):
    """One partition's relevant items."""

    new: Wanted
    every: Wanted
    again: bool
    """Whether anyone has a test item, relevant or not, in training too."""


def _wanted(relevant: float | None, fold: Fold, users: Ints) -> _Tested:
    pairs, liked = fold.test.pairs, is_relevant(fold.test.rating, fold.train, relevant)
    again = seen(fold.train.log, pairs.user, pairs.item)

    def of(keep: Bools) -> Wanted:
        rows = Rows.group(
            pairs.user[keep], pairs.item[keep], np.ones(keep.sum(), np.float32), fold.test.shape
        )
        return Wanted(users[rows.sizes > 0], rows.take(np.flatnonzero(rows.sizes)))

    new = of(liked & ~again)
    return _Tested(new, of(liked) if again.any() else new, bool(again.any()))


def _users(tested: _Tested) -> tuple[Ints, Ints, bool]:
    return tested.new.users.copy(), tested.every.users.copy(), tested.again


def _judged(lister: Lister, n: int, repeats: bool, novelty: Floats, sample: Ints, tested: _Tested) -> Judged:
    (users, wanted), figures = tested.every if repeats else tested.new, Totals()
    with timed(figures, "list_seconds"):
        lists = lister(users) if len(users) else Rows.empty(0)
    suffix = "_with_repeats" * repeats
    figures |= {
        name + suffix: each for name, each in accuracy(lists, wanted, n).items() if name + suffix in METRICS
    }
    figures["lists" + suffix.replace("_", " ")] = np.ones(len(users))
    lists = lists.where(lists.column >= 0)
    if not repeats:
        figures["listed items"] = lists.sizes.astype(float)
        figures["novelty"] = np.bincount(lists.row, novelty[lists.column], len(users)).astype(float)
    sampled = lists.take(np.flatnonzero(np.isin(users, sample)))
    return Judged(users.copy(), figures, np.flatnonzero(np.bincount(lists.column)), Rows.stack([sampled]))
