"""The real storm that the benchmarks share: a Swiss composite of 640 x 710 cells."""

from dataclasses import replace

import numpy as np

from rainfront.archive.stream import open_archive
from rainfront.frames import Frames
from rainfront.observations import Scan
from tests.support import DATA

STEP_MIN = 5
LEAD_STEPS = 24

_FILE = DATA / "radar" / "test" / "switzerland_20150515.nc"


def storm_scans() -> list[Scan]:
    with open_archive([_FILE], print) as archive:
        return [archive.scan(entry) for entry in archive.scans]


def storm_frames() -> Frames:
    scans = storm_scans()
    times, rates_mm_h = np.array([s.time for s in scans]), np.array([s.rates_mm_h for s in scans])
    return Frames(scans[0].grid, STEP_MIN, times, rates_mm_h, "radar")


def first_hour() -> Frames:
    storm, hour = storm_frames(), slice(60 // STEP_MIN)
    return replace(storm, times=storm.times[hour], rates_mm_h=storm.rates_mm_h[hour])
