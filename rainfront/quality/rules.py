"""The faults that show only over time. Each rule gives the stretches whose last minute fails.

Thresholds in mm lie a little under round numbers, which whole tips would hit exactly.
"""

import numpy as np

from rainfront.arrays import Integers
from rainfront.quality.history import FIRST_ROW, LOOKBACK_MIN, History, Stretches, judged

_STUCK_MIN = 45
_STUCK_READINGS = 4
_STUCK_MM = 1.95
_ALIKE_FACTOR = 1.5

_SLOT_MIN = 30
_WET_SLOTS = 4
_FALSE_RAIN_MM = 1.95
_DRY_SHARE = 0.05
_DRY_WITNESSES = 2

_MISSED_MM = 5.95
_MISSED_RADAR_MM = 9.95
_RADAR_DRY_MM = 0.95
_WET_WITNESSES = 3
_STILL_RAINING_MIN = 30
_OUTAGE_MIN = 3


def stuck(history: History) -> Stretches:
    """One amount over and over, unless the gauges around or the radar see rain like it."""
    gauges = history.gauges
    cases = judged(gauges.amounts_mm[FIRST_ROW:] > 0, _STUCK_MIN)
    # A reading spread over its period repeats by itself.
    period_min = history.period_min[cases.row, cases.station].astype(np.intp)
    cases = cases._replace(
        length_min=np.clip((_STUCK_READINGS - 1) * period_min + 1, _STUCK_MIN, LOOKBACK_MIN)
    )
    mean_mm = gauges.total_mm(cases) / gauges.known_min(cases)
    as_now = np.isclose(mean_mm, gauges.amounts_mm[cases.row, cases.station], 0, 1e-4)
    cases = cases.select(as_now & gauges.covers(cases) & (gauges.total_mm(cases) >= _STUCK_MM))
    if not cases.row.size:
        return cases
    cases = cases.select(gauges.is_steady(cases))
    # At any distance, since these witnesses can only clear a gauge.
    theirs, present = history.witnesses(cases, reach_km=np.inf)
    own_mm = gauges.total_mm(cases)
    alike = _is_alike(gauges.total_mm(theirs), own_mm) | gauges.is_steady(theirs)
    cleared = 2 * (alike & present).sum(axis=0) >= present.sum(axis=0)
    return cases.select(~cleared & ~_is_alike(history.radar_mm(cases), own_mm))


def false_rain(history: History) -> Stretches:
    """Rain for longer than a shower lasts, of which the surroundings see next to nothing."""
    gauges = history.gauges
    raining = (gauges.latest_mm(_SLOT_MIN) > 0) & (gauges.latest_mm(LOOKBACK_MIN) >= _FALSE_RAIN_MM)
    cases = judged(raining, LOOKBACK_MIN)
    ago_min = np.arange(0, LOOKBACK_MIN, _SLOT_MIN)[:, None]
    wet = gauges.total_mm(Stretches(cases.row - ago_min, cases.station, np.array(_SLOT_MIN))) > 0
    # A short shower can wet two readings, and so all the slots that they are spread over.
    spread = 2 * history.period_min[cases.row, cases.station].astype(np.intp) // _SLOT_MIN
    cases = cases._replace(length_min=(wet * (ago_min + _SLOT_MIN)).max(axis=0))
    cases = cases.select(wet.sum(axis=0) >= _WET_SLOTS + np.maximum(spread - 2, 0))
    theirs, present = history.witnesses(cases)
    trace_mm = _DRY_SHARE * gauges.total_mm(cases)
    dry = (present & (gauges.total_mm(theirs) <= trace_mm)).sum(axis=0)
    count, radar_mm = present.sum(axis=0), history.radar_mm(cases)
    # One wet neighbour may be faulty too.
    by_gauges = (dry >= np.maximum(count - 1, _DRY_WITNESSES)) & ~(radar_mm > trace_mm)
    return cases.select(by_gauges | ((dry == count) & (radar_mm <= trace_mm)))


def false_zero(history: History) -> Stretches:
    """Not a drop while most of the gauges around gathered much, and it still rains there."""
    gauges = history.gauges
    cases = judged((gauges.amounts_mm[FIRST_ROW:] == 0) & _may_miss_rain(history)[:, None], 0)
    if not cases.row.size:
        return cases
    cases = cases._replace(length_min=_dry_spell_min(history)[cases.row - FIRST_ROW, cases.station])
    cases = cases.select(gauges.covers(cases))
    theirs, present = history.witnesses(cases)
    soaked = present & (gauges.total_mm(theirs) >= _MISSED_MM)
    raining = soaked & (gauges.total_mm(theirs.last(_STILL_RAINING_MIN)) > 0)
    radar_mm = history.radar_mm(cases)
    by_gauges = (soaked.sum(axis=0) >= _WET_WITNESSES) & raining.any(axis=0)
    by_radar = (radar_mm >= _MISSED_RADAR_MM) & (soaked == present).all(axis=0)
    by_radar &= history.radar_mm(cases.last(_STILL_RAINING_MIN)) > 0
    return cases.select((by_gauges & ~(radar_mm < _RADAR_DRY_MM)) | by_radar)


def _is_alike(theirs_mm, own_mm):
    return (theirs_mm <= own_mm * _ALIKE_FACTOR) & (own_mm <= theirs_mm * _ALIKE_FACTOR)


def _may_miss_rain(history: History):
    """The judged minutes with enough rain anywhere for a false zero; the rest need no search."""
    soaked = history.gauges.latest_mm(LOOKBACK_MIN) >= _MISSED_MM
    raining = soaked & (history.gauges.latest_mm(_STILL_RAINING_MIN) > 0)
    possible = (soaked.sum(axis=1) >= _WET_WITNESSES) & raining.any(axis=1)
    if history.radar is not None:
        possible |= (history.radar.latest_mm(LOOKBACK_MIN) >= _MISSED_RADAR_MM).any(axis=1)
    return possible


def _dry_spell_min(history: History) -> Integers:
    """(judged minute, station): the minutes since rain or an outage, within the look-back."""
    amounts_mm = history.gauges.amounts_mm
    ends_spell = np.isnan(amounts_mm)
    # Looking forwards keeps an outage at the edge of the look-back from depending on older minutes.
    for _ in range(_OUTAGE_MIN - 1):
        ends_spell[:-1] = ends_spell[:-1] & ends_spell[1:]
    ends_spell |= amounts_mm > 0
    rows = np.arange(1, len(amounts_mm) + 1, dtype=np.int16)[:, None]
    marks = ends_spell * rows
    marks[FIRST_ROW] = marks[: FIRST_ROW + 1].max(axis=0)
    spell_min = rows[FIRST_ROW:] - np.maximum.accumulate(marks[FIRST_ROW:])
    return np.minimum(spell_min, LOOKBACK_MIN).astype(np.intp)
