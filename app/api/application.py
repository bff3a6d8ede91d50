"""Puts the routes, the guard and the error handling together."""

import logging
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import Depends, FastAPI, Response
from starlette.middleware.cors import CORSMiddleware

from app.api.access.guard import Guard
from app.api.access.keyring import REFRESH_S, Keyring
from app.api.access.permissions import document_scopes
from app.api.access.traffic import SAVE_EVERY_S, Traffic
from app.api.probes import Probes
from app.api.problems import documented_problems, handle_problems
from app.api.replies import NO_CACHE
from app.api.routes import (
    alerts,
    basemap,
    candidates,
    domains,
    edr,
    geotiffs,
    grids,
    health,
    jobs,
    legends,
    nowcasts,
    scores,
    series,
    stations,
    tiles,
    watches,
)
from app.api.shortcuts.middleware import Shortcuts
from app.dashboard import add_pages
from app.metrics import scrape
from app.settings import Settings
from workers.backend import Backend

logger = logging.getLogger(__name__)


def create_app(backend: Backend, settings: Settings) -> FastAPI:
    app = FastAPI(
        title="Rainfront",
        version=version("rainfront"),
        description="Rain nowcasts. Times are UTC, and `null` is unknown, never dry.",
        responses=documented_problems(),
        docs_url=None,
        redoc_url=None,
        lifespan=_keeping_up,
    )
    app.state.settings, app.state.probes = settings, Probes(backend)
    for module in (
        domains,
        jobs,
        nowcasts,
        grids,
        series,
        tiles,
        legends,
        geotiffs,
        scores,
        candidates,
        stations,
        watches,
        alerts,
        edr,
        basemap,
        health,
        scrape,
    ):
        app.include_router(module.router, dependencies=[Depends(_no_cache)])
    add_pages(app, settings)
    handle_problems(app)
    app.add_middleware(Shortcuts, backend)
    _add_guard(app, backend, settings)
    return app


def _add_guard(app: FastAPI, backend: Backend, settings: Settings) -> None:
    """What is added last runs first, so a refusal gets its CORS headers too."""
    keyring = app.state.keyring = Keyring(backend, settings)
    traffic = app.state.traffic = Traffic(backend.database)
    app.add_middleware(Guard, app.routes, settings, keyring, traffic)
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["*"],
            allow_headers=["Authorization", "If-None-Match"],
            expose_headers=["*"],
        )
    plain_schema = app.openapi
    app.openapi = lambda: document_scopes(plain_schema(), keyring.keyless.scopes)  # type: ignore[method-assign]


@asynccontextmanager
async def _keeping_up(app: FastAPI) -> AsyncIterator[None]:
    """Each chore has its thread, so that a write that waits cannot hold up a revocation."""
    stop = threading.Event()

    def repeat(chore: Callable[[], None], period_s: float) -> None:
        while not stop.wait(period_s):
            try:
                chore()
            except Exception:  # were the thread to end, no key would be revoked again
                logger.exception("%s failed", chore.__qualname__)

    for chore in ((app.state.keyring.refresh, REFRESH_S), (app.state.traffic.save, SAVE_EVERY_S)):
        threading.Thread(target=repeat, args=chore, daemon=True).start()
    try:
        yield
    finally:
        stop.set()


async def _no_cache(response: Response) -> None:
    response.headers.update(NO_CACHE)
