"""What the routes that send files share."""

import threading
from collections.abc import Mapping
from typing import Any

from fastapi import Response
from fastapi.responses import JSONResponse

from rainfront.times import Time, format_time

NO_CACHE = {"Cache-Control": "no-cache"}
NETCDF_FILE = {"application/x-netcdf": {"schema": {"type": "string", "format": "binary"}}}
NETCDF: dict[int | str, dict[str, Any]] = {200: {"content": NETCDF_FILE}}

# A composite's nowcast is hundreds of MB when unpacked, so only a few requests may hold one.
big_grids = threading.Semaphore(2)


class GeoJsonResponse(JSONResponse):
    media_type = "application/geo+json"


def netcdf_reply(body: bytes, name: str, time: Time, headers: Mapping[str, str]) -> Response:
    return file_reply(body, name, time, headers, ".nc", "application/x-netcdf")


def file_reply(
    body: bytes, name: str, time: Time, headers: Mapping[str, str], suffix: str, media_type: str
) -> Response:
    stamp = format_time(time).replace("-", "").replace(":", "")
    saved_as = {"Content-Disposition": f'attachment; filename="{name}-{stamp}{suffix}"'}
    return Response(body, headers={**headers, **saved_as}, media_type=media_type)
