"""Open a file of rain. Its content decides how: uploads have no name."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rainfront.errors import InputError
from rainfront.readers.netcdf import NETCDF_SIGNATURES, damage_reported, open_netcdf
from rainfront.readers.netcdf_gauges import NetcdfGauges, holds_stations
from rainfront.readers.netcdf_grids import NetcdfGrids
from rainfront.readers.netcdf_rain import find_rain
from rainfront.readers.settings import UNAIDED, ReadSettings
from rainfront.readers.sources import GaugeSource, GridSource
from rainfront.readers.stations import open_stations

_HEAD_BYTES = 16


@contextmanager
def open_source(path: Path, settings: ReadSettings = UNAIDED) -> Iterator[GaugeSource | GridSource]:
    """The file's gauges or grids. Errors name the cause; the caller adds the file's name."""
    head = _read_bytes(path, _HEAD_BYTES)
    if not head.startswith(NETCDF_SIGNATURES):
        yield open_stations(path, settings.stations)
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
