"""Measure gauge quality control on real rain, untouched and with faults planted.

Run with `python -m benchmarks.quality_faults [--split test]`. docs/data/quality.md defines the
measures.
"""

import argparse
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import xarray as xr
from scipy.spatial.distance import cdist

from rainfront.arrays import Floats, Integers
from rainfront.earth import earth_centred_km
from rainfront.gauges.gridding import gridder_for
from rainfront.grid import Grid
from rainfront.observations import Station
from rainfront.quality import LOOKBACK_MIN, Flag, check, fill_gaps
from tests.support import DATA

GAUGES = DATA / "gauges"
DAY_MIN = 1440
STORM_GAUGES = 10
NEIGHBOURS = 5
FAULTS_AT_ONCE = 8
WET_FAULT_MIN = 240
STEP_MIN = 6
COARSE_PERIODS_MIN = (5, 15, 60)
PHOENIX_GRID = Grid(x_first=-113.4, y_first=32.6, dx=0.05, dy=0.05, columns=45, rows=37)


class Record:
    """A file of gauges, held as packed integers and unpacked by the stretch."""

    def __init__(self, path: Path, period_min: int = 1, times: slice = slice(None)) -> None:
        with xr.open_dataset(path, mask_and_scale=False) as file:
            rain = file.rainfall_amount.sel(time=times)
            self._packed, self._attributes = rain.values, rain.attrs
            self.stations = tuple(
                map(Station, map(str, file.id.values), file.lat.values, file.lon.values)
            )
        self.period_min = period_min
        self.minutes = self._packed.shape[1] * period_min

    def amounts_mm(self, start: int, stop: int) -> Floats:
        """(minute, station), cut short at the ends of the record."""
        packed = self._packed[:, max(start, 0) // self.period_min : stop // self.period_min].T
        per_min = self._attributes["scale_factor"] / self.period_min
        amounts_mm = (packed * per_min).astype(np.float32, order="C")
        amounts_mm[packed == self._attributes["_FillValue"]] = np.nan
        return amounts_mm.repeat(self.period_min, axis=0)

    def check(self, amounts_mm: Floats, minutes: int) -> Integers:
        return check(amounts_mm, self.stations, minutes, period_min=self.period_min)

    def days(self) -> Iterator[tuple[int, Floats, Integers, float]]:
        """Each day's first minute, amounts and flags, and the CPU seconds that the check took."""
        for start in range(0, self.minutes - DAY_MIN + 1, DAY_MIN):
            amounts_mm = self.amounts_mm(start - LOOKBACK_MIN, start + DAY_MIN)
            began_s = time.process_time()
            flags = self.check(amounts_mm, DAY_MIN)
            yield start, amounts_mm[-DAY_MIN:], flags, time.process_time() - began_s

    @cached_property
    def by_distance(self) -> Integers:
        """(station, rank): all the other stations, nearest first."""
        _, lat, lon = map(np.array, zip(*self.stations, strict=True))
        points_km = earth_centred_km(lon, lat)
        apart_km = cdist(points_km, points_km)
        np.fill_diagonal(apart_km, np.inf)
        return apart_km.argsort(axis=1)[:, :-1]


@dataclass
class Findings:
    sums: Counter[str] = field(default_factory=Counter)
    # Minutes from the start of each fault to its first flag; infinite where it was missed.
    delays_min: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))

    def share(self, part: str, whole: str) -> float:
        return self.sums[part] / self.sums[whole] if self.sums[whole] else np.nan

    def caught(self, fault: str, within_min: float = sys.maxsize) -> float:
        return float(np.mean(np.array(self.delays_min[fault]) < within_min))


def study(record: Record, findings: Findings, random: np.random.Generator) -> None:
    for start, amounts_mm, flags, cpu_s in record.days():
        findings.sums["cpu s"] += cpu_s
        storm_hours = tally_untouched(record, amounts_mm, flags, findings)
        for hour in storm_hours:
            onset = start + 60 * hour + random.integers(60)
            if onset + WET_FAULT_MIN <= record.minutes:
                plant_wet_faults(record, onset, findings, random)
                plant_zeros(record, onset, findings, random)
        if storm_hours.size:
            tally_filling(record, amounts_mm, findings, random)


def tally_untouched(
    record: Record, amounts_mm: Floats, flags: Integers, findings: Findings
) -> Integers:
    """Count what the flags cost in one day of real rain, and return its storm hours."""
    hourly_mm = amounts_mm.reshape(24, 60, -1).sum(axis=1).round(2)
    flagged = flags.reshape(24, 60, -1).any(axis=1)
    lost_mm = np.nansum((amounts_mm * (flags > 0)).reshape(24, 60, -1), axis=1)
    storm = (hourly_mm >= 1).sum(axis=1) >= STORM_GAUGES
    dry = (hourly_mm == 0) & storm[:, None]
    nearest_mm = hourly_mm[:, record.by_distance[:, :NEIGHBOURS]]
    burst = (hourly_mm >= 10) & ~(nearest_mm >= 1).any(axis=2)
    findings.sums.update(
        {
            "rain mm": float(np.nansum(amounts_mm)),
            "discarded mm": float(lost_mm.sum()),
            "storm hours": storm.sum(),
            "dry hours": dry.sum(),
            "dry hours flagged": (dry & flagged).sum(),
            "bursts": burst.sum(),
            "bursts kept": (burst & (lost_mm == 0)).sum(),
        }
    )
    return np.flatnonzero(storm)


def _first_minute(added_mm: float, real_mm: Floats) -> Floats:
    return np.r_[real_mm[0] + added_mm, real_mm[1:]]


WET_FAULTS: dict[str, Callable[[Floats, np.random.Generator], Floats | float]] = {
    "spike": lambda real_mm, random: _first_minute(random.uniform(15.1, 50), real_mm),
    "reset": lambda real_mm, random: _first_minute(random.integers(16, 2048), real_mm),
    "stuck": lambda real_mm, random: random.choice([0.1, 0.2, 0.5, 1, 2, 5]),
    "ticking": lambda real_mm, random: np.arange(len(real_mm)) % random.integers(2, 7) == 0,
    "chatter": lambda real_mm, random: (
        real_mm + random.poisson(random.uniform(0.1, 1), len(real_mm))
    ),
}


def plant_wet_faults(
    record: Record, onset: int, findings: Findings, random: np.random.Generator
) -> None:
    """Two faults of each kind, at different gauges that report throughout."""
    amounts_mm = record.amounts_mm(onset - LOOKBACK_MIN, onset + WET_FAULT_MIN)
    faulty_mm = amounts_mm[-WET_FAULT_MIN:]
    reporting = np.flatnonzero(np.isfinite(faulty_mm).all(axis=0))
    planted = list(zip(2 * list(WET_FAULTS), random.permutation(reporting), strict=False))
    for fault, station in planted:
        faulty_mm[:, station] = WET_FAULTS[fault](faulty_mm[:, station], random)
    flags = record.check(amounts_mm, WET_FAULT_MIN)
    for fault, station in planted:
        discarded = (flags[:, station] > 0) & (faulty_mm[:, station] > 0)
        findings.delays_min[fault].append(_first(discarded))


def plant_zeros(
    record: Record, onset: int, findings: Findings, random: np.random.Generator
) -> None:
    """Zero some gauges for a day. Those count whose neighbours' median then gathers 10 mm."""
    minutes = min(DAY_MIN, record.minutes - onset)
    amounts_mm = record.amounts_mm(onset - LOOKBACK_MIN, onset + minutes)
    faulty_mm = amounts_mm[-minutes:]
    reporting = np.isfinite(faulty_mm).all(axis=0)
    zeroed = random.permutation(np.flatnonzero(reporting))[:FAULTS_AT_ONCE]
    faulty_mm[:, zeroed] = 0
    deadlines = {}
    for station in zeroed:
        others = record.by_distance[station]
        gathered_mm = faulty_mm[:, others[reporting[others]][:NEIGHBOURS]].cumsum(axis=0)
        deadline = _first(np.median(gathered_mm, axis=1) >= 9.99)
        if np.isfinite(deadline):
            deadlines[station] = int(deadline)
    if deadlines:
        needed = max(deadlines.values()) + 1
        flags = record.check(amounts_mm[: len(amounts_mm) - minutes + needed], needed)
        for station, deadline in deadlines.items():
            findings.delays_min["zeroed"].append(_first(flags[: deadline + 1, station] > 0))
            pace = "under 4 h" if deadline < 240 else "4 h or more"
            findings.sums[pace] += 1
            findings.sums[f"flagged after {pace}"] += int(flags[deadline, station] > 0)


def _first(happened: np.ndarray) -> float:
    return happened.argmax() if happened.any() else np.inf


def tally_filling(
    record: Record, amounts_mm: Floats, findings: Findings, random: np.random.Generator
) -> None:
    """Cut gaps into a day, and compare the frames with those of the whole day."""
    holed_mm = amounts_mm.copy()
    for start, station in np.argwhere(random.random(amounts_mm.shape) < 1 / 120):
        holed_mm[start : start + random.integers(1, 11), station] = np.nan
    gridder = gridder_for(PHOENIX_GRID, record.stations, 25)

    def frames_mm(minutes_mm: Floats) -> Floats:
        steps = np.ma.masked_invalid(minutes_mm.reshape(-1, STEP_MIN, len(record.stations)))
        totals_mm = STEP_MIN * steps.mean(axis=1).filled(np.nan)
        return gridder(np.where(steps.count(axis=1) >= 0.75 * STEP_MIN, totals_mm, np.nan))

    truth_mm = frames_mm(amounts_mm)
    left_out = (frames_mm(holed_mm) - truth_mm) ** 2
    filled_mm, _ = fill_gaps(holed_mm, record.stations)
    filled_mm[np.isnan(amounts_mm)] = np.nan  # the record's own gaps have no truth to compare with
    filled = (frames_mm(filled_mm) - truth_mm) ** 2
    both = np.isfinite(left_out + filled)
    findings.sums.update(
        {"cells": both.sum(), "left out": left_out[both].sum(), "filled": filled[both].sum()}
    )


def report_untouched(findings: Findings) -> None:
    sums = findings.sums
    print(
        f"  rain discarded: {findings.share('discarded mm', 'rain mm'):.3%}"
        f" of {sums['rain mm']:,.0f} mm\n"
        f"  dry station-hours flagged: {findings.share('dry hours flagged', 'dry hours'):.3%}"
        f" of {sums['dry hours']:,} in {sums['storm hours']} storm hours\n"
        f"  isolated bursts kept: {sums['bursts kept']} of {sums['bursts']}"
    )


def report_planted(findings: Findings) -> None:
    for fault, delays_min in findings.delays_min.items():
        median, slow = np.percentile([each for each in delays_min if each < np.inf], [50, 90])
        print(
            f"  {fault:8} {len(delays_min):5} planted;"
            f" caught at once {findings.caught(fault, 1):6.1%},"
            f" in an hour {findings.caught(fault, 60):6.1%}, in all {findings.caught(fault):6.1%};"
            f" delay: median {median:.0f} min, 90% {slow:.0f} min"
        )
    for pace in ("under 4 h", "4 h or more"):
        print(
            f"  zeroed, where the 10 mm took {pace}: {findings.sums[pace]} planted,"
            f" {findings.share(f'flagged after {pace}', pace):.1%} flagged in that very minute"
        )
    for way in ("left out", "filled"):
        print(f"  frame RMSE with gaps {way}: {np.sqrt(findings.share(way, 'cells')):.5f} mm")


def report_coarse(years: list[Path]) -> None:
    """The rain discarded if the same gauges reported less often."""
    rain_mm, discarded_mm = np.zeros((2, len(COARSE_PERIODS_MIN)))
    for record in map(Record, years):
        for start in range(DAY_MIN, record.minutes - DAY_MIN + 1, DAY_MIN):
            minutes_mm = record.amounts_mm(start - LOOKBACK_MIN, start + DAY_MIN)
            for at, period_min in enumerate(COARSE_PERIODS_MIN if (minutes_mm > 0).any() else ()):
                readings = minutes_mm.reshape(-1, period_min, len(record.stations))
                spread_mm = readings.mean(axis=1).repeat(period_min, axis=0)
                flags = check(spread_mm, record.stations, DAY_MIN, period_min=period_min)
                rain_mm[at] += np.nansum(spread_mm[-DAY_MIN:])
                discarded_mm[at] += np.nansum(spread_mm[-DAY_MIN:][flags > 0])
    for period_min, share in zip(COARSE_PERIODS_MIN, discarded_mm / rain_mm, strict=True):
        print(f"  rain discarded, summed to {period_min} minutes: {share:.3%}")


def meets_targets(findings: Findings) -> bool:
    return (
        min(findings.caught("spike", 1), findings.caught("reset", 1)) >= 0.95
        and min(findings.caught("stuck", 60), findings.caught("zeroed")) >= 0.9
        and findings.share("discarded mm", "rain mm") <= 0.001
        and findings.share("dry hours flagged", "dry hours") <= 0.005
        and findings.sums["bursts kept"] == findings.sums["bursts"]
        and findings.sums["filled"] <= findings.sums["left out"]
    )


def report_amsterdam(path: Path) -> None:
    """Agreement with the published PWSQC flags, over the readings that they decide."""
    record = Record(path, period_min=5)
    days = [(mm[4::5] * 5, flags[4::5].copy()) for _, mm, flags, _ in record.days()]
    amounts_mm, flags = (np.concatenate(each) for each in zip(*days, strict=True))
    with xr.open_dataset(path) as file:
        fz, hi, so = (file[f"{name}_flag"].values.T[: len(flags)] for name in ("fz", "hi", "so"))
    too_wet = (flags > Flag.OK) & (flags != Flag.FALSE_ZERO)
    raining = (amounts_mm > 0).sum(axis=1) > (amounts_mm == 0).sum(axis=1)
    for name, theirs, ours in [
        ("faulty zero", fz, flags == Flag.FALSE_ZERO),
        (
            "faulty zero, most gauges wet",
            np.where(raining[:, None], fz, -1),
            flags == Flag.FALSE_ZERO,
        ),
        ("high influx", hi, too_wet),
        ("station outlier", so, flags > Flag.OK),
    ]:
        decided = (theirs >= 0) & np.isfinite(amounts_mm)
        theirs, ours, rain_mm = theirs[decided] == 1, ours[decided], amounts_mm[decided]
        print(
            f"  {name}: {decided.sum():,} readings, {np.mean(theirs == ours):.2%} agree; flagged by"
            f" both {np.sum(theirs & ours):,}, PWSQC alone {np.sum(theirs & ~ours):,},"
            f" Rainfront alone {np.sum(~theirs & ours):,};"
            f" {rain_mm[theirs & ours].sum():,.0f} of their {rain_mm[theirs].sum():,.0f} mm"
        )


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["train", "validation", "test"], default="test")
    arguments = parser.parse_args()
    findings, random = Findings(), np.random.default_rng(0)
    years = sorted((GAUGES / "phoenix" / arguments.split).glob("*.nc"))
    for path in years:
        study(Record(path), findings, random)
    print(f"Phoenix {arguments.split}: {findings.sums['cpu s'] / len(years):.1f} s to check a year")
    report_untouched(findings)
    report_planted(findings)
    report_coarse(years)
    for name, period_min in [("openmrg_gauges", 1), ("singapore", 5), ("openrainer", 15)]:
        record, untouched = Record(GAUGES / f"{name}.nc", period_min), Findings()
        for _, amounts_mm, flags, _ in record.days():
            tally_untouched(record, amounts_mm, flags, untouched)
        print(name)
        report_untouched(untouched)
    print("Amsterdam")
    report_amsterdam(GAUGES / "amsterdam_pws.nc")
    return meets_targets(findings)


if __name__ == "__main__":
    sys.exit(not main())
