"""The columns of station rows, and the shape in which each text format hands its rows over."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from rainfront.errors import InputError, TooLargeError

MAX_ROWS = 5_000_000

# The names of each column, the surest first. Rain has one: another name may mean another unit.
_NAMES = {
    "station": ("station", "stationid", "stationcode", "gauge", "gaugeid", "id", "stationname"),
    "time": ("time", "timestamp", "datetime", "timeutc", "timestamputc", "datetimeutc"),
    "lat": ("lat", "latitude"),
    "lon": ("lon", "longitude", "lng", "long"),
    "rain_mm": ("rainmm",),
    "period_min": ("periodmin", "periodminutes", "intervalmin", "intervalminutes"),
}
COLUMNS = tuple(_NAMES)
REQUIRED = COLUMNS[:-1]

# The text of each of `COLUMNS`, or the reason why the row cannot be split into them.
Row: TypeAlias = tuple[str, ...] | str


class Table(NamedTuple):
    counted_in: str  # "line" or "row"
    rows: Iterable[tuple[int, Row]]  # each with its number


def check_row_count(count: int) -> None:
    """A row costs memory however short it is."""
    if count > MAX_ROWS:
        raise TooLargeError(f"more than {MAX_ROWS:,} rows; split the file")


def find_columns(header: Sequence[str]) -> dict[str, int]:
    """Where each column is, whatever its letter case and punctuation.

    >>> find_columns(["Rain (mm)", "note", "Station ID"])
    {'station': 2, 'rain_mm': 0}
    """
    plain = [re.sub(r"[\W_]", "", name.lower()) for name in header]
    found = {}
    for column, names in _NAMES.items():
        name = next((name for name in names if name in plain), None)
        if name and plain.count(name) > 1:
            raise InputError(f"two columns are named {column}")
        if name:
            found[column] = plain.index(name)
    return found


def lacking(found: dict[str, int]) -> str | None:
    missing = [column for column in REQUIRED if column not in found]
    return f"no column {', '.join(missing)}; expected {', '.join(REQUIRED)}" if missing else None
