"""The application: the middleware, the routes, the page, health and metrics, and errors as one line."""

import asyncio
import weakref
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import prometheus_client as prometheus
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from starlette.types import ASGIApp

from fuzzrec import __version__
from fuzzrec.errors import FuzzrecError, NotFoundError
from fuzzrec.memory import give_back
from fuzzrec.service import console, routes, schemas, writes
from fuzzrec.service.access import PAGE
from fuzzrec.service.database import UnavailableError
from fuzzrec.service.live import Live
from fuzzrec.service.metrics import Metrics
from fuzzrec.service.middleware import Middleware, unavailable
from fuzzrec.service.snapshot import BusyError

SECONDS_BETWEEN_LOOKS = 0.5
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_POLICY = "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"


def create_app(live: Live, key: str | None = None) -> ASGIApp:
    counted = Metrics(live.store, lambda: live.made)

    @asynccontextmanager
    async def watching(_: FastAPI) -> AsyncIterator[None]:
        watcher = asyncio.create_task(_watch(live, counted))
        yield
        watcher.cancel()

    # FastAPI's documentation pages load scripts from another site.
    app = FastAPI(
        title="fuzzrec",
        version=__version__,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        lifespan=watching,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={FuzzrecError: _refused, RequestValidationError: _invalid, 404: _no_route},
    )
    app.state.live, app.state.metrics = live, counted
    # The middleware checks the key. This only puts it in the OpenAPI document.
    for router in (routes.router, writes.router, console.router):
        app.include_router(router, dependencies=[Depends(HTTPBearer(auto_error=False))] if key else [])

    @app.get("/health", response_model=schemas.Health, responses={503: {"model": schemas.Problem}})
    async def health() -> Any:
        """Ready: the kernels are warm and the store answers."""
        await live.fresh()
        return {"status": "ready", "models_loaded": live.loads, "model_file_refused": live.refused}

    @app.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
    def metrics() -> Response:
        """Requests, events, lists and the model's age, in Prometheus's text format."""
        with suppress(UnavailableError):
            counted.look_for_choices()
        return Response(counted.text(), media_type=prometheus.CONTENT_TYPE_LATEST)

    for path in PAGE:
        app.get(path, include_in_schema=False)(_page)
    return Middleware(app, live, key, counted.seconds)


async def _watch(live: Live, counted: Metrics) -> None:
    """The slow work that no request should wait for: a new model file, changed items' tables, and counts."""
    tidied = None
    while True:
        await asyncio.sleep(SECONDS_BETWEEN_LOOKS)
        # The model before the one that is served has been freed by now.
        if tidied is None or tidied() is not live.snapshot.indexed:
            tidied = weakref.ref(live.snapshot.indexed)
            await asyncio.to_thread(give_back)
        await asyncio.to_thread(live.reload)
        await asyncio.to_thread(live.snapshot.warm)
        with suppress(UnavailableError):
            await asyncio.to_thread(counted.look_for_choices)


def _page(request: Request) -> Response:
    file = Path(__file__).parent / "page" / PAGE[request.scope["path"]]
    return Response(file.read_bytes(), 200, {"Content-Security-Policy": _POLICY}, _TYPES[file.suffix])


def _problem(status: int, detail: str) -> Response:
    return JSONResponse({"detail": detail[:1000].encode(errors="replace").decode()}, status)


async def _refused(_: Request, error: FuzzrecError) -> Response:
    if isinstance(error, UnavailableError):
        return unavailable(error)
    return _problem({NotFoundError: 404, BusyError: 503}.get(type(error), 422), str(error))


async def _invalid(_: Request, error: RequestValidationError) -> Response:
    """FastAPI's own answer repeats the input, which fails where that is NaN."""
    first = error.errors()[0]
    if first["type"] == "json_invalid":
        return _problem(422, f"The body is not JSON: {first['ctx']['error']} at character {first['loc'][1]}.")
    place = ".".join(str(step)[:60] for step in first["loc"][1:] or first["loc"])
    return _problem(422, f"{place}: {first['msg'].removeprefix('Value error, ')}.")


async def _no_route(_: Request, __: Exception) -> Response:
    return _problem(404, "There is no such route; /openapi.json lists them. A slash in an id is written %2F.")
