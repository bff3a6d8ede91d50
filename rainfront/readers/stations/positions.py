"""Where the stations are whose rows do not say."""

import unicodedata
from functools import lru_cache
from pathlib import Path

import numpy as np

from rainfront.errors import InputError, quoted
from rainfront.readers import plausible
from rainfront.readers.stations.delimited import (
    MAX_TITLE_LINES,
    SEPARATORS,
    fields_of,
    records,
    split_lines,
)
from rainfront.readers.stations.names import usual_columns
from rainfront.readers.stations.row_values import read_numbers
from rainfront.readers.stations.rows import Rows
from rainfront.readers.stations.section import StationSection
from rainfront.readers.stations.text import decode, read_bytes

_ROLES = ("station", "lat", "lon")
_NOWHERE = (np.nan, np.nan)


def placed(rows: Rows, names: list[str], settings: StationSection) -> Rows:
    """A row's own position stands. It stays NaN where the section has none either."""
    unplaced = np.isnan(rows.lat)
    if not unplaced.any():
        return rows
    positions: dict[str, tuple[float, float]] = {}
    if settings.station_table:
        positions = read_station_table(settings.station_table, settings.encoding)
    elif settings.lat is not None and settings.lon is not None:
        only = names[rows.name[0]] if np.ptp(rows.name) == 0 else ""
        positions = {_as_typed(settings.station or only): (settings.lat, settings.lon)}
    of_names = np.array([positions.get(_as_typed(name), _NOWHERE) for name in names])
    lat, lon = of_names[rows.name].T
    return rows._replace(
        lat=np.where(unplaced, lat, rows.lat), lon=np.where(unplaced, lon, rows.lon)
    )


def _as_typed(name: str) -> str:
    """A list of stations is typed in another program than the one that writes the readings."""
    spaced = " ".join(unicodedata.normalize("NFKC", name).split())
    return spaced.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")


def read_station_table(path: Path, encoding: str) -> dict[str, tuple[float, float]]:
    try:
        return _parse_table(read_bytes(path), encoding)
    except InputError as error:
        raise InputError(f"station_table {path.name}: {error}") from None


@lru_cache(maxsize=8)
def _parse_table(content: bytes, encoding: str) -> dict[str, tuple[float, float]]:
    """Bad rows are left out here, and reported with the readings that needed them."""
    lines = split_lines(decode(content, encoding))
    number, separator, width, columns = _find_header(lines)
    rows = [
        [fields[column] for column in columns]
        for _, fields in records(lines, number, separator)
        if fields and len(fields) > max(columns) and not "".join(fields[width:]).strip()
    ]
    lats, lons = (read_numbers([row[index] for row in rows]) for index in (1, 2))
    positions: dict[str, tuple[float, float]] = {}
    for index in np.flatnonzero(plausible.is_position(lats, lons)):
        name, position = _as_typed(rows[index][0]), (lats[index], lons[index])
        if positions.setdefault(name, position) != position:
            raise InputError(f"station {quoted(name)} has two positions")
    if rows and not positions:
        _, lat, lon = map(quoted, rows[0])
        raise InputError(f"{lat}, {lon} {plausible.BAD_POSITION}, in decimal degrees")
    return positions


def _find_header(lines: list[str]) -> tuple[int, str, int, list[int]]:
    """Its line, separator and number of fields, and the columns of `_ROLES`."""
    for number, line in enumerate(lines[: MAX_TITLE_LINES + 1], 1):
        for separator in SEPARATORS[:-1]:
            header = fields_of(line, separator)
            if len(found := usual_columns(header, set(_ROLES))) == len(_ROLES):
                return number, separator, len(header), [found[role][0] for role in _ROLES]
    raise InputError(f"expected the columns {', '.join(_ROLES)}")
