"""The routes that only ask. The middleware has brought the service up to date before any of them runs."""

import time
from typing import Annotated, Any, Literal, TypeVar

import polars as pl
from fastapi import APIRouter, Depends, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError

from fuzzrec.data.dataset import SAMPLE
from fuzzrec.data.origin import lasting
from fuzzrec.ranking.about import About
from fuzzrec.service import schemas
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


async def _user(live: Service, user: PathId) -> str:
    return live.snapshot.data.users.spelled(user)


User = Annotated[str, Depends(_user)]
Listing = TypeVar("Listing", bound=schemas.Listing)

router = APIRouter(
    responses={
        "4XX": {"model": schemas.Problem, "description": "The request is refused; `detail` says why."},
        503: {"model": schemas.Problem, "description": "The store or the model is not ready. Try again."},
    }
)


def _picks(table: pl.DataFrame) -> dict[str, Any]:
    return {"items": table.to_dicts()}


def _asked(snapshot: Snapshot, occasion: schemas.Occasion) -> tuple[dict[str, Any], dict[str, list[str]]]:
    """Keywords for the model, and the words and items that it does not know, for the answer."""
    asking, unknown, find = occasion.stated(), {}, snapshot.data.items.find
    if occasion.about is not None:
        asking["about"] = About.of(snapshot.indexed.catalog, occasion.about)
        unknown["unknown_words"] = asking["about"].unknown
    # A shop may sell an item before its catalog has reached the service.
    if absent := [item for item in (*occasion.history, *occasion.cart) if find(item) < 0]:
        unknown["unknown_items"] = absent
        asking |= {name: [item for item in asking[name] if find(item) >= 0] for name in ("history", "cart")}
        if occasion.cart and not asking["cart"]:
            asking.pop("goal", None)
    if isinstance(occasion, schemas.Visitor) and occasion.group is not None:
        asking["group"] = {user: snapshot.person(user) for user in occasion.group}
    return asking, unknown


def _documented(kind: type[schemas.Listing]) -> dict[str, Any]:
    """What `_listing` reads, for the OpenAPI document."""
    fields = kind.model_json_schema()["properties"]
    return {"parameters": [{"name": name, "in": "query", "schema": each} for name, each in fields.items()]}


def _listing(request: Request, kind: type[Listing]) -> Listing:
    """A list's options. FastAPI could read them too, but inspects their types anew for every request."""
    query, repeated = request.query_params, schemas.REPEATED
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
    snapshot, user = live.snapshot, await _user(live, user)
    stored = snapshot.people.events(user, wait=False)

    def answer() -> Any:
        began, (asking, unknown) = time.thread_time(), _asked(snapshot, listing)
        asking["user"] = snapshot.people.person(snapshot.data, user, stored)
        picks = _picks(snapshot.model.recommend(reasons=True, **asking))
        request.app.state.metrics.listed(user, picks["items"])
        snapshot.quick = time.thread_time() - began < QUICK_SECONDS
        return picks | unknown

    # Passing a quick list to a thread, which then competes for the GIL, costs about as much as making it.
    quick = snapshot.quick and listing.is_simple and stored is not None
    return answer() if quick else await run_in_threadpool(answer)


@router.post("/recommendations", response_model=schemas.GroupPicks, response_model_exclude_unset=True)
def recommend_to_visitor(request: Request, live: Service, visitor: schemas.VisitorListing) -> Any:
    """The best items for these ratings, tastes, words and traits, or for a group. Nothing is stored."""
    asking, unknown = _asked(snapshot := live.snapshot, visitor)
    table = snapshot.method(visitor.model).recommend(reasons=True, **asking)
    if visitor.group:
        degrees = pl.selectors.starts_with("degree_").name.map(lambda name: name.removeprefix("degree_"))
        table = table.with_columns(degrees=pl.struct(degrees))
    picks = _picks(table)
    request.app.state.metrics.listed(None, picks["items"])
    return picks | unknown


@router.get("/users/{user}/taste", response_model=schemas.Taste)
def get_taste(live: Service, user: PathId, n: Annotated[schemas.Length, Query()] = 10) -> Any:
    """What sets a user apart: n values of each attribute, from the best liked down."""
    snapshot = live.snapshot
    person: Any = snapshot.person(user)
    return _picks(snapshot.model.taste(person, n))


@router.get("/users/{user}/explanations/{item}", response_model=schemas.Explanation)
def explain(live: Service, user: PathId, item: PathId, occasion: Annotated[schemas.Occasion, Query()]) -> Any:
    """Why an item has its score for a user."""
    snapshot = live.snapshot
    asking = _asked(snapshot, occasion)[0] | {"user": snapshot.person(user)}
    return snapshot.explanation(snapshot.model, item, **asking)


@router.post("/explanations", response_model=schemas.Explanation)
def explain_to_visitor(live: Service, visitor: schemas.VisitorQuestion) -> Any:
    """Why an item has its score for these ratings and tastes. Nothing is stored."""
    snapshot = live.snapshot
    asking = _asked(snapshot, visitor)[0]
    return snapshot.explanation(snapshot.method(visitor.model), visitor.item, **asking)


@router.post("/predictions", response_model=schemas.Predictions)
def predict(live: Service, body: schemas.Pairs) -> Any:
    """Predicted ratings, in the order asked. `source` names the fallback for an unknown user or item."""
    users, items = [pair.user for pair in body.pairs], [pair.item for pair in body.pairs]
    return {"items": live.snapshot.predictions(users, items, live.memory)}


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
    """The users to tell about an item, which may be new. Stored events and ratings count."""
    return _picks(live.snapshot.audience(item, n, goal))


@router.get("/users/{user}/ratings", response_model=schemas.RatedItems)
def get_ratings(live: Service, user: User) -> Any:
    """A user's ratings, from the model's data and the store together."""
    snapshot = live.snapshot
    return {"items": snapshot.people.ratings(snapshot.data, user)}


@router.get("/users/{user}/events", response_model=schemas.History)
def get_events(live: Service, user: User, n: Annotated[schemas.Length, Query()] = 100) -> Any:
    """The events that count for a user, from the model's data and the store together, the latest first."""
    snapshot = live.snapshot
    return snapshot.people.history(snapshot.data, user, n)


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
        "sampled": len(data.held) > SAMPLE,
        "goals": model.goals,
        "attributes": {attribute.name: attribute.kind for attribute in data.catalog.attributes},
        "notes": lasting(data.notes),
    }
