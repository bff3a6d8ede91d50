"""The periods that a NetCDF file's rain belongs to."""

import re
from dataclasses import dataclass

import cftime
import numpy as np
from netCDF4 import Variable

from rainfront.arrays import Integers
from rainfront.domain import MAX_PERIOD_MIN
from rainfront.errors import InputError, quoted
from rainfront.readers.netcdf.access import check_size, read_numbers, text_attribute
from rainfront.readers.plausible import FIRST_TIME, LAST_TIME, TIME_RANGE
from rainfront.readers.units import SECONDS
from rainfront.spacing import commonest
from rainfront.times import HOUR_S, MINUTE_S, parse_time

MAX_TIMES = 6_000_000  # over ten years of minutes

_CALENDARS = ("standard", "gregorian", "proleptic_gregorian")
# cftime drops in silence an offset that it cannot read, such as the "-6:00" of the CF text.
_UNITS = re.compile(
    r"(?P<unit>[a-z]+) +since +(?P<date>\d{1,4}-\d\d?-\d\d?)"
    r"(?:[t ]+(?P<hour>\d\d?)(?::(?P<minute>\d\d?)(?::(?P<second>\d\d?(?:\.\d*)?))?)?)?"
    r" *(?:z|utc|gmt|0?0:00)? *(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?"
)
# Scans are stamped some seconds off their rhythm.
_RHYTHM_S = 30
# A wait that is rarer than this, or fits more often into the commonest, is that of a stray scan.
_LEAST_SHARE_OF_RHYTHM = 0.1
_LONGEST_USUAL_GAP = 4


@dataclass(frozen=True)
class TimeAxis:
    dimension: str | None  # None for a scalar time
    ends: Integers  # ascending and distinct
    periods_s: Integers  # 0 where the file does not tell
    indices: Integers  # where each end is in the file; of repeats, the last
    has_both_ends: bool  # the periods are stated, not taken from the spacing


def read_time_axis(rain: Variable, *, is_rate: bool) -> TimeAxis:
    """Periods are those the file states, or else the usual spacing of its times."""
    time = _find_time(rain)
    check_size(time, MAX_TIMES)
    ends, starts = _stated_periods(time, is_rate)
    distinct_ends, from_last = np.unique(ends[::-1], return_index=True)
    indices = len(ends) - 1 - from_last
    periods_s: Integers
    has_both_ends = starts is not None and bool((ends > starts).all())
    if starts is not None and has_both_ends:
        periods_s = (ends - starts)[indices]
    else:
        periods_s = _spacings_s(distinct_ends)
        if is_rate and periods_s.max() > MAX_PERIOD_MIN * MINUTE_S:  # snapshots, far apart
            periods_s[:] = 0
    dimension = next((name for name in time.dimensions if name in rain.dimensions), None)
    return TimeAxis(dimension, distinct_ends, periods_s, indices, has_both_ends)


def _spacings_s(ends: Integers) -> Integers:
    """A longer wait than the usual one is a gap; a shorter one is a shorter period."""
    if len(ends) == 1:
        return np.zeros(1, np.int64)
    waits_s = np.diff(ends)
    waits_s = np.where(waits_s > _RHYTHM_S, np.rint(waits_s / _RHYTHM_S) * _RHYTHM_S, waits_s)
    waits_s = waits_s.astype(np.int64)
    return np.minimum(np.concatenate([waits_s[:1], waits_s]), _usual_s(waits_s))


def _usual_s(waits_s: Integers) -> int:
    """The commonest wait, unless that is itself a gap in a quicker rhythm.

    >>> _usual_s(np.array([300, 600, 600, 900])), _usual_s(np.array([300, 60, 240, 300]))
    (300, 300)
    """
    shortest_s, commonest_s = int(waits_s.min()), commonest(waits_s)
    is_rhythm = (
        not (waits_s % shortest_s).any()
        and np.mean(waits_s == shortest_s) >= _LEAST_SHARE_OF_RHYTHM
        and commonest_s <= _LONGEST_USUAL_GAP * shortest_s
    )
    return shortest_s if is_rhythm else commonest_s


def _find_time(rain: Variable) -> Variable:
    def rank(variable: Variable) -> tuple[bool, ...]:
        return (
            variable.ndim == 1 and variable.dimensions[0] in rain.dimensions,
            text_attribute(variable, "standard_name") == "time",
            variable.name in ("time", "valid_time", "end_time"),
        )

    candidates = [
        variable
        for variable in rain.group().variables.values()
        if " since " in text_attribute(variable, "units").lower()
        and (variable.shape in ((), (1,)) or rank(variable)[0])
    ]
    if not candidates:
        raise InputError("no time; expected a variable with units like 'seconds since 1970-01-01'")
    return max(candidates, key=rank)


def _stated_periods(time: Variable, is_rate: bool) -> tuple[Integers, Integers | None]:
    """The ends in the file's order, and the starts if the file gives them."""
    variables = time.group().variables
    count = time.size
    bounds = variables.get(text_attribute(time, "bounds"))
    if bounds is not None:
        if bounds.shape != (*time.shape, 2):
            raise InputError(f"the time bounds {quoted(bounds.name)} are not one pair per time")
        pairs = _decode(bounds, time).reshape(count, 2)
        return pairs.max(axis=1), pairs.min(axis=1)
    if is_rate:  # a start time would be that of the antenna's sweep
        return _decode(time, time), None
    start = variables.get("start_time")
    if start is not None and start.shape == time.shape:
        return _decode(time, time), _decode(start, time)
    # KNMI's ADAGUC files stamp the start of the period, and give both ends here.
    product = variables.get("product")
    if count == 1 and product is not None and text_attribute(product, "validity_stop"):
        stop, begin = (text_attribute(product, f"validity_{end}") for end in ("stop", "start"))
        return np.array([parse_time(stop)]), np.array([parse_time(begin)])
    return _decode(time, time), None


def _decode(variable: Variable, time: Variable) -> Integers:
    """`variable` takes from `time` the units and the calendar that it does not state."""
    units, calendar = (
        (text_attribute(variable, name) or text_attribute(time, name)).lower()
        for name in ("units", "calendar")
    )
    unit_s, origin = _unit_and_origin(units, calendar or "standard")
    times = np.rint(read_numbers(variable, 2 * MAX_TIMES).ravel() * unit_s + origin)
    if not ((times >= FIRST_TIME) & (times <= LAST_TIME)).all():
        raise InputError(f"{quoted(variable.name)} has a time missing or outside {TIME_RANGE}")
    return times.astype(np.int64)


def _unit_and_origin(units: str, calendar: str) -> tuple[float, float]:
    if calendar not in _CALENDARS:
        raise InputError(f"the calendar {quoted(calendar)} is not that of observations")
    parts = _UNITS.fullmatch(" ".join(units.split()))
    if not parts or parts["unit"] not in SECONDS:
        raise InputError(
            f"unknown unit of time {quoted(units)}; expected one like 'seconds since 1970-01-01'"
        )
    hour, minute, second, hours, minutes = (
        float(parts[name] or 0) for name in ("hour", "minute", "second", "hours", "minutes")
    )
    epoch = cftime.datetime(1970, 1, 1, calendar=calendar)
    midnight = -int(cftime.date2num(epoch, f"seconds since {parts['date']}"))
    offset_s = (hours * HOUR_S + minutes * MINUTE_S) * (-1 if parts["sign"] == "-" else 1)
    return SECONDS[parts["unit"]], midnight + hour * HOUR_S + minute * MINUTE_S + second - offset_s
