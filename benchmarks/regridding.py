"""Time regridding a composite with cached weights against rioxarray's `reproject` with averaging.

Run with `python -m benchmarks.regridding`. The source has the grid of OPERA's European composite.
"""

import sys
import time

import numpy as np
import rioxarray  # noqa: F401  (adds `.rio` to xarray)
import xarray as xr
from rasterio.enums import Resampling
from rasterio.transform import Affine
from scipy.ndimage import gaussian_filter

from benchmarks.timing import best_times_s, report_speedup
from rainfront.arrays import Floats
from rainfront.grid import Grid
from rainfront.radar.regridding import regrid

TARGET_SPEEDUP = 5

OPERA = Grid(
    crs="+proj=laea +lat_0=55 +lon_0=10 +x_0=1950000 +y_0=-2100000 +ellps=WGS84",
    x_first=1000,
    y_first=-1000,
    dx=2000,
    dy=-2000,
    columns=1900,
    rows=2200,
)
TARGETS = {
    "Europe at 0.05 degrees": Grid(
        x_first=-10, y_first=70, dx=0.05, dy=-0.05, columns=800, rows=700
    ),
    "Germany at 1 km": Grid(
        crs="EPSG:25832", x_first=2.5e5, y_first=6.12e6, dx=1000, dy=-1000, columns=700, rows=900
    ),
}


def composite() -> Floats:
    """Showers in a disc of coverage."""
    noise = gaussian_filter(np.random.default_rng(0).normal(size=OPERA.shape), 6)
    rates_mm_h = np.expm1(np.maximum(2 * noise / noise.std() - 2, 0)).astype(np.float32)
    rows, columns = np.ogrid[: OPERA.rows, : OPERA.columns]
    rates_mm_h[np.hypot(rows - OPERA.rows / 2, columns - OPERA.columns / 2) > 850] = np.nan
    return rates_mm_h


def compare(title: str, rates_mm_h: Floats, target: Grid) -> bool:
    array = xr.DataArray(rates_mm_h, {"y": OPERA.y, "x": OPERA.x})
    array = array.rio.write_crs(OPERA.crs).rio.write_nodata(np.nan)
    left, top = target.x_first - target.dx / 2, target.y_first - target.dy / 2
    place = Affine(target.dx, 0, left, 0, target.dy, top)

    def ours() -> Floats:
        return regrid(rates_mm_h, OPERA, target)

    def peer() -> Floats:
        return array.rio.reproject(
            target.crs, shape=target.shape, transform=place, resampling=Resampling.average
        ).to_numpy()

    start = time.perf_counter()
    regridded = ours()
    first_s = time.perf_counter() - start
    times_s = best_times_s({"rainfront": ours, "rioxarray reproject (average)": peer})
    fast_enough = report_speedup(title, times_s, target=TARGET_SPEEDUP)
    print(f"  first scan, with the weights: {first_s:.1f} s")
    print(f"  mean rain, over the peer's: {np.nanmean(regridded) / np.nanmean(peer()):.4f}")
    return fast_enough


def main() -> bool:
    rates_mm_h = composite()
    results = [
        compare(f"{OPERA.rows} x {OPERA.columns} onto {name}", rates_mm_h, target)
        for name, target in TARGETS.items()
    ]
    return all(results)


if __name__ == "__main__":
    sys.exit(not main())
