"""Users as the service knows them: by the model's data, and by what has been stored since."""

from collections.abc import Iterable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import polars as pl

from fuzzrec.data.dataset import Dataset
from fuzzrec.ranking.query import Person, Query
from fuzzrec.service.events import Coverage, Event, weighed
from fuzzrec.service.feedback import Feedback
from fuzzrec.service.store import Store


@dataclass(frozen=True, eq=False)
class People:
    """Events are read from the store when they are needed, so that their number costs no memory."""

    store: Store
    since: int
    """The revision up to which the model includes the store."""
    coverage: Coverage
    feedback: Feedback

    @classmethod
    def of(cls, store: Store, data: Dataset, made: float) -> "People":
        """With no feedback yet, for the data of a model that was `made` at this time."""
        since = data.folded.get(store.identity, 0)
        return cls(store, since, Coverage.of(data, 0 if since else made), Feedback())

    def events(self, user: str, wait: bool = True) -> list[Event] | None:
        return self.store.events_of(user, self.since, wait)

    def person(self, data: Dataset, user: str, stored: Iterable[Event] | None = None) -> Person:
        """`stored` are their `events`, if those have been read."""
        told, find = self.feedback.of(user), data.items.find
        known = -1 if told.forgotten else data.users.find(user)
        # An item that the catalog does not have yet counts once it has.
        events = [event for event in self._newer(data, user, stored) if find(event.item) >= 0]
        taken_back = {
            item: None for item in told.ratings if told.ratings[item].number is None and find(item) >= 0
        }
        if not events:
            return Person(known, taken_back or None)
        log, did = weighed(data, events)
        return Person(known, taken_back or None, events=log, did=did)

    def active(self, data: Dataset) -> dict[str, Person]:
        """Everyone of whom the store knows more than the model does."""
        stored: dict[str, list[Event]] = {user: [] for user in list(self.feedback.by_user)}
        for event in self.store.latest_events(self.since):
            stored.setdefault(event.user, []).append(event)
        return {user: self.person(data, user, events) for user, events in stored.items()}

    def ratings(self, data: Dataset, user: str) -> list[dict[str, Any]]:
        own = Query.of_people(data, [self.person(data, user)]).ratings
        ratings = dict(zip(data.items.texts.gather(own.column), own.value.tolist(), strict=True))
        ratings |= {
            item: fact.number
            for item, fact in self.feedback.of(user).ratings.items()
            if data.items.find(item) < 0
        }
        rows = [{"item": item, "rating": rating} for item, rating in ratings.items() if rating is not None]
        return _titled(data, rows)

    def history(self, data: Dataset, user: str, n: int) -> dict[str, Any]:
        """Their n latest events, and how many there are."""
        stored, names = self.events(user), ("item", "kind", "rating", "count", "time", "basket")
        log = self.person(data, user, stored).earlier(data)
        table = data.table(log if log.order is None else log.take(log.order.argsort(kind="stable")))
        rows = table.tail(n).with_columns(
            pl.selectors.by_name("item", "kind", "basket", require_all=False).cast(pl.String)
        )
        found = [dict.fromkeys(names) | row | {"live": False} for row in rows.to_dicts()]
        newer = self._newer(data, user, stored)
        found += [event._asdict() | {"live": True} for event in newer[-n:]]
        items = [row | {"event": row["kind"]} for row in reversed(found[-n:])]
        return {"items": _titled(data, items), "total": len(log) + len(newer)}

    def _newer(self, data: Dataset, user: str, stored: Iterable[Event] | None) -> list[Event]:
        """The events and ratings that the data lacks, oldest first."""
        stored = self.events(user) or () if stored is None else stored
        events = self.feedback.news(data, self.coverage, stored)
        for at, fact in enumerate(self.feedback.of(user).ratings.values()):
            if fact.number is not None:  # It replaces the data's own, even one that is dated in the future.
                events.append(
                    Event(user, fact.item_id, None, fact.number, time=max(fact.time, data.now + 1 + at))
                )
        return sorted(events, key=attrgetter("time"))


def _titled(data: Dataset, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    titles, places = data.catalog.table["title"], data.items.find_all(row["item"] for row in rows).tolist()
    return [row | {"title": titles[at] if at >= 0 else None} for row, at in zip(rows, places, strict=True)]
