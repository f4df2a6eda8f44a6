"""Copies of a data set with other events, or with other positions for its ids, in memory or on disk."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from fuzzrec.arrays import Ints
from fuzzrec.data import partitions
from fuzzrec.data.actions import Weights
from fuzzrec.data.dataset import ID_TABLES, Dataset
from fuzzrec.data.disk import DiskEvents
from fuzzrec.data.events import Events
from fuzzrec.data.ids import Ids

Change = Callable[[Events, Ints], Events]
"""Takes all the events of some users, and those users' positions."""


def rewritten(data: Dataset, change: Change, order: Ints | None = None) -> Dataset:
    """With other events in place of each user's. On disk they are written anew, a partition at a time.

    A change that gives users other positions must say in which `order` today's positions will then be.
    """
    order = np.arange(len(data.users)) if order is None else order
    if isinstance(data.held, Events):
        return replace(data, held=change(data.held, order))
    parts = [order[part] for part in partitions.cut(data.event_counts[order])]
    return replace(
        data, held=DiskEvents.written(partial(_changed, data, change), parts, data.held.names_kinds)
    )


def _changed(data: Dataset, change: Change, users: Ints) -> Events:
    return change(data.events_of_all(users), users)


def with_users(data: Dataset, ids: pl.Series) -> Dataset:
    """With these users too, though they have no events. All ids stay in rising order."""
    if (data.users.find_all(ids) >= 0).all():
        return data
    target = replace(data, users=Ids.sorted(pl.concat([data.users.texts, ids])))
    return renumbered(data, target)


def with_newer(data: Dataset, newer: Dataset, first: Change | None = None) -> Dataset:
    """With later events. New ids come last, so that every position stays valid.

    A change to make `first` shares the pass over the events.
    """
    unknown = newer.catalog.table.select("item", "title").filter(data.items.find_all(newer.items.values) < 0)
    grown = data.with_items(unknown) if len(unknown) else data
    tables = {
        name: getattr(data, name).extended(getattr(newer, name).values)
        for name in ("users", "kinds", "baskets")
    }
    grown = replace(grown, **tables)
    later = data.weights.weighed(renumbered(newer, grown).log, grown.kinds.texts.to_list())
    if later.time is None and "time" in data.held.names:  # They follow everyone's events.
        latest = Events(np.zeros(1, int), np.zeros(1, int), time=np.array([data.now]))
        later = replace(later, time=np.asarray(latest.then(later).time)[1:])
    return rewritten(grown, partial(_followed, data.weights, later, first))


def with_sorted_ids(data: Dataset) -> Dataset:
    """As if read from one file: with ids in rising order, and no user with neither events nor traits."""
    active = data.users.texts.gather(np.flatnonzero(data.event_counts))
    users, items = (
        Ids.sorted(pl.concat([active, data.traits.table["item"]])),
        Ids.sorted(data.items.values),
    )
    target = replace(data, users=users, items=items, catalog=data.catalog.aligned(items))
    if "basket" in data.held.names:  # The number of an order could name a forgotten user.
        used = np.unique(np.concatenate(list(data.partitions.each(_baskets_used))))
        target = replace(target, baskets=Ids.sorted(data.baskets.take(used)))
    return renumbered(data, target)


def renumbered(data: Dataset, target: Dataset) -> Dataset:
    """These events in another data set, whose ids include all that they name."""
    places = {
        name: getattr(target, ids).find_all(getattr(data, ids).values)
        for name, ids in ID_TABLES.items()
        if name in data.held.names
    }
    if all(np.array_equal(new, np.arange(len(new))) for new in places.values()):
        return replace(target, held=data.held)
    order = np.argsort(places["user"], kind="stable")
    return replace(target, held=rewritten(data, partial(_renumbered, places), order).held)


def _followed(weights: Weights, later: Events, first: Change | None, log: Events, users: Ints) -> Events:
    return weights.joined(first(log, users) if first else log, later.take(np.isin(later.user, users)))


def _renumbered(places: dict[str, Ints], log: Events, users: Ints) -> Events:
    return log.renumbered(places)


def _baskets_used(part: Dataset) -> Ints:
    basket = np.asarray(part.log.basket)
    return np.unique(basket[basket >= 0])
