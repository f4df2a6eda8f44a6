"""People's events in order, for the signals that ask what came last or how often."""

from typing import NamedTuple

import numpy as np

from fuzzrec.arrays import Floats, Ints, Rows, sorting
from fuzzrec.data.dataset import Dataset
from fuzzrec.ranking.accuracy import cells


class History(NamedTuple):
    """The events behind a query's ratings, a row per person from the latest back.

    A person's events with one time or step form a moment, in which an item stands only once.
    """

    events: Rows
    """A column is the item's place in the person's row of ratings. A value is how many moments came later."""
    time: Floats | None

    @classmethod
    def of(cls, data: Dataset, ratings: Rows, ordered: bool, browsing: bool = True) -> "History":
        """`ratings` is the data's `by_user`. Unless it is `ordered`, the moments are in no real order."""
        log = data.pairs
        if data.implicit and len(log) < len(data.log):
            log = data.log.take(data.spread(np.ones(len(data), bool), False) & (data.log.worth > 0))
        if not browsing and log.browsed is not None:
            log = log.take(~log.browsed)
        order = log.unordered_steps if not ordered else np.zeros(len(log)) if log.order is None else log.order
        user, item, time = log.user, log.item, log.time
        rows = sorting(user, -order, item)
        user, item, order = user[rows], item[rows], order[rows]
        begins, distinct = np.ones((2, len(rows)), bool)
        begins[1:] = (user[1:] != user[:-1]) | (order[1:] != order[:-1])
        distinct[1:] = begins[1:] | (item[1:] != item[:-1])
        user, item, rows, moment = user[distinct], item[distinct], rows[distinct], np.cumsum(begins)[distinct]
        start = np.searchsorted(user, np.arange(ratings.height + 1))
        place = np.searchsorted(cells(ratings.row, ratings.column), cells(user, item)) - ratings.start[user]
        back = (moment - moment[start[user]]).astype(np.float32)
        return cls(Rows(start, place.astype(np.int32), back), None if time is None else time[rows])

    def take(self, rows: Ints) -> "History":
        time = None if self.time is None else self.events._replace(value=self.time).take(rows).value
        return History(self.events.take(rows), time)

    def entries(self, ratings: Rows) -> Ints:
        """For each event, its entry in the ratings."""
        entries: Ints = np.repeat(ratings.start[:-1], self.events.sizes) + self.events.column
        return entries
