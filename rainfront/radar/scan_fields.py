"""The rain of one step, from the radar scans that overlap it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby

import cv2
import numpy as np

from rainfront.arrays import Floats
from rainfront.domain import Domain
from rainfront.flow.advection import advect
from rainfront.flow.motion import estimate_motion
from rainfront.frames import Frames
from rainfront.observations import Scan
from rainfront.radar.clutter import LOOKBACK_S, without_standing_clutter
from rainfront.times import MINUTE_S, Time

# The share of a step for which a cell must be known.
_COVER = 0.5
# Totals over longer periods are too smeared to track.
_LONGEST_TRACKED_S = 20 * MINUTE_S
_MOST_POSITIONS = 6  # along a scan's path, otherwise a minute apart
# A radar's weight in a mosaic grows from nothing at the edge of its view to this far in.
_FEATHER_KM = 100


def lookback_s(scans: Iterable[Scan]) -> int:
    """How long before a step's start `scan_field` needs scans, given those that overlap it."""
    return LOOKBACK_S if any(scan.needs_cleaning for scan in scans) else 0


def scan_field(domain: Domain, tick: Time, scans: Sequence[Scan]) -> Floats | None:
    """The mean rate over the step that ends at `tick`; None if no cell is known.

    `scans` come from `fit_scan`, in any order. Only those that overlap the step count, and for
    one that needs cleaning, its source's scans of the `LOOKBACK_S` before it.
    """
    fields = []
    for _, of_source in groupby(scans_of_step(domain, tick, scans), lambda scan: scan.source):
        cleaned = [
            replace(scan, rates_mm_h=without_standing_clutter(scan, scans))
            if scan.needs_cleaning
            else scan
            for scan in of_source
        ]
        field = _step_mean(domain, tick, cleaned)
        if field is not None and _any_known(field):
            fields.append(field)
    if len(fields) > 1:
        return _mosaic(fields, min(domain.grid.cell_km))
    return fields[0] if fields else None


def scans_of_step(domain: Domain, tick: Time, scans: Iterable[Scan]) -> list[Scan]:
    """The scans that a step is made of, by source and time.

    A scan of exactly the step stands alone: others of its rolling series would blur it.
    """

    def is_exact(scan: Scan) -> bool:
        return (scan.time, scan.period_s) == (tick, domain.step_s)

    used = [scan for scan in scans if _overlap_s(domain, tick, scan) > 0]
    settled = {scan.source for scan in used if is_exact(scan)}
    used = [scan for scan in used if is_exact(scan) or scan.source not in settled]
    if len(set(map(_identity, used))) < len(used):  # twins too must have one order
        used.sort(key=lambda scan: scan.rates_mm_h.tobytes())
    return sorted(used, key=_identity)


def _identity(scan: Scan) -> tuple[str, Time, Time]:
    return scan.source, scan.time, _start(scan)


def _start(scan: Scan) -> Time:
    return scan.time - (scan.period_s or 0)


def _middle(scan: Scan) -> float:
    return (_start(scan) + scan.time) / 2


def _overlap(domain: Domain, tick: Time, scan: Scan) -> tuple[Time, Time]:
    return max(tick - domain.step_s, _start(scan)), min(tick, scan.time)


def _overlap_s(domain: Domain, tick: Time, scan: Scan) -> int:
    start, end = _overlap(domain, tick, scan)
    return end - start


def _any_known(field: Floats) -> bool:
    return not np.isnan(np.fmax.reduce(field, axis=None))


def _step_mean(domain: Domain, tick: Time, scans: list[Scan]) -> Floats | None:
    """The mean of one radar's scans, each weighted by its overlap with the step."""
    if len(scans) == 1:
        enough = _overlap_s(domain, tick, scans[0]) >= _COVER * domain.step_s
        return scans[0].rates_mm_h if enough else None
    off_step = any(_overlap_s(domain, tick, scan) != scan.period_s for scan in scans)
    motion = _motion(domain, scans[0], scans[-1]) if off_step else None
    weighted, known_s = np.zeros(domain.grid.shape), np.zeros(domain.grid.shape)
    for scan in scans:
        start, end = _overlap(domain, tick, scan)
        rates_mm_h = scan.rates_mm_h if motion is None else _swept(scan, motion, start, end)
        known = np.isfinite(rates_mm_h)
        weighted += np.where(known, rates_mm_h, 0) * np.float64(end - start)
        known_s += known * (end - start)
    known_s[known_s < _COVER * domain.step_s] = np.nan
    return (weighted / known_s).astype(np.float32)


def _motion(domain: Domain, first: Scan, last: Scan) -> Floats | None:
    """None where there is nothing that can be tracked."""
    gap_s = _middle(last) - _middle(first)
    gap_min = round(gap_s / MINUTE_S)
    if gap_min < 1 or any(
        scan.observed_by == "gauges" or (scan.period_s or 0) > _LONGEST_TRACKED_S
        for scan in (first, last)
    ):
        return None
    pair = np.stack([first.rates_mm_h, last.rates_mm_h])
    frames = Frames(domain.grid, gap_min, np.array([0, gap_min * MINUTE_S]), pair, "radar")
    return estimate_motion(frames) * np.float32(gap_min * MINUTE_S / gap_s)


def _swept(scan: Scan, motion: Floats, start: Time, end: Time) -> Floats:
    """The mean rain from `start` to `end`, if the scan shows the middle of its period.

    Moving makes no cell known or unknown: one with nothing known upwind keeps its own rain.
    """
    count = min(math.ceil((end - start) / MINUTE_S), _MOST_POSITIONS)
    total = 0 * scan.rates_mm_h
    for moment in start + (end - start) * (np.arange(count) + 0.5) / count:
        moved = advect(scan.rates_mm_h, motion, (moment - _middle(scan)) / MINUTE_S)
        np.copyto(moved, scan.rates_mm_h, where=np.isnan(moved))
        total += moved
    return total / count


def _mosaic(fields: list[Floats], cell_km: float) -> Floats:
    """A weighted mean, so that radars that disagree leave no seam where the view of one ends."""
    weighted, weights = np.zeros(fields[0].shape), np.zeros(fields[0].shape)
    for field in fields:
        known = np.isfinite(field)
        inward = cv2.distanceTransform(known.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
        weight = np.minimum(inward, _FEATHER_KM / cell_km, dtype=np.float64)
        weighted += np.where(known, field, 0) * weight
        weights += weight
    weights[weights == 0] = np.nan
    return (weighted / weights).astype(np.float32)
