"""What the service counts for Prometheus, over all its workers."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from functools import cache

import prometheus_client as prometheus
from cachetools import LRUCache
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from fuzzrec.data.actions import family
from fuzzrec.ranking.selection import FALLBACK
from fuzzrec.service.events import Event
from fuzzrec.service.store import Store

REMEMBERED_USERS, REMEMBERED_ITEMS, REMEMBERED_SECONDS = 20_000, 50, 3600
"""How much a worker keeps of the lists that it gave, to tell whether their items are then chosen."""
_NO_CHOICE = ("dislike", "impression", "return")


class Metrics:
    def __init__(self, store: Store, made: Callable[[], float]) -> None:
        """`made` gives the time at which the served model was made."""
        self._store, self._registry = store, prometheus.CollectorRegistry()
        self.seconds = prometheus.Histogram(
            "fuzzrec_request_seconds",
            "Time to answer a request.",
            ["method", "route", "status"],
            buckets=(0.001, 0.005, 0.02, 0.1, 0.5, 2.5, 10),
            registry=self._registry,
        )
        self._events = self._counter("events", "Events stored, without those sent again.", "kind")
        self._lists = self._counter(
            "lists", "Lists given. One of only popular items is a fallback.", "source"
        )
        self._listed = self._counter("listed_items", "Items shown to a user, once each in an hour.", "source")
        self._chosen = self._counter("chosen_items", "Listed items that their user then chose.", "source")
        if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
            self._registry = prometheus.CollectorRegistry()
            MultiProcessCollector(self._registry)  # type: ignore[no-untyped-call]
        self._registry.register(_Age(made))
        self._shown: LRUCache[str, dict[str, tuple[float, str]]] = LRUCache(REMEMBERED_USERS)
        self._showing, self._looking = threading.Lock(), threading.Lock()
        self._revision = store.revision()

    def text(self) -> bytes:
        return prometheus.generate_latest(self._registry)

    def stored(self, kinds: Iterable[str]) -> None:
        for kind in kinds:
            self._events(family(kind)).inc()

    def listed(self, user: str | None, picks: Sequence[dict[str, object]]) -> None:
        """Count a list. A visitor's has no `user`, so nothing that follows can be traced to it."""
        source = "model" if any(pick["source"] != FALLBACK for pick in picks) else "fallback"
        self._lists(source).inc()
        if user is None:
            return
        now = time.time()
        with self._showing:
            before = self._shown.get(user, {})
            shown = {item: seen for item, seen in before.items() if seen[0] > now - REMEMBERED_SECONDS}
            new = [item for pick in picks[:REMEMBERED_ITEMS] if (item := str(pick["item"])) not in shown]
            shown |= dict.fromkeys(new, (now, source))
            self._shown[user] = dict(list(shown.items())[-REMEMBERED_ITEMS:])
        self._listed(source).inc(len(new))

    def look_for_choices(self) -> None:
        """Events are read back from the store, since another worker may have taken them."""
        with self._looking:
            latest = self._store.revision()
            for page in self._store.events(self._revision, latest) if self._shown else ():
                with self._showing:
                    for event in page:
                        self._note(event)
            self._revision = latest

    def _note(self, event: Event) -> None:
        if not (seen := self._shown.get(event.user, {}).get(event.item)) or not seen[1]:
            return
        is_choice = family(event.kind or "") not in _NO_CHOICE and (event.count is None or event.count > 0)
        if is_choice and 0 <= event.revision / 1e6 - seen[0] <= REMEMBERED_SECONDS:
            self._chosen(seen[1]).inc()
            self._shown[event.user][event.item] = seen[0], ""  # A view and then a purchase are one choice.

    def _counter(self, name: str, meaning: str, label: str) -> Callable[[str], prometheus.Counter]:
        return cache(prometheus.Counter(f"fuzzrec_{name}", meaning, [label], registry=self._registry).labels)


class _Age(Collector):
    def __init__(self, made: Callable[[], float]) -> None:
        self.made = made

    def collect(self) -> Iterable[GaugeMetricFamily]:
        yield GaugeMetricFamily(
            "fuzzrec_model_age_seconds", "Since the model was made.", time.time() - self.made()
        )
