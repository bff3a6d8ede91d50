"""Open a file of rain. Its content decides how: uploads have no name."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rainfront.errors import InputError, TooLargeError
from rainfront.readers.delimited import delimited_rows
from rainfront.readers.json_rows import json_rows
from rainfront.readers.netcdf import NETCDF_SIGNATURES, damage_reported, open_netcdf
from rainfront.readers.netcdf_gauges import NetcdfGauges, holds_stations
from rainfront.readers.netcdf_grids import NetcdfGrids
from rainfront.readers.netcdf_rain import find_rain
from rainfront.readers.settings import UNAIDED, ReadSettings
from rainfront.readers.sources import GaugeSource, GridSource
from rainfront.readers.station_rows import StationRows

MAX_TEXT_BYTES = 256 * 2**20

_HEAD_BYTES = 16
_JSON_START = re.compile(r"\s*(\{|\[\s*([^\w\s]|\d|null|$))")  # but not a title in brackets
_SUPPORTED = "Rainfront reads NetCDF, and station rows as CSV or JSON in UTF-8"


@contextmanager
def open_source(path: Path, settings: ReadSettings = UNAIDED) -> Iterator[GaugeSource | GridSource]:
    """The file's gauges or grids. Errors name the cause; the caller adds the file's name."""
    head = _read_bytes(path, _HEAD_BYTES)
    if not head.startswith(NETCDF_SIGNATURES):
        yield _station_rows(_read_text(path, head))
        return
    with open_netcdf(path) as dataset:
        with damage_reported():
            rain = find_rain(dataset, path.stat().st_size)
            source = NetcdfGauges(rain) if holds_stations(rain) else NetcdfGrids(rain)
        yield source


def _read_bytes(path: Path, count: int = -1) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(count)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None


def _read_text(path: Path, head: bytes) -> str:
    if b"\0" in head:
        raise InputError(f"unsupported format or encoding; {_SUPPORTED}")
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise TooLargeError(f"more than {MAX_TEXT_BYTES >> 20} MiB of text; split the file")
    try:
        return _read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(
            f"unsupported format or encoding at byte {error.start}; {_SUPPORTED}"
        ) from None


def _station_rows(text: str) -> StationRows:
    if not text or text.isspace():
        raise InputError("the file is empty")
    return StationRows(json_rows(text) if _JSON_START.match(text) else delimited_rows(text))
