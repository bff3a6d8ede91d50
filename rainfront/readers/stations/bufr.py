"""Station rows in WMO BUFR, decoded by ecCodes."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from rainfront.errors import InputError
from rainfront.readers.stations.columns import Heading, Row, Table, check_row_count
from rainfront.times import MINUTE_S, format_time

# A bulletin's heading may come first. The message's length and its edition follow the name.
_START = re.compile(rb"BUFR[\0-\x08]..[\x02-\x04]", re.DOTALL)
_HEADING_BYTES = 1024
_RAIN = "totalPrecipitationOrTotalWaterEquivalent"
_RAIN_OF_HOURS = {f"totalPrecipitationPast{h}Hour{'s' * (h > 1)}": h for h in (1, 3, 6, 12, 24)}
_INCREMENTS = ("timeIncrement", "shortTimeIncrement")
_DATE = ("year", "month", "day", "hour", "minute")
_NAMES = ("wigosLocalIdentifierCharacter", "shortStationName", "stationOrSiteName")
_OF_REPORT = {*_DATE, *_NAMES, "blockNumber", "stationNumber", "latitude", "longitude"}
_DURATIONS = {"timePeriod", *_INCREMENTS}
_WANTED = {*_OF_REPORT, *_DURATIONS, *_RAIN_OF_HOURS, _RAIN}
_MINUTES = {"min": 1, "h": 60, "d": 1440}
_TRACE_MM = -0.1

_Elements = list[tuple[str, Any]]  # in their order; None is missing, and durations are minutes


class _Total(NamedTuple):
    shift_min: int  # of its end from the report's time
    period_min: int
    amount_mm: float | None


def is_bufr(content: bytes) -> bool:
    return bool(_START.search(content, 0, _HEADING_BYTES))


def bufr_rows(path: Path, period_min: int | None) -> Table:
    """Each station's totals over `period_min`, or else over its shortest period."""
    try:
        import eccodes
    except (ImportError, RuntimeError):
        raise InputError(
            "reading BUFR needs ecCodes; in a clone, pip install '.[formats]'"
        ) from None
    rows: list[tuple[int, Row]] = []
    for number, report in _reports(eccodes, path):
        rows.extend(
            (number, row) for row in ([report] if isinstance(report, str) else _rows(report))
        )
        check_row_count(len(rows))
    kept = _of_one_period(rows, period_min)
    if not kept:
        raise InputError(f"BUFR with no rain{f' over {period_min} min' if period_min else ''}")
    heading = Heading(unit="mm", has_stations=True, has_positions=True)
    return Table("BUFR", "message", heading, kept)


def _of_one_period(rows: list[tuple[int, Row]], period_min: int | None) -> list[tuple[int, Row]]:
    """A report holds the same rain in totals over several periods."""
    best: dict[str, tuple[bool, int]] = {}
    for _, row in rows:
        if not isinstance(row, str):
            rank = (not row[4], int(row[5]))  # a period with a known amount comes first
            best[row[0]] = min(best.get(row[0], rank), rank)
    return [
        (number, row)
        for number, row in rows
        if isinstance(row, str) or int(row[5]) == (period_min or best[row[0]][1])
    ]


def _reports(eccodes: ModuleType, path: Path) -> Iterator[tuple[int, _Elements | str]]:
    """The subsets of each message, with its number. A damaged message costs only itself."""
    with path.open("rb") as file:
        for number in range(1, path.stat().st_size):
            handle = None
            try:
                if (handle := eccodes.codes_bufr_new_from_file(file)) is None:
                    return
                eccodes.codes_set(handle, "unpack", 1)
                yield from ((number, subset) for subset in _subsets(eccodes, handle))
            except eccodes.CodesInternalError as error:
                yield number, f"damaged BUFR, or tables that ecCodes lacks: {error}"
            finally:
                if handle is not None:
                    eccodes.codes_release(handle)


def _subsets(eccodes: ModuleType, handle: int) -> list[_Elements]:
    count = eccodes.codes_get(handle, "numberOfSubsets")
    is_compressed = eccodes.codes_get(handle, "compressedData")
    subsets: list[_Elements] = [[] for _ in range(count)] if is_compressed else []
    for key in _keys(eccodes, handle):
        name = key.rpartition("#")[2]
        if name == "subsetNumber" and not is_compressed:
            subsets.append([])
        elif name in _WANTED and key.startswith("#"):
            values = _values(eccodes, handle, key, name)
            # Compressed subsets share their keys, and a value that is the same in all comes once.
            for index, subset in enumerate(subsets if is_compressed else subsets[-1:]):
                subset.append((name, values[index % len(values)]))
    return subsets


def _keys(eccodes: ModuleType, handle: int) -> list[str]:
    iterator, keys = eccodes.codes_bufr_keys_iterator_new(handle), []
    while eccodes.codes_bufr_keys_iterator_next(iterator):
        keys.append(eccodes.codes_bufr_keys_iterator_get_name(iterator))
    eccodes.codes_bufr_keys_iterator_delete(iterator)
    return keys


def _values(eccodes: ModuleType, handle: int, key: str, name: str) -> list[Any]:
    if name in _NAMES:
        return [text.strip() or None for text in eccodes.codes_get_string_array(handle, key)]
    size = _MINUTES.get(eccodes.codes_get(handle, f"{key}->units")) if name in _DURATIONS else 1
    return [
        None if size is None or value == eccodes.CODES_MISSING_DOUBLE else value * size
        for value in eccodes.codes_get_double_array(handle, key).tolist()
    ]


def _rows(elements: _Elements) -> Iterator[Row]:
    report: dict[str, Any] = defaultdict(lambda: None, reversed(elements))  # the first of each
    totals = list(_totals(elements))
    if not totals:
        return
    try:
        year, month, day, hour, minute = (int(report[part]) for part in _DATE)
        time = datetime(year, month, day, hour, minute, tzinfo=UTC).timestamp()
    except (TypeError, ValueError):
        yield "a report has no valid time"
        return
    lat, lon = ("" if report[a] is None else f"{report[a]:.5f}" for a in ("latitude", "longitude"))
    name = _station_name(report) or f"{lat} {lon}"
    for shift_min, period_min, amount_mm in totals:
        rain = (
            "" if amount_mm is None else str(0 if round(amount_mm, 2) == _TRACE_MM else amount_mm)
        )
        yield name, format_time(time + shift_min * MINUTE_S), lat, lon, rain, str(period_min)


def _station_name(report: dict[str, Any]) -> str | None:
    if report["blockNumber"] is not None and report["stationNumber"] is not None:
        return f"{report['blockNumber']:02.0f}{report['stationNumber']:03.0f}"
    return next((report[name] for name in _NAMES if report[name]), None)


def _totals(elements: Iterable[tuple[str, Any]]) -> Iterator[_Total]:
    """A series steps back by one time increment, then forward by another before each value."""
    period_min = shift_min = step_min = 0
    for name, value in elements:
        if name == "timePeriod":
            period_min = -round(value or 0)
            if step_min and period_min != step_min:
                shift_min = step_min = 0
        elif name in _INCREMENTS and value:
            shift_min, step_min = (round(value), 0) if value < 0 else (shift_min, round(value))
        elif name in _RAIN_OF_HOURS:
            yield _Total(0, 60 * _RAIN_OF_HOURS[name], value)
        elif name == _RAIN and period_min > 0:
            shift_min += step_min
            yield _Total(shift_min, period_min, value)
