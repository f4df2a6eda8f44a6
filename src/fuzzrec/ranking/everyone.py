"""A data set's own users as queries: some of them for lists, or all by partitions for a fit."""

from dataclasses import replace
from functools import partial

import numpy as np

from fuzzrec.arrays import Ints
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.partitions import Partitioned
from fuzzrec.ranking.query import Query


class Everyone:
    """Queries are as large as the events. So they are kept with data in memory, and made anew from disk."""

    def __init__(self, data: Dataset) -> None:
        self.data, self._kept, self._firsts = data, list[Query](), np.zeros(1, int)
        if data.in_one_piece:
            self._kept = [Query.everyone(data)]
        elif not data.on_disk:
            if Everyone not in data.shared:
                data.shared[Everyone] = list(self.partitions.kept("Sorting histories"))
            self._kept = data.shared[Everyone]
            self._firsts = np.cumsum([0, *(query.height - 1 for query in self._kept)])

    def take(self, users: Ints) -> Query:
        """-1 is someone about whom nothing is known."""
        if len(self._kept) == 1:
            return self._kept[0].take(users)
        places = set((self._firsts.searchsorted(users, "right") - 1).tolist())
        if self._kept and len(places) == 1 and (at := places.pop()) >= 0:
            query: Query = self._kept[at].take(users - self._firsts[at])
        else:
            query = Query.everyone(self.data.of_users(users), self.data).take(np.arange(len(users)))
        return replace(query, user=users.astype(np.int32))

    @property
    def partitions(self) -> Partitioned[Query]:
        """For sums over users, since each partition numbers its own from 0."""
        if self._kept:
            return Partitioned.of(*self._kept).through(replace)  # A copy lets go of what one pass derives.
        return self.data.partitions.through(partial(Query.everyone, whole=self.data))
