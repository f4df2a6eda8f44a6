"""What every request passes first: who may ask, and how much they may send."""

import hmac
import ipaddress
import logging
import re
from time import perf_counter

from prometheus_client import Histogram
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fuzzrec.service.live import Live
from fuzzrec.service.schemas import LARGEST_BODY
from fuzzrec.service.store import UnavailableError

log = logging.getLogger("fuzzrec")

PAGE = {"/": "index.html", "/page.css": "page.css", "/page.js": "page.js"}
_WITHOUT_DATA = {*PAGE, "/openapi.json", "/health"}
_WITHOUT_STORE = {*_WITHOUT_DATA, "/metrics"}
_METHODS = {"GET", "HEAD", "POST", "PUT", "DELETE"}
_PROXY_HEADERS = (b"forwarded", b"x-forwarded-", b"x-real-ip", b"via")
_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"cache-control", b"no-store")]


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Gate:
    """ASGI middleware that checks a request, brings the service up to date for it, and times it."""

    def __init__(self, app: ASGIApp, live: Live, key: str | None, seconds: Histogram) -> None:
        self.app, self.live, self.key = app, live, key.encode() if key else None
        self.seconds = seconds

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
        method, headers = scope["method"], dict(scope["headers"])
        try:
            self._admit(path, headers, scope["http_version"])
            if method != "GET":
                receive = await _buffered(receive, headers)
            if path not in _WITHOUT_STORE:
                await self.live.fresh()
            await self.app(scope, receive, reply)
        except HTTPException as error:
            await JSONResponse({"detail": error.detail}, error.status_code, error.headers)(
                scope, receive, reply
            )
        except UnavailableError as error:
            await unavailable(error)(scope, receive, reply)
        finally:
            route = getattr(scope.get("route"), "path", "other")
            self.seconds.labels(method if method in _METHODS else "other", route, status).observe(
                perf_counter() - began
            )

    def _admit(self, path: str, headers: dict[bytes, bytes], http_version: str) -> None:
        if self.key:
            scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
            given = token.strip() if scheme.lower() == b"bearer" else headers.get(b"x-api-key", b"")
            if path not in _WITHOUT_DATA and not hmac.compare_digest(given, self.key):
                message = "This needs the API key, in the header Authorization: Bearer KEY."
                raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
            return
        # A proxy connects from this machine on behalf of anyone. nginx adds no header, but speaks HTTP/1.0.
        if http_version == "1.0" or any(name.startswith(_PROXY_HEADERS) for name in headers):
            raise HTTPException(403, "A request through a proxy, or in HTTP/1.0, needs FUZZREC_API_KEY set.")
        # A page elsewhere can point its own name at 127.0.0.1, but cannot change the Host it sends.
        host = headers.get(b"host", b"")
        if not _names_this_machine(host):
            raise HTTPException(403, "Without an API key, the Host header must be localhost or 127.0.0.1.")
        foreign = headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site") and path != "/"
        if foreign or headers.get(b"origin", b"http://" + host) != b"http://" + host:
            raise HTTPException(
                403, "Without an API key, a page from another origin may not use this service."
            )


def unavailable(error: Exception) -> JSONResponse:
    """The store's address and the driver's words are for the log alone."""
    log.warning("%s", error)
    detail = "The feedback store is unavailable: its database may be stopped or its disk full. Try again."
    return JSONResponse({"detail": detail}, 503, {"Retry-After": "1"})


def _names_this_machine(host: bytes) -> bool:
    match = re.fullmatch(r"(?:\[(.+)\]|([^:]+))(?::\d+)?", host.decode("latin-1"))
    return bool(match and is_loopback(match[1] or match[2]))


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
