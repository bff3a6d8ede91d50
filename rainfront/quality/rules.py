"""The faults that show only over time. Each rule gives the stretches whose last minute fails.

Thresholds in mm lie a little under round numbers, which whole tips would hit exactly.
"""

from collections.abc import Iterator

import numpy as np

from rainfront.arrays import Floats, Integers, Mask
from rainfront.quality.history import FIRST_ROW, LOOKBACK_MIN, History, Rain, Stretches, judged

_STUCK_MIN = 45
_STUCK_READINGS = 4
_STUCK_MM = 1.95
_LONGEST_CYCLE_MIN = 6
# Every cycle up to the longest divides one of these.
_LAGS_MIN = (10, 12)
_ALIKE_FACTOR = 1.5

_SLOT_MIN = 30
_WET_SLOTS = 6
# After this long, one wet neighbour no longer clears a gauge: it may be faulty too.
_WET_SLOTS_IN_COMPANY = 8
_FALSE_RAIN_MM = 0.95
_TRACE_SHARE = 0.05
_DRY_WITNESSES = 2

_MAJORITY = 3
_MISSED_BY_MAJORITY_MM = 9.95
# Rain that reaches nearly all the neighbours is widespread, and less of it is proof enough.
_NEARLY_ALL = 4
_MISSED_BY_NEARLY_ALL_MM = 2.95
_MISSED_BY_RADAR_MM = 9.95
_RADAR_DRY_MM = 0.95
_STILL_RAINING_MIN = 20


def stuck(history: History) -> Iterator[Stretches]:
    """One amount or rhythm over and over, unless the gauges around or the radar see the like."""
    for cases in judged(history.gauges.latest_mm(_LONGEST_CYCLE_MIN) > 0):
        yield _stuck_among(cases, history)


def false_rain(history: History) -> Iterator[Stretches]:
    """Rain for longer than a shower lasts, of which the surroundings see next to nothing."""
    for cases in judged(history.gauges.latest_mm(_SLOT_MIN) > 0):
        yield _false_rain_among(cases, history)


def false_zero(history: History) -> Iterator[Stretches]:
    """Not a drop while the surroundings gathered much, and it still rains there."""
    raining = history.gauges.latest_mm(_STILL_RAINING_MIN) > 0
    suspect = (history.gauges.amounts_mm[FIRST_ROW:] == 0) & _may_miss_rain(history, raining)
    if suspect.any():
        spell_min = _dry_spell_min(history)
        for row, station, _ in judged(suspect):
            spells = Stretches(row, station, spell_min[row - FIRST_ROW, station])
            yield _false_zero_among(spells, history, raining)


def _stuck_among(cases: Stretches, history: History) -> Stretches:
    gauges = history.gauges
    for cycles in (1, 2):
        earlier = cases.last(_LONGEST_CYCLE_MIN, ago_min=cycles * _LONGEST_CYCLE_MIN)
        cases = cases.select(gauges.total_mm(earlier) > 0)
    # A reading spread over its period repeats by itself.
    length_min = (_STUCK_READINGS - 1) * history.periods_min(cases) + 1
    cases = cases._replace(length_min=np.maximum(length_min, _STUCK_MIN))
    cases = cases.select(gauges.total_mm(cases) >= _STUCK_MM)
    if cases.row.size:
        cases = cases.select(_is_rhythmic(gauges, cases) & gauges.covers(cases))
    if not cases.row.size:
        return cases
    # At any distance, so that rain which is constant everywhere is believed in any network.
    theirs, present = history.witnesses(cases, reach_km=np.inf)
    own_mm = gauges.total_mm(cases)
    alike = _is_alike(gauges.total_mm(theirs), own_mm) | _is_rhythmic(gauges, theirs)
    cleared = 2 * (alike & present).sum(axis=0) >= present.sum(axis=0)
    return cases.select(~cleared & ~_is_alike(history.radar_mm(cases), own_mm))


def _false_rain_among(cases: Stretches, history: History) -> Stretches:
    gauges = history.gauges
    ago_min = np.arange(0, LOOKBACK_MIN, _SLOT_MIN)[:, None]
    wet = gauges.total_mm(cases.last(_SLOT_MIN, ago_min=ago_min)) > 0
    cases = cases._replace(length_min=(wet * (ago_min + _SLOT_MIN)).max(axis=0))
    # A shower can wet two readings, and so all the slots that they are spread over.
    wet_slots = wet.sum(axis=0) - history.periods_min(cases) // _SLOT_MIN
    lasting = (wet_slots >= _WET_SLOTS) & (gauges.total_mm(cases) >= _FALSE_RAIN_MM)
    cases, wet_slots = cases.select(lasting), wet_slots[lasting]
    if not cases.row.size:
        return cases
    theirs, present = history.witnesses(cases)
    trace_mm, radar_mm = _TRACE_SHARE * gauges.total_mm(cases), history.radar_mm(cases)
    wet_around = (present & (gauges.total_mm(theirs) > trace_mm)).sum(axis=0)
    alone = wet_around <= (wet_slots >= _WET_SLOTS_IN_COMPANY)
    by_gauges = (present.sum(axis=0) - wet_around >= _DRY_WITNESSES) & ~(radar_mm > trace_mm)
    by_radar = (radar_mm <= trace_mm) & (wet_around == 0)
    return cases.select((alone & by_gauges) | by_radar)


def _false_zero_among(cases: Stretches, history: History, raining: Mask) -> Stretches:
    gauges = history.gauges
    theirs, present = history.witnesses(cases)
    wet_now = (present & raining[theirs.row - FIRST_ROW, theirs.station]).sum(axis=0)
    near_rain = (wet_now > 0) | (history.radar_mm(cases.last(_STILL_RAINING_MIN)) > 0)
    kept = np.flatnonzero(near_rain & gauges.covers(cases))
    cases, present, wet_now = cases.select(kept), present[:, kept], wet_now[kept]
    theirs = cases.at(theirs.station[:, kept])
    their_mm, radar_mm = present * gauges.total_mm(theirs), history.radar_mm(cases)
    soaked = their_mm >= _MISSED_BY_NEARLY_ALL_MM
    heavy = ((their_mm >= _MISSED_BY_MAJORITY_MM).sum(axis=0) >= _MAJORITY) & (wet_now > 0)
    widespread = (soaked.sum(axis=0) >= _NEARLY_ALL) & (wet_now >= _MAJORITY)
    by_gauges = (heavy | widespread) & ~(radar_mm < _RADAR_DRY_MM)
    by_radar = (radar_mm >= _MISSED_BY_RADAR_MM) & (soaked == present).all(axis=0)
    return cases.select(by_gauges | by_radar)


def _is_rhythmic(gauges: Rain, stretches: Stretches) -> Mask:
    repeats = np.any([gauges.repeats(stretches, lag_min) for lag_min in _LAGS_MIN], axis=0)
    return repeats & (gauges.total_mm(stretches) > 0)


def _is_alike(their_mm: Floats, own_mm: Floats) -> Mask:
    return (their_mm <= own_mm * _ALIKE_FACTOR) & (own_mm <= their_mm * _ALIKE_FACTOR)


def _may_miss_rain(history: History, raining: Mask) -> Mask:
    """Spares the search for witnesses in the judged minutes that have too little rain anywhere."""
    soaked = history.gauges.latest_mm(LOOKBACK_MIN) >= _MISSED_BY_NEARLY_ALL_MM
    possible = ((soaked.sum(axis=1) >= _MAJORITY) & raining.any(axis=1))[:, None]
    if history.radar is not None:
        return possible | (history.radar.latest_mm(LOOKBACK_MIN) >= _MISSED_BY_RADAR_MM)
    return possible


def _dry_spell_min(history: History) -> Integers:
    """(judged minute, station): the minutes since rain, or since three missing minutes."""
    amounts_mm = history.gauges.amounts_mm
    ends_spell, missing = amounts_mm > 0, np.isnan(amounts_mm)
    ends_spell[2:] |= missing[2:] & missing[1:-1] & missing[:-2]
    rows = np.arange(1, len(amounts_mm) + 1, dtype=np.int16)[:, None]
    marks = ends_spell * rows
    marks[FIRST_ROW] = marks[: FIRST_ROW + 1].max(axis=0)
    spell_min = rows[FIRST_ROW:] - np.maximum.accumulate(marks[FIRST_ROW:])
    # An outage that ended earlier began outside the look-back.
    return np.minimum(spell_min, LOOKBACK_MIN - 2).astype(np.intp)
