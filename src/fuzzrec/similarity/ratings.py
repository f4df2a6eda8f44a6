"""The nearest neighbors of users, or of items, by their ratings, and the votes of those neighbors."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

import numpy as np

from fuzzrec.arrays import Floats, Ints, Rows
from fuzzrec.compute import blocks, run
from fuzzrec.fuzzy.scale import Scale
from fuzzrec.kernels import neighbors as kernels
from fuzzrec.similarity.co_ratings import Rated
from fuzzrec.similarity.comparer import Comparer
from fuzzrec.similarity.measures import Measure

Result = TypeVar("Result")

WORK_AT_ONCE = 2**24
"""Co-ratings per block: some hundredths of a second."""
RANKS_AT_ONCE = 2**20
MOST_PAIRED = 8192
"""Up to this many rows, half a table of all pairs is at most 134 MB."""


class Neighborhood:
    """Finds neighbors among the `width` rows that `columns` lists by column."""

    def __init__(self, measure: Measure, columns: Rated, width: int, scale: Scale) -> None:
        self.measure, self.width = measure, width
        sample = sampled(columns, most := longest_affordable(columns.ratings.sizes, measure.comparisons))
        self._comparer = Comparer(measure, columns, sample, width, scale)
        self._sizes = sample.ratings.sizes
        self._symmetric = measure.symmetric and not most and not self._comparer.ranks

    def nearest(self, query: Rated, own: Ints, k: int) -> Rows:
        """For each query row, up to k rows of positive similarity, leaving out its `own` (or -1)."""
        if not self._comparer.ranks:
            return self._comparer.nearest(query, own, k)
        parts = blocks(self._work(query), RANKS_AT_ONCE)
        return Rows.stack([self._comparer.nearest(query.take(rows), own[rows], k) for rows in parts])

    def all_nearest(self, query: Rated, k: int) -> Rows:
        """`nearest` for every row that the neighborhood was made from, each row from its nearest down."""
        work = self._work(query)
        parts = blocks(work, self._budget)
        if self._pairs_pay(work):
            found = self._paired(query, parts, lambda table, _: ordered(kernels.strongest(table, k)))
        else:
            found = run(partial(self._nearest_of, query, k), parts, "Finding neighbors")
        return Rows.stack(list(found))

    def votes(
        self, query: Rated, own: Ints | None, row: Ints, voters: Rows, target: Ints, k: int, per_target: bool
    ) -> tuple[Floats, Floats]:
        """sum(similarity * vote) and sum(similarity) for each pair of a query row and a row of voters.

        The k neighbors are chosen among each target's voters, or else once for the query row.
        Without `own`, the query is every row that the neighborhood was made from.
        """
        asked, order = Rows.asking(row, target, query.ratings.height)
        needed, work = np.flatnonzero(asked.sizes), self._work(query)
        if own is None and per_target and self._pairs_pay(work) and work[needed].sum() > 0.7 * work.sum():
            parts = blocks(work, self._budget)
            found = self._paired(
                query, parts, lambda table, rows: kernels.vote_by_table(table, asked.take(rows), voters, k)
            )
        else:
            own = np.arange(asked.height) if own is None else own
            work += 4 * asked.sums(voters.sizes[asked.column].astype(float))
            parts = [needed[part] for part in blocks(work[needed], self._budget)]
            found = run(
                partial(self._votes_of, query, own, asked, voters, k, per_target), parts, "Predicting"
            )
        votes = np.empty((2, len(row)))
        votes[:, order] = np.hstack(list(found))
        return votes[0], votes[1]

    @property
    def _budget(self) -> int:
        # Each block sets up scratch as wide as the table, which must stay a small share of its work.
        return max(WORK_AT_ONCE, 16 * self.width)

    def _work(self, query: Rated) -> Floats:
        work = query.ratings.sums(self._sizes[query.ratings.column].astype(float))
        finishing = self.width if self._comparer.formula is None else 2 * np.minimum(work, self.width) + 64
        return work + finishing

    def _pairs_pay(self, work: Floats) -> bool:
        """Whether the rows are so few, with so much in common, that it pays to compute each pair once."""
        return self._symmetric and self.width <= MOST_PAIRED and work.sum() >= self.width**2

    def _paired(
        self, query: Rated, parts: list[Ints], use: Callable[[Floats, Ints], Result]
    ) -> Iterator[Result]:
        """`use` of each part's table of similarities to all rows. Holds half the table of all pairs."""
        halves = list(run(partial(self._onward_of, query), parts, "Finding neighbors"))

        def mirrored(number: int) -> Result:
            count, last = len(parts[number]), self.width - parts[number][0]
            earlier = (half[:, half.shape[1] - last :][:, :count].T for half in halves[:number])
            table = np.empty((count, self.width), np.float32)
            np.concatenate([*earlier, halves[number]], axis=1, out=table)
            return use(table, parts[number])

        return run(mirrored, range(len(parts)), local=True)

    def _nearest_of(self, query: Rated, k: int, rows: Ints) -> Rows:
        return ordered(self.nearest(query.take(rows), rows, k))

    def _onward_of(self, query: Rated, rows: Ints) -> Floats:
        return self._comparer.table(query.take(rows), rows, rows[0])

    def _votes_of(
        self, query: Rated, own: Ints, asked: Rows, voters: Rows, k: int, per_target: bool, rows: Ints
    ) -> Floats:
        query, own, asked = query.take(rows), own[rows], asked.take(rows)
        if per_target and not self._comparer.ranks and self._work(query).sum() > len(rows) * self.width:
            # Nearly everyone is a neighbor, so a whole table is cheaper than a list of them.
            return kernels.vote_by_table(self._comparer.table(query, own), asked, voters, k)
        neighbors = self.nearest(query, own, self.width if per_target else k)
        return kernels.vote(neighbors, self.width, asked, voters, k)


def sampled(columns: Rated, most: int | None, before: int = 0) -> Rated:
    """At most this many entries of each column, at random, since any order would favor some neighbors.

    A part of a table gets the draws that it would in the whole, given how many entries come `before` it.
    """
    if not most:
        return columns
    random = np.random.Generator(np.random.PCG64(0).advance(before // 2))  # One draw makes two lots.
    lots = 1 + random.random(before % 2 + len(columns.ratings.column), np.float32)[before % 2 :]
    kept = kernels.survivors(columns.ratings, lots, most)
    return Rated(*(rows.where(kept) for rows in columns))


def longest_affordable(sizes: Ints, comparisons: int | None) -> int | None:
    """The length to cut columns to, so that a rating meets this many others on average. None if all fit.

    >>> longest_affordable(np.array([2] * 50 + [100]), 6)  # 50 * 2 * 2 + 100 * 10 = 200 * 6
    10
    """
    if comparisons is None or sizes @ sizes <= (budget := comparisons * int(sizes.sum())):
        return None
    return bisect_right(range(1, sizes.max()), budget, key=lambda most: int(sizes @ np.minimum(sizes, most)))


def ordered(found: Rows) -> Rows:
    """Each row from its most similar down."""
    # Positive floats sort as their bits do, so one integer key orders by row and then by similarity.
    order = np.argsort((found.row.astype(np.int64) << 32) - found.value.view(np.int32), kind="stable")
    return Rows(found.start, found.column[order], found.value[order])
