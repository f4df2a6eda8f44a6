"""Events that came to the service, and which of them a data set already holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fuzzrec.data import totals, verbs
from fuzzrec.data.actions import family
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.events import Events


class Event(NamedTuple):
    user: str
    item: str
    kind: str | None = None
    rating: float | None = None
    count: float | None = None  # type: ignore[assignment]
    time: float = 0
    basket: str | None = None
    revision: int = 0
    """When it was stored, in microseconds since 1970."""


Sent = tuple[str | None, Event]
"""An event after the id that its sender gave it, if any."""


@dataclass(frozen=True, eq=False)
class Coverage:
    """Which stored events a data set holds: its own rows, and all for which its export is the truth."""

    data: Dataset
    families: frozenset[str]
    start: float
    end: float
    before: float
    """The export says nothing of an event that was stored after this, whatever its time."""

    @classmethod
    def of(cls, data: Dataset, before: float) -> "Coverage":
        export = data.export
        families = {family(kind) for kind in (*[data.weights.plain] * data.implicit, *data.kinds.texts)}
        if export.refunds or data.total(totals.returns):
            families.add("return")
        if not data.has_clock:
            return cls(data, frozenset(families), -np.inf, export.written, before)
        # An export that gives only dates covers its last day, but never more than had happened by then.
        between = zip(totals.TICKS, data.total(totals.times_between_ticks), strict=True)
        tick = next((tick for tick, count in between if not count), 1e-3)
        start, end = float(data.total(totals.times).ends[0]), (export.until or data.now) + tick
        return cls(
            data,
            frozenset(families),
            start,
            min(end, export.written) if export.written > start else end,
            before,
        )

    def holds(self, event: Event) -> bool:
        kind = family(event.kind or self.data.weights.plain)
        kind = "return" if kind == "buy" and (event.count or 0) < 0 else kind
        if event.rating is not None or kind not in self.families:  # A rating twice is the same as once.
            return False
        covered = self.start <= event.time < self.end and event.revision < 1e6 * self.before
        return covered or self._has_row(event, kind)

    def _has_row(self, event: Event, kind: str) -> bool:
        """Whether the same user did the same with the item at that very time, or in that basket."""
        data = self.data
        basket = data.baskets.find(event.basket) if event.basket else -1
        if (basket < 0 and event.time > data.now) or (user := data.users.find(event.user)) < 0:
            return False
        for row in range(len(log := data.events_of(user, data.items.find(event.item)))):
            named = (
                data.weights.plain
                if log.kind is None or log.kind[row] < 0
                else data.kinds.texts[int(log.kind[row])]
            )
            theirs = "return" if log.count is not None and log.count[row] < 0 else family(named)
            together = basket >= 0 and log.basket is not None and log.basket[row] == basket
            if theirs == kind and (together or (log.time is not None and log.time[row] == event.time)):
                return True
        return False


def counts(data: Dataset, event: Event) -> bool:
    """Whether an event says anything in this data: not an impression, nor a kind that has lost its weight."""
    return event.rating is not None or abs(data.weights(event.kind)) * (event.count != 0) > 0


def weighed(data: Dataset, events: Sequence[Event]) -> tuple[Events, dict[int, str]]:
    """One person's events of known items as `Person` takes them, with the verb for each item."""
    _, items, kinds, ratings, counts, times, baskets, _ = zip(*events, strict=True)
    places, names = [data.items.find(item) for item in items], [kind for kind in dict.fromkeys(kinds) if kind]
    firsts: dict[object, int] = {}
    # Each column costs time in every list, so those that no event fills are left out.
    log = Events(
        np.zeros(len(places), np.int32),
        np.array(places, np.int32),
        rating=np.array(ratings, float) if set(ratings) != {None} else None,
        count=np.array([1 if n is None else n for n in counts], float) if set(counts) != {None} else None,
        kind=np.array([names.index(kind) if kind else -1 for kind in kinds], np.int32) if names else None,
        time=np.array(times, float) if data.has_clock else None,
        basket=np.array([firsts.setdefault(b or at, at) for at, b in enumerate(baskets)])
        if any(baskets)
        else None,
    )
    log = data.weights.weighed(log, names)
    if not data.implicit:
        return log, {}
    # Of what they did with an item, the weightiest comes last, and so stands.
    done = (at for at in log.worth.argsort(kind="stable").tolist() if ratings[at] is None)
    return log, {places[at]: _verb(data, kinds[at]) for at in done}


def _verb(data: Dataset, kind: str | None) -> str:
    usual = kind is None or family(kind) == family(data.weights.plain)
    return data.verb if usual and not data.held.names_kinds else verbs.of_kind(kind or data.weights.plain)
