"""The API's routes. The middleware has brought the service up to date before any of them runs."""

import json
import time
from typing import Annotated, Any, Literal, TypeVar

import polars as pl
from fastapi import APIRouter, Depends, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError

from fuzzrec.data.origin import lasting
from fuzzrec.errors import FuzzrecError
from fuzzrec.io.inference.descriptions import catalog_row
from fuzzrec.ranking.about import About
from fuzzrec.ranking.query import position
from fuzzrec.service import schemas
from fuzzrec.service.feedback import Fact
from fuzzrec.service.live import Live
from fuzzrec.service.schemas import PathId
from fuzzrec.service.snapshot import Snapshot
from fuzzrec.service.steps import rating_steps

QUICK_SECONDS = 0.005
"""Work that takes less than this may hold up other requests, rather than go to a thread."""


async def _live(request: Request) -> Live:
    live: Live = request.app.state.live
    return live


Service = Annotated[Live, Depends(_live)]
Listing = TypeVar("Listing", bound=schemas.Listing)

router = APIRouter(
    responses={
        "4XX": {"model": schemas.Problem, "description": "The request is refused; `detail` says why."},
        503: {"model": schemas.Problem, "description": "The store is unavailable. Try again."},
    }
)


def _picks(table: pl.DataFrame, about: About | None = None) -> dict[str, Any]:
    return {"items": table.to_dicts()} | ({"unknown_words": about.unknown} if about else {})


def _stated(snapshot: Snapshot, occasion: schemas.Occasion) -> dict[str, Any]:
    """Its words are looked up here, so that the answer can say which were unknown."""
    about = None if occasion.about is None else About.of(snapshot.data.catalog, occasion.about)
    return occasion.stated() | {"about": about}


def _visitors(live: Live, snapshot: Snapshot, visitor: schemas.Visitor) -> dict[str, Any]:
    if visitor.group is None:
        return _stated(snapshot, visitor)
    group = {user: snapshot.person(user, live.feedback_of(user)) for user in visitor.group}
    return _stated(snapshot, visitor) | {"group": group}


def _documented(kind: type[schemas.Listing]) -> dict[str, Any]:
    """What `_listing` reads, for the OpenAPI document."""
    fields = kind.model_json_schema()["properties"]
    return {"parameters": [{"name": name, "in": "query", "schema": each} for name, each in fields.items()]}


def _listing(request: Request, kind: type[Listing]) -> Listing:
    """A list's options. FastAPI could read them too, but inspects their types anew for every request."""
    query, repeated = request.query_params, ("among", "exclude", "where", "history", "cart")
    given = {name: query.getlist(name) if name in repeated else query[name] for name in query}
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        raise RequestValidationError([e | {"loc": ("query", *e["loc"])} for e in error.errors()]) from None


@router.get(
    "/users/{user}/recommendations",
    response_model=schemas.Picks,
    response_model_exclude_unset=True,
    openapi_extra=_documented(schemas.UserListing),
)
async def recommend(request: Request, user: PathId) -> Any:
    """A user's best items. An unknown user gets what is selling now, with the source "popular"."""
    live, listing = await _live(request), _listing(request, schemas.UserListing)
    snapshot, feedback = live.snapshot, live.feedback_of(user)

    def answer() -> Any:
        began, asking = time.thread_time(), snapshot.asking(user, feedback) | _stated(snapshot, listing)
        table = snapshot.model.recommend(n=listing.n, reasons=True, **asking, **listing.options())
        snapshot.quick = time.thread_time() - began < QUICK_SECONDS
        return _picks(table, asking["about"])

    # Passing a quick list to a thread, which then competes for the GIL, costs about as much as making it.
    return answer() if snapshot.quick and listing.is_simple else await run_in_threadpool(answer)


@router.post("/recommendations", response_model=schemas.GroupPicks, response_model_exclude_unset=True)
def recommend_to_visitor(live: Service, visitor: schemas.VisitorListing) -> Any:
    """The best items for these ratings, tastes, words and traits, or for a group. Nothing is stored."""
    asking = _visitors(live, snapshot := live.snapshot, visitor)
    table = snapshot.method(visitor.model).recommend(n=visitor.n, reasons=True, **asking, **visitor.options())
    if visitor.group:
        degrees = pl.selectors.starts_with("degree_").name.map(lambda name: name.removeprefix("degree_"))
        table = table.with_columns(degrees=pl.struct(degrees))
    return _picks(table, asking["about"])


@router.get("/users/{user}/taste", response_model=schemas.Taste)
def get_taste(live: Service, user: PathId, n: Annotated[schemas.Length, Query()] = 10) -> Any:
    """What sets a user apart: n values of each attribute, from the best liked down."""
    snapshot = live.snapshot
    asking = snapshot.asking(user, live.feedback_of(user))
    return _picks(snapshot.model.taste(asking["user"], n, ratings=asking["ratings"] or {}))


@router.get("/users/{user}/explanations/{item}", response_model=schemas.Explanation)
def explain(live: Service, user: PathId, item: PathId, occasion: Annotated[schemas.Occasion, Query()]) -> Any:
    """Why an item has its score for a user."""
    snapshot = live.snapshot
    asking = snapshot.asking(user, live.feedback_of(user)) | _stated(snapshot, occasion)
    return snapshot.explanation(snapshot.model, item, **asking)


@router.post("/explanations", response_model=schemas.Explanation)
def explain_to_visitor(live: Service, visitor: schemas.VisitorQuestion) -> Any:
    """Why an item has its score for these ratings and tastes. Nothing is stored."""
    snapshot = live.snapshot
    asking = _visitors(live, snapshot, visitor)
    return snapshot.explanation(snapshot.method(visitor.model), visitor.item, **asking)


@router.post("/predictions", response_model=schemas.Predictions)
def predict(live: Service, body: schemas.Pairs) -> Any:
    """Predicted ratings, in the order asked. `source` names the fallback for an unknown user or item."""
    users, items = [pair.user for pair in body.pairs], [pair.item for pair in body.pairs]
    return {"items": live.snapshot.predictions(users, items, live.feedback.by_user)}


@router.get("/items", response_model=schemas.Items)
def search_items(live: Service, search: Annotated[schemas.Search, Query()]) -> Any:
    """Items by id, title or attribute value, the best match first."""
    return live.snapshot.search(search.q, search.offset, search.n)


@router.get("/items/{item}", response_model=schemas.Item)
def get_item(live: Service, item: PathId) -> Any:
    """An item's attributes and fuzzy memberships."""
    snapshot = live.snapshot
    return snapshot.item(snapshot.position(item))


@router.get(
    "/items/{item}/similar",
    response_model=schemas.Picks,
    response_model_exclude_unset=True,
    openapi_extra=_documented(schemas.Listing),
)
def similar_items(live: Service, item: PathId, request: Request) -> Any:
    """The items most similar to this one."""
    snapshot, listing = live.snapshot, _listing(request, schemas.Listing)
    snapshot.position(item)
    return _picks(snapshot.model.similar(item, listing.n, reasons=True, **listing.options()))


@router.get("/items/{item}/audience", response_model=schemas.Audience)
def get_audience(
    live: Service,
    item: PathId,
    n: Annotated[int, Query(ge=1, le=schemas.LARGEST_BATCH)] = 100,
    goal: Literal["next", "overall"] | None = None,
) -> Any:
    """The users to tell about an item, which may be new. Stored ratings count."""
    return _picks(live.snapshot.audience(item, n, goal, dict(live.feedback.by_user)))


@router.put("/items/{item}", response_model=schemas.Stored)
def put_item(live: Service, item: PathId, body: schemas.Description) -> Any:
    """Add an item, or replace its description. An empty object offers a withdrawn item again as it was."""
    data, facts = live.snapshot.data, [Fact("withdrawn", item_id=item, number=0)]
    if body.model_fields_set:
        attributes = (body.model_extra or {}) | body.attributes
        catalog_row(data.catalog, item, body.title, attributes)
        text = json.dumps({"title": body.title, "attributes": attributes})
        facts.append(Fact("description", item_id=item, text=text))
    elif data.items.find(item) < 0:
        raise FuzzrecError(f"The item {item!r} is new, so it needs a title or attributes.")
    live.change_items(facts)
    return {"stored": 1}


@router.delete("/items/{item}", status_code=204)
def withdraw_item(live: Service, item: PathId) -> None:
    """Take an item out of every list."""
    if item not in live.snapshot.withdrawn:
        position(live.snapshot.data, item)
        live.store.write([Fact("withdrawn", item_id=item, number=1)])


@router.get("/users/{user}/ratings", response_model=schemas.RatedItems)
def get_ratings(live: Service, user: PathId) -> Any:
    """A user's ratings, from the model's data and the store together."""
    return {"items": live.snapshot.ratings(user, live.feedback_of(user))}


@router.put("/users/{user}/ratings/{item}", response_model=schemas.Stored)
def put_rating(live: Service, user: PathId, item: PathId, body: schemas.Stars) -> Any:
    """Store a rating. It counts from the next request on."""
    live.snapshot.check(item, body.rating)
    live.store.write([Fact("rating", user, item, body.rating)])
    return {"stored": 1}


@router.post("/ratings", response_model=schemas.Stored)
def post_ratings(live: Service, body: schemas.Ratings) -> Any:
    """Store all of these ratings or none. Of two for the same user and item, the later counts."""
    snapshot = live.snapshot
    for row, each in enumerate(body.ratings):
        try:
            snapshot.check(each.item, each.rating)
        except FuzzrecError as error:
            raise FuzzrecError(f"ratings.{row}: {error} Nothing was stored.") from None
    live.store.write([Fact("rating", each.user, each.item, each.rating) for each in body.ratings])
    return {"stored": len(body.ratings)}


@router.delete("/users/{user}/ratings/{item}", status_code=204)
def delete_rating(live: Service, user: PathId, item: PathId) -> None:
    """Take a rating back, whether it came from the store or from the model's data."""
    if item not in live.feedback_of(user).ratings:
        position(live.snapshot.data, item)
    live.store.write([Fact("rating", user, item)])


@router.delete("/users/{user}", status_code=204)
def forget_user(live: Service, user: PathId) -> None:
    """Erase a user's stored ratings. No route returns their data again, and no refit uses it."""
    live.store.write([Fact("forgotten", user)])


@router.post("/users/forget", status_code=204)
def forget_user_in_body(live: Service, body: schemas.User) -> None:
    """Forget a user whose id no URL can hold, such as "." or a very long one."""
    forget_user(live, body.user)


@router.get("/rules", response_model=schemas.Rules)
def list_rules(live: Service, goal: schemas.Goal | None = None) -> Any:
    """The fuzzy rules that matter, in words, the largest effect first within each goal."""
    return _picks(live.snapshot.model.rules(goal))


@router.get("/model", response_model=schemas.About)
def describe_model(live: Service) -> Any:
    """The model, and the data that it was fitted on."""
    model = live.snapshot.model
    data = model.data
    return {
        "model": model.name,
        "users": len(data.users),
        "items": len(data.items),
        "ratings": len(data),
        "scale": (data.scale.low, data.scale.high),
        "steps": rating_steps(data),
        "fingerprint": live.fingerprint,
        "implicit": data.implicit,
        "goals": model.goals,
        "attributes": {attribute.name: attribute.kind for attribute in data.catalog.attributes},
        "notes": lasting(data.notes),
    }
