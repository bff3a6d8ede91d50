"""Time the checking, filling and gridding of one live minute as the network grows tenfold.

Run with `python -m benchmarks.quality`. Rain falls on a third of the gauges and 3 % are silent.
"""

import sys
import time
from collections.abc import Callable

import numpy as np

from benchmarks.timing import best_times_s
from rainfront.gauges.gridding import Gridder
from rainfront.grid import Grid
from rainfront.observations import Station
from rainfront.quality import FILL_CONTEXT_MIN, LOOKBACK_MIN, check, fill_gaps

GUIZHOU_STATIONS = 1835
STEP_MIN = 6
MOST_GROWTH = 12


def live_minute(count: int, area: float) -> dict[str, Callable[[], object]]:
    """The work of one minute for `count` gauges on `area` times the `guizhou` grid."""
    columns, rows = round(53 * area**0.5), round(41 * area**0.5)
    grid = Grid(
        x_first=103.5, y_first=27 - rows / 16, dx=0.125, dy=0.125, columns=columns, rows=rows
    )
    random = np.random.default_rng(0)
    lon, lat = (random.uniform(axis[0], axis[-1], count) for axis in (grid.x, grid.y))
    stations = tuple(map(Station, map(str, range(count)), lat.tolist(), lon.tolist()))
    judged_min = STEP_MIN + FILL_CONTEXT_MIN
    minute = np.arange(LOOKBACK_MIN + judged_min)[:, None]
    bands = np.maximum(np.sin(4 * (lon + lat) - minute / 40) - 0.5, 0)
    amounts_mm = (0.1 * random.poisson(4 * bands)).astype(np.float32)
    amounts_mm[:, random.random(count) < 0.03] = np.nan
    amounts_mm[random.random(amounts_mm.shape) < 0.002] = np.nan
    gridder = Gridder(grid, stations, 25)

    def whole() -> None:
        flags = check(amounts_mm, stations, judged_min, period_min=1)
        filled_mm, _ = fill_gaps(np.where(flags, np.nan, amounts_mm[-judged_min:]), stations)
        gridder(filled_mm[-STEP_MIN:].sum(axis=0))

    return {"check": lambda: check(amounts_mm, stations, STEP_MIN, period_min=1), "whole": whole}


def main() -> bool:
    networks = {
        "311, same density": live_minute(311, 311 / GUIZHOU_STATIONS),
        "1,835": live_minute(GUIZHOU_STATIONS, 1),
        "18,350, same density": live_minute(10 * GUIZHOU_STATIONS, 10),
        "18,350, same area": live_minute(10 * GUIZHOU_STATIONS, 1),
    }
    # CPU time, because on a busy machine wall time charges only the long calls for waiting.
    check_s, whole_s = (
        best_times_s({name: work[part] for name, work in networks.items()}, 30, time.process_time)
        for part in ("check", "whole")
    )
    print(f"{'Stations':22} check {STEP_MIN} min   check, fill, grid   against 1,835")
    for name in networks:
        print(
            f"{name:22} {1000 * check_s[name]:8.2f} ms {1000 * whole_s[name]:16.2f} ms"
            f" {whole_s[name] / whole_s['1,835']:15.1f}"
        )
    return whole_s["18,350, same density"] <= MOST_GROWTH * whole_s["1,835"]


if __name__ == "__main__":
    sys.exit(not main())
