"""The nearest neighbors of users, or of items, by their ratings, and the votes of those neighbors."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from fuzzrec.arrays import Floats, Ints, Rows
from fuzzrec.compute import blocks, run
from fuzzrec.errors import FuzzrecError
from fuzzrec.fuzzy.membership import liking
from fuzzrec.fuzzy.partition import Partition
from fuzzrec.fuzzy.scale import Scale
from fuzzrec.kernels import neighbors as kernels

WORK_AT_ONCE = 2**24
"""Co-ratings per block: some hundredths of a second."""
MOST_PAIRED = 8192
"""Up to this many rows, half a table of all pairs is at most 134 MB."""
COMPARISONS = 1000
"""Co-ratings per rating. MovieLens 1M has some 800 between its users, and 500 between its items."""
NOTHING = np.empty(0, np.float32)


@dataclass(frozen=True)
class CoRatings:
    """What your own similarity may know about one user (or item) `x` and all others `y`.

    The first five arrays have an entry per item that x and some y both rated. `sum` and `mean`
    reduce such an array to one entry per y, which is what the similarity returns.
    """

    x: Floats
    y: Floats
    deviation_x: Floats
    deviation_y: Floats
    weight: Floats
    """The fuzzy weight under the model's partition, or 1 without one."""
    common: Ints
    """Per y: how many items both rated."""
    rated_x: int
    rated_y: Ints
    """Per y: how many items they rated in all."""
    scale: Scale
    _other: Ints

    def sum(self, values: Floats) -> Floats:
        return np.bincount(self._other, values, len(self.common)).astype(float)

    def mean(self, values: Floats) -> Floats:
        return self.sum(values) / self.common


RatingSimilarity = Callable[[CoRatings], Floats]


class Measure(NamedTuple):
    """A similarity between two rows of ratings. The fields are the neighbor models' settings."""

    similarity: str | RatingSimilarity
    partition: Partition | None
    weighting: str = "factor"
    min_overlap: int = 1
    shrinkage: float = 0
    power: float = 1
    table: tuple[float, ...] = ()
    comparisons: int | None = COMPARISONS

    @property
    def uses_deviations(self) -> bool:
        by_deviation = self.partition is not None and self.partition.over == "deviation"
        return by_deviation or self.similarity == "pearson" or callable(self.similarity)


class Rated(NamedTuple):
    """Rows of ratings, and their deviations as shares of the scale's span."""

    ratings: Rows
    deviations: Rows

    def take(self, rows: Ints) -> "Rated":
        return Rated(self.ratings.take(rows), self.deviations.take(rows))


class Neighborhood:
    """Finds neighbors among the `width` rows that `columns` lists by column."""

    def __init__(self, measure: Measure, columns: Rated, width: int, scale: Scale) -> None:
        self.measure, self.columns, self.width, self.scale = measure, columns, width, scale
        self._index = self._operand(columns)
        self._rated_counts = np.bincount(columns.ratings.column, minlength=width)
        values = self._index.values
        self._norms = NOTHING
        if measure.similarity == "liking":
            self._norms = np.bincount(values.column, values.value**2, width).astype(np.float32)
        if most := longest_affordable(values.sizes, measure.comparisons):
            self._sample(most)
        self._sizes, self._symmetric = self.columns.ratings.sizes, not (most or callable(measure.similarity))
        if measure.similarity == "difference":
            weighting = kernels.DIFFERENCE_TABLE
        elif measure.partition is None:
            weighting = kernels.UNWEIGHTED
        elif measure.weighting == "factor" and measure.similarity != "mean-weight":
            weighting = kernels.FUZZY_OUTSIDE
        else:
            weighting = kernels.FUZZY_INSIDE
        table = np.array(measure.table, np.float32)
        self._formula = kernels.Formula(weighting, table, measure.min_overlap, float(measure.shrinkage))

    def _sample(self, most: int) -> None:
        """Keep `most` entries of each longer column, at random: any order would favor some neighbors."""
        ratings = self.columns.ratings
        lots = 1 + np.random.default_rng(0).random(len(ratings.column), np.float32)
        kept = kernels.survivors(ratings, lots, most)
        self.columns = Rated(*(rows.where(kept) for rows in self.columns))
        self._index = values, _ = self._operand(self.columns)
        if len(self._norms):
            # Else those who were drawn for an item that everybody has would crowd out the true neighbors.
            share = values.sizes / np.maximum(ratings.sizes, 1)
            self._index = self._index._replace(values=values.with_values(values.value * share[values.row]))

    def _operand(self, rated: Rated) -> kernels.Operand:
        (ratings, deviations), measure, scale = rated, self.measure, self.scale
        if measure.similarity == "pearson":
            values = deviations
        elif measure.similarity == "cosine":
            values = ratings.with_values(ratings.value / scale.span)
        elif measure.similarity == "liking":
            values = ratings.with_values(liking(ratings.value, scale))
        else:
            values = ratings.with_values(np.ones(len(ratings.value), np.float32))
        position: Floats = NOTHING
        if measure.similarity == "difference":
            position = liking(ratings.value, scale) * (len(measure.table) - 1)
        elif measure.partition is not None:
            amounts = ratings.value if measure.partition.over == "rating" else deviations.value * scale.span
            position = measure.partition.position(amounts, scale)
        return kernels.Operand(values, position.astype(np.float32))

    def nearest(self, query: Rated, own: Ints, k: int) -> Rows:
        """For each query row, up to k rows of positive similarity, leaving out its `own` (or -1)."""
        side, k = self._operand(query), min(k, self.width)
        if callable(self.measure.similarity):
            table = np.zeros((len(own), self.width), np.float32)
            for row in range(len(own)):
                self._own_similarity(self.measure.similarity, query, side, row, table[row])
            table[np.flatnonzero(own >= 0), own[own >= 0]] = 0
            found = kernels.pruned(Rows.dense(table), table.ravel(), k)
        else:
            norms = side.values.sums(side.values.value**2).astype(np.float32) if len(self._norms) else NOTHING
            own, both = own.astype(np.int32), (norms, self._norms)
            found = kernels.nearest(side, own, self._index, self.width, self._formula, both, k)
        return self._powered(found)

    def _powered(self, found: Rows) -> Rows:
        power = self.measure.power
        return found if power == 1 else found.with_values(found.value ** np.float32(power))

    def all_nearest(self, query: Rated, k: int) -> Rows:
        """`nearest` for every row that the neighborhood was made from, each row from its nearest down."""
        work = self._work(query)
        parts = blocks(work, self._budget)
        if self.width > MOST_PAIRED or work.sum() < self.width**2 or not self._symmetric:
            return Rows.stack(list(run(partial(self._nearest_of, query, k), parts, "Finding neighbors")))
        # Few rows with much in common: compute each pair once, and hold that half of the table.
        halves = list(run(partial(self._onward_of, query), parts, "Finding neighbors"))

        def mirrored(number: int) -> Rows:
            count, last = len(parts[number]), self.width - parts[number][0]
            earlier = (half[:, half.shape[1] - last :][:, :count].T for half in halves[:number])
            table = np.empty((count, self.width), np.float32)
            np.concatenate([*earlier, halves[number]], axis=1, out=table)
            return ordered(self._powered(kernels.pruned(Rows.dense(table), table.ravel(), k)))

        return Rows.stack(list(run(mirrored, range(len(parts)), local=True)))

    def votes(
        self, query: Rated, own: Ints, row: Ints, voters: Rows, target: Ints, k: int, per_target: bool
    ) -> tuple[Floats, Floats]:
        """sum(similarity * vote) and sum(similarity) for each pair of a query row and a row of voters.

        The k neighbors are chosen among each target's voters, or else once for the query row.
        """
        asked, order = Rows.asking(row, target, len(own))
        needed = np.flatnonzero(asked.sizes)
        work = self._work(query) + 4 * asked.sums(voters.sizes[asked.column].astype(float))
        parts = [needed[part] for part in blocks(work[needed], self._budget)]
        job = partial(self._votes_of, query, own, asked, voters, k, per_target)
        votes = np.empty((2, len(row)))
        votes[:, order] = np.hstack(list(run(job, parts, "Predicting")))
        return votes[0], votes[1]

    @property
    def _budget(self) -> int:
        # Each block sets up scratch as wide as the table, which must stay a small share of its work.
        return max(WORK_AT_ONCE, 16 * self.width)

    def _work(self, query: Rated) -> Floats:
        work = query.ratings.sums(self._sizes[query.ratings.column].astype(float))
        finishing = self.width if callable(self.measure.similarity) else 2 * np.minimum(work, self.width) + 64
        return work + finishing

    def _nearest_of(self, query: Rated, k: int, rows: Ints) -> Rows:
        return ordered(self.nearest(query.take(rows), rows, k))

    def _onward_of(self, query: Rated, rows: Ints) -> Floats:
        side = self._operand(query.take(rows))
        return kernels.onward(side, int(rows[0]), self._index, self.width, self._formula, self._norms)

    def _votes_of(
        self, query: Rated, own: Ints, asked: Rows, voters: Rows, k: int, per_target: bool, rows: Ints
    ) -> Floats:
        neighbors = self.nearest(query.take(rows), own[rows], self.width if per_target else k)
        return np.array(kernels.vote(neighbors, self.width, asked.take(rows), voters, k))

    def _own_similarity(
        self, similarity: RatingSimilarity, query: Rated, side: kernels.Operand, row: int, out: Floats
    ) -> None:
        span, index, scale = query.ratings.span(row), self.columns, self.scale
        columns = query.ratings.column[span]
        mine = np.repeat(np.arange(span.start, span.stop), self._sizes[columns])
        theirs = index.ratings.entries(columns)
        counts = np.bincount(index.ratings.column[theirs], minlength=self.width)
        others = np.flatnonzero(counts)
        weight: Floats = np.ones(len(mine))
        if self.measure.partition is not None:
            weight = kernels.fuzzy_weights(side.position[mine], self._index.position[theirs])
        x, y = query.ratings.value[mine], index.ratings.value[theirs]
        deviations = query.deviations.value[mine] * scale.span, index.deviations.value[theirs] * scale.span
        n, rated_y = counts[others], self._rated_counts[others]
        other = (np.cumsum(counts > 0) - 1)[index.ratings.column[theirs]]
        common = CoRatings(x, y, *deviations, weight, n, len(columns), rated_y, scale, other)
        with np.errstate(divide="ignore", invalid="ignore"):
            values = np.asarray(similarity(common))
        if values.shape != others.shape:
            advice = "reduce with sum() or mean()"
            raise FuzzrecError(f"A similarity must return one value per other row: {advice}.")
        usable = np.isfinite(values) & (n >= self.measure.min_overlap)
        out[others] = np.where(usable, values, 0) * n / (n + self.measure.shrinkage)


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
