"""Who may ask, and how much they may send. Runs before any route."""

import hmac
import ipaddress
import re

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api.problems import problem

# They hold no data, and probes and browsers cannot send a key to them.
_OPEN_PATHS = frozenset({"/", "/healthz", "/readyz", "/docs", "/openapi.json"})
_UPLOAD_PATH = re.compile(r"/v1/domains/[^/]+/(observations|radar)")
_MAX_OTHER_BODY_BYTES = 100_000
_HOST = re.compile(r"(?:\[(?P<v6>[^\]]+)\]|(?P<name>[^:]+))(?::\d+)?")


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Guard:
    def __init__(self, app: ASGIApp, api_key: str | None, max_upload_bytes: int) -> None:
        self._app = app
        self._api_key = api_key
        self._max_upload_bytes = max_upload_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        headers = Headers(scope=scope)
        if self._api_key is None:
            refusal = _refuse_strangers(scope["method"], headers)
        else:
            refusal = (
                None if scope["path"] in _OPEN_PATHS else _refuse_keyless(headers, self._api_key)
            )
        is_upload = _UPLOAD_PATH.fullmatch(scope["path"])
        limit_bytes = self._max_upload_bytes if is_upload else _MAX_OTHER_BODY_BYTES
        if refusal is None and int(headers.get("content-length", 0)) > limit_bytes:
            refusal = problem(413, _too_large(limit_bytes))
        await (refusal or self._app)(scope, _limited(receive, limit_bytes), send)


def _refuse_keyless(headers: Headers, api_key: str) -> Response | None:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    matches = hmac.compare_digest(given.strip().encode("latin-1"), api_key.encode())
    if scheme.lower() == "bearer" and matches:
        return None
    detail = "send the service's RAINFRONT_API_KEY as `Authorization: Bearer KEY`"
    return problem(401, detail, {"WWW-Authenticate": "Bearer"})


def _refuse_strangers(method: str, headers: Headers) -> Response | None:
    """With no key, only programs on this machine and our own pages may ask.

    Any page can make its visitor's browser call a loopback address, and can read the replies by
    pointing its own name at one.
    """
    host = headers.get("host", "")
    named = _HOST.fullmatch(host)
    if not (named and is_loopback(named["v6"] or named["name"])):
        return problem(403, "with no RAINFRONT_API_KEY set, the Host must be localhost")
    follows_a_link = method == "GET" and headers.get("sec-fetch-dest") == "document"
    own_site = headers.get("sec-fetch-site", "none") in ("none", "same-origin") or follows_a_link
    if not own_site or headers.get("origin", f"http://{host}") != f"http://{host}":
        return problem(403, "requests from other sites' pages are refused")
    return None


def _limited(receive: Receive, limit_bytes: int) -> Receive:
    """For bodies that come in chunks and declare no length."""
    received_bytes = 0

    async def receive_within_limit() -> Message:
        nonlocal received_bytes
        message = await receive()
        received_bytes += len(message.get("body", b""))
        if received_bytes > limit_bytes:
            raise HTTPException(413, _too_large(limit_bytes))
        return message

    return receive_within_limit


def _too_large(limit_bytes: int) -> str:
    return f"the body is larger than the limit of {limit_bytes / 1e6:g} MB"
