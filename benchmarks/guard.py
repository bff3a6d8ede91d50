"""What the guard and its counting add to each request, and what a scrape of /metrics takes."""

import asyncio
import sys
import tempfile
from collections.abc import Callable
from functools import partial

from fastapi.testclient import TestClient
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api.access.guard import Guard
from app.api.application import create_app
from app.settings import Settings
from benchmarks.timing import best_times_s
from rainfront.domain import make_domain
from rainfront.storage import keys
from workers.backend import Backend, open_backend

REQUESTS = 2000
TARGET_US = 10
SCRAPE_TARGET_MS = 100
DOMAINS = 10
PATH = "/v1/domains/d0/nowcasts/latest/point"


async def not_modified(_: Scope, __: Receive, send: Send) -> None:
    await send({"type": "http.response.start", "status": 304, "headers": []})
    await send({"type": "http.response.body"})


def asking(app: ASGIApp, secret: str) -> Callable[[], None]:
    headers = [(b"host", b"localhost"), (b"accept", b"*/*"), (b"if-none-match", b'W/"1"')]
    headers += [(b"authorization", f"Bearer {secret}".encode())] if secret else []
    scope = {"type": "http", "method": "GET", "path": PATH, "headers": headers}

    async def receive() -> Message:
        return {"type": "http.request"}

    async def send(message: Message) -> None:
        if message.get("status", 304) != 304:
            raise RuntimeError(f"the guard refused: {message}")

    async def ask() -> None:
        for _ in range(REQUESTS):
            await app(scope, receive, send)

    return lambda: asyncio.run(ask())


def guarded(backend: Backend, settings: Settings) -> Guard:
    app = create_app(backend, settings)
    return Guard(not_modified, app.routes, settings, app.state.keyring, app.state.traffic)


def main() -> int:
    domains = {f"d{each}": make_domain(f"d{each}", preset="guizhou") for each in range(DOMAINS)}
    with tempfile.TemporaryDirectory() as folder:
        backend = open_backend(domains, f"sqlite:///{folder}/rainfront.sqlite", None)
        http = TestClient(create_app(backend, Settings()), base_url="http://localhost")
        scrape_s = best_times_s({"": lambda: http.get("/metrics").raise_for_status()})[""]
        contenders = {"no guard": asking(not_modified, "")}
        contenders["no key"] = asking(guarded(backend, Settings()), "")
        with backend.database.write() as connection:
            create = partial(keys.create, connection, scopes=["read"], domains=["d0"])
            secrets = [create(f"key{number}") for number in range(1000)]
        keyed = guarded(backend, Settings(rate_limit=1e9))
        contenders["one of 1,000 keys"] = asking(keyed, secrets[500])
        times_s = best_times_s(contenders, rounds=30)
    bare_s = times_s.pop("no guard")
    added_us = {name: 1e6 * (each - bare_s) / REQUESTS for name, each in times_s.items()}
    for name, each in added_us.items():
        print(f"The guard adds {each:.1f} µs with {name} (target: {TARGET_US})")
    print(
        f"/metrics: {1000 * scrape_s:.0f} ms, {DOMAINS} empty domains (target: {SCRAPE_TARGET_MS})"
    )
    return 0 if max(added_us.values()) <= TARGET_US and 1000 * scrape_s <= SCRAPE_TARGET_MS else 1


if __name__ == "__main__":
    sys.exit(main())
