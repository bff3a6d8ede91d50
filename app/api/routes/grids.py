"""Routes for a nowcast's rain as a grid and as contours."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

from app.api import lanes
from app.api.dependencies import BboxQuery, LeadsQuery, TheBackend, listed, read_bbox
from app.api.periods import End, Period, Start, TheThresholds
from app.api.rain_maps import RainMap, Threshold
from app.api.replies import (
    NETCDF,
    NOT_MODIFIED,
    GeoJsonResponse,
    netcdf_reply,
    not_modified,
    sends_file,
)
from app.api.schemas.nowcasts import ContoursReply
from app.api.served import TheNowcast
from rainfront.products.colours import PROBABILITY
from rainfront.products.contours import contour_features
from rainfront.products.netcdf import forecast_bytes, total_bytes

router = APIRouter(
    prefix="/v1/domains/{domain}/nowcasts/{nowcast}", tags=["nowcasts"], responses=NOT_MODIFIED
)


@router.get(
    "/grid.nc",
    response_class=Response,
    responses=sends_file(NETCDF),
    dependencies=[lanes.BIG_GRIDS],
)
def get_grid(
    request: Request,
    backend: TheBackend,
    served: TheNowcast,
    thresholds: TheThresholds,
    bbox: BboxQuery = None,
    leads: LeadsQuery = None,
) -> Response:
    """Rates and probabilities as CF NetCDF, cut to the cells that touch `bbox` and to `leads`."""
    domain = served.stored.domain
    window = domain.grid.window(*read_bbox(bbox)) if bbox else None
    steps = sorted({served.lead_step(lead) for lead in listed(leads)})
    if unchanged := not_modified(request, served.cache_headers):
        return unchanged
    body = forecast_bytes(served.load(backend, steps, window), served.file_tags(), *thresholds)
    return netcdf_reply(body, domain.name, served.nowcast.issue_time, served.cache_headers)


@router.get(
    "/total.nc",
    response_class=Response,
    responses=sends_file(NETCDF),
    dependencies=[lanes.BIG_GRIDS],
)
def get_total(
    request: Request,
    backend: TheBackend,
    served: TheNowcast,
    start: Start = None,
    end: End = None,
    bbox: BboxQuery = None,
) -> Response:
    """Each cell's rain from `start` to `end`: observed until the issue time, and then forecast."""
    domain, total = served.stored.domain, Period.asked(backend, served, start, end).rain_map
    window = domain.grid.window(*read_bbox(bbox)) if bbox else total.whole_grid
    if unchanged := not_modified(request, total.cache_headers):
        return unchanged
    issue_time = served.nowcast.issue_time
    field, grid = total.load(backend, window), domain.grid.crop(*window)
    body = total_bytes(grid, field, issue_time, (total.start, total.end), served.file_tags())
    return netcdf_reply(body, f"{domain.name}-total", issue_time, total.cache_headers)


@router.get(
    "/contours.geojson",
    response_model=ContoursReply,
    response_class=GeoJsonResponse,
    dependencies=[lanes.MAPS],
)
def get_contours(
    request: Request,
    backend: TheBackend,
    served: TheNowcast,
    lead: Annotated[
        int | None, Query(description="Minutes; the first there is where left out", examples=[60])
    ] = None,
    layer: Literal["rate", "rate-probability", "total-probability"] = "rate",
    threshold: Threshold = None,
) -> Response:
    """Bands of rain rate or of probability, and the area where that is unknown."""
    domain = served.stored.domain
    if lead is None:
        lead = 60 if layer == "total-probability" else domain.step_min
    step = served.lead_step(str(lead))
    rain_map = RainMap.of_nowcast(backend, served, layer, step, None, threshold)
    if unchanged := not_modified(request, served.cache_headers):
        return unchanged
    values = rain_map.load(backend, rain_map.whole_grid).values
    if layer == "rate":
        features = contour_features(domain.grid, values)
    else:
        features = contour_features(domain.grid, values, PROBABILITY.levels, kind="probability")
    period = {"lead_min": lead, "start": rain_map.start, "end": rain_map.end}
    shown = {"layer": layer, "threshold": threshold, "features": features}
    body = ContoursReply.model_validate(served.heading() | period | shown)
    return served.json_reply(body, GeoJsonResponse.media_type)
