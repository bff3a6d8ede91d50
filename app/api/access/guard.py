"""Who may ask, how often, and how much they may send. Runs before any route, for every request."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from time import perf_counter

from starlette.exceptions import HTTPException
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api.access.callers import Caller
from app.api.access.keyring import Keyring
from app.api.access.permissions import NO_ROUTE, PUBLIC, Rule, Rules
from app.api.access.rate_limit import DEFAULT_PER_S, RateLimit
from app.api.access.traffic import Traffic
from app.api.problems import DATABASE_DOWN, problem, retry_after
from app.settings import Settings, is_loopback
from rainfront.storage import keys

_HOST = re.compile(r"(?:\[(?P<v6>[^\]]+)\]|(?P<name>[^:]+))(?::\d+)?")
_DOMAINS_PATH = "/v1/domains/"
_KEY_PREFIX = keys.PREFIX.encode()

_Headers = dict[bytes, bytes]


class Guard:
    def __init__(
        self,
        app: ASGIApp,
        routes: Sequence[BaseRoute],
        settings: Settings,
        keyring: Keyring,
        traffic: Traffic,
    ) -> None:
        self._app, self._keyring, self._traffic = app, keyring, traffic
        self._rules = Rules(routes, settings.max_body_bytes)
        self._rate = RateLimit(settings.rate_limit or DEFAULT_PER_S)
        self._limits_operator = settings.rate_limit is not None
        self._origins = {origin.encode() for origin in settings.cors_origins}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        began, status = perf_counter(), 500
        method = scope.get("method", "")
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        rule = self._rules.find(method, path)

        async def send_and_note(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        answer = self._app
        try:
            headers = dict(scope["headers"])
            scope["caller"] = caller = await self._identify(scope, headers, rule)
            _check_rights(caller, rule, path)
            if method != "GET":
                receive = _limited(receive, headers, rule.max_body_bytes)
        except HTTPException as refusal:
            answer = problem(refusal.status_code, refusal.detail, refusal.headers)
        try:
            await answer(scope, receive, send_and_note)
        finally:
            self._traffic.count(rule.route, status, perf_counter() - began)

    async def _identify(self, scope: Scope, headers: _Headers, rule: Rule) -> Caller:
        """Also counts the request against the caller's rate."""
        keyring = self._keyring
        scheme, _, secret = headers.get(b"authorization", b"").partition(b" ")
        secret = secret.strip() if rule.scopes and scheme.lower() == b"bearer" else b""
        caller = keyring.find(secret) if secret else None
        if caller is None and keyring.keyless is not keyring.operator:
            if rule.scopes:
                self._check_rate(f"address {(scope.get('client') or [''])[0]}")
            return await self._find_new_key(secret) if secret else keyring.keyless
        if caller is None:
            if secret.startswith(_KEY_PREFIX):  # the first key, made a moment ago
                return await self._find_new_key(secret)
            _refuse_strangers(scope.get("method"), headers, self._origins)
            caller = keyring.operator
        if rule.scopes and (caller.key_name or self._limits_operator):
            self._check_rate(caller.key_name or "")
        return caller

    async def _find_new_key(self, secret: bytes) -> Caller:
        if secret.startswith(_KEY_PREFIX) and not await self._keyring.refresh_soon():
            raise HTTPException(*DATABASE_DOWN)  # a sender that got a 401 would give up
        if caller := self._keyring.find(secret):
            return caller
        raise _unauthorised("the key is unknown or revoked")

    def _check_rate(self, caller: str) -> None:
        if wait_s := self._rate.take(caller):
            detail = f"over the limit of {self._rate.per_s:g} requests a second"
            raise HTTPException(429, detail, retry_after(math.ceil(wait_s)))


def _check_rights(caller: Caller, rule: Rule, path: str) -> None:
    if rule.scopes and rule.scopes.isdisjoint(caller.scopes):
        if rule is NO_ROUTE and caller.scopes:
            raise HTTPException(404, "there is no such route; /docs lists them")
        if caller.key_name is None:
            raise _unauthorised("this needs a key, sent as `Authorization: Bearer KEY`")
        wanted = " or ".join(sorted(rule.scopes - {PUBLIC}, reverse=True))
        raise HTTPException(403, f"this needs the scope {wanted}, which the key lacks")
    if not caller.all_domains and path.startswith(_DOMAINS_PATH):
        name, own = path.split("/")[3], caller.backend.domains
        if name not in own:  # the same words whether or not it exists
            raise HTTPException(404, f"this key's domains are: {', '.join(own) or 'none'}")


def _unauthorised(detail: str) -> HTTPException:
    return HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


def _refuse_strangers(method: str | None, headers: _Headers, allowed_origins: set[bytes]) -> None:
    """With no key, only programs on this machine and pages that we trust may ask.

    Any page can make its visitor's browser call a loopback address, and can read the replies by
    pointing its own name at one.
    """
    host = headers.get(b"host", b"")
    if not _names_loopback(host):
        raise HTTPException(403, "while the service has no key, the Host must be localhost")
    origin = headers.get(b"origin")
    if origin in allowed_origins:
        return
    follows_a_link = method == "GET" and headers.get(b"sec-fetch-dest") == b"document"
    own_site = headers.get(b"sec-fetch-site", b"none") in (b"none", b"same-origin")
    if not (own_site or follows_a_link) or origin not in (None, b"http://" + host):
        raise HTTPException(403, "requests from other sites' pages are refused")


@lru_cache(16)
def _names_loopback(host: bytes) -> bool:
    named = _HOST.fullmatch(host.decode("latin-1"))
    return named is not None and is_loopback(named["v6"] or named["name"])


def _limited(receive: Receive, headers: _Headers, limit_bytes: int) -> Receive:
    """A body that comes in chunks declares no length, so it is also counted as it comes."""
    received_bytes = 0

    def check(size: int) -> None:
        if size > limit_bytes:
            raise HTTPException(
                413, f"the body is larger than the limit of {limit_bytes / 1e6:g} MB"
            )

    async def receive_within_limit() -> Message:
        nonlocal received_bytes
        message = await receive()
        received_bytes += len(message.get("body", b""))
        check(received_bytes)
        return message

    check(int(headers.get(b"content-length", 0)))
    return receive_within_limit
