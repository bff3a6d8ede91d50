"""Puts the routes, the guard and the error handling together."""

from importlib.metadata import version

from fastapi import Depends, FastAPI, Response
from fastapi.security import HTTPBearer

from app.api import (
    alerts,
    candidates,
    domains,
    edr,
    health,
    jobs,
    nowcasts,
    products,
    scores,
    series,
    stations,
    tiles,
    watches,
)
from app.api.guard import Guard
from app.api.problems import documented_problems, handle_problems
from app.api.replies import NO_CACHE
from app.api.shortcuts import add_shortcuts
from app.dashboard import add_pages
from app.settings import Settings, reveal
from workers.backend import Backend


def create_app(backend: Backend, settings: Settings) -> FastAPI:
    app = FastAPI(
        title="Rainfront",
        version=version("rainfront"),
        description="Rain nowcasts. Times are UTC, and `null` is unknown, never dry.",
        responses=documented_problems(),
        redoc_url=None,
    )
    app.state.backend = backend
    # The guard checks the key; this only makes /docs ask for it.
    key_field = [Depends(HTTPBearer(auto_error=False))] if settings.api_key else []
    for module in (
        domains,
        jobs,
        nowcasts,
        products,
        series,
        tiles,
        scores,
        candidates,
        stations,
        watches,
        alerts,
        edr,
    ):
        app.include_router(module.router, dependencies=[Depends(_no_cache), *key_field])
    app.include_router(health.router, dependencies=[Depends(_no_cache)])
    add_pages(app, settings)
    handle_problems(app)
    add_shortcuts(app, backend)
    app.add_middleware(
        Guard, api_key=reveal(settings.api_key), max_upload_bytes=int(settings.max_body_mb * 1e6)
    )
    return app


async def _no_cache(response: Response) -> None:
    response.headers.update(NO_CACHE)
