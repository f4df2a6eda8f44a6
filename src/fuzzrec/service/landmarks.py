"""How a store recognizes the data that it belongs to."""

import hashlib
import math
from collections.abc import Callable

import numpy as np

from fuzzrec.data.dataset import Dataset
from fuzzrec.service.feedback import Fact

LANDMARKS = 64


def landmarks(data: Dataset) -> list[Fact]:
    """A few ratings and titles, spread over the data."""
    titled = data.catalog.table.select("item", "title").drop_nulls()
    titled = titled.gather_every(math.ceil(len(titled) / LANDMARKS) or 1)
    return _ratings(data) + [Fact("landmark", "", item, text=title) for item, title in titled.rows()]


def _ratings(data: Dataset) -> list[Fact]:
    """At even steps through the users' events, so that only the histories met there are read."""
    counts, places = (
        data.event_counts,
        np.arange(0, len(data.held), math.ceil(len(data.held) / LANDMARKS) or 1),
    )
    ends, marks = np.cumsum(counts), []
    for place, user in zip(places.tolist(), ends.searchsorted(places, "right").tolist(), strict=True):
        if ratings := list(data.ratings_of(user).items()):
            item, rating = ratings[(place - ends[user]) * len(ratings) // counts[user]]
            marks.append(Fact("landmark", data.users.texts[user], data.items.texts[item], rating))
    return marks


def fingerprint(data: Dataset) -> str:
    """A short text that tells this data's items and scale from another's. It says nothing about users."""
    items = data.catalog.table.select("item", "title").write_csv()
    return hashlib.sha256(f"{data.scale} {items}".encode()).hexdigest()[:16]


def mismatch(data: Dataset, facts: list[Fact], has_events: Callable[[str, str], bool]) -> str | None:
    """Why these facts cannot be about this data, if so. A later export of the same data passes."""
    ratings = {(f.user_id, f.item_id): f.number for f in facts if f.kind == "rating"}
    marks = [f for f in facts if f.kind == "landmark" and f.item_id and f[1:3] not in ratings]
    # What came through the service need not be in any export.
    marks = [mark for mark in marks if not (mark.user_id and has_events(mark.user_id, mark.item_id))]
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
    found = data.ratings_of(user).get(item)
    return found is not None and (data.implicit or found == mark.number)
