"""What a table's times and values mean: from the file, else from its section, else asked for."""

import numpy as np

from rainfront.errors import InputError, quoted
from rainfront.readers.stations import zones
from rainfront.readers.stations.columns import Heading
from rainfront.readers.stations.names import may_be_running_total
from rainfront.readers.stations.row_times import Stamp
from rainfront.readers.stations.rows import Faults, Rows
from rainfront.readers.stations.section import StationSection, find_zone
from rainfront.readers.units import RainUnit, unit_size
from rainfront.times import MINUTE_S

_NO_STAMP = Stamp(0, is_local=False)


def rain_unit(heading: Heading, settings: StationSection) -> tuple[str, RainUnit]:
    """The unit as it is written, and its size."""
    column = f"column {quoted(heading.rain_name)}" if heading.rain_name else "the rain"
    text = heading.unit or settings.unit
    if text is None:
        own = ", or name it rain_mm" if heading.rain_name else ""
        raise InputError(
            f'{column} has no unit; set unit, such as "mm" or, for tips, "0.2 mm"{own}'
        )
    unit = unit_size(text)
    if settings.unit and unit_size(settings.unit) != unit:
        raise InputError(f"{column} is in {text}, but unit is set to {settings.unit}")
    if settings.quantity and unit.is_rate != (settings.quantity == "rate"):
        raise InputError(f"quantity is {settings.quantity}, which the unit {text} does not fit")
    if not (settings.quantity or unit.is_rate) and may_be_running_total(heading.rain_name):
        raise InputError(f'{column} may be a running total; set quantity to "counter" or "amount"')
    return text, unit


def in_mm(rows: Rows, unit: RainUnit, faults: Faults) -> Rows:
    if not unit.is_rate:
        return rows._replace(value=rows.value * unit.factor)
    rows = faults.reject(rows, (rows.period_min == 0, lambda _: "a rate needs period_min"))
    return rows._replace(value=rows.value * unit.factor * rows.period_min / 60)


def in_utc(
    rows: Rows,
    texts: list[str],
    stamps: list[Stamp | str],
    heading: Heading,
    settings: StationSection,
    faults: Faults,
) -> Rows:
    """`rows` are in file order, and their times are indices into `texts` and `stamps`."""
    zone = heading.time_zone or settings.time_zone
    reasons = [_fault(*pair, zone, heading) for pair in zip(texts, stamps, strict=True)]
    wrong = np.array(list(map(bool, reasons)))[rows.time]
    index = rows.time
    rows = faults.reject(rows, (wrong, lambda i: str(reasons[index[i]])))
    known = [_NO_STAMP if isinstance(stamp, str) else stamp for stamp in stamps]
    times = np.array([stamp.time for stamp in known], np.int64)
    if zone is None:
        return rows._replace(time=times[rows.time])
    try:
        offsets_s = zones.offsets_s(times, find_zone(zone))
    except ValueError:
        raise InputError(f"the header names the unknown time zone {quoted(zone)}") from None
    index, is_local = rows.time, np.array([stamp.is_local for stamp in known])
    before_s, after_s = ((offset_s * is_local)[index] for offset_s in offsets_s)
    later = unsure = before_s > after_s
    if later.any():
        later, unsure = zones.second_pass(rows.name, times[index], later)
    return faults.reject(
        rows._replace(time=times[index] - np.where(later, after_s, before_s)),
        (before_s < after_s, lambda i: f"time {quoted(texts[index[i]])} {zones.SKIPPED}"),
        (unsure, lambda i: f"time {quoted(texts[index[i]])} {zones.REPEATED}"),
    )


def _fault(text: str, stamp: Stamp | str, zone: str | None, heading: Heading) -> str | None:
    if isinstance(stamp, str):
        return stamp
    if stamp.is_local and zone is None and not (heading.is_own_form and stamp.is_iso):
        return f'time {quoted(text)} has no zone; set time_zone, such as "UTC" or "Europe/Berlin"'
    return None


def at_period_ends(rows: Rows, faults: Faults) -> Rows:
    """For stamps that mark the start."""
    fault = 'time_marks = "start" needs period_min'
    rows = faults.reject(rows, (rows.period_min == 0, lambda _: fault))
    return rows._replace(time=rows.time + rows.period_min.astype(np.int64) * MINUTE_S)
