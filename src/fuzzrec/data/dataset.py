"""Ratings and a catalog, in the form that models learn from."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from fuzzrec.arrays import Bools, Floats, Ints, Rows
from fuzzrec.data.catalog import Catalog
from fuzzrec.data.ids import Ids
from fuzzrec.data.summary import Summary, headline
from fuzzrec.data.table import Origin
from fuzzrec.forks import refuses_if_forked
from fuzzrec.fuzzy.scale import Scale


@refuses_if_forked
@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Ratings in file order, at most one per user and item, with a catalog row for every item."""

    users: Ids
    items: Ids
    user: Ints
    """Each rating's position in `users`."""
    item: Ints
    """Each rating's position in `items`."""
    rating: Floats
    """For implicit feedback, the pair's membership in "liked", on a scale of 0 to 1."""
    time: Floats | None
    """Seconds since 1970. None without timestamps."""
    unrated: Rows
    """By user, the items that were seen but not rated."""
    catalog: Catalog
    declared_scale: Scale | None = None
    implicit: bool = False
    notes: tuple[str, ...] = field(default=())
    """What every command should tell its user about this data, a line each."""
    withdrawn: tuple[str, ...] = ()
    """Ids of items that no list may hold. Their ratings still say what their raters like."""
    origins: tuple[Origin, ...] = ()
    """How each table was read. A model file does not keep this."""

    @classmethod
    def build(
        cls,
        ratings: pl.DataFrame,
        catalog: Catalog | None = None,
        scale: Scale | None = None,
        implicit: bool = False,
    ) -> "Dataset":
        """From a clean frame: `user`, `item`, `rating` (null: seen but unrated) and optionally `time`."""
        catalog = catalog or Catalog.empty()
        users = Ids.sorted(ratings["user"])
        items = Ids.sorted(pl.concat([ratings["item"].unique().cast(pl.String), catalog.table["item"]]))
        user, item = users.find_all(ratings["user"]), items.find_all(ratings["item"])
        rated = ratings["rating"].is_not_null().to_numpy()
        rating = ratings["rating"].cast(pl.Float64).to_numpy()
        return cls(
            users,
            items,
            user[rated],
            item[rated],
            rating[rated],
            ratings["time"].cast(pl.Float64).to_numpy()[rated] if "time" in ratings.columns else None,
            Rows.group(
                user[~rated], item[~rated], np.ones((~rated).sum(), np.float32), (len(users), len(items))
            ),
            catalog.aligned(items),
            Scale(0, 1) if implicit else scale,
            implicit,
        )

    def __len__(self) -> int:
        return len(self.rating)

    def __repr__(self) -> str:
        return f"<Dataset: {headline(len(self), *self.shape, self.implicit)}>"

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def summary(self) -> Summary:
        """What was understood: columns, scale, counts, attributes, and rows merged or left out."""
        return Summary.of(self)

    @cached_property
    def scale(self) -> Scale:
        return self.declared_scale or Scale.holding(self.rating)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.users), len(self.items)

    @cached_property
    def item_counts(self) -> Ints:
        """How many ratings each item has."""
        return np.bincount(self.item, minlength=len(self.items))

    @cached_property
    def by_user(self) -> Rows:
        """A row of ratings per user, sorted by item."""
        return Rows.group(self.user, self.item, self.rating, self.shape)

    @cached_property
    def by_item(self) -> Rows:
        """A row of ratings per item, sorted by user."""
        return self.by_user.transposed(len(self.items))

    @cached_property
    def times_by_user(self) -> Floats | None:
        """The time of each entry of `by_user`."""
        return None if self.time is None else Rows.group(self.user, self.item, self.time, self.shape).value

    def subset(self, keep: Bools | Ints) -> "Dataset":
        """Some of the ratings, with the same ids and catalog. An undeclared scale is inferred anew."""
        time = None if self.time is None else self.time[keep]
        return replace(self, user=self.user[keep], item=self.item[keep], rating=self.rating[keep], time=time)

    def with_items(self, table: pl.DataFrame) -> "Dataset":
        """With these rows of a catalog's table added, or put in place of the same items' rows."""
        items = self.items.extended(table["item"])
        merged = pl.concat([self.catalog.table, table], how="diagonal").unique("item", keep="last")
        return replace(self, items=items, catalog=replace(self.catalog, table=merged).aligned(items))

    def frame(self) -> pl.DataFrame:
        """The ratings as a table: `user`, `item`, `rating`, and `time` if there are timestamps."""
        return pl.DataFrame(
            {
                "user": self.users.take(self.user),
                "item": self.items.take(self.item),
                "rating": self.rating,
                **({} if self.time is None else {"time": self.time}),
            }
        )
