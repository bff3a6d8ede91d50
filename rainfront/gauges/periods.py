"""Works out what a reading leaves open from the readings that its gauge sent before it."""

from dataclasses import replace

import numpy as np

from rainfront.arrays import Floats, Integers
from rainfront.domain import MAX_PERIOD_MIN
from rainfront.frames import MAX_RATE_MM_H
from rainfront.gauges.counters import counter_rises_mm
from rainfront.observations import Readings
from rainfront.times import HOUR_S, MINUTE_S

RESOLVE_LOOKBACK_S = 2 * HOUR_S
RESOLVE_LOOKAHEAD_S = MAX_PERIOD_MIN * MINUTE_S

_LOOKBACK_MIN = RESOLVE_LOOKBACK_S // MINUTE_S
# Gauges are laid end to end on one line of minutes, this far apart.
_GAUGE_STRIDE_MIN = 2**32
_RHYTHM_GAPS = 6
# A gap of this many periods has lost a row; a shorter one is jitter or a new period.
_LOST_ROW_RATIO = 1.75
# Two equal gaps of this many periods running are a new period rather than two outages.
_NEW_PERIOD_RATIO = 5
_USUAL_PERIODS_MIN = (5, 6, 10, 12, 15, 20, 30, 60)


def resolve_readings(readings: Readings, default_period_min: int | None) -> Readings:
    """Amounts with stated periods, one to a gauge and minute, in the order of `readings`.

    `readings` hold no repeats. The result for a minute depends only on its gauge's readings of
    that minute and of the `RESOLVE_LOOKBACK_S` before it, both ends included. Only the first
    reading of a gauge, or of a new period, looks further, by up to `RESOLVE_LOOKAHEAD_S`.

    An unstated period follows the gauge's own rhythm, and is at least `default_period_min`. It
    never reaches back past the gauge's previous reading, so no rain is counted twice.
    """
    if readings.raw is None and readings.period_min.all():
        return readings
    line_min = readings.gauge_numbers() * _GAUGE_STRIDE_MIN + readings.time // MINUTE_S
    if readings.raw is None:
        order = np.argsort(line_min)
        periods_min = readings.period_min[order]
    else:
        order = np.argsort(line_min * MINUTE_S + readings.raw["offset_s"])
        amounts_mm, periods_min = _with_counters(readings.select(order), line_min[order])
        firsts = np.flatnonzero(_gaps_min(line_min[order]))
        order, periods_min = order[firsts], np.maximum.reduceat(periods_min, firsts)
        amounts_mm = _sum_known(amounts_mm, firsts)
        readings = replace(readings, amount_mm=_spread(amounts_mm, order, len(readings)), raw=None)
    assumed_min = _assumed_periods_min(line_min[order], default_period_min)
    periods_min = np.where(periods_min > 0, periods_min, assumed_min).astype(np.int16)
    readings = replace(readings, period_min=_spread(periods_min, order, len(readings)))
    return readings if len(order) == len(readings) else readings.select(readings.period_min > 0)


def _spread(values: np.ndarray, indices: Integers, length: int) -> np.ndarray:
    result = np.zeros(length, values.dtype)
    result[indices] = values
    return result


def _gaps_min(line_min: Integers) -> Integers:
    return np.diff(line_min, prepend=-_GAUGE_STRIDE_MIN)


def _with_counters(ordered: Readings, line_min: Integers) -> tuple[Floats, Integers]:
    """The amounts and periods, with each counter's rise spread over the wait for it."""
    assert ordered.raw is not None
    counted = np.flatnonzero(~np.isnan(ordered.raw["counter_mm"]))
    raw, line_min = ordered.raw[counted], line_min[counted]
    rises_mm = counter_rises_mm(line_min, raw["counter_mm"], raw["rollover_mm"], _LOOKBACK_MIN)
    gaps_min = _gaps_min(line_min)
    waits_min = np.where(gaps_min > _LOOKBACK_MIN, 1, gaps_min.clip(1, MAX_PERIOD_MIN))
    amounts_mm, periods_min = ordered.amount_mm.copy(), ordered.period_min.copy()
    amounts_mm[counted] = np.where(rises_mm > waits_min * (MAX_RATE_MM_H / 60), np.nan, rises_mm)
    periods_min[counted] = waits_min
    return amounts_mm, periods_min


def _sum_known(amounts_mm: Floats, firsts: Integers) -> Floats:
    """Known rain is kept; 0 beside an unknown amount is not known to be dry."""
    if len(firsts) == len(amounts_mm):
        return amounts_mm
    known_mm = np.add.reduceat(np.nan_to_num(amounts_mm), firsts)
    return np.where(known_mm > 0, known_mm, np.add.reduceat(amounts_mm, firsts))


def _assumed_periods_min(line_min: Integers, default_min: int | None) -> Integers:
    gaps_min = _gaps_min(line_min)
    periods_min = np.ones_like(gaps_min)
    apart = np.flatnonzero((gaps_min > 1) & (gaps_min <= _LOOKBACK_MIN))
    periods_min[apart] = _by_rhythm_min(line_min, gaps_min, apart)
    # A reading that fills its gap shows the period of the one before, if that began the run.
    whole = apart[periods_min[apart] == gaps_min[apart]]
    repeats = whole[gaps_min[whole - 1] == gaps_min[whole]]
    periods_min[repeats - 1] = periods_min[repeats]
    whole = np.r_[whole, repeats[2 * gaps_min[repeats] <= MAX_PERIOD_MIN] - 1]
    seconds = whole[gaps_min[whole - 1] > _LOOKBACK_MIN]
    periods_min[seconds - 1] = periods_min[seconds]
    return np.maximum(periods_min, gaps_min.clip(1, default_min or 1))


def _by_rhythm_min(line_min: Integers, gaps_min: Integers, at: Integers) -> Integers:
    """The gap before each reading `at` if it fits the gauge's rhythm, else that rhythm.

    The rhythm is the shortest recent gap: lost rows only ever make gaps longer.
    """
    earliest_min, gap_min = line_min[at] - _LOOKBACK_MIN, gaps_min[at]
    starts_min = line_min - gaps_min
    rhythm_min = np.full(len(at), _GAUGE_STRIDE_MIN)
    for back in range(1, _RHYTHM_GAPS + 1):
        earlier = np.maximum(at - back, 0)
        in_reach = starts_min[earlier] >= earliest_min
        np.minimum(rhythm_min, gaps_min[earlier], out=rhythm_min, where=in_reach)
    has_rhythm = rhythm_min <= MAX_PERIOD_MIN
    repeated = (gaps_min[at - 1] == gap_min) & (starts_min[at - 1] >= earliest_min)
    no_lost_rows = (gap_min >= _NEW_PERIOD_RATIO * rhythm_min) | (gap_min % rhythm_min > 0)
    fits = np.where(
        has_rhythm,
        (gap_min < _LOST_ROW_RATIO * rhythm_min) | (repeated & no_lost_rows),
        np.isin(gap_min, _USUAL_PERIODS_MIN),
    )
    return np.where(fits, np.minimum(gap_min, MAX_PERIOD_MIN), np.where(has_rhythm, rhythm_min, 1))
