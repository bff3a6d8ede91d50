"""Time one frame of 1,835 stations on the `guizhou` grid against `scipy.interpolate.griddata`.

Run with `python -m benchmarks.gridding`. Each frame has its own silent stations, as in service.
"""

import sys
import time

import numpy as np
from scipy.interpolate import griddata
from threadpoolctl import threadpool_limits

from benchmarks.timing import best_times_s, report_speedup
from rainfront.domain import make_domain
from rainfront.gridding import Gridder
from rainfront.observations import Station

STATIONS = 1835
FRAMES = 20
SILENT_SHARE = 0.03
TARGET_SPEEDUP = 100


def main() -> bool:
    domain = make_domain("guizhou", preset="guizhou")
    grid, random = domain.grid, np.random.default_rng(0)
    lon, lat = (random.uniform(axis[0], axis[-1], STATIONS) for axis in (grid.x, grid.y))
    stations = tuple(map(Station, map(str, range(STATIONS)), lat, lon))
    frames = random.gamma(0.3, 8, (FRAMES, STATIONS))
    frames[random.random(frames.shape) < SILENT_SHARE] = np.nan
    cells = tuple(np.meshgrid(grid.x, grid.y))

    start = time.perf_counter()
    gridder = Gridder(grid, stations, domain.gauges.reach_km)
    print(f"Weights, computed once: {1000 * (time.perf_counter() - start):.1f} ms")

    def ours() -> None:
        for rates_mm_h in frames:
            gridder(rates_mm_h)

    def peer() -> None:
        for rates_mm_h in frames:
            reporting = np.isfinite(rates_mm_h)
            griddata((lon[reporting], lat[reporting]), rates_mm_h[reporting], cells)

    with threadpool_limits(1):  # on a busy machine, BLAS threads slow griddata tenfold
        times_s = best_times_s({"rainfront": ours, "scipy griddata (linear)": peer})
    return report_speedup(
        f"One frame, {STATIONS:,} stations onto {grid.rows} x {grid.columns}",
        {name: time_s / FRAMES for name, time_s in times_s.items()},
        target=TARGET_SPEEDUP,
    )


if __name__ == "__main__":
    sys.exit(not main())
