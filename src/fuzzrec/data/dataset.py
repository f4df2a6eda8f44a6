"""Events and a catalog, and the ratings that follow from them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fuzzrec.arrays import Bools, Floats, Ints, Rows
from fuzzrec.data import partitions, totals, verbs
from fuzzrec.data.actions import Weights, usual_kind
from fuzzrec.data.catalog import Catalog
from fuzzrec.data.disk import DiskEvents
from fuzzrec.data.events import Events
from fuzzrec.data.ids import Ids
from fuzzrec.data.origin import Export, Origin
from fuzzrec.data.partitions import Partitioned
from fuzzrec.data.summary import Summary, described, headline, histogram, period
from fuzzrec.forks import refuses_if_forked
from fuzzrec.fuzzy.membership import DISLIKED, liking
from fuzzrec.fuzzy.scale import Scale

ID_TABLES = {"user": "users", "item": "items", "kind": "kinds", "basket": "baskets"}
"""The columns of events that hold positions, and the field of a data set that has the ids for them."""
_OF_EVENTS = ("merged", "pairs", "by_user", "likings", "events_by_user", "in_favor", "shared")
"""The cached tables that are as large as the data, and that no change to the items touches."""
SAMPLE = 2_000_000
"""Beyond this many events, whatever is no sum over users is learned from a sample of them."""

Total = TypeVar("Total")


@refuses_if_forked
@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Every event, with a catalog row for every item. `fuzzrec.read` makes one.

    Events that do not fit in memory are held on disk. `log`, `pairs` and the tables by user or by item then
    load them all, so work that is to scale goes through `partitions`, `total`, `of_users` or `sample`.
    """

    users: Ids
    items: Ids
    held: Events | DiskEvents
    catalog: Catalog
    declared_scale: Scale | None = None
    implicit: bool = False
    """Whether ratings are derived from purchases or plays, as memberships in "liked" from 0 to 1."""
    kinds: Ids = field(default_factory=Ids.empty)
    baskets: Ids = field(default_factory=Ids.empty)
    notes: tuple[str, ...] = ()
    """What every command should tell its user about this data, a line each."""
    withdrawn: tuple[str, ...] = ()
    """Ids of items that no list may hold. Their ratings still say what their raters like."""
    options: dict[str, Any] = field(default_factory=dict)
    """What the user said about the columns, so that a later file of events is read like the first."""
    origins: tuple[Origin, ...] = ()
    """How each table was read. A model file does not keep this."""
    traits: Catalog = field(default_factory=Catalog.empty)
    """The attributes of those users who have any, such as an age or a country."""
    headings: tuple[str, ...] = ()
    """The names of the events' columns, which may say what people did: "plays", or "InvoiceNo"."""
    folded: dict[str, int] = field(default_factory=dict)
    """By the identity of a service's store, the revision up to which the data includes what it holds."""
    export: Export = field(default_factory=Export)

    @classmethod
    def of(cls, ratings: pl.DataFrame, catalog: Catalog | None = None, **facts: Any) -> "Dataset":
        """From a clean table of `user`, `item` and any columns of numbers that `Events` has."""
        catalog = catalog or Catalog.empty()
        users = Ids.sorted(ratings["user"])
        items = Ids.sorted(pl.concat([ratings["item"].unique().cast(pl.String), catalog.table["item"]]))
        numbers = {column.name: column.cast(pl.Float64).to_numpy() for column in ratings.drop("user", "item")}
        log = Events(users.find_all(ratings["user"]), items.find_all(ratings["item"]), **numbers)
        return cls(users, items, log, catalog.aligned(items), **facts)

    def __len__(self) -> int:
        return self.total(totals.ratings)

    def __repr__(self) -> str:
        return f"<Dataset: {headline(len(self), *self.shape, self.implicit)}>"

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def events(self) -> pl.DataFrame:
        """Every event in the order read, repeats and returns included. From disk, they come user by user.

        Returns:
            `user`, `item`, and those that the data has of `rating`, `event` (the kind), `count`, `time`
            (in seconds since 1970), `step` and `basket`.

        >>> import fuzzrec
        >>> fuzzrec.read({"user": [1, 1], "item": ["tea", "tea"], "quantity": [2, 1]}).events().rows()
        [(1, 'tea', 2.0), (1, 'tea', 1.0)]
        """
        table = self.table(self.log).rename({"kind": "event"}, strict=False)
        names = "user", "item", "rating", "event", "count", "time", "step", "basket"
        return table.select(name for name in names if name in table)

    def frame(self) -> pl.DataFrame:
        """The ratings, at most one for each user and item.

        Returns:
            `user`, `item`, `rating`, and `time` if there are timestamps.

        >>> import fuzzrec
        >>> fuzzrec.read({"user": [1, 1], "item": ["tea", "tea"], "quantity": [2, 5]}).frame().rows()
        [(1, 'tea', 0.875)]
        """
        return self.table(replace(self.pairs, step=None, basket=None, browsed=None))

    def summary(self) -> Summary:
        """What was understood: columns, scale, counts, attributes, and rows merged or left out.

        >>> import fuzzrec
        >>> fuzzrec.read().summary().to_dict()["users"]
        1500
        """
        catalog = self.catalog
        valued = (catalog.table[attribute.name].is_not_null().to_numpy() for attribute in catalog.attributes)
        return Summary(
            len(self),
            *self.shape,
            events=len(self.held),
            implicit=self.implicit,
            scale=(self.scale.low, self.scale.high),
            scale_declared=self.declared_scale is not None and not self.implicit,
            unrated=self.total(totals.pairs_had) - len(self),
            withdrawn=len(self.withdrawn),
            items_without_ratings=int((self.item_counts == 0).sum()),
            items_without_attributes=len(self.items) - int(np.count_nonzero(sum(valued))),
            period=period(self.total(totals.times).ends),
            histogram=histogram(self.total(totals.rating_values)),
            attributes=[described(catalog, attribute) for attribute in catalog.attributes],
            traits=[{"name": trait.name, "kind": trait.kind} for trait in self.traits.attributes],
            tables=[origin.plain() for origin in self.origins],
            notes=[note for note in self.notes if not (self.origins and note.startswith("Left out of"))],
        )

    @property
    def on_disk(self) -> bool:
        return isinstance(self.held, DiskEvents)

    @property
    def in_one_piece(self) -> bool:
        """Whether it is its own single partition, so that what is derived from it can be kept with it."""
        return not self.on_disk and len(self.held) <= partitions.EVENTS

    @property
    def log(self) -> Events:
        """All the events, in memory."""
        return self.held if isinstance(self.held, Events) else self.held.whole

    @cached_property
    def event_counts(self) -> Ints:
        """How many events each user has."""
        if isinstance(self.held, Events):
            return np.bincount(self.held.user, minlength=len(self.users))
        return np.pad(np.diff(self.held.start), (0, len(self.users) + 1 - len(self.held.start)))

    @property
    def partitions(self) -> Partitioned["Dataset"]:
        """As `of_users` gives them."""
        if self.in_one_piece:
            return Partitioned.of(self)
        _ = self.scale  # Found here, or each worker would read every partition for it.
        return Partitioned(self.of_users, partitions.cut(self.event_counts), self.on_disk)

    def of_users(self, users: Ints) -> "Dataset":
        """Only these users, numbered from 0 in the order given. Their ids there are their positions here."""
        return replace(self, users=Ids(pl.Series(users)), held=self.log_of(users), declared_scale=self.scale)

    def log_of(self, users: Ints) -> Events:
        """The events of these users, numbered from 0 in the order given. -1 is someone with none."""
        if isinstance(self.held, DiskEvents):
            return self.held.of_users(users)
        if not len(known := np.flatnonzero(users >= 0).astype(np.int32)):
            return self.held.take(slice(0))
        own = self.events_by_user.take(users[known])
        return replace(self.held.take(own.column), user=known.repeat(own.sizes))

    def events_of(self, user: int, item: int | None = None) -> Events:
        """One user's events, or those with one item."""
        log = self.log_of(np.array([user]))
        return log if item is None else log.take(log.item == item)

    def ratings_of(self, user: int) -> dict[int, float]:
        """One user's ratings, by the item's position."""
        own = self.of_users(np.array([user])).by_user
        return dict(zip(own.column.tolist(), own.value.tolist(), strict=True))

    def sample(self) -> "Dataset":
        """The data, or of much data the events of some users, in memory. Every position stays as it is."""
        if self.in_one_piece and len(self.held) <= SAMPLE:
            return self
        lots = np.random.default_rng(0).random(len(self.users))
        log = self.events_of_all(
            np.flatnonzero(lots <= max(SAMPLE / max(len(self.held), 1), lots.min(initial=1)))
        )
        return replace(self, held=log, declared_scale=self.scale)

    def total(self, measure: Callable[["Dataset"], Total]) -> Total:
        """One of the measures in `totals`, for all the events."""
        if isinstance(self.held, Events):
            return measure(self)
        if measure.__name__ not in (known := self.held.totals):
            # To find the scale, any scale will do.
            usual = measure in totals.ALL
            data = self if usual else replace(self, declared_scale=Scale(0, 1))
            missing = [each for each in totals.ALL if each.__name__ not in known] if usual else [measure]
            found = data.partitions.each(partial(_measured, missing), "Counting")
            sums = next(found)
            for more in found:
                sums = {name: sums[name] + more[name] for name in sums}
            known.update(sums)
        total: Total = known[measure.__name__]
        return total

    def by_items(self, measure: Callable[["Dataset"], NDArray[Any]]) -> NDArray[Any]:
        """`total`, for a measure by item. Items that were added since the events were summed have 0."""
        total = self.total(measure)
        return np.pad(total, (0, len(self.items) - len(total)))

    @cached_property
    def merged(self) -> Events:
        """One event for each user and item that they had, whether or not they rated it."""
        return self.log.merged(self.implicit)

    @cached_property
    def pairs(self) -> Events:
        """One event for each user and item with a rating, in the order read."""
        unrated = np.isnan(np.asarray(self.merged.rating))
        return self.merged.take(~unrated) if unrated.any() else self.merged

    @property
    def rating(self) -> Floats:
        """The rating of each of `pairs`."""
        assert self.pairs.rating is not None
        return self.pairs.rating

    @cached_property
    def scale(self) -> Scale:
        return (
            Scale(0, 1)
            if self.implicit
            else self.declared_scale or Scale.holding(self.total(totals.rating_span).ends)
        )

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.users), len(self.items)

    @cached_property
    def ordered(self) -> bool:
        return self.has_clock or self.total(totals.steps).varies

    @cached_property
    def verb(self) -> str:
        """What people did, in the past tense. Where the export has several things, they "chose"."""
        if not self.implicit:
            return "liked"
        if not self.held.names_kinds:
            return verbs.verb(self.headings)
        done = {verbs.of_kind(kind, self.headings) for kind in self.kinds.texts}
        return done.pop() if len(done) == 1 else verbs.CHOSE

    @cached_property
    def weights(self) -> Weights:
        given, lowest = self.options.get("events", {}), None if self.implicit else self.scale.low
        kinds = self.kinds.texts.to_list() if self.held.names_kinds else []
        if not (plain := self.export.usual_kind):
            tally = self.total(totals.kinds)
            plain = (
                kinds[int(tally.values[tally.counts.argmax()])]
                if kinds
                else usual_kind(verbs.verb(self.headings))
            )
        return Weights.of(kinds, given, plain, lowest)

    @cached_property
    def has_clock(self) -> bool:
        return self.total(totals.times).varies

    @cached_property
    def now(self) -> float:
        """The time of the latest event, or 0."""
        return float(self.total(totals.times).ends.max(initial=0))

    @cached_property
    def repeats(self) -> bool:
        """Whether people go back to items, in at least one event of a hundred."""
        return self.implicit and self.total(totals.positive_events) * 0.99 > self.total(totals.pairs_had)

    @cached_property
    def has_baskets(self) -> bool:
        """Whether items are chosen several at a time."""
        named = "basket" in self.held.names
        grouped = named or "step" in self.held.names or (self.implicit and self.ordered)
        # Named baskets count even if most hold one item. Times and steps can coincide by chance.
        return grouped and self.total(totals.baskets) < (1 if named else 0.8) * len(self.held)

    @cached_property
    def item_counts(self) -> Ints:
        """How many ratings each item has."""
        return self.by_items(totals.ratings_by_item)

    @cached_property
    def popularity(self) -> Floats:
        """For each item, the share of users who like it, each counted by how much."""
        # A training part also holds the ids of users who came later, and they must not change it.
        users = max(self.total(totals.active_users), 1)
        shares: Floats = (self.by_items(totals.likes_by_item) / users).astype(np.float32)
        return shares

    @cached_property
    def by_user(self) -> Rows:
        """A row of ratings per user, sorted by item."""
        return Rows.group(self.pairs.user, self.pairs.item, self.rating, self.shape)

    @cached_property
    def likings(self) -> Rows:
        """`by_user` as degrees of liking."""
        return self.by_user.with_values(liking(self.by_user.value, self.scale))

    @cached_property
    def by_item(self) -> Rows:
        """A row of ratings per item, sorted by user."""
        return self.by_user.transposed(len(self.items))

    @cached_property
    def events_by_user(self) -> Rows:
        """A row per user, whose columns are the places of their events in the log."""
        places = np.arange(len(self.log), dtype=np.int32)
        shape = len(self.users), len(places)
        return Rows.group(self.log.user, places, np.ones(len(places), np.float32), shape)

    @cached_property
    def shared(self) -> dict[Any, Any]:
        """Where higher layers keep what they derive from the users' events alone."""
        return {}

    @cached_property
    def in_favor(self) -> Bools:
        """For each event, whether it adds to a pair that was neither returned nor disliked in the end."""
        kept: Bools = self.spread(liking(self.rating, self.scale) >= DISLIKED, False)
        return kept & (self.log.worth > 0)

    def with_events(self, keep: Bools | Ints | slice) -> "Dataset":
        """Some of the events, with the same ids and catalog. An undeclared scale is inferred anew."""
        return replace(self, held=self.log.take(keep))

    def events_of_all(self, users: Ints) -> Events:
        """As `log_of`, but the users keep their positions."""
        return replace(log := self.log_of(users), user=users.astype(np.int32)[log.user])

    def spread(self, values: NDArray[Any], otherwise: int) -> NDArray[Any]:
        """For each event, the value of its pair, given one for each of `pairs`."""
        stands = np.flatnonzero(self.log.latest == np.arange(len(self.log)))
        each = np.full(len(self.log), otherwise, values.dtype)
        each[stands[~np.isnan(np.asarray(self.merged.rating))]] = values
        return each[self.log.latest]

    def subset(self, keep: Bools) -> "Dataset":
        """The events behind some of the ratings, and those behind no rating."""
        return self.with_events(self.spread(keep, True))

    def with_items(self, table: pl.DataFrame) -> "Dataset":
        """With these rows of a catalog's table added, or put in place of the same items' rows."""
        items = self.items.extended(table["item"])
        merged = pl.concat([self.catalog.table, table], how="diagonal").unique("item", keep="last")
        made = replace(self, items=items, catalog=replace(self.catalog, table=merged).aligned(items))
        vars(made).update((name, table) for name, table in dict(vars(self)).items() if name in _OF_EVENTS)
        return made

    def table(self, events: Events) -> pl.DataFrame:
        """Events of this data set with the users' own ids."""
        table = pl.DataFrame(events.columns(), nan_to_null=True)
        return table.with_columns(
            getattr(self, ID_TABLES[name]).values.gather(table[name].replace(-1, None)).alias(name)
            for name in ID_TABLES
            if name in table
        )


def _measured(measures: list[Callable[[Dataset], Any]], part: Dataset) -> dict[str, Any]:
    return {measure.__name__: measure(part) for measure in measures}
