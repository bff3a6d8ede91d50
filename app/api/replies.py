"""What replies share: media types, downloads, pages and 304s."""

from collections.abc import Mapping
from typing import Any

from fastapi import Request, Response
from fastapi.responses import JSONResponse

from rainfront.times import Time, format_time

NO_CACHE = {"Cache-Control": "no-cache"}
NETCDF = "application/x-netcdf"

Documented = dict[int | str, dict[str, Any]]

NOT_MODIFIED: Documented = {304: {"description": "`If-None-Match` holds the current ETag"}}
BINARY_SCHEMA = {"schema": {"type": "string", "format": "binary"}}


class GeoJsonResponse(JSONResponse):
    media_type = "application/geo+json"


def sends_file(media_type: str) -> Documented:
    return {200: {"content": {media_type: BINARY_SCHEMA}}}


def sends_text(media_type: str) -> Documented:
    return {200: {"content": {media_type: {"schema": {"type": "string"}}}}}


def netcdf_reply(body: bytes, name: str, time: Time, headers: Mapping[str, str]) -> Response:
    return file_reply(body, name, time, headers, ".nc", NETCDF)


def file_reply(
    body: bytes, name: str, time: Time, headers: Mapping[str, str], suffix: str, media_type: str
) -> Response:
    stamp = format_time(time).replace("-", "").replace(":", "")
    saved_as = {"Content-Disposition": f'attachment; filename="{name}-{stamp}{suffix}"'}
    return Response(body, headers={**headers, **saved_as}, media_type=media_type)


def next_page(request: Request, **changes: str) -> str:
    url = request.url.include_query_params(**changes)
    return f"{url.path}?{url.query}"


def not_modified(request: Request, cache_headers: Mapping[str, str]) -> Response | None:
    """The 304, if the client has what the `ETag` among these headers stands for."""
    if holds_tag(",".join(request.headers.getlist("if-none-match")), cache_headers["ETag"]):
        return Response(status_code=304, headers=cache_headers)
    return None


def holds_tag(if_none_match: str, etag: str) -> bool:
    held = {tag.strip().removeprefix("W/") for tag in if_none_match.split(",")}
    return "*" in held or etag.removeprefix("W/") in held
