"""What the service has been told since a data set was read, and how that changes the data."""

import hashlib
import json
import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from fuzzrec.data.catalog import Catalog
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.ids import Ids
from fuzzrec.errors import FuzzrecError
from fuzzrec.io.inference.descriptions import catalog_row
from fuzzrec.ranking.accuracy import cells

LANDMARKS = 64


class Fact(NamedTuple):
    """A row of the store. A later fact replaces one of the same kind, user and item.

    rating: `number`, or null once taken back. description: an item's title and attributes, as JSON
    `text`. withdrawn: `number` is 1, or 0 once offered again. forgotten: the data set's own ratings
    by this user no longer count. landmark: a rating or a title by which to recognize the data set,
    or with no item, its fingerprint.
    """

    kind: Literal["rating", "description", "withdrawn", "forgotten", "landmark"]
    user_id: str = ""
    item_id: str = ""
    number: float | None = None
    text: str | None = None
    time: float = 0
    revision: int = 0


@dataclass(frozen=True, eq=False)
class UserFeedback:
    """One user's feedback. Never changed in place, so that threads can share it."""

    forgotten: bool = False
    ratings: dict[str, float | None] = field(default_factory=dict)
    """In the order in which they were last given."""


@dataclass
class Feedback:
    """The facts so far, by user and by item."""

    by_user: dict[str, UserFeedback] = field(default_factory=dict)
    descriptions: dict[str, str] = field(default_factory=dict)
    withdrawals: dict[str, bool] = field(default_factory=dict)
    forgotten: set[str] = field(default_factory=set)

    def add(self, facts: Iterable[Fact]) -> "Feedback":
        """Take in facts, oldest first."""
        changed: dict[str, UserFeedback] = {}
        for kind, user, item, number, text, *_ in facts:
            if kind == "rating":
                if user not in changed:
                    old = self.by_user.get(user, UserFeedback())
                    changed[user] = UserFeedback(old.forgotten, dict(old.ratings))
                changed[user].ratings.pop(item, None)
                changed[user].ratings[item] = number
            elif kind == "forgotten":
                changed[user] = UserFeedback(forgotten=True)
                self.forgotten.add(user)
            elif kind == "description":
                self.descriptions[item] = str(text)
            elif kind == "withdrawn":
                self.withdrawals[item] = bool(number)
        self.by_user.update(changed)
        return self

    def withdrawn(self, before: Iterable[str]) -> frozenset[str]:
        """The items not on offer, given those that a data set had withdrawn."""
        latest = dict.fromkeys(before, True) | self.withdrawals
        return frozenset(item for item, out in latest.items() if out)


def item_row(catalog: Catalog, item: str, description: str) -> pl.DataFrame:
    """A stored description as a catalog row, less any attribute that this catalog no longer takes."""
    stated = json.loads(description)
    try:
        return catalog_row(catalog, item, stated["title"], stated["attributes"])
    except FuzzrecError:
        usable = {}
        for name, value in stated["attributes"].items():
            with suppress(FuzzrecError):
                catalog_row(catalog, item, None, {name: value})
                usable[name] = value
        return catalog_row(catalog, item, stated["title"], usable)


def item_table(catalog: Catalog, rows: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Catalog rows as one table, which is the same in whatever order they came.

    It is sorted by id, and a value that several rows bring has one spelling.
    """
    table = pl.concat(rows, rechunk=True)
    added = replace(catalog, table=table).aligned(Ids.sorted(table["item"]))
    table = added.table
    for attribute in catalog.attributes:
        if attribute.listed:
            values = added.values(attribute).select("value", usual=pl.col("value").min().over("key")).unique()
            if attribute.kind == "graded":
                respelled = pl.element().struct.with_fields(pl.field("value").replace(*values))
            else:
                respelled = pl.element().replace(*values)
            table = table.with_columns(pl.col(attribute.name).list.eval(respelled))
    return table


def without(data: Dataset, users: Iterable[str]) -> Dataset:
    """The data less these users' events and traits, with every position as it was."""
    if (theirs := data.traits.table["item"].is_in(users := list(users))).any():
        data = replace(data, traits=replace(data.traits, table=data.traits.table.filter(~theirs)))
    gone = np.isin(data.log.user, data.users.find_all(users))
    # The scale is fixed, or losing the only half star would change it.
    return replace(data.with_events(~gone), declared_scale=data.scale) if gone.any() else data


def applied(data: Dataset, facts: list[Fact]) -> Dataset:
    """The data as the facts leave it. Applying them again changes nothing."""
    feedback, scale = Feedback().add(facts), data.scale
    if feedback.descriptions:
        rows = (item_row(data.catalog, *pair) for pair in feedback.descriptions.items())
        data = data.with_items(item_table(data.catalog, rows))
    data = without(data, feedback.forgotten)
    stored = pl.DataFrame(
        [(f.user_id, f.item_id, f.number, f.time) for f in facts if f.kind == "rating"],
        {"user": pl.String, "item": pl.String, "rating": pl.Float64, "time": pl.Float64},
        orient="row",
    ).filter(pl.col("item").is_in(data.items.texts.implode()))
    pair = cells(data.log.user, data.log.item)
    told = cells(data.users.find_all(stored["user"]), data.items.find_all(stored["item"]))
    # A stored rating replaces the data's own. Taking one back also erases the purchases behind it.
    rated = data.log.rating is not None and ~np.isnan(data.log.rating)
    gone = (np.isin(pair, told) & rated) | np.isin(pair, told[stored["rating"].is_null().to_numpy()])
    newer = Dataset.of(stored.drop_nulls("rating").sort("user", "item"))
    data = data.with_events(~gone).updated(newer).sorted()
    return replace(data, declared_scale=scale, withdrawn=tuple(sorted(feedback.withdrawn(data.withdrawn))))


def landmarks(data: Dataset) -> list[Fact]:
    """A few ratings and titles, spread over the data."""
    titled = data.catalog.table.select("item", "title").drop_nulls()
    titled = titled.gather_every(math.ceil(len(titled) / LANDMARKS) or 1)
    rated = data.table(data.pairs.take(slice(0, None, math.ceil(len(data) / LANDMARKS) or 1)))
    ratings = [Fact("landmark", str(u), str(i), r) for u, i, r in rated["user", "item", "rating"].rows()]
    return ratings + [Fact("landmark", "", item, text=title) for item, title in titled.rows()]


def fingerprint(data: Dataset) -> str:
    """A short text that tells this data's items and scale from another's. It says nothing about users."""
    items = data.catalog.table.select("item", "title").write_csv()
    return hashlib.sha256(f"{data.scale} {items}".encode()).hexdigest()[:16]


def mismatch(data: Dataset, facts: list[Fact]) -> str | None:
    """Why these facts cannot be about this data, if so. A later export of the same data passes."""
    ratings = {(f.user_id, f.item_id): f.number for f in facts if f.kind == "rating"}
    marks = [f for f in facts if f.kind == "landmark" and f.item_id and f[1:3] not in ratings]
    # Two data sets can share a catalog, so titles decide only where there are no ratings to go by.
    marks = [mark for mark in marks if mark.user_id] or marks
    if 4 * sum(_holds(data, mark) for mark in marks) < len(marks):
        return "it belongs to another data set"
    for rating in set(ratings.values()):
        if rating is not None and not data.scale.low <= rating <= data.scale.high:
            return f"it holds a rating of {rating:g}, and this data's scale is {data.scale}"
    return None


def _holds(data: Dataset, mark: Fact) -> bool:
    user, item = data.users.find(mark.user_id), data.items.find(mark.item_id)
    if item < 0 or not mark.user_id:
        return item >= 0 and data.catalog.table["title"][item] == mark.text
    if user < 0:
        return False
    own = data.by_user.span(user)
    found = data.by_user.value[own][data.by_user.column[own] == item]
    return len(found) > 0 and (data.implicit or bool(found[0] == mark.number))
