"""Tiles of a 2200 x 1900 composite that no cache holds, beside GDAL's warper on the same rain."""

import sys
import tempfile
from collections.abc import Callable
from functools import partial

import numpy as np
import xarray as xr
from rasterio import Affine
from rasterio.transform import from_bounds
from rasterio.warp import Resampling, reproject

from app.api.rain_maps import RainMap
from app.api.routes import tiles
from app.api.served import find_served
from benchmarks.timing import best_times_s
from rainfront.arrays import Floats
from rainfront.grid import Grid
from rainfront.products.tile_cover import Tile, tile_cover
from tests.harness import NOON, Harness, InlineChild
from tests.support import DATA
from tests.tile_reading import WORLD_M, locate
from workers import runner

EUROPE = Grid(
    crs="+proj=laea +lat_0=55 +lon_0=10 +ellps=WGS84",
    **{"x_first": -19e5, "y_first": 21e5, "dx": 2000, "dy": -2000, "columns": 1900, "rows": 2200},
)
ZOOMS = (0, 3, 4, 5, 6, 8, 12)
# A map's first tile reads the rain, and the others find it in memory.
FIRST_TILE_LIMIT_MS = {"frame": 50, "rate": 150, "probability": 150, "2 h total": 600}
NEXT_TILE_LIMIT_MS = 10


def wet_europe() -> Floats:
    """A Swiss storm, side by side until it fills the grid."""
    with xr.open_dataset(DATA / "radar" / "test" / "switzerland_20150515.nc") as composite:
        storm = composite.precipitation_rate[11].to_numpy()
    return np.tile(storm, (4, 3))[: EUROPE.rows, : EUROPE.columns].astype(np.float32)


def warp(rates_mm_h: Floats, tile: Tile) -> None:
    side_m = WORLD_M / 2**tile.zoom
    west, north = tile.x * side_m - WORLD_M / 2, WORLD_M / 2 - tile.y * side_m
    left, top = EUROPE.x_first - EUROPE.dx / 2, EUROPE.y_first - EUROPE.dy / 2
    reproject(
        rates_mm_h,
        np.empty((256, 256), np.float32),
        src_transform=Affine(EUROPE.dx, 0, left, 0, EUROPE.dy, top),
        src_crs=EUROPE.crs,
        src_nodata=np.nan,
        dst_transform=from_bounds(west, north - side_m, west + side_m, north, 256, 256),
        dst_crs="EPSG:3857",
        resampling=Resampling.max,
    )


def draw(service: Harness, rain_map: RainMap, tile: Tile, *, first: bool) -> None:
    tile_cover.cache_clear()
    if first:
        tiles._marks.cache_clear()
    tiles._draw(service.backend, rain_map, tile, "hatched")


def main() -> int:
    runner.start_child = InlineChild
    rates_mm_h, reached = wet_europe(), True
    with tempfile.TemporaryDirectory() as folder:
        url = f"sqlite:///{folder}/rain.sqlite"
        service = Harness(None, url, grid=EUROPE, step_min=5, model="optical-flow")
        for minute in 5, 10:
            service.send_radar(minute, np.roll(rates_mm_h, minute // 2, 1), EUROPE, period_min=5)
        backend, stored = service.backend, service.stored
        of_nowcast = partial(RainMap.of_nowcast, backend, find_served(backend, stored, "latest"))
        maps = {
            "frame": RainMap.of_frames(backend, stored, "rate", NOON + 600, None),
            "rate": of_nowcast("rate", 6, None, None),
            "probability": of_nowcast("total-probability", 12, None, 2.5),
            "2 h total": of_nowcast("total", 24, None, None),
        }
        print("ms at zoom", *(f"{name:>12}" for name in (*maps, "next tile", "GDAL's warp")))
        for zoom in ZOOMS:
            tile = Tile(*locate(12, 52, zoom)[0])
            calls: dict[str, Callable[[], object]] = {
                name: partial(draw, service, rain_map, tile, first=True)
                for name, rain_map in maps.items()
            }
            calls["next"] = partial(draw, service, maps["2 h total"], tile, first=False)
            calls["GDAL"] = partial(warp, rates_mm_h, tile)
            times_ms = {name: 1000 * time_s for name, time_s in best_times_s(calls, 3).items()}
            print(f"{zoom:10}", *(f"{time_ms:12.1f}" for time_ms in times_ms.values()))
            limits_ms = FIRST_TILE_LIMIT_MS | {"next": NEXT_TILE_LIMIT_MS}
            reached &= all(times_ms[name] <= limit for name, limit in limits_ms.items())
    return 0 if reached else 1


if __name__ == "__main__":
    sys.exit(main())
