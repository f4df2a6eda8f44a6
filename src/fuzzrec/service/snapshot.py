"""A model with the items now on offer, and the answers that it gives."""

import threading
from collections.abc import Sequence
from copy import copy
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import polars as pl

from fuzzrec.compute import using
from fuzzrec.data.titles import search
from fuzzrec.errors import FuzzrecError, NotFoundError
from fuzzrec.models import presets
from fuzzrec.models.base import Model
from fuzzrec.models.copies import changed, revised, with_catalog
from fuzzrec.models.fitted import GOALS
from fuzzrec.models.hybrid import deferred_blend
from fuzzrec.ranking import audience
from fuzzrec.ranking.query import Person, Query, checked, position
from fuzzrec.rating.predictor import require_memory_to_predict
from fuzzrec.service.feedback import Fact
from fuzzrec.service.folding import without
from fuzzrec.service.items import with_fields
from fuzzrec.service.people import People

Json = dict[str, Any]

_learning = threading.Lock()
"""Held for the first prediction on large data. It is the process's, since snapshots share their memory."""


class BusyError(FuzzrecError):
    """The same request will succeed later."""


class Snapshot:
    """What it offers never changes: a request keeps the snapshot that it began with."""

    def __init__(
        self, model: Model, people: People, withdrawn: frozenset[str], forgotten: frozenset[str] = frozenset()
    ):
        self.data, self.withdrawn, self.forgotten = model.data, withdrawn, forgotten
        self.model, self.people = self._offering(model), people
        self.indexed = model.data
        """The data before any change of its fields, so that such a change keeps its indexes of words."""
        self.quick = False
        """Whether the latest list took little time. A first one may have tables to derive."""
        self.warmed = False
        self._methods: dict[str, Model] = {}
        self._fitting = threading.Lock()
        self._has_predicted = threading.Event()

    def without(self, withdrawn: frozenset[str], forgotten: frozenset[str]) -> "Snapshot":
        made = copy(self)
        made.withdrawn, made.forgotten, made._methods = withdrawn, forgotten, {}
        made.model = made._offering(self.model)
        return made

    def with_fields(self, facts: Sequence[Fact]) -> "Snapshot":
        made, catalog = copy(self), with_fields(self.data.catalog, facts)
        made.model = with_catalog(self.model, catalog)
        made._methods = {name: with_catalog(method, catalog) for name, method in dict(self._methods).items()}
        made.data = made.model.data
        return made

    def warm(self) -> None:
        """Compile the kernels and derive the tables that the first requests would wait for."""
        if self.warmed:
            return
        self.warmed, item, fitted = True, self._best_liked, self.model.fitted
        # Without attributes, variety goes by who likes what, which is not worth reading events for.
        variety = 0.5 if fitted.known.similarity or not self.data.on_disk else 0
        self.model.recommend(ratings={item: self.data.scale.high}, variety=variety, pin=[item], reasons=True)
        self.warm_lists()
        for goal in fitted.rankers:
            for signal in fitted.ranker(goal).signals:
                signal.warm()
        if not (self.data.implicit or self._defers_predictions):
            self._warm_predictions()
        search(self.indexed, item)

    def warm_lists(self) -> None:
        """Ask for each kind of list, with a long history and a short one, since their signals differ."""
        item, sizes = self._best_liked, self.data.event_counts
        for user in (self.data.users.texts[int(sizes.argmax())] if len(sizes) else None, None):
            for goal in GOALS:
                self.model.recommend(user, goal=goal, history=[item], reasons=True)
            self.model.recommend(user, cart=[item], reasons=True)
            self.model.recommend(user, reasons=True)
        self.model.similar(item, reasons=True)

    def _warm_predictions(self) -> None:
        self.model.predict([self._best_liked], ratings={self._best_liked: self.data.scale.high})
        self._has_predicted.set()

    @property
    def _best_liked(self) -> str:
        return str(self.data.items.texts[int(self.data.popularity.argmax())])

    @property
    def _defers_predictions(self) -> bool:
        return not self.data.implicit and (self.data.on_disk or deferred_blend(self.model) is not None)

    def _offering(self, model: Model) -> Model:
        return changed(model, None, replace(model.fitted, withdrawn=tuple(self.withdrawn)))

    def method(self, name: str | None) -> Model:
        """A paper's method on the data's sample, fitted when first asked for; or with no name, the model."""
        if name is None:
            return self.model
        with self._fitting:
            if name not in self._methods:
                fitted = presets.model(name).fit(some := without(self.data.sample(), self.forgotten))
                if some is not self.data:  # A group's members need their histories, in the sample or not.
                    fitted = revised(fitted, replace(self.data, declared_scale=self.data.scale))
                self._methods[name] = self._offering(fitted)
        return self._methods[name]

    def person(self, user: str) -> Person:
        return self.people.person(self.data, self.data.users.spelled(user))

    def position(self, item: str) -> int:
        if item in self.withdrawn:
            raise NotFoundError(f"The item {item!r} has been withdrawn.")
        return position(self.data, item)

    def check(self, item: str, rating: float) -> None:
        """Refuse a rating of an unknown item, or off the scale."""
        position(self.data, item)
        checked(item, rating, self.data.scale)

    def explanation(self, model: Model, item: str, **asking: Any) -> Json:
        self.position(item)
        return asdict(model.explain(item=item, **asking))

    def predictions(self, users: Sequence[str], items: Sequence[str], memory: float) -> list[Json]:
        """The first on large data loads all the events, provided that they fit in `memory`."""
        if not users:
            return []
        if not self._has_predicted.is_set() and self._defers_predictions:
            # Requests that waited for minutes would take every thread, and lists would stop too.
            if not _learning.acquire(timeout=1):
                raise BusyError("The model is still learning to predict ratings. Try again.")
            try:
                with using(memory=memory):
                    require_memory_to_predict(
                        self.data, "Serve with a larger '--memory', which the workers divide."
                    )
                    self._warm_predictions()
            finally:
                _learning.release()
        rows = {user: row for row, user in enumerate(dict.fromkeys(users))}
        people = list(map(self.person, rows))
        row, item = np.array([rows[user] for user in users]), self.data.items.find_all(items)
        rated = self.model.fitted.predictions(Query.of_people(self.data, people), row, item)
        return pl.DataFrame({"user": users, "item": items}).hstack(rated["prediction", "source"]).to_dicts()

    def audience(self, item: str, n: int, goal: str | None) -> pl.DataFrame:
        """Users are scored with what is stored. A forgotten one who has not come back is left out."""
        self.position(item)
        fitted, users, people = self.model.fitted, self.data.users, self.people.active(self.data)
        rows = np.setdiff1d(np.arange(len(users)), users.find_all(people))
        ids, scores = users.texts.gather(rows), fitted.interest(goal, fitted.known.everyone, rows, item)
        if people := {user: person for user, person in people.items() if person.user >= 0 or person.events}:
            query = Query.of_people(self.data, list(people.values()))
            ids = pl.concat([ids, pl.Series(list(people))])
            scores = np.append(scores, fitted.interest(goal, query, np.arange(len(people)), item))
        return audience.table(ids, scores, n)

    def search(self, query: str, offset: int, n: int) -> Json:
        found = search(self.indexed, query)
        found = found[offered[found]] if len(offered := self.model.fitted.offered) else found
        return {"items": [self.item(at) for at in found[offset : offset + n].tolist()], "total": len(found)}

    def item(self, at: int) -> Json:
        """An item in the form that describes a new one, and as a fuzzy set."""
        row, attributes = self.data.catalog.table.row(at, named=True), {}
        for attribute in self.data.catalog.attributes:
            if (value := row[attribute.name]) is not None and attribute.name != "title":
                graded = attribute.kind == "graded"
                attributes[attribute.name] = {v["value"]: v["grade"] for v in value} if graded else value
        memberships = self.model.fitted.known.similarity.memberships(at)
        memberships = {
            name: own for name, own in memberships.items() if self.data.catalog.attribute(name).listed
        }
        chosen = bool(self.data.item_counts[at])
        named = {"item": row["item"], "title": row["title"]}
        return named | {"attributes": attributes, "memberships": memberships, "chosen": chosen}
