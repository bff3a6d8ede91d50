"""The leave-one-out studies of gridding and merging, and merging's speed against kriging.

Run with `python -m benchmarks.analysis [gridding] [merging] [speed]`; all three by default.
"""

import sys

from threadpoolctl import threadpool_limits

from benchmarks.analysis_gauges import read_wet_hours, report_gridding
from benchmarks.analysis_radar import read_openmrg, read_radolan, report_merging, report_speed
from rainfront.archive.grid_fitting import Resolution
from tests.support import DATA

GAUGES = DATA / "gauges"
TARGET_GAIN = 0.18
TARGET_MERGED_MM = 0.33
TARGET_SPEEDUP = 50


def gridding() -> bool:
    validation, test = (
        [read_wet_hours(path) for path in sorted((GAUGES / "phoenix" / split).glob("*.nc"))]
        for split in ("validation", "test")
    )
    studies = [
        report_gridding("Phoenix test", test),
        report_gridding("Phoenix validation", validation),
        report_gridding("Singapore", [read_wet_hours(GAUGES / "singapore.nc")]),
        report_gridding("Emilia-Romagna", [read_wet_hours(GAUGES / "openrainer.nc")]),
    ]
    report_gridding("Phoenix test, 0.01 degree cells", test, Resolution(0.01, "deg"))
    report_gridding("Phoenix test, 0.125 degree cells", test, Resolution(0.125, "deg"))
    ours_mm, _, nearest_mm = studies[0][0]
    no_worse = all(rmse_mm[0] <= rmse_mm[1] and kept[0] >= kept[1] for rmse_mm, kept in studies)
    return no_worse and ours_mm <= (1 - TARGET_GAIN) * nearest_mm


def merging() -> bool:
    report_merging("OpenMRG", read_openmrg(GAUGES))
    return report_merging("RADOLAN", read_radolan(GAUGES / "radolan_hour")) <= TARGET_MERGED_MM


def speed() -> bool:
    return report_speed(read_radolan(GAUGES / "radolan_hour"), target=TARGET_SPEEDUP)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (gridding, merging, speed)}
    with threadpool_limits(1):
        passed = [parts[name]() for name in sys.argv[1:] or parts]
    sys.exit(not all(passed))
