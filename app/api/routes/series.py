"""Routes for the rain at a point, at many points and on an area."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Annotated, Literal

import numpy as np
from fastapi import APIRouter, Body, Query, Request, Response

from app.api import lanes
from app.api.cell_cache import read_cells
from app.api.dependencies import TheBackend, listed
from app.api.periods import End, Period, Start, TheThresholds
from app.api.replies import NO_CACHE, NOT_MODIFIED, file_reply, not_modified, sends_text
from app.api.schemas.series import (
    MAX_NAME_LENGTH,
    MAX_POINTS,
    AreaFeature,
    AreaReply,
    AreaRequest,
    OneAreaCollection,
    Place,
    PointReply,
    PointsReply,
    PointsRequest,
)
from app.api.served import Served, TheNowcast
from rainfront.arrays import Floats, Integers
from rainfront.domain import Domain
from rainfront.errors import InputError, TooLargeError
from rainfront.grid import Grid
from rainfront.products.series.area import area_rain
from rainfront.products.series.csv_rows import period_rows, place_rows
from rainfront.products.series.json_text import series_json
from rainfront.products.series.many_points import points_rain
from rainfront.products.series.one_point import point_rain
from rainfront.products.series.steps import Json, Span, Thresholds, decimals
from rainfront.products.tables import csv_text
from rainfront.times import format_time
from rainfront.watches.areas import footprint, to_shape
from rainfront.watches.definitions import NAME_KEYS
from workers.backend import Backend

router = APIRouter(
    prefix="/v1/domains/{domain}/nowcasts/{nowcast}",
    tags=["series"],
    responses=sends_text("text/csv"),
)

Format = Literal["json", "csv"]


@router.get(
    "/point", response_model=PointReply, responses=NOT_MODIFIED, dependencies=[lanes.SERIES]
)
def get_point(
    request: Request,
    backend: TheBackend,
    served: TheNowcast,
    thresholds: TheThresholds,
    lat: Annotated[float, Query(ge=-90, le=90, examples=[26.58])],
    lon: Annotated[float, Query(ge=-180, le=360, examples=[106.71])],
    start: Start = None,
    end: End = None,
    format: Format = "json",
) -> Response:
    """The series of the cell that holds the point, its totals, and when rain starts and ends."""
    domain = served.stored.domain
    if (cell := domain.grid.cell_at(lon, lat)) is None:
        raise InputError(_outside(domain, lat, lon))
    period = Period.asked(backend, served, start, end)
    headers = period.rain_map.cache_headers
    if unchanged := not_modified(request, headers):
        return unchanged
    rows, columns = np.array(cell)[:, None]
    observed_mm_h = [decimals(each).item() for each in period.observed(backend, rows, columns)]
    (codes,), (percent,) = read_cells(backend, served, rows, columns)
    rain = point_rain((codes, percent), period.span, observed_mm_h, thresholds)
    body = located(domain.grid, lat, lon, cell) | rain
    return _reply(served, body, headers, format, "point", period_rows)


def located(grid: Grid, lat: float, lon: float, cell: tuple[int, int]) -> Json:
    cell_lon, cell_lat = grid.centre(*cell)
    return {"lat": lat, "lon": lon, "cell_lat": round(cell_lat, 6), "cell_lon": round(cell_lon, 6)}


@router.post("/points", response_model=PointsReply, dependencies=[lanes.SERIES])
def post_points(
    request: Request,
    backend: TheBackend,
    served: TheNowcast,
    thresholds: TheThresholds,
    asked: PointsRequest,
    start: Start = None,
    end: End = None,
    format: Format = "json",
) -> Response:
    """Many points at once, as arrays in their order. It changes nothing."""
    if not listed(request.query_params.getlist("rate_threshold")):
        thresholds = thresholds._replace(rates_mm_h=())  # they would be most of the reply
    period = Period.asked(backend, served, start, end)
    observed = partial(period.observed, backend)
    body = points_body(backend, served, asked.points, period.span, thresholds, observed)
    return _reply(served, body, NO_CACHE, format, "points", place_rows)


def points_body(
    backend: Backend | None,
    served: Served,
    places: list[Place],
    span: Span,
    thresholds: Thresholds,
    observed_at: Callable[[Integers, Integers], Iterable[Floats]] = lambda *_: (),
) -> Json:
    domain = served.stored.domain
    if len(places) > MAX_POINTS:
        raise TooLargeError(f"a request holds at most {MAX_POINTS:,} points")
    lat, lon = (
        np.array([each["lat"] for each in places]),
        np.array([each["lon"] for each in places]),
    )
    rows, columns, inside = domain.grid.cells_at(lon, lat)
    if not inside.all():
        n = inside.argmin()
        raise InputError(f"points.{n}: {_outside(domain, lat[n], lon[n])}")
    series = read_cells(backend, served, rows, columns)
    return {
        **thresholds.stated(),
        "leads_min": list(served.leads_min),
        "total_start": format_time(span.end_of(span.after)),
        "total_end": format_time(span.end_of(span.until)),
        "name": [each.get("name") for each in places],
        "lat": lat,
        "lon": lon,
        **points_rain(series, span, observed_at(rows, columns), thresholds),
    }


@router.post("/area", response_model=AreaReply, dependencies=[lanes.BIG_GRIDS])
def post_area(
    backend: TheBackend,
    served: TheNowcast,
    thresholds: TheThresholds,
    asked: Annotated[AreaRequest, Body(discriminator="type")],
    start: Start = None,
    end: End = None,
    format: Format = "json",
) -> Response:
    """The mean and the maximum on a GeoJSON area. It changes nothing."""
    feature = asked.features[0] if isinstance(asked, OneAreaCollection) else asked
    if isinstance(feature, AreaFeature):
        name, shape = _name_of(feature), to_shape(feature.geometry, feature, asked)
    else:
        name, shape = None, to_shape(feature)
    try:
        area = footprint(served.stored.domain.grid, shape)
    except InputError as error:
        raise InputError(f"area: {error}") from None
    period = Period.asked(backend, served, start, end)
    observed = period.observed(backend, area.rows, area.columns)
    forecast = served.load(backend, window=area.window)
    rain = area_rain(area, forecast, period.span, observed, thresholds)
    return _reply(served, {"name": name} | rain, NO_CACHE, format, "area", period_rows)


def _name_of(feature: AreaFeature) -> str | None:
    row = feature.properties or {}
    name = next((row[key] for key in NAME_KEYS if row.get(key) is not None), None)
    # JSON can hold half of a character, which UTF-8 cannot.
    return None if name is None else str(name)[:MAX_NAME_LENGTH].encode(errors="replace").decode()


def _outside(domain: Domain, lat: float, lon: float) -> str:
    west, south, east, north = domain.grid.bbox()
    return (
        f"lat {lat:g}, lon {lon:g} is outside domain {domain.name}, which lies within "
        f"lat {south:.4f} to {north:.4f} and lon {west:.4f} to {east:.4f}"
    )


def _reply(
    served: Served,
    body: Json,
    headers: Mapping[str, str],
    format: Format,
    kind: str,
    rows_of: Callable[[Json], Iterable[Json]],
) -> Response:
    body = served.json_heading() | body
    if format == "json":
        return Response(series_json(body), headers=headers, media_type="application/json")
    name, table = f"{served.stored.domain.name}-{kind}", csv_text(list(rows_of(body)))
    return file_reply(table.encode(), name, served.nowcast.issue_time, headers, ".csv", "text/csv")
