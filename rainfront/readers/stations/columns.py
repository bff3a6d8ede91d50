"""Which column of a table holds what, and the shape in which each format hands its rows over."""

import re
from collections.abc import Callable, Iterable, Sequence
from operator import itemgetter
from typing import NamedTuple, TypeAlias

from rainfront.errors import TooLargeError, quoted
from rainfront.readers.stations.names import plain, split_unit, usual_columns, zone_in
from rainfront.readers.stations.row_times import DAY_ZERO
from rainfront.readers.stations.section import Column, StationSection

MAX_ROWS = 5_000_000
ROLES = ("station", "time", "lat", "lon", "rain", "period_min")

_OWN_NAMES = ("station", "time", "lat", "lon", "rain_mm")
_YEAR_FIRST = re.compile(r"\s*\d{4}-\d\d-")

# The text of each of `ROLES`, or the reason why the row cannot be split into them.
Row: TypeAlias = tuple[str, ...] | str
Found: TypeAlias = dict[str, tuple[int, ...]]


class Heading(NamedTuple):
    """What a file says about all of its rows."""

    rain_name: str = ""
    unit: str | None = None
    time_zone: str | None = None
    station: str | None = None
    has_stations: bool = False
    has_positions: bool = False
    is_own_form: bool = False  # has the very columns that Rainfront documents


class Table(NamedTuple):
    format: str
    counted_in: str  # such as "line"
    heading: Heading
    rows: Iterable[tuple[int, Row]]  # each with its number


def check_row_count(count: int) -> None:
    """A row costs memory however short it is."""
    if count > MAX_ROWS:
        raise TooLargeError(f"more than {MAX_ROWS:,} rows; split the file")


def find_columns(header: Sequence[str], settings: StationSection) -> Found:
    """Where the columns of each role are. In a wide table each station's is one of "rain".

    >>> sorted(find_columns(["Rain (mm)", "note", "Station ID"], StationSection()).items())
    [('rain', (0,)), ('station', (2,))]
    """
    stated = settings.columns.stated()
    wanted = {"time"} if settings.wide else {*ROLES, "zone"}
    found = usual_columns(header, wanted - stated.keys())
    for role, columns in stated.items():
        indices = tuple(_index(header, column) for column in columns)
        if min(indices) >= 0:
            found[role] = indices
    if settings.quantity == "tip":
        found.pop("rain", None)
    if settings.wide and "time" in found:
        others = (i for i, name in enumerate(header) if name.strip() and i not in found["time"])
        found["rain"] = tuple(others)
    return found


def _index(header: Sequence[str], column: Column) -> int:
    """The first of that name, or the only one whose name starts so; -1 if there is none."""
    if isinstance(column, int):
        return column - 1 if column <= len(header) else -1
    if column in header:
        return header.index(column)
    names = [plain(name) for name in header]
    if plain(column) and plain(column) in names:
        return names.index(plain(column))
    # Loggers add their serial number after a comma or in brackets.
    beginnings = tuple(f"{column.casefold()}{mark}" for mark in (",", " (", "("))
    longer = [i for i, name in enumerate(header) if name.casefold().startswith(beginnings)]
    return longer[0] if len(longer) == 1 else -1


def column_fault(found: Found, header: Sequence[str], settings: StationSection) -> str | None:
    for role, columns in settings.columns.stated().items():
        if role not in found and (role != "rain" or settings.quantity != "tip"):
            return f"no column {', '.join(map(quoted, columns))}, which columns.{role} names"
    lacks_rain = not found.get("rain") and settings.quantity != "tip"
    if "time" not in found:
        if lacks_rain and {"station", "lat", "lon"} <= found.keys():
            return (
                "no column time or rain_mm; name them in columns.time and columns.rain, "
                "or name the file in station_table if it only lists the stations"
            )
        if lacks_rain and not settings.wide:
            return "no column time or rain_mm; name them in columns.time and columns.rain"
        return "no column time; name it in columns.time"
    if lacks_rain:
        return "no column rain_mm; name it in columns.rain, or set wide if each station has one"
    if len(found.get("rain", ())) > 1 and not settings.wide:
        names = " and ".join(quoted(header[index]) for index in found["rain"][:2])
        return f"{names} could both be the rain; choose in columns.rain"
    if ("lat" in found) != ("lon" in found):
        absent = "lon" if "lat" in found else "lat"
        return f"no column {absent}; name it in columns.{absent}"
    return None


def heading_of(found: Found, header: Sequence[str], settings: StationSection) -> Heading:
    rain_name = header[found["rain"][0]] if "rain" in found and not settings.wide else ""
    zones = (zone_in(header[index]) for index in found["time"])
    names = tuple(header[index].strip() for role in ROLES[:5] for index in found.get(role, ()))
    return Heading(
        rain_name,
        split_unit(rain_name)[1],
        next(filter(None, zones), None),
        has_stations="station" in found or settings.wide,
        has_positions="lat" in found,
        is_own_form=names == _OWN_NAMES and "zone" not in found,
    )


def row_splitter(
    found: Found, header: Sequence[str], settings: StationSection
) -> Callable[[list], Iterable[Row]]:
    """What turns the fields of one record into its rows: one, or in a wide table several."""
    pick = itemgetter(*(found.get(role, (-1,))[0] for role in ROLES))
    times = found["time"]
    if len(times) == 1 and not settings.wide:
        return lambda fields: (pick([*fields, ""]),)

    def split(fields: list[str]) -> Iterable[Row]:
        parts = [fields[index] for index in times]
        time = " ".join(parts)
        if len(parts) == 2 and not settings.time_line:
            date, clock = parts
            if not clock.strip() and ":" not in date:  # it would pass for midnight
                return (f"the date {quoted(date)} has no time of day",)
            if _YEAR_FIRST.match(clock) and not DAY_ZERO.match(clock.strip()):
                time = clock  # it holds the date again
        if settings.wide:
            return [(header[index], time, "", "", fields[index], "") for index in found["rain"]]
        station, _, *others = pick([*fields, ""])
        return ((station, time, *others),)

    return split
