"""Flags for the latest minutes of a gauge network, from the past alone."""

import numpy as np
from numpy.typing import NDArray

from rainfront.arrays import Floats, Integers, Mask
from rainfront.domain import MAX_PERIOD_MIN
from rainfront.frames import MAX_RATE_MM_H
from rainfront.observations import Station
from rainfront.quality import rules
from rainfront.quality.flags import Flag
from rainfront.quality.history import FIRST_ROW, History, Rain
from rainfront.quality.neighbours import network_of

# The most that one reading is believed to hold grows with its period, as record rainfalls do:
# 15 mm in a minute, 43 mm in five and 215 mm in an hour.
_SPIKE_MM = 15
_SPIKE_EXPONENT = 0.65
_VALUES_AT_ONCE = 500_000
# Where several rules fail a minute, the last gives the reason.
_RULES = {
    Flag.FALSE_ZERO: rules.false_zero,
    Flag.FALSE_RAIN: rules.false_rain,
    Flag.STUCK: rules.stuck,
}


def check(
    amounts_mm: Floats,
    stations: tuple[Station, ...],
    minutes: int,
    *,
    period_min: Integers | int,
    radar_mm: Floats | None = None,
    trusted: Mask | bool = False,
    blocked: Mask | bool = False,
) -> NDArray[np.uint8]:
    """The `Flag` of each (minute, station) in the last `minutes` rows of `amounts_mm`.

    `amounts_mm` and `radar_mm` are (minute, station), NaN where unknown, as are the minutes before
    their first row. `period_min` is the period of the reading that a minute's amount was spread
    from; it and the masks broadcast to (minute, station).

    A flag depends on the LOOKBACK_MIN minutes that end with its own, and on no station that was
    silent in them. A minute without a report is OK unless blocked. Trust lifts every flag but
    BLOCKED and OUT_OF_RANGE.
    """
    flags = np.zeros((minutes, len(stations)), np.uint8)
    periods_min, is_trusted, is_blocked = (
        np.broadcast_to(each, amounts_mm.shape) for each in (period_min, trusted, blocked)
    )
    at_once = max(FIRST_ROW, _VALUES_AT_ONCE // max(len(stations), 1))
    for done in range(0, minutes, at_once):
        block = flags[done : done + at_once]
        first = len(amounts_mm) - minutes + done
        rows = range(first - FIRST_ROW, first + len(block))
        block[:] = _check_block(
            _rows(amounts_mm, rows, np.nan),
            stations,
            _rows(periods_min, rows, 1),
            None if radar_mm is None else _rows(radar_mm, rows, np.nan),
            _rows(is_trusted, rows, False),
            _rows(is_blocked, rows, False),
        )
    return flags


def _rows(values: np.ndarray, rows: range, padding: float) -> np.ndarray:
    if rows.start >= 0:
        return values[rows.start : rows.stop]
    return np.pad(values[: rows.stop], ((-rows.start, 0), (0, 0)), constant_values=padding)


def _check_block(
    amounts_mm: Floats,
    stations: tuple[Station, ...],
    period_min: Integers,
    radar_mm: Floats | None,
    trusted: Mask,
    blocked: Mask,
) -> NDArray[np.uint8]:
    if radar_mm is None and not ((amounts_mm > 0).any() or (amounts_mm < 0).any()):
        return blocked[FIRST_ROW:] * np.uint8(Flag.BLOCKED)
    flags = _judge_readings(amounts_mm, period_min, trusted)
    np.copyto(flags, np.uint8(Flag.BLOCKED), where=blocked)
    if flags.any():
        amounts_mm = np.where(flags.astype(bool), np.float32(np.nan), amounts_mm)
    radar = None if radar_mm is None else Rain(np.minimum(radar_mm, MAX_RATE_MM_H / 60))
    history = History(Rain(amounts_mm), radar, period_min, blocked, network_of(stations))
    for flag, rule in _RULES.items():
        for row, station, _ in rule(history):
            open_to_doubt = ~trusted[row, station] & ~np.isnan(amounts_mm[row, station])
            flags[row[open_to_doubt], station[open_to_doubt]] = flag
    return flags[FIRST_ROW:]


def _judge_readings(amounts_mm: Floats, period_min: Integers, trusted: Mask) -> NDArray[np.uint8]:
    """The faults that a reading shows by itself."""
    flags = np.zeros(amounts_mm.shape, np.uint8)
    doubtful = (amounts_mm < 0) | (amounts_mm > float(_most_mm_per_min(MAX_PERIOD_MIN)))
    at = np.unravel_index(np.flatnonzero(doubtful), flags.shape)
    amount_mm = amounts_mm[at]
    spike = (amount_mm > _most_mm_per_min(period_min[at])) & ~trusted[at]
    impossible = (amount_mm < 0) | (amount_mm > MAX_RATE_MM_H / 60)
    flags[at] = np.where(impossible, Flag.OUT_OF_RANGE, spike * Flag.SPIKE)
    return flags


def _most_mm_per_min(period_min: Integers | int) -> Floats:
    return _SPIKE_MM * np.clip(period_min, 1.0, MAX_PERIOD_MIN) ** (_SPIKE_EXPONENT - 1)
