"""How a store recognizes the data that it belongs to."""

import hashlib
import math
from collections.abc import Callable

from fuzzrec.data.dataset import Dataset
from fuzzrec.service.feedback import Fact

LANDMARKS = 64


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
    if user < 0:
        return False
    own = data.by_user.span(user)
    found = data.by_user.value[own][data.by_user.column[own] == item]
    return len(found) > 0 and (data.implicit or bool(found[0] == mark.number))
