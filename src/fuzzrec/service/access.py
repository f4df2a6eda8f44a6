"""Who may ask: whoever has the API key or, if none is set, only this machine."""

import hmac
import ipaddress
import re
from functools import lru_cache
from pathlib import Path

from starlette.exceptions import HTTPException

_ENTRANCES = {"/": "index.html", "/console": "console.html"}
"""The pages, to which another site may link."""
PAGE = _ENTRANCES | {
    f"/{file.name}": file.name
    for file in Path(__file__).with_name("page").iterdir()
    if file.suffix in (".css", ".js")
}
WITHOUT_DATA = {*PAGE, "/openapi.json", "/health"}
_PROXY_HEADERS = (b"forwarded", b"x-forwarded-", b"x-real-ip", b"via")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def check_access(key: str | None, path: str, headers: dict[bytes, bytes], http_version: str) -> None:
    """Refuse a request that may not be answered."""
    if key:
        scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
        given = token.strip() if scheme.lower() == b"bearer" else headers.get(b"x-api-key", b"")
        if path not in WITHOUT_DATA and not hmac.compare_digest(given, key.encode()):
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
    foreign = headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site") and path not in _ENTRANCES
    if foreign or headers.get(b"origin", b"http://" + host) != b"http://" + host:
        raise HTTPException(403, "Without an API key, a page from another origin may not use this service.")


@lru_cache
def _names_this_machine(host: bytes) -> bool:
    match = re.fullmatch(r"(?:\[(.+)\]|([^:]+))(?::\d+)?", host.decode("latin-1"))
    return bool(match and is_loopback(match[1] or match[2]))
