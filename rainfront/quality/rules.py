"""The faults that show only over time. Each rule gives the stretches whose last minute fails.

Thresholds in mm lie a little under round numbers, which whole tips would hit exactly.
"""

from collections.abc import Iterator

import numpy as np

from rainfront.arrays import Floats, Integers, Mask
from rainfront.quality.history import FIRST_ROW, LOOKBACK_MIN, History, Rain, Stretches, judged

_STUCK_MIN = 45
_STUCK_MM = 1.95
# Readings of a few tips are often equal by chance; heavy ones are not, and do harm sooner.
_STUCK_READINGS = 8
_FEWEST_STUCK_READINGS = 4
_HEAVY_MM_H = 24.95
_LONGEST_CYCLE_MIN = 6
# Every cycle up to the longest divides one of these.
_LAGS_MIN = (10, 12)
_ALIKE_FACTOR = 3
# Heavy rain is never exactly even from minute to minute, so it needs closer support.
_CLOSELY_ALIKE_FACTOR = 1.5
_COARSE_PERIOD_MIN = 5
# One witness may be the faulty one, or lie outside the rain.
_FEWEST_WITNESSES = 2

_SLOT_MIN = 30
_WET_SLOTS = 6
# After this long, one wet neighbour no longer clears a gauge: it may be faulty too.
_WET_SLOTS_IN_COMPANY = 8
_FALSE_RAIN_MM = 0.95
_TRACE_SHARE = 0.05
# A downpour at a gauge that has been wet for hours: a fault goes on much as it began.
_SURGE_MM = 2.95
_SURGE_FACTOR = 3
_ONSET_SLOTS = 4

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
    gauges = history.gauges
    # Spares the full test nearly all real rain.
    may_repeat = np.any([gauges.latest_repeat(_LONGEST_CYCLE_MIN, lag) for lag in _LAGS_MIN], 0)
    for cases in judged(may_repeat & (gauges.latest_mm(_LONGEST_CYCLE_MIN) > 0)):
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
    cases = _long_enough_to_be_stuck(cases, history)
    if cases.row.size:
        cases = cases.select(_is_rhythmic(gauges, cases) & gauges.covers(cases))
    if not cases.row.size:
        return cases
    # At any distance, so that rain which is constant everywhere is believed in any network.
    theirs, present = history.witnesses(cases, reach_km=np.inf)
    own_mm, radar_mm = gauges.total_mm(cases), history.radar_mm(cases)
    implausible = _is_heavy(gauges, cases) & (history.periods_min(cases) < _COARSE_PERIOD_MIN)
    factor = np.where(implausible, _CLOSELY_ALIKE_FACTOR, _ALIKE_FACTOR)
    alike = _is_alike(gauges.total_mm(theirs), own_mm, factor) | _is_rhythmic(gauges, theirs)
    in_favour, against = (present & alike).sum(axis=0), (present & ~alike).sum(axis=0)
    outvoted = (against > in_favour) & (against + np.isfinite(radar_mm) >= _FEWEST_WITNESSES)
    return cases.select(outvoted & ~_is_alike(radar_mm, own_mm, factor))


def _long_enough_to_be_stuck(cases: Stretches, history: History) -> Stretches:
    """The stretches that must repeat, less those with too little rain or too few readings."""
    gauges, period_min = history.gauges, history.periods_min(cases)
    # A reading spread over its period repeats by itself, so one minute of the oldest will do.
    fewest_min = (_FEWEST_STUCK_READINGS - 1) * period_min + 1
    usual_min = np.minimum(_STUCK_READINGS - 1, FIRST_ROW // period_min) * period_min + 1
    heavy = _is_heavy(gauges, cases._replace(length_min=fewest_min))
    length_min = np.where(heavy, fewest_min, usual_min)
    cases = cases._replace(length_min=np.maximum(length_min, _STUCK_MIN))
    enough = (gauges.known_min(cases) >= fewest_min) & (gauges.total_mm(cases) >= _STUCK_MM)
    return cases.select(enough)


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
    by_gauges = (present.sum(axis=0) - wet_around >= _FEWEST_WITNESSES) & ~(radar_mm > trace_mm)
    by_radar = (radar_mm <= trace_mm) & (wet_around == 0)
    return cases.select(((alone & by_gauges) | by_radar) & ~_surges(gauges, cases))


def _false_zero_among(cases: Stretches, history: History, raining: Mask) -> Stretches:
    gauges = history.gauges
    theirs, present = history.witnesses(cases)
    at = (theirs.row - FIRST_ROW) * raining.shape[1] + theirs.station  # flat: much the faster
    wet_now = (present & raining.take(at)).sum(axis=0, dtype=np.uint8)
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


def _surges(gauges: Rain, stretches: Stretches) -> Mask:
    """Whether the latest slot is heavy, and far wetter than those that began the stretch."""
    onset_min = _ONSET_SLOTS * _SLOT_MIN
    onset = stretches.last(onset_min, ago_min=stretches.length_min - onset_min)
    least_mm = np.maximum(_SURGE_MM, _SURGE_FACTOR * gauges.total_mm(onset) / _ONSET_SLOTS)
    return gauges.total_mm(stretches.last(_SLOT_MIN)) >= least_mm


def _is_heavy(gauges: Rain, stretches: Stretches) -> Mask:
    return 60 * gauges.total_mm(stretches) >= _HEAVY_MM_H * stretches.length_min


def _is_alike(their_mm: Floats, own_mm: Floats, factor: Floats) -> Mask:
    return (their_mm <= own_mm * factor) & (own_mm <= their_mm * factor)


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
