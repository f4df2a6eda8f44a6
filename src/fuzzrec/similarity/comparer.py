"""Computes a measure between some rows of ratings and all others: compiled, or else in NumPy."""

import logging
from collections.abc import Callable, Hashable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from fuzzrec.arrays import Floats, Ints, Rows, sorting
from fuzzrec.errors import FuzzrecError
from fuzzrec.fuzzy.scale import Scale
from fuzzrec.kernels import neighbors as kernels
from fuzzrec.kernels.ranks import common_ranks, levels
from fuzzrec.kernels.tracing import Per, Symbol, Trace, Untraceable
from fuzzrec.lazy import Lazy
from fuzzrec.similarity.co_ratings import CoRatings, Rated, moments, of_moments, of_ratings
from fuzzrec.similarity.measures import Measure


class Active(NamedTuple):
    """How many of a table's columns have any rating, and how many of its rows."""

    columns: int
    rows: int


class Comparer:
    """Compares rows with the `width` rows that `columns` lists by column.

    Only the entries in `sample` are compared, but a row's or a column's count and mean are of them all.
    Where the columns are a part of a table, `active` is of the whole.
    """

    def __init__(
        self,
        measure: Measure,
        columns: Rated,
        sample: Rated,
        width: int,
        scale: Scale,
        active: Active | None = None,
    ) -> None:
        self.measure, self.columns, self.sample = measure, columns, sample
        self.width, self.scale, ratings = width, scale, columns.ratings
        self._active = active or Active(
            *(int(np.count_nonzero(n)) for n in (ratings.sizes, np.bincount(ratings.column)))
        )
        self._levels = Lazy(levels, sample.ratings.column, sample.ratings.value, width)
        self._moments = Lazy(moments, ratings.column, ratings.value, width, scale)
        self._known: dict[tuple[Hashable, Per], Floats] = {}
        self.formula = self._traced()

    @property
    def ranks(self) -> bool:
        """Whether the measure needs ranks, which take memory for every co-rating at once."""
        return self.formula is not None and any(per == Per.CO_RATING for _, per in self.formula.inputs)

    def nearest(self, query: Rated, own: Ints, k: int) -> Rows:
        """For each query row, up to k rows of positive similarity, leaving out its `own` (or -1)."""
        if self.formula is None:
            return kernels.strongest(self.table(query, own), k)
        return self.formula.run(
            kernels.nearest, self.reader(query), query.ratings, self.sample.ratings, own, self.width, k
        )

    def table(self, query: Rated, own: Ints, first: int = 0) -> Floats:
        """Each query row's similarity to every row from `first` on, and 0 to its `own`."""
        if self.formula is not None:
            read, columns = self.reader(query), self.sample.ratings
            return self.formula.run(kernels.table, read, query.ratings, columns, own, self.width, first)
        table = np.zeros((len(own), self.width), np.float32)
        for row in range(len(own)):
            self._in_numpy(query.take(np.array([row])), table[row])
        table[np.flatnonzero(own >= 0), own[own >= 0]] = 0
        return table[:, first:]

    def _co_ratings(
        self, total: Callable[[Floats], Any], read: Callable[[str, Per], Any], common: Any
    ) -> CoRatings:
        weight = None if self.measure.partition is None else self.measure.weight
        return CoRatings(self.scale, self._active.columns, common, total, read, weight)

    def _traced(self) -> kernels.Formula | None:
        trace = Trace()
        both = self._co_ratings(
            trace.sum, trace.input, trace.sum(np.ones_like(trace.input("rating", Per.X_RATING)))
        )
        try:
            similarity: Any = self.measure.plain(both)
            if not isinstance(similarity, Symbol) or similarity.step.per != Per.Y:
                raise Untraceable("a result that is not one value per other row")
        except Exception as error:  # Whatever fails on symbols may still work on arrays.
            if not callable(self.measure.similarity):
                raise
            logging.getLogger("fuzzrec").info(
                f"Your similarity runs slowly, in NumPy. Not compiled: {error}."
            )
            return None
        return kernels.Formula.of(self.measure.finished(similarity, both.common))  # type: ignore[arg-type]

    def reader(self, query: Rated) -> Callable[[Any, Per], Floats]:
        """Gives each input for these query rows. Those that depend only on the other rows are kept."""
        rows, precision = query.ratings, float if self.formula is None else np.float32
        ranks = Lazy(self._ranks, rows)
        own = Lazy(lambda: moments(rows.row, rows.value, rows.height, self.scale))

        def read(name: str, per: Per) -> Floats:
            if per == Per.CO_RATING:
                return ranks()[name == "rank_y"]
            if per == Per.X_RATING:
                return of_ratings(name, query, self.scale, self.measure.partition)
            if per == Per.X:
                return of_moments(name, own(), self.scale)
            if (name, per) not in self._known:
                self._known[name, per] = self._of_index(name, per).astype(precision, copy=False)
            return self._known[name, per]

        return read

    def _ranks(self, query: Rows) -> tuple[Floats, Floats]:
        order = sorting(query.row, query.value).astype(np.int64)
        index = kernels.cells(self.sample.ratings)
        return common_ranks(query.with_values(query.value), order, index, *self._levels())

    def _of_index(self, name: str, per: Per) -> Floats:
        ratings, scale = self.columns.ratings, self.scale
        if per == Per.Y_RATING:
            return of_ratings(name, self.sample, scale, self.measure.partition)
        if per == Per.Y:
            return of_moments(name, self._moments(), scale)
        if name == "mean":
            return ratings.means()
        if name == "count":
            return ratings.sizes.astype(float)
        if name == "kept":
            return self.sample.ratings.sizes / np.maximum(ratings.sizes, 1)
        return ratings.sums((ratings.value > scale.middle) == (name == "likers")) / self._active.rows

    def _in_numpy(self, query: Rated, out: Floats) -> None:
        """For one query row, and a user's function that does more than a trace can record."""
        index, columns, reader = self.sample.ratings, query.ratings.column, self.reader(query)
        mine = np.repeat(np.arange(len(columns)), index.start[columns + 1] - index.start[columns])
        theirs = index.entries(columns)
        met = np.bincount(index.column[theirs], minlength=self.width) > 0
        others, other = np.flatnonzero(met), (np.cumsum(met) - 1)[index.column[theirs]]
        places: dict[Per, Any] = {Per.X: 0, Per.Y: others, Per.X_RATING: mine, Per.Y_RATING: theirs}
        places |= {Per.COLUMN: columns[mine], Per.CO_RATING: slice(None)}

        @cache
        def read(name: str, per: Per) -> Any:
            values = reader(name, per)[places[per]]
            return values.astype(int if name == "count" else float)

        common = np.bincount(other, minlength=len(others))
        both = self._co_ratings(partial(_totals, other, len(others)), read, common)
        with np.errstate(divide="ignore", invalid="ignore"):
            try:
                values = np.asarray(self.measure.plain(both), float)
            except Exception as error:
                raise FuzzrecError(f"Your similarity failed: {type(error).__name__}: {error}") from error
            if values.shape != others.shape:
                advice = "reduce with sum() or mean()"
                raise FuzzrecError(f"A similarity must return one value per other row: {advice}.")
            out[others] = self.measure.finished(values, both.common)


def _totals(other: Ints, size: int, values: Floats) -> Floats:
    return np.bincount(other, values, size).astype(float)
