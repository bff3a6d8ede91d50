"""EDR's position and area queries, of the latest nowcast or of an instance."""

from typing import Annotated, Any, Literal

import numpy as np
import shapely
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from pydantic_core import to_json

from app.api import lanes
from app.api.dependencies import TheBackend, TheDomain
from app.api.replies import NOT_MODIFIED, not_modified
from app.api.routes.edr.arguments import MEDIA_TYPE, EdrRoute, Selection, TheSelection, read_wkt
from app.api.schemas.nowcasts import NowcastHeading
from app.api.served import Served, TheNowcast, find_served
from rainfront.errors import InputError, TooLargeError
from rainfront.products.series import coverage
from rainfront.watches.areas import footprint, repaired
from workers.backend import Backend

COLLECTION = "/edr/collections/{domain}"
INSTANCE = COLLECTION + "/instances/{nowcast}"
MAX_POINTS = 100
MAX_VALUES = 2_000_000


class CoverageResponse(JSONResponse):
    media_type = MEDIA_TYPE

    def render(self, content: Any) -> bytes:
        return to_json(content, inf_nan_mode="null")


class CoverageReply(BaseModel):
    type: Literal["Coverage", "CoverageCollection"]
    parameters: dict[str, dict[str, Any]]
    domain: dict[str, Any] = Field({}, description="Of a Coverage")
    ranges: dict[str, dict[str, Any]] = Field({}, description="`null` is unknown, never dry")
    coverages: list[dict[str, Any]] = Field([], description="One for each point of a MULTIPOINT")
    nowcast: NowcastHeading = Field(alias="rainfront:nowcast")


router = APIRouter(
    route_class=EdrRoute,
    default_response_class=CoverageResponse,
    responses={200: {"model": CoverageReply}, **NOT_MODIFIED},
)


def _latest(backend: TheBackend, stored: TheDomain) -> Served:
    return find_served(backend, stored, "latest")


TheLatest = Annotated[Served, Depends(_latest)]
Points = Annotated[
    str, Query(description="A WKT POINT or MULTIPOINT", examples=["POINT(106.71 26.58)"])
]
Area = Annotated[
    str,
    Query(
        description="A WKT POLYGON or MULTIPOLYGON",
        examples=["POLYGON((106.5 26.4,106.9 26.4,106.7 26.8,106.5 26.4))"],
    ),
]


@router.get(f"{COLLECTION}/position", dependencies=[lanes.SERIES])
def get_latest_position(
    request: Request, backend: TheBackend, served: TheLatest, coords: Points, chosen: TheSelection
) -> Response:
    """The latest nowcast in the cell that holds each point."""
    return get_instance_position(request, backend, served, coords, chosen)


@router.get(f"{COLLECTION}/area", dependencies=[lanes.BIG_GRIDS])
def get_latest_area(
    request: Request, backend: TheBackend, served: TheLatest, coords: Area, chosen: TheSelection
) -> Response:
    """The latest nowcast in the cells that the area touches."""
    return get_instance_area(request, backend, served, coords, chosen)


@router.get(f"{INSTANCE}/position", dependencies=[lanes.SERIES])
def get_instance_position(
    request: Request, backend: TheBackend, served: TheNowcast, coords: Points, chosen: TheSelection
) -> Response:
    """A nowcast in the cell that holds each point."""
    points = read_wkt(coords, "POINT")
    if len(places := shapely.get_coordinates(points).tolist()) > MAX_POINTS:
        raise TooLargeError(f"a MULTIPOINT has at most {MAX_POINTS} points")
    series = [_point_series(backend, served, chosen, lon, lat) for lon, lat in places]
    body = series[0] if isinstance(points, shapely.Point) else coverage.collection(series)
    return not_modified(request, served.cache_headers) or _reply(served, body)


@router.get(f"{INSTANCE}/area", dependencies=[lanes.BIG_GRIDS])
def get_instance_area(
    request: Request, backend: TheBackend, served: TheNowcast, coords: Area, chosen: TheSelection
) -> Response:
    """A nowcast in the cells that the area touches."""
    cells = footprint(served.stored.domain.grid, repaired(read_wkt(coords, "POLYGON")))
    steps, (rows, columns) = chosen.steps(served), cells.window
    block = rows.stop - rows.start, columns.stop - columns.start
    if (count := np.prod([len(chosen.names), len(steps), *block])) > MAX_VALUES:
        raise TooLargeError(
            f"the area's box holds {count:,} values, and the limit is {MAX_VALUES:,}; "
            "narrow coords, datetime or parameter-name"
        )
    if unchanged := not_modified(request, served.cache_headers):
        return unchanged
    forecast = served.load(backend, steps, cells.window)
    within = cells.rows - rows.start, cells.columns - columns.start
    return _reply(served, coverage.area_series(forecast, chosen.names, *within))


def _point_series(
    backend: Backend, served: Served, chosen: Selection, lon: float, lat: float
) -> coverage.Json:
    domain = served.stored.domain
    row, column, inside = map(int, domain.grid.cells_at(lon, lat))
    if not inside:
        raise InputError(f"lon {lon:g}, lat {lat:g} is outside domain {domain.name}")
    cell = slice(row, row + 1), slice(column, column + 1)
    forecast = served.load(backend, chosen.steps(served), cell)
    return coverage.point_series(forecast, chosen.names, lon, lat)


def _reply(served: Served, body: coverage.Json) -> Response:
    whole = body | {"rainfront:nowcast": served.json_heading()}
    return CoverageResponse(whole, headers=served.cache_headers)
