"""What people with the same traits like: a ridge regression of each item's likes on age and the like."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from fuzzrec.arrays import Floats, Ints, Rows
from fuzzrec.compute import one_blas_thread
from fuzzrec.data.catalog import Catalog
from fuzzrec.data.dataset import Dataset
from fuzzrec.explain.evidence import Evidence
from fuzzrec.fuzzy.membership import liked
from fuzzrec.kernels.scoring import spread
from fuzzrec.kernels.singular import singular_vectors
from fuzzrec.ranking.query import Query
from fuzzrec.ranking.signal import Signal
from fuzzrec.signals.training import Training, sample
from fuzzrec.signals.trend import trends
from fuzzrec.similarity.attributes import AttributeSimilarity

RIDGE = 30
FEWEST_PEOPLE = 5
"""A value that fewer have is not used, so that no list can show what one person likes."""
MOST_VALUES = 128
MOST_PEAKS = 24
"""A number with no more distinct values, which may well be codes, has a fuzzy set for each."""
TASTES = 32
"""How many of the main directions of taste a trait's effect is believed in. The rest is mostly noise."""


@dataclass(frozen=True, eq=False)
class Traits(Signal):
    usual = (0.15, 0.0)
    plain = 0.1
    lengths = (1, 1, 0, 0)  # A history soon says more.
    essential = True  # It alone speaks for someone with no history, whom validation does not see.

    sets: pl.DataFrame
    """A row per fuzzy set of people: its `trait`, and the `key` of a value or the `peak` of a number."""
    users: Rows
    """Each user's memberships in those, and last in "has any trait". The last row is empty."""
    shares: Floats
    """By set, what it adds to the share of people who like each item."""

    def memberships(self, query: Query) -> Rows:
        if query.traits is not None:
            return _memberships(query.traits, self.sets).take(np.zeros(query.height, int))
        return self.users.take(np.minimum(query.user, self.users.height - 1) % self.users.height)

    def add_to(self, values: Floats, query: Query) -> None:
        spread(query.once(self.memberships), self.shares, values)

    def evidence(self, query: Query, targets: Ints) -> Evidence:
        own = query.once(self.memberships)
        shares = own.value @ self.shares[np.ix_(own.column, targets)]
        return Evidence("traits", shares[:, None], ["popular with people like you"] * len(targets))

    def with_items(self, data: Dataset, similarity: AttributeSimilarity, changed: Ints) -> Self:
        return replace(
            self, shares=np.pad(self.shares, ((0, 0), (0, len(data.items) - self.shares.shape[1])))
        )


def fit(training: Training) -> Iterator[Traits]:
    data, name = training.data, "is liked by people with their traits"
    if data.traits.attributes and training.goal != "cart" and training.wants(name):
        if (fitted := training.once(_regressed)) is None:
            return
        sets, users, shares = fitted
        if training.goal == "next" and data.has_clock:  # Their traits then scale what is selling now.
            now = training.for_all_goals(trends).now.shares
            shares = shares * (
                now / now.sum() * shares.sum(axis=1)[-1] / (data.popularity + 1 / len(data.users))
            )
        yield Traits(name, sets, users, shares.astype(np.float32))


def _regressed(training: Training) -> tuple[pl.DataFrame, Rows, Floats] | None:
    from scipy.sparse import csr_array

    data, likes = training.data, training.once(sample).likings
    likes = likes.with_values(liked(likes.value) > 0)
    traits = data.traits.aligned(data.users)
    active = np.flatnonzero(likes.sizes)
    sets = _sets(replace(traits, table=traits.table[active]))
    users = _memberships(traits, sets)
    if len(active := active[users.sizes[active] > 0]) < FEWEST_PEOPLE:
        return None
    x, y = (
        csr_array((rows.value, rows.column, rows.start), (rows.height, width))[active]
        for rows, width in ((users, len(sets) + 1), (likes, len(data.items)))
    )
    with one_blas_thread():
        # The last set is the intercept, which is not shrunk.
        shares = np.linalg.solve(
            (x.T @ x).toarray() + np.diag([RIDGE] * len(sets) + [0]), (x.T @ y).toarray()
        )
        center: Floats = x.mean(axis=0)[:-1]
        mean: Floats = y.mean(axis=0)
        tastes = singular_vectors(likes, likes.transposed(len(mean)), TASTES, 0, scaled=False)[1]
        effects = 0.25 * shares[:-1] + 0.75 * shares[:-1] @ tastes @ tastes.T
        return sets, users.padded(users.height + 1), np.vstack([effects, mean - center @ effects])


def _sets(traits: Catalog) -> pl.DataFrame:
    schema = {"trait": pl.String, "key": pl.String, "peak": pl.Float64}
    rows: list[tuple[str, str | None, float | None]] = []
    for trait in traits.attributes:
        if trait.listed:
            counts = traits.values(trait)["key"].value_counts().filter(pl.col("count") >= FEWEST_PEOPLE)
            keys = counts.sort("count", "key", descending=[True, False])["key"].head(MOST_VALUES)
            rows += [(trait.name, key, None) for key in keys]
        elif len(numbers := traits.table[trait.name].drop_nulls().to_numpy()):
            peaks, counts_of = np.unique(numbers, return_counts=True)
            peaks = (
                peaks[counts_of >= FEWEST_PEOPLE]
                if len(peaks) <= MOST_PEAKS
                else np.unique(np.quantile(numbers, np.linspace(0.02, 0.98, 7)))
            )
            rows += [(trait.name, None, peak) for peak in peaks]
    return pl.DataFrame(rows, schema, orient="row")


def _memberships(traits: Catalog, sets: pl.DataFrame) -> Rows:
    """A number belongs to the triangles that peak on either side of it, and a value to its own set."""
    parts = [pl.DataFrame(schema={"row": pl.UInt32, "set": pl.UInt32, "grade": pl.Float64})]
    for trait in traits.attributes:
        own = sets.with_row_index("set").filter(trait=trait.name)
        if trait.listed:
            parts.append(traits.values(trait).join(own, on="key").select("row", "set", grade=1.0))
        elif len(own):
            known = traits.table.select(number=trait.name).with_row_index("row").drop_nulls()
            place = np.interp(known["number"], own["peak"], own["set"])
            for side in (np.floor(place), np.floor(place) + 1):
                parts.append(known.select("row", set=side.astype(np.uint32), grade=1 - np.abs(place - side)))
    long = pl.concat(parts).filter(pl.col("grade") > 0)
    long = pl.concat([long, long.select(pl.col("row").unique(), set=pl.lit(len(sets), pl.UInt32), grade=1.0)])
    row, column, grade = (each.to_numpy() for each in long)
    return Rows.group(row, column, grade.astype(np.float32), (len(traits.table), len(sets) + 1))
