"""Time one frame of 1,835 stations on the `guizhou` grid against `scipy.interpolate.griddata`.

Run with `python -m benchmarks.gridding`. Each frame has its own silent stations, as in service.
Ten times the stations are timed too, to show that the cost grows no faster than their number.
"""

import sys
import time
from collections.abc import Callable

import numpy as np
from scipy.interpolate import griddata
from threadpoolctl import threadpool_limits

from benchmarks.timing import best_times_s, report_speedup
from rainfront.domain import make_domain
from rainfront.gauges.gridding import Gridder
from rainfront.observations import Station

STATIONS = 1835
FRAMES = 20
SILENT_SHARE = 0.03
TARGET_SPEEDUP = 100
MAX_GROWTH = 12
DOMAIN = make_domain("guizhou", preset="guizhou")


def contenders(count: int) -> tuple[Callable[[], None], Callable[[], None]]:
    """Ours and the peer, each gridding the same frames of `count` stations."""
    grid, random = DOMAIN.grid, np.random.default_rng(0)
    lon, lat = (random.uniform(axis[0], axis[-1], count) for axis in (grid.x, grid.y))
    stations = tuple(map(Station, map(str, range(count)), lat, lon))
    frames = random.gamma(0.3, 8, (FRAMES, count))
    frames[random.random(frames.shape) < SILENT_SHARE] = np.nan
    cells = tuple(np.meshgrid(grid.x, grid.y))

    start = time.perf_counter()
    gridder = Gridder(grid, stations, DOMAIN.gauges.reach_km)
    print(f"Weights of {count:,} stations, once: {1000 * (time.perf_counter() - start):.1f} ms")

    def ours() -> None:
        for rates_mm_h in frames:
            gridder(rates_mm_h)

    def peer() -> None:
        for rates_mm_h in frames:
            reporting = np.isfinite(rates_mm_h)
            griddata((lon[reporting], lat[reporting]), rates_mm_h[reporting], cells)

    return ours, peer


def main() -> bool:
    ours, peer = contenders(STATIONS)
    tenfold, _ = contenders(10 * STATIONS)
    with threadpool_limits(1):  # on a busy machine, BLAS threads slow griddata tenfold
        times_s = best_times_s({"rainfront": ours, "scipy griddata (linear)": peer})
        small_s, large_s = best_times_s({"small": ours, "large": tenfold}).values()
    fast = report_speedup(
        f"One frame, {STATIONS:,} stations onto {DOMAIN.grid.rows} x {DOMAIN.grid.columns}",
        {name: time_s / FRAMES for name, time_s in times_s.items()},
        target=TARGET_SPEEDUP,
    )
    print(f"Ten times the stations: {large_s / small_s:.1f} times the time (limit: {MAX_GROWTH})")
    return fast and large_s <= MAX_GROWTH * small_s


if __name__ == "__main__":
    sys.exit(not main())
