"""Answers that skip the router: replies that it has given before, 304s, and plain points.

They run inside the guard. Every request first asks whether the database has changed, so no
process goes on serving a nowcast or a frame that another has replaced. Whatever is unusual or
wrong is left to the router.
"""

import asyncio
import math
import re
import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple, TypeAlias

from cachetools import TTLCache
from fastapi import Response
from sqlalchemy.exc import SQLAlchemyError
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api.cell_cache import KEPT_S
from app.api.replies import NO_CACHE, holds_tag
from app.api.served import find_served
from app.api.shortcuts.plain_points import PlainPoints
from rainfront.errors import RainfrontError
from rainfront.storage import frames
from rainfront.storage.changes import Changes
from rainfront.storage.domains import StoredDomain
from rainfront.times import parse_time
from workers.backend import Backend

KEPT_BYTES = 64_000_000
MAX_BODY_BYTES = 4_000_000

_ENTRY_BYTES = 1500  # about what a kept reply takes beside its address and body
_PATH = re.compile(r"/v1/domains/([^/]+)/(?:nowcasts/([^/]+)(/.*)?|frames/([^/]+)/tiles/.*)")
# The router too parses a body between other requests, and takes longer over it.
_MAX_PLAIN_BYTES = 1_000_000
# A total also rests on earlier frames, and an escape could spell one.
_MAYBE_A_TOTAL = re.compile(rb"total|%")

_finders = ThreadPoolExecutor(8)

_Headers: TypeAlias = list[tuple[bytes, bytes]]


class _Reply(NamedTuple):
    etag: str
    cache_headers: _Headers
    headers: _Headers
    body: bytes | None  # None if it is large, or if only a 304 was seen

    @classmethod
    def of(cls, headers: _Headers, body: bytes | None) -> "_Reply":
        cache_headers = [each for each in headers if each[0] in (b"etag", b"cache-control")]
        return cls(dict(headers).get(b"etag", b"").decode(), cache_headers, headers, body)


class _Subject(NamedTuple):
    """The state of a nowcast or a frame, on which all replies about it rest."""

    identity: object
    good_until_at: float = math.inf
    etag: str = ""  # if a reply has another, it rests on more than this
    points: PlainPoints | None = None

    def json_reply(self, body: bytes) -> _Reply:
        cache_headers = [(b"etag", self.etag.encode()), (b"cache-control", b"no-cache")]
        about = (b"content-length", b"%d" % len(body)), (b"content-type", b"application/json")
        return _Reply(self.etag, cache_headers, [*cache_headers, *about], body)


class _Kept(NamedTuple):
    reply: _Reply
    size_bytes: int


class Shortcuts:
    def __init__(self, app: ASGIApp, backend: Backend) -> None:
        self._app, self._backend = app, backend
        self._changes = Changes(backend.database)
        self._moment: object = None
        self._subjects: dict[object, Future[_Subject | None]] = {}
        self._kept: TTLCache[object, _Kept] = TTLCache(
            KEPT_BYTES, KEPT_S, getsizeof=lambda kept: kept.size_bytes
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            self._changes.close()
            return
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        match, method = _PATH.fullmatch(path), scope.get("method")
        if match and method == "GET":
            await self._get(match, scope, receive, send)
        elif match and method == "POST" and match[3] == "/points" and not scope["query_string"]:
            await self._post_points(match, scope, receive, send)
        else:
            await self._app(scope, receive, send)

    async def _get(self, match: re.Match[str], scope: Scope, receive: Receive, send: Send) -> None:
        if subject := await self._subject(scope, match):
            path, query = match[0], scope["query_string"]
            key, reply = (subject.identity, path, query), None
            if subject.points and match[3] == "/point" and (body := subject.points.one(query)):
                reply = subject.json_reply(body)
            elif kept := self._kept.get(key):
                reply = kept.reply
            if reply and await _answer(reply, scope, send):
                return
            send = self._keeping(send, key, subject.etag, len(path) + len(query))
        await self._app(scope, receive, send)

    async def _post_points(
        self, match: re.Match[str], scope: Scope, receive: Receive, send: Send
    ) -> None:
        asked, receive = await _read_plain_json(scope, receive)
        subject = await self._subject(scope, match) if asked else None
        body = subject.points.many(asked) if asked and subject and subject.points else None
        answer = Response(body, 200, NO_CACHE, "application/json") if body else self._app
        await answer(scope, receive, send)

    async def _subject(self, scope: Scope, match: re.Match[str]) -> _Subject | None:
        name, nowcast, _, frame_time = match.groups()
        stored = scope["caller"].backend.domains.get(name)
        if stored is None or (frame_time and _MAYBE_A_TOTAL.search(scope["query_string"])):
            return None
        if (mark := await self._changes.mark()) is None:
            return None
        wall_time = time.time()
        # Each second too, as a nowcast that is ahead of a live clock becomes the latest by itself.
        if (moment := (mark, int(wall_time))) != self._moment:
            self._moment, self._subjects = moment, {}
        if (finding := self._subjects.get(key := (name, nowcast, frame_time))) is None:
            find = _find_nowcast if nowcast else _find_frame
            finding = _finders.submit(find, self._backend, stored, nowcast or frame_time)
            self._subjects[key] = finding
        try:
            if not finding.done():
                await asyncio.shield(asyncio.wrap_future(finding))  # others wait for it too
            subject = finding.result()
        except (RainfrontError, SQLAlchemyError):
            return None
        return subject if subject and wall_time < subject.good_until_at else None

    def _keeping(self, send: Send, key: object, etag: str, address_bytes: int) -> Send:
        start: Message = {}

        async def send_and_keep(message: Message) -> None:
            if message["type"] == "http.response.start":
                # A copy, since the middleware outside adds headers for this one caller.
                start.update(message, headers=list(message["headers"]))
            elif (status := start.pop("status", None)) in (200, 304):
                body = message["body"]
                whole = status == 200 and not message.get("more_body")
                reply = _Reply.of(
                    start["headers"], body if whole and len(body) <= MAX_BODY_BYTES else None
                )
                if reply.etag and etag in ("", reply.etag):
                    size_bytes = _ENTRY_BYTES + address_bytes + len(reply.body or b"")
                    self._kept[key] = _Kept(reply, size_bytes)
            await send(message)

        return send_and_keep


async def _answer(reply: _Reply, scope: Scope, send: Send) -> bool:
    """False if the client needs a body that was not kept."""
    held = b",".join([value for name, value in scope["headers"] if name == b"if-none-match"])
    if held and holds_tag(held.decode("latin-1"), reply.etag):
        status, headers, body = 304, reply.cache_headers, b""
    elif reply.body is None:
        return False
    else:
        status, headers, body = 200, reply.headers, reply.body
    await send({"type": "http.response.start", "status": status, "headers": list(headers)})
    await send({"type": "http.response.body", "body": body})
    return True


def _find_frame(backend: Backend, stored: StoredDomain, text: str) -> _Subject | None:
    end = parse_time(text)
    with backend.database.read() as connection:
        found = frames.between(connection, stored.id, end, end)
    return _Subject((found[0].ref, found[0].settled)) if found else None


def _find_nowcast(backend: Backend, stored: StoredDomain, name: str) -> _Subject:
    asked_at = time.time()
    served = find_served(backend, stored, name)
    current_for_s = served.stale_after - served.now if served.now and not served.stale else math.inf
    etag = served.cache_headers["ETag"]
    return _Subject(etag, asked_at + current_for_s, etag, PlainPoints(served))


async def _read_plain_json(scope: Scope, receive: Receive) -> tuple[bytes | None, Receive]:
    """A body that is small enough to handle between two other requests, and a way to reread it."""
    headers = dict(scope["headers"])
    is_json = headers.get(b"content-type") == b"application/json"
    if not (is_json and 0 < int(headers.get(b"content-length", 0)) <= _MAX_PLAIN_BYTES):
        return None, receive
    messages = [await receive()]
    while messages[-1].get("more_body"):
        messages.append(await receive())

    async def receive_again() -> Message:
        return messages.pop(0) if messages else await receive()

    return b"".join(each.get("body", b"") for each in messages), receive_again
