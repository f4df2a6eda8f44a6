"""Test baskets as carts: a few of each one's items are given, and the rest are to be found."""

from typing import NamedTuple

import numpy as np
import polars as pl

from fuzzrec.arrays import Ints, Rows, places
from fuzzrec.errors import FuzzrecError
from fuzzrec.evaluation.metrics import Totals, is_relevant
from fuzzrec.evaluation.splits import Fold, generator
from fuzzrec.models.fitted import Fitted
from fuzzrec.ranking.accuracy import accuracy, cells
from fuzzrec.ranking.query import Person, Query
from fuzzrec.ranking.selection import ListOptions

GIVEN = 3


class Carts(NamedTuple):
    """A row per cart."""

    buyers: Ints
    """Models are not told these. One buyer's carts are not independent, so intervals are over buyers."""
    given: Ints
    wanted: Rows

    @classmethod
    def of(cls, fold: Fold, relevant: float | None, seed: int) -> "Carts":
        train, test = fold
        log = test.log
        liked = test.spread(is_relevant(test.rating, train, relevant), False) & (log.worth > 0)
        events = np.flatnonzero(liked & (train.item_counts > 0)[log.item])
        events = events[np.unique(cells(log.baskets[events], log.item[events]), return_index=True)[1]]
        events = events[np.bincount(log.baskets[events])[log.baskets[events]] > GIVEN]
        if not len(events):
            raise FuzzrecError(f"No test basket has over {GIVEN} known items, so there is no cart to judge.")
        _, first, cart = np.unique(log.baskets[events], return_index=True, return_inverse=True)
        item, given = log.item[events], places(cart, generator(seed).random(len(cart))) < GIVEN
        wanted = Rows.group(
            cart[~given], item[~given], np.ones((~given).sum()), (len(first), len(test.items))
        )
        return cls(log.user[events[first]], item[given].reshape(-1, GIVEN), wanted)

    def lists(self, fitted: Fitted, n: int, rules: ListOptions) -> Rows:
        """What `recommend(cart=...)` gives for each."""
        query = Query.of_people(fitted.known.data, [Person(cart=cart) for cart in self.given.tolist()])
        rows = np.arange(query.height)
        tables = fitted.tables(
            "cart", query, rows, pl.Series("cart", rows), fitted.selection(n, rules), False
        )
        cart, item = pl.concat(table.select("cart", "item") for table in tables)
        sizes = np.bincount(cart, minlength=query.height)
        return Rows.of_sizes(sizes, fitted.known.data.items.find_all(item), np.ones(len(item)))

    def totals(self, lists: Rows, n: int, users: int) -> Totals:
        figures = accuracy(lists, self.wanted, n) | {"lists": np.ones(lists.height)}
        return {name: np.bincount(self.buyers, each, users).astype(float) for name, each in figures.items()}
