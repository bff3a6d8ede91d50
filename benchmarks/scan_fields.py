"""Measure, on real radar, what interpolation along the motion gains and what cleaning removes.

Run with `python -m benchmarks.scan_fields [FILE...]`, on CF NetCDF sequences 2 or 5 minutes apart.
By default they are the three of the test split.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from rainfront.domain import make_domain
from rainfront.observations import Scan
from rainfront.radar.clutter import (
    LOOKBACK_S,
    remove_speckle,
    speckle_cells,
    without_standing_clutter,
)
from rainfront.radar.scan_fields import scan_field
from rainfront.readers.opening import open_source
from rainfront.readers.sources import GridSource
from tests.support import DATA

TEST_SEQUENCES = ("germany_20180519", "netherlands_20110910", "switzerland_20150515")
SCANS = 36
CLUTTER_MM_H = 20
PLANTED_APART_CELLS = 16


def wettest_scans(path: Path) -> list[Scan]:
    with open_source(path) as source:
        assert isinstance(source, GridSource)
        firsts = range(0, len(source.times) - SCANS + 1, SCANS)
        first = max(firsts, key=lambda at: np.nansum(source.read(at + SCANS // 2).rates_mm_h))
        return [source.read(first + index) for index in range(SCANS)]


def means(scans: list[Scan], count: int) -> list[Scan]:
    """The means of `count` scans each."""
    groups = (scans[at : at + count] for at in range(0, len(scans) - count + 1, count))
    return [
        replace(
            group[-1],
            period_s=sum(scan.period_s or 0 for scan in group),
            rates_mm_h=np.mean([scan.rates_mm_h for scan in group], axis=0),
        )
        for group in groups
    ]


def interpolation(scans: list[Scan], *, snapshots: bool) -> tuple[float, float]:
    """Our RMSE over that of blending, and our volume over blending's.

    The sequence is thinned or averaged to a slower radar, which is put on a still longer step
    whose true means are known: 10 minutes on 12 from 2-minute data, and 15 on 20 from 5-minute.
    """
    count = 5 if scans[0].period_s == 120 else 3
    slow, truths = means(scans, count), means(scans, count + 1)[:-1]
    if snapshots:
        middles = scans[count // 2 :: count]
        slow = [replace(a, rates_mm_h=b.rates_mm_h) for a, b in zip(slow, middles, strict=False)]
    step_min = (truths[0].period_s or 0) // 60
    domain = make_domain("d", grid=scans[0].grid, step_min=step_min, horizon_min=step_min)
    held = [slow[index // count].rates_mm_h for index in range(len(truths) * (count + 1))]
    blends = np.reshape(held, (len(truths), -1, *domain.grid.shape)).mean(axis=1)
    ours = np.array([scan_field(domain, truth.time, slow) for truth in truths])
    true = np.array([truth.rates_mm_h for truth in truths])
    known = np.isfinite(blends + true)
    blend_mm_h, ours_mm_h = (np.mean((each - true)[known] ** 2) ** 0.5 for each in (blends, ours))
    return ours_mm_h / blend_mm_h, ours[known].sum() / blends[known].sum()


def cleaning(scans: list[Scan]) -> tuple[float, float, float]:
    """The shares of rain taken as speckle and as clutter, and of planted clutter removed."""
    planted = np.zeros(scans[0].grid.shape, np.float32)
    planted[8::PLANTED_APART_CELLS, 8::PLANTED_APART_CELLS] = CLUTTER_MM_H
    planted += np.roll(planted, 1, 0) + np.roll(planted, 1, 1) + np.roll(planted, (1, 1), (0, 1))
    random = np.random.default_rng(0)
    dirty = [
        replace(
            s,
            rates_mm_h=s.rates_mm_h
            + planted * random.lognormal(0, 0.5, planted.shape).astype("f4"),
        )
        for s in scans
    ]
    totals = np.zeros(5)
    for scan, with_clutter in zip(scans, dirty, strict=True):
        if scan.time >= scans[0].time + LOOKBACK_S:
            rain, despeckled = scan.rates_mm_h, scan.rates_mm_h.copy()
            remove_speckle(despeckled, speckle_cells(scan.grid))
            parts = (
                rain,
                rain - despeckled,
                rain - without_standing_clutter(scan, scans),
                with_clutter.rates_mm_h - rain,
                with_clutter.rates_mm_h - without_standing_clutter(with_clutter, dirty),
            )
            totals += [np.nansum(part) for part in parts]
    return totals[1] / totals[0], totals[2] / totals[0], totals[4] / totals[3]


def main(paths: list[Path]) -> None:
    print("RMSE and volume over blending's, from snapshots and from means;")
    print("rain taken as speckle and as clutter; planted clutter removed")
    row = "{:24} {:.2f} {:.4f}  {:.2f} {:.4f}  {:.3%} {:.3%}  {:.0%}"
    for path in paths:
        scans = wettest_scans(path)
        moved = (*interpolation(scans, snapshots=True), *interpolation(scans, snapshots=False))
        print(row.format(path.stem, *moved, *cleaning(scans)))


if __name__ == "__main__":
    tested = [DATA / "radar" / "test" / f"{name}.nc" for name in TEST_SEQUENCES]
    main([Path(name) for name in sys.argv[1:]] or tested)
