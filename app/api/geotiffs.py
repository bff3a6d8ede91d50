"""Routes for maps as Cloud-Optimized GeoTIFF."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Request, Response

from app.api.dependencies import TheBackend, TheDomain, TimeInput, listed, read_bbox
from app.api.maps import Minutes, RainMap, Threshold, check_work
from app.api.replies import big_grids
from app.api.schemas import NowcastHeading
from app.api.serving import NOT_MODIFIED, Served, TheNowcast, unchanged_reply
from rainfront.products.geotiff import Band, geotiff_bytes
from rainfront.products.layers import LAYERS, Field, LayerName, RainLayer
from rainfront.times import format_time
from workers.backend import Backend

MEDIA_TYPE = "image/tiff; application=geotiff; profile=cloud-optimized"
_FILE: dict[int | str, dict[str, Any]] = {
    200: {"content": {MEDIA_TYPE: {"schema": {"type": "string", "format": "binary"}}}}
}

router = APIRouter(prefix="/v1/domains/{domain}", tags=["maps"], responses=_FILE | NOT_MODIFIED)

Bbox = Annotated[str | None, Query(description="west,south,east,north", examples=["106,26,107,27"])]


@router.get("/nowcasts/{nowcast}/grid.tif", response_class=Response)
def get_forecast_geotiff(
    request: Request,
    backend: TheBackend,
    served: TheNowcast,
    layer: LayerName = "rate",
    leads: Annotated[
        list[str] | None, Query(description="Minutes, with commas", examples=[["60,120"]])
    ] = None,
    minutes: Minutes = None,
    threshold: Threshold = None,
    bbox: Bbox = None,
) -> Response:
    """A band for each lead. A total's band is followed by the share of its steps that are known."""
    steps = sorted({served.lead_step(lead) for lead in listed(leads)})
    maps = [
        RainMap.of_nowcast(backend, served, layer, step, minutes, threshold)
        for step in steps or _default_steps(served, layer)
    ]
    tags = NowcastHeading(**served.heading()).model_dump(exclude_none=True)
    return _reply(request, backend, maps, bbox, tags, served.nowcast.issue_time)


@router.get("/frames/{time}/grid.tif", response_class=Response)
def get_frame_geotiff(
    request: Request,
    backend: TheBackend,
    stored: TheDomain,
    end: Annotated[TimeInput, Path(alias="time")],
    layer: RainLayer = "rate",
    minutes: Minutes = None,
    bbox: Bbox = None,
) -> Response:
    """A frame's current revision, or the total of the frames up to it."""
    observed, domain = RainMap.of_frames(backend, stored, layer, end, minutes), stored.domain
    tags = {"domain": domain.name, "time": format_time(end)}
    return _reply(request, backend, [observed], bbox, tags | {"synthetic": domain.synthetic}, end)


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
    tags: Mapping[str, object],
    time: int,
) -> Response:
    earliest, domain = maps[0], maps[0].stored.domain  # it holds every frame that the others do
    window = domain.grid.window(*read_bbox(bbox)) if bbox else earliest.whole_grid
    check_work(maps)
    if unchanged := unchanged_reply(request, earliest.cache_headers):
        return unchanged
    tags = {k: str(v).lower() if isinstance(v, bool) else v for k, v in tags.items()}
    with big_grids:
        bands = [band for each in maps for band in _bands(each, each.load(backend, window))]
        body = geotiff_bytes(domain.grid.crop(*window), bands, tags)
    stamp = format_time(time).replace("-", "").replace(":", "")
    name = f"{domain.name}-{earliest.layer}-{stamp}.tif"
    saved_as = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(body, headers=earliest.cache_headers | saved_as, media_type=MEDIA_TYPE)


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
