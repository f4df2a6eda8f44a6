"""What every request passes first: who may ask, and how much they may send."""

import logging
from functools import cache
from time import perf_counter

from prometheus_client import Histogram
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fuzzrec.service.access import WITHOUT_DATA, check_access
from fuzzrec.service.database import UnavailableError
from fuzzrec.service.live import Live
from fuzzrec.service.schemas import LARGEST_BODY

log = logging.getLogger("fuzzrec")

_WITHOUT_STORE = {*WITHOUT_DATA, "/metrics"}
_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"}
_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"cache-control", b"no-store")]


class Middleware:
    """ASGI middleware that checks a request, brings the service up to date for it, and times it."""

    def __init__(self, app: ASGIApp, live: Live, key: str | None, seconds: Histogram) -> None:
        self.app, self.live, self.key = app, live, key
        self.timer = cache(seconds.labels)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        began, status = perf_counter(), 500

        async def reply(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, message["headers"] = message["status"], [*message["headers"], *_HEADERS]
            await send(message)

        # Routes match the path as it was sent, so that an escaped slash stays inside its id.
        path = scope["path"] = scope["raw_path"].partition(b"?")[0].decode("latin-1")
        method, headers = scope["method"] if scope["method"] in _METHODS else "other", dict(scope["headers"])
        try:
            check_access(self.key, path, headers, scope["http_version"])
            if method != "GET":
                receive = await _buffered(receive, headers)
            if path not in _WITHOUT_STORE:
                await self.live.fresh()
            await self.app(scope, receive, reply)
        except HTTPException as error:
            refusal = JSONResponse({"detail": error.detail}, error.status_code, error.headers)
            await refusal(scope, receive, reply)
        except UnavailableError as error:
            await unavailable(error)(scope, receive, reply)
        finally:
            route = getattr(scope.get("route"), "path", "other")
            self.timer(method, route, status).observe(perf_counter() - began)


def unavailable(error: Exception) -> JSONResponse:
    """The store's address and the driver's words are for the log alone."""
    log.warning("%s", error)
    detail = "The feedback store is unavailable: its database may be stopped or its disk full. Try again."
    return JSONResponse({"detail": detail}, 503, {"Retry-After": "1"})


async def _buffered(receive: Receive, headers: dict[bytes, bytes]) -> Receive:
    """Read the whole body now, refusing it as soon as it is known to be too large."""
    body, more = bytearray(), True
    while (size := max(len(body), int(headers.get(b"content-length", 0)))) <= LARGEST_BODY and more:
        if (message := await receive())["type"] != "http.request":
            raise HTTPException(400, "The request was cut short.")
        body += message.get("body", b"")
        more = message.get("more_body", False)
    if size > LARGEST_BODY:
        raise HTTPException(413, f"A request's body may hold at most {LARGEST_BODY // 2**20} MiB.")
    if body and not headers.get(b"content-type", b"").lower().startswith(b"application/json"):
        raise HTTPException(415, "Send the body as JSON, with the header Content-Type: application/json.")
    waiting: list[Message] = [{"type": "http.request", "body": bytes(body)}]

    async def replay() -> Message:
        return waiting.pop() if waiting else await receive()

    return replay
