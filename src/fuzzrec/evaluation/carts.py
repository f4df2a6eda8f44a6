"""Test baskets as carts: a few of each one's items are given, and the rest are to be found."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from fuzzrec.arrays import Bools, Ints, Rows, places
from fuzzrec.data.partitions import Partitioned
from fuzzrec.errors import FuzzrecError
from fuzzrec.evaluation.folds import Fold
from fuzzrec.evaluation.metrics import Totals, is_relevant, timed
from fuzzrec.ranking.accuracy import accuracy, cells

GIVEN = 3


class Carts(NamedTuple):
    """A row per cart, for one partition."""

    buyers: Ints
    """Models are not told these. One buyer's carts are not independent, so intervals are over buyers."""
    given: Ints
    wanted: Rows

    def judged(self, lister: Callable[[Ints], Rows], n: int) -> tuple[Ints, Totals]:
        """The buyers, and each cart's figures. `lister` takes a row of given items per cart."""
        with timed(figures := Totals(), "list_seconds"):
            lists = lister(self.given) if len(self.buyers) else Rows.empty(0)
        return self.buyers, figures | accuracy(lists, self.wanted, n) | {"lists": np.ones(lists.height)}


class _Baskets(NamedTuple):
    buyers: Ints
    items: Rows


def carts_of(fold: Fold, relevant: float | None, seed: int) -> Partitioned[Carts]:
    baskets = fold.through(partial(_baskets, fold.train.item_counts > 0, relevant)).kept("Finding carts")
    before = np.cumsum([0, *baskets.each(_size)]).tolist()
    if not before.pop():
        raise FuzzrecError(f"No test basket has over {GIVEN} known items, so there is no cart to judge.")
    return baskets.paired(partial(_carts, seed), before)


def _baskets(known: Bools, relevant: float | None, fold: Fold, users: Ints) -> _Baskets:
    train, test = fold
    log = test.log
    liked = test.spread(is_relevant(test.rating, train, relevant), False) & (log.worth > 0)
    events = np.flatnonzero(liked & known[log.item])
    events = events[np.unique(cells(log.baskets[events], log.item[events]), return_index=True)[1]]
    events = events[np.bincount(log.baskets[events])[log.baskets[events]] > GIVEN]
    _, first, sizes = np.unique(log.baskets[events], return_index=True, return_counts=True)
    items = Rows.of_sizes(sizes, log.item[events], np.ones(len(events), np.float32))
    return _Baskets(users[log.user[events[first]]], items)


def _size(baskets: _Baskets) -> int:
    return len(baskets.items.column)


def _carts(seed: int, baskets: _Baskets, before: int) -> Carts:
    # Each partition goes on where the last left the random numbers, so that their cuts change no cart.
    random, items = np.random.Generator(np.random.PCG64(seed).advance(before)), baskets.items
    given = places(items.row, random.random(len(items.column))) < GIVEN
    return Carts(baskets.buyers, items.column[given].reshape(-1, GIVEN), items.where(~given))
