"""Routes for a nowcast's rain: as a grid, as contours and at a point."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from app.api.dependencies import TheBackend, listed, read_bbox
from app.api.replies import NETCDF, GeoJsonResponse, big_grids, netcdf_reply
from app.api.schemas import ContoursReply, NowcastHeading, PointReply
from app.api.serving import NOT_MODIFIED, TheNowcast, not_modified
from rainfront.errors import InputError
from rainfront.products import point
from rainfront.products.contours import contour_features
from rainfront.products.netcdf import forecast_bytes

router = APIRouter(
    prefix="/v1/domains/{domain}/nowcasts/{nowcast}", tags=["nowcasts"], responses=NOT_MODIFIED
)


@router.get("/grid.nc", response_class=Response, responses=NETCDF)
def get_grid(
    request: Request,
    backend: TheBackend,
    served: TheNowcast,
    bbox: Annotated[
        str | None, Query(description="west,south,east,north", examples=["106,26,107,27"])
    ] = None,
    leads: Annotated[
        list[str] | None, Query(description="Minutes, with commas", examples=[["6,30,120"]])
    ] = None,
) -> Response:
    """CF NetCDF, cut to the cells that touch `bbox` and to some `leads`."""
    window = served.stored.domain.grid.window(*read_bbox(bbox)) if bbox else None
    steps = sorted({served.lead_step(lead) for lead in listed(leads)})
    if unchanged := not_modified(request, served):
        return unchanged
    about = NowcastHeading(**served.heading()).model_dump(
        include={"id", "domain", "stale", "stale_after", "replay", "synthetic"}
    )
    attributes = {k: str(v).lower() if isinstance(v, bool) else v for k, v in about.items()}
    with big_grids:
        body = forecast_bytes(served.load(backend, steps, window), attributes)
    name = served.stored.domain.name
    return netcdf_reply(body, name, served.nowcast.issue_time, served.cache_headers)


@router.get("/contours.geojson", response_model=ContoursReply, response_class=GeoJsonResponse)
def get_contours(
    request: Request,
    backend: TheBackend,
    served: TheNowcast,
    lead: Annotated[
        int | None, Query(description="Minutes; the first step where left out", examples=[30])
    ] = None,
) -> Response:
    """Bands of rain rate, and the area where the rain is unknown."""
    step = 1 if lead is None else served.lead_step(str(lead))
    if unchanged := not_modified(request, served):
        return unchanged
    frames = served.load(backend, [step]).frames
    body = ContoursReply(
        **served.heading(),
        lead_min=step * frames.step_min,
        start=frames.times[0] - served.stored.domain.step_s,
        end=frames.times[0],
        features=contour_features(frames.grid, frames.rates_mm_h[0]),
    )
    return served.json_reply(body, GeoJsonResponse.media_type)


@router.get("/point", response_model=PointReply)
def get_point(
    request: Request,
    backend: TheBackend,
    served: TheNowcast,
    lat: Annotated[float, Query(ge=-90, le=90, examples=[26.58])],
    lon: Annotated[float, Query(ge=-180, le=360, examples=[106.71])],
) -> Response:
    """The series of the cell that holds the point, its totals, and when rain starts and ends."""
    domain = served.stored.domain
    row, column, inside = map(int, domain.grid.cells_at(lon, lat))
    if not inside:
        west, south, east, north = domain.grid.bbox()
        raise InputError(
            f"lat {lat:g}, lon {lon:g} is outside domain {domain.name}, which lies within "
            f"lat {south:.4f} to {north:.4f} and lon {west:.4f} to {east:.4f}"
        )
    if unchanged := not_modified(request, served):
        return unchanged
    cell = slice(row, row + 1), slice(column, column + 1)
    rates_mm_h = served.load(backend, window=cell).frames.rates_mm_h[:, 0, 0]
    series = served.nowcast.issue_time, domain.step_min, rates_mm_h
    cell_lon, cell_lat = (round(float(each), 6) for each in domain.grid.lon_lat(row, column))
    facts = {"lat": lat, "lon": lon, "cell_lat": cell_lat, "cell_lon": cell_lon}
    rain = {
        "series": point.steps(*series),
        "hourly_totals": point.hourly_totals(*series),
        "total": point.total(*series),
        "rain": point.first_spell(*series),
    }
    return served.json_reply(PointReply.model_validate(served.heading() | facts | rain))
