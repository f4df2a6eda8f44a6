"""Events that came to the service, and which of them a data set already holds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fuzzrec.data import verbs
from fuzzrec.data.actions import family
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.events import Events

DAY = 86_400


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


class Coverage(NamedTuple):
    """The kinds of event and the period for which an export is the truth."""

    families: frozenset[str] = frozenset()
    plain: str = ""
    start: float = 0
    end: float = 0
    before: float = 0
    """An event that was stored later than this cannot be in it, whatever its time says."""

    @classmethod
    def of(cls, data: Dataset, read: float, exported: float = 0) -> "Coverage":
        """Of an export that was `read` at one time. With no clock, it covers all until it was `exported`."""
        log, plain = data.log, data.weights.plain if data.implicit else "rating"
        families = {family(kind) for kind in (plain, *data.kinds.texts)}
        if log.count is not None and (log.count < 0).any():
            families.add("return")
        if log.time is None or not data.has_clock:
            return cls(frozenset(families), data.weights.plain, -np.inf, np.inf, exported)
        # An export that gives only dates covers all of its last day.
        tick = next((tick for tick in (DAY, 60, 1) if not (log.time % tick).any()), 1e-3)
        return cls(frozenset(families), data.weights.plain, float(log.time.min()), data.now + tick, read)

    def holds(self, event: Event) -> bool:
        if not (self.start <= event.time < self.end and event.revision < 1e6 * self.before):
            return False
        kind = "rating" if event.rating is not None else family(event.kind or self.plain)
        return ("return" if kind == "buy" and (event.count or 0) < 0 else kind) in self.families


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
    return data.verb if usual and not data.log.names_kinds else verbs.of_kind(kind or data.weights.plain)
