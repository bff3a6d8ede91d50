"""The domain that fits an archive: its grid, its step and the periods of its observations."""

import math
from collections import Counter, defaultdict
from typing import Any, NamedTuple

import numpy as np

from rainfront.archive.files import SettingsFor
from rainfront.archive.grid_fitting import Resolution, covering, fit_network, with_resolution
from rainfront.archive.stream import Archive
from rainfront.arrays import Integers
from rainfront.domain import MAX_PERIOD_MIN, Domain, make_domain
from rainfront.errors import InputError
from rainfront.grid import Grid
from rainfront.readers.section_hint import needs_station_setting
from rainfront.readers.settings import UNAIDED, Source
from rainfront.spacing import (
    commonest,
    is_shortest_gap_of_all,
    scan_spacing_s,
    unstated_period_min,
)
from rainfront.times import MINUTE_S

STEPS_MIN = tuple(step for step in range(1, 61) if 60 % step == 0)
_STEP_FOR_MINUTE_GAUGES_MIN = 6
_LONE_SCAN_PERIOD_S = 300


class _Rhythm(NamedTuple):
    times: Integers
    period_s: int
    spacing_s: int


def fit_domain(
    archive: Archive,
    name: str = "input",
    *,
    resolution: Resolution | None = None,
    step_min: int | None = None,
) -> Domain:
    """The grid and step are the radar's where there is radar, and otherwise suit the gauges."""
    settings: dict[str, Any] = {}
    if archive.scans:
        rhythm = _radar_rhythm(archive)
        grid = _radar_grid(archive)
        settings["grid"] = with_resolution(grid, resolution) if resolution else grid
        settings["radar"] = {"period_min": math.ceil(rhythm.period_s / MINUTE_S)}
        step_min = step_min or _step_for(rhythm.period_s)
    if archive.stations:
        gauge_rhythm, default_min = _gauge_rhythm(archive)
        grid, reach_km = fit_network(
            archive.stations, archive.warn, resolution=resolution, grid=settings.get("grid")
        )
        settings |= {"grid": grid, "gauges": {"period_min": default_min, "reach_km": reach_km}}
        if not archive.scans:
            rhythm = gauge_rhythm
            by_minute = rhythm.period_s == MINUTE_S
            usual_min = _STEP_FOR_MINUTE_GAUGES_MIN if by_minute else _step_for(rhythm.period_s)
            step_min = step_min or usual_min
    assert step_min is not None, "an archive holds scans or stations"
    return make_domain(name, step_min=step_min, offset_s=_offset_s(rhythm, step_min), **settings)


def adjust_domain(
    domain: Domain, *, resolution: Resolution | None = None, step_min: int | None = None
) -> Domain:
    """A configured domain with other cells over the same area, or with another step."""
    settings = dict(domain)
    if resolution:
        settings["grid"] = with_resolution(domain.grid, resolution)
    if step_min:
        settings |= {
            "step_min": step_min,
            "cadence_min": step_min,
            "horizon_min": step_min * math.ceil(domain.horizon_min / step_min),
            "radar": {"period_min": domain.radar.period_min or domain.step_min},
        }
    return make_domain(**settings)


def fit_sources(
    archive: Archive, sources: dict[str, Source], settings_for: SettingsFor
) -> dict[str, Source]:
    """The sections, each with the order of day and month that its samples show.

    A live feed's files cannot show it from the 1st to the 12th of a month, and would be refused.
    """
    orders: dict[Source, set[bool]] = defaultdict(set)
    for file in archive.gauge_files:
        if file.day_first is not None:
            orders[settings_for(file.path).stations].add(file.day_first)
    has_default = any(each.kind == "stations" and not each.files for each in sources.values())
    if UNAIDED.stations in orders and not has_default:
        sources = {"stations": UNAIDED.stations} | sources
    return sources | {
        name: section.model_copy(update={"day_first": orders[section].pop()})
        for name, section in sources.items()
        if len(orders[section]) == 1
    }


def _radar_grid(archive: Archive) -> Grid:
    """That of most scans, stretched over the other radars."""
    paths = {entry.file.grid: entry.file.path for entry in archive.scans}
    (grid, _), *others = Counter(entry.file.grid for entry in archive.scans).most_common()
    for other, _ in others:
        if not (wider := covering(grid, other)):
            archive.warn(f"the grid is not stretched over {paths[other]}: it would be too large")
        grid = wider or grid
    return grid


def _radar_rhythm(archive: Archive) -> _Rhythm:
    stated_s = commonest(np.array([entry.file.period_s or 0 for entry in archive.scans]))
    usual_grid = Counter(entry.file.grid for entry in archive.scans).most_common(1)[0][0]
    times = np.array([entry.time for entry in archive.scans if entry.file.grid == usual_grid])
    spacing_s = scan_spacing_s(times)
    if 0 < spacing_s <= MAX_PERIOD_MIN * MINUTE_S:
        return _Rhythm(times, stated_s or spacing_s, spacing_s)
    period_s = stated_s or _LONE_SCAN_PERIOD_S
    return _Rhythm(times[-1:], period_s, period_s)


def _gauge_rhythm(archive: Archive) -> tuple[_Rhythm, int | None]:
    """The rhythm of most readings, and the period of those that state none, if all share one."""
    sample = archive.readings(*_middle_span(archive.gauge_times))
    default_min = unstated_period_min(sample) or commonest(sample.period_min)
    if not default_min:
        raise needs_station_setting(
            f"{archive.name}: no station reports twice, so the period of the amounts is "
            "unknown; add a period_min column or time bounds, or set period_min"
        )
    if default_min > MAX_PERIOD_MIN:
        raise InputError(
            f"{archive.name}: its amounts cover {default_min} min each, "
            f"and a nowcast needs periods of {MAX_PERIOD_MIN} min or less"
        )
    periods_min = sample.with_default_period(default_min).period_min
    usual_min = commonest(periods_min) or default_min
    period_s = usual_min * MINUTE_S
    rhythm = _Rhythm(sample.time[periods_min == usual_min], period_s, period_s)
    # Where gauges differ or change, each is followed by itself.
    is_shared = default_min > 1 and is_shortest_gap_of_all(sample, default_min)
    return rhythm, default_min if is_shared else None


def _middle_span(times: Integers) -> tuple[int, int]:
    """(after, until] of a sample that is long enough to show hourly reports among others."""
    first = max(0, len(times) // 2 - 120)
    sample = times[first : first + 240]
    return int(sample[0]) - 1, int(sample[-1])


def _step_for(period_s: int) -> int:
    """The shortest step that holds a period; a slightly longer one if that holds whole periods.

    >>> [_step_for(period_s) for period_s in (150, 300, 420, 2700)]
    [5, 5, 10, 60]
    """
    steps_min = [step for step in STEPS_MIN if step * MINUTE_S >= period_s]
    whole = (step for step in steps_min[:3] if step * MINUTE_S % period_s == 0)
    return next(whole, steps_min[0])


def _offset_s(rhythm: _Rhythm, step_min: int) -> int:
    """How far past the round clock the observations end; to the minute if they jitter."""
    cycle_s = math.gcd(step_min * MINUTE_S, rhythm.period_s, rhythm.spacing_s)
    phases_s = rhythm.times % cycle_s
    if (phases_s == phases_s[-1]).all():
        return int(phases_s[-1])
    to_the_minute_s = np.rint(phases_s / MINUTE_S).astype(int) * MINUTE_S % cycle_s
    return int(np.bincount(to_the_minute_s).argmax())
