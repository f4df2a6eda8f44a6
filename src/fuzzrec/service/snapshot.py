"""A model with the items now on offer, and the answers that it gives."""

import threading
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from fuzzrec.arrays import Rows
from fuzzrec.data.titles import search
from fuzzrec.errors import FuzzrecError, NotFoundError
from fuzzrec.models import presets
from fuzzrec.models.base import Model
from fuzzrec.models.lists import FALLBACK, ListOptions, Selection, confidence, listed
from fuzzrec.models.profiles import Profiles, position
from fuzzrec.service.feedback import UserFeedback, without

Json = dict[str, Any]
NO_FEEDBACK = UserFeedback()


class Snapshot:
    """What it offers never changes: a request keeps the snapshot that it began with."""

    def __init__(
        self, model: Model, withdrawn: frozenset[str] = frozenset(), forgotten: frozenset[str] = frozenset()
    ) -> None:
        self.model, self.data, self.withdrawn, self.forgotten = model, model.data, withdrawn, forgotten
        self.ids: list[str] = self.data.items.texts.to_list()
        self.titles: list[str | None] = self.data.catalog.table["title"].to_list()
        self.offered = Selection.of(self.data, 1, {"exclude": withdrawn or None}).allowed
        self._methods: dict[str, Model] = {}
        self._fitting = threading.Lock()

    def warm(self) -> None:
        """Compile the kernels and derive the tables that the first requests would wait for."""
        item = self.ids[int(self.model.popularity.argmax())]
        profile = self.model.profile(ratings={item: self.data.scale.high})
        self.picks(self.model, profile, 10, {"variety": 0.5})
        self.warm_lists()
        self.model.warm()
        self.model.similar(item, reasons=True)
        if not self.data.implicit:
            self.model.rate(profile, np.zeros(1, np.int32), np.zeros(1, np.int32))
        search(self.data, item)

    def warm_lists(self) -> None:
        first = self.data.users.texts[0] if len(self.data.users) else None
        self.picks(self.model, self.model.profile(first), 10, {})

    def method(self, name: str | None) -> Model:
        """A paper's method on the same data, fitted when first asked for; or with no name, the model."""
        if name is None:
            return self.model
        with self._fitting:
            if name not in self._methods:
                self._methods[name] = presets.model(name).fit(without(self.data, self.forgotten))
        return self._methods[name]

    def known(self, user: str, feedback: UserFeedback) -> str | None:
        """The user, if the model's own ratings for them count."""
        return None if feedback.forgotten or self.data.users.find(user) < 0 else user

    def newer(self, feedback: UserFeedback) -> dict[str, float | None]:
        """The stored ratings that this model can use."""
        return {item: rating for item, rating in feedback.ratings.items() if self.data.items.find(item) >= 0}

    def position(self, item: str) -> int:
        if item in self.withdrawn:
            raise NotFoundError(f"The item {item!r} has been withdrawn.")
        return position(self.data, item)

    def check(self, item: str, rating: float) -> None:
        """Refuse a rating of an unknown item, or off the scale."""
        position(self.data, item)
        if not self.data.scale.low <= rating <= self.data.scale.high:
            raise FuzzrecError(
                f"The rating {rating:g} for item {item!r} is not on the scale of {self.data.scale}."
            )

    def picks(self, model: Model, profile: Profiles, n: int, options: ListOptions) -> list[Json]:
        selection = Selection.of(self.data, n, options)
        if len(self.offered):
            allowed = selection.allowed & self.offered if len(selection.allowed) else self.offered
            selection = selection._replace(allowed=allowed)
        lists = model.rank(profile, selection)
        ids, titles = self.ids, self.titles
        rows = zip(
            lists.items.column.tolist(),
            lists.items.value.tolist(),
            confidence(lists.items.value, lists.peaks).tolist(),
            model.reasons(profile, lists.items),
            strict=True,
        )
        return [
            {
                "rank": rank,
                "item": ids[item],
                "title": titles[item],
                "score": score,
                "confidence": share,
                "source": model.name if score else FALLBACK,
                "reason": reason,
            }
            for rank, (item, score, share, reason) in enumerate(rows, 1)
        ]

    def similar(self, item: str, n: int, options: ListOptions) -> list[Json]:
        self.position(item)
        options = {**options, "exclude": [*self.withdrawn, *listed(options.get("exclude") or ())]}
        return self.model.similar(item, n, reasons=True, **options).cast({"item": pl.String}).to_dicts()

    def explanation(self, model: Model, user: str | None, item: str, **visitor: Any) -> Json:
        self.position(item)
        return asdict(model.explain(user, item, **visitor))

    def predictions(
        self, users: Sequence[str], items: Sequence[str], by_user: dict[str, UserFeedback]
    ) -> list[Json]:
        if not users:
            return []
        rows = {user: row for row, user in enumerate(dict.fromkeys(users))}
        own = ((user, by_user.get(user, NO_FEEDBACK)) for user in rows)
        each = [
            self.model.profile(self.known(user, feedback), self.newer(feedback)) for user, feedback in own
        ]
        together = Profiles(
            Rows.stack([one.ratings for one in each]),
            None if self.data.time is None else np.concatenate([np.asarray(one.times) for one in each]),
            Rows.stack([one.seen for one in each]),
            np.concatenate([one.user for one in each]),
        )
        rated = self.model.rate(
            together, np.array([rows[user] for user in users]), self.data.items.find_all(items)
        )
        return pl.DataFrame({"user": users, "item": items}).hstack(rated["prediction", "source"]).to_dicts()

    def ratings(self, user: str, feedback: UserFeedback) -> list[Json]:
        own = self.model.profile(self.known(user, feedback)).ratings
        fitted = {self.ids[item]: r for item, r in zip(own.column.tolist(), own.value.tolist(), strict=True)}
        return [
            {
                "item": item,
                "title": self.titles[at] if (at := self.data.items.find(item)) >= 0 else None,
                "rating": r,
            }
            for item, r in (fitted | feedback.ratings).items()
            if r is not None
        ]

    def search(self, query: str, offset: int, n: int) -> Json:
        found = search(self.data, query)
        found = found[self.offered[found]] if len(self.offered) else found
        return {"items": [self.item(at) for at in found[offset : offset + n].tolist()], "total": len(found)}

    def item(self, at: int) -> Json:
        """An item in the form that describes a new one, and as a fuzzy set."""
        row, attributes = self.data.catalog.table.row(at, named=True), {}
        for attribute in self.data.catalog.attributes:
            if (value := row[attribute.name]) is not None:
                graded = attribute.kind == "graded"
                attributes[attribute.name] = {v["value"]: v["grade"] for v in value} if graded else value
        memberships = self.model.likeness.memberships(at)
        return {
            "item": row["item"],
            "title": row["title"],
            "attributes": attributes,
            "memberships": memberships,
            "chosen": bool(self.data.item_counts[at]),
        }
