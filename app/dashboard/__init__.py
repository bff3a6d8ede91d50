"""The dashboard at `/`, and `/docs`: static pages that call the public API by relative URLs."""

from importlib.resources import files
from pathlib import Path
from urllib.parse import urlsplit

from fastapi import FastAPI, Response
from fastapi.staticfiles import StaticFiles
from starlette.types import Scope

from app.api.replies import NO_CACHE
from app.settings import Settings

_HERE = Path(__file__).parent
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'self'; img-src 'self' blob: data:"
)
_HEADERS = {**NO_CACHE, "X-Content-Type-Options": "nosniff"}


class _Assets(StaticFiles):
    """Always revalidated, so that a browser cannot mix the modules of two releases."""

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_HEADERS)
        return response


def add_pages(app: FastAPI, settings: Settings) -> None:
    _add_page(app, "/", "index.html", f"{_POLICY} {_tile_origin(settings.base_map_url)}".strip())
    _add_page(app, "/docs", "docs.html", _POLICY)
    for path, folder in {
        "/assets/leaflet": files("xstatic.pkg.leaflet") / "data",
        "/assets/swagger": files("fastapi_offline") / "static",
        "/assets": _HERE / "assets",
    }.items():
        app.mount(path, _Assets(directory=str(folder)))


def _add_page(app: FastAPI, path: str, file: str, policy: str) -> None:
    page = (_HERE / file).read_bytes()
    headers = {**_HEADERS, "Content-Security-Policy": policy}

    async def get_page() -> Response:
        return Response(page, headers=headers, media_type="text/html")

    app.add_api_route(path, get_page, methods=["GET", "HEAD"], include_in_schema=False)


def _tile_origin(url: str | None) -> str:
    """Nothing for a path on this server. Leaflet puts a, b or c in place of `{s}`."""
    parts = urlsplit(url or "")
    return f"{parts.scheme}://{parts.netloc.replace('{s}', '*')}" if parts.scheme else ""
