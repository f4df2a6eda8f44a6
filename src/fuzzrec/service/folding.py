"""A data set with what a store has been told since, for a refit."""

from collections.abc import Collection, Iterable
from contextlib import closing
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any

import numpy as np
import polars as pl

from fuzzrec.arrays import Ints
from fuzzrec.data.catalog import Catalog
from fuzzrec.data.changes import rewritten, with_newer, with_sorted_ids
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.events import Events
from fuzzrec.data.ids import Ids
from fuzzrec.ranking.accuracy import cells
from fuzzrec.service.events import Coverage, Event
from fuzzrec.service.feedback import Fact, Feedback
from fuzzrec.service.items import item_row, item_table, standing, with_fields
from fuzzrec.service.store import Store

_TEXTS = {"user": pl.String, "item": pl.String, "kind": pl.String}
_COLUMNS = _TEXTS | dict.fromkeys(("rating", "count", "time"), pl.Float64) | {"basket": pl.String}


def fold_in(
    data: Dataset, store: str | PathLike[str], made: float = 0, served: Dataset | None = None
) -> Dataset:
    """The data with a store's events, ratings, changes to items and forgotten users, each exactly once.

    Args:
        data: An export as it was just read, or a saved model's data.
        store: Its file or URL.
        made: When that model was made, in seconds since 1970.
        served: The served model's data, if the export's catalog is not new and so must not undo live changes.
    """
    with closing(Store(store, create=False)) as opened:
        since, until = data.folded.get(opened.identity, 0), opened.revision()
        facts = [fact for fact in opened.about(data)[1] if fact.revision <= until]
        feedback = _feedback(data, facts, opened.identity)
        # What is given to a fit is the last word, on all that the store was told before.
        coverage = Coverage.of(data, 0 if since else np.inf if data.origins else made)
        pages = (feedback.news(data, coverage, page) for page in opened.events(since, until))
        export = data.export._replace(rows=data.export.rows or len(data.held), usual_kind=data.weights.plain)
        folded = data.folded | {opened.identity: until}
        data = replace(applied(data, feedback, pages), folded=folded, export=export)
        if served is None:
            return data
        return _with_catalog(data, _with_items(served, _feedback(served, facts, opened.identity)).catalog)


def _feedback(data: Dataset, facts: list[Fact], store: str) -> Feedback:
    """Those of a store's facts that are news to the data."""
    if since := data.folded.get(store, 0):
        return Feedback().add(fact for fact in facts if fact.revision > since)
    return Feedback().add(standing(data, facts, np.inf if data.origins else data.export.catalog_written))


def applied(data: Dataset, feedback: Feedback, pages: Iterable[list[Event]] = ()) -> Dataset:
    """The data as the feedback and these pages of events leave it."""
    scale, told = data.scale, [fact for own in feedback.by_user.values() for fact in own.ratings.values()]
    rated = [Event(f.user_id, f.item_id, rating=f.number, time=f.time) for f in told if f.number is not None]
    events = pl.concat([*map(_table, pages), _table([])])
    data = replace(_without_traits(_with_items(data, feedback), feedback.forgotten), declared_scale=scale)
    events = pl.concat([events, _table(rated).filter(pl.col("item").is_in(data.items.texts.implode()))])
    later = _dataset(events.sort("time", maintain_order=True))
    # An id that only events have named may be a slip, or a product with no page yet. It waits for its `PUT`.
    unknown = later.items.texts.filter(data.items.find_all(later.items.values) < 0)
    withdrawn = feedback.withdrawn(
        [*data.withdrawn, *(unknown if data.catalog.table["title"].count() else ())]
    )
    if len(events) or told or feedback.forgotten:
        users, items = (
            data.users.find_all(f.user_id for f in told),
            data.items.find_all(f.item_id for f in told),
        )
        pairs, taken_back = cells(users, items), np.array([fact.number is None for fact in told], bool)
        forgotten = data.users.find_all(feedback.forgotten)
        data = with_newer(data, later, partial(_erased, forgotten, pairs, pairs[taken_back]))
    return replace(with_sorted_ids(data), withdrawn=tuple(sorted(withdrawn)))


def without(data: Dataset, users: Collection[str]) -> Dataset:
    """The data less these users' events and traits, with every position as it was."""
    data, places, none = _without_traits(data, users), data.users.find_all(users), np.empty(0, int)
    if not data.event_counts[places[places >= 0]].any():
        return data
    # The scale is fixed, or losing the only half star would change it.
    return replace(rewritten(data, partial(_erased, places, none, none)), declared_scale=data.scale)


def _without_traits(data: Dataset, users: Iterable[str]) -> Dataset:
    if not (theirs := data.traits.table["item"].is_in(list(users))).any():
        return data
    return replace(data, traits=replace(data.traits, table=data.traits.table.filter(~theirs)))


def _erased(forgotten: Ints, rated: Ints, taken_back: Ints, log: Events, _: Ints) -> Events:
    """A stored rating replaces the data's own. Taking one back also erases the purchases behind it."""
    pair, has_rating = cells(log.user, log.item), log.rating is not None and ~np.isnan(log.rating)
    gone = np.isin(log.user, forgotten) | (np.isin(pair, rated) & has_rating) | np.isin(pair, taken_back)
    return log.take(~gone)


def _with_catalog(data: Dataset, served: Catalog) -> Dataset:
    table, live = data.catalog.table, served.table
    shared = [name for name in table.columns if live.schema.get(name) == table.schema[name]]
    # A title may come with the export instead, so one that the service lacks is not erased.
    table = table.update(
        live.select(name for name in shared if name != "title"), on="item", include_nulls=True
    )
    return replace(data, catalog=replace(data.catalog, table=table.update(live["item", "title"], on="item")))


def _with_items(data: Dataset, feedback: Feedback) -> Dataset:
    rows = (item_row(data, *each) for each in feedback.descriptions.items())
    if found := [row for row in rows if row is not None]:
        data = data.with_items(item_table(data.catalog, found))
    return replace(data, catalog=with_fields(data.catalog, feedback.fields.values()))


def _table(events: list[Event]) -> pl.DataFrame:
    columns = list(zip(*events, strict=True)) or [()] * len(Event._fields)
    return pl.DataFrame(dict(zip(_COLUMNS, columns, strict=False)), _COLUMNS)


def _dataset(events: pl.DataFrame) -> Dataset:
    """Without the columns that no event fills, so that the data gains none."""
    ids = {name: Ids.sorted(events[name].drop_nulls()) for name in (*_TEXTS, "basket")}
    filled = [name for name in _COLUMNS if name in ("user", "item", "time") or events[name].count()]
    events = events.with_columns(pl.col("count").fill_null(1))
    log: dict[str, Any] = {
        name: ids[name].find_all(events[name]) if name in ids else events[name].to_numpy() for name in filled
    }
    catalog = Catalog.empty().aligned(ids["item"])
    return Dataset(ids["user"], ids["item"], Events(**log), catalog, kinds=ids["kind"], baskets=ids["basket"])
