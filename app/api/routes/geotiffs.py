"""Routes for maps as Cloud-Optimized GeoTIFF."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated

from fastapi import APIRouter, Path, Request, Response

from app.api import lanes
from app.api.dependencies import (
    BboxQuery,
    LeadsQuery,
    TheBackend,
    TheDomain,
    TimeInput,
    listed,
    read_bbox,
)
from app.api.rain_maps import Minutes, RainMap, Threshold, check_work, load_maps
from app.api.replies import NOT_MODIFIED, file_reply, not_modified, sends_file
from app.api.served import Served, TheNowcast
from rainfront.products.geotiff import Band, geotiff_bytes
from rainfront.products.layers import LAYERS, Field, LayerName, RainLayer
from rainfront.times import Time, format_time
from workers.backend import Backend

MEDIA_TYPE = "image/tiff; application=geotiff; profile=cloud-optimized"

router = APIRouter(
    prefix="/v1/domains/{domain}", tags=["maps"], responses=sends_file(MEDIA_TYPE) | NOT_MODIFIED
)


@router.get("/nowcasts/{nowcast}/grid.tif", response_class=Response, dependencies=[lanes.BIG_GRIDS])
def get_forecast_geotiff(
    request: Request,
    backend: TheBackend,
    served: TheNowcast,
    layer: LayerName = "rate",
    leads: LeadsQuery = None,
    minutes: Minutes = None,
    threshold: Threshold = None,
    bbox: BboxQuery = None,
) -> Response:
    """A band for each lead. A total's band is followed by the share of its steps that are known."""
    steps = sorted({served.lead_step(lead) for lead in listed(leads)})
    maps = [
        RainMap.of_nowcast(backend, served, layer, step, minutes, threshold)
        for step in steps or _default_steps(served, layer)
    ]
    return _reply(request, backend, maps, bbox, served.file_tags(), served.nowcast.issue_time)


@router.get("/frames/{time}/grid.tif", response_class=Response, dependencies=[lanes.BIG_GRIDS])
def get_frame_geotiff(
    request: Request,
    backend: TheBackend,
    stored: TheDomain,
    end: Annotated[TimeInput, Path(alias="time")],
    layer: RainLayer = "rate",
    minutes: Minutes = None,
    bbox: BboxQuery = None,
) -> Response:
    """A frame's current revision, or the total of the frames up to it."""
    observed, domain = RainMap.of_frames(backend, stored, layer, end, minutes), stored.domain
    tags = {"domain": domain.name, "time": format_time(end)}
    tags["synthetic"] = str(domain.synthetic).lower()
    return _reply(request, backend, [observed], bbox, tags, end)


def _default_steps(served: Served, layer: LayerName) -> Sequence[int]:
    last, per_hour = served.nowcast.lead_steps, 60 // served.stored.domain.step_min
    if layer == "total-probability":
        return range(per_hour, last + 1, per_hour) or [last]  # which is refused, with the cause
    return [last] if layer == "total" else range(1, last + 1)


def _reply(
    request: Request,
    backend: Backend,
    maps: Sequence[RainMap],
    bbox: str | None,
    tags: Mapping[str, str],
    time: Time,
) -> Response:
    earliest, domain = maps[0], maps[0].stored.domain  # it holds every frame that the others do
    window = domain.grid.window(*read_bbox(bbox)) if bbox else earliest.whole_grid
    check_work(maps)
    if unchanged := not_modified(request, earliest.cache_headers):
        return unchanged
    fields = zip(maps, load_maps(backend, maps, window), strict=True)
    bands = [band for each, field in fields for band in _bands(each, field)]
    body = geotiff_bytes(domain.grid.crop(*window), bands, tags)
    name = f"{domain.name}-{earliest.layer}"
    return file_reply(body, name, time, earliest.cache_headers, ".tif", MEDIA_TYPE)


def _bands(rain_map: RainMap, field: Field) -> Iterator[Band]:
    layer = LAYERS[rain_map.layer]
    start, end = format_time(rain_map.start), format_time(rain_map.end)
    tags: dict[str, object] = {"start": start, "end": end}
    title = layer.title
    if rain_map.threshold is not None:
        title += f" of {rain_map.threshold:g} {layer.threshold_unit} or more"
        tags |= {"threshold": rain_map.threshold, "threshold_unit": layer.threshold_unit}
    yield Band(
        field.values, f"{title}, {start}/{end}", layer.unit, tags | {"layer": rain_map.layer}
    )
    if field.known_fraction is not None:
        tags |= {"layer": "known-fraction"}
        yield Band(field.known_fraction, f"Known fraction, {start}/{end}", "1", tags)
