"""The routes that store something, and what they take."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import APIRouter, Request
from pydantic import AfterValidator, BaseModel, Field

from fuzzrec.data.actions import family
from fuzzrec.data.dataset import Dataset
from fuzzrec.errors import FuzzrecError, NotFoundError, unknown
from fuzzrec.ranking.query import checked, position
from fuzzrec.service import items, routes, schemas
from fuzzrec.service.events import Event, Sent
from fuzzrec.service.feedback import Fact
from fuzzrec.service.routes import Service, User
from fuzzrec.service.schemas import LARGEST_BATCH, Id, Number, PathId, Text, Value

router = APIRouter(responses=routes.router.responses)


def _storable(id: str) -> str:
    if "\0" in id:
        raise ValueError("an event's ids cannot hold a NUL character")
    return id


EventId = Annotated[Id, AfterValidator(_storable)]


class NewEvent(schemas.Request):
    id: EventId | None = Field(None, description="Makes sending the event again harmless.")
    user: EventId
    item: EventId
    event: Text | None = Field(
        None, description="view, cart, buy, return or dislike; or the data's own kind."
    )
    count: Annotated[Number, Field(ge=-1e9, le=1e9)] | None = None
    rating: Number | None = Field(None, description="Only where the model's data has ratings.")
    time: datetime | None = Field(None, description="ISO 8601, or seconds since 1970. By default now.")
    basket: EventId | None = None


class NewEvents(schemas.Request):
    events: list[NewEvent] = Field(max_length=LARGEST_BATCH)


class Stars(schemas.Request):
    rating: Number = Field(examples=[4])


class Rating(Stars, schemas.Pair):
    """One user's rating of one item."""


class Ratings(schemas.Request):
    ratings: list[Rating] = Field(max_length=LARGEST_BATCH)


class Description(BaseModel, extra="allow"):
    """Attributes stand beside the title, or together under `attributes`."""

    __pydantic_extra__: dict[str, Value]

    title: Text | None = None
    attributes: dict[Text, Value] = Field({}, examples=[{"genres": ["Horror", "Comedy"]}])

    @property
    def values(self) -> dict[str, Any]:
        return (self.model_extra or {}) | self.attributes

    @property
    def changes(self) -> dict[str, Any]:
        return self.values | ({"title": self.title} if "title" in self.model_fields_set else {})


class Change(Description):
    item: Id


class Changes(schemas.Request):
    items: list[Change] = Field(max_length=LARGEST_BATCH)


class Stored(BaseModel):
    stored: int


class StoredBatch(Stored):
    unknown_items: list[str] = Field(description="The items that the catalog does not have.")


@contextmanager
def _all_or_none(field: str, row: int) -> Iterator[None]:
    """Name the row that sinks a batch."""
    try:
        yield
    except FuzzrecError as error:
        raise FuzzrecError(f"{field}.{row}: {error} Nothing was stored.") from None


@router.post("/events", response_model=StoredBatch)
async def post_events(request: Request, live: Service, body: NewEvents) -> Any:
    """Store all of these events or none. `stored` leaves out those whose id had come before."""
    data = live.snapshot.data
    events = _events(data, body.events, live.snapshot.people.coverage.start > time.time())
    new = [event for (_, event), is_new in zip(events, await live.append(events), strict=True) if is_new]
    kinds = (event.kind or ("rating" if event.rating is not None else data.weights.plain) for event in new)
    request.app.state.metrics.stored(kinds)
    absent = [item for item in dict.fromkeys(event.item for _, event in events) if data.items.find(item) < 0]
    return {"stored": len(new), "unknown_items": absent}


def _events(data: Dataset, given: list[NewEvent], is_ahead: bool) -> list[Sent]:
    """`is_ahead` says that all the data lies in the future, as simulated data may."""
    now, events = time.time(), []
    moments: dict[object, int] = {}
    for row, each in enumerate(given):
        with _all_or_none("events", row):
            _check(data, kind := (each.event or "").strip() or None, each)
        user, item = data.users.spelled(each.user), data.items.spelled(each.item)
        # Events with no time follow one another, unless they share a basket.
        when = now + moments.setdefault((user, each.basket or row), row) / 1e6
        if each.time:
            stated = (each.time if each.time.tzinfo else each.time.replace(tzinfo=UTC)).timestamp()
            # One wrong clock would otherwise move the present for everyone at the next refit.
            when = stated if stated < now + 60 or is_ahead else when
        events.append((each.id, Event(user, item, kind, each.rating, each.count, when, each.basket)))
    return events


def _check(data: Dataset, kind: str | None, event: NewEvent) -> None:
    if event.rating is not None and data.implicit:
        raise FuzzrecError("The model's data has no ratings. Send a like or a dislike instead.")
    if event.time and event.time.year < 1970:
        raise FuzzrecError("An event's time cannot be before 1970. Leave it out if it is not known.")
    checked(event.item, event.rating, data.scale)
    if kind and family(kind) == "rating":
        if event.rating is None:
            raise FuzzrecError(f"An event of the kind {kind!r} needs its rating.")
    elif not abs(data.weights(kind)) >= 0:
        raise unknown("kind of event", kind, data.weights.names)


@router.put("/items/{item}", response_model=Stored)
def put_item(live: Service, item: PathId, body: Description) -> Any:
    """Add an item, or replace its description. An empty object offers a withdrawn item again as it was."""
    data, facts = live.snapshot.data, [Fact("withdrawn", item_id=item, number=0)]
    if body.model_fields_set:
        facts += items.described(data.catalog, item, body.title, body.values)
    elif data.items.find(item) < 0:
        raise FuzzrecError(f"The item {item!r} is new, so it needs a title or attributes.")
    live.change_items(facts)
    return {"stored": 1}


@router.patch("/items/{item}", response_model=Stored)
def patch_item(live: Service, item: PathId, body: Description) -> Any:
    """Change only the values given, such as the stock or the price. Null empties one."""
    data = live.snapshot.data
    if data.items.find(item) < 0:
        raise NotFoundError(f"No item has the id {item!r}. PUT adds a new one.")
    live.change_items(items.patched(data.catalog, item, body.changes))
    return {"stored": 1}


@router.patch("/items", response_model=StoredBatch)
def patch_items(live: Service, body: Changes) -> Any:
    """Change many items, all or none. Those that the catalog does not have are skipped."""
    data, facts, absent = live.snapshot.data, [], []
    for row, each in enumerate(body.items):
        with _all_or_none("items", row):
            own = items.patched(data.catalog, each.item, each.changes)
        if data.items.find(each.item) < 0:
            absent.append(each.item)
        else:
            facts += own
    live.change_items(facts)
    return {"stored": len(body.items) - len(absent), "unknown_items": absent}


@router.delete("/items/{item}", status_code=204)
def withdraw_item(live: Service, item: PathId) -> None:
    """Take an item out of every list."""
    if item not in live.snapshot.withdrawn:
        position(live.snapshot.data, item)
        live.store.write([Fact("withdrawn", item_id=item, number=1)])


@router.put("/users/{user}/ratings/{item}", response_model=Stored)
def put_rating(live: Service, user: User, item: PathId, body: Stars) -> Any:
    """Store a rating. It counts from the next request on."""
    live.snapshot.check(item, body.rating)
    live.store.write([Fact("rating", user, item, body.rating)])
    return {"stored": 1}


@router.post("/ratings", response_model=Stored)
def post_ratings(live: Service, body: Ratings) -> Any:
    """Store all of these ratings or none. Of two for the same user and item, the later counts."""
    snapshot = live.snapshot
    for row, each in enumerate(body.ratings):
        with _all_or_none("ratings", row):
            snapshot.check(each.item, each.rating)
    live.store.write(
        [
            Fact("rating", snapshot.data.users.spelled(each.user), each.item, each.rating)
            for each in body.ratings
        ]
    )
    return {"stored": len(body.ratings)}


@router.delete("/users/{user}/ratings/{item}", status_code=204)
def delete_rating(live: Service, user: User, item: PathId) -> None:
    """Take a rating back, whether it came from the store or from the model's data."""
    if item not in live.snapshot.people.feedback.of(user).ratings:
        position(live.snapshot.data, item)
    live.store.write([Fact("rating", user, item)])


@router.delete("/users/{user}", status_code=204)
def forget_user(live: Service, user: User) -> None:
    """Erase a user's stored events and ratings. No route returns their data again, and no refit uses it."""
    live.store.write([Fact("forgotten", user)])


@router.post("/users/forget", status_code=204)
def forget_user_in_body(live: Service, body: schemas.User) -> None:
    """Forget a user whose id no URL can hold, such as "." or a very long one."""
    forget_user(live, live.snapshot.data.users.spelled(body.user))
