"""Routes for XYZ tiles."""

import threading
from typing import Annotated, Literal

import numpy as np
from cachetools import LRUCache, cached
from fastapi import APIRouter, Depends, Path, Query, Request, Response
from numpy.typing import NDArray

from app.api import lanes
from app.api.dependencies import TheBackend, TheDomain, TimeInput
from app.api.rain_maps import Minutes, RainMap, Threshold, check_work
from app.api.replies import NOT_MODIFIED, not_modified, sends_file
from app.api.served import TheNowcast
from rainfront.errors import NotFoundError
from rainfront.products import tiles
from rainfront.products.layers import LAYERS, LayerName, RainLayer
from rainfront.products.tile_cover import TILE_PIXELS, Tile, TileCover, tile_cover
from rainfront.storage.nowcasts import Window
from rainfront.storage.packing import CHUNK_CELLS
from workers.backend import Backend

router = APIRouter(prefix="/v1", tags=["maps"])

MAX_ZOOM = 24

_KEPT_BYTES = 160_000_000  # a loop of three hours on 2200 x 1900
_FINAL = {"Cache-Control": "private, max-age=3600"}
_PNG = sends_file("image/png") | NOT_MODIFIED
_loading = threading.Semaphore(4)

Outside = Annotated[
    Literal["hatched", "clear"], Query(description="How to draw what lies beyond the domain")
]


async def _tile(
    z: Annotated[int, Path(ge=0, le=MAX_ZOOM, examples=[6])],
    x: Annotated[int, Path(ge=0, examples=[50])],
    y: Annotated[int, Path(ge=0, examples=[27])],
) -> Tile:
    if max(x, y) >= 2**z:
        raise NotFoundError(f"no such tile; at zoom {z}, x and y run from 0 to {2**z - 1}")
    return Tile(z, x, y)


TheTile = Annotated[Tile, Depends(_tile)]


@router.get(
    "/domains/{domain}/nowcasts/{nowcast}/tiles/{lead}/{z}/{x}/{y}.png",
    response_class=Response,
    responses=_PNG,
    dependencies=[lanes.MAPS],
)
def get_forecast_tile(
    request: Request,
    backend: TheBackend,
    served: TheNowcast,
    lead: Annotated[int, Path(description="Minutes; the layer's period ends here", examples=[60])],
    tile: TheTile,
    layer: LayerName = "rate",
    minutes: Minutes = None,
    threshold: Threshold = None,
    outside: Outside = "hatched",
) -> Response:
    """Dry is clear, and unknown is hatched. A tile of `latest` is crossed out once it is stale."""
    step = served.lead_step(str(lead))
    rain_map = RainMap.of_nowcast(backend, served, layer, step, minutes, threshold)
    is_latest = request.path_params["nowcast"] == "latest"
    reply = not_modified(request, rain_map.cache_headers) or _draw(
        backend, rain_map, tile, outside, crossed_out=is_latest and served.stale
    )
    if rain_map.is_final and not is_latest:
        reply.headers.update(_FINAL)
    return reply


@router.get(
    "/domains/{domain}/frames/{time}/tiles/{z}/{x}/{y}.png",
    response_class=Response,
    responses=_PNG,
    dependencies=[lanes.MAPS],
)
def get_frame_tile(
    request: Request,
    backend: TheBackend,
    stored: TheDomain,
    end: Annotated[TimeInput, Path(alias="time")],
    tile: TheTile,
    layer: RainLayer = "rate",
    minutes: Minutes = None,
    outside: Outside = "hatched",
) -> Response:
    """A frame's current revision, or the total of the frames up to it."""
    rain_map = RainMap.of_frames(backend, stored, layer, end, minutes)
    reply = not_modified(request, rain_map.cache_headers) or _draw(backend, rain_map, tile, outside)
    if rain_map.is_final:
        reply.headers.update(_FINAL)
    return reply


def _draw(
    backend: Backend, rain_map: RainMap, tile: Tile, outside: str, *, crossed_out: bool = False
) -> Response:
    check_work([rain_map])
    beyond = tiles.CLEAR if outside == "clear" else tiles.HATCHED
    if under := tile_cover(rain_map.stored.domain.grid, tile):
        marks = under.highest(_marks_under(backend, rain_map, under), beyond)
    else:
        marks = np.full((TILE_PIXELS, TILE_PIXELS), beyond, np.uint8)
    png = tiles.tile_png(LAYERS[rain_map.layer].scale, marks, crossed_out=crossed_out)
    return Response(png, headers=rain_map.cache_headers, media_type="image/png")


def _marks_under(backend: Backend, rain_map: RainMap, under: TileCover) -> NDArray[np.uint8]:
    """Reads a wider window, which the neighbouring tiles can share."""
    (rows, columns), grid = under.window, rain_map.stored.domain.grid
    share = (rows.stop - rows.start) * (columns.stop - columns.start) / (grid.rows * grid.columns)
    if rain_map.observed or share > 1 / 16:  # a frame is stored in one piece
        return _marks(backend, rain_map, rain_map.whole_grid)[rows, columns]
    wider = _whole_chunks(rows, grid.rows), _whole_chunks(columns, grid.columns)
    marks = _marks(backend, rain_map, wider)
    top, left = (each.start for each in wider)
    return marks[rows.start - top : rows.stop - top, columns.start - left : columns.stop - left]


def _whole_chunks(cells: slice, count: int) -> slice:
    stop = min(cells.stop + -cells.stop % CHUNK_CELLS, count)
    return slice(cells.start - cells.start % CHUNK_CELLS, stop)


# A map asks for a dozen tiles at once. With a condition, they wait for one reading.
@cached(
    LRUCache(_KEPT_BYTES, getsizeof=lambda marks: marks.nbytes),
    key=lambda _, rain_map, window: (rain_map.identity, str(window)),
    condition=threading.Condition(),
)
def _marks(backend: Backend, rain_map: RainMap, window: Window) -> NDArray[np.uint8]:
    with _loading:
        return tiles.cell_marks(LAYERS[rain_map.layer].scale, rain_map.load(backend, window))
