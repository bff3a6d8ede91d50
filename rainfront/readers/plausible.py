"""What every reader asks of a time, a station and an amount of rain."""

import re

import numpy as np

from rainfront.arrays import Floats, Integers, Mask
from rainfront.domain import MAX_PERIOD_MIN
from rainfront.frames import MAX_RATE_MM_H
from rainfront.times import MINUTE_S, parse_time

MAX_NAME_LENGTH = 100
FIRST_TIME = parse_time("1900-01-01")
LAST_TIME = parse_time("2200-12-31T23:59")
TIME_RANGE = "the years 1900 to 2200"
BAD_POSITION = "is not a position: lat runs from -90 to 90 and lon from -180 to 360"

_POSITION_DECIMALS = 5
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def name_fault(name: str) -> str | None:
    if not name:
        return "the station name is empty"
    if len(name) > MAX_NAME_LENGTH:
        return f"the station name is longer than {MAX_NAME_LENGTH} characters"
    if _CONTROL.search(name):
        return "the station name holds a control character"
    return None


def is_position(lat: Floats, lon: Floats) -> Mask:
    return (np.abs(lat) <= 90) & (lon >= -180) & (lon <= 360)


def tidy_positions(lat: Floats, lon: Floats) -> tuple[Floats, Floats]:
    """To about a metre, so that a station is the same one in every format."""
    lon = np.where(lon > 180, lon - 360, lon)
    # Adding 0 turns -0.0 into 0.0.
    return lat.round(_POSITION_DECIMALS) + 0, lon.round(_POSITION_DECIMALS) + 0


def nearest_minute(times: Integers) -> Integers:
    return (times + MINUTE_S // 2) // MINUTE_S * MINUTE_S


def period_fault(period_min: float) -> str:
    return (
        f"rain over periods of {period_min:g} min; "
        f"nowcasts need periods from 1 to {MAX_PERIOD_MIN} min"
    )


def most_rain_mm(period_min: Integers) -> Floats:
    """Where no period is stated (0), the longest is assumed."""
    return np.where(period_min > 0, period_min, MAX_PERIOD_MIN) * (MAX_RATE_MM_H / 60)


def amount_fault(amount_mm: float, period_min: int) -> str:
    if amount_mm < 0:
        return f"negative rain ({amount_mm:g} mm)"
    return f"impossible rain ({amount_mm:g} mm{f' in {period_min} min' if period_min else ''})"
